#include "collector/core/events/skipped.h"

#include "collector/core/events/control.h"
#include "util/map.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    MOST_SEQUENCES = 1 << 14 /* beyond this, counts go into the trace early */
};

/* The number that vt_last_operation() gives a hidden operation is HIDDEN, with either the number of
 * an open receive, or COUNTED and the key of the sequence in which it has been counted. */
#define HIDDEN (UINT64_C(1) << 62)
#define COUNTED (UINT64_C(1) << 61)

/* The keys of SKIPPED. */
struct sequence {
    int64_t record, window, comm, peer, tag, flags, file;
};

struct skipped {
    struct sequence sequence;
    int64_t count;
};

/* A hidden receive is counted when it ends: only then is it known whether it got a message, and
 * whose. If one that is shown could compete with it before that, it is written after all. */
struct open_receive {
    struct sequence sequence;
    struct vt_operation written;
};

/* Threads share channels, so the counts are the process's. */
static struct {
    pthread_mutex_t lock;
    struct vt_map skipped_receives, skipped_others;
    struct vt_map unwritten, written; /* open receives by their hidden number */
    uint64_t last_number;
    atomic_bool has_entries;
    const struct vt_thread *first_user;
    bool is_shared;
} state = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct sequence channel(enum stf_kind kind, const int64_t *envelope, int64_t flags)
{
    return (struct sequence){kind, .comm = envelope[0], .peer = envelope[1], .tag = envelope[2],
                             .flags = flags & STF_PARTITIONED};
}

/* `record` is 0 if readers do not match the record by counting. */
static struct sequence sequence_of(enum stf_kind kind, const int64_t *fields)
{
    if (kind == STF_SEND || kind == STF_POST)
        return channel(kind, fields, fields[kind == STF_SEND ? 4 : 3]);
    if (kind == STF_RECV) /* one that has no POST stands for both */
        return channel(STF_POST, fields + 2, 0);
    if (kind == STF_COLLECTIVE && fields[7] != 0)
        return (struct sequence){kind, .comm = fields[0], .peer = STF_NONE, .tag = fields[7]};
    if (kind == STF_RMA_SYNC && (fields[1] == STF_WIN_FENCE || fields[1] == STF_WIN_FREE))
        return (struct sequence){kind, .window = fields[0], .peer = STF_NONE};
    if (kind == STF_IO && fields[3] & STF_COLLECTIVE_IO)
        return (struct sequence){kind, .peer = STF_NONE, .file = fields[0]};
    return (struct sequence){0};
}

static bool is_wildcard(const struct sequence *sequence)
{
    return sequence->record == STF_POST && (sequence->peer == STF_ANY || sequence->tag == STF_ANY);
}

static uint64_t key_of(const struct sequence *sequence)
{
    uint64_t object = (uint64_t)(sequence->comm + sequence->window + sequence->file) << 16 |
                      (uint64_t)sequence->record << 8 | (uint64_t)sequence->flags;
    return vt_hash_add(object, (uint64_t)sequence->peer << 32 ^ (uint32_t)sequence->tag) &
           (COUNTED - 1);
}

static struct vt_map *counts_of(const struct sequence *sequence)
{
    return sequence->record == STF_POST ? &state.skipped_receives : &state.skipped_others;
}

static void write_count(struct vt_thread *thread, struct skipped *skipped)
{
    if (skipped == NULL)
        return;
    const struct sequence *of = &skipped->sequence;
    if (skipped->count > 0)
        VT_WRITE(thread, STF_SKIPPED, of->record, of->window, of->comm, of->peer, of->tag,
                 of->flags, of->file, skipped->count);
    free(skipped);
}

static void write_all_counts(struct vt_thread *thread, struct vt_map *counts)
{
    for (size_t i = 0; i < counts->capacity; i++)
        write_count(thread, counts->entries[i].pointer);
    vt_map_clear(counts);
}

