#include "checker/engine/other_jobs.h"

#include "checker/engine/job.h"
#include "checker/engine/pool.h"

enum {
    ROUND_NUMBER = 1000 /* so that a report's rank 2003 can be read as rank 3 of a job */
};

checker_other_job_list checker_other_jobs;

int checker_job_first_rank(uint64_t number, int size)
{
    if (number == checker_job.number)
        return 0;
    int end = checker_job.size;
    for (size_t i = 0; i < checker_other_jobs.count; i++) {
        const struct checker_other_job *job = &checker_other_jobs.items[i];
        if (job->number == number)
            return job->first;
        end = job->first + job->size;
    }
    struct checker_other_job job = {number, (end / ROUND_NUMBER + 1) * ROUND_NUMBER, size};
    while (!VT_ARRAY_PUSH(&checker_other_jobs, job))
        checker_await_memory();
    return job.first;
}

int checker_job_first_rank_beside(int rank)
{
    size_t end = checker_other_jobs.count;
    while (end > 0 && checker_other_jobs.items[end - 1].first > rank)
        end--;
    return end > 0 ? checker_other_jobs.items[end - 1].first : 0;
}
