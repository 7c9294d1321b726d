/* A fork handler that is older than the tracer's writes a file in the child, as libomp's does. */
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static void write_byte(const char *name)
{
    int file = open(name, O_CREAT | O_WRONLY, 0600);
    if (write(file, "x", 1) != 1)
        _exit(1);
    close(file);
}

static void in_child(void)
{
    alarm(20);
    write_byte("child");
}

int main(int argc, char **argv)
{
    int status = 1;
    pthread_atfork(NULL, NULL, in_child);
    MPI_Init(&argc, &argv);
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    waitpid(child, &status, 0);
    write_byte("parent");
    MPI_Finalize();
    return status != 0;
}
