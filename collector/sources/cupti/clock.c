#include "collector/sources/cupti/clock.h"

#include "collector/sources/cupti/library.h"
#include "util/clock.h"

#include <stdlib.h>

enum {
    MOST_READINGS = 1024,
    ATTEMPTS = 3,
    SLACK_NS = 1000000000, /* CUPTI only estimates how the GPU's clock relates to the host's */
    SMALLEST_STEP_NS = 1000000
};

struct reading {
    int64_t cupti_ns, monotonic_ns, ticks;
};

static struct reading first;
static struct reading readings[MOST_READINGS]; /* since CUPTI's clock was last set */
static int count;

static struct reading read_clocks(void)
{
    int64_t offset = 0;
    int64_t best_width = INT64_MAX;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        uint64_t ns = 0;
        int64_t before = vt_clock_ns(CLOCK_MONOTONIC);
        cupti.GetTimestamp(&ns);
        int64_t width = vt_clock_ns(CLOCK_MONOTONIC) - before;
        if (width < best_width) {
            best_width = width;
            offset = (int64_t)ns - (before + width / 2);
        }
    }
    struct vt_clock_sample now = vt_clock_sample();
    return (struct reading){now.monotonic_ns + offset, now.monotonic_ns, (int64_t)now.ticks};
}

/* It is the time of day, which may be set. */
static bool has_stepped(const struct reading *before, const struct reading *now)
{
    int64_t passed = now->monotonic_ns - before->monotonic_ns;
    return now->cupti_ns <= before->cupti_ns ||
           llabs(now->cupti_ns - before->cupti_ns - passed) > SMALLEST_STEP_NS + passed / 1000;
}

/* Only a kernel that has run for minutes needs the older half. */
static void thin_out(void)
{
    int kept = 0;
    for (int i = 0; i < count; i++) {
        if (i % 2 == 0 || i >= count / 2)
            readings[kept++] = readings[i];
    }
    count = kept;
}

void cupti_clock_compare(void)
{
    struct reading now = read_clocks();
    if (count == 0)
        first = now;
    else if (has_stepped(&readings[count - 1], &now))
        count = 0;
    if (count == MOST_READINGS)
        thin_out();
    readings[count++] = now;
}

static int64_t scale(int64_t ns, int64_t ticks, int64_t per_ns)
{
    return per_ns > 0 ? (int64_t)(__extension__(__int128) ns * ticks / per_ns) : 0;
}

bool cupti_clock_convert(uint64_t ns, uint64_t *ticks)
{
    const struct reading *last = &readings[count - 1];
    int64_t lifetime = last->monotonic_ns - first.monotonic_ns;
    int64_t time = (int64_t)ns;
    if (time < last->cupti_ns - lifetime - SLACK_NS || time > last->cupti_ns + SLACK_NS)
        return false;
    const struct reading *before = last;
    while (before > readings && before->cupti_ns > time)
        before--;
    int64_t since = time - before->cupti_ns;
    if (since >= 0 && before < last)
        since =
            scale(since, before[1].ticks - before->ticks, before[1].cupti_ns - before->cupti_ns);
    else
        since = scale(since, last->ticks - first.ticks, lifetime);
    *ticks = (uint64_t)(before->ticks + since);
    return true;
}
