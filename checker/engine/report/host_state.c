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

struct board {
    _Atomic unsigned notices;
    _Atomic uint64_t fingerprints[SLOTS];
};

static struct board private_board;
static struct board *board = &private_board;

/* The bytes of the file that serve as locks. The kernel drops those of a process that is gone. */
enum lock {
    ALIVE, /* each process holds a read lock */
    SAVING
};

static int board_file = -1;
static struct stat board_identity;

/* The program may have closed the descriptor, and reused its number. */
static bool has_file(void)
{
    struct stat now;
    return fstat(board_file, &now) == 0 && now.st_dev == board_identity.st_dev &&
           now.st_ino == board_identity.st_ino;
}

static void set_lock(enum lock lock, short type)
{
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = lock, .l_len = 1};
    while (fcntl(board_file, F_SETLKW, &range) != 0 && errno == EINTR)
        continue;
}

static const char *name_of(uint64_t job, char name[NAME_SIZE])
{
    snprintf(name, NAME_SIZE, "/veritrace-%016" PRIx64, job);
    return name;
}

void checker_board_open(uint64_t job)
{
    char name[NAME_SIZE];
    int descriptor =
        vt_descriptor_set_aside(shm_open(name_of(job, name), O_RDWR | O_CREAT, S_IRUSR | S_IWUSR));
    if (descriptor < 0)
        return;
    void *memory = MAP_FAILED;
    if (posix_fallocate(descriptor, 0, sizeof *board) == 0)
        memory = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (memory != MAP_FAILED)
        board = memory;
    board_file = descriptor;
    fstat(board_file, &board_identity);
    set_lock(ALIVE, F_RDLCK);
}

void checker_board_remove_name(uint64_t job)
{
    char name[NAME_SIZE];
    shm_unlink(name_of(job, name));
}

bool checker_board_claim(uint64_t fingerprint)
{
    for (uint64_t probe = 0; probe < SLOTS; probe++) {
        uint64_t held = 0;
        if (atomic_compare_exchange_strong(&board->fingerprints[(fingerprint + probe) % SLOTS],
                                           &held, fingerprint))
            return true;
        if (held == fingerprint)
            return false;
    }
    return true;
}

bool checker_board_post(enum checker_notice notice)
{
    return (atomic_fetch_or(&board->notices, notice) & notice) == 0;
}

bool checker_board_shows(enum checker_notice notice)
{
    return (board->notices & notice) != 0;
}

void checker_board_await_others(void)
{
    if (!has_file())
        return;
    set_lock(ALIVE, F_UNLCK);
    set_lock(ALIVE, F_WRLCK);
    set_lock(ALIVE, F_UNLCK);
}

int checker_board_lock(void)
{
    if (!has_file())
        return -1;
    set_lock(SAVING, F_WRLCK);
    return board_file;
}

void checker_board_unlock(void)
{
    if (has_file())
        set_lock(SAVING, F_UNLCK);
}

off_t checker_board_size(void)
{
    return sizeof *board;
}
