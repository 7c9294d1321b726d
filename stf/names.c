#include "stf/names.h"

#include <dirent.h>
#include <limits.h>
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

bool stf_name_is_component(const char *file, const char *index, uint32_t *run)
{
    size_t length = strlen(index);
    if (strncmp(file, index, length) != 0 || file[length] != '.')
        return false;
    const char *digits = file + length + 1;
    const char *number = strrchr(digits, '.');
    if (strspn(digits, "0123456789abcdef") != RUN_DIGITS || digits[RUN_DIGITS] != '.' ||
        number == digits + RUN_DIGITS)
        return false;
    *run = (uint32_t)strtoul(digits, NULL, 16);
    return number[1] != '\0' && number[1 + strspn(number + 1, "0123456789")] == '\0';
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
    const char *index = basename(path);
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%.*s.", (int)(index - path), path);
    DIR *folder = opendir(name);
    if (folder == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        uint32_t found = 0;
        if (is_cache(entry->d_name, index) ||
            (kept_run != NULL && stf_name_is_component(entry->d_name, index, &found) &&
             found != (uint32_t)*kept_run))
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
