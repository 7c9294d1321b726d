#include "checker/engine/progress/snapshot.h"

#include "checker/engine/cut_short.h"
#include "checker/engine/job.h"
#include "checker/engine/other_jobs.h"
#include "checker/engine/transport/control.h"

#include <stdlib.h>

enum {
    MOST_CALLS_OF_A_KIND = 32
};

static bool keeps_call(const struct checker_snapshot *snapshot, const struct checker_fact *fact)
{
    return fact->kind == CHECKER_FACT_WAIT ||
           snapshot->calls_shown[fact->kind] < MOST_CALLS_OF_A_KIND;
}

void checker_snapshot_add_packed(struct checker_snapshot *snapshot, struct checker_fact fact,
                                 const void *origin, size_t size)
{
    if (size > 0 && keeps_call(snapshot, &fact) &&
        VT_ARRAY_RESERVE(&snapshot->origins, snapshot->origins.count + size)) {
        fact.origin_offset = (uint32_t)snapshot->origins.count;
        fact.origin_size = (uint16_t)size;
        memcpy(snapshot->origins.items + snapshot->origins.count, origin, size);
        snapshot->origins.count += size;
        snapshot->calls_shown[fact.kind]++;
    }
    snapshot->failed |= !VT_ARRAY_PUSH(&snapshot->facts, fact);
}

void checker_snapshot_add(struct checker_snapshot *snapshot, struct checker_fact fact,
                          const struct checker_origin *origin)
{
    char packed[CHECKER_ORIGIN_MAX_PACKED];
    size_t size = 0;
    if (origin && keeps_call(snapshot, &fact)) {
        struct checker_origin shown = *origin;
        shown.stack = checker_stack_for_other_jobs(origin->stack);
        size = checker_origin_pack(&shown, packed);
    }
    checker_snapshot_add_packed(snapshot, fact, size > 0 ? packed : NULL, size);
}

static void add_member(struct checker_snapshot *snapshot, int rank)
{
    if (snapshot->failed)
        return;
    struct checker_fact *last = &snapshot->facts.items[snapshot->facts.count - 1];
    if (last->kind == CHECKER_FACT_MEMBERS && last->rank + last->tag == rank)
        last->tag++;
    else
        checker_snapshot_add(
            snapshot, (struct checker_fact){.kind = CHECKER_FACT_MEMBERS, .rank = rank, .tag = 1},
            NULL);
}

void checker_snapshot_add_members(struct checker_snapshot *snapshot,
                                  const struct checker_comm *comm, bool both_groups)
{
    for (int i = 0; i < comm->peers; i++)
        add_member(snapshot, checker_comm_world_rank(comm, i));
    for (int i = 0; both_groups && comm->inter && i < comm->size; i++)
        add_member(snapshot, checker_comm_local_world_rank(comm, i));
}

void checker_snapshot_add_meeting(struct checker_snapshot *snapshot,
                                  const struct checker_meeting *meeting, unsigned doubts,
                                  const struct checker_origin *origin)
{
    if (!meeting || !checker_comm_is_followed(meeting->comm)) {
        checker_snapshot_add(snapshot, (struct checker_fact){.kind = CHECKER_NEED_NOTHING}, NULL);
        return;
    }
    struct checker_fact need = {.kind = CHECKER_NEED_MEETING,
                                .doubts = (uint8_t)doubts,
                                .rank = meeting->needs,
                                .identity = meeting->counter,
                                .number = meeting->number};
    checker_snapshot_add(snapshot, need, origin);
    checker_snapshot_add_members(snapshot, meeting->comm, true);
}

bool checker_snapshot_is_full(const struct checker_snapshot *snapshot)
{
    if (snapshot->facts.count < CHECKER_MOST_FACTS)
        return false;
    CHECKER_CUT_SHORT(
        CHECKER_BIT(CHECK_DEADLOCK_HARD),
        "a call waited for more than 16,384 operations, of which the first are followed");
    return true;
}

static void add_job(struct checker_snapshot *snapshot, struct checker_other_job job)
{
    struct checker_fact fact = {
        .kind = CHECKER_FACT_JOB, .rank = job.first, .tag = job.size, .identity = job.number};
    checker_snapshot_add(snapshot, fact, NULL);
}

void checker_snapshot_add_jobs(struct checker_snapshot *snapshot)
{
    for (size_t i = 0; i < checker_other_jobs.count; i++)
        add_job(snapshot, checker_other_jobs.items[i]);
    if (checker_other_jobs.count > 0)
        add_job(snapshot, (struct checker_other_job){checker_job.number, 0, checker_job.size});
}

