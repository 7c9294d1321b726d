/* Waits and tests. MPI gets the requests that are really in flight, in place of the program's. */
#include "checker/checks/p2p/calls.h"

#include "checker/checks/p2p/copies.h"
#include "checker/checks/p2p/statuses.h"
#include "checker/checks/p2p/too_long.h"
#include "checker/checks/p2p/transfer.h"
#include "checker/engine/frame.h"
#include "checker/engine/handles/errors.h"
#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
#include "checker/engine/progress/wait.h"
#include "checker/engine/report/intern.h"
#include "pmpi/families.h"

#include <stdatomic.h>

enum {
    ON_STACK = 16
};

struct completion {
    struct checker_wait wait;
    int count;
    int next;                          /* those before it are complete */
    struct checker_request **requests; /* NULL for a handle that is null, unknown or complete */
    MPI_Request *handles;              /* the program's; NULL in a blocking call */
    MPI_Status *statuses;
    MPI_Request *flights;
    bool has_companions;
    bool has_driven_requests;
    int code;
};

static bool is_active(const struct checker_request *request)
{
    return request && request->active;
}

/* What has to be told to a companion, once the lock is released. */
struct finished {
    struct checker_companion *companion;
    bool is_last;
};

static void tell_companion(struct finished finished, const struct pmpi_call *call)
{
    if (!finished.companion)
        return;
    if (finished.companion->complete)
        finished.companion->complete(finished.companion, call);
    if (finished.is_last)
        finished.companion->release(finished.companion);
}

/* `flight` is what MPI has left of the request that it completed. */
static struct finished finish(struct completion *self, int index, MPI_Request flight, int code,
                              const MPI_Status *status)
{
    struct checker_request *request = self->requests[index];
    if (!request && self->handles)
        self->handles[index] = flight;
    if (!is_active(request))
        return (struct finished){0};
    struct finished finished = {request->companion, request->persistent == MPI_REQUEST_NULL};
    if (request->companion)
        request->companion->is_optional = request->is_optional;
    checker_transfer_conclude(request, self->wait.call, code, status);
    /* Open MPI frees a persistent request that has failed. */
    finished.is_last |= !PMPI_MAY_BE_MPICH_5 && flight == MPI_REQUEST_NULL && !request->is_staged;
    if (request->copy)
        checker_copy_drop(request, true);
    self->requests[index] = NULL;
    request->active = request->is_staged = false;
    atomic_store_explicit(&request->awaited_in, NULL, memory_order_relaxed);
    request->flight = request->persistent;
    if (finished.is_last) {
        checker_request_delete(request);
        if (self->handles)
            self->handles[index] = MPI_REQUEST_NULL;
    }
    return finished;
}

static bool companion_is_ready(const struct checker_request *request)
{
    return !is_active(request) || !request->companion || !request->companion->ready ||
           request->companion->ready(request->companion);
}

static bool needs_header_first(const struct checker_request *receive)
{
    return receive->room != INT64_MAX || !checker_too_long_is_guarded(receive->world_peer);
}

/* Returns whether the receive is posted now, or has failed. */
static bool post(struct completion *self, struct checker_request *receive, int *code)
{
    enum checker_outlook outlook = checker_receive_look_ahead(receive);
    if (outlook == CHECKER_REPORTED ||
        (outlook == CHECKER_NOTHING_IN_SIGHT && !receive->overdue && needs_header_first(receive)))
        return false;
    *code = checker_receive_begin(receive, self->wait.call);
    receive->active = true;
    return true;
}

static bool test_at(struct completion *self, int index, struct finished *finished, int *code)
{
    CHECKER_LOCK_BLOCK();
    struct checker_request *request = self->requests[index];
    MPI_Status *status = &self->statuses[index];
    if (request && request->unposted && !post(self, request, code))
        return false;
    MPI_Request unknown = self->handles ? self->handles[index] : MPI_REQUEST_NULL;
    MPI_Request flight = request ? request->flight : unknown;
    int done = 0;
    if (*code == MPI_SUCCESS)
        *code = checker_errors_code(PMPI_REAL(Test)(&flight, &done, status));
    if (*code == MPI_SUCCESS && !done)
        return false;
    if (request)
        checker_transfer_learn(request, *code, status);
    *finished = finish(self, index, flight, *code, status);
    return true;
}

