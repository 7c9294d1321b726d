/* Finds and runs llvm-objdump, for analyzer/samples/code.h. */
#ifndef VT_ANALYZER_SAMPLES_DISASSEMBLER_H
#define VT_ANALYZER_SAMPLES_DISASSEMBLER_H

#include "analyzer/samples/code.h"
#include "util/array.h"

typedef VT_ARRAY(struct code_line) disassembly;

/* The programs to try, best first; NULL after the last. GNU objdump comes last. */
const char *disassembler_program(size_t index);

/* The instructions that start in [start, end). Empty if the program fails. The caller frees the
 * items and their texts. */
disassembly disassembler_run(const char *program, const char *path, int64_t start, int64_t end);

#endif
