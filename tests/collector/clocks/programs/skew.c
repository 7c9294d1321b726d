/* Preloaded: makes the ranks of one machine look like nodes whose clocks disagree.
 *   SKEW_PAIRS     ranks 2n and 2n + 1 share a node
 *   SKEW_ONE_NAME  the nodes keep the machine's name
 *   SKEW_DRIFT     the clocks drift apart, until the program calls skew_bend(), and then back */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define OFFSET_NS 100000000000LL /* for each node */
#define DRIFT 0.5

static int node;
static int64_t started, bent = INT64_MAX;

static int64_t true_ns(clockid_t id)
{
    struct timespec now;
    syscall(SYS_clock_gettime, id, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static __attribute__((constructor)) void find_node(void)
{
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");
    rank = rank ? rank : getenv("PMI_RANK");
    node = (int)strtol(rank ? rank : "0", NULL, 10) / (getenv("SKEW_PAIRS") ? 2 : 1);
    started = true_ns(CLOCK_MONOTONIC);
}

/* MPI itself must go on seeing one machine. */
static int is_veritrace(const void *address)
{
    Dl_info info;
    return dladdr(address, &info) &&
           (strstr(info.dli_fname, "/libVTcore") || strstr(info.dli_fname, "/lib/veritrace/"));
}

void skew_bend(void)
{
    bent = true_ns(CLOCK_MONOTONIC);
}

int clock_gettime(clockid_t id, struct timespec *time)
{
    if (id != CLOCK_MONOTONIC && id != CLOCK_REALTIME)
        return (int)syscall(SYS_clock_gettime, id, time);
    int64_t skew = 0;
    if (is_veritrace(__builtin_return_address(0))) {
        int64_t now = true_ns(CLOCK_MONOTONIC);
        int64_t drifted = now < bent ? now - started : 2 * bent - started - now;
        skew = node * OFFSET_NS +
               (getenv("SKEW_DRIFT") ? (int64_t)(node * DRIFT * (double)drifted) : 0);
    }
    int64_t ns = true_ns(id) + skew;
    *time = (struct timespec){ns / 1000000000, ns % 1000000000};
    return 0;
}

int gethostname(char *name, size_t size)
{
    struct utsname system;
    uname(&system);
    if (is_veritrace(__builtin_return_address(0)) && getenv("SKEW_ONE_NAME") == NULL)
        snprintf(name, size, "node%d", node);
    else
        snprintf(name, size, "%s", system.nodename);
    return 0;
}
