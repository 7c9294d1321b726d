/* Keeps the list of this process's blocked threads, and describes them to the inquiry. */
#include "checker/checks/deadlock/inquiry.h"
#include "checker/engine/lock.h"
#include "checker/engine/options.h"
#include "checker/engine/other_jobs.h"
#include "checker/engine/progress/wait.h"
#include "checker/engine/report/intern.h"
#include "checker/engine/transport/control.h"
#include "checker/facts/threads/threads.h"
#include "util/clock.h"

#include <unistd.h>

#define BLOCKED_AFTER 10e-3 /* seconds */
#define BUSY_SHARE 0.05     /* of a core: threads that use more are computing */

static struct checker_inquiry inquiry;
static struct checker_waiter *waiters;

/* Since when checker_activity has had its value, as far as anyone has looked. */
static struct {
    uint64_t activity;
    double since;
    double cpu_since, cpu_seconds; /* an earlier survey of the other threads; 0 if none */
    bool computing;
} quiet;

static bool is_waiting(int thread)
{
    const struct checker_waiter *waiter = waiters;
    while (waiter && waiter->thread != thread)
        waiter = waiter->next;
    return waiter != NULL;
}

static void describe_thread(const struct checker_thread *thread, struct checker_snapshot *snapshot)
{
    struct checker_fact fact = {
        .kind = CHECKER_FACT_THREAD, .rank = thread->id, .tag = (int32_t)thread->state};
    memcpy(&fact.identity, thread->name, sizeof fact.identity);
    memcpy(&fact.number, thread->name + sizeof fact.identity, sizeof fact.number);
    /* Whoever looks up a return address steps back into the call first. */
    const void *start = thread->function ? (const char *)thread->function + 1 : NULL;
    const struct checker_stack *stack =
        checker_stack_for_other_jobs(start ? checker_stack_intern(&start, 1) : NULL);
    checker_snapshot_add_packed(snapshot, fact, stack ? stack->packed : NULL,
                                stack ? stack->packed_size : 0);
}

/* Below MPI_THREAD_MULTIPLE no other thread may call MPI while one is inside it. */
static void consider_other_threads(struct checker_snapshot *snapshot, double now)
{
    struct checker_snapshot_head *head = &snapshot->head;
    struct checker_threads others = checker_threads_survey(is_waiting, checker_lock_address());
    if (others.parked) {
        head->epoch += others.wakeups;
        return;
    }
    for (int i = 0; i < others.named_count; i++)
        describe_thread(&others.named[i], snapshot);
    if (quiet.cpu_since == 0 || now - quiet.cpu_since > checker_options.deadlock_timeout / 2) {
        double used = others.cpu_seconds - quiet.cpu_seconds;
        quiet.computing =
            quiet.cpu_since == 0 || used < 0 || used > BUSY_SHARE * (now - quiet.cpu_since);
        quiet.cpu_since = now;
        quiet.cpu_seconds = others.cpu_seconds;
    }
    head->doubts = quiet.computing ? CHECKER_DOUBT_ACTIVE : CHECKER_DOUBT_UNPROVEN;
}

static void describe_process(struct checker_snapshot *snapshot)
{
    checker_traffic.catch_up();
    double now = vt_clock_seconds();
    snapshot->head.epoch = vt_hash_add(0, checker_activity);
    for (const struct checker_waiter *waiter = waiters; waiter; waiter = waiter->next) {
        struct checker_fact fact = {.kind = CHECKER_FACT_WAIT,
                                    .doubts = waiter->polling ? CHECKER_DOUBT_ACTIVE : 0,
                                    .tag = (int32_t)waiter->wait->mode,
                                    .number = (uint64_t)((now - quiet.since) * 1e3)};
        checker_snapshot_add(snapshot, fact, &waiter->origin);
        waiter->wait->methods->describe(waiter->wait, snapshot);
    }
    checker_traffic.describe(snapshot);
    for (const struct checker_sync_counter *counter = checker_sync_counters; counter;
         counter = counter->next) {
        struct checker_fact fact = {.kind = CHECKER_FACT_COUNTER,
                                    .identity = counter->identity,
                                    .number = counter->entered};
        checker_snapshot_add(snapshot, fact, NULL);
    }
    if (checker_job.threaded)
        consider_other_threads(snapshot, now);
    checker_snapshot_add_jobs(snapshot);
}

static double quiet_for(double now)
{
    if (quiet.activity != checker_activity || quiet.since == 0) {
        quiet.activity = checker_activity;
        quiet.since = now;
        quiet.cpu_since = 0;
    }
    return now - quiet.since;
}

static void add_waiter(struct checker_waiter *waiter)
{
    checker_origin_capture(&waiter->origin, waiter->wait->call);
    waiter->thread = checker_job.threaded ? gettid() : 0;
    waiter->next = waiters;
    waiters = waiter;
    waiter->listed = true;
    checker_activity += !waiter->polling;
}

static void remove_waiter(struct checker_waiter *waiter)
{
    if (!waiter->listed)
        return;
    CHECKER_LOCK_BLOCK();
    struct checker_waiter **link = &waiters;
    while (*link != waiter)
        link = &(*link)->next;
    *link = waiter->next;
    checker_activity += !waiter->polling;
}

static void investigate(struct checker_waiter *waiter, double now)
{
    if (!checker_needs(NEED_WAIT_GRAPH) || checker_job.failing ||
        checker_job.phase != CHECKER_RUNNING)
        return;
    if (!waiter->listed)
        add_waiter(waiter);
    struct checker_blocked_process self = {checker_activity, quiet_for(now), describe_process};
    if (self.waited >= BLOCKED_AFTER)
        checker_inquiry_advance(&inquiry, &self, now);
}

static double follow_polls(struct checker_wait *wait, uint64_t calls, uint64_t requests)
{
    static VT_THREAD_LOCAL struct checker_polls polls;
    polls.calls += calls;
    polls.requests += requests;
    double now = vt_clock_seconds();
    if (checker_polls_show_work(&polls, !checker_job.threaded, now)) {
        checker_activity++;
        checker_inquiry_tell_of_work(&inquiry);
    }
    double waited = quiet_for(now);
    if (checker_options.deadlock_warning > 0 && waited >= checker_options.deadlock_warning &&
        checker_on(CHECK_DEADLOCK_NO_PROGRESS)) {
        struct checker_waiter waiter = {.wait = wait, .polling = true};
        investigate(&waiter, now);
        remove_waiter(&waiter);
    }
    return waited;
}

static void on_question(int source, const void *bytes, size_t size)
{
    (void)size;
    checker_inquiry_hear_question(&inquiry, source, bytes);
}

static void on_answer(int source, const void *bytes, size_t size)
{
    checker_inquiry_hear_answer(&inquiry, source, bytes, size);
}

static void start(void)
{
    checker_wait_observer =
        (struct checker_wait_observer){investigate, remove_waiter, follow_polls};
    inquiry = (struct checker_inquiry){.rank = checker_job.rank,
                                       .size = checker_job.size,
                                       .job_of = checker_job_first_rank_beside,
                                       .report_knot = checker_wait_graph_report,
                                       .report_stall = checker_wait_graph_report_stall};
    checker_control_listen(CHECKER_TOPIC_QUESTION, on_question);
    checker_control_listen(CHECKER_TOPIC_ANSWER, on_answer);
}

const struct checker_family checker_deadlock_family = {.start = start};
