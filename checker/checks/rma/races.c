#include "checker/checks/rma/races.h"

#include "checker/checks/p2p/p2p.h"
#include "checker/checks/rma/epochs.h"
#include "checker/checks/rma/local_access.h"
#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
#include "checker/engine/predefined.h"
#include "checker/engine/transport/control.h"
#include "checker/facts/memory/buffer.h"
#include "checker/facts/order/clock.h"
#include "pmpi/families.h"

#include <inttypes.h>
#include <stdio.h>

/* The first write of an origin in the epoch of a fence. */
struct notice {
    uint64_t window, fences;
    char call[CHECKER_ORIGIN_MAX_PACKED];
};

/* The record of a buffer in one window. */
struct checker_buffer_use {
    struct checker_buffer_use *next;
    uint64_t window;
    struct checker_text record;
};

static bool is_local(const struct checker_race_side *side)
{
    return side->access->kind >= CHECKER_BUFFER;
}

static bool is_touch(enum checker_window_access kind)
{
    return kind == CHECKER_TOUCH || kind == CHECKER_POLL;
}

static const char *why_atomics_conflict(const struct checker_race_side pair[2])
{
    const struct checker_access *one = pair[0].access;
    const struct checker_access *other = pair[1].access;
    if (one->element != other->element)
        return "Atomic operations exclude one another only if they have the same basic type.";
    if (pair[0].is_dense && pair[1].is_dense && (pair[0].first - pair[1].first) % one->element_size)
        return "Atomic operations exclude one another only if their elements coincide.";
    if (pair[0].rank != pair[1].rank && one->operation && other->operation &&
        one->operation != other->operation)
        return "Atomic operations of different kinds need not exclude one another.";
    return NULL;
}

/* Whether it races with the target's loads and stores alike. A program may poll for what an atomic
 * operation writes, but nobody polls in an epoch that the target itself ends. */
static bool excludes_touch(const struct checker_access *access)
{
    return access->kind == CHECKER_PUT ||
           (access->kind == CHECKER_ATOMIC && access->writes && access->lock == CHECKER_UNLOCKED);
}

/* A touch is known only to lie somewhere in its span. */
static bool surely_meets(const struct checker_race_side *touch,
                         const struct checker_race_side *other)
{
    return touch->span.high - touch->span.low == 1 ||
           (other->is_dense && other->span.low <= touch->span.low &&
            other->span.high >= touch->span.high);
}

static bool write_the_same(const struct checker_race_side pair[2])
{
    return pair[0].access->kind == CHECKER_PUT && pair[1].access->kind == CHECKER_PUT &&
           pair[0].access->contents != 0 && pair[0].access->contents == pair[1].access->contents &&
           pair[0].span.low == pair[1].span.low && pair[0].span.high == pair[1].span.high;
}

/* NULL if they do not conflict, else a remark, which may be empty. */
static const char *classify(const struct checker_window *window,
                            const struct checker_race_side pair[2])
{
    const struct checker_race_side *local = is_local(&pair[0]) ? &pair[0] : &pair[1];
    const struct checker_race_side *remote = &pair[local == &pair[0]];
    if (is_local(remote) || (local->access->kind == CHECKER_POLL && remote->access->lock) ||
        (is_touch(local->access->kind) &&
         (window->is_polled || !excludes_touch(remote->access) || !surely_meets(local, remote))))
        return NULL;
    if (is_local(local))
        return local->access->writes && remote->access->writes
                   ? ""
                   : "What is read may be old, new or a mix. Only a program that polls can mean "
                     "that.";
    if (local->access->kind == CHECKER_ATOMIC && remote->access->kind == CHECKER_ATOMIC)
        return why_atomics_conflict(pair);
    if (write_the_same(pair))
        return "In this run both write the same bytes.";
    return local->access->writes != remote->access->writes &&
                   (local->access->kind == CHECKER_ATOMIC || remote->access->kind == CHECKER_ATOMIC)
               ? "Only one of them is atomic, so what is read may be old, new or a mix."
               : "";
}

static void show(struct checker_report *report, const struct checker_race_side *side)
{
    static const char *const deeds[][2] = {
        [CHECKER_GET] = {"reads it"},
        [CHECKER_PUT] = {NULL, "writes it"},
        [CHECKER_ATOMIC] = {"reads it atomically", "updates it atomically"},
        [CHECKER_BUFFER] = {"has MPI read it", "has MPI write it"},
        [CHECKER_TOUCH] = {"loads or stores it"},
        [CHECKER_POLL] = {"loads or stores it"},
        [CHECKER_STORE] = {NULL, "changes it ahead of the call"},
        [CHECKER_SEEN_STORE] = {NULL, "changes it, and first loads or stores it"}};
    char words[96];
    snprintf(words, sizeof words, "Rank %d %s", side->rank,
             deeds[side->access->kind][side->access->writes]);
    checker_race_side_show(report, side, words);
}

