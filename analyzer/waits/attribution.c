#include "analyzer/waits/attribution.h"

#include "analyzer/waits/histories.h"

enum {
    MOST_ROWS = 1 << 19,
    MOST_ROWS_OF_A_RANK = 256, /* at least */
    ACTIVITY_OVERHEAD = 1,
    FIRST_ACTIVITY = 2
};

enum team_event {
    TEAM_NOTHING,
    TEAM_BEGIN,
    TEAM_END,
    TEAM_ARRIVAL,
    TEAM_DEPARTURE
};

struct rank_notes {
    size_t rows;

    /* Its outermost OpenMP team. */
    struct runner *primary;
    uint64_t barrier; /* the number of the first that nobody has left */
    /* The last arrival at that one, and at the one before. */
    struct arrival {
        uint64_t path;
        int64_t time;
    } arrival, release;
};

static struct rank_notes *notes_of(const struct attribution *attribution, uint32_t rank)
{
    return &attribution->notes[rank - attribution->ranks.first];
}

void attribution_begin(struct attribution *attribution)
{
    const struct trace *trace = attribution->trace;
    struct index_range threads = attribution->threads;
    attribution->runners = must_allocate(threads.end - threads.first, sizeof(struct runner));
    attribution->notes = must_allocate(attribution->ranks.end - attribution->ranks.first,
                                       sizeof *attribution->notes);
    blame_begin(&attribution->blamer, trace->threads.count,
                FIRST_ACTIVITY + trace->functions.count + trace->sites.count);
    for (uint32_t i = threads.first; i < threads.end; i++) {
        struct runner *runner = attribution_runner(attribution, i);
        runner->thread = &trace->threads.items[i];
        runner->stay = (struct stay){runner->thread->first, -1};
        runner->time = runner->phase_start =
            selection_clamp(attribution->selection, runner->thread->first);
    }
}

void attribution_release_runners(struct attribution *attribution)
{
    for (uint32_t i = attribution->threads.first; i < attribution->threads.end; i++) {
        struct runner *runner = attribution_runner(attribution, i);
        vt_map_clear(&runner->places);
        vt_map_clear(&runner->piece_positions);
        free(runner->history.stretches.items);
        free(runner->pieces.items);
        free(runner->polls.items);
        free(runner->overheads.items);
    }
    free(attribution->runners);
    attribution->runners = NULL;
    attribution->threads.end = attribution->threads.first;
}

void attribution_release(struct attribution *attribution)
{
    attribution_release_runners(attribution);
    free(attribution->notes);
    free(attribution->places.all.items);
    free(attribution->rows.items);
    vt_map_clear(&attribution->places.numbers);
    vt_map_clear(&attribution->row_positions);
    histories_forget(attribution);
    blame_release(&attribution->blamer);
    critical_path_release(&attribution->paths);
}

/* A function is the same activity from wherever it is called. Pieces of User_Code have nothing but
 * the call after them to tell them apart. */
uint32_t attribution_activity(const struct trace *trace, uint32_t function, uint32_t site)
{
    if (function == PLACE_OVERHEAD)
        return ACTIVITY_OVERHEAD;
    return FIRST_ACTIVITY +
           (function == FUNCTION_USER_CODE ? (uint32_t)trace->functions.count + site : function);
}

static VT_COLD uint32_t add_place(struct attribution *attribution, struct runner *runner,
                                  uint64_t key)
{
    uint32_t place =
        places_find(&attribution->places,
                    (struct place_key){runner->thread->rank, (uint32_t)(key >> 32), (uint32_t)key});
    must(vt_map_put_number(&runner->places, key, place));
    return place;
}

VT_INLINE uint32_t find_place(struct attribution *attribution, struct runner *runner,
                              uint32_t function, uint32_t site)
{
    uint64_t key = (uint64_t)function << 32 | site;
    uint32_t found = (uint32_t)vt_map_get_number(&runner->places, key);
    return VT_LIKELY(found != 0) ? found : add_place(attribution, runner, key);
}

