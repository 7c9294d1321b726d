#include "collector/core/files/data_file.h"

#include "collector/core/files/ascii.h"
#include "collector/core/files/file.h"
#include "collector/core/files/index_file.h"
#include "collector/core/files/space.h"
#include "config/config.h"
#include "stf/block_index.h"
#include "util/array.h"
#include "util/descriptors.h"
#include "util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

static struct {
    struct vt_trace_plan plan; /* its path is empty until the file is opened */
    uint32_t rank;
    char path[PATH_MAX];
    int descriptor;
    struct stat identity;
    off_t end; /* of what this process appended last */
    struct vt_space space;
    bool has_given_back;
    struct stf_block_index block_index;
    bool is_first_writer; /* of those that share a file other than the index */
} file;

/* Chunks from before the trace had a name, one after another. */
static VT_ARRAY(uint8_t) early;

static int open_descriptor(bool is_new)
{
    const int flags = O_RDWR | O_APPEND | O_CLOEXEC;
    /* With LOGFILE-OVERWRITE, ranks that cannot agree on a fresh run id may meet their own file of
     * an earlier run. */
    bool truncates = file.plan.layout == VT_FILE_PER_RANK && vt_config()->logfile_overwrite;
    if (file.plan.layout == VT_SINGLE_FILE)
        file.descriptor = vt_index_open(&file.plan, O_APPEND);
    else if (is_new)
        file.descriptor = open(file.path, flags | O_CREAT | (truncates ? O_TRUNC : 0), DEFFILEMODE);
    else
        file.descriptor =
            vt_index_open_component(&file.plan, file.path, file.identity.st_ino, flags);
    file.descriptor = vt_descriptor_set_aside(file.descriptor);
    return file.descriptor >= 0 && fstat(file.descriptor, &file.identity) == 0 ? 0 : errno;
}

/* Sets bits of the index's state, and returns those that were set before. */
static uint8_t mark_index(uint8_t bits)
{
    uint8_t state = 0;
    int index = vt_index_open(&file.plan, 0);
    if (index < 0)
        return 0;
    vt_file_lock(index, VT_LOCK_STATE, true);
    if (pread(index, &state, 1, STF_INDEX_STATE_OFFSET) == 1 && (state | bits) != state &&
        lseek(index, STF_INDEX_STATE_OFFSET, SEEK_SET) >= 0)
        vt_file_append(index, &(uint8_t){state | bits}, 1);
    close(index);
    return state;
}

/* Another process that shares the file has given back, so this one must not take the room. Where
 * the cut is beyond this one's last block, only the sticky bit shows it, which means nothing else
 * on a plain file and costs no further system call to see. */
static bool was_given_back(const struct stat *status)
{
    return (status->st_size < file.end || status->st_mode & S_ISVTX) &&
           mark_index(0) & STF_STATE_INCOMPLETE;
}

/* Copies the file to `kept` and cuts it at `point`. It works from the end, so that the program has
 * room again at once. False if the copy is not whole; the cut is then left to the caller. */
static bool move_to(int kept, off_t point)
{
    enum {
        PIECE = 1 << 20
    };
    struct stat status;
    struct vt_space space = {0};
    char *piece = malloc(PIECE);
    bool whole = piece != NULL && fstat(file.descriptor, &status) == 0 &&
                 vt_space_take(&space, kept, (size_t)status.st_size, 1);
    for (off_t end = whole ? status.st_size : 0, start; whole && end > 0; end = start) {
        start = MAX(end - PIECE, end > point ? point : 0);
        size_t size = (size_t)(end - start);
        whole = pread(file.descriptor, piece, size, start) == (ssize_t)size &&
                lseek(kept, start, SEEK_SET) == start && vt_file_append(kept, piece, size) &&
                (start < point || ftruncate(file.descriptor, start) == 0);
    }
    free(piece);
    return whole;
}

/* False if the file was not cut. Of the processes that share it, the one that creates the copy
 * cuts. */
