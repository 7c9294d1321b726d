#include "checker/engine/report/saved.h"

#include "checker/engine/job.h"
#include "checker/engine/options.h"
#include "checker/engine/report/export.h"
#include "checker/engine/report/host_state.h"
#include "checker/engine/transport/host.h"
#include "collector/core/files/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_RANKS_TO_FOLLOW = 256, /* in the report files: each rank's news makes it read all others */
    PATH_SIZE = PATH_MAX + 64
};

/* Comes before packed results. One that has outgrown its room stays behind with size 0. */
struct entry {
    int64_t rank;
    uint64_t room, size;
};

static struct entry own_entry;
static off_t own_offset;
static char folder[PATH_SIZE]; /* or empty */

static bool write_entry(int file, off_t offset, const struct entry *entry, const char *bytes)
{
    return lseek(file, offset, SEEK_SET) == offset && vt_file_append(file, entry, sizeof *entry) &&
           vt_file_append(file, bytes, entry->size);
}

/* Returns where the next entry is, or 0 if there was none. `results` may be NULL. */
static off_t read_entry(int file, off_t offset, struct checker_results *results,
                        struct vt_map *ranks)
{
    struct entry entry;
    if (pread(file, &entry, sizeof entry, offset) != sizeof entry)
        return 0;
    offset += (off_t)sizeof entry;
    bool is_wanted = results && entry.size > 0 && !vt_map_find(ranks, (uint64_t)entry.rank);
    char *bytes = is_wanted ? malloc(entry.size) : NULL;
    if (bytes && pread(file, bytes, entry.size, offset) == (ssize_t)entry.size &&
        vt_map_put_number(ranks, (uint64_t)entry.rank, 1))
        checker_results_merge(results, (struct checker_reader){bytes, entry.size});
    free(bytes);
    return offset + (off_t)entry.room;
}

/* Returns where the entries end. */
static off_t read_host_file(int file, struct checker_results *results, struct vt_map *ranks)
{
    off_t offset = checker_host_state_size();
    for (off_t next = 0; (next = read_entry(file, offset, results, ranks)) > 0;)
        offset = next;
    return offset;
}

static void write_to_host_file(int file, const struct checker_text *packed)
{
    if (packed->size > own_entry.room) {
        own_entry.size = 0;
        if (own_offset > 0)
            write_entry(file, own_offset, &own_entry, NULL);
        own_offset = read_host_file(file, NULL, NULL);
        own_entry = (struct entry){checker_job.rank, .room = 2 * packed->size};
    }
    own_entry.size = packed->size;
    if (!write_entry(file, own_offset, &own_entry, packed->data)) {
        own_entry.room = 0;
        own_offset = 0;
    }
}

/* False if the folder is gone. */
static bool write_to_folder(const struct checker_text *packed)
{
    char partial[2 * PATH_SIZE], path[2 * PATH_SIZE];
    snprintf(partial, sizeof partial, "%s/.%d", folder, checker_job.rank);
    snprintf(path, sizeof path, "%s/%d", folder, checker_job.rank);
    int file = open(partial, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0)
        return errno != ENOENT;
    struct entry entry = {checker_job.rank, packed->size, packed->size};
    bool written = write_entry(file, 0, &entry, packed->data);
    if (close(file) == 0 && written)
        rename(partial, path);
    return true;
}

static void read_folder(const char *path, struct checker_results *results, struct vt_map *ranks)
{
    DIR *list = opendir(path);
    if (!list)
        return;
    for (const struct dirent *name = NULL; (name = readdir(list));) {
        int file =
            name->d_name[0] == '.' ? -1 : openat(dirfd(list), name->d_name, O_RDONLY | O_CLOEXEC);
        if (file >= 0) {
            read_entry(file, 0, results, ranks);
            close(file);
        }
    }
    closedir(list);
}

static void remove_folder(const char *path)
{
    DIR *list = opendir(path);
    if (!list)
        return;
    for (const struct dirent *name = NULL; (name = readdir(list));)
        unlinkat(dirfd(list), name->d_name, 0);
    closedir(list);
    rmdir(path);
}

static void update_report_files(int host_file)
{
    if (!checker_export_path() || checker_host_state_shows(CHECKER_NOTICE_COLLECTED))
        return;
    struct checker_results all = {0};
    struct vt_map ranks = {0};
    read_host_file(host_file, &all, &ranks);
    read_folder(folder, &all, &ranks);
    checker_export_unfinished(&all);
    checker_results_clear(&all);
    vt_map_clear(&ranks);
}

void checker_saved_write(const struct checker_results *results, bool is_news)
{
    struct checker_text packed = {0};
    checker_results_pack(results, &packed);
    int host_file = checker_host_state_lock();
    if (!packed.failed) {
        write_to_host_file(host_file, &packed);
        if ((!*folder || write_to_folder(&packed)) && is_news &&
            checker_job.size <= MOST_RANKS_TO_FOLLOW)
            update_report_files(host_file);
    }
    checker_host_state_unlock();
    checker_text_free(&packed);
}

void checker_saved_start(void)
{
    if (checker_export_path() && checker_host.size < checker_job.size) {
        snprintf(folder, sizeof folder, "%s.%016" PRIx64, checker_export_path(),
                 checker_job.number);
        if (mkdir(folder, S_IRWXU) != 0 && errno != EEXIST)
            *folder = '\0';
    }
    if (checker_job.rank == 0) {
        update_report_files(checker_host_state_lock());
        checker_host_state_unlock();
    }
}

bool checker_saved_collect(struct checker_results *results, struct vt_map *ranks)
{
    read_host_file(checker_host_state_lock(), results, ranks);
    checker_host_state_post(CHECKER_NOTICE_COLLECTED);
    checker_host_state_unlock();
    if (!*folder)
        return true;
    char taken[2 * PATH_SIZE];
    snprintf(taken, sizeof taken, "%s.%d", folder, checker_job.rank);
    if (rename(folder, taken) != 0)
        return errno != ENOENT;
    read_folder(taken, results, ranks);
    remove_folder(taken);
    *folder = '\0';
    return true;
}

void checker_saved_remove(void)
{
    if (checker_host.place == 0)
        remove_folder(folder);
    *folder = '\0';
}
