#include "tools/table.h"

#include "analyzer/model/long_names.h"
#include "util/escape.h"
#include "util/json.h"
#include "util/must.h"

#include <math.h>

enum {
    MEASURED_ROWS = 10000, /* text columns are as wide as these first rows need */
    WIDEST_COLUMN = 72     /* a longer cell pushes the rest of its row to the right */
};

struct column {
    const char *name;
    bool right, hidden, has_names;
    size_t width;
};

struct table {
    FILE *out;
    enum table_format format;
    struct vt_json json;
    char *names;
    VT_ARRAY(struct column) columns;
    size_t column, rows;
    bool measured;
    VT_ARRAY(char *) held; /* text cells that wait for the widths */
    size_t padding;        /* spaces owed before the next text on this line */
};

enum table_format table_format_of(const struct arguments *arguments)
{
    const char *name = flag_value(arguments, "format", "text");
    if (strcmp(name, "csv") == 0)
        return TABLE_CSV;
    return strcmp(name, "json") == 0 ? TABLE_JSON : TABLE_TEXT;
}

static bool holds_function_names(const char *column)
{
    static const char *const names[] = {"function", "root_function", "caller", "range", "name"};
    for (size_t i = 0; i < VT_COUNT_OF(names); i++) {
        if (strcmp(column, names[i]) == 0)
            return true;
    }
    return false;
}

struct table *table_begin(FILE *out, enum table_format format, const char *columns)
{
    struct table *table = must_allocate(1, sizeof *table);
    *table = (struct table){.out = out, .format = format, .names = must_format("%s", columns)};
    for (char *rest = table->names, *name; (name = strsep(&rest, " ")) != NULL;) {
        struct column column = {.hidden = *name == '?'};
        column.right = name[column.hidden] == '#';
        column.name = name + column.hidden + column.right;
        column.width = strlen(column.name);
        column.has_names = format == TABLE_TEXT && holds_function_names(column.name);
        MUST_PUSH(&table->columns, column);
        if (format == TABLE_CSV)
            fprintf(out, "%s%c", column.name, rest != NULL ? ',' : '\n');
    }
    table->json = (struct vt_json){.out = out, .spaced = true};
    if (format == TABLE_JSON)
        vt_json_open(&table->json, NULL, '[');
    return table;
}

static void print_aligned(struct table *table, size_t position, const char *text)
{
    const struct column *column = &table->columns.items[position];
    if (!column->hidden) {
        size_t width = vt_escape_terminal(NULL, text);
        size_t spare = column->width > width ? column->width - width : 0;
        table->padding += column->right ? spare : 0;
        for (; width > 0 && table->padding > 0; table->padding--)
            putc_unlocked(' ', table->out);
        vt_escape_terminal(table->out, text);
        table->padding += 2 + (column->right ? 0 : spare);
    }
    if (position + 1 == table->columns.count) {
        putc_unlocked('\n', table->out);
        table->padding = 0;
    }
}

static void print_held(struct table *table, bool more_rows)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        table->columns.items[i].hidden &= !more_rows;
        print_aligned(table, i, table->columns.items[i].name);
    }
    for (size_t i = 0, column = 0; i < table->held.count; i++) {
        print_aligned(table, column, table->held.items[i]);
        free(table->held.items[i]);
        column = column + 1 < table->columns.count ? column + 1 : 0;
    }
    table->measured = true;
}

static void hold(struct table *table, const char *text)
{
    struct column *column = &table->columns.items[table->column];
    size_t width = vt_escape_terminal(NULL, text);
    if (width > column->width)
        column->width = width < WIDEST_COLUMN ? width : WIDEST_COLUMN;
    column->hidden &= width == 0;
    MUST_PUSH(&table->held, must_format("%s", text));
}

static void print_json(struct table *table, const char *text, bool is_number)
{
    struct vt_json *json = &table->json;
    if (table->column == 0) {
        vt_json_break(json);
        vt_json_open(json, NULL, '{');
    }
    (is_number ? vt_json_raw : vt_json_text)(json, table->columns.items[table->column].name, text);
    if (table->column + 1 == table->columns.count) {
        vt_json_close(json, '}');
        vt_json_break(json);
    }
}

static void add_cell(struct table *table, const char *text, bool is_number)
{
    bool last = table->column + 1 == table->columns.count;
    if (table->format == TABLE_JSON) {
        print_json(table, text, is_number);
    } else if (table->format == TABLE_CSV) {
        if (is_number)
            fputs_unlocked(text, table->out);
        else if (text != NULL)
            vt_escape_csv(table->out, text);
        putc_unlocked(last ? '\n' : ',', table->out);
    } else if (table->measured) {
        print_aligned(table, table->column, text ? text : "");
    } else {
        hold(table, text ? text : "");
        if (last && table->rows == MEASURED_ROWS)
            print_held(table, true);
    }
    table->column = last ? 0 : table->column + 1;
    table->rows += last;
}

void table_text(struct table *table, const char *text)
{
    char *shortened =
        text && table->columns.items[table->column].has_names ? shorten_name(text) : NULL;
    add_cell(table, shortened ? shortened : text, false);
    free(shortened);
}

void table_blank(struct table *table)
{
    add_cell(table, NULL, false);
}

/* Adds value / 10^decimals. Tables of events are long enough for printf to be the bottleneck. */
static void add_fixed(struct table *table, int64_t value, int decimals)
{
    char text[32] = "";
    char *start = text + sizeof text - 1;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    for (int digits = 0; rest > 0 || digits <= decimals; digits++, rest /= 10) {
        if (digits == decimals && decimals > 0)
            *--start = '.';
        *--start = (char)('0' + rest % 10);
    }
    if (value < 0)
        *--start = '-';
    add_cell(table, start, true);
}

void table_integer(struct table *table, int64_t value)
{
    add_fixed(table, value, 0);
}

void table_seconds(struct table *table, int64_t nanoseconds)
{
    if (table->format == TABLE_TEXT)
        add_fixed(table, nanoseconds / 1000 + nanoseconds % 1000 / 500, 6);
    else
        add_fixed(table, nanoseconds, 9);
}

void table_real(struct table *table, double value, int decimals)
{
    char text[400];
    snprintf(text, sizeof text, "%.*f", decimals, value);
    add_cell(table, isfinite(value) ? text : NULL, isfinite(value));
}

void table_double(struct table *table, double value)
{
    char text[32];
    snprintf(text, sizeof text, "%.15g", value);
    add_cell(table, isfinite(value) ? text : NULL, isfinite(value));
}

void table_end(struct table *table)
{
    if (table->format == TABLE_TEXT && !table->measured)
        print_held(table, false);
    if (table->format == TABLE_JSON) {
        vt_json_close(&table->json, ']');
        fputc('\n', table->out);
    }
    free(table->held.items);
    free(table->columns.items);
    free(table->names);
    free(table);
}
