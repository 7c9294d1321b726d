/* Numbers for the ranks of other jobs, so that they can stand wherever a world rank does. Each job
 * gets a range beyond this job's size. The ranges hold for this process alone. Hold the engine's
 * lock. */
#ifndef VT_CHECKER_ENGINE_OTHER_JOBS_H
#define VT_CHECKER_ENGINE_OTHER_JOBS_H

#include "util/array.h"

#include <stdint.h>

struct checker_other_job {
    uint64_t number; /* its checker_job.number */
    int first, size;
};

typedef VT_ARRAY(struct checker_other_job) checker_other_job_list;

extern checker_other_job_list checker_other_jobs;

/* The number of that job's rank 0, which is 0 for this job. */
int checker_job_first_rank(uint64_t number, int size);

/* The same for the job that has a rank with this number. */
int checker_job_first_rank_beside(int rank);

#endif
