#include "analyzer/replay/portion.h"

#include "analyzer/replay/keys.h"
#include "analyzer/replay/logged.h"
#include "util/must.h"

#include <stdatomic.h>

struct search {
    struct portion *portion;
    int64_t start;
    _Atomic int64_t limit;
};

/* Sends less receives. */
struct balance {
    uint64_t channel;
    int64_t surplus;
};

/* The status of MPI_Isendrecv may be blank, and then only its send tells what it got. */
static bool needs_every_send(const struct trace *trace)
{
    for (size_t i = 0; i < trace->functions.count; i++) {
        if (strncmp(trace->functions.items[i].name, "MPI_Isendrecv", strlen("MPI_Isendrecv")) == 0)
            return true;
    }
    return false;
}

/* Where events are missing or have the wrong time, matching goes by more than counts. */
static bool can_be_counted(const struct trace *trace)
{
    for (size_t rank = 0; rank < trace->processes.count; rank++) {
        if (!trace->processes.items[rank].whole || trace->processes.items[rank].paused)
            return false;
    }
    return !trace->filtered && trace_property(trace, "timer-skip") == NULL;
}

/* How much earlier than its send a receive may seem to end, or than its launch the work of a GPU.
 */
static int64_t skew_of(const struct trace *trace)
{
    for (size_t i = 0; i < trace->threads.count; i++) {
        const struct thread *thread = &trace->threads.items[i];
        if (thread->role == STF_ROLE_GPU ||
            trace->processes.items[thread->rank].timebase !=
                trace->processes.items[trace->threads.items->rank].timebase)
            return LARGEST_SKEW_NS;
    }
    return 0;
}

static bool reads(const struct portion *portion, int64_t rank)
{
    return portion->ranks == NULL || portion->ranks[rank];
}

static void lower_limit(struct cursor *cursor, void *context)
{
    struct search *search = context;
    if (!reads(search->portion, cursor->thread->rank))
        return;
    int64_t limit = lead_in_limit(cursor, search->start);
    for (int64_t known = search->limit;
         limit < known && !atomic_compare_exchange_weak(&search->limit, &known, limit);)
        continue;
}

static struct lead_in *lead_in_of(const struct portion *portion, size_t thread)
{
    return &portion->lead_ins[thread - portion->trace->own_threads.first];
}

static void find_lead_in(struct cursor *cursor, void *context)
{
    const struct search *search = context;
    if (reads(search->portion, cursor->thread->rank))
        *lead_in_of(search->portion, cursor->thread->index) = lead_in_find(cursor, search->limit);
}

static int compare_balances(const void *left, const void *right)
{
    return COMPARE(((const struct balance *)left)->channel,
                   ((const struct balance *)right)->channel);
}

/* Each process sums up some of the channels. Returns the parts of those. */
static vt_bytes exchange_counts(const struct portion *portion)
{
    const struct trace *trace = portion->trace;
    const struct vt_team *team = trace->team;
    vt_bytes *out = must_allocate(team->size, sizeof *out);
    for (size_t thread = trace->own_threads.first; thread < trace->own_threads.end; thread++) {
        for (int receives = 0; receives < 2; receives++) {
            const struct vt_map *counts = &lead_in_of(portion, thread)->messages[receives];
            for (size_t i = 0; i < counts->capacity; i++) {
                struct balance part = {counts->entries[i].key, (int64_t)counts->entries[i].number};
                part.surplus *= receives ? -1 : 1;
                if (part.surplus != 0)
                    vt_bytes_add(&out[part.channel % team->size], &part, sizeof part);
            }
        }
    }
    return vt_team_deal(team, out);
}

