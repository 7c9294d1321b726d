/* How a finding names a piece of the program. The caller frees each text. */
#ifndef VT_ANALYZER_SUMMARY_FINDING_TEXT_H
#define VT_ANALYZER_SUMMARY_FINDING_TEXT_H

#include "analyzer/model/trace.h"

/* "MPI_Recv at ring.c:12 in shift"; "MPI_Recv under shift (ring.c:12)" if it calls MPI through
 * other routines. */
char *finding_text_of_call(const struct trace *trace, uint32_t function, uint32_t level,
                           bool is_direct);

/* The same, or "the code before ring.c:12 in shift". The line is that of the
 * path's own level. `function` may be PLACE_OVERHEAD. */
char *finding_text_of_code(const struct trace *trace, uint32_t function, uint32_t site);

/* "0.412 s", "3.1 ms", "45 us". */
struct time_text {
    char text[32];
};

struct time_text finding_text_of_time(int64_t time);

#endif
