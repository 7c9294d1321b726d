/* Keeps the replays from falling behind. A short lag is left to the news that travels anyway. A
 * longer one asks for news, and a very long one makes the program wait. */
#include "checker/checks/potential/cycle.h"
#include "checker/checks/potential/last_waits.h"
#include "checker/checks/potential/wildcards.h"
#include "checker/engine/cut_short.h"
#include "checker/engine/lock.h"
#include "checker/engine/progress/wait.h"
#include "checker/engine/transport/control.h"
#include "util/clock.h"

#include <sched.h>

/* In waits. */
enum {
    ASKING_LAG = 256,
    PASSING_LAG = 4096, /* from here on, a send that was only tested stops no replay */
    WAITING_LAG = CHECKER_PRESSING_LAG,
    LAG_PER_WAIT = 4096, /* that one wait of the program makes up, or that lies between two */
    LONGEST_LAG = 131072
};

/* In seconds, for which a replay has not moved. */
#define FIRST_SEARCH 20e-6
#define LONGEST_PAUSE 0.25 /* between two searches */
#define SHORT_PATIENCE 4e-3
#define LONG_PATIENCE 4.0
#define FINAL_PATIENCE 60.0
#define PAIRING_PAUSE 1e-3

struct standstill {
    checker_mark reached;
    double since, next_search;
    uint64_t next_wait; /* the lag at which the program waits again, if its last wait was in vain */
};

_Atomic bool checker_potential_is_due;

static struct standstill standstills[CHECKER_MOST_REPLAYS];
static bool is_on;

static void pair_receives(double now)
{
    static double last;
    if (!checker_replay_wants_pairing || now - last < PAIRING_PAUSE)
        return;
    checker_replay_wants_pairing = false;
    checker_traffic.catch_up();
    last = vt_clock_seconds();
}

/* Searches get rarer the longer the replay stands still. */
double checker_lag_push(struct checker_replay *replay, checker_mark goal, double now)
{
    struct standstill *standstill = &standstills[replay - checker_replays];
    checker_replay_pursue(replay, goal);
    while (checker_replay_lag(replay) >= PASSING_LAG &&
           checker_dependency_can_be_passed(replay->first))
        checker_replay_skip(replay);
    if (standstill->reached != checker_replay_reached(replay) || !replay->first) {
        standstill->reached = checker_replay_reached(replay);
        standstill->since = now;
        standstill->next_search = now + FIRST_SEARCH;
    }
    double age = now - standstill->since;
    if (now >= standstill->next_search) {
        standstill->next_search = now + (age < LONGEST_PAUSE ? age / 2 : LONGEST_PAUSE);
        checker_cycle_search(replay);
    }
    return age;
}

/* Returns false if the replay has stood still for `patience` before its lag was down to `lag`. */
static bool await(struct checker_replay *replay, uint64_t lag, double patience)
{
    double start = vt_clock_seconds();
    for (;;) {
        double now = vt_clock_seconds();
        double age = 0;
        {
            CHECKER_LOCK_BLOCK();
            checker_control_poll();
            pair_receives(now);
            age = checker_lag_push(replay, replay->end, now);
            if (checker_replay_lag(replay) <= lag)
                return true;
        }
        if (checker_job.failing || checker_job.unchecked ||
            (age > patience && now - start > patience))
            return false;
        if (age > FIRST_SEARCH / 4)
            sched_yield();
    }
}

static void give_up(struct checker_replay *replay)
{
    CHECKER_LOCK_BLOCK();
    CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_DEADLOCK_POTENTIAL),
                      "a rank made over 130,000 calls while another that it depended on was out "
                      "of reach");
    checker_replay_skip_all(replay);
}

/* The rank that the replay needs may be outside MPI until this one has done more. */
static void wait_for_replay(struct checker_replay *replay, uint64_t lag)
{
    static _Atomic double patience = LONG_PATIENCE;
    uint64_t *next_wait = &standstills[replay - checker_replays].next_wait;
    if (await(replay, lag - LAG_PER_WAIT, lag < LONGEST_LAG ? SHORT_PATIENCE : patience)) {
        *next_wait = 0;
        patience = LONG_PATIENCE;
    } else if (lag < LONGEST_LAG) {
        *next_wait = lag + LAG_PER_WAIT;
    } else {
        *next_wait = 0;
        patience = patience / 2;
        give_up(replay);
    }
}

static void keep_up(void)
{
    struct checker_replay *replay = NULL;
    uint64_t lag = 0;
    {
        CHECKER_LOCK_BLOCK();
        checker_potential_is_due = false;
        if (checker_job.phase != CHECKER_RUNNING)
            return;
        checker_control_poll();
        replay = checker_replay_own();
        lag = replay ? checker_replay_lag(replay) : 0;
        if (VT_LIKELY(lag < ASKING_LAG && !checker_replay_wants_pairing))
            return;
        double now = vt_clock_seconds();
        pair_receives(now);
        if (lag >= ASKING_LAG)
            checker_lag_push(replay, replay->end, now);
    }
    if (lag >= WAITING_LAG && lag >= standstills[replay - checker_replays].next_wait)
        wait_for_replay(replay, lag);
}

void checker_potential_keep_up(void)
{
    keep_up();
    if (checker_job.phase == CHECKER_RUNNING)
        checker_last_waits_answer();
}

static void use_spare_time(void)
{
    if (checker_job.phase != CHECKER_RUNNING)
        return;
    CHECKER_LOCK_BLOCK();
    double now = vt_clock_seconds();
    pair_receives(now);
    for (int i = 0; i < checker_replay_count; i++)
        checker_lag_push(&checker_replays[i], checker_replays[i].end, now);
}

void checker_potential_start(void)
{
    is_on = checker_on(CHECK_DEADLOCK_POTENTIAL);
    if (!is_on)
        return;
    checker_replay_start();
    checker_cycle_start();
    checker_wildcards_start();
    checker_last_waits_start();
    checker_progress_add_poll(use_spare_time);
}

void checker_potential_finish(void)
{
    if (!is_on)
        return;
    {
        CHECKER_LOCK_BLOCK();
        checker_replay_flush();
    }
    checker_control_flush();
    {
        CHECKER_LOCK_BLOCK();
        checker_replay_close();
    }
    for (int i = 0; i < checker_replay_count; i++) {
        if (!await(&checker_replays[i], 0, FINAL_PATIENCE))
            give_up(&checker_replays[i]);
    }
    {
        CHECKER_LOCK_BLOCK();
        checker_wildcards_ask();
    }
    checker_control_flush(); /* the questions */
    checker_control_flush(); /* and the objections */
    CHECKER_LOCK_BLOCK();
    checker_wildcards_report();
}
