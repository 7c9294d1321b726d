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

/* The tightest of a few readings, so that an interrupt between two clocks does not bend it. */
struct vt_clock_sample vt_clock_sample(void)
{
    struct vt_clock_sample best = {0};
    int64_t best_width = INT64_MAX;
    for (int attempt = 0; attempt < SAMPLE_ATTEMPTS; attempt++) {
        int64_t before = vt_clock_ns(CLOCK_MONOTONIC);
        uint64_t ticks = vt_clock_ticks();
        int64_t realtime = vt_clock_ns(CLOCK_REALTIME);
        int64_t width = vt_clock_ns(CLOCK_MONOTONIC) - before;
        if (width < best_width) {
            best_width = width;
            best = (struct vt_clock_sample){ticks, before + width / 2, realtime};
        }
    }
    return best;
}

void vt_clock_init(void)
{
    vt_clock = (struct vt_clock){.use_counter = kernel_trusts_counter()};
    struct vt_clock_sample first = vt_clock_sample();
    struct vt_clock_sample last = first;
    while (last.monotonic_ns - first.monotonic_ns < CALIBRATION_NS)
        last = vt_clock_sample();
    double tick_ns =
        (double)(last.monotonic_ns - first.monotonic_ns) / (double)(last.ticks - first.ticks);
    while (tick_ns * (double)(UINT64_C(2) << vt_clock.shift) <= VT_CLOCK_RESOLUTION_NS)
        vt_clock.shift++;
}

uint64_t vt_clock_identity(void)
{
    char text[256] = "";
    uint64_t identity = vt_hash_add(vt_clock.use_counter, vt_clock.shift);
    gethostname(text, sizeof text - 1);
    identity = vt_hash_text(identity, text);
    read_first_line("/proc/sys/kernel/random/boot_id", text, sizeof text);
    identity = vt_hash_text(identity, text);
    read_first_line("/proc/self/timens_offsets", text, sizeof text);
    return vt_hash_text(identity, text);
}
