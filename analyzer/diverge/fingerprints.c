#include "analyzer/diverge/fingerprints.h"

#include "analyzer/model/own_levels.h"
#include "util/must.h"

#include <fnmatch.h>

enum {
    KEY_COMM,
    KEY_PEER,
    KEY_TAG,
    KEY_BYTES,
    KEY_ROLE,
    KEY_RECORD,
    KEY_FLAGS
};

enum {
    VALUE_TICKET,
    VALUE_HASH,
    VALUE_SUM,
    VALUE_MAGNITUDE
};

enum {
    ROLES = STF_GOT_NOTHING + 1
};

struct path_count {
    uint64_t key;
    int64_t calls;
    size_t ordinals; /* of its roles; paths that share a key share those */
    bool is_ignored;
};

/* Of "MPI_Send" in "MPI_Send_c", which a binding may use under one MPI and not under another. */
static size_t plain_length(const char *function)
{
    size_t length = strlen(function);
    return length > 2 && strcmp(function + length - 2, "_c") == 0 ? length - 2 : length;
}

uint64_t fingerprints_path_key(const struct trace *trace, const uint64_t *site_keys,
                               struct counted_call call)
{
    const char *name = trace->functions.items[call.function].name;
    return vt_hash_bytes(site_keys ? site_keys[call.site] : call.site, name, plain_length(name));
}

static bool matches_function(const char *pattern, const char *name)
{
    char *plain = must_format("%.*s", (int)plain_length(name), name);
    bool found = fnmatch(pattern, name, 0) == 0 || fnmatch(pattern, plain, 0) == 0;
    free(plain);
    return found;
}

static bool matches_level(const char *pattern, const struct site *level)
{
    return own_levels_match(pattern, level) || fnmatch(pattern, level->short_location, 0) == 0 ||
           fnmatch(pattern, level->location, 0) == 0;
}

static bool matches_call(const struct trace *trace, const char *pattern, uint32_t function,
                         uint32_t site)
{
    bool found = function != 0 && matches_function(pattern, trace->functions.items[function].name);
    for (; site != 0 && !found; site = trace->sites.items[site].caller)
        found = matches_level(pattern, &trace->sites.items[site]);
    return found;
}

bool fingerprints_match_any(const struct trace *trace, const char *pattern)
{
    bool found = false;
    for (size_t i = 1; i < trace->sites.count && !found; i++)
        found = matches_level(pattern, &trace->sites.items[i]);
    for (size_t i = 1; i < trace->functions.count && !found; i++)
        found = matches_function(pattern, trace->functions.items[i].name);
    return found;
}

unsigned fingerprints_channel(const struct fingerprint *seen)
{
    return seen->record == STF_COLLECTIVE ? 2
           : seen->record == STF_RMA      ? 4
           : seen->record == STF_IO       ? 8
                                          : 1;
}

static VT_COLD void add_path(struct fingerprints *reader, const struct item *item)
{
    const struct trace *trace = reader->cursor->trace;
    const struct ignoring *ignoring = reader->ignoring;
    struct path_count path = {
        fingerprints_path_key(trace, reader->site_keys,
                              (struct counted_call){item->function, item->site, 0, 0}),
        0, 0, false};
    path.ordinals = must_index(&reader->ordinal_positions, path.key, reader->ordinals.count);
    while (reader->ordinals.count < path.ordinals + ROLES)
        MUST_PUSH(&reader->ordinals, 0);
    path.is_ignored = ignoring != NULL && vt_map_find(&ignoring->paths, path.key) != NULL;
    for (size_t i = 0; ignoring && ignoring->patterns && ignoring->patterns[i]; i++)
        path.is_ignored |= matches_call(trace, ignoring->patterns[i], item->function, item->site);
    MUST_PUSH(&reader->paths, path);
}

static void enter(struct fingerprints *reader, struct item *item)
{
    size_t position = must_index(&reader->path_positions,
                                 (uint64_t)item->function << 32 | item->site, reader->paths.count);
    if (position == reader->paths.count)
        add_path(reader, item);
    item->user[0] = (int64_t)position;
    item->user[1] = ++reader->paths.items[position].calls;
}

