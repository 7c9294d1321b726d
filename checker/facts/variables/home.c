#include "checker/facts/variables/home.h"

#include "checker/engine/cut_short.h"
#include "checker/engine/lock.h"
#include "checker/facts/access/access.h"
#include "checker/facts/variables/statement.h"
#include "util/hash.h"
#include "util/modules.h"
#include "util/symbols.h"

#include <inttypes.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    CACHE_BITS = 8,
    WAYS = 8,              /* a call may name six arrays and two buffers */
    FRAMES_FOR_STATICS = 3 /* whose source files are searched for a declaration */
};

/* The answer for all addresses in `reach`, when asked with the same `asker`. */
struct answer {
    uint64_t asker;
    struct checker_span reach;
    unsigned long long loads; /* if not 0, it holds only until another library is loaded */
    struct checker_home home;
};

static struct answer answers[1 << CACHE_BITS][WAYS];

static bool has(struct checker_span span, int64_t address)
{
    return address >= span.low && address < span.high;
}

static bool value_of(const struct checker_return *frame, int base, int64_t *value)
{
    if (base != CHECKER_FROM_CFA && base != CHECKER_STACK_POINTER)
        return checker_frame_register(frame, base, value);
    *value = (intptr_t)(frame[base == CHECKER_FROM_CFA].slot + 1);
    return true;
}

static bool span_of(const struct checker_return *frame, const struct checker_local *local,
                    struct checker_span *span)
{
    if (!value_of(frame, local->base, &span->low))
        return false;
    span->low += local->offset;
    span->high = span->low + local->shape->size;
    return true;
}

/* Variables in scope that overlap, as by EQUIVALENCE, tell nothing. An optimiser may merge the
 * calls of several scopes into one, so there the same goes for those that seem out of scope. */
static void look_in_frame(const struct checker_return *frame, int64_t address,
                          struct answer *answer)
{
    const checker_locals *locals = checker_dwarf_locals(frame->address);
    struct checker_home whole = {.kind = CHECKER_IN_FRAME,
                                 .span = {(intptr_t)(frame[0].slot + 1), (intptr_t)frame[1].slot},
                                 .frame = frame};
    answer->home = whole;
    answer->loads = 0;
    answer->home.is_unnamed = true;
    answer->reach = locals->count > 0 ? (struct checker_span){address, address + 1} : whole.span;
    for (size_t i = 0; i < locals->count && answer->home.kind == CHECKER_IN_FRAME; i++) {
        const struct checker_local *local = &locals->items[i];
        struct checker_span span;
        if (local->points || !span_of(frame, local, &span) || !has(span, address))
            continue;
        answer->home.is_unnamed = false;
        if (local->in_scope)
            answer->home =
                (struct checker_home){CHECKER_IN_LOCAL, span, local->name, local, frame, false};
    }
    const struct checker_span own = answer->home.span;
    for (size_t i = 0; i < locals->count && answer->home.kind == CHECKER_IN_LOCAL; i++) {
        const struct checker_local *local = &locals->items[i];
        struct checker_span span;
        if (local != answer->home.local && (local->in_scope || local->is_optimised) &&
            !local->points && span_of(frame, local, &span) && span.low < own.high &&
            span.high > own.low) {
            answer->home = whole;
            return;
        }
    }
    if (answer->home.kind == CHECKER_IN_LOCAL)
        answer->reach = own;
}

struct gap {
    int64_t address;
    struct checker_span span;
    bool is_in_module;
};

static int narrow_gap(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct gap *gap = context;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        int64_t low = (int64_t)(module->dlpi_addr + segment->p_vaddr);
        int64_t high = low + (int64_t)segment->p_memsz;
        if (segment->p_type != PT_LOAD)
            continue;
        gap->is_in_module |= has((struct checker_span){low, high}, gap->address);
        if (high <= gap->address && high > gap->span.low)
            gap->span.low = high;
        if (low > gap->address && low < gap->span.high)
            gap->span.high = low;
    }
    return gap->is_in_module;
}

static int read_loads(struct dl_phdr_info *module, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = module->dlpi_adds;
    return 1;
}

static unsigned long long count_loads(void)
{
    unsigned long long loads = 0;
    dl_iterate_phdr(read_loads, &loads);
    return loads;
}

/* A library may come to lie in any gap, but not below the end of the main heap. */
static void look_in_modules(int64_t address, struct answer *answer)
{
    struct gap gap = {address, {INT64_MIN, INT64_MAX}, false};
    unsigned long long loads = count_loads();
    int64_t heap_end = (intptr_t)sbrk(0);
    dl_iterate_phdr(narrow_gap, &gap);
    bool is_in_heap = address < heap_end && has(gap.span, heap_end);
    if (is_in_heap)
        gap.span.high = heap_end;
    answer->loads = gap.is_in_module || is_in_heap ? 0 : loads;
    answer->home = (struct checker_home){.kind = CHECKER_HOME_UNKNOWN};
    answer->reach = gap.span;
    if (!gap.is_in_module)
        return;
    struct checker_static variable = checker_dwarf_static(checker_pointer(address));
    answer->reach = (struct checker_span){(int64_t)variable.start, (int64_t)variable.end};
    if (variable.name)
        answer->home =
            (struct checker_home){CHECKER_IN_STATIC, answer->reach, .name = variable.name};
}

