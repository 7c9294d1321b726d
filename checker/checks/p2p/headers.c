#include "checker/checks/p2p/headers.h"

#include "checker/checks/p2p/posting.h"
#include "checker/checks/p2p/races.h"
#include "checker/checks/p2p/too_long.h"
#include "checker/engine/by_rank.h"
#include "checker/engine/checks.h"
#include "checker/engine/job.h"
#include "checker/engine/pool.h"
#include "checker/engine/transport/control.h"
#include "checker/facts/memory/valgrind.h"
#include "util/clock.h"

#define LONGEST_WAIT 1.0 /* seconds */

enum {
    MOST_SIGNATURES = 1024, /* that one rank keeps for another */
    POOLED_TAIL = 128
};

struct peer {
    int rank;
    uint64_t sent, received;
    uint64_t last_told;
    struct vt_map told;  /* the hashes of the signatures that it has from us */
    struct vt_map heard; /* its signatures, by hash */
    struct vt_map stacks_told;
    struct checker_message *unsummed; /* whose checksum comes next */
};

/* It counts its messages itself, as a signature's own count is atomic. */
struct checker_heard_signature {
    struct checker_signature *signature;
    size_t references;
};

static struct checker_by_rank peers;
static struct vt_map stacks; /* of other ranks, by hash */
static struct checker_pool messages;
static char *outgoing; /* room for a header and its tail */
static bool gave_up;   /* we have waited in vain, and no header has come since */

static void set_up_peer(void *record, int rank)
{
    ((struct peer *)record)->rank = rank;
}

VT_INLINE struct peer *peer_of(int rank)
{
    return checker_by_rank_get(&peers, rank, sizeof(struct peer), set_up_peer);
}

/* An empty message makes the peer forget all signatures. */
static bool tell_signature(struct peer *peer, const struct checker_signature *signature)
{
    if (vt_map_find(&peer->told, signature->digest.hash))
        return true;
    if (peer->told.count == MOST_SIGNATURES) {
        checker_control_send(peer->rank, CHECKER_TOPIC_SIGNATURE, NULL, 0);
        vt_map_clear(&peer->told);
        peer->last_told = 0;
    }
    size_t size = 0;
    void *packed = checker_signature_pack(signature, &size);
    if (packed)
        checker_control_send(peer->rank, CHECKER_TOPIC_SIGNATURE, packed, size);
    free(packed);
    return size > 0 && vt_map_put_number(&peer->told, signature->digest.hash, 1);
}

static void release_heard(struct checker_heard_signature *heard)
{
    if (heard && VT_UNLIKELY(--heard->references == 0)) {
        checker_signature_release(heard->signature);
        free(heard);
    }
}

static void on_signature(int source, const void *bytes, size_t size)
{
    struct vt_map *heard = &peer_of(source)->heard;
    if (size == 0) {
        for (size_t i = 0; i < heard->capacity; i++)
            release_heard(heard->entries[i].pointer);
        vt_map_clear(heard);
        return;
    }
    struct checker_signature *signature = checker_signature_unpack(bytes, size);
    if (!signature)
        return;
    struct checker_heard_signature *fresh = checker_insist(sizeof *fresh);
    *fresh = (struct checker_heard_signature){signature, 1};
    if (vt_map_find(heard, signature->digest.hash) ||
        !vt_map_put(heard, signature->digest.hash, fresh))
        release_heard(fresh);
}

/* Returns the hash by which the peer knows the stack. */
static uint64_t tell_stack(struct peer *peer, const struct checker_stack *stack)
{
    if (!stack)
        return 0;
    if (VT_UNLIKELY(!vt_map_find(&peer->stacks_told, stack->hash))) {
        checker_control_send(peer->rank, CHECKER_TOPIC_STACK, stack->packed, stack->packed_size);
        vt_map_put_number(&peer->stacks_told, stack->hash, 1);
    }
    return stack->hash;
}

