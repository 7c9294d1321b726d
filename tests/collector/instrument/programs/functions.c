/* Static functions, recursion, jumps, threads, signals and coroutines. */
#include <errno.h>
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

#define CALLED __attribute__((noinline))
#define INLINED inline __attribute__((always_inline))

static sigjmp_buf target;
static ucontext_t scheduler, coroutine;
static volatile int sink;

static CALLED void leaf(void)
{
    sink++;
}

static INLINED void inlined(void)
{
    leaf();
}

static CALLED int many_arguments(int depth, int b, int c, int d, int e, int f, int g, int h)
{
    inlined();
    return depth > 0 ? many_arguments(depth - 1, c, d, e, f, g, h, b) + sink : h;
}

static CALLED void descend(int depth)
{
    if (depth > 0)
        descend(depth - 1);
    else if (sink >= 0)
        siglongjmp(target, 1);
    sink++;
}

static INLINED void start_descent(void)
{
    descend(2);
}

static CALLED void large_frame(void)
{
    volatile char room[4096];
    room[sink % 2] = 1;
    sink += room[sink % 2];
}

static CALLED void jump(void)
{
    if (sigsetjmp(target, 0) == 0)
        start_descent();
    MPI_Barrier(MPI_COMM_WORLD);
    large_frame();
}

static CALLED void quit(void)
{
    pthread_exit(NULL);
}

static void *work(void *unused)
{
    quit();
    return unused;
}

static void handle(int signal)
{
    leaf();
    if (signal == SIGUSR2)
        siglongjmp(target, 1);
}

static CALLED void interrupted(int signal)
{
    raise(signal);
    inlined();
}

static CALLED void signals(void)
{
    signal(SIGUSR1, handle);
    signal(SIGUSR2, handle);
    interrupted(SIGUSR1);
    if (sigsetjmp(target, 1) == 0)
        interrupted(SIGUSR2);
    large_frame();
}

static void never_resumed(void)
{
    swapcontext(&coroutine, &scheduler);
}

static CALLED void coroutines(void)
{
    enum {
        STACK_SIZE = 1 << 20 /* so that free() unmaps it */
    };
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = malloc(STACK_SIZE), .ss_size = STACK_SIZE};
    makecontext(&coroutine, never_resumed, 0);
    swapcontext(&scheduler, &coroutine);
    free(coroutine.uc_stack.ss_sp);
    large_frame();
}

int main(int argc, char **argv)
{
    errno = EDOM;
    leaf();
    printf("errno %s\n", errno == EDOM ? "kept" : "changed");
    MPI_Init(&argc, &argv);
    many_arguments(1, argc, argc, argc, argc, argc, argc, argc);
    jump();
    for (int i = 0; i < 2; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, work, NULL);
        pthread_join(thread, NULL);
    }
    signals();
    coroutines();
    MPI_Finalize();
    return 0;
}
