#include "pmpi/fingerprints/datatypes.h"

#include "pmpi/envelope.h"
#include "pmpi/sizes.h"
#include "pmpi/world.h"
#include "util/map.h"
#include "util/own_stack.h"

#include <stdlib.h>

enum {
    MOST_RUNS = 4096, /* a type with more is hashed, but not searched for NaNs */
    DEEPEST = 1000
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct vt_map types;

static bool is_among(MPI_Datatype handle, const MPI_Datatype *list)
{
    while (*list != MPI_BYTE && *list != handle)
        list++;
    return *list != MPI_BYTE;
}
#define IS_AMONG(handle, ...) is_among(handle, (const MPI_Datatype[]){__VA_ARGS__, MPI_BYTE})

/* How many real numbers a predefined type starts with. */
static int reals_in(MPI_Datatype handle, int combiner)
{
    if (combiner == MPI_COMBINER_F90_REAL ||
        IS_AMONG(handle, MPI_FLOAT, MPI_DOUBLE, MPI_LONG_DOUBLE, MPI_REAL, MPI_DOUBLE_PRECISION,
                 MPI_REAL4, MPI_REAL8, MPI_FLOAT_INT, MPI_DOUBLE_INT, MPI_LONG_DOUBLE_INT))
        return 1;
    return combiner == MPI_COMBINER_F90_COMPLEX ||
                   IS_AMONG(handle, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX,
                            MPI_C_LONG_DOUBLE_COMPLEX, MPI_CXX_FLOAT_COMPLEX,
                            MPI_CXX_DOUBLE_COMPLEX, MPI_CXX_LONG_DOUBLE_COMPLEX, MPI_COMPLEX,
                            MPI_DOUBLE_COMPLEX, MPI_COMPLEX8, MPI_COMPLEX16, MPI_2REAL,
                            MPI_2DOUBLE_PRECISION)
               ? 2
               : 0;
}

static void add_run(struct pmpi_datatype *type, struct pmpi_scalar_run run)
{
    size_t count = type->runs.count;
    if (count > 0 && type->runs.items[count - 1].kind == run.kind)
        type->runs.items[count - 1].bytes += run.bytes;
    else if (run.bytes > 0 && count <= MOST_RUNS)
        (void)VT_ARRAY_PUSH(&type->runs, run);
}

static void describe_predefined(struct pmpi_datatype *type, int combiner)
{
    MPI_Datatype handle = type->handle;
    int reals = reals_in(handle, combiner);
    int64_t index =
        IS_AMONG(handle, MPI_FLOAT_INT, MPI_DOUBLE_INT, MPI_LONG_DOUBLE_INT) ? sizeof(int) : 0;
    int64_t width = reals > 0 ? (type->size - index) / reals : 0;
    enum pmpi_scalar kind = width == sizeof(float)    ? PMPI_FLOATS
                            : width == sizeof(double) ? PMPI_DOUBLES
                                                      : PMPI_OTHER_BYTES;
    if (IS_AMONG(handle, MPI_LONG_DOUBLE, MPI_LONG_DOUBLE_INT, MPI_C_LONG_DOUBLE_COMPLEX,
                 MPI_CXX_LONG_DOUBLE_COMPLEX))
        kind = PMPI_LONG_DOUBLES;
#if defined MPI_REAL16 && defined MPI_COMPLEX32
    if (IS_AMONG(handle, MPI_REAL16, MPI_COMPLEX32))
        kind = PMPI_QUADS;
#endif
    add_run(type, (struct pmpi_scalar_run){kind, type->size - index});
    add_run(type, (struct pmpi_scalar_run){PMPI_OTHER_BYTES, index});
    type->is_dense = type->size == type->extent;
    type->element_bytes = type->size;
}

/* Appends `bytes` of a member. */
static void add_member(struct pmpi_datatype *type, const struct pmpi_datatype *member,
                       int64_t bytes)
{
    if (bytes > 0)
        type->element_bytes =
            type->element_bytes == 0 || type->element_bytes == member->element_bytes
                ? member->element_bytes
                : -1;
    if (member->runs.count == 1)
        add_run(type, (struct pmpi_scalar_run){member->runs.items[0].kind, bytes});
    for (size_t i = 0; member->runs.count > 1 && bytes > 0 && type->runs.count <= MOST_RUNS; i++) {
        struct pmpi_scalar_run run = member->runs.items[i % member->runs.count];
        add_run(type, run);
        bytes -= run.bytes;
    }
}

static bool describe(struct pmpi_datatype *type, int depth);

/* Every constructor but that of a struct only repeats one type. */
static void describe_members(struct pmpi_datatype *type, const struct pmpi_envelope *sizes,
                             const int *integers, const MPI_Count *counts, MPI_Datatype *handles,
                             int depth)
{
    for (MPI_Count i = 0; i < sizes->types; i++) {
        struct pmpi_datatype member = {.handle = handles[i]};
        bool is_derived = describe(&member, depth + 1);
        if (sizes->combiner == MPI_COMBINER_STRUCT) {
            add_member(type, &member,
                       member.size * (sizes->counts > 0 ? counts[1 + i] : integers[1 + i]));
        } else {
            type->runs = member.runs;
            member.runs.items = NULL;
            type->element_bytes = member.element_bytes;
            type->is_dense = member.is_dense && (sizes->combiner == MPI_COMBINER_CONTIGUOUS ||
                                                 sizes->combiner == MPI_COMBINER_DUP);
        }
        free(member.runs.items);
        if (is_derived)
            PMPI_REAL(Type_free)(&handles[i]);
    }
}

/* Returns whether the type is derived. */
static bool describe(struct pmpi_datatype *type, int depth)
{
    MPI_Count size = 0, bound = 0, extent = 0;
    PMPI_REAL(Type_size_x)(type->handle, &size);
    PMPI_REAL(Type_get_extent_x)(type->handle, &bound, &extent);
    type->size = size;
    type->extent = extent;
    struct pmpi_envelope sizes = pmpi_envelope_of(type->handle);
    if (sizes.types == 0 && sizes.combiner != MPI_COMBINER_STRUCT) {
        describe_predefined(type, sizes.combiner);
        return false;
    }
    int *integers = calloc((size_t)sizes.integers + 1, sizeof *integers);
    MPI_Aint *addresses = calloc((size_t)sizes.addresses + 1, sizeof *addresses);
    MPI_Count *counts = calloc((size_t)sizes.counts + 1, sizeof *counts);
    MPI_Datatype *handles = calloc((size_t)sizes.types + 1, sizeof(MPI_Datatype));
    if (integers && addresses && counts && handles && depth < DEEPEST &&
        pmpi_envelope_contents(type->handle, &sizes, integers, addresses, counts, handles) ==
            MPI_SUCCESS)
        describe_members(type, &sizes, integers, counts, handles, depth);
    free(integers);
    free(addresses);
    free(counts);
    free((void *)handles);
    if (type->runs.count == 0 || type->runs.count > MOST_RUNS) {
        type->runs.count = 0;
        add_run(type, (struct pmpi_scalar_run){PMPI_OTHER_BYTES, type->size});
    }
    if (type->element_bytes <= 0 || (sizes.combiner == MPI_COMBINER_STRUCT && type->runs.count > 1))
        type->element_bytes = type->size;
    return true;
}

static void describe_on_own_stack(void *type)
{
    describe(type, 0);
}

void pmpi_datatype_release(struct pmpi_datatype *type)
{
    pmpi_lock(&lock);
    bool is_last = --type->references == 0;
    pmpi_unlock(&lock);
    if (VT_LIKELY(!is_last))
        return;
    if (type->is_copy)
        PMPI_REAL(Type_free)(&type->handle);
    free(type->runs.items);
    free(type);
}

static VT_COLD struct pmpi_datatype *learn(MPI_Datatype handle)
{
    struct pmpi_datatype *type = calloc(1, sizeof *type);
    if (type == NULL)
        return NULL;
    type->handle = handle;
    type->references = 1;
    vt_on_own_stack(describe_on_own_stack, type);
    pmpi_lock(&lock);
    /* Another thread may have been faster, and only what is in the table outlives its handle. */
    struct pmpi_datatype *known = vt_map_get(&types, PMPI_KEY(handle));
    bool is_known = known != NULL && known->size == type->size;
    if (is_known)
        known->references++;
    else if (known == NULL && vt_map_put(&types, PMPI_KEY(handle), type))
        type->references++;
    pmpi_unlock(&lock);
    if (is_known)
        pmpi_datatype_release(type);
    return is_known ? known : type;
}

struct pmpi_datatype *pmpi_datatype_get(MPI_Datatype handle)
{
    int64_t size = pmpi_bytes(1, handle);
    if (size <= 0)
        return NULL;
    pmpi_lock(&lock);
    struct pmpi_datatype *type = vt_map_get(&types, PMPI_KEY(handle));
    if (VT_LIKELY(type != NULL && type->size == size))
        type->references++;
    else
        type = NULL;
    pmpi_unlock(&lock);
    return VT_LIKELY(type != NULL) ? type : learn(handle);
}

/* A pending receive may outlive its type. MPI_Type_dup would run the program's callbacks. */
void pmpi_datatype_forget(MPI_Datatype handle)
{
    pmpi_lock(&lock);
    struct pmpi_datatype *type = vt_map_remove(&types, PMPI_KEY(handle));
    bool is_needed = type != NULL && type->references > 1 && !type->is_dense;
    pmpi_unlock(&lock);
    if (is_needed) {
        MPI_Datatype copy = MPI_DATATYPE_NULL;
        type->is_copy = PMPI_REAL(Type_contiguous)(1, handle, &copy) == MPI_SUCCESS &&
                        PMPI_REAL(Type_commit)(&copy) == MPI_SUCCESS;
        type->handle = type->is_copy ? copy : MPI_DATATYPE_NULL;
    }
    if (type != NULL)
        pmpi_datatype_release(type);
}
