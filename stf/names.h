/* The names of a trace's files, as docs/format.md gives them. */
#ifndef VT_STF_NAMES_H
#define VT_STF_NAMES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define STF_SUFFIX ".stf"
#define STF_SINGLE_SUFFIX ".single.stf"
#define STF_ASCII_SUFFIX ".avt"
#define STF_CACHE_SUFFIX "-view" /* after the index's whole name */

bool stf_name_ends_in(const char *name, const char *suffix);

/* The length of `name` without any of the three suffixes. */
size_t stf_name_stem(const char *name);

/* Whether `file` is "<index>.<run>.<group>.<number>", and of which run. Neither has a folder. */
bool stf_name_is_component(const char *file, const char *index, uint32_t *run);

/* Removes the files beside the index `path` that belong to other runs of that name, and the
 * viewer's cache. Only names of our own pattern go: "t.stf.tar.gz" is the user's. */
void stf_remove_other_runs(const char *path, uint64_t run);

/* Removes the viewer's cache beside the index `path`, and any unfinished ones. */
void stf_remove_cache(const char *path);

/* The regular file that `path` is a symbolic link to, for the caller to free; or NULL. */
char *stf_name_behind_link(const char *path);

#endif
