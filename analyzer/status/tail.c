#include "analyzer/status/tail.h"

#include "analyzer/model/cursor.h"
#include "util/must.h"

enum {
    SHORT_BLOCK = 8 << 10,      /* of shapes; the call that is open may have begun before it */
    POLLING_PAUSE = 1000000000, /* after this long without a poll, a loop of polls is over */
    SAMPLED_RANKS = 8,          /* whose slowest block is read too */
    EAGER_POLLING = 10          /* as in analyzer/waits/: a tenth of the time is inside */
};

struct thread_tail {
    struct tail tail;
    tail_operations blocking;
    size_t ended;                                  /* among `tail.open` */
    VT_ARRAY(struct operation_ref) ends_of_others; /* it has ended these for other threads */
    bool has_progressed;                           /* in the call that is open */
    struct {
        uint32_t function, site;
        int64_t first, last, busy;
    } polls; /* since the last progress */
};

struct pass {
    bool whole;
    int64_t window, now;
    struct thread_tail *threads;
};

static void note_progress(struct thread_tail *own, int64_t time)
{
    struct tail *tail = &own->tail;
    if (tail->progress >= 0)
        tail->longest_pause = MAX(tail->longest_pause, time - tail->progress);
    else
        tail->first_progress = time;
    tail->progress = time;
    own->polls.function = 0;
}

static struct tail_collectives *collectives_of(struct tail *tail, uint32_t comm)
{
    struct tail_collectives *found = vt_map_get(&tail->collectives, comm);
    if (found == NULL) {
        found = must_allocate(1, sizeof *found);
        for (size_t i = 0; i < TAIL_COLLECTIVES; i++)
            found->latest[i].number = -1;
        must(vt_map_put(&tail->collectives, comm, found));
    }
    return found;
}

static struct tail_operation describe(struct tail *tail, const struct trace *trace,
                                      const struct event *event)
{
    const union event_keys *keys = event->keys;
    struct tail_operation operation = {.kind = event->kind, .peer = STF_NONE};
    if (event->kind == STF_COLLECTIVE) {
        operation.comm = (uint32_t)keys->collective.comm;
        operation.peer = (int32_t)keys->collective.root;
        operation.pattern = (int32_t)keys->collective.pattern;
        operation.flags = keys->collective.flags;
        struct tail_collectives *all = collectives_of(tail, operation.comm);
        operation.tag = keys->collective.persistent != 0 ? -1 : all->count++;
        if (operation.tag >= 0)
            all->latest[operation.tag % TAIL_COLLECTIVES] =
                (struct tail_collective){operation.tag, operation.pattern, operation.peer};
        tail->largest_transfer = MAX(tail->largest_transfer, keys->collective.sent);
    } else if (event->kind == STF_RMA || event->kind == STF_RMA_SYNC) {
        operation.comm = trace->windows.items[keys->rma.window].comm;
        operation.peer = (int32_t)keys->rma.target;
        operation.flags = event->kind == STF_RMA ? keys->rma.flags : 0;
    } else if (event->kind == STF_IO) {
        operation.comm = trace->files.items[keys->io.file].comm;
        operation.flags = keys->io.flags;
    } else {
        operation.comm = (uint32_t)keys->send.comm;
        operation.peer = (int32_t)keys->send.peer;
        operation.tag = keys->send.tag;
        operation.flags = event->kind == STF_POST ? keys->post.flags : 0;
    }
    if (event->kind == STF_SEND) {
        operation.flags = keys->send.flags;
        tail->largest_transfer = MAX(tail->largest_transfer, keys->send.bytes);
    }
    return operation;
}

static void start_operation(struct thread_tail *own, const struct cursor *cursor,
                            const struct event *event)
{
    /* A system call of the program's is no step of MPI's. */
    if (event->item == NULL || !cursor->trace->functions.items[event->item->function].is_mpi)
        return;
    struct tail_operation operation = describe(&own->tail, cursor->trace, event);
    operation.number = event->operation;
    operation.call_start = event->item->start;
    operation.depth = cursor->open.count;
    MUST_PUSH(operation.flags & STF_NONBLOCKING ? &own->tail.open : &own->blocking, operation);
    note_progress(own, event->time);
    own->has_progressed = true;
}

