/* A file of machine code for a CPU or an AMD GPU: its symbols, lines and instructions.
 * Instructions come from llvm-objdump. It runs as a process of its own because LLVM aborts on a
 * processor that it does not know, and because ROCm brings the program but not the library. */
#ifndef VT_ANALYZER_SAMPLES_CODE_H
#define VT_ANALYZER_SAMPLES_CODE_H

#include "util/symbols.h"

#include <stddef.h>

struct code;

struct code_line {
    int64_t address;
    char *text;
};

/* Valid until the code is closed. */
struct code_lines {
    const struct code_line *items;
    size_t count;
};

/* Opens the ELF image of `size` bytes at `offset` in a file; `size` 0 is all the rest. NULL, with a
 * message for the caller to free in `*error`, on failure. */
struct code *code_open(const char *path, uint64_t offset, uint64_t size, char **error);
void code_close(struct code *code);

bool code_is_for_amd_gpu(const struct code *code);

void code_locate(struct code *code, int64_t address, struct vt_code_place *place);

/* The instructions of the function that holds `address`, in order. Where no symbol covers the
 * address, the one instruction there. Empty on failure. */
struct code_lines code_function(struct code *code, int64_t address);

/* NULL if no instruction starts there. */
const char *code_text(struct code *code, int64_t address);

/* Why nothing could be disassembled, or NULL. */
const char *code_problem(const struct code *code);

#endif
