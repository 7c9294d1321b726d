/* Legal programs that leave the usual path. Usage: outside_the_world spawn|session|destructor */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

static void print_size(MPI_Comm comm)
{
    int rank, sum = 1;
    MPI_Comm_rank(comm, &rank);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
    if (rank == 0)
        printf("size %d\n", sum);
}

static void spawn(char *program)
{
    MPI_Comm inter, merged;
    MPI_Comm_get_parent(&inter);
    if (inter == MPI_COMM_NULL)
        MPI_Comm_spawn(program, (char *[]){"spawn", NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD,
                       &inter, MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(inter, 0, &merged);
    print_size(merged);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&inter);
    MPI_Finalize();
}

static void use_a_session(void)
{
#ifdef MPI_SESSION_NULL
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    print_size(comm);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
#endif
}

static int finalize_late;

__attribute__((destructor)) static void finalize(void)
{
    if (!finalize_late)
        return;
    print_size(MPI_COMM_WORLD);
    MPI_Finalize();
}

int main(int argc, char **argv)
{
    if (strcmp(argv[1], "session") == 0) {
        use_a_session();
        return 0;
    }
    MPI_Init(&argc, &argv);
    finalize_late = strcmp(argv[1], "destructor") == 0;
    if (!finalize_late)
        spawn(argv[0]);
    return 0;
}
