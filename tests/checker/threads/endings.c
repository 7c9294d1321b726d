/* Two ranks end MPI beside a second thread, in the way that the argument names. */
#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static pthread_t helper;
static atomic_int rounds, must_stop;

static void *finalize(void *unused)
{
    MPI_Finalize(); /* off the main thread */
    return unused;
}

static void *receive(void *unused)
{
    int value;
    MPI_Sendrecv(NULL, 0, MPI_INT, 0, 1, &value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, /* for ever */
                 MPI_STATUS_IGNORE);
    return unused;
}

/* MPICH gives up its own lock before it runs the callbacks, so there the thread only waits. */
static void *make_progress(void *unused)
{
    for (int found; !must_stop; rounds++) {
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
#ifndef OPEN_MPI
        for (rounds++; !must_stop;)
            usleep(100);
#endif
    }
    return unused;
}

static void *await_the_end(void *unused)
{
    int value;
    MPI_Comm_rank(MPI_COMM_WORLD, &value);
    rounds++;
    do
        MPI_Finalized(&value);
    while (!value && usleep(100) == 0);
    return unused;
}

static int stop_helper(MPI_Comm comm, int keyval, void *value, void *state)
{
    (void)comm, (void)keyval, (void)value, (void)state;
    must_stop = 1;
    return pthread_join(helper, NULL);
}

static void *run(void *how)
{
    int level, keyval;
    MPI_Init_thread(NULL, NULL,
                    strstr(how, "serialized") ? MPI_THREAD_SERIALIZED : MPI_THREAD_MULTIPLE,
                    &level);
    if (strstr(how, "off_main")) {
        pthread_create(&helper, NULL, finalize, NULL);
        pthread_join(helper, NULL);
    } else if (strcmp(how, "beside_a_call") == 0) {
        pthread_create(&helper, NULL, receive, NULL);
        MPI_Recv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
        MPI_Finalize();
    } else {
        pthread_t watcher;
        pthread_create(&watcher, NULL, await_the_end, NULL);
        while (rounds == 0)
            usleep(100);
        pthread_create(&helper, NULL, make_progress, NULL);
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, stop_helper, &keyval, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, keyval, NULL);
        MPI_Comm_free_keyval(&keyval);
        while (rounds < 2)
            usleep(100);
        MPI_Finalize();
        pthread_join(watcher, NULL);
    }
    return NULL;
}

/* MPI's main thread need not be the first of the process, which may wait for its start. */
int main(int argc, char **argv)
{
    pthread_t main_thread;
    pthread_create(&main_thread, NULL, run, argv[argc - 1]);
    for (int has_started = 0; !has_started; usleep(20))
        MPI_Initialized(&has_started);
    return pthread_join(main_thread, NULL);
}
