/* MPI-IO. */
#include "pmpi/families/objects.h"

static struct pmpi_objects files = {.definition = STF_FILE, .lock = PTHREAD_MUTEX_INITIALIZER};

static uint64_t new_file_key(const struct pmpi_call *call)
{
    return PMPI_KEY(*call->args.newfile);
}

int pmpi_trace_file_open(struct pmpi_call *call)
{
    return pmpi_objects_create(&files, call, new_file_key);
}

/* Lets readers match the call with those of the file's other ranks, for which it may wait. */
static struct vt_operation record_collective(const struct pmpi_call *call, uint64_t key)
{
    uint32_t file = call->thread ? pmpi_objects_id(&files, key) : 0;
    if (file == 0)
        return (struct vt_operation){0};
    VT_RECORD(call->thread, STF_IO, file, STF_NO_DATA, 0, STF_COLLECTIVE_IO, -1);
    return vt_last_operation(call->thread);
}

int pmpi_trace_file_collective(struct pmpi_call *call)
{
    struct vt_operation operation = record_collective(call, PMPI_KEY(call->args.file));
    int code = pmpi_proceed(call);
    pmpi_operation_begun(call, operation, code);
    return code;
}

int pmpi_trace_file_close(struct pmpi_call *call)
{
    if (call->thread == NULL || call->args.newfile == NULL)
        return pmpi_proceed(call);
    struct vt_operation operation = record_collective(call, new_file_key(call));
    int code = pmpi_objects_free(&files, call, new_file_key(call));
    pmpi_operation_begun(call, operation, code);
    return code;
}

/* The data of a split collective is recorded whole in its first half. */
int pmpi_trace_io(struct pmpi_call *call)
{
    const struct pmpi_function *function = call->function;
    const struct pmpi_args *args = &call->args;
    uint32_t file = call->thread ? pmpi_objects_id(&files, PMPI_KEY(args->file)) : 0;
    if (file == 0)
        return pmpi_proceed(call);
    bool reads = function->subtype == STF_READ;
    int64_t bytes = reads ? pmpi_bytes(args->recvcount, args->recvtype)
                          : pmpi_bytes(args->sendcount, args->sendtype);
    VT_RECORD(call->thread, STF_IO, file, function->subtype, bytes, pmpi_operation_flags(call),
              PMPI_HAS(function, offset) ? args->offset : -1);
    struct vt_operation operation = vt_last_operation(call->thread);

    MPI_Status spare;
    const MPI_Status *status =
        reads && PMPI_HAS(function, status) ? pmpi_keep_status(call, &spare) : NULL;
    int code = pmpi_proceed(call);
    if (code == MPI_SUCCESS && status != NULL)
        pmpi_record_short_read(call->thread, operation, bytes, status);
    struct pmpi_traced_request *request = pmpi_operation_begun(call, operation, code);
    if (request != NULL) {
        request->reads_file = reads;
        request->post.bytes = bytes;
    }
    return code;
}
