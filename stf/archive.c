#include "stf/archive.h"

#include "stf/distribute.h"
#include "stf/lookup.h"
#include "stf/names.h"
#include "stf/reader.h"
#include "stf/scan.h"
#include "util/must.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FILES_KEPT_OPEN = 32
};

/* What is needed only while an archive opens. */
struct opening {
    struct stf_archive *archive;
    const struct vt_team *team;
    uint32_t searchers; /* the first processes of the team, which share out the files */
    struct vt_map inodes;
    bool run_known;
    bool by_index;
    stf_snapshot *snapshot; /* or NULL */
};

const char *stf_status_text(enum stf_status status)
{
    static const char *const texts[] = {
        [STF_OK] = "is sound",
        [STF_FOREIGN] = "is not a VeriTrace trace (Intel's STF bytes are not public: use OTF2)",
        [STF_NEWER] = "was written by a newer release of VeriTrace",
        [STF_DAMAGED] = "is damaged",
        [STF_UNSUPPORTED] = "is compressed with zstd, which this build lacks",
        [STF_NO_MEMORY] = "needs more memory than there is"};
    return texts[status];
}

static int open_file(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

bool stf_archive_read(const struct stf_archive *archive, uint32_t file, uint64_t offset, void *out,
                      size_t size)
{
    const struct stf_file *entry = &archive->files.items[file];
    if (entry->content != NULL)
        return offset <= entry->size && size <= entry->size - offset &&
               memcpy(out, entry->content + offset, size) != NULL;
    int descriptor = entry->descriptor >= 0 ? entry->descriptor : open_file(entry->path);
    size_t done = 0;
    while (descriptor >= 0 && done < size) {
        errno = 0;
        ssize_t got = pread(descriptor, (char *)out + done, size - done, (off_t)(offset + done));
        if (got <= 0 && errno != EINTR)
            break;
        done += got > 0 ? (size_t)got : 0;
    }
    if (descriptor >= 0 && entry->descriptor < 0)
        close(descriptor);
    return done == size;
}

/* False for a file that is already known, or is no regular file. */
static bool add_file(struct opening *opening, const char *path)
{
    struct stf_archive *archive = opening->archive;
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    uint64_t key = vt_hash_add(vt_hash_add(0, status.st_dev), status.st_ino);
    if (must_index(&opening->inodes, key, archive->files.count) != archive->files.count)
        return false;
    struct stf_file file = {.path = must_format("%s", path),
                            .descriptor =
                                archive->files.count < FILES_KEPT_OPEN ? open_file(path) : -1,
                            .size = (uint64_t)status.st_size};
    MUST_PUSH(&archive->files, file);
    return true;
}

/* A file that is not named after the run, and does not start with a frame, may be anything:
 * an archive of the trace, say. It is not searched. */
static bool is_component(const struct opening *opening, uint32_t file)
{
    struct stf_file *entry = &opening->archive->files.items[file];
    char run[24];
    snprintf(run, sizeof run, ".%08" PRIx32 ".", (uint32_t)opening->archive->index.run);
    entry->ours = opening->run_known && strstr(entry->path, run) != NULL;
    char magic[4];
    return entry->ours || (stf_archive_read(opening->archive, file, 0, magic, sizeof magic) &&
                           (memcmp(magic, STF_CHUNK_MAGIC, sizeof magic) == 0 ||
                            memcmp(magic, STF_LIVE_MAGIC, sizeof magic) == 0));
}

static void find_blocks(struct opening *opening, uint32_t file, uint64_t offset)
{
    struct stf_archive *archive = opening->archive;
    if (!(opening->by_index && opening->run_known && stf_look_up(archive, file, offset)))
        stf_scan(archive, file, offset, UINT64_MAX, &opening->run_known);
}

static bool is_ours_to_search(const struct opening *opening, const char *name)
{
    return opening->searchers == 1
               ? opening->team->index == 0
               : vt_hash_text(0, name) % opening->searchers == opening->team->index;
}

static void scan_file(struct opening *opening, const char *path)
{
    uint32_t file = (uint32_t)opening->archive->files.count;
    if (opening->snapshot != NULL && stf_name_live_node(path) >= 0)
        return;
    if (is_ours_to_search(opening, basename(path)) && add_file(opening, path) &&
        is_component(opening, file))
        find_blocks(opening, file, 0);
}

static int64_t count_blocks(const struct opening *opening)
{
    return vt_team_sum(opening->team, (int64_t)opening->archive->blocks.count);
}

/* Renaming the index leaves the other files their names, in which the run tells whose they are. If
 * that name is still an index of the run, one is a copy of the other, and only a copy that has
 * nothing of its own reads them. */
static void scan_if_of_run(struct opening *opening, const char *path, bool borrows)
{
    struct stf_archive *archive = opening->archive;
    const char *name = basename(path);
    size_t length = stf_name_index_length(name, (uint32_t)archive->index.run);
    if (length == 0)
        return;
    char *index = must_format("%.*s", (int)(name + length - path), path);
    bool orphan = !stf_is_index_of(index, (uint32_t)archive->index.run);
    free(index);
    size_t file = archive->files.count;
    if (orphan || borrows)
        scan_file(opening, path);
    if (archive->files.count > file)
        archive->files.items[file].orphan = orphan;
}

static bool is_named_after(const struct opening *opening, const char *file, const char *index)
{
    uint32_t run = 0;
    if (opening->run_known && stf_name_is_component(file, index, &run))
        return run == (uint32_t)opening->archive->index.run;
    return strncmp(file, index, strlen(index)) == 0 && file[strlen(index)] == '.';
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* The files beside `path` that are named after it; with `renamed`, those of its run that are not.
 */
static void scan_siblings(struct opening *opening, const char *path, bool renamed)
{
    const char *index = basename(path);
    char *folder = must_format("%.*s.", (int)(index - path), path);
    bool borrows = count_blocks(opening) == 0;
    VT_ARRAY(char *) siblings = {0};
    DIR *entries = opendir(folder);
    for (const struct dirent *entry; entries != NULL && (entry = readdir(entries)) != NULL;) {
        if (is_ours_to_search(opening, entry->d_name) &&
            is_named_after(opening, entry->d_name, index) != renamed)
            MUST_PUSH(&siblings, must_format("%.*s%s", (int)(index - path), path, entry->d_name));
    }
    if (entries != NULL)
        closedir(entries);
    SORT_ARRAY(&siblings, compare_names);
    for (size_t i = 0; i < siblings.count; i++) {
        if (renamed)
            scan_if_of_run(opening, siblings.items[i], borrows);
        else
            scan_file(opening, siblings.items[i]);
        free(siblings.items[i]);
    }
    free(siblings.items);
    free(folder);
}

/* A link to an index, such as latest.stf, has no data files of its own. */
static void scan_behind_link(struct opening *opening, const char *path)
{
    char *target = stf_name_behind_link(path);
    int64_t known = count_blocks(opening);
    if (vt_team_min(opening->team, target != NULL) && target != NULL) {
        scan_siblings(opening, target, false);
        scan_siblings(opening, target, true);
    }
    opening->archive->is_linked = count_blocks(opening) > known;
    free(target);
}

/* Returns whether any of them is gone. */
static bool scan_moved_live_files(struct opening *opening)
{
    static const char property[] = "live-file=";
    struct stf_archive *archive = opening->archive;
    vt_bytes paths = {0};
    struct vt_map seen = {0};
    struct stf_scratch scratch = {0};
    struct stf_reader reader = {.archive = archive, .scratch = &scratch};
    for (size_t i = 0, count = archive->blocks.count; i < count; i++) {
        const struct stf_block block = archive->blocks.items[i];
        if (block.header.id.stream != STF_DEFINITIONS_STREAM || block.live)
            continue;
        stf_reader_load(&reader, &block);
        for (const struct stf_shape *shape; (shape = stf_reader_next(&reader)) != NULL;) {
            const char *text = stf_shape_text(shape);
            if (shape->kind != STF_PROPERTY || strncmp(text, property, strlen(property)) != 0)
                continue;
            text += strlen(property);
            if (must_index(&seen, vt_hash_text(0, text), paths.count) == paths.count)
                vt_bytes_add(&paths, text, strlen(text) + 1);
        }
    }
    VT_TEAM_GATHER_ALL(opening->team, &paths);
    bool any_gone = false;
    for (size_t at = 0; at < paths.count; at += strlen((char *)paths.items + at) + 1) {
        const char *path = (char *)paths.items + at;
        scan_file(opening, path);
        any_gone |= is_ours_to_search(opening, basename(path)) && access(path, F_OK) != 0;
    }
    free(paths.items);
    vt_map_clear(&seen);
    stf_reader_release(&reader);
    stf_scratch_release(&scratch);
    return vt_team_max(opening->team, any_gone) != 0;
}

static int compare_places(const void *left, const void *right)
{
    const struct stf_block_id *a = &((const struct stf_block *)left)->header.id;
    const struct stf_block_id *b = &((const struct stf_block *)right)->header.id;
    if (a->rank != b->rank)
        return COMPARE(a->rank, b->rank);
    return a->stream != b->stream ? COMPARE(a->stream, b->stream) : COMPARE(a->number, b->number);
}

/* Of two copies of a block, the one with more merit counts. */
static uint64_t merit(const struct stf_block *block)
{
    return (uint64_t)block->header.raw_size[STF_SHAPES] << 2 | (uint64_t)block->open_polls << 1 |
           !block->live;
}

static void drop_duplicates(struct stf_archive *archive)
{
    SORT_ARRAY(&archive->blocks, compare_places);
    struct stf_block *blocks = archive->blocks.items;
    size_t kept = 0;
    for (size_t i = 0; i < archive->blocks.count; i++) {
        if (kept == 0 || compare_places(&blocks[kept - 1], &blocks[i]) != 0)
            blocks[kept++] = blocks[i];
        else if (merit(&blocks[i]) > merit(&blocks[kept - 1]))
            blocks[kept - 1] = blocks[i];
    }
    archive->blocks.count = kept;
}

static bool is_harmless(const struct stf_archive *archive, const struct stf_flaw *flaw)
{
    struct stf_block wanted = {.header.id = flaw->id};
    return !archive->files.items[flaw->file].ours ||
           (flaw->identified && archive->blocks.count > 0 &&
            bsearch(&wanted, archive->blocks.items, archive->blocks.count, sizeof wanted,
                    compare_places) != NULL);
}

static int compare_flaws(const void *left, const void *right, void *files)
{
    const struct stf_flaw *a = left;
    const struct stf_flaw *b = right;
    const struct stf_file *all = files;
    return FIRST_DIFFERENCE(COMPARE(a->file != 0, b->file != 0),
                            strcmp(all[a->file].path, all[b->file].path),
                            COMPARE(a->offset, b->offset), COMPARE(a->error, b->error));
}

/* Only the process that has a rank's blocks knows whether one survives. */
static void drop_harmless_flaws(struct stf_archive *archive, const struct vt_team *team)
{
    size_t count = archive->flaws.count;
    if (count == 0)
        return;
    qsort_r(archive->flaws.items, count, sizeof *archive->flaws.items, compare_flaws,
            archive->files.items);
    VT_ARRAY(size_t) harmless = {0};
    for (size_t i = 0; i < count; i++) {
        const struct stf_flaw *flaw = &archive->flaws.items[i];
        if (is_harmless(archive, flaw))
            MUST_PUSH(&harmless, i);
    }
    VT_TEAM_GATHER_ALL(team, &harmless);
    for (size_t i = 0; i < harmless.count; i++)
        archive->flaws.items[harmless.items[i]].status = STF_OK;
    archive->flaws.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (archive->flaws.items[i].status != STF_OK)
            archive->flaws.items[archive->flaws.count++] = archive->flaws.items[i];
    }
    free(harmless.items);
}

/* Returns a message if the trace cannot be read at all. */
static char *read_index(struct opening *opening, const char *path)
{
    struct stf_archive *archive = opening->archive;
    if (access(path, R_OK) != 0)
        return must_format("cannot open %s: %s", path, strerror(errno));
    if (!add_file(opening, path))
        return must_format("%s is not a regular file; name the trace's .stf file", path);
    archive->files.items[0].ours = true;
    uint8_t bytes[STF_TEXT_INDEX_SIZE] = {0};
    uint64_t size = archive->files.items[0].size;
    if (!stf_archive_read(archive, 0, 0, bytes, size < sizeof bytes ? size : sizeof bytes))
        return must_format("cannot read %s: %s", path, strerror(errno));

    enum stf_status status = stf_index_decode(bytes, &archive->index);
    archive->is_ascii = status == STF_FOREIGN && bytes[0] == STF_TEXT_INDEX_MAGIC[0];
    if (archive->is_ascii)
        status = stf_index_decode_text((const char *)bytes, &archive->index);
    if (status == STF_FOREIGN && memcmp(bytes, "CLKPERIOD", 9) == 0)
        return must_format("%s is a dump as text; name the trace that it was made from", path);
    if (size < STF_INDEX_SIZE && memcmp(bytes, STF_INDEX_MAGIC, size < 8 ? size : 8) == 0)
        status = STF_DAMAGED;
    if (status == STF_FOREIGN && memcmp(bytes, STF_CHUNK_MAGIC, 2) == 0)
        return must_format("%s is only one part of a trace; name the .stf file", path);
    if (status == STF_FOREIGN || status == STF_NEWER)
        return must_format("%s %s", path, stf_status_text(status));
    if (status == STF_OK && archive->index.world_size > STF_MAX_RANKS)
        return must_format("%s has more than %d ranks, which is the limit", path, STF_MAX_RANKS);
    opening->run_known = status == STF_OK;
    if (status != STF_OK) {
        archive->index = (struct stf_index){0};
        if (opening->team->index == 0)
            MUST_PUSH(&archive->flaws, (struct stf_flaw){.status = status});
    }
    return NULL;
}

static char *explain_no_data(const struct stf_archive *archive, const char *path, bool has_files)
{
    for (size_t i = 0; i < archive->flaws.count; i++) {
        const struct stf_flaw *flaw = &archive->flaws.items[i];
        const char *file = archive->files.items[flaw->file].path;
        if (flaw->error != 0)
            return must_format("%s has no data: cannot read %s: %s", path, file,
                               strerror(flaw->error));
        if (!archive->index.incomplete)
            return must_format("%s has no data: %s %s", path, file, stf_status_text(flaw->status));
    }
    if (archive->index.incomplete && has_files)
        return must_format("%s has no data: its job could not write any", path);
    return must_format("%s has no data: it is only the index of a trace. Copy the files %s.* too "
                       "(those with .%08" PRIx32 ". in their names) into the same folder%s",
                       path, basename(path), (uint32_t)archive->index.run,
                       archive->index.incomplete ? ", if its job could write any" : "");
}

static char *resolve_name(const char *name)
{
    char *longer = must_format("%s.stf", name);
    size_t length = strlen(name);
    bool has_suffix = length >= 4 && strcmp(name + length - 4, ".stf") == 0;
    if (!has_suffix && access(longer, F_OK) == 0)
        return longer;
    longer[length] = '\0';
    return longer;
}

/* Returns a message unless every process has read the same index. */
static char *agree_on_index(struct opening *opening, const char *path)
{
    const struct vt_team *team = opening->team;
    char *error = read_index(opening, path);
    if (error != NULL && team->index > 0) {
        char host[HOST_NAME_MAX + 1] = "";
        gethostname(host, sizeof host - 1);
        char *placed = must_format("process %u on %s: %s", team->index, host, error);
        free(error);
        error = placed;
    }
    error = vt_team_first_error(team, error);
    int64_t run = (int64_t)opening->archive->index.run;
    if (error == NULL && vt_team_min(team, run) != vt_team_max(team, run))
        error = must_format("%s is not the same trace for all processes", path);
    return error;
}

/* A live block has no checksum, so its word alone does not add ranks. */
static void count_ranks(struct stf_archive *archive, const struct vt_team *team)
{
    uint32_t ranks = archive->index.world_size;
    for (size_t i = 0; i < archive->blocks.count; i++) {
        const struct stf_block *block = &archive->blocks.items[i];
        if (block->header.id.rank >= ranks && !block->live)
            ranks = block->header.id.rank + 1;
    }
    archive->ranks = (uint32_t)vt_team_max(team, ranks);
}

/* Without an index, the first chunk tells the run, so one process searches all files. */
static char *search(struct opening *opening, const char *path)
{
    struct stf_archive *archive = opening->archive;
    const struct vt_team *team = opening->team;
    opening->searchers = vt_team_min(team, opening->run_known) ? team->size : 1;
    if (!archive->is_ascii && team->index == 0)
        find_blocks(opening, 0, STF_INDEX_SIZE);
    scan_siblings(opening, path, false);
    scan_behind_link(opening, path);
    scan_siblings(opening, path, true);
    if (scan_moved_live_files(opening)) /* it may have been copied beside the trace just now */
        scan_siblings(opening, path, false);
    for (size_t i = 0; opening->snapshot != NULL && i < opening->snapshot->count; i++) {
        MUST_PUSH(&archive->files, opening->snapshot->items[i]);
        opening->snapshot->items[i] = (struct stf_file){0};
        stf_scan(archive, (uint32_t)archive->files.count - 1, 0, UINT64_MAX, &opening->run_known);
    }
    if (!vt_team_max(team, opening->run_known))
        return must_format("%s is damaged: its index is %s, and no intact chunk is left", path,
                           archive->files.items[0].size > 0 ? "broken" : "empty");
    archive->index.run =
        (uint64_t)vt_team_sum(team, team->index == 0 ? (int64_t)archive->index.run : 0);
    bool has_files = vt_team_max(team, archive->files.count > 1) != 0;
    count_ranks(archive, team);
    stf_distribute(archive, team);
    drop_duplicates(archive);
    drop_harmless_flaws(archive, team);
    return count_blocks(opening) == 0 ? explain_no_data(archive, path, has_files) : NULL;
}

static struct stf_archive *open_archive(const char *name, struct opening opening, char **error)
{
    struct stf_archive *archive = opening.archive = must_allocate(1, sizeof *archive);
    char *path = resolve_name(name);
    *error = agree_on_index(&opening, path);
    if (*error == NULL)
        *error = search(&opening, path);
    vt_map_clear(&opening.inodes);
    free(path);
    if (*error == NULL)
        return archive;
    stf_archive_close(archive);
    return NULL;
}

struct stf_archive *stf_archive_open_shared(const char *name, const struct vt_team *team,
                                            bool by_index, char **error)
{
    return open_archive(name, (struct opening){.team = team, .by_index = by_index}, error);
}

struct stf_archive *stf_archive_open_running(const char *name, stf_snapshot *snapshot,
                                             bool by_index, char **error)
{
    return open_archive(
        name, (struct opening){.team = &vt_team_alone, .by_index = by_index, .snapshot = snapshot},
        error);
}

struct stf_archive *stf_archive_open(const char *name, char **error)
{
    return stf_archive_open_shared(name, &vt_team_alone, false, error);
}

void stf_archive_close(struct stf_archive *archive)
{
    for (size_t i = 0; i < archive->files.count; i++) {
        if (archive->files.items[i].descriptor >= 0)
            close(archive->files.items[i].descriptor);
        free(archive->files.items[i].path);
        free(archive->files.items[i].content);
    }
    free(archive->files.items);
    free(archive->blocks.items);
    free(archive->flaws.items);
    free(archive->live_ranks.items);
    free(archive);
}

size_t stf_archive_stream_length(const struct stf_archive *archive, size_t first)
{
    const struct stf_block *blocks = archive->blocks.items;
    size_t end = first;
    while (end < archive->blocks.count &&
           blocks[end].header.id.rank == blocks[first].header.id.rank &&
           blocks[end].header.id.stream == blocks[first].header.id.stream)
        end++;
    return end - first;
}
