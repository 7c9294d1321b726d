/* Writes one process's work, ranges and samples as tracks. */
#include "analyzer/import/rocprof.h"
#include "util/must.h"

#include <inttypes.h>

enum {
    /* Ids start anew in each run, so a sample and a dispatch with one id may be strangers. */
    FURTHEST_FROM_DISPATCH_NS = 100000000
};

/* Between the numbers of launches in one import and in the next into the same process. */
#define LAUNCHES_OF_AN_IMPORT INT64_C(10000000000)

struct output {
    struct rocprof *import;
    struct rocprof_process *process;
    struct builder *builder;
    uint32_t last_stream;
    int64_t first_launch;
    struct vt_map
        launches; /* from a correlation id to its first work, until the launch is written */
};

#define PUT(out, stream, kind, time, ...)                                 \
    STF_WRITE((out)->builder->writer, (out)->process->rank, stream, kind, \
              ticks_at((out)->process, time), NULL, __VA_ARGS__)

static uint64_t ticks_at(const struct rocprof_process *process, int64_t time)
{
    int64_t ns = time - process->origin;
    return (uint64_t)(process->origin_ticks +
                      (process->tick_ns == 1 ? ns : time_scale(ns, 1 / process->tick_ns)));
}

/* Frees `name`. */
static uint32_t add_track(struct output *out, enum stf_role role, int64_t device, int64_t queue,
                          char *name)
{
    struct stf_writer *writer = out->builder->writer;
    uint32_t stream = ++out->last_stream;
    STF_WRITE(writer, out->process->rank, 0, STF_TRACK, 0, NULL, stream, role, device, queue);
    STF_WRITE(writer, out->process->rank, 0, STF_THREAD, 0, name, stream, 0);
    free(name);
    return stream;
}

static int compare_works(const void *left, const void *right)
{
    const struct rocprof_work *a = left;
    const struct rocprof_work *b = right;
    return FIRST_DIFFERENCE(COMPARE(a->device, b->device), COMPARE(a->queue, b->queue),
                            COMPARE(a->start, b->start), COMPARE(a->end, b->end));
}

static int64_t launch_number(const struct output *out, int64_t correlation)
{
    return correlation > 0 ? out->first_launch + correlation : 0;
}

static char *name_queue(const struct rocprof_work *work, size_t overflow)
{
    char number[24] = "";
    if (overflow > 0)
        snprintf(number, sizeof number, " #%zu", overflow + 1);
    if (work->queue == ROCPROF_COPY_QUEUE)
        return must_format("GPU %" PRId64 " copies%s", work->device, number);
    return must_format("GPU %" PRId64 " queue %" PRId64 "%s", work->device, work->queue, number);
}

static void write_works(struct output *out)
{
    static const char *const classes[] = {STF_GPU_CLASSES};
    struct track {
        uint32_t stream;
        int64_t free_from;
    };
    VT_ARRAY(struct track) tracks = {0}; /* of one queue */
    for (size_t i = 0; i < out->process->works.count; i++) {
        const struct rocprof_work *work = &out->process->works.items[i];
        if (i > 0 && (work->device != work[-1].device || work->queue != work[-1].queue))
            tracks.count = 0;
        size_t found = 0;
        while (found < tracks.count && tracks.items[found].free_from > work->start)
            found++;
        if (found == tracks.count) {
            uint32_t stream =
                add_track(out, STF_ROLE_GPU, work->device, work->queue, name_queue(work, found));
            MUST_PUSH(&tracks, (struct track){stream, 0});
        }
        uint32_t stream = tracks.items[found].stream;
        tracks.items[found].free_from = work->end;
        PUT(out, stream, STF_ENTER, work->start,
            builder_function(out->builder, out->process->rank, work->name, classes[work->kind],
                             ""));
        PUT(out, stream, STF_GPU_WORK, work->start, work->kind, work->bytes, work->blocks,
            work->threads, launch_number(out, work->correlation));
        PUT(out, stream, STF_LEAVE, work->end, 0);
    }
    free(tracks.items);
}

static int compare_ranges(const void *left, const void *right)
{
    const struct rocprof_range *a = left;
    const struct rocprof_range *b = right;
    return FIRST_DIFFERENCE(COMPARE(a->tid, b->tid), COMPARE(a->start, b->start),
                            COMPARE(b->end, a->end));
}