static void on_stack(int source, const void *bytes, size_t size)
{
    (void)source;
    const struct checker_stack *stack = checker_stack_unpack(bytes, size);
    if (stack)
        vt_map_put(&stacks, stack->hash, (void *)stack);
}

/* Returns the signature that the header names, or NULL. */
static const struct checker_signature *describe(struct checker_header *header,
                                                const struct checker_buffer *buffer)
{
    header->bytes = checker_buffer_bytes(buffer);
    if (header->bytes == 0 || !checker_on(CHECK_MSG_DATATYPE))
        return NULL;
    struct checker_signature_part whole = {buffer->type->signature, (uint64_t)buffer->count};
    if (whole.signature->part_count == 1) { /* arrays of any length share one signature */
        whole.repeat *= whole.signature->parts[0].repeat;
        whole.signature = whole.signature->parts[0].signature;
    }
    header->signature = whole.signature->digest.hash;
    header->repeat = whole.repeat;
    return whole.signature;
}

static void describe_contents(struct checker_header *header, struct peer *peer,
                              const struct checker_buffer *buffer)
{
    const struct checker_signature *signature = describe(header, buffer);
    if (signature && (header->signature == peer->last_told || tell_signature(peer, signature)))
        peer->last_told = header->signature;
    else
        header->signature = 0;
}

static VT_COLD bool send_with_validity(int rank, const char *start, size_t size,
                                       const struct checker_buffer *buffer)
{
    size_t bytes = (size_t)checker_buffer_bytes(buffer);
    void *validity = checker_valgrind_validity(buffer);
    struct checker_header *whole = validity ? malloc(size + bytes) : NULL;
    bool sent = whole != NULL;
    if (sent) {
        memcpy(mempcpy(whole, start, size), validity, bytes);
        whole->flags |= CHECKER_HEADER_VALIDITY;
        checker_control_send(rank, CHECKER_TOPIC_HEADER, whole, size + bytes);
    }
    free(whole);
    free(validity);
    return sent;
}

uint64_t checker_header_send(int rank, struct checker_header *header,
                             const struct checker_buffer *buffer,
                             const struct checker_origin *origin)
{
    struct peer *peer = peer_of(rank);
    char *bytes = outgoing;
    header->news_size = (uint16_t)checker_potential_write_news(rank, bytes + sizeof *header);
    size_t size = sizeof *header + header->news_size + checker_clock_bytes;
    if (VT_UNLIKELY(checker_clock_bytes > 0)) {
        const uint64_t *clock = checker_clock_now();
        memcpy(bytes + size - checker_clock_bytes, clock, checker_clock_bytes);
        checker_races_sending(rank);
    }
    describe_contents(header, peer, buffer);
    header->stack = tell_stack(peer, origin->stack);
    header->origin_size = (uint32_t)checker_origin_pack_arguments(origin, bytes + size);
    memcpy(bytes, header, sizeof *header);
    size += header->origin_size;
    if (!checker_on(CHECK_MEMORY_INITIALIZATION) || header->flags & CHECKER_HEADER_PARTITIONED ||
        !send_with_validity(rank, bytes, size, buffer))
        checker_control_send(rank, CHECKER_TOPIC_HEADER, bytes, size);
    return ++peer->sent;
}

uint64_t checker_header_send_bare(int rank, struct checker_envelope envelope)
{
    struct checker_header header = {.envelope = envelope, .flags = CHECKER_HEADER_BARE};
    checker_control_send(rank, CHECKER_TOPIC_HEADER, &header, sizeof header);
    return ++peer_of(rank)->sent;
}

