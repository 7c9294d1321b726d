#include "analyzer/export/components.h"

#include "analyzer/export/outfile.h"
#include "stf/names.h"
#include "util/descriptors.h"
#include "util/failure.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_named_after_index(const struct stf_archive *archive, size_t file)
{
    uint32_t run = 0;
    return file == 0 || (stf_name_is_component(basename(archive->files.items[file].path),
                                               basename(archive->files.items[0].path), &run) &&
                         run == (uint32_t)archive->index.run);
}

bool components_include(const struct stf_archive *archive, size_t file)
{
    return is_named_after_index(archive, file) || archive->files.items[file].orphan;
}

static bool is_same_file(const char *one, const char *other)
{
    struct stat a;
    struct stat b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && vt_is_same_file(&a, &b);
}

bool components_hold(const struct stf_archive *archive, const char *path)
{
    for (size_t i = 0; i < archive->files.count; i++) {
        if (archive->files.items[i].ours && is_same_file(archive->files.items[i].path, path))
            return true;
    }
    return false;
}

bool components_claim(const char *path, char **error)
{
    struct flock range = {.l_type = F_RDLCK, .l_start = STF_IN_USE_BYTE, .l_len = 1};
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return true;
    int index = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC); /* stays open, for the lock */
    if (index >= 0 && fcntl(index, F_OFD_SETLK, &range) != 0 &&
        (errno == EAGAIN || errno == EACCES))
        return vt_fail(error, "a running job is writing %s; nothing was changed", path);
    return true;
}

bool components_claim_to_remove(const struct stf_archive *archive, char **error)
{
    const char *path = archive->files.items[0].path;
    if (archive->is_linked)
        return vt_fail(error, "%s is a link; name the trace that it points to", path);
    return components_claim(path, error);
}

char *components_protocol(const char *path)
{
    char *name = stf_protocol_name(path);
    must(name != NULL);
    return name;
}

/* t.stf, t.single.stf and t.avt share t.prot, which goes with the last of them. */
static void remove_protocol(const char *path)
{
    static const char *const suffixes[] = {STF_SUFFIX, STF_SINGLE_SUFFIX, STF_ASCII_SUFFIX};
    bool needed = false;
    for (size_t i = 0; i < VT_COUNT_OF(suffixes); i++) {
        char *other = must_format("%.*s%s", (int)stf_name_stem(path), path, suffixes[i]);
        needed |= access(other, F_OK) == 0;
        free(other);
    }
    char *protocol = components_protocol(path);
    if (!needed)
        unlink(protocol);
    free(protocol);
}

static bool copy_file(const char *source, const char *target, char **error)
{
    FILE *in = fopen(source, "re");
    if (in == NULL)
        return vt_fail(error, "cannot read %s: %s", source, strerror(errno));
    struct outfile out;
    if (outfile_open(&out, target, error)) {
        char buffer[1 << 16];
        struct stat status;
        if (fstat(fileno(in), &status) == 0)
            fchmod(fileno(out.stream), status.st_mode & ACCESSPERMS);
        for (size_t got; !ferror(out.stream) && (got = fread(buffer, 1, sizeof buffer, in)) > 0;)
            fwrite(buffer, 1, got, out.stream);
        if (ferror(in))
            vt_fail(error, "cannot read %s: %s", source, strerror(errno));
        outfile_close(&out, error);
    }
    fclose(in);
    return *error == NULL;
}

/* Gives a file a second name, in one step, by a link if it can. */
static bool duplicate(const char *source, const char *target, char **error)
{
    struct stat status;
    if (stat(target, &status) == 0 && !S_ISREG(status.st_mode))
        return vt_fail(error, "cannot write %s: it is not a regular file", target);
    char *provisional = outfile_provisional_name(target);
    if (linkat(AT_FDCWD, source, AT_FDCWD, provisional, AT_SYMLINK_FOLLOW) != 0)
        copy_file(source, target, error);
    else if (rename(provisional, target) != 0)
        outfile_failure(target, errno, error);
    unlink(provisional);
    free(provisional);
    return *error == NULL;
}

