/* A library that starts threads for itself. */
#include <pthread.h>

static void *count(void *threads)
{
    ++*(int *)threads;
    return NULL;
}

int library_count_threads(void)
{
    int threads = 0;
    pthread_t thread;
    pthread_create(&thread, NULL, count, &threads);
    pthread_join(thread, NULL);
#pragma omp parallel num_threads(2) reduction(+ : threads)
    threads++;
    return threads;
}
