#include "checker/facts/variables/dwarf.h"

#include "autoconfig.h"
#include "checker/engine/report/stack.h"
#include "util/debug_file.h"
#include "util/map.h"
#include "util/modules.h"

#include <stdlib.h>

static const checker_locals no_locals;

#ifdef HAVE_LIBDW

#include "checker/facts/variables/dwarf_types.h"

#include <dwarf.h>

enum {
    DEEPEST = 64,
    SMALLEST_SHARED = 32 /* bytes: what GCC moves about even when it does not optimise */
};

struct reader {
    checker_locals *locals;
    Dwarf_Die unit;
    Dwarf_Addr address;
    bool is_optimised;
    bool has_frame_base;
    int frame_base;
    bool is_fortran;
    struct checker_source_line innermost;
};

/* Only GCC says how it was run. To protect the stack it packs variables as if it optimised. */
static bool is_optimised(Dwarf_Die *unit)
{
    const char *producer = checker_dwarf_text(unit, DW_AT_producer);
    if (!producer || strncmp(producer, "GNU ", 4) != 0 || !strstr(producer, " -g") ||
        strstr(producer, " -fstack-protector") || strstr(producer, " -fsanitize"))
        return true;
    const char *last = " -O0";
    for (const char *next = producer; (next = strstr(next, " -O")); next++)
        last = next;
    return last[3] != '0';
}

static bool is_fortran(Dwarf_Die *unit)
{
    int language = dwarf_srclang(unit);
    return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
           language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
           language == DW_LANG_Fortran08;
}

static size_t expression_of(Dwarf_Die *die, unsigned attribute, Dwarf_Addr address,
                            Dwarf_Op **steps)
{
    Dwarf_Attribute found;
    size_t length = 0;
    return dwarf_getlocation_addr(dwarf_attr(die, attribute, &found), address, steps, &length, 1) >
                   0
               ? length
               : 0;
}

static bool is_register(const Dwarf_Op *step, unsigned first, int *number)
{
    *number = (int)step->atom - (int)first;
    return *number >= 0 && *number < 32;
}

static void read_frame_base(struct reader *reader, Dwarf_Die *function)
{
    Dwarf_Op *steps = NULL;
    if (expression_of(function, DW_AT_frame_base, reader->address, &steps) != 1)
        return;
    reader->frame_base = CHECKER_FROM_CFA;
    reader->has_frame_base =
        steps->atom == DW_OP_call_frame_cfa || is_register(steps, DW_OP_reg0, &reader->frame_base);
}

/* Takes "register", and "base plus offset" with or without a load after it. */
static bool read_place(const struct reader *reader, Dwarf_Die *die, struct checker_local *local)
{
    Dwarf_Op *steps = NULL;
    size_t length = expression_of(die, DW_AT_location, reader->address, &steps);
    if (length == 0 || length > 2 || (length == 2 && steps[1].atom != DW_OP_deref))
        return false;
    const struct checker_shape *pointee = checker_dwarf_pointee(die);
    local->in_register = is_register(steps, DW_OP_reg0, &local->base);
    local->offset = local->in_register ? 0 : (int64_t)steps->number;
    if (steps->atom == DW_OP_fbreg && reader->has_frame_base)
        local->base = reader->frame_base;
    else if (!local->in_register && !is_register(steps, DW_OP_breg0, &local->base))
        return false;
    local->shape = pointee ? pointee : checker_dwarf_shape(die);
    local->points = pointee != NULL;
    if (pointee)
        return length == 1;
    if (local->in_register)
        return false;
    /* A Fortran dummy argument, or an array of variable length. */
    bool is_in_frame = steps->atom == DW_OP_fbreg || local->base == CHECKER_STACK_POINTER ||
                       local->base == CHECKER_FRAME_POINTER;
    local->points = length == 2 || !is_in_frame;
    local->in_register = length == 1 && !is_in_frame;
    if (local->points)
        local->shape = checker_shape_element(local->shape);
    return local->shape->size > 0;
}

static void add_local(const struct reader *reader, Dwarf_Die *die, bool in_scope, int depth,
                      int line)
{
    struct checker_local local = {.name = checker_dwarf_text(die, DW_AT_name),
                                  .in_scope = in_scope};
    if (!local.name || !read_place(reader, die, &local) || (local.points && !in_scope))
        return;
    int declared = 0;
    local.is_declared = dwarf_decl_line(die, &declared) != 0 || declared <= line;
    local.is_container = checker_dwarf_form(die) == CHECKER_FORM_CONTAINER;
    local.is_fortran = reader->is_fortran;
    local.is_optimised = reader->is_optimised;
    local.may_share = reader->is_optimised || (depth > 0 && local.shape->size >= SMALLEST_SHARED);
    (void)VT_ARRAY_PUSH(reader->locals, local);
    if (!local.points || local.in_register || reader->is_fortran || !checker_dwarf_pointee(die))
        return;
    local.points = false; /* a pointer is a variable too */
    local.shape = checker_dwarf_shape(die);
    (void)VT_ARRAY_PUSH(reader->locals, local);
}

