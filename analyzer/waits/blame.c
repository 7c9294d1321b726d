#include "analyzer/waits/blame.h"

enum {
    ALL_STRETCHES = 1 << 21,
    MOST_STRETCHES = 1 << 12, /* in one history */
    FEWEST_STRETCHES = 1 << 6,
    PASSED_ON = 4 /* the largest shares of a wait, which stand for it in the history */
};

void blamer_begin(struct blamer *blamer, size_t threads, size_t activities)
{
    size_t limit = ALL_STRETCHES / MAX(threads, 1);
    *blamer = (struct blamer){.threads = threads,
                              .histories = must_allocate(threads, sizeof *blamer->histories),
                              .limit = MAX(MIN(limit, MOST_STRETCHES), FEWEST_STRETCHES),
                              .balances = must_allocate(activities, sizeof *blamer->balances)};
}

void blamer_release(struct blamer *blamer)
{
    for (size_t i = 0; i < blamer->threads; i++)
        free(blamer->histories[i].stretches.items);
    free(blamer->histories);
    free(blamer->shares.items);
    free(blamer->balances);
    free(blamer->positions.items);
}

/* A scratch word for the stretch's place. It may hold anything, so check what it points to. */
VT_INLINE uint32_t *position_of(struct blamer *blamer, const struct stretch *stretch)
{
    size_t index = 2 * (size_t)stretch->place + (stretch->activity == ACTIVITY_WAITING);
    MUST_RESERVE(&blamer->positions, index + 1);
    return &blamer->positions.items[index];
}

