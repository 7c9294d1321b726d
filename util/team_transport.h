/* What the tools find in lib/veritrace/<mpi>/parallel.so, which alone is linked with an MPI. */
#ifndef VT_UTIL_TEAM_TRANSPORT_H
#define VT_UTIL_TEAM_TRANSPORT_H

#include "util/team.h"

#define VT_TEAM_TRANSPORT_SYMBOL "veritrace_team_transport"

struct vt_team_transport {
    /* Starts MPI, and fills in the team's index, size and transport. An error in MPI, now or later,
     * ends the job with MPI's message. */
    void (*start)(struct vt_team *team);
    void (*stop)(void);
};

#endif
