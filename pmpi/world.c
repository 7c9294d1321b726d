#include "pmpi/world.h"

#include "util/array.h"

struct pmpi_world pmpi_world;

bool pmpi_has_comm_world(void)
{
    int started = 0;
    int ended = 0;
    PMPI_REAL(Initialized)(&started);
    PMPI_REAL(Finalized)(&ended);
    return started && !ended;
}

bool pmpi_is_usable(void)
{
    return pmpi_world.initialized || pmpi_world.sessions > 0 || pmpi_has_comm_world();
}

#ifdef HAVE_MPI_Session_init
static pthread_mutex_t sessions_lock = PTHREAD_MUTEX_INITIALIZER;
static VT_ARRAY(MPI_Session) sessions;

void pmpi_world_add_session(MPI_Session session)
{
    pthread_mutex_lock(&sessions_lock);
    pmpi_world.sessions += VT_ARRAY_PUSH(&sessions, session);
    pthread_mutex_unlock(&sessions_lock);
}

void pmpi_world_remove_session(MPI_Session session)
{
    pthread_mutex_lock(&sessions_lock);
    for (size_t i = 0; i < sessions.count; i++) {
        if (sessions.items[i] == session) {
            sessions.items[i] = sessions.items[--sessions.count];
            pmpi_world.sessions--;
            break;
        }
    }
    pthread_mutex_unlock(&sessions_lock);
}
#endif

MPI_Group pmpi_world_group(void)
{
    MPI_Group group = MPI_GROUP_NULL;
#ifdef HAVE_MPI_Session_init
    pthread_mutex_lock(&sessions_lock);
    if (sessions.count > 0 && !pmpi_world.initialized)
        PMPI_REAL(Group_from_session_pset)(sessions.items[0], "mpi://WORLD", &group);
    pthread_mutex_unlock(&sessions_lock);
#endif
    if (group == MPI_GROUP_NULL && pmpi_has_comm_world())
        PMPI_REAL(Comm_group)(MPI_COMM_WORLD, &group);
    return group;
}
