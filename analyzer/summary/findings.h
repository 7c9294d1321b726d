/* The losses of time that are most worth a look, each with advice. */
#ifndef VT_ANALYZER_SUMMARY_FINDINGS_H
#define VT_ANALYZER_SUMMARY_FINDINGS_H

#include "analyzer/waits/waits.h"

enum {
    MOST_FINDINGS = 3
};

/* The longest single wait of a finding, or its longest call without the wait. */
struct finding_instance {
    bool is_call;
    uint32_t thread; /* a position in trace->threads */
    uint32_t site;   /* of the call; if there is none, of the costliest path */
    int64_t start, end;
    int64_t length;         /* 0 if there is none; less than its interval in a polling loop */
    uint32_t waiting_ranks; /* for the same rank at that time; 0 if that rank is not known */
    int32_t late_rank;
    uint32_t late_function, late_site; /* the code to blame, or 0 */
};

struct finding {
    const char *kind; /* a kind of wait, or "small_messages", "file_io", ... */
    uint32_t function;
    uint32_t site; /* the own level of the paths that lead to the function */
    uint32_t path; /* as far down as much of the loss goes one way */
    double path_share;
    struct finding_instance worst;
    int64_t time;    /* summed over ranks */
    double share;    /* of the time of all ranks */
    bool blames_mpi; /* for being slow, which a lack of CPUs makes it too */
    char *what;
    char *advice;
};

typedef VT_ARRAY(struct finding) findings;

/* By falling time. Losses below a hundredth of the ranks' time, or a millisecond, are left out. */
findings findings_of(const struct trace *trace, const struct selection *selection,
                     const struct waits *waits);

/* "main > solve > sum (80% of it)", for the caller to free; NULL if it would add nothing. */
char *findings_path_text(const struct trace *trace, const struct finding *finding);
void findings_release(findings *list);

#endif
