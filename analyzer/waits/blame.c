#include "analyzer/waits/blame.h"

#include "analyzer/replay/shares/shares.h"

enum {
    ALL_STRETCHES = 3 << 19,
    FEWEST_STRETCHES = 1 << 6,
    MEETINGS = 16, /* that outlast a merge */
    PASSED_ON = 4  /* the largest parts of a wait, which stand for it in the history */
};

#define WAITING_FOR_NOBODY UINT32_MAX

void blame_begin(struct blamer *blamer, size_t threads, size_t activities)
{
    size_t limit = ALL_STRETCHES / MAX(threads, 1);
    *blamer = (struct blamer){.limit = MAX(MIN(limit, shares_sizes.most_history), FEWEST_STRETCHES),
                              .balances = must_allocate(activities, sizeof *blamer->balances)};
}

void blame_release(struct blamer *blamer)
{
    free(blamer->parts.items);
    free(blamer->balances);
    free(blamer->notes.items);
}

VT_INLINE bool is_waiting(const struct stretch *stretch)
{
    return (stretch->activity & ACTIVITY_WAITING) != 0;
}

VT_INLINE struct balance *balance_of(const struct blamer *blamer, const struct stretch *stretch)
{
    return &blamer->balances[is_waiting(stretch) ? 0 : stretch->activity];
}

VT_INLINE int64_t meeting_time(const struct stretch *wait)
{
    return wait->place == 0 ? wait->from : wait->to;
}

/* The scratch word for the stretch's place, as work or as a wait. It holds nothing at its first use
 * in a round. */
VT_INLINE int64_t *note_of(struct blamer *blamer, const struct stretch *stretch, bool *is_new)
{
    size_t index = 2 * (size_t)stretch->place + is_waiting(stretch);
    MUST_RESERVE(&blamer->notes, index + 1);
    struct place_note *note = &blamer->notes.items[index];
    *is_new = note->round != blamer->round;
    note->round = blamer->round;
    return &note->number;
}

/* Puts one stretch for each place, and the latest meetings, at the front instead of those from
 * `first` to `end`. Returns their number. */
static size_t merge(struct blamer *blamer, struct stretch *stretches, size_t first, size_t end)
{
    int64_t from = stretches[first].from;
    int64_t to = stretches[end - 1].to;
    struct {
        int64_t time;
        uint32_t activity;
    } meetings[2][MEETINGS] = {0}; /* the first row takes the others, which spares a branch */
    size_t kept = 0;
    blamer->round++;
    for (const struct stretch *stretch = stretches + first; stretch < stretches + end; stretch++) {
        uint32_t activity = stretch->activity;
        bool meets = activity - ACTIVITY_WAITING < WAITING_FOR_NOBODY - ACTIVITY_WAITING;
        meetings[meets][activity % MEETINGS].time = meeting_time(stretch);
        meetings[meets][activity % MEETINGS].activity = activity;
        if (VT_UNLIKELY(stretch->place == 0))
            continue;
        bool is_new;
        int64_t *sum = note_of(blamer, stretch, &is_new);
        if (VT_LIKELY(!is_new)) {
            *sum += stretch->time;
            continue;
        }
        *sum = stretch->time;
        stretches[kept++] =
            (struct stretch){from, to, 0, meets ? WAITING_FOR_NOBODY : activity, stretch->place};
    }
    for (size_t i = 0; i < kept; i++)
        stretches[i].time = *note_of(blamer, &stretches[i], &(bool){false});
    for (size_t i = 0; i < MEETINGS && kept < end; i++) {
        if (meetings[1][i].activity != 0)
            stretches[kept++] =
                (struct stretch){meetings[1][i].time, to, 0, meetings[1][i].activity, 0};
    }
    return kept;
}

