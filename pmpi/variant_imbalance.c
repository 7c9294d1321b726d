/* libVTim: traces only the MPI calls in which a rank can wait for another. */
#include "collector/core/streams/names.h"
#include "pmpi/call.h"
#include "pmpi/tracer.h"

#include <string.h>

static bool can_block(const struct pmpi_function *function)
{
    if (function->flags & (PMPI_NONBLOCKING | PMPI_PERSISTENT | PMPI_POLL | PMPI_BUFFERED))
        return false;
    switch (function->family) {
    case PMPI_FAMILY_init:
    case PMPI_FAMILY_finalize:
    case PMPI_FAMILY_send:
    case PMPI_FAMILY_recv:
    case PMPI_FAMILY_sendrecv:
    case PMPI_FAMILY_probe:
    case PMPI_FAMILY_mrecv:
    case PMPI_FAMILY_completion:
    case PMPI_FAMILY_collective:
    case PMPI_FAMILY_comm_create:
    case PMPI_FAMILY_win_create:
    case PMPI_FAMILY_win_free:
    case PMPI_FAMILY_win_sync:
    case PMPI_FAMILY_file_open:
    case PMPI_FAMILY_file_close:
    case PMPI_FAMILY_file_collective:
    case PMPI_FAMILY_io:
    case PMPI_FAMILY_io_end:
        return true;
    default:
        return false;
    }
}

static bool shows(const char *class_name, const char *name)
{
    for (int id = 0; strcmp(class_name, "MPI") == 0 && id < PMPI_FUNCTION_COUNT; id++) {
        if (pmpi_functions[id] != NULL && strcmp(pmpi_functions[id]->name, name) == 0)
            return can_block(pmpi_functions[id]);
    }
    return false;
}

static bool start(void)
{
    vt_names_restrict(shows);
    return pmpi_tracer_start();
}

const struct pmpi_variant pmpi_variant = {.start = start, .opened = pmpi_tracer_opened};
