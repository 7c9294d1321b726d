#include "checker/checks/threads/unordered.h"

#include "checker/checks/p2p/request.h"
#include "checker/engine/handles/comm.h"
#include "checker/engine/handles/handles.h"
#include "checker/engine/predefined.h"
#include "checker/engine/report/report.h"
#include "pmpi/families.h"

enum {
    MOST_PROBES = 64,
    MEANING_SHIFT = 56
};

/* What a call does with a handle. */
enum role {
    USES = 1,
    FREES = 2,
    AWAITS = 4, /* an active request */
    MEETS = 8   /* it is collective over a window or a file */
};

struct finding {
    const char *text;
    bool is_error;
    const struct checker_origin *probe; /* or NULL */
};

/* The last message that a thread has probed, while no call can have taken it. */
static struct probe {
    int thread;
    uint64_t comm;
    int source, tag;
    struct checker_origin origin;
} probes[MOST_PROBES];

static int probe_count;

static bool takes_messages(const struct pmpi_function *function)
{
    return (function->family == PMPI_FAMILY_recv && !(function->flags & PMPI_PERSISTENT)) ||
           function->family == PMPI_FAMILY_sendrecv ||
           (function->family == PMPI_FAMILY_probe && PMPI_HAS(function, message));
}

static bool can_take(const struct pmpi_call *call, const struct probe *probe)
{
    const struct pmpi_args *args = &call->args;
    const struct checker_comm *comm =
        takes_messages(call->function) ? checker_comm_of(args->comm) : NULL;
    return comm && comm->identity == probe->comm &&
           (args->source == MPI_ANY_SOURCE || args->source == probe->source) &&
           (args->recvtag == MPI_ANY_TAG || args->recvtag == probe->tag);
}

static struct probe *probe_of(int thread)
{
    for (int i = 0; i < probe_count; i++) {
        if (probes[i].thread == thread)
            return &probes[i];
    }
    return NULL;
}

/* The probe whose message the call is to receive, or NULL. */
static const struct probe *probe_before(const struct checker_hold *hold)
{
    const struct probe *probe = probe_of(hold->thread);
    return probe && hold->call->function->family != PMPI_FAMILY_probe && can_take(hold->call, probe)
               ? probe
               : NULL;
}

void checker_unordered_note_probe(const struct pmpi_call *call, int thread)
{
    const struct checker_comm *comm = checker_comm_of(call->args.comm);
    if (!comm || call->args.source == MPI_PROC_NULL)
        return;
    struct probe *probe = probe_of(thread);
    if (!probe)
        probe = &probes[probe_count < MOST_PROBES ? probe_count++ : thread % MOST_PROBES];
    *probe = (struct probe){.thread = thread,
                            .comm = comm->identity,
                            .source = call->args.status->MPI_SOURCE,
                            .tag = call->args.status->MPI_TAG};
    checker_origin_capture(&probe->origin, call);
}

void checker_unordered_forget_probes(const struct pmpi_call *call)
{
    for (int i = probe_count; i-- > 0;) {
        if (call->function->family == PMPI_FAMILY_start || can_take(call, &probes[i]))
            probes[i] = probes[--probe_count];
    }
}

static const char *race_with_free(enum pmpi_meaning meaning)
{
#define FREED(noun) "One thread frees " noun " while another uses it."
    switch (meaning) {
    case PMPI_IS_COMM:
        return FREED("a communicator");
    case PMPI_IS_DATATYPE:
        return FREED("a datatype");
    case PMPI_IS_GROUP:
        return FREED("a group");
    case PMPI_IS_OP:
        return FREED("an operation");
    case PMPI_IS_INFO:
        return FREED("an info object");
    case PMPI_IS_WIN:
        return FREED("a window");
    case PMPI_IS_FILE:
        return "One thread closes a file while another uses it.";
    case PMPI_IS_REQUEST:
        return FREED("a request");
    default:
        return NULL;
    }
}

static bool is_collective_on_object(const struct pmpi_function *function)
{
    return function->flags & (PMPI_COLLECTIVE | PMPI_COLLECTIVE_IO) ||
           (function->family == PMPI_FAMILY_win_sync && function->subtype == STF_WIN_FENCE);
}

/* 0 unless the parameter is a handle that the program has made, and no request. */
static unsigned role_of(const struct pmpi_call *call, int position, uint64_t *key)
{
    const struct pmpi_function *function = call->function;
    const struct pmpi_param *param = &function->params[position];
    if ((param->passing != PMPI_BY_VALUE && param->passing != PMPI_IN_OUT) ||
        param->meaning == PMPI_IS_REQUEST || !race_with_free(param->meaning) ||
        !checker_handles_read(call, position, key) || checker_predefined_find(param->meaning, *key))
        return 0;
    if (param->passing == PMPI_IN_OUT && function->family != PMPI_FAMILY_type_commit)
        return FREES;
    bool is_object = param->meaning == PMPI_IS_WIN || param->meaning == PMPI_IS_FILE;
    return is_object && is_collective_on_object(function) ? USES | MEETS : USES;
}

static bool frees_request(const struct pmpi_function *function)
{
    return function->family == PMPI_FAMILY_request && function->subtype == PMPI_REQUEST_FREE;
}

