#include "analyzer/model/timebase.h"

#include "util/must.h"

enum {
    /* Between closer SYNC records, the error of their measurement would pass for drift. */
    CLOSEST_SYNCS_NS = 1000000
};

struct timebase *timebases_get(struct timebases *timebases, uint64_t clock)
{
    return *MUST_FIND(&timebases->all, &timebases->by_clock, clock,
                      must_allocate(1, sizeof(struct timebase)));
}

void timebase_add_sample(struct timebase *timebase, struct vt_clock_sample sample)
{
    if (timebase->samples == 0 || (int64_t)sample.ticks < (int64_t)timebase->first.ticks)
        timebase->first = sample;
    if (timebase->samples == 0 || (int64_t)sample.ticks > (int64_t)timebase->last.ticks)
        timebase->last = sample;
    timebase->samples++;
}

void timebase_add_sync(struct timebase *timebase, int64_t ticks, int64_t reference_ns)
{
    MUST_PUSH(&timebase->segments, (struct time_segment){.ticks = ticks, .ns = reference_ns});
}

static int compare_segments(const void *left, const void *right)
{
    return COMPARE(((const struct time_segment *)left)->ticks,
                   ((const struct time_segment *)right)->ticks);
}

/* Joins the SYNC points with lines. Outside them, time runs at the host's own rate. */
static void join_syncs(struct timebase *timebase)
{
    SORT_ARRAY(&timebase->segments, compare_segments);
    struct time_segment first = timebase->segments.items[0];
    first.slope = timebase->tick_ns;
    MUST_PUSH(&timebase->segments, first);
    struct time_segment *segments = timebase->segments.items;
    memmove(segments + 1, segments, (timebase->segments.count - 1) * sizeof *segments);
    segments[0] = segments[1] = first;
    size_t kept = 2;
    for (size_t i = 2; i < timebase->segments.count; i++) {
        struct time_segment *last = &segments[kept - 1];
        int64_t ticks = segments[i].ticks - last->ticks;
        if (segments[i].ns - last->ns < CLOSEST_SYNCS_NS || ticks <= 0)
            continue;
        last->slope = (double)(segments[i].ns - last->ns) / (double)ticks;
        segments[kept] = segments[i];
        segments[kept++].slope = timebase->tick_ns;
    }
    timebase->segments.count = kept;
}

static void start_at(struct timebase *timebase, int64_t ns)
{
    timebase->segments.count = 0;
    MUST_PUSH(&timebase->segments,
              (struct time_segment){(int64_t)timebase->first.ticks, ns, timebase->tick_ns});
}

void timebases_finish(struct timebases *timebases, const struct timebase *reference)
{
    const struct timebase *placed = NULL;
    for (size_t i = 0; i < timebases->all.count; i++) {
        struct timebase *timebase = timebases->all.items[i];
        int64_t ticks = (int64_t)(timebase->last.ticks - timebase->first.ticks);
        int64_t ns = timebase->last.monotonic_ns - timebase->first.monotonic_ns;
        timebase->tick_ns = ticks > 0 && ns > 0 ? (double)ns / (double)ticks : 1;
        if (timebase->segments.count > 0)
            join_syncs(timebase);
        else if (timebase == reference)
            start_at(timebase, timebase->first.monotonic_ns);
        if (timebase == reference || (placed == NULL && timebase->segments.count > 0))
            placed = timebase;
    }
    size_t segment = 0;
    if (placed != NULL)
        timebases->realtime_offset =
            placed->first.realtime_ns - timebase_time(placed, &segment, placed->first.ticks);
    for (size_t i = 0; i < timebases->all.count; i++) {
        struct timebase *timebase = timebases->all.items[i];
        if (timebase->segments.count == 0)
            start_at(timebase, timebase->first.realtime_ns - timebases->realtime_offset);
    }
}

void timebases_shift(struct timebases *timebases, int64_t origin)
{
    timebases->realtime_offset += origin;
    for (size_t i = 0; i < timebases->all.count; i++) {
        struct timebase *timebase = timebases->all.items[i];
        for (size_t j = 0; j < timebase->segments.count; j++)
            timebase->segments.items[j].ns -= origin;
    }
}

void timebases_release(struct timebases *timebases)
{
    for (size_t i = 0; i < timebases->all.count; i++) {
        free(timebases->all.items[i]->segments.items);
        free(timebases->all.items[i]);
    }
    free(timebases->all.items);
    vt_map_clear(&timebases->by_clock);
}