static bool try_to_complete(struct completion *self, int index)
{
    bool has_many_statuses = self->handles && PMPI_HAS(self->wait.call->function, count);
    struct finished finished = {0};
    int code = MPI_SUCCESS;
    if (!companion_is_ready(self->requests[index]) || !test_at(self, index, &finished, &code))
        return false;
    if (has_many_statuses)
        self->statuses[index].MPI_ERROR = code;
    if (code != MPI_SUCCESS && self->code == MPI_SUCCESS)
        self->code = has_many_statuses ? MPI_ERR_IN_STATUS : code;
    tell_companion(finished, self->wait.call);
    return true;
}

/* Whether it is one of MPICH's generalized requests, whose tests run a function of the program. */
static bool has_poll_function(const struct checker_request *request)
{
    if (!is_active(request) || request->kind != CHECKER_OTHER)
        return false;
    const struct pmpi_function *maker = pmpi_functions[request->origin.function];
    return maker->family == PMPI_FAMILY_request && maker->subtype == PMPI_REQUEST_GENERALIZED &&
           maker->id != PMPI_ID_MPI_Grequest_start;
}

static bool is_collective_io(const struct checker_request *request)
{
    return is_active(request) && request->flags & PMPI_COLLECTIVE_IO;
}

/* Whether it may move only while it is tested itself, as collective I/O under MPICH 4.0. */
static bool is_driven_by_tests(const struct checker_request *request)
{
    return has_poll_function(request) || is_collective_io(request);
}

static int64_t file_of(const struct checker_request *request)
{
    const struct checker_origin *origin = &request->origin;
    return origin->args[PMPI_POSITION(pmpi_functions[origin->function], file)].integer;
}

/* The steps of two on one file would get mixed up between the ranks, if both moved at once. */
static bool follows_io_on_its_file(const struct completion *self, int index)
{
    const struct checker_request *request = self->requests[index];
    for (int i = index - 1; is_collective_io(request) && i >= self->next; i--) {
        if (is_collective_io(self->requests[i]) && file_of(self->requests[i]) == file_of(request))
            return true;
    }
    return false;
}

/* One at a time, so that a poll costs the same for any number of requests. Those that need tests to
 * move get them out of turn, since an earlier request may depend on them. */
static bool wait_for_all(struct checker_wait *wait)
{
    static struct checker_request done_out_of_turn;
    struct completion *self = (struct completion *)wait;
    while (self->next < self->count &&
           (self->requests[self->next] == &done_out_of_turn || try_to_complete(self, self->next)))
        self->next++;
    for (int i = self->next + 1; self->has_driven_requests && i < self->count; i++) {
        if (is_driven_by_tests(self->requests[i]) && !follows_io_on_its_file(self, i) &&
            try_to_complete(self, i))
            self->requests[i] = &done_out_of_turn;
    }
    return self->next == self->count;
}

/* Returns whether a request was left out, as a wait must not end before its companion is ready. */
static bool hide_unready(struct completion *self)
{
    bool hidden = false;
    bool waits = !(self->wait.call->function->flags & PMPI_POLL);
    for (int i = 0; i < self->count; i++) {
        if (!companion_is_ready(self->requests[i]) && waits) {
            self->flights[i] = MPI_REQUEST_NULL;
            hidden = true;
        }
    }
    return hidden;
}

static void gather_flights(struct completion *self)
{
    CHECKER_LOCK_BLOCK();
    for (int i = 0; i < self->count; i++)
        self->flights[i] = self->requests[i] ? self->requests[i]->flight : self->handles[i];
}

/* What a test of MPI's has completed: `count` requests, the first ones unless `indices` is set. */
struct tested {
    bool done;
    int count;
    const int *indices;
    bool errors_in_statuses;
};

static bool failed_in_status(int code)
{
    int error_class = MPI_SUCCESS;
    if (code != MPI_SUCCESS)
        PMPI_REAL(Error_class)(code, &error_class);
    return error_class == MPI_ERR_IN_STATUS;
}

