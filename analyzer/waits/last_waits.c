#include "analyzer/waits/last_waits.h"

#include "analyzer/waits/spending.h"

/* A part of a thread's history, or its time in one place of its last polling loop. */
struct thread_stretch {
    uint32_t thread;
    int64_t start; /* of the history */
    struct keyed_stretch stretch;
};

static void find_last_wait(struct attribution *attribution, struct runner *runner,
                           const struct timeline *timeline, int32_t cause, struct thread_end *end)
{
    if (runner->last_place != 0) {
        uint32_t function = attribution->places.all.items[runner->last_place].function;
        enum call_role role = causality_role_of(&attribution->trace->functions.items[function]);
        if (role != ROLE_NETWORK && (role != ROLE_IO || cause < 0)) {
            spending_add(attribution, runner, runner->last_place, runner->last_from,
                         runner->last_amount);
            return;
        }
    }
    end->polled = timeline->polling_since >= 0;
    bool has_polls = end->polled && runner->polls.count > 0;
    end->amount =
        runner->last_amount + spending_claim_polls(attribution, runner, has_polls ? INT64_MAX : 0);
    end->from = has_polls ? selection_clamp(attribution->selection, timeline->polling_since)
                          : runner->last_from;
    uint32_t place =
        runner->last_place == 0 && has_polls ? runner->polls.items[0].place : runner->last_place;
    end->place = places_key(&attribution->places, place);
}

void last_waits_add_ends(struct last_waits *waits, const struct causality *causality,
                         const struct last_calls *last_calls)
{
    struct attribution *attribution = causality->attribution;
    const struct trace *trace = causality->trace;
    for (uint32_t i = causality->threads.first; i < causality->threads.end; i++) {
        const struct timeline *timeline = causality_timeline(causality, i);
        struct runner *runner = attribution_runner(attribution, i);
        spending_advance(runner, selection_clamp(causality->selection, timeline->time));
        spending_end_phase(attribution, runner, 0);
        struct thread_end end = {.time = runner->time,
                                 .synced = timeline->synced,
                                 .finalized = runner->finalized,
                                 .final_path = runner->final_path,
                                 .stay = runner->stay,
                                 .final_stay = runner->final_stay,
                                 .cause = i,
                                 .poll_function = timeline->polls.function};
        int32_t cause = last_calls->threads ? last_call_cause(trace, &last_calls->threads[i]) : -1;
        if (cause >= 0 && trace->processes.items[cause].thread_count > 0)
            end.cause = trace->processes.items[cause].threads->index;
        find_last_wait(attribution, runner, timeline, cause, &end);
        end.path = runner->path;
        MUST_PUSH(&waits->ends, end);
    }
}

bool last_waits_share_ends(struct last_waits *waits, const struct vt_team *team)
{
    bool any = false;
    for (size_t i = 0; i < waits->ends.count; i++)
        any |= waits->ends.items[i].amount > 0;
    any = vt_team_max(team, any) != 0;
    VT_TEAM_JOIN(team, &waits->ends, any);
    return any;
}

static void add_stretch(thread_stretches *list, const struct attribution *attribution,
                        const struct runner *runner, const struct stretch *stretch)
{
    MUST_PUSH(list, (struct thread_stretch){runner->thread->index, runner->history.start,
                                            histories_add_key(&attribution->places, stretch)});
}

void last_waits_add_histories(struct last_waits *waits, const struct attribution *attribution)
{
    struct index_range threads = attribution->threads;
    int64_t *since = must_allocate(waits->ends.count, sizeof *since);
    for (size_t i = 0; i < waits->ends.count; i++)
        since[i] = INT64_MAX;
    for (size_t i = 0; i < waits->ends.count; i++) {
        const struct thread_end *end = &waits->ends.items[i];
        if (end->amount <= 0)
            continue;
        int64_t met = MIN(MIN(end->synced, waits->ends.items[end->cause].synced), end->from);
        since[i] = MIN(since[i], met);
        since[end->cause] = MIN(since[end->cause], met);
    }
    for (uint32_t i = threads.first; i < threads.end; i++) {
        const struct runner *runner = attribution_runner(attribution, i);
        struct history_view view = blame_view_since(
            blame_view(&runner->history, blame_position(&runner->history)), since[i]);
        for (size_t j = 0; j < view.count; j++)
            add_stretch(&waits->stretches, attribution, runner, &view.stretches[j]);
        for (size_t j = 0; waits->ends.items[i].amount > 0 && j < runner->polls.count; j++)
            add_stretch(&waits->polls, attribution, runner,
                        &(struct stretch){.time = runner->polls.items[j].time,
                                          .place = runner->polls.items[j].place});
    }
    free(since);
}

