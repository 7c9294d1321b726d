/* The replays of this process, and the news between processes. */
#include "checker/checks/potential/replay.h"

#include "checker/checks/potential/alternatives.h"
#include "checker/checks/potential/cycle.h"
#include "checker/engine/by_rank.h"
#include "checker/engine/cut_short.h"
#include "checker/engine/job.h"
#include "checker/engine/pool.h"
#include "checker/engine/transport/control.h"
#include "util/array.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    MOST_RECEIPTS = 16,
    MOST_TESTED = 256,       /* sends with one stack */
    OPERATIONS_PER_LOOK = 64 /* between two calls of checker_potential_keep_up() */
};

#define EVENT_BIT (UINT64_C(1) << 63) /* in the number of a receipt */

struct news {
    checker_mark reached;
    struct checker_receipt receipts[MOST_RECEIPTS];
};

_Static_assert(sizeof(struct news) == CHECKER_MOST_NEWS, "callers keep room for the news");

/* News that travels alone. It may ask to be told when a mark is reached, and for a receipt. */
struct notice {
    checker_mark wanted_mark;
    uint64_t wanted_receipt;
    struct news news;
};

struct checker_partner {
    int rank;
    int receipt_count;
    uint64_t wanted_receipt;
    struct vt_map unreceived;                       /* our sends and its events, by number */
    struct checker_receipt receipts[MOST_RECEIPTS]; /* that it has yet to get */
    checker_mark reached[CHECKER_MOST_REPLAYS];     /* as far as we know */
};

struct question {
    struct checker_partner *partner;
    checker_mark mark;
};

struct checker_replay checker_replays[CHECKER_MOST_REPLAYS];
int checker_replay_count;
bool checker_replay_wants_pairing;

static bool is_on, is_closed;
static pthread_key_t thread_end;
static struct checker_by_rank partners;
static struct vt_map exempt;       /* by stack */
static struct vt_map early_events; /* their marks plus 1 */
static struct checker_pool pool;
static VT_ARRAY(struct question) questions;
static uint64_t receives_begun;

static void give_up_replay(void *replay)
{
    ((struct checker_replay *)replay)->is_taken = false;
}

/* The waits of a thread that has ended do not come before those of the next. */
static VT_COLD struct checker_replay *take_replay(void)
{
    struct checker_replay *replay = checker_replays + checker_replay_count;
    if (checker_replay_count < CHECKER_MOST_REPLAYS)
        checker_replay_count++;
    else
        replay = checker_replays;
    while (replay < checker_replays + checker_replay_count && (replay->is_taken || replay->first))
        replay++;
    if (replay == checker_replays + checker_replay_count) {
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_DEADLOCK_POTENTIAL),
                          "more than 64 threads of a process communicated");
        return NULL;
    }
    replay->is_taken = true;
    pthread_setspecific(thread_end, replay);
    return replay;
}

/* Below MPI_THREAD_MULTIPLE, a thread that waits keeps the others out of MPI. */
struct checker_replay *checker_replay_own(void)
{
    static VT_THREAD_LOCAL struct checker_replay *own;
    if (VT_UNLIKELY(!own) && is_on)
        own = checker_job.threaded ? take_replay() : checker_replays;
    return VT_UNLIKELY(checker_job.unchecked) ? NULL : own;
}

static void set_up_partner(void *record, int rank)
{
    ((struct checker_partner *)record)->rank = rank;
}

VT_INLINE struct checker_partner *partner_of(int rank)
{
    return checker_by_rank_get(&partners, rank, sizeof(struct checker_partner), set_up_partner);
}

static size_t write_news(struct checker_partner *partner, const struct checker_replay *replay,
                         struct news *news)
{
    int count = partner->receipt_count;
    partner->receipt_count = 0;
    news->reached = replay ? checker_replay_reached(replay) : 0;
    for (int i = 0; i < count; i++) {
        news->receipts[i].number = partner->receipts[i].number;
        news->receipts[i].mark = partner->receipts[i].mark;
    }
    return offsetof(struct news, receipts) + (size_t)count * sizeof(struct checker_receipt);
}

