#include "checker/checks/params/arrays.h"

#include "checker/engine/handles/comm.h"
#include "checker/engine/report/origin.h"
#include "pmpi/comms.h"
#include "pmpi/dispatch.h"
#include "pmpi/families.h"
#include "util/map.h"
#include "util/modules.h"
#include "util/script_lines.h"

#include <assert.h>

#define FIELD(name) offsetof(struct pmpi_args, name)

static bool is_array(const struct pmpi_param *param)
{
    return (param->passing == PMPI_IN_ARRAY || param->passing == PMPI_OUT_ARRAY) &&
           param->meaning != PMPI_IS_BUFFER;
}

static bool is_concerned(const struct pmpi_function *function, const struct pmpi_param *param)
{
    enum pmpi_meaning first = function->params[0].meaning;
    if (param->offset == FIELD(status))
        return true;
    switch (function->family) {
    case PMPI_FAMILY_type_create:
        return is_array(param) && (first == PMPI_IS_COUNT || first == PMPI_IS_LENGTH);
    case PMPI_FAMILY_collective:
        return is_array(param);
    default:
        return is_array(param) && PMPI_HAS(function, count) &&
               (param->offset == FIELD(request) || param->offset == FIELD(index));
    }
}

unsigned checker_arrays_of(const struct pmpi_function *function)
{
    unsigned positions = 0;
    for (int i = 0; i < function->param_count; i++)
        positions |= (unsigned)is_concerned(function, &function->params[i]) << i;
    return positions;
}

static int64_t collective_length(const struct pmpi_call *call, const struct pmpi_param *param)
{
    const struct checker_comm *comm = checker_comm_of(call->args.comm);
    enum stf_pattern pattern = call->function->subtype;
    bool sends = param->offset == FIELD(sendcounts) || param->offset == FIELD(sdispls) ||
                 param->offset == FIELD(sendtypes);
    if (!comm || (sends && call->args.sendbuf == MPI_IN_PLACE))
        return 0;
    if (PMPI_HAS(call->function, root))
        return call->args.root == (comm->inter ? MPI_ROOT : comm->rank) ? comm->peers : 0;
    if (pattern < STF_NEIGHBOR_ALLGATHER)
        return pattern == STF_REDUCE_SCATTER ? comm->size : comm->peers;
    int sources = 0;
    int destinations = 0;
    pmpi_comm_degrees(comm->tracked, &sources, &destinations);
    return sends ? destinations : sources;
}

static int64_t length_of(const struct pmpi_call *call, const struct pmpi_param *param)
{
    if (!is_array(param))
        return 1;
    if (call->function->family == PMPI_FAMILY_collective)
        return collective_length(call, param);
    return call->function->family == PMPI_FAMILY_type_create ? pmpi_argument(call, 0).integer
                                                             : call->args.count;
}

static int64_t item_size(const struct pmpi_function *function, const struct pmpi_param *param)
{
    switch (param->meaning) {
    case PMPI_IS_STATUS:
        return sizeof(MPI_Status);
    case PMPI_IS_REQUEST:
        return sizeof(MPI_Request);
    case PMPI_IS_DATATYPE:
        return sizeof(MPI_Datatype);
    case PMPI_IS_AINT:
    case PMPI_IS_WIDE_AINT:
        return sizeof(MPI_Aint);
    case PMPI_IS_COUNT:
    case PMPI_IS_WIDE_INT:
    case PMPI_IS_DISPLACEMENT:
        return function->flags & PMPI_LARGE ? sizeof(MPI_Count) : sizeof(int);
    default:
        return sizeof(int);
    }
}

#ifdef OPEN_MPI
/* Open MPI's bindings give the C function arrays of their own in place of handles and statuses. */
static void see_through_binding(const struct pmpi_call *call, int position,
                                struct checker_array *array)
{
    const struct pmpi_param *param = &call->function->params[position];
    if (param->meaning != PMPI_IS_STATUS && param->meaning != PMPI_IS_REQUEST &&
        param->meaning != PMPI_IS_DATATYPE)
        return;
    array->start = pmpi_self.binding->arguments[position];
    if (param->meaning != PMPI_IS_STATUS)
        array->item_size = sizeof(MPI_Fint);
    else if (array->start == MPI_F_STATUSES_IGNORE ||
             (array->start == MPI_F_STATUS_IGNORE && array->length == 1))
        array->start = NULL;
}
#endif

/* False if there is nothing to it. */
VT_INLINE bool describe(const struct pmpi_call *call, int position, struct checker_array *array)
{
    const struct pmpi_function *function = call->function;
    const struct pmpi_param *param = &function->params[position];
    const void *start = pmpi_argument(call, position).pointer;
    if (!start || (param->meaning == PMPI_IS_STATUS && start == MPI_STATUS_IGNORE))
        return false;
    *array = (struct checker_array){.start = start,
                                    .length = length_of(call, param),
                                    .item_size = item_size(function, param),
                                    .name = param->name,
                                    .may_be_unfilled = PMPI_HAS(function, outcount) &&
                                                       param->meaning != PMPI_IS_REQUEST};
#ifdef OPEN_MPI
    if (call->from_fortran)
        see_through_binding(call, position, array);
#endif
    return array->start && array->length > 0;
}

bool checker_arrays_check(const struct pmpi_call *call, unsigned positions)
{
    for (; positions != 0 && !call->hidden; positions &= positions - 1) {
        struct checker_array array;
        if (describe(call, __builtin_ctz(positions), &array) &&
            !checker_memory_check_array(call, &array))
            return false;
    }
    return true;
}

static bool is_from_mpi4py(const void *caller)
{
    static struct vt_map known; /* 1 for no, 2 for yes */
    uint64_t answer = vt_map_get_number(&known, vt_code_key(caller));
    if (answer == 0) {
        const char *module = vt_module_at(caller).name;
        answer = 1 + (vt_script_line_at(caller) || (module && strstr(module, "/mpi4py/")));
        vt_map_put_number(&known, vt_code_key(caller), answer);
    }
    return answer == 2;
}

/* A language binding may make arrays of its own and free them at once, as MPICH's mpi_f08 and
 * mpi4py do. The program can do nothing about those. */
static bool is_programs_own(const struct pmpi_call *call, int position)
{
    if (call->from_fortran)
        return pmpi_self.binding->arguments[position] == pmpi_argument(call, position).pointer;
    return !is_from_mpi4py(call->caller);
}

size_t checker_arrays_in_use(const struct pmpi_call *call,
                             struct checker_buffer arrays[CHECKER_MOST_ARRAYS],
                             const char *names[CHECKER_MOST_ARRAYS])
{
    const struct pmpi_function *function = call->function;
    size_t count = 0;
    if (function->family != PMPI_FAMILY_collective || call->hidden)
        return 0;
    for (int i = 0; i < function->param_count; i++) {
        struct checker_array array;
        if (!is_array(&function->params[i]) || !is_programs_own(call, i) ||
            !describe(call, i, &array))
            continue;
        int64_t bytes = array.length * array.item_size;
        size_t place = 0;
        while (place < count && arrays[place].base != array.start)
            place++;
        if (place < count && arrays[place].count >= bytes)
            continue;
        assert(place < CHECKER_MOST_ARRAYS);
        arrays[place] = checker_buffer_of(array.start, bytes, MPI_BYTE, false);
        names[place] = array.name;
        count += place == count;
    }
    return count;
}
