/* MPICH 4.0 cannot start again. Preloaded behind VeriTrace, this finalises its sessions together,
 * at the second call. */
#include <mpi.h>

#ifdef MPI_SESSION_NULL
int MPI_Session_finalize(MPI_Session *session)
{
    static MPI_Session first = MPI_SESSION_NULL;
    if (first != MPI_SESSION_NULL)
        return PMPI_Session_finalize(&first) | PMPI_Session_finalize(session);
    first = *session;
    *session = MPI_SESSION_NULL;
    return MPI_SUCCESS;
}
#endif
