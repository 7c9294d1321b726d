#include "checker/checks/p2p/copies.h"

#include "checker/checks/p2p/transfer.h"
#include "checker/engine/job.h"
#include "checker/engine/transport/control.h"
#include "checker/engine/transport/outbox.h"

#include <limits.h>
#include <stdlib.h>

enum {
    SELF_TAG = 2 /* on the control communicator */
};

struct checker_copy {
    int64_t size;
    char bytes[];
};

static void free_copy(void *copy, const MPI_Status *status)
{
    (void)status;
    free(copy);
}

static struct checker_outbox unreceived = {.finished = free_copy};

/* Describes `size` packed bytes with an int count. */
static int packed_form(int64_t size, MPI_Datatype *type)
{
    enum {
        BLOCK = 1 << 30
    };
    *type = MPI_PACKED;
    if (size <= INT_MAX)
        return (int)size;
    MPI_Datatype parts[] = {MPI_DATATYPE_NULL, MPI_PACKED};
    int lengths[] = {(int)(size / BLOCK), (int)(size % BLOCK)};
    MPI_Aint places[] = {0, size - lengths[1]};
    PMPI_REAL(Type_contiguous)(BLOCK, MPI_PACKED, &parts[0]);
    PMPI_REAL(Type_create_struct)(2, lengths, places, parts, type);
    PMPI_REAL(Type_commit)(type);
    PMPI_REAL(Type_free)(&parts[0]);
    return 1;
}

static void drop_form(MPI_Datatype type)
{
    if (type != MPI_PACKED)
        PMPI_REAL(Type_free)(&type);
}

/* For device memory, and layouts that we do not know. */
static int pack_through_mpi(const struct checker_request *send)
{
    MPI_Comm comm = checker_control_comm();
    MPI_Request request = MPI_REQUEST_NULL;
    int code = checker_real_send(0, &send->claim.buffer, send->datatype, checker_job.rank, SELF_TAG,
                                 comm, &request);
    if (code != MPI_SUCCESS)
        return code;
    MPI_Datatype type = MPI_PACKED;
    int count = packed_form(send->copy->size, &type);
    PMPI_REAL(Recv)
    (send->copy->bytes, count, type, checker_job.rank, SELF_TAG, comm, MPI_STATUS_IGNORE);
    drop_form(type);
    return PMPI_REAL(Wait)(&request, MPI_STATUS_IGNORE);
}

int checker_copy_make(struct checker_request *send)
{
    const struct checker_buffer *buffer = &send->claim.buffer;
    if (buffer->count > 0 && !buffer->type)
        return MPI_ERR_TYPE;
    checker_outbox_tidy(&unreceived);
    send->copy = malloc(sizeof *send->copy + (size_t)checker_buffer_bytes(buffer));
    if (!send->copy)
        return MPI_ERR_NO_MEM;
    send->copy->size = checker_buffer_bytes(buffer);
    if (buffer->count == 0 || checker_memory_pack(buffer, send->copy->bytes) == CHECKER_READ)
        return MPI_SUCCESS;
    return pack_through_mpi(send);
}

int checker_copy_launch(struct checker_request *send)
{
    MPI_Datatype type = MPI_PACKED;
    struct checker_buffer packed = {.base = send->copy->bytes,
                                    .count = packed_form(send->copy->size, &type)};
    int code = checker_real_send(0, &packed, type, send->peer, send->tag, send->comm_handle,
                                 &send->flight);
    drop_form(type);
    return code;
}

void checker_copy_drop(struct checker_request *send, bool completed)
{
    if (completed)
        free(send->copy);
    else
        checker_outbox_add(&unreceived, send->flight, send->copy);
    send->copy = NULL;
}

void checker_copies_finish(void)
{
    checker_outbox_abandon(&unreceived);
}
