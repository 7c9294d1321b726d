/* A launch does not say how much work will follow, and a GPU's clock may even put the work first.
 * So launches and their work meet in a queue of the latest ones, and are counted as they leave it.
 */
#include "analyzer/profile/ranges.h"

#include "analyzer/replay/replay.h"
#include "util/must.h"

enum {
    QUEUED_LAUNCHES = 1 << 18
};

struct work {
    int64_t count, busy, first, last;
};

/* One opening of a range. */
struct instance {
    size_t row, holders;
    struct thread_state *starter; /* of a start/end range */
    size_t position;              /* among those that it has started */
    struct work work;
};

/* The ranges that were open together, which all launches from there share. */
struct nest {
    size_t holders, count;
    struct instance *instances[];
};

struct launch {
    uint64_t key;
    struct nest *nest; /* NULL outside all ranges, or until the launch itself is seen */
    struct work work;
};

struct thread_state {
    struct nest *nest;                   /* of the open ranges; NULL until a launch needs it */
    int64_t launch;                      /* on a GPU track: of the open work */
    VT_ARRAY(struct instance *) started; /* the open start/end ranges that it has started */
    struct instance *pushed;             /* by its last event, or NULL */
};

struct projection {
    const struct trace *trace;
    const struct selection *selection;
    enum process_grouping grouping;
    range_rows rows;
    struct vt_map row_positions, launch_positions;
    VT_ARRAY(struct launch) launches;
    size_t oldest;
    size_t open; /* instances */
    struct thread_state *threads;
};

static void add_work(struct work *sum, const struct work *work)
{
    if (work->count == 0)
        return;
    sum->first = sum->count > 0 ? MIN(sum->first, work->first) : work->first;
    sum->last = MAX(sum->last, work->last);
    sum->count += work->count;
    sum->busy += work->busy;
}

static void drop_instance(struct projection *projection, struct instance *instance)
{
    if (--instance->holders > 0)
        return;
    struct range_row *row = &projection->rows.items[instance->row];
    row->gpu_operations += instance->work.count;
    row->gpu_busy += instance->work.busy;
    row->gpu_span += instance->work.last - instance->work.first;
    free(instance);
}

static void drop_nest(struct projection *projection, struct nest **holder)
{
    struct nest *nest = *holder;
    *holder = NULL;
    if (nest == NULL || --nest->holders > 0)
        return;
    for (size_t i = 0; i < nest->count; i++)
        drop_instance(projection, nest->instances[i]);
    free(nest);
}

static void settle_launch(struct projection *projection, struct launch *launch)
{
    for (size_t i = 0; launch->nest != NULL && i < launch->nest->count; i++)
        add_work(&launch->nest->instances[i]->work, &launch->work);
    drop_nest(projection, &launch->nest);
    vt_map_remove(&projection->launch_positions, launch->key);
}

static struct launch *find_launch(struct projection *projection, uint32_t rank, int64_t number)
{
    struct launch fresh = {.key = vt_hash_add(rank, (uint64_t)number)};
    if (projection->launches.count < QUEUED_LAUNCHES ||
        vt_map_find(&projection->launch_positions, fresh.key) != NULL)
        return MUST_FIND(&projection->launches, &projection->launch_positions, fresh.key, fresh);
    size_t position = projection->oldest++ % QUEUED_LAUNCHES;
    struct launch *launch = &projection->launches.items[position];
    settle_launch(projection, launch);
    must_index(&projection->launch_positions, fresh.key, position);
    *launch = fresh;
    return launch;
}

static struct instance *instance_of(const struct item *item)
{
    return item->is_range ? (struct instance *)(intptr_t)item->user[0] : NULL;
}

static void note_launch(struct projection *projection, const struct cursor *cursor, int64_t number)
{
    struct thread_state *state = &projection->threads[cursor->thread->index];
    struct nest **nest = &state->nest;
    if (*nest == NULL) {
        size_t pushed = cursor->open.count;
        size_t count = pushed + state->started.count;
        *nest = must_allocate(1, sizeof **nest + count * sizeof(struct instance *));
        (*nest)->holders = 1;
        for (size_t i = 0; i < count; i++) {
            struct instance *instance =
                i < pushed ? instance_of(&cursor->open.items[i]) : state->started.items[i - pushed];
            if (instance == NULL)
                continue;
            instance->holders++;
            (*nest)->instances[(*nest)->count++] = instance;
        }
    }
    struct launch *launch = find_launch(projection, cursor->thread->rank, number);
    if (launch->nest == NULL) {
        launch->nest = *nest;
        launch->nest->holders++;
    }
}

