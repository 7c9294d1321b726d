/* Starting, completing, cancelling and freeing requests. */
#include "pmpi/families/completion.h"

#include "pmpi/families/collectives.h"
#include "pmpi/families/start.h"

#include <errno.h>

static struct pmpi_requests *const table = &pmpi_traced_requests;

void pmpi_start_collective(struct vt_thread *thread, struct pmpi_traced_request *request)
{
    request->other = pmpi_record_collective(thread, &request->collective);
}

static void end_unseen(struct vt_thread *thread, struct pmpi_traced_request *request,
                       enum stf_outcome outcome)
{
    pmpi_record_done(thread, request->receive, outcome);
    pmpi_record_done(thread, request->other, outcome);
    request->receive.number = request->other.number = 0;
}

void pmpi_fail_start(struct vt_thread *thread, const MPI_Request *variables, int count)
{
    for (int i = 0; i < count; i++) {
        struct pmpi_traced_request *request = pmpi_find_live_request(&variables[i]);
        if (request != NULL && request->persistent)
            end_unseen(thread, request, STF_FAILED);
    }
}

int pmpi_trace_start(struct pmpi_call *call)
{
    return pmpi_run_start(call, pmpi_proceed);
}

static bool was_cancelled(const MPI_Status *status)
{
    int cancelled = 0;
    PMPI_REAL(Test_cancelled)(status, &cancelled);
    return cancelled;
}

static void record_end(struct vt_thread *thread, struct pmpi_traced_request *request, int code,
                       const MPI_Status *status)
{
    const struct pmpi_envelope *post = &request->post;
    if (VT_UNLIKELY(request->cancelling) && was_cancelled(status)) {
        end_unseen(thread, request, STF_CANCELLED);
        return;
    }
    if (VT_UNLIKELY(request->reads_file) && code == MPI_SUCCESS)
        pmpi_record_short_read(thread, request->other, post->bytes, status);
    if (VT_UNLIKELY(request->blank_status) && request->receive.number != 0 && code == MPI_SUCCESS)
        VT_RECORD(thread, STF_RECV, VT_OPERATION_KEYS(thread, request->receive), post->comm,
                  post->peer, post->tag, post->bytes);
    else if (request->receive.number != 0)
        pmpi_record_receipt(thread, request->receive, post->comm, code, status);
    pmpi_record_done(thread, request->other, code == MPI_SUCCESS ? STF_COMPLETED : STF_FAILED);
    request->receive.number = request->other.number = 0;
}

void pmpi_end_request(struct vt_thread *thread, struct pmpi_traced_request *request,
                      const MPI_Request *variable, int code, const MPI_Status *status)
{
    if (code == MPI_ERR_PENDING || !(request->persistent || *variable == MPI_REQUEST_NULL))
        return;
    record_end(thread, request, code, status);
    if (!request->persistent)
        pmpi_requests_remove(table, &request->link);
}

bool pmpi_failed_in_request(int code, bool several)
{
    int error_class = MPI_ERR_OTHER;
    PMPI_REAL(Error_class)(code, &error_class);
    if (several)
        return error_class == MPI_ERR_IN_STATUS;
    return error_class != MPI_ERR_ARG && error_class != MPI_ERR_REQUEST &&
           error_class != MPI_ERR_COUNT;
}

MPI_Status *pmpi_allocate_completion(int count)
{
    int saved_errno = errno;
    MPI_Status *statuses = malloc((size_t)count * (sizeof(MPI_Status) + sizeof(MPI_Request)));
    errno = saved_errno;
    return statuses;
}

int pmpi_trace_completion(struct pmpi_call *call)
{
    return pmpi_run_completion(call, pmpi_proceed);
}

static int free_request(struct pmpi_call *call)
{
    struct pmpi_traced_request *request = pmpi_find_live_request(call->args.request);
    int code = pmpi_proceed(call);
    if (code != MPI_SUCCESS || request == NULL)
        return code;
    /* Nobody will learn whether a cancellation worked. That of a receive nearly always does. */
    bool cancelled = request->cancelling && request->receive.number != 0;
    end_unseen(call->thread, request, cancelled ? STF_CANCELLED : STF_FREED);
    if (request->persistent && request->collective.comm != NULL)
        pmpi_comm_release(request->collective.comm);
    pmpi_lock(&table->lock);
    pmpi_requests_remove(table, &request->link);
    pmpi_unlock(&table->lock);
    return code;
}

static void end_if_persistent_receive(struct vt_thread *thread, uint64_t key,
                                      const MPI_Status *status)
{
    pmpi_lock(&table->lock);
    struct pmpi_traced_request *request =
        pmpi_requests_find(table, key, NULL, pmpi_requests_stamp(table));
    if (request != NULL && request->persistent && request->receive.number != 0)
        record_end(thread, request, MPI_SUCCESS, status);
    pmpi_unlock(&table->lock);
}

/* A persistent receive ends in the call that first finds it complete: MPICH 5 describes its message
 * only then. */
static int get_status(struct pmpi_call *call)
{
    const struct pmpi_function *function = call->function;
    struct pmpi_args *args = &call->args;
    bool is_array = PMPI_HAS(function, count);
    bool several = is_array && (PMPI_HAS(function, outcount) || !PMPI_HAS(function, index));
    MPI_Status one;
    MPI_Status *many = NULL;
    if (!several) {
        pmpi_keep_status(call, &one);
    } else if (args->status == MPI_STATUSES_IGNORE) {
        if (args->count <= 0 || (many = pmpi_allocate_completion(args->count)) == NULL)
            return pmpi_proceed(call);
        args->status = many;
    }
    int code = pmpi_proceed(call);
    int found = 0;
    if (code == MPI_SUCCESS && PMPI_HAS(function, outcount))
        found = *args->outcount;
    else if (code == MPI_SUCCESS && *args->flag)
        found = several ? args->count : 1;
    for (int i = 0; i < found; i++) {
        int index = PMPI_HAS(function, index) ? args->index[i] : i;
        if (!is_array)
            end_if_persistent_receive(call->thread, (uint64_t)pmpi_argument(call, 0).integer,
                                      args->status);
        else if (index >= 0 && index < args->count)
            end_if_persistent_receive(call->thread, PMPI_KEY(args->request[index]),
                                      &args->status[i]);
    }
    free(many);
    return code;
}

int pmpi_trace_request(struct pmpi_call *call)
{
    enum pmpi_request_call subtype = call->function->subtype;
    if (call->thread != NULL && subtype == PMPI_REQUEST_GET_STATUS)
        return get_status(call);
    if (call->thread == NULL || (subtype != PMPI_REQUEST_FREE && subtype != PMPI_REQUEST_CANCEL) ||
        call->args.request == NULL)
        return pmpi_proceed(call);
    if (subtype == PMPI_REQUEST_FREE)
        return free_request(call);
    /* One thread may cancel what another waits for. */
    pmpi_lock(&table->lock);
    struct pmpi_traced_request *request = pmpi_requests_find(
        table, PMPI_KEY(*call->args.request), call->args.request, pmpi_requests_stamp(table));
    if (request != NULL)
        request->cancelling = true;
    pmpi_unlock(&table->lock);
    return pmpi_proceed(call);
}
