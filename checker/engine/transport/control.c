/* Control messages travel as frames: through the receiver's mailbox if it has one with room, else
 * as MPI messages, small enough for any transport to send eagerly and for one receive that is
 * always posted, or follows a probe. link.h restores the order between the two ways. */
#include "checker/engine/transport/control.h"

#include "checker/engine/by_rank.h"
#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
#include "checker/engine/transport/host.h"
#include "checker/engine/transport/mailbox.h"
#include "checker/engine/transport/outbox.h"
#include "util/log.h"

enum {
    TAG = 0,
    MOST_IN_FLIGHT = 8192, /* each frame takes one of MPI's requests, which are limited */
    LONGEST_RUN_FROM_MAILBOX = 64,
    STEPS_PER_LOOK_IN_MPI = 8,
    TOPIC_FLUSH = CHECKER_TOPIC_COUNT
};

struct frame {
    struct frame *next;
    int64_t place;
    struct checker_frame_head head;
    char bytes[];
};

/* A rank that we have exchanged frames with. */
struct peer {
    struct checker_link link;
    struct checker_mailbox *mailbox;
    struct checker_endpoint *endpoint; /* through which it is reached, or NULL */
    int place;                         /* its rank there */
};

/* A private communicator. */
struct checker_endpoint {
    struct checker_endpoint *next;
    MPI_Comm comm;
    const int *ranks; /* NULL if they are the world's */
    int size;
    bool is_open;
    bool probes;             /* so `receiving` is null between two frames, and not persistent */
    struct vt_map unflushed; /* the places to which frames have gone */
    struct checker_outbox in_flight;
    struct frame *backlog, **backlog_end;
    MPI_Request receiving;
    MPI_Request leaving; /* the barrier before it is detached */
    struct {
        _Alignas(8) struct checker_frame_head head;
        char bytes[CHECKER_FRAME_BYTES];
    } arrived;
};

static void drop_frame(void *frame, const MPI_Status *status)
{
    (void)status;
    free(frame);
}

MPI_Comm checker_job_comm;

static struct checker_endpoint world = {.comm = MPI_COMM_NULL, .receiving = MPI_REQUEST_NULL};
static bool is_all_local, avoids_mpi, delivering;
static checker_listener *listeners[CHECKER_TOPIC_COUNT];
static struct checker_by_rank peers;

MPI_Comm checker_control_comm(void)
{
    return world.comm;
}

void checker_control_listen(enum checker_topic topic, checker_listener *listener)
{
    listeners[topic] = listener;
}

static void set_up_peer(void *record, int rank)
{
    *(struct peer *)record = (struct peer){.mailbox = checker_mailbox_of(rank),
                                           .endpoint = rank < checker_job.size ? &world : NULL,
                                           .place = rank};
}

VT_INLINE struct peer *peer_of(int rank)
{
    return checker_by_rank_get(&peers, rank, sizeof(struct peer), set_up_peer);
}

static void send_backlog(struct checker_endpoint *self)
{
    if (!avoids_mpi)
        checker_outbox_tidy(&self->in_flight);
    while (self->backlog && self->in_flight.entries.count < MOST_IN_FLIGHT) {
        struct frame *frame = self->backlog;
        self->backlog = frame->next;
        if (!self->backlog)
            self->backlog_end = &self->backlog;
        MPI_Request request = MPI_REQUEST_NULL;
        (frame->head.topic == TOPIC_FLUSH ? PMPI_REAL(Issend) : PMPI_REAL(Isend))(
            &frame->head, (int)sizeof frame->head + frame->head.size, MPI_BYTE, (int)frame->place,
            TAG, self->comm, &request);
        checker_outbox_add(&self->in_flight, request, frame);
    }
}

static void send_through_mpi(struct checker_endpoint *self, int place,
                             const struct checker_frame_head *head, const void *bytes)
{
    struct frame *frame = checker_insist(sizeof *frame + head->size);
    *frame = (struct frame){.place = place, .head = *head};
    if (head->size > 0)
        memcpy(frame->bytes, bytes, head->size);
    *self->backlog_end = frame;
    self->backlog_end = &frame->next;
    send_backlog(self);
}

static bool is_dropped(unsigned topic)
{
    return VT_UNLIKELY(checker_job.unchecked) && topic > CHECKER_TOPIC_SHORTAGE;
}

void checker_control_send(int rank, enum checker_topic topic, const void *bytes, size_t size)
{
    CHECKER_LOCK_BLOCK();
    if (!world.is_open || is_dropped(topic))
        return;
    struct peer *peer = peer_of(rank);
    if (VT_UNLIKELY(!peer->endpoint))
        return;
    for (const char *next = bytes;; next += CHECKER_FRAME_BYTES, size -= CHECKER_FRAME_BYTES) {
        struct checker_frame_head head =
            checker_link_next(&peer->link, checker_job.rank, topic, size);
        if (!peer->mailbox || !checker_mailbox_put(peer->mailbox, &head, next)) {
            send_through_mpi(peer->endpoint, peer->place, &head, next);
            if (!vt_map_find(&peer->endpoint->unflushed, (uint64_t)peer->place))
                checker_insist_put(&peer->endpoint->unflushed, (uint64_t)peer->place, peer);
        }
        if (!head.more)
            return;
    }
}

