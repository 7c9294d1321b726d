/* Reads an archive one process at a time, which bounds memory and open files. */
#include "analyzer/export/spool.h"
#include "analyzer/import/otf2_import.h"
#include "util/failure.h"

#include <ctype.h>
#include <inttypes.h>

static VT_PRINTF(2, 3) void note(const struct otf2_import *import, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = must_vformat(format, arguments);
    va_end(arguments);
    import->request->note(text);
    free(text);
}

/* They hold the maps of ids and the clock corrections, which libotf2 then applies. They may be
 * absent. */
static void read_local_definitions(struct otf2_import *import)
{
    OTF2_Reader *archive = import->reader;
    for (size_t i = 0; i < import->locations.count; i++)
        otf2_check(OTF2_Reader_SelectLocation(archive, import->locations.items[i]->self));
    if (otf2_first_error() != NULL || !otf2_check(OTF2_Reader_OpenDefFiles(archive)))
        return;
    for (size_t i = 0; i < import->locations.count && otf2_first_error() == NULL; i++) {
        OTF2_DefReader *reader =
            OTF2_Reader_GetDefReader(archive, import->locations.items[i]->self);
        uint64_t count = 0;
        otf2_catch_errors();
        if (reader != NULL &&
            otf2_check(OTF2_Reader_ReadAllLocalDefinitions(archive, reader, &count)))
            otf2_check(OTF2_Reader_CloseDefReader(archive, reader));
    }
    otf2_check(OTF2_Reader_CloseDefFiles(archive));
}

/* Reads the streams from `first` to before `end` together, and returns the number of events. */
static uint64_t read_streams(struct otf2_import *import, size_t first, size_t end,
                             const OTF2_GlobalEvtReaderCallbacks *callbacks)
{
    OTF2_Reader *archive = import->reader;
    uint64_t count = 0;
    for (size_t i = first; i < end && otf2_first_error() == NULL; i++) {
        if (OTF2_Reader_GetEvtReader(archive, import->streams.items[i].location->self) == NULL)
            otf2_check(OTF2_ERROR_FILE_INTERACTION);
    }
    if (otf2_first_error() != NULL)
        return 0;
    OTF2_GlobalEvtReader *reader = OTF2_Reader_GetGlobalEvtReader(archive);
    if (!otf2_check(OTF2_Reader_RegisterGlobalEvtCallbacks(archive, reader, callbacks, import)))
        return 0;
    OTF2_ErrorCode code = OTF2_Reader_ReadAllGlobalEvents(archive, reader, &count);
    if (code == OTF2_ERROR_INTERRUPTED_BY_CALLBACK || otf2_check(code))
        otf2_check(OTF2_Reader_CloseGlobalEvtReader(archive, reader));
    return count;
}

/* Threads are read together, as one may end what another has started. The rows of ranges after
 * them may be thousands, and each open one takes a file and its buffer. */
static uint64_t read_events(struct otf2_import *import,
                            const OTF2_GlobalEvtReaderCallbacks *callbacks)
{
    size_t together = import->streams.count;
    while (together > 1 && import->streams.items[together - 1].location->flag)
        together--;
    import->request_count = 0;
    vt_map_clear(&import->requests);
    uint64_t count = 0;
    int64_t last = 0;
    for (size_t first = 0, end = together; first < import->streams.count; first = end++) {
        count += read_streams(import, first, end, callbacks);
        last = MAX(last, import->now);
    }
    import->now = last;
    return count;
}

static const char *host_of(const struct otf2_import *import, const struct defined *location)
{
    const struct defined *process =
        location ? otf2_find(import, DEFINED_PROCESSES, location->parent) : NULL;
    const struct defined *node = process ? otf2_find(import, DEFINED_NODES, process->parent) : NULL;
    return node ? otf2_text(import, node->name) : "";
}

/* Score-P calls a stream "HIP[device:stream]" or "CUDA[device:stream]"; we call it "GPU device
 * stream N" or "GPU device queue N". Numbers that the name lacks stay as they are. */
