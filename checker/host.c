#include "checker/host.h"

#include "checker/pool.h"
#include "util/clock.h"
#include "util/hash.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

struct checker_host checker_host;

static MPI_Comm host = MPI_COMM_NULL;

void checker_host_open(MPI_Comm world)
{
    int rank = 0;
    PMPI_REAL(Comm_rank)(world, &rank);
    if (PMPI_REAL(Comm_split_type)(world, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &host) !=
        MPI_SUCCESS) {
        host = MPI_COMM_NULL;
        return;
    }
    PMPI_REAL(Comm_rank)(host, &checker_host.place);
    PMPI_REAL(Comm_size)(host, &checker_host.size);
    checker_host.ranks = checker_insist((size_t)checker_host.size * sizeof(int));
    PMPI_REAL(Allgather)(&rank, 1, MPI_INT, checker_host.ranks, 1, MPI_INT, host);
}

void checker_host_close(void)
{
    if (host != MPI_COMM_NULL)
        PMPI_REAL(Comm_free)(&host);
}

/* The space is reserved, or a full file system would show as SIGBUS. */
static void *map(const char *name, size_t size, bool creates)
{
    int file = shm_open(name, O_RDWR | O_CLOEXEC | (creates ? O_CREAT | O_EXCL : 0), 0600);
    if (file < 0)
        return NULL;
    void *memory = !creates || posix_fallocate(file, 0, (off_t)size) == 0
                       ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                       : MAP_FAILED;
    close(file);
    if (memory == MAP_FAILED && creates)
        shm_unlink(name);
    return memory == MAP_FAILED ? NULL : memory;
}

void *checker_host_share(size_t size)
{
    if (host == MPI_COMM_NULL)
        return NULL;
    bool leads = checker_host.place == 0;
    void *memory = NULL;
    char name[64] = "";
    if (leads) {
        snprintf(name, sizeof name, "/veritrace-host-%016" PRIx64,
                 vt_hash_add((uint64_t)getpid(), (uint64_t)vt_clock_ns(CLOCK_REALTIME)));
        if (!(memory = map(name, size, true)))
            name[0] = '\0';
    }
    PMPI_REAL(Bcast)(name, sizeof name, MPI_CHAR, 0, host);
    if (!leads && name[0])
        memory = map(name, size, false);
    int ready = memory != NULL;
    PMPI_REAL(Allreduce)(MPI_IN_PLACE, &ready, 1, MPI_INT, MPI_LAND, host);
    if (leads && name[0])
        shm_unlink(name);
    if (memory && !ready)
        munmap(memory, size);
    return ready ? memory : NULL;
}
