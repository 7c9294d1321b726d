/* Names are looked up at once, not at the end: a job that dies has no end, and its program is soon
 * rebuilt. A module's build id lets a reader find the names that its file did not have. */
#include "collector/core/callpath/sites.h"

#include "collector/core/callpath/unwind.h"
#include "collector/core/streams/definitions.h"
#include "collector/core/streams/lock.h"
#include "config/config.h"
#include "util/map.h"
#include "util/modules.h"
#include "util/symbols.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MOST_SITES = 1 << 17, /* that are remembered; after them, one may be defined again */
    MOST_ADDRESSES = 1 << 15,
    MOST_INLINED = 32,
    LONGEST_BUILD_ID = 64
};

/* The keys of a SITE after `caller`. */
struct level {
    uint32_t function, file, line, module;
    uint64_t offset;
};

/* What a return address stands for, innermost first. */
struct levels {
    int count;
    struct level items[MOST_INLINED];
};

static struct vt_map sites;      /* ids, by a hash of the other keys */
static struct vt_map by_address; /* the used part of a struct levels */
static struct vt_map modules;    /* ids of strings, by path and build */
static uint32_t last_site;

static size_t used_size(const struct levels *levels)
{
    return offsetof(struct levels, items) + (size_t)levels->count * sizeof *levels->items;
}

static uint32_t define_site(uint32_t caller, struct level level)
{
    uint64_t key = vt_hash_bytes(vt_hash_add(0, caller), &level, sizeof level);
    vt_lock();
    uint32_t id = (uint32_t)vt_map_get_number(&sites, key);
    if (id == 0) {
        if (sites.count >= MOST_SITES)
            vt_map_clear(&sites);
        id = ++last_site;
        vt_map_put_number(&sites, key, id);
        VT_DEFINE(STF_SITE, NULL, id, caller, level.function, level.file, level.line, level.module,
                  (int64_t)level.offset);
    }
    vt_unlock();
    return id;
}

/* Each build has a string of its own, even where two have had the same path. */
static uint32_t define_module(const char *path, const struct vt_module *module)
{
    if (module->build_id == NULL || module->build_id_size > LONGEST_BUILD_ID)
        return vt_define_string(path);
    uint64_t key = vt_hash_bytes(vt_hash_text(0, path), module->build_id, module->build_id_size);
    vt_lock();
    uint32_t id = (uint32_t)vt_map_get_number(&modules, key);
    if (id == 0) {
        char digits[2 * LONGEST_BUILD_ID + 1] = "";
        for (size_t i = 0; i < module->build_id_size; i++)
            snprintf(digits + 2 * i, 3, "%02x", module->build_id[i]);
        id = vt_define_own_string(path);
        vt_map_put_number(&modules, key, id);
        VT_DEFINE(STF_MODULE, digits, id);
    }
    vt_unlock();
    return id;
}

/* Where the C library's debug file is installed, to unpack it takes longer than all other look-ups
 * together, and ten megabytes. */
static struct level exported_level(const void *return_address, const struct vt_module *module)
{
    const char *call = (const char *)return_address - 1;
    Dl_info exported;
    return (struct level){.function =
                              dladdr(call, &exported) ? vt_define_string(exported.dli_sname) : 0,
                          .module = define_module(module->name, module),
                          .offset = (uintptr_t)call - module->bias};
}

/* NVTX is compiled into the program from its headers, but is no more a part of it than MPI is. */
static bool is_in_nvtx(const struct vt_symbol *symbol)
{
    if (symbol->line > 0)
        return strstr(symbol->file, "/nvtx3/") != NULL;
    return strncmp(symbol->function, "nvtx", strlen("nvtx")) == 0;
}

void (*vt_sites_around_lookup)(bool begins);

static void look_up(const void *return_address, struct levels *levels)
{
    struct vt_module module = vt_module_at((const char *)return_address - 1);
    if (vt_is_in_c_library(return_address)) {
        *levels = (struct levels){1, {exported_level(return_address, &module)}};
        return;
    }
    struct vt_symbol symbol;
    levels->count = 0;
    if (vt_sites_around_lookup != NULL)
        vt_sites_around_lookup(true);
    int depth = 0;
    do {
        vt_symbol_of_inlining(return_address, depth++, vt_config()->demangle, &symbol);
        if (is_in_nvtx(&symbol))
            continue;
        levels->items[levels->count++] = (struct level){
            vt_define_string(symbol.function), vt_define_string(symbol.file), (uint32_t)symbol.line,
            define_module(symbol.module, &module), symbol.offset};
    } while (symbol.is_inlined && depth < MOST_INLINED);
    if (vt_sites_around_lookup != NULL)
        vt_sites_around_lookup(false);
}

/* With vt_lock() held. */
static void forget_between(uintptr_t start, uintptr_t end)
{
    for (size_t i = 0; i < by_address.capacity;) {
        struct vt_map_entry *entry = &by_address.entries[i];
        if (entry->pointer != NULL && entry->key > start && entry->key <= end) {
            free(entry->pointer);
            vt_map_erase(&by_address, entry); /* may move another entry here */
        } else {
            i++;
        }
    }
}

static void forget_unloaded(const struct vt_unloaded *unloaded)
{
    vt_lock();
    forget_between(unloaded->start, unloaded->end);
    vt_unlock();
}

static bool recall(const void *return_address, struct levels *levels)
{
    vt_lock();
    const struct levels *known = vt_map_get(&by_address, (uintptr_t)return_address);
    if (known != NULL)
        memcpy(levels, known, used_size(known));
    vt_unlock();
    return known != NULL;
}

static void remember(const void *return_address, const struct levels *levels)
{
    vt_modules_on_unload(forget_unloaded);
    vt_lock();
    if (by_address.count >= MOST_ADDRESSES)
        forget_between(0, UINTPTR_MAX);
    void *copy = malloc(used_size(levels));
    if (copy == NULL || vt_map_find(&by_address, (uintptr_t)return_address) != NULL ||
        !vt_map_put(&by_address, (uintptr_t)return_address,
                    memcpy(copy, levels, used_size(levels))))
        free(copy);
    vt_unlock();
}

uint32_t vt_define_level(const void *return_address, uint32_t caller, bool with_inlined,
                         bool *was_named)
{
    struct levels levels;
    if (!recall(return_address, &levels)) {
        look_up(return_address, &levels);
        remember(return_address, &levels);
        *was_named = true;
    }
    for (int i = with_inlined ? levels.count : MIN(levels.count, 1); i-- > 0;)
        caller = define_site(caller, levels.items[i]);
    return caller;
}

uint32_t vt_define_walk(const struct vt_walk *walk, bool with_inlined, bool *was_named)
{
    static const char *const ends[] = {
        [VT_PATH_CUT] = STF_CUT_PATH, [VT_PATH_IN_SIGNAL] = STF_SIGNAL_PATH};
    uint32_t site = 0;
    if (walk->count > 0 && ends[walk->end] != NULL)
        site = define_site(0, (struct level){.function = vt_define_string(ends[walk->end])});
    for (int i = walk->count; i-- > 0;)
        site = vt_define_level(walk->returns[i], site, with_inlined, was_named);
    return site;
}

uint32_t vt_define_line(const char *file, int line)
{
    return define_site(0, (struct level){.file = vt_define_string(file), .line = (uint32_t)line});
}