static bool cut(off_t point)
{
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX];
    char run[16] = ""; /* the other files have it in their names */
    if (file.plan.layout == VT_SINGLE_FILE)
        snprintf(run, sizeof run, ".%08x", (uint32_t)file.plan.run);
    snprintf(path, sizeof path, "%s/%s%s", folder && *folder == '/' ? folder : "/tmp",
             basename(file.path), run);
    int kept = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (kept < 0 && errno == EEXIST)
        return true;
    bool is_moved = kept >= 0 && move_to(kept, point);
    if (kept >= 0 && (close(kept) != 0 || !is_moved))
        unlink(path);
    else if (is_moved)
        vt_log_info(
            "this node keeps all that was written as %s; once there is room, copy it over %s", path,
            file.path);
    return is_moved || ftruncate(file.descriptor, point) == 0;
}

static int give_back(void)
{
    struct stat status;
    off_t point = vt_space_cut_point(file.descriptor);
    mark_index(STF_STATE_INCOMPLETE);
    if (fstat(file.descriptor, &status) != 0)
        return EDQUOT;
    file.has_given_back = was_given_back(&status);
    if (!file.has_given_back && point >= 0) {
        fchmod(file.descriptor, (status.st_mode & ALLPERMS) | S_ISVTX);
        file.has_given_back = cut(point);
    }
    return file.has_given_back ? VT_SPACE_GIVEN_BACK : EDQUOT;
}

static int prepare_append(size_t size)
{
    struct stat status;
    if (fstat(file.descriptor, &status) != 0 || !vt_is_same_file(&status, &file.identity)) {
        int error = open_descriptor(false);
        if (error != 0)
            return error;
    } else if (status.st_nlink == 0) {
        return ENOENT;
    } else if (!file.has_given_back) {
        file.has_given_back = was_given_back(&status);
    }
    if (file.has_given_back)
        return VT_SPACE_GIVEN_BACK;
    return vt_space_take(&file.space, file.descriptor, size, file.plan.world_size) ? 0 : errno;
}

static int append(const uint8_t *frame, size_t size, bool gives_back)
{
    int error = prepare_append(size);
    if (error != 0)
        return error;
    /* O_APPEND alone is enough within a host, but not across the clients of an NFS server. */
    bool across_hosts =
        file.plan.layout == VT_SINGLE_FILE || file.plan.layout == VT_FILE_PER_RANK_RANGE;
    if (across_hosts) {
        vt_file_lock(file.descriptor, VT_LOCK_APPEND, true);
        struct stat status; /* whoever had the lock may have cut the file */
        file.has_given_back = fstat(file.descriptor, &status) == 0 && was_given_back(&status);
    }
    if (file.has_given_back)
        error = VT_SPACE_GIVEN_BACK;
    else if (!vt_file_append(file.descriptor, frame, size))
        error = errno;
    if (error == 0)
        file.end = lseek(file.descriptor, 0, SEEK_CUR);
    else if (error == EDQUOT && gives_back)
        error = give_back();
    if (across_hosts)
        vt_file_unlock(file.descriptor, VT_LOCK_APPEND);
    return error;
}

static int append_block_index(bool gives_back)
{
    size_t size = stf_block_index_finish(&file.block_index);
    return size > 0 ? append(file.block_index.frame, size, gives_back) : 0;
}

static int append_block(const uint8_t *frame, size_t size)
{
    int error = stf_block_index_is_full(&file.block_index) ? append_block_index(true) : 0;
    if (error == 0 && (error = append(frame, size, true)) == 0)
        stf_block_index_add(&file.block_index, (uint64_t)file.end - size, frame);
    return error;
}

bool vt_data_file_conclude(void)
{
    int error = append_block_index(false);
    if (error == 0 || error == VT_SPACE_RESERVED)
        return true;
    static char message[PATH_MAX + 256];
    snprintf(message, sizeof message,
             "cannot write the last block index of %s: %s; no events are "
             "lost by that",
             file.path, vt_space_error_text(error));
    vt_data_file_warn(false, message);
    return false;
}

uint32_t vt_data_file_unlisted(void)
{
    return file.block_index.count;
}

/* Returns the size of the chunk. */
static size_t stamp(uint8_t *chunk)
{
    struct stf_chunk_header header;
    stf_chunk_header_decode(chunk, STF_CHUNK_HEADER_SIZE, &header);
    header.id.run = file.plan.run;
    header.id.rank = file.rank;
    stf_chunk_header_encode(&header, chunk);
    return STF_CHUNK_HEADER_SIZE + stf_total_size(header.stored_size);
}

