#include "checker/checks/params/params.h"

#include "checker/checks/params/arrays.h"
#include "checker/checks/params/files.h"
#include "checker/checks/params/portability.h"
#include "checker/engine/handles/comm.h"
#include "checker/engine/handles/errors.h"
#include "checker/engine/handles/handles.h"
#include "checker/engine/job.h"
#include "checker/engine/predefined.h"
#include "checker/engine/report/report.h"
#include "pmpi/families.h"

#include <string.h>

#define FIELD(name) offsetof(struct pmpi_args, name)

/* For each function, the positions that check_param() and checker_arrays_check() look at. */
static struct {
    uint16_t params, arrays;
} plans[PMPI_FUNCTION_COUNT];

static const struct kind {
    const char *noun;
    int code;
} kinds[] = {[PMPI_IS_COMM] = {"communicator", MPI_ERR_COMM},
             [PMPI_IS_GROUP] = {"group", MPI_ERR_GROUP},
             [PMPI_IS_OP] = {"operation", MPI_ERR_OP},
             [PMPI_IS_WIN] = {"window", MPI_ERR_WIN},
             [PMPI_IS_FILE] = {"file", MPI_ERR_FILE},
             [PMPI_IS_INFO] = {"info object", MPI_ERR_INFO},
             [PMPI_IS_REQUEST] = {"request", MPI_ERR_REQUEST},
             [PMPI_IS_MESSAGE] = {"message", MPI_ERR_REQUEST}};

static bool is_object(enum pmpi_meaning meaning)
{
    return meaning < VT_COUNT_OF(kinds) && kinds[meaning].noun;
}

/* Whether check_transfers() or the checks of collectives deal with this parameter. */
static bool describes_transfer(const struct pmpi_param *param)
{
    static const size_t fields[] = {FIELD(sendcount),    FIELD(sendtype),    FIELD(recvcount),
                                    FIELD(recvtype),     FIELD(sendtypes),   FIELD(recvtypes),
                                    FIELD(target_count), FIELD(target_type), FIELD(op)};
    for (size_t i = 0; i < VT_COUNT_OF(fields); i++) {
        if (param->offset == fields[i])
            return true;
    }
    return false;
}

/* Parameters that count on one rank only, or that may be null. */
static bool is_exempt(const struct pmpi_function *function, int position)
{
    const struct pmpi_param *param = &function->params[position];
    if (function->family == PMPI_FAMILY_comm_create && function->subtype == PMPI_COMM_DYNAMIC)
        return param->meaning != PMPI_IS_COMM;
    return param->offset == FIELD(peer_comm) ||
           (position == 0 && function->flags & PMPI_NULL_ALLOWED);
}

static bool needs_check(const struct pmpi_param *param)
{
    switch (param->passing) {
    case PMPI_BY_VALUE:
        return is_object(param->meaning) || param->meaning == PMPI_IS_DATATYPE ||
               param->meaning == PMPI_IS_COUNT || param->meaning == PMPI_IS_LENGTH ||
               param->meaning == PMPI_IS_LONG_COUNT;
    case PMPI_OUT:
    case PMPI_IN_OUT:
        return param->meaning != PMPI_IS_STATUS || MPI_STATUS_IGNORE != NULL;
    default:
        return false;
    }
}

bool checker_params_concern(const struct pmpi_function *function)
{
    if (function->flags & (PMPI_ANYTIME | PMPI_NO_CODE | PMPI_CONVERTS))
        return false;
    uint16_t plan = 0;
    for (int i = 0; i < function->param_count; i++) {
        const struct pmpi_param *param = &function->params[i];
        if (needs_check(param) && !describes_transfer(param) && !is_exempt(function, i))
            plan |= 1U << i;
    }
    plans[function->id].params = plan;
    plans[function->id].arrays = (uint16_t)checker_arrays_of(function);
    return plan != 0 || plans[function->id].arrays != 0;
}

static bool may_be_null(const struct pmpi_function *function, enum pmpi_meaning meaning)
{
    if (meaning == PMPI_IS_REQUEST)
        return function->family == PMPI_FAMILY_completion || function->flags & PMPI_POLL;
    return meaning == PMPI_IS_INFO;
}