static inline void deliver(const struct checker_frame_head *head, const void *bytes, size_t size)
{
    if (!is_dropped(head->topic) && listeners[head->topic])
        listeners[head->topic](head->source, bytes, size);
}

static void take_in(const struct checker_frame_head *head)
{
    delivering = true;
    checker_link_take(&peer_of(head->source)->link, head, deliver);
    delivering = false;
}

bool checker_control_glance(void)
{
    const struct checker_frame_head *head = delivering ? NULL : checker_mailbox_peek();
    if (!head)
        return false;
    take_in(head);
    checker_mailbox_drop();
    return true;
}

void checker_control_avoid_mpi(void)
{
    avoids_mpi = true;
}

static void probe_for_frame(struct checker_endpoint *self)
{
    int found = 0;
    MPI_Message message;
    PMPI_REAL(Improbe)(MPI_ANY_SOURCE, TAG, self->comm, &found, &message, MPI_STATUS_IGNORE);
    if (!found)
        return;
    PMPI_REAL(Imrecv)(&self->arrived, sizeof self->arrived, MPI_BYTE, &message, &self->receiving);
}

/* Open MPI 5's MPI_Test misses a frame that its own progress has brought over TCP. */
static bool has_received(struct checker_endpoint *self, MPI_Status *status)
{
    int done = 0;
#if defined OPEN_MPI && OMPI_MAJOR_VERSION >= 5
    PMPI_REAL(Request_get_status)(self->receiving, &done, MPI_STATUS_IGNORE);
    if (!done)
        return false;
#endif
    return PMPI_REAL(Test)(&self->receiving, &done, status) == MPI_SUCCESS && done;
}

static bool step_at(struct checker_endpoint *self)
{
    if (VT_UNLIKELY(self->backlog))
        send_backlog(self);
    if (delivering)
        return false;
    if (self->probes && self->receiving == MPI_REQUEST_NULL)
        probe_for_frame(self);
    MPI_Status status;
    if (self->receiving == MPI_REQUEST_NULL || !has_received(self, &status))
        return false;
    if (self->ranks)
        self->arrived.head.source = self->ranks[status.MPI_SOURCE];
    if (self->arrived.head.topic != TOPIC_FLUSH)
        take_in(&self->arrived.head);
    if (!self->probes)
        PMPI_REAL(Start)(&self->receiving);
    return true;
}

static bool step_in_mpi(void)
{
    bool has_taken = false;
    for (struct checker_endpoint *each = &world; each && !avoids_mpi; each = each->next)
        has_taken |= step_at(each);
    return has_taken;
}

/* A busy mailbox must not starve MPI. */
static bool step(void)
{
    static unsigned run;
    if (run < LONGEST_RUN_FROM_MAILBOX && checker_control_glance()) {
        run++;
        return true;
    }
    run = 0;
    return step_in_mpi() || checker_control_glance();
}

/* On one host a frame comes through MPI only if the mailbox was full. Between hosts, all that have
 * come are taken, or the caller's next test could move a message whose header is still unread. */
bool checker_control_step(bool takes_all)
{
    static unsigned steps;
    bool has_taken =
        is_all_local && ++steps % STEPS_PER_LOOK_IN_MPI != 0 ? checker_control_glance() : step();
    if (has_taken && (takes_all || !is_all_local))
        checker_control_poll();
    return has_taken;
}

void checker_control_poll(void)
{
    CHECKER_LOCK_BLOCK();
    /* Bounded, or a busy sender could keep us here. */
    for (int i = 0; i < MOST_IN_FLIGHT && step(); i++)
        continue;
}

static void send_flushes(struct checker_endpoint *self)
{
    CHECKER_LOCK_BLOCK();
    for (size_t i = 0; i < self->unflushed.capacity; i++) {
        if (self->unflushed.entries[i].pointer)
            send_through_mpi(self, (int)self->unflushed.entries[i].key,
                             &(struct checker_frame_head){.topic = TOPIC_FLUSH}, NULL);
    }
    vt_map_clear(&self->unflushed);
}

static bool all_are_sent(struct checker_endpoint *self)
{
    CHECKER_LOCK_BLOCK();
    checker_outbox_sweep(&self->in_flight);
    return !self->backlog && self->in_flight.entries.count == 0;
}

