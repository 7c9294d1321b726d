#include "analyzer/summary/verify.h"

#include "analyzer/profile/gpu.h"
#include "analyzer/replay/replay.h"
#include "util/must.h"

#include <inttypes.h>

/* X(name, check, verdict, what is counted). A fault is what no run can have done. */
#define ODDITIES(X)                                                                              \
    X(UNFINISHED, "nesting", VERDICT_NOTE, "calls and ranges that never ended")                  \
    X(SEND_UNMATCHED, "messages", VERDICT_NOTE, "messages that the program never received")      \
    X(RECEIVE_UNMATCHED, "messages", VERDICT_FAULT, "receives without a send")                   \
    X(RECEIVED_MORE, "messages", VERDICT_FAULT, "receives larger than their sends")              \
    X(RECEIVED_LESS, "messages", VERDICT_NOTE, "receives smaller than their sends")              \
    X(ORDER_UNKNOWN, "messages", VERDICT_NOTE,                                                   \
      "pairs of unequal size, where threads may overtake")                                       \
    X(PEER_OUTSIDE, "messages", VERDICT_NOTE, "messages whose peer is not in the trace")         \
    X(END_NOT_RECORDED, "messages", VERDICT_NOTE, "messages of which one end was not recorded")  \
    X(CUT_OFF, "messages", VERDICT_NOTE, "sends that were not received before the job ended")    \
    X(LET_GO, "messages", VERDICT_NOTE, "sends without a receive, where a request was let go")   \
    X(MEMBERS_MISSING, "collectives", VERDICT_NOTE, "collectives that some member never called") \
    X(BARRIER_PASSED, "collectives", VERDICT_FAULT, "barriers that ended without all members")   \
    X(MEMBERS_DIFFER, "collectives", VERDICT_NOTE,                                               \
      "collectives whose members made different calls")                                          \
    X(MEMBERS_CUT_OFF, "collectives", VERDICT_NOTE,                                              \
      "collectives that do not match, where the job died or events are missing")                 \
    X(GPU_TIME_IMPOSSIBLE, "gpu", VERDICT_FAULT, "GPU work at a time that cannot be true")

#define AS_NAME(name, ...) name,
enum oddity {
    ODDITIES(AS_NAME) ODDITY_COUNT
};

#define AS_ROW(name, check, verdict, text) {check, verdict, text},
static const struct {
    const char *check;
    enum verdict verdict;
    const char *text;
} oddities[] = {ODDITIES(AS_ROW)};

struct verifier {
    const struct trace *trace;
    bool died, all_whole;
    bool *lets_go; /* by rank: a receive failed or was let go, so it may have taken any message */
    struct users {
        const struct thread *first;
        bool several;
    } * users; /* by rank: the threads that send or receive */
    uint64_t messages, collectives, gpu_work;
    const struct process *gpu_host; /* of the latest work */
    int64_t gpu_host_last;
    struct {
        uint64_t count;
        struct call first;
    } found[ODDITY_COUNT];
    verify_report *report;
    void *context;
    bool sound;
};

static void count(struct verifier *verifier, enum oddity oddity, struct call call)
{
    if (verifier->found[oddity].count++ == 0 ||
        call.entered < verifier->found[oddity].first.entered)
        verifier->found[oddity].first = call;
}

static void check_event(void *context, const struct cursor *cursor, const struct event *event)
{
    const struct item *item = event->item;
    if ((event->kind == STF_LEAVE || event->kind == STF_POP) && event->end == ITEM_UNFINISHED)
        count(context, UNFINISHED,
              (struct call){cursor->thread, item->function, item->site, item->start});
}

static void check_started(void *context, struct operation *operation)
{
    struct users *users = &((struct verifier *)context)->users[operation->rank];
    if (operation->kind != STF_SEND && operation->kind != STF_POST)
        return;
    if (users->first == NULL)
        users->first = operation->begin.thread;
    users->several |= users->first != operation->begin.thread;
}

static void check_finished(void *context, struct operation *operation)
{
    struct verifier *verifier = context;
    if (operation->kind == STF_POST && operation->outcome != STF_COMPLETED &&
        operation->outcome != STF_CANCELLED)
        verifier->lets_go[operation->rank] = true;
}

