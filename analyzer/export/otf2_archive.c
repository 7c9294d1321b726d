/* The archive is written in a folder of its own, and moved into place when it is whole. */
#include "analyzer/export/export.h"
#include "analyzer/export/otf2_export.h"
#include "analyzer/export/outfile.h"
#include "autoconfig.h"
#include "stf/names.h"
#include "util/failure.h"

#include <ftw.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

static OTF2_FlushType always_flush(void *context, OTF2_FileType type, OTF2_LocationRef location,
                                   void *caller, bool final)
{
    (void)context, (void)type, (void)location, (void)caller, (void) final;
    return OTF2_FLUSH;
}

/* Refusing a second chunk makes libotf2 write the first. Left alone, it keeps 128 MB a location. */
static void *allocate_chunk(void *context, OTF2_FileType type, OTF2_LocationRef location,
                            void **chunk, uint64_t size)
{
    (void)context, (void)type, (void)location;
    return *chunk != NULL ? NULL : (*chunk = must_allocate(1, size));
}

static void free_chunk(void *context, OTF2_FileType type, OTF2_LocationRef location, void **chunk,
                       bool final)
{
    (void)context, (void)type, (void)location, (void) final;
    free(*chunk);
    *chunk = NULL;
}

static bool *find_comms_like_world(const struct trace *trace)
{
    bool *like_world = must_allocate(trace->comms.count, sizeof *like_world);
    for (size_t id = 1; id < trace->comms.count; id++) {
        const struct comm *comm = &trace->comms.items[id];
        like_world[id] = !comm->is_inter && (size_t)comm->size == trace->processes.count;
        for (size_t i = 0; i < comm->members.count; i++)
            like_world[id] &=
                (uint32_t)comm->members.items[i].rank == comm->members.items[i].world_rank;
    }
    return like_world;
}

static void release(struct otf2_export *export)
{
    for (size_t i = 0; i < export->locations.count; i++) {
        free(export->locations.items[i]->name);
        free(export->locations.items[i]);
    }
    for (size_t i = 0; i < export->epoch_groups.count; i++)
        free(export->epoch_groups.items[i].ranks);
    free(export->locations.items);
    free(export->epoch_groups.items);
    free(export->like_world);
    vt_map_clear(&export->strings);
    vt_map_clear(&export->path_strings);
    vt_map_clear(&export->attribute_ids);
    vt_map_clear(&export->parameter_ids);
    vt_map_clear(&export->epoch_group_ids);
    OTF2_AttributeList_Delete(export->attributes);
    timeline_close(export->timeline);
}

static void write_content(struct trace *trace, int64_t most_polls, OTF2_Archive *archive)
{
    struct otf2_export export = {.trace = trace,
                                 .archive = archive,
                                 .definitions = OTF2_Archive_GetGlobalDefWriter(archive),
                                 .attributes = OTF2_AttributeList_New(),
                                 .like_world = find_comms_like_world(trace)};
    export.timeline = timeline_open(trace, most_polls, (struct timeline_sink){&export, otf2_draw});
    otf2_write_events(&export);
    if (otf2_first_error() == NULL)
        otf2_write_definitions(&export);
    if (export.left_out > 0)
        trace_note(trace, NOTE_REMARK,
                   "%" PRIu64 " operations are left out, since OTF2 cannot name a partner or "
                   "communicator that is not in the trace",
                   export.left_out);
    release(&export);
}

