#include "analyzer/replay/shares/collectives.h"

enum {
    /* Where events are missing, a collective that nobody is in is given up after so many windows.
     */
    LONGEST_SILENCE = 64,
    MOST_SPARE_ENTRIES = 64
};

/* The shares that have members of a communicator, but for this one. */
struct party_list {
    size_t count;
    uint32_t shares[];
};

struct tally {
    uint64_t key;
    uint32_t comm;
    uint32_t expected;
    uint32_t started, finished;
    int64_t last_start;
    int64_t first_finish; /* of those that need all */
    int32_t least_type, most_type;
    bool needs_all, is_scan;
};

/* The fields after the first are about this member and those before it. */
struct entry {
    struct shared_operation *member;
    const struct shared_operation *last;
    int64_t ideal; /* valid once all have their marks */
    struct share_rank *waiters;
};

struct gathering {
    struct tally all;  /* of every share */
    struct tally news; /* of this share in this window */
    uint64_t window;   /* of the latest news from any share */
    bool is_changed, is_complete, is_itemised;
    VT_ARRAY(struct entry) entries; /* own members, and copies */
    size_t marked;                  /* the first few entries have their marks */
    size_t posted;                  /* or are copies; only with `is_itemised` */
    uint32_t own, own_marked, own_passed;
    struct shared_operation *root;
    struct shared_operation *own_last;
    int64_t own_ideal;
    uint64_t delegate; /* the id of the copies of `own_last` that still need their mark, or 0 */
    const struct party_list *parties;
};

static VT_COLD const struct party_list *find_parties(struct share_state *share, uint32_t id)
{
    const struct trace *trace = share->is.trace;
    const struct comm *comm = &trace->comms.items[id];
    struct party_list *list = must_allocate(
        1, sizeof *list + MIN(comm->members.count, share->is.count) * sizeof *list->shares);
    bool *listed = must_allocate(share->is.count, sizeof *listed);
    for (size_t i = 0; i < comm->members.count; i++) {
        const struct member *member = &comm->members.items[i];
        uint32_t other = share->common->shares[member->world_rank];
        if (other == share->is.index)
            must(vt_map_put_number(&share->positions, (uint64_t)id << 32 | member->world_rank,
                                   (uint64_t)(uint32_t)member->rank + 1));
        else if (!listed[other])
            list->shares[list->count++] = other;
        listed[other] = true;
    }
    free(listed);
    must(vt_map_put(&share->parties, id, list));
    return list;
}

VT_INLINE const struct party_list *parties_of(struct share_state *share, uint32_t comm)
{
    const struct party_list *list = vt_map_get(&share->parties, comm);
    return VT_LIKELY(list != NULL) ? list : find_parties(share, comm);
}

VT_INLINE struct tally empty_tally(uint64_t key, uint32_t comm)
{
    return (struct tally){key,       comm,      0,         0,     0,    INT64_MIN,
                          INT64_MAX, INT32_MAX, INT32_MIN, false, false};
}

VT_INLINE void note_change(struct share_state *share, struct gathering *gathering)
{
    if (!gathering->is_changed)
        MUST_PUSH(&share->changed, gathering);
    gathering->is_changed = true;
    gathering->window = share->common->window;
}

/* A spare one keeps the room for its entries. */
static struct gathering *add_gathering(struct share_state *share, uint64_t key, uint32_t comm)
{
    struct gathering *gathering =
        share->spare_gatherings.count > 0
            ? share->spare_gatherings.items[--share->spare_gatherings.count]
            : must_allocate(1, sizeof *gathering);
    gathering->all = empty_tally(key, comm);
    gathering->news = empty_tally(key, comm);
    gathering->is_complete = gathering->is_itemised = false;
    gathering->entries.count = gathering->marked = gathering->posted = 0;
    gathering->own = gathering->own_marked = gathering->own_passed = 0;
    gathering->root = gathering->own_last = NULL;
    gathering->own_ideal = INT64_MIN;
    gathering->delegate = 0;
    gathering->parties = parties_of(share, comm);
    must(vt_map_put(&share->gatherings, key, gathering));
    return gathering;
}

VT_INLINE struct gathering *change(struct share_state *share, uint64_t key, uint32_t comm)
{
    struct gathering *gathering = vt_map_get(&share->gatherings, key);
    if (gathering == NULL)
        gathering = add_gathering(share, key, comm);
    note_change(share, gathering);
    return gathering;
}

VT_INLINE bool is_later(const struct shared_operation *a, const struct shared_operation *b)
{
    if (VT_LIKELY(a->is.started != b->is.started))
        return a->is.started > b->is.started;
    return a->is.begin.thread > b->is.begin.thread ||
           (a->is.begin.thread == b->is.begin.thread && a->is.number > b->is.number);
}

