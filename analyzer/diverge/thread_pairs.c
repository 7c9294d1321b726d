#include "analyzer/diverge/thread_pairs.h"

#include "util/must.h"

/* What two threads may have in common, from the least to the most. */
enum likeness {
    NOTHING,
    FIRST_PATH,
    FIRST_PEER,
    FIRST_FINGERPRINTS, /* 1 of them; the next ones stand for 2, 4, 8 and so on */
    EVERYTHING = FIRST_FINGERPRINTS + 48
};

struct caller {
    const struct thread *thread;
    uint64_t hashes[EVERYTHING + 1]; /* by likeness; 0 if it has too few fingerprints */
    bool is_paired;
};

typedef VT_ARRAY(struct caller) callers;

static bool has_fingerprints(struct trace *trace, const struct thread *thread,
                             struct stf_scratch *scratch)
{
    struct stf_reader reader = {.archive = trace->archive, .scratch = scratch};
    bool found = false;
    for (size_t i = 0; thread->role == STF_ROLE_THREAD && !found && i < thread->block_count; i++) {
        stf_reader_load(&reader, &thread->blocks[i]);
        for (const struct stf_shape *shape; !found && (shape = stf_reader_next_new_shape(&reader));)
            found = shape->kind == STF_FINGERPRINT;
    }
    stf_reader_release(&reader);
    return found;
}

static void describe(struct caller *caller, struct fingerprints *reader, struct balance *balance,
                     int side)
{
    uint64_t hash = 0, count = 0;
    int next = FIRST_FINGERPRINTS;
    for (const struct fingerprint *seen; (seen = fingerprints_next(reader)) != NULL;) {
        balance_add(balance, side, reader->cursor, seen);
        if (seen->flags & STF_ON_ARRIVAL && count > 0)
            continue;
        uint64_t address =
            vt_hash_add(vt_hash_add(seen->key, (uint64_t)seen->peer), (uint64_t)seen->tag);
        hash = vt_hash_add(vt_hash_add(hash, address), (uint64_t)seen->hash) | 1;
        if (++count == 1) {
            caller->hashes[FIRST_PATH] = seen->key;
            caller->hashes[FIRST_PEER] = address;
        }
        if (count == (uint64_t)1 << (next - FIRST_FINGERPRINTS) && next < EVERYTHING)
            caller->hashes[next++] = hash;
    }
    caller->hashes[EVERYTHING] = hash;
}

/* Threads that are equally alike are paired in the order of the traces. */
static void pair_up(thread_pairs *pairs, uint32_t rank, callers sides[2], int likeness)
{
    for (size_t i = 0; i < sides[0].count; i++) {
        struct caller *a = &sides[0].items[i];
        for (size_t k = 0; !a->is_paired && a->hashes[likeness] != 0 && k < sides[1].count; k++) {
            struct caller *b = &sides[1].items[k];
            if (b->is_paired || a->hashes[likeness] != b->hashes[likeness])
                continue;
            a->is_paired = b->is_paired = true;
            MUST_PUSH(pairs, (struct thread_pair){rank, .threads = {a->thread, b->thread}});
        }
    }
}

void thread_pairs_add(thread_pairs *pairs, struct trace *const traces[2], uint32_t rank,
                      const struct path_keys *keys, const struct ignoring *ignoring)
{
    struct stf_scratch scratch = {0};
    callers sides[2] = {0};
    for (int side = 0; side < 2; side++) {
        const struct process *process = &traces[side]->processes.items[rank];
        for (uint32_t i = 0; i < process->thread_count; i++) {
            if (has_fingerprints(traces[side], &process->threads[i], &scratch))
                MUST_PUSH(&sides[side],
                          (struct caller){&process->threads[i], .hashes[NOTHING] = 1});
        }
    }
    struct balance *balance = MAX(sides[0].count, sides[1].count) > 1 ? balance_open() : NULL;
    for (int side = 0; side < 2 && balance != NULL; side++) {
        for (size_t i = 0; i < sides[side].count; i++) {
            struct cursor cursor;
            cursor_open(&cursor, traces[side], sides[side].items[i].thread, &scratch);
            struct fingerprints reader = {&cursor, keys->of_sites[side], .ignoring = ignoring};
            describe(&sides[side].items[i], &reader, balance, side);
            fingerprints_close(&reader);
            cursor_close(&cursor);
        }
    }
    if (balance != NULL)
        balance_finish(balance);
    size_t first = pairs->count;
    for (int likeness = EVERYTHING; likeness >= NOTHING; likeness--)
        pair_up(pairs, rank, sides, likeness);
    for (int side = 0; side < 2; side++) {
        for (size_t i = 0; i < sides[side].count; i++) {
            struct thread_pair alone = {.rank = rank};
            alone.threads[side] = sides[side].items[i].thread;
            if (!sides[side].items[i].is_paired)
                MUST_PUSH(pairs, alone);
        }
        free(sides[side].items);
    }
    for (size_t i = first; i < pairs->count; i++)
        pairs->items[i].balance = balance;
    stf_scratch_release(&scratch);
}

void thread_pairs_release(thread_pairs *pairs)
{
    for (size_t i = 0; i < pairs->count; i++) {
        struct thread_pair *pair = &pairs->items[i];
        if (i + 1 == pairs->count || pair[1].rank != pair->rank)
            balance_release(pair->balance);
        free(pair->found.firsts.items);
        free(pair->found.wildcards.items);
        free(pair->found.puts.items);
        free(pair->found.unmatched[0].items);
        free(pair->found.unmatched[1].items);
    }
    free(pairs->items);
}
