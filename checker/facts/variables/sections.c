#include "checker/facts/variables/sections.h"

#include "checker/facts/variables/dwarf.h"
#include "checker/facts/variables/statement.h"
#include "util/map.h"
#include "util/modules.h"

#include <string.h>

bool checker_section_is_copied(const void *return_address, int64_t size)
{
    static struct vt_map known; /* the least size of a sure copy */
    uint64_t least = vt_map_get_number(&known, vt_code_key(return_address));
    if (least == 0) {
        least = checker_statement_effects(return_address)->may_store
                    ? (uint64_t)checker_dwarf_frame(return_address).largest_unplaced + 1
                    : UINT64_MAX;
        vt_map_put_number(&known, vt_code_key(return_address), least);
    }
    return (uint64_t)size >= least;
}

bool checker_section_is_passed(const void *return_address)
{
    return checker_dwarf_frame(return_address).is_fortran &&
           checker_statement_effects(return_address)->may_store;
}

bool checker_section_is_freed_at(const void *freed_by, const void *const *returns, int count)
{
    struct checker_frame_facts cleanup = checker_dwarf_frame(freed_by);
    for (int i = 0; i < count && cleanup.is_fortran && cleanup.statement.file; i++) {
        struct checker_source_line call = checker_dwarf_frame(returns[i]).statement;
        if (call.file && call.line == cleanup.statement.line &&
            strcmp(call.file, cleanup.statement.file) == 0)
            return true;
    }
    return false;
}
