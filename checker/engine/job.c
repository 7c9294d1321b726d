#include "checker/engine/job.h"

#include <limits.h>

struct checker_job checker_job = {.size = 1, .tag_limit = INT_MAX};
