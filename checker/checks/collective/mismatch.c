/* A member's arguments travel as a struct heading, four strings, one or two packed calls, and then
 * each block summary with its signature, which is left out if it is that of the one before. */
#include "checker/checks/collective/mismatch.h"

#include "checker/checks/collective/collective.h"
#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
#include "checker/engine/transport/control.h"

#include <stdlib.h>

struct heading {
    int first_peer, peers;
    struct checker_part_state state;
};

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

static void describe(struct checker_agreement *agreement, struct checker_text *text)
{
    struct checker_part *part = (struct checker_part *)agreement;
    const struct checker_fault *fault = part->fault;
    part->unsure = true;
    part->state.differences = agreement->differences;
    struct heading heading = {agreement->schedule->first_peer, agreement->schedule->peers,
                              part->state};
    checker_text_append(text, &heading, sizeof heading);
    add_string(text, checker_comm_name(part->comm));
    add_string(text, part->terms);
    add_string(text, fault ? fault->text : NULL);
    add_string(text, fault ? fault->history : NULL);
    add_origin(text, &part->origin);
    if (fault && fault->history)
        add_origin(text, &fault->earlier);
    add_summaries(text, part);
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

static void read_arguments(struct checker_rank_arguments *member,
                           const struct checker_mismatch_member *sent)
{
    struct checker_reader reader = {sent->arguments, sent->size};
    struct heading heading;
    checker_reader_copy(&reader, &heading, sizeof heading);
    *member = (struct checker_rank_arguments){sent->source, heading.first_peer, heading.peers,
                                              .state = heading.state};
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

static struct checker_mismatch *take_mismatch(void)
{
    CHECKER_LOCK_BLOCK();
    return checker_agreements_take_mismatch(&checker_agreements);
}

static VT_COLD void decide(struct checker_mismatch *mismatch)
{
    struct checker_rank_arguments *members =
        checker_insist((size_t)mismatch->size * sizeof *members);
    for (int i = 0; i < mismatch->size; i++)
        read_arguments(&members[i], &mismatch->members[i]);
    int decision = checker_arguments_compare(members, mismatch->size);
    for (int i = 0; i < mismatch->size; i++)
        free(members[i].summaries.items);
    free(members);
    CHECKER_LOCK_BLOCK();
    checker_agreements_decide(&checker_agreements, mismatch, decision);
}

void checker_collective_poll(void)
{
    for (struct checker_mismatch *mismatch = NULL;
         VT_UNLIKELY(checker_agreements.complete) && (mismatch = take_mismatch());)
        decide(mismatch);
}

static void on_note(int source, const void *bytes, size_t size)
{
    checker_agreements_hear_note(&checker_agreements, source, bytes, size);
}

static void on_mismatch(int source, const void *bytes, size_t size)
{
    checker_agreements_hear_mismatch(&checker_agreements, source, bytes, size);
}

void checker_mismatches_start(void)
{
    checker_agreements = (struct checker_agreements){
        .rank = checker_job.rank, .describe = describe, .settled = checker_part_settle};
    checker_control_listen(CHECKER_TOPIC_NOTE, on_note);
    checker_control_listen(CHECKER_TOPIC_COLLECTIVE, on_mismatch);
}
