/* Records keep their process's own ids, so definitions are copied as they are. Only what holds
 * ticks is rewritten: in the new trace a tick is a nanosecond. */
#include "analyzer/waits/ideal.h"

#include "util/must.h"

#include <assert.h>

struct written {
    int64_t time;
    int64_t real;         /* of that event */
    struct cursor cursor; /* just behind the steps */
};

struct idealizer {
    struct causality causality;
    struct trace *trace;
    const struct selection *selection;
    struct stf_scratch scratch;
    struct stf_writer *writer;
    struct written *threads;
};

/* Work on a GPU keeps its duration, whatever its host does meanwhile. */
static int64_t time_for(const struct idealizer *idealizer, const struct thread *thread,
                        const struct event *event)
{
    struct written *last = &idealizer->threads[thread->index];
    int64_t time = idealizer->causality.timelines[thread->index].ideal;
    if (thread->role == STF_ROLE_GPU && event->kind == STF_LEAVE)
        time = last->time + event->time - last->real;
    last->time = MAX(time, last->time);
    last->real = event->time;
    return last->time;
}

static void write_event(const struct idealizer *idealizer, const struct thread *thread,
                        const struct event *event)
{
    if (thread->role == STF_ROLE_SAMPLES) /* they belong to the real times */
        return;
    if (event->kind == EVENT_GAP)
        stf_writer_skip(idealizer->writer, thread->rank, thread->number + 1, event->operation);
    if (event->shape == NULL || *stf_kind_name(event->kind) == '\0')
        return;
    const struct stf_layout layout = stf_layout_of(event->kind);
    int64_t fields[STF_MAX_KEYS + STF_MAX_VALUES] = {0};
    int64_t *values = mempcpy(fields, event->shape->keys, layout.keys * sizeof *fields);
    memcpy(values, event->values, layout.values * sizeof *values);

    const struct selection *selection = idealizer->causality.selection;
    if (event->kind == STF_POLLS) {
        int64_t saved =
            selection_share(selection, values[POLLS_BUSY], event->time, values[POLLS_SPAN]);
        values[POLLS_BUSY] -= saved;
        values[POLLS_SPAN] = MAX(values[POLLS_SPAN] - saved, 0);
    }
    stf_writer_put(idealizer->writer, thread->rank, thread->number + 1, event->kind,
                   (uint64_t)time_for(idealizer, thread, event), fields,
                   stf_shape_text(event->shape));
}

/* Writes the thread's events up to that of its latest step, or after its last step the rest. */
static void catch_up(struct causality *causality, uint32_t thread)
{
    const struct idealizer *idealizer = (const struct idealizer *)causality;
    struct cursor *cursor = &idealizer->threads[thread].cursor;
    for (const struct event *event; (event = cursor_next(cursor)) != NULL;) {
        write_event(idealizer, cursor->thread, event);
        if (event_is_timed(event))
            return;
    }
}

static void write_definition(const struct idealizer *idealizer, uint32_t rank,
                             const struct stf_shape *shape, int64_t end)
{
    const char *text = stf_shape_text(shape);
    int64_t fields[STF_MAX_KEYS + STF_MAX_VALUES] = {0};
    memcpy(fields, shape->keys, stf_layout_of(shape->kind).keys * sizeof *fields);
    switch (shape->kind) {
    case STF_PROCESS:
        stf_writer_add_process(idealizer->writer, rank, text, fields[0],
                               idealizer->trace->realtime_ns);
        return;
    case STF_CLOCK:
    case STF_SYNC:
    case STF_ALIVE:
    case STF_STREAM_END:
    case STF_PROFILE:
    case STF_TRAFFIC:
        return;
    case STF_END:
        fields[2] = end;
        break;
    case STF_LOSS:
        fields[0] = end;
        break;
    case STF_THROTTLED:
        fields[1] = end;
        break;
    default:
        break;
    }
    bool names_old_file = shape->kind == STF_PROPERTY && strncmp(text, "live-file=", 10) == 0;
    if (!names_old_file && *stf_kind_name(shape->kind) != '\0')
        stf_writer_put(idealizer->writer, rank, 0, shape->kind, 0, fields, text);
}

static void write_definitions(const struct idealizer *idealizer)
{
    struct stf_scratch scratch = {0};
    struct stf_reader reader = {.archive = idealizer->trace->archive, .scratch = &scratch};
    for (uint32_t rank = 0; rank < idealizer->trace->processes.count; rank++) {
        const struct process *process = &idealizer->trace->processes.items[rank];
        int64_t end = 0;
        for (uint32_t i = 0; i < process->thread_count; i++) {
            if (process->threads[i].role != STF_ROLE_SAMPLES)
                end = MAX(end, idealizer->causality.timelines[process->threads[i].index].ideal);
        }
        for (size_t i = 0; i < process->block_count; i++) {
            stf_reader_load(&reader, &process->blocks[i]);
            for (const struct stf_shape *shape; (shape = stf_reader_next(&reader)) != NULL;)
                write_definition(idealizer, rank, shape, end);
        }
        if (!process->whole && *process->loss == '\0')
            STF_WRITE(idealizer->writer, rank, 0, STF_LOSS, 0, "the original trace lacks them",
                      end);
    }
    stf_reader_release(&reader);
    stf_scratch_release(&scratch);
}

static void *begin_share(void *context, struct share *share)
{
    struct idealizer *idealizer = context;
    causality_begin(&idealizer->causality, share, idealizer->selection, NULL);
    idealizer->causality.observe = idealizer->writer != NULL ? catch_up : NULL;
    return idealizer;
}

struct efficiency ideal_run(struct trace *trace, const struct selection *selection,
                            struct stf_writer *writer)
{
    assert(trace->team->size == 1 || writer == NULL);
    uint32_t threads = writer != NULL ? (uint32_t)trace->threads.count : 0;
    struct idealizer idealizer = {.trace = trace,
                                  .selection = selection,
                                  .writer = writer,
                                  .threads = must_allocate(threads, sizeof *idealizer.threads)};
    for (uint32_t i = 0; i < threads; i++) {
        struct cursor *cursor = &idealizer.threads[i].cursor;
        cursor_open(cursor, trace, &trace->threads.items[i], &idealizer.scratch);
        cursor->reader.window = cursor_window(trace);
    }
    shares_run(trace, &(struct share_plan){"replaying",
                                           {&idealizer, begin_share, .follow = causality_follow},
                                           .is_serial = true});
    for (uint32_t i = 0; i < threads; i++) {
        catch_up(&idealizer.causality, i);
        cursor_close(&idealizer.threads[i].cursor);
    }
    thread_runs runs = {0};
    causality_finish(&idealizer.causality, &runs);
    if (writer != NULL)
        write_definitions(&idealizer);
    VT_TEAM_GATHER(trace->team, &runs);
    struct efficiency efficiency = efficiency_of(trace, selection, &runs);
    causality_release(&idealizer.causality);
    stf_scratch_release(&idealizer.scratch);
    free(idealizer.threads);
    free(runs.items);
    return efficiency;
}
