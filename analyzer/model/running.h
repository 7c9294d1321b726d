/* The trace of a job that is still running. Its live blocks change all the time, and those of other
 * nodes may not be visible at all. So the trace is opened a second time, on copies of them, and is
 * cut at one instant that all of its ranks have reached. */
#ifndef VT_ANALYZER_MODEL_RUNNING_H
#define VT_ANALYZER_MODEL_RUNNING_H

#include "analyzer/model/trace.h"

struct running {
    stf_snapshot snapshot;
    enum process_life *lives; /* by rank, as far as this host can tell */
    size_t ranks;
    bool holds_lock;
    uint32_t question;   /* 0 if the job was not asked */
    char *why_not_asked; /* or NULL */
    int64_t realtime_ns; /* just before the copies were made */
};

/* Whether rank 0 is still there, as far as the file system tells. */
bool running_holds_lock(const struct trace *trace);

/* Whether the job that writes `trace` may be running. If so, the caller releases `running`. */
bool running_detect(const struct trace *trace, bool with_stacks, struct running *running);

/* Makes the copies. It asks the job for them if it has to, which takes about a second. */
void running_copy(const struct trace *trace, bool with_stacks, struct running *running);

/* Two steps of the second opening: before the streams are looked at, and once times are known. */
void running_drop_detached_blocks(struct stf_archive *archive);
void running_settle(struct trace *trace, const struct running *running);

void running_release(struct running *running);

#endif