static void find_widows(struct portion *portion)
{
    vt_bytes in = exchange_counts(portion);
    VT_ARRAY(struct balance)
    balances = {(struct balance *)in.items, in.count / sizeof(struct balance),
                in.count / sizeof(struct balance)};
    SORT_ARRAY(&balances, compare_balances);
    size_t kept = 0;
    for (size_t i = 0; i < balances.count;) {
        struct balance sum = {balances.items[i].channel, 0};
        for (; i < balances.count && balances.items[i].channel == sum.channel; i++)
            sum.surplus += balances.items[i].surplus;
        if (sum.surplus != 0)
            balances.items[kept++] = sum;
    }
    balances.count = kept;
    VT_TEAM_GATHER_ALL(portion->trace->team, &balances);
    for (size_t i = 0; i < balances.count; i++) {
        const struct balance *balance = &balances.items[i];
        must(vt_map_put_number(&portion->widows,
                               balance->channel + (balance->surplus > 0 ? STF_POST : STF_SEND),
                               (uint64_t)llabs(balance->surplus)));
    }
    free(balances.items);
}

static int compare_passed(const void *left, const void *right)
{
    const struct passed_collectives *a = left;
    const struct passed_collectives *b = right;
    return FIRST_DIFFERENCE(COMPARE(a->sequence, b->sequence), COMPARE(a->count, b->count));
}

static void find_passed_collectives(struct portion *portion)
{
    const struct trace *trace = portion->trace;
    for (size_t thread = trace->own_threads.first; thread < trace->own_threads.end; thread++) {
        const struct vt_map *counts = &lead_in_of(portion, thread)->collectives;
        for (size_t i = 0; i < counts->capacity; i++) {
            if (counts->entries[i].number != 0)
                MUST_PUSH(&portion->passed,
                          (struct passed_collectives){counts->entries[i].key,
                                                      counts->entries[i].number - 1,
                                                      trace->threads.items[thread].rank});
        }
    }
    VT_TEAM_GATHER_ALL(trace->team, &portion->passed);
    SORT_ARRAY(&portion->passed, compare_passed);
    for (size_t i = 0; i < portion->passed.count; i++) {
        const struct passed_collectives *passed = &portion->passed.items[i];
        must(vt_map_put_number(&portion->numbers, passed->sequence + passed->rank,
                               passed->count + 1));
    }
}

static void release_lead_ins(struct portion *portion)
{
    struct index_range threads = portion->trace->own_threads;
    for (size_t i = threads.first; portion->lead_ins != NULL && i < threads.end; i++)
        lead_in_release(lead_in_of(portion, i));
    free(portion->lead_ins);
    portion->lead_ins = NULL;
}

/* The threads of a rank share its channels and windows, and their lead-ins end at different times.
 */
static void check_threads(struct portion *portion, const struct process *process)
{
    uint32_t communicating = 0;
    for (uint32_t i = 0; i < process->thread_count; i++)
        communicating += lead_in_of(portion, process->threads[i].index)->may_communicate;
    for (uint32_t i = 0; communicating > 1 && i < process->thread_count; i++)
        lead_in_release(lead_in_of(portion, process->threads[i].index));
}

static void find_lead_ins(struct portion *portion, struct trace *trace, int64_t start)
{
    struct index_range threads = trace->own_threads;
    struct search search = {portion, start, start};
    cursors_run(trace, NULL, lower_limit, &search);
    search.limit = vt_team_min(trace->team, search.limit) - skew_of(trace);
    portion->lead_ins = must_allocate(threads.end - threads.first, sizeof *portion->lead_ins);
    cursors_run(trace, "counting", find_lead_in, &search);
    bool is_damaged = false;
    for (size_t i = threads.first; i < threads.end; i++)
        is_damaged |= lead_in_of(portion, i)->is_damaged;
    if (vt_team_max(trace->team, is_damaged) != 0) {
        release_lead_ins(portion);
        return;
    }
    for (size_t rank = trace->own_ranks.first; rank < trace->own_ranks.end; rank++)
        check_threads(portion, &trace->processes.items[rank]);
    find_widows(portion);
    find_passed_collectives(portion);
    for (size_t i = threads.first; i < threads.end; i++)
        lead_in_forget_counts(lead_in_of(portion, i));
}

