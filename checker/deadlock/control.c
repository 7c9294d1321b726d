/* Control messages travel as frames, which are small enough for any transport to send eagerly and
 * for one receive that is always posted. One tag keeps them in order. */
#include "checker/deadlock/control.h"

#include "checker/deadlock/outbox.h"
#include "checker/lock.h"
#include "util/log.h"
#include "util/map.h"

#include <stdlib.h>

enum {
    TAG = 0,
    FRAME_BYTES = 896,
    MOST_IN_FLIGHT = 8192, /* each frame takes one of MPI's requests, which are limited */
    TOPIC_FLUSH = CHECKER_TOPIC_COUNT
};

struct frame_head {
    uint16_t topic;
    uint16_t size;
    uint32_t more; /* the message goes on in the next frame */
};

struct frame {
    struct frame *next;
    int rank;
    struct frame_head head;
    char bytes[];
};

typedef VT_ARRAY(char) byte_list;

static void drop_frame(void *frame, const MPI_Status *status)
{
    (void)status;
    free(frame);
}

static MPI_Comm comm = MPI_COMM_NULL;
static bool is_open;
static checker_listener *listeners[CHECKER_TOPIC_COUNT + 1];

static struct checker_outbox in_flight = {.finished = drop_frame};
static struct frame *backlog, **backlog_end = &backlog;
static struct vt_map unflushed; /* ranks that we have sent to */

static MPI_Request receiving = MPI_REQUEST_NULL;
static bool delivering;
static struct vt_map partial; /* a byte_list by source */
static struct {
    _Alignas(8) struct frame_head head;
    char bytes[FRAME_BYTES];
} arrived;

MPI_Comm checker_control_comm(void)
{
    return comm;
}

void checker_control_listen(enum checker_topic topic, checker_listener *listener)
{
    listeners[topic] = listener;
}

static void send_backlog(void)
{
    while (backlog && in_flight.parcels.count < MOST_IN_FLIGHT) {
        struct frame *frame = backlog;
        backlog = frame->next;
        if (!backlog)
            backlog_end = &backlog;
        MPI_Request request = MPI_REQUEST_NULL;
        (frame->head.topic == TOPIC_FLUSH ? PMPI_REAL(Issend) : PMPI_REAL(Isend))(
            &frame->head, (int)sizeof frame->head + frame->head.size, MPI_BYTE, frame->rank, TAG,
            comm, &request);
        checker_outbox_add(&in_flight, request, frame);
    }
}

/* A lost frame would shift every later header, so a shortage of memory is waited out. */
static struct frame *new_frame(size_t size)
{
    struct frame *frame = NULL;
    while (!(frame = malloc(sizeof *frame + size)))
        checker_outbox_sweep(&in_flight);
    return frame;
}

static void send_message(int rank, unsigned topic, const char *bytes, size_t size)
{
    size_t done = 0;
    do {
        size_t part = size - done < FRAME_BYTES ? size - done : FRAME_BYTES;
        struct frame *frame = new_frame(part);
        *frame = (struct frame){NULL, rank, {(uint16_t)topic, (uint16_t)part, done + part < size}};
        if (part > 0)
            memcpy(frame->bytes, bytes + done, part);
        *backlog_end = frame;
        backlog_end = &frame->next;
        done += part;
    } while (done < size);
    send_backlog();
}

void checker_control_send(int rank, enum checker_topic topic, const void *bytes, size_t size)
{
    CHECKER_LOCK_BLOCK();
    if (!is_open)
        return;
    checker_outbox_tidy(&in_flight);
    send_message(rank, topic, bytes, size);
    if (!vt_map_find(&unflushed, (uint64_t)rank))
        vt_map_put_number(&unflushed, (uint64_t)rank, 1);
}

static void deliver(int source, const void *bytes, size_t size)
{
    if (listeners[arrived.head.topic])
        listeners[arrived.head.topic](source, bytes, size);
}

static void assemble(int source)
{
    byte_list *message = vt_map_get(&partial, (uint64_t)source);
    if (!message) {
        message = calloc(1, sizeof *message);
        if (!message || !vt_map_put(&partial, (uint64_t)source, message)) {
            free(message);
            return;
        }
    }
    if (VT_ARRAY_RESERVE(message, message->count + arrived.head.size)) {
        memcpy(message->items + message->count, arrived.bytes, arrived.head.size);
        message->count += arrived.head.size;
    }
    if (arrived.head.more)
        return;
    vt_map_remove(&partial, (uint64_t)source);
    deliver(source, message->items, message->count);
    free(message->items);
    free(message);
}

bool checker_control_step(void)
{
    if (VT_UNLIKELY(backlog)) {
        checker_outbox_tidy(&in_flight);
        send_backlog();
    }
    int done = 0;
    MPI_Status status;
    if (receiving == MPI_REQUEST_NULL || delivering ||
        PMPI_REAL(Test)(&receiving, &done, &status) != MPI_SUCCESS || !done)
        return false;
    delivering = true;
    if (arrived.head.more || vt_map_find(&partial, (uint64_t)status.MPI_SOURCE))
        assemble(status.MPI_SOURCE);
    else
        deliver(status.MPI_SOURCE, arrived.bytes, arrived.head.size);
    delivering = false;
    PMPI_REAL(Start)(&receiving);
    return true;
}

void checker_control_poll(void)
{
    CHECKER_LOCK_BLOCK();
    /* Bounded, or a busy sender could keep us here. */
    for (int i = 0; i < MOST_IN_FLIGHT && checker_control_step(); i++)
        continue;
}

static void send_flushes(void)
{
    CHECKER_LOCK_BLOCK();
    for (size_t i = 0; i < unflushed.capacity; i++) {
        if (unflushed.entries[i].number != 0)
            send_message((int)unflushed.entries[i].key, TOPIC_FLUSH, NULL, 0);
    }
    vt_map_clear(&unflushed);
}

static bool all_are_sent(void)
{
    CHECKER_LOCK_BLOCK();
    checker_outbox_sweep(&in_flight);
    return !backlog && in_flight.parcels.count == 0;
}

/* A synchronous frame behind the others finishes only when they have all been delivered. */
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

/* A split, since a dup would run the program's attribute callbacks. */
void checker_control_open(void)
{
    if (PMPI_REAL(Comm_split)(MPI_COMM_WORLD, 0, 0, &comm) != MPI_SUCCESS) {
        vt_log_warn("cannot make a private communicator; messages and deadlocks are not checked");
        comm = MPI_COMM_NULL;
        return;
    }
    PMPI_REAL(Comm_set_errhandler)(comm, MPI_ERRORS_RETURN);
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
    PMPI_REAL(Cancel)(&receiving);
    PMPI_REAL(Wait)(&receiving, MPI_STATUS_IGNORE);
    PMPI_REAL(Request_free)(&receiving);
    PMPI_REAL(Comm_free)(&comm);
}
