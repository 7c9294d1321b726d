#include "checker/engine/progress/wait.h"

#include "checker/engine/lock.h"
#include "checker/engine/report/shortage.h"
#include "checker/engine/report/stop.h"
#include "checker/engine/transport/control.h"
#include "checker/engine/transport/mailbox.h"
#include "util/clock.h"

#include <assert.h>
#include <sched.h>

/* In seconds. */
#define FIRST_TICK 50e-6
#define TICK 1e-3

enum {
    POLLS_PER_CLOCK_READING = 8,
    MOST_POLLS = 8
};

uint64_t checker_activity;
struct checker_traffic checker_traffic;

struct checker_wait_observer checker_wait_observer;

static void (*family_polls[MOST_POLLS])(void);
static _Atomic int poll_count;

void checker_progress_add_poll(void (*poll)(void))
{
    assert(poll_count < MOST_POLLS);
    family_polls[poll_count] = poll;
    poll_count++;
}

void checker_progress_poll(double waited)
{
    checker_shortage_poll();
    for (int i = 0; i < poll_count; i++)
        family_polls[i]();
    checker_stop_poll(waited);
}

static void tick(struct checker_waiter *waiter, double now)
{
    struct checker_wait *wait = waiter->wait;
    bool is_long = now - waiter->since >= TICK;
    {
        CHECKER_LOCK_BLOCK();
        if (wait->methods->charge)
            wait->methods->charge(wait, now - waiter->last_tick);
        checker_control_poll();
        if (is_long)
            checker_wait_observer.waiting(waiter, now);
    }
    if (is_long)
        checker_progress_poll(now - waiter->since);
}

/* A wait that is slow to poll must not fall behind the headers. */
static void step(bool is_slow)
{
    CHECKER_LOCK_BLOCK();
    checker_control_step(is_slow);
}

static void leave(struct checker_waiter *waiter)
{
    checker_mailbox_attend(-1);
    if (VT_UNLIKELY(waiter->listed))
        checker_wait_observer.ended(waiter);
}

void checker_wait_run(struct checker_wait *wait)
{
    if (wait->methods->done(wait))
        return;
    checker_mailbox_attend(1);
    struct checker_waiter waiter __attribute__((cleanup(leave)));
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
    static VT_THREAD_LOCAL uint64_t calls, requests;
    calls++;
    if (PMPI_HAS(wait->call->function, count))
        requests += (uint64_t)wait->call->args.count;
    CHECKER_LOCK_BLOCK();
    double coarse = (double)vt_clock_ns(CLOCK_MONOTONIC_COARSE) * 1e-9;
    if (coarse - last_tick < TICK)
        return false;
    last_tick = coarse;
    checker_control_poll();
    *waited = checker_wait_observer.polling(wait, calls, requests);
    calls = requests = 0;
    return true;
}

void checker_wait_missed(struct checker_wait *wait)
{
    double waited = 0;
    if (look_around(wait, &waited))
        checker_progress_poll(waited);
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

const struct checker_family checker_progress_family = {.start = checker_control_open,
                                                       .finish = checker_control_close};
