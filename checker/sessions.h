/* Programs that use MPI sessions. Opening one is local, so the ranks cannot meet there. Without
 * MPI_Init, checking begins with the first communicator that holds all ranks, and until then only
 * local checks are made. After its last session a rank may still call MPI_Init or open another. So
 * a session of our own keeps MPI at work, and checking ends when the process exits; or at once, if
 * MPI_Init has been called. */
#ifndef VT_CHECKER_SESSIONS_H
#define VT_CHECKER_SESSIONS_H

#include "pmpi/call.h"

/* Whether the process has ever opened a session, and whether that is how checking began. */
bool checker_sessions_were_used(void);
bool checker_sessions_began_job(void);

/* The handlers of MPI_Session_init and MPI_Session_finalize. */
int checker_session_open(struct pmpi_call *call);
int checker_session_close(struct pmpi_call *call);

/* In a job that a session began, MPI_Init and MPI_Finalize count as one more session. The second
 * ends checking if that was the last. */
void checker_sessions_add_world(void);
void checker_sessions_remove_world(const struct pmpi_call *call);

/* `call` has made a communicator from groups, all of this job. Collective over it. Returns whether
 * all of its members are being checked, which may begin here. */
bool checker_sessions_admit(const struct pmpi_call *call);

#endif