/* Returns the line that the scope's own function is at. */
static int read_scope(struct reader *reader, Dwarf_Die *scope, bool in_scope, int depth)
{
    int line = reader->innermost.line;
    Dwarf_Die die;
    for (int end = dwarf_child(scope, &die); !end && depth < DEEPEST;
         end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag != DW_TAG_lexical_block && tag != DW_TAG_inlined_subroutine)
            continue;
        bool inside = in_scope && dwarf_haspc(&die, reader->address) > 0;
        int inner = read_scope(reader, &die, inside, depth + 1);
        if (inside)
            line = tag == DW_TAG_lexical_block ? inner
                                               : checker_dwarf_inlined_at(&reader->unit, &die).line;
    }

    for (int end = dwarf_child(scope, &die); !end; end = dwarf_siblingof(&die, &die)) {
        if (dwarf_tag(&die) == DW_TAG_variable || dwarf_tag(&die) == DW_TAG_formal_parameter)
            add_local(reader, &die, in_scope, depth, line);
    }
    return line;
}

static bool open_function(struct reader *reader, struct vt_debug_file *file, Dwarf_Die *function)
{
    if (!vt_debug_file_function(file, reader->address, &reader->unit, function))
        return false;
    reader->is_optimised = is_optimised(&reader->unit);

    reader->is_fortran = is_fortran(&reader->unit);
    reader->innermost = checker_dwarf_line(dwarf_getsrc_die(&reader->unit, reader->address));
    read_frame_base(reader, function);
    return true;
}

static void read_locals(struct vt_debug_file *file, uintptr_t offset, void *locals)
{
    struct reader reader = {.locals = locals, .address = offset};
    Dwarf_Die function;
    if (open_function(&reader, file, &function))
        read_scope(&reader, &function, true, 0);
}

const checker_locals *checker_dwarf_locals(const void *return_address)
{
    static struct vt_map known;
    uint64_t key = vt_code_key(return_address);
    checker_locals *locals = vt_map_get(&known, key);
    if (locals)
        return locals;
    locals = calloc(1, sizeof *locals);
    if (!locals || !vt_map_put(&known, key, locals)) {
        free(locals);
        return &no_locals;
    }
    vt_with_debug_file((const char *)return_address - 1, read_locals, locals);
    return locals;
}

static void read_static(struct vt_debug_file *file, uintptr_t offset, void *context)
{
    struct checker_static *variable = context;
    uintptr_t bias = variable->start - offset;
    variable->name = vt_debug_file_object(file, offset, &variable->start, &variable->end);
    variable->start += bias;
    variable->end += bias;
}

struct checker_static checker_dwarf_static(const void *address)
{
    struct checker_static variable = {.start = (uintptr_t)address};
    vt_with_debug_file(address, read_static, &variable);
    return variable;
}

struct search {
    const char *call;
    const struct checker_static *variable;
    uintptr_t bias;
    const struct checker_shape *shape;
    bool is_ambiguous;
};

/* Clang keeps addresses in a table. */
static bool address_of(Dwarf_Die *die, Dwarf_Addr *address)
{
    Dwarf_Op *steps = NULL;
    Dwarf_Attribute location;
    Dwarf_Attribute entry;
    if (expression_of(die, DW_AT_location, 0, &steps) != 1)
        return false;
    *address = steps->number;
    return steps->atom == DW_OP_addr ||
           (steps->atom == DW_OP_addrx &&
            dwarf_getlocation_attr(dwarf_attr(die, DW_AT_location, &location), steps, &entry) ==
                0 &&
            dwarf_formaddr(&entry, address) == 0);
}

struct survey {
    struct reader reader;
    bool has_variables, is_inlined;
    int64_t largest_unplaced;
    struct checker_frame_facts facts;
};

static bool has_known_place(const struct reader *reader, Dwarf_Die *die)
{
    struct checker_local local = {0};
    Dwarf_Addr address = 0;
    return address_of(die, &address) || dwarf_hasattr_integrate(die, DW_AT_declaration) ||
           dwarf_hasattr_integrate(die, DW_AT_const_value) ||
           (read_place(reader, die, &local) && !local.points);
}

static void survey_variable(struct survey *survey, Dwarf_Die *die)
{
    survey->has_variables = true;
    enum checker_form form = checker_dwarf_form(die);
    bool is_dummy_array =
        form == CHECKER_FORM_AGGREGATE && dwarf_tag(die) == DW_TAG_formal_parameter;
    if (is_dummy_array || form == CHECKER_FORM_CONTAINER || has_known_place(&survey->reader, die))
        return;
    int64_t size = form == CHECKER_FORM_AGGREGATE ? INT64_MAX : checker_dwarf_shape(die)->size;
    if (size > survey->largest_unplaced)
        survey->largest_unplaced = size;
}

