#include "analyzer/waits/spending.h"

#include "analyzer/waits/teams.h"

struct vt_map_entry *spending_add_place(struct attribution *attribution, struct runner *runner,
                                        uint64_t key)
{
    uint32_t place =
        places_find(&attribution->places,
                    (struct place_key){runner->thread->rank, (uint32_t)(key >> 32), (uint32_t)key});
    must(vt_map_put_number(&runner->places, key, place));
    return vt_map_find(&runner->places, key);
}

void spending_add_place_before(struct attribution *attribution, struct runner *runner,
                               struct vt_map_entry *call)
{
    struct place_key key = {runner->thread->rank, FUNCTION_USER_CODE, (uint32_t)call->key};
    call->number |= (uint64_t)places_find(&attribution->places, key) << 32;
}

void spending_add(struct attribution *attribution, struct runner *runner, uint32_t place,
                  int64_t from, int64_t time)
{
    struct place_key key = places_key(&attribution->places, place);
    if (time > 0)
        spending_record(attribution, runner, place,
                        attribution_activity(attribution->trace, key.function, key.site), from,
                        time);
}

static void add_piece(struct runner *runner, uint32_t place, int64_t time)
{
    MUST_FIND(&runner->pieces, &runner->piece_positions, place, (struct place_time){place, 0})
        ->time += time;
}

void spending_advance(struct runner *runner, int64_t time)
{
    int64_t taken = MIN(time - runner->time, runner->due);
    int64_t elapsed = time - runner->time - taken;
    runner->due -= taken;
    runner->time = time;
    if (runner->region == 0)
        runner->user_time += elapsed;
    else
        add_piece(runner, runner->region, elapsed);
}

void spending_end_phase(struct attribution *attribution, struct runner *runner, uint32_t site)
{
    if (runner->user_time > 0)
        spending_add(attribution, runner,
                     spending_place(attribution, runner, FUNCTION_USER_CODE, site),
                     runner->phase_start, runner->user_time);
    runner->user_time = 0;
    for (size_t i = 0; i < runner->pieces.count; i++) {
        const struct place_time *piece = &runner->pieces.items[i];
        spending_add(attribution, runner, piece->place, runner->phase_start, piece->time);
        vt_map_remove(&runner->piece_positions, piece->place);
    }
    runner->pieces.count = 0;
}

/* The time in the open call from `from` on, without the overhead that is left. */
static int64_t time_in_call(struct runner *runner, int64_t from)
{
    int64_t overhead = MIN(runner->time - from, runner->due);
    runner->due -= overhead;
    runner->overheads.count = 0;
    return runner->time - from - overhead;
}

static void set_call(struct attribution *attribution, struct runner *runner, uint32_t function,
                     uint32_t site)
{
    runner->in_call = true;
    runner->call = spending_place(attribution, runner, function, site);
    runner->call_activity = attribution_activity(attribution->trace, function, site);
}

void spending_enter(struct attribution *attribution, struct runner *runner, const struct step *step,
                    int64_t time, bool is_nested, bool counts)
{
    if (is_nested) {
        int64_t from = runner->time;
        runner->time = time;
        spending_add(attribution, runner, runner->call, from, time_in_call(runner, from));
    } else {
        spending_advance(runner, time);
        spending_end_phase(attribution, runner, step->site);
    }
    set_call(attribution, runner, step->function, step->site);
    attribution->places.all.items[runner->call].calls += counts;
}

void spending_end_call_slowly(struct attribution *attribution, struct runner *runner,
                              const struct step *step, int64_t from, int64_t bytes)
{
    int64_t time = time_in_call(runner, from);
    struct place *place = &attribution->places.all.items[runner->call];
    place->bytes += bytes;
    if (step->detail != ITEM_UNFINISHED) {
        spending_note_call(place, step, from, time);
        spending_add(attribution, runner, runner->call, from, time);
    } else if (runner->last_place == 0) {
        runner->last_place = runner->call;
        runner->last_from = from;
        runner->last_amount = time;
    }
    runner->in_call = false;
    if (step_is_inner_leave(step))
        set_call(attribution, runner, step->words->code.function, step->words->code.site);
}

