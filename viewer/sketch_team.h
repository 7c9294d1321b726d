/* Brings the sketches that the processes of a team have made to process 0. */
#ifndef VT_VIEWER_SKETCH_TEAM_H
#define VT_VIEWER_SKETCH_TEAM_H

#include "viewer/sweep.h"

/* The whole team calls it, with a sketch for each thread of the trace. Those of its own threads
 * are filled in or all zeros, and have the states `own`. On process 0 all get the states `common`,
 * which are numbered in the order of the threads, whoever swept which thread first. */
void sketch_team_gather(const struct trace *trace, struct sketch *sketches,
                        const struct states *own, struct states *common);

#endif
