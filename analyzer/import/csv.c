#include "analyzer/import/csv.h"

#include "util/must.h"

#include <ctype.h>

#define ORIGINAL "import the file as rocprofv3 wrote it"

enum {
    LONGEST_ROW = 1 << 24
};

void csv_fail(struct csv *csv, const char *format, ...)
{
    if (csv->error != NULL)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *cause = must_vformat(format, arguments);
    va_end(arguments);
    csv->error = must_format("%s, line %zu: %s", csv->path, csv->line, cause);
    free(cause);
}

/* Each kind of line end arrives as '\n'. A line that is too long arrives in pieces. */
static void read_ahead(struct csv *csv)
{
    csv->ahead.count = csv->taken = 0;
    for (int character = 0; character != '\n' && csv->ahead.count <= LONGEST_ROW &&
                            (character = getc_unlocked(csv->in)) != EOF;) {
        if (character == '\r') {
            int next = getc_unlocked(csv->in);
            if (next != '\n')
                ungetc(next, csv->in);
            character = '\n';
        }
        MUST_PUSH(&csv->ahead, (char)character);
    }
}

static int next_character(struct csv *csv)
{
    if (csv->taken == csv->ahead.count)
        read_ahead(csv);
    if (csv->ahead.count == 0)
        return EOF;
    int character = (unsigned char)csv->ahead.items[csv->taken++];
    csv->next_line += character == '\n';
    return character;
}

/* Finds what lies between the outer quotation marks of the bare column, in the line ahead. */
static bool find_bare_text(const struct csv *csv, size_t *start, size_t *end)
{
    const char *line = csv->ahead.items;
    size_t low = 0;
    size_t high = csv->ahead.count;
    int before = csv->bare_column;
    size_t after = csv->header.starts.count - 1 - (size_t)csv->bare_column;
    for (; before > 0 && low < high; low++)
        before -= line[low] == ',';
    for (; high > low && line[high - 1] != '"'; high--)
        after -= line[high - 1] == ',';
    *start = low + 1;
    *end = high - 1;
    return after == 0 && high >= low + 2 && line[low] == '"';
}

static void double_bare_quotes(struct csv *csv)
{
    size_t start = 0;
    size_t end = 0;
    if (!find_bare_text(csv, &start, &end))
        return;
    const char *line = csv->ahead.items;
    size_t at = start;
    while (at < end && (line[at] != '"' || (at + 1 < end && line[at + 1] == '"')))
        at += line[at] == '"' ? 2 : 1;
    if (at == end)
        return;
    __typeof__(csv->ahead) mended = {0};
    for (size_t i = 0; i < csv->ahead.count; i++) {
        MUST_PUSH(&mended, line[i]);
        if (line[i] == '"' && i >= start && i < end)
            MUST_PUSH(&mended, '"');
    }
    free(csv->ahead.items);
    csv->ahead = mended;
}

/* Returns the character that ends the cell. */
static int read_cell(struct csv *csv, struct csv_row *row)
{
    MUST_PUSH(&row->starts, row->text.count);
    int character = next_character(csv);
    bool quoted = character == '"';
    if (quoted)
        character = next_character(csv);
    for (;; character = next_character(csv)) {
        if (quoted && character == '"') {
            character = next_character(csv);
            quoted = character == '"';
        }
        if (row->text.count > LONGEST_ROW) {
            csv_fail(csv, "the row is longer than %d MB%s", LONGEST_ROW >> 20,
                     quoted ? "; a quotation mark is never closed" : "");
            break;
        }
        if (character == EOF || (!quoted && (character == '\n' || character == ',')))
            break;
        if (character == '\0') {
            csv_fail(csv,
                     "it has a zero byte, as UTF-16, a workbook or an archive would; " ORIGINAL);
            break;
        }
        MUST_PUSH(&row->text, (char)character);
    }
    if (quoted)
        csv_fail(csv, "a quotation mark is never closed; was the file cut short?");
    MUST_PUSH(&row->text, '\0');
    return character;
}

static bool read_row(struct csv *csv, struct csv_row *row)
{
    for (int end = '\n'; end != EOF && csv->error == NULL;) {
        csv->line = csv->next_line;
        row->text.count = row->starts.count = 0;
        read_ahead(csv);
        if (csv->bare_column >= 0)
            double_bare_quotes(csv);
        do
            end = read_cell(csv, row);
        while (end != '\n' && end != EOF && csv->error == NULL);
        if (ferror(csv->in))
            csv_fail(csv, "%s", strerror(errno));
        if (row->text.count > row->starts.count)
            return csv->error == NULL;
    }
    return false;
}

void csv_open(struct csv *csv, const char *path, FILE *in)
{
    *csv = (struct csv){path, .in = in, .next_line = 1, .bare_column = -1};
    if (!read_row(csv, &csv->header) && csv->error == NULL)
        csv->error = must_format("%s is empty", path);
}

bool csv_close(struct csv *csv, char **error)
{
    free(csv->ahead.items);
    free(csv->header.text.items);
    free(csv->header.starts.items);
    free(csv->row.text.items);
    free(csv->row.starts.items);
    *error = csv->error;
    return *error == NULL;
}

static const char *cell(const struct csv_row *row, int column)
{
    bool exists = column >= 0 && (size_t)column < row->starts.count;
    return exists ? row->text.items + row->starts.items[column] : "";
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " ");
}

int csv_column(const struct csv *csv, const char *name)
{
    size_t length = strlen(name);
    for (int i = 0; (size_t)i < csv->header.starts.count; i++) {
        const char *heading = skip_spaces(cell(&csv->header, i));
        if (strncasecmp(heading, name, length) == 0 && *skip_spaces(heading + length) == '\0')
            return i;
    }
    return -1;
}

int csv_require(struct csv *csv, const char *name)
{
    int column = csv_column(csv, name);
    if (column < 0)
        csv_fail(csv, "the column %s is missing", name);
    return column;
}

void csv_allow_bare_quotes(struct csv *csv, int column)
{
    csv->bare_column = column;
}

const char *csv_first_heading(const struct csv *csv)
{
    return cell(&csv->header, 0);
}

bool csv_next(struct csv *csv)
{
    if (!read_row(csv, &csv->row))
        return false;
    size_t found = csv->row.starts.count;
    size_t wanted = csv->header.starts.count;
    while (found > wanted && *cell(&csv->row, (int)found - 1) == '\0')
        found--;
    if (found != wanted)
        csv_fail(csv, "the row has %zu cells, but the header has %zu; %s", found, wanted,
                 found < wanted ? "was the file cut short?" : "were its quotation marks removed?");
    return csv->error == NULL;
}

const char *csv_text(const struct csv *csv, int column)
{
    return cell(&csv->row, column);
}

int64_t csv_number(struct csv *csv, int column)
{
    if (column < 0)
        return 0;
    const char *text = skip_spaces(cell(&csv->row, column));
    char *end = NULL;
    unsigned long long number = strtoull(text, &end, 10);
    if (isdigit((unsigned char)*text) && *skip_spaces(end) == '\0' && number <= INT64_MAX / 2)
        return (int64_t)number;
    csv_fail(csv,
             "%s is '%.40s', not a whole number from 0 to 2^62; if a spreadsheet has changed "
             "it, " ORIGINAL,
             cell(&csv->header, column), text);
    return 0;
}
