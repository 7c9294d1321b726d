/* The tables are those of DWARF 5, section 6.4, with the changes that the Linux Standard Base makes
 * for .eh_frame. */
#include "collector/core/callpath/frame_rules.h"

#include <stddef.h>
#include <string.h>

enum instruction {
    NOP = 0x00,
    ADVANCE_LOC1 = 0x02,
    ADVANCE_LOC2,
    ADVANCE_LOC4,
    OFFSET_EXTENDED,
    RESTORE_EXTENDED,
    UNDEFINED,
    SAME_VALUE,
    REGISTER,
    REMEMBER_STATE,
    RESTORE_STATE,
    DEF_CFA,
    DEF_CFA_REGISTER,
    DEF_CFA_OFFSET,
    DEF_CFA_EXPRESSION,
    EXPRESSION,
    OFFSET_EXTENDED_SF,
    DEF_CFA_SF,
    DEF_CFA_OFFSET_SF,
    VAL_OFFSET,
    VAL_OFFSET_SF,
    VAL_EXPRESSION,
    AARCH64_NEGATE_RA_STATE = 0x2d,
    GNU_ARGS_SIZE,
    ADVANCE_LOC = 0x40, /* these three have an operand in their low six bits */
    OFFSET = 0x80,
    RESTORE = 0xc0
};

enum {
    OPERAND_BITS = 0x3f,
    OP_DEREF = 0x06,
    OP_BREG0 = 0x70,
    OP_BREG31 = 0x8f,
    MOST_REMEMBERED = 8
};

/* The C runtime's own search, which its header does not declare. */
struct table_bases {
    void *text, *data, *function;
};
const uint8_t *find_description(uintptr_t address,
                                struct table_bases *bases) __asm__("_Unwind_Find_FDE");

struct machine {
    const uint8_t *in, *end;
    uint64_t code_factor;
    int64_t data_factor;
    uintptr_t location, target;
    struct vt_frame_rules now, initial, remembered[MOST_REMEMBERED];
    int remembered_count;
};

static uint64_t read_fixed(struct machine *machine, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, machine->in, size);
    machine->in += size;
    return value;
}

static uint64_t read_varint(struct machine *machine, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64;) {
        uint8_t byte = *machine->in++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
        if (byte < 0x80)
            return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
    }
    return value;
}

static uint64_t read_unsigned(struct machine *machine)
{
    return read_varint(machine, false);
}

static int64_t read_factored(struct machine *machine, bool is_signed)
{
    return (int64_t)read_varint(machine, is_signed) * machine->data_factor;
}

static void skip_pointer(struct machine *machine, uint8_t encoding)
{
    enum {
        OMITTED = 0xff,
        VARINT = 1
    };
    static const uint8_t sizes[8] = {sizeof(void *), 0, 2, 4, 8};
    if (encoding == OMITTED)
        return;
    if (encoding % 8 == VARINT)
        read_unsigned(machine);
    machine->in += sizes[encoding % 8];
}

static enum vt_register register_of(uint64_t number)
{
#ifdef __x86_64__
    static const uint8_t numbers[] = {[VT_FRAME_POINTER] = 6,
                                      [VT_BASE_POINTER] = 3,
                                      [VT_RETURN_ADDRESS] = 16,
                                      [VT_STACK_POINTER] = 7};
#else
    static const uint8_t numbers[] = {[VT_FRAME_POINTER] = 29,
                                      [VT_BASE_POINTER] = 19,
                                      [VT_RETURN_ADDRESS] = 30,
                                      [VT_STACK_POINTER] = 31};
#endif
    for (enum vt_register each = 0; each <= VT_STACK_POINTER; each++) {
        if (numbers[each] == number)
            return each;
    }
    return VT_OTHER_REGISTER;
}

static struct vt_rule rule_of(int how, enum vt_register base, int64_t offset)
{
    return (struct vt_rule){offset == (int32_t)offset ? how : VT_RULE_UNKNOWN, (uint8_t)base,
                            (int32_t)offset};
}

