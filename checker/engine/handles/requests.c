#include "checker/engine/handles/requests.h"

#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
#include "checker/engine/transport/control.h"
#include "util/array.h"

static struct vt_map table;
static char retired; /* its address stands for a handle that is no longer in use */
static VT_ARRAY(MPI_Request) spare_substitutes;

/* A substitute is a handle that MPI has given to nobody. MPICH has room for only 262,144 requests,
 * but leaves the numbers behind its null handle unused. Other MPIs look inside a handle to convert
 * it for Fortran, so they get a real request that is never started. */
#if defined MPICH_VERSION && !defined MPI_ABI_VERSION
static MPI_Request make_substitute(void)
{
    static int made;
    return MPI_REQUEST_NULL + ++made;
}

static void destroy_substitute(const MPI_Request *substitute)
{
    (void)substitute;
}
#else
static MPI_Request make_substitute(void)
{
    MPI_Request substitute = MPI_REQUEST_NULL;
    while (PMPI_REAL(Recv_init)(NULL, 0, MPI_BYTE, 0, 0, checker_control_comm(), &substitute) !=
           MPI_SUCCESS)
        checker_await_memory();
    return substitute;
}

static void destroy_substitute(MPI_Request *substitute)
{
    PMPI_REAL(Request_free)(substitute);
}
#endif

MPI_Request checker_request_enter(struct checker_request *request, MPI_Request flight,
                                  bool *is_substitute)
{
    assert(checker_is_locked());
    struct vt_map_entry *entry = vt_map_find(&table, PMPI_KEY(flight));
    MPI_Request handle = flight;
    *is_substitute = entry && entry->pointer != &retired;
    if (*is_substitute)
        handle = spare_substitutes.count > 0 ? spare_substitutes.items[--spare_substitutes.count]
                                             : make_substitute();
    if (entry && !*is_substitute)
        entry->pointer = request;
    else
        checker_insist_put(&table, PMPI_KEY(handle), request);
    return handle;
}

void checker_request_retire(MPI_Request handle, bool is_substitute)
{
    struct vt_map_entry *entry = vt_map_find(&table, PMPI_KEY(handle));
    assert(checker_is_locked() && entry && entry->pointer != &retired);
    entry->pointer = &retired;
    if (is_substitute && !VT_ARRAY_PUSH(&spare_substitutes, handle))
        destroy_substitute(&handle);
}

struct checker_request *checker_request_find(MPI_Request handle, bool *stale)
{
    void *found = vt_map_get(&table, PMPI_KEY(handle));
    *stale = found == &retired && !checker_job.unchecked;
    return found == &retired ? NULL : found;
}

void checker_request_table_finish(void (*visit)(struct checker_request *request))
{
    for (size_t i = 0; i < table.capacity; i++) {
        void *request = table.entries[i].pointer;
        if (request && request != &retired)
            visit(request);
    }
    while (spare_substitutes.count > 0)
        destroy_substitute(&spare_substitutes.items[--spare_substitutes.count]);
}