static bool is_shown(const struct attribution *all, const struct last_call *last_call,
                     const struct thread_end *end)
{
    const struct selection *selection = all->selection;
    return !filter_restricts(selection->filter, last_call->kind == STF_COLLECTIVE
                                                    ? FILTER_COLLECTIVES
                                                    : FILTER_MESSAGES) &&
           selection_shows_call(selection, all->trace, end->place.rank, end->place.function,
                                end->from);
}

/* Where threads wait for each other, or for nobody known, the late one's call takes the blame. */
static void count_wait(struct attribution *all, struct thread_end *ends, uint32_t thread,
                       const struct last_call *last_calls, bool in_circle)
{
    static const struct last_call unknown = {0};
    const struct last_call *own = last_calls ? &last_calls[thread] : &unknown;
    struct thread_end *end = &ends[thread];
    const struct thread_end *late = &ends[end->cause];
    struct runner *runner = attribution_runner(all, thread);
    uint32_t late_rank = all->trace->threads.items[end->cause].rank;
    bool is_known = late != end || last_call_cause(all->trace, own) == (int32_t)late_rank;
    struct wait wait = {thread,
                        end->cause,
                        MIN(end->synced, late->synced),
                        end->from,
                        end->time,
                        end->amount,
                        .kind = last_call_is_held_up(all->trace, own) ? own->wait : NEVER_RETURNED};
    if (is_known && last_calls != NULL && last_calls[end->cause].where >= LAST_CALL_POLLING)
        wait.cause_site = last_calls[end->cause].call.site;
    runner->call = places_find(&all->places, end->place);
    all->places.all.items[runner->call].never_returned = true;
    if (in_circle) {
        blame_assign(&all->blamer, &runner->history, &wait, places_find(&all->places, late->place));
        if (!end->polled)
            end->path = critical_path_extend(&all->paths, end->path, runner->call, wait.amount);
    } else {
        uint64_t path = critical_path_end_stay(&all->paths, late->path, late->stay,
                                               &all->trace->threads.items[end->cause], wait.to);
        end->stay = (struct stay){wait.to, end->cause};
        const struct history *theirs = &attribution_runner(all, end->cause)->history;
        struct history_view view = blame_view(theirs, blame_position(theirs));
        blame_explain(&all->blamer, &runner->history, &view, &wait,
                      blame_last_meeting(&runner->history, &wait),
                      attribution_activity(all->trace, end->poll_function, 0), attribution_fallback,
                      &(struct attribution_fallback){all, late_rank, 0});
        end->path =
            critical_path_extend(&all->paths, path, runner->call, MAX(wait.to - late->time, 0));
    }
    attribution_publish(all, runner, &wait, is_known ? (int32_t)late_rank : SEVERAL_RANKS,
                        is_shown(all, own, end));
}

/* Each chain of last waits is counted from its far end, so that blame can pass along it. */
static void count_chains(struct attribution *all, struct thread_end *ends,
                         const struct last_call *last_calls)
{
    bool *on_chain = must_allocate(all->threads.end, sizeof *on_chain);
    id_list chain = {0};
    for (uint32_t i = 0; i < all->threads.end; i++) {
        uint32_t next = i;
        for (; ends[next].amount > 0 && !on_chain[next]; next = ends[next].cause) {
            on_chain[next] = true;
            MUST_PUSH(&chain, next);
        }
        size_t circle = 0;
        while (circle < chain.count && chain.items[circle] != next)
            circle++;
        for (; chain.count > 0; chain.count--)
            count_wait(all, ends, chain.items[chain.count - 1], last_calls, chain.count > circle);
    }
    free(chain.items);
    free(on_chain);
}

void last_waits_count(struct last_waits *waits, struct attribution *all,
                      const struct last_calls *last_calls)
{
    VT_TEAM_GATHER(all->trace->team, &waits->stretches);
    VT_TEAM_GATHER(all->trace->team, &waits->polls);
    for (size_t i = 0; i < waits->stretches.count; i++) {
        const struct thread_stretch *row = &waits->stretches.items[i];
        struct history *history = &attribution_runner(all, row->thread)->history;
        history->start = row->start;
        blame_record(history, histories_take_key(&all->places, &row->stretch));
        history->after_wait = blame_position(history);
    }
    for (size_t i = 0; i < waits->polls.count; i++) {
        const struct thread_stretch *row = &waits->polls.items[i];
        struct place_time piece = {places_find(&all->places, row->stretch.place),
                                   row->stretch.time};
        MUST_PUSH(&attribution_runner(all, row->thread)->polls, piece);
    }
    count_chains(all, waits->ends.items, last_calls->threads);
}

void last_waits_release(struct last_waits *waits)
{
    free(waits->ends.items);
    free(waits->stretches.items);
    free(waits->polls.items);
}