static void open_range(struct projection *projection, const struct thread *thread,
                       struct item *item)
{
    const struct selection *selection = projection->selection;
    item->user[0] = 0;
    if (!selection_has_time(selection, item->start) ||
        !selection_has_rank(selection, thread->rank) ||
        !selection_shows_call(selection, projection->trace, thread->rank, item->function,
                              item->start))
        return;
    struct range_row fresh = {.party = selection_party(projection->trace, projection->grouping,
                                                       (int32_t)thread->rank, thread->number),
                              .function = item->function};
    struct range_row *row =
        MUST_FIND(&projection->rows, &projection->row_positions,
                  vt_hash_add((uint64_t)selection_party_key(fresh.party), item->function), fresh);
    row->count++;
    projection->open++;
    struct instance *instance = must_allocate(1, sizeof *instance);
    *instance = (struct instance){.row = (size_t)(row - projection->rows.items), .holders = 1};
    item->user[0] = (intptr_t)instance;
}

/* A start/end range is on a track, and gets the launches of the thread that started it. */
static void give_to_starter(struct projection *projection, struct instance *instance,
                            const struct thread *thread)
{
    if (thread == NULL)
        return;
    instance->starter = &projection->threads[thread->index];
    instance->position = instance->starter->started.count;
    MUST_PUSH(&instance->starter->started, instance);
    drop_nest(projection, &instance->starter->nest);
}

static void take_from_starter(struct projection *projection, const struct instance *instance)
{
    struct thread_state *starter = instance->starter;
    if (starter == NULL)
        return;
    struct instance *last = starter->started.items[--starter->started.count];
    last->position = instance->position;
    starter->started.items[last->position] = last;
    drop_nest(projection, &starter->nest);
}

static void follow_event(void *context, const struct cursor *cursor, const struct event *event)
{
    struct projection *projection = context;
    struct thread_state *state = &projection->threads[cursor->thread->index];
    if (event->kind == STF_PUSH || event->kind == STF_POP)
        drop_nest(projection, &state->nest);
    struct instance *pushed = state->pushed;
    state->pushed = NULL;
    if (event->kind == STF_PUSH) {
        open_range(projection, cursor->thread, event->item);
        state->pushed = instance_of(event->item);
    } else if (event->kind == STF_ORIGIN && pushed != NULL) {
        give_to_starter(
            projection, pushed,
            trace_find_thread(projection->trace, cursor->thread->rank, event->keys->at[0]));
    } else if (event->kind == STF_POP && instance_of(event->item) != NULL) {
        struct instance *instance = instance_of(event->item);
        projection->rows.items[instance->row].time += event->time - event->item->start;
        projection->open--;
        take_from_starter(projection, instance);
        drop_instance(projection, instance);
    } else if (event->kind == STF_GPU_LAUNCH) {
        note_launch(projection, cursor, event->values[0]);
    } else if (event->kind == STF_GPU_WORK) {
        state->launch = event->values[0];
    } else if (event->kind == STF_LEAVE && state->launch != 0) {
        int64_t start = event->item->start;
        add_work(&find_launch(projection, cursor->thread->rank, state->launch)->work,
                 &(struct work){1, event->time - start, start, event->time});
        state->launch = 0;
    }
}

/* A GPU may do the work of a range at any later time. */
static bool has_gpu(const struct trace *trace)
{
    for (size_t i = 0; i < trace->threads.count; i++) {
        if (trace->threads.items[i].role == STF_ROLE_GPU)
            return true;
    }
    return false;
}

static bool has_enough(void *context, int64_t time)
{
    const struct projection *projection = context;
    return time >= projection->selection->end && projection->open == 0;
}

static int compare_rows(const void *left, const void *right)
{
    const struct range_row *a = left;
    const struct range_row *b = right;
    return FIRST_DIFFERENCE(COMPARE(selection_party_key(a->party), selection_party_key(b->party)),
                            COMPARE(b->gpu_busy, a->gpu_busy), COMPARE(b->time, a->time),
                            COMPARE(a->function, b->function));
}

range_rows ranges_compute(struct trace *trace, const struct selection *selection,
                          enum process_grouping grouping)
{
    struct projection projection = {
        .trace = trace,
        .selection = selection,
        .grouping = grouping,
        .threads = must_allocate(trace->threads.count, sizeof *projection.threads)};
    struct portion portion = portion_find(trace, selection->ranks, selection->start);
    replay_run_portion(trace, "projecting",
                       &(struct replay_visitor){.context = &projection, .event = follow_event},
                       &portion, has_gpu(trace) ? NULL : has_enough);
    portion_release(&portion);
    for (size_t i = 0; i < projection.launches.count; i++)
        settle_launch(&projection, &projection.launches.items[i]);
    for (size_t i = 0; i < trace->threads.count; i++) {
        drop_nest(&projection, &projection.threads[i].nest);
        free(projection.threads[i].started.items);
    }
    SORT_ARRAY(&projection.rows, compare_rows);
    vt_map_clear(&projection.row_positions);
    vt_map_clear(&projection.launch_positions);
    free(projection.launches.items);
    free(projection.threads);
    return projection.rows;
}
