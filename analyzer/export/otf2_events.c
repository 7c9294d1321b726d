/* Writes the events one process at a time, since libotf2 keeps megabytes and a file for each
 * location that is open. */
#include "analyzer/export/otf2_export.h"
#include "analyzer/model/site_text.h"
#include "analyzer/replay/lookahead.h"
#include "util/must.h"

#include <sys/param.h>

enum {
    MOST_HELD_EVENTS = 2048
};

static struct location *add_location(struct otf2_export *export, uint32_t rank, enum stf_role role,
                                     char *name)
{
    struct location *location = must_allocate(1, sizeof *location);
    *location = (struct location){export->locations.count, .rank = rank, .role = role};
    location->name = name;
    MUST_PUSH(&export->locations, location);
    return location;
}

static struct location *location_of(struct otf2_export *export, struct row *row)
{
    if (row->user == NULL)
        row->user = add_location(export, row->thread->rank,
                                 row->number > 0 ? STF_ROLE_RANGES : row->thread->role,
                                 timeline_row_name(row));
    return row->user;
}

static OTF2_EvtWriter *writer_of(struct otf2_export *export, struct location *location,
                                 int64_t *time)
{
    if (location->writer == NULL)
        location->writer = OTF2_Archive_GetEvtWriter(export->archive, location->id);
    *time = location->time = MAX(*time, location->time);
    export->last_time = MAX(export->last_time, *time);
    return location->writer;
}

OTF2_EvtWriter *otf2_writer_at(struct otf2_export *export, const struct thread *thread,
                               int64_t *time)
{
    return writer_of(export, location_of(export, timeline_flush(export->timeline, thread, *time)),
                     time);
}

static void add_attribute(struct otf2_export *export, const char *name, OTF2_Type type,
                          OTF2_AttributeValue value)
{
    OTF2_AttributeRef id = otf2_attribute(export, name, type);
    if (!OTF2_AttributeList_TestAttributeByID(export->attributes, id))
        otf2_check(OTF2_AttributeList_AddAttribute(export->attributes, id, type, value));
}

void otf2_add_detail(struct otf2_export *export, const struct detail *detail)
{
    static const OTF2_Type types[] = {[STF_ATTRIBUTE_SIGNED] = OTF2_TYPE_INT64,
                                      [STF_ATTRIBUTE_UNSIGNED] = OTF2_TYPE_UINT64,
                                      [STF_ATTRIBUTE_DOUBLE] = OTF2_TYPE_DOUBLE,
                                      [STF_ATTRIBUTE_ADDRESS] = OTF2_TYPE_UINT64,
                                      [STF_ATTRIBUTE_TEXT] = OTF2_TYPE_STRING};
    OTF2_AttributeValue value = {.int64 = detail->value};
    if (detail->type == STF_ATTRIBUTE_TEXT)
        value.stringRef = otf2_string(export, detail->text);
    add_attribute(export, detail->name, types[detail->type], value);
}

static void add_path(struct otf2_export *export, uint32_t site)
{
    uint64_t known = vt_map_get_number(&export->path_strings, site);
    if (known == 0) {
        char *path = site_text_path(export->trace, site, PATH_WHOLE);
        known = (uint64_t)otf2_string(export, path) + 1;
        must(vt_map_put_number(&export->path_strings, site, known));
        free(path);
    }
    add_attribute(export, "path", OTF2_TYPE_STRING,
                  (OTF2_AttributeValue){.stringRef = (OTF2_StringRef)(known - 1)});
}

static void write_drawn(struct otf2_export *export, const struct timeline_event *drawn)
{
    int64_t time = drawn->time;
    OTF2_EvtWriter *writer = writer_of(export, location_of(export, drawn->row), &time);
    if (drawn->site != 0 && drawn->type != TIMELINE_END)
        add_attribute(export, "SOURCE_CODE_LOCATION", OTF2_TYPE_SOURCE_CODE_LOCATION,
                      (OTF2_AttributeValue){.sourceCodeLocationRef = drawn->site - 1});
    if (drawn->type == TIMELINE_BEGIN && export->trace->sites.items[drawn->site].caller != 0)
        add_path(export, drawn->site);
    if (drawn->function != 0 && drawn->type == TIMELINE_INSTANT)
        add_attribute(export, "region", OTF2_TYPE_REGION,
                      (OTF2_AttributeValue){.regionRef = otf2_region(export, drawn->function)});
    for (size_t i = 0; i < drawn->details.count; i++)
        otf2_add_detail(export, &drawn->details.items[i]);

    const char *name = drawn->function ? export->trace->functions.items[drawn->function].name : "";
    OTF2_AttributeList *list = export->attributes;
    if (drawn->type == TIMELINE_BEGIN)
        otf2_check(OTF2_EvtWriter_Enter(writer, list, (uint64_t)time,
                                        otf2_region(export, drawn->function)));
    else if (drawn->type == TIMELINE_END)
        otf2_check(OTF2_EvtWriter_Leave(writer, list, (uint64_t)time,
                                        otf2_region(export, drawn->function)));
    else
        otf2_check(OTF2_EvtWriter_ParameterString(writer, list, (uint64_t)time,
                                                  otf2_parameter(export, drawn->kind),
                                                  otf2_string(export, name)));
}

