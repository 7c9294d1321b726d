/* This process's place in the job, whether MPI was started by MPI_Init or by sessions. */
#ifndef VT_PMPI_WORLD_H
#define VT_PMPI_WORLD_H

#include "pmpi/real.h"
#include "util/compiler.h"

#include <pthread.h>

struct pmpi_world {
    int rank, size;           /* size is 0 until MPI has been started */
    _Atomic bool initialized; /* MPI_Init has returned and MPI_Finalize has not */
    bool threaded;            /* threads may be inside MPI at the same time */
    _Atomic int sessions;     /* that are open */
};

/* Changes after the interceptor has returned from the call that starts or ends MPI. */
VT_HIDDEN_VARIABLE struct pmpi_world pmpi_world;

/* Whether ordinary MPI calls may be made now. Asks the library, so it is right inside an
 * interceptor of MPI_Init too. The second says the same of MPI_COMM_WORLD. */
bool pmpi_is_usable(void);
bool pmpi_has_comm_world(void);

/* All processes of the job, in world order; the caller frees it. MPI_GROUP_NULL if unusable. */
MPI_Group pmpi_world_group(void);

#ifdef HAVE_MPI_Session_init
void pmpi_world_add_session(MPI_Session session);
void pmpi_world_remove_session(MPI_Session session);
#endif

/* A lock that costs nothing unless the program has MPI_THREAD_MULTIPLE. */
VT_INLINE void pmpi_lock(pthread_mutex_t *mutex)
{
    if (VT_UNLIKELY(pmpi_world.threaded))
        pthread_mutex_lock(mutex);
}

VT_INLINE void pmpi_unlock(pthread_mutex_t *mutex)
{
    if (VT_UNLIKELY(pmpi_world.threaded))
        pthread_mutex_unlock(mutex);
}

#endif
