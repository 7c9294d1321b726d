/* Replaces malloc() with one that calls a function while it holds a lock. */
#define _GNU_SOURCE
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void *__libc_malloc(size_t size);

static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;

static void *take(size_t size)
{
    return __libc_malloc(size);
}

void *malloc(size_t size)
{
    if (pthread_mutex_lock(&lock) != 0)
        abort();
    void *block = take(size);
    pthread_mutex_unlock(&lock);
    return block;
}

static void work(void)
{
    void *volatile block = malloc(100);
    free(block);
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    work();
    return MPI_Finalize();
}
