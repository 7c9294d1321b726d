#include "util/symbols.h"

#include "util/debug_file.h"
#include "util/modules.h"
#include "util/script_lines.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct module {
    struct module *next;
    uintptr_t bias;
    struct vt_debug_file *debug;
    char path[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct module *modules;

static struct module *module_of(const struct vt_module *loaded)
{
    /* This link still leads to the running program after its file has been rebuilt. */
    static const char self[] = "/proc/self/exe";
    char executable[PATH_MAX] = "";
    bool is_executable = loaded->name[0] == '\0';
    if (is_executable && readlink(self, executable, sizeof executable - 1) < 0)
        return NULL;
    const char *path = is_executable ? executable : loaded->name;

    struct module *module = modules;
    while (module != NULL && (module->bias != loaded->bias || strcmp(module->path, path) != 0))
        module = module->next;
    if (module != NULL || (module = malloc(sizeof *module + strlen(path) + 1)) == NULL)
        return module;
    *module =
        (struct module){modules, loaded->bias, vt_debug_file_open(is_executable ? self : path)};
    memcpy(module->path, path, strlen(path) + 1);
    return modules = module;
}

typedef char *demangler(const char *name, char *buffer, size_t *size, int *status);

/* Our own copy, if the build has one: a C++ program need not have the C++ runtime loaded, and to
 * load it could take the place of a newer one that the program needs later. */
extern demangler linked_demangler __asm__("__cxa_demangle") __attribute__((weak));

char *vt_demangle(const char *name)
{
    if (strncmp(name, "_Z", 2) != 0)
        return NULL;
    demangler *demangle = linked_demangler;
    void *runtime = demangle ? NULL : dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD);
    if (runtime != NULL)
        demangle = dlsym(runtime, "__cxa_demangle");
    int status;
    char *plain = demangle ? demangle(name, NULL, NULL, &status) : NULL;
    if (runtime != NULL)
        dlclose(runtime);
    return plain;
}

static void describe_script_line(const struct vt_script_line *line, struct vt_symbol *symbol)
{
    *symbol = (struct vt_symbol){.module = line->language, .line = line->line};
    snprintf(symbol->function, sizeof symbol->function, "%s", line->function);
    snprintf(symbol->file, sizeof symbol->file, "%s", line->file);
}

void vt_symbol_of_caller(const void *return_address, bool demangle, struct vt_symbol *symbol)
{
    if (vt_script_line_at(return_address) != NULL) {
        describe_script_line(return_address, symbol);
        return;
    }
    int saved_errno = errno;
    /* The return address may already belong to the next line, or the next function. */
    const char *call = (const char *)return_address - 1;
    struct vt_module loaded = vt_module_at(call);
    *symbol = (struct vt_symbol){.module = "", .offset = (uintptr_t)call - loaded.bias};

    pthread_mutex_lock(&lock);
    const struct module *module = loaded.name ? module_of(&loaded) : NULL;
    bool readable = module != NULL && module->debug != NULL;
    if (module != NULL)
        symbol->module = module->path;
    if (readable)
        vt_debug_file_describe(module->debug, symbol);
    pthread_mutex_unlock(&lock);

    Dl_info exported;
    if (!readable && dladdr(call, &exported) && exported.dli_sname != NULL)
        snprintf(symbol->function, sizeof symbol->function, "%s", exported.dli_sname);
    char *plain = demangle ? vt_demangle(symbol->function) : NULL;
    if (plain != NULL)
        snprintf(symbol->function, sizeof symbol->function, "%s", plain);
    free(plain);
    errno = saved_errno;
}

void vt_code_place_of(uintptr_t address, struct vt_code_place *place)
{
    int saved_errno = errno;
    const void *pointer = (const void *)address; /* NOLINT(performance-no-int-to-ptr) */
    struct vt_module loaded = vt_module_at(pointer);
    *place = (struct vt_code_place){
        .symbol = {.module = "", .offset = address - loaded.bias}, .function = "", .inlined = ""};
    pthread_mutex_lock(&lock);
    const struct module *module = loaded.name ? module_of(&loaded) : NULL;
    if (module != NULL)
        place->symbol.module = module->path;
    if (module != NULL && module->debug != NULL)
        vt_debug_file_locate(module->debug, place);
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
}

void vt_with_debug_file(const void *address,
                        void (*work)(struct vt_debug_file *file, uintptr_t offset, void *context),
                        void *context)
{
    int saved_errno = errno;
    struct vt_module loaded = vt_module_at(address);
    pthread_mutex_lock(&lock);
    const struct module *module = loaded.name ? module_of(&loaded) : NULL;
    if (module != NULL && module->debug != NULL)
        work(module->debug, (uintptr_t)address - loaded.bias, context);
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
}
