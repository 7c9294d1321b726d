#include "analyzer/iterations/trends.h"

#include "util/must.h"

enum {
    FEWEST_STEPS = 5,
    FEWEST_FOR_DRIFT = 12,
    NEIGHBOURS = 5, /* on each side */
    QUARTERS = 4,
    /* What is worth a word costs this part of the loop's time, and this much. */
    NOTABLE_PART = 20,
    NOTABLE_NS = 20000000
};

static int64_t step_time(const struct pass_group *group)
{
    return (group->end - group->start) / group->count;
}

static int compare_times(const void *left, const void *right)
{
    return COMPARE(step_time(left), step_time(right));
}

/* Over the steps of the groups from `first` up to `end`, of which there must be one. */
static int64_t median(const struct pass_group *first, const struct pass_group *end)
{
    size_t count = (size_t)(end - first);
    struct pass_group *sorted = must_allocate(count, sizeof *sorted);
    memcpy(sorted, first, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_times);
    int64_t left = (end[-1].first + end[-1].count - first->first + 1) / 2;
    size_t i = 0;
    while ((left -= sorted[i].count) > 0)
        i++;
    int64_t time = step_time(&sorted[i]);
    free(sorted);
    return time;
}

static int64_t usual_around(const struct pass_group *group, const struct pass_group *first,
                            const struct pass_group *end)
{
    return median(group - MIN(group - first, NEIGHBOURS), group + MIN(end - group, NEIGHBOURS + 1));
}

static bool stands_out(const struct pass_group *group, int64_t usual, int64_t notable)
{
    int64_t time = step_time(group);
    return group->count == 1 && time / 2 > usual && time - usual >= notable;
}

static void add_slow_step(struct trends *trends, struct slow_step step)
{
    size_t at = trends->slow_count;
    if (at < TRENDS_MOST_SLOW_STEPS)
        trends->slow_count++;
    else
        trends->unlisted_slow_count++;
    for (; at > 0 && trends->slow[at - 1].time < step.time; at--) {
        if (at < TRENDS_MOST_SLOW_STEPS)
            trends->slow[at] = trends->slow[at - 1];
    }
    if (at < TRENDS_MOST_SLOW_STEPS)
        trends->slow[at] = step;
}

/* Each quarter must go on in the direction of the one before it, by a part of the whole change. */
static void find_drift(struct trends *trends, const struct pass_group *first,
                       const struct pass_group *end, int64_t notable)
{
    int64_t steps = end[-1].first + end[-1].count - first->first;
    if (end - first < FEWEST_FOR_DRIFT)
        return;
    int64_t medians[QUARTERS];
    for (int i = 0; i < QUARTERS; i++)
        medians[i] = median(first + (end - first) * i / QUARTERS,
                            first + (end - first) * (i + 1) / QUARTERS);
    trends->early = medians[0];
    trends->late = medians[QUARTERS - 1];
    int64_t change = llabs(trends->late - trends->early);
    int64_t direction = trends->late > trends->early ? 1 : -1;
    trends->drifts = change > MIN(trends->early, trends->late) / 4 &&
                     (double)change * (double)steps / 2 >= (double)notable;
    for (int i = 1; i < QUARTERS; i++)
        trends->drifts &= (medians[i] - medians[i - 1]) * direction >= change / 8;
}

struct trends trends_of(const struct main_loop *loop)
{
    const struct pass_group *first = loop->groups.items;
    const struct pass_group *end = first + loop->groups.count;
    int64_t notable = MAX((end[-1].end - first->start) / NOTABLE_PART, NOTABLE_NS);
    bool has_enough = loop->found.passes >= FEWEST_STEPS;
    struct trends trends = {0};
    const struct pass_group *steady = first;
    while (has_enough && steady - first < MAX((end - first) / 8, 1) && steady + 1 < end &&
           stands_out(steady, median(steady + 1, steady + MIN(end - steady, 2 * NEIGHBOURS + 1)),
                      MAX(notable / NOTABLE_PART, NOTABLE_NS)))
        steady++;
    trends.warm_up_steps = steady->first;
    trends.steady_begin = steady->start;
    trends.steady_end = end[-1].end;
    trends.usual = median(steady, end);
    for (const struct pass_group *group = steady; has_enough && group < end; group++) {
        int64_t usual = step_time(group) >= notable ? usual_around(group, steady, end) : INT64_MAX;
        if (stands_out(group, usual, notable))
            add_slow_step(&trends,
                          (struct slow_step){group->first, group->start, step_time(group), usual});
    }
    find_drift(&trends, steady, end, notable);
    return trends;
}
