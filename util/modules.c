#include "util/modules.h"

#include <link.h>

struct search {
    uintptr_t address;
    struct vt_module found;
};

static int look_in(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    struct search *search = data;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            search->address - info->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
            search->found = (struct vt_module){info->dlpi_name, info->dlpi_addr};
            return 1;
        }
    }
    return 0;
}

struct vt_module vt_module_at(const void *address)
{
    struct search search = {.address = (uintptr_t)address};
    dl_iterate_phdr(look_in, &search);
    return search.found;
}
