/* Carries the critical path through the forks, barriers and joins of OpenMP teams. */
#ifndef VT_ANALYZER_WAITS_TEAMS_H
#define VT_ANALYZER_WAITS_TEAMS_H

#include "analyzer/waits/attribution.h"

/* For a STEP_OPEN or STEP_CLOSE outside MPI. */
void teams_follow(struct attribution *attribution, struct runner *runner, const struct step *step,
                  int64_t time);

#endif
