#include "collector/core/timesync.h"

#include "collector/core/streams/definitions.h"
#include "config/config.h"
#include "util/hash.h"
#include "util/log.h"

#include <strings.h>
#include <unistd.h>

static const struct timer {
    const char *name;
    enum vt_clock_source source;
    const char *description;
} timers[] = {
    {"CPU", VT_CLOCK_COUNTER, "the time-stamp counter of x86-64; elsewhere as clock_gettime"},
    {"CPU_Norm", VT_CLOCK_COUNTER, "the same, as ticks are always converted to seconds"},
    {"clock_gettime", VT_CLOCK_MONOTONIC, "the monotonic clock of POSIX"},
    {"POSIX", VT_CLOCK_MONOTONIC, "the same"},
    {"MPI_Wtime", VT_CLOCK_MONOTONIC, "the same, as recording starts before MPI does"},
    {"gettimeofday", VT_CLOCK_TIME_OF_DAY, "the time of day, which can jump"},
};

static bool (*provided)(void);

static enum vt_clock_source chosen_source(void)
{
    const char *name = vt_config()->timer;
    for (size_t i = 0; name != NULL && i < VT_COUNT_OF(timers); i++) {
        if (strcasecmp(name, timers[i].name) == 0)
            return timers[i].source;
    }
    return VT_CLOCK_BEST;
}

void vt_timer_start(void)
{
    vt_clock_init(chosen_source(), vt_config()->timer_skip);
}

const char *vt_timer_name(void)
{
    size_t i = 0;
    while (i + 1 < VT_COUNT_OF(timers) && timers[i].source != vt_clock.source)
        i++;
    return timers[i].name;
}

void vt_timer_report(void)
{
    const char *name = vt_config()->timer;
    if (name == NULL || chosen_source() != VT_CLOCK_BEST)
        return;
    if (strcasecmp(name, "LIST") != 0)
        vt_log_warn("there is no TIMER %s; the default is used", name);
    for (size_t i = 0; i < VT_COUNT_OF(timers); i++)
        vt_log_info("TIMER %-13s  %s", timers[i].name, timers[i].description);
}

uint64_t vt_timer_identity(void)
{
    const struct vt_config *config = vt_config();
    bool shared = config->synced_host || config->synced_cluster;
    return vt_hash_add(vt_clock_identity(), shared ? 0 : (uint64_t)getpid());
}

void vt_timesync_record(struct vt_clock_sample when, int64_t offset)
{
    VT_DEFINE(STF_CLOCK, NULL, (int64_t)when.ticks, when.monotonic_ns, when.realtime_ns);
    VT_DEFINE(STF_SYNC, NULL, (int64_t)when.ticks, when.monotonic_ns + offset);
}

/* The answer is taken to be from the middle of the fastest round trip, and is off by at most half
 * of that. */
bool vt_timesync_measure(vt_time_question *ask, void *peer, int64_t most, double seconds,
                         int64_t *offset)
{
    int64_t fastest = INT64_MAX;
    struct vt_clock_sample when = {0};
    double deadline = 0;
    bool is_last = false;
    for (int64_t trip = 1; !is_last; trip++) {
        is_last = trip >= most || (trip > 1 && vt_clock_seconds() > deadline);
        int64_t answer = 0;
        int64_t sent = vt_clock_ns(CLOCK_MONOTONIC);
        if (!ask(peer, is_last, &answer))
            return false;
        int64_t duration = vt_clock_ns(CLOCK_MONOTONIC) - sent;
        if (duration < fastest) {
            fastest = duration;
            *offset = answer - (sent + duration / 2);
            when = vt_clock_sample();
        }
        if (trip == 1) /* which includes the wait for our turn */
            deadline = vt_clock_seconds() + seconds;
    }
    vt_timesync_record(when, *offset);
    return true;
}

void vt_timesync_provide(bool (*synchronize)(void))
{
    provided = synchronize;
}

bool vt_timesync(void)
{
    return provided != NULL && provided();
}
