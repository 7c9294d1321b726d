/* One intercepted MPI call: what was called, with which arguments, and how to let it run.
 *
 *   program -> front stub -> generated adapter -> pmpi_begin() -> the family's tracing code
 *           -> pmpi_proceed() -> the interceptor, if there is one -> pmpi_forward() -> MPI
 */
#ifndef VT_PMPI_CALL_H
#define VT_PMPI_CALL_H

#include "pmpi/function.h"
#include "pmpi/real.h"
#include "util/inexact.h"

#include <string.h>

struct vt_thread;

/* The arguments by meaning, so that one piece of code serves all calls of a family. Only the
 * fields that the function has a parameter for are set; the rest hold junk. Ask with PMPI_HAS().
 * One parameter can fill several fields: the count of MPI_Bcast is sendcount and recvcount. */
struct pmpi_args {
    MPI_Comm comm;

    /* What this process gives: a send, the origin of a put, the data written to a file. */
    const void *sendbuf;
    MPI_Count sendcount; /* in a partitioned call, of one partition */
    MPI_Datatype sendtype;
    int dest; /* also the target of a one-sided call */
    int sendtag;

    /* What it gets. */
    void *recvbuf;
    MPI_Count recvcount;
    MPI_Datatype recvtype;
    int source;
    int recvtag;

    /* Collectives. Read counts with pmpi_count_at(). */
    int root;
    MPI_Op op;
    const void *sendcounts, *recvcounts;
    const void *sdispls, *rdispls;
    const MPI_Datatype *sendtypes, *recvtypes;

    /* Requests. A call on one request has `request`; one on several has `count` too. */
    MPI_Request *request;
    int count;
    MPI_Status *status; /* one or many */
    int *flag;
    int *index; /* one or many */
    int *outcount;
    MPI_Message *message;
    int partitions;
    int first_partition, last_partition;
    const int *partition_list; /* of length `partitions` */

    /* Objects that the call makes, frees or works on. */
    MPI_Comm *newcomm; /* also the handle that is freed */
    MPI_Group group;
    MPI_Datatype *newtype; /* also the handle that is committed or freed */
    MPI_Win win, *newwin;
    MPI_File file, *newfile;
    const char *name;
    MPI_Offset offset;
    MPI_Aint target_disp;
    MPI_Count target_count;
    MPI_Datatype target_type;
    const void *compare_addr;
    int mode; /* a lock type, an access mode, whence, atomicity, the error code of MPI_Abort */
    int assertions;
    MPI_Datatype etype, filetype;

    /* The memory of a window or of an attached buffer; the size of a file. */
    void *base, **baseptr;
    MPI_Count size;
    MPI_Aint disp_unit;

    /* Constructors of communicators. A graph has its nodes, index and edges where a grid has its
     * ndims, dims and periods. */
    int color;
    int local_leader, remote_leader;
    MPI_Comm peer_comm;
    int axes;
    const int *extents, *links;

    /* A call that works on sendbuf, recvbuf or both without any transfer, such as MPI_Pack. */
    MPI_Count items;
    MPI_Datatype datatype;

    /* Every other parameter, at its position in the C binding. */
    union pmpi_value other[PMPI_MAX_PARAMS];
};

struct pmpi_call {
    const struct pmpi_function *function;
    const void *caller;       /* the return address in the program */
    pmpi_target target;       /* the next tool's or the library's function */
    struct vt_thread *thread; /* NULL if this call is not recorded */
    bool from_fortran;
    bool hidden;               /* a language binding made this call on its own */
    union pmpi_value returned; /* of the few functions that return no error code */
    struct pmpi_args args;
};

/* Whether `function` fills that field of struct pmpi_args. */
#define PMPI_HAS(function, field) (((function)->fields >> PMPI_FIELD_##field & 1) != 0)

_Static_assert(PMPI_FIELD_COUNT <= 64, "a function has one bit for each field");

/* The position of the parameter that fills that field first, which the function must have. */
#define PMPI_POSITION(function, field) pmpi_position_at(function, offsetof(struct pmpi_args, field))

static inline int pmpi_position_at(const struct pmpi_function *function, size_t offset)
{
    int position = 0;
    while (function->params[position].offset != offset)
        position++;
    return position;
}

/* Element `i` of sendcounts or recvcounts. */
static inline MPI_Count pmpi_count_at(const struct pmpi_call *call, const void *counts, int i)
{
    return call->function->flags & PMPI_LARGE ? ((const MPI_Count *)counts)[i]
                                              : ((const int *)counts)[i];
}

/* The value of parameter `position`, widened. */
static inline union pmpi_value pmpi_argument(const struct pmpi_call *call, int position)
{
    const struct pmpi_param *param = &call->function->params[position];
    const char *place = (const char *)&call->args + param->offset;
    union pmpi_value value;
    if (param->size == sizeof(int)) {
        int narrow;
        memcpy(&narrow, place, sizeof narrow);
        value.integer = narrow;
    } else {
        memcpy(&value, place, sizeof value);
    }
    return value;
}

/* What lets a call run: pmpi_proceed(), or its generated form for one function. */
typedef int pmpi_step(struct pmpi_call *call);

/* pmpi_forward() for the calls that make or free a communicator. */
int pmpi_forward_comm_call(struct pmpi_call *call);

/* Runs the call in MPI with call->args as they are now, and returns its error code. A communicator
 * that the call makes or frees is in or out of pmpi/comms.h's table when this returns. */
static inline int pmpi_forward(struct pmpi_call *call)
{
    if (VT_UNLIKELY(PMPI_HAS(call->function, newcomm)))
        return pmpi_forward_comm_call(call);
    return call->function->forward(call);
}

/* Stands between the tracer and MPI. It may call pmpi_forward(), do the same work through other
 * calls, or refuse. It must leave the outputs that the program expects and return the error code.
 * It sees calls before MPI_Init and after MPI_Finalize too. MPI calls that it makes itself, through
 * PMPI_REAL(), are neither recorded nor intercepted. */
typedef int pmpi_interceptor(struct pmpi_call *call);

/* What tells libVT, libVTmc and their like apart. Each library's back end defines pmpi_variant. */
struct pmpi_variant {
    /* Runs once, at the first MPI call and before it. Returns whether to write a trace. */
    bool (*start)(void);
    pmpi_interceptor *intercept; /* or NULL */
    /* Or NULL. Runs once in a process that traces, when its trace has been opened. */
    void (*opened)(void);
    /* Or NULL. A Fortran binding has returned without calling `function`. */
    void (*bypassed)(const struct pmpi_function *function);
};

extern const struct pmpi_variant pmpi_variant;

/* The variant's at first. While MPI starts, a feature may put its own in front. */
VT_HIDDEN_VARIABLE pmpi_interceptor *pmpi_intercept;

int pmpi_proceed(struct pmpi_call *call);

/* Whether pmpi_proceed() would do no more than call MPI. */
VT_INLINE bool pmpi_only_forwards(const struct pmpi_function *function)
{
    return VT_LIKELY(pmpi_intercept == NULL) && !PMPI_HAS(function, newcomm);
}

/* Copies all but the arguments. */
VT_INLINE void pmpi_copy_head(struct pmpi_call *to, const struct pmpi_call *from)
{
    to->function = from->function;
    to->caller = from->caller;
    to->target = from->target;
    to->thread = from->thread;
    to->from_fortran = from->from_fortran;
    to->hidden = from->hidden;
    to->returned = from->returned;
}

#endif
