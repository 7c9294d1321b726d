/* The steps of unwinding, which the calling thread and images of other threads have in common. */
#ifndef VT_COLLECTOR_CORE_CALLPATH_WALKER_H
#define VT_COLLECTOR_CORE_CALLPATH_WALKER_H

#include "collector/core/callpath/unwind.h"

/* What is known of the code that a return address leads to. */
struct vt_code {
    uint64_t key;
    enum __attribute__((packed)) {
        VT_OWNER_NOBODY, /* generated code, or no code at all */
        VT_OWNER_PROGRAM,
        VT_OWNER_C_LIBRARY,
        VT_OWNER_VERITRACE
    } owner;
    bool follows_call, has_rules;
    struct vt_frame_rules rules;
};

/* A register is read only if something depends on it, since the rest changes from call to call. */
struct vt_held {
    enum {
        VT_HELD_LOST,
        VT_HELD_STORED,
        VT_HELD_KNOWN
    } state;
    uintptr_t value; /* or where it is stored */
};

struct vt_walker {
    struct vt_held registers[VT_OTHER_REGISTER + 1];
    bool (*read)(void *context, uintptr_t address, uintptr_t *word);
    void *context;
};

/* `address` lies just after the instruction that counts. */
struct vt_code vt_code_before(uintptr_t address);

/* Goes to the caller's frame, and sets the address that it goes on at. */
bool vt_walker_step(struct vt_walker *walker, const struct vt_frame_rules *rules,
                    uintptr_t *address);

/* The entry point calls the C library, which calls main() or a thread's function. */
void vt_walk_drop_start_up(struct vt_walk *walk);

#endif