/* NULL for a file that the trace does not need. One that it needs, but that is not named as a
 * component, gets such a name. */
static char *moved_name(const struct stf_archive *archive, size_t file, const char *target)
{
    const struct stf_file *files = archive->files.items;
    if (is_named_after_index(archive, file))
        return must_format("%s%s", target,
                           basename(files[file].path) + strlen(basename(files[0].path)));
    bool needed = files[file].orphan;
    for (size_t i = 0; files[file].ours && !needed && i < archive->blocks.count; i++)
        needed = archive->blocks.items[i].file == file;
    return needed ? must_format("%s.%08x.other.%zu", target, (uint32_t)archive->index.run, file)
                  : NULL;
}

/* The index comes last, and makes the copy a trace. */
static bool duplicate_all(const struct stf_archive *archive, const char *target, char **error)
{
    VT_ARRAY(char *) created = {0};
    for (size_t file = archive->files.count; *error == NULL && file-- > 0;) {
        char *name = moved_name(archive, file, target);
        bool is_new = name != NULL && access(name, F_OK) != 0;
        if (name != NULL)
            duplicate(archive->files.items[file].path, name, error);
        if (is_new)
            MUST_PUSH(&created, name);
        else
            free(name);
    }
    for (size_t i = 0; i < created.count; i++) {
        if (*error != NULL)
            unlink(created.items[i]);
        free(created.items[i]);
    }
    free(created.items);
    return *error == NULL;
}

bool components_move(const struct stf_archive *archive, const char *target, char **error)
{
    const char *source = archive->files.items[0].path;
    if (components_hold(archive, target))
        return vt_fail(error, "%s and %s are the same trace", source, target);
    if (!components_claim_to_remove(archive, error) || !components_claim(target, error) ||
        !duplicate_all(archive, target, error))
        return false;
    stf_remove_other_runs(target, archive->index.run);

    char *old_protocol = components_protocol(source);
    char *new_protocol = components_protocol(target);
    if (access(old_protocol, F_OK) == 0 && !is_same_file(old_protocol, new_protocol))
        duplicate(old_protocol, new_protocol, error);
    free(old_protocol);
    free(new_protocol);
    if (*error == NULL && components_remove(archive, true, error))
        return true;
    char *longer = must_format("%s; the trace is now also at %s", *error, target);
    free(*error);
    *error = longer;
    return false;
}

static char *doomed_name(const struct stf_archive *archive, size_t file)
{
    return must_format("%s.removing", archive->files.items[file].path);
}

/* Renaming shows whether a file can be removed, and can be undone. Readers still find it. */
static int mark(const struct stf_archive *archive, size_t file, bool doomed)
{
    const char *path = archive->files.items[file].path;
    char *marked = doomed_name(archive, file);
    int status = !components_include(archive, file) ? 0
                 : doomed                           ? rename(path, marked)
                                                    : rename(marked, path);
    int error = status != 0 ? errno : 0;
    free(marked);
    return error;
}

bool components_remove(const struct stf_archive *archive, bool with_protocol, char **error)
{
    const struct stf_file *files = archive->files.items;
    if (!components_claim_to_remove(archive, error))
        return false;
    size_t marked = 1;
    int failure = 0;
    while (marked < archive->files.count && (failure = mark(archive, marked, true)) == 0)
        marked++;
    const char *culprit = files[failure != 0 ? marked : 0].path;
    if (failure != 0 || (failure = unlink(files[0].path) != 0 ? errno : 0) != 0) {
        while (--marked > 0)
            mark(archive, marked, false);
        return vt_fail(error, "cannot remove %s: %s; nothing was removed", culprit,
                       strerror(failure));
    }
    for (size_t file = 1; file < archive->files.count; file++) {
        char *name = doomed_name(archive, file);
        if (components_include(archive, file) && unlink(name) != 0)
            vt_fail(error, "cannot remove %s: %s", name, strerror(errno));
        free(name);
    }
    stf_remove_cache(files[0].path);
    if (with_protocol)
        remove_protocol(files[0].path);
    return *error == NULL;
}
