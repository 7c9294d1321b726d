#include "analyzer/replay/matcher.h"

#include "analyzer/replay/keys.h"
#include "util/must.h"

enum {
    /* Where a filter hid one side, the other would pile up without end. */
    MOST_UNMATCHED = 1 << 20
};

struct operation *matcher_allocate(struct matcher *matcher)
{
    struct operation *operation = matcher->spare;
    if (operation == NULL)
        return must_allocate(1, sizeof *operation);
    matcher->spare = operation->next;
    return operation;
}

static void recycle(struct matcher *matcher, struct operation *operation)
{
    operation->next = matcher->spare;
    matcher->spare = operation;
}

static bool is_finished(const struct operation *operation)
{
    return operation->outcome != OPERATION_UNDER_WAY;
}

/* A receive that a filter left out, but for its place in the order. No visitor sees it. */
static bool is_placeholder(const struct operation *operation)
{
    return operation->kind == STF_POST && operation->flags & STF_HIDDEN;
}

static void retire(struct matcher *matcher, struct operation *operation)
{
    struct operation *partner = operation->partner;
    MATCHER_TELL(matcher, retired, operation);
    if (partner != NULL) {
        MATCHER_TELL(matcher, retired, partner);
        recycle(matcher, partner);
    }
    recycle(matcher, operation);
}

static struct operation *unqueue(struct matcher *matcher, struct vt_map_entry *entry,
                                 struct operation *before)
{
    matcher->queued--;
    return keys_unqueue(&matcher->channels, entry, before);
}

static void drop_oldest(struct matcher *matcher, struct vt_map_entry *entry)
{
    struct operation *oldest = unqueue(matcher, entry, entry->pointer);
    if (is_finished(oldest))
        retire(matcher, oldest);
}

/* A send from before a gap of the receiver was most likely received in that gap. */
static bool is_stale(const struct matcher *matcher, const struct operation *oldest)
{
    return oldest->kind == STF_SEND && (size_t)oldest->peer < matcher->resumed.count &&
           oldest->started < matcher->resumed.items[oldest->peer];
}

static bool is_sure(const struct matcher *matcher, int32_t rank)
{
    return matcher->trace->processes.items[rank].whole && !matcher->trace->filtered;
}

static uint64_t take_numbers(struct matcher *matcher, uint64_t key, uint64_t count)
{
    return portion_take_numbers(matcher->portion, &matcher->numbers, key, count);
}

/* A filter counts what it leaves out, so both ends of a message have the same ordinal. Where
 * nothing is left out, or the counts may be lost, all have 0 and pair up as they come. */
static uint64_t take_ordinal(struct matcher *matcher, const struct operation *operation)
{
    const struct process *processes = matcher->trace->processes.items;
    if (VT_LIKELY(!matcher->trace->filtered) || !processes[operation->rank].whole ||
        !processes[operation->peer].whole)
        return 0;
    return take_numbers(matcher, operation->channel + operation->kind, 1);
}

static void start_message(struct matcher *matcher, struct operation *operation, int64_t series)
{
    operation->channel = keys_open_channel(matcher->trace, operation);
    if (operation->channel == 0 ||
        (matcher->portion->is_partial &&
         portion_lacks_partner(matcher->portion, &matcher->numbers, operation)))
        return;
    operation->channel += (uint64_t)series * VT_HASH_MULTIPLIER;
    operation->ordinal = operation->logged ? 0 : take_ordinal(matcher, operation);
    if (is_placeholder(operation))
        return;

    struct vt_map_entry *entry;
    while ((entry = vt_map_find(&matcher->channels, operation->channel)) != NULL) {
        const struct operation *oldest = ((struct operation *)entry->pointer)->next;
        bool overflow = matcher->queued > MOST_UNMATCHED && oldest->kind == operation->kind &&
                        !is_sure(matcher, operation->peer);
        bool passed_over = oldest->kind != operation->kind && oldest->ordinal < operation->ordinal;
        if (!overflow && !passed_over && !is_stale(matcher, oldest))
            break;
        drop_oldest(matcher, entry);
    }
    struct operation *last = entry ? entry->pointer : NULL;
    if (last != NULL && last->kind != operation->kind) {
        if (last->next->ordinal > operation->ordinal)
            return;
        operation->partner = unqueue(matcher, entry, last);
        operation->partner->partner = operation;
        return;
    }
    operation->queued = true;
    matcher->queued++;
    operation->next = last ? last->next : operation;
    if (last != NULL)
        entry->pointer = last->next = operation;
    else
        must(vt_map_put(&matcher->channels, operation->channel, operation));
}