static void read_gpu_numbers(const char *name, int64_t *device, int64_t *queue)
{
    const char *bracket = strchr(name, '[');
    const char *start = strncmp(name, "GPU ", strlen("GPU ")) == 0 ? name + strlen("GPU ")
                        : bracket                                  ? bracket + 1
                                                                   : "";
    if (!isdigit((unsigned char)*start))
        return;
    char *rest = NULL;
    *device = strtoll(start, &rest, 10);
    static const char *const before_queue[] = {":", " stream ", " queue "};
    for (size_t i = 0; i < VT_COUNT_OF(before_queue); i++) {
        const char *found = i > 0 || *rest == ':' ? strstr(rest, before_queue[i]) : NULL;
        if (found != NULL && isdigit((unsigned char)found[strlen(before_queue[i])])) {
            *queue = strtoll(found + strlen(before_queue[i]), NULL, 10);
            return;
        }
    }
}

static void add_stream(struct otf2_import *import, const struct defined *location)
{
    struct stream stream = {location, (uint32_t)import->streams.count + 1, .role = STF_ROLE_THREAD};
    if (location->flag || location->type == OTF2_LOCATION_TYPE_METRIC)
        stream.role = STF_ROLE_RANGES;
    else if (location->type == OTF2_LOCATION_TYPE_ACCELERATOR_STREAM)
        stream.role = STF_ROLE_GPU;
    must_index(&import->stream_positions, location->self, import->streams.count);
    MUST_PUSH(&import->streams, stream);
    struct stf_writer *writer = import->builder.writer;
    STF_WRITE(writer, import->rank, 0, STF_THREAD, 0, otf2_text(import, location->name),
              stream.number);
    int64_t device = 0;
    int64_t queue = stream.number;
    if (stream.role == STF_ROLE_GPU)
        read_gpu_numbers(otf2_text(import, location->name), &device, &queue);
    if (stream.role != STF_ROLE_THREAD)
        STF_WRITE(writer, import->rank, 0, STF_TRACK, 0, NULL, stream.number, stream.role, device,
                  queue);
}

static void end_process(struct otf2_import *import)
{
    if (!import->died)
        builder_end_process(&import->builder, import->rank, import->now);
    for (size_t i = 0; i < import->streams.count; i++) {
        otf2_end_polls(import, &import->streams.items[i]);
        free(import->streams.items[i].frames.items);
    }
    import->streams.count = 0;
    import->now = 0;
    import->died = import->reported = false;
    vt_map_clear(&import->stream_positions);
    vt_map_clear(&import->functions);
    vt_map_clear(&import->requests);
    vt_map_clear(&import->transfers);
}

/* Reads the start of each rank's main location. Returns the largest shift. */
static int64_t compare_clocks(struct otf2_import *import)
{
    OTF2_GlobalEvtReaderCallbacks *callbacks = OTF2_GlobalEvtReaderCallbacks_New();
    otf2_set_clock_callbacks(callbacks);
    for (size_t i = 0; i < import->locations.count && otf2_first_error() == NULL; i++) {
        const struct defined *location = import->locations.items[i];
        if (i > 0 && import->locations.items[i - 1]->rank == location->rank)
            continue;
        import->rank = (uint32_t)location->rank;
        MUST_PUSH(&import->streams, (struct stream){.location = location});
        read_events(import, callbacks);
        import->streams.count = 0;
        if (!import->clocks[import->rank].met)
            break;
    }
    import->rank = 0;
    OTF2_GlobalEvtReaderCallbacks_Delete(callbacks);
    return otf2_align_clocks(import);
}

