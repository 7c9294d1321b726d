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
        fputs("the error came back\n", stdout);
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

/* Rank 0 sends one buffer twice at once, an empty type, and an absolute address. */
static void use_odd_buffers(void)
{
    int value = rank == 0 ? 7 : 0;
    MPI_Aint address;
    MPI_Datatype empty;
    MPI_Datatype absolute;
    MPI_Get_address(&value, &address);
    MPI_Type_contiguous(0, MPI_INT, &empty);
    MPI_Type_create_hindexed_block(1, 1, &address, MPI_INT, &absolute);
    MPI_Type_commit(&empty);
    MPI_Type_commit(&absolute);
    MPI_Sendrecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, NULL, 0, MPI_INT, MPI_PROC_NULL, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 0) {
        MPI_Request requests[2];
        MPI_Status statuses[2];
        MPI_Isend(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, statuses);
        MPI_Send(&value, 5, empty, 1, 0, MPI_COMM_WORLD);
        value++;
        MPI_Send(MPI_BOTTOM, 1, absolute, 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(&value, 5, empty, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(MPI_BOTTOM, 1, absolute, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        printf("received %d\n", value);
    }
    MPI_Type_free(&empty);
    MPI_Type_free(&absolute);
}

static void lock_after_idle_fence(void)
{
    MPI_Win win;
    int *memory;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
    MPI_Win_fence(0, win);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1 - rank, 0, win);
    MPI_Put(&rank, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, win);
    MPI_Win_unlock(1 - rank, win);
    MPI_Win_free(&win);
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
    if (strcmp(argv[1], "buffers") == 0)
        use_odd_buffers();
    if (strcmp(argv[1], "lock") == 0)
        lock_after_idle_fence();
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
