/* Regions, metrics and parameters. */
#include "analyzer/export/fields.h"
#include "analyzer/import/otf2_import.h"
#include "analyzer/model/function_flags.h"
#include "util/must.h"

#include <sys/param.h>

int64_t otf2_time(const struct otf2_import *import, OTF2_TimeStamp time)
{
    unsigned __int128 ticks = time - MIN(time, import->offset);
    unsigned __int128 ns = ticks * 1000000000 / import->resolution;
    return (int64_t)MIN(ns, (unsigned __int128)1 << 60) + import->clocks[import->rank].shift;
}

/* Readers take runs that touch for one loop. */
void otf2_end_polls(struct otf2_import *import, struct stream *stream)
{
    for (size_t i = 0; i < stream->run_count; i++) {
        const struct poll_run *run = &stream->runs[i];
        int64_t last = i + 1 < stream->run_count ? MAX(run->last, run[1].first) : run->last;
        STF_WRITE(import->builder.writer, import->rank, stream->number, STF_POLLS,
                  (uint64_t)run->first, NULL, run->function, run->site, run->count, run->busy,
                  MIN(last, import->now) - run->first);
    }
    if (stream->defers_enter) {
        const struct frame *top = &stream->frames.items[stream->frames.count - 1];
        STF_WRITE(import->builder.writer, import->rank, stream->number, STF_ENTER,
                  (uint64_t)top->start, NULL, top->function, top->site);
    }
    stream->run_count = 0;
    stream->defers_enter = false;
}

static void add_polls(struct otf2_import *import, struct stream *stream, const struct frame *call)
{
    stream->defers_enter = false;
    if (stream->run_count == STF_LIVE_POLLS)
        otf2_end_polls(import, stream);
    struct poll_run *run = stream->runs;
    while (run < stream->runs + stream->run_count &&
           (run->function != call->function || run->site != call->site))
        run++;
    if (run == stream->runs + stream->run_count)
        stream->runs[stream->run_count++] =
            (struct poll_run){call->function, call->site, .first = call->start};
    run->count += MIN(MAX(call->polls, 1), INT64_MAX - run->count);
    run->busy += import->now - call->start;
    run->last = MAX(import->now, call->polls_end);
}

static struct stream *take_keeping_polls(OTF2_LocationRef location, OTF2_TimeStamp time,
                                         struct otf2_import *import)
{
    import->now = otf2_time(import, time);
    import->taken++;
    return &import->streams.items[must_index(&import->stream_positions, location, 0)];
}

struct stream *otf2_take(OTF2_EVENT_PARAMETERS)
{
    (void)attributes;
    struct stream *stream = take_keeping_polls(location, time, context);
    otf2_end_polls(context, stream);
    return stream;
}

struct attribute {
    const char *name;
    OTF2_Type type;
    OTF2_AttributeValue value;
};

/* False after the last. */
static bool attribute_at(const struct otf2_import *import, const OTF2_AttributeList *attributes,
                         uint32_t index, struct attribute *attribute)
{
    OTF2_AttributeRef id = 0;
    if (attributes == NULL || index >= OTF2_AttributeList_GetNumberOfElements(attributes) ||
        OTF2_AttributeList_GetAttributeByIndex(attributes, index, &id, &attribute->type,
                                               &attribute->value) != OTF2_SUCCESS)
        return false;
    const struct defined *defined = otf2_find(import, DEFINED_ATTRIBUTES, id);
    attribute->name = defined ? otf2_text(import, defined->name) : "";
    return true;
}

bool otf2_number(const struct otf2_import *import, const OTF2_AttributeList *attributes,
                 const char *name, int64_t *value)
{
    struct attribute each;
    for (uint32_t i = 0; attribute_at(import, attributes, i, &each); i++) {
        if ((each.type == OTF2_TYPE_INT64 || each.type == OTF2_TYPE_UINT64) &&
            strcmp(each.name, name) == 0) {
            *value = each.value.int64;
            return true;
        }
    }
    return false;
}

