#include "util/modules.h"

#include "util/maps.h"

#include "util/array.h"
#include "util/own_stack.h"
#include "util/process_state.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Stand-ins lie above all addresses that a processor can map. */
#define FIRST_STAND_IN (UINT64_C(1) << 62)
#define STAND_IN_SIZE (UINT64_C(1) << 40)

enum {
    MOST_LISTENERS = 32,
    PAUSE_US = 1000,
    PAUSES_OF_HOLDER = 50,
    PAUSES_OF_CLOSER = 3000 /* the holder may itself be waiting for the loader */
};

/* What is known of a module, in memory that outlasts it. */
struct copy {
    struct copy *next;
    struct vt_module module;
    const char *path;
    char texts[];
};

_Atomic uint32_t vt_unload_count;

static _Atomic pid_t holder; /* a forked child has none */
static _Atomic int closings; /* calls of dlclose() that are under way */

static void (*_Atomic listeners[MOST_LISTENERS])(const struct vt_unloaded *);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for changes to both lists */
static struct copy *loaded;                              /* as of the last dlclose() */
static struct copy *_Atomic stand_ins;                   /* the newest first; none is removed */

static void find_build_id(const ElfW(Phdr) * notes, struct vt_module *module)
{
    size_t mask = notes->p_align == 8 ? 7 : 3;
    const uint8_t *first = (const uint8_t *)(module->bias + notes->p_vaddr);
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= notes->p_memsz;) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(first + at);
        size_t content = (at + sizeof *note + note->n_namesz + mask) & ~mask;
        at = (content + note->n_descsz + mask) & ~mask;
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof ELF_NOTE_GNU &&
            content + note->n_descsz <= notes->p_memsz &&
            memcmp(note + 1, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0) {
            module->build_id = first + content;
            module->build_id_size = note->n_descsz;
        }
    }
}

static bool is_mapped(const struct dl_phdr_info *info, uintptr_t address)
{
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            address - info->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

static struct vt_module describe(const struct dl_phdr_info *info)
{
    struct vt_module module = {info->dlpi_name, info->dlpi_addr, .start = UINTPTR_MAX};
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_NOTE && is_mapped(info, start))
            find_build_id(segment, &module);
        if (segment->p_type == PT_LOAD && start < module.start)
            module.start = start;
        if (segment->p_type == PT_LOAD && start + segment->p_memsz > module.end)
            module.end = start + segment->p_memsz;
    }
    return module;
}

static const struct copy *stand_in_at(uintptr_t address)
{
    const struct copy *copy = address >= FIRST_STAND_IN ? stand_ins : NULL;
    while (copy != NULL && address - copy->module.bias >= STAND_IN_SIZE)
        copy = copy->next;
    return copy;
}

struct search {
    uintptr_t address;
    bool (*matches)(const struct vt_module *, void *);
    void *context;
    struct vt_module found;
};

static int look_for_address(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    struct search *search = data;
    if (!is_mapped(info, search->address))
        return 0;
    search->found = describe(info);
    return 1;
}

struct vt_module vt_module_at(const void *address)
{
    struct search search = {.address = (uintptr_t)address};
    const struct copy *stand_in = stand_in_at(search.address);
    if (stand_in != NULL)
        return stand_in->module;
    dl_iterate_phdr(look_for_address, &search);
    return search.found;
}

static int look_for_match(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    struct search *search = data;
    search->found = describe(info);
    return search->matches(&search->found, search->context);
}

struct vt_module vt_module_find(bool (*matches)(const struct vt_module *, void *), void *context)
{
    struct search search = {.matches = matches, .context = context};
    if (dl_iterate_phdr(look_for_match, &search))
        return search.found;
    for (const struct copy *copy = stand_ins; copy != NULL; copy = copy->next) {
        if (matches(&copy->module, context))
            return copy->module;
    }
    return (struct vt_module){0};
}

struct mapped_file {
    uintptr_t address;
    char *path;
    ino_t inode;
};

static bool pass_other_mapping(const struct vt_mapping *mapping, void *context)
{
    struct mapped_file *file = context;
    if (file->address < mapping->start || file->address >= mapping->end)
        return true;
    file->inode = mapping->inode;
    if (mapping->name[0] == '/' && strstr(mapping->name, " (deleted)") == NULL)
        snprintf(file->path, PATH_MAX, "%s", mapping->name);
    return false;
}

/* Returns the inode of the file that is mapped at the address, or 0. Leaves `path` as it is if that
 * file has no name. */
static ino_t find_mapped_file(uintptr_t address, char path[PATH_MAX])
{
    struct mapped_file file = {.address = address};
    file.path = path;
    vt_maps_visit(0, pass_other_mapping, &file);
    return file.inode;
}

/* A program that is started as "ld.so PROGRAM" is not what the kernel has run. */
static bool is_executed(const struct vt_module *module)
{
    return module->name[0] == '\0' && getauxval(AT_BASE) != 0;
}

void vt_module_path(const struct vt_module *module, char path[PATH_MAX])
{
    int saved_errno = errno;
    const struct copy *stand_in = stand_in_at(module->start);
    snprintf(path, PATH_MAX, "%s", stand_in ? stand_in->path : module->name);
    if (is_executed(module)) {
        ssize_t length = readlink(VT_PROC_SELF("exe"), path, PATH_MAX - 1);
        path[length > 0 ? length : 0] = '\0';
    } else if (stand_in == NULL && path[0] != '/') {
        find_mapped_file(module->start, path);
    }
    errno = saved_errno;
}

