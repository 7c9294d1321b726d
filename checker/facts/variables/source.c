#include "checker/facts/variables/source.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MOST_LINES = 12 /* of one statement */
};

static FILE *open_source(const struct checker_statement *statement)
{
    struct checker_text path = {0};
    if (statement->file[0] != '/' && statement->folder)
        checker_text_printf(&path, "%s/", statement->folder);
    checker_text_printf(&path, "%s", statement->file);
    struct stat status;
    bool is_plain = stat(checker_text_string(&path), &status) == 0 && S_ISREG(status.st_mode);
    FILE *file = is_plain ? fopen(path.data, "re") : NULL;
    checker_text_free(&path);
    return file;
}

/* Joins the lines of the statement, without blanks. It lasts while a parenthesis is open. */
static void read_statement(FILE *file, const struct checker_statement *statement,
                           struct checker_text *text)
{
    char *line = NULL;
    size_t room = 0;
    int open = 0;
    for (int number = 1; number < statement->line + MOST_LINES && getline(&line, &room, file) > 0;
         number++) {
        if (number <= statement->line && (open <= 0 || !statement->is_fortran)) {
            text->size = 0; /* a Fortran call may count as being on its last line */
            open = 0;
        }
        for (const char *next = line; *next && !(statement->is_fortran && *next == '!'); next++) {
            open += (*next == '(') - (*next == ')');
            if (!isspace((unsigned char)*next) && *next != '&')
                checker_text_append(text, next, 1);
        }
        if (number >= statement->line && open <= 0)
            break;
    }
    free(line);
}

static bool begins_with(const char *argument, const char *name, bool ignore_case)
{
    size_t length = strlen(name);
    return (ignore_case ? strncasecmp : strncmp)(argument, name, length) == 0 &&
           argument[length] != '\0' && strchr(",)[(+.%-", argument[length]);
}

static bool has_argument(const char *text, const char *name, bool ignore_case)
{
    for (const char *next = text; *next; next++) {
        bool opens = *next == '(' && next > text && next[-1] != ')' && next[-1] != '>';
        if ((opens || *next == ',') && begins_with(next + 1, name, ignore_case))
            return true;
    }
    return false;
}

const char *checker_source_argument(const char *text, int position)
{
    const char *call = strcasestr(text, "MPI_");
    const char *next = call ? strchr(call, '(') : NULL;
    for (int depth = 0; next && *next; next++) {
        depth += (*next == '(' || *next == '{') - (*next == ')' || *next == '}');
        if (depth == 1 && (*next == ',' || *next == '(') && position-- == 0)
            return next + 1;
    }
    return "";
}

void checker_source_read(const struct checker_statement *statement, struct checker_text *text)
{
    int saved_errno = errno;
    FILE *file = statement->file ? open_source(statement) : NULL;
    if (file) {
        read_statement(file, statement, text);
        fclose(file);
    }
    if (text->size == 0)
        checker_text_free(text);
    errno = saved_errno;
}

bool checker_source_passes(const struct checker_statement *statement, const char *name,
                           int position)
{
    struct checker_text text = {0};
    checker_source_read(statement, &text);
    const char *words = checker_text_string(&text);
    bool passes =
        position == CHECKER_ANY_POSITION
            ? has_argument(words, name, statement->is_fortran)
            : begins_with(checker_source_argument(words, position), name, statement->is_fortran);
    checker_text_free(&text);
    return passes;
}