struct open_range {
    int64_t end, lane;
    size_t number; /* in the order of their starts */
};

/* The open ranges of one track. On a thread, those that nest share lane 1; any other has its own.
 */
struct open_ranges {
    VT_ARRAY(struct open_range) heap; /* the first to end is at the top */
    VT_ARRAY(int64_t) nested_ends, free_lanes;
    int64_t lane_count;
};

static bool ends_before(const struct open_range *a, const struct open_range *b)
{
    return a->end != b->end ? a->end < b->end : a->number > b->number;
}

/* Returns its lane. */
static int64_t open_range(struct open_ranges *open, const struct rocprof_range *range,
                          size_t number)
{
    struct open_range fresh = {range->end, 1, number};
    size_t depth = open->nested_ends.count;
    if (range->tid != 0 && (depth == 0 || range->end <= open->nested_ends.items[depth - 1]))
        MUST_PUSH(&open->nested_ends, range->end);
    else
        fresh.lane = open->free_lanes.count > 0 ? open->free_lanes.items[--open->free_lanes.count]
                                                : 1 + ++open->lane_count;
    size_t at = open->heap.count;
    MUST_PUSH(&open->heap, fresh);
    for (; at > 0 && ends_before(&fresh, &open->heap.items[(at - 1) / 2]); at = (at - 1) / 2)
        open->heap.items[at] = open->heap.items[(at - 1) / 2];
    open->heap.items[at] = fresh;
    return fresh.lane;
}

static void end_ranges(struct output *out, uint32_t stream, struct open_ranges *open, int64_t until)
{
    struct open_range *heap = open->heap.items;
    while (open->heap.count > 0 && heap[0].end <= until) {
        PUT(out, stream, STF_POP, heap[0].end, heap[0].lane);
        if (heap[0].lane == 1)
            open->nested_ends.count--;
        else
            MUST_PUSH(&open->free_lanes, heap[0].lane);
        const struct open_range last = heap[--open->heap.count];
        size_t at = 0;
        for (size_t child; (child = 2 * at + 1) < open->heap.count; at = child) {
            child += child + 1 < open->heap.count && ends_before(&heap[child + 1], &heap[child]);
            if (!ends_before(&heap[child], &last))
                break;
            heap[at] = heap[child];
        }
        heap[at] = last;
    }
}

static void find_launches(struct output *out)
{
    for (size_t i = 0; i < out->process->works.count; i++) {
        struct rocprof_work *work = &out->process->works.items[i];
        const struct rocprof_work *first = vt_map_get(&out->launches, (uint64_t)work->correlation);
        if (work->correlation > 0 && (first == NULL || work->start < first->start))
            must(vt_map_put(&out->launches, (uint64_t)work->correlation, work));
    }
}

/* Ids start anew in each run, so work that ran well before the call is a stranger to it. */
static void write_launch(struct output *out, uint32_t stream, const struct rocprof_range *range)
{
    const struct rocprof_work *work = vt_map_get(&out->launches, (uint64_t)range->correlation);
    if (work == NULL || work->start < range->start - FURTHEST_FROM_DISPATCH_NS)
        return;
    vt_map_remove(&out->launches, (uint64_t)range->correlation);
    PUT(out, stream, STF_GPU_LAUNCH, range->start, launch_number(out, range->correlation));
}

static void write_ranges(struct output *out)
{
    struct open_ranges open = {0};
    uint32_t stream = 0;
    SORT_ARRAY(&out->process->ranges, compare_ranges);
    for (size_t i = 0; i < out->process->ranges.count; i++) {
        const struct rocprof_range *range = &out->process->ranges.items[i];
        bool is_new_thread = i == 0 || range->tid != range[-1].tid;
        end_ranges(out, stream, &open, is_new_thread ? INT64_MAX : range->start);
        if (is_new_thread)
            stream =
                add_track(out, STF_ROLE_RANGES, 0, 0,
                          range->tid == 0 ? must_format("ROCm start/end ranges")
                                          : must_format("ROCm on thread %" PRId64, range->tid));
        int64_t function =
            builder_function(out->builder, out->process->rank, range->name, range->class_name, "");
        if (range->start == range->end) {
            PUT(out, stream, STF_MARK, range->start, function);
            continue;
        }
        PUT(out, stream, STF_PUSH, range->start, function, 0, open_range(&open, range, i));
        write_launch(out, stream, range);
    }
    end_ranges(out, stream, &open, INT64_MAX);
    free(open.heap.items);
    free(open.nested_ends.items);
    free(open.free_lanes.items);
}

