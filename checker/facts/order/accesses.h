/* Accesses to a window or a file, and the search for those that nothing orders.
 *
 * Whoever makes an access keeps a record until it is complete, and then sends that to the rank that
 * has the log of that memory or file. So it makes no difference in which order records arrive. A
 * log forgets its oldest records, which can only hide a race. The caller holds the engine's lock.
 */
#ifndef VT_CHECKER_FACTS_ORDER_ACCESSES_H
#define VT_CHECKER_FACTS_ORDER_ACCESSES_H

#include "checker/engine/report/origin.h"
#include "checker/engine/report/report.h"
#include "checker/facts/access/intervals.h"
#include "checker/facts/types/layout.h"

enum checker_lock_kind {
    CHECKER_UNLOCKED,
    CHECKER_LOCKED_SHARED,
    CHECKER_LOCKED_EXCLUSIVE
};

struct checker_access {
    uint64_t phase;    /* how many meetings of all who use the object have been before it */
    uint64_t contents; /* a checksum of what it writes, or 0 */
    uint64_t element;  /* of an atomic access: the hash of its basic type */
    uint16_t element_size;
    uint16_t operation; /* of an atomic access: checker_predefined_number(), or 0 if it mixes */
    uint8_t kind;       /* for the log's owner to define */
    uint8_t lock;       /* enum checker_lock_kind */
    bool writes;
    bool ends_with_phase; /* it is not complete before the next of those meetings */
};

/* Appends the record of an access that begins now. It has an `origin`, or else perhaps a `stack`.
 */
void checker_access_note(struct checker_text *records, const struct checker_access *access,
                         const struct checker_region *region, const struct checker_origin *origin,
                         const struct checker_stack *stack);

/* The accesses were complete at `time`. Sends them to the log `identity` of a world rank, and frees
 * `records`. */
void checker_accesses_send(struct checker_text *records, int rank, uint64_t identity,
                           uint64_t time);

struct checker_record;

/* One side of a race. */
struct checker_race_side {
    const struct checker_access *access;
    int rank;
    int64_t first; /* the place of its first byte */
    struct checker_span span;
    bool is_dense;
    const struct checker_record *record;
};

/* Adds the call or the stack of an access. `words` begin a sentence, such as "It is read". */
void checker_race_side_show(struct checker_report *report, const struct checker_race_side *side,
                            const char *words);

/* Set the first three members and zero the rest. It must stay in place while it is open. */
struct checker_log {
    uint64_t identity;
    /* Gets two unordered accesses that share the byte at `place`, of which at least one writes.
     * Returns a report, or NULL if they may. */
    struct checker_report *(*check)(const struct checker_log *log,
                                    const struct checker_race_side pair[2], int64_t place);
    void (*entered)(struct checker_log *log, const struct checker_race_side *side); /* or NULL */
    struct checker_interval *root;
    struct checker_record *oldest, *newest;
    size_t bytes;
};

void checker_log_open(struct checker_log *log);

/* Visits the writes that have been entered since the last such call, except those that may share a
 * byte with another of them. */
typedef void checker_write_visitor(struct checker_log *log, const struct checker_race_side *write,
                                   const struct checker_region *region, const void *context);
void checker_log_visit_lone_writes(struct checker_log *log, checker_write_visitor *visitor,
                                   const void *context);

/* Checks the records that have arrived, first. */
void checker_log_close(struct checker_log *log);

#endif