static void put_attribute(struct otf2_import *import, struct stream *stream,
                          struct attribute attribute)
{
    struct builder *builder = &import->builder;
    enum stf_attribute_type type = STF_ATTRIBUTE_SIGNED;
    int64_t value = attribute.value.int64;
    if (attribute.type == OTF2_TYPE_STRING) {
        type = STF_ATTRIBUTE_TEXT;
        value = builder_text(builder, import->rank, STF_LABEL,
                             otf2_text(import, attribute.value.stringRef));
    } else if (attribute.type == OTF2_TYPE_UINT64 || attribute.type == OTF2_TYPE_DOUBLE) {
        type = attribute.type == OTF2_TYPE_DOUBLE ? STF_ATTRIBUTE_DOUBLE : STF_ATTRIBUTE_UNSIGNED;
    } else if (attribute.type != OTF2_TYPE_INT64) {
        return;
    }
    OTF2_PUT(import, stream, STF_ATTRIBUTE,
             builder_text(builder, import->rank, STF_LABEL, attribute.name), type, value);
}

/* `source` is a region or a source code location, or NULL. */
static int64_t site_of(struct otf2_import *import, const OTF2_AttributeList *attributes,
                       const struct defined *source)
{
    struct attribute each;
    bool given = false;
    for (uint32_t i = 0; attribute_at(import, attributes, i, &each); i++) {
        if (each.type == OTF2_TYPE_SOURCE_CODE_LOCATION) {
            source = otf2_find(import, DEFINED_SOURCES, each.value.sourceCodeLocationRef);
            given = true;
        }
    }
    if (source == NULL || (source->line == 0 && !given))
        return 0;
    return builder_site(&import->builder, import->rank, otf2_text(import, source->file),
                        source->line);
}

/* EZTrace marks MPI's functions by nothing but their names. */
static const char *class_of(const struct otf2_import *import, const struct stream *stream,
                            const struct defined *region)
{
    static const char *const paradigms[256] = {
        [OTF2_PARADIGM_OPENMP] = "OpenMP",   [OTF2_PARADIGM_CUDA] = "CUDA",
        [OTF2_PARADIGM_PTHREAD] = "Pthread", [OTF2_PARADIGM_SHMEM] = "SHMEM",
        [OTF2_PARADIGM_OPENCL] = "OpenCL",   [OTF2_PARADIGM_HIP] = "HIP"};
    static const char *const gpu_classes[] = {STF_GPU_CLASSES};
    const struct defined *group = otf2_find(import, DEFINED_CLASSES, region->self);
    if (region->paradigm == OTF2_PARADIGM_MPI ||
        (!import->is_ours && strncasecmp(otf2_text(import, region->name), "MPI_", 4) == 0))
        return "MPI";
    if (stream->role == STF_ROLE_GPU && !import->is_ours)
        return gpu_classes[STF_GPU_KERNEL];
    if (group != NULL)
        return otf2_text(import, group->name);
    return paradigms[region->paradigm] ? paradigms[region->paradigm] : "Application";
}

static struct frame frame_of(struct otf2_import *import, const struct stream *stream,
                             OTF2_RegionRef id)
{
    uint64_t key = (uint64_t)id << 2 | stream->role;
    uint64_t known = vt_map_get_number(&import->functions, key);
    const struct defined *region = known == 0 ? otf2_find(import, DEFINED_REGIONS, id) : NULL;
    if (region != NULL) {
        const char *class_name = class_of(import, stream, region);
        const char *domain = import->is_ours ? otf2_text(import, region->description) : "";
        int64_t function = builder_function(&import->builder, import->rank,
                                            otf2_text(import, region->name), class_name, domain);
        int64_t flags = function_flags_by_name(
            &(struct function){.name = otf2_text(import, region->name), .class_name = class_name});
        known = (uint64_t)function << 3 | ((flags & STF_READS_CLOCK) != 0) << 2 |
                ((flags & STF_IS_POLL) != 0) << 1 |
                (strcmp(class_name, "MPI") == 0 || strcmp(class_name, STF_SHMEM_CLASS) == 0);
        must(vt_map_put_number(&import->functions, key, known));
    }
    return (struct frame){id,
                          (int64_t)(known >> 3),
                          .start = import->now,
                          .is_mpi = known & 1,
                          .is_poll = known & 2,
                          .reads_clock = known & 4};
}

