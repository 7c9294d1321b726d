/* Walks the first elements of a datatype along the declared type. The class and the size of an
 * element count, so long against long long makes no difference. Its sign counts only where values
 * are compared. */
#include "checker/checks/memory/bounds.h"

#include "checker/engine/cut_short.h"
#include "checker/engine/lock.h"
#include "checker/facts/memory/buffer.h"
#include "util/hash.h"
#include "util/modules.h"
#include "util/own_stack.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_ELEMENTS = 256,
    MOST_MEMBERS = 1 << 14, /* in place of that, for a derived datatype on a record */
    MOST_RECORDS = 4,
    CACHE_BITS = 11
};

struct element {
    const struct checker_signature *basic;
    int64_t address;
};

struct walk {
    struct checker_signature_part whole;
    struct element *elements;
    size_t most, count, placed;
    int64_t bytes;
    bool has_wide; /* an element of more than one byte */
};

static void list_basics(struct walk *walk, const struct checker_signature *signature,
                        uint64_t repeat)
{
    for (; repeat > 0 && walk->count < walk->most && signature->bytes > 0; repeat--) {
        if (signature->name[0]) {
            walk->elements[walk->count++].basic = signature;
            walk->bytes += (int64_t)signature->bytes;
            walk->has_wide |= signature->bytes > 1;
        }
        for (size_t i = 0; i < signature->part_count; i++)
            list_basics(walk, signature->parts[i].signature, signature->parts[i].repeat);
    }
}

/* It recurses as deeply as the type is nested. */
static void list_all_basics(void *argument)
{
    struct walk *walk = argument;
    list_basics(walk, walk->whole.signature, walk->whole.repeat);
}

static void place_elements(void *context, char *start, size_t length)
{
    struct walk *walk = context;
    for (size_t done = 0; done < length && walk->placed < walk->count;) {
        struct element *element = &walk->elements[walk->placed++];
        element->address = (intptr_t)start + (int64_t)done;
        done += element->basic->bytes;
    }
}

static bool has_any(const char *name, const char *const *words)
{
    while (*words && !strstr(name, *words))
        words++;
    return *words != NULL;
}

static struct checker_shape shape_of(const struct checker_signature *basic)
{
    static const char *const reals[] = {"FLOAT", "DOUBLE", "REAL", "COMPLEX", NULL};
    static const char *const integers[] = {"INT",    "LONG",  "SHORT",   "UNSIGNED",
                                           "OFFSET", "COUNT", "LOGICAL", NULL};
    static const char *const unsigned_ones[] = {"UNSIGNED", "UINT", NULL};
    static const char *const signed_ones[] = {"INT", "LONG", "SHORT", "SIGNED", "OFFSET", NULL};
    struct checker_shape shape = {.kind = CHECKER_OPAQUE, .size = (int64_t)basic->bytes};
    if (basic->untyped)
        return shape;
    if (has_any(basic->name, unsigned_ones))
        shape.sign = CHECKER_UNSIGNED;
    else if (has_any(basic->name, signed_ones))
        shape.sign = CHECKER_SIGNED;
    if (shape.size == 1)
        shape.kind = CHECKER_BYTE;
    else if (has_any(basic->name, reals))
        shape.kind = CHECKER_REAL;
    else if (has_any(basic->name, integers))
        shape.kind = CHECKER_INTEGER;
    if (strstr(basic->name, "COMPLEX"))
        shape.size /= 2;
    return shape;
}

struct mismatch {
    const struct checker_signature *basic;
    int64_t offset;
    struct checker_spot spot;
};

/* Whether the bytes from element `i` on cover all of a scalar, or may do so beyond the walk. */
static bool bytes_cover(const struct walk *walk, size_t i, int64_t size)
{
    for (size_t k = 1; k < (size_t)size; k++) {
        if (i + k == walk->most)
            return true;
        if (i + k == walk->placed || walk->elements[i + k].basic->bytes != 1 ||
            walk->elements[i + k].address != walk->elements[i].address + (int64_t)k)
            return false;
    }
    return true;
}

