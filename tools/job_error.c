/* The ranks have no MPI yet, so they meet at a lock on one byte of /dev/null, chosen by the text of
 * the error. Rank 0 always speaks. Another rank speaks only if nobody on its node does, so an error
 * of its own, such as a program that one node lacks, is not lost. */
#include "tools/job_error.h"

#include "util/compiler.h"
#include "util/hash.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    POLL_US = 20000,
    SPEAKER_POLLS = 40,
    LISTENER_POLLS = 200
};

/* The rank that a launcher gave this process, or -1. */
static long launcher_rank(void)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK",
                                        "PALS_RANKID", "SLURM_PROCID"};
    for (size_t i = 0; i < VT_COUNT_OF(names); i++) {
        const char *value = getenv(names[i]);
        if (value)
            return strtol(value, NULL, 10);
    }
    return -1;
}

static bool is_held(int fd, struct flock lock)
{
    return fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static bool wait_for_speaker(int fd, struct flock lock)
{
    for (int i = 0; i < LISTENER_POLLS && !is_held(fd, lock); i++)
        usleep(POLL_US);
    return is_held(fd, lock) || (fcntl(fd, F_SETLK, &lock) != 0 && is_held(fd, lock));
}

void job_error_print(const char *line)
{
    long rank = launcher_rank();
    int fd = rank < 0 ? -1 : open("/dev/null", O_RDWR | O_CLOEXEC);
    struct flock lock = {
        .l_type = F_WRLCK, .l_start = (off_t)(vt_hash_text(0, line) >> 33), .l_len = 1};
    if (rank <= 0 || !wait_for_speaker(fd, lock)) {
        fprintf(stderr, "%s\n", line);
        fcntl(fd, F_SETLK, &lock);
    }
    if (fd >= 0) {
        usleep(SPEAKER_POLLS * POLL_US); /* a launcher may kill all ranks when the first exits */
        close(fd);
    }
}
