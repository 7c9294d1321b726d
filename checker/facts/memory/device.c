#include "checker/facts/memory/device.h"

#include "checker/facts/variables/home.h"

enum {
    PAGE_BITS = 12
};

static bool is_on_heap(struct checker_span span)
{
    struct checker_heap_block block;
    return checker_heap && checker_heap->find((uintptr_t)span.low, &block) &&
           span.high <= (int64_t)(block.start + block.size);
}

/* The members of a struct type may lie anywhere, but each stays in one allocation. */
bool checker_device_owns_part(const struct checker_region *region)
{
    struct checker_span span = checker_region_span(region);
    if (VT_LIKELY(!vt_device_may_own((uintptr_t)span.low)) || is_on_heap(span))
        return false;
    const struct checker_run *runs = region->layout->runs.items;
    for (size_t i = 0; i < region->layout->runs.count; i++) {
        int64_t start = region->base + runs[i].offset;
        bool is_new_page =
            i == 0 || start >> PAGE_BITS != (region->base + runs[i - 1].offset) >> PAGE_BITS;
        if (is_new_page && (checker_device_owns(start) ||
                            (runs[i].count > 1 &&
                             checker_device_owns(start + (runs[i].count - 1) * runs[i].stride))))
            return true;
    }
    return false;
}
