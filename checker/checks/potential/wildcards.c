#include "checker/checks/potential/wildcards.h"

#include "checker/checks/potential/alternatives.h"
#include "checker/engine/cut_short.h"
#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
#include "checker/engine/progress/wait.h"
#include "checker/engine/transport/control.h"
#include "util/map.h"

enum {
    MOST_KEPT = 1024 /* cycles that differ only in what their receives ask for */
};

/* Its stops follow the wildcards. */
struct kept_cycle {
    struct checker_dependency *send;
    bool was_received; /* when the cycle was found */
    struct checker_cycle cycle;
    size_t count;
    struct checker_wildcard wildcards[];
};

/* An objection is the key alone. */
struct question {
    uint64_t key;
    struct checker_wildcard wildcard;
};

static struct vt_map kept;

static void drop(struct kept_cycle *cycle)
{
    if (cycle)
        checker_potential_release(cycle->send);
    free(cycle);
}

/* Of the cycles with one key, the latest has the fewest messages after it. */
static uint64_t key_of(uint64_t places, const struct checker_wildcard *wildcards, size_t count)
{
    uint64_t key = places;
    for (size_t i = 0; i < count; i++)
        key = vt_hash_add(vt_hash_add(key, wildcards[i].asked.identity),
                          (uint64_t)wildcards[i].asked.tag);
    if (kept.count < MOST_KEPT || vt_map_find(&kept, key))
        return key;
    if (vt_map_find(&kept, places))
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_DEADLOCK_POTENTIAL),
                          "more than 1,024 different cycles of waits led through receives from any "
                          "source");
    return places;
}

void checker_wildcards_keep(uint64_t places, struct checker_dependency *send,
                            const struct checker_wildcard *wildcards, size_t count,
                            struct checker_cycle cycle)
{
    struct kept_cycle *copy = checker_insist(sizeof *copy + count * sizeof *wildcards + cycle.size);
    *copy = (struct kept_cycle){send, send->needs != CHECKER_MARK_UNKNOWN, cycle, count};
    void *stops = mempcpy(copy->wildcards, wildcards, count * sizeof *wildcards);
    copy->cycle.stops = memcpy(stops, cycle.stops, cycle.size);
    send->references++;
    uint64_t key = key_of(places, wildcards, count);
    drop(vt_map_get(&kept, key));
    checker_insist_put(&kept, key, copy);
}

bool checker_wildcards_are_kept(void)
{
    return kept.count > 0;
}

void checker_wildcards_ask(void)
{
    for (size_t i = 0; i < kept.capacity; i++) {
        const struct kept_cycle *cycle = kept.entries[i].pointer;
        for (size_t k = 0; cycle && k < cycle->count; k++) {
            struct question question = {kept.entries[i].key, cycle->wildcards[k]};
            checker_control_send(question.wildcard.rank, CHECKER_TOPIC_WILDCARD, &question,
                                 sizeof question);
        }
    }
}

static void on_message(int source, const void *bytes, size_t size)
{
    if (size < sizeof(struct question)) {
        drop(vt_map_remove(&kept, *(const uint64_t *)bytes));
        return;
    }
    const struct question *question = bytes;
    const struct checker_wildcard *wildcard = &question->wildcard;
    if (checker_alternatives_were_sent(wildcard->asked, wildcard->source, wildcard->order) ||
        checker_traffic.has_unpaired(wildcard->asked))
        checker_control_send(source, CHECKER_TOPIC_WILDCARD, &question->key, sizeof question->key);
}

void checker_wildcards_report(void)
{
    for (size_t i = 0; i < kept.capacity; i++) {
        struct kept_cycle *cycle = kept.entries[i].pointer;
        if (cycle && (cycle->was_received || checker_cycle_is_confirmed(cycle->send)))
            checker_report_on_unlock(checker_cycle_report(cycle->cycle));
        drop(cycle);
    }
    vt_map_clear(&kept);
}

void checker_wildcards_start(void)
{
    checker_control_listen(CHECKER_TOPIC_WILDCARD, on_message);
}