static void write_archive(struct trace *trace, int64_t most_polls, const char *folder,
                          const char *name)
{
    static const OTF2_FlushCallbacks flushing = {always_flush, NULL};
    static const OTF2_MemoryCallbacks memory = {allocate_chunk, free_chunk};
    /* The largest group must fit into one chunk. */
    uint64_t largest = 6 * MAX(trace->processes.count, trace->functions.count);
    uint64_t definitions_size =
        MIN(OTF2_CHUNK_SIZE_MIN * (1 + largest / (OTF2_CHUNK_SIZE_MIN / 2)), OTF2_CHUNK_SIZE_MAX);
    OTF2_Archive *archive =
        OTF2_Archive_Open(folder, name, OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_MIN, definitions_size,
                          OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    const char *program = trace_property(trace, "program");
    char *repaired = program ? fields_repair_text(program) : NULL;
    if (otf2_check(OTF2_Archive_SetFlushCallbacks(archive, &flushing, NULL)) &&
        otf2_check(OTF2_Archive_SetMemoryCallbacks(archive, &memory, NULL)) &&
        otf2_check(OTF2_Archive_SetSerialCollectiveCallbacks(archive)) &&
        otf2_check(OTF2_Archive_SetCreator(archive, VT_OTF2_CREATOR " " PACKAGE_VERSION)) &&
        otf2_check(OTF2_Archive_SetDescription(archive, repaired  ? repaired
                                                        : program ? program
                                                                  : "")) &&
        otf2_check(OTF2_Archive_OpenEvtFiles(archive)) &&
        otf2_check(OTF2_Archive_OpenDefFiles(archive)))
        write_content(trace, most_polls, archive);
    free(repaired);
    /* libotf2 is not safe to close after a failed write. */
    if (otf2_first_error() == NULL && otf2_check(OTF2_Archive_CloseEvtFiles(archive)) &&
        otf2_check(OTF2_Archive_CloseDefFiles(archive)))
        otf2_check(OTF2_Archive_Close(archive));
}

/* Only what libotf2 writes goes, and folders that are then empty. */
static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)place;
    if (type == FTW_DP)
        rmdir(path);
    else if (stf_name_ends_in(path, ".evt") || stf_name_ends_in(path, ".def") ||
             stf_name_ends_in(path, ".otf2"))
        unlink(path);
    return 0;
}

/* The old archive is put aside first, and the anchor comes last. Steps are undone on failure. */
static bool move_into_place(const char *fresh, const char *old, const char *target, char **error)
{
    static const char *const suffixes[] = {".otf2", ".def", "", "", ".def", ".otf2"};
    enum {
        STEPS = VT_COUNT_OF(suffixes)
    };
    char *from[STEPS];
    char *to[STEPS];
    for (size_t i = 0; i < STEPS; i++) {
        from[i] = must_format("%s%s", i < STEPS / 2 ? target : fresh, suffixes[i]);
        to[i] = must_format("%s%s", i < STEPS / 2 ? old : target, suffixes[i]);
    }
    size_t done = 0;
    while (done < STEPS &&
           (rename(from[done], to[done]) == 0 || (done < STEPS / 2 && errno == ENOENT)))
        done++;
    if (done < STEPS)
        outfile_failure(done < STEPS / 2 ? from[done] : to[done], errno, error);
    while (*error != NULL && done-- > 0)
        rename(to[done], from[done]);
    for (size_t i = 0; i < STEPS; i++) {
        free(from[i]);
        free(to[i]);
    }
    return *error == NULL;
}

static bool check_target(const char *target, char **error)
{
    char *anchor = must_format("%s.otf2", target);
    char *definitions = must_format("%s.def", target);
    struct stat status;
    bool is_archive = access(anchor, F_OK) == 0;
    const char *obstacle = lstat(target, &status) == 0 && !(is_archive && S_ISDIR(status.st_mode))
                               ? target
                           : !is_archive && lstat(definitions, &status) == 0 ? definitions
                                                                             : NULL;
    if (obstacle != NULL)
        vt_fail(error,
                "the archive needs the name %s, which something else has; "
                "choose another directory",
                obstacle);
    free(anchor);
    free(definitions);
    return *error == NULL;
}

bool export_otf2(struct trace *trace, int64_t most_polls, const char *folder, const char *name,
                 char **error)
{
    char *target = must_format("%s/%s", folder, name);
    char *staging = outfile_provisional_name(target);
    bool created = check_target(target, error) && mkdir(folder, ACCESSPERMS) == 0;
    if (*error == NULL && mkdir(staging, ACCESSPERMS) != 0)
        outfile_failure(folder, errno, error);
    if (*error == NULL) {
        char *fresh = must_format("%s/%s", staging, name);
        char *old = must_format("%s-old", fresh);
        otf2_catch_errors();
        write_archive(trace, most_polls, staging, name);
        if (otf2_first_error() != NULL)
            vt_fail(error, "cannot write %s.otf2: %s", target, otf2_first_error());
        else
            move_into_place(fresh, old, target, error);
        nftw(staging, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
        free(fresh);
        free(old);
    }
    if (*error != NULL && created)
        rmdir(folder);
    free(staging);
    free(target);
    return *error == NULL;
}