static struct tested test_in_mpi(struct completion *self, bool hidden)
{
    const struct pmpi_call *call = self->wait.call;
    const struct pmpi_args *args = &call->args;
    int flag = 0;
    struct tested tested = {0};
    switch (call->function->subtype) {
    case PMPI_COMPLETE_ONE:
        self->code = checker_errors_code(PMPI_REAL(Test)(self->flights, &flag, self->statuses));
        tested.count = flag || self->code != MPI_SUCCESS;
        break;
    case PMPI_COMPLETE_ANY:
        *args->index = MPI_UNDEFINED;
        self->code = checker_errors_code(
            PMPI_REAL(Testany)(self->count, self->flights, args->index, &flag, self->statuses));
        tested = (struct tested){.count = *args->index != MPI_UNDEFINED, .indices = args->index};
        break;
    case PMPI_COMPLETE_ALL:
        self->code = checker_errors_code(
            PMPI_REAL(Testall)(self->count, self->flights, &flag, self->statuses));
        tested.errors_in_statuses = failed_in_status(self->code);
        tested.count = flag || tested.errors_in_statuses ? self->count : 0;
        break;
    default:
        *args->outcount = 0;
        self->code = checker_errors_code(PMPI_REAL(Testsome)(
            self->count, self->flights, args->outcount, args->index, self->statuses));
        flag = *args->outcount != 0;
        tested = (struct tested){false, *args->outcount == MPI_UNDEFINED ? 0 : *args->outcount,
                                 args->index, failed_in_status(self->code)};
    }
    if (PMPI_HAS(call->function, flag))
        *args->flag = flag;
    tested.done = self->code != MPI_SUCCESS || tested.count > 0 || (flag && !hidden);
    return tested;
}

static int code_at(const struct completion *self, const struct tested *tested, int position)
{
    return tested->errors_in_statuses ? self->statuses[position].MPI_ERROR : self->code;
}

static bool finish_tested(struct completion *self, bool hidden, struct finished *all_finished)
{
    CHECKER_LOCK_BLOCK();
    struct tested tested = test_in_mpi(self, hidden);
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < tested.count; i++) {
            int index = tested.indices ? tested.indices[i] : i;
            int code = code_at(self, &tested, i);
            if (code == MPI_ERR_PENDING)
                continue;
            if (pass == 0 && self->requests[index])
                checker_transfer_learn(self->requests[index], code, &self->statuses[i]);
            if (pass == 0)
                continue;
            struct finished finished =
                finish(self, index, self->flights[index], code, &self->statuses[i]);
            if (all_finished)
                all_finished[index] = finished;
        }
    }
    return tested.done;
}

/* Every test, and the waits for any or some. */
static bool test_together(struct checker_wait *wait)
{
    struct completion *self = (struct completion *)wait;
    if (VT_LIKELY(!self->has_companions)) {
        CHECKER_LOCK_BLOCK();
        gather_flights(self);
        return finish_tested(self, false, NULL);
    }
    size_t size = (size_t)self->count * sizeof(struct finished);
    struct finished *all_finished = memset(checker_insist(size), 0, size);
    gather_flights(self);
    bool hidden = hide_unready(self);
    bool done = false;
    {
        CHECKER_LOCK_BLOCK();
        for (int i = 0; i < self->count; i++) { /* a sweep may have replaced one */
            if (self->requests[i] && !self->requests[i]->companion)
                self->flights[i] = self->requests[i]->flight;
        }
        done = finish_tested(self, hidden, all_finished);
    }
    for (int i = 0; i < self->count; i++)
        tell_companion(all_finished[i], wait->call);
    free(all_finished);
    return done;
}

/* The program may then still send what others wait for. */
static bool runs_poll_function(const struct completion *self)
{
    for (int i = self->next; self->has_driven_requests && i < self->count; i++) {
        if (has_poll_function(self->requests[i]))
            return true;
    }
    return false;
}

static void describe(struct checker_wait *wait, struct checker_snapshot *snapshot)
{
    const struct completion *self = (struct completion *)wait;
    const bool is_working = runs_poll_function(self);
    bool may_go_on = is_working;
    for (int i = self->next; !is_working && i < self->count; i++) {
        const struct checker_request *request = self->requests[i];
        if (checker_snapshot_is_full(snapshot))
            may_go_on = true;
        else if (is_active(request))
            may_go_on |= !checker_transfer_describe(request, snapshot, self->handles != NULL);
        else if (!request && self->handles)
            may_go_on |= self->handles[i] != MPI_REQUEST_NULL;
    }
    if (may_go_on)
        checker_snapshot_add(snapshot, (struct checker_fact){.kind = CHECKER_NEED_NOTHING}, NULL);
}

