#include "analyzer/export/fields.h"

#include "analyzer/model/cursor.h"
#include "analyzer/model/operation.h"
#include "util/escape.h"
#include "util/must.h"

const struct field *fields_at(enum stf_kind kind, unsigned position)
{
    static struct field fields[256][STF_MAX_KEYS + STF_MAX_VALUES];
    struct field *field = &fields[kind][position];
    if (field->name[0] != '\0')
        return field;
    const char *name = stf_kind_fields(kind);
    for (unsigned i = 0; i < position; i++)
        name = strchr(name, ' ') + 1;
    snprintf(field->name, sizeof field->name, "%.*s", (int)strcspn(name, " "), name);
    field->refers_to = cursor_field_refers_to(kind, position);
    return field;
}

const char *fields_object_name(const struct trace *trace, enum stf_kind kind, int64_t id)
{
    switch (kind) {
    case STF_FUNCTION:
        return trace->functions.items[id].name;
    case STF_SITE:
        return trace->sites.items[id].location;
    case STF_COMM:
        return trace->comms.items[id].name;
    case STF_FILE:
        return trace->files.items[id].name;
    case STF_COUNTER:
        return trace->counters.items[id].name;
    case STF_INSTRUCTION:
        return trace->instructions.items[id].function;
    case STF_LABEL:
    case STF_STRING:
        return trace->labels.items[id];
    default:
        return NULL;
    }
}

static struct detail attribute_detail(const struct trace *trace, const struct thread *thread,
                                      const struct event *event)
{
    uint64_t type = (uint64_t)event->keys->at[1];
    struct detail detail = {.name = trace->labels.items[event->keys->at[0]],
                            .type = type <= STF_ATTRIBUTE_TEXT ? type : STF_ATTRIBUTE_SIGNED,
                            .value = event->values[0]};
    if (detail.type == STF_ATTRIBUTE_TEXT)
        detail.text = trace->labels.items[trace_global_id(&trace->processes.items[thread->rank],
                                                          STF_LABEL, detail.value)];
    return detail;
}

static size_t sample_details(const struct trace *trace, const struct event *event,
                             struct detail *out)
{
    const struct instruction *at = &trace->instructions.items[event->keys->sample.instruction];
    bool stalled = event->keys->sample.state == STF_SAMPLE_STALLED;
    const struct detail all[] = {
        {"function", STF_ATTRIBUTE_TEXT, .text = at->function},
        {"source", STF_ATTRIBUTE_TEXT, .text = at->file},
        {"line", STF_ATTRIBUTE_SIGNED, .value = at->line},
        {"instruction", STF_ATTRIBUTE_TEXT, .text = at->text},
        {"stall", STF_ATTRIBUTE_TEXT,
         .text = stalled ? trace->labels.items[event->keys->sample.label] : ""},
        {"tid", STF_ATTRIBUTE_SIGNED, .value = event->keys->sample.tid}};
    size_t count = 0;
    for (size_t i = 0; i < VT_COUNT_OF(all); i++) {
        if (all[i].text != NULL ? *all[i].text != '\0' : all[i].value != 0)
            out[count++] = all[i];
    }
    return count;
}

size_t fields_details(const struct trace *trace, const struct thread *thread,
                      const struct event *event, struct detail out[STF_MAX_KEYS + STF_MAX_VALUES])
{
    if (event->kind == STF_ATTRIBUTE) {
        out[0] = attribute_detail(trace, thread, event);
        return 1;
    }
    if (event->kind == STF_SAMPLE)
        return sample_details(trace, event, out);
    const struct stf_layout layout = stf_layout_of(event->kind);
    size_t count = 0;
    for (unsigned i = 0; i < (unsigned)layout.keys + layout.values; i++) {
        const struct field *field = fields_at(event->kind, i);
        int64_t value = i < layout.keys ? event->keys->at[i] : event->values[i - layout.keys];
        const char *text = fields_object_name(trace, field->refers_to, value);
        if (event->kind == STF_REPORT && i == 1)
            text = fields_severity(value);
        else if ((event->kind == STF_RMA || event->kind == STF_IO) && i == 1)
            text = operation_access_name(event->kind, (int32_t)value);
        if (field->refers_to != STF_FUNCTION && field->refers_to != STF_SITE)
            out[count++] = (struct detail){
                field->name, text ? STF_ATTRIBUTE_TEXT : STF_ATTRIBUTE_SIGNED, value, text};
    }
    return count;
}

const char *fields_severity(int64_t severity)
{
    return severity == STF_SEVERITY_WARNING ? "warning"
           : severity == STF_SEVERITY_FATAL ? "fatal"
                                            : "error";
}

char *fields_repair_text(const char *text)
{
    const char *at = text;
    while (*at != '\0' && (unsigned char)*at < 0x80)
        at++;
    if (*at == '\0')
        return NULL;
    struct must_text repaired;
    must_text_begin(&repaired);
    vt_escape_terminal(repaired.out, text);
    return must_text_end(&repaired);
}

char *fields_thread_name(const struct thread *thread)
{
    return *thread->name ? must_format("%s", thread->name)
                         : must_format("Thread %u", thread->number);
}
