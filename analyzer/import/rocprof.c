/* Sorts rocprofv3's files by format and by process, and drives their import. */
#include "analyzer/import/rocprof.h"

#include "analyzer/import/unpack.h"
#include "autoconfig.h"
#include "stf/names.h"
#include "util/failure.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define DATABASE_MAGIC "SQLite format"

enum {
    HEAD_SIZE = 512
};

/* The ends of rocprofv3's file names. Before them stands "PID_", or what --output-file said. */
static const char *const standard_names[] = {
    "pc_sampling_",  "kernel_trace",  "memory_copy_trace", "marker_api_trace",
    "hip_api_trace", "hsa_api_trace", "rccl_api_trace",    "agent_info"};

struct file {
    const char *path;
    size_t owner_length; /* of the start of the path that names its process */
    size_t kind;         /* a position in standard_names, or their number */
    int64_t pid;
};

static size_t read_head(FILE *in, char head[HEAD_SIZE + 1])
{
    size_t size = fread(head, 1, HEAD_SIZE, in);
    head[size] = '\0';
    return size;
}

static bool is_database(const char *head)
{
    return strncmp(head, DATABASE_MAGIC, strlen(DATABASE_MAGIC)) == 0;
}

bool import_is_rocprof(const char *path)
{
    static const char *const suffixes[] = {".csv", ".json", ".db", ".gz"};
    const char *suffix = strrchr(path, '.');
    for (size_t i = 0; i < VT_COUNT_OF(suffixes) && suffix != NULL; i++) {
        if (strcasecmp(suffix, suffixes[i]) == 0)
            return true;
    }
    struct stat status;
    struct unpacker unpacker;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !unpack_open(&unpacker, path))
        return false;
    char head[HEAD_SIZE + 1];
    read_head(unpacker.in, head);
    char *ignored = NULL;
    unpack_close(&unpacker, &ignored);
    free(ignored);
    return strstr(head, "_Timestamp") != NULL || strstr(head, "rocprofiler-sdk-tool") != NULL ||
           is_database(head);
}

static struct file describe_file(const char *path)
{
    const char *name = basename(path);
    struct file file = {path, .owner_length = (size_t)(name - path)};
    const char *found = NULL;
    while (file.kind < VT_COUNT_OF(standard_names) &&
           (found = strstr(name, standard_names[file.kind])) == NULL)
        file.kind++;
    if (found != NULL)
        file.owner_length = (size_t)(found - path);
    char *end = NULL;
    int64_t pid = isdigit((unsigned char)*name) ? strtoll(name, &end, 10) : 0;
    file.pid = pid > 0 && *end == '_' ? pid : 0;
    return file;
}

static bool same_owner(const struct file *a, const struct file *b)
{
    return a->owner_length == b->owner_length && memcmp(a->path, b->path, a->owner_length) == 0;
}

struct sorter {
    struct rocprof *import;
    struct file *files;
    struct rocprof_process **owners; /* by file; NULL unless it is CSV */
    bool several;
};

/* Files that were renamed or moved are of one process, unless their names tell otherwise. */
static bool shows_several_processes(const struct file *files, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        for (const struct file *other = files; other < files + i; other++) {
            bool same_kind =
                other->kind == files[i].kind && other->kind < VT_COUNT_OF(standard_names);
            bool other_pid = other->pid != 0 && files[i].pid != 0 && other->pid != files[i].pid;
            if ((same_kind || other_pid) && !same_owner(other, &files[i]))
                return true;
        }
    }
    return false;
}

static struct rocprof_process *owner_of(struct sorter *sorter, size_t index)
{
    const struct file *file = &sorter->files[index];
    struct rocprof_process *owner = NULL;
    for (size_t i = 0; i < index && owner == NULL; i++) {
        if (!sorter->several || same_owner(&sorter->files[i], file))
            owner = sorter->owners[i];
    }
    if (owner == NULL)
        owner = rocprof_add_process(sorter->import, file->path, ROCPROF_CSV);
    if (owner->pid == 0)
        owner->pid = file->pid;
    return sorter->owners[index] = owner;
}

static bool read_json(struct rocprof *import, const char *path, FILE *in, char **error)
{
#ifdef HAVE_YAJL
    return rocprof_read_json(import, path, in, error);
#else
    (void)import;
    (void)in;
    return vt_fail(error, "cannot read %s: this build lacks libyajl, which reads JSON", path);
#endif
}

/* SQLite needs a file. */
static bool read_database(struct rocprof *import, struct unpacker *unpacker, char **error)
{
#ifdef HAVE_SQLITE
    if (!unpack_is_compressed(unpacker))
        return rocprof_read_database(import, unpacker->path, unpacker->path, error);
    char *copy = NULL;
    if (!unpack_into_file(unpacker, &copy, error))
        return false;
    rocprof_read_database(import, unpacker->path, copy, error);
    unlink(copy);
    free(copy);
    return *error == NULL;
#else
    (void)import;
    return vt_fail(error,
                   "cannot read %s: this build lacks SQLite, which reads rocpd databases; "
                   "'rocpd convert --output-format csv' makes files that it can read",
                   unpacker->path);
#endif
}

