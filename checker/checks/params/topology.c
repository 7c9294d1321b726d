/* The MPIs differ on these: one takes a negative extent, and crashes on a missing topology. */
#include "checker/checks/params/params.h"
#include "checker/engine/handles/comm.h"

static bool check_kind(MPI_Comm comm, int wanted, const char *name, struct checker_fault *fault)
{
    int kind = wanted;
    if (checker_comm_of(comm))
        PMPI_REAL(Topo_test)(comm, &kind);
    return kind == wanted ||
           checker_fault_set(fault, MPI_ERR_TOPOLOGY, "The communicator has no %s topology.", name);
}

static bool check_grid(MPI_Comm handle, int64_t count, const int *dims, struct checker_fault *fault)
{
    if (count > 0 && !dims)
        return checker_fault_set(fault, MPI_ERR_ARG, "The argument dims is a null pointer.");
    double places = 1;
    for (int i = 0; i < count; i++) {
        if (dims[i] < 0)
            return checker_fault_set(fault, MPI_ERR_DIMS, "Dimension %d is negative: %d.", i,
                                     dims[i]);
        places *= dims[i];
    }
    const struct checker_comm *comm = checker_comm_of(handle);
    return !comm || comm->inter || places <= comm->peers ||
           checker_fault_set(fault, MPI_ERR_ARG,
                             "The grid has %.0f places, but the communicator has size %d.", places,
                             comm->peers);
}

bool checker_params_check_topology(const struct pmpi_call *call, struct checker_fault *fault)
{
    const struct pmpi_args *args = &call->args;
    switch (call->function->does) {
    case PMPI_DOES_lay_out_grid:
        return check_grid(args->comm, args->axes, args->extents, fault);
    case PMPI_DOES_read_grid:
        return check_kind(args->comm, MPI_CART, "Cartesian", fault);
    case PMPI_DOES_read_graph:
        return check_kind(args->comm, MPI_GRAPH, "graph", fault);
    case PMPI_DOES_read_dist_graph:
        return check_kind(args->comm, MPI_DIST_GRAPH, "distributed graph", fault);
    default:
        return true;
    }
}