/* Negative ranks stay as they are. */
static int renumber(const struct checker_snapshot *snapshot, int rank)
{
    const struct checker_fact *job = snapshot->facts.items + snapshot->facts.count - 1;
    for (; job->kind == CHECKER_FACT_JOB; job--) {
        if (rank >= job->rank && rank < job->rank + job->tag)
            return checker_job_first_rank(job->identity, job->tag) + rank - job->rank;
    }
    return rank;
}

static void renumber_facts(struct checker_snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->facts.count; i++) {
        struct checker_fact *fact = &snapshot->facts.items[i];
        if (fact->kind > CHECKER_NEED_NOTHING && fact->kind <= CHECKER_FACT_RACE)
            fact->rank = renumber(snapshot, fact->rank);
        if (fact->kind == CHECKER_FACT_RACE)
            fact->number = (uint64_t)renumber(snapshot, (int)fact->number);
    }
    snapshot->first_rank = snapshot->facts.count > 0 ? renumber(snapshot, 0) : 0;
}

void checker_snapshot_send(struct checker_snapshot *snapshot, int rank, uint64_t round)
{
    struct checker_snapshot_head head = snapshot->head;
    head.round = round;
    head.fact_count = (uint32_t)snapshot->facts.count;
    size_t facts = snapshot->facts.count * sizeof *snapshot->facts.items;
    size_t size = sizeof head + facts + snapshot->origins.count;
    char *bytes = malloc(size);
    if (!bytes)
        return;
    memcpy(bytes, &head, sizeof head);
    if (facts > 0)
        memcpy(bytes + sizeof head, snapshot->facts.items, facts);
    if (snapshot->origins.count > 0)
        memcpy(bytes + sizeof head + facts, snapshot->origins.items, snapshot->origins.count);
    checker_control_send(rank, CHECKER_TOPIC_ANSWER, bytes, size);
    free(bytes);
}

void checker_snapshot_read(struct checker_snapshot *snapshot, const void *bytes, size_t size)
{
    const struct checker_snapshot_head *head = bytes;
    size_t facts = head->fact_count * sizeof *snapshot->facts.items;
    snapshot->head = *head;
    snapshot->failed = size < sizeof *head + facts ||
                       !VT_ARRAY_RESERVE(&snapshot->facts, head->fact_count + 1) ||
                       !VT_ARRAY_RESERVE(&snapshot->origins, size - sizeof *head - facts + 1);
    if (snapshot->failed)
        return;
    snapshot->facts.count = head->fact_count;
    snapshot->origins.count = size - sizeof *head - facts;
    memcpy(snapshot->facts.items, head + 1, facts);
    memcpy(snapshot->origins.items, (const char *)(head + 1) + facts, snapshot->origins.count);
    renumber_facts(snapshot);
    checker_snapshot_index(snapshot);
}

static uint64_t index_key(enum checker_fact_kind kind, int rank, uint64_t key)
{
    return vt_hash_add(vt_hash_add(kind, (uint64_t)rank), key);
}

void checker_snapshot_index(struct checker_snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->facts.count; i++) {
        struct checker_fact *fact = &snapshot->facts.items[i];
        uint64_t key = fact->kind == CHECKER_FACT_STRAY     ? fact->number
                       : fact->kind == CHECKER_FACT_COUNTER ? fact->identity
                                                            : 0;
        if (fact->kind >= CHECKER_FACT_TRAFFIC)
            snapshot->failed |=
                !vt_map_put(&snapshot->index, index_key(fact->kind, fact->rank, key), fact);
    }
}

const struct checker_fact *checker_snapshot_find(const struct checker_snapshot *snapshot,
                                                 enum checker_fact_kind kind, int rank,
                                                 uint64_t key)
{
    return vt_map_get(&snapshot->index, index_key(kind, rank, key));
}

bool checker_snapshot_origin(const struct checker_snapshot *snapshot,
                             const struct checker_fact *fact, struct checker_origin *origin)
{
    if (fact->origin_size == 0 ||
        checker_origin_unpack(origin, snapshot->origins.items + fact->origin_offset,
                              fact->origin_size) == 0)
        return false;
    origin->rank += snapshot->first_rank;
    return true;
}

void checker_snapshot_clear(struct checker_snapshot *snapshot)
{
    free(snapshot->facts.items);
    free(snapshot->origins.items);
    vt_map_clear(&snapshot->index);
    *snapshot = (struct checker_snapshot){0};
}