static void survey_scope(struct survey *survey, Dwarf_Die *scope, int depth)
{
    Dwarf_Die die;
    for (int end = dwarf_child(scope, &die); !end && depth < DEEPEST;
         end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, survey->reader.address) > 0)
            survey->is_inlined = true;
        if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine)
            survey_scope(survey, &die, depth + 1);
        else if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
            survey_variable(survey, &die);
    }
}

static void survey_function(struct vt_debug_file *file, uintptr_t offset, void *context)
{
    struct survey *survey = context;
    Dwarf_Die function;
    survey->reader.address = offset;
    if (!open_function(&survey->reader, file, &function))
        return;
    survey_scope(survey, &function, 0);
    const char *producer = checker_dwarf_text(&survey->reader.unit, DW_AT_producer);
    bool is_gfortran = producer && strncmp(producer, "GNU Fortran", strlen("GNU Fortran")) == 0;
    survey->facts = (struct checker_frame_facts){
        survey->reader.innermost, survey->reader.is_fortran,
        is_gfortran && survey->has_variables && !survey->is_inlined ? survey->largest_unplaced
                                                                    : INT64_MAX};
}

struct checker_frame_facts checker_dwarf_frame(const void *return_address)
{
    struct survey survey = {.facts.largest_unplaced = INT64_MAX};
    vt_with_debug_file((const char *)return_address - 1, survey_function, &survey);
    return survey.facts;
}

static void consider(struct search *search, Dwarf_Die *die)
{
    const struct checker_static *variable = search->variable;
    Dwarf_Addr address = 0;
    bool is_it = false;
    if (dwarf_hasattr(die, DW_AT_declaration)) {
        const char *name = checker_dwarf_text(die, DW_AT_linkage_name);
        name = name ? name : checker_dwarf_text(die, DW_AT_name);
        is_it = name && strcmp(name, variable->name) == 0;
    } else if (address_of(die, &address)) {
        uintptr_t start = address + search->bias;
        is_it = start == variable->start;
        search->is_ambiguous |= start > variable->start && start < variable->end;
    }
    const struct checker_shape *shape = is_it ? checker_dwarf_shape(die) : NULL;
    if (!shape || shape->size == 0)
        return;
    search->is_ambiguous |= (search->shape && search->shape != shape) ||
                            (uintptr_t)shape->size != variable->end - variable->start;
    search->shape = shape;
}

/* Common blocks are left out: each routine may declare them in its own way. */
static void search_scope(struct search *search, Dwarf_Die *scope, int depth)
{
    Dwarf_Die die;
    for (int end = dwarf_child(scope, &die); !end && depth < DEEPEST;
         end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_variable)
            consider(search, &die);
        else if (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
                 tag == DW_TAG_namespace || tag == DW_TAG_module)
            search_scope(search, &die, depth + 1);
    }
}

static void search_unit(struct vt_debug_file *file, uintptr_t offset, void *context)
{
    struct search *search = context;
    Dwarf_Die unit;
    Dwarf_Die function;
    search->bias = (uintptr_t)search->call - offset;
    if (vt_debug_file_function(file, offset, &unit, &function))
        search_scope(search, &unit, 0);
}

const struct checker_shape *checker_dwarf_static_shape(const void *return_address,
                                                       const struct checker_static *variable)
{
    static struct vt_map known; /* `no_locals` stands for no shape */
    uint64_t key = vt_hash_add(vt_code_key(return_address), variable->start);
    const void *shape = vt_map_get(&known, key);
    if (!shape) {
        struct search search = {.call = (const char *)return_address - 1, .variable = variable};
        vt_with_debug_file(search.call, search_unit, &search);
        shape = search.shape && !search.is_ambiguous ? (const void *)search.shape : &no_locals;
        vt_map_put(&known, key, (void *)shape);
    }
    return shape == &no_locals ? NULL : shape;
}

#else

struct checker_frame_facts checker_dwarf_frame(const void *return_address)
{
    (void)return_address;
    return (struct checker_frame_facts){.largest_unplaced = INT64_MAX};
}

const checker_locals *checker_dwarf_locals(const void *return_address)
{
    (void)return_address;
    return &no_locals;
}

struct checker_static checker_dwarf_static(const void *address)
{
    (void)address;
    return (struct checker_static){0};
}

const struct checker_shape *checker_dwarf_static_shape(const void *return_address,
                                                       const struct checker_static *variable)
{
    (void)return_address, (void)variable;
    return NULL;
}

#endif
