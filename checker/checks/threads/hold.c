#include "checker/checks/threads/hold.h"

#include "checker/checks/threads/threading.h"
#include "checker/engine/cut_short.h"
#include "checker/engine/lock.h"
#include "checker/engine/options.h"
#include "checker/engine/progress/wait.h"
#include "checker/engine/report/modules.h"
#include "checker/facts/access/watch.h"
#include "checker/facts/threads/threads.h"
#include "util/clock.h"

#include <sys/param.h>
#include <time.h>
#include <unwind.h>

/* A rank may spend FIRST_CREDIT times CHECK-HOLD on holding. Beyond that all ranks together get
 * SHARE_OF_RUN of the time, since one that is held may hold up all. Below LOW_CREDIT holds get
 * shorter fast, so that a thread that never rests does not use up the time on a few calls. */
#define FIRST_CREDIT 8
#define LOW_CREDIT 4
#define SHARE_OF_RUN 0.2
#define LATER_HOLD 0.05 /* of the first one for the same stack */

/* In seconds. */
#define SHORTEST_HOLD 1e-3
#define FIRST_NAP 100e-6
#define LONGEST_NAP 4e-3

enum {
    HAS_WAITED = 1, /* the rest of a site's number counts its calls */
    ONE_CALL = 2,
    ASSURED_HOLDS = 4096 /* so many stacks get the shortest hold even without credit */
};

struct checker_hold *checker_holds;
_Atomic int checker_holds_waiting;

static struct vt_map sites;
static uint64_t hold_count, sites_held;
static double first_hold_at, spent;

static VT_THREAD_LOCAL const struct checker_hold *surveyor;
static VT_THREAD_LOCAL bool is_in_region;
static VT_THREAD_LOCAL double due_at;

static double longest_hold(double now)
{
    if (first_hold_at == 0)
        first_hold_at = now;
    double credit = FIRST_CREDIT * checker_options.hold +
                    SHARE_OF_RUN / checker_job.size * (now - first_hold_at) - spent;
    double share = MAX(0, MIN(1, credit / (LOW_CREDIT * checker_options.hold)));
    return share * share * checker_options.hold;
}

bool checker_hold_is_due(struct checker_hold *hold)
{
    const struct checker_stack *stack = checker_stack_capture(hold->call->caller);
    hold->site = stack ? (uintptr_t)stack : (uintptr_t)hold->call->caller;
    CHECKER_LOCK_BLOCK();
    uint64_t state = vt_map_get_number(&sites, hold->site) + ONE_CALL;
    uint64_t calls = state / ONE_CALL;
    if (!vt_map_put_number(&sites, hold->site, state) || (calls & (calls - 1)) != 0)
        return false;
    due_at = vt_clock_seconds();
    double shortest = MIN(SHORTEST_HOLD, checker_options.hold);
    hold->limit = longest_hold(due_at) * (state & HAS_WAITED ? LATER_HOLD : 1);
    if (calls == 1 && hold->limit < shortest && sites_held < ASSURED_HOLDS)
        hold->limit = shortest;
    else if (calls == 1 && hold->limit < shortest)
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_THREAD_UNORDERED) | CHECKER_BIT(CHECK_THREAD_BUFFER),
                          "a call was not held back, as the time for that was used up");
    return hold->limit >= shortest;
}

void checker_hold_enter(struct checker_hold *hold)
{
    assert(checker_is_locked());
    hold->number = ++hold_count;
    hold->next = checker_holds;
    checker_holds = hold;
}

void checker_hold_leave(struct checker_hold *hold)
{
    CHECKER_LOCK_BLOCK();
    struct checker_hold **link = &checker_holds;
    while (*link != hold)
        link = &(*link)->next;
    *link = hold->next;
    spent += vt_clock_seconds() - due_at;
}

static _Unwind_Reason_Code find_runtime(struct _Unwind_Context *context, void *unused)
{
    (void)unused;
    is_in_region =
        checker_is_openmp_runtime(checker_module_name((const void *)_Unwind_GetIP(context)));
    return is_in_region ? _URC_END_OF_STACK : _URC_NO_REASON;
}

/* Outside a region, OpenMP's threads have no work, however long they spin. Among equally patient
 * threads the first to be held goes on first, so that threads that run the same code keep step. */
static bool is_not_awaited(int thread)
{
    if (thread == surveyor->thread || (!is_in_region && checker_thread_is_of_openmp(thread)))
        return true;
    CHECKER_LOCK_BLOCK();
    const struct checker_hold *other = checker_holds;
    while (other && other->thread != thread)
        other = other->next;
    return other && (other->patience == surveyor->patience ? other->number > surveyor->number
                                                           : other->patience > surveyor->patience);
}

static struct checker_threads survey(const struct checker_hold *hold)
{
    surveyor = hold;
    return checker_threads_survey(is_not_awaited, checker_lock_address());
}

/* Threads that wake one another can all be found parked, each at another moment. */
static bool others_can_run(const struct checker_hold *hold)
{
    struct checker_threads first = survey(hold);
    if (!first.parked || first.wakeups == 0)
        return !first.parked;
    struct checker_threads second = survey(hold);
    return !second.parked || second.wakeups != first.wakeups;
}

bool checker_hold_is_useful(const struct checker_hold *hold)
{
    _Unwind_Backtrace(find_runtime, NULL);
    return others_can_run(hold);
}

/* The search for deadlocks must not take the process to be idle. */
static void look_around(void)
{
    CHECKER_LOCK_BLOCK();
    checker_activity++;
    checker_watches_look();
}

static void widen_watches(int change)
{
    CHECKER_LOCK_BLOCK();
    checker_watches_look();
    checker_watches_widen(change);
}

void checker_hold_wait(struct checker_hold *hold)
{
    widen_watches(1);
    checker_holds_waiting++;
    double start = vt_clock_seconds();
    double nap = FIRST_NAP;
    do {
        nanosleep(&(struct timespec){.tv_nsec = (long)(nap * 1e9)}, NULL);
        nap = MIN(2 * nap, LONGEST_NAP);
        look_around();
    } while (!hold->is_over && !checker_job.failing && !checker_threading_has_overlap() &&
             vt_clock_seconds() - start < hold->limit && others_can_run(hold));
    checker_holds_waiting--;
    widen_watches(-1);
    CHECKER_LOCK_BLOCK();
    uint64_t state = vt_map_get_number(&sites, hold->site);
    sites_held += !(state & HAS_WAITED);
    vt_map_put_number(&sites, hold->site, state | HAS_WAITED);
}
