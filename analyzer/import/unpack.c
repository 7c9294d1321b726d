#include "analyzer/import/unpack.h"

#include "util/failure.h"

#include <limits.h>
#include <unistd.h>
#include <zlib.h>

static int status_of(gzFile packed)
{
    int status = Z_OK;
    gzerror(packed, &status);
    return status;
}

static ssize_t read_unpacked(void *packed, char *bytes, size_t size)
{
    int count = gzread(packed, bytes, (unsigned)MIN(size, INT_MAX));
    return count > 0 || status_of(packed) == Z_OK ? count : -1;
}

static int seek_unpacked(void *packed, off64_t *offset, int whence)
{
    *offset = gzseek(packed, *offset, whence);
    return *offset < 0 ? -1 : 0;
}

bool unpack_open(struct unpacker *unpacker, const char *path)
{
    *unpacker = (struct unpacker){path, .packed = gzopen(path, "rbe")};
    if (unpacker->packed == NULL)
        return false;
    unpacker->in =
        fopencookie(unpacker->packed, "r",
                    (cookie_io_functions_t){.read = read_unpacked, .seek = seek_unpacked});
    must(unpacker->in != NULL);
    return true;
}

bool unpack_is_compressed(const struct unpacker *unpacker)
{
    return !gzdirect(unpacker->packed);
}

static bool copy_rest(FILE *in, int descriptor)
{
    FILE *out = fdopen(descriptor, "w");
    must(out != NULL);
    char bytes[1 << 16];
    size_t size = 0;
    do
        size = fread(bytes, 1, sizeof bytes, in);
    while (fwrite(bytes, 1, size, out) == sizeof bytes);
    bool is_whole = !ferror(in) && !ferror(out);
    return fclose(out) == 0 && is_whole;
}

bool unpack_into_file(struct unpacker *unpacker, char **copy, char **error)
{
    const char *folder = getenv("TMPDIR");
    folder = folder && *folder ? folder : "/tmp";
    *copy = must_format("%s/veritrace-XXXXXX", folder);
    int descriptor = mkstemp(*copy);
    if (descriptor >= 0 && copy_rest(unpacker->in, descriptor))
        return true;
    vt_fail(error, "cannot unpack %s into %s: %s; TMPDIR chooses another folder", unpacker->path,
            folder, strerror(errno));
    if (descriptor >= 0)
        unlink(*copy);
    free(*copy);
    *copy = NULL;
    return false;
}

bool unpack_close(struct unpacker *unpacker, char **error)
{
    int status = status_of(unpacker->packed);
    fclose(unpacker->in);
    gzclose(unpacker->packed);
    if (status != Z_BUF_ERROR && status != Z_DATA_ERROR)
        return *error == NULL;
    free(*error);
    *error = NULL;
    return vt_fail(error,
                   status == Z_BUF_ERROR
                       ? "%s ends in the middle of its compressed data; was it cut short?"
                       : "%s is damaged: its compressed data is not valid",
                   unpacker->path);
}
