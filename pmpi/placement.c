/* Each rank writes to the rank that its host name hashes to. That one passes the messages on to the
 * lowest rank of the host, which answers them. So no rank hears from more than a few nodes. */
#include "pmpi/placement.h"

#include "collector/core/files/protocol_file.h"
#include "collector/core/timesync.h"
#include "collector/sources/papi/papi.h"
#include "config/config.h"
#include "pmpi/clocks.h"
#include "pmpi/comms.h"
#include "pmpi/dispatch.h"
#include "pmpi/sparse_exchange.h"
#include "pmpi/world.h"
#include "util/map.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MOST_FAULT_REPORTS = 8
};

struct member {
    int to, rank, pid;
    uint64_t clock;
    bool traces;
    char host[HOST_NAME_MAX + 1], addresses[64];

    /* The answer. */
    int node;
    struct vt_node_position position;
};

static void list_addresses(char *text, size_t size)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return;
    for (const struct ifaddrs *entry = interfaces; entry != NULL; entry = entry->ifa_next) {
        char address[INET_ADDRSTRLEN];
        size_t used = strlen(text);
        if (entry->ifa_addr != NULL && entry->ifa_addr->sa_family == AF_INET &&
            !(entry->ifa_flags & IFF_LOOPBACK) && used + 1 + sizeof address <= size &&
            inet_ntop(AF_INET, &((struct sockaddr_in *)entry->ifa_addr)->sin_addr, address,
                      sizeof address) != NULL)
            snprintf(text + used, size - used, used ? ",%s" : "%s", address);
    }
    freeifaddrs(interfaces);
}

static struct member describe_self(void)
{
    struct member self = {.rank = pmpi_world.rank,
                          .pid = getpid(),
                          .clock = vt_timer_identity(),
                          .traces = pmpi_tracing};
    gethostname(self.host, sizeof self.host - 1);
    self.host[strcspn(self.host, "\"\r\n")] = '\0';
    list_addresses(self.addresses, sizeof self.addresses);
    return self;
}

static int by_host_and_rank(const void *left, const void *right)
{
    const struct member *a = left;
    const struct member *b = right;
    int order = strcmp(a->host, b->host);
    return order != 0 ? order : a->rank - b->rank;
}

static struct pmpi_messages pass_on(MPI_Comm comm, struct pmpi_messages outgoing)
{
    struct pmpi_messages received = pmpi_sparse_exchange(comm, outgoing, sizeof(struct member));
    if (received.count > 0)
        qsort(received.items, received.count, sizeof(struct member), by_host_and_rank);
    return received;
}

/* The lowest rank of each host gets all its members, in order. The others get none. */
static struct pmpi_messages gather_node(MPI_Comm comm)
{
    struct member self = describe_self();
    self.to = (int)((vt_hash_text(0, self.host) >> 32) % (uint64_t)pmpi_world.size);
    struct pmpi_messages hosts = pass_on(comm, (struct pmpi_messages){&self, 1});
    struct member *members = hosts.items;
    for (size_t i = 0; i < hosts.count; i++) {
        bool is_first = i == 0 || strcmp(members[i].host, members[i - 1].host) != 0;
        members[i].to = is_first ? members[i].rank : members[i - 1].to;
    }
    struct pmpi_messages node = pass_on(comm, hosts);
    free(hosts.items);
    return node;
}

static void answer_members(struct member *members, size_t count, int node)
{
    struct vt_map clocks = {0};
    for (struct member *member = members; member < members + count; member++) {
        const struct member *first = member->traces ? vt_map_get(&clocks, member->clock) : member;
        if (first == NULL) {
            first = member;
            vt_map_put(&clocks, member->clock, member);
        }
        member->to = member->rank;
        member->node = node;
        member->position =
            (struct vt_node_position){(int)(member - members), first->rank, first->pid};
    }
    vt_map_clear(&clocks);
}

