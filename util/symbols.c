#include "util/symbols.h"

#include "util/debug_file.h"
#include "util/descriptors.h"
#include "util/hash.h"
#include "util/loader.h"
#include "util/modules.h"
#include "util/own_stack.h"
#include "util/script_lines.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A file that was or is loaded. Its names are handed out for good, so it is never closed. */
struct module_file {
    struct module_file *next;
    uint64_t build;       /* a hash of the build id that was in memory, or 0 */
    struct stat status;   /* when it was opened */
    _Atomic uintptr_t at; /* the start of the module that it is known to describe, or 0 */
    struct vt_debug_file *debug;
    char path[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct module_file *_Atomic files;

static void forget(const struct vt_unloaded *unloaded)
{
    for (struct module_file *file = files; file != NULL; file = file->next) {
        if (file->at == unloaded->start || file->at == unloaded->start + unloaded->to_stand_in)
            file->at = 0;
    }
}

static bool is_unchanged(const struct stat *before, const struct stat *now)
{
    return vt_is_same_file(before, now) && before->st_size == now->st_size &&
           before->st_mtim.tv_sec == now->st_mtim.tv_sec &&
           before->st_mtim.tv_nsec == now->st_mtim.tv_nsec;
}

/* With a build id, a file that has since been deleted or replaced still serves, being mapped. */
static bool still_serves(const struct module_file *file, const char *source)
{
    struct stat now = {0};
    stat(source, &now);
    return is_unchanged(&file->status, &now) ||
           (file->build != 0 && file->debug != NULL && now.st_ino != file->status.st_ino);
}

static struct module_file *open_file(const char *path, const char *source, uint64_t build)
{
    struct module_file *file = calloc(1, sizeof *file + strlen(path) + 1);
    if (file == NULL)
        return NULL;
    memcpy(file->path, path, strlen(path) + 1);
    file->build = build;
    stat(source, &file->status);
    file->debug = vt_debug_file_open(source);
    if (file->debug != NULL && build != 0 && vt_debug_file_build(file->debug) != build) {
        vt_debug_file_close(file->debug); /* it has been rebuilt, and would give wrong names */
        file->debug = NULL;
    }
    file->next = files;
    files = file;
    return file;
}

static struct module_file *file_of(const struct vt_module *module)
{
    uint64_t build =
        module->build_id ? vt_hash_bytes(0, module->build_id, module->build_id_size) : 0;
    struct module_file *file = files;
    while (file != NULL && (file->at != module->start || file->build != build))
        file = file->next;
    if (file != NULL)
        return file;
    vt_modules_on_unload(forget);
    char path[PATH_MAX];
    vt_module_path(module, path);
    char source[PATH_MAX];
    vt_module_source(module, source);
    for (file = files; file != NULL; file = file->next) {
        if (file->build == build && strcmp(file->path, path) == 0 && still_serves(file, source))
            break;
    }
    if (file != NULL || (file = open_file(path, source, build)) != NULL)
        file->at = module->start;
    return file;
}

struct visit {
    const void *address;
    /* `file` is NULL for an address in no module. */
    void (*work)(const struct module_file *file, uintptr_t offset, void *context);
    void *context;
};

static void visit_file(void *argument)
{
    const struct visit *visit = argument;
    int saved_errno = errno;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    struct vt_module module = vt_module_at(visit->address);
    pthread_mutex_lock(&lock);
    visit->work(module.name ? file_of(&module) : NULL, (uintptr_t)visit->address - module.bias,
                visit->context);
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

typedef char *demangler(const char *name, char *buffer, size_t *size, int *status);

/* Our own copy, if the build has one: a C++ program need not have the C++ runtime loaded, and to
 * load it could take the place of a newer one that the program needs later. */
extern demangler linked_demangler __asm__("__cxa_demangle") __attribute__((weak));

/* From the mangled name to the plain one. */
static void demangle_in_place(void *argument)
{
    VT_KEEP_DLERROR();
    char **name = argument;
    demangler *demangle = linked_demangler;
    void *runtime = demangle ? NULL : dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD);
    if (runtime != NULL)
        demangle = dlsym(runtime, "__cxa_demangle");
    int status;
    *name = demangle ? demangle(*name, NULL, NULL, &status) : NULL;
    if (runtime != NULL)
        dlclose(runtime);
}

char *vt_demangle(const char *name)
{
    if (strncmp(name, "_Z", 2) != 0)
        return NULL;
    char *text = (char *)name;
    vt_on_own_stack(demangle_in_place, (void *)&text);
    return text;
}

static void describe_script_line(const struct vt_script_line *line, struct vt_symbol *symbol)
{
    *symbol = (struct vt_symbol){.module = line->language, .line = line->line};
    snprintf(symbol->function, sizeof symbol->function, "%s", line->function);
    snprintf(symbol->file, sizeof symbol->file, "%s", line->file);
}

struct description {
    const char *call;
    int level;
    bool demangle, is_readable;
    struct vt_symbol *symbol;
};

static void describe_from_file(const struct module_file *file, uintptr_t offset, void *context)
{
    struct description *description = context;
    *description->symbol = (struct vt_symbol){.module = file ? file->path : "", .offset = offset};
    description->is_readable = file != NULL && file->debug != NULL;
    if (description->is_readable)
        vt_debug_file_describe(file->debug, description->level, description->symbol);
}

static void describe_call(void *argument)
{
    struct description *description = argument;
    struct vt_symbol *symbol = description->symbol;
    int saved_errno = errno;
    visit_file(&(struct visit){description->call, describe_from_file, description});
    Dl_info exported;
    if (!description->is_readable && dladdr(description->call, &exported) && exported.dli_sname)
        snprintf(symbol->function, sizeof symbol->function, "%s", exported.dli_sname);
    char *plain = description->demangle ? vt_demangle(symbol->function) : NULL;
    if (plain != NULL)
        snprintf(symbol->function, sizeof symbol->function, "%s", plain);
    free(plain);
    errno = saved_errno;
}

void vt_symbol_of_caller(const void *return_address, bool demangle, struct vt_symbol *symbol)
{
    vt_symbol_of_inlining(return_address, 0, demangle, symbol);
}

void vt_symbol_of_inlining(const void *return_address, int level, bool demangle,
                           struct vt_symbol *symbol)
{
    if (vt_script_line_at(return_address) != NULL) {
        describe_script_line(return_address, symbol);
        return;
    }
    /* The return address may already belong to the next line, or the next function. */
    const char *call = (const char *)return_address - 1;
    vt_on_own_stack(describe_call, &(struct description){call, level, demangle, false, symbol});
}

static void locate(const struct module_file *file, uintptr_t offset, void *context)
{
    struct vt_code_place *place = context;
    *place = (struct vt_code_place){.symbol = {.module = file ? file->path : "", .offset = offset},
                                    .function = "",
                                    .inlined = ""};
    if (file != NULL && file->debug != NULL)
        vt_debug_file_locate(file->debug, place);
}

void vt_code_place_of(uintptr_t address, struct vt_code_place *place)
{
    const void *pointer = (const void *)address; /* NOLINT(performance-no-int-to-ptr) */
    vt_on_own_stack(visit_file, &(struct visit){pointer, locate, place});
}

struct reading {
    void (*work)(struct vt_debug_file *file, uintptr_t offset, void *context);
    void *context;
};

static void read_if_readable(const struct module_file *file, uintptr_t offset, void *context)
{
    const struct reading *reading = context;
    if (file != NULL && file->debug != NULL)
        reading->work(file->debug, offset, reading->context);
}

void vt_with_debug_file(const void *address,
                        void (*work)(struct vt_debug_file *file, uintptr_t offset, void *context),
                        void *context)
{
    struct reading reading = {work, context};
    vt_on_own_stack(visit_file, &(struct visit){address, read_if_readable, &reading});
}
