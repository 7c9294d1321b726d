#include "analyzer/model/debug_names.h"

#include "analyzer/model/routine_names.h"
#include "autoconfig.h"
#include "util/debug_file.h"
#include "util/must.h"

#include <fnmatch.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef HAVE_LIBDW
#include <elfutils/libdwfl.h>
#endif

enum {
    LONGEST_BUILD_ID = 64
};

struct build {
    uint64_t hash; /* as vt_debug_file_build() gives it */
    uint8_t id[LONGEST_BUILD_ID];
    size_t id_size;             /* 0 if only the hash is known */
    struct vt_debug_file *file; /* the most detailed one so far, or NULL */
};

struct debug_names {
    struct trace *trace;
    const char *const *folders;
    bool folders_listed, folders_served;
    struct vt_map listed; /* the paths of the folders' files, by the hash of their build */
    VT_ARRAY(struct build) builds;
    struct vt_map positions;
};

struct debug_names *debug_names_begin(struct trace *trace, const char *const *folders)
{
    struct debug_names *names = must_allocate(1, sizeof *names);
    names->trace = trace;
    names->folders = folders != NULL && folders[0] != NULL ? folders : NULL;
    return names;
}

void debug_names_end(struct debug_names *names)
{
    if (names->folders_listed && !names->folders_served)
        trace_note(names->trace, NOTE_REMARK,
                   "no debug file in %s%s is of a build that %s lacks names for", names->folders[0],
                   names->folders[1] ? " and the other folders" : "", names->trace->path);
    for (size_t i = 0; i < names->builds.count; i++)
        vt_debug_file_close(names->builds.items[i].file);
    free(names->builds.items);
    vt_map_clear(&names->positions);
    must_free_values(&names->listed);
    free(names);
}

/* A trace can name any path, and to open a pipe would block. */
static struct vt_debug_file *open_regular(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? vt_debug_file_open(path) : NULL;
}

static enum vt_debug_detail detail_of(const struct vt_debug_file *file)
{
    return file != NULL ? vt_debug_file_detail(file) : VT_DEBUG_EXPORTS;
}

/* Returns whether the file tells more of the build than any before it. */
static VT_PRINTF(2, 3) bool try_file(struct build *build, const char *format, ...)
{
    if (detail_of(build->file) == VT_DEBUG_LINES)
        return false;
    va_list arguments;
    va_start(arguments, format);
    char *path = must_vformat(format, arguments);
    va_end(arguments);
    struct vt_debug_file *file = open_regular(path);
    free(path);
    bool better =
        detail_of(file) > detail_of(build->file) && vt_debug_file_build(file) == build->hash;
    vt_debug_file_close(better ? build->file : file);
    if (better)
        build->file = file;
    return better;
}

static void list_file(struct debug_names *names, const char *path)
{
    struct vt_debug_file *file = vt_debug_file_open(path);
    enum vt_debug_detail detail = detail_of(file);
    if (detail > VT_DEBUG_EXPORTS) {
        uint64_t hash = vt_debug_file_build(file);
        char *earlier = vt_map_get(&names->listed, hash);
        if (earlier == NULL || detail == VT_DEBUG_LINES) {
            free(earlier);
            must(vt_map_put(&names->listed, hash, must_format("%s", path)));
        }
    }
    vt_debug_file_close(file);
}

static void list_folders(struct debug_names *names)
{
    names->folders_listed = true;
    FTS *walk = fts_open((char *const *)names->folders, FTS_LOGICAL, NULL);
    if (walk == NULL)
        return;
    for (const FTSENT *entry; (entry = fts_read(walk)) != NULL;) {
        if (entry->fts_info == FTS_F)
            list_file(names, entry->fts_path);
    }
    fts_close(walk);
}

/* libdwfl looks in /usr/lib/debug, and then asks the servers in DEBUGINFOD_URLS, if any. */
static void try_system(struct build *build)
{
#ifdef HAVE_LIBDW
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo};
    if (build->id_size == 0 || detail_of(build->file) == VT_DEBUG_LINES)
        return;
    Dwfl *session = dwfl_begin(&callbacks);
    Dwfl_Module *module = session ? dwfl_report_module(session, "module", 0, 1) : NULL;
    char *path = NULL;
    int descriptor = -1;
    if (module != NULL && dwfl_module_report_build_id(module, build->id, build->id_size, 0) == 0)
        descriptor = dwfl_standard_find_debuginfo(module, NULL, "module", 0, NULL, NULL, 0, &path);
    if (descriptor >= 0) {
        try_file(build, "/proc/self/fd/%d", descriptor);
        close(descriptor);
    }
    free(path);
    dwfl_end(session);
