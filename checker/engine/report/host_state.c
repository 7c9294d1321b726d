#include "checker/engine/report/host_state.h"
#include "util/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SLOTS = 1021,
    NAME_SIZE = 48
};

struct host_state {
    _Atomic unsigned notices;
    _Atomic uint64_t fingerprints[SLOTS];
};

static struct host_state private_state;
static struct host_state *host_state = &private_state;

/* The bytes of the file that serve as locks. The kernel drops those of a process that is gone. */
enum lock {
    ALIVE, /* each process holds a read lock */
    SAVING
};

static int shared_file = -1;
static struct stat shared_identity;

static bool has_file(void)
{
    return vt_descriptor_is_on(shared_file, &shared_identity);
}

static void set_lock(enum lock lock, short type)
{
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = lock, .l_len = 1};
    while (fcntl(shared_file, F_SETLKW, &range) != 0 && errno == EINTR)
        continue;
}

static const char *name_of(uint64_t job, char name[NAME_SIZE])
{
    snprintf(name, NAME_SIZE, "/veritrace-%016" PRIx64, job);
    return name;
}

void checker_host_state_open(uint64_t job)
{
    char name[NAME_SIZE];
    int descriptor =
        vt_descriptor_set_aside(shm_open(name_of(job, name), O_RDWR | O_CREAT, S_IRUSR | S_IWUSR));
    if (descriptor < 0)
        return;
    void *memory = MAP_FAILED;
    if (posix_fallocate(descriptor, 0, sizeof *host_state) == 0)
        memory = mmap(NULL, sizeof *host_state, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (memory != MAP_FAILED)
        host_state = memory;
    shared_file = descriptor;
    fstat(shared_file, &shared_identity);
    set_lock(ALIVE, F_RDLCK);
}

void checker_host_state_remove_name(uint64_t job)
{
    char name[NAME_SIZE];
    shm_unlink(name_of(job, name));
}

bool checker_host_state_claim(uint64_t fingerprint)
{
    for (uint64_t probe = 0; probe < SLOTS; probe++) {
        uint64_t held = 0;
        if (atomic_compare_exchange_strong(&host_state->fingerprints[(fingerprint + probe) % SLOTS],
                                           &held, fingerprint))
            return true;
        if (held == fingerprint)
            return false;
    }
    return true;
}

bool checker_host_state_post(enum checker_notice notice)
{
    return (atomic_fetch_or(&host_state->notices, notice) & notice) == 0;
}

bool checker_host_state_shows(enum checker_notice notice)
{
    return (host_state->notices & notice) != 0;
}

void checker_host_state_await_others(void)
{
    if (!has_file())
        return;
    set_lock(ALIVE, F_UNLCK);
    set_lock(ALIVE, F_WRLCK);
    set_lock(ALIVE, F_UNLCK);
}

int checker_host_state_lock(void)
{
    if (!has_file())
        return -1;
    set_lock(SAVING, F_WRLCK);
    return shared_file;
}

void checker_host_state_unlock(void)
{
    if (has_file())
        set_lock(SAVING, F_UNLCK);
}

off_t checker_host_state_size(void)
{
    return sizeof *host_state;
}
