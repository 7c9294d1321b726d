#include "analyzer/model/translation.h"

#include "util/must.h"

/* How a field is put into the terms of the trace. Ids have their kind of definition as meaning. */
enum meaning {
    PLAIN = 0,
    PEER = 254,
    DURATION
};

static const struct {
    const char *name;
    int meaning;
} field_meanings[] = {
    {"function", STF_FUNCTION},
    {"label", STF_LABEL},
    {"site", STF_SITE},
    {"comm", STF_COMM},
    {"window", STF_WINDOW},
    {"file", STF_FILE},
    {"peer", PEER},
    {"root", PEER},
    {"target", PEER},
    {"busy", DURATION},
    {"span", DURATION},
    {"duration", DURATION},
    {"counter", STF_COUNTER},
    {"check", STF_STRING},
    {"text", STF_STRING},
    {"module", STF_STRING},
    {"member", PEER},
    {"instruction", STF_INSTRUCTION},
};

static uint8_t meanings[256][STF_MAX_KEYS + STF_MAX_VALUES];

static void find_meanings(void)
{
    for (int kind = 0; kind < 256; kind++) {
        const char *name = stf_kind_fields(kind);
        for (size_t field = 0; *name != '\0'; field++) {
            size_t length = strcspn(name, " ");
            for (size_t i = 0; i < VT_COUNT_OF(field_meanings); i++) {
                if (strlen(field_meanings[i].name) == length &&
                    strncmp(field_meanings[i].name, name, length) == 0)
                    meanings[kind][field] = (uint8_t)field_meanings[i].meaning;
            }
            name += length + (name[length] == ' ');
        }
    }
}

/* Whether the shape is stored as this release writes its kind. */
static bool is_as_written(const struct stf_shape *shape)
{
    const struct stf_layout layout = stf_layout_of(shape->kind);
    return shape->traits == layout.traits && shape->key_count == layout.keys &&
           shape->differences == layout.differences && shape->sizes == layout.sizes;
}

static enum route route_for(const struct stf_shape *shape)
{
    static const uint8_t routes[256] = {[STF_ENTER] = QUICK_VARYING_ENTER,
                                        [STF_LEAVE] = QUICK_LEAVE,
                                        [STF_SEND] = QUICK_SEND,
                                        [STF_POST] = QUICK_POST,
                                        [STF_RECV] = QUICK_RECV,
                                        [STF_DONE] = QUICK_DONE,
                                        [STF_COLLECTIVE] = QUICK_COLLECTIVE};
    if (shape->value_count > 0)
        return SLOWLY;
    if (routes[shape->kind] != UNPREPARED && is_as_written(shape))
        return routes[shape->kind];
    if (shape->kind == STF_ENTER && shape->traits == STF_TIMED && !stf_shape_varies(shape))
        return QUICK_ENTER;
    bool nests = shape->kind == STF_ENTER || shape->kind == STF_LEAVE || shape->kind == STF_PUSH ||
                 shape->kind == STF_POP;
    return nests || shape->traits & STF_TIMED ? SLOWLY : QUICK_UNTIMED;
}

/* A peer is a rank of the nearest communicator or window before it, which has been translated. */
static uint32_t comm_of_peer(const struct trace *trace, struct stf_shape *shape, unsigned peer)
{
    const int64_t *keys = stf_shape_spare_keys(shape);
    for (unsigned i = peer; i-- > 0;) {
        if (meanings[shape->kind][i] == STF_COMM)
            return (uint32_t)keys[i];
        if (meanings[shape->kind][i] == STF_WINDOW)
            return trace->windows.items[keys[i]].comm;
    }
    return 0;
}

void translation_of_keys(struct cursor *cursor, struct stf_shape *shape, unsigned which)
{
    const struct trace *trace = cursor->trace;
    int64_t *out = stf_shape_spare_keys(shape);
    for (; which != 0; which &= which - 1) {
        unsigned i = (unsigned)__builtin_ctz(which);
        int meaning = i < stf_layout_of(shape->kind).keys ? meanings[shape->kind][i] : PLAIN;
        int64_t key = shape->keys[i];
        if (meaning == PEER)
            key = translation_of_peer(cursor, comm_of_peer(trace, shape, i), key);
        else if (VT_UNLIKELY(meaning != PLAIN && meaning < PEER))
            key = trace_global_id(cursor->process, meaning, key);
        out[i] = key;
    }
}

void translation_prepare(struct cursor *cursor, struct stf_shape *shape)
{
    translation_of_keys(cursor, shape, (1U << shape->key_count) - 1);
    shape->prepared = route_for(shape);
}

void translation_of_values(struct cursor *cursor, const struct stf_shape *shape)
{
    const struct stf_layout layout = stf_layout_of(shape->kind);
    double slope = cursor->timebase->segments.items[cursor->segment].slope;
    int64_t *values = cursor->reader.values;
    for (unsigned i = 0; i < layout.values; i++) {
        if (meanings[shape->kind][layout.keys + i] == DURATION)
            values[i] = time_scale(MAX(values[i], 0), slope);
    }
}

static pthread_once_t meanings_found = PTHREAD_ONCE_INIT;

void translation_begin(void)
{
    pthread_once(&meanings_found, find_meanings);
}

enum stf_kind cursor_field_refers_to(enum stf_kind kind, unsigned field)
{
    translation_begin();
    int meaning = meanings[kind][field];
    return meaning == PEER || meaning == DURATION ? 0 : meaning;
}