static void read_processes(struct otf2_import *import)
{
    OTF2_GlobalEvtReaderCallbacks *lookahead = OTF2_GlobalEvtReaderCallbacks_New();
    OTF2_GlobalEvtReaderCallbacks *conversion = OTF2_GlobalEvtReaderCallbacks_New();
    otf2_set_lookahead_callbacks(lookahead);
    otf2_set_region_callbacks(conversion);
    otf2_set_operation_callbacks(conversion);
    uint64_t identity = 0;
    otf2_check(OTF2_Reader_GetTraceId(import->reader, &identity));
    size_t next = 0;
    for (; import->rank < import->world_size && otf2_first_error() == NULL; import->rank++) {
        for (;
             next < import->locations.count && import->locations.items[next]->rank == import->rank;
             next++)
            add_stream(import, import->locations.items[next]);
        builder_process(
            &import->builder, import->rank,
            host_of(import, import->streams.count > 0 ? import->streams.items->location : NULL), 0,
            vt_hash_add(identity, import->rank),
            import->date <= INT64_MAX ? (int64_t)import->date : 0);
        read_events(import, lookahead);
        import->taken = 0;
        uint64_t count = read_events(import, conversion);
        import->left_out += count - import->taken;
        end_process(import);
        if (import->request->report_progress != NULL)
            import->request->report_progress("importing",
                                             (import->rank + 1.0) / import->world_size);
    }
    OTF2_GlobalEvtReaderCallbacks_Delete(lookahead);
    OTF2_GlobalEvtReaderCallbacks_Delete(conversion);
}

static bool was_read(const struct otf2_import *import, char **error)
{
    return otf2_first_error() == NULL ||
           vt_fail(error, "cannot read %s: %s", import->request->paths[0], otf2_first_error());
}

static bool convert(struct otf2_import *import, char **error)
{
    const char *path = import->request->paths[0];
    if (import->world_size == 0 || import->resolution == 0)
        return vt_fail(error, "%s defines no %s; was it written to its end?", path,
                       import->world_size == 0 ? "locations" : "clock");
    if (!builder_open(&import->builder, import->request->output, import->world_size, error))
        return false;
    import->outcomes = otf2_open_outcomes();
    otf2_define_comms(import);
    import->clocks = must_allocate(import->world_size, sizeof *import->clocks);
    int64_t shift = import->is_ours ? 0 : compare_clocks(import);
    read_processes(import);
    if (import->open_requests > 0) {
        STF_WRITE(import->builder.writer, 0, 0, STF_PROPERTY, 0,
                  "filtered=the OTF2 archive lacks the ends of nonblocking operations", 0);
        STF_WRITE(import->builder.writer, 0, 0, STF_PROPERTY, 0, "all-sends=yes", 0);
    }
    spool_close(import->outcomes, error);
    was_read(import, error);
    if (!builder_close(&import->builder, error))
        return false;
    if (import->open_requests > 0)
        note(import,
             "%" PRIu64 " nonblocking receives or collectives have no end in %s, and so no "
             "communicator; they are left out",
             import->open_requests, path);
    if (shift > 0)
        note(import,
             "the clocks in %s differ by up to %.6f s; they are aligned at the first barrier or "
             "allreduce of all ranks",
             path, (double)shift / 1e9);
    if (import->left_out > 0)
        note(import, "%" PRIu64 " events of kinds that STF does not have are left out",
             import->left_out);
    return true;
}

bool import_otf2(const struct import_request *request, char **error)
{
    if (request->path_count > 1)
        return vt_fail(error,
                       "import one OTF2 archive at a time; 'veritrace merge' joins the traces");
    otf2_catch_errors();
    struct otf2_import import = {request, .reader = OTF2_Reader_Open(request->paths[0])};
    char *creator = NULL;
    if (otf2_check(OTF2_Reader_SetSerialCollectiveCallbacks(import.reader)) &&
        otf2_check(OTF2_Reader_GetCreator(import.reader, &creator))) {
        import.is_ours =
            creator != NULL && strncmp(creator, VT_OTF2_CREATOR, strlen(VT_OTF2_CREATOR)) == 0;
        otf2_read_definitions(&import);
        read_local_definitions(&import);
        otf2_check(OTF2_Reader_OpenEvtFiles(import.reader));
    }
    if (was_read(&import, error))
        convert(&import, error);
    if (otf2_first_error() == NULL)
        OTF2_Reader_Close(import.reader);
    for (size_t i = 0; i < import.all.count; i++)
        free(import.all.items[i]);
    for (size_t i = 0; i < DEFINED_TABLES; i++)
        vt_map_clear(&import.tables[i]);
    vt_map_clear(&import.places);
    free(import.clocks);
    free(import.all.items);
    free(import.locations.items);
    free(import.streams.items);
    free(creator);
    return *error == NULL;
}
