/* Things that programs do around MPI, and that a tool must not disturb. argv[1] picks one. */
#include <errno.h>
#include <mpi.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int rank;
static jmp_buf recovery;

static void poll_in_vain(void)
{
    int flag;
    for (int i = 0; rank == 0 && i < 10000000; i++)
        MPI_Iprobe(0, 0, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE);
}

static void fork_children(void)
{
    for (int i = 0; i < 2; i++) {
        if (fork() == 0) {
            for (int call = 0; call < 100000; call++)
                MPI_Wtime();
            if (i == 0)
                _exit(0);
            execlp("true", "true", NULL);
        }
        wait(NULL);
    }
    if (fork() == 0)
        exit(0);
    wait(NULL);
}

static int on_delete(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)comm, (void)key, (void)value, (void)extra;
    return MPI_Barrier(MPI_COMM_WORLD);
}

static void on_error(MPI_Comm *comm, int *code, ...) /* NOLINT(readability-non-const-parameter) */
{
    (void)comm, (void)code;
    longjmp(recovery, 1);
}

static void use_callbacks(void)
{
    int key;
    MPI_Errhandler handler;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (MPI_Send(&key, 1, MPI_INT, 99, 0, MPI_COMM_WORLD) != MPI_SUCCESS)
        puts("the error came back");
    MPI_Comm_create_errhandler(on_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    if (setjmp(recovery) == 0)
        MPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_OTHER);
}

static void watch_errno(void)
{
    for (int i = 0; i < 200000; i++) {
        errno = EDOM;
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        if (errno != EDOM)
            exit(1);
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (strcmp(argv[1], "poll") == 0)
        poll_in_vain();
    if (strcmp(argv[1], "fork") == 0)
        fork_children();
    if (strcmp(argv[1], "callbacks") == 0)
        use_callbacks();
    if (strcmp(argv[1], "errno") == 0)
        watch_errno();
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
