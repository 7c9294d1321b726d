#include "analyzer/waits/histories.h"

#include <assert.h>

struct history_notice {
    uint32_t thread;
    bool is_answer;
    uint64_t position;
    int64_t since, start;
    size_t count;
    struct keyed_stretch stretches[];
};

struct answer {
    int64_t asked, since; /* the second is INT64_MAX until there is one */
    int64_t start;
    VT_ARRAY(struct stretch) stretches;
    id_list waiting; /* ranks */
};

struct keyed_stretch histories_add_key(const struct places *places, const struct stretch *stretch)
{
    return (struct keyed_stretch){stretch->from, stretch->to, stretch->time, stretch->activity,
                                  stretch->place != 0 ? places_key(places, stretch->place)
                                                      : (struct place_key){.rank = UINT32_MAX}};
}

struct stretch histories_take_key(struct places *places, const struct keyed_stretch *stretch)
{
    return (struct stretch){stretch->from, stretch->to, stretch->time, stretch->activity,
                            stretch->place.rank != UINT32_MAX ? places_find(places, stretch->place)
                                                              : 0};
}

/* Whoever needs more than the first asked for gets all there is, so that nobody asks a third time.
 */
bool histories_ask(struct attribution *attribution, uint32_t rank, const struct thread *late,
                   uint64_t position, int64_t since, struct history_view *view)
{
    uint64_t key = vt_hash_add(late->index, position);
    struct answer *answer = vt_map_get(&attribution->histories, key);
    bool is_first = answer == NULL;
    if (is_first) {
        answer = must_allocate(1, sizeof *answer);
        answer->since = INT64_MAX;
        must(vt_map_put(&attribution->histories, key, answer));
    } else if (answer->since <= since) {
        *view =
            (struct history_view){answer->stretches.items, answer->stretches.count, answer->start};
        return true;
    }
    if (is_first || since < answer->asked) {
        answer->asked = is_first ? since : INT64_MIN;
        struct history_notice *question = share_notify(
            attribution->share, share_of_rank(attribution->share, late->rank), sizeof *question);
        *question = (struct history_notice){late->index, false, position, answer->asked, 0, 0};
    }
    MUST_PUSH(&answer->waiting, rank);
    return false;
}

static void answer(struct attribution *attribution, uint32_t to,
                   const struct history_notice *question)
{
    const struct history *history = &attribution_runner(attribution, question->thread)->history;
    struct history_view view =
        blame_view_since(blame_view(history, question->position), question->since);
    struct history_notice *notice = share_notify(
        attribution->share, to, sizeof *notice + view.count * sizeof *notice->stretches);
    *notice = (struct history_notice){question->thread, true,       question->position,
                                      question->since,  view.start, view.count};
    for (size_t i = 0; i < view.count; i++)
        notice->stretches[i] = histories_add_key(&attribution->places, &view.stretches[i]);
}

static void take_answer(struct attribution *attribution, const struct history_notice *notice)
{
    struct answer *answer =
        vt_map_get(&attribution->histories, vt_hash_add(notice->thread, notice->position));
    assert(answer != NULL && notice->since < answer->since);
    answer->since = notice->since;
    answer->start = notice->start;
    MUST_RESERVE(&answer->stretches, notice->count);
    answer->stretches.count = notice->count;
    for (size_t i = 0; i < notice->count; i++)
        answer->stretches.items[i] =
            histories_take_key(&attribution->places, &notice->stretches[i]);
    for (size_t i = 0; i < answer->waiting.count; i++)
        share_wake(attribution->share, answer->waiting.items[i]);
    answer->waiting.count = 0;
}

void histories_take_notice(struct attribution *attribution, uint32_t from, const void *notice)
{
    if (((const struct history_notice *)notice)->is_answer)
        take_answer(attribution, notice);
    else
        answer(attribution, from, notice);
}

void histories_forget(struct attribution *attribution)
{
    for (size_t i = 0; i < attribution->histories.capacity; i++) {
        struct answer *answer = attribution->histories.entries[i].pointer;
        if (answer != NULL) {
            free(answer->stretches.items);
            free(answer->waiting.items);
        }
    }
    must_free_values(&attribution->histories);
}