static void write_held(struct otf2_export *export, struct location *location)
{
    for (size_t i = 0; i < location->held.count; i++) {
        write_drawn(export, &location->held.items[i]);
        free(location->held.items[i].details.items);
    }
    free(location->held.items);
    location->held = (__typeof__(location->held)){0};
}

void otf2_draw(void *context, const struct timeline_event *drawn)
{
    struct location *location = location_of(context, drawn->row);
    if (drawn->row->number == 0 || location->writer != NULL) {
        write_drawn(context, drawn);
        return;
    }
    struct timeline_event copy = *drawn;
    copy.details.items = must_allocate(drawn->details.count, sizeof *copy.details.items);
    for (size_t i = 0; i < drawn->details.count; i++)
        copy.details.items[i] = drawn->details.items[i];
    MUST_PUSH(&location->held, copy);
    if (location->held.count == MOST_HELD_EVENTS)
        write_held(context, location);
}

static void write_other(struct otf2_export *export, const struct thread *thread,
                        const struct event *event)
{
    int64_t time = event->time;
    if (event->kind == STF_OVERHEAD) {
        OTF2_EvtWriter *writer = otf2_writer_at(export, thread, &time);
        otf2_check(OTF2_EvtWriter_BufferFlush(writer, NULL, (uint64_t)time,
                                              (uint64_t)(time + event->values[0])));
    } else if (event->kind == STF_COUNT && event->keys->at[0] != 0) {
        uint32_t id = (uint32_t)event->keys->at[0];
        OTF2_EvtWriter *writer = otf2_writer_at(export, thread, &time);
        OTF2_Type type = export->trace->counters.items[id].type == STF_COUNTER_DOUBLE
                             ? OTF2_TYPE_DOUBLE
                             : OTF2_TYPE_INT64;
        otf2_check(OTF2_EvtWriter_Metric(writer, NULL, (uint64_t)time, id - 1, 1, &type,
                                         &(OTF2_MetricValue){.signed_int = event->values[0]}));
    }
}

/* Threads go in the order of time, as one may end what another has started. */
static void write_threads(struct otf2_export *export, const struct process *process,
                          const struct fates *fates, struct stf_scratch *scratch)
{
    size_t count = process->thread_count;
    struct cursor *cursors = must_allocate(count, sizeof *cursors);
    const struct event **next = must_allocate(count, sizeof(struct event *));
    struct otf2_operations *operations = otf2_operations_open(export, process);
    for (size_t i = 0; i < count; i++) {
        cursor_open(&cursors[i], export->trace, &process->threads[i], scratch);
        next[i] = cursor_next(&cursors[i]);
    }
    while (otf2_first_error() == NULL) {
        size_t first = count;
        for (size_t i = 0; i < count; i++) {
            if (next[i] != NULL && (first == count || next[i]->time < next[first]->time))
                first = i;
        }
        if (first == count)
            break;
        const struct thread *thread = &process->threads[first];
        otf2_operations_feed(operations, thread, next[first], &fates[thread->index].voided);
        if (!timeline_feed(export->timeline, thread, next[first]))
            write_other(export, thread, next[first]);
        next[first] = cursor_next(&cursors[first]);
    }
    for (size_t i = 0; i < count; i++) {
        timeline_flush(export->timeline, &process->threads[i], INT64_MAX);
        cursor_close(&cursors[i]);
    }
    otf2_operations_close(operations);
    free(next);
    free(cursors);
}

/* Readers expect both files of a location, even if they are empty. */
static void close_location(struct otf2_export *export, struct location *location)
{
    write_held(export, location);
    OTF2_EvtWriter *writer = writer_of(export, location, &(int64_t){0});
    otf2_check(OTF2_EvtWriter_GetNumberOfEvents(writer, &location->events));
    otf2_check(OTF2_Archive_CloseEvtWriter(export->archive, writer));
    otf2_check(OTF2_Archive_CloseDefWriter(
        export->archive, OTF2_Archive_GetDefWriter(export->archive, location->id)));
    location->writer = NULL;
}

void otf2_write_events(struct otf2_export *export)
{
    struct trace *trace = export->trace;
    for (uint32_t rank = 0; rank < trace->processes.count; rank++) {
        const struct process *process = &trace->processes.items[rank];
        uint32_t first = 0;
        while (first < process->thread_count && process->threads[first].role != STF_ROLE_THREAD)
            first++;
        if (first < process->thread_count)
            location_of(export, timeline_flush(export->timeline, &process->threads[first], 0));
        else
            add_location(export, rank, STF_ROLE_THREAD, must_format("Thread 0"));
    }
    struct fates *fates = lookahead_run(trace, &(struct portion){.trace = trace});
    struct stf_scratch scratch = {0};
    cursors_begin_pass(trace, "writing");
    for (uint32_t rank = 0; rank < trace->processes.count && otf2_first_error() == NULL; rank++) {
        size_t others = export->locations.count;
        write_threads(export, &trace->processes.items[rank], fates, &scratch);
        close_location(export, export->locations.items[rank]);
        for (; others < export->locations.count; others++)
            close_location(export, export->locations.items[others]);
    }
    stf_scratch_release(&scratch);
    lookahead_release(trace, fates);
}
