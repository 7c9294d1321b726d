/* The ranks send one another notices of arrival, each with a key that names the call.
 *
 *   MPI_Comm_create_group   a barrier of the group
 *   MPI_Intercomm_create    each group has met already; the leaders exchange a notice; then a
 *                           barrier of each group
 *
 * Every rank sends all its notices, whether it waits for the others' or not. */
#include "checker/checks/collective/constructors.h"

#include "checker/checks/collective/collective.h"
#include "checker/checks/deadlock/watchdog.h"
#include "checker/checks/potential/potential.h"
#include "checker/engine/by_rank.h"
#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
#include "checker/engine/progress/wait.h"
#include "checker/engine/transport/control.h"
#include "pmpi/families.h"
#include "pmpi/world.h"
#include "util/array.h"

#include <stdio.h>

#define COUNTER_MARK UINT64_C(0x4152524956414c53)

struct notice {
    uint64_t key;
    checker_mark mark;
};

struct peer {
    struct checker_sync_counter sent; /* counts our notices to it */
    uint64_t heard;
    VT_ARRAY(struct notice) notices; /* that no call has taken yet, oldest first */
};

static struct checker_by_rank peers;
static struct vt_map unwanted; /* by source and key: how many notices nobody has waited for */

static uint64_t counter_for(int receiver)
{
    return vt_hash_add(COUNTER_MARK, (uint64_t)receiver);
}

static void set_up_peer(void *record, int rank)
{
    checker_sync_counter_open(&((struct peer *)record)->sent, counter_for(rank));
}

VT_INLINE struct peer *peer_of(int rank)
{
    return checker_by_rank_get(&peers, rank, sizeof(struct peer), set_up_peer);
}

static bool change_unwanted(int source, uint64_t key, int change)
{
    uint64_t account = vt_hash_add(key, (uint64_t)source);
    uint64_t count = vt_map_get_number(&unwanted, account);
    if (count == 0 && change < 0)
        return false;
    count += (uint64_t)change;
    if (count == 0)
        vt_map_remove(&unwanted, account);
    while (count != 0 && !vt_map_put_number(&unwanted, account, count))
        checker_await_memory();
    return true;
}

static void on_notice(int source, const void *bytes, size_t size)
{
    (void)size;
    const struct notice *notice = bytes;
    struct peer *peer = peer_of(source);
    peer->heard++;
    if (change_unwanted(source, notice->key, -1))
        return;
    while (!VT_ARRAY_PUSH(&peer->notices, *notice))
        checker_await_memory();
}

static struct notice *first_notice(const struct peer *peer, uint64_t key)
{
    for (size_t i = 0; i < peer->notices.count; i++) {
        if (peer->notices.items[i].key == key)
            return &peer->notices.items[i];
    }
    return NULL;
}

/* Returns its mark. One that has yet to come gives 0, and will be dropped. */
static checker_mark take_notice(int source, uint64_t key)
{
    struct peer *peer = peer_of(source);
    struct notice *notice = first_notice(peer, key);
    if (!notice) {
        change_unwanted(source, key, 1);
        return 0;
    }
    checker_mark mark = notice->mark;
    const struct notice *last = peer->notices.items + --peer->notices.count;
    memmove(notice, notice + 1, (size_t)(last - notice) * sizeof *notice);
    return mark;
}

struct waiting {
    struct checker_wait wait;
    int source;
    uint64_t key;
};

static bool has_arrived(struct checker_wait *wait)
{
    const struct waiting *self = (struct waiting *)wait;
    CHECKER_LOCK_BLOCK();
    return first_notice(peer_of(self->source), self->key) != NULL;
}

static void describe(struct checker_wait *wait, struct checker_snapshot *snapshot)
{
    int source = ((struct waiting *)wait)->source;
    struct checker_fact need = {.kind = CHECKER_NEED_ARRIVAL,
                                .rank = source,
                                .identity = counter_for(checker_job.rank),
                                .number = peer_of(source)->heard + 1};
    if (!has_arrived(wait))
        checker_snapshot_add(snapshot, need, NULL);
}

/* Both ranks are world ranks. */
static void exchange(const struct pmpi_call *call, uint64_t key, int target, int source,
                     bool may_wait)
{
    static const struct checker_wait_methods methods = {
        .done = has_arrived, .describe = describe, .only_checks = true};
    struct waiting self = {{&methods, call, CHECKER_ALL_OF}, source, key};
    {
        CHECKER_LOCK_BLOCK();
        peer_of(target)->sent.entered++;
        struct notice notice = {key, checker_potential_mark(false)};
        checker_control_send(target, CHECKER_TOPIC_ARRIVAL, &notice, sizeof notice);
        checker_activity++;
    }
    if (may_wait)
        checker_wait_run(&self.wait);
    CHECKER_LOCK_BLOCK();
    struct checker_entrance member = {take_notice(source, key), source};
    checker_potential_meet(checker_potential_mark(false), member, call, NULL, false);
}

struct members {
    int *ranks; /* in the world, or MPI_UNDEFINED */
    int size, self;
    uint64_t hash;
};