static void set_rule(struct machine *machine, uint64_t number, struct vt_rule rule)
{
    if (register_of(number) < VT_SAVED_REGISTERS)
        machine->now.saved[register_of(number)] = rule;
}

static void restore_rule(struct machine *machine, uint64_t number)
{
    if (register_of(number) < VT_SAVED_REGISTERS)
        set_rule(machine, number, machine->initial.saved[register_of(number)]);
}

/* The value of an expression. At a call they have the form "register plus offset", or the word that
 * is stored there. */
static struct vt_rule read_expression(struct machine *machine)
{
    uint64_t length = read_unsigned(machine);
    const uint8_t *end = machine->in + length;
    struct vt_rule rule = {.how = VT_RULE_UNKNOWN};
    if (length > 0 && *machine->in >= OP_BREG0 && *machine->in <= OP_BREG31) {
        enum vt_register base = register_of(*machine->in++ - OP_BREG0);
        int64_t offset = (int64_t)read_varint(machine, true);
        if (machine->in == end)
            rule = rule_of(VT_RULE_IS, base, offset);
        else if (machine->in + 1 == end && *machine->in == OP_DEREF)
            rule = rule_of(VT_RULE_STORED_AT, base, offset);
    }
    machine->in = end;
    return rule;
}

/* The instructions that name a register and give it a rule. */
static struct vt_rule read_rule(struct machine *machine, enum instruction instruction)
{
    switch (instruction) {
    case OFFSET:
    case OFFSET_EXTENDED:
    case OFFSET_EXTENDED_SF:
        return rule_of(VT_RULE_STORED_AT, VT_FRAME_ADDRESS,
                       read_factored(machine, instruction == OFFSET_EXTENDED_SF));
    case VAL_OFFSET:
    case VAL_OFFSET_SF:
        return rule_of(VT_RULE_IS, VT_FRAME_ADDRESS,
                       read_factored(machine, instruction == VAL_OFFSET_SF));
    case REGISTER:
        return rule_of(VT_RULE_IS, register_of(read_unsigned(machine)), 0);
    case VAL_EXPRESSION:
        return read_expression(machine);
    case EXPRESSION: {
        struct vt_rule rule = read_expression(machine);
        rule.how = rule.how == VT_RULE_IS ? VT_RULE_STORED_AT : VT_RULE_UNKNOWN;
        return rule;
    }
    default:
        return (struct vt_rule){.how = instruction == UNDEFINED ? VT_RULE_UNDEFINED : VT_RULE_SAME};
    }
}

static struct vt_rule read_frame_address(struct machine *machine, enum instruction instruction)
{
    if (instruction == DEF_CFA_EXPRESSION)
        return read_expression(machine);
    enum vt_register base = machine->now.frame_address.base;
    int64_t offset = machine->now.frame_address.offset;
    if (instruction != DEF_CFA_OFFSET && instruction != DEF_CFA_OFFSET_SF)
        base = register_of(read_unsigned(machine));
    if (instruction == DEF_CFA || instruction == DEF_CFA_OFFSET)
        offset = (int64_t)read_unsigned(machine);
    else if (instruction != DEF_CFA_REGISTER)
        offset = read_factored(machine, true);
    return rule_of(VT_RULE_IS, base, offset);
}

