/* Passes in which each thread is read by itself, on all cores. */
#include "analyzer/model/leaves.h"
#include "util/must.h"
#include "util/workers.h"

struct pass {
    struct trace *trace;
    void (*work)(struct cursor *cursor, void *context);
    void *context;
    struct stf_scratch *scratches; /* by worker */
};

static void run_thread(void *context, size_t task, size_t worker)
{
    const struct pass *pass = context;
    struct trace *trace = pass->trace;
    struct cursor cursor;
    cursor_open(&cursor, trace, &trace->threads.items[trace->own_threads.first + task],
                &pass->scratches[worker]);
    pass->work(&cursor, pass->context);
    cursor_close(&cursor);
}

void cursors_begin_pass(struct trace *trace, const char *pass)
{
    trace->pass = pass;
    trace->blocks_read = 0;
}

void cursors_run(struct trace *trace, const char *pass,
                 void (*work)(struct cursor *cursor, void *context), void *context)
{
    cursors_begin_pass(trace, pass);
    size_t threads = trace->own_threads.end - trace->own_threads.first;
    size_t count = MAX(MIN(vt_workers_cores(trace->team->neighbours), threads), 1);
    struct pass state = {trace, work, context, must_allocate(count, sizeof *state.scratches)};
    struct vt_workers *workers = vt_workers_open(count);
    vt_workers_run(workers, (struct vt_job){run_thread, &state, .count = threads});
    vt_workers_close(workers);
    for (size_t i = 0; i < count; i++)
        stf_scratch_release(&state.scratches[i]);
    free(state.scratches);
    trace_share_notes(trace);
}

struct visit {
    struct thread_visitor visitor;
    int64_t start, end;
};

static void visit_thread(struct cursor *cursor, void *context)
{
    const struct visit *visit = context;
    void *state = visit->visitor.begin(visit->visitor.context, cursor);
    if (state == NULL)
        return;
    cursor_narrow(cursor, visit->start, visit->end);
    leaves_visit(cursor, &visit->visitor, state);
    visit->visitor.end(state);
}

void cursors_visit(struct trace *trace, const char *pass, struct thread_visitor visitor,
                   int64_t start, int64_t end)
{
    cursors_run(trace, pass, visit_thread, &(struct visit){visitor, start, end});
}

/* The time at which a record's activity ends. */
static int64_t end_of_record(struct cursor *cursor, const struct stf_shape *shape, int64_t time)
{
    if (shape->kind != STF_POLLS && shape->kind != STF_OVERHEAD)
        return time;
    translation_of_values(cursor, shape);
    return time + cursor->reader.values[shape->kind == STF_POLLS ? POLLS_SPAN : 0];
}

static void find_time_range(struct cursor *cursor, void *context)
{
    (void)context;
    struct thread *thread = &cursor->trace->threads.items[cursor->thread->index];
    thread->first = INT64_MAX;
    thread->last = INT64_MIN;
    for (size_t i = 0; i < thread->block_count; i++) {
        /* Two blocks at the end, as the last may hold no timed record. */
        bool near_end = i + 2 >= thread->block_count;
        if (thread->first != INT64_MAX && !near_end)
            continue;
        stf_reader_load(&cursor->reader, &thread->blocks[i]);
        for (const struct stf_shape *shape; (shape = stf_reader_next(&cursor->reader)) != NULL;) {
            if (!(shape->traits & STF_TIMED))
                continue;
            int64_t time = timebase_time(cursor->timebase, &cursor->segment, cursor->reader.ticks);
            thread->first = MIN(thread->first, time);
            time = end_of_record(cursor, shape, time);
            thread->last = MAX(thread->last, time);
            if (!near_end)
                break;
            if (shape->kind == STF_PAUSE)
                thread->ends_paused = shape->keys[0] != 0;
        }
    }
}

void cursors_find_time_ranges(struct trace *trace)
{
    cursors_run(trace, NULL, find_time_range, NULL);
}