static const struct checker_return *frame_holding(const struct checker_frames *frames,
                                                  int64_t address)
{
    for (int i = 0; frames && i + 1 < frames->count; i++) {
        const struct checker_return *frame = &frames->items[i];
        if (address >= (intptr_t)(frame[0].slot + 1) && address < (intptr_t)frame[1].slot)
            return frame;
    }
    return NULL;
}

bool checker_return_is_covered(const void *caller, const struct checker_return *frame)
{
    return frame_holding(checker_frames_of(caller), (intptr_t)frame->slot) != NULL;
}

static struct answer *ways_of(uint64_t asker)
{
    return answers[asker * VT_HASH_MULTIPLIER >> (64 - CACHE_BITS)];
}

void checker_home_find(const void *caller, int64_t address, struct checker_home *home)
{
    assert(checker_is_locked());
    /* To learn that an address is in no heap block takes longest, and a variable never is. */
    const struct answer *latest = ways_of(vt_code_key(caller));
    if (latest->home.kind == CHECKER_IN_STATIC && latest->asker == vt_code_key(caller) &&
        latest->loads == 0 && has(latest->reach, address)) {
        *home = latest->home;
        return;
    }
    struct checker_heap_block block;
    if (checker_heap && checker_heap->find((uintptr_t)address, &block)) {
        *home = (struct checker_home){
            CHECKER_ON_HEAP, .span = {(int64_t)block.start, (int64_t)(block.start + block.size)}};
        return;
    }
    const struct checker_return *frame = address > (intptr_t)__builtin_frame_address(0)
                                             ? frame_holding(checker_frames_of(caller), address)
                                             : NULL;
    uint64_t asker = vt_code_key(frame ? (const void *)frame : caller);
    struct answer *ways = ways_of(asker);
    int way = 0;
    while (way < WAYS - 1 && !(ways[way].asker == asker && has(ways[way].reach, address)))
        way++;
    const struct answer *answer = &ways[way];
    if (VT_LIKELY(answer->asker == asker && has(answer->reach, address) &&
                  (answer->loads == 0 || answer->loads == count_loads()))) {
        *home = answer->home;
        return;
    }
    memmove(ways + 1, ways, (size_t)way * sizeof *ways);
    ways->asker = asker;
    if (frame)
        look_in_frame(frame, address, ways);
    else
        look_in_modules(address, ways);
    *home = ways->home;
}

struct confirmation {
    struct checker_heap_block block;
    bool is_bypassed;
    enum checker_block_state state;
};

static void ask_allocator(void *context)
{
    struct confirmation *confirmation = context;
    confirmation->state = checker_heap->confirm(confirmation->block, confirmation->is_bypassed);
}

/* Where blocks come and go unseen, the allocator's word holds only for the start of one. */
static bool confirm_block(struct checker_home *home, int64_t address)
{
    struct confirmation confirmation = {
        {(uintptr_t)home->span.low, (size_t)(home->span.high - home->span.low)},
        checker_allocator_is_bypassed(),
        CHECKER_BLOCK_IN_DOUBT};
    void *fault = NULL;
    if (!checker_access_try(ask_allocator, &confirmation, &fault) ||
        confirmation.state == CHECKER_BLOCK_IN_DOUBT ||
        !checker_heap->find(confirmation.block.start, &confirmation.block))
        return false;
    home->span.high = home->span.low + (int64_t)confirmation.block.size;
    if (address == home->span.low || !confirmation.is_bypassed)
        return true;
    if (confirmation.state == CHECKER_BLOCK_AS_KNOWN)
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_MEMORY_OUT_OF_BOUNDS),
                          "a library frees blocks unseen, so an overrun from the middle of a block "
                          "was not certain");
    return false;
}

/* A variable is in the way of temporaries only from its first use on. */
static bool holds_its_place(const struct checker_local *local, const struct checker_return *frame)
{
    return !local->may_share ||
           (local->is_declared && !checker_statement_effects(frame->address)->may_store);
}

bool checker_home_confirm(struct checker_home *home, int64_t address)
{
    if (home->kind == CHECKER_ON_HEAP)
        return confirm_block(home, address);
    if (home->kind == CHECKER_IN_STATIC) { /* its library may have been unloaded */
        struct checker_static variable = checker_dwarf_static(checker_pointer(home->span.low));
        return variable.name && (int64_t)variable.end == home->span.high;
    }
    return home->kind == CHECKER_IN_FRAME || holds_its_place(home->local, home->frame);
}

