#include "analyzer/diverge/differences.h"

#include "util/must.h"

#include <math.h>

enum {
    BOTH_SIDES = 3,
    MOST_UNMATCHED = 1 << 16,
    LOOSER_FOR_OTHER_RANKS = 1000
};

struct comparer {
    struct differences result;
    bool only_global_results;
    uint32_t thread;
    const struct balance *balance;
    struct vt_map unmatched[2]; /* by id */
    struct vt_map reported, put_targets;
    struct vt_map agreed_at; /* by key: 1 + `result.compared` when it last agreed */
    struct counted_call agreed, agreed_before;

    /* The runs have gone different ways, and have not met again yet. */
    struct difference deviation;
    bool deviates, has_reported_deviation;

    struct difference first_reordering, last_reordering;
    uint64_t first_reordered_at, last_reordered_at; /* 1 + `result.compared` then */
    struct difference last_wildcard;
    uint64_t first_wildcard_at, last_wildcard_at; /* likewise */
};

double differences_size(const struct fingerprint *a, const struct fingerprint *b)
{
    if (a->not_finite.nans != b->not_finite.nans ||
        a->not_finite.infinities != b->not_finite.infinities)
        return INFINITY;
    double larger = fmax(a->magnitude, b->magnitude);
    double change = fmax(fabs(a->sum - b->sum), fabs(a->magnitude - b->magnitude));
    return larger > 0 ? fmin(change / larger, 1) : 0;
}

static bool is_within(const struct fingerprint *a, const struct fingerprint *b, double looseness)
{
    return a->flags & (STF_HAS_DOUBLES | STF_HAS_FLOATS) && a->bytes == b->bytes &&
           differences_size(a, b) <= looseness * (a->flags & STF_HAS_FLOATS ? 1e-6 : 1e-13);
}

bool differences_is_rounding(const struct fingerprint *a, const struct fingerprint *b)
{
    return is_within(a, b, 1);
}

static bool are_equal(const struct comparer *comparer, const struct fingerprint *a,
                      const struct fingerprint *b)
{
    bool has_same_data = (a->flags | b->flags) & STF_NOT_READ ||
                         (a->hash == b->hash && (a->sum == b->sum || isnan(a->sum)));
    if (comparer->only_global_results)
        return has_same_data || is_within(a, b, LOOSER_FOR_OTHER_RANKS);
    return has_same_data && a->bytes == b->bytes && a->role == b->role && a->peer == b->peer &&
           (a->tag == b->tag || !(a->flags & STF_BY_WILDCARD));
}

static bool is_same_call(struct counted_call a, struct counted_call b)
{
    return a.site == b.site && a.function == b.function && a.number == b.number;
}

static struct difference difference_of(const struct comparer *comparer, enum difference_kind kind,
                                       const struct fingerprint *a, const struct fingerprint *b)
{
    return (struct difference){kind,
                               comparer->thread,
                               {*a, *b},
                               .agreed = is_same_call(comparer->agreed, a->where)
                                             ? comparer->agreed_before
                                             : comparer->agreed};
}

static bool has_other_match(const struct fingerprint *a, const struct fingerprint *b)
{
    return a->role == b->role && a->flags & STF_BY_WILDCARD &&
           (a->peer != b->peer || a->tag != b->tag);
}

static void note_wildcard(struct comparer *comparer, struct difference difference, bool is_first)
{
    comparer->last_wildcard = difference;
    comparer->last_wildcard_at = comparer->result.compared + 1;
    if (comparer->first_wildcard_at == 0)
        comparer->first_wildcard_at = comparer->last_wildcard_at;
    if (is_first)
        MUST_PUSH(&comparer->result.wildcards, difference);
}

/* A wildcard is the cause of the thread's first other difference, unless that path has agreed
 * since.
 */
static void consider_wildcards(struct comparer *comparer, uint64_t agreed_at)
{
    struct differences *result = &comparer->result;
    if (result->firsts.count == 0 && comparer->last_wildcard_at > agreed_at)
        MUST_PUSH(&result->firsts,
                  comparer->first_wildcard_at > agreed_at && result->wildcards.count > 0
                      ? result->wildcards.items[0]
                      : comparer->last_wildcard);
}

static void report_deviation(struct comparer *comparer)
{
    if (comparer->deviates && !comparer->has_reported_deviation && !comparer->only_global_results) {
        consider_wildcards(comparer, 0);
        MUST_PUSH(&comparer->result.firsts, comparer->deviation);
        comparer->has_reported_deviation = true;
    }
}