void vt_module_source(const struct vt_module *module, char path[PATH_MAX])
{
    if (is_executed(module)) {
        snprintf(path, PATH_MAX, "%s", VT_PROC_SELF("exe"));
        return;
    }
    vt_module_path(module, path);
    if (module->build_id != NULL || stand_in_at(module->start) != NULL)
        return;
    int saved_errno = errno;
    char now[PATH_MAX] = "";
    ino_t inode = find_mapped_file(module->start, now);
    struct stat status;
    if (stat(now, &status) == 0)
        memcpy(path, now, sizeof now);
    else if (now[0] == '\0' && inode != 0 && stat(path, &status) == 0 && status.st_ino != inode)
        path[0] = '\0';
    errno = saved_errno;
}

void vt_modules_on_unload(void (*forget)(const struct vt_unloaded *))
{
    for (size_t i = 0; i < MOST_LISTENERS; i++) {
        void (*held)(const struct vt_unloaded *) = NULL;
        if (atomic_compare_exchange_strong(&listeners[i], &held, forget) || held == forget)
            return;
    }
}

static struct copy *copy_of(const struct vt_module *module)
{
    char path[PATH_MAX];
    vt_module_path(module, path);
    size_t name_size = strlen(module->name) + 1;
    size_t path_size = strlen(path) + 1;
    struct copy *copy = malloc(sizeof *copy + name_size + path_size + module->build_id_size);
    if (copy == NULL)
        return NULL;
    *copy = (struct copy){.module = *module};
    copy->module.name = memcpy(copy->texts, module->name, name_size);
    copy->path = memcpy(copy->texts + name_size, path, path_size);
    if (module->build_id != NULL)
        copy->module.build_id =
            memcpy(copy->texts + name_size + path_size, module->build_id, module->build_id_size);
    return copy;
}

static bool is_same_build(const struct vt_module *a, const struct vt_module *b)
{
    return a->end - a->start == b->end - b->start && a->build_id_size == b->build_id_size &&
           (a->build_id == NULL || b->build_id == NULL ||
            memcmp(a->build_id, b->build_id, a->build_id_size) == 0) &&
           strcmp(a->name, b->name) == 0;
}

/* The loader keeps its modules in order, and so does `loaded`: the next is nearly always first. */
struct comparison {
    struct copy *unmatched, **end;
};

static int compare_module(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    struct comparison *comparison = data;
    struct vt_module module = describe(info);
    struct copy **link = &comparison->unmatched;
    while (*link != NULL &&
           ((*link)->module.start != module.start || !is_same_build(&(*link)->module, &module)))
        link = &(*link)->next;
    struct copy *copy = *link ? *link : copy_of(&module);
    if (copy == NULL)
        return 0;
    *link = copy->next;
    copy->next = NULL;
    *comparison->end = copy;
    comparison->end = &copy->next;
    return 0;
}

/* Takes `copy`. A file that is loaded again and again has one stand-in. */
static struct vt_unloaded give_stand_in(struct copy *copy)
{
    struct vt_module *module = &copy->module;
    struct vt_unloaded unloaded = {module->start, module->end, 0};
    const struct copy *same = stand_ins;
    while (same != NULL &&
           (!is_same_build(&same->module, module) || strcmp(same->path, copy->path) != 0))
        same = same->next;
    if (same != NULL) {
        unloaded.to_stand_in = same->module.bias - module->bias;
        free(copy);
        return unloaded;
    }
    copy->next = stand_ins;
    uintptr_t bias = copy->next ? copy->next->module.bias + STAND_IN_SIZE : FIRST_STAND_IN;
    unloaded.to_stand_in = bias - module->bias;
    module->bias = bias;
    module->start += unloaded.to_stand_in;
    module->end += unloaded.to_stand_in;
    stand_ins = copy;
    return unloaded;
}

static void look_for_changes(void *unused)
{
    (void)unused;
    int saved_errno = errno;
    VT_ARRAY(struct vt_unloaded) gone = {0};
    pthread_mutex_lock(&lock);
    struct comparison comparison = {loaded, &loaded};
    loaded = NULL;
    dl_iterate_phdr(compare_module, &comparison);
    for (struct copy *copy; (copy = comparison.unmatched) != NULL;) {
        comparison.unmatched = copy->next;
        struct vt_unloaded unloaded = give_stand_in(copy);
        (void)VT_ARRAY_PUSH(&gone, unloaded);
    }
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; i < gone.count; i++) {
        for (size_t j = 0; j < MOST_LISTENERS && listeners[j] != NULL; j++)
            atomic_load (&listeners[j])(&gone.items[i]);
        vt_unload_count++;
    }
    free(gone.items);
    errno = saved_errno;
}

bool vt_modules_hold(void)
{
    holder = getpid();
    for (int pauses = 0; closings > 0; pauses++) {
        if (pauses == PAUSES_OF_HOLDER) {
            holder = 0;
            return false;
        }
        usleep(PAUSE_US);
    }
    return true;
}

void vt_modules_release(void)
{
    holder = 0;
}

/* usleep() would be a cancellation point, which dlclose() is not. */
static void begin_closing(void)
{
    int saved_errno = errno;
    closings++;
    for (int pauses = 0; holder == getpid() && pauses < PAUSES_OF_CLOSER; pauses++) {
        closings--;
        syscall(SYS_nanosleep, &(struct timespec){0, PAUSE_US * 1000L}, NULL);
        closings++;
    }
    errno = saved_errno;
}

/* The loader does not say which modules a call unloads, and by then their names are freed. */
int vt_modules_close(int (*next)(void *), void *handle)
{
    vt_on_own_stack(look_for_changes, NULL);
    begin_closing();
    int result = next(handle);
    vt_on_own_stack(look_for_changes, NULL);
    closings--;
    return result;
}
