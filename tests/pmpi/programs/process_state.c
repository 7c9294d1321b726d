/* Prints what a program can find out about its process, around MPI calls that make a tool work.
 * The output must be the same with and without VeriTrace. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <locale.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static const char *owner_of(sighandler_t handler)
{
    Dl_info place;
    if (handler == SIG_DFL || handler == SIG_IGN)
        return handler == SIG_DFL ? "default" : "ignored";
    return dladdr((void *)handler, &place) ? basename(place.dli_fname) : "?";
}

static void print_signals(void)
{
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < SIGRTMIN; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0)
            printf("signal %d: %s %x %d\n", number, owner_of(action.sa_handler), action.sa_flags,
                   sigismember(&blocked, number));
    }
    stack_t stack;
    sigaltstack(NULL, &stack);
    printf("signal stack: %d %zu\n", stack.ss_flags, stack.ss_size);
}

static void print_process(void)
{
    char folder[4096];
    struct rlimit files;
    struct itimerval timer;
    getrlimit(RLIMIT_NOFILE, &files);
    getitimer(ITIMER_REAL, &timer);
    printf("umask %o, %s, locale %s %d, files %lu, timer %ld, child %d, stdout %d %zu, getopt %d\n",
           umask(027), getcwd(folder, sizeof folder), setlocale(LC_ALL, NULL),
           uselocale((locale_t)0) == LC_GLOBAL_LOCALE, files.rlim_cur, timer.it_value.tv_sec,
           waitpid(-1, NULL, WNOHANG), __flbf(stdout), __fbufsize(stdout), optind);
    int descriptors[32];
    for (int i = 0; i < 32; i++)
        printf("%d ", descriptors[i] = open("/", O_RDONLY));
    for (int i = 0; i < 32; i++)
        close(descriptors[i]);
    printf("\ninherited:");
    for (int descriptor = 0; descriptor < 1024; descriptor++) {
        if (fcntl(descriptor, F_GETFD) == 0)
            printf(" %d", descriptor);
    }
    printf("\n");
    print_signals();
}

static volatile sig_atomic_t handled;
static struct sigaction chained;

static void count(int number)
{
    handled++;
    if (chained.sa_handler != SIG_DFL)
        chained.sa_handler(number);
}

static void change_signals(void)
{
    sighandler_t (*const setters[])(int, sighandler_t) = {signal, ssignal, sysv_signal, sigset};
    for (size_t i = 0; i < sizeof setters / sizeof *setters; i++) {
        sighandler_t old = setters[i](SIGTERM, count);
        raise(SIGTERM);
        printf("found %s, then %s\n", owner_of(old), owner_of(setters[i](SIGTERM, old)));
    }
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = count}, &chained);
    raise(SIGTERM);
    sigaction(SIGTERM, &chained, NULL);
    struct sigaction crash;
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = count}, &crash);
    raise(SIGSEGV);
    sigaction(SIGSEGV, &crash, NULL);
    static char own[1 << 16];
    stack_t old;
    sigaltstack(&(stack_t){.ss_sp = own, .ss_size = sizeof own}, &old);
    print_signals();
    sigaltstack(&old, NULL);
    printf("handled %d\n", handled);
}

/* New functions at new sites, a full block, and a warning from the checker. */
static void call_mpi(void)
{
    int one = 1;
    int sum;
    float wrong = 0;
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Bcast(&wrong, 1, MPI_INT, 0, MPI_COMM_WORLD);
    for (int i = 0; i < 40000; i++)
        MPI_Send(&one, i % 2, MPI_INT, MPI_PROC_NULL, i % 30000, MPI_COMM_WORLD);
    MPI_Pcontrol(2);
}

static void keep_state_over(void (*calls)(void))
{
    char words[] = "first second";
    time_t start = 0;
    const struct tm *date = gmtime(&start);
    (void)strtok(words, " ");
    srand(1); /* NOLINT(cert-msc32-c,cert-msc51-cpp) */
    srand48(1);
    (void)dlopen("./missing.so", RTLD_NOW);
    feclearexcept(FE_ALL_EXCEPT);
    fesetround(FE_UPWARD);
    errno = EDOM;
    calls();
    printf("errno %d, flags %d %d, ", errno, fetestexcept(FE_ALL_EXCEPT), fegetround());
    fesetround(FE_TONEAREST);
    /* NOLINTNEXTLINE(cert-msc30-c,cert-msc50-cpp) */
    printf("%d %ld %s %d %s\n", rand(), lrand48(), strtok(NULL, " "), date->tm_year, dlerror());
}

/* A front exports these for libraries that are not here. */
__attribute__((weak)) void roctxMarkA(const char *name);
__attribute__((weak)) void shmem_init(void);

static void look_for_libraries(void)
{
    printf("weak: %d %d\n", roctxMarkA != NULL, shmem_init != NULL);
    const char *const names[] = {"roctxRangePushA", "shmem_init", "shmem_init_thread", "start_pes"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        int is_found = dlsym(RTLD_DEFAULT, names[i]) != NULL;
        printf("%s: %d %d\n", names[i], is_found, dlerror() != NULL);
    }
}

static void ask_first(void)
{
    int flag;
    MPI_Initialized(&flag);
}

static void notice_child(int number)
{
    _exit(number);
}

int main(int argc, char **argv)
{
    printf("flags at the start %d\n", fetestexcept(FE_ALL_EXCEPT));
    setlocale(LC_ALL, "");
    umask(027);
    look_for_libraries();
    keep_state_over(ask_first);
    MPI_Init(&argc, &argv);
    print_process();
    keep_state_over(call_mpi);
    (void)dlopen("./absent.so", RTLD_NOW);
    const char *fetched = dlerror();
    MPI_Barrier(MPI_COMM_WORLD);
    printf("%s; ", fetched);
    printf("then %d\n", dlerror() != NULL);
    change_signals();
    print_process();
    if (argc > 1) {
        fflush(stdout);
        raise(SIGTERM);
    }
    MPI_Finalize();
    print_signals();
    signal(SIGCHLD, notice_child);
    return 0;
}
