/* Messages, collectives, transfers and I/O as analyzer/replay/replay.h presents them. */
#ifndef VT_ANALYZER_MODEL_OPERATION_H
#define VT_ANALYZER_MODEL_OPERATION_H

#include "analyzer/model/trace.h"

#include <sys/param.h>

enum operation_outcome {
    /* 0 to 3 are enum stf_outcome. */
    OPERATION_UNDER_WAY = STF_FREED + 1,
    OPERATION_STUCK,    /* the call that would end it never returned */
    OPERATION_ABANDONED /* its end is not in the trace */
};

enum {
    LARGEST_SKEW_NS = 50000000 /* how far ahead on another host's clock a send is looked for */
};

/* The call in which something happened. Outside any call, `function` is 0. */
struct call {
    const struct thread *thread;
    uint32_t function, site;
    int64_t entered;
};

/* One process's part in a message, a collective, a transfer or a synchronisation. */
struct operation {
    enum stf_kind kind; /* SEND, POST, PROBE, COLLECTIVE, RMA, RMA_SYNC or IO */
    int outcome;
    bool voided;      /* it will be cancelled or fail; known from the start */
    bool logged;      /* the program reported it; its other parts may come late or never */
    bool undescribed; /* a receive whose status did not say what it got */
    bool queued;      /* private */
    uint32_t rank;    /* its own */
    uint32_t comm;    /* also that of a window or file */
    uint32_t object;  /* the window or file; for a collective, the function that defined it */
    int32_t type;     /* the record's pattern, access or sync */
    int32_t peer;     /* also a root or target. A wildcard that gets a message is resolved. */
    int64_t tag;      /* for IO the offset */
    int64_t flags;
    int64_t sent, received;   /* bytes; a receive and a short IO get theirs when they finish */
    uint64_t number, channel; /* private */

    struct call begin, end;
    int64_t started, finished;
    int64_t overhead; /* VeriTrace's own work in the call that ended it, just before `finished` */

    struct operation *partner;     /* the other end of a message, once that has started */
    struct collective *collective; /* also for a fence, freeing a window and collective I/O */
    struct operation *next;        /* in a collective: the member that started before it */

    /* For one of the visitors. They start as 0. */
    void *user_pointer;
    int64_t user_number;

    uint64_t ordinal; /* private */
};

/* One collective operation, over all its members. */
struct collective {
    struct operation *latest, *root; /* `latest` heads the list of members so far */
    uint32_t expected, started, finished;
    bool is_uniform; /* all have come to the same call; the list may then be only a part of them */
    int64_t user_number;
    uint64_t key;
};

/* When MPI was done with it. */
static inline int64_t operation_end(const struct operation *operation)
{
    return operation->finished - operation->overhead;
}

/* Whether a retired operation stands for a message. Each message has exactly one: its send, or its
 * receive if the send is not in the trace. */
static inline bool operation_is_message(const struct operation *operation)
{
    if (operation->kind == STF_SEND)
        return !operation->voided;
    return operation->kind == STF_POST && operation->partner == NULL &&
           operation->outcome == STF_COMPLETED;
}

/* A message, from whichever ends the trace has. */
struct message {
    const struct operation *send, *receive; /* one may be NULL */
    int32_t sender, receiver;
    int64_t bytes;
    int64_t start, end; /* the send starts; the receive ends */
};

static inline struct message operation_message(const struct operation *end)
{
    bool sends = end->kind == STF_SEND;
    struct message message = {.send = sends ? end : end->partner,
                              .receive = sends ? end->partner : end,
                              .sender = sends ? (int32_t)end->rank : end->peer,
                              .receiver = sends ? end->peer : (int32_t)end->rank};
    message.bytes = message.send ? message.send->sent : end->received;
    message.start = message.send ? message.send->started : operation_end(end);
    bool received = message.receive != NULL && message.receive->outcome == STF_COMPLETED;
    message.end = MAX(message.start, operation_end(received ? message.receive : end));
    return message;
}

/* What a collective moves for this member: broadcast bytes, scattered bytes received, else bytes
 * sent. For other operations, the larger of sent and received. */
int64_t operation_payload(const struct operation *operation);

/* "put", "get", ... for the `type` of an RMA; "read" or "write" for that of an IO. */
const char *operation_access_name(enum stf_kind kind, int32_t type);

/* Whose start a member of a collective needs before it can finish. */
enum collective_need {
    NEEDS_NOBODY,
    NEEDS_ROOT,
    NEEDS_LOWER_RANKS,
    NEEDS_ALL
};

enum collective_need operation_collective_need(const struct operation *member);

#endif