void blame_compact(struct blamer *blamer, struct history *history)
{
    if (history->stretches.count < blamer->limit)
        return;
    struct stretch *stretches = history->stretches.items;
    size_t old = history->stretches.count - blamer->limit / 4;
    size_t first = 0;
    while (first < old && stretches[first].to <= history->horizon)
        history->start = stretches[first++].to;
    int64_t to = stretches[old - 1].to;
    size_t kept = merge(blamer, stretches, first, old);
    if (kept > blamer->limit / 2) {
        kept = 0;
        history->start = to;
    }
    history->stretches.count -= old;
    memmove(stretches + kept, stretches + old, history->stretches.count * sizeof *stretches);
    history->stretches.count += kept;
    history->removed += old - kept;
    history->merged = kept;
}

VT_INLINE int64_t time_within(const struct stretch *stretch, int64_t from, int64_t to)
{
    if (VT_LIKELY(stretch->from >= from && stretch->to <= to))
        return stretch->time;
    int64_t overlap = MIN(stretch->to, to) - MAX(stretch->from, from);
    if (overlap <= 0)
        return 0;
    return time_scale(stretch->time, (double)overlap / (double)(stretch->to - stretch->from));
}

int64_t blame_last_meeting(const struct history *own, const struct wait *wait)
{
    struct history_view view = blame_view(own, own->after_wait);
    int64_t time = MAX(wait->met, view.start);
    for (size_t i = view.count; i > 0 && view.stretches[i - 1].to > time; i--) {
        if (view.stretches[i - 1].activity == (ACTIVITY_WAITING | wait->cause))
            return MIN(MAX(time, meeting_time(&view.stretches[i - 1])), wait->from);
    }
    return MIN(time, wait->from);
}

struct history_view blame_view_since(struct history_view view, int64_t time)
{
    size_t first = view.count;
    while (first > 0 && view.stretches[first - 1].to > time)
        first--;
    return (struct history_view){first > 0 ? view.stretches + first : view.stretches,
                                 view.count - first, view.start};
}

/* The first of the late thread's stretches that count. It moves `*met` up to that thread's last
 * wait for the other, if that is later. */
VT_INLINE const struct stretch *find_meeting(const struct history_view *theirs,
                                             const struct wait *wait, int64_t *met)
{
    const struct stretch *first = theirs->stretches + theirs->count;
    int64_t time = MAX(*met, theirs->start);
    for (; first > theirs->stretches && first[-1].to > time; first--) {
        if (first[-1].activity == (ACTIVITY_WAITING | wait->thread)) {
            time = MAX(time, meeting_time(first - 1));
            break;
        }
    }
    *met = MIN(time, wait->from);
    while (first > theirs->stretches && first[-1].to > *met)
        first--;
    return first;
}

/* Fills in the parts with their weights, and returns the sum of those. */
VT_INLINE double weigh(struct blamer *blamer, const struct history *own,
                       const struct history_view *theirs, const struct wait *wait, int64_t met)
{
    const struct stretch *first = find_meeting(theirs, wait, &met);
    const struct stretch *end = theirs->stretches + theirs->count;
    int64_t to = wait->to;
    uint64_t round = ++blamer->round;
    for (const struct stretch *stretch = first; stretch < end; stretch++) {
        struct balance *balance = balance_of(blamer, stretch);
        int64_t earlier = balance->round == round ? balance->late : 0;
        *balance = (struct balance){earlier + time_within(stretch, met, to), 0, round};
    }
    for (size_t i = own->stretches.count; i > 0 && own->stretches.items[i - 1].to > met; i--) {
        const struct stretch *stretch = &own->stretches.items[i - 1];
        balance_of(blamer, stretch)->waiting += time_within(stretch, met, to);
    }

    MUST_RESERVE(&blamer->parts, (size_t)(end - first) + 1);
    struct blame_part *parts = blamer->parts.items;
    int64_t count = 0;
    double sum = 0;
    for (const struct stretch *stretch = first; stretch < end; stretch++) {
        const struct balance *balance = balance_of(blamer, stretch);
        int64_t excess = balance->late - MAX(balance->waiting, 0);
        int64_t time = excess > 0 ? time_within(stretch, met, to) : 0;
        if (time == 0)
            continue;
        double weight = (double)excess;
        if (time != balance->late)
            weight *= (double)time / (double)balance->late;
        sum += weight;
        bool is_new;
        int64_t *position = note_of(blamer, stretch, &is_new);
        if (is_new) {
            *position = count;
            parts[count++] = (struct blame_part){stretch->place, is_waiting(stretch), 0, weight};
        } else {
            parts[*position].weight += weight;
        }
    }
    blamer->parts.count = (size_t)count;
    return sum;
}