static struct members members_of(MPI_Group group)
{
    MPI_Group world = pmpi_world_group();
    struct members members = {0};
    members.ranks = checker_group_ranks(group, world, &members.size);
    members.hash = vt_hash_bytes(0, members.ranks, (size_t)members.size * sizeof *members.ranks);
    PMPI_REAL(Group_rank)(group, &members.self);
    PMPI_REAL(Group_free)(&world);
    return members;
}

/* Ranks that name different groups must not meet, as MPI could then hang where nobody sees it. */
static void barrier(const struct pmpi_call *call, MPI_Group group, uint64_t key, bool may_wait)
{
    struct members members = members_of(group);
    for (int64_t step = 1; step < members.size && members.self != MPI_UNDEFINED; step *= 2) {
        int target = members.ranks[(members.self + step) % members.size];
        int source = members.ranks[(members.self - step + members.size) % members.size];
        if (target != MPI_UNDEFINED && source != MPI_UNDEFINED)
            exchange(call, vt_hash_add(key, members.hash), target, source, may_wait);
    }
    free(members.ranks);
}

static void describe_group(const struct members *members, char *text, size_t size)
{
    enum {
        RESERVED = 32 /* for one more range */
    };
    size_t length = (size_t)snprintf(text, size, "The group %s",
                                     members->size == 0   ? "is empty"
                                     : members->size == 1 ? "holds rank"
                                                          : "holds ranks");
    int next = 0;
    while (next < members->size && length + RESERVED < size) {
        int first = members->ranks[next], last = first;
        const char *separator = next == 0 ? " " : ",";
        while (++next < members->size && members->ranks[next] == last + 1)
            last++;
        length += (size_t)snprintf(text + length, size - length, last > first ? "%s%d-%d" : "%s%d",
                                   separator, first, last);
    }
    if (next < members->size)
        snprintf(text + length, size - length, ",...");
}

/* Each member adds a term for itself, and takes away that of the next one. */
uint64_t checker_constructors_weigh_group(const struct checker_comm *comm, MPI_Group group,
                                          char *text, size_t size)
{
    struct members members = members_of(group);
    int next = checker_job.rank;
    if (comm->inter)
        next = checker_comm_local_world_rank(comm, (comm->rank + 1) % comm->size);
    else if (members.self != MPI_UNDEFINED)
        next = members.ranks[(members.self + 1) % members.size];
    describe_group(&members, text, size);
    free(members.ranks);
    return vt_hash_add(members.hash, (uint64_t)checker_job.rank) -
           vt_hash_add(members.hash, (uint64_t)next);
}

static const struct checker_comm *followed(MPI_Comm handle)
{
    const struct checker_comm *comm = checker_comm_of(handle);
    return comm && !comm->foreign ? comm : NULL;
}

static uint64_t key_of(const struct pmpi_call *call, const struct checker_comm *comm, int tag)
{
    return vt_hash_add(vt_hash_add(comm->identity, call->function->id), (uint64_t)tag);
}

static bool is_tag(int tag)
{
    return tag >= 0 && tag <= checker_job.tag_limit;
}

void checker_constructors_meet(const struct pmpi_call *call, bool may_wait)
{
    if (VT_LIKELY(!PMPI_HAS(call->function, peer_comm)) || !checker_on(CHECK_DEADLOCK_HARD))
        return;
    const struct checker_comm *local = checker_comm_of(call->args.comm);
    if (!local || local->inter)
        return;
    if (local->rank == call->args.local_leader && is_tag(call->args.sendtag)) {
        const struct checker_comm *bridge = followed(call->args.peer_comm);
        int other = bridge ? checker_comm_world_rank(bridge, call->args.remote_leader) : -1;
        if (other >= 0)
            exchange(call, key_of(call, bridge, call->args.sendtag), other, other, may_wait);
    }
    if (local->foreign)
        return;
    MPI_Group group;
    PMPI_REAL(Comm_group)(call->args.comm, &group);
    barrier(call, group, key_of(call, local, 0), may_wait);
    PMPI_REAL(Group_free)(&group);
}

static int create_group(struct pmpi_call *call)
{
    const struct checker_comm *parent = followed(call->args.comm);
    bool may_wait = parent && !checker_collective_follows_idup(parent);
    if (parent && !parent->inter && is_tag(call->args.sendtag))
        barrier(call, call->args.group, key_of(call, parent, call->args.sendtag), may_wait);
    return may_wait ? pmpi_forward(call) : checker_watchdog_forward(call);
}

static pmpi_interceptor *handler_for(const struct pmpi_function *function)
{
    if (function->family != PMPI_FAMILY_comm_create)
        return NULL;
    if (!PMPI_HAS(function, comm))
        return checker_watchdog_forward;
    return function->subtype == PMPI_COMM_GROUP && checker_on(CHECK_DEADLOCK_HARD) ? create_group
                                                                                   : NULL;
}

static void start(void)
{
    checker_control_listen(CHECKER_TOPIC_ARRIVAL, on_notice);
}

const struct checker_family checker_constructors_family = {.start = start,
                                                           .handler_for = handler_for};
