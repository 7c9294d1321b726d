/* --parallel: the processes that a launcher has started all run the command, as one team. Only the
 * first prints. */
#ifndef VT_TOOLS_PARALLEL_H
#define VT_TOOLS_PARALLEL_H

#include "tools/command.h"
#include "util/team.h"

/* For a command's flag table. */
/* clang-format off */
#define PARALLEL_FLAG \
    {"parallel", 0, NULL, "Share the work among the processes that mpirun has started"}
/* clang-format on */

/* Joins the team, the first time that it is called. If that fails, it says why and ends the
 * process. Without a launcher the team is this process, and no MPI is needed. */
const struct vt_team *parallel_join(void);

/* Joins it if the command line asks for that, so that a mistake in it is reported only once. */
void parallel_join_early(const struct command *command, char *const *words);

/* Waits for the other processes, if it has joined them. Returns the exit status to use. */
int parallel_leave(int status);

#endif