size_t checker_potential_write_news(int rank, void *news)
{
    return is_on ? write_news(partner_of(rank), checker_replay_own(), news) : 0;
}

static void notify(struct checker_partner *partner, const struct checker_replay *replay,
                   checker_mark wanted_mark, uint64_t wanted_receipt)
{
    struct notice notice;
    notice.wanted_mark = wanted_mark;
    notice.wanted_receipt = wanted_receipt;
    size_t size = offsetof(struct notice, news) + write_news(partner, replay, &notice.news);
    checker_control_send(partner->rank, CHECKER_TOPIC_REPLAY, &notice, size);
}

static void learn(struct checker_partner *partner, checker_mark mark)
{
    checker_mark *reached = &partner->reached[checker_mark_thread(mark)];
    if (mark > *reached)
        *reached = mark;
}

static bool has_reached(const struct checker_partner *partner, checker_mark mark)
{
    return checker_mark_reaches(partner->reached[checker_mark_thread(mark)], mark);
}

bool checker_potential_is_met(const struct checker_dependency *dependency)
{
    if (dependency->needs == CHECKER_MARK_UNKNOWN)
        return is_closed;
    return dependency->needs == 0 || has_reached(dependency->partner, dependency->needs);
}

static uint64_t exemption_of(const struct checker_stack *stack, bool is_optional)
{
    return (uintptr_t)stack + is_optional;
}

/* For a wait that the replay has got to. If the partner does nothing but wait for the same message,
 * it passes that wait too: this spares a stream of messages the exchange of news for each. */
static bool can_pass(const struct checker_dependency *dependency)
{
    if (!checker_potential_is_met(dependency))
        return VT_UNLIKELY(exempt.count > 0) && checker_dependency_is_buffering(dependency) &&
               vt_map_find(&exempt, exemption_of(checker_dependency_stack(dependency),
                                                 dependency->is_optional));
    if (dependency->needs & CHECKER_MARK_BLOCKS && dependency->needs != CHECKER_MARK_UNKNOWN)
        learn(dependency->partner, dependency->needs - CHECKER_MARK_BLOCKS + CHECKER_MARK_STEP);
    return true;
}

static void ask(struct checker_replay *replay)
{
    struct checker_dependency *first = replay->first;
    bool is_known = first->needs != CHECKER_MARK_UNKNOWN;
    if (first->has_asked || !first->partner)
        return;
    first->has_asked = true;
    notify(first->partner, replay, is_known ? first->needs : 0, is_known ? 0 : first->number);
    if (replay->hasty_searches > 0) {
        replay->hasty_searches--;
        checker_cycle_search(replay);
    }
}

static void answer_questions(void)
{
    size_t kept = 0;
    for (size_t i = 0; i < questions.count; i++) {
        struct question question = questions.items[i];
        const struct checker_replay *replay = &checker_replays[checker_mark_thread(question.mark)];
        if (checker_mark_reaches(checker_replay_reached(replay), question.mark))
            notify(question.partner, replay, 0, 0);
        else
            questions.items[kept++] = question;
    }
    questions.count = kept;
}

static void pass_first(struct checker_replay *replay)
{
    struct checker_dependency *first = replay->first;
    replay->first = first->next;
    checker_potential_release(first);
}

static void advance(struct checker_replay *replay)
{
    while (replay->first && can_pass(replay->first))
        pass_first(replay);
    if (VT_UNLIKELY(questions.count > 0))
        answer_questions();
    if (replay->first && VT_UNLIKELY(replay->first->awaited < replay->goal))
        ask(replay);
}

static void advance_all(void)
{
    for (int i = 0; i < checker_replay_count; i++) {
        if (checker_replays[i].first)
            advance(&checker_replays[i]);
    }
}

void checker_replay_pursue(struct checker_replay *replay, checker_mark goal)
{
    if (goal > replay->goal)
        replay->goal = goal & ~(checker_mark)CHECKER_MARK_BLOCKS;
    advance(replay);
}

void checker_replay_skip(struct checker_replay *replay)
{
    pass_first(replay);
    advance(replay);
}