void blamer_compact(struct blamer *blamer, uint32_t thread)
{
    struct history *history = &blamer->histories[thread];
    struct stretch *stretches = history->stretches.items;
    size_t old = history->stretches.count / 4 * 3;
    size_t first = 0;
    while (first < old && stretches[first].to <= history->horizon)
        history->start = stretches[first++].to;

    int64_t from = stretches[first].from;
    int64_t to = stretches[old - 1].to;
    uint32_t kept = 0;
    for (size_t i = first; i < old; i++) {
        struct stretch stretch = stretches[i];
        uint32_t *position = position_of(blamer, &stretch);
        if (*position >= kept || stretches[*position].place != stretch.place ||
            stretches[*position].activity != stretch.activity) {
            *position = kept++;
            stretches[*position] = (struct stretch){from, to, 0, stretch.activity, stretch.place};
        }
        stretches[*position].time += stretch.time;
    }
    if (kept > old / 2) {
        kept = 0;
        history->start = to;
    }
    history->stretches.count -= old;
    memmove(stretches + kept, stretches + old, history->stretches.count * sizeof *stretches);
    history->stretches.count += kept;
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

/* Returns when the two last met, and notes that they meet now. */
static int64_t meet(struct blamer *blamer, const struct wait *wait)
{
    struct history *own = &blamer->histories[wait->thread];
    struct history *theirs = &blamer->histories[wait->cause];
    int64_t met = MAX(wait->met, MAX(own->start, theirs->start));
    struct meeting *meeting = &own->meetings[wait->cause % MEETINGS];
    if (meeting->other == wait->cause)
        met = MAX(met, meeting->time);
    *meeting = (struct meeting){wait->cause, wait->to};
    theirs->meetings[wait->thread % MEETINGS] = (struct meeting){wait->thread, wait->to};
    return MIN(met, wait->from);
}

VT_INLINE const struct stretch *first_after(const struct history *history, int64_t time)
{
    size_t first = history->stretches.count;
    while (first > 0 && history->stretches.items[first - 1].to > time)
        first--;
    return history->stretches.items + first;
}

/* Fills in the shares with their weights, and returns the sum of those. */
static double weigh(struct blamer *blamer, const struct history *own, const struct history *theirs,
                    int64_t met, const struct wait *wait)
{
    const struct stretch *first = first_after(theirs, met);
    const struct stretch *end = theirs->stretches.items + theirs->stretches.count;
    uint64_t round = ++blamer->round;
    for (const struct stretch *stretch = first; stretch < end; stretch++) {
        struct balance *balance = &blamer->balances[stretch->activity];
        if (balance->round != round)
            *balance = (struct balance){.round = round};
        balance->late += time_within(stretch, met, wait->to);
    }
    for (size_t i = own->stretches.count; i > 0 && own->stretches.items[i - 1].to > met; i--) {
        const struct stretch *stretch = &own->stretches.items[i - 1];
        blamer->balances[stretch->activity].waiting += time_within(stretch, met, wait->to);
    }

    double sum = 0;
    for (const struct stretch *stretch = first; stretch < end; stretch++) {
        const struct balance *balance = &blamer->balances[stretch->activity];
        int64_t time = balance->late > balance->waiting ? time_within(stretch, met, wait->to) : 0;
        if (time == 0)
            continue;
        bool passed_on = stretch->activity == ACTIVITY_WAITING;
        uint32_t *position = position_of(blamer, stretch);
        if (*position >= blamer->shares.count ||
            blamer->shares.items[*position].place != stretch->place ||
            blamer->shares.items[*position].passed_on != passed_on) {
            *position = (uint32_t)blamer->shares.count;
            MUST_PUSH(&blamer->shares, (struct share){stretch->place, passed_on, 0, 0});
        }
        double weight = (double)(balance->late - balance->waiting);
        if (time != balance->late)
            weight *= (double)time / (double)balance->late;
        blamer->shares.items[*position].weight += weight;
        sum += weight;
    }
    return sum;
}

/* The polls that a wait began with were recorded as work. */
static void withdraw_polls(struct history *history, const struct wait *wait, uint32_t polling)
{
    int64_t left = wait->amount;
    for (size_t i = history->stretches.count; i > 0; i--) {
        struct stretch *stretch = &history->stretches.items[i - 1];
        if (stretch->to <= wait->from)
            break;
        int64_t taken = stretch->activity == polling ? MIN(left, stretch->time) : 0;
        stretch->time -= taken;
        left -= taken;
    }
}

/* Moves the largest shares to the front, and returns the time of all the others. */
static int64_t rank_shares(struct share *shares, size_t count)
{
    int64_t rest = 0;
    for (size_t i = PASSED_ON; i < count; i++) {
        size_t least = 0;
        for (size_t j = 1; j < PASSED_ON; j++)
            least = shares[j].time < shares[least].time ? j : least;
        if (shares[i].time > shares[least].time) {
            struct share swapped = shares[least];
            shares[least] = shares[i];
            shares[i] = swapped;
        }
        rest += shares[i].time;
    }
    return rest;
}

void blamer_explain(struct blamer *blamer, const struct wait *wait, uint32_t polling,
                    uint32_t fallback)
{
    struct history *own = &blamer->histories[wait->thread];
    withdraw_polls(own, wait, polling);
    blamer->shares.count = 0;
    double sum = weigh(blamer, own, &blamer->histories[wait->cause], meet(blamer, wait), wait);
    if (blamer->shares.count == 0 || wait->unseen > 0) {
        double weight = (double)MAX(wait->unseen, 1);
        MUST_PUSH(&blamer->shares, (struct share){fallback, false, 0, weight});
        sum += weight;
    }

    struct share *shares = blamer->shares.items;
    size_t count = blamer->shares.count;
    double scale = (double)wait->amount / sum;
    int64_t left = wait->amount;
    for (size_t i = 0; i < count; i++) {
        int64_t time = (int64_t)(shares[i].weight * scale + 0.5);
        shares[i].time = i + 1 < count ? MIN(time, left) : left;
        left -= shares[i].time;
    }

    int64_t rest = count > PASSED_ON ? rank_shares(shares, count) : 0;
    double growth = rest > 0 ? (double)wait->amount / (double)(wait->amount - rest) : 1;
    int64_t to = wait->to;
    if (own->stretches.count > 0)
        to = MAX(to, own->stretches.items[own->stretches.count - 1].to);
    for (size_t i = 0; i < MIN(count, PASSED_ON); i++) {
        int64_t time = rest > 0 ? time_scale(shares[i].time, growth) : shares[i].time;
        blamer_record(blamer, wait->thread,
                      (struct stretch){wait->from, to, time, ACTIVITY_WAITING, shares[i].place});
    }
}

void blamer_assign(struct blamer *blamer, const struct wait *wait, uint32_t place)
{
    blamer->shares.count = 0;
    MUST_PUSH(&blamer->shares, (struct share){place, false, wait->amount, 1});
    blamer_record(blamer, wait->thread,
                  (struct stretch){wait->from, wait->to, wait->amount, ACTIVITY_WAITING, place});
}
