/* A file that gets its name only when it is whole, so that a failure destroys nothing. */
#ifndef VT_ANALYZER_EXPORT_OUTFILE_H
#define VT_ANALYZER_EXPORT_OUTFILE_H

#include <stdbool.h>
#include <stdio.h>

struct outfile {
    FILE *stream;
    char *path;
    char *provisional_path; /* NULL for standard output, a pipe or a device */
};

/* "-" is standard output. */
bool outfile_open(struct outfile *file, const char *path, char **error);

/* Gives the file its name, unless `*error` is set or a write has failed: then it is removed. */
bool outfile_close(struct outfile *file, char **error);

/* A name beside `path` that nothing else has, and that no reader takes for a part of a trace. */
char *outfile_provisional_name(const char *path);

/* Puts a stream's data on the disk and closes it. Returns 0 or an errno value. */
int outfile_settle(FILE *stream);

bool outfile_failure(const char *path, int cause, char **error);

#endif
