#include "pmpi/census.h"

#include "collector/counters/papi.h"
#include "collector/timesync.h"
#include "config/config.h"
#include "pmpi/clocks.h"
#include "pmpi/dispatch.h"
#include "pmpi/world.h"
#include "util/map.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdlib.h>
#include <unistd.h>

struct member {
    uint64_t clock, counter_faults;
    int pid;
    bool traces, threaded, may_wait;
    char host[HOST_NAME_MAX + 1], addresses[64];
    int next_on_node; /* filled in by rank 0; 0 for none */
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
    struct member self = {.clock = vt_timer_identity(),
                          .counter_faults = vt_papi_faults(),
                          .pid = getpid(),
                          .traces = pmpi_tracing,
                          .threaded = pmpi_world.threaded,
                          .may_wait = pmpi_clocks_may_wait};
    gethostname(self.host, sizeof self.host - 1);
    self.host[strcspn(self.host, "\"\r\n")] = '\0';
    list_addresses(self.addresses, sizeof self.addresses);
    return self;
}

/* The latest rank before `rank` that had this key, or -1. */
static int note_key(struct vt_map *latest, uint64_t key, int rank)
{
    int before = (int)vt_map_get_number(latest, key) - 1;
    vt_map_put_number(latest, key, (uint64_t)rank + 1);
    return before;
}

static void sort_members(struct member *members, struct pmpi_census *answers)
{
    const struct vt_config *config = vt_config();
    struct pmpi_census all = {.all_may_wait = true,
                              .synced_cluster = config->synced_cluster,
                              .sync_max_duration = config->sync_max_duration,
                              .sync_period = config->sync_period,
                              .sync_max_messages = config->sync_max_messages};
    struct vt_map hosts = {0};
    struct vt_map clocks = {0};
    struct vt_map faults = {0};
    for (int rank = 0; rank < pmpi_world.size; rank++) {
        const struct member *member = &members[rank];
        struct pmpi_census *answer = &answers[rank];
        int neighbour = note_key(&hosts, vt_hash_text(0, member->host), rank);
        if (neighbour >= 0)
            members[neighbour].next_on_node = rank;
        answer->node = neighbour >= 0 ? answers[neighbour].node : all.node_count++;
        answer->first_on_node = neighbour < 0;
        answer->first_on_clock = member->traces && note_key(&clocks, member->clock, rank) < 0;
        answer->first_with_counter_faults = note_key(&faults, member->counter_faults, rank) < 0;
        all.clock_count += answer->first_on_clock;
        all.any_threaded |= member->threaded;
        all.all_may_wait &= member->may_wait;
    }
    for (struct pmpi_census *answer = answers; answer < answers + pmpi_world.size; answer++) {
        all.node = answer->node;
        all.first_on_node = answer->first_on_node;
        all.first_on_clock = answer->first_on_clock;
        all.first_with_counter_faults = answer->first_with_counter_faults;
        *answer = all;
    }
    vt_map_clear(&hosts);
    vt_map_clear(&clocks);
    vt_map_clear(&faults);
}

static void list_members(const struct vt_trace_plan *plan, const struct member *members,
                         const struct pmpi_census *answers)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (out == NULL)
        return;
    fputs("# Each node, with the rank and the process id of all that run on it\n", out);
    for (int first = 0; first < pmpi_world.size; first++) {
        if (!answers[first].first_on_node)
            continue;
        fprintf(out, "INFO CLUSTERDEF %d %d:%d", answers[first].node, first, members[first].pid);
        for (int rank = first; (rank = members[rank].next_on_node) != 0;)
            fprintf(out, " %d:%d", rank, members[rank].pid);
        fputc('\n', out);
    }
    fputs("# Each rank, with its host, the host's addresses and its process id\n", out);
    for (int rank = 0; rank < pmpi_world.size; rank++)
        fprintf(out, "INFO PROCESS %d \"%s\" \"%s\" %d\n", rank, members[rank].host,
                members[rank].addresses, members[rank].pid);
    if (fclose(out) == 0)
        vt_plan_extend_protocol(plan, text);
    free(text);
}

struct pmpi_census pmpi_census_take(const struct vt_trace_plan *plan)
{
    struct pmpi_census own = pmpi_census_alone();
    if (plan->path[0] == '\0')
        return own;
    bool is_root = pmpi_world.rank == 0;
    struct member *members = is_root ? calloc((size_t)pmpi_world.size, sizeof *members) : NULL;
    struct pmpi_census *answers = is_root ? calloc((size_t)pmpi_world.size, sizeof own) : NULL;
    bool has_room = members != NULL && answers != NULL;
    int goes_ahead = has_room;
    PMPI_REAL(Bcast)(&goes_ahead, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (goes_ahead) {
        struct member self = describe_self();
        PMPI_REAL(Gather)
        (&self, sizeof self, MPI_BYTE, members, sizeof self, MPI_BYTE, 0, MPI_COMM_WORLD);
        if (has_room) {
            sort_members(members, answers);
            list_members(plan, members, answers);
        }
        PMPI_REAL(Scatter)
        (answers, sizeof own, MPI_BYTE, &own, sizeof own, MPI_BYTE, 0, MPI_COMM_WORLD);
    }
    free(members);
    free(answers);
    return own;
}

struct pmpi_census pmpi_census_alone(void)
{
    return (struct pmpi_census){.first_on_node = true,
                                .first_with_counter_faults = pmpi_world.rank == 0};
}