/* A message that was sent where we could not see it has no header. */
static void look_for_message(struct checker_request *receive)
{
    int found = 0;
    PMPI_REAL(Iprobe)(receive->peer, receive->tag, receive->comm_handle, &found, MPI_STATUS_IGNORE);
    receive->overdue = found;
}

static void charge(struct checker_wait *wait, double seconds)
{
    (void)seconds;
    const struct completion *self = (struct completion *)wait;
    struct checker_request *request = self->next < self->count ? self->requests[self->next] : NULL;
    if (request && request->unposted)
        look_for_message(request);
}

static const struct checker_wait_methods one_by_one = {
    .done = wait_for_all, .describe = describe, .charge = charge};
static const struct checker_wait_methods together = {.done = test_together, .describe = describe};

int checker_complete_blocking(const struct pmpi_call *call, struct checker_request *first,
                              struct checker_request *second, MPI_Status *status)
{
    struct checker_request *requests[] = {first, second};
    MPI_Status statuses[2];
    if (status != MPI_STATUS_IGNORE)
        statuses[0] = *status;
    struct completion self = {.wait = {&one_by_one, call, CHECKER_ALL_OF},
                              .count = second ? 2 : 1,
                              .requests = requests,
                              .statuses = statuses};
    checker_wait_run(&self.wait);
    if (status != MPI_STATUS_IGNORE)
        *status = statuses[0];
    return self.code;
}

/* Returns what is wrong with the handles, or NULL. */
static const char *look_up(struct completion *self, const struct checker_request **culprit)
{
    static uint64_t calls;
    CHECKER_LOCK_BLOCK();
    calls++;
    bool polls = self->wait.call->function->flags & PMPI_POLL;
    struct checker_request *last_active = NULL;
    int choices = 0;
    for (int i = 0; i < self->count; i++) {
        bool stale = false;
        struct checker_request *request = self->requests[i] =
            checker_request_find(self->handles[i], &stale);
        *culprit = request;
        if (stale)
            return CHECKER_STALE_REQUEST;
        choices += request ? request->active : self->handles[i] != MPI_REQUEST_NULL;
        if (!is_active(request))
            continue;
        if (VT_UNLIKELY(checker_job.unchecked) && request->last_call == calls) {
            self->requests[i] =
                NULL; /* MPI has given its handle to an operation that we let pass */
            continue;
        }
        last_active = request;
        request->is_optional = polls || self->wait.mode == CHECKER_ONE_OF;
        if (request->last_call == calls &&
            self->wait.call->function->family == PMPI_FAMILY_completion)
            return "The array holds one active request twice.";
        request->last_call = calls;
        bool is_unready = VT_UNLIKELY(request->ready) && !checker_partitions_are_ready(request);
        if (is_unready && !checker_job.threaded && !request->is_optional)
            return "The wait can never end: not all partitions have been marked as ready.";
        if (!is_unready || !polls) /* or a test after each partition would look at them all */
            checker_request_inspect(request, self->wait.call);
        self->has_companions |= request->companion != NULL;
        self->has_driven_requests |= is_driven_by_tests(request);
    }
    if (choices == 1 && last_active)
        last_active->is_optional = polls;
    return NULL;
}

/* Returns a report if another thread waits for, or tests, one of the requests. */
static struct checker_report *occupy(struct completion *self)
{
    const struct pmpi_call *call = self->wait.call;
    CHECKER_LOCK_BLOCK();
    for (int i = 0; i < self->count; i++) {
        const struct checker_request *request = self->requests[i];
        if (!is_active(request) || !request->awaited_in)
            continue;
        const void *other = request->awaited_in->caller;
        struct checker_report *report = checker_report_new(CHECK_THREAD_LEVEL);
        checker_report_set_severity(report, CHECKER_FATAL);
        checker_report_text(report, "Two threads wait for, or test, one request at once.");
        checker_report_call(report, call, "Error occurred at:");
        checker_report_stack(report, checker_stack_intern(&other, 1), "The other thread is at:");
        checker_report_origin(report, &request->origin, "The request was made at:");
        return report;
    }
    for (int i = 0; i < self->count; i++) {
        if (is_active(self->requests[i]))
            self->requests[i]->awaited_in = call;
    }
    return NULL;
}

