/* Perfetto's protobuf trace: one sequence of TrackEvent packets. */
#include "analyzer/export/export.h"
#include "analyzer/export/outfile.h"
#include "analyzer/export/protobuf.h"
#include "analyzer/export/timeline.h"
#include "analyzer/export/two_pass.h"
#include "analyzer/model/site_text.h"
#include "util/must.h"

/* Field numbers and values, from protos/perfetto/trace/perfetto_trace.proto. */
enum {
    TRACE_PACKET = 1,

    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE_ID = 10,
    PACKET_TRACK_EVENT = 11,
    PACKET_INTERNED_DATA = 12,
    PACKET_SEQUENCE_FLAGS = 13,
    PACKET_TRACK_DESCRIPTOR = 60,
    SEQUENCE_STATE_CLEARED = 1,
    SEQUENCE_NEEDS_STATE = 2,

    TRACK_UUID = 1,
    TRACK_NAME = 2,
    TRACK_PROCESS = 3,
    TRACK_THREAD = 4,
    TRACK_PARENT_UUID = 5,
    TRACK_COUNTER = 8,
    PROCESS_PID = 1,
    PROCESS_NAME = 6,
    PROCESS_LABELS = 8,
    THREAD_PID = 1,
    THREAD_TID = 2,
    THREAD_NAME = 5,
    COUNTER_UNIT_NAME = 6,

    EVENT_ANNOTATIONS = 4,
    EVENT_TYPE = 9,
    EVENT_TRACK_UUID = 11,
    EVENT_CATEGORIES = 22,
    EVENT_NAME = 23,
    EVENT_COUNTER_VALUE = 30,
    EVENT_SOURCE_LOCATION_IID = 34,
    EVENT_DOUBLE_COUNTER_VALUE = 44,
    EVENT_FLOW_IDS = 47,
    EVENT_TERMINATING_FLOW_IDS = 48,
    TYPE_SLICE_BEGIN = 1,
    TYPE_SLICE_END = 2,
    TYPE_INSTANT = 3,
    TYPE_COUNTER = 4,

    ANNOTATION_UINT = 3,
    ANNOTATION_INT = 4,
    ANNOTATION_DOUBLE = 5,
    ANNOTATION_STRING = 6,
    ANNOTATION_POINTER = 7,
    ANNOTATION_NAME = 10,
    ANNOTATION_STRING_IID = 17,

    INTERNED_SOURCE_LOCATIONS = 4,
    LOCATION_IID = 1,
    LOCATION_FILE = 2,
    LOCATION_FUNCTION = 3,
    LOCATION_LINE = 4,

    INTERNED_ANNOTATION_STRINGS = 29,
    STRING_IID = 1,
    STRING_TEXT = 2
};

struct slice {
    uint32_t function, site;
};

/* The first `shown` open slices have been written. The next `early` began before the interval and
 * wait for the row to reach it. The rest began after it. */
struct track {
    uint64_t uuid; /* 0 until it has something to show */
    VT_ARRAY(struct slice) open;
    size_t shown, early;
};

struct perfetto {
    struct trace *trace;
    const struct selection *selection;
    struct timeline *timeline;
    FILE *file;
    struct protobuf out;
    uint64_t last_uuid; /* rank r has r + 1 */
    VT_ARRAY(struct track *) tracks;
    struct vt_map counter_uuids;
};

static void begin_packet(struct protobuf *out)
{
    protobuf_begin(out, TRACE_PACKET);
    protobuf_varint(out, PACKET_SEQUENCE_ID, 1);
}

static void end_packet(struct perfetto *perfetto)
{
    struct protobuf *out = &perfetto->out;
    while (out->depth > 0)
        protobuf_end(out);
    if (!ferror_unlocked(perfetto->file))
        fwrite_unlocked(out->bytes.items, 1, out->bytes.count, perfetto->file);
    out->bytes.count = 0;
}

static void begin_descriptor(struct protobuf *out, uint64_t uuid)
{
    begin_packet(out);
    protobuf_begin(out, PACKET_TRACK_DESCRIPTOR);
    protobuf_varint(out, TRACK_UUID, uuid);
}

