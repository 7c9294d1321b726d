/* Opens a session after it has finalised its only one, and works until there is a file "end". */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

#ifdef MPI_SESSION_NULL
static void work_again(void)
{
    puts("again");
    fflush(stdout);
    while (access("end", F_OK) != 0)
        usleep(1000);
}

int main(void)
{
    MPI_Session session;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Session_finalize(&session);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    work_again();
    return MPI_Session_finalize(&session);
}
#else
int main(void)
{
    return puts("no sessions, let alone again") < 0;
}
#endif
