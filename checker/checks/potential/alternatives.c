#include "checker/checks/potential/alternatives.h"

#include "util/hash.h"

enum {
    SLOTS = 1024,
    SEVERAL_THREADS = UINT8_MAX,
    EVERY_TAG = -2 /* stands for all uses of a communicator */
};

/* The last receive of some envelopes, and the last whose message came from another source. */
struct latest {
    uint64_t order, other_order;
    int source;
};

static struct latest latest[SLOTS];
static bool has_wildcards;
static uint8_t users[2][SLOTS]; /* a thread plus 1 */

static size_t slot_of(uint64_t identity, int tag)
{
    return vt_hash_add(identity, (uint64_t)tag) % SLOTS;
}

void checker_alternatives_add_wildcard(struct checker_dependency *receive)
{
    struct checker_replay *replay = &checker_replays[checker_mark_thread(receive->begun)];
    has_wildcards = true;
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

static void note(struct latest *slot, int source, uint64_t order)
{
    uint64_t earlier = order < slot->order ? order : slot->order;
    if (source != slot->source && earlier > slot->other_order)
        slot->other_order = earlier;
    if (order > slot->order) {
        slot->order = order;
        slot->source = source;
    }
}

void checker_alternatives_received(struct checker_envelope envelope, uint64_t order)
{
    if (VT_LIKELY(!has_wildcards))
        return;
    note(&latest[slot_of(envelope.identity, envelope.tag)], envelope.source, order);
    note(&latest[slot_of(envelope.identity, CHECKER_ANY)], envelope.source, order);
}

bool checker_alternatives_were_sent(struct checker_envelope asked, int source, uint64_t order)
{
    const struct latest *slot = &latest[slot_of(asked.identity, asked.tag)];
    return (slot->source == source ? slot->other_order : slot->order) > order;
}

static void add_user(uint8_t *slot, int thread)
{
    *slot = *slot == 0 || *slot == thread + 1 ? (uint8_t)(thread + 1) : SEVERAL_THREADS;
}

void checker_alternatives_use(struct checker_envelope envelope, bool sends, int thread)
{
    add_user(&users[sends][slot_of(envelope.identity, envelope.tag)], thread);
    add_user(&users[sends][slot_of(envelope.identity, EVERY_TAG)], thread);
}

bool checker_alternatives_share(struct checker_envelope envelope, bool sends)
{
    int tag = envelope.tag == CHECKER_ANY ? EVERY_TAG : envelope.tag;
    uint8_t named = users[sends][slot_of(envelope.identity, tag)];
    uint8_t any = users[sends][slot_of(envelope.identity, CHECKER_ANY)];
    return named == SEVERAL_THREADS || any == SEVERAL_THREADS || (named && any && named != any);
}
