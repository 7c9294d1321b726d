/* The keys of the PROFILE and TRAFFIC records, for those who write and read them. */
#ifndef VT_STF_STATISTICS_H
#define VT_STF_STATISTICS_H

#include "stf/format.h"
#include "stf/records.h"

#include <stdbool.h>

struct stf_spread {
    int64_t sum, min, max;
};

union stf_statistic {
    int64_t keys[STF_MAX_KEYS];
    struct {
        int64_t id, stream, count, function, record, comm, peer; /* both kinds */
        union {
            struct {
                int64_t bytes;
                struct stf_spread self, total;
            } profile;
            struct {
                int64_t object, type, sent, received;
                struct stf_spread bytes;
                int64_t time;
            } traffic;
        };
    };
};

/* The size of one member's part in a collective, as Intel counts it. */
static inline int64_t stf_collective_bytes(int64_t pattern, int64_t sent, int64_t received)
{
    bool gets =
        pattern == STF_SCATTER || pattern == STF_SCATTERV || (pattern == STF_BCAST && received > 0);
    return gets ? received : sent;
}

#endif
