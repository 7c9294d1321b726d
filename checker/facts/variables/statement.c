#include "checker/facts/variables/statement.h"

#include "autoconfig.h"

static const struct checker_effects unknown = {.may_store = true};

#ifdef HAVE_LIBDW

#include "checker/facts/variables/dwarf_types.h"
#include "util/debug_file.h"
#include "util/map.h"
#include "util/modules.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_LINES = 12 /* of one statement */
};

struct reader {
    const uint8_t *return_address;
    Dwarf_Addr call;  /* its last byte, as the file counts */
    Dwarf_Addr start; /* of the piece of the function that holds it */
    Dwarf_Die unit;
    struct checker_effects effects;
};

static void read_code(struct reader *reader, Dwarf_Addr low, Dwarf_Addr high,
                      struct checker_effects *effects)
{
    if (low < reader->start || low > reader->call || high <= low)
        return;
    const void *callee = checker_instructions_callee(reader->return_address);
    Dwarf_Addr end =
        reader->call + 1 - (callee ? 5 : 6); /* a direct call, or one through the GOT */
    high = high < end ? high : end;
    if (low < high)
        checker_instructions_read(reader->return_address - (reader->call + 1 - low), high - low,
                                  callee, effects);
}

static void add_effects(struct checker_effects *all, const struct checker_effects *more)
{
    all->may_store |= more->may_store;
    all->registers |= more->registers;
    for (int i = 0; i < more->operand_count && all->operand_count < CHECKER_MOST_OPERANDS; i++)
        all->operands[all->operand_count++] = more->operands[i];
}

/* How many lines into the statement that place would be, or -1. */
static int distance(struct checker_source_line statement, struct checker_source_line place)
{
    int lines = place.line - statement.line;
    return lines >= 0 && lines < MOST_LINES && place.file && strcmp(place.file, statement.file) == 0
               ? lines
               : -1;
}

static Dwarf_Addr address_at(Dwarf_Lines *rows, size_t row)
{
    Dwarf_Addr address = 0;
    dwarf_lineaddr(dwarf_onesrcline(rows, row), &address);
    return address;
}

static struct checker_source_line line_at(Dwarf_Lines *rows, size_t row)
{
    return checker_dwarf_line(dwarf_onesrcline(rows, row));
}

/* Code of the lines that follow counts if it lies amid that of the first line, or just before it.
 * So does code of no line. */
static void read_lines(struct reader *reader, struct checker_source_line statement)
{
    Dwarf_Lines *rows = NULL;
    size_t count = 0, row = 0;
    if (!statement.file || dwarf_getsrclines(&reader->unit, &rows, &count) != 0) {
        reader->effects.may_store = true;
        return;
    }
    while (row < count &&
           (address_at(rows, row) < reader->start || distance(statement, line_at(rows, row)) != 0))
        row++;
    while (row > 0 && row < count && distance(statement, line_at(rows, row - 1)) > 0)
        row--;
    struct checker_effects effects = {0};
    for (; row + 1 < count && address_at(rows, row) <= reader->call; row++) {
        struct checker_source_line place = line_at(rows, row);
        if (place.line == 0 || distance(statement, place) >= 0)
            read_code(reader, address_at(rows, row), address_at(rows, row + 1), &effects);
    }
    add_effects(&reader->effects, &effects);
}

/* A constructor that is inlined into the statement has lines of its own. */
static void read_inlined(struct reader *reader, Dwarf_Die *inlined)
{
    Dwarf_Addr base = 0, low = 0, high = 0;
    struct checker_effects effects = {0};
    for (ptrdiff_t next = 0; (next = dwarf_ranges(inlined, next, &base, &low, &high)) > 0;)
        read_code(reader, low, high, &effects);
    add_effects(&reader->effects, &effects);
}

/* Returns the statement that the scope's own function is at. */
static struct checker_source_line read_scope(struct reader *reader, Dwarf_Die *scope)
{
    struct checker_source_line statement =
        checker_dwarf_line(dwarf_getsrc_die(&reader->unit, reader->call));
    Dwarf_Die die;
    for (int end = dwarf_child(scope, &die); !end; end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if ((tag != DW_TAG_lexical_block && tag != DW_TAG_inlined_subroutine) ||
            dwarf_haspc(&die, reader->call) <= 0)
            continue;
        statement = read_scope(reader, &die);
        if (tag == DW_TAG_inlined_subroutine) {
            read_lines(reader, statement);
            statement = checker_dwarf_inlined_at(&reader->unit, &die);
        }
    }
    for (int end = dwarf_child(scope, &die); !end && statement.file;
         end = dwarf_siblingof(&die, &die)) {
        if (dwarf_tag(&die) == DW_TAG_inlined_subroutine && dwarf_haspc(&die, reader->call) <= 0 &&
            distance(statement, checker_dwarf_inlined_at(&reader->unit, &die)) >= 0)
            read_inlined(reader, &die);
    }
    return statement;
}

static void read_function(struct vt_debug_file *file, uintptr_t offset, void *context)
{
    struct reader *reader = context;
    Dwarf_Die function;
    if (!vt_debug_file_function(file, offset, &reader->unit, &function))
        return;
    reader->call = offset;
    Dwarf_Addr base = 0, high = 0;
    ptrdiff_t next = 0;
    do
        next = dwarf_ranges(&function, next, &base, &reader->start, &high);
    while (next > 0 && (offset < reader->start || offset >= high));
    reader->effects.may_store = next <= 0;
    if (next > 0)
        read_lines(reader, read_scope(reader, &function));
}

const struct checker_effects *checker_statement_effects(const void *return_address)
{
    static struct vt_map known;
    uint64_t key = vt_code_key(return_address);
    struct checker_effects *effects = vt_map_get(&known, key);
    if (effects)
        return effects;
    effects = malloc(sizeof *effects);
    if (!effects || !vt_map_put(&known, key, effects)) {
        free(effects);
        return &unknown;
    }
    struct reader reader = {.return_address = return_address, .effects = unknown};
    vt_with_debug_file(reader.return_address - 1, read_function, &reader);
    *effects = reader.effects;
    return effects;
}

#else

const struct checker_effects *checker_statement_effects(const void *return_address)
{
    (void)return_address;
    return &unknown;
}

#endif