static void vacate(struct completion *const *occupant)
{
    if (VT_LIKELY(!*occupant))
        return;
    CHECKER_LOCK_BLOCK();
    for (int i = 0; i < (*occupant)->count; i++) {
        struct checker_request *request = (*occupant)->requests[i];
        if (is_active(request) && request->awaited_in == (*occupant)->wait.call)
            request->awaited_in = NULL;
    }
}

static int run(struct completion *self)
{
    const struct pmpi_function *function = self->wait.call->function;
    const struct checker_request *culprit = NULL;
    bool needs_all =
        function->subtype == PMPI_COMPLETE_ONE || function->subtype == PMPI_COMPLETE_ALL;
    self->wait.mode = needs_all ? CHECKER_ALL_OF : CHECKER_ONE_OF;
    self->wait.methods = needs_all ? &one_by_one : &together;
    const char *fault = look_up(self, &culprit);
    if (VT_UNLIKELY(fault))
        return checker_request_refuse(self->wait.call, culprit, fault);
    __attribute__((cleanup(vacate))) struct completion *const occupant =
        checker_job.threaded && checker_on(CHECK_THREAD_LEVEL) && !checker_frame.nested ? self
                                                                                        : NULL;
    if (VT_UNLIKELY(occupant))
        checker_report_emit(occupy(occupant));
    if (!(function->flags & PMPI_POLL))
        checker_wait_run(&self->wait);
    else if (!test_together(&self->wait))
        checker_wait_missed(&self->wait);
    return self->code;
}

static void free_room(void *const *room)
{
    if (*room)
        free(*room);
}

/* Runs `work` on the call's array of requests, with statuses even if the program ignores them. */
VT_INLINE int with_room(struct pmpi_call *call, int (*work)(struct completion *self))
{
    const struct pmpi_args *args = &call->args;
    int count = PMPI_HAS(call->function, count) ? args->count : 1;
    if (count <= 0)
        return pmpi_forward(call);
    struct checker_request *requests[ON_STACK];
    MPI_Status statuses[ON_STACK];
    MPI_Request flights[ON_STACK];
    struct completion self = {.wait.call = call,
                              .count = count,
                              .requests = requests,
                              .handles = args->request,
                              .statuses = statuses,
                              .flights = flights};
    __attribute__((cleanup(free_room))) void *room = NULL;
    if (count > ON_STACK) {
        room = checker_insist((size_t)count *
                              (sizeof(void *) + sizeof *statuses + sizeof(MPI_Request)));
        self.requests = room;
        self.statuses = (MPI_Status *)(self.requests + count);
        self.flights = (MPI_Request *)(self.statuses + count);
    }
    if (args->status != MPI_STATUS_IGNORE) /* which is MPI_STATUSES_IGNORE too */
        self.statuses = args->status;
    return work(&self);
}

int checker_call_complete(struct pmpi_call *call)
{
    return with_room(call, run);
}

static int ask_for_statuses(struct completion *self)
{
    const struct pmpi_call *call = self->wait.call;
    self->wait.mode = PMPI_HAS(call->function, index) ? CHECKER_ONE_OF : CHECKER_ALL_OF;
    self->wait.methods = &together;
    const struct checker_request *culprit = NULL;
    const char *fault = look_up(self, &culprit);
    if (fault)
        return checker_request_refuse(call, culprit, fault);
    for (int i = 0; i < self->count; i++)
        companion_is_ready(self->requests[i]);
    bool found = false;
    int code = checker_statuses_get(call, self->count, self->handles, self->requests,
                                    self->statuses, &found);
    if (!found && code == MPI_SUCCESS)
        checker_wait_missed(&self->wait);
    return code;
}

int checker_call_get_status(struct pmpi_call *call)
{
    MPI_Request handle = MPI_REQUEST_NULL;
    if (!PMPI_HAS(call->function, request)) {
        handle = (MPI_Request)pmpi_argument(call, pmpi_position_of(call->function, PMPI_IS_REQUEST))
                     .integer;
        call->args.request = &handle;
    }
    return with_room(call, ask_for_statuses);
}
