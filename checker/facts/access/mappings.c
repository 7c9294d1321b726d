#include "checker/facts/access/mappings.h"

#include "checker/facts/types/layout.h"
#include "util/maps.h"

#include <fcntl.h>
#include <fnmatch.h>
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

static enum checker_mapping kind_of(const struct vt_mapping *mapping)
{
    const char *name = mapping->name;
    if (mapping->permissions[0] != 'r')
        return CHECKER_MAPPED_UNREADABLY;
    if (strcmp(name, "[stack]") == 0 || strcmp(name, "[heap]") == 0)
        return CHECKER_MAPPED_FOR_GOOD;
    if (fnmatch("/dev/@(shm/|zero|hugepages)*", name, FNM_EXTMATCH) == 0)
        return CHECKER_MAPPED_PLAINLY;
    if (fnmatch("@(/dev/|anon_inode:|/dmabuf)*", name, FNM_EXTMATCH) == 0)
        return CHECKER_MAPPED_FROM_DEVICE;
    return CHECKER_MAPPED_PLAINLY;
}

static bool add_mapping(const struct vt_mapping *mapping, void *unused)
{
    (void)unused;
    struct checker_span span = {(int64_t)mapping->start, (int64_t)mapping->end};
    return span.low < 0 || VT_ARRAY_PUSH(&mappings, (struct mapping){span, kind_of(mapping)});
}

static bool read_mappings(void)
{
    mappings.count = 0;
    return vt_maps_visit(0, add_mapping, NULL);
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
