/* Burns known amounts of CPU time in known functions. The argument chooses what else happens. */
#include <errno.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Each use is one source line. */
#define BURN(seconds)                                                  \
    for (double end = cpu_seconds() + (seconds); cpu_seconds() < end;) \
        for (volatile int i = 0; i < 200000; i++)                      \
    continue

static __attribute__((noinline)) void heavy(void)
{
    BURN(0.3); /* the heavy line */
}

static inline __attribute__((always_inline)) void helper(void)
{
    BURN(0.1); /* the inlined line */
}

static __attribute__((noinline)) void light(void)
{
    helper();
}

static __attribute__((noinline)) void *on_thread(void *unused)
{
    BURN(0.2);
    return unused;
}

static __attribute__((noinline)) void
in_reduction(void *in, void *inout, int *count,
             MPI_Datatype *type) /* NOLINT(readability-non-const-parameter) */
{
    (void)in, (void)inout, (void)count, (void)type;
    BURN(0.1);
}

static void reduce_slowly(void)
{
    MPI_Op slow;
    int values[2] = {0};
    MPI_Op_create(in_reduction, 1, &slow);
    MPI_Reduce_local(values, values + 1, 1, MPI_INT, slow);
    MPI_Op_free(&slow);
}

static void fork_children(void)
{
    for (int i = 0; i < 20; i++) {
        pid_t child = fork();
        if (child == 0) {
            BURN(0.002);
            exit(0);
        }
        int status = -1;
        if (waitpid(child, &status, 0) != child || status != 0)
            MPI_Abort(MPI_COMM_WORLD, 3);
    }
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    heavy();
    if (strcmp(mode, "killed") == 0) {
        sleep(1);
        raise(SIGKILL);
    }
    MPI_Pcontrol(strcmp(mode, "paused") != 0);
    light();
    MPI_Pcontrol(1);
    reduce_slowly();
    pthread_t thread;
    pthread_create(&thread, NULL, on_thread, NULL);
    pthread_join(thread, NULL);
    fork_children();
    if (usleep(50000) != 0)
        printf("interrupted: %s\n", strerror(errno));
    MPI_Finalize();
    fputs("done\n", stdout);
    return 0;
}
