/* Books a thread's time, without its waits, to places, to its history and to its path. Times are
 * within the selection's interval. */
#ifndef VT_ANALYZER_WAITS_SPENDING_H
#define VT_ANALYZER_WAITS_SPENDING_H

#include "analyzer/waits/attribution.h"

/* Private. The entries of runner->places. */
VT_COLD struct vt_map_entry *spending_add_place(struct attribution *attribution,
                                                struct runner *runner, uint64_t key);
VT_COLD void spending_add_place_before(struct attribution *attribution, struct runner *runner,
                                       struct vt_map_entry *call);

VT_INLINE struct vt_map_entry *spending_entry(struct attribution *attribution,
                                              struct runner *runner, uint32_t function,
                                              uint32_t site)
{
    uint64_t key = (uint64_t)function << 32 | site;
    struct vt_map_entry *entry = vt_map_find(&runner->places, key);
    return VT_LIKELY(entry != NULL) ? entry : spending_add_place(attribution, runner, key);
}

VT_INLINE uint32_t spending_place(struct attribution *attribution, struct runner *runner,
                                  uint32_t function, uint32_t site)
{
    return (uint32_t)spending_entry(attribution, runner, function, site)->number;
}

/* The stretch ends at runner->time. */
VT_INLINE void spending_record(struct attribution *attribution, struct runner *runner,
                               uint32_t place, uint32_t activity, int64_t from, int64_t time)
{
    attribution->places.all.items[place].time += time;
    blame_record(&runner->history, (struct stretch){from, runner->time, time, activity, place});
    if (VT_UNLIKELY(attribution->paths.first != 0))
        runner->path = critical_path_extend(&attribution->paths, runner->path, place, time);
}

/* The same, for any `time`. */
void spending_add(struct attribution *attribution, struct runner *runner, uint32_t place,
                  int64_t from, int64_t time);

/* Outside MPI. The time up to there stays unbooked until the phase ends, at the call at `site`. */
void spending_advance(struct runner *runner, int64_t time);
void spending_end_phase(struct attribution *attribution, struct runner *runner, uint32_t site);

/* An MPI call begins; `counts` unless that is outside the interval. */
void spending_enter(struct attribution *attribution, struct runner *runner, const struct step *step,
                    int64_t time, bool is_nested, bool counts);

/* The same for one that counts and is not nested. */
VT_INLINE void spending_enter_plainly(struct attribution *attribution, struct runner *runner,
                                      const struct step *step)
{
    if (VT_UNLIKELY(runner->region != 0 || runner->due != 0 || runner->pieces.count != 0)) {
        spending_enter(attribution, runner, step, step->time, false, true);
        return;
    }
    struct vt_map_entry *call = spending_entry(attribution, runner, step->function, step->site);
    int64_t time = runner->user_time + step->time - runner->time;
    runner->time = step->time;
    runner->user_time = 0;
    runner->in_call = true;
    runner->call = (uint32_t)call->number;
    runner->call_activity = FIRST_ACTIVITY + step->function;
    attribution->places.all.items[runner->call].calls++;
    if (time <= 0)
        return;
    if (VT_UNLIKELY(call->number >> 32 == 0))
        spending_add_place_before(attribution, runner, call);
    spending_record(attribution, runner, (uint32_t)(call->number >> 32),
                    attribution_activity(attribution->trace, FUNCTION_USER_CODE, step->site),
                    runner->phase_start, time);
}

/* Private. */
void spending_end_call_slowly(struct attribution *attribution, struct runner *runner,
                              const struct step *step, int64_t from, int64_t bytes);

VT_INLINE void spending_note_call(struct place *place, const struct step *step, int64_t from,
                                  int64_t time)
{
    if (VT_UNLIKELY(time > place->longest.time))
        place->longest = (struct longest_call){time, from, step->thread};
}

/* The call has worked from `from` to runner->time, and ends the operations of so many bytes. */
VT_INLINE void spending_end_call(struct attribution *attribution, struct runner *runner,
                                 const struct step *step, int64_t from, int64_t bytes)
{
    if (VT_UNLIKELY(runner->due != 0 || runner->overheads.count != 0 ||
                    step->detail != ITEM_RETURNED || step_is_inner_leave(step))) {
        spending_end_call_slowly(attribution, runner, step, from, bytes);
        return;
    }
    int64_t time = runner->time - from;
    struct place *place = &attribution->places.all.items[runner->call];
    runner->in_call = false;
    place->bytes += bytes;
    spending_note_call(place, step, from, time);
    if (time > 0)
        spending_record(attribution, runner, runner->call, runner->call_activity, from, time);
}

/* For a call that has not waited. */
VT_INLINE void spending_leave(struct attribution *attribution, struct runner *runner,
                              const struct step *step, int64_t time, int64_t bytes)
{
    int64_t from = runner->time;
    runner->time = runner->phase_start = time;
    spending_end_call(attribution, runner, step, from, bytes);
}

/* For the other timed steps. `begins_loop` is for STEP_POLLS. */
void spending_take(struct attribution *attribution, const struct step *step, bool in_mpi,
                   bool begins_loop);

/* The end of MPI_Init. */
void spending_start_run(struct attribution *attribution, uint32_t thread);

/* Up to `wanted` of the time in the latest polls was waiting. Takes that from their places, leaves
 * each one's part in runner->polls, and returns the sum. */
int64_t spending_claim_polls(struct attribution *attribution, struct runner *runner,
                             int64_t wanted);

#endif
