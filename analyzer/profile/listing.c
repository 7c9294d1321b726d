/* An entry waits in a queue until its end is seen. So that the queue stays short, a rehearsal finds
 * the few entries that would wait too long, and keeps their ends for the real pass. */
#include "analyzer/profile/listing.h"

#include "analyzer/profile/counters.h"
#include "analyzer/replay/replay.h"
#include "util/must.h"

enum {
    QUEUE_LENGTH = 1 << 16
};

/* What is learnt about an entry after its start. */
struct outcome {
    int64_t end, bytes;
    const char *status;
    bool hidden;
};

struct slot {
    struct entry entry;
    bool complete, hidden;
};

struct listing {
    const struct trace *trace;
    const struct selection *selection;
    void (*emit)(void *context, const struct entry *entry); /* NULL in the rehearsal */
    void *context;
    struct slot *queue;
    int64_t added, emitted; /* entries are numbered from 1 */
    struct {
        int64_t last_early;   /* the latest entry from before the selection's end */
        int64_t all, earlier; /* entries that lack their end; those up to `last_early` */
    } open;
    uint32_t *depths; /* by thread */
    uint32_t
        *subjects; /* by thread: the function that attributes belong to, or 0 if it is hidden */
    VT_ARRAY(struct outcome) late;
    struct vt_map late_positions;
};

static const char *name_in(const char *const *names, size_t count, int64_t index)
{
    return index >= 0 && (size_t)index < count ? names[index] : "unknown";
}

#define NAME_IN(index, ...)                     \
    name_in((const char *const[]){__VA_ARGS__}, \
            sizeof((const char *const[]){__VA_ARGS__}) / sizeof(const char *), index)

static const char *kind_of(const struct operation *operation)
{
    switch (operation->kind) {
    case STF_SEND:
        return "send";
    case STF_POST:
        return operation->outcome == STF_COMPLETED ? "recv" : "post";
    case STF_PROBE:
        return "probe";
    case STF_COLLECTIVE:
        return "collective";
    case STF_RMA_SYNC:
        return NAME_IN(operation->type, "win_fence", "win_post", "win_start", "win_complete",
                       "win_wait", "win_lock", "win_lock_shared", "win_unlock", "win_flush",
                       "win_flush_local", "win_free");
    default:
        return operation_access_name(operation->kind, operation->type);
    }
}

static void apply(struct slot *slot, const struct outcome *outcome)
{
    slot->entry.duration = outcome->end - slot->entry.time;
    slot->entry.status = outcome->status;
    slot->hidden |= outcome->hidden;
    slot->complete = true;
    if (outcome->bytes != ENTRY_BLANK)
        slot->entry.bytes = outcome->bytes;
}

static void drain(struct listing *listing)
{
    const struct selection *selection = listing->selection;
    for (; listing->emitted < listing->added; listing->emitted++) {
        const struct slot *slot = &listing->queue[(listing->emitted + 1) % QUEUE_LENGTH];
        const struct entry *entry = &slot->entry;
        if (!slot->complete)
            break;
        bool overlaps =
            selection_has_time(selection, entry->time) ||
            (entry->time < selection->start && entry->time + entry->duration > selection->start);
        if (overlaps && !slot->hidden && selection_has_rank(selection, entry->thread->rank))
            listing->emit(listing->context, entry);
    }
}

static struct entry entry_at(const struct listing *listing, const struct thread *thread,
                             const char *kind, int64_t time)
{
    const int64_t none = ENTRY_BLANK;
    return (struct entry){
        thread, kind, "",   "",   0,    0,    0,         listing->depths[thread->index], time, 0,
        none,   none, none, none, none, none, .count = 1};
}

/* Returns the entry's number. */
static int64_t add(struct listing *listing, struct slot slot)
{
    int64_t number = ++listing->added;
    listing->open.all += !slot.complete;
    if (slot.entry.time < listing->selection->end) {
        listing->open.last_early = number;
        listing->open.earlier = listing->open.all;
    }
    if (listing->emit == NULL)
        return number;
    uint64_t late = vt_map_get_number(&listing->late_positions, (uint64_t)number);
    if (late > 0)
        apply(&slot, &listing->late.items[late - 1]);
    listing->queue[number % QUEUE_LENGTH] = slot;
    drain(listing);
    return number;
}

static void complete(struct listing *listing, int64_t number, struct outcome outcome)
{
    listing->open.all--;
    listing->open.earlier -= number <= listing->open.last_early;
    bool is_late = listing->added - number >= QUEUE_LENGTH - 1;
    if (listing->emit == NULL && is_late) {
        MUST_FIND(&listing->late, &listing->late_positions, (uint64_t)number, outcome);
    } else if (listing->emit != NULL && !is_late) {
        apply(&listing->queue[number % QUEUE_LENGTH], &outcome);
        drain(listing);
    }
}

