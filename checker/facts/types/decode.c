#include "checker/facts/types/decode.h"

#include "checker/engine/cut_short.h"
#include "util/hash.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The arguments of the constructor. A large-count one has moved its counts and addresses to a list
 * of their own, which the cursors hide. */
struct recipe {
    struct pmpi_envelope envelope;
    int64_t *numbers;
    const int64_t *cursors[3];
    const int64_t **integers, **counts, **addresses;
    struct checker_type **parts;
};

static const int64_t *take(const int64_t **cursor, int64_t count)
{
    *cursor += count;
    return *cursor - count;
}

/* A pair of MPI_Type_get_value_index that has no name. */
static bool is_value_index(int combiner)
{
#ifdef HAVE_MPI_Type_get_value_index
    return combiner == MPI_COMBINER_VALUE_INDEX;
#else
    (void)combiner;
    return false;
#endif
}

bool checker_combiner_is_predefined(int combiner)
{
    return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_REAL ||
           combiner == MPI_COMBINER_F90_COMPLEX || combiner == MPI_COMBINER_F90_INTEGER ||
           is_value_index(combiner);
}

/* Decodes the parts and frees their handles. */
static bool read_parts(struct recipe *recipe, MPI_Datatype *handles)
{
    bool sound = true;
    MPI_Datatype previous = MPI_DATATYPE_NULL;
    for (MPI_Count i = 0; i < recipe->envelope.types; i++) {
        bool predefined = checker_combiner_is_predefined(pmpi_envelope_of(handles[i]).combiner);
        bool known = predefined || (i > 0 && handles[i] == previous);
        if (known)
            recipe->parts[i] = predefined ? checker_type_of(handles[i]) : recipe->parts[i - 1];
        else
            recipe->parts[i] = checker_type_decode(handles[i]);
        if (known)
            checker_type_hold(recipe->parts[i]);
        sound &= recipe->parts[i] != NULL;
        previous = handles[i];
        if (!predefined)
            PMPI_REAL(Type_free)(&handles[i]);
    }
    return sound;
}

static void widen(struct recipe *recipe, const int *integers, const MPI_Aint *addresses,
                  const MPI_Count *counts)
{
    int64_t *next = recipe->numbers;
    recipe->cursors[0] = next;
    for (MPI_Count i = 0; i < recipe->envelope.integers; i++)
        *next++ = integers[i];
    recipe->cursors[1] = next;
    for (MPI_Count i = 0; i < recipe->envelope.addresses; i++)
        *next++ = addresses[i];
    recipe->cursors[2] = next;
    for (MPI_Count i = 0; i < recipe->envelope.counts; i++)
        *next++ = counts[i];
    bool large = recipe->envelope.counts > 0;
    recipe->integers = &recipe->cursors[0];
    recipe->counts = &recipe->cursors[large ? 2 : 0];
    recipe->addresses = &recipe->cursors[large ? 2 : 1];
}

static bool read_recipe(struct recipe *recipe, MPI_Datatype handle)
{
    const struct pmpi_envelope *sizes = &recipe->envelope;
    int *integers = calloc((size_t)sizes->integers + 1, sizeof *integers);
    MPI_Aint *addresses = calloc((size_t)sizes->addresses + 1, sizeof *addresses);
    MPI_Count *counts = calloc((size_t)sizes->counts + 1, sizeof *counts);
    MPI_Datatype *types = calloc((size_t)sizes->types + 1, sizeof *types);
    recipe->parts = calloc((size_t)sizes->types + 1, sizeof(struct checker_type *));
    recipe->numbers = calloc((size_t)(sizes->integers + sizes->addresses + sizes->counts) + 2,
                             sizeof *recipe->numbers);
    bool sound =
        integers && addresses && counts && types && recipe->parts && recipe->numbers &&
        pmpi_envelope_contents(handle, sizes, integers, addresses, counts, types) == MPI_SUCCESS &&
        read_parts(recipe, types);
    if (sound)
        widen(recipe, integers, addresses, counts);
    free(integers);
    free(addresses);
    free(counts);
    free(types);
    return sound;
}

