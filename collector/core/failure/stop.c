#include "collector/core/failure/stop.h"

#include "collector/core/collector.h"
#include "collector/core/failure/votes.h"
#include "collector/core/monitor.h"
#include "config/config.h"
#include "util/clock.h"
#include "util/log.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#define SHORTEST_PERIOD 0.05
#define LONGEST_PERIOD 10.0

enum {
    LOOKS_PER_SECOND = 1000, /* at a shared file, by all ranks together */
    LOOKS_PER_TIMEOUT = 8,
    PATIENCE_SECONDS = 10
};

static int own_rank, ranks;
static char stop_file[PATH_MAX];

static struct {
    const struct vt_stuck_watch *watch;
    double period;
    double seconds; /* counted in looks, so that time stands still while the job is suspended */
    bool is_posted;
    int64_t confirmed_round; /* plus 1 */
} stuck;

static double period_for(double wanted)
{
    return fmin(fmax(fmax(wanted, (double)ranks / LOOKS_PER_SECOND), SHORTEST_PERIOD),
                LONGEST_PERIOD);
}

/* The launcher kills all ranks when the first one exits, so they wait for each other. The last to
 * have closed its trace clears the votes. */
static void meet(bool have_closed, double patience)
{
    double deadline = vt_clock_seconds() + patience;
    struct vt_votes votes;
    for (bool is_new = true; vt_votes_lock(&votes); is_new = false) {
        int64_t *count = have_closed ? &votes.closed : &votes.ready;
        *count += is_new;
        bool over = *count >= ranks || votes.ready == 0 || vt_clock_seconds() > deadline;
        if (over && have_closed)
            votes = (struct vt_votes){0};
        if (!vt_votes_unlock(&votes) || over)
            return;
        usleep((useconds_t)(period_for(0) * 1e6));
    }
}

static _Noreturn void end_job(enum stf_stop_cause cause, double period)
{
    meet(false, PATIENCE_SECONDS + 2 * period);
    vt_collector_halt(cause);
    if (ftrylockfile(stdout) == 0)
        fflush(stdout);
    meet(true, PATIENCE_SECONDS);
    _exit(EXIT_FAILURE);
}

static double stop_file_period(void)
{
    return period_for(0.25);
}

static void look_for_file(void)
{
    if (access(stop_file, F_OK) != 0)
        return;
    if (own_rank == 0)
        vt_log_warn("ending the job, since the stop file %s exists; remove it before the next run",
                    stop_file);
    end_job(STF_STOPPED_BY_FILE, stop_file_period());
}

void vt_stop_watch_file(const struct vt_trace_plan *plan, int rank, int world_size)
{
    own_rank = rank;
    ranks = world_size;
    vt_votes_locate(plan);
    const char *name = vt_config()->stopfile_name;
    if (name == NULL)
        return;
    if (vt_working_path(stop_file, name))
        vt_monitor_add(look_for_file, stop_file_period());
    else if (rank == 0)
        vt_log_warn("STOPFILE-NAME is too long, and is ignored");
}

/* A rank posts that it is stuck. Once all have, each looks at itself again and confirms. So there
 * was an instant at which all were stuck, however late a rank's monitor runs. */
static bool all_are_stuck(struct vt_votes *votes, bool waiting)
{
    if (votes->confirmed >= ranks)
        return true;
    if (!waiting) {
        votes->stuck--;
        votes->round++;
        votes->confirmed = 0;
    } else if (!stuck.is_posted) {
        votes->stuck++;
    } else if (votes->stuck >= ranks && stuck.confirmed_round != votes->round + 1) {
        votes->confirmed++;
    }
    return votes->confirmed >= ranks;
}

static void update_votes(void)
{
    struct vt_votes votes;
    if (!vt_votes_lock(&votes))
        return;
    if (!stuck.watch->is_still_waiting())
        stuck.seconds = 0;
    bool waiting = stuck.seconds > 0;
    int64_t confirmed = votes.confirmed;
    bool verdict = (waiting || stuck.is_posted) && all_are_stuck(&votes, waiting);
    if (!vt_votes_unlock(&votes))
        return;
    stuck.is_posted = waiting;
    if (!waiting || votes.confirmed > confirmed)
        stuck.confirmed_round = waiting ? votes.round + 1 : 0;
    if (!verdict)
        return;
    if (own_rank == 0)
        vt_log_error("ending the job, since all its ranks have waited in MPI for %g s "
                     "(DEADLOCK-TIMEOUT)",
                     vt_config()->deadlock_timeout);
    stuck.watch->say_where();
    end_job(STF_STOPPED_AS_STUCK, stuck.period);
}

static void look_at_process(void)
{
    if (stuck.is_posted || stuck.seconds >= vt_config()->deadlock_timeout)
        update_votes();
    else
        stuck.seconds = stuck.watch->is_still_waiting() ? stuck.seconds + stuck.period : 0;
}

void vt_stop_watch_ranks(const struct vt_stuck_watch *watch)
{
    double timeout = vt_config()->deadlock_timeout;
    if (timeout <= 0)
        return;
    stuck.watch = watch;
    stuck.period = period_for(fmin(timeout / LOOKS_PER_TIMEOUT, 1));
    vt_monitor_add(look_at_process, stuck.period);
}

void vt_stop_withdraw(void)
{
    struct vt_votes votes;
    if (!stuck.is_posted || !vt_votes_lock(&votes))
        return;
    all_are_stuck(&votes, false);
    vt_votes_unlock(&votes);
    stuck.is_posted = false;
}
