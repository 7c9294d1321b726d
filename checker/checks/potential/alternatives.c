#include "checker/checks/potential/alternatives.h"

#include "checker/engine/cut_short.h"
#include "checker/engine/pool.h"
#include "util/map.h"

enum {
    FEWEST_SWEPT = 256, /* patterns */
    MOST_KEPT = 65536,  /* patterns */
    MOST_USES = 16384,  /* pairs of a communicator and a tag */
    SEVERAL_THREADS = CHECKER_MOST_REPLAYS + 1,
    EVERY_TAG = -2 /* stands for all uses of a communicator */
};

/* The communicator and the tag that receives from any source ask for. Of the receives whose
 * messages fit, it has the last, and the last whose message came from another source. */
struct pattern {
    uint64_t order, other_order;
    int source;
    bool is_needed; /* in the sweep under way */
    bool is_kept;
};

static struct vt_map patterns;
static size_t sweep_at = FEWEST_SWEPT, kept_count;
static struct vt_map users[2]; /* a thread plus 1, of receives and of sends */

static uint64_t key_of(uint64_t identity, int tag)
{
    return vt_hash_add(identity, (uint64_t)tag);
}

static struct pattern *pattern_of(uint64_t identity, int tag)
{
    return vt_map_get(&patterns, key_of(identity, tag));
}

/* Forgets the patterns of the receives that have been passed. */
static VT_COLD void sweep(void)
{
    for (int i = 0; i < checker_replay_count; i++) {
        for (const struct checker_dependency *receive = checker_replays[i].oldest_wildcard; receive;
             receive = receive->newer)
            pattern_of(receive->envelope.identity, receive->envelope.tag)->is_needed = true;
    }
    struct vt_map old = patterns;
    patterns = (struct vt_map){0};
    for (size_t i = 0; i < old.capacity; i++) {
        struct pattern *pattern = old.entries[i].pointer;
        if (pattern && (pattern->is_needed || pattern->is_kept)) {
            pattern->is_needed = false;
            checker_insist_put(&patterns, old.entries[i].key, pattern);
        } else {
            free(pattern);
        }
    }
    vt_map_clear(&old);
    sweep_at = 2 * patterns.count + FEWEST_SWEPT;
}

static VT_NOINLINE void add_pattern(struct checker_envelope asked)
{
    if (patterns.count >= sweep_at)
        sweep();
    struct pattern *pattern = checker_insist(sizeof *pattern);
    *pattern = (struct pattern){0};
    checker_insist_put(&patterns, key_of(asked.identity, asked.tag), pattern);
}

void checker_alternatives_add_wildcard(struct checker_dependency *receive)
{
    struct checker_replay *replay = &checker_replays[checker_mark_thread(receive->begun)];
    if (!pattern_of(receive->envelope.identity, receive->envelope.tag))
        add_pattern(receive->envelope);
    receive->older = replay->newest_wildcard;
    receive->newer = NULL;
    if (receive->older)
        receive->older->newer = receive;
    else
        replay->oldest_wildcard = receive;
    replay->newest_wildcard = receive;
}

void checker_alternatives_remove_wildcard(const struct checker_dependency *receive)
{
    struct checker_replay *replay = &checker_replays[checker_mark_thread(receive->begun)];
    if (receive->older)
        receive->older->newer = receive->newer;
    else
        replay->oldest_wildcard = receive->newer;
    if (receive->newer)
        receive->newer->older = receive->older;
    else
        replay->newest_wildcard = receive->older;
}

bool checker_alternatives_could_take(const struct checker_replay *replay,
                                     struct checker_envelope envelope)
{
    for (const struct checker_dependency *receive = replay->oldest_wildcard;
         receive && checker_mark_reaches(checker_replay_reached(replay), receive->begun);
         receive = receive->newer) {
        if (checker_envelope_fits(receive->envelope, envelope))
            return true;
    }
    return false;
}

static void note(struct pattern *pattern, int source, uint64_t order)
{
    if (!pattern)
        return;
    uint64_t earlier = order < pattern->order ? order : pattern->order;
    if (source != pattern->source && earlier > pattern->other_order)
        pattern->other_order = earlier;
    if (order > pattern->order) {
        pattern->order = order;
        pattern->source = source;
    }
}

void checker_alternatives_received(struct checker_envelope envelope, uint64_t order)
{
    if (VT_LIKELY(patterns.count == 0))
        return;
    note(pattern_of(envelope.identity, envelope.tag), envelope.source, order);
    note(pattern_of(envelope.identity, CHECKER_ANY), envelope.source, order);
}

void checker_alternatives_keep(struct checker_envelope asked)
{
    struct pattern *pattern = pattern_of(asked.identity, asked.tag);
    if (!pattern->is_kept && kept_count < MOST_KEPT) {
        pattern->is_kept = true;
        kept_count++;
    }
}

bool checker_alternatives_were_sent(struct checker_envelope asked, int source, uint64_t order)
{
    const struct pattern *pattern = pattern_of(asked.identity, asked.tag);
    if (pattern && pattern->is_kept)
        return (pattern->source == source ? pattern->other_order : pattern->order) > order;
    CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_DEADLOCK_POTENTIAL),
                      "receives from any source had more than 65,536 different tags");
    return true;
}

static void add_user(struct vt_map *map, uint64_t key, int thread, size_t most)
{
    struct vt_map_entry *entry = vt_map_find(map, key);
    if (entry && entry->number != (uint64_t)thread + 1)
        entry->number = SEVERAL_THREADS;
    else if (!entry && map->count < most)
        vt_map_put_number(map, key, (uint64_t)thread + 1);
}

/* Once the tags have filled their share of a map, there is still room for communicators. */
void checker_alternatives_use(struct checker_envelope envelope, bool sends, int thread)
{
    add_user(&users[sends], key_of(envelope.identity, envelope.tag), thread, MOST_USES);
    add_user(&users[sends], key_of(envelope.identity, EVERY_TAG), thread, 2 * MOST_USES);
}

bool checker_alternatives_share(struct checker_envelope envelope, bool sends)
{
    const struct vt_map *map = &users[sends];
    uint64_t all = vt_map_get_number(map, key_of(envelope.identity, EVERY_TAG));
    uint64_t named = vt_map_get_number(map, key_of(envelope.identity, envelope.tag));
    uint64_t any = vt_map_get_number(map, key_of(envelope.identity, CHECKER_ANY));
    bool is_complete = map->count < MOST_USES;
    if (checker_replay_count == 1 || (all != SEVERAL_THREADS && (all != 0 || is_complete)))
        return false;
    if (envelope.tag == CHECKER_ANY || named == SEVERAL_THREADS || any == SEVERAL_THREADS ||
        (named && any && named != any))
        return true;
    if (!is_complete)
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_DEADLOCK_POTENTIAL),
                          "the threads of a process used more than 16,384 different tags");
    return !is_complete;
}