static bool read_file(struct sorter *sorter, size_t index, char **error)
{
    static const char order_mark[] = "\xef\xbb\xbf";
    const char *path = sorter->files[index].path;
    struct unpacker unpacker;
    if (!unpack_open(&unpacker, path))
        return vt_fail(error, "cannot open %s: %s", path, strerror(errno));
    FILE *in = unpacker.in;
    char head[HEAD_SIZE + 1];
    read_head(in, head);
    size_t start = strncmp(head, order_mark, strlen(order_mark)) == 0 ? strlen(order_mark) : 0;
    char first = head[start + strspn(head + start, " \t\r\n")];
    if (ferror(in) || fseek(in, (long)start, SEEK_SET) != 0)
        vt_fail(error, "cannot read %s: %s", path, strerror(errno));
    else if (is_database(head))
        read_database(sorter->import, &unpacker, error);
    else if (stf_name_ends_in(path, ".db") || stf_name_ends_in(path, ".db.gz"))
        vt_fail(error, "%s is not a rocpd database: it does not start as SQLite's files do", path);
    else if (first == '{' || first == '[')
        read_json(sorter->import, path, in, error);
    else
        rocprof_read_csv(sorter->import, owner_of(sorter, index), path, in, error);
    return unpack_close(&unpacker, error);
}

static bool find_repeated_file(const struct import_request *request, char **error)
{
    struct vt_map seen = {0};
    for (size_t i = 0; i < request->path_count && *error == NULL; i++) {
        struct stat status;
        if (stat(request->paths[i], &status) == 0 &&
            must_index(&seen, vt_hash_add(vt_hash_add(0, status.st_dev), status.st_ino), i) != i)
            vt_fail(error, "%s is given twice", request->paths[i]);
    }
    vt_map_clear(&seen);
    return *error == NULL;
}

static bool read_files(struct rocprof *import, char **error)
{
    const struct import_request *request = import->request;
    size_t count = request->path_count;
    struct sorter sorter = {import, must_allocate(count, sizeof *sorter.files),
                            .owners = must_allocate(count, sizeof(struct rocprof_process *))};
    for (size_t i = 0; i < count; i++)
        sorter.files[i] = describe_file(request->paths[i]);
    sorter.several = shows_several_processes(sorter.files, count);
    find_repeated_file(request, error);
    for (size_t i = 0; i < count && *error == NULL; i++) {
        if (request->report_progress != NULL)
            request->report_progress("reading", (double)i / (double)count);
        read_file(&sorter, i, error);
    }
    free(sorter.files);
    free(sorter.owners);
    return *error == NULL;
}

/* Work that was never timed has no place on a timeline. */
static void drop_untimed(struct rocprof *import, struct rocprof_process *process)
{
    size_t before = process->works.count + process->ranges.count;
    size_t kept = 0;
    for (size_t i = 0; i < process->works.count; i++) {
        const struct rocprof_work work = process->works.items[i];
        if (work.start > 0 && work.start <= work.end)
            process->works.items[kept++] = work;
    }
    process->works.count = kept;
    kept = 0;
    for (size_t i = 0; i < process->ranges.count; i++) {
        const struct rocprof_range range = process->ranges.items[i];
        if (range.start > 0 && range.start <= range.end)
            process->ranges.items[kept++] = range;
    }
    process->ranges.count = kept;
    size_t dropped = before - process->works.count - kept;
    if (dropped > 0)
        rocprof_note(import,
                     "%s: %zu records are left out, as they have no times or end before they start",
                     process->path, dropped);
}

/* With several output formats, rocprofv3 writes everything once in each. */
static bool is_same_process(const struct rocprof_process *a, const struct rocprof_process *b)
{
    if (*a->guid != '\0' && *b->guid != '\0')
        return a->guid == b->guid && (a->pid == b->pid || a->format != b->format);
    return a->format != b->format && a->pid != 0 && a->pid == b->pid;
}

static bool find_repeated_process(const struct rocprof *import, char **error)
{
    for (size_t i = 1; i < import->processes.count; i++) {
        const struct rocprof_process *process = import->processes.items[i];
        for (size_t j = 0; j < i; j++) {
            const struct rocprof_process *other = import->processes.items[j];
            if (is_same_process(other, process))
                return vt_fail(error,
                               "%s and %s are both from process %" PRId64
                               "; give it once: as a database, or as either the JSON or the "
                               "CSV files",
                               other->path, process->path, MAX(other->pid, process->pid));
        }
    }
    return true;
}

static void number_gpus(struct rocprof_process *process)
{
    for (size_t i = 0; i < process->works.count; i++) {
        struct rocprof_work *work = &process->works.items[i];
        for (size_t gpu = 0; gpu < process->gpu_agents.count && work->counts_cpus; gpu++) {
            if (process->gpu_agents.items[gpu] == work->device) {
                work->device = (int64_t)gpu;
                work->counts_cpus = false;
            }
        }
    }
}

static bool check_processes(struct rocprof *import, char **error)
{
    size_t kept = 0;
    struct rocprof_process **all = import->processes.items;
    for (size_t i = 0; i < import->processes.count; i++) {
        struct rocprof_process *process = all[i];
        drop_untimed(import, process);
        number_gpus(process);
        if (process->works.count + process->ranges.count + process->samples.count > 0) {
            all[i] = all[kept];
            all[kept++] = process;
        }
    }
    if (kept == 0)
        return vt_fail(error, "%s%s no samples, kernels, copies or markers",
                       import->request->paths[0],
                       import->request->path_count > 1 ? " and the other files have" : " has");
    while (import->processes.count > kept)
        rocprof_release_process(all[--import->processes.count]);
    return find_repeated_process(import, error);
}

bool import_rocprof(const struct import_request *request, char **error)
{
    struct rocprof import = {.request = request};
    bool done = read_files(&import, error) && check_processes(&import, error) &&
                rocprof_map_places(&import, error) && rocprof_write_trace(&import, error);
    rocprof_release(&import);
    return done;
}
