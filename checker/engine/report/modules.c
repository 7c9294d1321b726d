#include "checker/engine/report/modules.h"

#include "util/hash.h"
#include "util/modules.h"

#define OFFSET_MASK ((UINT64_C(1) << 36) - 1)

static uint64_t module_bits(const struct vt_module *module)
{
    uint64_t hash = vt_hash_text(0, module->name);
    if (module->build_id)
        hash = vt_hash_bytes(hash, module->build_id, module->build_id_size);
    return hash & ~OFFSET_MASK;
}

static bool holds_location(const struct vt_module *module, void *location)
{
    return module_bits(module) == (*(uint64_t *)location & ~OFFSET_MASK);
}

uint64_t checker_module_locate(const void *address)
{
    struct vt_module module = vt_module_at(address);
    if (!module.name)
        return 0;
    return module_bits(&module) | (((uintptr_t)address - module.bias) & OFFSET_MASK);
}

const void *checker_module_address(uint64_t location)
{
    struct vt_module module = vt_module_find(holds_location, &location);
    return module.name ? (const void *)(module.bias + (location & OFFSET_MASK)) : NULL;
}

const char *checker_module_name(const void *address)
{
    struct vt_module module = vt_module_at(address);
    return module.name ? basename(module.name) : "";
}
