#include "analyzer/samples/code.h"

#include "analyzer/samples/disassembler.h"
#include "util/debug_file.h"
#include "util/must.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_AHEAD = 1 << 16, /* takes about as long to disassemble as the program takes to start */
    LONGEST_INSTRUCTION = 16
};

struct piece {
    int64_t start, end;
    disassembly lines;
};

struct code {
    char *name;
    int descriptor;
    char path[32]; /* leads to the descriptor, also in a child */
    bool for_amd_gpu;
    struct vt_debug_file *debug;
    const char *program; /* the disassembler that has worked */
    char *problem;
    VT_ARRAY(struct piece) pieces;
};

/* Replaces the descriptor by one for a part of its file. */
static bool cut_out(struct code *code, uint64_t offset, uint64_t size)
{
    int part = memfd_create("code object", 0);
    off_t position = (off_t)offset;
    ssize_t copied = part < 0 ? -1 : 1;
    for (uint64_t left = size > 0 ? size : INT64_MAX; left > 0 && copied > 0;
         left -= (uint64_t)copied)
        copied = sendfile(part, code->descriptor, &position, MIN(left, 1 << 30));
    int error = errno;
    close(code->descriptor);
    code->descriptor = part;
    errno = error;
    return copied >= 0;
}

static char *load(struct code *code, uint64_t offset, uint64_t size)
{
    struct stat status;
    if (stat(code->name, &status) == 0 && !S_ISREG(status.st_mode))
        return must_format("%s is not a regular file", code->name);
    code->descriptor = open(code->name, O_RDONLY);
    if (code->descriptor < 0 || (offset + size > 0 && !cut_out(code, offset, size)))
        return must_format("cannot read %s: %s", code->name, strerror(errno));
    Elf64_Ehdr header;
    if (pread(code->descriptor, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return must_format("%s is not an ELF file", code->name);
    code->for_amd_gpu = header.e_machine == EM_AMDGPU;
    snprintf(code->path, sizeof code->path, "/proc/self/fd/%d", code->descriptor);
    code->debug = vt_debug_file_open(code->path);
    if (code->debug == NULL)
        return must_format("cannot read %s: it is damaged, or this build lacks libdw", code->name);
    return NULL;
}

struct code *code_open(const char *path, uint64_t offset, uint64_t size, char **error)
{
    struct code *code = must_allocate(1, sizeof *code);
    code->name = must_format("%s", path);
    code->descriptor = -1;
    *error = load(code, offset, size);
    if (*error == NULL)
        return code;
    code_close(code);
    return NULL;
}

void code_close(struct code *code)
{
    if (code == NULL)
        return;
    for (size_t i = 0; i < code->pieces.count; i++) {
        const disassembly *lines = &code->pieces.items[i].lines;
        for (size_t line = 0; line < lines->count; line++)
            free(lines->items[line].text);
        free(lines->items);
    }
    if (code->descriptor >= 0)
        close(code->descriptor);
    vt_debug_file_close(code->debug);
    free(code->pieces.items);
    free(code->problem);
    free(code->name);
    free(code);
}

bool code_is_for_amd_gpu(const struct code *code)
{
    return code->for_amd_gpu;
}

const char *code_problem(const struct code *code)
{
    return code->problem;
}

void code_locate(struct code *code, int64_t address, struct vt_code_place *place)
{
    *place = (struct vt_code_place){.symbol = {.module = code->name, .offset = (uintptr_t)address}};
    vt_debug_file_locate(code->debug, place);
}

static disassembly disassemble(struct code *code, int64_t start, int64_t end)
{
    if (code->program != NULL)
        return disassembler_run(code->program, code->path, start, end);
    for (size_t i = 0; code->problem == NULL; i++) {
        const char *program = disassembler_program(i);
        if (program == NULL) {
            code->problem = must_format(
                "no llvm-objdump was found that can disassemble %s; install %s, or name the "
                "program in LLVM_OBJDUMP",
                code->name, code->for_amd_gpu ? "an LLVM that knows its GPU" : "LLVM");
            break;
        }
        disassembly lines = disassembler_run(program, code->path, start, end);
        if (lines.count > 0) {
            code->program = program;
            return lines;
        }
        free(lines.items);
    }
    return (disassembly){0};
}

static size_t first_from(struct code_lines lines, int64_t address)
{
    size_t low = 0;
    for (size_t high = lines.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (lines.items[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Empty unless an instruction of the piece starts at `start`: it may have lost step in padding. */
static struct code_lines lines_of(const struct piece *piece, int64_t start, int64_t end)
{
    struct code_lines all = {piece->lines.items, piece->lines.count};
    size_t first = first_from(all, start);
    if (all.items == NULL || first == all.count || all.items[first].address != start)
        return (struct code_lines){0};
    return (struct code_lines){all.items + first, first_from(all, end) - first};
}

struct code_lines code_function(struct code *code, int64_t address)
{
    const int64_t highest = INT64_MAX / 2;
    struct vt_code_place place;
    code_locate(code, address, &place);
    bool named = place.end > place.start && place.end < (uintptr_t)highest;
    if (address < 0 || address > highest || (code->for_amd_gpu && !named))
        return (struct code_lines){0};
    int64_t start = named ? (int64_t)place.start : address;
    int64_t end = named ? (int64_t)place.end : address + 1;
    for (size_t i = 0; i < code->pieces.count; i++) {
        const struct piece *piece = &code->pieces.items[i];
        struct code_lines lines = lines_of(piece, start, end);
        if (end <= piece->end && (lines.count > 0 || piece->start == start))
            return lines;
    }
    /* What lies between a GPU's kernels is no code, and can bring LLVM down. */
    int64_t reach = code->for_amd_gpu ? end : MAX(end, start + READ_AHEAD);
    int64_t stop = code->for_amd_gpu ? reach : reach + LONGEST_INSTRUCTION;
    struct piece piece = {start, reach, disassemble(code, start, stop)};
    MUST_PUSH(&code->pieces, piece);
    return lines_of(&piece, start, end);
}

const char *code_text(struct code *code, int64_t address)
{
    struct code_lines lines = code_function(code, address);
    size_t found = first_from(lines, address);
    return found < lines.count && lines.items[found].address == address ? lines.items[found].text
                                                                        : NULL;
}
