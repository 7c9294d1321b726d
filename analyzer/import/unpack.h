/* Reads a file that may be gzipped, as a stream that can seek. */
#ifndef VT_ANALYZER_IMPORT_UNPACK_H
#define VT_ANALYZER_IMPORT_UNPACK_H

#include <stdbool.h>
#include <stdio.h>

struct unpacker {
    const char *path;
    FILE *in;
    struct gzFile_s *packed; /* private */
};

/* Sets errno if it fails. */
bool unpack_open(struct unpacker *unpacker, const char *path);

bool unpack_is_compressed(const struct unpacker *unpacker);

/* Writes the rest into a new temporary file, for the caller to remove. The caller frees `*copy`. */
bool unpack_into_file(struct unpacker *unpacker, char **copy, char **error);

/* Fails if `*error` is set. If the compressed data was at fault, that replaces the reader's
 * message. */
bool unpack_close(struct unpacker *unpacker, char **error);

#endif