/* False for an instruction that we do not know. */
static bool step(struct machine *machine)
{
    uint8_t byte = *machine->in++;
    enum instruction instruction = byte > OPERAND_BITS ? byte & ~OPERAND_BITS : byte;
    uint64_t operand = byte & OPERAND_BITS;
    switch (instruction) {
    case ADVANCE_LOC1:
    case ADVANCE_LOC2:
    case ADVANCE_LOC4:
        operand = read_fixed(machine, (size_t)1 << (instruction - ADVANCE_LOC1));
        /* fall through */
    case ADVANCE_LOC:
        machine->location += operand * machine->code_factor;
        return true;
    case OFFSET_EXTENDED:
    case OFFSET_EXTENDED_SF:
    case VAL_OFFSET:
    case VAL_OFFSET_SF:
    case REGISTER:
    case EXPRESSION:
    case VAL_EXPRESSION:
    case UNDEFINED:
    case SAME_VALUE:
        operand = read_unsigned(machine);
        /* fall through */
    case OFFSET:
        set_rule(machine, operand, read_rule(machine, instruction));
        return true;
    case RESTORE_EXTENDED:
    case RESTORE:
        restore_rule(machine, instruction == RESTORE ? operand : read_unsigned(machine));
        return true;
    case DEF_CFA:
    case DEF_CFA_SF:
    case DEF_CFA_REGISTER:
    case DEF_CFA_OFFSET:
    case DEF_CFA_OFFSET_SF:
    case DEF_CFA_EXPRESSION:
        machine->now.frame_address = read_frame_address(machine, instruction);
        return true;
    case REMEMBER_STATE:
        if (machine->remembered_count == MOST_REMEMBERED)
            return false;
        machine->remembered[machine->remembered_count++] = machine->now;
        return true;
    case RESTORE_STATE:
        if (machine->remembered_count == 0)
            return false;
        machine->now = machine->remembered[--machine->remembered_count];
        return true;
    case GNU_ARGS_SIZE:
        read_unsigned(machine);
        return true;
    case AARCH64_NEGATE_RA_STATE: /* signatures are always stripped */
    case NOP:
        return true;
    }
    return false;
}

static bool run(struct machine *machine)
{
    while (machine->in < machine->end && machine->location <= machine->target) {
        if (!step(machine))
            return false;
    }
    return true;
}

/* Goes to the field after an entry's length and id, and returns the id. */
static uint32_t open_entry(struct machine *machine, const uint8_t *entry)
{
    machine->in = entry;
    uint64_t length = read_fixed(machine, sizeof(uint32_t));
    machine->end = machine->in + length;
    return (uint32_t)read_fixed(machine, sizeof(uint32_t));
}

/* Reads the part that many functions share (the CIE). Sets the encoding of their addresses. */
static bool read_common(struct machine *machine, const uint8_t *entry, uint8_t *encoding)
{
    open_entry(machine, entry);
    uint8_t version = *machine->in++;
    const char *letter = (const char *)machine->in;
    if ((version != 1 && version != 3) || *letter != 'z')
        return false;
    machine->in += strlen(letter) + 1;
    machine->code_factor = read_unsigned(machine);
    machine->data_factor = (int64_t)read_varint(machine, true);
    if (register_of(read_unsigned(machine)) != VT_RETURN_ADDRESS)
        return false;
    uint64_t length = read_unsigned(machine);
    const uint8_t *instructions = machine->in + length;
    for (letter++; *letter != '\0'; letter++) {
        if (*letter == 'R')
            *encoding = *machine->in++;
        else if (*letter == 'L')
            machine->in++;
        else if (*letter == 'P')
            skip_pointer(machine, *machine->in++);
        else if (*letter == 'S')
            machine->now.returns_from_signal = true;
    }
    machine->in = instructions;
    return run(machine);
}

bool vt_frame_rules_at(uintptr_t address, struct vt_frame_rules *rules)
{
    struct table_bases bases;
    const uint8_t *entry = find_description(address, &bases);
    if (entry == NULL)
        return false;
    struct machine machine = {.location = (uintptr_t)bases.function,
                              .target = address,
                              .now.frame_address.how = VT_RULE_UNKNOWN};
    uint8_t encoding = 0;
    if (!read_common(&machine, entry + sizeof(uint32_t) - open_entry(&machine, entry), &encoding))
        return false;
    machine.initial = machine.now;
    open_entry(&machine, entry);
    skip_pointer(&machine, encoding); /* the function's start */
    skip_pointer(&machine, encoding); /* its length */
    uint64_t length = read_unsigned(&machine);
    machine.in += length;
    if (!run(&machine))
        return false;
    *rules = machine.now;
    return true;
}

const uint8_t *vt_function_start(uintptr_t address)
{
    struct table_bases bases;
    return find_description(address, &bases) != NULL ? bases.function : NULL;
}
