/* Touches a known number of fresh pages in known places, and burns some CPU time. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void touch(size_t pages)
{
    size_t page = (size_t)getpagesize();
    char *memory =
        mmap(NULL, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, pages * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < pages; i++)
        memory[i * page] = 1;
}

/* Runs inside MPI_Reduce_local. */
static void reduce(void *in, void *out, int *count, MPI_Datatype *type)
{
    (void)in, (void)out, (void)count, (void)type;
    touch(3000);
}

static void *in_thread(void *unused)
{
    int size;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    touch(2000);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    return unused;
}

static void poll_once(void)
{
    MPI_Request request = MPI_REQUEST_NULL;
    int done;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

static int fork_and_call_mpi(void)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        MPI_Initialized(&status);
        _exit(0);
    }
    waitpid(child, &status, 0);
    return status;
}

int main(int argc, char **argv)
{
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &level);
    touch(5000);
    poll_once();

    MPI_Op op;
    int in = 1;
    int out = 1;
    MPI_Op_create(reduce, 1, &op);
    MPI_Reduce_local(&in, &out, 1, MPI_INT, op);
    MPI_Op_free(&op);

    for (int i = 0; i < 2; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, in_thread, NULL);
        pthread_join(thread, NULL);
    }
    int status = fork_and_call_mpi();
    usleep(argc > 1 ? (useconds_t)strtol(argv[1], NULL, 10) * 1000 : 0);
    MPI_Finalize();
    return status != 0;
}