static void count(struct vt_thread *thread, struct sequence sequence)
{
    struct vt_map *counts = counts_of(&sequence);
    uint64_t key = key_of(&sequence);
    struct skipped *skipped = vt_map_get(counts, key);
    if (skipped != NULL) {
        skipped->count++;
        return;
    }
    if (counts->count >= MOST_SEQUENCES) {
        VT_WRITE(thread, STF_MOMENT, 0);
        write_all_counts(thread, counts);
    }
    skipped = malloc(sizeof *skipped);
    if (skipped == NULL)
        return;
    *skipped = (struct skipped){sequence, 1};
    if (!vt_map_put(counts, key, skipped))
        write_count(thread, skipped);
}

static bool may_be_equal(int64_t a, int64_t b)
{
    return a == b || a == STF_ANY || b == STF_ANY;
}

static void write_rivals(struct vt_thread *thread, const struct sequence *shown)
{
    for (size_t i = 0; state.unwritten.count > 0 && i < state.unwritten.capacity;) {
        struct vt_map_entry *entry = &state.unwritten.entries[i];
        struct open_receive *receive = entry->pointer;
        const struct sequence *own = receive ? &receive->sequence : NULL;
        if (own == NULL || own->comm != shown->comm || !may_be_equal(own->peer, shown->peer) ||
            !may_be_equal(own->tag, shown->tag) ||
            !vt_map_put(&state.written, entry->key, receive)) {
            i++;
            continue;
        }
        VT_WRITE(thread, STF_POST, own->comm, own->peer, own->tag,
                 own->flags | STF_NONBLOCKING | STF_HIDDEN);
        receive->written =
            (struct vt_operation){thread->stream.encoder.operations, thread->stream.id};
        vt_map_erase(&state.unwritten, entry); /* may move another entry here */
    }
}

/* Writes what a reader must know before a shown record of `sequence`. */
static void catch_up(struct vt_thread *thread, const struct sequence *sequence)
{
    if (sequence->record == STF_POST)
        write_rivals(thread, sequence);
    if (is_wildcard(sequence))
        write_all_counts(thread, &state.skipped_receives);
    else
        write_count(thread, vt_map_remove(counts_of(sequence), key_of(sequence)));
}

/* Returns the hidden number of the operation. */
static uint64_t leave_out(struct vt_thread *thread, const struct sequence *sequence)
{
    if (sequence->record != STF_POST) {
        count(thread, *sequence);
        return sequence->record == STF_SEND ? COUNTED | key_of(sequence) : 0;
    }
    struct open_receive *receive = malloc(sizeof *receive);
    if (receive == NULL || !vt_map_put(&state.unwritten, ++state.last_number, receive)) {
        free(receive);
        return 0;
    }
    *receive = (struct open_receive){.sequence = *sequence};
    return state.last_number;
}

/* An untimed record takes the time of the last timed one, which may be long past. */
static void write_time(struct vt_thread *thread, bool in_shown_call)
{
    if (!in_shown_call)
        VT_WRITE(thread, STF_MOMENT, 0);
}

/* A send that is cancelled or fails has no place in the order. */
static void uncount(uint64_t key)
{
    struct skipped *skipped = vt_map_get(&state.skipped_others, key);
    if (skipped != NULL && skipped->count > 0)
        skipped->count--;
}

static void end_hidden_receive(struct vt_thread *thread, uint64_t number, enum stf_kind kind,
                               const int64_t *fields, bool in_shown_call)
{
    struct open_receive *receive = vt_map_remove(&state.unwritten, number);
    if (receive != NULL && kind == STF_RECV) {
        count(thread, channel(STF_POST, fields + 2, receive->sequence.flags));
    } else if (receive != NULL) {
        if (fields[2] == STF_FREED && !is_wildcard(&receive->sequence))
            count(thread, receive->sequence);
    } else if ((receive = vt_map_remove(&state.written, number)) != NULL) {
        int64_t renumbered[STF_MAX_KEYS] = {VT_OPERATION_KEYS(thread, receive->written)};
        memcpy(renumbered + 2, fields + 2, (stf_layout_of(kind).keys - 2) * sizeof *fields);
        write_time(thread, in_shown_call);
        vt_write(thread, kind, VT_NOW, renumbered);
    }
    free(receive);
}