static void drop_ended(struct thread_tail *own)
{
    tail_operations *open = &own->tail.open;
    size_t kept = 0;
    for (size_t i = 0; i < open->count; i++) {
        if (open->items[i].kind != 0)
            open->items[kept++] = open->items[i];
    }
    open->count = kept;
    own->ended = 0;
}

static int compare_number(const void *number, const void *operation)
{
    return COMPARE(*(const uint64_t *)number, ((const struct tail_operation *)operation)->number);
}

static void end_operation(struct thread_tail *own, uint64_t number)
{
    tail_operations *open = &own->tail.open;
    struct tail_operation *found =
        open->count > 0 ? bsearch(&number, open->items, open->count, sizeof *found, compare_number)
                        : NULL;
    if (found != NULL)
        found->kind = 0;
    if (found != NULL && 2 * ++own->ended >= open->count)
        drop_ended(own);
}

static void note_polls(struct thread_tail *own, const struct trace *trace, uint32_t function,
                       uint32_t site, int64_t start, int64_t span, int64_t busy)
{
    bool only_reads_clock = function_reads_clock(&trace->functions.items[function]);
    if (own->polls.function == 0 || start - own->polls.last > POLLING_PAUSE) {
        own->polls.function = 0;
        own->polls.first = own->polls.last = start;
        own->polls.busy = 0;
    }
    if (!only_reads_clock) {
        own->polls.function = function;
        own->polls.site = site;
    }
    own->polls.last = MAX(own->polls.last, start + span);
    own->polls.busy += busy;
    own->tail.last_event = MAX(own->tail.last_event, own->polls.last);
}

/* Calls that are still open at the end are left innermost first. */
static void leave_call(struct thread_tail *own, const struct cursor *cursor,
                       const struct event *event)
{
    struct tail *tail = &own->tail;
    const struct item *item = event->item;
    const struct function *function = &cursor->trace->functions.items[item->function];
    if (!function->is_mpi)
        return;
    bool is_open = event->end == ITEM_UNFINISHED;
    tail->finalizes |= is_open && function->flags & STF_FINALISES;
    if (tail->place == TAIL_INSIDE)
        return;
    if (is_open && function->flags & (STF_IS_POLL | STF_READS_CLOCK) && own->polls.function != 0) {
        note_polls(own, cursor->trace, item->function, item->site, item->start, 0, 0);
        return;
    }
    tail->place = is_open ? TAIL_INSIDE : event->end == ITEM_LOST ? TAIL_UNKNOWN : TAIL_AFTER;
    tail->function = item->function;
    tail->site = item->site;
    tail->since = is_open ? item->start : event->time;
    if (is_open)
        return;
    while (own->blocking.count > 0 &&
           own->blocking.items[own->blocking.count - 1].depth > cursor->open.count)
        own->blocking.count--;
    if (own->has_progressed)
        note_progress(own, event->time);
    own->has_progressed = false;
}

static void follow(struct thread_tail *own, const struct cursor *cursor, const struct event *event)
{
    struct operation_ref ended;
    switch (event->kind) {
    case STF_SEND:
    case STF_POST:
    case STF_PROBE:
    case STF_COLLECTIVE:
    case STF_RMA:
    case STF_RMA_SYNC:
    case STF_IO:
        start_operation(own, cursor, event);
        break;
    case STF_RECV:
    case STF_DONE:
        ended = event_ref(cursor->trace, cursor->thread, event);
        if (ended.thread == cursor->thread)
            end_operation(own, ended.number);
        else if (ended.thread != NULL)
            MUST_PUSH(&own->ends_of_others, ended);
        own->has_progressed = true;
        break;
    case STF_COLLECTIVE_NUMBER:
        collectives_of(&own->tail, (uint32_t)event->keys->collective.comm)->count =
            event->values[0];
        break;
    case STF_POLLS:
        note_polls(own, cursor->trace, (uint32_t)event->keys->item.function,
                   (uint32_t)event->keys->item.site, event->time, event->values[POLLS_SPAN],
                   event->values[POLLS_BUSY]);
        break;
    case STF_LEAVE:
        leave_call(own, cursor, event);
        break;
    case EVENT_GAP:
        own->tail.is_whole = false;
        own->tail.open.count = own->blocking.count = own->ended = 0;
        own->tail.progress = -1;
        break;
    default:
        break;
    }
}

