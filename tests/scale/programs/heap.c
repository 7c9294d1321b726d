/* Preloaded: prints how many bytes VeriTrace's own code has asked the allocator for, in all. Ranks
 * get a host name for every two of them. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,readability-inconsistent-declaration-*) */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);

static atomic_size_t asked;

static bool is_veritrace(const void *address)
{
    Dl_info info;
    return dladdr(address, &info) &&
           (strstr(info.dli_fname, "/libVTcore") || strstr(info.dli_fname, "/lib/veritrace/"));
}

static void count(const void *caller, size_t size)
{
    if (is_veritrace(caller))
        asked += size;
}

void *malloc(size_t size)
{
    count(__builtin_return_address(0), size);
    return __libc_malloc(size);
}

void *calloc(size_t number, size_t size)
{
    count(__builtin_return_address(0), number * size);
    return __libc_calloc(number, size);
}

void *realloc(void *old, size_t size)
{
    count(__builtin_return_address(0), size);
    return __libc_realloc(old, size);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*,readability-inconsistent-declaration-*) */

static long rank(void)
{
    const char *text = getenv("OMPI_COMM_WORLD_RANK");
    text = text ? text : getenv("PMI_RANK");
    return text ? strtol(text, NULL, 10) : 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int gethostname(char *name, size_t size)
{
    struct utsname system;
    uname(&system);
    const void *caller = __builtin_return_address(0);
    if (is_veritrace(caller))
        snprintf(name, size, "node%ld", rank() / 2);
    else
        snprintf(name, size, "%s", system.nodename);
    return 0;
}

static __attribute__((destructor)) void report(void)
{
    if (asked > 0)
        printf("rank %ld asked for %zu bytes\n", rank(), (size_t)asked);
}
