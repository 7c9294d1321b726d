#include "collector/core/interpose/imports.h"

#include "util/log.h"
#include "util/map.h"
#include "util/modules.h"

#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_RULES = 8
};

/* A word of a global offset table, and what is to become of it. */
struct slot {
    uintptr_t *word;
    Elf64_Rela *relocation;
    struct vt_hook hook;
    bool is_only_called;
};

typedef VT_ARRAY(struct slot) slots;

/* Guarded by the lock of dl_iterate_phdr(). */
static const struct vt_import_rule *rules[MOST_RULES];
static size_t rule_count;
static unsigned long long loads_seen, unloads_seen;
static struct vt_map done; /* by the address of the segment table */

static bool is_named(const struct vt_image *image, const char *const *patterns)
{
    while (*patterns != NULL && fnmatch(*patterns, image->name, 0) != 0)
        patterns++;
    return *patterns != NULL;
}

bool vt_image_is_basic(const struct vt_image *image)
{
    static const char *const names[] = {
        "libc[.-]*",    "ld-*",      "libdl[.-]*", "libpthread[.-]*", "libgcc_s[.-]*",
        "libunwind*",   "libVT*",    "trace.so",   "check.so",        "failsafe.so",
        "imbalance.so", "lib?san.*", NULL};
    return is_named(image, names);
}

/* These work for us while a record is being written, or on threads of their own. */
static bool is_our_helper(const struct vt_image *image)
{
    static const char *const names[] = {"libdw[.-]*", "libelf[.-]*", "libdebuginfod*",
                                        "libpapi.*",  "libpfm.*",    "libcupti.*",
                                        "libzstd.*",  "lib*malloc*", NULL};
    return is_named(image, names);
}

bool vt_image_is_of_mpi(const struct vt_image *image)
{
    static const char *const names[] = {
        "libmpi[._]*", "libmpich*",   "libmpifort.*", "libopen-*",   "mca_*",      "libmca_*",
        "libpmi*",     "liboshmem.*", "libuc[mpst]*", "libfabric.*", "libhwloc.*", "libibverbs.*",
        "libpsm*",     "libevent_*",  "librdmacm.*",  NULL};
    return is_named(image, names);
}

static void refresh(const struct vt_import_rule *added);

/* Whoever has loaded a module looks a name up in it before calling it. */
static bool before_lookup(struct vt_call *call)
{
    (void)call;
    refresh(NULL);
    return false;
}

static bool choose(const struct vt_image *image, bool of_mpi, struct vt_hook *hook)
{
    static const struct vt_hook_kind lookup = {.begin = before_lookup};
    for (size_t i = 0; i < rule_count; i++) {
        if ((!of_mpi || rules[i]->sees_mpi) && rules[i]->choose(image, hook))
            return true;
    }
    hook->kind = &lookup;
    return !of_mpi && strcmp(hook->name, "dlsym") == 0;
}

static slots choose_slots(const struct vt_image *image, struct vt_relocations relocations,
                          uint32_t type)
{
    slots chosen = {0};
    bool of_mpi = vt_image_is_of_mpi(image);
    for (size_t i = 0; i < relocations.count; i++) {
        Elf64_Rela *relocation = &relocations.items[i];
        if (ELF64_R_TYPE(relocation->r_info) != type)
            continue;
        const Elf64_Sym *symbol = &image->symbols[ELF64_R_SYM(relocation->r_info)];
        struct slot slot = {(uintptr_t *)(image->bias + relocation->r_offset), relocation,
                            .hook.name = image->strings + symbol->st_name, .is_only_called = true};
        if (ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT && !vt_trampoline_owns(slot.word) &&
            *slot.word != 0 && !vt_trampoline_owns((void *)*slot.word) &&
            choose(image, of_mpi, &slot.hook) && !VT_ARRAY_PUSH(&chosen, slot))
            break;
    }
    return chosen;
}

static int compare_slots(const void *left, const void *right)
{
    const uintptr_t *a = ((const struct slot *)left)->word;
    const uintptr_t *b = ((const struct slot *)right)->word;
    return (a > b) - (a < b);
}

/* Outside the PLT, one word serves both for calling a function and for taking its address, which
 * must stay the same. So this looks for code that refers to the word with no call or jump. */
static void find_addresses_taken(const struct vt_image *image, slots *chosen)
{
    enum {
        INDIRECT = 0xff,
        CALL = 0x15,
        JUMP = 0x25
    };
    qsort(chosen->items, chosen->count, sizeof *chosen->items, compare_slots);
    uintptr_t lowest = (uintptr_t)chosen->items[0].word;
    uintptr_t span = (uintptr_t)chosen->items[chosen->count - 1].word - lowest;
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type != PT_LOAD || (segment->p_flags & (PF_R | PF_X)) != (PF_R | PF_X))
            continue;
        const uint8_t *code = (const uint8_t *)(image->bias + segment->p_vaddr);
        int32_t distance;
        for (size_t at = 2; at + sizeof distance <= segment->p_filesz; at++) {
            memcpy(&distance, code + at, sizeof distance);
            uintptr_t word = (uintptr_t)code + at + sizeof distance + (uintptr_t)distance;
            if (VT_LIKELY(word - lowest > span) ||
                (code[at - 2] == INDIRECT && (code[at - 1] == CALL || code[at - 1] == JUMP)))
                continue;
            struct slot *slot = bsearch(&(struct slot){.word = (uintptr_t *)word}, chosen->items,
                                        chosen->count, sizeof *slot, compare_slots);
            if (slot != NULL)
                slot->is_only_called = false;
        }
    }
}

