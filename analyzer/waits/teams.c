#include "analyzer/waits/teams.h"

#include "analyzer/waits/spending.h"

enum team_event {
    TEAM_NOTHING,
    TEAM_BEGIN,
    TEAM_END,
    TEAM_ARRIVAL,
    TEAM_DEPARTURE
};

/* Brings the runner's path up to `time`. */
static void catch_up(struct attribution *attribution, struct runner *runner, int64_t time,
                     uint32_t site)
{
    if (runner->in_call || time < runner->time)
        return;
    spending_advance(runner, time);
    spending_end_phase(attribution, runner, site);
    runner->phase_start = time;
}

static enum team_event team_event_of(const struct trace *trace, const struct step *step)
{
    int64_t flags = trace->functions.items[step->function].flags;
    bool enters = step->kind == STEP_OPEN;
    if (step->detail & STEP_RANGE)
        return TEAM_NOTHING;
    if (flags & STF_TEAM_REGION)
        return enters ? TEAM_BEGIN : TEAM_END;
    if (!enters && step->detail != ITEM_RETURNED)
        return TEAM_NOTHING;
    if (flags & STF_TEAM_BARRIER)
        return enters ? TEAM_ARRIVAL : TEAM_DEPARTURE;
    return trace->functions.items[step->words->code.function].flags & STF_TEAM_BARRIER
               ? TEAM_ARRIVAL
               : TEAM_NOTHING;
}

/* A worker continues the path of the thread that began the region, and all who leave a barrier that
 * of the last to arrive. One thread may be at the next barrier before another has left this one. */
void teams_follow(struct attribution *attribution, struct runner *runner, const struct step *step,
                  int64_t time)
{
    const struct thread *thread = runner->thread;
    struct rank_notes *team = attribution_notes(attribution, thread->rank);
    enum team_event event = team_event_of(attribution->trace, step);
    runner->regions += event == TEAM_BEGIN;
    if (event == TEAM_END && runner->regions > 0)
        runner->regions--;
    if (event == TEAM_NOTHING || event == TEAM_END || runner->regions != 1 ||
        strcmp(thread->name, STF_OPENMP_NESTED_WORKER) == 0)
        return;
    bool joins = event == TEAM_BEGIN && thread_is_openmp_worker(thread);
    if (joins)
        runner->user_time = 0;
    catch_up(attribution, runner, time, step->site);
    if (joins) {
        if (team->primary == NULL)
            team->primary =
                runner - (thread - attribution->trace->processes.items[thread->rank].threads);
        catch_up(attribution, team->primary, time, step->site);
        runner->path = team->primary->path;
    } else if (event == TEAM_BEGIN) {
        team->primary = runner;
    } else if (event == TEAM_ARRIVAL) {
        team->arrival = (struct arrival){runner->path, time};
        runner->barrier = team->barrier;
    } else {
        if (runner->barrier == team->barrier) {
            team->release = team->arrival;
            team->barrier++;
        }
        runner->path =
            critical_path_extend(&attribution->paths, team->release.path,
                                 spending_place(attribution, runner, step->function, step->site),
                                 MAX(time - team->release.time, 0));
    }
}
