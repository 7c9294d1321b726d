#include "collector/core/files/kept_file.h"

#include "config/config.h"
#include "stf/names.h"
#include "util/descriptors.h"
#include "util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PROTOCOL_START "\n## The trace\n"

static VT_PRINTF(1, 2) char *format(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    char *text = NULL;
    int length = vasprintf(&text, pattern, arguments);
    va_end(arguments);
    return length < 0 ? NULL : text;
}

static bool exists(const char *path)
{
    struct stat status;
    return path != NULL && lstat(path, &status) == 0;
}

/* rename() would replace `to`, so that name is first taken by an empty file. */
static int rename_to_free_name(const char *from, const char *to)
{
    if (from == NULL || to == NULL)
        return ENOMEM;
    int placeholder = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (placeholder < 0)
        return errno;
    close(placeholder);
    int error = rename(from, to) == 0 ? 0 : errno;
    if (error != 0)
        unlink(to);
    return error;
}

char *vt_kept_trace_name(const char *path, int number)
{
    size_t stem = stf_name_stem(path);
    return format("%.*s.old-%d%s", (int)stem, path, number, path + stem);
}

/* Where `text` is among the first bytes of a regular file, or -1. */
static ptrdiff_t find_at_start(const char *path, const char *text)
{
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return -1;
    char start[128] = "";
    const char *found = read(file, start, sizeof start - 1) > 0 ? strstr(start, text) : NULL;
    close(file);
    return found ? found - start : -1;
}

bool vt_is_protocol_file(const char *path)
{
    return find_at_start(path, PROTOCOL_START) == 0;
}

/* No other job renames these, and a job that still writes them creates none under the new name. */
static void rename_components(const char *path, const char *kept)
{
    int file = open(kept, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    struct stf_index index;
    bool run_known = stf_index_read(file, &index) == STF_OK;
    close(file);
    DIR *folder = stf_open_folder_of(path);
    if (folder == NULL)
        return;
    const char *name = basename(path);
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        if (strncmp(entry->d_name, name, strlen(name)) != 0)
            continue;
        const char *rest = entry->d_name + strlen(name);
        uint32_t run = 0;
        bool belongs = strcmp(rest, STF_CACHE_SUFFIX) == 0 ||
                       (run_known && stf_name_is_component(entry->d_name, name, &run) &&
                        run == (uint32_t)index.run);
        char *to = belongs ? format("%s%s", kept, rest) : NULL;
        if (to != NULL && !exists(to))
            renameat(dirfd(folder), entry->d_name, AT_FDCWD, to);
        free(to);
    }
    closedir(folder);
}

/* 0 unless it is a protocol file. */
static ino_t protocol_inode(const char *path)
{
    struct stat status;
    return path && vt_is_protocol_file(path) && stat(path, &status) == 0 ? status.st_ino : 0;
}

/* The index goes first. From then on the trace is whole under its new name, since a reader finds
 * the other files by their run. */
char *vt_keep_trace(const char *path)
{
    char *protocol = stf_protocol_name(path);
    ino_t inode = protocol_inode(protocol);
    char *kept = NULL;
    char *kept_protocol = NULL;
    int error = EEXIST;
    for (int number = 1; error == EEXIST; number++) {
        free(kept);
        free(kept_protocol);
        kept = vt_kept_trace_name(path, number);
        kept_protocol = stf_protocol_name(kept);
        error = exists(kept_protocol) ? EEXIST : rename_to_free_name(path, kept);
    }
    if (error == 0) {
        if (inode != 0 && protocol_inode(protocol) == inode)
            rename_to_free_name(protocol, kept_protocol);
        rename_components(path, kept);
    } else {
        free(kept);
        kept = NULL;
    }
    free(protocol);
    free(kept_protocol);
    errno = error;
    return kept;
}

/* Keeps `file`, which had the name `path`. Returns 0 or an errno value. */
static int keep_as_old(const char *file, const char *path)
{
    struct stat status;
    if (lstat(file, &status) != 0)
        return errno;
    if (status.st_size == 0 || vt_config()->logfile_overwrite)
        return unlink(file) == 0 ? 0 : errno;
    int error = EEXIST;
    for (int number = 1; error == EEXIST; number++) {
        char *kept = format("%s.old-%d", path, number);
        error = rename_to_free_name(file, kept);
        if (error == 0 && vt_config()->verbose >= 1)
            vt_log_info("the earlier %s is now %s", basename(path), kept);
        free(kept);
    }
    return error;
}

bool vt_keep_file(const char *path)
{
    errno = keep_as_old(path, path);
    return errno == 0 || errno == ENOENT;
}

/* Whose a file is can be told only once it has a name that no other job takes away. It gets `path`
 * back if it cannot be kept. */
static int settle_displaced(const char *displaced, const char *path, const char *run)
{
    if (find_at_start(displaced, run) >= 0)
        return unlink(displaced) == 0 ? 0 : errno;
    int error = keep_as_old(displaced, path);
    if (error != 0)
        rename(displaced, path);
    return error;
}

/* No step replaces a file. An exchange leaves no moment without one, but network file systems lack
 * it, and a few others lack link(). */
bool vt_publish_file(const char *partial, const char *path, const char *run)
{
    if (vt_config()->logfile_overwrite)
        return rename(partial, path) == 0;
    if (renameat2(AT_FDCWD, partial, AT_FDCWD, path, RENAME_EXCHANGE) == 0) {
        errno = settle_displaced(partial, path, run);
        return errno == 0;
    }
    char *aside = format("%s.aside", partial);
    int error = aside ? EEXIST : ENOMEM;
    while (error == EEXIST) {
        error = rename(path, aside) == 0 ? settle_displaced(aside, path, run) : errno;
        if (error == 0 || error == ENOENT)
            error = link(partial, path) == 0 ? 0
                    : errno == EEXIST        ? EEXIST
                                             : rename_to_free_name(partial, path);
    }
    free(aside);
    errno = error;
    return error == 0;
}

static char *behind_dangling_link(const char *path)
{
    char *text = calloc(1, PATH_MAX);
    char *target = NULL;
    if (text != NULL && readlink(path, text, PATH_MAX - 1) > 0)
        target = format("%.*s%s", text[0] == '/' ? 0 : (int)(basename(path) - path), path, text);
    free(text);
    return target;
}

char *vt_output_target(const char *path)
{
    struct stat link;
    struct stat status;
    if (lstat(path, &link) != 0)
        return strdup(path);
    if (stat(path, &status) != 0)
        return errno == ENOENT ? behind_dangling_link(path) : NULL;
    bool is_descriptor = strstr(path, "/dev/fd/") == path || strstr(path, "/proc/") == path ||
                         vt_descriptor_is_on(STDOUT_FILENO, &status) ||
                         vt_descriptor_is_on(STDERR_FILENO, &status);
    if (!S_ISREG(status.st_mode) || is_descriptor)
        return NULL;
    return S_ISLNK(link.st_mode) ? realpath(path, NULL) : strdup(path);
}
