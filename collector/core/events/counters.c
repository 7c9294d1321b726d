#include "collector/core/events/counters.h"

#include "collector/core/streams/definitions.h"
#include "config/config.h"
#include "util/map.h"

#include <stdlib.h>

enum {
    MOST_COUNTERS = 1 << 16
};

/* An entry is written once, before its id is published in `last_id`. */
static struct {
    uint8_t format;
    bool wanted;
} known[MOST_COUNTERS + 1];
static int last_id;
static struct vt_map ids_by_hash, matched_patterns;

/* As written, too: the name of a native event may look like a pattern. */
static bool matches(const char *pattern, const char *class_name, const char *name)
{
    char full_name[VT_PATTERN_MAX + 1];
    snprintf(full_name, sizeof full_name, "%s:%s", class_name ? class_name : "", name);
    return strcmp(pattern, name) == 0 || vt_pattern_match(pattern, name) ||
           vt_pattern_match(pattern, full_name);
}

bool vt_counter_is_wanted(const char *class_name, const char *name, bool fallback)
{
    const vt_switch_rules *rules = &vt_config()->counters;
    bool wanted = fallback;
    vt_lock();
    for (size_t i = 0; i < rules->count; i++) {
        const struct vt_switch_rule *rule = &rules->items[i];
        if (matches(rule->pattern, class_name, name)) {
            wanted = rule->on;
            vt_map_put_number(&matched_patterns, vt_hash_text(0, rule->pattern), 1);
        }
    }
    vt_unlock();
    return wanted;
}

bool vt_counter_rule_has_matched(const char *pattern)
{
    vt_lock();
    bool matched = vt_map_get_number(&matched_patterns, vt_hash_text(0, pattern)) != 0;
    vt_unlock();
    return matched;
}

static uint64_t hash_of(const struct vt_counter *counter)
{
    const char *const texts[] = {counter->class_name, counter->name, counter->unit, counter->scope};
    const uint64_t numbers[] = {counter->format, counter->display, counter->validity,
                                counter->target};
    uint64_t hash = 0;
    for (size_t i = 0; i < VT_COUNT_OF(texts); i++)
        hash = vt_hash_add(vt_hash_text(hash, texts[i] ? texts[i] : ""), numbers[i]);
    return hash;
}

static int add(const struct vt_counter *counter)
{
    int id = last_id + 1;
    known[id].format = (uint8_t)counter->format;
    known[id].wanted = vt_counter_is_wanted(counter->class_name, counter->name, true);
    if (known[id].wanted)
        VT_DEFINE(STF_COUNTER, counter->name, id, vt_define_string(counter->class_name),
                  vt_define_string(counter->unit),
                  counter->format == VT_COUNTER_DOUBLE ? STF_COUNTER_DOUBLE : STF_COUNTER_INTEGER,
                  counter->display, counter->validity, counter->target,
                  vt_define_string(counter->scope));
    __atomic_store_n(&last_id, id, __ATOMIC_RELEASE);
    return id;
}

int vt_counter_define(const struct vt_counter *counter)
{
    uint64_t hash = hash_of(counter);
    vt_lock();
    int id = (int)vt_map_get_number(&ids_by_hash, hash);
    if (id == 0 && last_id < MOST_COUNTERS) {
        id = add(counter);
        vt_map_put_number(&ids_by_hash, hash, (uint64_t)id);
    }
    vt_unlock();
    return id;
}

struct vt_thread *vt_counters_new_track(const char *name)
{
    vt_lock();
    struct vt_thread *track = calloc(1, sizeof *track);
    if (track != NULL && vt_stream_add(&track->stream)) {
        VT_DEFINE(STF_THREAD, name, track->stream.id, 0);
        VT_DEFINE(STF_TRACK, NULL, track->stream.id, STF_ROLE_COUNTERS, 0, 0);
    } else {
        free(track);
        track = NULL;
    }
    vt_unlock();
    return track;
}

static int64_t stored_value(enum vt_counter_format format, const char *value)
{
    if (format == VT_COUNTER_WORDS) {
        uint32_t words[2];
        memcpy(words, value, sizeof words);
        return (int64_t)((uint64_t)words[0] << 32 | words[1]);
    }
    int64_t bits;
    memcpy(&bits, value, sizeof bits);
    return bits;
}

bool vt_counters_record(struct vt_thread *thread, int count, const int *ids, const void *values)
{
    int last = __atomic_load_n(&last_id, __ATOMIC_ACQUIRE);
    for (int i = 0; i < count; i++) {
        if (ids[i] < 1 || ids[i] > last)
            return false;
    }
    if (thread == NULL)
        return true;
    uint64_t now = vt_clock_ticks();
    const char *value = values;
    for (int i = 0; i < count; i++, value += VT_COUNTER_VALUE_SIZE) {
        if (!known[ids[i]].wanted)
            continue;
        VT_RECORD_AT(thread, STF_COUNT, now, ids[i], stored_value(known[ids[i]].format, value));
    }
    return true;
}