static enum oddity explain_unmatched(const struct verifier *verifier,
                                     const struct operation *operation)
{
    const struct process *processes = verifier->trace->processes.items;
    if (operation->peer < 0 || processes[operation->peer].thread_count == 0)
        return PEER_OUTSIDE;
    if (verifier->trace->filtered || !processes[operation->peer].whole ||
        !processes[operation->rank].whole)
        return END_NOT_RECORDED;
    if (operation->kind == STF_POST) /* the clocks of two hosts differ on when a trace is cut */
        return verifier->trace->is_running ? END_NOT_RECORDED : RECEIVE_UNMATCHED;
    if (verifier->died)
        return CUT_OFF;
    return operation->outcome != STF_COMPLETED || verifier->lets_go[operation->peer]
               ? LET_GO
               : SEND_UNMATCHED;
}

static void check_message(struct verifier *verifier, const struct operation *operation)
{
    const struct operation *receive = operation->partner;
    if (receive == NULL) {
        count(verifier, explain_unmatched(verifier, operation), operation->begin);
        return;
    }
    verifier->messages++;
    if (receive->outcome != STF_COMPLETED || receive->received == operation->sent)
        return;
    if (!verifier->all_whole)
        count(verifier, END_NOT_RECORDED, receive->begin);
    else if (verifier->users[operation->rank].several || verifier->users[receive->rank].several)
        count(verifier, ORDER_UNKNOWN, receive->begin);
    else if (receive->received < operation->sent || verifier->lets_go[receive->rank])
        count(verifier, RECEIVED_LESS, receive->begin);
    else
        count(verifier, RECEIVED_MORE, receive->begin);
}

static void check_collective(struct verifier *verifier, const struct collective *collective)
{
    const struct operation *latest = collective->latest;
    bool differ = false;
    bool failed = false;
    bool passed = false;
    for (const struct operation *member = latest; member != NULL; member = member->next) {
        bool rooted = member->kind == STF_COLLECTIVE && member->peer >= 0 && latest->peer >= 0;
        differ |= member->type != latest->type || (rooted && member->peer != latest->peer);
        failed |= member->voided;
        passed |= member->kind == STF_COLLECTIVE && member->type == STF_BARRIER &&
                  member->outcome == STF_COMPLETED;
    }
    if (!differ && collective->started >= collective->expected)
        verifier->collectives++;
    else if (verifier->died || !verifier->all_whole || failed)
        count(verifier, MEMBERS_CUT_OFF, latest->begin);
    else if (differ)
        count(verifier, MEMBERS_DIFFER, latest->begin);
    else /* once calls differ, their numbers no longer tell which met which */
        count(verifier,
              passed && verifier->found[MEMBERS_DIFFER].count == 0 ? BARRIER_PASSED
                                                                   : MEMBERS_MISSING,
              latest->begin);
}

/* What a program logs by itself need not be complete, and not every filtered trace counts the
 * collective I/O that it lacks. */
static void check_retired(void *context, struct operation *operation)
{
    if (operation->logged || operation->kind == STF_IO)
        return;
    if (operation_is_message(operation))
        check_message(context, operation);
    else if (operation->collective != NULL && operation->collective->latest == operation)
        check_collective(context, operation->collective);
}

static int64_t last_time_on_host(const struct process *process)
{
    int64_t last = INT64_MIN;
    for (uint32_t i = 0; i < process->thread_count; i++) {
        if (process->threads[i].role == STF_ROLE_THREAD)
            last = MAX(last, process->threads[i].last);
    }
    return last;
}

/* The clocks of a GPU and its host differ a little, and a queue may outlast its host's last event.
 */
static void check_gpu_work(void *context, const struct gpu_work *work)
{
    const int64_t second = 1000000000;
    const int64_t week = second * 3600 * 24 * 7;
    struct verifier *verifier = context;
    const struct process *host = &verifier->trace->processes.items[work->track->rank];
    if (host != verifier->gpu_host)
        verifier->gpu_host_last = last_time_on_host(host);
    verifier->gpu_host = host;
    int64_t last = verifier->gpu_host_last;
    verifier->gpu_work++;
    if ((work->launcher != NULL && work->start < work->launched - second) ||
        (last != INT64_MIN && work->end - last > week))
        count(verifier, GPU_TIME_IMPOSSIBLE,
              (struct call){work->track, work->function, 0, work->start});
}

