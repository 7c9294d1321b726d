#include "tests/checker/protocols/network.h"

#include "checker/engine/cut_short.h"
#include "checker/engine/handles/comm.h"
#include "checker/engine/pool.h"
#include "checker/engine/transport/link.h"

struct frame {
    int due;
    _Alignas(8) struct checker_frame_head head;
    char bytes[CHECKER_FRAME_BYTES];
};

struct network network;

static uint64_t drawn;
static checker_listener *listeners[CHECKER_TOPIC_COUNT];
static struct checker_link links[MOST_RANKS][MOST_RANKS];
static VT_ARRAY(struct frame *) queues[MOST_RANKS];
static int ranks_used;
static struct vt_map groups; /* by the address of a communicator, plus 1 for the remote group */

void network_start(int seed)
{
    for (int rank = 0; rank < ranks_used; rank++) {
        while (queues[rank].count > 0)
            free(queues[rank].items[--queues[rank].count]);
        memset(links[rank], 0, (size_t)ranks_used * sizeof **links);
    }
    network = (struct network){.seed = seed, .overtaken = network.overtaken};
    drawn = 0;
}

int network_draw(int least, int most)
{
    uint64_t value = vt_hash_add((uint64_t)network.seed << 32, drawn++);
    return least + (int)(value % (uint64_t)(most - least + 1));
}

void checker_control_listen(enum checker_topic topic, checker_listener *listener)
{
    listeners[topic] = listener;
}

void checker_control_send(int rank, enum checker_topic topic, const void *bytes, size_t size)
{
    EXPECT(rank >= 0 && rank < MOST_RANKS);
    while (ranks_used <= rank || ranks_used <= network.rank)
        ranks_used++;
    uint64_t way =
        vt_hash_add((uint64_t)network.seed, (uint64_t)network.rank << 32 | (uint64_t)rank);
    int longest = way % 3 == 0 ? network.longest_delay : network.longest_delay / 16;
    for (size_t sent = 0;; sent += CHECKER_FRAME_BYTES) {
        struct frame *frame = checker_insist(sizeof *frame);
        frame->due = network.now + network_draw(0, longest);
        frame->head =
            checker_link_next(&links[network.rank][rank], network.rank, topic, size - sent);
        if (size > 0)
            memcpy(frame->bytes, (const char *)bytes + sent, frame->head.size);
        EXPECT(VT_ARRAY_PUSH(&queues[rank], frame));
        network.in_flight++;
        if (!frame->head.more)
            return;
    }
}

static void deliver(const struct checker_frame_head *head, const void *bytes, size_t size)
{
    EXPECT((uintptr_t)bytes % 8 == 0);
    listeners[head->topic](head->source, bytes, size);
}

void network_poll(int rank)
{
    network.rank = rank;
    for (size_t i = 0; i < queues[rank].count;) {
        struct frame *frame = queues[rank].items[i];
        if (frame->due > network.now) {
            i++;
            continue;
        }
        queues[rank].items[i] = queues[rank].items[--queues[rank].count];
        struct checker_link *link = &links[rank][frame->head.source];
        network.in_flight--;
        network.overtaken += link->early.count > 0;
        checker_link_take(link, &frame->head, deliver);
        free(frame);
    }
}

void network_set_members(struct checker_comm *comm, const int *local, const int *remote)
{
    EXPECT(vt_map_put(&groups, (uintptr_t)comm, (void *)local));
    EXPECT(vt_map_put(&groups, (uintptr_t)comm + 1, (void *)remote));
}

int checker_comm_world_rank(const struct checker_comm *comm, int peer)
{
    EXPECT(peer >= 0 && peer < comm->peers);
    return ((const int *)vt_map_get(&groups, (uintptr_t)comm + 1))[peer];
}

int checker_comm_local_world_rank(const struct checker_comm *comm, int rank)
{
    EXPECT(rank >= 0 && rank < comm->size);
    return ((const int *)vt_map_get(&groups, (uintptr_t)comm))[rank];
}

void checker_await_memory(void)
{
    ck_abort_msg("out of memory");
}

void checker_cut_count(struct checker_cut *cut)
{
    ck_abort_msg("seed %d: cut short: %s", network.seed, cut->reason);
}