static double double_of(int64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static bool is_global_result(const struct trace *trace, const struct fingerprint *found)
{
    return found->role == STF_GOT && found->record == STF_COLLECTIVE &&
           (found->pattern == STF_ALLREDUCE || found->pattern == STF_REDUCE) &&
           found->flags & (STF_HAS_DOUBLES | STF_HAS_FLOATS | STF_SUMMED) &&
           trace->comms.items[found->comm].size == (int64_t)trace->processes.count;
}

/* Data that is read later is known by the call that began the operation. False to pass over it. */
static bool identify(struct fingerprints *reader, const struct event *event,
                     struct fingerprint *found)
{
    uint64_t ticket = (uint64_t)event->values[VALUE_TICKET];
    struct fingerprint *posted =
        ticket != 0 && found->role != STF_EXPECTS ? vt_map_remove(&reader->expected, ticket) : NULL;
    if (posted != NULL) {
        bool is_ignored = posted->id == 0;
        found->key = vt_hash_add(posted->key, STF_GOT);
        found->id = vt_hash_add(posted->id, STF_GOT);
        found->call = posted->call;
        found->pattern = posted->pattern;
        found->peer = found->record == STF_RMA ? posted->peer : found->peer;
        free(posted);
        return !is_ignored;
    }
    const struct path_count *path = &reader->paths.items[event->item->user[0]];
    found->key = vt_hash_add(path->key, found->role);
    found->id =
        path->is_ignored
            ? 0
            : vt_hash_add(found->key, ++reader->ordinals.items[path->ordinals + found->role]) | 1;
    if (found->role == STF_EXPECTS) {
        free(vt_map_remove(&reader->expected, ticket));
        must(vt_map_put(&reader->expected, ticket,
                        memcpy(must_allocate(1, sizeof *found), found, sizeof *found)));
    }
    return !path->is_ignored;
}

static bool take(struct fingerprints *reader, const struct event *event, struct fingerprint *found)
{
    const int64_t *keys = event->keys->at;
    const struct item *item = event->item;
    struct not_finite not_finite = reader->not_finite;
    reader->not_finite = (struct not_finite){0};
    if (item == NULL || item->function == 0 || (uint64_t)keys[KEY_ROLE] >= ROLES)
        return false;
    struct counted_call call = {item->function, item->site, item->user[1], item->start};
    *found = (struct fingerprint){.call = call,
                                  .where = call,
                                  .role = keys[KEY_ROLE],
                                  .record = keys[KEY_RECORD],
                                  .comm = (uint32_t)keys[KEY_COMM],
                                  .peer = keys[KEY_RECORD] == STF_RMA ? reader->target
                                                                      : (int32_t)keys[KEY_PEER],
                                  .pattern = reader->pattern,
                                  .flags = (int32_t)keys[KEY_FLAGS],
                                  .tag = keys[KEY_TAG],
                                  .bytes = keys[KEY_BYTES],
                                  .hash = event->values[VALUE_HASH],
                                  .sum = double_of(event->values[VALUE_SUM]),
                                  .magnitude = double_of(event->values[VALUE_MAGNITUDE]),
                                  .not_finite = not_finite};
    if (identify(reader, event, found))
        return !reader->only_global_results || is_global_result(reader->cursor->trace, found);
    if (found->role == STF_GAVE)
        reader->ignored |= fingerprints_channel(found);
    return false;
}

static struct not_finite not_finite_of(const int64_t *keys)
{
    return (struct not_finite){keys[2], keys[3],           keys[4], keys[5],
                               keys[6], (uint32_t)keys[0], keys[1]};
}

static bool read_call(struct fingerprints *reader)
{
    struct fingerprint found;
    reader->ready.count = reader->taken = 0;
    for (const struct event *event; (event = cursor_next(reader->cursor)) != NULL;) {
        if (event->kind == STF_ENTER)
            enter(reader, event->item);
        else if (event->kind == STF_FINGERPRINT && take(reader, event, &found))
            MUST_PUSH(&reader->ready, found);
        else if (event->kind == STF_LEAVE && reader->ready.count > 0)
            break;
        else if (event->kind == STF_COLLECTIVE)
            reader->pattern = (int32_t)event->keys->collective.pattern;
        else if (event->kind == STF_RMA)
            reader->target = (int32_t)event->keys->rma.target;
        else if (event->kind == STF_NOT_FINITE)
            reader->not_finite = not_finite_of(event->keys->at);
    }
    /* What a call gets is there when it ends. */
    for (size_t i = 0; i < reader->ready.count; i++) {
        if (reader->ready.items[i].role == STF_GOT)
            reader->ready.items[i].where.time = reader->cursor->event.time;
    }
    return reader->ready.count > 0;
}

const struct fingerprint *fingerprints_next(struct fingerprints *reader)
{
    return reader->taken < reader->ready.count || read_call(reader)
               ? &reader->ready.items[reader->taken++]
               : NULL;
}

void fingerprints_close(struct fingerprints *reader)
{
    free(reader->ready.items);
    free(reader->paths.items);
    free(reader->ordinals.items);
    vt_map_clear(&reader->path_positions);
    vt_map_clear(&reader->ordinal_positions);
    must_free_values(&reader->expected);
}
