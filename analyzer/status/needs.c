#include "analyzer/status/needs.h"

#include "analyzer/model/cursor.h"
#include "util/must.h"

enum {
    EAGER_BYTES = 4096 /* hardly any MPI makes a send of this size wait for its receive */
};

/* The messages that fit a receive's envelope, which may have wildcards. */
struct channel {
    int64_t unreceived; /* sent, and not yet reported as received */
    int64_t posted;     /* open receives with just this envelope */
};

struct finder {
    struct status *status;
    VT_ARRAY(struct channel) channels;
    struct vt_map channel_positions, need_positions;
    bool has_wildcards, is_counted;
};

static uint64_t key_of(uint32_t comm, int64_t first, int64_t second, int64_t third)
{
    return vt_hash_add(vt_hash_add(vt_hash_add(comm, (uint64_t)first), (uint64_t)second),
                       (uint64_t)third);
}

/* Bits 0 and 1 of `wildcards` replace the sender and the tag. NULL if nobody cares about it. */
static struct channel *find_channel(const struct finder *finder, uint32_t comm, int64_t sender,
                                    int64_t receiver, int64_t tag, int wildcards)
{
    uint64_t position = vt_map_get_number(
        &finder->channel_positions,
        key_of(comm, wildcards & 1 ? STF_ANY : sender, receiver, wildcards & 2 ? STF_ANY : tag));
    return position > 0 ? &finder->channels.items[position - 1] : NULL;
}

static bool is_message(const struct tail_operation *operation)
{
    return operation->kind == STF_SEND || operation->kind == STF_POST ||
           operation->kind == STF_PROBE;
}

static struct channel *add_channel(struct finder *finder, uint32_t rank,
                                   const struct tail_operation *operation)
{
    bool sends = operation->kind == STF_SEND;
    finder->has_wildcards |= operation->peer == STF_ANY || operation->tag == STF_ANY;
    return MUST_FIND(&finder->channels, &finder->channel_positions,
                     key_of(operation->comm, sends ? (int64_t)rank : operation->peer,
                            sends ? operation->peer : (int64_t)rank, operation->tag),
                     (struct channel){0});
}

static void count_messages(struct cursor *cursor, void *context)
{
    const struct finder *finder = context;
    int64_t rank = cursor->thread->rank;
    for (const struct event *event; (event = cursor_next(cursor)) != NULL;) {
        const union event_keys *keys = event->keys;
        bool sends = event->kind == STF_SEND;
        if (!sends &&
            (event->kind != STF_RECV || keys->recv.peer == STF_ANY || keys->recv.tag == STF_ANY))
            continue;
        for (int wildcards = 0; wildcards < (finder->has_wildcards ? 4 : 1); wildcards++) {
            struct channel *channel =
                sends ? find_channel(finder, (uint32_t)keys->send.comm, rank, keys->send.peer,
                                     keys->send.tag, wildcards)
                      : find_channel(finder, (uint32_t)keys->recv.comm, keys->recv.peer, rank,
                                     keys->recv.tag, wildcards);
            if (channel != NULL)
                __atomic_fetch_add(&channel->unreceived, sends ? 1 : -1, __ATOMIC_RELAXED);
        }
    }
}

static bool is_unmatched(struct finder *finder, uint32_t rank,
                         const struct tail_operation *operation)
{
    struct channel own = *add_channel(finder, rank, operation);
    if (operation->kind != STF_SEND)
        return own.unreceived < own.posted + (operation->kind == STF_PROBE);
    for (int wildcards = 1; wildcards < 4; wildcards++) {
        const struct channel *wider =
            find_channel(finder, operation->comm, rank, operation->peer, operation->tag, wildcards);
        own.posted += wider ? wider->posted : 0;
    }
    return own.unreceived > own.posted;
}

/* Gives the rank the need with that key. Returns it if it is new, and its ranks are to be added. */
static struct status_need *give_need(struct finder *finder, uint32_t rank, uint64_t key,
                                     struct status_need need)
{
    struct status *status = finder->status;
    key = vt_hash_add(key, 2U * need.is_certain + need.is_weak);
    size_t position = must_index(&finder->need_positions, key, status->needs.count);
    id_list *needs = &status->ranks[rank].needs;
    if (needs->count == 0 || needs->items[needs->count - 1] != position)
        MUST_PUSH(needs, (uint32_t)position);
    if (position < status->needs.count)
        return NULL;
    MUST_PUSH(&status->needs, need);
    return &status->needs.items[position];
}

