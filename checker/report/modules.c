#include "checker/report/modules.h"

#include "util/hash.h"
#include "util/modules.h"

#include <link.h>

#define OFFSET_MASK ((UINT64_C(1) << 36) - 1)

struct search {
    uintptr_t address;
    uint64_t location;
};

static uint64_t module_bits(const char *name)
{
    return vt_hash_text(0, name) & ~OFFSET_MASK;
}

static int find_location(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    if (module_bits(module->dlpi_name) != (search->location & ~OFFSET_MASK))
        return 0;
    search->address = module->dlpi_addr + (search->location & OFFSET_MASK);
    return 1;
}

uint64_t checker_module_locate(const void *address)
{
    struct vt_module module = vt_module_at(address);
    if (!module.name)
        return 0;
    return module_bits(module.name) | (((uintptr_t)address - module.bias) & OFFSET_MASK);
}

const void *checker_module_address(uint64_t location)
{
    struct search search = {.location = location};
    dl_iterate_phdr(find_location, &search);
    return (const void *)search.address;
}

const char *checker_module_name(const void *address)
{
    struct vt_module module = vt_module_at(address);
    return module.name ? basename(module.name) : "";
}