static void drop_recipe(struct recipe *recipe)
{
    for (MPI_Count i = 0; recipe->parts && i < recipe->envelope.types; i++)
        checker_type_release(recipe->parts[i]);
    free(recipe->parts);
    free(recipe->numbers);
}

/* Appends `blocks` blocks, `stride` apart, of `length` items that lie `step` apart. */
static void add_blocks(struct checker_layout *layout, const struct checker_layout *item,
                       int64_t offset, int64_t step, int64_t length, int64_t stride, int64_t blocks)
{
    struct checker_layout block = {0};
    if (blocks > 0)
        checker_layout_append(&block, item, 0, step, length);
    checker_layout_append(layout, &block, offset, stride, blocks);
    checker_layout_clear(&block);
}

static void lay_out_vector(struct checker_layout *layout, struct recipe *recipe, bool in_bytes)
{
    const struct checker_layout *item = &recipe->parts[0]->layout;
    const int64_t *sizes = take(recipe->counts, 2);
    int64_t stride = in_bytes ? **recipe->addresses : **recipe->counts * item->extent;
    add_blocks(layout, item, 0, item->extent, sizes[1], stride, sizes[0]);
}

/* The indexed constructors and the struct. */
static void lay_out_list(struct checker_layout *layout, struct recipe *recipe, bool in_bytes,
                         bool one_length)
{
    int64_t count = *take(recipe->counts, 1);
    const int64_t *lengths = take(recipe->counts, one_length ? 1 : count);
    const int64_t *places = take(in_bytes ? recipe->addresses : recipe->counts, count);
    for (int64_t i = 0; i < count; i++) {
        const struct checker_layout *item =
            &recipe->parts[recipe->envelope.types > 1 ? i : 0]->layout;
        checker_layout_append(layout, item, places[i] * (in_bytes ? 1 : item->extent), item->extent,
                              lengths[one_length ? 0 : i]);
    }
}

/* Along one dimension of `size` items: blocks of `length`, one every `period`, from `start`. */
struct slice {
    int64_t size, start, length, period;
};

/* Turns the layout of one item into that of the slice. */
static void add_dimension(struct checker_layout *layout, struct slice slice)
{
    struct checker_layout item = *layout;
    *layout = (struct checker_layout){0};
    int64_t room = slice.size - slice.start - slice.length;
    int64_t whole = room < 0 || slice.period <= 0 ? 0 : room / slice.period + 1;
    int64_t rest = slice.start + whole * slice.period;
    add_blocks(layout, &item, slice.start * item.extent, item.extent, slice.length,
               slice.period * item.extent, whole);
    checker_layout_append(layout, &item, rest * item.extent, item.extent, slice.size - rest);
    layout->extent = item.extent * slice.size;
    checker_layout_clear(&item);
}

static void start_array(struct checker_layout *layout, const struct recipe *recipe)
{
    checker_layout_append(layout, &recipe->parts[0]->layout, 0, 0, 1);
    layout->extent = recipe->parts[0]->layout.extent;
}

static void lay_out_subarray(struct checker_layout *layout, struct recipe *recipe)
{
    int64_t rank = *take(recipe->integers, 1);
    const int64_t *sizes = take(recipe->counts, rank);
    const int64_t *lengths = take(recipe->counts, rank);
    const int64_t *starts = take(recipe->counts, rank);
    bool c_order = **recipe->integers == MPI_ORDER_C;
    start_array(layout, recipe);
    for (int64_t step = 0; step < rank; step++) {
        int64_t i = c_order ? rank - 1 - step : step;
        add_dimension(layout, (struct slice){sizes[i], starts[i], lengths[i], sizes[i]});
    }
}

