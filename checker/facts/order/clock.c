/* A clock has a time for each rank, then the number of meetings of all ranks, then the number of
 * such meetings that will end blindness, and the same for the doubt that catching up leaves.
 *
 * In a job on one host a channel is a clock in shared memory. Otherwise to acquire is to go blind,
 * and a release to a rank's memory is a message to that rank. */
#include "checker/facts/order/clock.h"

#include "checker/engine/checks.h"
#include "checker/engine/handles/comm.h"
#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
#include "checker/engine/transport/control.h"
#include "checker/engine/transport/host.h"
#include "checker/facts/order/logical_time.h"
#include "pmpi/families.h"
#include "pmpi/world.h"

#include <stdatomic.h>

enum {
    LOCK_CHANNELS = 63, /* negative, and fewer than those of memory */
    MEMORY_CHANNELS = 64,
    CACHE_LINE = 64
};

#define MEETINGS (checker_job.size)
#define BLIND_UNTIL (checker_job.size + 1)
#define CAUGHT_UP_UNTIL (checker_job.size + 2)
#define LENGTH (checker_job.size + 3)

size_t checker_clock_bytes;

static uint64_t *own;
static _Atomic uint64_t *channels;
static struct {
    _Alignas(CACHE_LINE) _Atomic uint64_t time;
} * present; /* for each rank, in shared memory; or NULL */
static int blind_reasons;
static bool is_exposed;

static _Atomic uint64_t *channel_at(int channel)
{
    return channels + (size_t)(channel % MEMORY_CHANNELS + LOCK_CHANNELS) * (size_t)LENGTH;
}

static void go_blind(void)
{
    if (own && !checker_clock_is_blind(own))
        own[BLIND_UNTIL] = own[MEETINGS] + 1;
}

const uint64_t *checker_clock_now(void)
{
    if (is_exposed && channels)
        checker_clock_acquire(checker_job.rank);
    else if (is_exposed)
        checker_control_poll();
    if (blind_reasons > 0 || pmpi_world.sessions > 0)
        go_blind();
    return own;
}

uint64_t checker_clock_tick(void)
{
    uint64_t time = ++own[checker_job.rank];
    if (present)
        atomic_store_explicit(&present[checker_job.rank].time, time, memory_order_release);
    return time;
}

bool checker_clock_is_blind(const uint64_t *clock)
{
    return clock[BLIND_UNTIL] > clock[MEETINGS];
}

bool checker_clock_may_know_of_matches(const uint64_t *clock)
{
    return checker_clock_is_blind(clock) || clock[CAUGHT_UP_UNTIL] > clock[MEETINGS];
}

void checker_clock_merge(uint64_t *clock, const uint64_t *other)
{
    for (int i = 0; i < LENGTH; i++)
        clock[i] = other[i] > clock[i] ? other[i] : clock[i];
}

void checker_clock_learn(const uint64_t *other)
{
    if (own)
        checker_clock_merge(own, other);
}

void checker_clock_blind(void)
{
    go_blind();
    checker_time_doubt();
}

void checker_clock_catch_up(void)
{
    if (!present || !checker_job.threaded) {
        checker_clock_blind();
        return;
    }
    for (int rank = 0; rank < checker_job.size; rank++)
        own[rank] = present[rank].time;
    own[CAUGHT_UP_UNTIL] = own[MEETINGS] + 1;
    checker_time_doubt();
}

void checker_clock_keep_blind(int change)
{
    blind_reasons += change;
    checker_clock_blind();
}

/* Another thread may have heard of something since the others entered the meeting. */
void checker_clock_met_all(void)
{
    if (own && !checker_job.threaded)
        own[MEETINGS]++;
}

int checker_clock_lock_channel(uint64_t number)
{
    return -1 - (int)(number % LOCK_CHANNELS);
}

void checker_clock_release(int channel)
{
    if (!own)
        return;
    const uint64_t *clock = checker_clock_now();
    if (!channels && channel >= 0)
        checker_control_send(channel, CHECKER_TOPIC_CLOCK, clock, checker_clock_bytes);
    for (int i = 0; channels && i < LENGTH; i++) {
        _Atomic uint64_t *time = channel_at(channel) + i;
        for (uint64_t seen = *time;
             seen < clock[i] && !atomic_compare_exchange_weak(time, &seen, clock[i]);)
            continue;
    }
}

void checker_clock_acquire(int channel)
{
    if (!channels)
        checker_clock_blind();
    for (int i = 0; channels && i < LENGTH; i++) {
        uint64_t time = channel_at(channel)[i];
        own[i] = time > own[i] ? time : own[i];
    }
}

void checker_clock_expose(void)
{
    is_exposed = true;
}

static void hear_clock(int source, const void *bytes, size_t size)
{
    (void)source, (void)size;
    checker_clock_learn(bytes);
}

static void start(void)
{
    if (!checker_needs(NEED_CLOCKS))
        return;
    checker_clock_bytes = (size_t)LENGTH * sizeof *own;
    own = memset(checker_insist(checker_clock_bytes), 0, checker_clock_bytes);
    if (checker_host.size == checker_job.size) {
        channels = checker_host_share((LOCK_CHANNELS + MEMORY_CHANNELS) * checker_clock_bytes);
        present = checker_host_share((size_t)checker_job.size * sizeof *present);
    }
    checker_control_listen(CHECKER_TOPIC_CLOCK, hear_clock);
    MPI_Comm parent = MPI_COMM_NULL;
    PMPI_REAL(Comm_get_parent)(&parent);
    if (parent != MPI_COMM_NULL || checker_control_comm() == MPI_COMM_NULL)
        checker_clock_keep_blind(1);
}

static bool watches(const struct pmpi_function *function)
{
    return own && (function->family == PMPI_FAMILY_comm_create ||
                   (function->flags & (PMPI_SHARED_POINTER | PMPI_COLLECTIVE |
                                       PMPI_COLLECTIVE_IO)) == PMPI_SHARED_POINTER ||
                   function->does == PMPI_DOES_look_up_name);
}

static void after(struct pmpi_call *call, int code)
{
    bool constructs = call->function->family == PMPI_FAMILY_comm_create;
    const struct checker_comm *made =
        constructs && code == MPI_SUCCESS ? checker_comm_of(*call->args.newcomm) : NULL;
    CHECKER_LOCK_BLOCK();
    if (made && made->foreign)
        checker_clock_keep_blind(1);
    else if (!constructs || call->function->subtype >= PMPI_COMM_GROUP)
        checker_clock_catch_up();
}

const struct checker_family checker_order_family = {
    .start = start, .watches = watches, .after = after};