VT_INLINE void spend(struct attribution *attribution, struct runner *runner, uint32_t number,
                     int64_t from, int64_t time)
{
    if (time <= 0)
        return;
    struct place *place = &attribution->places.all.items[number];
    runner->path = critical_path_extend(&attribution->paths, runner->path, number, time);
    place->time += time;
    blame_record(
        &runner->history,
        (struct stretch){from, runner->time, time,
                         attribution_activity(attribution->trace, place->function, place->site),
                         number});
}

void attribution_spend(struct attribution *attribution, struct runner *runner, uint32_t place,
                       int64_t from, int64_t time)
{
    spend(attribution, runner, place, from, time);
}

static void add_piece(struct runner *runner, uint32_t place, int64_t time)
{
    MUST_FIND(&runner->pieces, &runner->piece_positions, place, (struct place_time){place, 0})
        ->time += time;
}

VT_INLINE void advance(struct runner *runner, int64_t time)
{
    int64_t taken = MIN(time - runner->time, runner->due);
    int64_t elapsed = time - runner->time - taken;
    runner->due -= taken;
    runner->time = time;
    if (VT_LIKELY(runner->region == 0))
        runner->user_time += elapsed;
    else
        add_piece(runner, runner->region, elapsed);
}

static VT_NOINLINE void spend_pieces(struct attribution *attribution, struct runner *runner)
{
    for (size_t i = 0; i < runner->pieces.count; i++) {
        const struct place_time *piece = &runner->pieces.items[i];
        spend(attribution, runner, piece->place, runner->phase_start, piece->time);
        vt_map_remove(&runner->piece_positions, piece->place);
    }
    runner->pieces.count = 0;
}

/* Ends the time outside MPI, at the call at `site`. */
VT_INLINE void end_phase(struct attribution *attribution, struct runner *runner, uint32_t site)
{
    if (runner->user_time > 0)
        spend(attribution, runner, find_place(attribution, runner, FUNCTION_USER_CODE, site),
              runner->phase_start, runner->user_time);
    runner->user_time = 0;
    if (VT_UNLIKELY(runner->pieces.count > 0))
        spend_pieces(attribution, runner);
}

void attribution_end_thread(struct attribution *attribution, struct runner *runner, int64_t time)
{
    advance(runner, time);
    end_phase(attribution, runner, 0);
}

/* Keeps the largest causes: a newcomer takes over the smallest one's time. */
VT_INLINE void add_root(struct wait_row *row, uint32_t place, int64_t time)
{
    struct root_cause *roots = row->roots;
    size_t i = 0;
    while (i + 1 < ROOT_CAUSES && roots[i].place != place && roots[i].place != 0)
        i++;
    struct root_cause root = {place, roots[i].time + time};
    for (; i > 0 && roots[i - 1].time < root.time; i--)
        roots[i] = roots[i - 1];
    roots[i] = root;
}

VT_INLINE uint64_t row_key(uint32_t call, enum wait_kind kind, int32_t cause_rank,
                           uint32_t cause_site)
{
    return ((uint64_t)call << 8 | kind) * VT_HASH_MULTIPLIER +
           ((uint64_t)(uint32_t)cause_rank << 32 | cause_site);
}

static struct wait_row *keep_row(struct attribution *attribution, uint32_t call,
                                 const struct wait_row *fresh)
{
    size_t count = attribution->rows.count;
    struct wait_row *row =
        MUST_FIND(&attribution->rows, &attribution->row_positions,
                  row_key(call, fresh->kind, fresh->cause_rank, fresh->cause_site), *fresh);
    notes_of(attribution, fresh->rank)->rows += attribution->rows.count - count;
    return row;
}

void attribution_add_row(struct attribution *attribution, const struct wait_row *row)
{
    struct place_key call = {row->rank, row->function, row->site};
    keep_row(attribution, places_find(&attribution->places, call), row);
}

VT_INLINE struct wait_row *find_row(struct attribution *attribution, uint32_t call,
                                    const struct wait *wait, int32_t cause_rank)
{
    const struct trace *trace = attribution->trace;
    uint32_t cause_site = trace->sites.items[wait->cause_site].place;
    uint64_t found = vt_map_get_number(&attribution->row_positions,
                                       row_key(call, wait->kind, cause_rank, cause_site));
    if (VT_LIKELY(found != 0))
        return &attribution->rows.items[found - 1];
    const struct place *place = &attribution->places.all.items[call];
    bool is_full = notes_of(attribution, place->rank)->rows >=
                   MAX(MOST_ROWS / trace->processes.count, MOST_ROWS_OF_A_RANK);
    return keep_row(attribution, call,
                    &(struct wait_row){wait->kind, place->rank, place->function, place->site,
                                       is_full ? SEVERAL_RANKS : cause_rank,
                                       is_full ? 0 : cause_site, .count = 0});
}

