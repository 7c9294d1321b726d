#include "collector/core/callpath/thread_image.h"

#include "collector/core/callpath/walker.h"
#include "util/modules.h"

#include <string.h>
#include <unistd.h>

/* NOLINTBEGIN(performance-no-int-to-ptr): a stack holds addresses as integers */

static bool read_word(void *context, uintptr_t address, uintptr_t *word)
{
    const struct vt_thread_image *image = context;
    uintptr_t offset = address - image->start.stack_pointer;
    if (offset >= image->stack_size || image->stack_size - offset < sizeof *word)
        return image->memory >= 0 &&
               pread(image->memory, word, sizeof *word, (off_t)address) == sizeof *word;
    memcpy(word, (const char *)image->stack + offset, sizeof *word);
    return true;
}

static uintptr_t own_address(const struct vt_thread_image *image, uintptr_t address)
{
    return image->own_address ? image->own_address(address, image->context) : address;
}

#ifdef __x86_64__
/* What the function's first `sub $size, %rsp` takes, or 0. */
static uintptr_t fixed_frame_size(const uint8_t *function, uintptr_t end)
{
    enum {
        LONGEST_PROLOGUE = 48
    };
    for (const uint8_t *at = function; at < function + LONGEST_PROLOGUE && (uintptr_t)at + 7 <= end;
         at++) {
        int32_t size = at[3];
        if (memcmp(at, "\x48\x81\xec", 3) == 0)
            memcpy(&size, at + 3, sizeof size);
        else if (memcmp(at, "\x48\x83\xec", 3) != 0)
            continue;
        return size > 0 ? (uintptr_t)size : 0;
    }
    return 0;
}

/* What the call before `address` leads to: a function of the same module, or else NULL. */
static const uint8_t *callee_before(uintptr_t address)
{
    const uint8_t *end = (const uint8_t *)address;
    int32_t distance;
    memcpy(&distance, end - sizeof distance, sizeof distance);
    const uint8_t *target = end + distance;
    bool is_direct = end[-5] == 0xe8 && vt_function_start((uintptr_t)target) == target;
    return is_direct && memmem(target, 8, "\xff\x25", 2) == NULL ? target : NULL; /* not the PLT */
}

/* For a function that needs its frame pointer, when no callee has saved that. It points just below
 * the return address. Arrays of variable size hold stale ones, so further up than the fixed part of
 * the frame, only a direct call of this very function counts. */
static void find_frame_pointer(struct vt_walker *walker, uintptr_t address)
{
    enum {
        ALIGNMENT = 16,
        NEAR = 128, /* for saved registers and arguments */
        FURTHEST = 1 << 18
    };
    const uint8_t *function = vt_function_start(address - 1);
    if (function == NULL)
        return;
    struct vt_held *found = &walker->registers[VT_FRAME_POINTER];
    uintptr_t lowest =
        walker->registers[VT_STACK_POINTER].value + fixed_frame_size(function, address);
    lowest += -lowest % ALIGNMENT;
    uintptr_t word;
    for (uintptr_t at = lowest;
         at < lowest + FURTHEST && read_word(walker->context, at + sizeof word, &word);
         at += ALIGNMENT) {
        word = own_address(walker->context, word);
        if (word == 0 || !vt_code_before(word).follows_call)
            continue;
        const uint8_t *callee = callee_before(word);
        if (callee == function ||
            (callee == NULL && at < lowest + NEAR && found->state == VT_HELD_LOST))
            *found = (struct vt_held){VT_HELD_KNOWN, at};
        if (callee == function)
            return;
    }
}
#else
static void find_frame_pointer(struct vt_walker *walker, uintptr_t address)
{
    (void)walker;
    (void)address;
}
#endif

static bool is_in_backend(uintptr_t address)
{
    struct vt_module module = vt_module_at((const char *)address - 1);
    return (uintptr_t)vt_unwind_backend - module.start < module.end - module.start;
}

bool vt_unwind_image(const struct vt_thread_image *image, int depth, struct vt_walk *walk)
{
    struct vt_walker walker = {
        .registers[VT_STACK_POINTER] = {VT_HELD_KNOWN, image->start.stack_pointer},
        .read = read_word,
        .context = (void *)image};
    for (int i = 0; image->has_registers && i < VT_SAVED_REGISTERS; i++)
        walker.registers[i] = (struct vt_held){VT_HELD_KNOWN, image->registers[i]};
    walk->count = walk->word_count = 0;
    walk->end = VT_PATH_CUT;
    bool is_in_mpi = false;
    bool in_backend = false; /* since the last frame that was not ours */
    uintptr_t address = own_address(image, image->start.instruction + 1);
    for (int step = 0; address != 0 && step < depth + VT_SPARE_FRAMES; step++) {
        struct vt_code code = vt_code_before(address);
        if (code.has_rules && code.rules.returns_from_signal) {
            walk->end = VT_PATH_IN_SIGNAL;
            break;
        }
        if (step > 0 && !code.follows_call)
            break;
        if (code.owner != VT_OWNER_VERITRACE) {
            walk->returns[walk->count++] = (const void *)address;
            in_backend = false;
        } else if (!in_backend && is_in_backend(address)) {
            in_backend = true;
            is_in_mpi = !is_in_mpi; /* the program's callbacks run through the back end too */
        }
        if (!code.has_rules)
            break;
        if (code.rules.saved[VT_RETURN_ADDRESS].how == VT_RULE_UNDEFINED) {
            walk->end = VT_PATH_WHOLE;
            vt_walk_drop_start_up(walk);
            break;
        }
        if (code.rules.frame_address.base == VT_FRAME_POINTER &&
            walker.registers[VT_FRAME_POINTER].state == VT_HELD_LOST)
            find_frame_pointer(&walker, address);
        if (!vt_walker_step(&walker, &code.rules, &address))
            break;
        address = own_address(image, address);
    }
    if (walk->count > depth) {
        walk->count = depth;
        walk->end = VT_PATH_CUT;
    }
    return is_in_mpi;
}

/* NOLINTEND(performance-no-int-to-ptr) */
