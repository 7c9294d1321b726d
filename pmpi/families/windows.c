/* One-sided communication. */
#include "pmpi/families/objects.h"

static struct pmpi_objects windows = {.definition = STF_WINDOW, .lock = PTHREAD_MUTEX_INITIALIZER};

static uint64_t new_window_key(const struct pmpi_call *call)
{
    return PMPI_KEY(*call->args.newwin);
}

/* 0 if there is nothing to record. */
static uint32_t window_of(const struct pmpi_call *call)
{
    if (call->thread == NULL ||
        (PMPI_HAS(call->function, dest) && call->args.dest == MPI_PROC_NULL))
        return 0;
    return pmpi_objects_id(&windows, PMPI_KEY(call->args.win));
}

int pmpi_trace_win_create(struct pmpi_call *call)
{
    return pmpi_objects_create(&windows, call, new_window_key);
}

int pmpi_trace_win_free(struct pmpi_call *call)
{
    if (call->thread == NULL || call->args.newwin == NULL)
        return pmpi_proceed(call);
    uint32_t window = pmpi_objects_id(&windows, new_window_key(call));
    if (window != 0)
        VT_RECORD(call->thread, STF_RMA_SYNC, window, STF_WIN_FREE, STF_ANY);
    return pmpi_objects_free(&windows, call, new_window_key(call));
}

static void record_group(const struct pmpi_call *call, uint32_t window)
{
    MPI_Group members;
    int size = 0;
    if (call->args.group == MPI_GROUP_NULL || PMPI_KEY(call->args.group) == 0)
        return;
    PMPI_REAL(Win_get_group)(call->args.win, &members);
    PMPI_REAL(Group_size)(call->args.group, &size);
    for (int i = 0; i < size; i++) {
        int target = MPI_UNDEFINED;
        PMPI_REAL(Group_translate_ranks)(call->args.group, 1, &i, members, &target);
        if (target != MPI_UNDEFINED)
            VT_RECORD(call->thread, STF_RMA_SYNC, window, call->function->subtype, target);
    }
    PMPI_REAL(Group_free)(&members);
}

int pmpi_trace_win_sync(struct pmpi_call *call)
{
    const struct pmpi_function *function = call->function;
    uint32_t window = window_of(call);
    if (window == 0)
        return pmpi_proceed(call);
    if (function->flags & PMPI_POLL) {
        int code = pmpi_proceed(call);
        if (code == MPI_SUCCESS && *call->args.flag)
            VT_RECORD(call->thread, STF_RMA_SYNC, window, function->subtype, STF_ANY);
        return code;
    }
    bool shared = PMPI_HAS(function, mode) && call->args.mode == MPI_LOCK_SHARED;
    if (PMPI_HAS(function, group))
        record_group(call, window);
    else
        VT_RECORD(call->thread, STF_RMA_SYNC, window,
                  shared ? STF_WIN_LOCK_SHARED : function->subtype,
                  PMPI_HAS(function, dest) ? call->args.dest : STF_ANY);
    return pmpi_proceed(call);
}

int pmpi_trace_rma(struct pmpi_call *call)
{
    const struct pmpi_function *function = call->function;
    const struct pmpi_args *args = &call->args;
    uint32_t window = window_of(call);
    if (window == 0)
        return pmpi_proceed(call);
    int64_t sent = 0;
    int64_t received = 0;
    if (PMPI_HAS(function, sendbuf) && !(PMPI_HAS(function, op) && args->op == MPI_NO_OP))
        sent = pmpi_bytes(PMPI_HAS(function, sendcount) ? args->sendcount : 1, args->sendtype);
    if (PMPI_HAS(function, recvbuf))
        received = pmpi_bytes(PMPI_HAS(function, recvcount) ? args->recvcount : 1, args->recvtype);
    VT_RECORD(call->thread, STF_RMA, window, function->subtype, args->dest, sent, received,
              pmpi_operation_flags(call));
    struct vt_operation operation = vt_last_operation(call->thread);
    int code = pmpi_proceed(call);
    pmpi_operation_begun(call, operation, code);
    return code;
}