static VT_PRINTF(4, 5) void say(struct verifier *verifier, const char *check, enum verdict verdict,
                                const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *detail = must_vformat(format, arguments);
    va_end(arguments);
    verifier->report(verifier->context, check, verdict, detail);
    verifier->sound &= verdict != VERDICT_FAULT;
    free(detail);
}

/* Returns whether none of them is a fault. */
static bool say_oddities(struct verifier *verifier, const char *check)
{
    const struct trace *trace = verifier->trace;
    bool clean = true;
    for (size_t i = 0; i < ODDITY_COUNT; i++) {
        if (verifier->found[i].count == 0 || strcmp(oddities[i].check, check) != 0)
            continue;
        const struct call *first = &verifier->found[i].first;
        const char *location = trace->sites.items[first->site].short_location;
        say(verifier, check, oddities[i].verdict, "%s: %" PRIu64 ", first on rank %u in %s%s%s",
            oddities[i].text, verifier->found[i].count, first->thread->rank,
            trace->functions.items[first->function].name, *location ? " at " : "", location);
        clean &= oddities[i].verdict != VERDICT_FAULT;
    }
    return clean;
}

static void say_all(struct verifier *verifier, const struct replay_totals *totals)
{
    const struct trace *trace = verifier->trace;
    for (size_t i = 0; i < trace->notes.count; i++)
        say(verifier, "checksums",
            trace->notes.items[i].level == NOTE_DAMAGE ? VERDICT_FAULT : VERDICT_NOTE, "%s",
            trace->notes.items[i].text);
    if (verifier->sound)
        say(verifier, "checksums", VERDICT_OK, "intact blocks: %zu", trace->archive->blocks.count);

    say_oddities(verifier, "nesting");
    if (totals->stray_ends > 0)
        say(verifier, "nesting", VERDICT_FAULT,
            "ends of calls or ranges that never began: %" PRIu64 ", on rank %u for one",
            totals->stray_ends, totals->stray_rank);
    else if (totals->events == 0)
        say(verifier, "nesting", VERDICT_FAULT, "no rank has any events");
    else
        say(verifier, "nesting", VERDICT_OK, "records in order: %" PRIu64, totals->events);

    if (totals->moved_receives > 0)
        say(verifier, "messages", VERDICT_NOTE,
            "receives moved after their sends, as clocks disagree: %" PRIu64 ", by up to %.9f s",
            totals->moved_receives, (double)totals->furthest_move * 1e-9);
    if (say_oddities(verifier, "messages"))
        say(verifier, "messages", VERDICT_OK, "matched: %" PRIu64, verifier->messages);
    if (say_oddities(verifier, "collectives"))
        say(verifier, "collectives", VERDICT_OK, "matched: %" PRIu64, verifier->collectives);
    if (say_oddities(verifier, "gpu") && verifier->gpu_work > 0)
        say(verifier, "gpu", VERDICT_OK, "work with possible times: %" PRIu64, verifier->gpu_work);
}

bool verify_run(struct trace *trace, verify_report *report, void *context)
{
    struct verifier verifier = {.trace = trace,
                                .all_whole = !trace->filtered,
                                .lets_go = must_allocate(trace->processes.count, sizeof(bool)),
                                .report = report,
                                .context = context,
                                .sound = true};
    for (size_t rank = 0; rank < trace->processes.count; rank++) {
        verifier.died |= !trace->processes.items[rank].finalized;
        verifier.all_whole &= trace->processes.items[rank].whole;
    }
    verifier.users = must_allocate(trace->processes.count, sizeof *verifier.users);
    struct replay_visitor visitor = {&verifier, check_event, check_started, check_finished,
                                     check_retired};
    struct replay_totals totals = replay_run(trace, "verifying", &visitor, 1);
    gpu_list(trace, &(struct selection){INT64_MIN, .end = INT64_MAX}, check_gpu_work, &verifier);
    say_all(&verifier, &totals);
    free(verifier.lets_go);
    free(verifier.users);
    return verifier.sound;
}
