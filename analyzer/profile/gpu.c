#include "analyzer/profile/gpu.h"

#include "analyzer/model/cursor.h"
#include "util/must.h"

struct pass {
    struct trace *trace;
    const struct selection *selection;
    void (*take)(struct pass *pass, const struct gpu_work *work);
    struct stf_scratch scratch;

    /* For gpu_compute(). */
    enum process_grouping processes;
    enum gpu_grouping grouping;
    gpu_rows rows;
    struct vt_map row_positions;

    /* For gpu_list(): of one process. */
    VT_ARRAY(struct gpu_work) works;
};

static void read_threads(struct pass *pass, uint32_t rank, enum stf_role role,
                         void (*read)(struct pass *pass, struct cursor *cursor))
{
    const struct process *process = &pass->trace->processes.items[rank];
    for (uint32_t i = 0; i < process->thread_count && selection_has_rank(pass->selection, rank);
         i++) {
        if (process->threads[i].role != role)
            continue;
        struct cursor cursor;
        cursor_open(&cursor, pass->trace, &process->threads[i], &pass->scratch);
        read(pass, &cursor);
        cursor_close(&cursor);
    }
}

static void read_work(struct pass *pass, struct cursor *cursor)
{
    struct gpu_work work = {0};
    for (const struct event *event; (event = cursor_next(cursor)) != NULL;) {
        if (event->kind == STF_GPU_WORK) {
            work.bytes = event->keys->at[1];
            work.blocks = event->keys->at[2];
            work.threads = event->keys->at[3];
            work.launch = event->values[0];
        } else if (event->kind == STF_LEAVE) {
            work.track = cursor->thread;
            work.function = event->item->function;
            work.start = event->item->start;
            work.end = event->time;
            if (event->end == ITEM_RETURNED && selection_has_time(pass->selection, work.start) &&
                selection_shows_call(pass->selection, pass->trace, cursor->thread->rank,
                                     work.function, work.start))
                pass->take(pass, &work);
            work = (struct gpu_work){0};
        }
    }
}

static void add_to_row(struct pass *pass, const struct gpu_work *work)
{
    const struct thread *track = work->track;
    bool by_name = pass->grouping == GPU_BY_NAME;
    struct gpu_row fresh = {selection_party(pass->trace, pass->processes, (int32_t)track->rank, 0),
                            by_name ? work->function : 0, track, .shortest = INT64_MAX};
    uint64_t key =
        by_name ? work->function : vt_hash_add((uint64_t)track->device, (uint64_t)track->queue);
    struct gpu_row *row =
        MUST_FIND(&pass->rows, &pass->row_positions,
                  vt_hash_add(key, (uint64_t)selection_party_key(fresh.party)), fresh);
    int64_t time = work->end - work->start;
    row->count++;
    row->bytes = (int64_t)((uint64_t)row->bytes + (uint64_t)work->bytes);
    row->busy += time;
    row->shortest = MIN(row->shortest, time);
    row->longest = MAX(row->longest, time);
}

static int compare_rows(const void *left, const void *right)
{
    const struct gpu_row *a = left;
    const struct gpu_row *b = right;
    return FIRST_DIFFERENCE(COMPARE(selection_party_key(a->party), selection_party_key(b->party)),
                            COMPARE(b->busy, a->busy), COMPARE(a->function, b->function),
                            COMPARE(a->track->index, b->track->index));
}

gpu_rows gpu_compute(struct trace *trace, const struct selection *selection,
                     enum process_grouping processes, enum gpu_grouping grouping)
{
    struct pass pass = {trace, selection, add_to_row, .processes = processes, .grouping = grouping};
    cursors_begin_pass(trace, "reading GPU work");
    for (uint32_t rank = 0; rank < trace->processes.count; rank++)
        read_threads(&pass, rank, STF_ROLE_GPU, read_work);
    vt_map_clear(&pass.row_positions);
    stf_scratch_release(&pass.scratch);
    SORT_ARRAY(&pass.rows, compare_rows);
    return pass.rows;
}

static void keep(struct pass *pass, const struct gpu_work *work)
{
    MUST_PUSH(&pass->works, *work);
}

/* The work is in the order of its launches. */
static size_t first_work_of(const struct pass *pass, int64_t launch)
{
    size_t low = 0;
    for (size_t high = pass->works.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (pass->works.items[middle].launch < launch)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_gpu_call(const struct function *function)
{
    return strcmp(function->class_name, "CUDA") == 0 || strcmp(function->class_name, "HIP") == 0 ||
           strcmp(function->class_name, "HSA") == 0;
}

static void link_work(struct gpu_work *work, const struct cursor *cursor)
{
    work->launcher = cursor->thread;
    work->launched = cursor->event.time;
    for (size_t i = cursor->open.count; i > 0 && work->range == 0; i--) {
        uint32_t function = cursor->open.items[i - 1].function;
        if (is_gpu_call(&cursor->trace->functions.items[function]))
            work->call = function;
        else
            work->range = function;
    }
}

static void read_launches(struct pass *pass, struct cursor *cursor)
{
    for (const struct event *event; (event = cursor_next(cursor)) != NULL;) {
        if (event->kind != STF_GPU_LAUNCH || event->values[0] == 0)
            continue;
        for (size_t i = first_work_of(pass, event->values[0]);
             i < pass->works.count && pass->works.items[i].launch == event->values[0] &&
             pass->works.items[i].launcher == NULL;
             i++)
            link_work(&pass->works.items[i], cursor);
    }
}

static int compare_by_launch(const void *left, const void *right)
{
    return COMPARE(((const struct gpu_work *)left)->launch,
                   ((const struct gpu_work *)right)->launch);
}

static int compare_by_start(const void *left, const void *right)
{
    const struct gpu_work *a = left;
    const struct gpu_work *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start)
                                : COMPARE(a->track->number, b->track->number);
}

void gpu_list(struct trace *trace, const struct selection *selection,
              void (*visit)(void *context, const struct gpu_work *work), void *context)
{
    struct pass pass = {trace, selection, .take = keep};
    cursors_begin_pass(trace, NULL);
    for (uint32_t rank = 0; rank < trace->processes.count; rank++) {
        pass.works.count = 0;
        read_threads(&pass, rank, STF_ROLE_GPU, read_work);
        if (pass.works.count == 0)
            continue;
        SORT_ARRAY(&pass.works, compare_by_launch);
        read_threads(&pass, rank, STF_ROLE_THREAD, read_launches);
        read_threads(&pass, rank, STF_ROLE_RANGES, read_launches);
        SORT_ARRAY(&pass.works, compare_by_start);
        for (size_t i = 0; i < pass.works.count; i++)
            visit(context, &pass.works.items[i]);
    }
    free(pass.works.items);
    stf_scratch_release(&pass.scratch);
}
