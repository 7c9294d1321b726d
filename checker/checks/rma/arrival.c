#include "checker/checks/rma/arrival.h"

#include "checker/checks/rma/races.h"
#include "checker/engine/cut_short.h"
#include "checker/engine/lock.h"
#include "checker/engine/transport/control.h"
#include "checker/facts/access/access.h"
#include "checker/facts/memory/checksum.h"
#include "checker/facts/memory/device.h"
#include "pmpi/families.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    PATTERN = 128,    /* bytes at the start of each member's memory */
    LEAST_MATCH = 4,  /* bytes of it from which to tell how far off they are */
    MOST_PROBED = 256 /* members, the nearest by rank */
};

static int64_t pattern_size(const struct checker_window *window, int rank)
{
    const struct checker_target *memory = window->targets ? &window->targets[rank] : &window->own;
    return memory->is_probed ? MIN(memory->size, PATTERN) : 0;
}

static void write_pattern(int rank, char *pattern, int64_t size)
{
    for (int64_t i = 0; i < size; i++)
        pattern[i] = (char)vt_hash_add((uint64_t)rank, (uint64_t)i);
}

static void compare_pattern(struct checker_window *window, int rank, const char *found)
{
    char pattern[PATTERN];
    int64_t size = pattern_size(window, rank);
    write_pattern(rank, pattern, size);
    if (memcmp(found, pattern, (size_t)size) == 0)
        return;
    CHECKER_LOCK_BLOCK();
    struct checker_peer *peer = checker_window_peer(window, rank);
    peer->is_misplaced = window->has_misplaced = true;
    for (int64_t shift = 1; shift + LEAST_MATCH <= size && peer->shift == 0; shift++) {
        if (memcmp(found + shift, pattern, (size_t)(size - shift)) == 0)
            peer->shift = -shift;
        else if (memcmp(found, pattern + shift, (size_t)(size - shift)) == 0)
            peer->shift = shift;
    }
}

/* It only reads, since a put that went astray could do harm. The two fences leave no epoch open. */
void checker_arrival_probe(struct checker_window *window)
{
    char saved[PATTERN];
    char *memory = checker_pointer(window->base);
    int64_t size = pattern_size(window, window->rank);
    int count = MIN(window->size, MOST_PROBED);
    int first = (window->rank - count / 2 + window->size) % window->size;
    char(*found)[PATTERN] = calloc((size_t)count, sizeof *found);
    if (!found || count < window->size)
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_MSG_CORRUPTED),
                          "a new window was tried out on only 256 of its members");
    if (size > 0)
        memcpy(saved, memory, (size_t)size);
    write_pattern(window->rank, memory, size);
    PMPI_REAL(Win_fence)(MPI_MODE_NOPRECEDE, window->handle);
    for (int i = 0; found && i < count; i++) {
        int rank = (first + i) % window->size;
        int bytes = (int)pattern_size(window, rank);
        if (bytes > 0)
            PMPI_REAL(Get)(found[i], bytes, MPI_BYTE, rank, 0, bytes, MPI_BYTE, window->handle);
    }
    bool is_read = PMPI_REAL(Win_fence)(MPI_MODE_NOSUCCEED, window->handle) == MPI_SUCCESS;
    if (size > 0)
        memcpy(memory, saved, (size_t)size);
    for (int i = 0; found && is_read && i < count; i++)
        compare_pattern(window, (first + i) % window->size, found[i]);
    free(found);
}

struct checker_report *checker_arrival_check_call(struct checker_window *window,
                                                  const struct pmpi_call *call)
{
    const struct checker_peer *peer = checker_window_peer(window, call->args.dest);
    if (!peer->is_misplaced)
        return NULL;
    struct checker_report *report = checker_report_new(CHECK_MSG_CORRUPTED);
    int rank = checker_peer_world_rank(window, peer);
    checker_report_text(report, call->function->subtype == STF_GET
                                    ? "The data of a get does not come from where it is asked for."
                                    : "One-sided data does not arrive where it is put.");
    if (peer->shift != 0)
        checker_report_text(report, "This MPI reaches rank %d's window %" PRId64 " bytes too %s.",
                            rank, imaxabs(peer->shift), peer->shift < 0 ? "early" : "late");
    else
        checker_report_text(report, "This MPI reaches other memory than the window of rank %d.",
                            rank);
    checker_report_text(report, "A trial read showed that when the window was new. The fault is "
                                "MPI's; try sizes that are multiples of 64, or MPI_Win_create.");
    checker_report_call(report, call, "Error occurred at:");
    checker_report_origin(report, &window->made_at, "The window was made at:");
    return report;
}

struct summing {
    struct checker_region region;
    uint64_t checksum;
};

static void sum(void *context)
{
    struct summing *summing = context;
    const struct checker_layout *layout = summing->region.layout;
    int64_t bytes = 0;
    for (size_t i = 0; i < layout->runs.count; i++)
        bytes += layout->runs.items[i].length * layout->runs.items[i].count;
    summing->checksum = checker_checksum(&summing->region, bytes * summing->region.count);
}

/* The target's own stores go unseen where others write, so this is a warning. */
static void check_put(struct checker_log *log, const struct checker_race_side *put,
                      const struct checker_region *region, const void *context)
{
    const struct checker_window *window = (const struct checker_window *)log;
    const struct pmpi_call *call = context;
    const struct checker_access *access = put->access;
    if (access->kind != CHECKER_PUT || access->contents == 0 || access->lock != CHECKER_UNLOCKED ||
        access->ends_with_phase != (call->function->subtype == STF_WIN_FENCE) ||
        access->phase != window->fences)
        return;
    struct summing summing = {{region->layout, window->base + region->base, region->count}, 0};
    void *fault = NULL;
    if (checker_device_owns_part(&summing.region) || !checker_access_try(sum, &summing, &fault) ||
        summing.checksum == access->contents)
        return;
    struct checker_report *report = checker_report_new(CHECK_MSG_CORRUPTED);
    checker_report_set_severity(report, CHECKER_WARNING);
    checker_report_text(report,
                        "At the end of its epoch, the data of a put is not where it was put, at "
                        "byte %" PRId64 " of the window of rank %d.\nEither it did not arrive "
                        "there, or something has overwritten it within the epoch.",
                        put->first, checker_job.rank);
    checker_race_side_show(report, put, "It was put");
    checker_report_call(report, call, "The epoch ends at:");
    checker_report_on_unlock(report);
}

/* Another thread may already know that the epoch is over. */
void checker_arrival_check_epoch(struct checker_window *window, const struct pmpi_call *call)
{
    if (checker_job.threaded) {
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_MSG_CORRUPTED),
                          "the data of puts is not compared under MPI_THREAD_MULTIPLE");
        return;
    }
    checker_control_poll();
    CHECKER_LOCK_BLOCK();
    checker_log_visit_lone_writes(&window->log, check_put, call);
}