void checker_replay_skip_all(struct checker_replay *replay)
{
    while (replay->first)
        pass_first(replay);
    advance(replay);
}

void checker_replay_exempt(const struct checker_dependency *send)
{
    vt_map_put_number(&exempt, exemption_of(checker_dependency_stack(send), send->is_optional), 1);
}

static void take_receipt(struct checker_partner *partner, struct checker_receipt receipt)
{
    struct checker_dependency *send = vt_map_remove(&partner->unreceived, receipt.number);
    if (!send) {
        if (receipt.number & EVENT_BIT)
            vt_map_put_number(&early_events, receipt.number, receipt.mark + 1);
        return;
    }
    send->needs = receipt.mark;
    send->has_asked = false;
    if (VT_UNLIKELY(send->is_in_cycle)) {
        checker_cycle_confirm(send);
        checker_potential_release(send);
    }
}

static void read_news(struct checker_partner *partner, const struct news *news, size_t size)
{
    learn(partner, news->reached);
    for (size_t i = 0; offsetof(struct news, receipts) + i * sizeof(struct checker_receipt) < size;
         i++)
        take_receipt(partner, news->receipts[i]);
    advance_all();
}

void checker_potential_read_news(int rank, const void *news, size_t size)
{
    if (size > 0)
        read_news(partner_of(rank), news, size);
}

static void on_notice(int source, const void *bytes, size_t size)
{
    const struct notice *notice = bytes;
    struct checker_partner *partner = partner_of(source);
    read_news(partner, &notice->news, size - offsetof(struct notice, news));
    if (notice->wanted_receipt != 0) {
        partner->wanted_receipt = notice->wanted_receipt;
        if (partner->receipt_count > 0)
            notify(partner, checker_replays, 0, 0);
    }
    if (notice->wanted_mark != 0) {
        (void)VT_ARRAY_PUSH(&questions, (struct question){partner, notice->wanted_mark});
        checker_replay_pursue(&checker_replays[checker_mark_thread(notice->wanted_mark)],
                              notice->wanted_mark);
    }
}

checker_mark checker_potential_mark(bool blocks)
{
    const struct checker_replay *replay = checker_replay_own();
    return replay ? replay->end + (blocks ? CHECKER_MARK_BLOCKS : 0) : 0;
}

static struct checker_dependency *new_dependency(enum checker_dependency_kind kind,
                                                 struct checker_envelope envelope)
{
    static unsigned operations;
    if (VT_UNLIKELY(++operations % OPERATIONS_PER_LOOK == 0))
        atomic_store_explicit(&checker_potential_is_due, true, memory_order_relaxed);
    struct checker_dependency *dependency = checker_pool_take(&pool, sizeof *dependency);
    dependency->partner = NULL;
    dependency->needs = CHECKER_MARK_UNKNOWN;
    dependency->envelope = envelope;
    dependency->references = 1;
    dependency->kind = kind;
    dependency->has_asked = dependency->is_in_cycle = false;
    return dependency;
}

struct checker_dependency *checker_potential_send(enum checker_dependency_kind kind, int rank,
                                                  uint64_t number, struct checker_envelope envelope,
                                                  int64_t bytes)
{
    if (!is_on)
        return NULL;
    struct checker_dependency *send = new_dependency(kind, envelope);
    send->partner = partner_of(rank);
    send->rank = rank;
    send->number = number;
    send->bytes = bytes;
    checker_insist_put(&send->partner->unreceived, number, send);
    if (VT_UNLIKELY(checker_job.threaded))
        checker_alternatives_use(envelope, true,
                                 checker_mark_thread(checker_potential_mark(false)));
    return send;
}

