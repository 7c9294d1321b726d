#include "pmpi/fingerprints/pending.h"

#include "pmpi/families.h"
#include "pmpi/requests.h"
#include "pmpi/sizes.h"
#include "util/map.h"

#include <stdlib.h>

enum {
    FEW = 16
};

struct operation {
    struct pmpi_payload given, gotten;
    uint32_t ticket;
    bool is_active;
    bool is_partitioned; /* its data is complete only at its end, and its status tells nothing */
    bool has_status;
    int references;

    /* Of a one-sided call, which a synchronisation ends too. */
    MPI_Win window;
    int target;
    uint64_t number; /* from 1 */
    struct operation *next;
};

struct entry {
    struct pmpi_request link;
    struct operation *operation;
};

static struct pmpi_requests requests = PMPI_REQUESTS_OF(struct entry);
static struct operation *one_sided, **one_sided_end = &one_sided;
static uint64_t one_sided_count;
static struct vt_map split_reads; /* by file; the lock of `requests` guards all of these */

/* Several threads may end the same one-sided operation. None returns to the program, which may free
 * the buffer, while another reads it. Taken before the lock of `requests`. */
static pthread_mutex_t ending_lock = PTHREAD_MUTEX_INITIALIZER;

void pmpi_record_gotten(const struct pmpi_call *call, struct pmpi_payload *gotten, uint32_t ticket,
                        const MPI_Status *status)
{
    struct pmpi_payload actual = *gotten;
    if (status != NULL && gotten->record == STF_POST) {
        actual.peer = status->MPI_SOURCE;
        actual.tag = status->MPI_TAG;
    }
    pmpi_payload_record(call, &actual, STF_GOT, ticket,
                        status ? pmpi_status_bytes(status) : INT64_MAX);
}

static void release(struct operation *operation)
{
    if (__atomic_sub_fetch(&operation->references, 1, __ATOMIC_ACQ_REL) > 0)
        return;
    pmpi_payload_release(&operation->given);
    pmpi_payload_release(&operation->gotten);
    free(operation);
}

static bool is_active(const struct operation *operation)
{
    return __atomic_load_n(&operation->is_active, __ATOMIC_RELAXED);
}

static bool is_partitioned_send(const struct operation *operation)
{
    return operation->is_partitioned && operation->given.exists;
}

/* What is read when the operation ends. */
static struct pmpi_payload *awaited_of(struct operation *operation)
{
    return is_partitioned_send(operation) ? &operation->given : &operation->gotten;
}

static void begin(const struct pmpi_call *call, struct operation *operation)
{
    static uint32_t last_ticket;
    operation->ticket = __atomic_add_fetch(&last_ticket, 1, __ATOMIC_RELAXED) % INT32_MAX + 1;
    operation->is_active = true;
    pmpi_payload_record(call, awaited_of(operation), STF_EXPECTS, operation->ticket, 0);
}

static void end(const struct pmpi_call *call, struct operation *operation, bool has_data,
                const MPI_Status *status)
{
    if (!__atomic_exchange_n(&operation->is_active, false, __ATOMIC_RELAXED))
        return;
    struct pmpi_payload awaited = *awaited_of(operation);
    bool is_choice = call->function->flags & PMPI_POLL || PMPI_HAS(call->function, index);
    awaited.flags = (awaited.flags & ~STF_ON_ARRIVAL) | (is_choice ? STF_ON_ARRIVAL : 0);
    int is_cancelled = 0;
    status = operation->has_status ? status : NULL;
    if (has_data && status != NULL && operation->gotten.record == STF_POST)
        PMPI_REAL(Test_cancelled)(status, &is_cancelled);
    if (!has_data || is_cancelled)
        pmpi_payload_record(call, &awaited, STF_GOT_NOTHING, operation->ticket, 0);
    else if (is_partitioned_send(operation))
        pmpi_payload_record(call, &awaited, STF_GAVE, operation->ticket, INT64_MAX);
    else
        pmpi_record_gotten(call, &awaited, operation->ticket, status);
}