static bool are_all_bytes(const struct checker_shape *shape, int64_t offset, int64_t size)
{
    for (int64_t k = 0; k < size; k++) {
        struct checker_spot spot;
        if (checker_shape_spot(shape, offset + k, &spot) &&
            (!spot.scalar || spot.scalar->kind != CHECKER_BYTE))
            return false;
    }
    return true;
}

/* Anything may be sent as bytes, or kept in them. Only a datatype that lists the members of a
 * record must give each its whole width, and no more. */
static bool fits(const struct walk *walk, size_t i, const struct checker_shape *shape,
                 int64_t offset, bool lists_members, struct checker_spot *spot)
{
    struct checker_shape given = shape_of(walk->elements[i].basic);
    if (given.kind == CHECKER_OPAQUE || !checker_shape_spot(shape, offset, spot))
        return true;
    const struct checker_shape *scalar = spot->scalar;
    if (given.kind == CHECKER_BYTE)
        return !lists_members || !walk->has_wide || !scalar || spot->offset != 0 ||
               bytes_cover(walk, i, scalar->size);
    if (scalar && scalar->kind == CHECKER_BYTE)
        return !lists_members || !spot->is_lone_member || are_all_bytes(shape, offset, given.size);
    return scalar && spot->offset == 0 && scalar->kind == given.kind && scalar->size == given.size;
}

/* What follows a record need not be more of them, unless the datatype steps so too. */
static bool find_mismatch(const struct checker_region *region, const struct checker_type *type,
                          const struct checker_declaration *declaration, bool is_array,
                          struct mismatch *mismatch)
{
    const struct checker_shape *shape = declaration->shape;
    bool repeats =
        is_array && (shape->kind != CHECKER_RECORD || region->layout->extent == shape->size);
    bool lists_members = type->displaced && checker_shape_element(shape)->kind == CHECKER_RECORD;
    struct walk walk = {.most = lists_members ? MOST_MEMBERS : MOST_ELEMENTS};
    if (!(walk.elements = malloc(walk.most * sizeof *walk.elements)))
        return false;
    walk.whole = (struct checker_signature_part){
        type->signature,
        (uint64_t)(lists_members && region->count > MOST_RECORDS ? MOST_RECORDS : region->count)};
    vt_on_own_stack(list_all_basics, &walk);
    if (type->displaced && walk.bytes < type->size)
        CHECKER_CUT_SHORT(
            CHECKER_BIT(CHECK_MEMORY_TYPE_MISMATCH),
            "only the first elements of a long derived datatype are compared with the variable");
    checker_region_visit(region, walk.bytes, place_elements, &walk);
    bool is_found = false;
    for (size_t i = 0; i < walk.placed && !is_found; i++) {
        int64_t offset = walk.elements[i].address - declaration->start;
        mismatch->basic = walk.elements[i].basic;
        mismatch->offset = offset;
        is_found = !fits(&walk, i, shape, repeats ? offset % shape->size : offset, lists_members,
                         &mismatch->spot);
    }
    free(walk.elements);
    return is_found;
}

/* Of the memory behind a pointer, only the pointer's declaration is known. */
static VT_COLD struct checker_report *describe(const struct mismatch *mismatch, const char *subject,
                                               bool is_behind_pointer)
{
    const struct checker_spot *spot = &mismatch->spot;
    struct checker_report *report = checker_report_new(CHECK_MEMORY_TYPE_MISMATCH);
    struct checker_text declared = {0};
    if (!spot->scalar)
        checker_text_printf(&declared, "padding");
    else
        checker_text_printf(&declared, "%s%s%s%s%s", spot->offset ? "the middle of " : "",
                            spot->scalar->name, spot->field ? " (member " : "",
                            spot->field ? spot->field : "", spot->field ? ")" : "");
    checker_report_text(report, "The datatype has %s at byte %" PRId64 " of %s, where %s has %s.",
                        mismatch->basic->name, mismatch->offset, subject,
                        is_behind_pointer ? "the declaration" : "it",
                        checker_text_string(&declared));
    checker_text_free(&declared);
    return report;
}

/* What is left to do for a call site, a variable and a datatype. */
struct cached {
    uint64_t key;
    int64_t record_size; /* if not 0, each place in such a record and each count needs a look */
    bool signs_differ;   /* so the values do */
};

