#include "collector/core/files/live_file.h"

#include "collector/core/files/data_file.h"
#include "collector/core/files/file.h"
#include "collector/core/files/index_file.h"
#include "collector/core/files/space.h"
#include "collector/core/files/subprocess.h"
#include "config/config.h"
#include "stf/encoder.h"
#include "stf/live_file.h"
#include "util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct vt_trace_plan trace;
static char path[PATH_MAX];
static ino_t inode;
static off_t used; /* the end of this process's last block */
static int creation_error;
static uint32_t node, answered;

/* Where the trace's folder cannot be mapped, `path` is in a temporary one; see copy_live.c. */
static struct {
    char *path; /* beside the trace, or NULL */
    bool is_ours_to_start;
} copy;

static struct mapping {
    char *start;
    size_t size;
    off_t end; /* in the file */
    atomic_bool lost;
    bool is_borrowed; /* the start of the file, whoever's block that is */
    struct mapping *next;
} * _Atomic mappings;
static atomic_bool any_lost;

/* A folder that is not the trace's may be one that others can write, so a file that is there must
 * be ours. */
static bool is_ours(int file, bool is_elsewhere)
{
    struct stat status = {0};
    bool known = fstat(file, &status) == 0;
    inode = status.st_ino;
    return known && (!is_elsewhere || (S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
                                       status.st_nlink == 1));
}