/* The polls that a wait began with were recorded as work. Others may have seen those stretches, so
 * they stay as they are. */
static VT_NOINLINE void withdraw_polls(struct history *history, const struct wait *wait,
                                       uint32_t polling)
{
    int64_t left = wait->amount;
    for (size_t i = history->stretches.count; i > 0 && left > 0; i--) {
        struct stretch stretch = history->stretches.items[i - 1];
        if (stretch.to <= wait->from)
            break;
        if (stretch.activity != polling || stretch.time <= 0)
            continue;
        stretch.time = -MIN(left, stretch.time);
        left += stretch.time;
        blame_record(history, stretch);
    }
}

/* Moves the largest parts to the front, and returns the time of all the others. */
static int64_t rank_parts(struct blame_part *parts, size_t count)
{
    int64_t rest = 0;
    for (size_t i = PASSED_ON; i < count; i++) {
        size_t least = 0;
        for (size_t j = 1; j < PASSED_ON; j++)
            least = parts[j].time < parts[least].time ? j : least;
        if (parts[i].time > parts[least].time) {
            struct blame_part swapped = parts[least];
            parts[least] = parts[i];
            parts[i] = swapped;
        }
        rest += parts[i].time;
    }
    return rest;
}

void blame_explain(struct blamer *blamer, struct history *own, const struct history_view *theirs,
                   const struct wait *wait, int64_t met, uint32_t polling,
                   uint32_t (*fallback)(void *context), void *context)
{
    int64_t last = own->stretches.count > 0 ? own->stretches.items[own->stretches.count - 1].to : 0;
    if (VT_UNLIKELY(last > wait->from))
        withdraw_polls(own, wait, polling);
    double sum = weigh(blamer, own, theirs, wait, met);
    if (!(sum > 0) || wait->unseen > 0) {
        double weight = (double)MAX(wait->unseen, 1);
        MUST_PUSH(&blamer->parts, (struct blame_part){fallback(context), false, 0, weight});
        sum = MAX(sum, 0) + weight;
    }

    struct blame_part *parts = blamer->parts.items;
    size_t count = blamer->parts.count;
    double scale = (double)wait->amount / sum;
    int64_t left = wait->amount;
    for (size_t i = 0; i + 1 < count; i++) {
        double time = MAX(parts[i].weight * scale + 0.5, 0);
        parts[i].time = time < (double)left ? (int64_t)time : left;
        left -= parts[i].time;
    }
    parts[count - 1].time = left;

    int64_t rest = count > PASSED_ON ? rank_parts(parts, count) : 0;
    double growth = rest > 0 ? (double)wait->amount / (double)(wait->amount - rest) : 1;
    for (size_t i = 0; i < MIN(count, PASSED_ON); i++) {
        int64_t time = rest > 0 ? time_scale(parts[i].time, growth) : parts[i].time;
        blame_record(own, (struct stretch){wait->from, MAX(wait->to, last), time,
                                           ACTIVITY_WAITING | wait->cause, parts[i].place});
    }
    if (VT_UNLIKELY(last > wait->to))
        blame_record(own, (struct stretch){wait->to, last, 0, ACTIVITY_WAITING | wait->cause, 0});
    own->after_wait = blame_position(own);
}

void blame_assign(struct blamer *blamer, struct history *own, const struct wait *wait,
                  uint32_t place)
{
    blamer->parts.count = 0;
    MUST_PUSH(&blamer->parts, (struct blame_part){place, false, wait->amount, 1});
    blame_record(own,
                 (struct stretch){wait->from, wait->to, wait->amount, WAITING_FOR_NOBODY, place});
}
