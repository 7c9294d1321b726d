#include "checker/p2p/buffered.h"

#include "checker/deadlock/wait.h"
#include "checker/errors.h"
#include "checker/lock.h"
#include "checker/p2p/holding.h"
#include "checker/pool.h"
#include "util/clock.h"

#include <inttypes.h>

#define RECEIPT_DELAY 0.25 /* seconds that the news of a receive may take */

enum {
    MOST_SHOWN = 3
};

struct entry {
    struct entry *newer;
    int rank, tag;
    uint64_t identity, number;
    int64_t space;
    bool received;
    struct checker_origin origin;
};

static struct {
    int64_t size; /* 0 if none is attached */
    int64_t used;
    bool warned;
    struct checker_origin origin;
} attached;

static struct entry *oldest, *newest;
static struct vt_map unreceived;

static uint64_t key_of(int rank, uint64_t number)
{
    return vt_hash_add((uint64_t)rank, number);
}

static void drop_oldest(void)
{
    struct entry *entry = oldest;
    oldest = entry->newer;
    attached.used -= entry->space;
    vt_map_remove(&unreceived, key_of(entry->rank, entry->number));
    free(entry);
}

static void on_receipt(int source, const void *bytes, size_t size)
{
    (void)size;
    struct entry *entry = vt_map_remove(&unreceived, key_of(source, *(const uint64_t *)bytes));
    if (entry)
        entry->received = true;
    while (oldest && oldest->received)
        drop_oldest();
}

void checker_buffered_start(void)
{
    checker_control_listen(CHECKER_TOPIC_RECEIPT, on_receipt);
}

static VT_COLD void report_shortage(const struct pmpi_call *call, int64_t space)
{
    struct checker_report *report = checker_report_new(CHECK_BUFFER_INSUFFICIENT);
    checker_report_text(report, "A buffered send needs %" PRId64 " bytes with MPI_BSEND_OVERHEAD.",
                        space);
    if (attached.size == 0)
        checker_report_text(report, "No buffer is attached.");
    else
        checker_report_text(report,
                            "The attached buffer has %" PRId64 ", of which earlier messages may "
                            "still take up %" PRId64 ".",
                            attached.size, attached.used);
    checker_report_call(report, call, "The send is at:");
    const struct entry *entry = oldest;
    for (int shown = 0; entry && shown < MOST_SHOWN; entry = entry->newer, shown++)
        checker_report_origin(
            report, &entry->origin, "%" PRId64 " bytes, %s, were taken at:", entry->space,
            entry->received ? "received but behind an older message" : "not known to be received");
    if (attached.size > 0)
        checker_report_origin(report, &attached.origin, "The buffer was attached at:");
    checker_report_on_unlock(report);
}

static bool has_room(int64_t space)
{
#ifdef MPI_BUFFER_AUTOMATIC /* since MPI 4.1, communicators and sessions can have buffers too */
    if (attached.size == 0)
        return true;
#endif
    if (attached.used + space <= attached.size || space > attached.size)
        return space <= attached.size;
    double deadline = vt_clock_seconds() + RECEIPT_DELAY;
    for (bool is_late = false; attached.used + space > attached.size && !is_late;) {
        is_late = vt_clock_seconds() > deadline;
        checker_matching_sweep();
        checker_control_poll();
    }
    return attached.used + space <= attached.size;
}

void checker_buffered_add(const struct checker_request *send, const struct pmpi_call *call,
                          int code)
{
    int64_t space = checker_buffer_bytes(&send->claim.buffer) + MPI_BSEND_OVERHEAD;
    /* The entry is listed first, or its own receipt could come too early. */
    struct entry *entry = send->comm && code == MPI_SUCCESS ? malloc(sizeof *entry) : NULL;
    if (entry) {
        *entry = (struct entry){.rank = send->world_peer,
                                .tag = send->tag,
                                .identity = send->comm->identity,
                                .number = send->number,
                                .origin = send->origin};
        checker_insist_put(&unreceived, key_of(entry->rank, entry->number), entry);
    }
    checker_control_poll();
    if (checker_on(CHECK_BUFFER_INSUFFICIENT) && !attached.warned &&
        (code == MPI_SUCCESS || checker_errors_are_fatal(call)) && !has_room(space)) {
        attached.warned = true;
        report_shortage(call, space);
    }
    if (!entry || (entry->received && !oldest)) {
        free(entry);
        return;
    }
    entry->space = space;
    attached.used += space;
    *(oldest ? &newest->newer : &oldest) = entry;
    newest = entry;
}

int checker_buffer_attach(struct pmpi_call *call)
{
    int code = pmpi_forward(call);
    CHECKER_LOCK_BLOCK();
    if (code != MPI_SUCCESS)
        return code;
    attached.size = pmpi_argument(call, 1).integer;
#ifdef MPI_BUFFER_AUTOMATIC
    if (pmpi_argument(call, 0).pointer == MPI_BUFFER_AUTOMATIC)
        attached.size = 0;
#endif
    attached.warned = false;
    checker_origin_capture(&attached.origin, call);
    return code;
}

/* MPI_Buffer_detach may wait until all messages are received, and does for long ones. A receiver
 * that is busy elsewhere sends no receipt, so after a while the waiting is left to MPI. */
struct detaching {
    struct checker_wait wait;
    double waited;
};

static bool is_long(const struct entry *entry)
{
    return entry->space - MPI_BSEND_OVERHEAD > CHECKER_LONGEST_HELD;
}

static bool is_drained(struct checker_wait *wait)
{
    CHECKER_LOCK_BLOCK();
    while (oldest &&
           (oldest->received || !(is_long(oldest) || checker_on(CHECK_DEADLOCK_POTENTIAL))))
        drop_oldest();
    return !oldest || ((struct detaching *)wait)->waited > CHECKER_PATIENCE;
}

static void describe(struct checker_wait *wait, struct checker_snapshot *snapshot)
{
    (void)wait;
    for (const struct entry *entry = oldest; entry && !checker_snapshot_is_full(snapshot);
         entry = entry->newer) {
        struct checker_fact need = {.kind = CHECKER_NEED_RECEIVER,
                                    .doubts = is_long(entry) ? 0 : CHECKER_DOUBT_BUFFERING,
                                    .rank = entry->rank,
                                    .tag = entry->tag,
                                    .identity = entry->identity,
                                    .number = entry->number};
        if (!entry->received)
            checker_snapshot_add(snapshot, need, &entry->origin);
    }
}

static void charge(struct checker_wait *wait, double seconds)
{
    ((struct detaching *)wait)->waited += seconds;
}

static bool release(struct checker_wait *wait, const struct checker_fact *need,
                    struct checker_report *report)
{
    (void)wait;
    if (!vt_map_find(&unreceived, key_of(need->rank, need->number)))
        return false;
    for (struct entry *entry = oldest; entry; entry = entry->newer)
        entry->received |= !is_long(entry);
    checker_report_on_unlock(report);
    return true;
}

int checker_buffer_detach(struct pmpi_call *call)
{
    static const struct checker_wait_methods methods = {is_drained, describe, charge, release};
    struct detaching self = {{&methods, call, CHECKER_ALL_OF}, 0};
    checker_wait_run(&self.wait);
    int code = pmpi_forward(call);
    CHECKER_LOCK_BLOCK();
    while (oldest)
        drop_oldest();
    attached.size = 0;
    attached.warned = false;
    checker_activity++;
    return code;
}
