/* The names of a trace's files, as docs/format.md gives them. */
#ifndef VT_STF_NAMES_H
#define VT_STF_NAMES_H

#include "stf/format.h"

#include <dirent.h>

#define STF_SUFFIX ".stf"
#define STF_SINGLE_SUFFIX ".single.stf"
#define STF_ASCII_SUFFIX ".avt"
#define STF_CACHE_SUFFIX "-view" /* after the index's whole name */

bool stf_name_ends_in(const char *name, const char *suffix);

/* The length of `name` without any of the three suffixes. */
size_t stf_name_stem(const char *name);

/* "app.stf" becomes "app.prot", for the caller to free. NULL without memory, or for NULL. */
char *stf_protocol_name(const char *index);

/* Whether `file` is "<index>.<run>.<group>.<number>", and of which run. Neither has a folder. */
bool stf_name_is_component(const char *file, const char *index, uint32_t *run);

/* If `file` is a component of `run`, the length of the index's name in it; else 0. */
size_t stf_name_index_length(const char *file, uint32_t run);

/* The number that ends the name of a live file, or -1 for any other file. */
int64_t stf_name_live_node(const char *path);

/* Decodes the index, binary or text, at the start of an open file. */
enum stf_status stf_index_read(int descriptor, struct stf_index *index);

/* Whether `path` is an index of the run whose components are named `run`. */
bool stf_is_index_of(const char *path, uint32_t run);

/* An index of that run in the folder of `path`, for the caller to free; or NULL. */
char *stf_find_index(const char *path, uint32_t run);

/* Removes the files beside the index `path` that belong to other runs of that name, unless their
 * index is there under a new name, and the viewer's cache. Only names of our own pattern go:
 * "t.stf.tar.gz" is the user's. */
void stf_remove_other_runs(const char *path, uint64_t run);

/* Removes the viewer's cache beside the index `path`, and any unfinished ones. */
void stf_remove_cache(const char *path);

/* The folder of `path` as a DIR; NULL on failure. */
DIR *stf_open_folder_of(const char *path);

/* The regular file that `path` is a symbolic link to, for the caller to free; or NULL. */
char *stf_name_behind_link(const char *path);

#endif
