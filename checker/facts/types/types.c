#include "checker/facts/types/types.h"

#include "checker/engine/lock.h"
#include "checker/engine/options.h"
#include "checker/engine/predefined.h"
#include "checker/facts/leaks/leaks.h"
#include "checker/facts/types/decode.h"
#include "util/own_stack.h"

#include <assert.h>
#include <stdlib.h>

/* A record outlives its datatype, to recognise the freed handle, until MPI reuses that. */
struct record {
    enum checker_type_state state;
    struct checker_type *type; /* decoded at its first use */
    int handles;               /* MPICH's MPI_Type_get_contents gives out the same one again */
    uint64_t generation;
    struct checker_leak_site *site;
    bool has_origin;
    struct checker_origin origin;
};

static struct vt_map records;

static struct checker_leaks leaks = {
    .check = CHECK_DATATYPE_NOT_FREED, .noun = "datatype", .cure = "Each needs an MPI_Type_free."};

void checker_type_hold(struct checker_type *type)
{
    if (type && !type->predefined)
        type->references++;
}

void checker_type_release(struct checker_type *type)
{
    assert(!type || type->predefined || type->references > 0);
    if (!type || type->predefined || --type->references > 0)
        return;
    checker_signature_release(type->signature);
    checker_layout_clear(&type->layout);
    free(type);
}

static struct record *record_of(MPI_Datatype handle)
{
    struct record *record = vt_map_get(&records, PMPI_KEY(handle));
    if (VT_LIKELY(record))
        return record;
    record = calloc(1, sizeof *record);
    if (record && vt_map_put(&records, PMPI_KEY(handle), record))
        return record;
    free(record);
    return NULL;
}

static void reset(struct record *record, enum checker_type_state state)
{
    checker_type_release(record->type);
    checker_leaks_remove(record->site);
    *record = (struct record){.state = state, .generation = record->generation + 1};
}

static void note_origin(struct record *record, const struct pmpi_call *call)
{
    checker_origin_capture(&record->origin, call);
    record->has_origin = true;
}

enum checker_type_state checker_type_state(MPI_Datatype handle)
{
    CHECKER_LOCK_BLOCK();
    const struct record *record = vt_map_get(&records, PMPI_KEY(handle));
    return record ? record->state : CHECKER_TYPE_USABLE;
}

int64_t checker_type_handle_count(uint64_t key)
{
    CHECKER_LOCK_BLOCK();
    const struct record *record = vt_map_get(&records, key);
    return record ? record->handles : 0;
}

bool checker_type_origin(MPI_Datatype handle, struct checker_origin *origin)
{
    CHECKER_LOCK_BLOCK();
    const struct record *record = vt_map_get(&records, PMPI_KEY(handle));
    if (!record || !record->has_origin)
        return false;
    *origin = record->origin;
    return true;
}

struct decoding {
    MPI_Datatype handle;
    struct checker_type *type;
};

static void decode(void *argument)
{
    struct decoding *decoding = argument;
    decoding->type = checker_type_decode(decoding->handle);
}

/* It recurses as deeply as the type is nested. */
static VT_COLD struct checker_type *decode_on_own_stack(MPI_Datatype handle)
{
    struct decoding decoding = {handle, NULL};
    vt_on_own_stack(decode, &decoding);
    return decoding.type;
}

/* A call of a constructor that takes only numbers and a predefined datatype. */
struct recipe {
    int64_t function;
    int64_t arguments[4];
};

static bool read_recipe(const struct record *record, struct recipe *recipe)
{
    const struct pmpi_function *function = pmpi_functions[record->origin.function];
    if (!record->has_origin || function->family != PMPI_FAMILY_type_create ||
        function->param_count > VT_COUNT_OF(recipe->arguments) + 1)
        return false;
    *recipe = (struct recipe){.function = function->id};
    for (int i = 0; i + 1 < function->param_count; i++) {
        int64_t value = recipe->arguments[i] = record->origin.args[i].integer;
        if (function->params[i].passing != PMPI_BY_VALUE ||
            (function->params[i].meaning == PMPI_IS_DATATYPE &&
             !checker_predefined_find(PMPI_IS_DATATYPE, (uint64_t)value)))
            return false;
    }
    return true;
}

/* Libraries such as BLACS make the same few vectors again for each message. */
static VT_NOINLINE struct checker_type *type_for(const struct record *record, MPI_Datatype handle)
{
    static struct made {
        struct recipe recipe;
        struct checker_type *type;
    } table[1024];
    struct recipe recipe;
    if (!read_recipe(record, &recipe))
        return decode_on_own_stack(handle);
    struct made *made = &table[vt_hash_bytes(0, &recipe, sizeof recipe) % VT_COUNT_OF(table)];
    if (!made->type || memcmp(&made->recipe, &recipe, sizeof recipe) != 0) {
        checker_type_release(made->type);
        *made = (struct made){recipe, decode_on_own_stack(handle)};
    }
    checker_type_hold(made->type);
    return made->type;
}

struct checker_type *checker_type_of(MPI_Datatype handle)
{
    CHECKER_LOCK_BLOCK();
    struct record *record = handle == MPI_DATATYPE_NULL ? NULL : record_of(handle);
    if (!record || record->state == CHECKER_TYPE_FREED)
        return NULL;
    if (VT_UNLIKELY(!record->type))
        record->type = type_for(record, handle);
    return record->type;
}

