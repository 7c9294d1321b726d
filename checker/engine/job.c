#include "checker/engine/job.h"

#include <limits.h>
#include <unistd.h>

struct checker_job checker_job = {.size = 1, .tag_limit = INT_MAX};

bool checker_job_is_own_process(void)
{
    return getpid() == checker_job.process;
}
