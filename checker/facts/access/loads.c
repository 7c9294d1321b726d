#include "checker/facts/access/loads.h"

#include "checker/facts/access/access.h"

#include <stdint.h>
#include <string.h>
#include <sys/param.h>

/* In bytes. */
enum {
    LONGEST = 12,     /* EVEX, opcode, ModRM, SIB, displacement and immediate */
    LONGEST_HEAD = 6, /* up to ModRM */
    WIDEST = 64,
    NEAR = 16, /* how far ahead the use of a scalar is sought */
    FAR = 96   /* and that of a vector, since loops are unrolled */
};

/* The prefix that selects among the forms of an opcode, as VEX and EVEX number it. */
enum selector {
    NO_PREFIX,
    PREFIX_66,
    PREFIX_F3,
    PREFIX_F2
};

/* The tables of opcodes, likewise. An opcode is its byte plus one of these. */
enum {
    MAP_0F = 0x100,
    MAP_0F38 = 0x200,
    MAP_0F3A = 0x300
};

struct head {
    unsigned opcode; /* 0 for one of a single byte */
    enum selector selector;
    int width;
    bool is_legacy, has_mask;
    const uint8_t *operand; /* its ModRM byte */
};

/* A prefix lies before `code`, and perhaps a REX byte in between. */
static enum selector selector_before(const uint8_t *code)
{
    unsigned prefix = (code[-1] & 0xf0) == 0x40 ? code[-2] : code[-1];
    return prefix == 0xf3 ? PREFIX_F3 : prefix == 0xf2 ? PREFIX_F2 : NO_PREFIX;
}

/* Takes the escape byte, or the VEX or EVEX prefix, to begin at `code`. */
static struct head read_head(const uint8_t *code)
{
    if (code[0] == 0x0f) {
        unsigned map = code[1] == 0x38 ? MAP_0F38 : code[1] == 0x3a ? MAP_0F3A : MAP_0F;
        const uint8_t *opcode = code + 1 + (map != MAP_0F);
        return (struct head){map + *opcode, selector_before(code), 16, true, false, opcode + 1};
    }
    if (code[0] == 0xc5)
        return (struct head){MAP_0F + code[2], code[1] & 3, code[1] & 4 ? 32 : 16,
                             .operand = code + 3};
    unsigned map = (code[1] & 3) * MAP_0F;
    if (code[0] == 0xc4 && map != 0 && (code[1] & 0x1c) == 0)
        return (struct head){map + code[3], code[2] & 3, code[2] & 4 ? 32 : 16,
                             .operand = code + 4};
    if (code[0] == 0x62 && map != 0 && (code[1] & 0x0c) == 0 && code[2] & 4)
        return (struct head){map + code[4], code[2] & 3, WIDEST, false, code[3] & 7, code + 5};
    return (struct head){.operand = code};
}

/* Whether it has an operand in memory, and ends at `end`. */
static bool is_access(const struct head *head, const uint8_t *end)
{
    const uint8_t *next = head->operand;
    end -= head->opcode >= MAP_0F3A || head->opcode == MAP_0F + 0x70 ||
           head->opcode == MAP_0F + 0xc2 || head->opcode == MAP_0F + 0xc6; /* an immediate */
    unsigned mode = *next >> 6, base = *next++ & 7;
    if (base == 4)
        base = *next++ & 7;
    return head->opcode != 0 && mode != 3 &&
           end - next == (mode == 1                ? 1
                          : mode == 2 || base == 5 ? 4
                                                   : 0);
}

/* movups, movaps, movdqa, lddqu and their like, but not movss and movsd. */
static bool moves_vector(const struct head *head)
{
    unsigned byte = head->opcode - MAP_0F;
    return ((byte == 0x10 || byte == 0x28) && head->selector <= PREFIX_66) || byte == 0x6f ||
           byte == 0xf0;
}

static bool shuffles(const struct head *head)
{
    switch (head->opcode) {
    case MAP_0F + 0x14 ... MAP_0F + 0x15:     /* unpck */
    case MAP_0F + 0x60 ... MAP_0F + 0x6d:     /* punpck, pack */
    case MAP_0F + 0x70:                       /* pshuf */
    case MAP_0F + 0xc6:                       /* shuf */
    case MAP_0F + 0xdb:                       /* pand */
    case MAP_0F38 + 0x00:                     /* pshufb */
    case MAP_0F38 + 0x16:                     /* vpermps */
    case MAP_0F38 + 0x2b:                     /* packusdw */
    case MAP_0F38 + 0x36:                     /* vpermd */
    case MAP_0F38 + 0x75 ... MAP_0F38 + 0x77: /* vpermi2 */
    case MAP_0F38 + 0x7d ... MAP_0F38 + 0x7f: /* vpermt2 */
    case MAP_0F3A + 0x00 ... MAP_0F3A + 0x06: /* vperm, vpblendd, valign */
    case MAP_0F3A + 0x0c ... MAP_0F3A + 0x0f: /* blend, palignr */
    case MAP_0F3A + 0x18:                     /* vinsertf128 */
    case MAP_0F3A + 0x38:                     /* vinserti128 */
    case MAP_0F3A + 0x46:                     /* vperm2i128 */
        return true;
    default:
        return false;
    }
}