/* Whether the time around it is a wait is known only when the call returns. */
static void spend_overhead_in_call(struct attribution *attribution, struct runner *runner,
                                   uint32_t place, struct overhead_span overhead)
{
    int64_t since = runner->time;
    runner->time = overhead.to;
    spend(attribution, runner, place, overhead.from, overhead.to - overhead.from);
    runner->time = since;
    runner->due += overhead.to - overhead.from;
    MUST_PUSH(&runner->overheads, overhead);
}

/* The overhead in the open call before `time`. */
VT_INLINE int64_t overhead_before(const struct runner *runner, int64_t time)
{
    int64_t sum = 0;
    for (size_t i = 0; VT_UNLIKELY(i < runner->overheads.count); i++)
        sum += MAX(MIN(runner->overheads.items[i].to, time) - runner->overheads.items[i].from, 0);
    return sum;
}

/* The time in the open call from `from` on, without the overhead that is left. */
VT_INLINE int64_t time_in_call(struct runner *runner, int64_t from)
{
    int64_t overhead = MIN(runner->time - from, runner->due);
    runner->due -= overhead;
    runner->overheads.count = 0;
    return runner->time - from - overhead;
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

int64_t attribution_claim_polls(struct attribution *attribution, struct runner *runner,
                                int64_t wanted)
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

/* Adds the part of the explained wait that was spent at `place` to its row. */
static void add_to_row(struct attribution *attribution, const struct wait *wait, int32_t cause_rank,
                       uint32_t place, int64_t time)
{
    if (time <= 0)
        return;
    struct wait_row *row = find_row(attribution, place, wait, cause_rank);
    row->count++;
    row->time += time;
    if (time > row->longest) {
        row->longest = time;
        row->longest_thread = wait->thread;
        row->longest_from = wait->from;
        row->longest_to = wait->to;
    }
    for (size_t i = 0; i < attribution->blamer.parts.count; i++) {
        const struct blame_part *part = &attribution->blamer.parts.items[i];
        add_root(row, part->place,
                 time == wait->amount
                     ? part->time
                     : time_scale(part->time, (double)time / (double)wait->amount));
    }
}

/* A wait that began in a polling loop belongs to the polls as far as it was spent in them. */
void attribution_publish(struct attribution *attribution, struct runner *runner, struct wait *wait,
                         int32_t cause_rank, bool shown)
{
    struct place *places = attribution->places.all.items;
    if (attribution->observe != NULL) {
        wait->function = places[runner->call].function;
        wait->site = places[runner->call].site;
        attribution->observe(attribution->observer_state, wait);
    }
    if (shown && selection_has_rank(attribution->selection, runner->thread->rank)) {
        int64_t in_call = wait->amount;
        for (size_t i = 0; VT_UNLIKELY(i < runner->polls.count); i++) {
            const struct place_time *polls = &runner->polls.items[i];
            if (polls->place == runner->call)
                continue;
            add_to_row(attribution, wait, cause_rank, polls->place, polls->time);
            in_call -= polls->time;
        }
        add_to_row(attribution, wait, cause_rank, runner->call, in_call);
        for (size_t i = 0; i < attribution->blamer.parts.count; i++) {
            const struct blame_part *part = &attribution->blamer.parts.items[i];
            if (part->passed_on)
                places[part->place].indirect += part->time;
            else
                places[part->place].direct += part->time;
        }
    }
    runner->polls.count = 0;
}

uint32_t attribution_fallback(void *context)
{
    const struct attribution_fallback *fallback = context;
    return places_find(&fallback->attribution->places,
                       (struct place_key){fallback->rank, FUNCTION_USER_CODE, fallback->site});
}

void attribution_enter(struct attribution *attribution, const struct step *step, int64_t time,
                       bool is_nested, bool counts)
{
    struct runner *runner = attribution_runner(attribution, step->thread);
    if (VT_LIKELY(!is_nested)) {
        advance(runner, time);
        end_phase(attribution, runner, step->site);
    } else {
        int64_t from = runner->time;
        runner->time = time;
        spend(attribution, runner, runner->call, from, time_in_call(runner, from));
    }
    runner->in_call = true;
    runner->call = find_place(attribution, runner, step->function, step->site);
    attribution->places.all.items[runner->call].calls += counts;
}

/* The call has worked from `from` on. */
VT_INLINE void leave(struct attribution *attribution, struct runner *runner,
                     const struct step *step, int64_t from, int64_t bytes)
{
    int64_t time = time_in_call(runner, from);
    if (VT_LIKELY(step->detail != ITEM_UNFINISHED)) {
        spend(attribution, runner, runner->call, from, time);
    } else if (runner->last_place == 0) {
        runner->last_place = runner->call;
        runner->last_from = from;
        runner->last_amount = time;
    }
    struct place *place = &attribution->places.all.items[runner->call];
    place->bytes += bytes;
    if (VT_UNLIKELY(time > place->longest.time) && step->detail != ITEM_UNFINISHED)
        place->longest = (struct longest_call){time, from, step->thread};
    runner->in_call = step->count > 0;
    if (VT_UNLIKELY(runner->in_call))
        runner->call =
            find_place(attribution, runner, step->words->code.function, step->words->code.site);
}

void attribution_leave(struct attribution *attribution, const struct step *step, int64_t time,
                       int64_t bytes)
{
    struct runner *runner = attribution_runner(attribution, step->thread);
    int64_t from = runner->time;
    runner->time = runner->phase_start = time;
    leave(attribution, runner, step, from, bytes);
}

/* A wait that began in a polling loop may have ended before the call began. */
bool attribution_leave_wait(struct attribution *attribution, const struct step *step, int64_t time,
                            int64_t bytes, const struct wait_cause *cause, struct wait *wait,
                            uint32_t polling)
{
    struct runner *runner = attribution_runner(attribution, step->thread);
    const struct thread *late = cause->thread;
    wait->thread = step->thread;
    wait->cause = late->index;
    int64_t met = blame_last_meeting(&runner->history, wait);
    struct history_view theirs = {0};
    if (VT_LIKELY(cause->marked) &&
        !histories_find(attribution, runner->thread->rank, late, cause->mark.history, met, &theirs))
        return false;

    int64_t from = runner->time;
    int64_t in_call = MAX(wait->to - from, 0);
    int64_t overhead = overhead_before(runner, wait->to);
    int64_t polled =
        VT_UNLIKELY(runner->polls.count > 0)
            ? attribution_claim_polls(attribution, runner, MAX(wait->amount - in_call, 0))
            : 0;
    wait->amount = in_call - overhead + polled;
    if (VT_UNLIKELY(wait->amount <= 0)) {
        attribution_leave(attribution, step, time, bytes);
        return true;
    }
    runner->due -= MIN(overhead, runner->due);
    wait->unseen = late->number > 0 ? MAX(MIN(late->first - wait->from, wait->amount), 0) : 0;
    wait->kind = cause->kind;
    wait->cause_site = cause->site;
    blame_explain(&attribution->blamer, &runner->history, theirs, wait, met,
                  attribution_activity(attribution->trace, polling, 0), attribution_fallback,
                  &(struct attribution_fallback){attribution, late->rank, cause->site});
    attribution_publish(attribution, runner, wait, (int32_t)late->rank, cause->shown);

    struct paths *paths = &attribution->paths;
    runner->time = runner->phase_start = time;
    if (VT_LIKELY(cause->marked)) {
        runner->path =
            critical_path_end_stay(paths, cause->mark.path, cause->mark.stay, late, wait->to);
        runner->stay = (struct stay){wait->to, late->index};
    } else {
        runner->path = critical_path_extend(paths, runner->path, runner->call, in_call);
    }
    if (VT_UNLIKELY(wait->to < from) && cause->marked)
        runner->path = critical_path_extend(paths, runner->path, runner->call, from - wait->to);
    from = MAX(from, wait->to);
    if (VT_UNLIKELY(runner->overheads.count > 0))
        runner->path = critical_path_extend(paths, runner->path,
                                            find_place(attribution, runner, PLACE_OVERHEAD, 0),
                                            MIN(runner->due, time - from));
    leave(attribution, runner, step, from, bytes);
    return true;
}

/* MPI_Init holds up the ranks that start early, so the time before a rank's first event counts as
 * part of that call. Otherwise the wrong rank would seem to have spent longer in it. */
void attribution_start_run(struct attribution *attribution, uint32_t thread)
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

/* Brings the runner's path up to `time`. */
static void catch_up(struct attribution *attribution, struct runner *runner, int64_t time,
                     uint32_t site)
{
    if (runner->in_call || time < runner->time)
        return;
    advance(runner, time);
    end_phase(attribution, runner, site);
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
static void follow_team(struct attribution *attribution, struct runner *runner,
                        const struct step *step, int64_t time)
{
    const struct thread *thread = runner->thread;
    struct rank_notes *team = notes_of(attribution, thread->rank);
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
                                 find_place(attribution, runner, step->function, step->site),
                                 MAX(time - team->release.time, 0));
    }
}