VT_INLINE bool gives_to_all(const struct shared_operation *member)
{
    return member->need == NEEDS_NOBODY && member->is.kind == STF_COLLECTIVE &&
           member->is.peer == (int32_t)member->is.rank;
}

/* Two roots can be only in a wrong program. */
static void set_root(struct share_state *share, struct gathering *gathering,
                     struct shared_operation *root)
{
    if (gathering->root != NULL && is_later(root, gathering->root))
        return;
    if (gathering->root != NULL)
        share_drop(share, gathering->root);
    gathering->root = share_hold(root);
}

void collectives_start(struct share_state *share, struct shared_operation *member,
                       uint64_t sequence, int64_t persistent)
{
    struct operation *is = &member->is;
    uint64_t number = share_take_numbers(share, sequence + is->rank, 1);
    is->ordinal =
        (((uint64_t)persistent % 256 << 24) + number) * share->is.trace->comms.count + is->comm;
    if (!share->follows || is->logged)
        return;
    const struct party_list *parties = parties_of(share, is->comm); /* and the positions */
    uint64_t position = vt_map_get_number(&share->positions, (uint64_t)is->comm << 32 | is->rank);
    if (position == 0)
        return;
    member->position = (uint32_t)(position - 1);
    uint64_t key = vt_hash_add(sequence, is->comm) + number;
    struct gathering *gathering = member->gathering = change(share, key, is->comm);
    MUST_PUSH(&gathering->entries, (struct entry){.member = share_hold(member)});
    gathering->own++;
    if (gathering->own_last == NULL || is_later(member, gathering->own_last))
        gathering->own_last = member;

    struct tally *news = &gathering->news;
    enum collective_need need = operation_collective_need(is);
    member->need = (uint8_t)need;
    if (news->started++ == 0)
        news->expected = portion_members(&share->common->portion, is->comm, sequence, number);
    news->last_start = MAX(news->last_start, is->started);
    news->least_type = MIN(news->least_type, is->type);
    news->most_type = MAX(news->most_type, is->type);
    news->needs_all |= need == NEEDS_ALL;
    news->is_scan |= need == NEEDS_LOWER_RANKS;
    if (!gives_to_all(member))
        return;
    set_root(share, gathering, member);
    for (size_t i = 0; i < parties->count; i++)
        share_post_copy(share, NOTICE_ROOT, parties->shares[i], member, key);
}

void collectives_finish(struct share_state *share, struct shared_operation *member)
{
    struct gathering *gathering = member->gathering;
    if (gathering->is_complete)
        return;
    note_change(share, gathering);
    gathering->news.finished++;
    if (member->is.outcome == STF_COMPLETED && member->need == NEEDS_ALL)
        gathering->news.first_finish = MIN(gathering->news.first_finish, member->is.finished);
}

static void add_tally(struct tally *sum, const struct tally *part)
{
    sum->expected = MAX(sum->expected, part->expected);
    sum->started += part->started;
    sum->finished += part->finished;
    sum->last_start = MAX(sum->last_start, part->last_start);
    sum->first_finish = MIN(sum->first_finish, part->first_finish);
    sum->least_type = MIN(sum->least_type, part->least_type);
    sum->most_type = MAX(sum->most_type, part->most_type);
    sum->needs_all |= part->needs_all;
    sum->is_scan |= part->is_scan;
}

void collectives_post_tallies(struct share_state *share)
{
    for (size_t i = 0; i < share->changed.count; i++) {
        struct gathering *gathering = share->changed.items[i];
        struct tally *news = &gathering->news;
        const struct party_list *parties = gathering->parties;
        for (size_t j = 0; j < parties->count; j++)
            *(struct tally *)share_post(share, NOTICE_TALLY, parties->shares[j], sizeof *news) =
                *news;
        add_tally(&gathering->all, news);
        *news = empty_tally(news->key, news->comm);
    }
}

void collectives_take_tally(struct share_state *share, const void *tally)
{
    const struct tally *news = tally;
    add_tally(&change(share, news->key, news->comm)->all, news);
}

void collectives_take_root(struct share_state *share, const struct operation_copy *copy)
{
    struct shared_operation *root = share_take_copy(share, copy);
    set_root(share, change(share, copy->purpose, copy->is.comm), root);
    share_drop(share, root);
}

static struct mark delegate_mark(const struct gathering *gathering)
{
    struct mark mark = gathering->own_last->mark;
    mark.ideal = gathering->own_ideal;
    return mark;
}

