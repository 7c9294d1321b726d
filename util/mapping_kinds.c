#include "util/mapping_kinds.h"

#include "util/array.h"
#include "util/maps.h"
#include "util/process_state.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct mapping {
    uintptr_t start, end;
    enum vt_mapping_kind kind;
};

/* Pages. A device's mapping counts only in the first, so one that takes the place of private memory
 * shows too. */
struct sizes {
    unsigned long long mapped, private_data;
};

static VT_ARRAY(struct mapping) mappings; /* sorted */
static struct sizes sizes_when_read;

static enum vt_mapping_kind kind_of(const struct vt_mapping *mapping)
{
    const char *name = mapping->name;
    if (mapping->permissions[0] != 'r')
        return VT_MAPPED_UNREADABLY;
    if (strcmp(name, "[stack]") == 0 || strcmp(name, "[heap]") == 0)
        return VT_MAPPED_FOR_GOOD;
    if (fnmatch("/dev/@(shm/|zero|hugepages)*", name, FNM_EXTMATCH) == 0)
        return VT_MAPPED_PLAINLY;
    if (fnmatch("@(/dev/|anon_inode:|/dmabuf)*", name, FNM_EXTMATCH) == 0)
        return VT_MAPPED_FROM_DEVICE;
    return VT_MAPPED_PLAINLY;
}

static bool add_mapping(const struct vt_mapping *mapping, void *unused)
{
    (void)unused;
    return VT_ARRAY_PUSH(&mappings,
                         (struct mapping){mapping->start, mapping->end, kind_of(mapping)});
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
    int file = open(VT_PROC_SELF("statm"), O_RDONLY | O_CLOEXEC);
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
    const struct mapping *span = mapping;
    return (*(const uintptr_t *)address >= span->end) - (*(const uintptr_t *)address < span->start);
}

static enum vt_mapping_kind look_up(uintptr_t address)
{
    const struct mapping *found =
        mappings.count > 0
            ? bsearch(&address, mappings.items, mappings.count, sizeof *found, locate)
            : NULL;
    return found ? found->kind : VT_NOT_MAPPED;
}

enum vt_mapping_kind vt_mapping_kind_at(uintptr_t address)
{
    enum vt_mapping_kind kind = look_up(address);
    if (kind == VT_MAPPED_FOR_GOOD)
        return kind;
    struct sizes sizes;
    if (!read_sizes(&sizes))
        return VT_MAPPING_UNKNOWN;
    if (kind != VT_NOT_MAPPED && memcmp(&sizes, &sizes_when_read, sizeof sizes) == 0)
        return kind;
    sizes_when_read = (struct sizes){0};
    if (!read_mappings())
        return VT_MAPPING_UNKNOWN;
    sizes_when_read = sizes;
    return look_up(address);
}
