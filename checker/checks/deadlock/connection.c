#include "checker/checks/deadlock/connection.h"

#include "checker/checks/deadlock/handshake.h"
#include "checker/engine/lock.h"
#include "checker/engine/other_jobs.h"
#include "checker/engine/pool.h"
#include "checker/engine/progress/wait.h"
#include "checker/engine/transport/control.h"
#include "pmpi/families.h"
#include "pmpi/spawn.h"
#include "util/clock.h"

#include <inttypes.h>
#include <stdio.h>

#define PARENT_VARIABLE "VERITRACE_PARENT"

enum stage {
    IN_USE,
    AWAITING_OTHERS, /* this rank is done with it, and follows its communicators until all are */
    DETACHING,
    CLOSED
};

/* It is never freed, since communicators and their requests point to `is_open`, and waits to
 * `members`. */
struct connection {
    struct connection *next;
    struct checker_comm members; /* its handle is the private communicator */
    MPI_Group group;
    struct checker_endpoint *endpoint;
    struct checker_sync_counter closing;
    MPI_Request all_are_done;
    enum stage stage;
    int whole_comms; /* the program's, that hold all members */
    _Atomic bool is_open;
};

/* One of the program's communicators. */
struct checker_connected {
    struct connection *connection;
    struct checker_sync_counter counter;
    bool is_whole, last_was_idup;
};

static struct connection *connections; /* oldest first */
static struct vt_map ports;            /* servers, by the hash of the name */

static bool is_willing(void)
{
    return checker_job.phase == CHECKER_RUNNING && checker_on(CHECK_DEADLOCK_HARD) &&
           checker_needs(NEED_AGREEMENT) && !checker_job.unchecked &&
           checker_control_comm() != MPI_COMM_NULL;
}

/* Writes the numbers of a group's members, and frees the group. */
static void number_members(int *numbers, MPI_Group group, const struct connection *connection,
                           uint64_t *identity)
{
    int size = 0;
    int *places = checker_group_ranks(group, connection->group, &size);
    for (int i = 0; i < size; i++)
        numbers[i] = connection->members.ranks[places[i]];
    *identity += vt_hash_add(0, (uint64_t)places[0]);
    free(places);
    PMPI_REAL(Group_free)(&group);
}

/* `twin` is NULL, or has the same members. MPI_Comm_idup gives a handle that cannot be asked. */
static void follow(struct checker_comm *comm, struct connection *connection, uint64_t identity,
                   const struct checker_comm *twin)
{
    CHECKER_LOCK_BLOCK();
    int count = comm->peers + (comm->inter ? comm->size : 0);
    struct checker_connected *self = comm->connected = checker_insist(sizeof *self);
    *self = (struct checker_connected){connection, .is_whole = count == connection->members.size};
    connection->whole_comms += self->is_whole;
    if (!connection->is_open)
        return;
    int *ranks = checker_insist((size_t)count * sizeof *ranks);
    MPI_Group group;
    if (twin) {
        memcpy(ranks, twin->ranks, (size_t)count * sizeof *ranks);
    } else {
        PMPI_REAL(Comm_group)(comm->handle, &group);
        number_members(ranks + count - comm->size, group, connection, &identity);
    }
    if (!twin && comm->inter) {
        PMPI_REAL(Comm_remote_group)(comm->handle, &group);
        number_members(ranks, group, connection, &identity);
    }
    comm->ranks = ranks;
    comm->identity = identity;
    comm->is_connected = &connection->is_open;
    checker_sync_counter_open(&self->counter, identity);
}

