#include "analyzer/replay/check_reports.h"

#include "analyzer/model/cursor.h"
#include "util/must.h"

/* One thread's reports of one check, and the earliest of them. */
struct thread_tally {
    int64_t time;
    uint32_t thread, check, site, text;
    uint64_t count;
    size_t number; /* among those of the thread */
};

typedef VT_ARRAY(struct thread_tally) thread_tallies;

struct counting {
    const struct selection *selection;
    pthread_mutex_t lock;
    thread_tallies all;
};

struct thread_counting {
    struct counting *counting;
    uint32_t thread;
    thread_tallies tallies;
    struct vt_map positions;
};

static void *begin_thread(void *context, struct cursor *cursor)
{
    struct counting *counting = context;
    if (!selection_has_rank(counting->selection, cursor->thread->rank))
        return NULL;
    struct thread_counting *own = must_allocate(1, sizeof *own);
    *own = (struct thread_counting){counting, .thread = cursor->thread->index};
    return own;
}

static void count(void *state, const struct event *event)
{
    struct thread_counting *own = state;
    if (event->kind != STF_REPORT || !selection_has_time(own->counting->selection, event->time))
        return;
    struct thread_tally first = {event->time,
                                 own->thread,
                                 (uint32_t)event->keys->report.check,
                                 event->item ? event->item->site : 0,
                                 (uint32_t)event->keys->report.text,
                                 .number = own->tallies.count};
    MUST_FIND(&own->tallies, &own->positions, first.check, first)->count++;
}

static void end_thread(void *state)
{
    struct thread_counting *own = state;
    pthread_mutex_lock(&own->counting->lock);
    for (size_t i = 0; i < own->tallies.count; i++)
        MUST_PUSH(&own->counting->all, own->tallies.items[i]);
    pthread_mutex_unlock(&own->counting->lock);
    vt_map_clear(&own->positions);
    free(own->tallies.items);
    free(own);
}

static int compare_tallies(const void *left, const void *right)
{
    const struct thread_tally *a = left;
    const struct thread_tally *b = right;
    return FIRST_DIFFERENCE(COMPARE(a->time, b->time), COMPARE(a->thread, b->thread),
                            COMPARE(a->number, b->number));
}

report_tallies check_reports_tally(struct trace *trace, const struct selection *selection)
{
    report_tallies tallies = {0};
    if (trace_property(trace, "reports") == NULL)
        return tallies;
    struct counting counting = {selection, .lock = PTHREAD_MUTEX_INITIALIZER};
    cursors_visit(trace, "reports",
                  (struct thread_visitor){&counting, begin_thread, count, NULL, end_thread},
                  selection->start, selection->end);
    VT_TEAM_GATHER(trace->team, &counting.all);
    SORT_ARRAY(&counting.all, compare_tallies);
    struct vt_map positions = {0};
    const char *const *labels = trace->labels.items;
    for (size_t i = 0; i < counting.all.count; i++) {
        const struct thread_tally *part = &counting.all.items[i];
        struct report_tally first = {labels[part->check], 0,
                                     trace->threads.items[part->thread].rank, part->site,
                                     labels[part->text]};
        MUST_FIND(&tallies, &positions, (uintptr_t)first.check, first)->count += part->count;
    }
    vt_map_clear(&positions);
    free(counting.all.items);
    return tallies;
}
