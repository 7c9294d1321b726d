#include "collector/sources/os_counters/os_counters.h"

#include "collector/core/events/counters.h"
#include "collector/core/monitor.h"
#include "collector/core/source.h"
#include "config/config.h"
#include "util/log.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#define CLASS "OS"
#define SHORTEST_DELAY 0.001
#define OWN_STATUS \
    "/proc/thread-self/status" /* that of the process is empty once its main thread ends */

/* A counter that grows is shown as the growth of `amount` over that of `per`. */
struct reading {
    double amount, per;
};

struct source {
    const char *name, *unit;
    enum stf_counter_target target;
    bool grows;
    const char *path;
    /* Takes in one line of the file. Returns whether it was of use. */
    bool (*scan)(const char *line, const char *key, struct reading *reading);
    const char *key;
};

static size_t read_numbers(const char *text, double *numbers, size_t most)
{
    size_t count = 0;
    for (char *end; count < most; text = end) {
        numbers[count] = (double)strtoull(text, &end, 10);
        if (end == text)
            break;
        count++;
    }
    return count;
}

/* Reads the number after `key`, with which the line must start. */
static bool read_field(const char *line, const char *key, double *number)
{
    return strncmp(line, key, strlen(key)) == 0 && read_numbers(line + strlen(key), number, 1) == 1;
}

static bool scan_field(const char *line, const char *key, struct reading *reading)
{
    return read_field(line, key, &reading->amount);
}

/* `key` has a '+' for each column that counts: user, nice, system, idle, iowait, irq, softirq. */
static bool scan_cpu(const char *line, const char *key, struct reading *reading)
{
    double ticks[7];
    if (strncmp(line, "cpu ", strlen("cpu ")) != 0 ||
        read_numbers(line + strlen("cpu "), ticks, VT_COUNT_OF(ticks)) < VT_COUNT_OF(ticks))
        return false;
    *reading = (struct reading){0};
    for (size_t i = 0; i < VT_COUNT_OF(ticks); i++) {
        reading->amount += key[i] == '+' ? 100 * ticks[i] : 0;
        reading->per += ticks[i];
    }
    return true;
}

static bool scan_disks(const char *line, const char *key, struct reading *reading)
{
    (void)key;
    double kilobytes;
    if (!read_field(line, "pgpgin ", &kilobytes) && !read_field(line, "pgpgout ", &kilobytes))
        return false;
    reading->amount += kilobytes;
    return true;
}

static bool scan_interfaces(const char *line, const char *key, struct reading *reading)
{
    enum {
        RECEIVED = 0,
        SENT = 8
    };
    (void)key;
    double columns[SENT + 1];
    const char *colon = strrchr(line, ':');
    if (colon == NULL || read_numbers(colon + 1, columns, SENT + 1) <= SENT)
        return false;
    reading->amount += (columns[RECEIVED] + columns[SENT]) / 1024;
    return true;
}

static bool scan_memory_in_use(const char *line, const char *key, struct reading *reading)
{
    (void)key;
    double available;
    if (read_field(line, "MemTotal:", &reading->amount) ||
        !read_field(line, "MemAvailable:", &available))
        return false;
    reading->amount -= available;
    return true;
}

static const struct source sources[] = {
    {"cpu_usr", "%", STF_TARGET_NODE, true, "/proc/stat", scan_cpu, "++-----"},
    {"cpu_sys", "%", STF_TARGET_NODE, true, "/proc/stat", scan_cpu, "--+--++"},
    {"cpu_idle", "%", STF_TARGET_NODE, true, "/proc/stat", scan_cpu, "---++--"},
    {"disk_io", "KB/s", STF_TARGET_NODE, true, "/proc/vmstat", scan_disks, NULL},
    {"net_io", "KB/s", STF_TARGET_NODE, true, "/proc/net/dev", scan_interfaces, NULL},
    {"mem_node", "KB", STF_TARGET_NODE, false, "/proc/meminfo", scan_memory_in_use, NULL},
    {"mem_rss", "KB", STF_TARGET_PROCESS, false, OWN_STATUS, scan_field, "VmRSS:"},
    {"mem_peak", "KB", STF_TARGET_PROCESS, false, OWN_STATUS, scan_field, "VmHWM:"},
    {"mem_virtual", "KB", STF_TARGET_PROCESS, false, OWN_STATUS, scan_field, "VmSize:"},
};

static struct {
    int id; /* 0 if it is off */
    struct reading last;
} states[VT_COUNT_OF(sources)];

static struct vt_thread *sampler;

bool vt_os_counter_exists(const char *name)
{
    if (strncasecmp(name, CLASS ":", strlen(CLASS ":")) == 0)
        name += strlen(CLASS ":");
    for (size_t i = 0; i < VT_COUNT_OF(sources); i++) {
        if (strcasecmp(name, sources[i].name) == 0)
            return true;
    }
    return false;
}

/* Sets errno on failure. */
static bool read_source(const struct source *source, struct reading *reading)
{
    FILE *file = fopen(source->path, "re");
    if (file == NULL)
        return false;
    *reading = (struct reading){.per = vt_clock_seconds()};
    bool found = false;
    for (char line[512]; fgets(line, sizeof line, file) != NULL;)
        found |= source->scan(line, source->key, reading);
    fclose(file);
    errno = ENODATA;
    return found;
}

static void sample_source(size_t index)
{
    struct reading now;
    struct reading *last = &states[index].last;
    if (states[index].id == 0 || !read_source(&sources[index], &now))
        return;
    if (!sources[index].grows) {
        vt_counters_record(sampler, 1, &states[index].id, &(int64_t){(int64_t)now.amount});
    } else if (now.per > last->per) { /* the CPU's times advance only every 10 ms */
        double rate = fmax(now.amount - last->amount, 0) / (now.per - last->per);
        vt_counters_record(sampler, 1, &states[index].id, &rate);
        *last = now;
    }
}

static void sample_all(void)
{
    for (size_t i = 0; sampler != NULL && i < VT_COUNT_OF(sources); i++)
        sample_source(i);
}

static bool start_source(size_t index)
{
    const struct source *source = &sources[index];
    if (!read_source(source, &states[index].last)) {
        vt_log_warn("cannot count %s: %s: %s", source->name, source->path, strerror(errno));
        return false;
    }
    states[index].id = vt_counter_define(
        &(struct vt_counter){.class_name = CLASS,
                             .name = source->name,
                             .unit = source->unit,
                             .format = source->grows ? VT_COUNTER_DOUBLE : VT_COUNTER_INT64,
                             .validity = source->grows ? STF_VALID_BEFORE : STF_VALID_SAMPLE,
                             .target = source->target});
    return true;
}

static void start(const struct vt_process *process)
{
    bool any = false;
    for (size_t i = 0; i < VT_COUNT_OF(sources); i++) {
        if (vt_counter_is_wanted(CLASS, sources[i].name, false) &&
            (process->is_first_on_node || sources[i].target != STF_TARGET_NODE))
            any |= start_source(i);
    }
    if (!any || (sampler = vt_counters_new_track("OS counters")) == NULL)
        return;
    for (size_t i = 0; i < VT_COUNT_OF(sources); i++) {
        if (!sources[i].grows)
            sample_source(i);
    }
    vt_monitor_add(sample_all, fmax(vt_config()->os_counter_delay, SHORTEST_DELAY));
}

static void stop(enum stf_ending how)
{
    if (how == STF_END_FINALIZED)
        sample_all();
}

const struct vt_source vt_os_counters_source = {.start = start, .stop = stop};
