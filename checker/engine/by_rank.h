/* Records for the ranks that this process has had dealings with. The caller holds the engine's
 * lock. */
#ifndef VT_CHECKER_ENGINE_BY_RANK_H
#define VT_CHECKER_ENGINE_BY_RANK_H

#include "checker/engine/pool.h"

#include <string.h>

/* All zeros is the empty table. Records are never removed. */
struct checker_by_rank {
    struct vt_map records;
    void *last; /* a message asks for the same one several times */
    int last_rank;
};

/* Gets a new record, which is all zeros. */
typedef void checker_record_setup(void *record, int rank);

static VT_NOINLINE __attribute__((unused)) void checker_by_rank_find(struct checker_by_rank *table,
                                                                     int rank, size_t size,
                                                                     checker_record_setup *setup)
{
    void *record = vt_map_get(&table->records, (uint64_t)rank);
    if (VT_UNLIKELY(!record)) {
        record = memset(checker_insist(size), 0, size);
        setup(record, rank);
        checker_insist_put(&table->records, (uint64_t)rank, record);
    }
    table->last = record;
    table->last_rank = rank;
}

/* Makes the record at its first use. */
VT_INLINE void *checker_by_rank_get(struct checker_by_rank *table, int rank, size_t size,
                                    checker_record_setup *setup)
{
    if (!table->last || table->last_rank != rank)
        checker_by_rank_find(table, rank, size, setup);
    return table->last;
}

#endif
