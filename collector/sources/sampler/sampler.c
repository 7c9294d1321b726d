/* SAMPLE: records where the threads of this process spend their CPU time. The monitor thread moves
 * the samples into the trace. */
#include "collector/core/events/control.h"
#include "collector/core/events/tracks.h"
#include "collector/core/monitor.h"
#include "collector/core/source.h"
#include "collector/core/streams/definitions.h"
#include "collector/sources/sampler/rings.h"
#include "collector/sources/sampler/stacks.h"
#include "config/config.h"
#include "util/array.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/map.h"
#include "util/modules.h"
#include "util/symbols.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    MOST_REMEMBERED = 1 << 17,
    PATIENCE_SECONDS = 2
};

static const double collection_seconds = 0.025;

static _Atomic pid_t sampled_process;
static pthread_mutex_t busy = PTHREAD_MUTEX_INITIALIZER; /* guards all that follows */
static int own_rank;
static struct vt_stream *track;
static struct vt_clock_sample origin;
static VT_ARRAY(struct ring_sample) waiting;
static uint64_t lost;
static struct vt_map instructions; /* ids by address */
static uint32_t last_instruction;

/* The holder may be waiting for the loader's lock, which the caller may have. */
static bool lock_patiently(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += PATIENCE_SECONDS;
    return pthread_mutex_clocklock(&busy, CLOCK_MONOTONIC, &deadline) == 0;
}

/* A child must not inherit the locks that a look-up holds, the loader's among them. */
static VT_THREAD_LOCAL bool locked_for_fork;

static void before_fork(void)
{
    locked_for_fork = sampled_process == getpid() && lock_patiently();
}

static void after_fork(void)
{
    if (locked_for_fork)
        pthread_mutex_unlock(&busy);
}

static uint32_t define_name(const char *name)
{
    char *plain = vt_config()->demangle ? vt_demangle(name) : NULL;
    uint32_t id = vt_define_string(plain ? plain : name);
    free(plain);
    return id;
}

static uint32_t instruction_at(uintptr_t address)
{
    uint32_t id = (uint32_t)vt_map_get_number(&instructions, address);
    if (id != 0)
        return id;
    struct vt_code_place place;
    vt_code_place_of(address, &place);
    id = ++last_instruction;
    VT_DEFINE(STF_INSTRUCTION, NULL, id, define_name(place.function), define_name(place.inlined),
              vt_define_string(place.symbol.file), place.symbol.line,
              vt_define_string(place.symbol.module), (int64_t)place.symbol.offset,
              (int64_t)place.build, 0);
    if (instructions.count >= MOST_REMEMBERED)
        vt_map_clear(&instructions);
    vt_map_put_number(&instructions, address, id);
    return id;
}

static void keep(struct ring_sample sample)
{
    lost += !VT_ARRAY_PUSH(&waiting, sample);
}

static int compare_times(const void *left, const void *right)
{
    int64_t a = ((const struct ring_sample *)left)->monotonic_ns;
    int64_t b = ((const struct ring_sample *)right)->monotonic_ns;
    return (a > b) - (a < b);
}

static void write_samples(void)
{
    lost += rings_drain(keep, true);
    if (lost > 0)
        VT_DEFINE(STF_SAMPLE_LOSS, "they came faster than they were stored; raise SAMPLE-PERIOD",
                  (int64_t)lost);
    lost = 0;
    if (waiting.count > 1)
        qsort(waiting.items, waiting.count, sizeof *waiting.items, compare_times);
    struct vt_clock_sample now = vt_clock_sample();
    double ticks_per_ns =
        (double)(now.ticks - origin.ticks) / (double)MAX(now.monotonic_ns - origin.monotonic_ns, 1);
    for (size_t i = 0; i < waiting.count; i++) {
        const struct ring_sample *sample = &waiting.items[i];
        if (!vt_trace_recorded_at((double)sample->monotonic_ns * 1e-9))
            continue;
        uint32_t instruction = sample->site == 0 ? instruction_at(sample->address) : 0;
        int64_t age = MAX(now.monotonic_ns - sample->monotonic_ns, 0);
        uint64_t ticks = now.ticks - (uint64_t)((double)age * ticks_per_ns);
        vt_lock();
        if (track == NULL && (track = vt_track_new(STF_ROLE_SAMPLES, 0, 0, origin.ticks)) != NULL)
            vt_track_name(track, "CPU samples");
        if (track != NULL && sample->site != 0)
            VT_TRACK_WRITE(track, STF_SAMPLE_PATH, MAX(ticks, track->encoder.time), sample->site,
                           sample->tid,
                           (int64_t)(vt_config()->sample_period * 1e9) * STACKS_PERIODS);
        else if (track != NULL)
            VT_TRACK_WRITE(track, STF_SAMPLE, MAX(ticks, track->encoder.time), instruction,
                           sample->tid, STF_SAMPLE_PLAIN, 0);
        vt_unlock();
    }
    waiting.count = 0;
}

static void follow_threads(pid_t spared)
{
    static bool reported;
    const char *problem = rings_follow_threads((int64_t)(vt_config()->sample_period * 1e9), spared);
    if (problem == NULL || reported)
        return;
    reported = true;
    VT_DEFINE(STF_SAMPLE_LOSS, problem, 0);
    if (own_rank == 0)
        vt_log_warn("%s: %s", spared ? "some threads are not sampled" : "no samples are taken",
                    problem);
}

static void collect(void)
{
    pthread_mutex_lock(&busy);
    if (sampled_process != 0) {
        follow_threads(gettid());
        write_samples();
    }
    pthread_mutex_unlock(&busy);
}

/* The samples that were taken in the module get their names later, like all others. */
static void forget(const struct vt_unloaded *unloaded)
{
    if (sampled_process != getpid() || !lock_patiently())
        return;
    if (sampled_process != 0)
        lost += rings_drain(keep, false);
    for (size_t i = 0; i < waiting.count; i++) {
        if (vt_unloaded_held(unloaded, (const void *)waiting.items[i].address))
            waiting.items[i].address += unloaded->to_stand_in;
    }
    bool is_remembered = false;
    for (size_t i = 0; i < instructions.capacity; i++) {
        const struct vt_map_entry *entry = &instructions.entries[i];
        is_remembered |= entry->number != 0 && vt_unloaded_held(unloaded, (const void *)entry->key);
    }
    if (is_remembered)
        vt_map_clear(&instructions);
    pthread_mutex_unlock(&busy);
}

static void start(const struct vt_process *process)
{
    if (!vt_config()->sample || vt_trace_state() == VT_TRACE_DISABLED)
        return;
    own_rank = process->rank;
    origin = vt_clock_sample();
    follow_threads(0);
    sampled_process = getpid();
    pthread_atfork(before_fork, after_fork, after_fork);
    vt_modules_on_unload(forget);
    vt_monitor_add(collect, collection_seconds);
}

static void stop(enum stf_ending how)
{
    (void)how;
    if (sampled_process != getpid() || !lock_patiently())
        return;
    sampled_process = 0;
    write_samples();
    rings_close();
    pthread_mutex_unlock(&busy);
}

static void resume(void)
{
    if (origin.ticks == 0 || !lock_patiently())
        return;
    follow_threads(0);
    sampled_process = getpid();
    pthread_mutex_unlock(&busy);
}

const struct vt_source vt_sampler_source = {.start = start, .stop = stop, .resume = resume};
