#include "pmpi/clocks.h"

#include "collector/core/timesync.h"
#include "pmpi/comms.h"
#include "pmpi/families.h"
#include "pmpi/tree.h"
#include "util/clock.h"

#include <errno.h>
#include <math.h>

enum {
    TAG_PING,
    TAG_LAST_PING,
    TAG_ANSWER,
    LOOKS_PER_PERIOD = 4,
    LONGEST_STRIDE = 256
};

bool pmpi_clocks_may_wait;

static struct pmpi_placement job;
static struct pmpi_tree leaders; /* valid while `is_leader` */
static bool is_leader;

static struct {
    pmpi_interceptor *next;
    int stride, countdown; /* in collectives */
    double last_look, last_sync;
} periodic;

static int64_t now_ns(void)
{
    return vt_clock_ns(CLOCK_MONOTONIC);
}

static bool ask(void *peer, bool is_last, int64_t *answer)
{
    int parent = *(const int *)peer;
    PMPI_REAL(Send)(NULL, 0, MPI_BYTE, parent, is_last ? TAG_LAST_PING : TAG_PING, job.comm);
    PMPI_REAL(Recv)(answer, 1, MPI_INT64_T, parent, TAG_ANSWER, job.comm, MPI_STATUS_IGNORE);
    return true;
}

static void answer(int child, int64_t offset)
{
    for (MPI_Status status = {.MPI_TAG = TAG_PING}; status.MPI_TAG == TAG_PING;) {
        if (PMPI_REAL(Recv)(NULL, 0, MPI_BYTE, child, MPI_ANY_TAG, job.comm, &status) !=
            MPI_SUCCESS)
            return;
        int64_t reference = now_ns() + offset;
        PMPI_REAL(Send)(&reference, 1, MPI_INT64_T, child, TAG_ANSWER, job.comm);
    }
}

/* A binomial tree: in each round, every leader that knows its offset teaches one that does not. */
static void measure_in_tree(void)
{
    double seconds = job.sync_max_duration / ceil(log2(job.clock_count));
    int64_t offset = 0;
    if (leaders.parent == MPI_PROC_NULL)
        vt_timesync_record(vt_clock_sample(), offset);
    else
        vt_timesync_measure(ask, &leaders.parent, job.sync_max_messages, seconds, &offset);
    for (int i = 0; i < leaders.child_count; i++)
        answer(leaders.children[i], offset);
}

static void measure_by_barrier(void)
{
    pmpi_tree_barrier(&leaders, false);
    int64_t own = now_ns();
    int64_t reference = own;
    pmpi_tree_broadcast(&leaders, &reference, sizeof reference);
    vt_timesync_record(vt_clock_sample(), reference - own);
}

static void synchronize(void)
{
    int saved_errno = errno;
    pmpi_tree_barrier(&leaders, true); /* ranks may arrive hours apart */
    if (job.sync_max_duration > 0 && job.sync_max_messages > 0)
        measure_in_tree();
    else
        measure_by_barrier();
    periodic.last_sync = vt_clock_seconds();
    errno = saved_errno;
}

static bool synchronize_on_request(void)
{
    if (pmpi_world.initialized && is_leader)
        synchronize();
    return pmpi_world.initialized;
}

/* MPI_COMM_NULL_COPY_FN is a symbol of the library in Open MPI, and we link with none. */
static int copy_nothing(MPI_Comm comm, int key, void *state, void *value, void *copy, int *flag)
{
    (void)comm, (void)key, (void)state, (void)value, (void)copy;
    *flag = 0;
    return MPI_SUCCESS;
}

/* The attributes of MPI_COMM_SELF are deleted in reverse order as MPI_Finalize begins. So this runs
 * after the program's own callbacks, for which another rank may be waiting. */
static int synchronize_at_end(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    if (is_leader && job.all_may_wait)
        synchronize();
    is_leader = false;
    PMPI_REAL(Comm_free)(&job.comm);
    return MPI_SUCCESS;
}

/* Whether all ranks make this call, in the same order among its like, and wait for each other in it
 * anyway. Threads may take different communicators in different orders. */
static bool is_meeting(const struct pmpi_call *call)
{
    const struct pmpi_function *function = call->function;
    if (function->family != PMPI_FAMILY_collective ||
        function->flags & (PMPI_NONBLOCKING | PMPI_PERSISTENT) ||
        (function->subtype != STF_BARRIER && function->subtype != STF_ALLREDUCE &&
         function->subtype != STF_ALLGATHER && function->subtype != STF_ALLTOALL))
        return false;
    if (call->args.comm == MPI_COMM_WORLD || job.any_threaded)
        return call->args.comm == MPI_COMM_WORLD;
    const struct pmpi_comm *comm = pmpi_comm_get(call->args.comm);
    return comm != NULL && comm->size == pmpi_world.size && comm->remote_size == 0 &&
           !comm->foreign;
}

/* Rank 0 says whether it is time, and after how many more meetings to ask again. */
static void consider_synchronizing(void)
{
    double now = vt_clock_seconds();
    double fitting =
        periodic.stride * job.sync_period / LOOKS_PER_PERIOD / fmax(now - periodic.last_look, 1e-9);
    struct {
        int is_due, stride;
    } order = {now - periodic.last_sync >= job.sync_period,
               (int)fmax(fmin(fitting, fmin(2 * periodic.stride, LONGEST_STRIDE)), 1)};
    pmpi_tree_broadcast(&leaders, &order, sizeof order);
    if (order.is_due)
        synchronize();
    periodic.countdown = periodic.stride = order.stride;
    periodic.last_look = vt_clock_seconds();
}

static int intercept(struct pmpi_call *call)
{
    int code = periodic.next ? periodic.next(call) : pmpi_forward(call);
    if (is_meeting(call) && is_leader && --periodic.countdown <= 0)
        consider_synchronizing();
    return code;
}

void pmpi_clocks_start(const struct pmpi_placement *placement)
{
    job = *placement;
    vt_timesync_provide(synchronize_on_request);
    if (job.clock_count < 2 || job.synced_cluster) {
        if (job.comm != MPI_COMM_NULL)
            PMPI_REAL(Comm_free)(&job.comm);
        return;
    }
    is_leader = job.first_on_clock;
    leaders = pmpi_tree_build(job.comm, is_leader);
    if (is_leader)
        synchronize();

    int key;
    PMPI_REAL(Comm_create_keyval)(copy_nothing, synchronize_at_end, &key, NULL);
    PMPI_REAL(Comm_set_attr)(MPI_COMM_SELF, key, NULL);
    PMPI_REAL(Comm_free_keyval)(&key);
    if (is_leader && job.sync_period > 0 && job.all_may_wait) {
        periodic.stride = 1;
        periodic.last_look = periodic.last_sync;
        periodic.next = pmpi_intercept;
        pmpi_intercept = intercept;
    }
}