static struct checker_report *check(const struct checker_log *log,
                                    const struct checker_race_side pair[2], int64_t place)
{
    const struct checker_window *window = (const struct checker_window *)log;
    const char *refusal = classify(window, pair);
    struct checker_report *report = refusal ? checker_report_new(CHECK_RMA_RACE) : NULL;
    if (!report)
        return NULL;
    checker_report_text(report,
                        window->is_dynamic
                            ? "No synchronisation orders two accesses to address 0x%" PRIx64
                              " of rank %d."
                            : "No synchronisation orders two accesses to byte %" PRId64
                              " of the window of rank %d.",
                        place, checker_job.rank);
    if (*refusal)
        checker_report_text(report, "%s", refusal);
    show(report, &pair[0]);
    show(report, &pair[1]);
    checker_report_origin(report, &window->made_at, "The window was made at:");
    return report;
}

/* Bytes that the access surely covers. */
static struct checker_span covered(struct checker_span span, int64_t first, bool is_dense)
{
    return is_dense ? span : (struct checker_span){first, first + 1};
}

static void aim_at_write(struct checker_log *log, const struct checker_race_side *side)
{
    if (excludes_touch(side->access))
        checker_local_access_watch((struct checker_window *)log,
                                   covered(side->span, side->first, side->is_dense));
}

void checker_window_races_begin(struct checker_window *window)
{
    if (!checker_on(CHECK_RMA_RACE))
        return;
    window->log.check = check;
    window->log.entered = aim_at_write;
    checker_log_open(&window->log);
    checker_local_access_begin(window);
}

static void describe_atomic(struct checker_access *access, const struct pmpi_call *call,
                            const struct checker_type *type)
{
    const struct checker_signature *basic = type->signature;
    while (basic->part_count > 0)
        basic = basic->parts[0].signature;
    access->element = basic->digest.hash;
    access->element_size = basic->bytes > 0 ? (uint16_t)basic->bytes : 1;
    const struct checker_predefined *operation =
        PMPI_HAS(call->function, op) && call->args.op != MPI_NO_OP && call->args.op != MPI_REPLACE
            ? checker_predefined_find(PMPI_IS_OP, PMPI_KEY(call->args.op))
            : NULL;
    access->operation = operation ? (uint16_t)(checker_predefined_number(operation) + 1) : 0;
}

static void hear_notice(int source, const void *bytes, size_t size)
{
    (void)source;
    const struct notice *notice = bytes;
    const struct checker_window *window = checker_window_named(notice->window);
    struct checker_origin origin;
    if (!window || window->fences != notice->fences ||
        !(window->fence_assertions & MPI_MODE_NOPUT) ||
        !checker_origin_unpack(&origin, notice->call, size - offsetof(struct notice, call)))
        return;
    struct checker_report *report = checker_report_new(CHECK_RMA_EPOCH);
    checker_report_text(report,
                        "Rank %d has asserted MPI_MODE_NOPUT, but its window is written to.",
                        checker_job.rank);
    checker_report_origin(report, &origin, "The write is at:");
    checker_report_origin(report, &window->fenced_at, "The assertion is at:");
    checker_report_on_unlock(report);
}

static void announce_write(const struct checker_window *window, struct checker_peer *peer,
                           const struct checker_origin *origin)
{
    if (peer->written_in == window->fences + 1)
        return;
    peer->written_in = window->fences + 1;
    struct notice notice;
    notice.window = window->log.identity;
    notice.fences = window->fences;
    size_t size = offsetof(struct notice, call) + checker_origin_pack(origin, notice.call);
    checker_control_send(checker_peer_world_rank(window, peer), CHECKER_TOPIC_WRITING, &notice,
                         size);
}

