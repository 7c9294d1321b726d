/* Preloaded on a simulated host: a time namespace can only shift a clock, so this makes the clocks
 * run fast by one part in a thousand for each step of SIMULATED_HOST, and shifts the time of day.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define BILLION INT64_C(1000000000)

static int64_t host;

static __attribute__((constructor)) void find_host(void)
{
    const char *number = getenv("SIMULATED_HOST");
    host = number ? strtol(number, NULL, 10) : 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t id, struct timespec *time)
{
    int result = (int)syscall(SYS_clock_gettime, id, time);
    if (result != 0 || (id != CLOCK_MONOTONIC && id != CLOCK_REALTIME))
        return result;
    struct timespec uptime = *time;
    if (id == CLOCK_REALTIME)
        syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &uptime);
    int64_t ns = time->tv_sec * BILLION + time->tv_nsec +
                 (uptime.tv_sec * BILLION + uptime.tv_nsec) / 1000 * host;
    *time = (struct timespec){ns / BILLION, ns % BILLION};
    return 0;
}