static int64_t define_instruction(struct output *out, const struct instruction *is)
{
    struct builder *builder = out->builder;
    uint32_t rank = out->process->rank;
    const uint64_t parts[] = {(uintptr_t)is->function, (uintptr_t)is->inlined, (uintptr_t)is->file,
                              (uintptr_t)is->module,   (uintptr_t)is->text,    (uint64_t)is->line,
                              (uint64_t)is->offset};
    int64_t id = 0;
    if (builder_is_new(builder, rank, STF_INSTRUCTION, vt_hash_bytes(0, parts, sizeof parts), &id))
        STF_WRITE(builder->writer, rank, 0, STF_INSTRUCTION, 0, is->text, id,
                  builder_text(builder, rank, STF_STRING, is->function),
                  builder_text(builder, rank, STF_STRING, is->inlined),
                  builder_text(builder, rank, STF_STRING, is->file), is->line,
                  builder_text(builder, rank, STF_STRING, is->module), is->offset, 0, true);
    return id;
}

static int compare_samples(const void *left, const void *right)
{
    return COMPARE(((const struct rocprof_sample *)left)->time,
                   ((const struct rocprof_sample *)right)->time);
}

static void write_samples(struct output *out)
{
    struct rocprof_process *process = out->process;
    struct vt_map dispatches = {0};
    for (size_t i = 0; i < process->works.count; i++) {
        struct rocprof_work *work = &process->works.items[i];
        if (work->kind == STF_GPU_KERNEL && work->dispatch != 0)
            must(vt_map_put(&dispatches, (uint64_t)work->dispatch, work));
    }
    uint32_t stream = add_track(out, STF_ROLE_SAMPLES, 0, 0, must_format("GPU samples"));
    size_t nameless = 0;
    SORT_ARRAY(&process->samples, compare_samples);
    for (size_t i = 0; i < process->samples.count; i++) {
        const struct rocprof_sample *sample = &process->samples.items[i];
        const struct rocprof_work *kernel = vt_map_get(&dispatches, (uint64_t)sample->dispatch);
        struct instruction is = process->places.items[sample->place].is;
        if (*is.function == '\0' && kernel != NULL &&
            sample->time >= kernel->start - FURTHEST_FROM_DISPATCH_NS &&
            sample->time <= kernel->end + FURTHEST_FROM_DISPATCH_NS)
            is.function = kernel->name;
        nameless += *is.function == '\0';
        bool stalled = sample->state == STF_SAMPLE_STALLED;
        PUT(out, stream, STF_SAMPLE, sample->time, define_instruction(out, &is), 0, sample->state,
            stalled ? builder_text(out->builder, process->rank, STF_LABEL, sample->reason) : 0);
    }
    for (size_t i = 0; i < process->neighbours.count; i++)
        define_instruction(out, &process->neighbours.items[i]);
    if (nameless > 0)
        rocprof_note(out->import, "%s: %zu of %zu samples have no kernel name: %s", process->path,
                     nameless, process->samples.count,
                     dispatches.count > 0
                         ? "no dispatch has their id at their time; are the files from one run?"
                         : "that needs the run's kernel trace (rocprofv3 --kernel-trace)");
    vt_map_clear(&dispatches);
}

void rocprof_write(struct rocprof *import, struct rocprof_process *process, struct builder *builder,
                   uint32_t *stream)
{
    struct output out = {import, process, builder, *stream - 1,
                         .first_launch = (*stream - 1) * LAUNCHES_OF_AN_IMPORT};
    SORT_ARRAY(&process->works, compare_works);
    find_launches(&out);
    write_ranges(&out);
    vt_map_clear(&out.launches);
    write_works(&out);
    if (process->samples.count > 0)
        write_samples(&out);
    *stream = out.last_stream + 1;
}
