#include "stf/names.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    RUN_DIGITS = 8
};

bool stf_name_ends_in(const char *name, const char *suffix)
{
    size_t length = strlen(name);
    return length >= strlen(suffix) && strcmp(name + length - strlen(suffix), suffix) == 0;
}

size_t stf_name_stem(const char *name)
{
    static const char *const suffixes[] = {STF_SINGLE_SUFFIX, STF_SUFFIX, STF_ASCII_SUFFIX, ""};
    const char *const *suffix = suffixes;
    while (!stf_name_ends_in(name, *suffix))
        suffix++;
    return strlen(name) - strlen(*suffix);
}

char *stf_protocol_name(const char *index)
{
    char *name = NULL;
    if (index == NULL || asprintf(&name, "%.*s.prot", (int)stf_name_stem(index), index) < 0)
        return NULL;
    return name;
}

/* Whether `rest` is ".<run>.<group>.<number>". */
static bool is_component_suffix(const char *rest, uint32_t *run)
{
    if (*rest != '.')
        return false;
    const char *digits = rest + 1;
    const char *number = strrchr(digits, '.');
    if (strspn(digits, "0123456789abcdef") != RUN_DIGITS || digits[RUN_DIGITS] != '.' ||
        number == digits + RUN_DIGITS)
        return false;
    *run = (uint32_t)strtoul(digits, NULL, 16);
    return number[1] != '\0' && number[1 + strspn(number + 1, "0123456789")] == '\0';
}

bool stf_name_is_component(const char *file, const char *index, uint32_t *run)
{
    size_t length = strlen(index);
    return strncmp(file, index, length) == 0 && is_component_suffix(file + length, run);
}

/* From the end, since the name of the index may hold the run too. */
size_t stf_name_index_length(const char *file, uint32_t run)
{
    size_t length = strlen(file);
    uint32_t found = 0;
    while (length > 0 && !(is_component_suffix(file + length, &found) && found == run))
        length--;
    return length;
}

int64_t stf_name_live_node(const char *path)
{
    static const char mark[] = ".live.";
    const char *dot = strrchr(path, '.');
    size_t length = dot ? (size_t)(dot + 1 - path) : 0;
    bool fits = length >= strlen(mark) &&
                strncmp(path + length - strlen(mark), mark, strlen(mark)) == 0 && dot[1] != '\0' &&
                dot[1 + strspn(dot + 1, "0123456789")] == '\0';
    return fits ? strtoll(dot + 1, NULL, 10) : -1;
}

enum stf_status stf_index_read(int descriptor, struct stf_index *index)
{
    uint8_t bytes[STF_TEXT_INDEX_SIZE] = {0};
    if (pread(descriptor, bytes, sizeof bytes, 0) < 0)
        return STF_FOREIGN;
    enum stf_status status = stf_index_decode(bytes, index);
    return status == STF_FOREIGN ? stf_index_decode_text((const char *)bytes, index) : status;
}

bool stf_is_index_of(const char *path, uint32_t run)
{
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return false;
    struct stf_index index;
    bool is_index = stf_index_read(file, &index) == STF_OK && (uint32_t)index.run == run;
    close(file);
    return is_index;
}

DIR *stf_open_folder_of(const char *path)
{
    char *name = NULL;
    if (asprintf(&name, "%.*s.", (int)(basename(path) - path), path) < 0)
        return NULL;
    DIR *folder = opendir(name);
    free(name);
    return folder;
}

/* Other files are not opened: in a job, closing one would drop the program's locks on it. */
static bool may_be_index(DIR *folder, const char *file)
{
    struct stat status;
    return fstatat(dirfd(folder), file, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISREG(status.st_mode) &&
           (file[stf_name_stem(file)] != '\0' || status.st_size == STF_INDEX_SIZE);
}

char *stf_find_index(const char *path, uint32_t run)
{
    DIR *folder = stf_open_folder_of(path);
    if (folder == NULL)
        return NULL;
    char *found = NULL;
    for (const struct dirent *entry; found == NULL && (entry = readdir(folder)) != NULL;) {
        char *name = NULL;
        if (!may_be_index(folder, entry->d_name) ||
            asprintf(&name, "%.*s%s", (int)(basename(path) - path), path, entry->d_name) < 0)
            continue;
        if (stf_is_index_of(name, run))
            found = name;
        else
            free(name);
    }
    closedir(folder);
    return found;
}

char *stf_name_behind_link(const char *path)
{
    struct stat status;
    bool is_link = lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
    return is_link && stat(path, &status) == 0 && S_ISREG(status.st_mode) ? realpath(path, NULL)
                                                                          : NULL;
}

/* "<index>-view", or "<index>-view-<8 digits>.part" */
static bool is_cache(const char *file, const char *index)
{
    size_t length = strlen(index);
    if (strncmp(file, index, length) != 0 ||
        strncmp(file + length, STF_CACHE_SUFFIX, strlen(STF_CACHE_SUFFIX)) != 0)
        return false;
    const char *rest = file + length + strlen(STF_CACHE_SUFFIX);
    return *rest == '\0' || (*rest == '-' && strspn(rest + 1, "0123456789abcdef") == RUN_DIGITS &&
                             strcmp(rest + 1 + RUN_DIGITS, ".part") == 0);
}

/* Without `kept_run`, all components stay. */
static void remove_leftovers(const char *path, const uint64_t *kept_run)
{
    DIR *folder = stf_open_folder_of(path);
    if (folder == NULL)
        return;
    const char *index = basename(path);
    int64_t unwanted = -1; /* the last run that was found to have no index */
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        uint32_t run = 0;
        bool is_other = kept_run != NULL && stf_name_is_component(entry->d_name, index, &run) &&
                        run != (uint32_t)*kept_run;
        if (is_other && run != unwanted) {
            char *renamed = stf_find_index(path, run);
            unwanted = renamed == NULL ? run : unwanted;
            free(renamed);
        }
        if ((is_other && run == unwanted) || is_cache(entry->d_name, index))
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    closedir(folder);
}

void stf_remove_other_runs(const char *path, uint64_t run)
{
    remove_leftovers(path, &run);
}

void stf_remove_cache(const char *path)
{
    remove_leftovers(path, NULL);
}
