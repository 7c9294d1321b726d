/* A member's arguments travel as a struct heading, four strings, one or two packed calls, and then
 * each block summary with its signature, which is left out if it is that of the one before. */
#include "checker/checks/collective/mismatch.h"

#include "checker/checks/collective/collective.h"
#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
#include "checker/engine/transport/control.h"
#include "util/map.h"

#include <stdlib.h>

struct heading {
    uint64_t key;
    int member; /* or DECISION */
    int members;
    int first_peer, peers;
    struct checker_part_state state; /* its `fault` carries a decision */
};

enum {
    DECISION = -1
};

struct mismatch {
    uint64_t key;
    int heard, size;
    struct mismatch *next;
    struct checker_rank_arguments members[];
};

static struct vt_map awaiting_decision; /* parts */
static struct vt_map incomplete;        /* mismatches that lack arguments */
static struct mismatch *_Atomic complete;
static uint64_t traffic;

static void add_string(struct checker_text *text, const char *string)
{
    checker_text_append(text, string ? string : "", string ? strlen(string) + 1 : 1);
}

static void add_origin(struct checker_text *text, const struct checker_origin *origin)
{
    char packed[CHECKER_ORIGIN_MAX_PACKED];
    checker_text_append(text, packed, checker_origin_pack(origin, packed));
}

/* By the time of an audit, the program may have freed the datatypes. */
static void add_summaries(struct checker_text *text, const struct checker_part *part)
{
    const struct checker_type *last = NULL;
    int first_peer = part->agreement.schedule->first_peer;
    for (size_t i = 0; i < part->blocks.count; i++) {
        const struct checker_block *block = &part->blocks.items[i];
        if (block->peer == CHECKER_NO_PEER)
            continue;
        struct checker_block_summary summary;
        memset(&summary, 0, sizeof summary);
        summary.peer = block->peer < 0 ? block->peer : first_peer + block->peer;
        summary.incoming = block->incoming;
        summary.count = (uint64_t)block->buffer.count;
        summary.contents = block->checksum;
        void *signature = NULL;
        if (!part->state.audit) {
            const struct checker_type *type = block->buffer.type;
            summary.untyped = type->signature->untyped;
            summary.bytes = (uint64_t)checker_buffer_bytes(&block->buffer);
            summary.contents = checker_signature_digest(type->signature, summary.count).hash;
            if (type != last)
                signature = checker_signature_pack(type->signature, &summary.signature_size);
            last = type;
        }
        if (!signature)
            summary.signature_size = 0;
        checker_text_append(text, &summary, sizeof summary);
        checker_text_append(text, signature, summary.signature_size);
        free(signature);
    }
}

void checker_mismatch_send_arguments(struct checker_part *part)
{
    const struct checker_schedule *schedule = part->agreement.schedule;
    const struct checker_fault *fault = part->fault;
    struct heading heading = {part->agreement.key,  schedule->self,  schedule->size,
                              schedule->first_peer, schedule->peers, part->state};
    struct checker_text text = {0};
    checker_text_append(&text, &heading, sizeof heading);
    add_string(&text, checker_comm_name(part->comm));
    add_string(&text, part->terms);
    add_string(&text, fault ? fault->text : NULL);
    add_string(&text, fault ? fault->history : NULL);
    add_origin(&text, &part->origin);
    if (fault && fault->history)
        add_origin(&text, &fault->earlier);
    add_summaries(&text, part);
    checker_insist_put(&awaiting_decision, heading.key, part);
    checker_control_send(schedule->leader, CHECKER_TOPIC_COLLECTIVE, text.data, text.size);
    checker_text_free(&text);
    traffic++;
}

static void read_origin(struct checker_reader *reader, struct checker_origin *origin)
{
    checker_reader_skip(reader, checker_origin_unpack(origin, reader->next, reader->left));
}

static int compare_summaries(const void *left, const void *right)
{
    const struct checker_block_summary *a = left;
    const struct checker_block_summary *b = right;
    return a->incoming != b->incoming ? a->incoming - b->incoming : a->peer - b->peer;
}