static void write_sites(struct perfetto *perfetto)
{
    struct protobuf *out = &perfetto->out;
    begin_packet(out);
    protobuf_varint(out, PACKET_SEQUENCE_FLAGS, SEQUENCE_STATE_CLEARED);
    protobuf_begin(out, PACKET_INTERNED_DATA);
    for (size_t id = 1; id < perfetto->trace->sites.count; id++) {
        const struct site *site = &perfetto->trace->sites.items[id];
        if (site->caller != 0) {
            char *path = site_text_path(perfetto->trace, (uint32_t)id, PATH_WHOLE);
            protobuf_begin(out, INTERNED_ANNOTATION_STRINGS);
            protobuf_varint(out, STRING_IID, id);
            protobuf_string(out, STRING_TEXT, path);
            protobuf_end(out);
            free(path);
        }
        protobuf_begin(out, INTERNED_SOURCE_LOCATIONS);
        protobuf_varint(out, LOCATION_IID, id);
        protobuf_string(out, LOCATION_FILE, site->line > 0 ? site->file : site->location);
        protobuf_string(out, LOCATION_FUNCTION, site->function);
        protobuf_varint(out, LOCATION_LINE, (uint32_t)site->line);
        protobuf_end(out);
    }
    end_packet(perfetto);
}

/* Real process and thread ids repeat across hosts, so a track's uuid serves as both. */
static void write_process(struct perfetto *perfetto, uint32_t rank)
{
    struct protobuf *out = &perfetto->out;
    char name[32];
    snprintf(name, sizeof name, "Rank %u", rank);
    begin_descriptor(out, rank + 1);
    protobuf_begin(out, TRACK_PROCESS);
    protobuf_varint(out, PROCESS_PID, rank + 1);
    protobuf_string(out, PROCESS_NAME, name);
    protobuf_string(out, PROCESS_LABELS, perfetto->trace->processes.items[rank].host);
    end_packet(perfetto);
}

static struct track *track_of(struct perfetto *perfetto, struct row *row)
{
    if (row->user == NULL)
        MUST_PUSH(&perfetto->tracks, row->user = must_allocate(1, sizeof(struct track)));
    return row->user;
}

static uint64_t uuid_of(struct perfetto *perfetto, struct row *row)
{
    struct track *track = track_of(perfetto, row);
    if (track->uuid != 0)
        return track->uuid;
    struct protobuf *out = &perfetto->out;
    const struct thread *thread = row->thread;
    char *name = timeline_row_name(row);
    begin_descriptor(out, track->uuid = ++perfetto->last_uuid);
    if (row->number == 0 && thread->role == STF_ROLE_THREAD) {
        protobuf_begin(out, TRACK_THREAD);
        protobuf_varint(out, THREAD_PID, thread->rank + 1);
        protobuf_varint(out, THREAD_TID, thread->number == 0 ? thread->rank + 1 : track->uuid);
        protobuf_string(out, THREAD_NAME, name);
    } else {
        protobuf_varint(out, TRACK_PARENT_UUID, thread->rank + 1);
        protobuf_string(out, TRACK_NAME, name);
    }
    end_packet(perfetto);
    free(name);
    return track->uuid;
}

static void begin_event(struct protobuf *out, uint64_t uuid, int64_t time, int type, uint32_t site)
{
    begin_packet(out);
    protobuf_varint(out, PACKET_TIMESTAMP, (uint64_t)time);
    if (site != 0)
        protobuf_varint(out, PACKET_SEQUENCE_FLAGS, SEQUENCE_NEEDS_STATE);
    protobuf_begin(out, PACKET_TRACK_EVENT);
    protobuf_varint(out, EVENT_TYPE, (uint64_t)type);
    protobuf_varint(out, EVENT_TRACK_UUID, uuid);
    if (site != 0)
        protobuf_varint(out, EVENT_SOURCE_LOCATION_IID, site);
}

static void put_details(struct protobuf *out, const struct detail *details, size_t count)
{
    for (const struct detail *detail = details; count-- > 0; detail++) {
        protobuf_begin(out, EVENT_ANNOTATIONS);
        protobuf_string(out, ANNOTATION_NAME, detail->name);
        if (detail->type == STF_ATTRIBUTE_TEXT)
            protobuf_string(out, ANNOTATION_STRING, detail->text);
        else if (detail->type == STF_ATTRIBUTE_DOUBLE)
            protobuf_fixed64(out, ANNOTATION_DOUBLE, (uint64_t)detail->value);
        else
            protobuf_varint(out,
                            detail->type == STF_ATTRIBUTE_SIGNED     ? ANNOTATION_INT
                            : detail->type == STF_ATTRIBUTE_UNSIGNED ? ANNOTATION_UINT
                                                                     : ANNOTATION_POINTER,
                            (uint64_t)detail->value);
        protobuf_end(out);
    }
}

