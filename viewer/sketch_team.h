/* Brings the sketches that the processes of a team have made to process 0. */
#ifndef VT_VIEWER_SKETCH_TEAM_H
#define VT_VIEWER_SKETCH_TEAM_H

#include "viewer/sweep.h"

/* The whole team calls it, with a sketch for each thread of the trace. Those of its own threads
 * are filled in or all zeros, and have the states `own`. All get the states `common`, which are
 * numbered in the order of the threads, whoever swept which thread first. The strips, which are the
 * bulk, stay where they are. */
void sketch_team_gather(const struct trace *trace, struct sketch *sketches,
                        const struct states *own, struct states *common);

/* Brings the sums of so many bins to process 0, in the order of their bins and then their threads.
 */
void sketch_team_gather_sums(const struct vt_team *team, bin_sums *sums, size_t bins);

#endif
