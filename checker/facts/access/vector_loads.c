#include "checker/facts/access/vector_loads.h"

#include "checker/facts/access/access.h"

#include <stdint.h>
#include <string.h>

enum {
    LONGEST = 11, /* EVEX, opcode, ModRM, SIB and displacement */
    WIDEST = 64
};

/* The prefix that selects among the forms of an opcode, as VEX and EVEX number it. */
enum selector {
    NO_PREFIX,
    PREFIX_66,
    PREFIX_F3,
    PREFIX_F2
};

/* movups, movupd, movaps, movapd, movdqa, movdqu and lddqu, but not movss and movsd. */
static bool loads_vector(unsigned opcode, enum selector selector)
{
    return ((opcode == 0x10 || opcode == 0x28) && selector <= PREFIX_66) || opcode == 0x6f ||
           opcode == 0xf0;
}

/* Whether the bytes are a ModRM byte that names memory, with its SIB byte and displacement. */
static bool is_memory_operand(const uint8_t *next, const uint8_t *end)
{
    unsigned mode = *next >> 6, base = *next++ & 7;
    if (base == 4 && next < end)
        base = *next++ & 7;
    return mode != 3 && end - next == (mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

/* A prefix lies before `code`, and perhaps a REX byte in between. */
static enum selector selector_before(const uint8_t *code)
{
    unsigned prefix = (code[-1] & 0xf0) == 0x40 ? code[-2] : code[-1];
    return prefix == 0xf3 ? PREFIX_F3 : prefix == 0xf2 ? PREFIX_F2 : NO_PREFIX;
}

/* Takes the escape byte, or the VEX or EVEX prefix, to begin at `code`. */
static int width_from(const uint8_t *code, const uint8_t *end)
{
    int length = *code == 0x0f ? 1 : *code == 0xc5 ? 2 : *code == 0xc4 ? 3 : *code == 0x62 ? 4 : 0;
    if (length == 0 || end - code < length + 2 || !is_memory_operand(code + length + 1, end))
        return 1;
    unsigned details = code[length == 2 ? 1 : 2];
    if (!loads_vector(code[length], length == 1 ? selector_before(code) : details & 3))
        return 1;
    return length == 4 ? WIDEST : length > 1 && details & 4 ? 32 : 16;
}

struct excerpt {
    const uint8_t *end;
    uint8_t bytes[2 + LONGEST];
};

static void copy_code(void *context)
{
    struct excerpt *excerpt = context;
    memcpy(excerpt->bytes, excerpt->end - sizeof excerpt->bytes, sizeof excerpt->bytes);
}

int checker_vector_load_width(const void *end)
{
    struct excerpt excerpt = {.end = end};
    void *fault = NULL;
    if (!checker_access_try(copy_code, &excerpt, &fault))
        return WIDEST;
    const uint8_t *last = excerpt.bytes + sizeof excerpt.bytes;
    int widest = 1;
    for (const uint8_t *code = last - LONGEST; code < last; code++) {
        int width = width_from(code, last);
        widest = width > widest ? width : widest;
    }
    return widest;
}
