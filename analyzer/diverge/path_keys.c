#include "analyzer/diverge/path_keys.h"

#include "util/must.h"

#include <pthread.h>

enum detail {
    ADDRESSES = 1,
    LINES = 2,
    CALLERS = 4,
    NAMES = 8
};

/* The finest first. */
static const struct {
    int details;
    const char *basis;
} choices[] = {
    {ADDRESSES | LINES | CALLERS | NAMES, NULL},  {LINES | CALLERS | NAMES, NULL},
    {LINES | NAMES, "the line of each call"},     {CALLERS | NAMES, "the functions on each path"},
    {NAMES, "the function that makes each call"}, {0, "the order of the calls alone"}};

static uint64_t *keys_of(const struct trace *trace, int details)
{
    uint64_t *keys = must_allocate(trace->sites.count, sizeof *keys);
    for (size_t i = 1; i < trace->sites.count && details != 0; i++) {
        const struct site *site = &trace->sites.items[i];
        /* The compiler calls its variants of a function "solve.constprop.0". */
        uint64_t key = vt_hash_bytes(details & CALLERS ? keys[site->caller] : 0, site->routine,
                                     strcspn(site->routine, "."));
        if (details & LINES && site->line > 0)
            key = vt_hash_add(vt_hash_text(key, basename(site->file)), (uint64_t)site->line);
        if (details & ADDRESSES || (details & LINES && site->line == 0))
            key = vt_hash_add(key, (uint64_t)site->offset);
        keys[i] = key;
    }
    return keys;
}

/* The keys of the innermost levels of whole paths. */
static struct vt_map paths_of(const struct trace *trace, const uint64_t *keys)
{
    bool *is_left_out = must_allocate(trace->sites.count, sizeof *is_left_out);
    for (size_t i = 1; i < trace->sites.count; i++) {
        const struct site *site = &trace->sites.items[i];
        is_left_out[site->caller] = true;
        is_left_out[site->place] |= site->place != i;
    }
    struct vt_map paths = {0};
    for (size_t i = 1; i < trace->sites.count; i++) {
        if (!is_left_out[i])
            must(vt_map_put_number(&paths, keys[i], 1));
    }
    free(is_left_out);
    return paths;
}

/* The share of the fewer paths that the other trace has too. Those are put into `shared`. */
static double agreement(const struct trace *const traces[2], uint64_t *const keys[2],
                        struct vt_map *shared)
{
    struct vt_map paths[2] = {paths_of(traces[0], keys[0]), paths_of(traces[1], keys[1])};
    for (size_t i = 0; i < paths[0].capacity; i++) {
        const struct vt_map_entry *path = &paths[0].entries[i];
        if (path->number != 0 && vt_map_find(&paths[1], path->key) != NULL)
            must(vt_map_put_number(shared, path->key, 1));
    }
    size_t fewer = MIN(paths[0].count, paths[1].count);
    vt_map_clear(&paths[0]);
    vt_map_clear(&paths[1]);
    return fewer > 0 ? (double)shared->count / (double)fewer : 0;
}

/* Whether they have the program's name, a source file, or a routine but main() in common. */
static bool are_related(const struct trace *const traces[2])
{
    struct vt_map names = {0};
    bool is_common = false;
    bool has_names[2] = {false, false};
    for (int side = 0; side < 2; side++) {
        const char *program = trace_property(traces[side], "program");
        for (size_t i = 0; i < traces[side]->sites.count; i++) {
            const struct site *site = &traces[side]->sites.items[i];
            bool is_main =
                strcmp(site->routine, "main") == 0 || strcmp(site->routine, "MAIN__") == 0;
            const char *const texts[] = {i == 0 && program ? program : basename(site->file),
                                         is_main ? "" : site->routine};
            for (size_t k = 0; k < VT_COUNT_OF(texts); k++) {
                if (*texts[k] == '\0' || (i > 0 && site->owner != SITE_PROGRAM))
                    continue;
                has_names[side] |= i > 0;
                if (side == 0)
                    must(vt_map_put_number(&names, vt_hash_text(0, texts[k]), 1));
                else
                    is_common |= vt_map_find(&names, vt_hash_text(0, texts[k])) != NULL;
            }
        }
    }
    vt_map_clear(&names);
    return is_common || !has_names[0] || !has_names[1];
}

/* Whether one of the traces has no module that the other lacks. Lines of Python, which have
 * no address, may have been edited. */
static bool are_one_build(const struct trace *const traces[2])
{
    struct vt_map builds = {0}; /* a bit for each trace that has it */
    bool has_unknown = false;
    for (int side = 0; side < 2; side++) {
        for (size_t i = 1; i < traces[side]->sites.count; i++) {
            const char *id = traces[side]->sites.items[i].build_id;
            has_unknown |= id == NULL || traces[side]->sites.items[i].offset == 0;
            uint64_t key = vt_hash_text(0, id ? id : "");
            must(vt_map_put_number(&builds, key, vt_map_get_number(&builds, key) | 1U << side));
        }
    }
    uint64_t alone = 0;
    for (size_t i = 0; i < builds.capacity; i++)
        alone |= builds.entries[i].number != 3 ? builds.entries[i].number : 0;
    vt_map_clear(&builds);
    return alone != 3 && !has_unknown;
}

