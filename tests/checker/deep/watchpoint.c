/* Succeeds if this machine lets a process watch its own memory. */
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    static volatile long word;
    struct perf_event_attr event = {.type = PERF_TYPE_BREAKPOINT,
                                    .size = sizeof event,
                                    .bp_type = HW_BREAKPOINT_RW,
                                    .bp_addr = (unsigned long)&word,
                                    .bp_len = sizeof word,
                                    .exclude_kernel = 1};
    int watch = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
    long hits = word;
    return read(watch, &hits, sizeof hits) < 0 || hits == 0;
}