static bool check_object(const struct pmpi_call *call, const struct pmpi_param *param, uint64_t key,
                         struct checker_fault *fault)
{
    const struct kind *kind = &kinds[param->meaning];
    bool is_request = param->meaning == PMPI_IS_REQUEST;
    if (is_request && call->function->family == PMPI_FAMILY_completion && key != 0)
        return true;
    const struct checker_predefined *predefined = checker_predefined_find(param->meaning, key);
    if (predefined && predefined->null)
        return may_be_null(call->function, param->meaning) ||
               checker_fault_set(fault, kind->code, "The %s is %s.", kind->noun, predefined->name);
    if (predefined)
        return param->passing != PMPI_IN_OUT || param->meaning == PMPI_IS_GROUP ||
               checker_fault_set(fault, kind->code, "%s is predefined and cannot be freed.",
                                 predefined->name);
    if (key == 0)
        return checker_fault_set(fault, kind->code, "The %s is not a valid handle.", kind->noun);
    if (is_request || !checker_handles_freed(param->meaning, key, &fault->earlier))
        return true;
    bool is_unopened = pmpi_functions[fault->earlier.function]->family == PMPI_FAMILY_file_open;
    checker_fault_set(fault, kind->code, "The %s %s.", kind->noun,
                      is_unopened ? "did not open" : "has been freed");
    fault->dangling = true;
    fault->history = is_unopened ? NULL : "It was freed at:";
    return false;
}

static bool check_type(const struct pmpi_call *call, uint64_t key, struct checker_fault *fault)
{
    if (!checker_params_check_type((MPI_Datatype)key, "", fault))
        return false;
    const struct checker_predefined *predefined = checker_predefined_find(PMPI_IS_DATATYPE, key);
    return !predefined || call->function->family != PMPI_FAMILY_type_free ||
           checker_fault_set(fault, MPI_ERR_TYPE, "%s is predefined and cannot be freed.",
                             predefined->name);
}

static bool check_param(const struct pmpi_call *call, int position, struct checker_fault *fault)
{
    const struct pmpi_param *param = &call->function->params[position];
    union pmpi_value value = pmpi_argument(call, position);
    uint64_t key = (uint64_t)value.integer;
    if (param->passing != PMPI_BY_VALUE && !value.pointer)
        return checker_fault_set(fault,
                                 param->meaning == PMPI_IS_REQUEST ? MPI_ERR_REQUEST : MPI_ERR_ARG,
                                 "The argument %s is a null pointer.", param->name);
    if (param->passing == PMPI_OUT ||
        (param->meaning == PMPI_IS_COMM && key == PMPI_KEY(MPI_COMM_WORLD)))
        return true;
    if (is_object(param->meaning) || param->meaning == PMPI_IS_DATATYPE) {
        checker_handles_read(call, position, &key);
        return param->meaning == PMPI_IS_DATATYPE ? check_type(call, key, fault)
                                                  : check_object(call, param, key, fault);
    }
    if (param->passing == PMPI_BY_VALUE && value.integer < 0)
        return checker_fault_set(fault, strstr(param->name, "count") ? MPI_ERR_COUNT : MPI_ERR_ARG,
                                 "The argument %s is negative: %lld.", param->name,
                                 (long long)value.integer);
    return true;
}

static bool check_tag(const struct pmpi_call *call, int tag, struct checker_fault *fault)
{
    if (tag >= 0 && tag <= checker_job.tag_limit) {
        if (VT_UNLIKELY(tag > CHECKER_PORTABLE_TAG_LIMIT))
            checker_portability_note_tag(call, tag);
        return true;
    }
    if (tag == MPI_ANY_TAG)
        return checker_fault_set(fault, MPI_ERR_TAG, "MPI_ANY_TAG is only for receiving.");
    return checker_fault_set(fault, MPI_ERR_TAG, "Tag %d is %s.", tag,
                             tag < 0 ? "negative" : "greater than MPI_TAG_UB");
}

static bool check_peer(const struct pmpi_call *call, const char *role, int peer,
                       struct checker_fault *fault)
{
    const struct checker_comm *comm = checker_comm_of(call->args.comm);
    if (!comm || (peer >= 0 && peer < comm->peers))
        return true;
    if (peer == MPI_ANY_SOURCE)
        return checker_fault_set(fault, MPI_ERR_RANK,
                                 "%s %d is no rank: MPI_ANY_SOURCE is only for receiving.", role,
                                 peer);
    return checker_fault_set(fault, MPI_ERR_RANK, "%s %d is outside a %s of size %d.", role, peer,
                             comm->inter ? "remote group" : "communicator", comm->peers);
}

static bool check_send(const struct pmpi_call *call, struct checker_fault *fault)
{
    const struct pmpi_args *args = &call->args;
    return args->dest == MPI_PROC_NULL ||
           (checker_params_check_data(args->sendbuf, args->sendcount, args->sendtype, "send ",
                                      fault) &&
            check_peer(call, "Destination", args->dest, fault) &&
            check_tag(call, args->sendtag, fault));
}