/* For records that have a function and a site as their first keys. */
static struct slot slot_for_function(const struct listing *listing, const struct thread *thread,
                                     const char *kind, const struct event *event)
{
    struct slot slot = {.entry = entry_at(listing, thread, kind, event->time)};
    slot.entry.function = (uint32_t)event->keys->item.function;
    slot.entry.site = (uint32_t)event->keys->item.site;
    slot.hidden = !selection_shows_call(listing->selection, listing->trace, thread->rank,
                                        slot.entry.function, event->time);
    return slot;
}

static void describe_data(struct trace *trace, const struct event *event, struct entry *entry)
{
    entry->kind = "data";
    entry->object = trace_intern(trace, stf_shape_text(event->shape));
    entry->bytes = (int64_t)strlen(entry->object) / 2;
    entry->offset = event->keys->at[1];
}

static struct slot slot_for_attribute(const struct listing *listing, const struct thread *thread,
                                      const struct event *event)
{
    const struct trace *trace = listing->trace;
    struct entry entry = entry_at(listing, thread, "attribute", event->time);
    entry.function = listing->subjects[thread->index];
    entry.attribute.label = trace->labels.items[event->keys->at[0]];
    entry.attribute.type = (enum stf_attribute_type)event->keys->at[1];
    entry.attribute.value = event->values[0];
    if (entry.attribute.type == STF_ATTRIBUTE_TEXT)
        entry.attribute.value =
            trace_global_id(&trace->processes.items[thread->rank], STF_LABEL, event->values[0]);
    return (struct slot){entry, .hidden = entry.function == 0};
}

static struct slot slot_for_gpu(const struct listing *listing, const struct thread *thread,
                                const struct event *event)
{
    bool is_work = event->kind == STF_GPU_WORK;
    struct entry entry =
        entry_at(listing, thread, is_work ? "gpu_work" : "gpu_launch", event->time);
    entry.function = event->item ? event->item->function : 0;
    entry.launch = event->values[0];
    if (is_work && event->keys->at[0] != STF_GPU_KERNEL)
        entry.bytes = event->keys->at[1];
    return (struct slot){entry, .hidden = !selection_shows_call(listing->selection, listing->trace,
                                                                thread->rank, entry.function,
                                                                event->time)};
}

static void list_event(void *context, const struct cursor *cursor, const struct event *event)
{
    static const char *const item_statuses[] = {"", "unfinished", "lost"};
    struct listing *listing = context;
    const struct thread *thread = cursor->thread;
    struct slot slot;
    switch (event->kind) {
    case STF_ENTER:
    case STF_PUSH:
        slot = slot_for_function(listing, thread, event->item->is_range ? "range" : "call", event);
        slot.entry.colour = event->item->colour;
        slot.entry.depth = event->item->depth;
        listing->subjects[thread->index] = slot.hidden ? 0 : slot.entry.function;
        event->item->user[0] = add(listing, slot);
        listing->depths[thread->index]++;
        return;
    case STF_LEAVE:
    case STF_POP:
        complete(listing, event->item->user[0],
                 (struct outcome){event->time, ENTRY_BLANK, item_statuses[event->end], false});
        listing->depths[thread->index]--;
        listing->subjects[thread->index] =
            selection_shows_call(listing->selection, listing->trace, thread->rank,
                                 event->item->function, event->item->start)
                ? event->item->function
                : 0;
        return;
    case STF_POLLS:
        slot = slot_for_function(listing, thread, "polls", event);
        slot.entry.duration = event->values[POLLS_BUSY];
        slot.entry.count = event->values[POLLS_COUNT];
        break;
    case STF_OVERHEAD:
        slot = (struct slot){.entry = entry_at(listing, thread, "overhead", event->time)};
        slot.entry.object = NAME_IN(event->keys->at[0], "flush", "symbols");
        slot.entry.duration = event->values[0];
        break;
    case STF_REPORT:
        slot = (struct slot){.entry = entry_at(listing, thread, "report", event->time)};
        slot.entry.object = listing->trace->labels.items[event->keys->report.check];
        slot.entry.status = NAME_IN(event->keys->report.severity, "warning", "error", "fatal");
        slot.entry.function = event->item ? event->item->function : 0;
        slot.entry.site = event->item ? event->item->site : 0;
        break;
    case STF_LOCATION:
    case STF_DATA:
        slot = (struct slot){.entry = entry_at(listing, thread, "location", event->time)};
        slot.entry.site = (uint32_t)event->keys->at[0];
        if (event->kind == STF_DATA)
            describe_data(cursor->trace, event, &slot.entry);
        break;
    case STF_COUNT:
        slot = (struct slot){.entry = entry_at(listing, thread, "counter", event->time)};
        slot.entry.counter = (uint32_t)event->keys->at[0];
        slot.entry.object = listing->trace->counters.items[slot.entry.counter].name;
        slot.entry.value = counters_value(listing->trace, event);
        break;
    case STF_MARK:
        slot = slot_for_function(listing, thread, "mark", event);
        slot.entry.colour = (uint32_t)event->keys->at[2];
        listing->subjects[thread->index] = slot.hidden ? 0 : slot.entry.function;
        break;
    case STF_ATTRIBUTE:
        slot = slot_for_attribute(listing, thread, event);
        break;
    case STF_GPU_LAUNCH:
    case STF_GPU_WORK:
        slot = slot_for_gpu(listing, thread, event);
        break;
    case STF_SAMPLE:
        slot = (struct slot){.entry = entry_at(listing, thread, "sample", event->time)};
        slot.entry.sampled = &listing->trace->instructions.items[event->keys->sample.instruction];
        slot.entry.object = slot.entry.sampled->text;
        if (slot.entry.sampled->offset >= 0)
            slot.entry.offset = slot.entry.sampled->offset;
        if (event->keys->sample.state == STF_SAMPLE_STALLED)
            slot.entry.status = listing->trace->labels.items[event->keys->sample.label];
        break;
    case EVENT_GAP:
        slot = (struct slot){.entry = entry_at(listing, thread, "gap", event->time)};
        break;
    default:
        return;
    }
    slot.complete = true;
    add(listing, slot);
}

