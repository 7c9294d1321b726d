/* Threads get data into buffers, and make each unreadable once their own flush has returned. */
#define _GNU_SOURCE
#include <mpi.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

enum {
    THREADS = 4,
    TURNS = 5,
    BYTES = 1 << 23
};

static MPI_Win window;
static pthread_barrier_t all_have_asked;

static void *fetch(void *unused)
{
    for (int turn = 0; turn < TURNS; turn++) {
        char *buffer = mmap(NULL, BYTES, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        MPI_Get(buffer, BYTES, MPI_CHAR, 0, 0, BYTES, MPI_CHAR, window);
        pthread_barrier_wait(&all_have_asked);
        MPI_Win_flush(0, window);
        mprotect(buffer, BYTES, PROT_NONE);
    }
    return unused;
}

int main(int argc, char **argv)
{
    int provided;
    char *memory;
    pthread_t threads[THREADS];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Win_allocate(BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    memset(memory, 1, BYTES);
    pthread_barrier_init(&all_have_asked, NULL, THREADS);
    MPI_Win_lock_all(0, window);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, fetch, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
