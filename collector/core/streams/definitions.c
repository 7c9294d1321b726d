#include "collector/core/streams/definitions.h"

#include "collector/core/streams/names.h"
#include "collector/core/streams/stream.h"
#include "util/clock.h"
#include "util/map.h"
#include "util/own_stack.h"

#include <stdio.h>

enum {
    MOST_REMEMBERED = 1 << 14
};

/* Ids by a hash of what they stand for. */
struct names {
    struct vt_map ids;
    uint32_t last_id;
};

static struct names strings, functions, labels;

void vt_define(enum stf_kind kind, const char *text, const int64_t *keys)
{
    size_t length = text ? strnlen(text, STF_MAX_TEXT) : 0;
    vt_lock();
    struct stf_encoder *encoder = vt_definitions_encoder(STF_RECORD_ROOM + length);
    if (encoder != NULL) {
        if (kind == STF_SITE) /* many paths lead through one place */
            stf_encoder_put(encoder, STF_SITE, 0, keys);
        else
            stf_encoder_literal(encoder, kind, keys, text, length);
        stf_encoder_publish(encoder);
    }
    vt_unlock();
}

static void define_property(void *argument)
{
    const char *const *parts = argument;
    char text[STF_MAX_TEXT];
    snprintf(text, sizeof text, "%s=%s", parts[0], parts[1]);
    vt_define(STF_PROPERTY, text, NULL);
}

void vt_define_property(const char *name, const char *value)
{
    vt_on_own_stack(define_property, (const char *[]){name, value});
}

void vt_define_clock_sample(void)
{
    struct vt_clock_sample now = vt_clock_sample();
    VT_DEFINE(STF_CLOCK, NULL, (int64_t)now.ticks, now.monotonic_ns, now.realtime_ns);
}

/* Returns true if *id is new and must be defined. */
static bool intern(struct names *names, uint64_t hash, uint32_t *id)
{
    *id = (uint32_t)vt_map_get_number(&names->ids, hash);
    if (*id != 0)
        return false;
    if (names->ids.count >= MOST_REMEMBERED)
        vt_map_clear(&names->ids);
    *id = ++names->last_id;
    vt_map_put_number(&names->ids, hash, *id);
    return true;
}

uint32_t vt_define_string(const char *text)
{
    uint32_t id = 0;
    if (text == NULL || text[0] == '\0')
        return id;
    vt_lock();
    if (intern(&strings, vt_hash_text(0, text), &id))
        VT_DEFINE(STF_STRING, text, id);
    vt_unlock();
    return id;
}

uint32_t vt_define_own_string(const char *text)
{
    vt_lock();
    uint32_t id = ++strings.last_id;
    VT_DEFINE(STF_STRING, text, id);
    vt_unlock();
    return id;
}

uint32_t vt_define_function(const char *class_name, const char *domain, const char *name)
{
    return vt_define_flagged_function(class_name, domain, name, 0);
}

uint32_t vt_define_flagged_function(const char *class_name, const char *domain, const char *name,
                                    int flags)
{
    uint64_t hash =
        vt_hash_text(vt_hash_text(vt_hash_text(0, class_name), domain ? domain : ""), name);
    uint32_t id;
    vt_lock();
    if (intern(&functions, hash, &id)) {
        vt_names_add(id, class_name, name);
        VT_DEFINE(STF_FUNCTION, name, id, vt_define_string(class_name), vt_define_string(domain),
                  flags);
    }
    vt_unlock();
    return id;
}

uint32_t vt_define_label(const char *text)
{
    uint32_t id;
    vt_lock();
    if (intern(&labels, vt_hash_text(0, text), &id))
        VT_DEFINE(STF_LABEL, text, id);
    vt_unlock();
    return id;
}

uint32_t vt_define_own_label(const char *text)
{
    vt_lock();
    uint32_t id = ++labels.last_id;
    VT_DEFINE(STF_LABEL, text, id);
    vt_unlock();
    return id;
}