/* A synchronous frame behind the others finishes only when they have all been taken in. */
static void flush(struct checker_endpoint *self)
{
    send_flushes(self);
    while (!all_are_sent(self))
        checker_control_poll();
    MPI_Request barrier = MPI_REQUEST_NULL;
    PMPI_REAL(Ibarrier)(self->comm, &barrier);
    for (int done = 0; PMPI_REAL(Test)(&barrier, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done;)
        checker_control_poll();
    checker_control_poll();
}

void checker_control_flush(void)
{
    if (world.comm != MPI_COMM_NULL)
        flush(&world);
}

/* Over UCX, MPICH 4.3 and 5.0 never finish a receive from any source that finds a message from
 * another host already there. A probe costs more: each one searches the program's messages too. */
static bool may_lose_receives(void)
{
#ifdef OPEN_MPI
    return false;
#else
    int version = 0, subversion = 0;
    PMPI_REAL(Get_version)(&version, &subversion);
    return version > 4 || (version == 4 && subversion > 0);
#endif
}

static void open_endpoint(struct checker_endpoint *self, MPI_Comm comm, bool may_span_hosts)
{
    *self = (struct checker_endpoint){.comm = comm,
                                      .is_open = true,
                                      .probes = may_span_hosts && may_lose_receives(),
                                      .receiving = MPI_REQUEST_NULL,
                                      .leaving = MPI_REQUEST_NULL,
                                      .in_flight.finished = drop_frame,
                                      .backlog_end = &self->backlog};
    if (self->probes)
        return;
    PMPI_REAL(Recv_init)
    (&self->arrived, sizeof self->arrived, MPI_BYTE, MPI_ANY_SOURCE, TAG, comm, &self->receiving);
    PMPI_REAL(Start)(&self->receiving);
}

static void close_endpoint(struct checker_endpoint *self)
{
    if (!self->probes)
        PMPI_REAL(Cancel)(&self->receiving);
    PMPI_REAL(Wait)(&self->receiving, MPI_STATUS_IGNORE);
    if (!self->probes)
        PMPI_REAL(Request_free)(&self->receiving);
    self->probes = false;
    free(self->in_flight.entries.items);
}

/* Several endpoints can reach one rank of another job. Any open one will do. */
static void choose_ways(void)
{
    is_all_local = checker_host.size == checker_job.size && checker_mailbox_of(checker_job.rank) &&
                   !world.next;
    for (struct checker_endpoint *each = world.next; each; each = each->next) {
        for (int place = 0; place < each->size; place++) {
            struct peer *peer = peer_of(each->ranks[place]);
            if (peer->endpoint == each && !each->is_open)
                peer->endpoint = NULL;
            if (peer->endpoint != &world && each->is_open) {
                peer->endpoint = each;
                peer->place = place;
            }
        }
    }
}

struct checker_endpoint *checker_control_attach(MPI_Comm comm, const int *ranks, int size)
{
    CHECKER_LOCK_BLOCK();
    struct checker_endpoint *self = checker_insist(sizeof *self);
    open_endpoint(self, comm, true);
    self->ranks = ranks;
    self->size = size;
    self->next = world.next;
    world.next = self;
    choose_ways();
    return self;
}

/* The steps are those of flush(). */
bool checker_control_detach(struct checker_endpoint *endpoint)
{
    CHECKER_LOCK_BLOCK();
    if (endpoint->is_open) {
        endpoint->is_open = false;
        choose_ways();
        send_flushes(endpoint);
    }
    checker_control_poll();
    if (!all_are_sent(endpoint))
        return false;
    if (endpoint->leaving == MPI_REQUEST_NULL)
        PMPI_REAL(Ibarrier)(endpoint->comm, &endpoint->leaving);
    int done = 0;
    if (PMPI_REAL(Test)(&endpoint->leaving, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done)
        return false;
    checker_control_poll();
    close_endpoint(endpoint);
    struct checker_endpoint **link = &world.next;
    while (*link != endpoint)
        link = &(*link)->next;
    *link = endpoint->next;
    free(endpoint);
    choose_ways();
    return true;
}

/* A dup would run the program's attribute callbacks, and a split gathers from all ranks. */
void checker_control_open(void)
{
    MPI_Group all;
    MPI_Comm comm = MPI_COMM_NULL;
    PMPI_REAL(Comm_group)(checker_job_comm, &all);
    int code = PMPI_REAL(Comm_create)(checker_job_comm, all, &comm);
    PMPI_REAL(Group_free)(&all);
    if (code != MPI_SUCCESS) {
        vt_log_warn("cannot make a private communicator; messages and deadlocks are not checked");
        return;
    }
    PMPI_REAL(Comm_set_errhandler)(comm, MPI_ERRORS_RETURN);
    checker_host_open(comm);
    checker_mailboxes_open();
    open_endpoint(&world, comm, checker_host.size < checker_job.size);
    choose_ways();
}

void checker_control_close(void)
{
    if (!world.is_open)
        return;
    world.is_open = false;
    flush(&world);
    CHECKER_LOCK_BLOCK();
    checker_mailboxes_close();
    close_endpoint(&world);
    PMPI_REAL(Comm_free)(&world.comm);
}
