#include "pmpi/families/operations.h"

_Static_assert((int)PMPI_NONBLOCKING == STF_NONBLOCKING &&
                   (int)PMPI_SYNCHRONOUS == STF_SYNCHRONOUS && (int)PMPI_BUFFERED == STF_BUFFERED &&
                   (int)PMPI_READY == STF_READY && (int)PMPI_PARTITIONED == STF_PARTITIONED &&
                   (int)PMPI_COLLECTIVE_IO == STF_COLLECTIVE_IO,
               "a function's flags go into records unchanged");

struct pmpi_requests pmpi_traced_requests = PMPI_REQUESTS_OF(struct pmpi_traced_request);

int pmpi_trace_plain(struct pmpi_call *call)
{
    return pmpi_proceed(call);
}

struct pmpi_traced_request *pmpi_remember_request(const struct pmpi_call *call)
{
    const MPI_Request *variable = call->args.request;
    pmpi_lock(&pmpi_traced_requests.lock);
    struct pmpi_traced_request *request =
        pmpi_requests_add(&pmpi_traced_requests, PMPI_KEY(*variable), variable);
    if (request != NULL) {
        request->receive.number = request->other.number = 0;
        request->persistent = call->function->flags & PMPI_PERSISTENT;
        request->cancelling = request->blank_status = request->reads_file = false;
        request->post.comm = request->send.comm = 0;
        request->collective.comm = NULL;
    }
    pmpi_unlock(&pmpi_traced_requests.lock);
    return request;
}

struct pmpi_traced_request *pmpi_operation_begun(const struct pmpi_call *call,
                                                 struct vt_operation operation, int code)
{
    if (VT_UNLIKELY(code != MPI_SUCCESS)) {
        pmpi_record_done(call->thread, operation, STF_FAILED);
        return NULL;
    }
    if (!(call->function->flags & PMPI_NONBLOCKING))
        return NULL;
    struct pmpi_traced_request *request = pmpi_remember_request(call);
    if (request != NULL)
        request->other = operation;
    return request;
}

/* A message that was too long has been taken all the same. */
static VT_COLD bool took_message(int code)
{
    int error_class = MPI_ERR_OTHER;
    PMPI_REAL(Error_class)(code, &error_class);
    return error_class == MPI_ERR_TRUNCATE;
}

void pmpi_record_receipt(struct vt_thread *thread, struct vt_operation receive, uint32_t comm,
                         int code, const MPI_Status *status)
{
    if (receive.number == 0)
        return;
    if (VT_UNLIKELY(code != MPI_SUCCESS) && (status == NULL || !took_message(code)))
        pmpi_record_done(thread, receive, STF_FAILED);
    else
        VT_RECORD(thread, STF_RECV, VT_OPERATION_KEYS(thread, receive), comm, status->MPI_SOURCE,
                  status->MPI_TAG, pmpi_status_bytes(status));
}

void pmpi_record_short_read(struct vt_thread *thread, struct vt_operation read, int64_t asked,
                            const MPI_Status *status)
{
    int64_t bytes = pmpi_status_bytes(status);
    if (read.number != 0 && bytes < asked)
        VT_RECORD(thread, STF_IO_SHORT, VT_OPERATION_KEYS(thread, read), bytes);
}
