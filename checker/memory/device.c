#include "checker/memory/device.h"

#include "util/clock.h"

#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAP_LIFETIME 0.5 /* seconds */

static const char *const drivers[] = {"libcuda.so", "libamdhip64.so", "libhsa-runtime64.so",
                                      "libze_loader.so"};

static bool present;
static unsigned long long libraries_seen;
static int64_t pages_seen[64]; /* since which no driver can have given them out */

static VT_ARRAY(struct checker_span) ordinary; /* sorted, neighbours joined */
static double map_expires;

static int look_at(struct dl_phdr_info *library, size_t size, void *loaded)
{
    (void)size;
    *(unsigned long long *)loaded = library->dlpi_adds;
    for (size_t i = 0; library->dlpi_adds != libraries_seen && i < VT_COUNT_OF(drivers); i++)
        present |= strstr(library->dlpi_name, drivers[i]) != NULL;
    return present || library->dlpi_adds == libraries_seen;
}

bool checker_device_present(void)
{
    unsigned long long loaded = 0;
    dl_iterate_phdr(look_at, &loaded);
    libraries_seen = loaded;
    return present;
}

static void add_mapping(const char *line)
{
    char *rest = NULL;
    struct checker_span span = {.low = (int64_t)strtoull(line, &rest, 16)};
    span.high = (int64_t)strtoull(rest + 1, &rest, 16);
    const char *device = strstr(rest, " /dev/");
    if (span.low < 0 || rest[1] != 'r' || strstr(rest, "anon_inode:") || strstr(rest, "/dmabuf") ||
        (device && strncmp(device, " /dev/shm/", 10) != 0 &&
         strncmp(device, " /dev/zero", 10) != 0))
        return;
    if (ordinary.count > 0 && ordinary.items[ordinary.count - 1].high == span.low)
        ordinary.items[ordinary.count - 1].high = span.high;
    else
        (void)VT_ARRAY_PUSH(&ordinary, span);
}

static void read_map(void)
{
    int saved = errno;
    ordinary.count = 0;
    FILE *maps = fopen("/proc/self/maps", "re");
    char *line = NULL;
    size_t size = 0;
    while (maps && getline(&line, &size, maps) > 0)
        add_mapping(line);
    free(line);
    if (maps)
        fclose(maps);
    errno = saved;
}

static int locate(const void *address, const void *mapping)
{
    const struct checker_span *span = mapping;
    return (*(const int64_t *)address >= span->high) - (*(const int64_t *)address < span->low);
}

static bool is_ordinary(struct checker_span span)
{
    double now = (double)vt_clock_ns(CLOCK_MONOTONIC_COARSE) * 1e-9;
    if (now >= map_expires) {
        read_map();
        map_expires = now + MAP_LIFETIME;
    }
    if (ordinary.count == 0)
        return false;
    const struct checker_span *mapping =
        bsearch(&span.low, ordinary.items, ordinary.count, sizeof *mapping, locate);
    return mapping && span.high <= mapping->high;
}

bool checker_device_may_read(struct checker_span span)
{
    int64_t page = span.low >> 12;
    int64_t *seen = &pages_seen[(uint64_t)page % VT_COUNT_OF(pages_seen)];
    if (!present && *seen != page) {
        *seen = page;
        checker_device_present();
    }
    return !present || is_ordinary(span);
}
