#include "collector/core/callpath/unwind.h"

#include "collector/core/callpath/walker.h"
#include "collector/core/streams/lock.h"
#include "util/modules.h"

#include <errno.h>
#include <fnmatch.h>
#include <link.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    KNOWN_CODE_BITS = 12,
    SMALLEST_PAGE = 4096,
    START_UP_FRAMES = 6 /* at most, between the entry point or a thread's start and the program */
};

const void *vt_unwind_backend;

/* The calling thread's. */
struct own_stack {
    uintptr_t readable_page;
    bool is_at_entry_point; /* of the program or a thread; nothing has called that */
    struct vt_walk *walk;
};

/* The kernel compares the word with another, and at worst waits for no time at all. */
static bool is_readable(uintptr_t address)
{
    enum {
        UNLIKELY_VALUE = 0x5ad1ce55
    };
    return syscall(SYS_futex, address & ~(sizeof(int) - 1), FUTEX_WAIT_PRIVATE, UNLIKELY_VALUE,
                   &(struct timespec){0}) == 0 ||
           errno != EFAULT;
}

/* NOLINTBEGIN(performance-no-int-to-ptr): a stack holds addresses as integers */

/* The word above a fiber's outermost frame can be anything. */
__attribute__((no_sanitize("address"))) static bool follows_call(uintptr_t address)
{
    enum {
        LOOKED_AT = 8
    };
    if (!is_readable(address - LOOKED_AT))
        return false;
    const uint8_t *end = (const uint8_t *)address;
#ifdef __x86_64__
    bool found = end[-5] == 0xe8;
    for (int length = 2; length < LOOKED_AT; length++) /* indirect, in any addressing mode */
        found |= end[-length] == 0xff && (end[1 - length] & 0x38) == 0x10;
    return found;
#else
    uint32_t last;
    memcpy(&last, end - sizeof last, sizeof last);
    return (last & 0xfc000000) == 0x94000000 || (last & 0xfefff000) == 0xd63f0000;
#endif
}

static int owner_of(uintptr_t address)
{
    struct vt_module module = vt_module_at((const void *)address);
    if (module.name == NULL)
        return VT_OWNER_NOBODY;
    const char *name = basename(module.name);
    if (fnmatch("@(libc|libpthread|ld-linux*).so.*", name, FNM_EXTMATCH) == 0)
        return VT_OWNER_C_LIBRARY;
    bool is_backend =
        *name != '\0' && (uintptr_t)vt_unwind_backend - module.start < module.end - module.start;
    return is_backend || fnmatch("libVT?(core|mc|fs|im|cs).so*", name, FNM_EXTMATCH) == 0
               ? VT_OWNER_VERITRACE
               : VT_OWNER_PROGRAM;
}

struct code_reading {
    uintptr_t address;
    struct vt_code *code;
};

/* Runs inside dl_iterate_phdr(), during which no module is unmapped. The address may be that of
 * another thread, which has since gone on to unload its code. */
static int read_code(struct dl_phdr_info *unused, size_t size, void *argument)
{
    (void)unused;
    (void)size;
    const struct code_reading *reading = argument;
    reading->code->follows_call = follows_call(reading->address);
    reading->code->has_rules = vt_frame_rules_at(reading->address - 1, &reading->code->rules);
    return 1;
}

struct vt_code vt_code_before(uintptr_t address)
{
    static struct vt_code known[1 << KNOWN_CODE_BITS];
    uint64_t key = vt_code_key((const void *)address);
    struct vt_code *entry = &known[key * VT_HASH_MULTIPLIER >> (64 - KNOWN_CODE_BITS)];
    vt_lock();
    struct vt_code code = *entry;
    vt_unlock();
    if (code.key == key)
        return code;
    code = (struct vt_code){.key = key, .owner = owner_of(address - 1)};
    if (code.owner != VT_OWNER_NOBODY)
        dl_iterate_phdr(read_code, &(struct code_reading){address, &code});
    vt_lock();
    *entry = code;
    vt_unlock();
    return code;
}

__attribute__((no_sanitize("address"))) static bool read_own(void *context, uintptr_t address,
                                                             uintptr_t *word)
{
    struct own_stack *stack = context;
    struct vt_walk *walk = stack->walk;
    uintptr_t page = address / SMALLEST_PAGE;
    if (walk->word_count == VT_MOST_WORDS ||
        (page != stack->readable_page && !is_readable(address)))
        return false;
    stack->readable_page = page;
    *word = *(const uintptr_t *)address;
    walk->words[walk->word_count++] = (struct vt_word){(const uintptr_t *)address, *word};
    return true;
}

static bool load(struct vt_walker *walker, struct vt_held *held)
{
    if (held->state == VT_HELD_STORED && held->value % sizeof(uintptr_t) == 0 &&
        walker->read(walker->context, held->value, &held->value))
        held->state = VT_HELD_KNOWN;
    return held->state == VT_HELD_KNOWN;
}

static struct vt_held apply(struct vt_walker *walker, struct vt_rule rule, struct vt_held same)
{
    if (rule.how == VT_RULE_SAME)
        return same;
    struct vt_held *base = &walker->registers[rule.base];
    if ((rule.how != VT_RULE_IS && rule.how != VT_RULE_STORED_AT) || !load(walker, base))
        return (struct vt_held){VT_HELD_LOST, 0};
    return (struct vt_held){rule.how == VT_RULE_IS ? VT_HELD_KNOWN : VT_HELD_STORED,
                            base->value + (uintptr_t)(intptr_t)rule.offset};
}