static void describe_gpu_work(struct otf2_import *import, struct stream *stream,
                              const OTF2_AttributeList *attributes)
{
    static const char *const names[] = {"work", "bytes", "blocks", "threads", "launch"};
    int64_t keys[VT_COUNT_OF(names)] = {0};
    for (size_t i = 0; i < VT_COUNT_OF(names); i++)
        otf2_number(import, attributes, names[i], &keys[i]);
    OTF2_PUT(import, stream, STF_GPU_WORK, keys[0], keys[1], keys[2], keys[3], keys[4]);
}

static void enter(struct otf2_import *import, struct stream *stream,
                  const OTF2_AttributeList *attributes, OTF2_RegionRef region,
                  const struct defined *source)
{
    struct frame frame = frame_of(import, stream, region);
    frame.site = site_of(import, attributes, source);
    int64_t span = 0;
    if (import->is_ours && frame.is_mpi && otf2_number(import, attributes, "calls", &frame.polls) &&
        otf2_number(import, attributes, "loop_ns", &span))
        frame.polls_end = frame.start + MIN(MAX(span, 0), INT64_MAX / 4);
    bool polls = stream->role == STF_ROLE_THREAD &&
                 (frame.polls > 0 || frame.is_poll || (frame.reads_clock && stream->run_count > 0));
    if (!polls || stream->defers_enter)
        otf2_end_polls(import, stream);
    stream->defers_enter = polls;
    frame.written = frame.is_mpi || !import->request->only_mpi;
    if (frame.written && !polls)
        OTF2_PUT(import, stream, stream->role == STF_ROLE_RANGES ? STF_PUSH : STF_ENTER,
                 frame.function, frame.site);
    if (frame.written && stream->role == STF_ROLE_GPU)
        describe_gpu_work(import, stream, attributes);
    MUST_PUSH(&stream->frames, frame);
}

static bool is_unfinished(const struct otf2_import *import, const OTF2_AttributeList *attributes)
{
    struct attribute first;
    return import->is_ours && attribute_at(import, attributes, 0, &first) &&
           first.type == OTF2_TYPE_STRING && strcmp(first.name, "status") == 0 &&
           strcmp(otf2_text(import, first.value.stringRef), "unfinished") == 0;
}

/* Leaving a region ends those inside it too. One that is not open is passed over. */
static void leave(struct otf2_import *import, struct stream *stream,
                  const OTF2_AttributeList *attributes, OTF2_RegionRef region)
{
    size_t found = stream->frames.count;
    while (found > 0 && stream->frames.items[found - 1].region != region)
        found--;
    bool unfinished = is_unfinished(import, attributes);
    if (stream->defers_enter && found == stream->frames.count && !unfinished) {
        add_polls(import, stream, &stream->frames.items[--stream->frames.count]);
        return;
    }
    otf2_end_polls(import, stream);
    while (found > 0 && stream->frames.count >= found) {
        const struct frame *frame = &stream->frames.items[--stream->frames.count];
        import->died |= unfinished && frame->is_mpi;
        if (frame->written && unfinished)
            OTF2_PUT(import, stream, STF_MOMENT, 0);
        else if (frame->written)
            OTF2_PUT(import, stream, stream->role == STF_ROLE_RANGES ? STF_POP : STF_LEAVE, 0);
    }
}