/* In one build, paths that only one run has are differences of control flow. Between builds they
 * may be the compiler's, so a coarser choice on which the runs agree is preferred. */
bool path_keys_choose(const struct trace *const traces[2], struct path_keys *keys)
{
    if (!are_related(traces))
        return false;
    *keys = (struct path_keys){0};
    double best_agreement = 0.5;
    for (size_t i = 0; i < VT_COUNT_OF(choices) && best_agreement < 1; i++) {
        int details = choices[i].details;
        struct path_keys tried = {{keys_of(traces[0], details), keys_of(traces[1], details)},
                                  choices[i].basis,
                                  details & ADDRESSES && are_one_build(traces),
                                  .details = details};
        double found = agreement(traces, tried.of_sites, &tried.shared);
        bool is_better = details != 0 ? found > best_agreement : keys->details == 0;
        path_keys_release(is_better ? keys : &tried);
        if (is_better) {
            *keys = tried;
            best_agreement = keys->is_one_build ? 1 : found;
        }
    }
    return true;
}

void path_keys_release(struct path_keys *keys)
{
    free(keys->of_sites[0]);
    free(keys->of_sites[1]);
    vt_map_clear(&keys->shared);
    vt_map_clear(&keys->merged);
}

static uint64_t merged_key(const struct path_keys *keys, uint64_t key)
{
    for (uint64_t next; (next = vt_map_get_number(&keys->merged, key)) != 0;)
        key = next;
    return key;
}

/* The next fingerprint whose place among the others does not depend on timing. */
static const struct fingerprint *next_in_order(struct fingerprints *reader)
{
    const struct fingerprint *seen = fingerprints_next(reader);
    while (seen != NULL && (seen->flags & STF_ON_ARRIVAL || seen->call.site != seen->where.site ||
                            seen->call.function != seen->where.function))
        seen = fingerprints_next(reader);
    return seen;
}

static bool are_alike(const struct fingerprints readers[2], const struct fingerprint *seen[2])
{
    uint64_t functions[2];
    for (int side = 0; side < 2; side++)
        functions[side] =
            fingerprints_path_key(readers[side].cursor->trace, NULL,
                                  (struct counted_call){.function = seen[side]->call.function});
    return functions[0] == functions[1] && seen[0]->role == seen[1]->role &&
           (seen[0]->flags & STF_BY_WILDCARD ||
            (seen[0]->peer == seen[1]->peer && seen[0]->bytes == seen[1]->bytes));
}

/* Paths that both runs have may be different calls on the same line, after an edit. Not so if they
 * have come at the same place before: then the runs have gone different ways. */
static bool are_distinct(const struct path_keys *keys, const struct vt_map *agreed, uint64_t a,
                         uint64_t b)
{
    return vt_map_find(&keys->shared, a) != NULL && vt_map_find(&keys->shared, b) != NULL &&
           (vt_map_find(agreed, a) != NULL || vt_map_find(agreed, b) != NULL);
}

void path_keys_learn(struct path_keys *keys, struct fingerprints readers[2])
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct vt_map agreed = {0};
    while (readers[0].cursor != NULL && readers[1].cursor != NULL) {
        const struct fingerprint *seen[2] = {next_in_order(&readers[0]),
                                             next_in_order(&readers[1])};
        if (seen[0] == NULL || seen[1] == NULL)
            break;
        uint64_t a = keys->of_sites[0][seen[0]->call.site];
        uint64_t b = keys->of_sites[1][seen[1]->call.site];
        if (seen[0]->key == seen[1]->key) {
            must(vt_map_put_number(&agreed, a, 1));
            continue;
        }
        if (!are_alike(readers, seen) || are_distinct(keys, &agreed, a, b))
            break;
        pthread_mutex_lock(&lock);
        a = merged_key(keys, a);
        b = merged_key(keys, b);
        if (a != b)
            must(vt_map_put_number(&keys->merged, MIN(a, b), MAX(a, b)));
        pthread_mutex_unlock(&lock);
    }
    vt_map_clear(&agreed);
}

void path_keys_merge(struct path_keys *keys, const struct trace *const traces[2])
{
    for (int side = 0; side < 2; side++) {
        free(keys->of_sites[side]);
        keys->of_sites[side] = path_keys_like(keys, traces[side]);
    }
    if (keys->basis == NULL && keys->merged.count > 0)
        keys->basis = "those that they share, and by the order of the other calls";
}

uint64_t *path_keys_like(const struct path_keys *keys, const struct trace *trace)
{
    uint64_t *of_sites = keys_of(trace, keys->details);
    for (size_t i = 0; i < trace->sites.count; i++)
        of_sites[i] = merged_key(keys, of_sites[i]);
    return of_sites;
}
