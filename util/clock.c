#include "util/clock.h"

#include "util/hash.h"

#include <stdio.h>
#include <unistd.h>

enum {
    CALIBRATION_NS = 200000,
    SAMPLE_ATTEMPTS = 5
};

struct vt_clock vt_clock;

static void read_first_line(const char *path, char *line, int size)
{
    line[0] = '\0';
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return;
    if (fgets(line, size, file) == NULL)
        line[0] = '\0';
    fclose(file);
}

static bool kernel_trusts_counter(void)
{
    char source[32];
    read_first_line("/sys/devices/system/clocksource/clocksource0/current_clocksource", source,
                    sizeof source);
    return strcmp(source, "tsc\n") == 0;
}

static uint64_t read_ticks(void)
{
#ifdef __x86_64__
    if (vt_clock.source == VT_CLOCK_COUNTER)
        return __builtin_ia32_rdtsc() >> vt_clock.shift;
#endif
    clockid_t id = vt_clock.source == VT_CLOCK_TIME_OF_DAY ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    return (uint64_t)vt_clock_ns(id) >> vt_clock.shift;
}

uint64_t vt_clock_ticks_slowly(void)
{
    static VT_THREAD_LOCAL struct {
        uint64_t ticks;
        int64_t repeats_left;
    } last;
    if (last.repeats_left-- <= 0) {
        last.ticks = read_ticks();
        last.repeats_left = vt_clock.skip;
    }
    return last.ticks;
}

/* The tightest of a few readings, so that an interrupt between two clocks does not bend it. */
struct vt_clock_sample vt_clock_sample(void)
{
    struct vt_clock_sample best = {0};
    int64_t best_width = INT64_MAX;
    for (int attempt = 0; attempt < SAMPLE_ATTEMPTS; attempt++) {
        int64_t before = vt_clock_ns(CLOCK_MONOTONIC);
        uint64_t ticks = read_ticks();
        int64_t realtime = vt_clock_ns(CLOCK_REALTIME);
        int64_t width = vt_clock_ns(CLOCK_MONOTONIC) - before;
        if (width < best_width) {
            best_width = width;
            best = (struct vt_clock_sample){ticks, before + width / 2, realtime};
        }
    }
    return best;
}

void vt_clock_init(enum vt_clock_source source, int64_t skip)
{
    if (source == VT_CLOCK_BEST)
        source = kernel_trusts_counter() ? VT_CLOCK_COUNTER : VT_CLOCK_MONOTONIC;
    vt_clock = (struct vt_clock){
        .use_counter = source == VT_CLOCK_COUNTER && skip == 0, .source = source, .skip = skip};
    struct vt_clock_sample first = vt_clock_sample();
    struct vt_clock_sample last = first;
    while (last.monotonic_ns - first.monotonic_ns < CALIBRATION_NS)
        last = vt_clock_sample();
    double tick_ns = 1;
    if (source == VT_CLOCK_COUNTER && last.ticks > first.ticks)
        tick_ns =
            (double)(last.monotonic_ns - first.monotonic_ns) / (double)(last.ticks - first.ticks);
    while (tick_ns * (double)(UINT64_C(2) << vt_clock.shift) <= VT_CLOCK_RESOLUTION_NS)
        vt_clock.shift++;
}

uint64_t vt_clock_identity(void)
{
    char text[256] = "";
    uint64_t identity = vt_hash_add(vt_clock.source, vt_clock.shift);
    gethostname(text, sizeof text - 1);
    identity = vt_hash_text(identity, text);
    read_first_line("/proc/sys/kernel/random/boot_id", text, sizeof text);
    identity = vt_hash_text(identity, text);
    read_first_line("/proc/self/timens_offsets", text, sizeof text);
    return vt_hash_text(identity, text);
}
