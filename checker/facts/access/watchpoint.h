/* One watchpoint of one thread. It sees one access, and must then be armed again. Any thread may
 * work on it, but only one at a time. All functions keep errno. Uses no MPI type. */
#ifndef VT_CHECKER_FACTS_ACCESS_WATCHPOINT_H
#define VT_CHECKER_FACTS_ACCESS_WATCHPOINT_H

#include <stdbool.h>
#include <stdint.h>

/* All zeros is one that is closed. */
struct checker_watchpoint {
    struct perf_event_mmap_page *ring; /* NULL unless it is open */
    int event;
    bool is_armed;
    /* An access has been taken. Some kernels arm it again only for a thread that is running, so any
     * other thread than its own must close it and open a new one. */
    bool is_spent;
};

/* False, with the cause in errno, on another processor than x86-64, or if the kernel refuses. */
bool checker_watchpoint_open(struct checker_watchpoint *point, int thread);

/* Accepts one that is closed. */
void checker_watchpoint_close(struct checker_watchpoint *point);

/* Switches it on, for 1, 2, 4 or 8 aligned bytes. */
bool checker_watchpoint_aim(struct checker_watchpoint *point, int64_t address, int64_t size,
                            bool only_stores);
void checker_watchpoint_switch_off(struct checker_watchpoint *point);

/* The address of the instruction after the access that it has seen, which is as good as a return
 * address; or NULL. Makes no system call. */
const void *checker_watchpoint_take(struct checker_watchpoint *point);

/* Does nothing unless an access has been taken. */
bool checker_watchpoint_arm(struct checker_watchpoint *point);

#endif
