#include "pmpi/families/operations.h"

_Static_assert((int)PMPI_NONBLOCKING == STF_NONBLOCKING &&
                   (int)PMPI_SYNCHRONOUS == STF_SYNCHRONOUS && (int)PMPI_BUFFERED == STF_BUFFERED &&
                   (int)PMPI_READY == STF_READY && (int)PMPI_PARTITIONED == STF_PARTITIONED &&
                   (int)PMPI_COLLECTIVE_IO == STF_COLLECTIVE_IO,
               "a function's flags go into records unchanged");

struct pmpi_requests pmpi_traced_requests = PMPI_REQUESTS_OF(struct pmpi_traced_request);

/* The handle may be given out again before this call returns, so the adapter has forgotten its
 * size. But it may be used until it is freed. */
int pmpi_trace_type_free(struct pmpi_call *call)
{
    MPI_Datatype type = call->args.newtype ? *call->args.newtype : MPI_DATATYPE_NULL;
    int code = pmpi_proceed(call);
    pmpi_forget_size(type);
    return code;
}

bool pmpi_took_message(int code)
{
    int error_class = MPI_ERR_OTHER;
    PMPI_REAL(Error_class)(code, &error_class);
    return error_class == MPI_ERR_TRUNCATE;
}

void pmpi_record_short_read(struct vt_thread *thread, struct vt_operation read, int64_t asked,
                            const MPI_Status *status)
{
    int64_t bytes = pmpi_status_bytes(status);
    if (read.number != 0 && bytes < asked)
        VT_RECORD(thread, STF_IO_SHORT, VT_OPERATION_KEYS(thread, read), bytes);
}
