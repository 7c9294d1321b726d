/* The symbol table and the DWARF data of one ELF file, through libdw. Not thread-safe. */
#ifndef VT_UTIL_DEBUG_FILE_H
#define VT_UTIL_DEBUG_FILE_H

#include "util/symbols.h"

struct vt_debug_file;

/* NULL if the file cannot be read, and always in a build without libdw. */
struct vt_debug_file *vt_debug_file_open(const char *path);
void vt_debug_file_close(struct vt_debug_file *file); /* takes NULL too */

/* Fills in what is known of the function, file and line at symbol->offset; `level` is that of
 * vt_symbol_of_inlining(). */
void vt_debug_file_describe(struct vt_debug_file *file, int level, struct vt_symbol *symbol);

/* Fills in what is known of the instruction at place->symbol.offset, but for its module. */
void vt_debug_file_locate(struct vt_debug_file *file, struct vt_code_place *place);

/* The best that a file tells of its code. */
enum vt_debug_detail {
    VT_DEBUG_EXPORTS,
    VT_DEBUG_FUNCTIONS,
    VT_DEBUG_LINES
};

enum vt_debug_detail vt_debug_file_detail(const struct vt_debug_file *file);

/* The next two are only in builds with libdw. */

/* The largest data object that holds `offset`: its name, or NULL. Either way [*start, *end) becomes
 * a range with the same answer. */
const char *vt_debug_file_object(const struct vt_debug_file *file, uintptr_t offset,
                                 uintptr_t *start, uintptr_t *end);

/* Sets two of libdw's Dwarf_Die to the unit and the function that hold `offset`, if it can. */
bool vt_debug_file_function(struct vt_debug_file *file, uintptr_t offset, void *unit,
                            void *function);

/* Tells builds of a file apart: a hash of its build id, or else of its size. */
uint64_t vt_debug_file_build(const struct vt_debug_file *file);

#endif
