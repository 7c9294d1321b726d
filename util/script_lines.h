/* Lines of a script, which have no address in machine code. The address of a line's entry takes the
 * place of a return address: vt_symbol_of_caller() describes either. */
#ifndef VT_UTIL_SCRIPT_LINES_H
#define VT_UTIL_SCRIPT_LINES_H

#include <stdint.h>

enum {
    VT_MOST_SCRIPT_LINES = 1 << 16
};

struct vt_script_line {
    const char *language, *function, *file;
    int line;
};

/* The number of the entry equal to `line`, from 1; a new one has copies of `function` and `file`.
 * 0 if there is no room. Thread-safe. */
uint32_t vt_script_line_add(const struct vt_script_line *line);

/* Entries are valid for good and never change. */
const struct vt_script_line *vt_script_line(uint32_t number);

/* NULL unless `address` is that of an entry. */
const struct vt_script_line *vt_script_line_at(const void *address);

#endif
