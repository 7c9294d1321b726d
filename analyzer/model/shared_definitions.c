#include "analyzer/model/shared_definitions.h"

#include "util/must.h"

enum {
    DEEPEST_CALLERS = 1 << 13
};

enum need {
    NEEDS_NAMES, /* others need it, and the names that it may refer to. So for any new kind. */
    SELF_CONTAINED,
    NAME,   /* others need it only if it is new */
    PRIVATE /* nobody else needs it */
};

static const struct {
    enum need need;
    unsigned strings; /* of a NAME: a bit for each key that is the id of a string */
} kinds[256] = {
    [STF_PROCESS] = {SELF_CONTAINED, 0},
    [STF_CLOCK] = {SELF_CONTAINED, 0},
    [STF_SYNC] = {SELF_CONTAINED, 0},
    [STF_COMM] = {SELF_CONTAINED, 0},
    [STF_COMM_NAME] = {SELF_CONTAINED, 0},
    [STF_WINDOW] = {SELF_CONTAINED, 0},
    [STF_FILE] = {SELF_CONTAINED, 0},
    [STF_THREAD] = {SELF_CONTAINED, 0},
    [STF_THREAD_NAME] = {SELF_CONTAINED, 0},
    [STF_END] = {SELF_CONTAINED, 0},
    [STF_LOSS] = {SELF_CONTAINED, 0},
    [STF_STREAM_END] = {SELF_CONTAINED, 0},
    [STF_GROUP] = {SELF_CONTAINED, 0},
    [STF_TRACK] = {SELF_CONTAINED, 0},
    [STF_GPU_LOSS] = {SELF_CONTAINED, 0},
    [STF_SAMPLE_LOSS] = {SELF_CONTAINED, 0},
    [STF_PROPERTY] = {NAME, 0},
    [STF_STRING] = {NAME, 0},
    [STF_LABEL] = {NAME, 0},
    [STF_MODULE] = {NAME, 0},
    [STF_FUNCTION] = {NAME, 0x6},
    [STF_SITE] = {NAME, 0x2c},
    [STF_COUNTER] = {NAME, 0x86},
    [STF_INSTRUCTION] = {NAME, 0x2e},
    [STF_ALIVE] = {PRIVATE, 0},
    [STF_PROFILE] = {PRIVATE, 0},
    [STF_TRAFFIC] = {PRIVATE, 0},
    [STF_USAGE] = {PRIVATE, 0},
    [STF_THREAD_USAGE] = {PRIVATE, 0},
    [STF_STATUS] = {PRIVATE, 0},
};

struct entry {
    uint32_t rank, size; /* of the shape that follows */
};

struct sorter {
    vt_bytes records;                          /* of one rank */
    struct vt_map strings, sites, site_hashes; /* by the rank's ids */
    struct vt_map seen;                        /* the hashes of all names so far */
};

static const struct stf_shape *shape_of(const struct entry *entry)
{
    return (const struct stf_shape *)(entry + 1);
}

/* The first entry after NULL, and NULL after the last. */
static const struct entry *next_entry(const vt_bytes *bytes, const struct entry *entry)
{
    const uint8_t *next = entry ? (const uint8_t *)(entry + 1) + entry->size : bytes->items;
    return bytes->count > 0 && next < bytes->items + bytes->count ? (const struct entry *)next
                                                                  : NULL;
}

static enum need need_of(const struct stf_shape *shape)
{
    const char *text = stf_shape_text(shape);
    bool of_process =
        shape->kind == STF_PROPERTY && (strncmp(text, "paused=", strlen("paused=")) == 0 ||
                                        strncmp(text, "suspended=", strlen("suspended=")) == 0);
    return of_process ? SELF_CONTAINED : kinds[shape->kind].need;
}

static void read_rank(struct sorter *sorter, const struct trace *trace, uint32_t rank,
                      struct stf_reader *reader)
{
    const struct process *process = &trace->processes.items[rank];
    sorter->records.count = 0;
    for (size_t i = 0; i < process->block_count; i++) {
        stf_reader_load(reader, &process->blocks[i]);
        for (const struct stf_shape *shape; (shape = stf_reader_next(reader)) != NULL;) {
            size_t size = sizeof *shape + shape->key_count * sizeof *shape->keys;
            if (shape->traits & STF_TEXT)
                size = (size_t)(strchr(stf_shape_text(shape), '\0') + 1 - (const char *)shape);
            struct entry entry = {rank, (uint32_t)roundup(size, 8)};
            vt_bytes_add(&sorter->records, &entry, sizeof entry);
            vt_bytes_add(&sorter->records, shape, entry.size);
        }
    }
}

