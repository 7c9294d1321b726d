/* The hand-written tracing code that the call table names, and the subtypes that it uses.
 * Each function records around pmpi_proceed(), and records nothing if call->thread is NULL.
 * A family with frequent calls also has its code inline, as pmpi_run_<family>(), which is given the
 * step to take in place of pmpi_proceed(). */
#ifndef VT_PMPI_FAMILIES_H
#define VT_PMPI_FAMILIES_H

#include "pmpi/call.h"
#include "stf/records.h"

enum pmpi_completion {
    PMPI_COMPLETE_ONE,
    PMPI_COMPLETE_ANY,
    PMPI_COMPLETE_ALL,
    PMPI_COMPLETE_SOME
};

enum pmpi_request_call {
    PMPI_REQUEST_CANCEL,
    PMPI_REQUEST_FREE,
    PMPI_REQUEST_GET_STATUS,
    PMPI_REQUEST_PREADY,
    PMPI_REQUEST_PARRIVED,
    PMPI_REQUEST_GENERALIZED
};

/* Those before PMPI_COMM_GROUP are collective over `comm` and take their members from it. */
enum pmpi_comm_origin {
    PMPI_COMM_DUP,
    PMPI_COMM_SPLIT,
    PMPI_COMM_CREATE,
    PMPI_COMM_CART_CREATE,
    PMPI_COMM_CART_SUB,
    PMPI_COMM_GRAPH_CREATE,
    PMPI_COMM_MERGE,
    PMPI_COMM_GROUP,     /* involves the members of `group` alone */
    PMPI_COMM_INTERCOMM, /* joins two groups */
    PMPI_COMM_DYNAMIC    /* spawn, connect, accept, join */
};

VT_INLINE int pmpi_run_plain(struct pmpi_call *call, pmpi_step *proceed)
{
    return proceed(call);
}

#define pmpi_trace_plain pmpi_proceed
#define pmpi_trace_type_create pmpi_trace_plain
#define pmpi_trace_type_commit pmpi_trace_plain
#define pmpi_trace_comm_free pmpi_trace_plain
#define pmpi_trace_io_end pmpi_trace_file_collective

int pmpi_trace_type_free(struct pmpi_call *call);

int pmpi_trace_init(struct pmpi_call *call);
int pmpi_trace_finalize(struct pmpi_call *call);
int pmpi_trace_session_init(struct pmpi_call *call);
int pmpi_trace_session_finalize(struct pmpi_call *call);
int pmpi_trace_thread_comm(struct pmpi_call *call);
int pmpi_trace_abort(struct pmpi_call *call);
int pmpi_trace_pcontrol(struct pmpi_call *call);

int pmpi_trace_send(struct pmpi_call *call);
int pmpi_trace_recv(struct pmpi_call *call);
int pmpi_trace_sendrecv(struct pmpi_call *call);
int pmpi_trace_probe(struct pmpi_call *call);
int pmpi_trace_mrecv(struct pmpi_call *call);

int pmpi_trace_start(struct pmpi_call *call);
int pmpi_trace_completion(struct pmpi_call *call);
int pmpi_trace_request(struct pmpi_call *call);

int pmpi_trace_collective(struct pmpi_call *call);
int pmpi_trace_comm_create(struct pmpi_call *call);
int pmpi_trace_comm_name(struct pmpi_call *call);

int pmpi_trace_win_create(struct pmpi_call *call);
int pmpi_trace_win_free(struct pmpi_call *call);
int pmpi_trace_win_sync(struct pmpi_call *call);
int pmpi_trace_rma(struct pmpi_call *call);

int pmpi_trace_file_open(struct pmpi_call *call);
int pmpi_trace_file_close(struct pmpi_call *call);
int pmpi_trace_file_collective(struct pmpi_call *call);
int pmpi_trace_io(struct pmpi_call *call);

#endif