static void lay_out_darray(struct checker_layout *layout, struct recipe *recipe)
{
    const int64_t *head = take(recipe->integers, 3);
    int64_t rank = head[2];
    const int64_t *sizes = take(recipe->counts, rank);
    const int64_t *kinds = take(recipe->integers, rank);
    const int64_t *lengths = take(recipe->integers, rank);
    const int64_t *grid = take(recipe->integers, rank);
    bool c_order = **recipe->integers == MPI_ORDER_C;
    start_array(layout, recipe);
    for (int64_t step = 0; step < rank; step++) {
        int64_t i = c_order ? rank - 1 - step : step;
        int64_t place = head[1]; /* the grid of processes is always in C order */
        for (int64_t inner = i + 1; inner < rank; inner++)
            place /= grid[inner];
        int64_t length = lengths[i];
        if (kinds[i] == MPI_DISTRIBUTE_NONE || length == MPI_DISTRIBUTE_DFLT_DARG)
            length = kinds[i] == MPI_DISTRIBUTE_CYCLIC ? 1 : (sizes[i] + grid[i] - 1) / grid[i];
        add_dimension(layout,
                      (struct slice){sizes[i], place % grid[i] * length, length, grid[i] * length});
    }
}

static void lay_out(struct checker_layout *layout, struct recipe *recipe)
{
    int kind = recipe->envelope.combiner;
    const struct checker_layout *item = &recipe->parts[0]->layout;
    if (kind == MPI_COMBINER_DUP || kind == MPI_COMBINER_RESIZED)
        checker_layout_append(layout, item, 0, 0, 1);
    else if (kind == MPI_COMBINER_CONTIGUOUS)
        checker_layout_append(layout, item, 0, item->extent, **recipe->counts);
    else if (kind == MPI_COMBINER_VECTOR || kind == MPI_COMBINER_HVECTOR)
        lay_out_vector(layout, recipe, kind == MPI_COMBINER_HVECTOR);
    else if (kind == MPI_COMBINER_INDEXED || kind == MPI_COMBINER_INDEXED_BLOCK)
        lay_out_list(layout, recipe, false, kind == MPI_COMBINER_INDEXED_BLOCK);
    else if (kind == MPI_COMBINER_HINDEXED || kind == MPI_COMBINER_HINDEXED_BLOCK ||
             kind == MPI_COMBINER_STRUCT)
        lay_out_list(layout, recipe, true, kind == MPI_COMBINER_HINDEXED_BLOCK);
    else if (kind == MPI_COMBINER_SUBARRAY)
        lay_out_subarray(layout, recipe);
    else if (kind == MPI_COMBINER_DARRAY)
        lay_out_darray(layout, recipe);
    else
        layout->unknown = true;
}

/* Call it before lay_out(), which moves the cursors. */
static struct checker_signature *join_parts(const struct recipe *recipe, int64_t size)
{
    size_t count = (size_t)recipe->envelope.types;
    struct checker_signature_part *parts = calloc(count + 1, sizeof *parts);
    for (size_t i = 0; parts && i < count; i++) {
        const struct checker_type *part = recipe->parts[i];
        int64_t repeat = count > 1 ? (*recipe->counts)[1 + i] : part->size ? size / part->size : 0;
        parts[i] = (struct checker_signature_part){part->signature, (uint64_t)repeat};
    }
    struct checker_signature *signature = parts ? checker_signature_join(parts, count) : NULL;
    free(parts);
    return signature;
}