static void post_delegate(struct share_state *share, struct gathering *gathering)
{
    const struct party_list *parties = gathering->parties;
    if (parties->count == 0 || gathering->own == 0)
        return;
    struct operation_copy copy = share_copy_of(gathering->own_last, share_new_id(share));
    copy.purpose = gathering->all.key;
    copy.mark = delegate_mark(gathering);
    copy.marked = gathering->own_marked == gathering->own;
    gathering->delegate = copy.marked ? 0 : copy.id;
    for (size_t i = 0; i < parties->count; i++)
        memcpy(share_post(share, NOTICE_MEMBER, parties->shares[i], sizeof copy), &copy,
               sizeof copy);
}

static void post_each(struct share_state *share, struct gathering *gathering)
{
    const struct party_list *parties = gathering->parties;
    for (; gathering->posted < gathering->entries.count; gathering->posted++) {
        for (size_t i = 0; i < parties->count; i++)
            share_post_copy(share, NOTICE_MEMBER, parties->shares[i],
                            gathering->entries.items[gathering->posted].member, gathering->all.key);
    }
}

/* Every share comes to the same decisions, from the same tallies. */
void collectives_post_members(struct share_state *share)
{
    const struct share_common *common = share->common;
    bool is_last = common->horizon == INT64_MAX;
    bool sweeps = is_last || (common->lacks_events && common->window % LONGEST_SILENCE == 0);
    for (size_t i = 0; sweeps && i < share->gatherings.capacity; i++) {
        struct gathering *gathering = share->gatherings.entries[i].pointer;
        if (gathering != NULL &&
            (is_last || (gathering->window + LONGEST_SILENCE < common->window &&
                         gathering->all.finished == gathering->all.started))) {
            gathering->is_complete = true;
            note_change(share, gathering);
        }
    }
    for (size_t i = 0; i < share->changed.count; i++) {
        struct gathering *gathering = share->changed.items[i];
        const struct tally *all = &gathering->all;
        bool has_all = all->started >= gathering->all.expected;
        gathering->is_itemised |= all->is_scan || all->least_type != all->most_type ||
                                  all->first_finish < (has_all ? all->last_start : INT64_MAX) ||
                                  (is_last && !has_all);
        gathering->is_complete |= has_all;
        if (gathering->is_itemised)
            post_each(share, gathering);
        else if (has_all && all->needs_all)
            post_delegate(share, gathering);
    }
}

void collectives_take_member(struct share_state *share, const struct operation_copy *copy)
{
    struct gathering *gathering = vt_map_get(&share->gatherings, copy->purpose);
    assert(gathering != NULL && gathering->is_changed);
    struct shared_operation *member = share_take_copy(share, copy);
    member->gathering = gathering;
    MUST_PUSH(&gathering->entries, (struct entry){.member = member});
}

static int compare_times(const void *left, const void *right)
{
    const struct shared_operation *a = ((const struct entry *)left)->member;
    const struct shared_operation *b = ((const struct entry *)right)->member;
    return is_later(a, b) - is_later(b, a);
}

static int compare_positions(const void *left, const void *right)
{
    const struct shared_operation *a = ((const struct entry *)left)->member;
    const struct shared_operation *b = ((const struct entry *)right)->member;
    return a->position != b->position ? COMPARE(a->position, b->position)
                                      : compare_times(left, right);
}

VT_INLINE void advance_marked(struct share_state *share, struct gathering *gathering)
{
    struct entry *entries = gathering->entries.items;
    size_t count = gathering->entries.count;
    for (size_t i = gathering->marked; i < count && entries[i].member->marked;
         gathering->marked = ++i) {
        entries[i].ideal =
            MAX(entries[i].member->mark.ideal, i > 0 ? entries[i - 1].ideal : INT64_MIN);
        share_wake_all(share, &entries[i].waiters);
    }
}

static void dissolve(struct share_state *share, struct gathering *gathering)
{
    struct collective collective = {.root = gathering->root ? &gathering->root->is : NULL,
                                    .expected = gathering->all.expected,
                                    .started = gathering->all.started,
                                    .is_uniform = !gathering->is_itemised};
    struct entry *entries = gathering->entries.items;
    size_t count = gathering->entries.count;
    if (gathering->all.is_scan)
        SORT_ARRAY(&gathering->entries, compare_times);
    for (size_t i = 0; i < count; i++) {
        entries[i].member->is.next = collective.latest;
        collective.latest = &entries[i].member->is;
    }
    for (size_t i = 0; share->retired != NULL && i < count; i++) {
        entries[i].member->is.collective = &collective;
        if (!entries[i].member->silent)
            share->retired(&share->is, &entries[i].member->is);
        entries[i].member->is.collective = NULL;
    }
    for (size_t i = 0; i < count; i++) {
        assert(entries[i].waiters == NULL);
        entries[i].member->silent = true;
        entries[i].member->gathering = NULL;
        share_drop(share, entries[i].member);
    }
    if (gathering->root != NULL)
        share_drop(share, gathering->root);
    if (gathering->entries.capacity <= MOST_SPARE_ENTRIES) {
        MUST_PUSH(&share->spare_gatherings, gathering);
        return;
    }
    free(entries);
    free(gathering);
}

