/* Sends are synchronous, so a rank knows when its own have arrived. It then enters a nonblocking
 * barrier, and receives until that is complete. */
#include "pmpi/sparse_exchange.h"

#include "util/array.h"

#include <sched.h>
#include <string.h>

enum {
    SENDS_AT_ONCE = 32,
    /* A rank can be one exchange ahead of another. Lower tags are left to the caller. */
    FIRST_TAG = 1000,
    TAGS = 2
};

struct inbox {
    MPI_Comm comm;
    int tag;
    size_t size;
    VT_ARRAY(char) bytes;
};

static void receive_until_done(struct inbox *inbox, int count, MPI_Request *requests)
{
    for (int next = 0; next < count;) {
        int done = 0;
        if (PMPI_REAL(Test)(&requests[next], &done, MPI_STATUS_IGNORE) != MPI_SUCCESS || done) {
            next++;
            continue;
        }
        int found = 0;
        MPI_Status status;
        PMPI_REAL(Iprobe)(MPI_ANY_SOURCE, inbox->tag, inbox->comm, &found, &status);
        if (found && VT_ARRAY_RESERVE(&inbox->bytes, inbox->bytes.count + inbox->size)) {
            PMPI_REAL(Recv)
            (inbox->bytes.items + inbox->bytes.count, (int)inbox->size, MPI_BYTE, status.MPI_SOURCE,
             inbox->tag, inbox->comm, MPI_STATUS_IGNORE);
            inbox->bytes.count += inbox->size;
        } else {
            sched_yield();
        }
    }
}

struct pmpi_messages pmpi_sparse_exchange(MPI_Comm comm, struct pmpi_messages outgoing, size_t size)
{
    static int exchanges;
    struct inbox inbox = {.comm = comm, .tag = FIRST_TAG + exchanges++ % TAGS, .size = size};
    MPI_Request requests[SENDS_AT_ONCE];
    for (size_t sent = 0; sent < outgoing.count;) {
        int count = 0;
        for (; count < SENDS_AT_ONCE && sent < outgoing.count; count++, sent++) {
            const char *message = (const char *)outgoing.items + sent * size;
            int to;
            memcpy(&to, message, sizeof to);
            PMPI_REAL(Issend)(message, (int)size, MPI_BYTE, to, inbox.tag, comm, &requests[count]);
        }
        receive_until_done(&inbox, count, requests);
    }
    PMPI_REAL(Ibarrier)(comm, requests);
    receive_until_done(&inbox, 1, requests);
    return (struct pmpi_messages){inbox.bytes.items, inbox.bytes.count / size};
}
