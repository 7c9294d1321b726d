#include "util/variable_name.h"

#include "autoconfig.h"
#include "util/debug_file.h"
#include "util/own_stack.h"
#include "util/process_state.h"

#ifdef HAVE_LIBDW
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

enum {
    MOST_FRAMES = 8,
    REGISTERS = 32,
    DEEPEST_SCOPE = 32,
    DEEPEST_MEMBER = 2,
#ifdef __x86_64__
    STACK_POINTER = 7,
    PRESERVED = 1 << 3 | 1 << 6 | 0xf << 12 /* the registers that a call leaves as they are */
#else
    STACK_POINTER = 31,
    PRESERVED = 0x7ff << 19
#endif
};

enum fit {
    NO_FIT,
    POINTS_BELOW, /* to a heap block that reaches the address */
    HOLDS_IT      /* or points just there */
};

struct frame {
    uintptr_t code, registers[REGISTERS];
};

struct search {
    uintptr_t address, caller;
    struct frame frames[MOST_FRAMES + 1];
    int frame_count, memory;
    struct vt_variable best;
    int best_merit;

    /* Of the frame that is being searched. */
    const struct frame *frame;
    uintptr_t offset, frame_base;
    bool is_parameter;
};

/* The unwinder's CFA is the stack pointer of the frame that it stands at. */
static _Unwind_Reason_Code take_frame(struct _Unwind_Context *context, void *argument)
{
    struct search *search = argument;
    if (search->frame_count == 0 && _Unwind_GetIP(context) != search->caller)
        return _URC_NO_REASON;
    struct frame *frame = &search->frames[search->frame_count++];
    frame->code = _Unwind_GetIP(context);
    for (int i = 0; frame->code != 0 && i < REGISTERS; i++)
        frame->registers[i] = (unsigned)PRESERVED >> i & 1 ? _Unwind_GetGR(context, i) : 0;
    frame->registers[STACK_POINTER] = _Unwind_GetCFA(context);
    return search->frame_count <= MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* 0 where there is no memory: a pointer may not have been set yet. */
static uintptr_t word_at(const struct search *search, uintptr_t address)
{
    uintptr_t word = 0;
    return pread(search->memory, &word, sizeof word, (off_t)address) == sizeof word ? word : 0;
}

static void offer(struct search *search, enum fit fit, const char *name, uintptr_t start)
{
    int merit = 2 * !search->is_parameter + (int)fit;
    if (fit == NO_FIT || merit <= search->best_merit)
        return;
    search->best_merit = merit;
    search->best.offset = search->address - start;
    snprintf(search->best.name, sizeof search->best.name, "%s", name);
}

/* glibc keeps a block's size just below it. */
static void offer_pointer(struct search *search, const char *name, uintptr_t pointer)
{
    enum {
        ALIGNMENT = 16
    };
    uintptr_t distance = search->address - pointer;
    uintptr_t size =
        pointer % ALIGNMENT == 0 && pointer != 0 ? word_at(search, pointer - sizeof size) : 0;
    bool reaches = size % ALIGNMENT < ALIGNMENT / 2 && size < (uintptr_t)1 << 40 &&
                   distance + ALIGNMENT < size;
    offer(search, distance == 0 ? HOLDS_IT : reaches ? POINTS_BELOW : NO_FIT, name, pointer);
}

static const char *name_of(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, DW_AT_name, &attribute));
}

static bool type_of(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type) != NULL &&
           dwarf_peel_type(type, type) == 0;
}

static void look_at(struct search *search, const char *name, Dwarf_Die *type, uintptr_t place,
                    int depth);

static void look_at_members(struct search *search, const char *name, const char *separator,
                            Dwarf_Die *record, uintptr_t place, int depth)
{
    Dwarf_Die member, type;
    for (int end = dwarf_child(record, &member); !end && depth < DEEPEST_MEMBER;
         end = dwarf_siblingof(&member, &member)) {
        Dwarf_Attribute attribute;
        Dwarf_Word offset = 0;
        char path[sizeof search->best.name];
        if (dwarf_tag(&member) == DW_TAG_member && name_of(&member) != NULL &&
            type_of(&member, &type) &&
            dwarf_formudata(dwarf_attr(&member, DW_AT_data_member_location, &attribute), &offset) ==
                0 &&
            snprintf(path, sizeof path, "%s%s%s", name, separator, name_of(&member)) > 0)
            look_at(search, path, &type, place + offset, depth + 1);
    }
}

static bool is_record(Dwarf_Die *type)
{
    return dwarf_tag(type) == DW_TAG_structure_type || dwarf_tag(type) == DW_TAG_class_type;
}

static bool is_vector(Dwarf_Die *type)
{
    const char *name = name_of(type);
    return is_record(type) && name != NULL && strncmp(name, "vector<", strlen("vector<")) == 0;
}

static bool is_pointer(Dwarf_Die *type)
{
    return dwarf_tag(type) == DW_TAG_pointer_type || dwarf_tag(type) == DW_TAG_reference_type;
}

static void follow(struct search *search, const char *name, Dwarf_Die *type, uintptr_t pointer,
                   int depth)
{
    Dwarf_Die target;
    bool has_target = pointer != 0 && type_of(type, &target);
    if (has_target && is_vector(&target))
        look_at(search, name, &target, pointer, depth);
    else if (has_target && is_record(&target))
        look_at_members(search, name, dwarf_tag(type) == DW_TAG_pointer_type ? "->" : ".", &target,
                        pointer, depth);
    offer_pointer(search, name, pointer);
}

