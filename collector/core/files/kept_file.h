/* Keeps what an earlier run wrote, by renaming it. Each step is one that file systems make atomic
 * without locks, so jobs that do this at the same time lose nothing. Names that are returned are
 * for the caller to free. */
#ifndef VT_COLLECTOR_CORE_FILES_KEPT_FILE_H
#define VT_COLLECTOR_CORE_FILES_KEPT_FILE_H

#include <stdbool.h>

/* "app.stf" becomes "app.old-<number>.stf". NULL without memory. */
char *vt_kept_trace_name(const char *path, int number);

/* Renames the index `path` to the first free such name, and with it the files of its run, its
 * protocol file and the viewer's cache. NULL, with errno set, if nothing was renamed. */
char *vt_keep_trace(const char *path);

/* Frees the name of any other output, and says so: the file becomes "<path>.old-<number>", which no
 * pattern for its suffix matches. An empty file is removed, as is any with LOGFILE-OVERWRITE.
 * False, with errno set, if the name is still taken. */
bool vt_keep_file(const char *path);

/* Gives the file `partial` the name `path`, and may leave it its old one too. A file of that name
 * is kept, unless it has `run` within its first bytes: then it is an older state of the same
 * output. That holds for any number of jobs at once. A failure sets errno. */
bool vt_publish_file(const char *partial, const char *path, const char *run);

/* Whether `path` is a protocol file of ours. */
bool vt_is_protocol_file(const char *path);

/* Where an output that is named `path` goes: behind a symbolic link, even one to no file yet. NULL
 * for what must be written as it is, such as a pipe, a device or /dev/stdout. */
char *vt_output_target(const char *path);

#endif
