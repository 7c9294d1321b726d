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
#define COMM ((MPI_Comm)pmpi_argument(call, 0).integer)
    switch (call->function->base) {
    case PMPI_ID_MPI_Cart_create:
    case PMPI_ID_MPI_Cart_map:
        return check_grid(COMM, pmpi_argument(call, 1).integer, pmpi_argument(call, 2).pointer,
                          fault);
    case PMPI_ID_MPI_Cart_coords:
    case PMPI_ID_MPI_Cart_get:
    case PMPI_ID_MPI_Cart_rank:
    case PMPI_ID_MPI_Cart_shift:
    case PMPI_ID_MPI_Cart_sub:
    case PMPI_ID_MPI_Cartdim_get:
        return check_kind(COMM, MPI_CART, "Cartesian", fault);
    case PMPI_ID_MPI_Graph_get:
    case PMPI_ID_MPI_Graph_neighbors:
    case PMPI_ID_MPI_Graph_neighbors_count:
    case PMPI_ID_MPI_Graphdims_get:
        return check_kind(COMM, MPI_GRAPH, "graph", fault);
    case PMPI_ID_MPI_Dist_graph_neighbors:
    case PMPI_ID_MPI_Dist_graph_neighbors_count:
        return check_kind(COMM, MPI_DIST_GRAPH, "distributed graph", fault);
    default:
        return true;
    }
}
