#include "checker/facts/variables/sections.h"

#include "util/map.h"
#include "util/modules.h"

#include <ctype.h>
#include <stdlib.h>

/* An argument such as grid%u(0,:). */
struct designator {
    size_t length, name_length;
    bool has_component;
    bool may_have_gaps;
};

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (isalpha((unsigned char)text[length]) ||
           (length > 0 && (isdigit((unsigned char)text[length]) || text[length] == '_')))
        length++;
    return length;
}

/* Returns what follows the closing parenthesis, or NULL. A range leaves gaps if it has a stride, or
 * comes after anything but a lone colon. */
static const char *read_subscripts(const char *next, bool *has_range, bool *may_have_gaps)
{
    const char *start = ++next;
    bool follows_whole = true;
    for (int depth = 0, colons = 0; *next; next++) {
        colons += depth == 0 && *next == ':';
        if (depth == 0 && (*next == ',' || *next == ')')) {
            *has_range |= colons > 0;
            *may_have_gaps |= colons > 1 || (colons == 1 && !follows_whole);
            if (*next == ')')
                return next + 1;
            follows_whole &= colons == 1 && next == start + 1;
            start = next + 1;
            colons = 0;
        }
        depth += (*next == '(') - (*next == ')');
    }
    return NULL;
}

static bool read_section(const char *text, struct designator *designator)
{
    *designator = (struct designator){.name_length = name_length(text)};
    const char *next = designator->name_length > 0 ? text + designator->name_length : NULL;
    for (bool has_range = false; next && (*next == '(' || *next == '%');) {
        if (*next == '(') {
            next = read_subscripts(next, &has_range, &designator->may_have_gaps);
        } else {
            designator->has_component = true;
            designator->may_have_gaps |= has_range;
            next += 1 + name_length(next + 1);
        }
    }
    designator->length = next ? (size_t)(next - text) : 0;
    return next && (*next == ',' || *next == ')') && designator->may_have_gaps;
}

/* The first section among the arguments of a call statement, or NULL. */
static const char *any_section(const char *statement, struct designator *designator)
{
    int depth = 0;
    for (const char *next = strcasestr(statement, "call"); next && *next; next++) {
        depth += (*next == '(') - (*next == ')');
        if (depth == 1 && (*next == '(' || *next == ',') && read_section(next + 1, designator))
            return next + 1;
    }
    return NULL;
}

/* A section that turns out to be contiguous is passed as it is. So its array must not be able to
 * lie in the frame without our knowing. An inlined procedure shares the frame of its caller, whose
 * own copies outlast the statement. */
static bool is_surely_copied(const struct checker_frame_facts *frame, const char *text,
                             const struct designator *designator, int position,
                             const void *return_address)
{
    bool is_all_known = !frame->is_inlined && !frame->has_unplaced;
    if (is_all_known || position == CHECKER_ANY_POSITION || designator->has_component)
        return is_all_known;
    char *name = strndup(text, designator->name_length);
    enum checker_storage storage =
        name ? checker_dwarf_frame(return_address, name).storage : CHECKER_STORED_ANYWHERE;
    free(name);
    return storage == CHECKER_STORED_AS_KNOWN ||
           (storage == CHECKER_STORED_BY_CALLER && !frame->is_inlined);
}

static char *find_copied(const void *return_address, int position)
{
    struct checker_frame_facts frame = checker_dwarf_frame(return_address, "");
    struct checker_text statement = {0};
    struct designator designator;
    if (frame.statement.is_fortran)
        checker_source_read(&frame.statement, &statement);
    const char *words = checker_text_string(&statement);
    const char *text = position == CHECKER_ANY_POSITION ? any_section(words, &designator)
                                                        : checker_source_argument(words, position);
    char *section = text && read_section(text, &designator) &&
                            is_surely_copied(&frame, text, &designator, position, return_address)
                        ? strndup(text, designator.length)
                        : NULL;
    checker_text_free(&statement);
    return section;
}

const char *checker_section_copied(const void *return_address, int position)
{
    static struct vt_map known;
    static char none[] = "";
    uint64_t key = vt_hash_add(vt_code_key(return_address), (uint64_t)position);
    char *section = vt_map_get(&known, key);
    if (!section) {
        section = find_copied(return_address, position);
        vt_map_put(&known, key, section ? section : none);
    }
    return section == none ? NULL : section;
}

bool checker_section_is_passed(const void *return_address)
{
    struct checker_statement call = checker_dwarf_frame(return_address, "").statement;
    struct checker_text statement = {0};
    struct designator designator;
    checker_source_read(&call, &statement);
    bool has_section = any_section(checker_text_string(&statement), &designator) != NULL;
    checker_text_free(&statement);
    return has_section;
}

bool checker_section_is_freed_at(const void *freed_by, const void *const *returns, int count)
{
    struct checker_statement cleanup = checker_dwarf_frame(freed_by, "").statement;
    if (!cleanup.is_fortran || !cleanup.file)
        return false;
    for (int i = 0; i < count; i++) {
        struct checker_statement call = checker_dwarf_frame(returns[i], "").statement;
        if (call.file && call.line == cleanup.line && strcmp(call.file, cleanup.file) == 0)
            return true;
    }
    return checker_section_is_passed(freed_by);
}