enum checker_patience checker_unordered_patience(const struct checker_hold *hold)
{
    const struct pmpi_call *call = hold->call;
    unsigned roles = frees_request(call->function) ? FREES : 0;
    uint64_t key = 0;
    for (int i = 0; i < call->function->param_count; i++)
        roles |= role_of(call, i, &key);
    if (roles & (FREES | MEETS) || probe_before(hold))
        return CHECKER_MEETS;
    return roles ? CHECKER_LEARNS : CHECKER_NOT_HELD;
}

static void add_handle(struct checker_hold *hold, enum pmpi_meaning meaning, uint64_t key,
                       unsigned role)
{
    uint64_t name = key ^ (uint64_t)meaning << MEANING_SHIFT;
    vt_map_put_number(&hold->handles, name,
                      vt_map_get_number(&hold->handles, name) | (uint64_t)meaning << MEANING_SHIFT |
                          role);
}

void checker_unordered_describe(struct checker_hold *hold)
{
    const struct pmpi_call *call = hold->call;
    const struct pmpi_function *function = call->function;
    for (int i = 0; i < function->param_count; i++) {
        uint64_t key = 0;
        unsigned role = role_of(call, i, &key);
        if (role)
            add_handle(hold, function->params[i].meaning, key, role);
    }
    if (function->family != PMPI_FAMILY_completion && !frees_request(function))
        return;
    int count = PMPI_HAS(function, count) ? call->args.count : 1;
    for (int i = 0; i < count; i++) {
        bool is_stale = false;
        const struct checker_request *request =
            checker_request_find(call->args.request[i], &is_stale);
        if (request)
            add_handle(hold, PMPI_IS_REQUEST, PMPI_KEY(call->args.request[i]),
                       frees_request(function) ? FREES
                       : request->active       ? USES | AWAITS
                                               : USES);
    }
}

/* MPI gives out one handle for several references to a group or a datatype. */
static bool is_last_reference(enum pmpi_meaning meaning, uint64_t key)
{
    if (meaning == PMPI_IS_DATATYPE)
        return checker_type_handle_count(key) == 1;
    return meaning == PMPI_IS_REQUEST || checker_handles_count(meaning, key) == 1;
}

static struct finding compare_handles(const struct checker_hold *one,
                                      const struct checker_hold *other)
{
    for (size_t i = 0; i < one->handles.capacity; i++) {
        const struct vt_map_entry *entry = &one->handles.entries[i];
        uint64_t theirs = entry->number ? vt_map_get_number(&other->handles, entry->key) : 0;
        enum pmpi_meaning meaning = theirs >> MEANING_SHIFT;
        uint64_t key = entry->key ^ (uint64_t)meaning << MEANING_SHIFT;
        if (theirs && (entry->number | theirs) & FREES && is_last_reference(meaning, key))
            return (struct finding){race_with_free(meaning), true, NULL};
        if (entry->number & theirs & AWAITS)
            return (struct finding){"Two threads wait for, or test, one request at once.", true,
                                    NULL};
        if (entry->number & theirs & MEETS)
            return (struct finding){"Two threads are in collective calls on one window or file at "
                                    "once, so nothing decides their order.",
                                    true, NULL};
    }
    return (struct finding){0};
}

static struct finding compare_probe(const struct checker_hold *prober,
                                    const struct checker_hold *other)
{
    const struct probe *probe = probe_before(prober);
    if (!probe || !can_take(other->call, probe))
        return (struct finding){0};
    return (struct finding){"A thread is to receive the message that it has probed, but another "
                            "thread can take that first.\nUse MPI_Mprobe and MPI_Mrecv.",
                            false, &probe->origin};
}

/* After a fence another epoch may begin, so there either order can be legal. */
static struct finding compare_epoch(const struct pmpi_call *operation, const struct pmpi_call *sync)
{
    const struct pmpi_function *function = sync->function;
    if (operation->function->family != PMPI_FAMILY_rma ||
        function->family != PMPI_FAMILY_win_sync || operation->args.win != sync->args.win ||
        operation->args.dest == MPI_PROC_NULL ||
        (PMPI_HAS(function, dest) && operation->args.dest != sync->args.dest))
        return (struct finding){0};
    if (function->subtype == STF_WIN_FENCE)
        return (struct finding){"One thread begins a one-sided operation while another is in a "
                                "fence, so nothing decides to which epoch it belongs.",
                                false, NULL};
    if (function->subtype == STF_WIN_UNLOCK || function->subtype == STF_WIN_COMPLETE)
        return (struct finding){
            "One thread begins a one-sided operation while another ends its epoch.", true, NULL};
    return (struct finding){0};
}

struct checker_report *checker_unordered_compare(const struct checker_hold *held,
                                                 const struct checker_hold *arriving,
                                                 bool *is_error)
{
    const struct finding findings[] = {compare_handles(arriving, held),
                                       compare_probe(held, arriving), compare_probe(arriving, held),
                                       compare_epoch(held->call, arriving->call),
                                       compare_epoch(arriving->call, held->call)};
    for (const struct finding *found = findings; found < findings + VT_COUNT_OF(findings);
         found++) {
        if (!found->text)
            continue;
        struct checker_report *report = checker_report_new(CHECK_THREAD_UNORDERED);
        if (!found->is_error)
            checker_report_set_severity(report, CHECKER_WARNING);
        checker_report_text(report, "%s", found->text);
        checker_report_origin(report, &arriving->origin, "One thread is at:");
        checker_report_origin(report, &held->origin, "The other thread is at:");
        if (found->probe)
            checker_report_origin(report, found->probe, "The message was probed at:");
        *is_error = report && found->is_error;
        return report;
    }
    return NULL;
}