/* The channel whose oldest send is the earliest that a wildcard receive could take, or NULL. */
static struct vt_map_entry *earliest_fit(struct matcher *matcher, const struct operation *receive)
{
    struct vt_map_entry *best = NULL;
    for (size_t i = 0; i < matcher->channels.capacity; i++) {
        struct vt_map_entry *entry = &matcher->channels.entries[i];
        const struct operation *send =
            entry->pointer ? ((struct operation *)entry->pointer)->next : NULL;
        if (send != NULL && send->kind == STF_SEND && !(send->flags & STF_PARTITIONED) &&
            send->comm == receive->comm && send->peer == (int32_t)receive->rank &&
            (receive->peer < 0 || receive->peer == (int32_t)send->rank) &&
            (receive->tag == STF_ANY || receive->tag == send->tag) &&
            (best == NULL || send->started < ((struct operation *)best->pointer)->next->started))
            best = entry;
    }
    return best;
}

static VT_COLD void describe_from_send(struct matcher *matcher, struct operation *receive)
{
    struct vt_map_entry *entry =
        receive->partner || receive->queued ? NULL : earliest_fit(matcher, receive);
    if (entry != NULL) {
        receive->partner = unqueue(matcher, entry, entry->pointer);
        receive->partner->partner = receive;
        receive->peer = (int32_t)receive->partner->rank;
        receive->channel = receive->partner->channel;
        take_ordinal(matcher, receive);
    }
    if (receive->partner == NULL)
        return;
    receive->peer = (int32_t)receive->partner->rank;
    receive->tag = receive->partner->tag;
    receive->received = receive->partner->sent;
}

bool matcher_trade(struct matcher *matcher, struct operation *receive, struct operation *other)
{
    if (other == NULL || other->kind != STF_POST || other->partner == NULL ||
        other->channel != receive->channel || is_finished(other))
        return false;
    struct vt_map_entry *entry = vt_map_find(&matcher->channels, receive->channel);
    struct operation *before = entry->pointer;
    while (before->next != receive)
        before = before->next;
    before->next = other;
    other->next = receive->next;
    if (entry->pointer == receive)
        entry->pointer = other;
    receive->next = NULL;
    receive->partner = other->partner;
    receive->partner->partner = receive;
    receive->queued = false;
    other->partner = NULL;
    other->queued = true;
    return true;
}

/* In a filtered trace the replay cannot hold a receive back for a send that may not be there. */
static bool may_be_early(const struct matcher *matcher, const struct operation *receive)
{
    const struct process *own = &matcher->trace->processes.items[receive->rank];
    const struct process *peer = &matcher->trace->processes.items[receive->peer];
    return matcher->trace->filtered && own->whole && peer->whole && own->timebase != peer->timebase;
}

static void expire_early_receives(struct matcher *matcher, int64_t now)
{
    struct early_receive *all = matcher->early.items;
    for (; matcher->early_expired < matcher->early.count; matcher->early_expired++) {
        struct early_receive early = all[matcher->early_expired];
        if (early.finished >= now - LARGEST_SKEW_NS)
            break;
        struct vt_map_entry *entry = vt_map_find(&matcher->channels, early.channel);
        const struct operation *oldest = entry ? ((struct operation *)entry->pointer)->next : NULL;
        if (oldest != NULL && oldest->kind == STF_POST && is_finished(oldest) &&
            oldest->finished <= early.finished)
            drop_oldest(matcher, entry);
    }
    if (matcher->early_expired > matcher->early.count / 2) {
        matcher->early.count -= matcher->early_expired;
        memmove(all, all + matcher->early_expired, matcher->early.count * sizeof *all);
        matcher->early_expired = 0;
    }
}

