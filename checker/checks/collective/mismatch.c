/* A testimony is a struct heading, four strings, one or two packed calls, and then each exhibit
 * with its signature, which is left out if it is that of the one before. */
#include "checker/checks/collective/mismatch.h"

#include "checker/checks/collective/collective.h"
#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
#include "util/map.h"

#include <stdlib.h>

struct heading {
    uint64_t key;
    int member; /* or RULING */
    int members;
    int first_peer, peers;
    struct checker_stance stance; /* its `fault` carries a ruling */
};

enum {
    RULING = -1
};

struct trial {
    uint64_t key;
    int heard, size;
    struct trial *next;
    struct checker_witness members[];
};

static struct vt_map awaiting_ruling; /* parts */
static struct vt_map hearings;        /* trials that lack testimonies */
static struct trial *_Atomic complete;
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
static void add_exhibits(struct checker_text *text, const struct checker_part *part)
{
    const struct checker_type *last = NULL;
    int first_peer = part->agreement.circle->first_peer;
    for (size_t i = 0; i < part->blocks.count; i++) {
        const struct checker_block *block = &part->blocks.items[i];
        if (block->peer == CHECKER_NO_PEER)
            continue;
        struct checker_exhibit exhibit;
        memset(&exhibit, 0, sizeof exhibit);
        exhibit.peer = block->peer < 0 ? block->peer : first_peer + block->peer;
        exhibit.incoming = block->incoming;
        exhibit.count = (uint64_t)block->buffer.count;
        exhibit.contents = block->checksum;
        void *signature = NULL;
        if (!part->stance.audit) {
            const struct checker_type *type = block->buffer.type;
            exhibit.untyped = type->signature->untyped;
            exhibit.bytes = (uint64_t)checker_buffer_bytes(&block->buffer);
            exhibit.contents = checker_signature_digest(type->signature, exhibit.count).hash;
            if (type != last)
                signature = checker_signature_pack(type->signature, &exhibit.signature_size);
            last = type;
        }
        if (!signature)
            exhibit.signature_size = 0;
        checker_text_append(text, &exhibit, sizeof exhibit);
        checker_text_append(text, signature, exhibit.signature_size);
        free(signature);
    }
}

void checker_trial_testify(struct checker_part *part)
{
    const struct checker_circle *circle = part->agreement.circle;
    const struct checker_fault *fault = part->fault;
    struct heading heading = {part->agreement.key, circle->self,  circle->size,
                              circle->first_peer,  circle->peers, part->stance};
    struct checker_text text = {0};
    checker_text_append(&text, &heading, sizeof heading);
    add_string(&text, checker_comm_name(part->comm));
    add_string(&text, part->terms);
    add_string(&text, fault ? fault->text : NULL);
    add_string(&text, fault ? fault->history : NULL);
    add_origin(&text, &part->origin);
    if (fault && fault->history)
        add_origin(&text, &fault->earlier);
    add_exhibits(&text, part);
    checker_insist_put(&awaiting_ruling, heading.key, part);
    checker_control_send(circle->judge, CHECKER_TOPIC_COLLECTIVE, text.data, text.size);
    checker_text_free(&text);
    traffic++;
}

static void read_origin(struct checker_reader *reader, struct checker_origin *origin)
{
    checker_reader_skip(reader, checker_origin_unpack(origin, reader->next, reader->left));
}

static int compare_exhibits(const void *left, const void *right)
{
    const struct checker_exhibit *a = left;
    const struct checker_exhibit *b = right;
    return a->incoming != b->incoming ? a->incoming - b->incoming : a->peer - b->peer;
}

static void read_testimony(struct checker_witness *witness, struct checker_reader reader)
{
    witness->comm_name = checker_reader_string(&reader);
    witness->terms = checker_reader_string(&reader);
    witness->fault = checker_reader_string(&reader);
    witness->history = checker_reader_string(&reader);
    read_origin(&reader, &witness->origin);
    if (*witness->history)
        read_origin(&reader, &witness->earlier);
    struct checker_exhibit exhibit;
    struct checker_exhibit last = {0};
    while (checker_reader_copy(&reader, &exhibit, sizeof exhibit)) {
        if (exhibit.signature_size > 0) {
            exhibit.signature = checker_reader_skip(&reader, exhibit.signature_size);
        } else {
            exhibit.signature = last.signature;
            exhibit.signature_size = last.signature_size;
        }
        last = exhibit;
        if (!VT_ARRAY_PUSH(&witness->exhibits, exhibit))
            witness->stance.note.flags |= CHECKER_NOTE_UNSIZED;
    }
    if (witness->exhibits.count > 1)
        qsort(witness->exhibits.items, witness->exhibits.count, sizeof exhibit, compare_exhibits);
}

/* The members wait for a ruling, so a shortage of memory is waited out. */
static void hear_testimony(int source, const struct heading *heading, size_t size)
{
    struct trial *trial = vt_map_get(&hearings, heading->key);
    while (!trial)
        trial = calloc(1, sizeof *trial + (size_t)heading->members * sizeof *trial->members);
    checker_insist_put(&hearings, heading->key, trial);
    trial->key = heading->key;
    trial->size = heading->members;
    struct checker_witness *witness = &trial->members[heading->member];
    *witness = (struct checker_witness){source, heading->first_peer, heading->peers,
                                        .stance = heading->stance};
    size -= sizeof *heading;
    while (!(witness->bytes = malloc(size)))
        continue;
    memcpy(witness->bytes, heading + 1, size);
    read_testimony(witness, (struct checker_reader){witness->bytes, size});
    if (++trial->heard < trial->size)
        return;
    vt_map_remove(&hearings, heading->key);
    trial->next = complete;
    complete = trial;
}

static void hear(int source, const void *bytes, size_t size)
{
    const struct heading *heading = bytes;
    if (heading->member != RULING) {
        hear_testimony(source, heading, size);
        return;
    }
    struct checker_part *part = vt_map_remove(&awaiting_ruling, heading->key);
    if (part)
        checker_part_settle(part, heading->stance.fault);
}

static struct trial *take_oldest(void)
{
    CHECKER_LOCK_BLOCK();
    struct trial *trial = complete;
    struct trial *younger = NULL;
    for (; trial && trial->next; trial = trial->next)
        younger = trial;
    if (younger)
        younger->next = NULL;
    else
        complete = NULL;
    return trial;
}

static void close_trial(struct trial *trial, int ruling)
{
    CHECKER_LOCK_BLOCK();
    struct heading heading = {.key = trial->key, .member = RULING, .stance.fault = ruling};
    for (int i = 0; i < trial->size; i++) {
        checker_control_send(trial->members[i].source, CHECKER_TOPIC_COLLECTIVE, &heading,
                             sizeof heading);
        free(trial->members[i].exhibits.items);
        free(trial->members[i].bytes);
    }
    free(trial);
    traffic++;
}

void checker_collective_poll(void)
{
    for (struct trial *trial = NULL; VT_UNLIKELY(complete) && (trial = take_oldest());)
        close_trial(trial, checker_verdict(trial->members, trial->size));
}

void checker_trials_start(void)
{
    checker_control_listen(CHECKER_TOPIC_COLLECTIVE, hear);
}

uint64_t checker_trials_traffic(void)
{
    return traffic;
}

size_t checker_trials_open(void)
{
    return awaiting_ruling.count;
}