static void arrange(struct share_state *share, struct gathering *gathering)
{
    if (gathering->is_itemised)
        SORT_ARRAY(&gathering->entries, gathering->all.is_scan ? compare_positions : compare_times);
    gathering->posted = gathering->is_itemised ? gathering->entries.count : 0;
    const struct shared_operation *last = NULL;
    for (size_t i = 0; i < gathering->entries.count; i++) {
        struct entry *entry = &gathering->entries.items[i];
        assert(entry->waiters == NULL);
        if (i == 0 || is_later(entry->member, last))
            last = entry->member;
        entry->last = last;
    }
    gathering->marked = 0;
    advance_marked(share, gathering);
}

void collectives_arrange(struct share_state *share)
{
    for (size_t i = 0; i < share->changed.count; i++) {
        struct gathering *gathering = share->changed.items[i];
        gathering->is_changed = false;
        if (gathering->is_complete || gathering->is_itemised)
            arrange(share, gathering);
        if (gathering->is_complete)
            vt_map_remove(&share->gatherings, gathering->all.key);
        if (gathering->is_complete && gathering->own_passed == gathering->own)
            dissolve(share, gathering);
    }
    share->changed.count = 0;
}

void collectives_note_mark(struct share_state *share, const struct shared_operation *member)
{
    struct gathering *gathering = member->gathering;
    if (gathering->is_complete || gathering->is_itemised)
        advance_marked(share, gathering);
    if (member->is_copy)
        return;
    gathering->own_ideal = MAX(gathering->own_ideal, member->mark.ideal);
    if (++gathering->own_marked < gathering->own || gathering->delegate == 0)
        return;
    const struct party_list *parties = gathering->parties;
    for (size_t i = 0; i < parties->count; i++)
        share_post_mark(share, parties->shares[i], gathering->delegate, delegate_mark(gathering));
    gathering->delegate = 0;
}

void collectives_pass(struct share_state *share, struct shared_operation *member)
{
    struct gathering *gathering = member->gathering;
    if (++gathering->own_passed == gathering->own && gathering->is_complete)
        dissolve(share, gathering);
}

/* How many of the first entries had started when the member finished, and count for it. */
static size_t count_needed(const struct gathering *gathering, const struct shared_operation *member,
                           bool only_lower)
{
    const struct entry *entries = gathering->entries.items;
    size_t high = gathering->entries.count;
    if (VT_LIKELY(!only_lower && entries[high - 1].last->is.started <= member->is.finished))
        return high;
    size_t low = 0;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (entries[middle].last->is.started <= member->is.finished &&
            (!only_lower || entries[middle].member->position < member->position))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct share_rank **collectives_find_cause(const struct shared_operation *member,
                                           struct causes *causes)
{
    struct gathering *gathering = member->gathering;
    struct shared_operation *root = gathering->root;
    enum collective_need need = member->need;
    if (need == NEEDS_ROOT && root != NULL && root->is.started <= member->is.finished) {
        causes->items[causes->count++] =
            (struct cause){CAUSE_ROOT, root->marked, root->mark.ideal, root};
        return root->marked ? NULL : &root->waiters;
    }
    if (need != NEEDS_ALL && need != NEEDS_LOWER_RANKS)
        return NULL;
    assert(gathering->is_complete || gathering->is_itemised);
    size_t count = count_needed(gathering, member, need == NEEDS_LOWER_RANKS);
    /* Collective I/O need not synchronise. If it ends before all have come, it did not. */
    if (count < (need == NEEDS_ALL ? 2 : 1) ||
        (member->is.kind == STF_IO && gathering->is_itemised && count < gathering->all.expected))
        return NULL;
    struct entry *entry = &gathering->entries.items[count - 1];
    bool marked = count <= gathering->marked;
    causes->items[causes->count++] =
        (struct cause){need == NEEDS_ALL ? CAUSE_LAST_MEMBER : CAUSE_LOWER_RANK, marked,
                       entry->ideal, entry->last};
    return marked ? NULL : &entry->waiters;
}

void collectives_release(struct share_state *share)
{
    for (size_t i = 0; i < share->spare_gatherings.count; i++) {
        free(share->spare_gatherings.items[i]->entries.items);
        free(share->spare_gatherings.items[i]);
    }
    free(share->spare_gatherings.items);
}