/* A receive that has its message, though no send has started, will not find one later. */
static void finish_message(struct matcher *matcher, struct operation *operation)
{
    if (operation->queued && operation->kind == STF_POST && operation->outcome == STF_COMPLETED &&
        !operation->logged) {
        if (may_be_early(matcher, operation)) {
            MUST_PUSH(&matcher->early,
                      (struct early_receive){operation->channel, operation->finished});
            expire_early_receives(matcher, operation->finished);
            return;
        }
        struct vt_map_entry *entry = vt_map_find(&matcher->channels, operation->channel);
        struct operation *before = entry->pointer;
        while (before->next != operation)
            before = before->next;
        unqueue(matcher, entry, before);
    }
    if (!operation->queued && (operation->partner == NULL || is_finished(operation->partner)))
        retire(matcher, operation);
}

void matcher_set_number(struct matcher *matcher, uint32_t rank, uint32_t comm, int64_t number)
{
    must(vt_map_put_number(&matcher->numbers, keys_sequence(comm, 0, 0) + rank,
                           (uint64_t)MAX(number, 0) + 1));
}

void matcher_skip(struct matcher *matcher, uint32_t rank, const int64_t *keys, int64_t count)
{
    take_numbers(matcher, keys_skipped(rank, keys), (uint64_t)MAX(count, 0));
}

static void join_collective(struct matcher *matcher, struct operation *operation, uint64_t sequence)
{
    uint64_t number = take_numbers(matcher, sequence + operation->rank, 1);
    struct collective *collective = vt_map_get(&matcher->collectives, sequence + number);
    if (collective == NULL) {
        collective = must_allocate(1, sizeof *collective);
        collective->key = sequence + number;
        collective->expected = portion_members(matcher->portion, operation->comm, sequence, number);
        must(vt_map_put(&matcher->collectives, collective->key, collective));
    }
    operation->collective = collective;
    operation->next = collective->latest;
    collective->latest = operation;
    collective->started++;
    if (operation->peer == (int32_t)operation->rank)
        collective->root = operation;
}

static void retire_collective(struct matcher *matcher, struct collective *collective)
{
    for (struct operation *member = collective->latest; member != NULL; member = member->next)
        MATCHER_TELL(matcher, retired, member);
    for (struct operation *member = collective->latest, *next; member != NULL; member = next) {
        next = member->next;
        recycle(matcher, member);
    }
    free(collective);
}

static void leave_collective(struct matcher *matcher, struct collective *collective)
{
    bool awaits_more =
        collective->started < collective->expected && matcher->collectives.count <= MOST_UNMATCHED;
    if (++collective->finished < collective->started || awaits_more)
        return;
    vt_map_remove(&matcher->collectives, collective->key);
    retire_collective(matcher, collective);
}

void matcher_start(struct matcher *matcher, struct operation *operation, int64_t persistent)
{
    uint64_t sequence = keys_sequence_of(operation, persistent);
    if (operation->kind == STF_SEND || operation->kind == STF_POST)
        start_message(matcher, operation, persistent);
    else if (sequence != 0)
        join_collective(matcher, operation, sequence);
    if (!is_placeholder(operation))
        MATCHER_TELL(matcher, started, operation);
}

void matcher_finish(struct matcher *matcher, struct operation *operation)
{
    if (is_placeholder(operation)) {
        recycle(matcher, operation);
        return;
    }
    if (operation->undescribed)
        describe_from_send(matcher, operation);
    MATCHER_TELL(matcher, finished, operation);
    if (operation->collective != NULL)
        leave_collective(matcher, operation->collective);
    else
        finish_message(matcher, operation);
}

void matcher_note_gap(struct matcher *matcher, uint32_t rank, int64_t time)
{
    MUST_RESERVE(&matcher->resumed, matcher->trace->processes.count);
    matcher->resumed.count = matcher->trace->processes.count;
    matcher->resumed.items[rank] = time;
    portion_note_gap(&matcher->numbers, rank);
}

void matcher_release(struct matcher *matcher)
{
    for (size_t i = 0; i < matcher->channels.capacity; i++) {
        while (matcher->channels.entries[i].pointer != NULL)
            drop_oldest(matcher, &matcher->channels.entries[i]);
    }
    for (size_t i = 0; i < matcher->collectives.capacity; i++) {
        if (matcher->collectives.entries[i].pointer != NULL)
            retire_collective(matcher, matcher->collectives.entries[i].pointer);
    }
    while (matcher->spare != NULL)
        free(matcher_allocate(matcher));
    vt_map_clear(&matcher->channels);
    vt_map_clear(&matcher->collectives);
    vt_map_clear(&matcher->numbers);
    free(matcher->resumed.items);
    free(matcher->early.items);
}
