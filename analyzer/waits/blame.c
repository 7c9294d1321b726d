#include "analyzer/waits/blame.h"

#include "analyzer/replay/shares/shares.h"

enum {
    ALL_STRETCHES = 1 << 21,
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
    free(blamer->positions.items);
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

/* A scratch word for the stretch's place. It may hold anything, so check what it points to. */
VT_INLINE uint32_t *position_of(struct blamer *blamer, const struct stretch *stretch)
{
    size_t index = 2 * (size_t)stretch->place + is_waiting(stretch);
    MUST_RESERVE(&blamer->positions, index + 1);
    return &blamer->positions.items[index];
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

    int64_t from = stretches[first].from;
    int64_t to = stretches[old - 1].to;
    struct stretch meetings[MEETINGS] = {0};
    uint32_t kept = 0;
    for (size_t i = first; i < old; i++) {
        struct stretch stretch = stretches[i];
        if (is_waiting(&stretch) && stretch.activity != WAITING_FOR_NOBODY) {
            meetings[stretch.activity % MEETINGS] =
                (struct stretch){meeting_time(&stretch), to, 0, stretch.activity, 0};
            stretch.activity = WAITING_FOR_NOBODY;
        }
        if (stretch.place == 0)
            continue;
        uint32_t *position = position_of(blamer, &stretch);
        if (*position >= kept || stretches[*position].place != stretch.place ||
            stretches[*position].activity != stretch.activity) {
            *position = kept++;
            stretches[*position] = (struct stretch){from, to, 0, stretch.activity, stretch.place};
        }
        stretches[*position].time += stretch.time;
    }
    for (size_t i = 0; i < MEETINGS && kept < old; i++) {
        if (meetings[i].activity != 0)
            stretches[kept++] = meetings[i];
    }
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

/* The end of the view's last wait for `other`, if that is after `time`; else `time`. */
VT_INLINE int64_t last_wait_for(struct history_view view, uint32_t other, int64_t time)
{
    time = MAX(time, view.start);
    for (size_t i = view.count; i > 0 && view.stretches[i - 1].to > time; i--) {
        if (view.stretches[i - 1].activity == (ACTIVITY_WAITING | other))
            return MAX(time, meeting_time(&view.stretches[i - 1]));
    }
    return time;
}

int64_t blame_last_meeting(const struct history *own, const struct wait *wait)
{
    return MIN(last_wait_for(blame_view(own, blame_position(own)), wait->cause, wait->met),
               wait->from);
}

struct history_view blame_view_since(struct history_view view, int64_t time)
{
    size_t first = view.count;
    while (first > 0 && view.stretches[first - 1].to > time)
        first--;
    return (struct history_view){first > 0 ? view.stretches + first : view.stretches,
                                 view.count - first, view.start};
}

/* Fills in the parts with their weights, and returns the sum of those. */
static double weigh(struct blamer *blamer, const struct history *own, struct history_view theirs,
                    int64_t met, int64_t to)
{
    theirs = blame_view_since(theirs, met);
    uint64_t round = ++blamer->round;
    for (size_t i = 0; i < theirs.count; i++) {
        struct balance *balance = balance_of(blamer, &theirs.stretches[i]);
        if (balance->round != round)
            *balance = (struct balance){.round = round};
        balance->late += time_within(&theirs.stretches[i], met, to);
    }
    for (size_t i = own->stretches.count; i > 0 && own->stretches.items[i - 1].to > met; i--) {
        const struct stretch *stretch = &own->stretches.items[i - 1];
        balance_of(blamer, stretch)->waiting += time_within(stretch, met, to);
    }

    double sum = 0;
    for (size_t i = 0; i < theirs.count; i++) {
        const struct stretch *stretch = &theirs.stretches[i];
        const struct balance *balance = balance_of(blamer, stretch);
        int64_t excess = balance->late - MAX(balance->waiting, 0);
        int64_t time = excess > 0 ? time_within(stretch, met, to) : 0;
        if (time == 0)
            continue;
        bool passed_on = is_waiting(stretch);
        uint32_t *position = position_of(blamer, stretch);
        if (*position >= blamer->parts.count ||
            blamer->parts.items[*position].place != stretch->place ||
            blamer->parts.items[*position].passed_on != passed_on) {
            *position = (uint32_t)blamer->parts.count;
            MUST_PUSH(&blamer->parts, (struct blame_part){stretch->place, passed_on, 0, 0});
        }
        double weight = (double)excess;
        if (time != balance->late)
            weight *= (double)time / (double)balance->late;
        blamer->parts.items[*position].weight += weight;
        sum += weight;
    }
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

void blame_explain(struct blamer *blamer, struct history *own, struct history_view theirs,
                   const struct wait *wait, int64_t met, uint32_t polling,
                   uint32_t (*fallback)(void *context), void *context)
{
    int64_t last = own->stretches.count > 0 ? own->stretches.items[own->stretches.count - 1].to : 0;
    if (VT_UNLIKELY(last > wait->from))
        withdraw_polls(own, wait, polling);
    blamer->parts.count = 0;
    met = MIN(last_wait_for(theirs, wait->thread, met), wait->from);
    double sum = weigh(blamer, own, theirs, met, wait->to);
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
}

void blame_assign(struct blamer *blamer, struct history *own, const struct wait *wait,
                  uint32_t place)
{
    blamer->parts.count = 0;
    MUST_PUSH(&blamer->parts, (struct blame_part){place, false, wait->amount, 1});
    blame_record(own,
                 (struct stretch){wait->from, wait->to, wait->amount, WAITING_FOR_NOBODY, place});
}