/* Completions in another order are the cause, unless earlier ones have left this path alone. */
static void consider_order(struct comparer *comparer, struct difference *difference)
{
    const struct fingerprint *seen = difference->seen;
    uint64_t agreed_at = vt_map_get_number(&comparer->agreed_at, seen->key);
    bool is_own_choice = seen->role == STF_GAVE ||
                         (seen[0].peer != seen[1].peer && !(seen->flags & STF_BY_WILDCARD));
    if (is_own_choice)
        consider_wildcards(comparer, agreed_at);
    if (!is_own_choice || comparer->last_reordered_at <= agreed_at)
        return;
    if (comparer->first_reordered_at > agreed_at)
        MUST_PUSH(&comparer->result.firsts, comparer->first_reordering);
    else
        difference->reordered = comparer->last_reordering.seen[0].where;
}

static void note_agreement(struct comparer *comparer, const struct fingerprint *a)
{
    if (comparer->last_reordered_at != 0 || comparer->last_wildcard_at != 0)
        must(vt_map_put_number(&comparer->agreed_at, a->key, comparer->result.compared + 1));
    if (a->role > STF_GOT || a->where.time < comparer->agreed.time)
        return;
    if (!is_same_call(comparer->agreed, a->where))
        comparer->agreed_before = comparer->agreed;
    comparer->agreed = a->where;
}

static void compare(struct comparer *comparer, const struct fingerprint *a,
                    const struct fingerprint *b)
{
    struct differences *result = &comparer->result;
    if (comparer->only_global_results && a->bytes != b->bytes)
        return;
    bool has_data = a->role <= STF_GOT;
    result->compared += has_data;
    result->unread += has_data && (a->flags | b->flags) & STF_NOT_READ;
    result->on_device += has_data && (a->flags | b->flags) & STF_ON_DEVICE;
    if (VT_LIKELY(are_equal(comparer, a, b))) {
        note_agreement(comparer, a);
        return;
    }
    result->differing += has_data;
    if (a->record == STF_RMA && a->role == STF_GAVE &&
        must_index(&comparer->put_targets, (uint32_t)a->peer, result->puts.count) ==
            result->puts.count)
        MUST_PUSH(&result->puts, (struct first_put){a->peer, a->where.time});
    bool is_first = vt_map_find(&comparer->reported, a->key) == NULL;
    bool is_wildcard = has_other_match(a, b);
    if (!is_first && !is_wildcard)
        return;
    must(vt_map_put_number(&comparer->reported, a->key, 1));
    struct difference difference = difference_of(comparer, DIFFERENT_DATA, a, b);
    if (is_wildcard) {
        note_wildcard(comparer, difference, is_first);
        return;
    }
    if (result->firsts.count == 0)
        consider_order(comparer, &difference);
    MUST_PUSH(&result->firsts, difference);
}

static bool depends_on_arrival(const struct fingerprint *seen)
{
    return seen->flags & STF_ON_ARRIVAL;
}

static void note_reordering(struct comparer *comparer, const struct fingerprint *a,
                            const struct fingerprint *b)
{
    comparer->result.was_reordered = true;
    comparer->last_reordering = difference_of(comparer, DIFFERENT_ORDER, a, b);
    comparer->last_reordered_at = comparer->result.compared + 1;
    if (comparer->first_reordered_at == 0) {
        comparer->first_reordering = comparer->last_reordering;
        comparer->first_reordered_at = comparer->last_reordered_at;
    }
}

static void begin_deviation(struct comparer *comparer, const struct fingerprint *a,
                            const struct fingerprint *b)
{
    bool is_order = depends_on_arrival(a) || depends_on_arrival(b);
    comparer->deviation =
        difference_of(comparer, is_order ? DIFFERENT_ORDER : DIFFERENT_FLOW, a, b);
    comparer->deviates = true;
    if (is_order)
        note_reordering(comparer, a, b);
    else
        report_deviation(comparer);
}

/* Of a rank with several threads. Returns a bit for each fingerprint that it has dealt with; what
 * the other run has elsewhere is no difference. */