static void choose_ranks(struct portion *portion, const bool *ranks)
{
    const struct trace *trace = portion->trace;
    portion->ranks = must_allocate(trace->processes.count, sizeof *ranks);
    memcpy(portion->ranks, ranks, trace->processes.count * sizeof *ranks);
    portion->unread_members = must_allocate(trace->comms.count, sizeof *portion->unread_members);
    for (size_t id = 0; id < trace->comms.count; id++) {
        const struct comm *comm = &trace->comms.items[id];
        for (size_t i = 0; i < comm->members.count; i++) {
            uint32_t rank = comm->members.items[i].world_rank;
            portion->unread_members[id] +=
                !ranks[rank] && trace->processes.items[rank].thread_count > 0;
        }
    }
}

struct portion portion_find(struct trace *trace, const bool *ranks, int64_t start)
{
    struct portion portion = {.trace = trace};
    if (needs_every_send(trace))
        return portion;
    if (ranks != NULL && !logged_occurs(trace))
        choose_ranks(&portion, ranks);
    if (start > 0 && vt_team_min(trace->team, can_be_counted(trace)) != 0)
        find_lead_ins(&portion, trace, start);
    portion.is_partial = portion.ranks != NULL || portion.lead_ins != NULL;
    return portion;
}

void portion_release(struct portion *portion)
{
    release_lead_ins(portion);
    vt_map_clear(&portion->widows);
    vt_map_clear(&portion->numbers);
    free(portion->passed.items);
    free(portion->unread_members);
    free(portion->ranks);
}

const struct lead_in *portion_narrow(const struct portion *portion, struct cursor *cursor)
{
    if (!reads(portion, cursor->thread->rank)) {
        cursor_stop(cursor);
        return NULL;
    }
    if (portion->lead_ins == NULL || lead_in_of(portion, cursor->thread->index)->end.position == 0)
        return NULL;
    const struct lead_in *lead_in = lead_in_of(portion, cursor->thread->index);
    cursor_seek(cursor, lead_in->end);
    return lead_in;
}

uint64_t portion_take_numbers(const struct portion *portion, struct vt_map *numbers, uint64_t key,
                              uint64_t count)
{
    struct vt_map_entry *next = vt_map_find(numbers, key);
    uint64_t entry = next ? next->number : MAX(vt_map_get_number(&portion->numbers, key), 1);
    if (next != NULL)
        next->number = MAX(entry, entry + count);
    else
        must(vt_map_put_number(numbers, key, MAX(entry, entry + count)));
    return entry - 1;
}

static uint64_t key_of_gap(uint32_t rank)
{
    return keys_sequence(0, -3, 0) + rank;
}

void portion_note_gap(struct vt_map *numbers, uint32_t rank)
{
    must(vt_map_put_number(numbers, key_of_gap(rank), 1));
}

bool portion_lacks_partner(const struct portion *portion, struct vt_map *numbers,
                           const struct operation *operation)
{
    if (operation->logged)
        return false;
    if (!reads(portion, operation->peer))
        return true;
    uint64_t key = operation->channel + operation->kind;
    uint64_t widows = vt_map_get_number(&portion->widows, key);
    return widows > 0 && portion_take_numbers(portion, numbers, key, 1) < widows &&
           vt_map_find(numbers, key_of_gap(operation->rank)) == NULL;
}

/* The position of the first that comes after this one. */
static size_t passed_beyond(const struct portion *portion, struct passed_collectives wanted)
{
    size_t low = 0;
    for (size_t high = portion->passed.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare_passed(&portion->passed.items[middle], &wanted) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint32_t portion_members(const struct portion *portion, uint32_t comm, uint64_t sequence,
                         uint64_t number)
{
    uint32_t all = portion->trace->comms.items[comm].recorded_members;
    if (VT_LIKELY(!portion->is_partial))
        return all;
    size_t outside = passed_beyond(portion, (struct passed_collectives){sequence, UINT64_MAX, 0}) -
                     passed_beyond(portion, (struct passed_collectives){sequence, number, 0}) +
                     (portion->unread_members ? portion->unread_members[comm] : 0);
    return all - (uint32_t)MIN(outside, all);
}
