/* A legal program whose blocks come and go unseen. With an argument it runs past a block. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*,*-parameter-name) */
void *__libc_malloc(size_t size);
void __libc_free(void *block);

#if defined(OWN_MALLOC)
void *malloc(size_t size)
{
    return __libc_malloc(size);
}

void free(void *block)
{
    __libc_free(block);
}
#elif defined(LIKE_JEMALLOC)
void sdallocx(void *block, size_t size, int flags)
{
    (void)size, (void)flags;
    __libc_free(block);
}
#define malloc(size) __libc_malloc(size)
#define free(block) sdallocx(block, 0, 0)
#endif
/* NOLINTEND(*-reserved-identifier,cert-dcl*,*-parameter-name) */

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    for (int size = 80; size < 800; size += 16) {
        free(aligned_alloc(16, size));
        char *block = malloc(size + 8);
        memset(block, 0, size + 8);
        MPI_Bcast(block, size + 8 + (argc > 1), MPI_BYTE, 0, MPI_COMM_SELF);
        free(block);
    }
    return MPI_Finalize();
}