static void list_members(const struct vt_trace_plan *plan, const struct member *members,
                         size_t count)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (out == NULL)
        return;
    fprintf(out, "INFO CLUSTERDEF %d", members->node);
    for (const struct member *member = members; member < members + count; member++)
        fprintf(out, " %d:%d", member->rank, member->pid);
    fputc('\n', out);
    for (const struct member *member = members; member < members + count; member++)
        fprintf(out, "INFO PROCESS %d \"%s\" \"%s\" %d\n", member->rank, member->host,
                member->addresses, member->pid);
    if (fclose(out) == 0)
        vt_protocol_extend(plan, text);
    free(text);
}

/* Each round elects the lowest rank whose faults nobody has been elected for. */
static bool is_first_with_counter_faults(MPI_Comm comm)
{
    uint64_t own = vt_papi_faults();
    bool is_waiting = own != 0;
    bool is_elected = false;
    for (int round = 0; round < MOST_FAULT_REPORTS; round++) {
        int first = is_waiting ? pmpi_world.rank : pmpi_world.size;
        PMPI_REAL(Allreduce)(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, comm);
        if (first == pmpi_world.size)
            break;
        uint64_t faults = own;
        PMPI_REAL(Bcast)(&faults, 1, MPI_UINT64_T, first, comm);
        is_elected |= first == pmpi_world.rank;
        is_waiting &= faults != own;
    }
    return is_elected;
}

static void count_all(struct pmpi_placement *placement)
{
    int sums[] = {placement->first_on_node, placement->first_on_clock, pmpi_world.threaded,
                  !pmpi_clocks_may_wait};
    PMPI_REAL(Allreduce)(MPI_IN_PLACE, sums, VT_COUNT_OF(sums), MPI_INT, MPI_SUM, placement->comm);
    placement->node_count = sums[0];
    placement->clock_count = sums[1];
    placement->any_threaded = sums[2] > 0;
    placement->all_may_wait = sums[3] == 0;
}

struct pmpi_placement pmpi_placement_exchange(const struct vt_trace_plan *plan)
{
    if (plan->path[0] == '\0')
        return pmpi_placement_alone();
    /* Others may wait for this rank before it has used the communicator. The trace must have it
     * among the members by then. */
    pmpi_comm_lookup(MPI_COMM_WORLD);
    const struct vt_config *config = vt_config();
    struct pmpi_placement placement = {.synced_cluster = config->synced_cluster,
                                       .sync_max_duration = config->sync_max_duration,
                                       .sync_period = config->sync_period,
                                       .sync_max_messages = config->sync_max_messages};
    PMPI_REAL(Bcast)(&placement, sizeof placement, MPI_BYTE, 0, MPI_COMM_WORLD);
    PMPI_REAL(Comm_dup)(MPI_COMM_WORLD, &placement.comm);

    struct pmpi_messages node = gather_node(placement.comm);
    int nodes_so_far = placement.first_on_node = node.count > 0;
    PMPI_REAL(Scan)(MPI_IN_PLACE, &nodes_so_far, 1, MPI_INT, MPI_SUM, placement.comm);
    if (placement.first_on_node) {
        answer_members(node.items, node.count, nodes_so_far - 1);
        list_members(plan, node.items, node.count);
    }
    struct pmpi_messages answer = pass_on(placement.comm, node);
    const struct member *self = answer.items;
    placement.node = self->node;
    placement.position = self->position;
    placement.first_on_clock = self->traces && self->position.first_rank == self->rank;
    free(answer.items);
    free(node.items);

    placement.first_with_counter_faults = is_first_with_counter_faults(placement.comm);
    count_all(&placement);
    return placement;
}

struct pmpi_placement pmpi_placement_alone(void)
{
    return (struct pmpi_placement){.comm = MPI_COMM_NULL,
                                   .position = {pmpi_world.rank, pmpi_world.rank, getpid()},
                                   .first_on_node = true,
                                   .first_with_counter_faults = pmpi_world.rank == 0};
}
