#include "checker/facts/access/mappings.h"

#include "checker/facts/types/layout.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct mapping {
    struct checker_span span;
    enum checker_mapping kind;
};

/* Pages. A device's mapping counts only in the first, so one that takes the place of private memory
 * shows too. */
struct sizes {
    unsigned long long mapped, private_data;
};

static VT_ARRAY(struct mapping) mappings; /* sorted */
static struct sizes sizes_when_read;

/* `rest` is a line of /proc/self/maps from the space before the permissions. */
static enum checker_mapping kind_of(const char *rest)
{
    if (rest[1] != 'r')
        return CHECKER_MAPPED_UNREADABLY;
    if (strstr(rest, " [stack]\n") || strstr(rest, " [heap]\n"))
        return CHECKER_MAPPED_FOR_GOOD;
    if (strstr(rest, " /dev/shm/") || strstr(rest, " /dev/zero") || strstr(rest, " /dev/hugepages"))
        return CHECKER_MAPPED_PLAINLY;
    if (strstr(rest, " /dev/") || strstr(rest, " anon_inode:") || strstr(rest, " /dmabuf"))
        return CHECKER_MAPPED_FROM_DEVICE;
    return CHECKER_MAPPED_PLAINLY;
}

static bool read_mappings(void)
{
    mappings.count = 0;
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    char *line = NULL;
    size_t size = 0;
    bool is_whole = true;
    while (is_whole && getline(&line, &size, maps) > 0) {
        char *rest = NULL;
        struct checker_span span = {.low = (int64_t)strtoull(line, &rest, 16)};
        span.high = (int64_t)strtoull(rest + 1, &rest, 16);
        if (span.low >= 0)
            is_whole = VT_ARRAY_PUSH(&mappings, (struct mapping){span, kind_of(rest)});
    }
    is_whole &= feof(maps) != 0;
    free(line);
    fclose(maps);
    return is_whole;
}

static bool read_sizes(struct sizes *sizes)
{
    enum {
        PRIVATE_DATA_FIELD = 5
    };
    char text[160] = "";
    int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool is_read = read(file, text, sizeof text - 1) > 0;
    close(file);
    char *rest = NULL;
    sizes->mapped = strtoull(text, &rest, 10);
    for (int field = 1; field <= PRIVATE_DATA_FIELD; field++)
        sizes->private_data = strtoull(rest, &rest, 10);
    return is_read;
}

static int locate(const void *address, const void *mapping)
{
    const struct checker_span *span = &((const struct mapping *)mapping)->span;
    return (*(const int64_t *)address >= span->high) - (*(const int64_t *)address < span->low);
}

static enum checker_mapping look_up(int64_t address)
{
    const struct mapping *found =
        mappings.count > 0
            ? bsearch(&address, mappings.items, mappings.count, sizeof *found, locate)
            : NULL;
    return found ? found->kind : CHECKER_NOT_MAPPED;
}

enum checker_mapping checker_mapping_at(int64_t address)
{
    enum checker_mapping kind = look_up(address);
    if (kind == CHECKER_MAPPED_FOR_GOOD)
        return kind;
    struct sizes sizes;
    if (!read_sizes(&sizes))
        return CHECKER_MAPPING_UNKNOWN;
    if (kind != CHECKER_NOT_MAPPED && memcmp(&sizes, &sizes_when_read, sizeof sizes) == 0)
        return kind;
    sizes_when_read = (struct sizes){0};
    if (!read_mappings())
        return CHECKER_MAPPING_UNKNOWN;
    sizes_when_read = sizes;
    return look_up(address);
}