/* Estimated from the headers of the first `count` blocks and of the one after. */
static uint64_t operations_before(const struct cursor *cursor, size_t count, int64_t time)
{
    const struct stf_block *blocks = cursor->thread->blocks;
    size_t segment = 0;
    int64_t later = timebase_time(cursor->timebase, &segment, blocks[count].header.id.start);
    for (size_t i = count; i > 0 && later > time; i--) {
        const struct stf_block_id *id = &blocks[i - 1].header.id;
        int64_t start = timebase_time(cursor->timebase, &segment, id->start);
        if (start <= time)
            return id->operations +
                   (uint64_t)((double)(blocks[i].header.id.operations - id->operations) *
                              (double)(time - start) / (double)(later - start));
        later = start;
    }
    return blocks[later > time ? 0 : count].header.id.operations;
}

static void read_thread(struct cursor *cursor, void *context)
{
    const struct pass *pass = context;
    const struct thread *thread = cursor->thread;
    struct thread_tail *own = &pass->threads[thread->index];
    struct tail *tail = &own->tail;
    size_t first = pass->whole ? 0 : thread->block_count - 1;
    if (first > 0 && thread->blocks[first].header.raw_size[STF_SHAPES] < SHORT_BLOCK)
        first--;
    *tail = (struct tail){.thread = thread, .is_whole = true, .first_progress = -1, .progress = -1};
    if (thread->role != STF_ROLE_THREAD)
        return;
    tail->is_whole = first == 0;
    tail->earlier_operations = operations_before(cursor, first, pass->window);
    cursor_start_at_block(cursor, first);
    for (const struct event *event; (event = cursor_next(cursor)) != NULL;) {
        follow(own, cursor, event);
        if (event->shape == NULL)
            continue;
        tail->last_event = MAX(tail->last_event, event->time);
        tail->operations = event->operation;
        if (event->time < pass->window)
            tail->earlier_operations = event->operation;
    }
    if (first > 0)
        tail->first_progress = thread->first;
    if (tail->place == TAIL_AFTER && own->polls.function != 0 &&
        pass->now - own->polls.last < POLLING_PAUSE) {
        tail->place = TAIL_POLLING;
        tail->function = own->polls.function;
        tail->site = own->polls.site;
        tail->since = own->polls.first;
        tail->polls_eagerly = own->polls.busy * EAGER_POLLING >= own->polls.last - own->polls.first;
    }
}

static void add_collectives(struct tail *rank, const struct vt_map *collectives)
{
    for (size_t i = 0; i < collectives->capacity; i++) {
        const struct tail_collectives *more = collectives->entries[i].pointer;
        if (more == NULL)
            continue;
        struct tail_collectives *all = collectives_of(rank, (uint32_t)collectives->entries[i].key);
        all->count = MAX(all->count, more->count);
        for (size_t k = 0; k < TAIL_COLLECTIVES; k++) {
            if (more->latest[k].number > all->latest[k].number)
                all->latest[k] = more->latest[k];
        }
    }
}

static void release_thread(struct thread_tail *own)
{
    must_free_values(&own->tail.collectives);
    free(own->tail.open.items);
    free(own->blocking.items);
    free(own->ends_of_others.items);
}