#else
    (void)build;
#endif
}

static void search(struct debug_names *names, struct build *build, const char *module)
{
    if (names->folders != NULL && !names->folders_listed)
        list_folders(names);
    const char *listed = vt_map_get(&names->listed, build->hash);
    if (listed != NULL)
        names->folders_served |= try_file(build, "%s", listed);
    const char *name = basename(module);
    const char *beside[] = {module, names->trace->path};
    for (size_t i = 0; i < VT_COUNT_OF(beside); i++) {
        int folder = (int)(basename(beside[i]) - beside[i]);
        try_file(build, "%.*s%s", folder, beside[i], name);
        try_file(build, "%.*s%s.debug", folder, beside[i], name);
        try_file(build, "%.*s.debug/%s.debug", folder, beside[i], name);
    }
    try_system(build);
}

/* NULL if there is none. The C library's takes long to unpack, and explains nothing. */
static struct vt_debug_file *file_of(struct debug_names *names, struct build wanted,
                                     const char *module)
{
    if (fnmatch("@(libc|libpthread|ld-linux*).so.*", basename(module), FNM_EXTMATCH) == 0)
        return NULL;
    size_t known = names->builds.count;
    struct build *build = MUST_FIND(&names->builds, &names->positions, wanted.hash, wanted);
    if (names->builds.count > known)
        search(names, build, module);
    return build->file;
}

static struct build build_of(const char *digits)
{
    struct build build = {0};
    size_t length = strspn(digits, "0123456789abcdef");
    for (; build.id_size < MIN(length / 2, LONGEST_BUILD_ID); build.id_size++) {
        const char *at = digits + 2 * build.id_size;
        build.id[build.id_size] = (uint8_t)strtoul((const char[]){at[0], at[1], '\0'}, NULL, 16);
    }
    build.hash = vt_hash_bytes(0, build.id, build.id_size);
    return build;
}

static const char *plain_name(struct trace *trace, const char *symbol)
{
    char *demangled = vt_demangle(symbol);
    const char *name = routine_names_readable(trace, demangled ? demangled : symbol);
    free(demangled);
    return name;
}

size_t debug_names_of_call(struct debug_names *names, const struct site *call, const char *build_id,
                           struct site levels[DEBUG_NAMES_MOST_LEVELS])
{
    levels[0] = *call;
    struct vt_debug_file *file = call->line == 0 && build_id != NULL
                                     ? file_of(names, build_of(build_id), call->module)
                                     : NULL;
    if (file == NULL)
        return 1;
    struct vt_symbol symbol;
    size_t count = 0;
    do {
        symbol = (struct vt_symbol){.offset = (uintptr_t)call->offset};
        vt_debug_file_describe(file, (int)count, &symbol);
        struct site *level = &levels[count++];
        *level = *call;
        if (*symbol.function != '\0' && (symbol.line > 0 || *call->function == '\0'))
            level->function = plain_name(names->trace, symbol.function);
        level->file = trace_intern(names->trace, symbol.file);
        level->line = symbol.line;
    } while (symbol.is_inlined && count < DEBUG_NAMES_MOST_LEVELS);
    return count;
}

void debug_names_of_instruction(struct debug_names *names, struct instruction *instruction)
{
    if (instruction->line > 0 || instruction->on_gpu || instruction->build == 0 ||
        instruction->offset < 0)
        return;
    struct vt_debug_file *file =
        file_of(names, (struct build){.hash = instruction->build}, instruction->module);
    if (file == NULL)
        return;
    struct vt_code_place place = {.symbol.offset = (uintptr_t)instruction->offset};
    vt_debug_file_locate(file, &place);
    if (*instruction->function == '\0')
        instruction->function = plain_name(names->trace, place.function);
    instruction->inlined = plain_name(names->trace, place.inlined);
    instruction->file = trace_intern(names->trace, place.symbol.file);
    instruction->line = place.symbol.line;
}