static bool points(const struct checker_declaration *declaration)
{
    return declaration->local && declaration->local->points;
}

/* A cast leaves no trace in the program, so the count has to tell a mistake from memory that is put
 * to another use. Behind a pointer it is a mistake if the count is that of the declared elements.
 * A std::vector does hold such elements, and only a count that fills it with others is meant. */
static bool applies(const struct checker_declaration *declaration,
                    const struct checker_buffer *buffer, const struct checker_home *home)
{
    if (!checker_declaration_confirm(declaration))
        return false;
    const struct checker_shape *element = declaration->shape;
    if (!points(declaration) || declaration->local->is_fortran ||
        (element->kind == CHECKER_RECORD && buffer->type->displaced))
        return true;
    int64_t room = checker_declaration_end(declaration, home) - (intptr_t)buffer->base;
    bool is_counted_as_declared = buffer->count * element->size == room;
    return is_counted_as_declared ||
           (declaration->local->is_container && checker_buffer_bytes(buffer) != room);
}

static void print_subject(const struct checker_declaration *declaration,
                          const struct checker_home *home, struct checker_text *text)
{
    if (points(declaration))
        checker_text_printf(text, "the data that %s stands for", declaration->name);
    else
        checker_home_print(home, text);
}

/* The integer that the buffer starts with, if its predefined datatype has the other sign. */
static const struct checker_shape *of_other_sign(const struct checker_buffer *buffer,
                                                 const struct checker_declaration *declaration)
{
    const struct checker_shape *shape = declaration->shape;
    int64_t offset = (intptr_t)buffer->base - declaration->start;
    struct checker_shape given = shape_of(buffer->type->signature);
    struct checker_spot spot;
    if (!buffer->type->predefined || given.sign == CHECKER_NO_SIGN ||
        given.size > (int64_t)sizeof(uint64_t) || shape->size == 0 ||
        !checker_shape_spot(shape, offset % shape->size, &spot) || !spot.scalar)
        return NULL;
    return spot.scalar->size == given.size && spot.scalar->sign != CHECKER_NO_SIGN &&
                   spot.scalar->sign != given.sign
               ? spot.scalar
               : NULL;
}

static VT_NOINLINE struct cached check(const struct pmpi_call *call,
                                       const struct checker_buffer *buffer,
                                       const struct checker_home *home)
{
    struct checker_region region;
    struct checker_declaration declaration;
    struct mismatch mismatch;
    if (!checker_buffer_region(buffer, &region) ||
        !checker_home_declaration(call->caller, home, checker_region_first(&region), &declaration))
        return (struct cached){0};
    const struct checker_shape *element = checker_shape_element(declaration.shape);
    bool is_array = points(&declaration) &&
                    !(buffer->type->displaced && declaration.shape->kind != CHECKER_RECORD);
    if (!find_mismatch(&region, buffer->type, &declaration, is_array, &mismatch))
        return (struct cached){.record_size = element->kind == CHECKER_RECORD ? element->size : 0,
                               .signs_differ = checker_buffer_is_compared(call, buffer) &&
                                               of_other_sign(buffer, &declaration) &&
                                               applies(&declaration, buffer, home)};
    if (!applies(&declaration, buffer, home))
        return (struct cached){0};
    struct checker_text subject = {0};
    print_subject(&declaration, home, &subject);
    struct checker_report *report =
        describe(&mismatch, checker_text_string(&subject), points(&declaration));
    checker_report_call(report, call, "It was passed to:");
    checker_report_on_unlock(report);
    checker_text_free(&subject);
    return (struct cached){0};
}