/* The pairs for MPI_MINLOC and MPI_MAXLOC have the signature of their two members. */
static const struct pair {
    const char *name, *first, *second;
} pairs[] = {
    {"MPI_2INT", "MPI_INT", "MPI_INT"},
    {"MPI_SHORT_INT", "MPI_SHORT", "MPI_INT"},
    {"MPI_LONG_INT", "MPI_LONG", "MPI_INT"},
    {"MPI_FLOAT_INT", "MPI_FLOAT", "MPI_INT"},
    {"MPI_DOUBLE_INT", "MPI_DOUBLE", "MPI_INT"},
    {"MPI_LONG_DOUBLE_INT", "MPI_LONG_DOUBLE", "MPI_INT"},
    {"MPI_2INTEGER", "MPI_INTEGER", "MPI_INTEGER"},
    {"MPI_2REAL", "MPI_REAL", "MPI_REAL"},
    {"MPI_2DOUBLE_PRECISION", "MPI_DOUBLE_PRECISION", "MPI_DOUBLE_PRECISION"},
    {"MPI_2COMPLEX", "MPI_COMPLEX", "MPI_COMPLEX"},
    {"MPI_2DOUBLE_COMPLEX", "MPI_DOUBLE_COMPLEX", "MPI_DOUBLE_COMPLEX"},
};

static void describe_pair(struct checker_type *type, const struct pair *pair, int64_t end)
{
    int64_t second = strcmp(pair->second, "MPI_INT") == 0 ? (int64_t)sizeof(int) : type->size / 2;
    int64_t first = type->size - second;
    struct checker_signature_part parts[] = {
        {checker_signature_basic(pair->first, (uint64_t)first, false), 1},
        {checker_signature_basic(pair->second, (uint64_t)second, false), 1}};
    if (parts[0].signature && parts[1].signature)
        type->signature = checker_signature_join(parts, 2);
    checker_signature_release(parts[0].signature);
    checker_signature_release(parts[1].signature);
    checker_layout_append_bytes(&type->layout, 0, first);
    checker_layout_append_bytes(&type->layout, end - second, second);
}

static void describe_value_index(struct checker_type *type, MPI_Datatype handle,
                                 struct pmpi_envelope envelope, int64_t end)
{
    struct recipe recipe = {.envelope = envelope};
    bool sound = envelope.types == 2 && read_recipe(&recipe, handle);
    const struct checker_type *value = sound ? recipe.parts[0] : NULL;
    const struct checker_type *index = sound ? recipe.parts[1] : NULL;
    if (value && index) {
        struct checker_signature_part parts[] = {{value->signature, 1}, {index->signature, 1}};
        type->signature = checker_signature_join(parts, 2);
        type->padded = value->padded;
        checker_layout_append_bytes(&type->layout, 0, value->size);
        checker_layout_append_bytes(&type->layout, end - index->size, index->size);
    }
    drop_recipe(&recipe);
}

/* Returns the same name for the standard's synonyms. */
static const char *name_of(MPI_Datatype handle, char name[MPI_MAX_OBJECT_NAME])
{
    int length = 0;
    PMPI_REAL(Type_get_name)(handle, name, &length);
    if (strcmp(name, "MPI_LONG_LONG_INT") == 0)
        return "MPI_LONG_LONG";
    return strcmp(name, "MPI_C_COMPLEX") == 0 ? "MPI_C_FLOAT_COMPLEX" : name;
}

static void describe_predefined(struct checker_type *type, MPI_Datatype handle, int combiner,
                                int64_t end)
{
    char room[MPI_MAX_OBJECT_NAME] = "";
    const char *name = room;
    if (combiner == MPI_COMBINER_NAMED)
        name = name_of(handle, room);
    else
        snprintf(room, sizeof room, "%s(%d bytes)",
                 combiner == MPI_COMBINER_F90_INTEGER ? "F90_INTEGER"
                 : combiner == MPI_COMBINER_F90_REAL  ? "F90_REAL"
                                                      : "F90_COMPLEX",
                 (int)type->size);
    type->padded =
        strstr(name, "LONG_DOUBLE") || (combiner != MPI_COMBINER_NAMED && type->size > 8);
    for (size_t i = 0; i < VT_COUNT_OF(pairs); i++) {
        if (strcmp(name, pairs[i].name) == 0) {
            describe_pair(type, &pairs[i], end);
            return;
        }
    }
    bool untyped = handle == MPI_PACKED || name[0] == '\0';
    type->signature = checker_signature_basic(name[0] ? name : "?", (uint64_t)type->size, untyped);
    checker_layout_append_bytes(&type->layout, 0, type->size);
}