void checker_home_print(const struct checker_home *home, struct checker_text *text)
{
    int64_t size = home->span.high - home->span.low;
    if (home->kind == CHECKER_IN_FRAME) {
        checker_text_printf(text, "the stack frame that it starts in");
        return;
    }
    if (home->kind == CHECKER_ON_HEAP) {
        checker_text_printf(text, "a heap block");
    } else {
        char *plain = vt_demangle(home->name);
        const char *name = plain ? plain : home->name;
        checker_text_printf(text, "the variable ");
        checker_text_append_plain(text, name, strcspn(name, ".@")); /* x.0 is a static x */
        free(plain);
    }
    checker_text_printf(text, " of %" PRId64 " byte%s", size, checker_plural((uint64_t)size));
}

static bool points_into(const struct checker_return *frame, const struct checker_local *local,
                        const struct checker_home *home, int64_t address, int64_t *target)
{
    if (!local->points || local->shape->size == 0 || !value_of(frame, local->base, target))
        return false;
    *target += local->offset;
    if (!local->in_register) {
        if (*target <= (intptr_t)frame[0].slot || *target >= (intptr_t)frame[1].slot)
            return false;
        memcpy(target, checker_pointer(*target), sizeof *target);
    }
    return *target == address ||
           (home->kind == CHECKER_ON_HEAP && *target >= home->span.low && *target < address);
}

/* Pointers of different types into the same memory tell nothing. */
static bool find_pointer(const struct checker_return *frame, const struct checker_home *home,
                         int64_t address, struct checker_declaration *declaration)
{
    const checker_locals *locals = checker_dwarf_locals(frame->address);
    for (size_t i = 0; i < locals->count; i++) {
        const struct checker_local *local = &locals->items[i];
        int64_t target = 0;
        if (!points_into(frame, local, home, address, &target))
            continue;
        if (declaration->shape && declaration->shape != local->shape)
            return false;
        if (!declaration->shape || target > declaration->start)
            *declaration =
                (struct checker_declaration){local->name, local->shape, target, local, frame};
    }
    return declaration->shape != NULL;
}

bool checker_home_declaration(const void *caller, const struct checker_home *home, int64_t address,
                              struct checker_declaration *declaration)
{
    *declaration =
        (struct checker_declaration){home->name, NULL, home->span.low, home->local, home->frame};
    if (home->kind == CHECKER_IN_LOCAL) {
        declaration->shape = home->local->shape;
        return true;
    }
    const struct checker_frames *frames = checker_frames_of(caller);
    if (!frames || frames->count < 2)
        return false;
    const struct checker_static variable = {home->name, (uintptr_t)home->span.low,
                                            (uintptr_t)home->span.high};
    for (int i = 0; home->kind == CHECKER_IN_STATIC && i < FRAMES_FOR_STATICS &&
                    i < frames->count && !declaration->shape;
         i++)
        declaration->shape = checker_dwarf_static_shape(frames->items[i].address, &variable);
    return declaration->shape || find_pointer(frames->items, home, address, declaration);
}

/* That is a vector's second word, in libstdc++ and in libc++. */
int64_t checker_declaration_end(const struct checker_declaration *declaration,
                                const struct checker_home *home)
{
    const struct checker_local *local = declaration->local;
    int64_t place = 0, end = 0;
    if (!local->is_container || local->in_register ||
        !value_of(declaration->frame, local->base, &place))
        return home->span.high;
    memcpy(&end, checker_pointer(place + local->offset + (int64_t)sizeof(void *)), sizeof end);
    return end > declaration->start && end < home->span.high ? end : home->span.high;
}

/* A pointer that the statement does not use may be left over from a block that has been freed. */
static bool is_used(const struct checker_local *pointer, const struct checker_return *frame)
{
    const struct checker_effects *effects = checker_statement_effects(frame->address);
    if (pointer->in_register)
        return pointer->base >= 0 && effects->registers >> pointer->base & 1;
    int64_t base = 0, frame_pointer = 0;
    if (!value_of(frame, pointer->base, &base) ||
        !value_of(frame, CHECKER_FRAME_POINTER, &frame_pointer))
        return false;
    for (int i = 0; i < effects->operand_count; i++) {
        if (frame_pointer + effects->operands[i] == base + pointer->offset)
            return true;
    }
    return false;
}

bool checker_declaration_confirm(const struct checker_declaration *declaration)
{
    const struct checker_local *local = declaration->local;
    if (!local)
        return true;
    if (!local->points)
        return holds_its_place(local, declaration->frame);
    return local->is_container ? local->is_declared : is_used(local, declaration->frame);
}