static void add(const struct pmpi_call *call, const MPI_Datatype *handle,
                enum checker_type_state state)
{
    struct record *record = record_of(*handle);
    if (!record)
        return;
    reset(record, state);
    record->handles = 1;
    note_origin(record, call);
    record->site = checker_leaks_add(&leaks, call, &record->origin, handle);
}

static MPI_Datatype given_type(const struct pmpi_call *call)
{
    return (MPI_Datatype)pmpi_argument(call, pmpi_position_of(call->function, PMPI_IS_DATATYPE))
        .integer;
}

static int create(struct pmpi_call *call)
{
    enum checker_type_state state = CHECKER_TYPE_UNCOMMITTED;
    if (call->function->does == PMPI_DOES_copy_type)
        state = checker_type_state(given_type(call));
    int code = pmpi_forward(call);
    CHECKER_LOCK_BLOCK();
    if (code == MPI_SUCCESS)
        add(call, call->args.newtype, state);
    return code;
}

static int commit(struct pmpi_call *call)
{
    int code = pmpi_forward(call);
    CHECKER_LOCK_BLOCK();
    struct record *record = vt_map_get(&records, PMPI_KEY(*call->args.newtype));
    if (code == MPI_SUCCESS && record)
        record->state = CHECKER_TYPE_USABLE;
    return code;
}

static struct record *find_for_free(MPI_Datatype handle, uint64_t *generation)
{
    CHECKER_LOCK_BLOCK();
    struct record *record = record_of(handle);
    *generation = record ? record->generation : 0;
    return record;
}

/* The attribute callbacks that MPI runs may still use the handle, and another thread may get it
 * before we are back. */
static int release(struct pmpi_call *call)
{
    uint64_t generation = 0;
    struct record *record = find_for_free(*call->args.newtype, &generation);
    int code = pmpi_forward(call);
    CHECKER_LOCK_BLOCK();
    if (code != MPI_SUCCESS || !record || record->generation != generation || --record->handles > 0)
        return code;
    /* Of a datatype that we did not see made, the program may have more handles. */
    bool was_last = record->handles == 0;
    reset(record, was_last ? CHECKER_TYPE_FREED : CHECKER_TYPE_USABLE);
    if (was_last)
        note_origin(record, call);
    return code;
}

/* A handle that a query gave out: the program must free it, unless it is predefined. */
static void add_returned(const struct pmpi_call *call, const MPI_Datatype *handle)
{
    struct record *record = *handle == MPI_DATATYPE_NULL ? NULL : record_of(*handle);
    if (!record)
        return;
    if (checker_combiner_is_predefined(pmpi_envelope_of(*handle).combiner)) {
        if (record->state == CHECKER_TYPE_FREED)
            reset(record, CHECKER_TYPE_USABLE);
    } else if (record->handles > 0) {
        record->handles++;
    } else {
        add(call, handle, CHECKER_TYPE_USABLE);
    }
}

static bool returns_datatypes(const struct pmpi_param *param)
{
    return param->meaning == PMPI_IS_DATATYPE &&
           (param->passing == PMPI_OUT || param->passing == PMPI_OUT_ARRAY);
}

static int query(struct pmpi_call *call)
{
    int code = pmpi_forward(call);
    CHECKER_LOCK_BLOCK();
    for (int i = 0; code == MPI_SUCCESS && i < call->function->param_count; i++) {
        const struct pmpi_param *param = &call->function->params[i];
        if (!returns_datatypes(param))
            continue;
        const MPI_Datatype *handles = pmpi_argument(call, i).pointer;
        MPI_Count count = 1;
        if (param->passing == PMPI_OUT_ARRAY)
            count = pmpi_envelope_of(given_type(call)).types;
        for (MPI_Count k = 0; handles && k < count; k++)
            add_returned(call, &handles[k]);
    }
    return code;
}

/* Signatures know a predefined datatype by its first name. */
static int rename_type(struct pmpi_call *call)
{
    MPI_Datatype handle = given_type(call);
    if (pmpi_envelope_of(handle).combiner == MPI_COMBINER_NAMED)
        checker_type_of(handle);
    return pmpi_forward(call);
}

static pmpi_interceptor *handler_for(const struct pmpi_function *function)
{
    if (checker_enabled == 0)
        return NULL;
    if (function->family == PMPI_FAMILY_type_create)
        return create;
    if (function->family == PMPI_FAMILY_type_commit)
        return commit;
    if (function->family == PMPI_FAMILY_type_free)
        return release;
    if (function->does == PMPI_DOES_name_type)
        return rename_type;
    for (int i = 0; i < function->param_count; i++) {
        if (returns_datatypes(&function->params[i]) && !(function->flags & PMPI_ANYTIME))
            return query;
    }
    return NULL;
}

static void start(void)
{
    checker_leaks_set_limit(&leaks, "CHECK-MAX-DATATYPES", checker_options.max_datatypes);
}

static void finish(void)
{
    CHECKER_LOCK_BLOCK();
    checker_leaks_report(&leaks);
}

const struct checker_family checker_types_family = {
    .start = start, .finish = finish, .handler_for = handler_for};
