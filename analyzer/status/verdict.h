/* A status in words. The caller frees each text. */
#ifndef VT_ANALYZER_STATUS_VERDICT_H
#define VT_ANALYZER_STATUS_VERDICT_H

#include "analyzer/status/status.h"

/* One sentence: "The job is held up by rank 1, which ...". */
char *verdict_sentence(const struct status *status);

/* "computing", "asleep", "in a file call on pipe:[7]", "in MPI_Recv", ... */
char *verdict_activity(const struct status *status, uint32_t rank);

/* ", with axpy unfinished on its GPU", or an empty text. */
char *verdict_gpu_work(const struct status *status, uint32_t rank);

/* The level of the rank's stack or call path to name first: the program's innermost. */
const struct site *verdict_level(const struct status *status, uint32_t rank);

struct duration_text {
    char text[32];
};

/* "0.4 s", "12 min", "3 h 5 min". */
struct duration_text verdict_duration(int64_t nanoseconds);

#endif
