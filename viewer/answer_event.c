/* Answers about single calls. */
#include "analyzer/export/fields.h"
#include "viewer/answers.h"
#include "viewer/search.h"

#include <inttypes.h>

enum {
    MOST_RECORDS = 64,
    MOST_EVENTS_READ = 1 << 16 /* inside a call, before its end is looked for by bookmark */
};

static pthread_mutex_t fields_lock = PTHREAD_MUTEX_INITIALIZER; /* for fields_details() */

static bool is_asked_for(const struct question *question, const struct item *item)
{
    return item->start == question->selection.start && item->function == question->function;
}

static void put_detail(struct vt_json *json, const struct detail *detail)
{
    char number[40];
    if (detail->type == STF_ATTRIBUTE_DOUBLE)
        snprintf(number, sizeof number, "%.15g", fields_double(detail->value));
    else if (detail->type == STF_ATTRIBUTE_ADDRESS)
        snprintf(number, sizeof number, "0x%" PRIx64, (uint64_t)detail->value);
    else if (detail->type == STF_ATTRIBUTE_UNSIGNED)
        snprintf(number, sizeof number, "%" PRIu64, (uint64_t)detail->value);
    else
        snprintf(number, sizeof number, "%" PRId64, detail->value);
    vt_json_text(json, NULL, detail->name);
    vt_json_text(json, NULL, detail->type == STF_ATTRIBUTE_TEXT ? detail->text : number);
}

/* The record's kind, then the name and value of each field. */
static void put_record(struct vt_json *json, const struct cursor *cursor, const struct event *event)
{
    struct detail details[STF_MAX_KEYS + STF_MAX_VALUES];
    pthread_mutex_lock(&fields_lock);
    size_t count = fields_details(cursor->trace, cursor->thread, event, details);
    pthread_mutex_unlock(&fields_lock);
    vt_json_open(json, NULL, '[');
    vt_json_text(json, NULL, stf_kind_name(event->kind));
    for (size_t i = 0; i < count; i++)
        put_detail(json, &details[i]);
    vt_json_close(json, ']');
}

/* What is known of the call that is asked for. */
struct call_facts {
    int64_t end; /* -1 until it is found */
    enum span_form form;
    int64_t calls, busy; /* of polls */
    int64_t records, received;
};

static bool is_record(const struct event *event)
{
    return event->shape != NULL && event->kind != STF_DONE &&
           (!(event->shape->traits & STF_TIMED) || event->kind == STF_GPU_LAUNCH);
}

static bool take_end(const struct question *question, const struct event *event,
                     struct call_facts *facts)
{
    if ((event->kind != STF_LEAVE && event->kind != STF_POP) ||
        !is_asked_for(question, event->item))
        return false;
    facts->end = event->time;
    facts->form = span_form_of(event->end);
    return true;
}

/* Whether the event is the mark or the run of polls that is asked for. */
static bool take_loose(const struct question *question, const struct event *event,
                       struct call_facts *facts)
{
    if ((event->kind != STF_MARK && event->kind != STF_POLLS) ||
        event->time != question->selection.start ||
        event->keys->item.function != question->function)
        return false;
    *facts = (struct call_facts){event->time, .form = SPAN_MARK};
    if (event->kind == STF_POLLS)
        *facts = (struct call_facts){event->time + event->values[POLLS_SPAN], SPAN_ASIDE,
                                     .calls = event->values[POLLS_COUNT],
                                     .busy = event->values[POLLS_BUSY]};
    return true;
}

/* Reads on to the call's end, unless that is more than `most` events away. With `json`, puts the
 * records that lie directly in the call. */
static void read_call(struct vt_json *json, const struct question *question, int64_t from,
                      int64_t most, struct call_facts *facts)
{
    struct trace *trace = question->model->trace;
    struct stf_scratch scratch = {0};
    struct cursor cursor;
    cursor_open(&cursor, trace, &trace->threads.items[question->thread], &scratch);
    cursor_narrow(&cursor, from, INT64_MAX);
    bool owns_attributes = false;
    for (const struct event *event; most > 0 && (event = cursor_next(&cursor)) != NULL;) {
        most -= event->time > from;
        size_t top = cursor.open.count;
        if (facts->end >= 0 && event->kind != STF_ATTRIBUTE)
            break;
        bool is_own = take_end(question, event, facts) || take_loose(question, event, facts) ||
                      (event->kind == STF_PUSH && is_asked_for(question, event->item));
        if (event->kind == STF_PUSH || event->kind == STF_POP || event->kind == STF_MARK)
            owns_attributes = is_own;
        bool inside = top > 0 && is_asked_for(question, &cursor.open.items[top - 1]);
        if (json == NULL || !is_record(event) ||
            !(event->kind == STF_ATTRIBUTE ? owns_attributes : inside))
            continue;
        facts->received += event->kind == STF_RECV;
        if (facts->records++ < MOST_RECORDS)
            put_record(json, &cursor, event);
    }
    cursor_close(&cursor);
    stf_scratch_release(&scratch);
}

/* The time of the last bookmark at which the call is open, or -1. */
static int64_t last_seen_open(const struct question *question)
{
    const struct bookmarks *marks = &question->model->trace->bookmarks[question->thread];
    for (size_t block = marks->blocks.count; block-- > 0;) {
        const struct bookmark *mark = &marks->blocks.items[block];
        for (size_t i = 0; i < mark->item_count; i++) {
            if (is_asked_for(question, &marks->items.items[mark->first_item + i]))
                return mark->time;
        }
    }
    return -1;
}

void answer_event(struct vt_json *json, const char *key, const struct question *question)
{
    vt_json_open(json, key, '{');
    vt_json_open(json, "records", '[');
    struct call_facts facts = {.end = -1};
    read_call(json, question, question->selection.start, MOST_EVENTS_READ, &facts);
    vt_json_close(json, ']');
    int64_t seen = facts.end < 0 ? last_seen_open(question) : -1;
    if (seen >= 0)
        read_call(NULL, question, seen, INT64_MAX, &facts);
    vt_json_integer(json, "more", MAX(facts.records - MOST_RECORDS, 0));
    vt_json_integer(json, "received", facts.received);
    vt_json_integer(json, "end", facts.end);
    vt_json_integer(json, "form", facts.form);
    vt_json_integer(json, "calls", facts.calls);
    vt_json_integer(json, "busy", facts.busy);
    vt_json_close(json, '}');
}

void answer_find(struct vt_json *json, const char *key, const struct question *question)
{
    struct trace *trace = question->model->trace;
    bool *functions = must_allocate(trace->functions.count, sizeof *functions);
    bool any = false;
    for (size_t i = 1; i < trace->functions.count; i++)
        any |= functions[i] = strcasestr(trace->functions.items[i].name, question->text) != NULL;
    struct instance instance = {0};
    if (any)
        instance = search_first(trace, &question->selection, functions);
    instance_put(json, key, &instance);
    free(functions);
}