static void write_drawn(struct perfetto *perfetto, const struct timeline_event *drawn)
{
    static const int types[] = {[TIMELINE_BEGIN] = TYPE_SLICE_BEGIN,
                                [TIMELINE_END] = TYPE_SLICE_END,
                                [TIMELINE_INSTANT] = TYPE_INSTANT};
    struct protobuf *out = &perfetto->out;
    const struct function *function = &perfetto->trace->functions.items[drawn->function];
    bool ends = drawn->type == TIMELINE_END;
    begin_event(out, uuid_of(perfetto, drawn->row), MIN(drawn->time, perfetto->selection->end),
                types[drawn->type], ends ? 0 : drawn->site);
    if (drawn->type == TIMELINE_INSTANT && drawn->function == 0) {
        protobuf_string(out, EVENT_NAME, drawn->kind);
    } else if (!ends) {
        protobuf_string(out, EVENT_NAME, function->name);
        protobuf_string(out, EVENT_CATEGORIES, function->class_name);
        if (*function->domain != '\0')
            put_details(
                out, &(struct detail){"domain", STF_ATTRIBUTE_TEXT, .text = function->domain}, 1);
    }
    if (!ends && perfetto->trace->sites.items[drawn->site].caller != 0) {
        protobuf_begin(out, EVENT_ANNOTATIONS);
        protobuf_string(out, ANNOTATION_NAME, "path");
        protobuf_varint(out, ANNOTATION_STRING_IID, drawn->site);
        protobuf_end(out);
    }
    put_details(out, drawn->details.items, drawn->details.count);
    /* The top bit keeps these apart from the numbers of messages. */
    if (drawn->launch != 0)
        protobuf_fixed64(out, EVENT_FLOW_IDS,
                         vt_hash_add(drawn->row->thread->rank + 1, (uint64_t)drawn->launch) |
                             (uint64_t)1 << 63);
    end_packet(perfetto);
}

/* Slices that reach into the interval from before are cut to begin with it. */
static void show_early(struct perfetto *perfetto, struct row *row)
{
    for (struct track *track = track_of(perfetto, row); track->early > 0; track->early--) {
        const struct slice *slice = &track->open.items[track->shown++];
        write_drawn(perfetto,
                    &(struct timeline_event){TIMELINE_BEGIN, row, perfetto->selection->start,
                                             .function = slice->function, .site = slice->site});
    }
}

static void draw(void *context, const struct timeline_event *drawn)
{
    struct perfetto *perfetto = context;
    const struct selection *selection = perfetto->selection;
    struct track *track = track_of(perfetto, drawn->row);
    bool inside = selection_has_time(selection, drawn->time);
    if (drawn->time >= selection->start + (drawn->type == TIMELINE_END))
        show_early(perfetto, drawn->row);
    if (drawn->type == TIMELINE_BEGIN) {
        MUST_PUSH(&track->open, (struct slice){drawn->function, drawn->site});
        track->early += drawn->time < selection->start;
        track->shown += inside;
    } else if (drawn->type == TIMELINE_END) {
        inside = --track->open.count < track->shown;
        track->shown -= inside;
        track->early = MIN(track->early, track->open.count - track->shown);
    }
    if (inside)
        write_drawn(perfetto, drawn);
}

static bool is_selected(const struct perfetto *perfetto, const struct thread *thread, int64_t time)
{
    return thread != NULL && selection_has_rank(perfetto->selection, thread->rank) &&
           selection_has_time(perfetto->selection, time);
}

/* `flow` is 0 unless both ends of the message are written. */
static void write_message(struct perfetto *perfetto, const struct operation *end, int64_t flow)
{
    bool sends = end->kind == STF_SEND;
    const struct thread *thread = sends ? end->begin.thread : end->end.thread;
    int64_t time = sends ? end->started : end->finished;
    if (!is_selected(perfetto, thread, time))
        return;
    struct row *row = timeline_flush(perfetto->timeline, thread, time);
    show_early(perfetto, row);
    const struct detail details[] = {
        {sends ? "receiver" : "sender", .value = MAX(end->peer, -1)},
        {"tag", .value = end->tag},
        {"bytes", .value = sends ? end->sent : end->received},
        {"comm", STF_ATTRIBUTE_TEXT, .text = perfetto->trace->comms.items[end->comm].name}};
    struct protobuf *out = &perfetto->out;
    begin_event(out, uuid_of(perfetto, row), time, TYPE_INSTANT, 0);
    protobuf_string(out, EVENT_NAME, sends ? "send" : "receive");
    put_details(out, details, VT_COUNT_OF(details));
    if (flow != 0)
        protobuf_fixed64(out, sends ? EVENT_FLOW_IDS : EVENT_TERMINATING_FLOW_IDS, (uint64_t)flow);
    end_packet(perfetto);
}

