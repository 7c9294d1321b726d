#include "collector/sources/sampler/stacks.h"

#include "collector/core/callpath/perf_stack.h"
#include "collector/core/callpath/sites.h"

enum {
    MOST_LEVELS = 64
};

uint32_t stacks_define_path(const uint64_t *fields, size_t count)
{
    static struct vt_walk walk;
    struct vt_thread_image thread = {.memory = -1};
    if (!vt_perf_stack_image(fields, count, &thread) ||
        vt_unwind_image(&thread, MOST_LEVELS, &walk))
        return 0;
    return vt_define_walk(&walk, true, &(bool){false});
}
