#include "analyzer/waits/attribution.h"

#include "analyzer/waits/histories.h"
#include "analyzer/waits/spending.h"

enum {
    MOST_ROWS = 1 << 19,
    MOST_ROWS_OF_A_RANK = 256 /* at least */
};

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
    attribution_notes(attribution, fresh->rank)->rows += attribution->rows.count - count;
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
    bool is_full = attribution_notes(attribution, place->rank)->rows >=
                   MAX(MOST_ROWS / trace->processes.count, MOST_ROWS_OF_A_RANK);
    return keep_row(attribution, call,
                    &(struct wait_row){wait->kind, place->rank, place->function, place->site,
                                       is_full ? SEVERAL_RANKS : cause_rank,
                                       is_full ? 0 : cause_site, .count = 0});
}

/* The overhead in the open call before `time`. */
VT_INLINE int64_t overhead_before(const struct runner *runner, int64_t time)
{
    int64_t sum = 0;
    for (size_t i = 0; VT_UNLIKELY(i < runner->overheads.count); i++)
        sum += MAX(MIN(runner->overheads.items[i].to, time) - runner->overheads.items[i].from, 0);
    return sum;
}

/* Adds the part of the explained wait that was spent at `place` to its row. */
VT_INLINE void add_to_row(struct attribution *attribution, const struct wait *wait,
                          int32_t cause_rank, uint32_t place, int64_t time)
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

/* A wait that began in a polling loop may have ended before the call began. */
bool attribution_leave_wait(struct attribution *attribution, struct runner *runner,
                            const struct step *step, int64_t time, int64_t bytes,
                            const struct wait_cause *cause, struct wait *wait, uint32_t polling)
{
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
    int64_t polled = VT_UNLIKELY(runner->polls.count > 0)
                         ? spending_claim_polls(attribution, runner, MAX(wait->amount - in_call, 0))
                         : 0;
    wait->amount = in_call - overhead + polled;
    if (VT_UNLIKELY(wait->amount <= 0)) {
        spending_leave(attribution, runner, step, time, bytes);
        return true;
    }
    runner->due -= MIN(overhead, runner->due);
    wait->unseen = late->number > 0 ? MAX(MIN(late->first - wait->from, wait->amount), 0) : 0;
    wait->kind = cause->kind;
    wait->cause_site = cause->site;
    blame_explain(&attribution->blamer, &runner->history, &theirs, wait, met,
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
                                            spending_place(attribution, runner, PLACE_OVERHEAD, 0),
                                            MIN(runner->due, time - from));
    spending_end_call(attribution, runner, step, from, bytes);
    return true;
}

void attribution_hold_paths(struct attribution *attribution)
{
    struct paths *paths = &attribution->paths;
    for (uint32_t i = attribution->threads.first; i < attribution->threads.end; i++) {
        MUST_PUSH(&paths->held, attribution_runner(attribution, i)->path);
        MUST_PUSH(&paths->held, attribution_runner(attribution, i)->final_path);
    }
    for (uint32_t rank = attribution->ranks.first; rank < attribution->ranks.end; rank++) {
        MUST_PUSH(&paths->held, attribution_notes(attribution, rank)->arrival.path);
        MUST_PUSH(&paths->held, attribution_notes(attribution, rank)->release.path);
    }
}
