#include "analyzer/import/csv.h"

#include "util/must.h"

#include <ctype.h>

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

/* Each kind of line end arrives as '\n'. */
static int next_character(struct csv *csv)
{
    int character = getc_unlocked(csv->in);
    if (character == '\r') {
        int next = getc_unlocked(csv->in);
        if (next != '\n')
            ungetc(next, csv->in);
        character = '\n';
    }
    csv->next_line += character == '\n';
    return character;
}

/* The header's first comma, semicolon or tab is the separator. */
static bool separates(struct csv *csv, int character)
{
    if (csv->separator == 0 && character > 0 && strchr(",;\t", character) != NULL)
        csv->separator = character;
    return character > 0 && character == csv->separator;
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
        if (character == EOF || (!quoted && (character == '\n' || separates(csv, character))))
            break;
        if (character == '\0') {
            csv_fail(csv, "this is not text, or a quotation mark is never closed");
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
    *csv = (struct csv){path, .in = in, .next_line = 1};
    bool found = read_row(csv, &csv->header);
    if (found && strncmp(csv->header.text.items, "sep=", strlen("sep=")) == 0) {
        if (csv->separator == 0)
            csv->separator = (unsigned char)csv->header.text.items[strlen("sep=")];
        found = read_row(csv, &csv->header);
    }
    if (!found && csv->error == NULL)
        csv->error = must_format("%s is empty", path);
}

char *csv_close(struct csv *csv)
{
    free(csv->header.text.items);
    free(csv->header.starts.items);
    free(csv->row.text.items);
    free(csv->row.starts.items);
    return csv->error;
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
    bool has_digits = isdigit((unsigned char)*text);
    const char *rest = *end == '.' ? end + 1 + strspn(end + 1, "0") : end;
    const char *heading = cell(&csv->header, column);
    bool may_be_thousands = (size_t)(rest - end) == strlen(".000");
    if (has_digits && *skip_spaces(rest) == '\0' && number <= INT64_MAX / 2 && !may_be_thousands)
        return (int64_t)number;
    if (has_digits && strcasestr(end, "E+") != NULL)
        csv_fail(csv,
                 "%s is '%.40s': a spreadsheet has rounded it to scientific notation; import the "
                 "file that rocprofv3 wrote",
                 heading, text);
    else if (has_digits && *end != '\0' && strchr(",.' ", *end) != NULL)
        csv_fail(csv,
                 "%s is '%.40s', not a whole number: has a spreadsheet added separators? Import "
                 "the file that rocprofv3 wrote",
                 heading, text);
    else
        csv_fail(csv, "%s is '%.40s', not a whole number from 0 to 2^62", heading, text);
    return 0;
}