void pmpi_pending_add(const struct pmpi_call *call, struct pmpi_payload *given,
                      struct pmpi_payload *gotten)
{
    const struct pmpi_function *function = call->function;
    bool is_persistent = function->flags & PMPI_PERSISTENT;
    struct operation *operation =
        is_persistent || gotten->exists ? malloc(sizeof *operation) : NULL;
    if (operation == NULL)
        return;
    *operation = (struct operation){.given = *given,
                                    .gotten = *gotten,
                                    .is_partitioned = function->flags & PMPI_PARTITIONED,
                                    .references = 1};
    *given = *gotten = (struct pmpi_payload){0};
    operation->has_status =
        (operation->gotten.record == STF_POST || operation->gotten.record == STF_IO) &&
        !operation->is_partitioned && function->family != PMPI_FAMILY_sendrecv;
    if (!is_persistent)
        begin(call, operation);
    pmpi_lock(&requests.lock);
    struct entry *entry =
        PMPI_HAS(function, request)
            ? pmpi_requests_add(&requests, PMPI_KEY(*call->args.request), call->args.request)
            : NULL;
    if (entry != NULL) {
        entry->operation = operation;
        operation->references++;
    }
    if (function->family == PMPI_FAMILY_io && !PMPI_HAS(function, request) &&
        vt_map_put(&split_reads, PMPI_KEY(call->args.file), operation))
        operation->references++;
    /* An epoch may last for the whole run, with requests that end each operation. */
    struct operation *ended = one_sided != NULL && !is_active(one_sided) ? one_sided : NULL;
    if (ended != NULL) {
        one_sided = ended->next;
        one_sided_end = one_sided != NULL ? one_sided_end : &one_sided;
    }
    if (function->family == PMPI_FAMILY_rma) {
        operation->window = call->args.win;
        operation->target = call->args.dest;
        operation->number = ++one_sided_count;
        operation->references++;
        *one_sided_end = operation;
        one_sided_end = &operation->next;
    }
    pmpi_unlock(&requests.lock);
    release(operation);
    if (ended != NULL)
        release(ended);
}

/* With a reference for the caller. `removes` takes it out of the table. */
static struct operation *find(MPI_Request handle, const MPI_Request *variable, uint64_t stamp,
                              bool removes)
{
    pmpi_lock(&requests.lock);
    struct entry *entry = pmpi_requests_find(&requests, PMPI_KEY(handle), variable, stamp);
    struct operation *operation = entry ? entry->operation : NULL;
    if (operation != NULL && removes)
        pmpi_requests_remove(&requests, &entry->link);
    else if (operation != NULL)
        __atomic_add_fetch(&operation->references, 1, __ATOMIC_RELAXED);
    pmpi_unlock(&requests.lock);
    return operation;
}

static int count_of(const struct pmpi_call *call)
{
    if (!PMPI_HAS(call->function, request))
        return 1;
    return call->args.request == NULL ? 0 : PMPI_HAS(call->function, count) ? call->args.count : 1;
}

int pmpi_pending_start(struct pmpi_call *call, pmpi_interceptor *next)
{
    for (int i = 0; i < count_of(call); i++) {
        const MPI_Request *variable = &call->args.request[i];
        struct operation *operation =
            find(*variable, variable, pmpi_requests_stamp(&requests), false);
        if (operation == NULL)
            continue;
        if (!operation->is_partitioned)
            pmpi_payload_record(call, &operation->given, STF_GAVE, 0, INT64_MAX);
        begin(call, operation);
        release(operation);
    }
    return next(call);
}

struct completion {
    const struct pmpi_call *call;
    const MPI_Request *handles;
    int count, code;
    uint64_t stamp;
};

/* A program that has seen a request complete may free its buffer before it waits. */
static void end_request(const struct completion *completion, int index, const MPI_Status *status,
                        bool several)
{
    const struct pmpi_call *call = completion->call;
    const MPI_Request *variable =
        PMPI_HAS(call->function, request) ? &call->args.request[index] : NULL;
    int code = completion->code != MPI_SUCCESS && several ? status->MPI_ERROR : completion->code;
    struct operation *operation = find(completion->handles[index], variable, completion->stamp,
                                       variable != NULL && *variable == MPI_REQUEST_NULL);
    if (operation == NULL)
        return;
    if (operation->gotten.record == STF_RMA)
        pmpi_lock(&ending_lock);
    if (code != MPI_ERR_PENDING)
        end(call, operation, code == MPI_SUCCESS, status);
    if (operation->gotten.record == STF_RMA)
        pmpi_unlock(&ending_lock);
    release(operation);
}

static void end_requests(const struct completion *completion, bool several)
{
    const struct pmpi_function *function = completion->call->function;
    const struct pmpi_args *args = &completion->call->args;
    if (completion->code != MPI_SUCCESS) { /* what has been freed all the same is forgotten */
        int error_class = MPI_ERR_OTHER;
        PMPI_REAL(Error_class)(completion->code, &error_class);
        for (int i = 0; error_class != MPI_ERR_IN_STATUS && PMPI_HAS(function, request) &&
                        i < completion->count;
             i++) {
            if (args->request[i] == MPI_REQUEST_NULL || completion->count == 1)
                end_request(completion, i, NULL, false);
        }
        if (error_class != MPI_ERR_IN_STATUS || !several)
            return;
    } else if (PMPI_HAS(function, flag) && !*args->flag) {
        return;
    }
    int ended = PMPI_HAS(function, outcount) ? *args->outcount : several ? completion->count : 1;
    for (int i = 0; i < ended; i++) {
        int index = PMPI_HAS(function, index) ? args->index[i] : i;
        if (index >= 0 && index < completion->count)
            end_request(completion, index, &args->status[i], several);
    }
}