/* Returns whether it has reported. */
static bool check_values(const struct pmpi_call *call, const struct checker_buffer *buffer,
                         const struct checker_home *home)
{
    uint64_t bits = 0;
    struct checker_declaration declaration;
    int64_t index = checker_memory_find_top_bit(buffer, &bits);
    const struct checker_shape *scalar =
        index >= 0 &&
                checker_home_declaration(call->caller, home, (intptr_t)buffer->base, &declaration)
            ? of_other_sign(buffer, &declaration)
            : NULL;
    if (!scalar)
        return false;
    char values[2][24];
    snprintf(values[0], sizeof values[0], "%" PRIu64, bits);
    snprintf(values[1], sizeof values[1], "%" PRId64,
             (int64_t)(bits | UINT64_MAX << (8 * scalar->size - 1)));
    bool is_signed = scalar->sign == CHECKER_SIGNED;
    struct checker_text subject = {0};
    print_subject(&declaration, home, &subject);
    struct checker_report *report = checker_report_new(CHECK_MEMORY_TYPE_MISMATCH);
    checker_report_text(report,
                        "%s compares %s values as %s: the datatype is %s, but %s has %s.\n"
                        "Element %" PRId64 " is %s, and is taken for %s.",
                        call->args.op == MPI_MAX ? "MPI_MAX" : "MPI_MIN",
                        is_signed ? "signed" : "unsigned", is_signed ? "unsigned" : "signed",
                        buffer->type->signature->name, checker_text_string(&subject), scalar->name,
                        index, values[is_signed], values[!is_signed]);
    checker_report_call(report, call, "It was passed to:");
    checker_report_on_unlock(report);
    checker_text_free(&subject);
    return true;
}

VT_INLINE struct cached *cached_for(uint64_t key, const struct pmpi_call *call,
                                    const struct checker_buffer *buffer,
                                    const struct checker_home *home)
{
    static struct cached cache[1 << CACHE_BITS];
    struct cached *cached = &cache[key * VT_HASH_MULTIPLIER >> (64 - CACHE_BITS)];
    if (VT_UNLIKELY(cached->key != key)) {
        *cached = check(call, buffer, home);
        cached->key = key;
    }
    return cached;
}

bool checker_declared_check(const struct pmpi_call *call, const struct checker_buffer *buffer,
                            const struct checker_home *home)
{
    uint64_t variable = home->local ? (uintptr_t)home->local : (uintptr_t)home->name;
    uint64_t key = (vt_code_key(call->caller) * 4 + buffer->written +
                    2 * (uint64_t)checker_buffer_is_compared(call, buffer)) *
                       VT_HASH_MULTIPLIER +
                   variable + buffer->type->fingerprint;
    struct cached *cached = cached_for(key, call, buffer, home);
    if (VT_LIKELY(cached->record_size == 0 && !cached->signs_differ))
        return true;
    if (cached->record_size > 0) {
        int64_t most = buffer->type->displaced ? MOST_RECORDS : MOST_ELEMENTS;
        int64_t place = home->kind == CHECKER_HOME_UNKNOWN
                            ? 0
                            : ((intptr_t)buffer->base - home->span.low) % cached->record_size;
        key = vt_hash_add(key + (uint64_t)place,
                          (uint64_t)(buffer->count < most ? buffer->count : most));
        cached = cached_for(key, call, buffer, home);
    }
    if (cached->signs_differ && check_values(call, buffer, home))
        cached->signs_differ = false;
    return false;
}

const struct checker_shape *checker_declared_scalar(const struct pmpi_call *call, const void *base)
{
    struct checker_home home;
    struct checker_declaration declaration;
    checker_home_find(call->caller, (intptr_t)base, &home);
    if (!checker_home_declaration(call->caller, &home, (intptr_t)base, &declaration))
        return NULL;
    const struct checker_shape *scalar = checker_shape_element(declaration.shape);
    return (scalar->kind == CHECKER_INTEGER || scalar->kind == CHECKER_REAL) &&
                   ((intptr_t)base - declaration.start) % scalar->size == 0 &&
                   (!points(&declaration) || call->args.disp_unit == scalar->size) &&
                   checker_declaration_confirm(&declaration)
               ? scalar
               : NULL;
}

struct checker_report *checker_declared_compare(const struct checker_type *type, int64_t offset,
                                                const struct checker_shape *scalar,
                                                const char *subject)
{
    struct mismatch mismatch;
    return type->layout.runs.count > 0 &&
                   find_mismatch(&(struct checker_region){&type->layout, offset, 1}, type,
                                 &(struct checker_declaration){.shape = scalar}, true, &mismatch)
               ? describe(&mismatch, subject, false)
               : NULL;
}
