#include "checker/checks/rma/window.h"
#include "checker/checks/rma/arrival.h"
#include "checker/facts/memory/device.h"

#include "checker/checks/memory/bounds.h"
#include "checker/checks/rma/local_access.h"
#include "checker/checks/rma/operations.h"
#include "checker/checks/rma/races.h"
#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
#include "checker/facts/memory/guard.h"
#include "checker/facts/order/clock.h"

static struct vt_map by_handle, by_identity;
static struct checker_interval *exposures;

struct checker_window *checker_window_of(MPI_Win handle)
{
    CHECKER_LOCK_BLOCK();
    return vt_map_get(&by_handle, PMPI_KEY(handle));
}

struct checker_window *checker_window_named(uint64_t identity)
{
    return vt_map_get(&by_identity, identity);
}

struct checker_peer *checker_window_peer(struct checker_window *window, int rank)
{
    struct checker_peer *peer = vt_map_get(&window->peers, (uint64_t)rank);
    if (VT_UNLIKELY(!peer)) {
        peer = checker_insist(sizeof *peer);
        *peer = (struct checker_peer){.rank = rank};
        checker_insist_put(&window->peers, (uint64_t)rank, peer);
    }
    return peer;
}

struct checker_peer *checker_window_next_peer(const struct checker_window *window, size_t *cursor)
{
    struct checker_peer *peer = NULL;
    while (!peer && *cursor < window->peers.capacity)
        peer = window->peers.entries[(*cursor)++].pointer;
    return peer;
}

enum checker_lock_kind checker_window_lock_on(const struct checker_window *window, int rank)
{
    const struct checker_peer *peer = vt_map_get(&window->peers, (uint64_t)rank);
    return peer && peer->lock ? peer->lock : window->all.lock;
}

bool checker_exposures_find(struct checker_span span,
                            bool (*visit)(struct checker_interval *exposure, void *context),
                            void *context)
{
    return checker_intervals_find(exposures, span.low, span.high, visit, context);
}

static bool is_any(struct checker_interval *exposure, void *context)
{
    (void)exposure, (void)context;
    return true;
}

static bool is_exposed(struct checker_span span)
{
    return checker_exposures_find(span, is_any, NULL);
}

/* What is written through one window would look like a store in the other. */
static bool meet_neighbour(struct checker_interval *interval, void *context)
{
    const struct checker_exposure *old = (struct checker_exposure *)interval;
    const struct checker_exposure *fresh = context;
    if (old->window == fresh->window)
        return interval->low == fresh->interval.low && interval->high == fresh->interval.high;
    checker_local_access_end(old->window);
    checker_local_access_end(fresh->window);
    return false;
}

void checker_window_attach(struct checker_window *window, struct checker_span span)
{
    struct checker_exposure fresh = {{.low = span.low, .high = span.high}, window, NULL};
    CHECKER_LOCK_BLOCK();
    if (span.low >= span.high || checker_exposures_find(span, meet_neighbour, &fresh))
        return;
    fresh.next = window->exposures;
    window->exposures = checker_insist(sizeof fresh);
    *window->exposures = fresh;
    checker_intervals_insert(&exposures, &window->exposures->interval);
}

static void read_memory(struct checker_window *window, const struct pmpi_call *call)
{
    bool has_base = PMPI_HAS(call->function, base);
    window->own.size = call->args.size;
    window->own.unit = call->args.disp_unit;
    const void *base = has_base ? call->args.base : *call->args.baseptr;
    window->base = (intptr_t)base;
    window->own.is_probed = !has_base && window->own.size > 0 && checker_arrivals_are_checked() &&
                            !checker_device_owns(window->base);
    if (!has_base || window->own.size == 0)
        return;
    struct checker_buffer memory = checker_buffer_of(base, window->own.size, MPI_BYTE, true);
    int64_t room = checker_memory_check_room(call, &memory);
    window->own.excess = room < window->own.size ? window->own.size - room : 0;
    if (checker_on(CHECK_MEMORY_OUT_OF_BOUNDS))
        checker_lifetime_take(&window->lifetime, call, window->base, window->own.size);
    const struct checker_shape *scalar =
        checker_on(CHECK_MEMORY_TYPE_MISMATCH) ? checker_declared_scalar(call, base) : NULL;
    window->own.scalar_kind = scalar ? scalar->kind : CHECKER_OPAQUE;
    window->own.scalar_size = scalar ? scalar->size : 0;
}