/* Keeps errno until unlock_state(). */
static int lock_state(const struct vt_thread *thread)
{
    pthread_mutex_lock(&state.lock);
    state.first_user = state.first_user ? state.first_user : thread;
    state.is_shared |= state.first_user != thread;
    return errno;
}

static void unlock_state(int saved_errno)
{
    pthread_mutex_unlock(&state.lock);
    errno = saved_errno;
}

/* The number of the operation that a RECV, DONE or IO_SHORT refers to, or 0. */
static uint64_t referred_number(const struct vt_thread *thread, const int64_t *fields)
{
    if (fields[0] != 0 || fields[1] == 0)
        return (uint64_t)fields[1];
    return thread->stream.encoder.operations + 1 - (uint64_t)fields[1];
}

static void record_end(struct vt_thread *thread, enum stf_kind kind, const int64_t *fields,
                       bool in_shown_call)
{
    uint64_t number = referred_number(thread, fields);
    if (!(number & HIDDEN)) {
        write_time(thread, in_shown_call);
        vt_write(thread, kind, VT_NOW, fields);
        return;
    }
    bool is_void = kind == STF_DONE && (fields[2] == STF_CANCELLED || fields[2] == STF_FAILED);
    if (number == HIDDEN || (number & COUNTED && !is_void))
        return;
    int saved_errno = lock_state(thread);
    if (number & COUNTED)
        uncount(number & (COUNTED - 1));
    else
        end_hidden_receive(thread, number & ~HIDDEN, kind, fields, in_shown_call);
    unlock_state(saved_errno);
}

/* One thread may write the counts of another's sequences. Readers go by time, so the times must
 * then be in the order of the lock. */
static void record_shown(struct vt_thread *thread, enum stf_kind kind, const int64_t *fields)
{
    struct sequence sequence = state.has_entries ? sequence_of(kind, fields) : (struct sequence){0};
    if (sequence.record != 0) {
        int saved_errno = lock_state(thread);
        if (state.is_shared)
            VT_WRITE(thread, STF_MOMENT, 0);
        catch_up(thread, &sequence);
        unlock_state(saved_errno);
    }
    vt_write(thread, kind, VT_NOW, fields);
}

/* Returns the hidden number of the operation. */
static uint64_t record_hidden(struct vt_thread *thread, enum stf_kind kind, const int64_t *fields)
{
    if (kind == STF_COLLECTIVE || kind == STF_COLLECTIVE_NUMBER)
        thread->stream.token++; /* the next one must state its number */
    struct sequence sequence = sequence_of(kind, fields);
    if (sequence.record == 0 || vt_trace_state() == VT_TRACE_DISABLED)
        return HIDDEN;
    uint64_t number = 0;
    int saved_errno = lock_state(thread);
    atomic_store_explicit(&state.has_entries, true, memory_order_release);
    if (kind == STF_RECV)
        count(thread, sequence);
    else
        number = leave_out(thread, &sequence);
    unlock_state(saved_errno);
    return HIDDEN | number;
}

void vt_skipped_record(struct vt_thread *thread, enum stf_kind kind, const int64_t *fields,
                       bool shown, bool in_shown_call)
{
    bool ends = kind == STF_RECV || kind == STF_DONE || kind == STF_IO_SHORT;
    if (ends && fields[1] != 0) {
        record_end(thread, kind, fields, in_shown_call);
        return;
    }
    bool is_operation = stf_layout_of(kind).traits & STF_OPERATION;
    if (shown) {
        write_time(thread, in_shown_call);
        record_shown(thread, kind, fields);
        if (is_operation)
            thread->operation_offset = 0;
        return;
    }
    uint64_t number = record_hidden(thread, kind, fields);
    if (is_operation)
        thread->operation_offset = number - thread->stream.encoder.operations;
}