static unsigned compare_shared_work(struct comparer *comparer, const struct fingerprints readers[2],
                                    const struct fingerprint *seen[2])
{
    bool is_pair = seen[0] != NULL && seen[1] != NULL;
    bool is_in_step = is_pair && seen[0]->id == seen[1]->id;
    if (is_in_step && (are_equal(comparer, seen[0], seen[1]) ||
                       (seen[0]->flags & STF_BY_WILDCARD && seen[0]->peer != seen[1]->peer)))
        return 0;
    unsigned even = 0;
    for (int side = 0; side < 2; side++) {
        if (seen[side] != NULL &&
            balance_is_even(comparer->balance, readers[side].cursor, seen[side]))
            even |= 1U << side;
    }
    bool is_order =
        is_pair && !is_in_step && (depends_on_arrival(seen[0]) || depends_on_arrival(seen[1]));
    /* Threads that have done other work count the calls of a path differently. */
    if (even == 0 && is_pair && seen[0]->key == seen[1]->key && !is_order && !comparer->deviates) {
        compare(comparer, seen[0], seen[1]);
        return BOTH_SIDES;
    }
    if (even != 0 && is_order)
        note_reordering(comparer, seen[0], seen[1]);
    if (even & 1)
        compare(comparer, seen[0], seen[0]);
    return even;
}

static void offer(struct comparer *comparer, int side, const struct fingerprint *seen)
{
    struct fingerprint *other = vt_map_remove(&comparer->unmatched[1 - side], seen->id);
    if (other != NULL)
        compare(comparer, side == 0 ? seen : other, side == 0 ? other : seen);
    else if (vt_map_find(&comparer->unmatched[side], seen->id) == NULL)
        must(vt_map_put(&comparer->unmatched[side], seen->id,
                        memcpy(must_allocate(1, sizeof *seen), seen, sizeof *seen)));
    free(other);
}

static void list_unmatched(struct comparer *comparer)
{
    for (int side = 0; side < 2; side++) {
        const struct vt_map *unmatched = &comparer->unmatched[side];
        struct vt_map listed = {0};
        for (size_t i = 0; i < unmatched->capacity; i++) {
            const struct fingerprint *seen = unmatched->entries[i].pointer;
            if (seen == NULL || vt_map_find(&listed, seen->key) != NULL)
                continue;
            must(vt_map_put_number(&listed, seen->key, 1));
            MUST_PUSH(&comparer->result.unmatched[side], seen->call);
        }
        vt_map_clear(&listed);
    }
}

struct differences differences_find(struct fingerprints readers[2], const bool is_cut[2],
                                    const struct balance *balance)
{
    struct comparer comparer = {.only_global_results = readers[0].only_global_results,
                                .thread = readers[0].cursor ? readers[0].cursor->thread->index : 0,
                                .balance = balance};
    static const struct fingerprint none;
    bool is_over = false;
    const struct fingerprint *seen[2] = {NULL, NULL};
    unsigned used = BOTH_SIDES;
    while (comparer.unmatched[0].count + comparer.unmatched[1].count < MOST_UNMATCHED) {
        for (int side = 0; side < 2; side++) {
            if (used >> side & 1 && readers[side].cursor != NULL)
                seen[side] = fingerprints_next(&readers[side]);
            is_over |= seen[side] == NULL && is_cut[side];
        }
        if (is_over || (seen[0] == NULL && seen[1] == NULL))
            break;
        used = comparer.balance != NULL ? compare_shared_work(&comparer, readers, seen) : 0;
        if (used != 0)
            continue;
        used = BOTH_SIDES;
        if (VT_LIKELY(seen[0] != NULL && seen[1] != NULL && seen[0]->id == seen[1]->id)) {
            compare(&comparer, seen[0], seen[1]);
            continue;
        }
        if (!comparer.deviates)
            begin_deviation(&comparer, seen[0] ? seen[0] : &none, seen[1] ? seen[1] : &none);
        for (int side = 0; side < 2; side++) {
            if (seen[side] != NULL)
                offer(&comparer, side, seen[side]);
        }
        comparer.deviates = comparer.unmatched[0].count + comparer.unmatched[1].count > 0;
    }
    if (!is_over) {
        report_deviation(&comparer);
        list_unmatched(&comparer);
    }
    comparer.result.ignored = readers[0].ignored | readers[1].ignored;
    for (int side = 0; side < 2; side++)
        must_free_values(&comparer.unmatched[side]);
    vt_map_clear(&comparer.reported);
    vt_map_clear(&comparer.put_targets);
    vt_map_clear(&comparer.agreed_at);
    return comparer.result;
}