struct checker_dependency *checker_potential_receive(enum checker_dependency_kind kind,
                                                     struct checker_envelope asked, bool blocks)
{
    if (!is_on)
        return NULL;
    struct checker_dependency *receive = new_dependency(kind, asked);
    receive->begun = checker_potential_mark(blocks);
    receive->number = ++receives_begun;
    if (VT_UNLIKELY(kind == CHECKER_ON_MATCHED_MESSAGE))
        receive->receipt.mark = CHECKER_MARK_UNKNOWN;
    if (VT_UNLIKELY(asked.source == CHECKER_ANY))
        checker_alternatives_add_wildcard(receive);
    if (VT_UNLIKELY(checker_job.threaded))
        checker_alternatives_use(asked, false, checker_mark_thread(receive->begun));
    return receive;
}

static void add_receipt(struct checker_partner *partner, struct checker_receipt receipt)
{
    partner->receipts[partner->receipt_count++] = receipt;
    if (partner->receipt_count == MOST_RECEIPTS || receipt.number == partner->wanted_receipt)
        notify(partner, checker_replay_own(), 0, 0);
}

void checker_potential_announce(int rank, uint64_t key)
{
    if (is_on)
        add_receipt(partner_of(rank),
                    (struct checker_receipt){key | EVENT_BIT, checker_potential_mark(false)});
}

struct checker_dependency *checker_potential_expect(enum checker_dependency_kind kind, int rank,
                                                    uint64_t key, int tag)
{
    if (!is_on)
        return NULL;
    struct checker_dependency *event = new_dependency(kind, (struct checker_envelope){.tag = tag});
    event->partner = partner_of(rank);
    event->rank = rank;
    event->number = key | EVENT_BIT;
    event->bytes = INT64_MAX; /* the send that MPI has buffered is more likely an ordinary one */
    struct vt_map_entry *early = vt_map_find(&early_events, event->number);
    if (early) {
        event->needs = early->number - 1;
        vt_map_erase(&early_events, early);
    } else {
        checker_insist_put(&event->partner->unreceived, event->number, event);
    }
    return event;
}

/* The pairing and the start of the receive come in either order. */
static void add_receipt_if_known(struct checker_dependency *probe)
{
    if (!probe->partner || probe->receipt.mark == CHECKER_MARK_UNKNOWN)
        return;
    if (probe->needs == 0)
        probe->receipt.mark = 0;
    add_receipt(probe->partner, probe->receipt);
}

void checker_potential_accept(struct checker_dependency *probe)
{
    if (!probe)
        return;
    probe->receipt.mark = checker_potential_mark(false);
    add_receipt_if_known(probe);
}

void checker_potential_match(struct checker_dependency *receive, int rank, uint64_t number,
                             struct checker_envelope envelope, checker_mark mark)
{
    if (!receive)
        return;
    bool takes_it = receive->kind == CHECKER_ON_MESSAGE;
    receive->partner = partner_of(rank);
    receive->rank = rank;
    receive->source = envelope.source;
    receive->needs = takes_it ? mark : mark & ~(checker_mark)CHECKER_MARK_BLOCKS;
    if (takes_it) {
        checker_alternatives_received(envelope, receive->number);
        add_receipt(receive->partner,
                    (struct checker_receipt){number, mark == 0 ? 0 : receive->begun});
    } else if (receive->kind == CHECKER_ON_MATCHED_MESSAGE) {
        checker_alternatives_received(envelope, receive->number);
        receive->receipt.number = number;
        add_receipt_if_known(receive);
    }
    if (VT_UNLIKELY(receive->references > 1))
        advance_all();
}

void checker_potential_cancel(struct checker_dependency *receive)
{
    if (receive && receive->needs == CHECKER_MARK_UNKNOWN) {
        receive->needs = 0;
        advance_all();
    }
}

static void append(struct checker_replay *replay, struct checker_dependency *dependency,
                   const struct pmpi_call *call, const struct checker_origin *origin,
                   bool is_optional)
{
    dependency->has_request = call && origin;
    if (call)
        checker_origin_capture(&dependency->wait, call);
    if (origin && call)
        dependency->origin = *origin;
    else if (origin)
        dependency->wait = *origin;
    dependency->awaited = replay->end;
    dependency->is_optional = is_optional;
    dependency->references++;
    dependency->next = NULL;
    if (replay->first)
        replay->last->next = dependency;
    else
        replay->first = dependency;
    replay->last = dependency;
}

