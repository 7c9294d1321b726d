#include "checker/engine/text.h"

#include "util/array.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool make_room(struct checker_text *text, size_t more)
{
    size_t wanted = text->size + more + 1;
    if (wanted <= text->capacity || vt_array_grow(&text->data, &text->capacity, wanted, 1))
        return true;
    text->failed = true;
    return false;
}

void checker_text_append(struct checker_text *text, const void *bytes, size_t size)
{
    if (size == 0 || !make_room(text, size))
        return;
    memcpy(text->data + text->size, bytes, size);
    text->size += size;
    text->data[text->size] = '\0';
}

void checker_text_vprintf(struct checker_text *text, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    int size = vsnprintf(NULL, 0, format, arguments);
    if (size > 0 && make_room(text, (size_t)size))
        text->size += (size_t)vsnprintf(text->data + text->size, (size_t)size + 1, format, again);
    va_end(again);
}

void checker_text_printf(struct checker_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    checker_text_vprintf(text, format, arguments);
    va_end(arguments);
}

void checker_text_append_plain(struct checker_text *text, const char *string, size_t size)
{
    size_t start = text->size;
    checker_text_append(text, string, size);
    for (size_t i = start; i < text->size; i++) {
        if ((unsigned char)text->data[i] < ' ' || text->data[i] == '\x7f')
            text->data[i] = '?';
    }
}

void checker_text_free(struct checker_text *text)
{
    free(text->data);
    *text = (struct checker_text){0};
}

const char *checker_reader_skip(struct checker_reader *reader, size_t size)
{
    if (size > reader->left)
        return NULL;
    reader->next += size;
    reader->left -= size;
    return reader->next - size;
}

bool checker_reader_copy(struct checker_reader *reader, void *value, size_t size)
{
    const char *bytes = checker_reader_skip(reader, size);
    if (bytes)
        memcpy(value, bytes, size);
    return bytes != NULL;
}

const char *checker_reader_string(struct checker_reader *reader)
{
    return checker_reader_skip(reader, strnlen(reader->next, reader->left) + 1);
}
