/* A growing string that may also hold binary data. */
#ifndef VT_CHECKER_ENGINE_TEXT_H
#define VT_CHECKER_ENGINE_TEXT_H

#include "util/compiler.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

/* All zeros is the empty text. What does not fit in memory is left out, and `failed` is set. */
struct checker_text {
    char *data; /* NULL, or followed by a zero byte */
    size_t size, capacity;
    bool failed;
};

void checker_text_append(struct checker_text *text, const void *bytes, size_t size);
void checker_text_printf(struct checker_text *text, const char *format, ...) VT_PRINTF(2, 3);
void checker_text_vprintf(struct checker_text *text, const char *format, va_list arguments)
    VT_PRINTF(2, 0);

/* Appends `size` bytes of the program's own text, with '?' in place of control characters. */
void checker_text_append_plain(struct checker_text *text, const char *string, size_t size);

void checker_text_free(struct checker_text *text);

static inline const char *checker_text_string(const struct checker_text *text)
{
    return text->data ? text->data : "";
}

/* The ending of a noun that follows `count`. */
static inline const char *checker_plural(unsigned long long count)
{
    return count == 1 ? "" : "s";
}

/* Reads back what was appended to a text. */
struct checker_reader {
    const char *next;
    size_t left;
};

/* The next `size` bytes, which are not aligned, or NULL if there are fewer. */
const char *checker_reader_skip(struct checker_reader *reader, size_t size);

/* Copies the next `size` bytes. False if there are fewer. */
bool checker_reader_copy(struct checker_reader *reader, void *value, size_t size);

/* The next string, which was appended with its zero byte, or NULL. */
const char *checker_reader_string(struct checker_reader *reader);

#endif
