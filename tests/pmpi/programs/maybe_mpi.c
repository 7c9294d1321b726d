/* Works with and without MPI, as some libraries do, by weak references. Not linked with MPI. */
#include <stdio.h>

int MPI_Initialized(int *flag) __attribute__((weak));

int main(void)
{
    int running = 0;
    if (MPI_Initialized != NULL)
        MPI_Initialized(&running);
    printf("running %d\n", running);
    return 0;
}