static void read_arguments(struct checker_rank_arguments *member, struct checker_reader reader)
{
    member->comm_name = checker_reader_string(&reader);
    member->terms = checker_reader_string(&reader);
    member->fault = checker_reader_string(&reader);
    member->history = checker_reader_string(&reader);
    read_origin(&reader, &member->origin);
    if (*member->history)
        read_origin(&reader, &member->earlier);
    struct checker_block_summary summary;
    struct checker_block_summary last = {0};
    while (checker_reader_copy(&reader, &summary, sizeof summary)) {
        if (summary.signature_size > 0) {
            summary.signature = checker_reader_skip(&reader, summary.signature_size);
        } else {
            summary.signature = last.signature;
            summary.signature_size = last.signature_size;
        }
        last = summary;
        if (!VT_ARRAY_PUSH(&member->summaries, summary))
            member->state.note.flags |= CHECKER_NOTE_UNSIZED;
    }
    if (member->summaries.count > 1)
        qsort(member->summaries.items, member->summaries.count, sizeof summary, compare_summaries);
}

/* The members wait for a decision, so a shortage of memory is waited out. */
static void hear_arguments(int source, const struct heading *heading, size_t size)
{
    struct mismatch *mismatch = vt_map_get(&incomplete, heading->key);
    while (!mismatch)
        mismatch =
            calloc(1, sizeof *mismatch + (size_t)heading->members * sizeof *mismatch->members);
    checker_insist_put(&incomplete, heading->key, mismatch);
    mismatch->key = heading->key;
    mismatch->size = heading->members;
    struct checker_rank_arguments *member = &mismatch->members[heading->member];
    *member = (struct checker_rank_arguments){source, heading->first_peer, heading->peers,
                                              .state = heading->state};
    size -= sizeof *heading;
    while (!(member->bytes = malloc(size)))
        continue;
    memcpy(member->bytes, heading + 1, size);
    read_arguments(member, (struct checker_reader){member->bytes, size});
    if (++mismatch->heard < mismatch->size)
        return;
    vt_map_remove(&incomplete, heading->key);
    mismatch->next = complete;
    complete = mismatch;
}

static void hear(int source, const void *bytes, size_t size)
{
    const struct heading *heading = bytes;
    if (heading->member != DECISION) {
        hear_arguments(source, heading, size);
        return;
    }
    struct checker_part *part = vt_map_remove(&awaiting_decision, heading->key);
    if (part)
        checker_part_settle(part, heading->state.fault);
}

static struct mismatch *take_oldest(void)
{
    CHECKER_LOCK_BLOCK();
    struct mismatch *mismatch = complete;
    struct mismatch *younger = NULL;
    for (; mismatch && mismatch->next; mismatch = mismatch->next)
        younger = mismatch;
    if (younger)
        younger->next = NULL;
    else
        complete = NULL;
    return mismatch;
}

static void close_mismatch(struct mismatch *mismatch, int decision)
{
    CHECKER_LOCK_BLOCK();
    struct heading heading = {.key = mismatch->key, .member = DECISION, .state.fault = decision};
    for (int i = 0; i < mismatch->size; i++) {
        checker_control_send(mismatch->members[i].source, CHECKER_TOPIC_COLLECTIVE, &heading,
                             sizeof heading);
        free(mismatch->members[i].summaries.items);
        free(mismatch->members[i].bytes);
    }
    free(mismatch);
    traffic++;
}

void checker_collective_poll(void)
{
    for (struct mismatch *mismatch = NULL; VT_UNLIKELY(complete) && (mismatch = take_oldest());)
        close_mismatch(mismatch, checker_arguments_compare(mismatch->members, mismatch->size));
}

void checker_mismatches_start(void)
{
    checker_control_listen(CHECKER_TOPIC_COLLECTIVE, hear);
}

uint64_t checker_mismatches_traffic(void)
{
    return traffic;
}

size_t checker_mismatches_open(void)
{
    return awaiting_decision.count;
}