static void add_operation(struct listing *listing, struct operation *operation,
                          const struct call *call, int64_t time)
{
    struct entry entry = entry_at(listing, call->thread, kind_of(operation), time);
    enum stf_kind kind = operation->kind;
    entry.function = kind == STF_COLLECTIVE ? operation->object : call->function;
    entry.site = call->site;
    entry.comm = operation->comm;
    if (operation->peer >= 0)
        entry.peer = operation->peer;
    if ((kind == STF_SEND || kind == STF_POST || kind == STF_PROBE) && operation->tag != STF_ANY)
        entry.tag = operation->tag;
    if (kind == STF_COLLECTIVE || kind == STF_RMA) {
        entry.sent = operation->sent;
        entry.received = operation->received;
    }
    if (kind == STF_IO) {
        entry.object = listing->trace->files.items[operation->object].name;
        entry.offset = operation->tag >= 0 ? operation->tag : ENTRY_BLANK;
    }
    operation->user_number = add(listing, (struct slot){.entry = entry});
}

static void list_started(void *context, struct operation *operation)
{
    if (operation->kind != STF_POST)
        add_operation(context, operation, &operation->begin, operation->started);
}

/* A receive is listed where it ends. One without a message names the call that posted it. */
static void list_finished(void *context, struct operation *operation)
{
    if (operation->kind == STF_POST)
        add_operation(context, operation,
                      operation->outcome == STF_COMPLETED ? &operation->end : &operation->begin,
                      operation->finished);
}

static void list_retired(void *context, struct operation *operation)
{
    static const char *const statuses[] = {"", "cancelled",  "failed",    "freed",
                                           "", "unfinished", "unfinished"};
    struct listing *listing = context;
    bool has_size = operation->kind != STF_PROBE && operation->kind != STF_RMA_SYNC &&
                    (operation->kind != STF_POST || operation->outcome == STF_COMPLETED);
    complete(listing, operation->user_number,
             (struct outcome){
                 operation->finished, has_size ? operation_payload(operation) : ENTRY_BLANK,
                 statuses[operation->outcome],
                 !selection_shows_operation(listing->selection, listing->trace, operation)});
}

static bool has_enough(void *context, int64_t time)
{
    const struct listing *listing = context;
    return time >= listing->selection->end && listing->open.earlier == 0;
}

/* A record takes at least a byte, and each block may add a gap and its open polls. */
static bool fits_queue(const struct trace *trace)
{
    uint64_t most = 0;
    for (size_t i = 0; i < trace->archive->blocks.count; i++)
        most += trace->archive->blocks.items[i].header.raw_size[STF_SHAPES] + STF_LIVE_POLLS + 2;
    return most < QUEUE_LENGTH - 1;
}

void listing_run(struct trace *trace, const struct selection *selection,
                 void (*emit)(void *context, const struct entry *entry), void *context)
{
    struct listing listing = {.trace = trace,
                              .selection = selection,
                              .context = context,
                              .queue = must_allocate(QUEUE_LENGTH, sizeof *listing.queue),
                              .depths =
                                  must_allocate(trace->threads.count, sizeof *listing.depths)};
    listing.subjects = must_allocate(trace->threads.count, sizeof *listing.subjects);
    struct replay_visitor visitor = {&listing, list_event, list_started, list_finished,
                                     list_retired};
    /* Such a filter asks about both ends of a message. */
    struct portion portion = filter_restricts(selection->filter, FILTER_MESSAGES)
                                 ? portion_find(trace, NULL, 0)
                                 : portion_find(trace, selection->ranks, selection->start);
    if (!fits_queue(trace))
        replay_run_portion(trace, "measuring", &visitor, &portion, has_enough);
    listing.added = 0;
    listing.open = (__typeof__(listing.open)){0};
    listing.emit = emit;
    replay_run_portion(trace, NULL, &visitor, &portion, has_enough);
    portion_release(&portion);
    vt_map_clear(&listing.late_positions);
    free(listing.late.items);
    free(listing.depths);
    free(listing.subjects);
    free(listing.queue);
}