int pmpi_pending_complete(struct pmpi_call *call, pmpi_interceptor *next)
{
    const struct pmpi_function *function = call->function;
    bool several =
        PMPI_HAS(function, count) && (PMPI_HAS(function, outcount) || !PMPI_HAS(function, index));
    int count = count_of(call);
    MPI_Status few_statuses[FEW];
    MPI_Request few_handles[FEW];
    MPI_Status *many =
        count > FEW ? malloc((size_t)count * (sizeof(MPI_Status) + sizeof(MPI_Request))) : NULL;
    if (count <= 0 || (count > FEW && many == NULL))
        return next(call);
    MPI_Request *handles = many ? (MPI_Request *)(many + count) : few_handles;
    if (PMPI_HAS(function, request))
        memcpy((void *)handles, (const void *)call->args.request,
               (size_t)count * sizeof(MPI_Request));
    else /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        handles[0] = (MPI_Request)(intptr_t)pmpi_argument(call, 0).integer;
    MPI_Status *given = call->args.status;
    /* NOLINTNEXTLINE(misc-redundant-expression): the standard lets the two differ */
    if (given == MPI_STATUS_IGNORE || given == MPI_STATUSES_IGNORE)
        call->args.status = many ? many : few_statuses;
    struct completion completion = {call, handles, count, .stamp = pmpi_requests_stamp(&requests)};
    completion.code = next(call);
    if (call->args.status != NULL)
        end_requests(&completion, several);
    call->args.status = given;
    free(many);
    return completion.code;
}

int pmpi_pending_free(struct pmpi_call *call, pmpi_interceptor *next)
{
    const MPI_Request *variable = call->args.request;
    struct operation *operation =
        variable ? find(*variable, variable, pmpi_requests_stamp(&requests), true) : NULL;
    if (operation != NULL && operation->gotten.record != STF_RMA)
        end(call, operation, false, NULL);
    if (operation != NULL)
        release(operation);
    return next(call);
}

int pmpi_pending_end_split(struct pmpi_call *call, pmpi_interceptor *next)
{
    pmpi_lock(&requests.lock);
    struct operation *operation = vt_map_remove(&split_reads, PMPI_KEY(call->args.file));
    pmpi_unlock(&requests.lock);
    if (operation == NULL)
        return next(call);
    MPI_Status own_status, *given = call->args.status;
    if (given == MPI_STATUS_IGNORE)
        call->args.status = &own_status;
    int code = next(call);
    end(call, operation, code == MPI_SUCCESS, call->args.status);
    call->args.status = given;
    release(operation);
    return code;
}

int pmpi_pending_synchronise(struct pmpi_call *call, pmpi_interceptor *next)
{
    const struct pmpi_function *function = call->function;
    bool frees = function->family == PMPI_FAMILY_win_free;
    MPI_Win window = !frees              ? call->args.win
                     : call->args.newwin ? *call->args.newwin
                                         : MPI_WIN_NULL;
    bool completes = frees || function->subtype == STF_WIN_FENCE ||
                     function->subtype == STF_WIN_COMPLETE || function->subtype >= STF_WIN_UNLOCK;
    /* What another thread begins during the call is not complete after it. */
    pmpi_lock(&requests.lock);
    uint64_t last = one_sided_count;
    pmpi_unlock(&requests.lock);
    int code = next(call);
    struct operation *ended = NULL, **ended_end = &ended;
    pmpi_lock(&ending_lock);
    pmpi_lock(&requests.lock);
    for (one_sided_end = &one_sided; *one_sided_end != NULL;) {
        struct operation *operation = *one_sided_end;
        bool is_ended = completes && operation->window == window && operation->number <= last &&
                        (!PMPI_HAS(function, dest) || operation->target == call->args.dest);
        if (!is_ended && is_active(operation)) {
            one_sided_end = &operation->next;
            continue;
        }
        *one_sided_end = operation->next;
        operation->next = NULL;
        *ended_end = operation;
        ended_end = &operation->next;
    }
    pmpi_unlock(&requests.lock);
    for (struct operation *following; ended != NULL; ended = following) {
        following = ended->next;
        end(call, ended, code == MPI_SUCCESS && !frees, NULL);
        release(ended);
    }
    pmpi_unlock(&ending_lock);
    return code;
}
