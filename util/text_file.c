#include "util/text_file.h"

#include "util/array.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    LARGEST_FILE = 64 << 20
};

char *vt_file_read(const char *path, size_t *size)
{
    FILE *in = fopen(path, "re");
    int error = in == NULL ? errno : 0;
    VT_ARRAY(char) text = {0};
    while (error == 0 && !feof(in)) {
        if (text.count > LARGEST_FILE) {
            error = EFBIG;
        } else if (!VT_ARRAY_RESERVE(&text, text.count + BUFSIZ + 1)) {
            error = ENOMEM;
        } else {
            text.count += fread(text.items + text.count, 1, BUFSIZ, in);
            text.items[text.count] = '\0';
            error = ferror(in) ? errno : 0;
        }
    }
    if (in != NULL)
        fclose(in);
    *size = text.count;
    if (error == 0)
        return text.items;
    free(text.items);
    errno = error;
    return NULL;
}

char *vt_text_file_read(const char *path, const char **why)
{
    size_t size = 0;
    char *text = vt_file_read(path, &size);
    if (text != NULL && strlen(text) == size)
        return text;
    *why = text ? "it is binary or UTF-16; save it as ASCII or UTF-8 text" : strerror(errno);
    free(text);
    return NULL;
}

char *vt_text_next_line(char **text)
{
    char *line = *text;
    if (*line == '\0')
        return NULL;
    char *end = line + strcspn(line, "\r\n");
    *text = end + (*end != '\0') + (strncmp(end, "\r\n", 2) == 0);
    *end = '\0';
    /* Files that were joined have a mark in the middle. */
    size_t mark = strlen(BYTE_ORDER_MARK);
    return strncmp(line, BYTE_ORDER_MARK, mark) == 0 ? line + mark : line;
}
