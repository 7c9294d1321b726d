/* zlib, zstd and libdw for the code that runs in a job. Linked in the usual way, they would be in
 * the program's global scope: a plug-in that has a compress() of its own would get zlib's, and we
 * would get the program's. So they are opened with RTLD_LOCAL, and the functions that we use are
 * defined here, hidden, and pass their calls on. The linker names any that is missing below. */
#include "autoconfig.h"
#include "util/compiler.h"
#include "util/loader.h"
#include "util/log.h"

#include <dlfcn.h>
#include <stdint.h>
#include <unistd.h>

/* Each takes integers and pointers only, at most as many as its second word says. */
/* clang-format off */
#define ZLIB(X) X(compress2, 6) X(crc32_z, 6) X(uncompress, 6)

#ifdef HAVE_ZSTD
#define ZSTD(X) \
    X(ZSTD_CCtx_reset, 6) X(ZSTD_CCtx_setParameter, 6) X(ZSTD_compress2, 6) X(ZSTD_createCCtx, 6) \
    X(ZSTD_createDCtx, 6) X(ZSTD_decompressDCtx, 6) X(ZSTD_freeCCtx, 6) X(ZSTD_freeDCtx, 6) \
    X(ZSTD_isError, 6)
#else
#define ZSTD(X)
#endif

#ifdef HAVE_LIBDW /* which brings libelf */
#define LIBDW(X) \
    X(dwarf_addrdie, 6) X(dwarf_attr, 6) X(dwarf_attr_integrate, 6) X(dwarf_begin_elf, 6) \
    X(dwarf_child, 6) X(dwarf_dieoffset, 6) X(dwarf_end, 6) X(dwarf_filesrc, 6) \
    X(dwarf_formstring, 6) X(dwarf_formudata, 6) X(dwarf_get_units, 7) X(dwarf_getsrc_die, 6) \
    X(dwarf_getsrcfiles, 6) X(dwarf_haspc, 6) X(dwarf_lineno, 6) X(dwarf_linesrc, 6) \
    X(dwarf_ranges, 6) X(dwarf_siblingof, 6) X(dwarf_tag, 6) X(dwelf_elf_gnu_build_id, 6) \
    X(dwelf_elf_gnu_debuglink, 6) X(elf64_getehdr, 6) X(elf64_getshdr, 6) X(elf_begin, 6) \
    X(elf_cntl, 6) X(elf_end, 6) X(elf_getdata, 6) X(elf_nextscn, 6) X(elf_rawfile, 6) \
    X(elf_strptr, 6) X(elf_version, 6) CHECKER_LIBDW(X)
/* The checker's back end links libdw itself, but in libVTmc.a it is part of the program. */
#define CHECKER_LIBDW(X) \
    X(dwarf_aggregate_size, 6) X(dwarf_bytesize, 6) X(dwarf_formaddr, 6) X(dwarf_formref_die, 6) \
    X(dwarf_getlocation_addr, 6) X(dwarf_getlocation_attr, 6) X(dwarf_hasattr, 6) \
    X(dwarf_hasattr_integrate, 6) X(dwarf_peel_type, 6) X(dwarf_srclang, 6) \
    X(dwarf_decl_line, 6) X(dwarf_getsrclines, 6) X(dwarf_lineaddr, 6) X(dwarf_onesrcline, 6)
#else
#define LIBDW(X)
#endif
/* clang-format on */

#define ALL(X) ZLIB(X) ZSTD(X) LIBDW(X)

#define WORDS_6(X) X(a), X(b), X(c), X(d), X(e), X(f)
#define WORDS_7(X) WORDS_6(X), X(g)
#define PARAMETER(name) intptr_t name
#define ARGUMENT(name) name

#define DECLARE_NEXT(name, words) static void *_Atomic next_##name;
ALL(DECLARE_NEXT)

/* Ends the process where the dynamic loader would have refused to start it. */
static void *required(void *found)
{
    enum {
        LOADER_FAILED = 127
    };
    if (found == NULL) {
        vt_log_error("%s", dlerror());
        _exit(LOADER_FAILED);
    }
    return found;
}

static void *open_library(const char *soname)
{
    return required(dlopen(soname, RTLD_LAZY | RTLD_LOCAL));
}

/* At load time, since later we may hold a lock that the loader's must not follow. */
static __attribute__((constructor)) void find_functions(void)
{
    VT_KEEP_DLERROR();
#define FIND_NEXT(name, words) next_##name = required(vt_libc_dlsym()(library, #name));
    void *library = open_library("libz.so.1");
    ZLIB(FIND_NEXT)
#ifdef HAVE_ZSTD
    library = open_library("libzstd.so.1");
    ZSTD(FIND_NEXT)
#endif
#ifdef HAVE_LIBDW
    library = open_library("libdw.so.1");
    LIBDW(FIND_NEXT)
#endif
}

/* The constructors of other libraries may run before ours. */
#define DEFINE(name, words)                                                                   \
    __attribute__((visibility("hidden"))) intptr_t name(WORDS_##words(PARAMETER))             \
    {                                                                                         \
        if (VT_UNLIKELY(next_##name == NULL))                                                 \
            find_functions();                                                                 \
        return ((intptr_t(*)(WORDS_##words(PARAMETER)))next_##name)(WORDS_##words(ARGUMENT)); \
    }
ALL(DEFINE)
