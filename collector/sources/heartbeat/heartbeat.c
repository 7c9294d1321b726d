/* Notes now and then that the process is alive. One that is killed outright writes no END, and
 * readers would not know for how long it ran after its last event. */
#include "collector/core/monitor.h"
#include "collector/core/source.h"
#include "collector/core/streams/definitions.h"
#include "util/clock.h"

#define PERIOD 0.25
#define PART_OF_RUN 0.005 /* between two records, so that a day takes about 1,500 */

static double started, due;

static void beat(void)
{
    double now = vt_clock_seconds();
    if (now < due)
        return;
    due = now + PART_OF_RUN * (now - started);
    VT_DEFINE(STF_ALIVE, NULL, (int64_t)vt_clock_sample().ticks);
}

static void start(const struct vt_process *process)
{
    (void)process;
    started = vt_clock_seconds();
    vt_monitor_add(beat, PERIOD);
}

const struct vt_source vt_heartbeat_source = {.start = start};