static int keep_in_memory(const uint8_t *chunk, size_t size)
{
    const struct vt_config *config = vt_config();
    bool over_limit =
        config->mem_maxblocks > 0 &&
        (double)early.count > (double)config->mem_maxblocks * (double)config->mem_blocksize;
    if (over_limit || !VT_ARRAY_RESERVE(&early, early.count + size))
        return ENOMEM;
    memcpy(early.items + early.count, chunk, size);
    early.count += size;
    return 0;
}

bool vt_data_file_write(uint8_t *chunk, size_t size)
{
    bool is_open = file.plan.path[0] != '\0';
    if (is_open && memcmp(chunk, STF_CHUNK_MAGIC, sizeof STF_CHUNK_MAGIC - 1) == 0)
        stamp(chunk);
    errno = is_open ? append_block(chunk, size) : keep_in_memory(chunk, size);
    return errno == 0;
}

void vt_data_file_write_when_dying(const uint8_t *live_block, size_t size)
{
    append(live_block, size, false);
}

static bool choose_path(struct vt_node_position position, int rank)
{
    const struct vt_trace_plan *plan = &file.plan;
    if (plan->layout == VT_SINGLE_FILE) {
        memcpy(file.path, plan->path, sizeof file.path);
        return true;
    }
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    host[strcspn(host, "/")] = '\0';
    int place = plan->layout == VT_FILE_PER_HOST ? position.place : rank;
    int number = plan->ranks_per_file > 0 ? place / plan->ranks_per_file : 0;
    file.is_first_writer = place == number * plan->ranks_per_file;
    return vt_plan_file_name(plan, NULL, plan->layout == VT_FILE_PER_HOST ? host : "ranks", number,
                             file.path);
}

bool vt_data_file_open(const struct vt_trace_plan *plan, struct vt_node_position position, int rank)
{
    file.plan = *plan;
    file.rank = (uint32_t)rank;
    vt_file_make_folder(plan->path);
    int error = choose_path(position, rank) ? open_descriptor(true) : ENAMETOOLONG;
    for (size_t at = 0, size = 0; error == 0 && at < early.count; at += size) {
        size = stamp(early.items + at);
        error = append_block(early.items + at, size);
    }
    free(early.items);
    early = (__typeof__(early)){0};
    if (error != 0) {
        static char message[PATH_MAX + 256];
        snprintf(message, sizeof message,
                 "cannot write %s: %s; the job runs on, and the trace is incomplete", file.path,
                 vt_space_error_text(error));
        vt_data_file_warn(true, message);
    } else if (vt_config()->verbose >= 3) {
        vt_log_info("process %d writes its events to %s", (int)getpid(), file.path);
    }
    return error == 0;
}

/* NFS does so whenever a descriptor is closed, and a local disk is spared an fsync(). */
void vt_data_file_send(void)
{
    if (vt_descriptor_is_on(file.descriptor, &file.identity))
        close(fcntl(file.descriptor, F_DUPFD_CLOEXEC, VT_HIGH_DESCRIPTOR));
}

const char *vt_data_file_path(void)
{
    return file.plan.path[0] ? file.path : "the events before MPI_Init";
}

void vt_data_file_close(void)
{
    if (vt_descriptor_is_on(file.descriptor, &file.identity))
        close(file.descriptor);
    file.descriptor = -1;
}

/* The file may have been created after the index was renamed, or by a rank that planned alone and
 * did not learn that the index took another name. */
static void follow_index(void)
{
    char *name = vt_index_renamed_component(&file.plan, file.path);
    if (name != NULL && access(name, F_OK) != 0)
        rename(file.path, name);
    free(name);
}

void vt_data_file_finish(void)
{
    vt_data_file_close();
    if (file.is_first_writer)
        follow_index();
    if (file.plan.ascii)
        vt_ascii_finish(&file.plan, (int)file.rank);
}

void vt_data_file_warn(bool incomplete, const char *message)
{
    static bool warned;
    uint8_t state = mark_index(STF_STATE_WARNED | (incomplete ? STF_STATE_INCOMPLETE : 0));
    if (!warned && !(state & STF_STATE_WARNED))
        vt_log_warn("%s", message);
    warned = true;
}
