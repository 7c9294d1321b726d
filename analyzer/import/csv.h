/* Reads a CSV file with a header row. Line ends of any kind and empty rows make no difference. */
#ifndef VT_ANALYZER_IMPORT_CSV_H
#define VT_ANALYZER_IMPORT_CSV_H

#include "util/array.h"
#include "util/compiler.h"

#include <stdint.h>
#include <stdio.h>

struct csv_row {
    VT_ARRAY(char) text;
    VT_ARRAY(size_t) starts;
};

struct csv {
    const char *path;
    char *error; /* the first failure; after it there are no more rows */

    /* Private. */
    FILE *in;

    size_t line, next_line;
    VT_ARRAY(char) ahead; /* one line */
    size_t taken;         /* of it */
    int bare_column;
    struct csv_row header, row;
};

void csv_open(struct csv *csv, const char *path, FILE *in);

/* Hands over the first failure. */
bool csv_close(struct csv *csv, char **error);

/* The position of a column, in any letter case; -1 if there is none, which csv_require() makes an
 * error. */
int csv_column(const struct csv *csv, const char *name);
int csv_require(struct csv *csv, const char *name);

/* The cells of this column may be put in quotation marks without doubling those in them, if no
 * later cell has any. */
void csv_allow_bare_quotes(struct csv *csv, int column);

/* The start of the header, to show what was found in place of the columns. */
const char *csv_first_heading(const struct csv *csv);

bool csv_next(struct csv *csv);

/* Cells of the current row. Column -1 has "" and 0. A number is whole and not negative. */
const char *csv_text(const struct csv *csv, int column);
int64_t csv_number(struct csv *csv, int column);

/* Keeps an error about the current row. */
void csv_fail(struct csv *csv, const char *format, ...) VT_PRINTF(2, 3);

#endif
