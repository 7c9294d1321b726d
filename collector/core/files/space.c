#include "collector/core/files/space.h"

#include "config/config.h"
#include "stf/format.h"
#include "util/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define MEGABYTE (INT64_C(1) << 20)
#define LEAST_RESERVE (64 * MEGABYTE)
#define MOST_RESERVE (10240 * MEGABYTE)

enum {
    LEAST_RESERVE_SHARE = 8, /* of a file system too small for LEAST_RESERVE */
    LOOKS_PER_SECOND = 1000, /* by all ranks together, while there is room */
    SEARCH_SIZE = 1 << 16
};

static bool is_set(void)
{
    return vt_config_is_set("LOGFILE-MIN-FREE");
}

static int64_t reserve_for(int64_t trace_size, int64_t capacity)
{
    if (is_set())
        return vt_config()->logfile_min_free;
    return MAX(MIN(capacity / LEAST_RESERVE_SHARE, LEAST_RESERVE), MIN(trace_size, MOST_RESERVE));
}

static int64_t bytes_of(uint64_t blocks, uint64_t block_size)
{
    int64_t bytes = 0;
    return __builtin_mul_overflow(blocks, block_size, &bytes) ? INT64_MAX : bytes;
}

/* Ranks know nothing of each other's writes, so each takes the others to write as much as it does,
 * and no more than a part of its share before it looks again. */
bool vt_space_take(struct vt_space *space, int descriptor, size_t size, int world_size)
{
    int64_t wanted = (int64_t)size;
    double now = vt_clock_seconds();
    struct statvfs room;
    if (wanted > space->allowance || now > space->deadline) {
        int64_t spare = INT64_MAX;
        if (fstatvfs(descriptor, &room) == 0 && room.f_blocks > 0) {
            int64_t reserve =
                reserve_for(bytes_of((uint64_t)(space->taken + wanted), (uint64_t)world_size),
                            bytes_of(room.f_blocks, room.f_frsize));
            spare = reserve > 0 ? bytes_of(room.f_bavail, room.f_frsize) - reserve : spare;
        }
        space->allowance = 0;
        if (spare < wanted) {
            errno = VT_SPACE_RESERVED;
            return false;
        }
        space->allowance = wanted + (spare - wanted) / 4 / world_size;
        space->deadline = now + (double)world_size / LOOKS_PER_SECOND;
    }
    space->allowance -= wanted;
    space->taken += wanted;
    return true;
}

static off_t next_chunk(int descriptor, off_t from, uint8_t *bytes)
{
    const ssize_t step = SEARCH_SIZE - STF_CHUNK_HEADER_SIZE;
    for (ssize_t got; (got = pread(descriptor, bytes, SEARCH_SIZE, from)) > 0; from += step) {
        struct stf_chunk_header header;
        for (ssize_t at = 0; at < MIN(got, step); at++) {
            if (stf_chunk_header_decode(bytes + at, (size_t)(got - at), &header) == STF_OK)
                return from + at;
        }
    }
    return -1;
}

off_t vt_space_cut_point(int descriptor)
{
    struct stat status;
    int64_t most = is_set() ? vt_config()->logfile_min_free : MOST_RESERVE;
    uint8_t *bytes = most > 0 && fstat(descriptor, &status) == 0 ? malloc(SEARCH_SIZE) : NULL;
    if (bytes == NULL)
        return -1;
    off_t point = next_chunk(descriptor, status.st_size - MIN(status.st_size / 2, most), bytes);
    free(bytes);
    return point;
}

const char *vt_space_error_text(int error)
{
    if (error == VT_SPACE_RESERVED)
        return "No space left on device but what LOGFILE-MIN-FREE keeps for the program";
    if (error == VT_SPACE_GIVEN_BACK)
        return "Disk quota exceeded, so its later part was removed to make room for the program "
               "(LOGFILE-MIN-FREE)";
    return strerror(error);
}
