/* Control messages travel as frames: through the receiver's mailbox if it has one with room, else
 * as MPI messages, small enough for any transport to send eagerly and for one receive that is
 * always posted. link.h restores the order between the two ways. */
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
    int64_t rank;
    struct checker_frame_head head;
    char bytes[];
};

/* A rank that we have exchanged frames with. */
struct peer {
    struct checker_link link;
    int rank;
    struct checker_mailbox *mailbox;
    bool unflushed; /* frames have gone to it through MPI */
};

static void drop_frame(void *frame, const MPI_Status *status)
{
    (void)status;
    free(frame);
}

MPI_Comm checker_job_comm;

static MPI_Comm comm = MPI_COMM_NULL;
static bool is_open, is_all_local, avoids_mpi;
static checker_listener *listeners[CHECKER_TOPIC_COUNT];
static struct checker_by_rank peers;

static struct checker_outbox in_flight = {.finished = drop_frame};
static struct frame *backlog, **backlog_end = &backlog;

static MPI_Request receiving = MPI_REQUEST_NULL;
static bool delivering;
static struct {
    _Alignas(8) struct checker_frame_head head;
    char bytes[CHECKER_FRAME_BYTES];
} arrived;

MPI_Comm checker_control_comm(void)
{
    return comm;
}

void checker_control_listen(enum checker_topic topic, checker_listener *listener)
{
    listeners[topic] = listener;
}

static void set_up_peer(void *record, int rank)
{
    *(struct peer *)record = (struct peer){.rank = rank, .mailbox = checker_mailbox_of(rank)};
}

VT_INLINE struct peer *peer_of(int rank)
{
    return checker_by_rank_get(&peers, rank, sizeof(struct peer), set_up_peer);
}

static void send_backlog(void)
{
    if (!avoids_mpi)
        checker_outbox_tidy(&in_flight);
    while (backlog && in_flight.entries.count < MOST_IN_FLIGHT) {
        struct frame *frame = backlog;
        backlog = frame->next;
        if (!backlog)
            backlog_end = &backlog;
        MPI_Request request = MPI_REQUEST_NULL;
        (frame->head.topic == TOPIC_FLUSH ? PMPI_REAL(Issend) : PMPI_REAL(Isend))(
            &frame->head, (int)sizeof frame->head + frame->head.size, MPI_BYTE, (int)frame->rank,
            TAG, comm, &request);
        checker_outbox_add(&in_flight, request, frame);
    }
}

static void send_through_mpi(int rank, const struct checker_frame_head *head, const void *bytes)
{
    struct frame *frame = checker_insist(sizeof *frame + head->size);
    *frame = (struct frame){.rank = rank, .head = *head};
    if (head->size > 0)
        memcpy(frame->bytes, bytes, head->size);
    *backlog_end = frame;
    backlog_end = &frame->next;
    send_backlog();
}

static bool is_dropped(unsigned topic)
{
    return VT_UNLIKELY(checker_job.unchecked) && topic > CHECKER_TOPIC_SHORTAGE;
}

void checker_control_send(int rank, enum checker_topic topic, const void *bytes, size_t size)
{
    CHECKER_LOCK_BLOCK();
    if (!is_open || is_dropped(topic))
        return;
    struct peer *peer = peer_of(rank);
    for (const char *next = bytes;; next += CHECKER_FRAME_BYTES, size -= CHECKER_FRAME_BYTES) {
        struct checker_frame_head head =
            checker_link_next(&peer->link, checker_job.rank, topic, size);
        if (!peer->mailbox || !checker_mailbox_put(peer->mailbox, &head, next)) {
            send_through_mpi(rank, &head, next);
            peer->unflushed = true;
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

static bool step_in_mpi(void)
{
    if (VT_UNLIKELY(avoids_mpi))
        return false;
    if (VT_UNLIKELY(backlog))
        send_backlog();
    int done = 0;
    if (receiving == MPI_REQUEST_NULL || delivering ||
        PMPI_REAL(Test)(&receiving, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS || !done)
        return false;
    if (arrived.head.topic != TOPIC_FLUSH)
        take_in(&arrived.head);
    PMPI_REAL(Start)(&receiving);
    return true;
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

static void send_flushes(void)
{
    CHECKER_LOCK_BLOCK();
    for (size_t i = 0; i < peers.records.capacity; i++) {
        struct peer *peer = peers.records.entries[i].pointer;
        if (!peer || !peer->unflushed)
            continue;
        peer->unflushed = false;
        send_through_mpi(peer->rank, &(struct checker_frame_head){.topic = TOPIC_FLUSH}, NULL);
    }
}

static bool all_are_sent(void)
{
    CHECKER_LOCK_BLOCK();
    checker_outbox_sweep(&in_flight);
    return !backlog && in_flight.entries.count == 0;
}

/* A synchronous frame behind the others finishes only when they have all been taken in. */
void checker_control_flush(void)
{
    if (receiving == MPI_REQUEST_NULL)
        return;
    send_flushes();
    while (!all_are_sent())
        checker_control_poll();
    MPI_Request barrier = MPI_REQUEST_NULL;
    PMPI_REAL(Ibarrier)(comm, &barrier);
    for (int done = 0; PMPI_REAL(Test)(&barrier, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done;)
        checker_control_poll();
    checker_control_poll();
}

/* A dup would run the program's attribute callbacks, and a split gathers from all ranks. */
void checker_control_open(void)
{
    MPI_Group all;
    PMPI_REAL(Comm_group)(checker_job_comm, &all);
    int code = PMPI_REAL(Comm_create)(checker_job_comm, all, &comm);
    PMPI_REAL(Group_free)(&all);
    if (code != MPI_SUCCESS) {
        vt_log_warn("cannot make a private communicator; messages and deadlocks are not checked");
        comm = MPI_COMM_NULL;
        return;
    }
    PMPI_REAL(Comm_set_errhandler)(comm, MPI_ERRORS_RETURN);
    checker_host_open(comm);
    checker_mailboxes_open();
    is_all_local = checker_host.size == checker_job.size && checker_mailbox_of(checker_job.rank);
    PMPI_REAL(Recv_init)(&arrived, sizeof arrived, MPI_BYTE, MPI_ANY_SOURCE, TAG, comm, &receiving);
    PMPI_REAL(Start)(&receiving);
    is_open = true;
}

void checker_control_close(void)
{
    if (!is_open)
        return;
    is_open = false;
    checker_control_flush();
    CHECKER_LOCK_BLOCK();
    checker_mailboxes_close();
    PMPI_REAL(Cancel)(&receiving);
    PMPI_REAL(Wait)(&receiving, MPI_STATUS_IGNORE);
    PMPI_REAL(Request_free)(&receiving);
    PMPI_REAL(Comm_free)(&comm);
}