/* A send that is only tested can give no finding, but only a line in the summary. That is not worth
 * the cost of following all that one line makes. */
static VT_NOINLINE bool is_tested_too_often(const struct checker_stack *stack)
{
    static struct vt_map counts;
    uint64_t count = vt_map_get_number(&counts, (uintptr_t)stack);
    return count == MOST_TESTED || !vt_map_put_number(&counts, (uintptr_t)stack, count + 1);
}

void checker_potential_waited(struct checker_dependency *dependency, const struct pmpi_call *call,
                              const struct checker_origin *origin, bool is_optional)
{
    struct checker_replay *replay = dependency ? checker_replay_own() : NULL;
    if (!replay)
        return;
    if (is_optional && origin) {
        if (checker_dependency_is_buffering(dependency) && is_tested_too_often(origin->stack))
            return;
        call = NULL; /* no report will show it, and its stack has a cost */
    }
    bool is_alternative =
        replay->first && dependency->envelope.source == CHECKER_ANY; /* until passed */
    if (is_alternative || !checker_potential_is_met(dependency))
        append(replay, dependency, call, origin, is_optional);
    else if (!replay->first)
        can_pass(dependency);
    replay->end += CHECKER_MARK_STEP;
    if (VT_UNLIKELY(exempt.count > 0))
        advance(replay);
}

bool checker_potential_is_ahead(checker_mark own)
{
    const struct checker_replay *replay = &checker_replays[checker_mark_thread(own)];
    return !checker_mark_reaches(checker_replay_reached(replay), own);
}

checker_mark checker_potential_meet(checker_mark own, struct checker_entrance member,
                                    const struct pmpi_call *call,
                                    const struct checker_origin *origin, bool is_optional)
{
    struct checker_partner *partner = member.mark != 0 ? partner_of((int)member.rank) : NULL;
    struct checker_replay *replay = &checker_replays[checker_mark_thread(own)];
    if (!partner || has_reached(partner, member.mark) || own == 0)
        return own;
    struct checker_dependency *dependency =
        new_dependency(CHECKER_ON_MEMBER, (struct checker_envelope){0});
    dependency->partner = partner;
    dependency->rank = partner->rank;
    dependency->needs = member.mark;
    append(replay, dependency, call, origin, is_optional);
    checker_potential_release(dependency);
    return replay->end += CHECKER_MARK_STEP;
}

void checker_potential_release(struct checker_dependency *dependency)
{
    if (!dependency || --dependency->references > 0)
        return;
    if (dependency->needs == CHECKER_MARK_UNKNOWN &&
        (dependency->kind <= CHECKER_ON_RECEIVER || dependency->kind > CHECKER_ON_MEMBER))
        vt_map_remove(&dependency->partner->unreceived, dependency->number);
    if (VT_UNLIKELY(dependency->envelope.source == CHECKER_ANY))
        checker_alternatives_remove_wildcard(dependency);
    checker_pool_give(&pool, dependency);
}

void checker_replay_flush(void)
{
    for (size_t i = 0; i < partners.records.capacity; i++) {
        struct checker_partner *partner = partners.records.entries[i].pointer;
        if (partner)
            notify(partner, checker_replays, 0, 0);
    }
}

void checker_replay_visit_partners(void (*visit)(int rank, void *context), void *context)
{
    for (size_t i = 0; i < partners.records.capacity; i++) {
        const struct checker_partner *partner = partners.records.entries[i].pointer;
        if (partner)
            visit(partner->rank, context);
    }
}

void checker_replay_close(void)
{
    is_closed = true;
    advance_all();
}

void checker_replay_start(void)
{
    is_on = pthread_key_create(&thread_end, give_up_replay) == 0;
    for (checker_mark thread = 0; thread < CHECKER_MOST_REPLAYS; thread++)
        checker_replays[thread].end = CHECKER_MARK_STEP + 2 * thread;
    checker_replay_count = checker_job.threaded ? 0 : 1;
    checker_replays[0].is_taken = !checker_job.threaded;
    checker_control_listen(CHECKER_TOPIC_REPLAY, on_notice);
}