static uintptr_t without_signature(uintptr_t address)
{
#ifdef __aarch64__
    register uintptr_t link __asm__("x30") = address;
    __asm__("hint 7" : "+r"(link)); /* xpaclri */
    return link;
#else
    return address;
#endif
}

bool vt_walker_step(struct vt_walker *walker, const struct vt_frame_rules *rules,
                    uintptr_t *address)
{
    struct vt_held *registers = walker->registers;
    struct vt_held *frame = &registers[VT_FRAME_ADDRESS];
    *frame = apply(walker, rules->frame_address, (struct vt_held){VT_HELD_LOST, 0});
    if (!load(walker, frame))
        return false;
    struct vt_held callers[VT_SAVED_REGISTERS];
    for (int i = 0; i < VT_SAVED_REGISTERS; i++)
        callers[i] = apply(walker, rules->saved[i], registers[i]);
    memcpy(registers, callers, sizeof callers);
    registers[VT_STACK_POINTER] = *frame;
    if (!load(walker, &registers[VT_RETURN_ADDRESS]))
        return false;
    *address = without_signature(registers[VT_RETURN_ADDRESS].value);
    registers[VT_RETURN_ADDRESS].state = VT_HELD_LOST;
    return true;
}

/* A path ends at a signal handler. The thread may have been stopped anywhere, even in malloc(), so
 * to look up the names of ever new places there would not be safe. */
static enum vt_path_end collect(struct vt_walker *walker, uintptr_t address, const void *caller,
                                int wanted)
{
    struct own_stack *stack = walker->context;
    struct vt_walk *walk = stack->walk;
    struct vt_code code = vt_code_before(address);
    for (int left = wanted + VT_SPARE_FRAMES - START_UP_FRAMES; left > 0; left--) {
        stack->is_at_entry_point =
            code.has_rules && code.rules.saved[VT_RETURN_ADDRESS].how == VT_RULE_UNDEFINED;
        if (stack->is_at_entry_point)
            return VT_PATH_WHOLE;
        if (!code.has_rules || walk->count == wanted ||
            !vt_walker_step(walker, &code.rules, &address))
            return VT_PATH_CUT;
        if (address == 0)
            return VT_PATH_WHOLE;
        code = vt_code_before(address);
        bool is_first = walk->count == 0 && address == (uintptr_t)caller;
        if (code.has_rules && code.rules.returns_from_signal)
            return VT_PATH_IN_SIGNAL;
        if (!code.follows_call && !is_first) /* makecontext() begins a stack so */
            return code.owner == VT_OWNER_C_LIBRARY ? VT_PATH_WHOLE : VT_PATH_CUT;
        if (is_first || (walk->count > 0 && code.owner != VT_OWNER_VERITRACE))
            walk->returns[walk->count++] = (const void *)address;
    }
    return VT_PATH_CUT;
}

/* NOLINTEND(performance-no-int-to-ptr) */

bool vt_is_in_c_library(const void *address)
{
    return vt_code_before((uintptr_t)address).owner == VT_OWNER_C_LIBRARY;
}

bool vt_is_in_veritrace(const void *address)
{
    return vt_code_before((uintptr_t)address).owner == VT_OWNER_VERITRACE;
}

void vt_walk_drop_start_up(struct vt_walk *walk)
{
    if (walk->count > 1)
        walk->count--;
    while (walk->count > 1 && vt_is_in_c_library(walk->returns[walk->count - 1]))
        walk->count--;
}

void vt_walk_select(struct vt_walk *walk, struct vt_levels levels)
{
    int wanted = levels.skip + levels.depth;
    if (walk->count >= wanted && !vt_levels_are_whole(levels))
        walk->end = VT_PATH_WHOLE;
    else if (walk->count > wanted)
        walk->end = VT_PATH_CUT;
    walk->count = walk->count > wanted ? levels.depth : walk->count - levels.skip;
    if (walk->count < 0)
        walk->count = 0;
    memmove(walk->returns, walk->returns + levels.skip, (size_t)walk->count * sizeof(void *));
}

void vt_unwind(struct vt_start start, const uintptr_t registers[VT_SAVED_REGISTERS],
               const void *caller, struct vt_levels levels, struct vt_walk *walk)
{
    struct own_stack stack = {.readable_page = UINTPTR_MAX, .walk = walk};
    struct vt_walker walker = {.registers[VT_STACK_POINTER] = {VT_HELD_KNOWN, start.stack_pointer},
                               .read = read_own,
                               .context = &stack};
    for (int i = 0; i < VT_SAVED_REGISTERS; i++)
        walker.registers[i] = (struct vt_held){VT_HELD_STORED, (uintptr_t)&registers[i]};
    walk->count = walk->word_count = 0;
    bool is_whole = vt_levels_are_whole(levels);
    walk->end = collect(&walker, start.instruction, caller,
                        levels.skip + levels.depth + (is_whole ? START_UP_FRAMES : 0));
    if (walk->count == 0) {
        walk->returns[walk->count++] = caller;
        walk->end = walk->end == VT_PATH_WHOLE ? VT_PATH_CUT : walk->end;
    }
    if (is_whole && stack.is_at_entry_point)
        vt_walk_drop_start_up(walk);
    vt_walk_select(walk, levels);
}
