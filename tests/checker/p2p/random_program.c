/* A legal program drawn from a seed. All ranks draw the same rounds of messages, and each does its
 * part in a way of its own choosing. What it prints does not depend on timing.
 *
 * A message is received by a wildcard only if all that the wildcard fits has the same signature. */
#include "messages.h"

enum {
    MOST_MESSAGES = 12,
    LONGEST = 40000,
    KINDS = 3
};

enum {
    ANY_SOURCE = 1,
    ANY_TAG = 2
};

struct message {
    int source, dest, tag, length, kind;
    MPI_Comm comm;
};

static const MPI_Datatype basic[KINDS] = {MPI_INT, MPI_FLOAT, MPI_UNSIGNED};
static MPI_Datatype spread[KINDS]; /* with a gap behind each item */
static unsigned long shared_state, own_state, total;

static struct {
    MPI_Request requests[2 * MOST_MESSAGES];
    int persistent[2 * MOST_MESSAGES];
    int count;
} open_requests;

static int draw(unsigned long *state, int limit)
{
    *state = *state * 6364136223846793005UL + 1442695040888963407UL;
    return (int)((*state >> 33) % (unsigned)limit);
}

static int choose(int limit)
{
    return draw(&own_state, limit);
}

static MPI_Request *next_request(int persistent)
{
    open_requests.persistent[open_requests.count] = persistent;
    return &open_requests.requests[open_requests.count++];
}

static void begin_send(const struct message *message, int *buffer, int may_block)
{
    int step = 1 + choose(2);
    for (int i = 0; i < message->length; i++)
        buffer[i * step] = choose(1000);
    MPI_Datatype type = step == 2 ? spread[message->kind] : basic[message->kind];
#define ARGUMENTS buffer, message->length, type, message->dest, message->tag, message->comm
    int way = choose(may_block ? 6 : 4);
    if (way < 2) {
        (way ? MPI_Isend : MPI_Issend)(ARGUMENTS, next_request(0));
    } else if (way < 4) {
        MPI_Request *request = next_request(1);
        (way == 2 ? MPI_Send_init : MPI_Ssend_init)(ARGUMENTS, request);
        MPI_Start(request);
    } else {
        (way == 4 ? MPI_Send : MPI_Ssend)(ARGUMENTS);
    }
}

/* `wildcards` has the bits of those that the round's receives use. */
static void begin_receive(const struct message *message, int *buffer, int wildcards, int may_block)
{
    MPI_Datatype type = choose(2) ? spread[message->kind] : basic[message->kind];
    int source = wildcards & ANY_SOURCE ? MPI_ANY_SOURCE : message->source;
    int tag = wildcards & ANY_TAG ? MPI_ANY_TAG : message->tag;
    MPI_Message matched;
    int way = choose(may_block ? 6 : 2);
    if (way == 0) {
        MPI_Irecv(buffer, LONGEST, type, source, tag, message->comm, next_request(0));
    } else if (way == 1) {
        MPI_Request *request = next_request(1);
        MPI_Recv_init(buffer, LONGEST, type, source, tag, message->comm, request);
        MPI_Start(request);
    } else if (way < 4) {
        if (way == 3)
            MPI_Probe(source, tag, message->comm, IGNORE);
        MPI_Recv(buffer, LONGEST, type, source, tag, message->comm, IGNORE);
    } else if (way == 4) {
        MPI_Mprobe(source, tag, message->comm, &matched, IGNORE);
        MPI_Mrecv(buffer, LONGEST, type, &matched, IGNORE);
    } else {
        for (int found = 0; !found;)
            MPI_Improbe(source, tag, message->comm, &found, &matched, IGNORE);
        MPI_Imrecv(buffer, LONGEST, type, &matched, next_request(0));
    }
}

static void complete_requests(void)
{
    MPI_Request *requests = open_requests.requests;
    int count = open_requests.count, done = 0, index = 0, indices[2 * MOST_MESSAGES];
    int way = choose(7);
    if (way == 0)
        MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    for (int i = count; way == 1 && i-- > 0;)
        MPI_Wait(&requests[i], IGNORE);
    while (way == 2 && index != MPI_UNDEFINED)
        MPI_Waitany(count, requests, &index, IGNORE);
    while ((way == 3 || way == 4) && index != MPI_UNDEFINED)
        (way == 3 ? MPI_Waitsome : MPI_Testsome)(count, requests, &index, indices,
                                                 MPI_STATUSES_IGNORE);
    while (way == 5 && !done)
        MPI_Testall(count, requests, &done, MPI_STATUSES_IGNORE);
    while (way == 6 && !(done && index == MPI_UNDEFINED))
        MPI_Testany(count, requests, &index, &done, IGNORE);
    for (int i = 0; i < count; i++) {
        if (open_requests.persistent[i])
            MPI_Request_free(&requests[i]);
        EXPECT(requests[i] == MPI_REQUEST_NULL);
    }
    open_requests.count = 0;
}

static struct message draw_message(const MPI_Comm comms[2], int wildcards)
{
    static const int longest[] = {2, 8, 8, 300, 5000, LONGEST};
    struct message message = {
        draw(&shared_state, size),    draw(&shared_state, size), draw(&shared_state, KINDS), 0, 0,
        comms[draw(&shared_state, 2)]};
    message.length = draw(&shared_state, longest[draw(&shared_state, 6)]);
    message.kind = wildcards == 0            ? draw(&shared_state, KINDS)
                   : wildcards == ANY_SOURCE ? message.tag
                   : wildcards == ANY_TAG    ? message.source % KINDS
                                             : 0;
    return message;
}

/* Either all receives or all sends are begun first, so that the others may block. */
static void run_round(const MPI_Comm comms[2])
{
    static union {
        int integer;
        float real;
    } given[MOST_MESSAGES][2 * LONGEST], got[MOST_MESSAGES][2 * LONGEST];
    struct message messages[MOST_MESSAGES];
    int count = 1 + draw(&shared_state, MOST_MESSAGES);
    int wildcards = draw(&shared_state, 4);
    int receives_first = draw(&shared_state, 2);
    for (int i = 0; i < count; i++)
        messages[i] = draw_message(comms, wildcards);
    for (int phase = 0; phase < 2; phase++) {
        for (int i = 0; i < count; i++) {
            if (phase == receives_first && messages[i].source == rank)
                begin_send(&messages[i], &given[i]->integer, phase);
            if (phase != receives_first && messages[i].dest == rank)
                begin_receive(&messages[i], &got[i]->integer, wildcards, phase);
        }
    }
    complete_requests();
    for (int i = 0; i < count; i++) {
        for (int k = 0; messages[i].dest == rank && k < 2 * LONGEST; k++) {
            total += (unsigned long)got[i][k].integer * (unsigned long)got[i][k].integer;
            got[i][k].integer = 0;
        }
    }
    MPI_Barrier(WORLD);
}

SCENARIO(rounds)
{
    MPI_Comm comms[2] = {WORLD};
    MPI_Comm_dup(WORLD, &comms[1]);
    shared_state = strtoul(getenv("SEED"), NULL, 10);
    own_state = shared_state * 31 + (unsigned long)rank + 1;
    for (int i = 0; i < KINDS; i++) {
        MPI_Type_create_resized(basic[i], 0, 8, &spread[i]);
        MPI_Type_commit(&spread[i]);
    }
    for (int round = 0; round < 300; round++)
        run_round(comms);
    printf("rank %d: %lu\n", rank, total);
    for (int i = 0; i < KINDS; i++)
        MPI_Type_free(&spread[i]);
    MPI_Comm_free(&comms[1]);
}
