/* How to get from a frame to its caller's, read from the exception tables (.eh_frame). Those are
 * there in optimised and in stripped code, and need no frame pointer. */
#ifndef VT_COLLECTOR_CORE_CALLPATH_FRAME_RULES_H
#define VT_COLLECTOR_CORE_CALLPATH_FRAME_RULES_H

#include <stdbool.h>
#include <stdint.h>

/* The registers that frames are found by at a call. Compilers use no others there. */
enum vt_register {
    VT_FRAME_POINTER,
    VT_BASE_POINTER, /* rbx on x86-64, for realigned frames and for collector/interpose/ */
    VT_RETURN_ADDRESS,
    VT_SAVED_REGISTERS,
    VT_STACK_POINTER = VT_SAVED_REGISTERS,
    VT_FRAME_ADDRESS, /* the caller's stack pointer, which DWARF calls the CFA */
    VT_OTHER_REGISTER
};

struct vt_rule {
    enum __attribute__((packed)) {
        VT_RULE_SAME,
        VT_RULE_UNDEFINED, /* of the return address: there is no caller */
        VT_RULE_UNKNOWN,
        VT_RULE_IS,       /* base + offset */
        VT_RULE_STORED_AT /* the word at base + offset */
    } how;
    uint8_t base; /* enum vt_register */
    int32_t offset;
};

struct vt_frame_rules {
    struct vt_rule frame_address;
    struct vt_rule saved[VT_SAVED_REGISTERS]; /* the values that the caller has in them */
    bool returns_from_signal;                 /* this is the code that a handler returns to */
};

/* The rules at the instruction that holds `address`. False if its code has no table. It may wait
 * for the dynamic loader. */
bool vt_frame_rules_at(uintptr_t address, struct vt_frame_rules *rules);

/* The start of the function that holds `address`, or NULL. */
const uint8_t *vt_function_start(uintptr_t address);

#endif