/* Whether the time around it is a wait is known only when the call returns. */
static void spend_overhead_in_call(struct attribution *attribution, struct runner *runner,
                                   uint32_t place, struct overhead_span overhead)
{
    int64_t since = runner->time;
    runner->time = overhead.to;
    spending_add(attribution, runner, place, overhead.from, overhead.to - overhead.from);
    runner->time = since;
    runner->due += overhead.to - overhead.from;
    MUST_PUSH(&runner->overheads, overhead);
}

static void add_polls(struct runner *runner, uint32_t place, int64_t time)
{
    size_t i = 0;
    while (i < runner->polls.count && runner->polls.items[i].place != place)
        i++;
    if (i == runner->polls.count)
        MUST_PUSH(&runner->polls, (struct place_time){place, 0});
    runner->polls.items[i].time += time;
}

int64_t spending_claim_polls(struct attribution *attribution, struct runner *runner, int64_t wanted)
{
    int64_t all = 0;
    for (size_t i = 0; i < runner->polls.count; i++)
        all += runner->polls.items[i].time;
    int64_t claimed = 0;
    for (size_t i = 0; i < runner->polls.count; i++) {
        struct place_time *polls = &runner->polls.items[i];
        if (wanted < all)
            polls->time = time_scale(polls->time, (double)wanted / (double)all);
        attribution->places.all.items[polls->place].time -= polls->time;
        claimed += polls->time;
    }
    return claimed;
}

/* MPI_Init holds up the ranks that start early, so the time before a rank's first event counts as
 * part of that call. Otherwise the wrong rank would seem to have spent longer in it. */
void spending_start_run(struct attribution *attribution, uint32_t thread)
{
    struct runner *runner = attribution_runner(attribution, thread);
    const struct place *call = &attribution->places.all.items[runner->call];
    int64_t from = selection_clamp(attribution->selection, 0);
    int64_t time = selection_clamp(attribution->selection, runner->thread->first) - from;
    runner->path = 0;
    runner->stay = (struct stay){runner->time, -1};
    if (time > 0)
        blame_record(
            &runner->history,
            (struct stretch){from, runner->time, time,
                             attribution_activity(attribution->trace, call->function, call->site),
                             runner->call});
}

/* Polls or overhead take `amount` of the time that follows. */
static void set_aside(struct runner *runner, uint32_t place, int64_t time, int64_t amount)
{
    spending_advance(runner, time);
    add_piece(runner, place, amount);
    runner->due += amount;
}

static void take_polls(struct attribution *attribution, struct runner *runner,
                       const struct step *step, bool begins_loop)
{
    const struct selection *selection = attribution->selection;
    int64_t span = step->words[POLLS_SPAN].number;
    int64_t busy = selection_share(selection, step->words[POLLS_BUSY].number, step->time, span);
    uint32_t place = spending_place(attribution, runner, step->function, step->site);
    attribution->places.all.items[place].calls +=
        selection_share(selection, step->words[POLLS_COUNT].number, step->time, span);
    set_aside(runner, place, selection_clamp(selection, step->time), busy);
    if (function_reads_clock(&attribution->trace->functions.items[step->function]))
        return;
    if (begins_loop)
        runner->polls.count = 0;
    add_polls(runner, place, busy);
}

void spending_take(struct attribution *attribution, const struct step *step, bool in_mpi,
                   bool begins_loop)
{
    struct runner *runner = attribution_runner(attribution, step->thread);
    int64_t time = selection_clamp(attribution->selection, step->time);
    if (step->kind == STEP_OPEN || step->kind == STEP_CLOSE) {
        uint32_t function = step->words->code.function;
        if (!in_mpi)
            spending_advance(runner, time);
        runner->region = function != 0
                             ? spending_place(attribution, runner, function, step->words->code.site)
                             : 0;
        if (!in_mpi)
            teams_follow(attribution, runner, step, time);
    } else if (step->kind == STEP_POLLS && !in_mpi) {
        take_polls(attribution, runner, step, begins_loop);
    } else if (step->kind == STEP_OVERHEAD) {
        int64_t length = step->words->number;
        int64_t amount = selection_share(attribution->selection, length, step->time, length);
        uint32_t place = spending_place(attribution, runner, PLACE_OVERHEAD, 0);
        if (in_mpi)
            spend_overhead_in_call(attribution, runner, place,
                                   (struct overhead_span){time, time + amount});
        else
            set_aside(runner, place, time, amount);
    } else if (step->kind == STEP_GAP) {
        spending_end_phase(attribution, runner, 0);
        runner->time = runner->phase_start = time;
    }
}
