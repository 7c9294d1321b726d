#include "checker/engine/transport/host.h"

#include "checker/engine/pool.h"
#include "util/clock.h"
#include "util/hash.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct checker_host checker_host;

static MPI_Comm host = MPI_COMM_NULL;

enum {
    NAME_SIZE = 64
};

static void draw_name(char name[NAME_SIZE])
{
    snprintf(name, NAME_SIZE, "/veritrace-host-%016" PRIx64,
             vt_hash_add((uint64_t)getpid(), (uint64_t)vt_clock_ns(CLOCK_REALTIME)));
}

static int by_value(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

/* The ranks that share memory find each other by signing a list there. MPI_Comm_split_type would
 * gather a list of the whole job in every process. A rank that cannot sign is alone. */
static void find_ranks(MPI_Comm world)
{
    int rank = 0;
    char name[NAME_SIZE] = "";
    PMPI_REAL(Comm_rank)(world, &rank);
    draw_name(name);
    PMPI_REAL(Bcast)(name, sizeof name, MPI_CHAR, 0, world);
    int list = shm_open(name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    bool has_signed = list >= 0 && fcntl(list, F_SETFL, O_APPEND) == 0 &&
                      write(list, &rank, sizeof rank) == sizeof rank;
    PMPI_REAL(Barrier)(world);
    shm_unlink(name);

    size_t size = has_signed ? (size_t)lseek(list, 0, SEEK_END) : sizeof rank;
    int *ranks = checker_host.ranks = checker_insist(size);
    int ready = !has_signed || pread(list, ranks, size, 0) == (ssize_t)size;
    PMPI_REAL(Allreduce)(MPI_IN_PLACE, &ready, 1, MPI_INT, MPI_LAND, world);
    if (!has_signed || !ready) {
        size = sizeof rank;
        ranks[0] = rank;
    }
    if (list >= 0)
        close(list);
    checker_host.size = (int)(size / sizeof rank);
    qsort(ranks, size / sizeof rank, sizeof rank, by_value);
    checker_host.place = checker_host_place_of(rank);
}

int checker_host_place_of(int rank)
{
    const int *found =
        bsearch(&rank, checker_host.ranks, (size_t)checker_host.size, sizeof rank, by_value);
    return found ? (int)(found - checker_host.ranks) : -1;
}

void checker_host_open(MPI_Comm world)
{
    find_ranks(world);
    MPI_Group all, members;
    PMPI_REAL(Comm_group)(world, &all);
    PMPI_REAL(Group_incl)(all, checker_host.size, checker_host.ranks, &members);
    if (PMPI_REAL(Comm_create)(world, members, &host) != MPI_SUCCESS)
        host = MPI_COMM_NULL;
    PMPI_REAL(Group_free)(&members);
    PMPI_REAL(Group_free)(&all);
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
    char name[NAME_SIZE] = "";
    if (leads) {
        draw_name(name);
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