void checker_window_races_note(struct checker_window *window, struct checker_peer *peer,
                               const struct checker_remote_access *access)
{
    if (checker_clock_bytes == 0 || !window->members)
        return;
    enum checker_lock_kind lock = checker_window_lock_on(window, peer->rank);
    bool writes = access->target->written;
    if (writes && !access->is_fenced)
        checker_clock_release(checker_peer_world_rank(window, peer));
    struct checker_region region;
    bool is_known = checker_buffer_region(access->target, &region);
    if (!checker_on(CHECK_RMA_RACE) || access->target->count == 0)
        return;
    if (writes)
        checker_local_access_note_remote_write(window, peer->rank,
                                               is_known ? checker_region_span(&region)
                                                        : (struct checker_span){0, INT64_MAX});
    if (!is_known || !access->records)
        return;
    if (writes && access->is_fenced)
        announce_write(window, peer, access->origin);
    enum stf_rma_access operation = access->call->function->subtype;
    struct checker_access record = {.phase = window->fences,
                                    .contents = access->contents,
                                    .kind = operation == STF_GET   ? CHECKER_GET
                                            : operation == STF_PUT ? CHECKER_PUT
                                                                   : CHECKER_ATOMIC,
                                    .lock = (uint8_t)lock,
                                    .writes = writes,
                                    .ends_with_phase = access->is_fenced &&
                                                       !PMPI_HAS(access->call->function, request)};
    if (record.kind == CHECKER_ATOMIC)
        describe_atomic(&record, access->call, access->target->type);
    checker_access_note(access->records, &record, &region, access->origin, NULL);
    if (excludes_touch(&record))
        checker_local_access_guess(window, covered(checker_region_span(&region),
                                                   checker_region_first(&region),
                                                   checker_region_is_dense(&region)));
}

void checker_window_races_send(const struct checker_window *window, const struct checker_peer *peer,
                               struct checker_text *records)
{
    if (records->size > 0)
        checker_accesses_send(records, checker_peer_world_rank(window, peer), window->log.identity,
                              checker_clock_tick());
}

static void note_local(const struct checker_window *window, struct checker_access access,
                       const struct checker_region *region, const struct checker_origin *origin,
                       const struct checker_stack *stack, struct checker_text *records)
{
    /* Another thread may be in a fence. */
    access.phase = checker_job.threaded ? UINT64_MAX : window->fences;
    access.lock = (uint8_t)checker_window_lock_on(window, window->rank);
    checker_access_note(records, &access, region, origin, stack);
}

void checker_window_races_own(const struct checker_window *window, enum checker_window_access kind,
                              const struct checker_region *region,
                              const struct checker_stack *stack, struct checker_text *records)
{
    struct checker_access access = {.kind = (uint8_t)kind, .writes = !is_touch(kind)};
    note_local(window, access, region, NULL, stack, records);
}

struct use {
    struct checker_region region;
    bool writes;
    const struct checker_origin *origin;
    struct checker_buffer_use **list;
};

static bool use_exposure(struct checker_interval *exposure, void *context)
{
    const struct use *use = context;
    const struct checker_window *window = ((struct checker_exposure *)exposure)->window;
    if (!window->members)
        return false;
    struct checker_region region = use->region;
    region.base -= window->base;
    if (use->writes)
        checker_local_access_note_remote_write(window, window->rank, checker_region_span(&region));
    struct checker_access access = {.kind = CHECKER_BUFFER, .writes = use->writes};
    struct checker_buffer_use *added = checker_insist(sizeof *added);
    *added = (struct checker_buffer_use){.next = *use->list, .window = window->log.identity};
    note_local(window, access, &region, use->origin, NULL, &added->record);
    *use->list = added;
    return false;
}

void checker_window_races_use(const struct checker_buffer *buffer,
                              const struct checker_origin *origin, struct checker_buffer_use **uses)
{
    struct use use = {.writes = buffer->written, .origin = origin, .list = uses};
    if (checker_on(CHECK_RMA_RACE) && buffer->count > 0 &&
        checker_buffer_region(buffer, &use.region))
        checker_exposures_find(checker_region_span(&use.region), use_exposure, &use);
}

void checker_window_races_end_uses(struct checker_buffer_use **uses)
{
    for (struct checker_buffer_use *use = NULL; (use = *uses); free(use)) {
        *uses = use->next;
        checker_accesses_send(&use->record, checker_job.rank, use->window, checker_clock_tick());
    }
}

/* A send or a receive uses the first `count` items of its buffer. */
static void observe_transfer(const struct checker_buffer *buffer, int64_t count,
                             const struct checker_origin *origin)
{
    struct checker_buffer used = *buffer;
    struct checker_buffer_use *uses = NULL;
    if (count < used.count)
        used.count = count;
    checker_window_races_use(&used, origin, &uses);
    checker_window_races_end_uses(&uses);
}

void checker_window_races_start(void)
{
    if (!checker_on(CHECK_RMA_RACE))
        return;
    checker_transfer_observer = observe_transfer;
    checker_control_listen(CHECKER_TOPIC_WRITING, hear_notice);
    checker_local_access_start();
}
