#include "checker/facts/variables/instructions.h"

#include <string.h>

enum {
    CALL = 0xe8,
    CALL_SIZE = 5,
    ESCAPE = 0x0f,
    RSP = 4,
    RBP = 5
};

/* What follows an opcode. The low bits are the size of its immediate. */
enum form {
    IMMEDIATE = 7,
    KNOWN = 8,
    READS = KNOWN | 16, /* a ModRM byte */
    WRITES = READS | 32 /* whose operand it may change */
};

static unsigned form_of(unsigned opcode)
{
    switch (opcode) {
    case 0x50 ... 0x5f: /* push, pop */
    case 0x90:          /* nop */
    case 0x98 ... 0x99: /* sign extensions */
        return KNOWN;
    case 0x6a:          /* push */
    case 0x70 ... 0x7f: /* conditional jumps */
        return KNOWN | 1;
    case 0x05:          /* add */
    case 0x68:          /* push */
    case 0xb8 ... 0xbf: /* mov */
        return KNOWN | 4;
    case 0x03: /* add */
    case 0x2b: /* sub */
    case 0x39: /* cmp */
    case 0x3b:
    case 0x63:   /* movslq */
    case 0x85:   /* test */
    case 0x8b:   /* mov */
    case 0x8d:   /* lea */
    case 0x0f10: /* loads of vector registers */
    case 0x0f28:
    case 0x0f6c ... 0x0f6f:
    case 0x0fef:
    case 0x0f1f:            /* nop */
    case 0x0faf:            /* imul */
    case 0x0fb6 ... 0x0fb7: /* movz */
    case 0x0fbe ... 0x0fbf: /* movs */
        return READS;
    case 0x6b: /* imul */
        return READS | 1;
    case 0x69:
        return READS | 4;
    case 0x01: /* add */
    case 0x29: /* sub */
    case 0x31: /* xor */
    case 0x89: /* mov */
    case 0xd1: /* shifts */
    case 0xff: /* inc, dec, call, jmp, push */
        return WRITES;
    case 0x83: /* arithmetic */
    case 0xc1: /* shifts */
        return WRITES | 1;
    case 0x81:
    case 0xc7: /* mov */
        return WRITES | 4;
    default:
        return 0;
    }
}

static void name_register(unsigned number, struct checker_effects *effects)
{
    static const uint8_t in_dwarf[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    effects->registers |= (uint16_t)(1U << in_dwarf[number]);
}

static int32_t word_at(const uint8_t *bytes)
{
    int32_t word = 0;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* Reads a ModRM byte with its SIB byte and displacement, and returns what follows. */
static const uint8_t *read_operand(const uint8_t *next, unsigned rex,
                                   struct checker_effects *effects)
{
    unsigned mode = *next >> 6, base = *next++ & 7;
    if (mode != 3 && base == RSP)
        base = *next++ & 7;
    if (mode == 0 && base == RBP) /* no base, or the instruction pointer */
        return next + sizeof(int32_t);
    base |= (rex & 1) << 3;
    name_register(base, effects);
    if (mode == 0 || mode == 3)
        return next;
    if (base == RBP && effects->operand_count < CHECKER_MOST_OPERANDS)
        effects->operands[effects->operand_count++] = mode == 1 ? (int8_t)*next : word_at(next);
    return next + (mode == 1 ? 1 : sizeof(int32_t));
}

/* Returns the next instruction, or NULL if this one is not known. */
static const uint8_t *read_one(const uint8_t *next, struct checker_effects *effects)
{
    static const uint8_t vzeroupper[] = {0xc5, 0xf8, 0x77};
    if (*next == *vzeroupper)
        return next[1] == vzeroupper[1] && next[2] == vzeroupper[2] ? next + sizeof vzeroupper
                                                                    : NULL;
    bool has_prefix = *next == 0x66 || *next == 0xf2 || *next == 0xf3;
    next += has_prefix;
    unsigned rex = (*next & 0xf0) == 0x40 ? *next++ : 0;
    unsigned opcode = *next++;
    if (opcode == ESCAPE)
        opcode = opcode << 8 | *next++;
    unsigned form = form_of(opcode);
    bool jumps_ahead =
        opcode >> 4 == 0x70 >> 4 && (int8_t)*next >= 0; /* to code that is not read */
    if (form == 0 || jumps_ahead || (has_prefix && opcode >> 8 != ESCAPE))
        return NULL;
    if ((form & READS) == READS) {
        unsigned middle = *next >> 3 & 7; /* a register, or more of the opcode */
        if (opcode == 0xff)
            effects->may_store |= middle != 6; /* push */
        else
            effects->may_store |= (form & WRITES) == WRITES && *next >> 6 != 3;
        if (opcode == 0x01 || opcode == 0x89)
            name_register(middle | (rex & 4) << 1, effects);
        next = read_operand(next, rex, effects);
    } else if (opcode >> 3 == 0x50 >> 3) {
        name_register((opcode & 7) | (rex & 1) << 3, effects);
    }
    bool is_wide = opcode >> 3 == 0xb8 >> 3 && rex & 8;
    return next + (is_wide ? sizeof(int64_t) : form & IMMEDIATE);
}

bool checker_instructions_decide(const uint8_t *code)
{
    for (int moves = 0; code && moves < 2; moves++) {
        const uint8_t *next = code + (*code == 0x66);
        next += (*next & 0xf0) == 0x40;
        unsigned opcode = *next == ESCAPE ? ESCAPE << 8 | next[1] : *next;
        switch (opcode) {
        case 0x38 ... 0x3d: /* cmp */
        case 0x84 ... 0x85: /* test */
        case 0xa8 ... 0xa9:
        case 0x70 ... 0x7f:     /* conditional jumps */
        case 0x0f80 ... 0x0f9f: /* and sets */
            return true;
        case 0x80 ... 0x83: /* arithmetic, of which cmp is the last */
            return (next[1] >> 3 & 7) == 7;
        case 0x63: /* moves */
        case 0x89:
        case 0x8b:
        case 0x98:
        case 0x0fb6 ... 0x0fb7:
        case 0x0fbe ... 0x0fbf:
            code = read_one(code, &(struct checker_effects){0});
            break;
        default:
            return false;
        }
    }
    return false;
}

const void *checker_instructions_callee(const uint8_t *return_address)
{
    const uint8_t *call = return_address - CALL_SIZE;
    return *call == CALL ? return_address + word_at(call + 1) : NULL;
}

void checker_instructions_read(const uint8_t *code, size_t size, const void *callee,
                               struct checker_effects *effects)
{
#ifdef __x86_64__
    const uint8_t *next = code;
#else
    const uint8_t *next = NULL;
#endif
    while (next && next < code + size) {
        if (*next != CALL) {
            next = read_one(next, effects);
            continue;
        }
        next += CALL_SIZE;
        effects->may_store = true;
        if (checker_instructions_callee(next) == callee)
            *effects = (struct checker_effects){0};
    }
    effects->may_store |= !next;
}