static bool is_complete(void *request)
{
    int done = 0;
    return PMPI_REAL(Test)(request, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS || done;
}

static void begin_closing(struct connection *self)
{
    CHECKER_LOCK_BLOCK();
    if (self->stage != IN_USE)
        return;
    self->stage = AWAITING_OTHERS;
    self->closing.entered++;
    PMPI_REAL(Ibarrier)(self->members.handle, &self->all_are_done);
}

/* Takes the steps of closing that need no wait. */
static bool is_closed(void *connection)
{
    struct connection *self = connection;
    CHECKER_LOCK_BLOCK();
    if (self->stage == AWAITING_OTHERS && is_complete(&self->all_are_done)) {
        self->stage = DETACHING;
        self->is_open = false;
    }
    if (self->stage != DETACHING || !checker_control_detach(self->endpoint))
        return self->stage == CLOSED;
    self->stage = CLOSED;
    struct connection **link = &connections;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    checker_sync_counter_close(&self->closing);
    PMPI_REAL(Group_free)(&self->group);
    /* Open MPI 4 hangs in MPI_Comm_disconnect of a merged communicator. */
    PMPI_REAL(Comm_free)(&self->members.handle);
    return true;
}

static void go_on_closing(void)
{
    CHECKER_LOCK_BLOCK();
    for (struct connection *each = connections; each; each = each->next)
        is_closed(each);
}

/* Collective over `inter`. */
static void open_connection(MPI_Comm inter, bool is_server)
{
    static _Atomic uint64_t opened;
    struct member {
        uint64_t job, identity;
        int rank, size;
    } own = {checker_job.number,
             vt_hash_add(checker_job.number + (uint64_t)checker_job.rank, ++opened),
             checker_job.rank, checker_job.size};
    struct connection *self = memset(checker_insist(sizeof *self), 0, sizeof *self);
    struct checker_comm *members = &self->members;
    PMPI_REAL(Intercomm_merge)(inter, !is_server, &members->handle);
    PMPI_REAL(Comm_set_errhandler)(members->handle, MPI_ERRORS_RETURN);
    PMPI_REAL(Comm_group)(members->handle, &self->group);
    PMPI_REAL(Comm_size)(members->handle, &members->size);
    members->peers = members->size;
    struct member *all = checker_insist((size_t)members->size * sizeof *all);
    PMPI_REAL(Allgather)(&own, sizeof own, MPI_BYTE, all, sizeof own, MPI_BYTE, members->handle);

    CHECKER_LOCK_BLOCK();
    static bool polls;
    if (!polls)
        checker_progress_add_poll(go_on_closing);
    polls = true;
    members->ranks = checker_insist((size_t)members->size * sizeof *members->ranks);
    for (int i = 0; i < members->size; i++)
        members->ranks[i] = checker_job_first_rank(all[i].job, all[i].size) + all[i].rank;
    self->endpoint = checker_control_attach(members->handle, members->ranks, members->size);
    self->is_open = true;
    checker_sync_counter_open(&self->closing, all->identity);
    follow(checker_comm_add(inter, true), self, ~all->identity, NULL);
    free(all);
    struct connection **end = &connections;
    while (*end)
        end = &(*end)->next;
    *end = self;
}

/* One rank of `local` may have agreed with the other job. */
static void open_if_agreed(MPI_Comm local, MPI_Comm inter, int has_agreed, bool is_server)
{
    PMPI_REAL(Allreduce)(MPI_IN_PLACE, &has_agreed, 1, MPI_INT, MPI_LOR, local);
    if (has_agreed)
        open_connection(inter, is_server);
}

/* Waits for the other members. Returns the `operation` of one that differs, or else its own. On an
 * intercommunicator it hears only of the remote group. */
static int meet(const struct pmpi_call *call, struct checker_comm *comm, int needs, int operation)
{
    struct checker_sync_counter *counter = &comm->connected->counter;
    MPI_Request request = MPI_REQUEST_NULL;
    struct checker_meeting meeting = {comm, counter->identity, ++counter->entered, needs};
    int own[] = {operation, -operation}, most[] = {operation, -operation};
    PMPI_REAL(Iallreduce)(own, most, 2, MPI_INT, MPI_MAX, comm->handle, &request);
    checker_progress_wait(call, &meeting, is_complete, &request);
    PMPI_REAL(Wait)(&request, MPI_STATUS_IGNORE); /* checking may have stopped */
    return most[0] != operation ? most[0] : -most[1];
}

static void await_closing(struct connection *self, const struct pmpi_call *call, int needs)
{
    struct checker_meeting meeting = {&self->members, self->closing.identity, 1, needs};
    checker_progress_wait(call, &meeting, is_closed, self);
    while (!is_closed(self)) /* checking may have stopped */
        go_on_closing();
}

static struct connection *first_closing(void)
{
    CHECKER_LOCK_BLOCK();
    struct connection *each = connections;
    while (each && each->stage == IN_USE)
        each = each->next;
    return each;
}

static void await_all_closing(const struct pmpi_call *call, int needs)
{
    for (struct connection *each = NULL; (each = first_closing());)
        await_closing(each, call, needs);
}

/* The other job may be about to end, and should not have to wait for this rank's later calls. But
 * it may as well keep its communicator, and then the next wait will be shorter. */
static void await_closing_briefly(struct connection *self)
{
    static _Atomic double patience = 1.0; /* seconds */
    double deadline = vt_clock_seconds() + patience;
    while (!is_closed(self) && vt_clock_seconds() < deadline)
        checker_control_poll();
    if (!is_closed(self))
        patience = patience / 2;
}

void checker_connections_finish(const struct pmpi_call *call)
{
    for (struct connection *each = connections; each; each = each->next)
        begin_closing(each);
    await_all_closing(call, CHECKER_NEEDS_ALL);
}

/* Only tells a real deadlock from a potential one. */
static int whom_it_needs(const struct checker_comm *comm, const struct pmpi_call *call)
{
    const struct pmpi_function *function = call->function;
    int all = comm->inter ? checker_comm_world_rank(comm, 0) : CHECKER_NEEDS_ALL;
    enum stf_pattern pattern = function->subtype;
    if (function->family != PMPI_FAMILY_collective || pattern == STF_BARRIER)
        return function->flags & PMPI_PERSISTENT ? CHECKER_NEEDS_NOBODY : all;
    if (function->flags & PMPI_PERSISTENT || !PMPI_HAS(function, recvcount) ||
        call->args.recvcount <= 0 || pattern >= STF_SCAN)
        return CHECKER_NEEDS_NOBODY;
    if (!PMPI_HAS(function, root))
        return all;
    bool is_root = call->args.root == (comm->inter ? MPI_ROOT : comm->rank);
    if (pattern == STF_GATHER || pattern == STF_REDUCE)
        return is_root ? all : CHECKER_NEEDS_NOBODY;
    int root = checker_comm_world_rank(comm, call->args.root);
    return is_root || root < 0 ? CHECKER_NEEDS_NOBODY : root;
}

/* The jobs have no way to skip the call together, so the report is fatal. */
static void compare_operations(const struct pmpi_call *call, struct checker_comm *comm)
{
    int own = call->function->base;
    int other = meet(call, comm, whom_it_needs(comm, call), own);
    if (other == own || checker_job.unchecked)
        return;
    struct checker_report *report = checker_report_new(CHECK_COLLECTIVE_OPERATION);
    checker_report_set_severity(report, CHECKER_FATAL);
    checker_report_text(
        report, "The ranks of %s, which connects jobs, call different collective operations.",
        checker_comm_name(comm));
    checker_report_call(report, call,
                        "Another rank calls %s, and this one:", pmpi_functions[other]->name);
    checker_report_emit(report);
}

/* To wait between MPI_Comm_idup and the next constructor can hang Open MPI. */
static void meet_before(const struct pmpi_call *call, struct checker_comm *comm)
{
    struct checker_connected *self = comm->connected;
    bool constructs = call->function->family == PMPI_FAMILY_comm_create;
    bool blocks =
        (call->function->flags & (PMPI_NONBLOCKING | PMPI_PERSISTENT)) != PMPI_NONBLOCKING;
    if (blocks && !(constructs && self->last_was_idup))
        compare_operations(call, comm);
    self->last_was_idup = constructs && !blocks;
}

/* Returns how many whole communicators are left. */
static int count_down(struct connection *connection)
{
    CHECKER_LOCK_BLOCK();
    return --connection->whole_comms;
}

/* Collective. On an intercommunicator the second round tells each group of itself. */
static bool does_any_keep(const struct checker_comm *comm, int kept)
{
    for (int round = 0; round <= comm->inter; round++) {
        int most = 0;
        PMPI_REAL(Allreduce)(&kept, &most, 1, MPI_INT, MPI_MAX, comm->handle);
        kept = most > kept ? most : kept;
    }
    return kept > 0;
}

/* MPIs let MPI_Comm_free return at once, and programs often make that call in one job only. */
static int free_comm(struct pmpi_call *call, pmpi_interceptor *run)
{
    struct checker_comm *comm = call->args.newcomm ? checker_comm_of(*call->args.newcomm) : NULL;
    struct checker_connected *self = comm ? comm->connected : NULL;
    if (!self)
        return run(call);
    bool disconnects = call->function->does == PMPI_DOES_disconnect;
    if (disconnects)
        meet_before(call, comm);
    int kept = self->is_whole ? count_down(self->connection) : 1;
    bool all_close = disconnects && self->is_whole && !does_any_keep(comm, kept);
    comm->connected = NULL;
    checker_sync_counter_close(&self->counter);
    int code = run(call);
    if (kept == 0)
        begin_closing(self->connection);
    if (all_close)
        await_closing(self->connection, call, CHECKER_NEEDS_NOBODY);
    else if (kept == 0)
        await_closing_briefly(self->connection);
    free(self);
    return code;
}

static int use_port(struct pmpi_call *call, pmpi_interceptor *run)
{
    int code = run(call);
    if (code != MPI_SUCCESS)
        return code;
    CHECKER_LOCK_BLOCK();
    const char *name =
        pmpi_argument(call, pmpi_position_of(call->function, PMPI_IS_STRING)).pointer;
    struct checker_handshake_server *server = vt_map_remove(&ports, vt_hash_text(0, name));
    if (server)
        checker_handshake_close(server);
    free(server);
    if (call->function->does == PMPI_DOES_open_port && is_willing()) {
        server = checker_insist(sizeof *server);
        *server = checker_handshake_listen(name);
        checker_insist_put(&ports, vt_hash_text(0, name), server);
    }
    return code;
}

/* Takes it out of the table, so that no other thread can close it meanwhile. */
static struct checker_handshake_server *take_server(const char *port)
{
    CHECKER_LOCK_BLOCK();
    return vt_map_remove(&ports, vt_hash_text(0, port));
}

static int spawn(struct pmpi_call *call, pmpi_interceptor *run, bool *has_agreed)
{
    static _Atomic unsigned spawns;
    char setting[96];
    snprintf(setting, sizeof setting, PARENT_VARIABLE "=%" PRIx64 "-%d-%u", checker_job.number,
             checker_job.rank, ++spawns);
    struct checker_handshake_server server = checker_handshake_listen(strchr(setting, '=') + 1);
    pmpi_spawn_setting = setting;
    int code = run(call);
    pmpi_spawn_setting = NULL;
    *has_agreed = checker_handshake_accept(&server, code == MPI_SUCCESS);
    checker_handshake_close(&server);
    return code;
}

/* The root's part of a call that connects. */
static int shake_hands(struct pmpi_call *call, pmpi_interceptor *run, bool *has_agreed)
{
    bool may_agree = *has_agreed;
    *has_agreed = false;
    if (call->function->does == PMPI_DOES_spawn)
        return may_agree ? spawn(call, run, has_agreed) : run(call);
    const char *port =
        pmpi_argument(call, pmpi_position_of(call->function, PMPI_IS_STRING)).pointer;
    if (!port)
        return run(call);
    if (call->function->does == PMPI_DOES_connect) {
        int client = checker_handshake_begin(port);
        int code = run(call);
        *has_agreed = checker_handshake_end(client, may_agree && code == MPI_SUCCESS);
        return code;
    }
    struct checker_handshake_server *server = take_server(port);
    int code = run(call);
    if (server) {
        *has_agreed = checker_handshake_accept(server, may_agree && code == MPI_SUCCESS);
        CHECKER_LOCK_BLOCK();
        checker_insist_put(&ports, vt_hash_text(0, port), server);
    }
    return code;
}

static int connect_jobs(struct pmpi_call *call, pmpi_interceptor *run, struct checker_comm *local)
{
    /* These two can last for ever and take no steps of closing, for which another job may wait. */
    if (call->function->does != PMPI_DOES_spawn)
        await_all_closing(call, CHECKER_NEEDS_NOBODY);
    bool all_are_checked = !local->foreign || local->connected;
    bool is_root = local->rank == call->args.root;
    bool has_agreed = is_root && all_are_checked && is_willing();
    int code = is_root ? shake_hands(call, run, &has_agreed) : run(call);
    if (code == MPI_SUCCESS && all_are_checked)
        open_if_agreed(local->handle, *call->args.newcomm, has_agreed,
                       call->function->does != PMPI_DOES_connect);
    return code;
}

bool checker_connections_concern(const struct pmpi_function *function)
{
    return function->does == PMPI_DOES_open_port || function->does == PMPI_DOES_close_port ||
           function->does == PMPI_DOES_spawn || function->does == PMPI_DOES_accept ||
           function->does == PMPI_DOES_connect;
}

int checker_connections_run(struct pmpi_call *call, pmpi_interceptor *run)
{
    const struct pmpi_function *function = call->function;
    bool connects = checker_connections_concern(function);
    if (checker_is_collective(function) || PMPI_HAS(function, sendbuf) ||
        PMPI_HAS(function, recvbuf))
        go_on_closing();
    if (function->family == PMPI_FAMILY_comm_free)
        return free_comm(call, run);
    if (connects && !PMPI_HAS(function, comm))
        return use_port(call, run);
    struct checker_comm *comm =
        checker_is_collective(function) ? checker_comm_of(call->args.comm) : NULL;
    if (!comm)
        return run(call);
    if (comm->connected)
        meet_before(call, comm);
    if (connects)
        return connect_jobs(call, run, comm);
    if (!comm->connected || function->family != PMPI_FAMILY_comm_create ||
        function->subtype >= PMPI_COMM_GROUP)
        return run(call);
    uint64_t identity = vt_hash_add(comm->identity, ++comm->objects);
    int code = run(call);
    struct checker_comm *made = code == MPI_SUCCESS ? checker_comm_of(*call->args.newcomm) : NULL;
    if (made)
        follow(made, comm->connected->connection, identity,
               function->subtype == PMPI_COMM_DUP ? comm : NULL);
    return code;
}

int checker_connections_before_init(void)
{
    const char *port = getenv(PARENT_VARIABLE);
    return port ? checker_handshake_begin(port) : -1;
}

/* Every child may ask, since only some may run on the host of the parents' root. */
void checker_connections_after_init(int client, MPI_Comm parent)
{
    bool has_agreed = checker_handshake_end(client, parent != MPI_COMM_NULL && is_willing());
    if (parent != MPI_COMM_NULL)
        open_if_agreed(MPI_COMM_WORLD, parent, has_agreed, false);
}