static OTF2_CallbackCode on_enter(OTF2_EVENT_PARAMETERS, OTF2_RegionRef region)
{
    enter(context, take_keeping_polls(location, time, context), attributes, region,
          otf2_find(context, DEFINED_REGIONS, region));
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_leave(OTF2_EVENT_PARAMETERS, OTF2_RegionRef region)
{
    leave(context, take_keeping_polls(location, time, context), attributes, region);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_context_enter(OTF2_EVENT_PARAMETERS, OTF2_CallingContextRef id,
                                          uint32_t distance)
{
    (void)distance;
    const struct defined *call = otf2_find(context, DEFINED_CONTEXTS, id);
    if (call != NULL)
        enter(context, OTF2_TAKE, attributes, (OTF2_RegionRef)call->parent,
              otf2_find(context, DEFINED_SOURCES, call->other));
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_context_leave(OTF2_EVENT_PARAMETERS, OTF2_CallingContextRef id)
{
    const struct defined *call = otf2_find(context, DEFINED_CONTEXTS, id);
    if (call != NULL)
        leave(context, OTF2_TAKE, attributes, (OTF2_RegionRef)call->parent);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_flush(OTF2_EVENT_PARAMETERS, OTF2_TimeStamp stop)
{
    struct otf2_import *import = context;
    struct stream *stream = OTF2_TAKE;
    OTF2_PUT(import, stream, STF_OVERHEAD, STF_OVERHEAD_FLUSH,
             otf2_time(import, stop) - import->now);
    return OTF2_CALLBACK_SUCCESS;
}

static int64_t counter_of(struct otf2_import *import, const struct defined *member,
                          const struct defined *instance, bool is_double)
{
    struct builder *builder = &import->builder;
    int64_t id = 0;
    if (!builder_is_new(builder, import->rank, STF_COUNTER, member->self, &id))
        return id;
    int timing = member->mode & OTF2_METRIC_TIMING_MASK;
    int scope = instance ? instance->type : OTF2_SCOPE_LOCATION;
    const char *class_name = import->is_ours ? otf2_text(import, member->description) : "OTF2";
    STF_WRITE(builder->writer, import->rank, 0, STF_COUNTER, 0, otf2_text(import, member->name), id,
              builder_text(builder, import->rank, STF_STRING, class_name),
              builder_text(builder, import->rank, STF_STRING, otf2_text(import, member->file)),
              is_double, (member->mode & OTF2_METRIC_VALUE_MASK) == OTF2_METRIC_VALUE_ACCUMULATED,
              timing == OTF2_METRIC_TIMING_NEXT    ? STF_VALID_AFTER
              : timing == OTF2_METRIC_TIMING_POINT ? STF_VALID_POINT
                                                   : STF_VALID_BEFORE,
              scope == OTF2_SCOPE_LOCATION           ? STF_TARGET_THREAD
              : scope == OTF2_SCOPE_SYSTEM_TREE_NODE ? STF_TARGET_NODE
                                                     : STF_TARGET_PROCESS);
    return id;
}

static OTF2_CallbackCode on_metric(OTF2_EVENT_PARAMETERS, OTF2_MetricRef id, uint8_t count,
                                   const OTF2_Type *types, const OTF2_MetricValue *values)
{
    struct otf2_import *import = context;
    const struct defined *instance = otf2_find(import, DEFINED_INSTANCES, id);
    const struct defined *metric =
        otf2_find(import, DEFINED_METRICS, instance ? instance->parent : id);
    struct stream *stream = metric ? OTF2_TAKE : NULL;
    for (uint32_t i = 0; stream != NULL && i < MIN(count, metric->member_count); i++) {
        const struct defined *member = otf2_find(import, DEFINED_MEMBERS, metric->members[i]);
        if (member == NULL)
            continue;
        bool is_double = member->type == OTF2_TYPE_DOUBLE || member->scale != 1;
        OTF2_MetricValue value = values[i];
        if (is_double)
            value.floating_point =
                member->scale * (types[i] == OTF2_TYPE_DOUBLE  ? value.floating_point
                                 : types[i] == OTF2_TYPE_INT64 ? (double)value.signed_int
                                                               : (double)value.unsigned_int);
        OTF2_PUT(import, stream, STF_COUNT, counter_of(import, member, instance, is_double),
                 value.signed_int);
    }
    return OTF2_CALLBACK_SUCCESS;
}

/* A parameter becomes a mark of its name. One of our own exports names the mark's region. */
static OTF2_CallbackCode mark(struct otf2_import *import, struct stream *stream,
                              const OTF2_AttributeList *attributes, OTF2_ParameterRef id,
                              struct attribute value)
{
    const struct defined *parameter = otf2_find(import, DEFINED_PARAMETERS, id);
    int64_t function = 0;
    struct attribute each;
    for (uint32_t i = 0; import->is_ours && attribute_at(import, attributes, i, &each); i++) {
        if (each.type == OTF2_TYPE_REGION)
            function = frame_of(import, stream, each.value.regionRef).function;
    }
    if (function == 0 && parameter != NULL)
        function = builder_function(&import->builder, import->rank,
                                    otf2_text(import, parameter->name), "Parameter", "");
    OTF2_PUT(import, stream, STF_MARK, function, site_of(import, attributes, NULL));
    if (!import->is_ours)
        put_attribute(import, stream, value);
    for (uint32_t i = 0; attribute_at(import, attributes, i, &each); i++)
        put_attribute(import, stream, each);
    return OTF2_CALLBACK_SUCCESS;
}

static const char *text_of(const struct otf2_import *import, const OTF2_AttributeList *attributes,
                           const char *name)
{
    struct attribute each;
    for (uint32_t i = 0; attribute_at(import, attributes, i, &each); i++) {
        if (each.type == OTF2_TYPE_STRING && strcmp(each.name, name) == 0)
            return otf2_text(import, each.value.stringRef);
    }
    return "";
}

static void put_report(struct otf2_import *import, struct stream *stream,
                       const OTF2_AttributeList *attributes)
{
    struct builder *builder = &import->builder;
    if (!import->reported)
        STF_WRITE(builder->writer, import->rank, 0, STF_PROPERTY, 0, "reports=yes", 0);
    import->reported = true;
    int64_t severity = STF_SEVERITY_FATAL;
    while (severity > STF_SEVERITY_WARNING &&
           strcmp(fields_severity(severity), text_of(import, attributes, "severity")) != 0)
        severity--;
    int64_t check =
        builder_text(builder, import->rank, STF_STRING, text_of(import, attributes, "check"));
    int64_t text =
        builder_text(builder, import->rank, STF_STRING, text_of(import, attributes, "text"));
    OTF2_PUT(import, stream, STF_REPORT, check, severity, text);
}

/* Our exports write the records that OTF2 lacks as parameters named after their kind. */
static bool is_record(const struct otf2_import *import, OTF2_ParameterRef id, enum stf_kind kind)
{
    const struct defined *parameter = otf2_find(import, DEFINED_PARAMETERS, id);
    return import->is_ours && parameter != NULL &&
           strcmp(otf2_text(import, parameter->name), stf_kind_name(kind)) == 0;
}

static OTF2_CallbackCode on_text(OTF2_EVENT_PARAMETERS, OTF2_ParameterRef id, OTF2_StringRef text)
{
    struct otf2_import *import = context;
    int64_t launch = 0;
    if (is_record(import, id, STF_REPORT)) {
        put_report(import, OTF2_TAKE, attributes);
        return OTF2_CALLBACK_SUCCESS;
    }
    if (is_record(import, id, STF_GPU_LAUNCH) &&
        otf2_number(import, attributes, "launch", &launch)) {
        struct stream *stream = OTF2_TAKE;
        OTF2_PUT(import, stream, STF_GPU_LAUNCH, launch);
        return OTF2_CALLBACK_SUCCESS;
    }
    return mark(context, OTF2_TAKE, attributes, id,
                (struct attribute){"value", OTF2_TYPE_STRING, {.stringRef = text}});
}

static OTF2_CallbackCode on_signed(OTF2_EVENT_PARAMETERS, OTF2_ParameterRef id, int64_t value)
{
    return mark(context, OTF2_TAKE, attributes, id,
                (struct attribute){"value", OTF2_TYPE_INT64, {.int64 = value}});
}

static OTF2_CallbackCode on_unsigned(OTF2_EVENT_PARAMETERS, OTF2_ParameterRef id, uint64_t value)
{
    return mark(context, OTF2_TAKE, attributes, id,
                (struct attribute){"value", OTF2_TYPE_UINT64, {.uint64 = value}});
}

/* A thread's first and last event tell as much. */
static OTF2_CallbackCode on_thread(OTF2_EVENT_PARAMETERS, OTF2_CommRef contingent, uint64_t number)
{
    (void)contingent, (void)number;
    OTF2_TAKE;
    return OTF2_CALLBACK_SUCCESS;
}

void otf2_set_region_callbacks(OTF2_GlobalEvtReaderCallbacks *callbacks)
{
    OTF2_ON(Enter, on_enter);
    OTF2_ON(Leave, on_leave);
    OTF2_ON(CallingContextEnter, on_context_enter);
    OTF2_ON(CallingContextLeave, on_context_leave);
    OTF2_ON(BufferFlush, on_flush);
    OTF2_ON(Metric, on_metric);
    OTF2_ON(ParameterString, on_text);
    OTF2_ON(ParameterInt, on_signed);
    OTF2_ON(ParameterUnsignedInt, on_unsigned);
    OTF2_ON(ThreadBegin, on_thread);
    OTF2_ON(ThreadEnd, on_thread);
}