static void *map_a_page(int file)
{
    return mmap(NULL, (size_t)getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

/* ENODEV if the file was created, but cannot be mapped. */
static int create_in(const char *folder, struct vt_node_position position)
{
    char group[32] = "live";
    if (vt_config()->flush_pid)
        snprintf(group, sizeof group, "%d.live", position.first_pid);
    if (!vt_plan_file_name(&trace, folder, group, position.first_rank, path))
        return ENAMETOOLONG;
    vt_file_make_folder(path);
    /* An earlier run may have had the same id. */
    if (trace.layout == VT_FILE_PER_RANK && vt_config()->logfile_overwrite)
        unlink(path);
    int file = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, DEFFILEMODE);
    if (file < 0)
        return errno;
    int error = is_ours(file, folder != NULL) ? 0 : EEXIST;
    void *page = error == 0 ? map_a_page(file) : NULL;
    if (page == MAP_FAILED)
        error = ENODEV;
    else if (page != NULL)
        munmap(page, (size_t)getpagesize());
    close(file);
    return error;
}

/* The page that stays mapped keeps the lock until this process ends, even if the program closes all
 * descriptors. */
static bool create_temporary(const char *folder, struct vt_node_position position)
{
    if (folder == NULL || folder[0] != '/' ||
        snprintf(path, sizeof path, "%s/veritrace.%08x.%d.live.%d", folder, (uint32_t)trace.run,
                 position.first_pid, position.first_rank) >= (int)sizeof path)
        return false;
    const int flags = O_RDWR | O_NOFOLLOW | O_CLOEXEC;
    int file = open(path, flags | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    bool is_new = file >= 0;
    if (!is_new && (file = open(path, flags)) < 0)
        return false;
    void *page = is_ours(file, true) ? map_a_page(file) : MAP_FAILED;
    if (page != MAP_FAILED) {
        madvise(page, (size_t)getpagesize(), MADV_DONTFORK);
        copy.is_ours_to_start = flock(file, LOCK_SH) == 0 && is_new;
    } else if (is_new) {
        unlink(path);
    }
    close(file);
    return page != MAP_FAILED;
}

static int move_to_temporary_folder(struct vt_node_position position, int rank)
{
    const char *const folders[] = {getenv("TMPDIR"), "/tmp", "/dev/shm"};
    char *beside = strdup(path);
    if (beside == NULL)
        return ENOMEM;
    size_t tried = 0;
    while (tried < VT_COUNT_OF(folders) && !create_temporary(folders[tried], position))
        tried++;
    if (tried == VT_COUNT_OF(folders)) {
        unlink(beside);
        snprintf(path, sizeof path, "%s", beside);
        free(beside);
        return ENODEV;
    }
    copy.path = beside;
    if (rank == 0 && vt_config()->verbose >= 2)
        vt_log_info("the trace's folder cannot be mapped, so the newest events are in %s", path);
    return 0;
}

bool vt_live_file_create(const struct vt_trace_plan *plan, struct vt_node_position position,
                         int rank)
{
    trace = *plan;
    node = (uint32_t)position.first_rank;
    const char *prefix = vt_config()->flush_prefix;
    if (prefix != NULL) {
        int error = create_in(prefix, position);
        if (error == 0)
            return true;
        if (error == ENODEV)
            unlink(path);
        if (rank == 0)
            vt_log_warn("cannot use FLUSH-PREFIX %s: %s; it is ignored", prefix,
                        error == ENODEV ? "its files cannot be mapped" : strerror(error));
    }
    creation_error = create_in(NULL, position);
    if (creation_error == ENODEV)
        creation_error = move_to_temporary_folder(position, rank);
    return copy.path != NULL;
}

void vt_live_file_start_copier(void)
{
    if (!copy.is_ours_to_start)
        return;
    char *program = vt_subprocess_path(VT_PROGRAM_COPY_LIVE);
    if (program == NULL || !vt_subprocess_detach((char *[]){program, path, copy.path, NULL}))
        vt_log_warn("cannot start %s: %s; if the job dies, copy %s to %s", program ? program : "",
                    strerror(errno), path, copy.path);
    free(program);
}

bool vt_live_file_is_temporary(void)
{
    return copy.path != NULL;
}

static int open_file(int flags)
{
    return vt_index_open_component(&trace, path, inode, flags | O_NOFOLLOW | O_CLOEXEC);
}

/* Growing a file that was truncated would turn the lost blocks into zeros, unnoticed. */
static int reserve(int file, size_t size, off_t *offset)
{
    struct stat status;
    if (fstat(file, &status) == 0 && status.st_size < used)
        return ESTALE;
    static struct vt_space space;
    if (!vt_space_take(&space, file, size, trace.world_size) ||
        !vt_file_reserve(file, size, offset))
        return errno;
    /* Only a write that met a full disk leaves part of a page. */
    return *offset % getpagesize() != 0 ? ENOSPC : 0;
}

static struct stf_live_footer *footer_of(void *block)
{
    return (struct stf_live_footer *)((char *)block + STF_LIVE_FOOTER_OFFSET);
}

void *vt_live_file_extend(size_t size)
{
    struct mapping *mapping = malloc(sizeof *mapping);
    if (mapping == NULL)
        return NULL;
    void *memory = MAP_FAILED;
    off_t offset = 0;
    int file = open_file(O_RDWR | O_APPEND);
    int error = file >= 0             ? reserve(file, size, &offset)
                : creation_error != 0 ? creation_error
                                      : errno;
    if (error == 0 &&
        (memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, offset)) == MAP_FAILED)
        error = errno;
    if (file >= 0)
        close(file);
    if (error == 0) {
        used = offset + (off_t)size;
        *mapping = (struct mapping){.start = memory, .size = size, .end = used, .next = mappings};
        mappings = mapping;
        footer_of(memory)->pid = (uint32_t)getpid();
        footer_of(memory)->answered = answered;
        return memory;
    }
    free(mapping);
    static char message[PATH_MAX + 256];
    snprintf(message, sizeof message,
             "cannot reserve %zu bytes in %s: %s; the job runs on, but its trace may be incomplete",
             size, path, vt_space_error_text(error));
    vt_data_file_warn(false, message);
    return NULL;
}

bool vt_live_file_rescue(const void *address)
{
    struct mapping *mapping = mappings;
    while (mapping != NULL && (uintptr_t)address - (uintptr_t)mapping->start >= mapping->size)
        mapping = mapping->next;
    if (mapping == NULL)
        return false;
    size_t size = mapping->size;
    /* UCX patches libc's functions for these with ones that lock, and that drop an argument. */
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    struct stf_live_header *block = (void *)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                                                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
    if (block == MAP_FAILED)
        return false;
    /* The owner finds the columns by this, so it must be there before the memory is. */
    block->capacity = (uint32_t)((size - STF_LIVE_HEADER_SIZE) / STF_HALVES);
    mapping->lost = true;
    any_lost = true;
    return syscall(SYS_mremap, block, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, mapping->start) !=
           -1;
}

void vt_live_file_inspect(void)
{
    struct stat status;
    if (stat(path, &status) != 0 || status.st_ino != inode)
        return;
    for (const struct mapping *mapping = mappings; mapping != NULL; mapping = mapping->next) {
        if (mapping->end > status.st_size && !mapping->lost)
            vt_live_file_rescue(mapping->start);
    }
}

bool vt_live_file_has_lost(const void *block)
{
    if (!any_lost || block == NULL)
        return any_lost;
    const struct mapping *mapping = mappings;
    while (mapping != NULL && mapping->start != block)
        mapping = mapping->next;
    return mapping != NULL && mapping->lost;
}

struct stf_live_footer *vt_live_file_map_first_footer(void)
{
    struct mapping *mapping = mappings != NULL ? malloc(sizeof *mapping) : NULL;
    int file = mapping != NULL ? open_file(O_RDWR) : -1;
    char *page = file >= 0 ? map_a_page(file) : MAP_FAILED;
    if (file >= 0)
        close(file);
    if (page == MAP_FAILED) {
        free(mapping);
        return NULL;
    }
    *mapping = (struct mapping){page, (size_t)getpagesize(), getpagesize(), .is_borrowed = true,
                                .next = mappings};
    mappings = mapping;
    return footer_of(page);
}

void vt_live_file_post_answer(uint32_t id)
{
    answered = id;
    for (const struct mapping *mapping = mappings; mapping != NULL; mapping = mapping->next) {
        if (!mapping->is_borrowed)
            __atomic_store_n(&footer_of(mapping->start)->answered, id, __ATOMIC_RELEASE);
    }
}

int vt_live_file_open_for_reading(void)
{
    return open_file(O_RDONLY);
}

const struct vt_trace_plan *vt_live_file_trace(uint32_t *its_node)
{
    *its_node = node;
    return &trace;
}

const char *vt_live_file_path(void)
{
    return path;
}

static bool remove_name(const char *name)
{
    struct stat status;
    return name != NULL && lstat(name, &status) == 0 && status.st_ino == inode && unlink(name) == 0;
}

static void remove_files(void)
{
    if (remove_name(path) && copy.path == NULL)
        return;
    char *renamed = vt_index_renamed_component(&trace, copy.path ? copy.path : path);
    if (copy.path == NULL) {
        remove_name(renamed);
    } else {
        unlink(copy.path);
        if (renamed != NULL)
            unlink(renamed);
    }
    free(renamed);
}

void vt_live_file_leave(void)
{
    for (const struct mapping *mapping = mappings; mapping != NULL; mapping = mapping->next) {
        if (!mapping->is_borrowed)
            __atomic_store_n(&((struct stf_live_header *)mapping->start)->closed, 1,
                             __ATOMIC_SEQ_CST);
    }
    int file = open_file(O_RDONLY);
    if (file < 0)
        return;
    /* The others learn from its size that it was truncated. */
    if (!any_lost && stf_live_file_is_closed(file))
        remove_files();
    close(file);
}