/* A word that is not bound yet leads to the loader, which would overwrite it. With its relocation
 * turned to the hook's target, the loader binds that instead, by its own rules. */
static void redirect(const struct vt_image *image, struct slot *slot, bool may_be_unbound)
{
    bool follows_word = slot->hook.target == NULL;
    if (follows_word)
        slot->hook.target = (void *)*slot->word;
    struct vt_hook *hook = vt_hook_add(slot->hook);
    if (hook == NULL)
        return;
    bool moves = follows_word && may_be_unbound && vt_image_segment(image, hook->target) != NULL;
    if (!moves ||
        vt_image_store(image, &slot->relocation->r_offset, (uintptr_t)&hook->target - image->bias))
        vt_image_store(image, slot->word, (uintptr_t)vt_hook_stub(hook));
}

static void rewrite(const struct vt_image *image)
{
    slots chosen = choose_slots(image, image->plt, R_X86_64_JUMP_SLOT);
    for (size_t i = 0; i < chosen.count; i++)
        redirect(image, &chosen.items[i], true);
    free(chosen.items);
    chosen = choose_slots(image, image->data, R_X86_64_GLOB_DAT);
    if (chosen.count > 0)
        find_addresses_taken(image, &chosen);
    for (size_t i = 0; i < chosen.count; i++) {
        if (chosen.items[i].is_only_called)
            redirect(image, &chosen.items[i], false);
    }
    free(chosen.items);
}

static int collect(struct dl_phdr_info *info, size_t size, void *images)
{
    (void)size;
    struct vt_image image;
    return vt_image_read(info, &image) && !VT_ARRAY_PUSH((vt_images *)images, image);
}

static void rewrite_new_images(void)
{
    vt_images images = {0};
    dl_iterate_phdr(collect, &images);
    for (size_t i = 0; i < rule_count; i++) {
        if (rules[i]->scan_modules != NULL)
            rules[i]->scan_modules(&images);
    }
    for (size_t i = 0; i < images.count; i++) {
        const struct vt_image *image = &images.items[i];
        if (vt_map_find(&done, (uintptr_t)image->segments) != NULL)
            continue;
        vt_map_put_number(&done, (uintptr_t)image->segments, 1);
        if (!vt_image_is_basic(image) && !is_our_helper(image))
            rewrite(image);
    }
    free(images.items);
}

struct attempt {
    const struct vt_import_rule *added;
    unsigned long long finished_loads;
};

enum outcome {
    UP_TO_DATE = 1,
    STILL_LOADING
};

/* Runs for the first module only, as a way to hold the list still. */
static int try_refresh(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    struct attempt *attempt = data;
    if (attempt->added == NULL && info->dlpi_adds == loads_seen)
        return UP_TO_DATE;
    if (attempt->finished_loads != info->dlpi_adds) {
        attempt->finished_loads = info->dlpi_adds;
        return STILL_LOADING;
    }
    if (attempt->added != NULL || info->dlpi_subs != unloads_seen)
        vt_map_clear(&done);
    assert(attempt->added == NULL || rule_count < MOST_RULES);
    if (attempt->added != NULL && rule_count < MOST_RULES)
        rules[rule_count++] = attempt->added;
    loads_seen = info->dlpi_adds;
    unloads_seen = info->dlpi_subs;
    rewrite_new_images();
    return UP_TO_DATE;
}

/* A module is listed before it is relocated. dladdr() waits for another thread's dlopen(). */
static void refresh(const struct vt_import_rule *added)
{
    struct attempt attempt = {added, 0};
    Dl_info unused;
    while (dl_iterate_phdr(try_refresh, &attempt) == STILL_LOADING)
        dladdr(NULL, &unused);
}

bool vt_imports_add(const struct vt_import_rule *rule)
{
    if (rule_count == 0 && !vt_trampoline_start())
        return false;
    int saved_errno = errno;
    refresh(rule);
    errno = saved_errno;
    return true;
}

bool vt_imports_add_for(const char *option, const struct vt_import_rule *rule, int rank)
{
    bool is_in_executable = vt_module_at((void *)refresh).name[0] == '\0';
    if (!is_in_executable && vt_imports_add(rule))
        return true;
    if (rank == 0)
        vt_log_warn("%s does nothing: it needs %s", option,
                    is_in_executable ? "VeriTrace's shared library, not the static one" : "x86-64");
    return false;
}
