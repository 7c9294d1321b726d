#include "collector/sources/sampler/stacks.h"

#include "collector/core/callpath/sites.h"
#include "collector/core/callpath/thread_image.h"

#include <asm/perf_regs.h>
#include <sys/param.h>

enum {
    MOST_LEVELS = 64
};

/* The words of a record. Registers come in the order of their numbers. */
enum {
    ADDRESS,
    TIME,
    REGISTER_WIDTH,
    BASE_POINTER,
    FRAME_POINTER,
#ifndef __x86_64__
    LINK_REGISTER,
#endif
    STACK_POINTER,
    STACK_SIZE,
    STACK /* and after it, how many of its bytes could be read */
};

void stacks_describe_event(struct perf_event_attr *event)
{
    event->sample_period *= STACKS_PERIODS;
    event->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    event->sample_stack_user = STACKS_COPIED_BYTES;
#ifdef __x86_64__
    event->sample_regs_user = 1U << PERF_REG_X86_BX | 1U << PERF_REG_X86_BP | 1U << PERF_REG_X86_SP;
#else
    event->sample_regs_user = 1U << PERF_REG_ARM64_X19 | 1U << PERF_REG_ARM64_X29 |
                              1U << PERF_REG_ARM64_LR | 1U << PERF_REG_ARM64_SP;
#endif
}

uint32_t stacks_define_path(const uint64_t *fields, size_t count)
{
    if (count <= STACK || fields[REGISTER_WIDTH] != PERF_SAMPLE_REGS_ABI_64 ||
        fields[STACK_SIZE] / sizeof *fields >= count - STACK)
        return 0;
    struct vt_thread_image thread = {
        .start = {fields[ADDRESS], fields[STACK_POINTER]},
        .has_registers = true,
        .memory = -1,
        .registers =
            {[VT_FRAME_POINTER] = fields[FRAME_POINTER], [VT_BASE_POINTER] = fields[BASE_POINTER]},
        .stack = &fields[STACK],
        .stack_size = MIN(fields[STACK_SIZE], fields[STACK + fields[STACK_SIZE] / sizeof *fields])};
#ifndef __x86_64__
    thread.registers[VT_RETURN_ADDRESS] = fields[LINK_REGISTER];
#endif
    static struct vt_walk walk;
    if (vt_unwind_image(&thread, MOST_LEVELS, &walk))
        return 0;
    return vt_define_walk(&walk, true, &(bool){false});
}