static void on_header(int source, const void *bytes, size_t size)
{
    struct peer *peer = peer_of(source);
    const struct checker_header *header = bytes;
    size_t tail = size - sizeof *header - header->news_size;
    struct checker_message *message =
        tail <= POOLED_TAIL ? checker_pool_take(&messages, sizeof *message + POOLED_TAIL)
                            : checker_insist(sizeof *message + tail);
    message->sender = source;
    message->number = ++peer->received;
    message->reported = false;
    message->undecided = NULL;
    message->pooled = tail <= POOLED_TAIL;
    message->header = *header;
    memcpy(message->tail, (const char *)(header + 1) + header->news_size, tail);
    if (!checker_message_is_bare(message))
        checker_potential_read_news(source, header + 1, header->news_size);
    message->heard = vt_map_get(&peer->heard, message->header.signature);
    message->signature = message->heard ? message->heard->signature : NULL;
    if (message->heard)
        message->heard->references++;
    if (message->header.flags & CHECKER_HEADER_SUM_FOLLOWS)
        peer->unsummed = message;
    gave_up = false;
    checker_matching_arrive(&checker_matching, message);
    checker_too_long_check(message);
}

void checker_message_free(struct checker_message *message)
{
    if (VT_UNLIKELY(message->header.flags & CHECKER_HEADER_SUM_FOLLOWS))
        peer_of(message->sender)->unsummed = NULL;
    release_heard(message->heard);
    if (message->pooled)
        checker_pool_give(&messages, message);
    else
        free(message);
}

bool checker_message_origin(const struct checker_message *message, struct checker_origin *origin)
{
    if (checker_message_is_bare(message) ||
        checker_origin_unpack(origin, checker_message_call(message), message->header.origin_size) ==
            0)
        return false;
    origin->stack = vt_map_get(&stacks, message->header.stack);
    return true;
}

void checker_header_send_checksum(int rank, const uint64_t *checksum)
{
    checker_control_send(rank, CHECKER_TOPIC_CHECKSUM, checksum, checksum ? sizeof *checksum : 0);
}

static void on_checksum(int source, const void *bytes, size_t size)
{
    struct peer *peer = peer_of(source);
    struct checker_message *message = peer->unsummed;
    peer->unsummed = NULL;
    if (!message)
        return;
    message->header.flags &= ~(uint32_t)CHECKER_HEADER_SUM_FOLLOWS;
    if (size > 0) {
        message->header.flags |= CHECKER_HEADER_SUMMED;
        message->header.checksum = *(const uint64_t *)bytes;
    }
    if (VT_UNLIKELY(message->undecided))
        checker_posting_check_late(message->undecided);
}

static void on_send_state(int source, const void *bytes, size_t size)
{
    (void)source, (void)size;
    checker_matching_follow_send(&checker_matching, bytes);
}

bool checker_headers_await(bool (*arrived)(void *context), void *context)
{
    double deadline = 0;
    while (!arrived(context)) {
        if (checker_control_step(false))
            continue;
        double now = vt_clock_seconds();
        if (deadline == 0)
            deadline = now + LONGEST_WAIT;
        gave_up |= now > deadline || checker_job.unchecked;
        if (gave_up)
            return false;
    }
    return true;
}

void checker_headers_describe(struct checker_snapshot *snapshot)
{
    for (size_t i = 0; i < peers.records.capacity; i++) {
        const struct peer *peer = peers.records.entries[i].pointer;
        if (!peer)
            continue;
        struct checker_fact fact = {.kind = CHECKER_FACT_TRAFFIC,
                                    .rank = peer->rank,
                                    .identity = peer->sent,
                                    .number = peer->received};
        checker_snapshot_add(snapshot, fact, NULL);
    }
}

void checker_headers_start(void)
{
    outgoing = checker_insist(sizeof(struct checker_header) + CHECKER_MOST_NEWS +
                              checker_clock_bytes + CHECKER_ORIGIN_MAX_PACKED);
    checker_matching.reads_headers_first = checker_too_long_is_guarded(-1);
    checker_control_listen(CHECKER_TOPIC_HEADER, on_header);
    checker_control_listen(CHECKER_TOPIC_SIGNATURE, on_signature);
    checker_control_listen(CHECKER_TOPIC_STACK, on_stack);
    checker_control_listen(CHECKER_TOPIC_CHECKSUM, on_checksum);
    checker_control_listen(CHECKER_TOPIC_CANCEL, on_send_state);
}
