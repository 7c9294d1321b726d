#include "collector/core/callpath/perf_stack.h"

#include <asm/perf_regs.h>
#include <sys/param.h>
#include <time.h>

/* The words of a sample. Registers come in the order of their numbers. */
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

struct perf_event_attr vt_perf_clock_event(int64_t period_ns, uint32_t stack_bytes)
{
    struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof event,
                                    .config = PERF_COUNT_SW_CPU_CLOCK,
                                    .sample_period = (uint64_t)period_ns,
                                    .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TIME,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1,
                                    .use_clockid = 1,
                                    .clockid = CLOCK_MONOTONIC};
    if (stack_bytes == 0)
        return event;
    event.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    event.sample_stack_user = stack_bytes;
#ifdef __x86_64__
    event.sample_regs_user = 1U << PERF_REG_X86_BX | 1U << PERF_REG_X86_BP | 1U << PERF_REG_X86_SP;
#else
    event.sample_regs_user = 1U << PERF_REG_ARM64_X19 | 1U << PERF_REG_ARM64_X29 |
                             1U << PERF_REG_ARM64_LR | 1U << PERF_REG_ARM64_SP;
#endif
    return event;
}

bool vt_perf_stack_image(const uint64_t *fields, size_t count, struct vt_thread_image *image)
{
    if (count <= STACK || fields[REGISTER_WIDTH] != PERF_SAMPLE_REGS_ABI_64 ||
        fields[STACK_SIZE] / sizeof *fields >= count - STACK)
        return false;
    image->start = (struct vt_start){fields[ADDRESS], fields[STACK_POINTER]};
    image->has_registers = true;
    image->registers[VT_FRAME_POINTER] = fields[FRAME_POINTER];
    image->registers[VT_BASE_POINTER] = fields[BASE_POINTER];
#ifndef __x86_64__
    image->registers[VT_RETURN_ADDRESS] = fields[LINK_REGISTER];
#endif
    image->stack = &fields[STACK];
    image->stack_size =
        MIN(fields[STACK_SIZE], fields[STACK + fields[STACK_SIZE] / sizeof *fields]);
    return true;
}
