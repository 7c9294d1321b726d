#include "checker/engine/progress/wait.h"

#include "checker/checks/deadlock/inquiry.h"
#include "checker/checks/deadlock/threads.h"
#include "checker/engine/lock.h"
#include "checker/engine/options.h"
#include "checker/engine/report/intern.h"
#include "checker/engine/transport/control.h"
#include "checker/engine/transport/mailbox.h"
#include "util/clock.h"

#include <sched.h>
#include <unistd.h>

/* In seconds. */
#define FIRST_TICK 50e-6
#define TICK 1e-3
#define BLOCKED_AFTER 10e-3

#define BUSY_SHARE 0.05 /* of a core: threads that use more are computing */

enum {
    POLLS_PER_CLOCK_READING = 8
};

static const uint64_t deadlock_checks = CHECKER_BIT(CHECK_DEADLOCK_HARD) |
                                        CHECKER_BIT(CHECK_DEADLOCK_POTENTIAL) |
                                        CHECKER_BIT(CHECK_DEADLOCK_NO_PROGRESS);

/* A wait that has lasted long enough for others to hear of it. */
struct waiter {
    struct checker_wait *wait;
    double since, last_tick;
    bool polling;
    bool listed;
    int thread;
    struct waiter *next;
    struct checker_origin origin;
};

uint64_t checker_activity;
struct checker_traffic checker_traffic;

static struct waiter *waiters;
static struct checker_sync_counter *counters;

/* Since when checker_activity has had its value, as far as anyone has looked. */
static struct {
    uint64_t activity;
    double since;
    double cpu_since, cpu_seconds; /* an earlier survey of the other threads; 0 if none */
    bool computing;
} quiet;

void checker_sync_counter_open(struct checker_sync_counter *counter, uint64_t identity)
{
    CHECKER_LOCK_BLOCK();
    counter->identity = identity;
    counter->next = counters;
    counter->link = &counters;
    if (counters)
        counters->link = &counter->next;
    counters = counter;
}

void checker_sync_counter_close(struct checker_sync_counter *counter)
{
    CHECKER_LOCK_BLOCK();
    if (!counter->link)
        return;
    *counter->link = counter->next;
    if (counter->next)
        counter->next->link = counter->link;
    counter->link = NULL;
}