/* Polls or overhead take `amount` of the time that follows. */
static void set_aside(struct runner *runner, uint32_t place, int64_t time, int64_t amount)
{
    advance(runner, time);
    add_piece(runner, place, amount);
    runner->due += amount;
}

static void take_polls(struct attribution *attribution, struct runner *runner,
                       const struct step *step, bool begins_loop)
{
    const struct selection *selection = attribution->selection;
    int64_t span = step->words[POLLS_SPAN].number;
    int64_t busy = selection_share(selection, step->words[POLLS_BUSY].number, step->time, span);
    uint32_t place = find_place(attribution, runner, step->function, step->site);
    attribution->places.all.items[place].calls +=
        selection_share(selection, step->words[POLLS_COUNT].number, step->time, span);
    set_aside(runner, place, selection_clamp(selection, step->time), busy);
    if (function_reads_clock(&attribution->trace->functions.items[step->function]))
        return;
    if (begins_loop)
        runner->polls.count = 0;
    add_polls(runner, place, busy);
}

void attribution_take(struct attribution *attribution, const struct step *step, bool in_mpi,
                      bool begins_loop)
{
    struct runner *runner = attribution_runner(attribution, step->thread);
    int64_t time = selection_clamp(attribution->selection, step->time);
    if (step->kind == STEP_OPEN || step->kind == STEP_CLOSE) {
        uint32_t function = step->words->code.function;
        if (!in_mpi)
            advance(runner, time);
        runner->region =
            function != 0 ? find_place(attribution, runner, function, step->words->code.site) : 0;
        if (!in_mpi)
            follow_team(attribution, runner, step, time);
    } else if (step->kind == STEP_POLLS && !in_mpi) {
        take_polls(attribution, runner, step, begins_loop);
    } else if (step->kind == STEP_OVERHEAD) {
        int64_t length = step->words->number;
        int64_t amount = selection_share(attribution->selection, length, step->time, length);
        uint32_t place = find_place(attribution, runner, PLACE_OVERHEAD, 0);
        if (in_mpi)
            spend_overhead_in_call(attribution, runner, place,
                                   (struct overhead_span){time, time + amount});
        else
            set_aside(runner, place, time, amount);
    } else if (step->kind == STEP_GAP) {
        end_phase(attribution, runner, 0);
        runner->time = runner->phase_start = time;
    }
}

void attribution_hold_paths(struct attribution *attribution)
{
    struct paths *paths = &attribution->paths;
    for (uint32_t i = attribution->threads.first; i < attribution->threads.end; i++) {
        MUST_PUSH(&paths->held, attribution_runner(attribution, i)->path);
        MUST_PUSH(&paths->held, attribution_runner(attribution, i)->final_path);
    }
    for (uint32_t rank = attribution->ranks.first; rank < attribution->ranks.end; rank++) {
        MUST_PUSH(&paths->held, notes_of(attribution, rank)->arrival.path);
        MUST_PUSH(&paths->held, notes_of(attribution, rank)->release.path);
    }
}