/* What is usual in a long run, such as a checkpoint, need not be among its last events. */
static int64_t longest_earlier_pause(struct trace *trace, const struct thread *thread)
{
    const struct stf_block *blocks = thread->blocks;
    size_t slowest = 0;
    for (size_t i = 1; i + 1 < thread->block_count; i++) {
        if (slowest == 0 ||
            blocks[i + 1].header.id.start - blocks[i].header.id.start >
                blocks[slowest + 1].header.id.start - blocks[slowest].header.id.start)
            slowest = i;
    }
    if (slowest == 0)
        return 0;
    struct stf_scratch scratch = {0};
    struct cursor cursor;
    cursor_open(&cursor, trace, thread, &scratch);
    cursor_start_at_block(&cursor, slowest);
    size_t segment = 0;
    int64_t start = timebase_time(cursor.timebase, &segment, blocks[slowest].header.id.start);
    int64_t end = timebase_time(cursor.timebase, &segment, blocks[slowest + 1].header.id.start);
    struct thread_tail own = {.tail.progress = start};
    for (const struct event *event; (event = cursor_next(&cursor)) != NULL && event->time <= end;)
        follow(&own, &cursor, event);
    cursor_close(&cursor);
    stf_scratch_release(&scratch);
    release_thread(&own);
    return own.tail.longest_pause;
}

/* The first thread stands for its rank while it is inside MPI; else the one that was there last. */
static void add_thread(struct tail *rank, struct thread_tail *own)
{
    struct tail *more = &own->tail;
    bool first_is_inside = rank->place == TAIL_INSIDE && rank->thread->number == 0;
    if (more->place != TAIL_UNKNOWN &&
        (rank->place == TAIL_UNKNOWN || (!first_is_inside && more->progress > rank->progress))) {
        rank->place = more->place;
        rank->thread = more->thread;
        rank->function = more->function;
        rank->site = more->site;
        rank->since = more->since;
        rank->polls_eagerly = more->polls_eagerly;
    }
    rank->last_event = MAX(rank->last_event, more->last_event);
    rank->finalizes |= more->finalizes;
    rank->waiting_threads += more->place >= TAIL_POLLING;
    rank->is_whole &= more->is_whole;
    if (more->first_progress >= 0 &&
        (rank->first_progress < 0 || more->first_progress < rank->first_progress))
        rank->first_progress = more->first_progress;
    rank->progress = MAX(rank->progress, more->progress);
    rank->longest_pause = MAX(rank->longest_pause, more->longest_pause);
    rank->largest_transfer = MAX(rank->largest_transfer, more->largest_transfer);
    rank->operations += more->operations;
    rank->earlier_operations += MIN(more->earlier_operations, more->operations);
    drop_ended(own);
    for (size_t i = 0; i < more->open.count; i++)
        MUST_PUSH(&rank->open, more->open.items[i]);
    for (size_t i = 0; i < own->blocking.count; i++)
        MUST_PUSH(&rank->open, own->blocking.items[i]);
    add_collectives(rank, &more->collectives);
    release_thread(own);
}

struct tail *tails_read(struct trace *trace, bool whole, int64_t window, int64_t now)
{
    struct pass pass = {whole, window, now,
                        must_allocate(trace->threads.count, sizeof *pass.threads)};
    cursors_run(trace, "reading the last events", read_thread, &pass);
    for (const struct thread_tail *own = pass.threads; own < pass.threads + trace->threads.count;
         own++) {
        for (size_t i = 0; i < own->ends_of_others.count; i++) {
            struct operation_ref ended = own->ends_of_others.items[i];
            end_operation(&pass.threads[ended.thread->index], ended.number);
        }
    }
    struct tail *tails = must_allocate(trace->processes.count, sizeof *tails);
    for (size_t rank = 0; rank < trace->processes.count; rank++) {
        const struct process *process = &trace->processes.items[rank];
        tails[rank] =
            (struct tail){.is_whole = process->whole && !process->paused && !trace->filtered,
                          .first_progress = -1,
                          .progress = -1};
        for (uint32_t i = 0; i < process->thread_count; i++)
            add_thread(&tails[rank], &pass.threads[process->threads[i].index]);
        if (!whole && tails[rank].thread != NULL &&
            rank % (trace->processes.count / SAMPLED_RANKS + 1) == 0) {
            int64_t pause = longest_earlier_pause(trace, tails[rank].thread);
            tails[rank].longest_pause = MAX(tails[rank].longest_pause, pause);
        }
    }
    free(pass.threads);
    return tails;
}

void tails_free(const struct trace *trace, struct tail *tails)
{
    for (size_t rank = 0; rank < trace->processes.count; rank++) {
        free(tails[rank].open.items);
        must_free_values(&tails[rank].collectives);
    }
    free(tails);
}
