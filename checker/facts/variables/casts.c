#include "checker/facts/variables/casts.h"

#include "checker/engine/text.h"
#include "util/text_file.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* For the caller to free, or NULL. To open a pipe could block. */
static char *read_source(const char *folder, const char *name)
{
    struct checker_text path = {0};
    if (name[0] != '/' && folder)
        checker_text_printf(&path, "%s/", folder);
    checker_text_printf(&path, "%s", name);
    struct stat status;
    size_t size = 0;
    bool is_plain = stat(checker_text_string(&path), &status) == 0 && S_ISREG(status.st_mode);
    char *source = is_plain ? vt_file_read(checker_text_string(&path), &size) : NULL;
    checker_text_free(&path);
    return source;
}

/* Leaves out the blanks. The statement lasts while a parenthesis is open. */
static void cut_statement(char *source, int first_line, struct checker_text *text)
{
    int open = 0, number = 1;
    for (const char *line = NULL;
         (number <= first_line || open > 0) && (line = vt_text_next_line(&source)); number++) {
        for (; number >= first_line && *line; line++) {
            open += (*line == '(') - (*line == ')');
            if (!isspace((unsigned char)*line))
                checker_text_append(text, line, 1);
        }
    }
}

static bool has_cast(const char *text, const char *name)
{
    size_t length = strlen(name);
    for (const char *star = text; (star = strchr(star, '*')); star++) {
        if ((star[1] != ')' && star[1] != '>') ||
            (star - text >= 4 && memcmp(star - 4, "void", 4) == 0))
            continue;
        const char *operand = star + 2 + strspn(star + 2, "(&");
        while (strncmp(operand, "void*)", 6) == 0)
            operand += 6 + strspn(operand + 6, "(&");
        if (strncmp(operand, name, length) == 0 && !isalnum((unsigned char)operand[length]) &&
            operand[length] != '_')
            return true;
    }
    return false;
}

bool checker_casts_find(const char *folder, struct checker_source_line statement, const char *name)
{
    int saved_errno = errno;
    struct checker_text text = {0};
    char *source = read_source(folder, statement.file);
    if (source)
        cut_statement(source, statement.line, &text);
    free(source);
    bool is_found = has_cast(checker_text_string(&text), name);
    checker_text_free(&text);
    errno = saved_errno;
    return is_found;
}