static int compare_ranks(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* Such a rank may have stopped in the middle of its part. */
static bool is_out_of_action(const struct status *status, uint32_t rank)
{
    enum status_state state = status->ranks[rank].state;
    return status->verdict != VERDICT_ENDED && (state == STATUS_STOPPED || state == STATUS_DEAD);
}

static void need_peer(struct finder *finder, uint32_t rank, int32_t peer, struct status_need need)
{
    need.is_weak &= peer < 0 || !is_out_of_action(finder->status, (uint32_t)peer);
    need.is_open |= peer < 0;
    struct status_need *fresh = give_need(finder, rank, key_of(0, peer, need.is_open, 0), need);
    if (fresh != NULL && peer >= 0)
        MUST_PUSH(&fresh->ranks, (uint32_t)peer);
}

/* All members, or with `function` those that are not in that call. */
static void need_members(struct finder *finder, uint32_t rank, uint32_t comm_id, uint32_t function,
                         struct status_need need)
{
    const struct status *status = finder->status;
    const struct comm *comm = &status->trace->comms.items[comm_id];
    need.is_open |= comm->size != (int64_t)comm->members.count || comm_id == 0;
    struct status_need *fresh = give_need(finder, rank, key_of(comm_id, -1, function, 1), need);
    for (size_t i = 0; fresh != NULL && i < comm->members.count; i++) {
        uint32_t member = comm->members.items[i].world_rank;
        if (function == 0 || status->ranks[member].function != function ||
            is_out_of_action(status, member))
            MUST_PUSH(&fresh->ranks, member);
    }
    if (fresh != NULL)
        SORT_ARRAY(&fresh->ranks, compare_ranks);
}

/* A message that has been sent keeps a weak need: another receive may have taken it, or its sender
 * may have to call MPI to move it on. */
static void need_message(struct finder *finder, uint32_t rank,
                         const struct tail_operation *operation)
{
    const struct tail *tails = finder->status->tails;
    bool is_known = finder->is_counted && !(operation->flags & STF_PARTITIONED);
    struct status_need need = {.is_certain = is_known && is_unmatched(finder, rank, operation)};
    need.is_weak = is_known && !need.is_certain;
    if (operation->flags & STF_NONBLOCKING)
        need.is_weak |= operation->peer == STF_ANY ||
                        (operation->kind == STF_SEND && !(operation->flags & STF_SYNCHRONOUS) &&
                         tails[rank].largest_transfer <= EAGER_BYTES);
    if (operation->peer == STF_ANY)
        need_members(finder, rank, operation->comm, 0, need);
    else
        need_peer(finder, rank, operation->peer, need);
}

enum part {
    PART_DONE,
    PART_MISSING, /* or it is another operation */
    PART_UNKNOWN
};

static enum part part_of(const struct tail *member, const struct tail_operation *operation,
                         bool is_inter)
{
    const struct tail_collectives *all = vt_map_get(&member->collectives, operation->comm);
    if (all == NULL)
        return member->is_whole ? PART_MISSING : PART_UNKNOWN;
    const struct tail_collective *same = &all->latest[operation->tag % TAIL_COLLECTIVES];
    bool differs = same->number == operation->tag && (same->pattern != operation->pattern ||
                                                      (!is_inter && same->root != operation->peer));
    return all->count <= operation->tag || differs ? PART_MISSING : PART_DONE;
}

static void need_collective(struct finder *finder, uint32_t rank,
                            const struct tail_operation *operation)
{
    const struct status *status = finder->status;
    const struct comm *comm = &status->trace->comms.items[operation->comm];
    bool synchronises = !comm->is_inter &&
                        (operation->pattern == STF_BARRIER || operation->pattern == STF_ALLREDUCE);
    struct status_need *need =
        give_need(finder, rank,
                  key_of(operation->comm, operation->tag,
                         (int64_t)operation->pattern << 32 | (uint32_t)operation->peer, 2),
                  (struct status_need){.needs_all = synchronises,
                                       .is_certain = !status->trace->filtered,
                                       .is_open = comm->size != (int64_t)comm->members.count});
    if (need == NULL)
        return;
    for (size_t i = 0; i < comm->members.count; i++) {
        uint32_t member = comm->members.items[i].world_rank;
        enum part part = part_of(&status->tails[member], operation, comm->is_inter);
        if (part != PART_DONE || is_out_of_action(status, member))
            MUST_PUSH(&need->ranks, member);
        need->is_certain &=
            part != PART_UNKNOWN || (synchronises && !(operation->flags & STF_NONBLOCKING));
    }
    SORT_ARRAY(&need->ranks, compare_ranks);
    /* A nonblocking one moves on only while its members are in MPI. */
    if (need->ranks.count == 0) {
        need->is_open = true;
        need->is_certain = false;
        if (operation->flags & STF_NONBLOCKING)
            need_members(finder, rank, operation->comm, status->ranks[rank].function,
                         (struct status_need){.is_weak = true});
    }
}

/* The ranks that have not reached MPI_Finalize; or where nothing else is known, those that do not
 * wait. */
static void need_the_rest(struct finder *finder, uint32_t rank, bool to_finalize)
{
    const struct status *status = finder->status;
    struct status_need *need =
        give_need(finder, rank, key_of(0, to_finalize, 0, 3),
                  (struct status_need){.is_certain = to_finalize, .is_open = !to_finalize});
    for (uint32_t other = 0; need != NULL && other < status->trace->processes.count; other++) {
        bool is_late = to_finalize ? !status->tails[other].finalizes : !status->ranks[other].waits;
        if ((is_late || is_out_of_action(status, other)) &&
            status->ranks[other].state != STATUS_ENDED)
            MUST_PUSH(&need->ranks, other);
    }
}

/* The trace does not say which requests a wait is for, so all of the rank's count. */
static void need_operations(struct finder *finder, uint32_t rank)
{
    struct status *status = finder->status;
    const struct tail *tail = &status->tails[rank];
    int64_t flags = status->trace->functions.items[tail->function].flags;
    for (size_t i = 0; i < tail->open.count; i++) {
        const struct tail_operation *operation = &tail->open.items[i];
        if (operation->flags & STF_NONBLOCKING && !(flags & STF_COMPLETES_REQUESTS) &&
            operation->call_start != tail->since)
            continue;
        struct status_need unknown = {.is_open = true};
        if (is_message(operation))
            need_message(finder, rank, operation);
        else if (operation->kind == STF_COLLECTIVE && operation->tag >= 0)
            need_collective(finder, rank, operation);
        else if (operation->kind == STF_IO && !(operation->flags & STF_COLLECTIVE_IO))
            need_peer(finder, rank, STF_NONE, unknown);
        else if (operation->kind != STF_COLLECTIVE && operation->peer >= 0)
            need_peer(finder, rank, operation->peer, unknown);
        else
            need_members(finder, rank, operation->comm, tail->function, unknown);
    }
    if (status->ranks[rank].needs.count == 0)
        need_the_rest(finder, rank, flags & STF_FINALISES);
    else if (flags & STF_COMPLETES_REQUESTS && !tail->is_whole)
        need_peer(finder, rank, STF_NONE, (struct status_need){.is_weak = true});
}

void needs_find(struct trace *trace, struct status *status, int64_t long_ago)
{
    struct finder finder = {.status = status};
    bool all_are_whole = true;
    bool any_waits_long = false;
    for (uint32_t rank = 0; rank < trace->processes.count; rank++) {
        const struct tail *tail = &status->tails[rank];
        all_are_whole &= tail->is_whole;
        for (size_t i = 0; i < tail->open.count; i++) {
            if (!is_message(&tail->open.items[i]))
                continue;
            add_channel(&finder, rank, &tail->open.items[i])->posted +=
                tail->open.items[i].kind == STF_POST;
            any_waits_long |=
                status->ranks[rank].waits && status->ranks[rank].quiet_since < long_ago;
        }
    }
    finder.is_counted = all_are_whole && any_waits_long;
    if (finder.is_counted)
        cursors_run(trace, "counting messages", count_messages, &finder);
    for (uint32_t rank = 0; rank < trace->processes.count; rank++) {
        if (status->ranks[rank].function != 0 && !is_out_of_action(status, rank))
            need_operations(&finder, rank);
    }
    free(finder.channels.items);
    vt_map_clear(&finder.channel_positions);
    vt_map_clear(&finder.need_positions);
}