static bool is_waiting(int thread)
{
    const struct waiter *waiter = waiters;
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
    const struct checker_stack *stack = start ? checker_stack_intern(&start, 1) : NULL;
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
    for (const struct waiter *waiter = waiters; waiter; waiter = waiter->next) {
        struct checker_fact fact = {.kind = CHECKER_FACT_WAIT,
                                    .doubts = waiter->polling ? CHECKER_DOUBT_ACTIVE : 0,
                                    .tag = (int32_t)waiter->wait->mode,
                                    .number = (uint64_t)((now - quiet.since) * 1e3)};
        checker_snapshot_add(snapshot, fact, &waiter->origin);
        waiter->wait->methods->describe(waiter->wait, snapshot);
    }
    checker_traffic.describe(snapshot);
    for (const struct checker_sync_counter *counter = counters; counter; counter = counter->next) {
        struct checker_fact fact = {.kind = CHECKER_FACT_COUNTER,
                                    .identity = counter->identity,
                                    .number = counter->entered};
        checker_snapshot_add(snapshot, fact, NULL);
    }
    if (checker_job.threaded)
        consider_other_threads(snapshot, now);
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

static void add_waiter(struct waiter *waiter)
{
    checker_origin_capture(&waiter->origin, waiter->wait->call);
    waiter->thread = checker_job.threaded ? gettid() : 0;
    waiter->next = waiters;
    waiters = waiter;
    waiter->listed = true;
    checker_activity += !waiter->polling;
}

static void remove_waiter(struct waiter *waiter)
{
    if (!waiter->listed)
        return;
    CHECKER_LOCK_BLOCK();
    struct waiter **link = &waiters;
    while (*link != waiter)
        link = &(*link)->next;
    *link = waiter->next;
    checker_activity += !waiter->polling;
}

static void investigate(struct waiter *waiter, double now)
{
    if (!checker_any_on(deadlock_checks) || checker_job.failing ||
        checker_job.phase != CHECKER_RUNNING)
        return;
    if (!waiter->listed)
        add_waiter(waiter);
    struct checker_blocked_process self = {checker_activity, quiet_for(now), describe_process};
    if (self.waited >= BLOCKED_AFTER)
        checker_inquiry_advance(&self, now);
}

static void tick(struct waiter *waiter, double now)
{
    struct checker_wait *wait = waiter->wait;
    bool is_long = now - waiter->since >= TICK;
    {
        CHECKER_LOCK_BLOCK();
        if (wait->methods->charge)
            wait->methods->charge(wait, now - waiter->last_tick);
        checker_control_poll();
        if (is_long)
            investigate(waiter, now);
    }
    if (is_long)
        checker_job_poll(now - waiter->since);
}

/* A wait that is slow to poll must not fall behind the headers. */
static void step(bool is_slow)
{
    CHECKER_LOCK_BLOCK();
    if (checker_control_step() && is_slow)
        checker_control_poll();
}

static void leave(struct waiter *waiter)
{
    checker_mailbox_attend(-1);
    remove_waiter(waiter);
}

void checker_wait_run(struct checker_wait *wait)
{
    if (wait->methods->done(wait))
        return;
    checker_mailbox_attend(1);
    struct waiter waiter __attribute__((cleanup(leave)));
    waiter.wait = wait;
    waiter.since = waiter.last_tick = 0;
    waiter.polling = waiter.listed = false;
    for (unsigned polls = 1;; polls++) {
        step(polls > POLLS_PER_CLOCK_READING && wait->mode == CHECKER_ONE_OF);
        if (wait->methods->done(wait))
            return;
        if (checker_job.threaded && checker_lock_contenders() > 0)
            sched_yield();
        if (polls % POLLS_PER_CLOCK_READING != 0)
            continue;
        if (VT_UNLIKELY(checker_job.unchecked) && wait->methods->only_checks)
            return;
        double now = vt_clock_seconds();
        if (waiter.since == 0)
            waiter.since = waiter.last_tick = now;
        double age = waiter.last_tick - waiter.since;
        if (now - waiter.last_tick >= (age < TICK ? age + FIRST_TICK : TICK)) {
            tick(&waiter, now);
            waiter.last_tick = now;
        }
    }
}

/* Returns whether a tick has passed. */
static bool look_around(struct checker_wait *wait, double *waited)
{
    static double last_tick;
    static VT_THREAD_LOCAL struct checker_polls polls;
    polls.calls++;
    if (PMPI_HAS(wait->call->function, count))
        polls.requests += (uint64_t)wait->call->args.count;
    CHECKER_LOCK_BLOCK();
    double coarse = (double)vt_clock_ns(CLOCK_MONOTONIC_COARSE) * 1e-9;
    if (coarse - last_tick < TICK)
        return false;
    last_tick = coarse;
    checker_control_poll();
    double now = vt_clock_seconds();
    if (checker_polls_show_work(&polls, !checker_job.threaded, now)) {
        checker_activity++;
        checker_inquiry_tell_of_work();
    }
    *waited = quiet_for(now);
    if (checker_options.deadlock_warning > 0 && *waited >= checker_options.deadlock_warning &&
        checker_on(CHECK_DEADLOCK_NO_PROGRESS)) {
        struct waiter waiter = {.wait = wait, .polling = true};
        investigate(&waiter, now);
        remove_waiter(&waiter);
    }
    return true;
}

void checker_wait_missed(struct checker_wait *wait)
{
    double waited = 0;
    if (look_around(wait, &waited))
        checker_job_poll(waited);
    if (checker_job.threaded && checker_lock_contenders() > 0)
        sched_yield();
}

struct meeting_wait {
    struct checker_wait wait;
    const struct checker_meeting *meeting;
    bool (*done)(void *context);
    void *context;
};

static bool meeting_is_over(struct checker_wait *wait)
{
    struct meeting_wait *self = (struct meeting_wait *)wait;
    return self->done(self->context);
}

static void describe_meeting(struct checker_wait *wait, struct checker_snapshot *snapshot)
{
    checker_snapshot_add_meeting(snapshot, ((struct meeting_wait *)wait)->meeting, 0, NULL);
}

void checker_progress_wait(const struct pmpi_call *call, const struct checker_meeting *meeting,
                           bool (*done)(void *context), void *context)
{
    static const struct checker_wait_methods methods = {
        .done = meeting_is_over, .describe = describe_meeting, .only_checks = true};
    struct meeting_wait self = {{&methods, call, CHECKER_ALL_OF}, meeting, done, context};
    checker_wait_run(&self.wait);
    CHECKER_LOCK_BLOCK();
    checker_activity++;
}

static void start(void)
{
    checker_control_open();
    checker_inquiry_start();
}

const struct checker_family checker_progress_family = {.start = start,
                                                       .finish = checker_control_close};