/* Shifts, and the instructions that replace or store a part of a register. */
static bool drops_elements(const struct head *head)
{
    switch (head->opcode) {
    case MAP_0F + 0x10: /* movss and movsd between registers */
        return head->selector >= PREFIX_F3 && *head->operand >> 6 == 3;
    case MAP_0F + 0x12 ... MAP_0F + 0x13:     /* movlps */
    case MAP_0F + 0x16 ... MAP_0F + 0x17:     /* movhps */
    case MAP_0F + 0x71 ... MAP_0F + 0x73:     /* shifts */
    case MAP_0F3A + 0x14 ... MAP_0F3A + 0x17: /* pextr */
    case MAP_0F3A + 0x20 ... MAP_0F3A + 0x22: /* pinsr */
        return true;
    default:
        return shuffles(head);
    }
}

static bool is_masked(const struct head *head)
{
    unsigned byte = head->opcode - MAP_0F38; /* vmaskmov and vpmaskmov */
    return head->has_mask || (byte >= 0x2c && byte <= 0x2f) || byte == 0x8c || byte == 0x8e;
}

static bool selects(const struct head *head)
{
    switch (head->opcode) {
    case MAP_0F + 0x40 ... MAP_0F + 0x4f: /* cmov */
        return head->is_legacy;
    case MAP_0F + 0x55:                       /* andn */
    case MAP_0F + 0xdf:                       /* pandn */
    case MAP_0F38 + 0x10:                     /* pblendvb */
    case MAP_0F38 + 0x14 ... MAP_0F38 + 0x15: /* blendv */
    case MAP_0F3A + 0x4a ... MAP_0F3A + 0x4c: /* vblendv */
        return true;
    default:
        return is_masked(head);
    }
}

static bool lies_ahead(bool (*fits)(const struct head *), const uint8_t *code, int reach)
{
    for (int i = 0; i < reach; i++) {
        struct head head = read_head(code + i);
        if (fits(&head))
            return true;
    }
    return false;
}

static const uint8_t *skip_rex(const uint8_t *code)
{
    return code + (*code >> 4 == 4);
}

/* setcc to a register, and then `and`, `or` or `test`. */
static bool combines_conditions(const uint8_t *code)
{
    code = skip_rex(code);
    if (code[0] != 0x0f || code[1] >> 4 != 9 || code[2] >> 6 != 3)
        return false;
    unsigned opcode = *skip_rex(code + 3) & ~1U;
    return opcode == 0x20 || opcode == 0x08 || opcode == 0x84;
}

struct excerpt {
    const uint8_t *start;
    uint8_t bytes[2 + LONGEST + FAR + LONGEST_HEAD];
};

static void copy_code(void *context)
{
    struct excerpt *excerpt = context;
    memcpy(excerpt->bytes, excerpt->start, sizeof excerpt->bytes);
}

struct checker_load checker_load_describe(const void *end)
{
    struct excerpt excerpt = {.start = (const uint8_t *)end - 2 - LONGEST};
    void *fault = NULL;
    if (!checker_access_try(copy_code, &excerpt, &fault))
        return (struct checker_load){WIDEST, .is_taken_apart = true};
    const uint8_t *next = excerpt.bytes + 2 + LONGEST;
    struct checker_load load = {.width = 1};
    for (const uint8_t *code = next - LONGEST; code < next; code++) {
        struct head head = read_head(code);
        if (!is_access(&head, next))
            continue;
        if (moves_vector(&head) || shuffles(&head))
            load.width = MAX(load.width, head.width);
        load.is_taken_apart |= shuffles(&head);
        load.is_conditional |= selects(&head);
        load.is_masked |= is_masked(&head);
    }
    load.is_taken_apart |= load.width > 1 && lies_ahead(drops_elements, next, FAR);
    load.is_conditional |=
        lies_ahead(selects, next, load.width > 1 ? FAR : NEAR) || combines_conditions(next);
    return load;
}