/* A std::vector and a Fortran array descriptor begin with the address of their data. */
static void look_at(struct search *search, const char *name, Dwarf_Die *type, uintptr_t place,
                    int depth)
{
    Dwarf_Word size = 0;
    if (is_vector(type) || dwarf_hasattr(type, DW_AT_data_location)) {
        offer_pointer(search, name, word_at(search, place));
    } else if (is_pointer(type)) {
        follow(search, name, type, word_at(search, place), depth);
    } else {
        if (is_record(type))
            look_at_members(search, name, ".", type, place, depth);
        bool holds = dwarf_aggregate_size(type, &size) == 0 ? search->address - place < size
                                                            : search->address == place;
        offer(search, holds ? HOLDS_IT : NO_FIT, name, place);
    }
}

/* Takes a register, and an address with or without a load after it. 0 if it is anything else. */
static uintptr_t evaluate(const struct search *search, Dwarf_Die *die, unsigned name,
                          bool *is_value)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *steps = NULL;
    size_t length = 0;
    if (dwarf_getlocation_addr(dwarf_attr(die, name, &attribute), search->offset, &steps, &length,
                               1) <= 0 ||
        length == 0)
        return 0;
    const struct frame *frame = search->frame;
    unsigned atom = steps->atom;
    uintptr_t result = 0;
    *is_value = atom - DW_OP_reg0 < REGISTERS;
    if (*is_value)
        result = frame->registers[atom - DW_OP_reg0];
    else if (atom - DW_OP_breg0 < REGISTERS && frame->registers[atom - DW_OP_breg0] != 0)
        result = frame->registers[atom - DW_OP_breg0] + steps->number;
    else if (atom == DW_OP_fbreg && search->frame_base != 0)
        result = search->frame_base + steps->number;
    else if (atom == DW_OP_call_frame_cfa)
        result = frame[1].registers[STACK_POINTER];
    else if (atom == DW_OP_addr)
        result = steps->number + (frame->code - 1 - search->offset);
    if (length == 2 && steps[1].atom == DW_OP_deref)
        return word_at(search, result);
    *is_value |= length == 2 && steps[1].atom == DW_OP_stack_value;
    return length == 1 || (length == 2 && *is_value) ? result : 0;
}

/* Inner scopes come first. */
static void search_scope(struct search *search, Dwarf_Die *scope, int depth)
{
    Dwarf_Die die, type;
    for (int end = dwarf_child(scope, &die); !end && depth < DEEPEST_SCOPE;
         end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_module || tag == DW_TAG_namespace || tag == DW_TAG_common_block ||
            ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
             dwarf_haspc(&die, search->offset) > 0))
            search_scope(search, &die, depth + 1);
    }
    for (int end = dwarf_child(scope, &die); !end; end = dwarf_siblingof(&die, &die)) {
        bool is_value = false;
        search->is_parameter = dwarf_tag(&die) == DW_TAG_formal_parameter;
        uintptr_t place = search->is_parameter || dwarf_tag(&die) == DW_TAG_variable
                              ? evaluate(search, &die, DW_AT_location, &is_value)
                              : 0;
        if (place == 0 || name_of(&die) == NULL || !type_of(&die, &type))
            continue;
        if (!is_value)
            look_at(search, name_of(&die), &type, place, 0);
        else if (is_pointer(&type))
            follow(search, name_of(&die), &type, place, 0);
    }
}

static void search_frame(struct vt_debug_file *file, uintptr_t offset, void *context)
{
    struct search *search = context;
    Dwarf_Die unit, function;
    if (!vt_debug_file_function(file, offset, &unit, &function))
        return;
    search->offset = offset;
    search->frame_base = evaluate(search, &function, DW_AT_frame_base, &(bool){false});
    search_scope(search, &function, 0);
    search_scope(search, &unit, 0);
}

static void search_symbols(struct vt_debug_file *file, uintptr_t offset, void *context)
{
    struct search *search = context;
    uintptr_t start = 0, end = 0;
    const char *symbol = vt_debug_file_object(file, offset, &start, &end);
    search->is_parameter = false;
    if (symbol != NULL)
        offer(search, HOLDS_IT, symbol, search->address - (offset - start));
}

static void search_all(void *context)
{
    struct search *search = context;
    _Unwind_Backtrace(take_frame, search);
    search->memory = open(VT_PROC_SELF("mem"), O_RDONLY | O_CLOEXEC);
    /* NOLINTBEGIN(performance-no-int-to-ptr) */
    for (search->frame = search->frames; search->frame + 1 < search->frames + search->frame_count;
         search->frame++)
        vt_with_debug_file((const void *)(search->frame->code - 1), search_frame, search);
    vt_with_debug_file((const void *)search->address, search_symbols, search);
    /* NOLINTEND(performance-no-int-to-ptr) */
    if (search->memory >= 0)
        close(search->memory);
}

struct vt_variable vt_variable_at(const void *address, const void *caller)
{
    struct search search = {.address = (uintptr_t)address, .caller = (uintptr_t)caller};
    vt_on_own_stack(search_all, &search);
    return search.best;
}
#else
struct vt_variable vt_variable_at(const void *address, const void *caller)
{
    (void)address;
    (void)caller;
    return (struct vt_variable){0};
}
#endif
