/* File I/O of the program, of MPI, of a signal handler and of a forked child. */
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static char buffer[4096];
static int log_file;
static sigjmp_buf landing;
static volatile sig_atomic_t alarms;

static void note(int number)
{
    alarms += write(log_file, "x", 1) == 1;
    if (number == SIGUSR2)
        siglongjmp(landing, 1);
}

static void use_signals(void)
{
    struct sigaction action = {.sa_handler = note, .sa_flags = SA_RESTART};
    struct sigaction old;
    sigaction(SIGALRM, &action, NULL);
    sigaction(SIGALRM, NULL, &old);
    assert(old.sa_handler == note);
    signal(SIGUSR2, note);
    assert(signal(SIGUSR2, note) == note);
    raise(SIGUSR1);
    if (sigsetjmp(landing, 1) == 0)
        raise(SIGUSR2);
    assert(alarms == 2);

    int busy = open("busy", O_WRONLY | O_CREAT, 0600);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    for (int i = 0; i < 20000; i++)
        assert(pwrite(busy, buffer, 1, 0) == 1);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void use_descriptors(void)
{
    int file = open("raw, \"data\"", O_RDWR | O_CREAT, 0600);
    errno = EDOM;
    assert(write(file, buffer, 1000) == 1000 && errno == EDOM);
    assert(pread(file, buffer, sizeof buffer, 900) == 100);
    if (fork() == 0)
        _exit(write(file, buffer, 77) != 77);
    int status;
    assert(wait(&status) > 0 && status == 0);
    close(file);
    assert(write(file, buffer, 1) == -1 && errno == EBADF);
    assert(open("absent", O_RDONLY) == -1 && errno == ENOENT);

    int ends[2];
    assert(pipe(ends) == 0 && write(ends[1], buffer, 5) == 5 && read(ends[0], buffer, 5) == 5);
}

static void use_streams(void)
{
    FILE *stream = fopen("text", "w+");
    fprintf(stream, "%d %.1f\n", 12, 2.5);
    fwrite(buffer, 8, 4, stream);
    rewind(stream);
    assert(fgets(buffer, sizeof buffer, stream) != NULL);
    assert(fread(buffer, 2, 100, stream) == 16);
    fclose(stream);
}

int main(int argc, char **argv)
{
    log_file = open("log", O_WRONLY | O_CREAT, 0600);
    signal(SIGUSR1, note);
    MPI_Init(&argc, &argv);
    use_signals();
    use_descriptors();
    use_streams();
    MPI_File shared;
    MPI_File_open(MPI_COMM_SELF, "by_mpi", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &shared);
    MPI_File_write(shared, buffer, 64, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&shared);
    MPI_Finalize();
    return 0;
}