static bool check_envelope(const struct pmpi_call *call, struct checker_fault *fault)
{
    const struct pmpi_args *args = &call->args;
    return args->source == MPI_PROC_NULL ||
           ((args->source == MPI_ANY_SOURCE || check_peer(call, "Source", args->source, fault)) &&
            (args->recvtag == MPI_ANY_TAG || check_tag(call, args->recvtag, fault)));
}

static bool check_received_data(const struct pmpi_args *args, struct checker_fault *fault)
{
    return checker_params_check_data(args->recvbuf, args->recvcount, args->recvtype, "receive ",
                                     fault);
}

static bool check_receive(const struct pmpi_call *call, struct checker_fault *fault)
{
    return call->args.source == MPI_PROC_NULL ||
           (check_received_data(&call->args, fault) && check_envelope(call, fault));
}

static bool check_one_sided(const struct pmpi_call *call, struct checker_fault *fault)
{
    const struct pmpi_function *function = call->function;
    const struct pmpi_args *args = &call->args;
    bool counted = PMPI_HAS(function, target_count); /* else each buffer holds one item */
    bool reduces = PMPI_HAS(function, op);
    if (args->dest == MPI_PROC_NULL)
        return true;
    if (PMPI_HAS(function, sendbuf) && !(reduces && args->op == MPI_NO_OP) &&
        !checker_params_check_data(args->sendbuf, counted ? args->sendcount : 1, args->sendtype,
                                   "origin ", fault))
        return false;
    if (PMPI_HAS(function, recvbuf) &&
        !checker_params_check_data(args->recvbuf, counted ? args->recvcount : 1, args->recvtype,
                                   function->subtype == STF_GET ? "origin " : "result ", fault))
        return false;
    if (PMPI_HAS(function, compare_addr) &&
        !checker_params_check_data(args->compare_addr, 1, args->sendtype, "compare ", fault))
        return false;
    return checker_params_check_data(args, counted ? args->target_count : 1, args->target_type,
                                     "target ", fault) &&
           (!reduces || checker_params_check_reduction(call, args->op, args->target_type, fault));
}

static bool check_new_window(const struct pmpi_call *call, struct checker_fault *fault)
{
    if (!PMPI_HAS(call->function, size))
        return true;
    long long size = call->args.size;
    long long unit = call->args.disp_unit;
    if (size < 0)
        return checker_fault_set(fault, MPI_ERR_SIZE, "The size is negative: %lld.", size);
    if (unit <= 0)
        return checker_fault_set(fault, MPI_ERR_DISP, "The displacement unit is %lld.", unit);
    return !PMPI_HAS(call->function, base) || size == 0 || call->args.base ||
           checker_fault_set(fault, MPI_ERR_BASE,
                             "The window's base is a null pointer, but its size is %lld.", size);
}

static bool check_request_array(const struct pmpi_call *call, struct checker_fault *fault)
{
    const struct pmpi_function *function = call->function;
    const struct pmpi_args *args = &call->args;
    if (!PMPI_HAS(function, count) || args->count == 0)
        return true;
    if (!args->request)
        return checker_fault_set(fault, MPI_ERR_REQUEST,
                                 "The array of requests is a null pointer.");
    if (PMPI_HAS(function, index) && !args->index)
        return checker_fault_set(fault, MPI_ERR_ARG, "The array of indices is a null pointer.");
    if (PMPI_HAS(function, status) && !args->status && MPI_STATUSES_IGNORE != NULL)
        return checker_fault_set(fault, MPI_ERR_ARG, "The array of statuses is a null pointer.");
    for (int i = 0; i < args->count && function->family == PMPI_FAMILY_start; i++) {
        if (args->request[i] == MPI_REQUEST_NULL)
            return checker_fault_set(fault, MPI_ERR_REQUEST, "Request %d is MPI_REQUEST_NULL.", i);
    }
    return true;
}

