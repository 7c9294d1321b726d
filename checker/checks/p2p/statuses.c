#include "checker/checks/p2p/statuses.h"

#include "checker/checks/p2p/transfer.h"
#include "checker/engine/handles/peek.h"
#include "checker/engine/lock.h"
#include "checker/engine/pool.h"

enum {
    ON_STACK = 16
};

/* A request that MPI has completed. Its status has the same place in `statuses`. */
struct answer {
    int index, code;
};

struct query {
    const struct pmpi_call *call;
    int count;
    const MPI_Request *handles;
    struct checker_request *const *requests;
    MPI_Status *statuses;
    struct answer *answers;
    int answered;
    bool any_active;
};

static bool is_active(const struct query *self, int index)
{
    if (self->requests[index])
        return self->requests[index]->active;
    int position = 0;
#ifdef HAVE_MPI_Request_get_status_any
    int done = 0;
    if (self->handles[index] != MPI_REQUEST_NULL) {
        PMPI_REAL(Request_get_status_any)
        (1, &self->handles[index], &position, &done, MPI_STATUS_IGNORE);
        position = done ? position : 0;
    }
#endif
    return self->handles[index] != MPI_REQUEST_NULL && position != MPI_UNDEFINED;
}

/* Returns whether the request is complete. So is one that is null or inactive. */
static bool ask(struct query *self, int index)
{
    struct checker_request *request = self->requests[index];
    MPI_Request unknown = self->handles[index];
    int done = 0;
    int code = checker_peek(request ? &request->flight : &unknown,
                            request && request->active && request->flight == request->persistent,
                            &done, &self->statuses[self->answered]);
    if (!done && code == MPI_SUCCESS)
        return false;
    self->answers[self->answered++] = (struct answer){index, code};
    return true;
}

static bool ask_for_all(struct query *self)
{
    for (int i = 0; i < self->count; i++) {
        if (!ask(self, i)) {
            self->answered = 0;
            return false;
        }
    }
    return true;
}

static bool ask_for_some(struct query *self, int most)
{
    for (int i = 0; i < self->count && self->answered < most; i++) {
        if (is_active(self, i)) {
            self->any_active = true;
            ask(self, i);
        }
    }
    return self->answered > 0 || !self->any_active;
}

static bool find_answers(struct query *self)
{
    const struct pmpi_function *function = self->call->function;
    const struct pmpi_args *args = &self->call->args;
    if (!PMPI_HAS(function, index)) {
        *args->flag = ask_for_all(self);
        return *args->flag;
    }
    bool wants_some = PMPI_HAS(function, outcount);
    bool found = ask_for_some(self, wants_some ? self->count : 1);
    for (int i = 0; i < self->answered; i++)
        args->index[i] = self->answers[i].index;
    if (wants_some) {
        *args->outcount = self->any_active ? self->answered : MPI_UNDEFINED;
        return found;
    }
    if (self->answered == 0)
        *args->index = MPI_UNDEFINED;
    if (!self->any_active) /* for the empty status */
        PMPI_REAL(Request_get_status)(MPI_REQUEST_NULL, args->flag, self->statuses);
    *args->flag = found;
    return found;
}

/* All receives must be known before any is paired. */
static void conclude(const struct query *self)
{
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < self->answered; i++) {
            struct checker_request *request = self->requests[self->answers[i].index];
            int code = self->answers[i].code;
            if (request && pass == 0)
                checker_transfer_learn(request, code, &self->statuses[i]);
            else if (request)
                checker_transfer_conclude(request, self->call, code, &self->statuses[i]);
        }
    }
}

static int code_of(const struct query *self)
{
    const struct pmpi_function *function = self->call->function;
    bool has_many_statuses =
        PMPI_HAS(function, outcount) || (PMPI_HAS(function, count) && !PMPI_HAS(function, index));
    int code = MPI_SUCCESS;
    for (int i = 0; i < self->answered && code == MPI_SUCCESS; i++)
        code = self->answers[i].code;
    if (code == MPI_SUCCESS || !has_many_statuses)
        return code;
    for (int i = 0; i < self->answered; i++)
        self->statuses[i].MPI_ERROR = self->answers[i].code;
    return MPI_ERR_IN_STATUS;
}

static void free_answers(struct answer *const *answers)
{
    free(*answers);
}

int checker_statuses_get(const struct pmpi_call *call, int count, const MPI_Request *handles,
                         struct checker_request *const *requests, MPI_Status *statuses, bool *found)
{
    struct answer few[ON_STACK];
    __attribute__((cleanup(free_answers))) struct answer *const many =
        count > ON_STACK ? checker_insist((size_t)count * sizeof *many) : NULL;
    struct query self = {call, count, handles, requests, statuses, many ? many : few, 0, false};
    {
        CHECKER_LOCK_BLOCK();
        *found = find_answers(&self);
        conclude(&self);
    }
    for (int i = 0; i < self.answered; i++) {
        const struct checker_request *request = requests[self.answers[i].index];
        struct checker_companion *companion =
            request && request->active ? request->companion : NULL;
        if (companion && companion->complete)
            companion->complete(companion, call);
    }
    return code_of(&self);
}