static void on_started(void *context, struct operation *send)
{
    const struct operation_end *known_end = send->user_pointer;
    if (send->kind == STF_SEND && !send->voided)
        write_message(
            context, send,
            is_selected(context, known_end->receiver, known_end->finished) ? send->user_number : 0);
}

static void on_finished(void *context, struct operation *receive)
{
    const struct operation *send = receive->partner;
    if (two_pass_is_received(receive))
        write_message(context, receive,
                      send && is_selected(context, send->begin.thread, send->started)
                          ? send->user_number
                          : 0);
}

static uint64_t counter_uuid(struct perfetto *perfetto, const struct thread *thread, int64_t id)
{
    const struct counter *counter = &perfetto->trace->counters.items[id];
    uint32_t number = counter->target == STF_TARGET_THREAD ? thread->number : 0;
    uint64_t key = vt_hash_add((uint64_t)thread->rank << 32 | number, (uint64_t)id);
    uint64_t uuid = must_index(&perfetto->counter_uuids, key, perfetto->last_uuid + 1);
    if (uuid <= perfetto->last_uuid)
        return uuid;
    struct protobuf *out = &perfetto->out;
    char *name = number > 0        ? must_format("%s (thread %u)", counter->name, number)
                 : *counter->scope ? must_format("%s (%s)", counter->name, counter->scope)
                                   : must_format("%s", counter->name);
    begin_descriptor(out, perfetto->last_uuid = uuid);
    protobuf_varint(out, TRACK_PARENT_UUID, thread->rank + 1);
    protobuf_string(out, TRACK_NAME, name);
    protobuf_begin(out, TRACK_COUNTER);
    if (*counter->unit != '\0')
        protobuf_string(out, COUNTER_UNIT_NAME, counter->unit);
    end_packet(perfetto);
    free(name);
    return uuid;
}

static void write_sample(struct perfetto *perfetto, const struct thread *thread,
                         const struct event *event)
{
    struct protobuf *out = &perfetto->out;
    int64_t id = event->keys->at[0];
    begin_event(out, counter_uuid(perfetto, thread, id), event->time, TYPE_COUNTER, 0);
    if (perfetto->trace->counters.items[id].type == STF_COUNTER_DOUBLE)
        protobuf_fixed64(out, EVENT_DOUBLE_COUNTER_VALUE, (uint64_t)event->values[0]);
    else
        protobuf_varint(out, EVENT_COUNTER_VALUE, (uint64_t)event->values[0]);
    end_packet(perfetto);
}

static void on_event(void *context, const struct cursor *cursor, const struct event *event)
{
    struct perfetto *perfetto = context;
    const struct thread *thread = cursor->thread;
    if (!selection_has_rank(perfetto->selection, thread->rank) ||
        timeline_feed(perfetto->timeline, thread, event))
        return;
    switch (event->kind) {
    case STF_COUNT:
        if (selection_has_time(perfetto->selection, event->time))
            write_sample(perfetto, thread, event);
        break;
    case STF_PROBE:
    case STF_COLLECTIVE:
    case STF_RMA:
    case STF_RMA_SYNC:
    case STF_IO:
    case STF_OVERHEAD:
        timeline_describe(perfetto->timeline, thread, event);
        break;
    default:
        break;
    }
}

bool export_perfetto(struct trace *trace, int64_t most_polls, const struct selection *selection,
                     const char *path, char **error)
{
    struct outfile file;
    if (!outfile_open(&file, path, error))
        return false;
    struct perfetto perfetto = {trace, selection, .file = file.stream,
                                .last_uuid = trace->processes.count};
    perfetto.timeline = timeline_open(trace, most_polls, (struct timeline_sink){&perfetto, draw});
    write_sites(&perfetto);
    for (uint32_t rank = 0; rank < trace->processes.count; rank++) {
        if (selection_has_rank(selection, rank))
            write_process(&perfetto, rank);
    }
    two_pass_run(trace, "writing",
                 &(struct replay_visitor){&perfetto, on_event, on_started, on_finished, NULL},
                 error);
    for (size_t i = 0; i < trace->threads.count; i++)
        timeline_flush(perfetto.timeline, &trace->threads.items[i], INT64_MAX);

    timeline_close(perfetto.timeline);
    for (size_t i = 0; i < perfetto.tracks.count; i++) {
        free(perfetto.tracks.items[i]->open.items);
        free(perfetto.tracks.items[i]);
    }
    free(perfetto.tracks.items);
    free(perfetto.out.bytes.items);
    vt_map_clear(&perfetto.counter_uuids);
    return outfile_close(&file, error);
}
