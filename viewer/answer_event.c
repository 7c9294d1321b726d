/* Answers about single calls. */
#include "analyzer/export/fields.h"
#include "viewer/answers.h"
#include "viewer/search.h"

#include <inttypes.h>

enum {
    MOST_RECORDS = 32,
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

/* Reads on to the call's end, or -1 if that is more than `most` events away. With `json`, puts the
 * records that lie directly in the call. */
static int64_t read_call(struct vt_json *json, const struct question *question, int64_t from,
                         int64_t most)
{
    struct trace *trace = question->model->trace;
    struct stf_scratch scratch = {0};
    struct cursor cursor;
    cursor_open(&cursor, trace, &trace->threads.items[question->thread], &scratch);
    cursor_narrow(&cursor, from, INT64_MAX);
    int64_t end = -1;
    size_t records = 0;
    for (const struct event *event;
         end < 0 && most > 0 && (event = cursor_next(&cursor)) != NULL;) {
        most -= event->time > from;
        size_t top = cursor.open.count;
        if (event->kind == STF_LEAVE || event->kind == STF_POP)
            end = is_asked_for(question, event->item) ? event->time : -1;
        else if (json != NULL && event->shape != NULL && top > 0 &&
                 (!(event->shape->traits & STF_TIMED) || event->kind == STF_GPU_LAUNCH) &&
                 is_asked_for(question, &cursor.open.items[top - 1]) && records++ < MOST_RECORDS)
            put_record(json, &cursor, event);
    }
    cursor_close(&cursor);
    stf_scratch_release(&scratch);
    return end;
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
    int64_t end = read_call(json, question, question->selection.start, MOST_EVENTS_READ);
    vt_json_close(json, ']');
    int64_t seen = end < 0 ? last_seen_open(question) : -1;
    vt_json_integer(json, "end", seen >= 0 ? read_call(NULL, question, seen, INT64_MAX) : end);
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