/* The first parameter of a datatype constructor is the length of its arrays. */
static bool check_type_arrays(const struct pmpi_call *call, struct checker_fault *fault)
{
    const struct pmpi_function *function = call->function;
    enum pmpi_meaning first = function->params[0].meaning;
    int64_t length =
        first == PMPI_IS_COUNT || first == PMPI_IS_LENGTH ? pmpi_argument(call, 0).integer : 0;
    for (int i = 1; i < function->param_count && length > 0; i++) {
        const struct pmpi_param *param = &function->params[i];
        const void *array = pmpi_argument(call, i).pointer;
        if (param->passing != PMPI_IN_ARRAY)
            continue;
        if (!array)
            return checker_fault_set(fault, MPI_ERR_ARG, "The argument %s is a null pointer.",
                                     param->name);
        for (int64_t k = 0; k < length && param->meaning == PMPI_IS_DATATYPE; k++) {
            if (!checker_params_check_type(((const MPI_Datatype *)array)[k], "member ", fault))
                return false;
        }
    }
    return true;
}

static bool check_local_data(const struct pmpi_call *call, struct checker_fault *fault)
{
    const struct pmpi_function *function = call->function;
    const struct pmpi_args *args = &call->args;
    bool writes = PMPI_HAS(function, recvbuf);
    if (!checker_params_check_data(writes ? args->recvbuf : args->sendbuf, args->items,
                                   args->datatype, "", fault))
        return false;
    if (!writes || !PMPI_HAS(function, sendbuf))
        return true;
    MPI_Op op = (MPI_Op)pmpi_argument(call, pmpi_position_of(function, PMPI_IS_OP)).integer;
    return checker_params_check_reduction(call, op, args->datatype, fault);
}

static bool check_other(const struct pmpi_call *call, struct checker_fault *fault)
{
    if (PMPI_HAS(call->function, color) && call->args.color < 0 &&
        call->args.color != MPI_UNDEFINED)
        return checker_fault_set(fault, MPI_ERR_ARG, "The color is negative: %d.",
                                 call->args.color);
    return PMPI_HAS(call->function, items) ? check_local_data(call, fault)
                                           : checker_params_check_topology(call, fault);
}

static bool check_by_family(const struct pmpi_call *call, struct checker_fault *fault)
{
    const struct pmpi_args *args = &call->args;
    switch (call->function->family) {
    case PMPI_FAMILY_send:
        return check_send(call, fault);
    case PMPI_FAMILY_recv:
        return check_receive(call, fault);
    case PMPI_FAMILY_sendrecv:
        return check_send(call, fault) && check_receive(call, fault);
    case PMPI_FAMILY_probe:
        return check_envelope(call, fault);
    case PMPI_FAMILY_mrecv:
        return *args->message == MPI_MESSAGE_NO_PROC || check_received_data(args, fault);
    case PMPI_FAMILY_start:
    case PMPI_FAMILY_completion:
    case PMPI_FAMILY_request:
        return check_request_array(call, fault);
    case PMPI_FAMILY_rma:
        return check_one_sided(call, fault);
    case PMPI_FAMILY_win_create:
        return check_new_window(call, fault);
    case PMPI_FAMILY_io:
        return PMPI_HAS(call->function, recvbuf)
                   ? checker_params_check_data(args->recvbuf, args->recvcount, args->recvtype, "",
                                               fault)
                   : checker_params_check_data(args->sendbuf, args->sendcount, args->sendtype, "",
                                               fault);
    case PMPI_FAMILY_type_create:
        return check_type_arrays(call, fault);
    default:
        return check_other(call, fault);
    }
}

bool checker_params_check(const struct pmpi_call *call, struct checker_fault *fault)
{
    for (unsigned plan = plans[call->function->id].params; plan != 0; plan &= plan - 1) {
        if (!check_param(call, __builtin_ctz(plan), fault))
            return false;
    }
    unsigned arrays = plans[call->function->id].arrays;
    if (arrays != 0 && VT_UNLIKELY(!checker_arrays_check(call, arrays)))
        return checker_fault_set(fault, MPI_ERR_ARG, "%s", "");
    return check_by_family(call, fault);
}

int checker_params_reject(struct pmpi_call *call, const struct checker_fault *fault, bool guarded)
{
    bool reported = !*fault->text;
    if (!reported && checker_errors_are_fatal(call)) {
        struct checker_report *report = checker_report_new(CHECK_CALL_FAILED);
        checker_report_text(report, "%s", fault->text);
        checker_report_call(report, call, "Error occurred at:");
        if (fault->history)
            checker_report_origin(report, &fault->earlier, "%s", fault->history);
        if (fault->code == MPI_ERR_FILE && !fault->history)
            checker_files_show_failed_open(report);
        reported = checker_report_emit(report);
    } else if (fault->code == MPI_ERR_FILE) {
        checker_files_report_closed(call, fault);
    }
    if (reported)
        return checker_refuse(call, fault->code);
    return guarded || fault->dangling ? checker_fail(call, fault->code) : pmpi_forward(call);
}