/* Also keeps the others from sending us anything before the window is known here. */
static void learn_targets(struct checker_window *window, MPI_Comm comm)
{
    enum {
        FIELDS = sizeof window->own / sizeof(int64_t)
    };
    int64_t own[FIELDS];
    int64_t bounds[2][FIELDS];
    memcpy(own, &window->own, sizeof own);
    for (int i = 0; i < FIELDS; i++) {
        bounds[0][i] = own[i];
        bounds[1][i] = -own[i];
    }
    PMPI_REAL(Allreduce)(MPI_IN_PLACE, bounds, 2 * FIELDS, MPI_INT64_T, MPI_MAX, comm);
    bool are_alike = true;
    for (int i = 0; i < FIELDS; i++)
        are_alike &= bounds[0][i] == -bounds[1][i];
    if (are_alike)
        return;
    window->targets = checker_insist((size_t)window->size * sizeof *window->targets);
    PMPI_REAL(Allgather)(own, FIELDS, MPI_INT64_T, window->targets, FIELDS, MPI_INT64_T, comm);
}

static struct checker_window *enter(const struct pmpi_call *call, struct checker_comm *comm)
{
    struct checker_window *window = checker_insist(sizeof *window);
    CHECKER_LOCK_BLOCK();
    *window = (struct checker_window){.handle = *call->args.newwin,
                                      .members = checker_comm_for_object(comm, "window"),
                                      .rank = comm->rank,
                                      .size = comm->size,
                                      .is_dynamic = !PMPI_HAS(call->function, size),
                                      .is_shared = call->function->does == PMPI_DOES_share_memory,
                                      .own.unit = 1,
                                      .all.rank = -1};
    checker_origin_capture(&window->made_at, call);
    if (!window->is_dynamic)
        read_memory(window, call);
    checker_insist_put(&by_handle, PMPI_KEY(window->handle), window);
    if (window->members) {
        window->log.identity = window->members->identity;
        checker_insist_put(&by_identity, window->log.identity, window);
        checker_window_races_begin(window);
    }
    if (window->is_shared)
        checker_clock_keep_blind(1);
    checker_clock_expose();
    checker_window_attach(
        window,
        (struct checker_span){window->base, window->base + window->own.size - window->own.excess});
    return window;
}

void checker_window_made(const struct pmpi_call *call)
{
    struct checker_comm *comm = checker_comm_of(call->args.comm);
    struct checker_window *window = comm ? enter(call, comm) : NULL;
    if (!window || !window->members)
        return;
    learn_targets(window, call->args.comm);
    if (checker_arrivals_are_checked() && PMPI_HAS(call->function, baseptr)) {
        checker_arrival_probe(window);
        PMPI_REAL(Barrier)(call->args.comm); /* all have taken their patterns away */
    }
}

/* MPI may give the handle to another thread, and free the memory, before it returns. */
void checker_window_retire(struct checker_window *window)
{
    vt_map_remove(&by_handle, PMPI_KEY(window->handle));
    checker_local_access_end(window);
}

static void drop_peer(struct checker_peer *peer)
{
    checker_sync_counter_close(&peer->holding);
    checker_sync_counter_close(&peer->posts.given);
    checker_sync_counter_close(&peer->completions.given);
    free(peer->posts.clock);
    free(peer->completions.clock);
    checker_text_free(&peer->unfinished);
    vt_map_clear(&peer->reached);
}

void checker_window_freed(struct checker_window *window, int code)
{
    if (code != MPI_SUCCESS) {
        checker_insist_put(&by_handle, PMPI_KEY(window->handle), window);
        return;
    }
    checker_log_close(&window->log);
    struct checker_peer *peer = NULL;
    for (size_t i = 0; (peer = checker_window_next_peer(window, &i)); free(peer)) {
        checker_operations_release(window, peer);
        drop_peer(peer);
    }
    drop_peer(&window->all);
    if (window->members) {
        vt_map_remove(&by_identity, window->log.identity);
        checker_comm_release(window->members);
    }
    for (struct checker_exposure *next = window->exposures, *gone = NULL; (gone = next);
         free(gone)) {
        next = gone->next;
        checker_intervals_remove(&exposures, &gone->interval);
    }
    if (window->is_shared)
        checker_clock_keep_blind(-1);
    checker_lifetime_end(&window->lifetime);
    vt_map_clear(&window->peers);
    free(window->targets);
    free(window);
}

void checker_windows_start(void)
{
    checker_guard_is_exposed = is_exposed;
}

void checker_windows_visit(void (*visit)(struct checker_window *window))
{
    for (size_t i = 0; i < by_handle.capacity; i++) {
        if (by_handle.entries[i].pointer)
            visit(by_handle.entries[i].pointer);
    }
}
