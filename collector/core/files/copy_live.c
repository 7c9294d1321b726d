/* veritrace-copy-live LIVE-FILE COPY
 *
 * Where the trace's folder cannot be mapped, a node's live file is in a temporary folder, which
 * other nodes do not see and a scheduler may wipe. This program keeps a copy of it beside the
 * trace up to date, in case that it is killed with the ranks, and completes that once they have
 * died.
 *
 * Each rank holds a shared lock on the file for as long as it lives. Ranks that end normally remove
 * the file and its copy. */
#include "stf/encoder.h"
#include "stf/live_file.h"
#include "util/array.h"
#include "util/clock.h"
#include "util/map.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define SHORTEST_PAUSE 0.01

/* A longer pause keeps the copying to these shares of a core and of the file system's time. */
enum {
    PAUSE_PER_CPU_TIME = 100,
    PAUSE_PER_WALL_TIME = 10
};

/* The header of a live block, as last seen and as it is in the copy. */
struct block {
    off_t offset;
    struct stf_live_header seen, copied;
};

static int live, out;
static VT_ARRAY(struct block) blocks;
static struct vt_map positions; /* by offset, 1 + that in `blocks` */
static VT_ARRAY(char) columns;

/* A launcher waits until the pipes of its ranks are closed. */
static void close_inherited(void)
{
    DIR *list = opendir("/proc/self/fd");
    if (list == NULL)
        exit(EXIT_FAILURE);
    for (const struct dirent *entry; (entry = readdir(list)) != NULL;) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && descriptor != dirfd(list))
            close(descriptor);
    }
    closedir(list);
}

static bool read_header(off_t offset, struct stf_live_header *header)
{
    return pread(live, header, sizeof *header, offset) == sizeof *header;
}

static bool write_header(struct block *block, const struct stf_live_header *header)
{
    if (pwrite(out, header, sizeof *header, block->offset) != sizeof *header)
        return false;
    block->copied = *header;
    return true;
}

/* Until its owner has begun a block, it is all zeros. */
static bool look_at_blocks(void)
{
    struct stf_live_header header;
    for (off_t at = 0; read_header(at, &header); at += (off_t)stf_live_size(&header)) {
        if (memcmp(header.magic, STF_LIVE_MAGIC, sizeof header.magic) != 0) {
            header.capacity = 0;
            continue;
        }
        if (vt_map_find(&positions, (uint64_t)at) == NULL &&
            !(VT_ARRAY_PUSH(&blocks, (struct block){.offset = at}) &&
              vt_map_put_number(&positions, (uint64_t)at, blocks.count)))
            return false;
        blocks.items[vt_map_get_number(&positions, (uint64_t)at) - 1].seen = header;
    }
    return true;
}

/* Whether the block has only grown, so that its later columns fit the earlier header too. */
static bool continues(const struct stf_live_header *earlier, const struct stf_live_header *later)
{
    return memcmp(earlier, later, offsetof(struct stf_live_header, length)) == 0 &&
           earlier->length <= later->length;
}

/* Its rank may be writing, so the columns are read after the header. The copy is sound after each
 * write, since a header never counts records that are not there yet. */
static bool copy_block(struct block *block)
{
    if (memcmp((const char *)&block->seen, (const char *)&block->copied, sizeof block->seen) == 0)
        return true;
    size_t size = stf_live_size(&block->seen) - STF_LIVE_HEADER_SIZE;
    off_t start = block->offset + STF_LIVE_HEADER_SIZE;
    struct stf_live_header after;
    if (!VT_ARRAY_RESERVE(&columns, size) ||
        pread(live, columns.items, size, start) != (ssize_t)size ||
        !read_header(block->offset, &after) || !continues(&block->seen, &after))
        return false;
    after.length = after.poll_count = after.polling = 0;
    return (continues(&block->copied, &block->seen) || write_header(block, &after)) &&
           pwrite(out, columns.items, size, start) == (ssize_t)size &&
           write_header(block, &block->seen);
}

/* Only the last copy may take the room that the program might need. */
static bool grow_copy(bool is_last)
{
    static off_t size;
    struct stat status;
    struct statvfs room;
    if (fstat(live, &status) != 0 || status.st_size <= size)
        return true;
    bool is_tight = !is_last && fstatvfs(out, &room) == 0 && room.f_blocks > 0 &&
                    room.f_bavail * room.f_frsize / 4 <= (uint64_t)status.st_size;
    if (is_tight || ftruncate(out, status.st_size) != 0)
        return false;
    size = status.st_size;
    return true;
}

/* Definitions are read after the events that refer to them, and written before. Returns whether the
 * copy has all that was seen. */
static bool copy_changes(bool is_last)
{
    if (!look_at_blocks() || !grow_copy(is_last))
        return false;
    bool whole = true;
    for (struct block *block = blocks.items; block < blocks.items + blocks.count; block++) {
        if (block->seen.stream == STF_DEFINITIONS_STREAM)
            whole &= read_header(block->offset, &block->seen) && copy_block(block);
    }
    for (struct block *block = blocks.items; block < blocks.items + blocks.count; block++)
        whole &= copy_block(block);
    return whole;
}

/* Returns false if all ranks have ended before the time is up. */
static bool pause_until(double time)
{
    do {
        if (flock(live, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            return false;
        usleep((useconds_t)(SHORTEST_PAUSE * 1e6));
    } while (vt_clock_seconds() < time);
    return true;
}

static double cpu_seconds(void)
{
    return (double)vt_clock_ns(CLOCK_PROCESS_CPUTIME_ID) * 1e-9;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: veritrace-copy-live LIVE-FILE COPY (traced jobs start this themselves)\n",
              stderr);
        return 2;
    }
    close_inherited();
    live = open(argv[1], O_RDONLY | O_NOFOLLOW);
    out = open(argv[2], O_WRONLY | O_NOFOLLOW);
    if (live < 0 || out < 0)
        return EXIT_FAILURE;
    double next;
    do {
        double start = vt_clock_seconds();
        double cpu_start = cpu_seconds();
        copy_changes(false);
        next = start + MAX(PAUSE_PER_WALL_TIME * (vt_clock_seconds() - start),
                           PAUSE_PER_CPU_TIME * (cpu_seconds() - cpu_start));
    } while (pause_until(next));

    bool is_closed = stf_live_file_is_closed(live);
    if (is_closed)
        unlink(argv[2]);
    else if (!copy_changes(true) || close(out) != 0)
        return EXIT_FAILURE;
    struct stat status;
    if (fstat(live, &status) == 0 && status.st_nlink > 0)
        unlink(argv[1]);
    return EXIT_SUCCESS;
}