static void describe_derived(struct checker_type *type, MPI_Datatype handle,
                             struct pmpi_envelope envelope)
{
    struct recipe recipe = {.envelope = envelope};
    if (envelope.types > 0 && read_recipe(&recipe, handle)) {
        type->signature = join_parts(&recipe, type->size);
        lay_out(&type->layout, &recipe);
        int kind = envelope.combiner;
        type->displaced = kind != MPI_COMBINER_DUP && kind != MPI_COMBINER_CONTIGUOUS &&
                          kind != MPI_COMBINER_VECTOR && kind != MPI_COMBINER_SUBARRAY &&
                          kind != MPI_COMBINER_DARRAY;
        for (MPI_Count i = 0; i < envelope.types; i++) {
            type->padded |= recipe.parts[i]->padded;
            type->displaced |= recipe.parts[i]->displaced;
        }
    }
    drop_recipe(&recipe);
}

/* Where our reading disagrees with MPI's own figures, it is better to know nothing. */
static void distrust(struct checker_type *type, int64_t low, int64_t high)
{
    struct checker_layout *layout = &type->layout;
    int64_t bytes = 0;
    for (size_t i = 0; i < layout->runs.count; i++)
        bytes += layout->runs.items[i].length * layout->runs.items[i].count;
    if (bytes != type->size || (bytes > 0 && (layout->low < low || layout->high > high))) {
        checker_layout_clear(layout);
        layout->unknown = true;
    }
    if (type->signature && type->signature->bytes != (uint64_t)type->size) {
        checker_signature_release(type->signature);
        type->signature = checker_signature_basic("?", (uint64_t)type->size, true);
    }
}

struct checker_type *checker_type_decode(MPI_Datatype handle)
{
    MPI_Count size = 0;
    MPI_Count bound = 0;
    MPI_Count extent = 0;
    MPI_Count low = 0;
    MPI_Count true_extent = 0;
    if (PMPI_REAL(Type_size_x)(handle, &size) != MPI_SUCCESS || size < 0)
        return NULL;
    PMPI_REAL(Type_get_extent_x)(handle, &bound, &extent);
    PMPI_REAL(Type_get_true_extent_x)(handle, &low, &true_extent);
    struct checker_type *type = calloc(1, sizeof *type);
    if (!type)
        return NULL;
    struct pmpi_envelope envelope = pmpi_envelope_of(handle);
    type->references = 1;
    type->size = size;
    type->predefined = checker_combiner_is_predefined(envelope.combiner);
    if (size == 0)
        type->signature = checker_signature_join(NULL, 0);
    else if (is_value_index(envelope.combiner))
        describe_value_index(type, handle, envelope, low + true_extent);
    else if (type->predefined)
        describe_predefined(type, handle, envelope.combiner, low + true_extent);
    else
        describe_derived(type, handle, envelope);
    distrust(type, low, low + true_extent);
    if (type->layout.unknown)
        CHECKER_CUT_SHORT(
            CHECKER_BIT(CHECK_MEMORY_OVERLAP) | CHECKER_BIT(CHECK_MEMORY_MODIFICATION) |
                CHECKER_BIT(CHECK_MEMORY_OUT_OF_BOUNDS) | CHECKER_BIT(CHECK_MSG_CORRUPTED),
            "a datatype had too many pieces, or a layout that could not be read");
    type->layout.extent = extent;
    if (type->signature) {
        type->fingerprint =
            vt_hash_bytes(type->signature->digest.hash + (uint64_t)extent, type->layout.runs.items,
                          type->layout.runs.count * sizeof *type->layout.runs.items);
        return type;
    }
    checker_layout_clear(&type->layout);
    free(type);
    return NULL;
}