/* Equal for records that say the same, whatever their ids. Never 0. */
static uint64_t hash_of(struct sorter *sorter, const struct stf_shape *shape, int depth)
{
    const char *text = stf_shape_text(shape);
    uint64_t hash = vt_hash_bytes(shape->kind, text,
                                  shape->kind == STF_PROPERTY ? strcspn(text, "=") : strlen(text));
    bool is_site = shape->kind == STF_SITE;
    if (is_site && vt_map_find(&sorter->site_hashes, (uintptr_t)shape) != NULL)
        return vt_map_get_number(&sorter->site_hashes, (uintptr_t)shape);
    for (unsigned i = 1 + is_site; i < shape->key_count; i++) {
        uint64_t key = (uint64_t)shape->keys[i];
        bool is_string = kinds[shape->kind].strings >> i & 1;
        hash = vt_hash_add(hash, is_string ? vt_map_get_number(&sorter->strings, key) : key);
    }
    if (!is_site)
        return hash | 1;
    const struct stf_shape *caller = vt_map_get(&sorter->sites, (uint64_t)shape->keys[1]);
    if (caller != NULL && depth < DEEPEST_CALLERS)
        hash = vt_hash_add(hash, hash_of(sorter, caller, depth + 1));
    must(vt_map_put_number(&sorter->site_hashes, (uintptr_t)shape, hash | 1));
    return hash | 1;
}

/* A module's build id counts as a part of its path. */
static void index_names(struct sorter *sorter)
{
    vt_map_clear(&sorter->strings);
    vt_map_clear(&sorter->sites);
    vt_map_clear(&sorter->site_hashes);
    for (const struct entry *entry = NULL; (entry = next_entry(&sorter->records, entry)) != NULL;) {
        const struct stf_shape *shape = shape_of(entry);
        if (shape->kind == STF_SITE)
            must(vt_map_put(&sorter->sites, (uint64_t)shape->keys[0], (void *)shape));
        if (shape->kind == STF_STRING || shape->kind == STF_MODULE) {
            uint64_t before = vt_map_get_number(&sorter->strings, (uint64_t)shape->keys[0]);
            must(vt_map_put_number(&sorter->strings, (uint64_t)shape->keys[0],
                                   vt_hash_text(before, stf_shape_text(shape)) | 1));
        }
    }
}

static bool others_need_names(struct sorter *sorter)
{
    index_names(sorter);
    size_t seen = sorter->seen.count;
    bool referred_to = false;
    for (const struct entry *entry = NULL; (entry = next_entry(&sorter->records, entry)) != NULL;) {
        enum need need = need_of(shape_of(entry));
        referred_to |= need == NEEDS_NAMES;
        if (need == NAME)
            must(vt_map_put_number(&sorter->seen, hash_of(sorter, shape_of(entry), 0), 1));
    }
    return referred_to || sorter->seen.count > seen;
}

struct shared_definitions shared_definitions_exchange(const struct trace *trace)
{
    struct shared_definitions shared = {0};
    if (trace->team->size == 1)
        return shared;
    struct sorter sorter = {0};
    struct stf_scratch scratch = {0};
    struct stf_reader reader = {.archive = trace->archive, .scratch = &scratch};
    for (uint32_t rank = trace->own_ranks.first; rank < trace->own_ranks.end; rank++) {
        read_rank(&sorter, trace, rank, &reader);
        bool with_names = others_need_names(&sorter);
        for (const struct entry *entry = NULL;
             (entry = next_entry(&sorter.records, entry)) != NULL;) {
            enum need need = need_of(shape_of(entry));
            if (need != PRIVATE && (need != NAME || with_names))
                vt_bytes_add(&shared.bytes, entry, sizeof *entry + entry->size);
        }
    }
    stf_reader_release(&reader);
    stf_scratch_release(&scratch);
    free(sorter.records.items);
    struct vt_map *maps[] = {&sorter.strings, &sorter.sites, &sorter.site_hashes, &sorter.seen};
    for (size_t i = 0; i < VT_COUNT_OF(maps); i++)
        vt_map_clear(maps[i]);
    VT_TEAM_GATHER_ALL(trace->team, &shared.bytes);
    return shared;
}

const struct stf_shape *shared_definitions_next(struct shared_definitions *shared, uint32_t rank)
{
    while (shared->position < shared->bytes.count) {
        const struct entry *entry = (const struct entry *)(shared->bytes.items + shared->position);
        if (entry->rank > rank)
            break;
        shared->position += sizeof *entry + entry->size;
        if (entry->rank == rank)
            return shape_of(entry);
    }
    return NULL;
}
