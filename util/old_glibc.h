/* What glibc has had since 2.30. Where it is older, as on RHEL 8, configure has every file include
 * this first, so it includes nothing that would fix the feature macros. */
#ifndef VT_UTIL_OLD_GLIBC_H
#define VT_UTIL_OLD_GLIBC_H

#include <sys/syscall.h>

#define gettid() ((pid_t)syscall(SYS_gettid))
#define sem_clockwait(semaphore, clock, time) VT_WAIT_UNTIL(sem_timedwait, semaphore, clock, time)
#define pthread_mutex_clocklock(mutex, clock, time) \
    VT_WAIT_UNTIL(pthread_mutex_timedlock, mutex, clock, time)

/* Needs util/clock.h. */
#define VT_WAIT_UNTIL(wait, object, clock, time)                                             \
    __extension__({                                                                          \
        int64_t vt_ns = (time)->tv_sec * 1000000000 + (time)->tv_nsec - vt_clock_ns(clock) + \
                        vt_clock_ns(CLOCK_REALTIME);                                         \
        wait(object, &(struct timespec){vt_ns / 1000000000, vt_ns % 1000000000});            \
    })

#endif
