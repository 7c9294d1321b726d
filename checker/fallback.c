/* Weak definitions that check nothing, for the families that are not linked in yet. Delete this
 * file once they all are. */
#include "checker/collective/collective.h"
#include "checker/p2p/p2p.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define WEAK __attribute__((weak))

/* NOLINTBEGIN */
/* clang-format off */
WEAK const struct checker_family checker_progress_family, checker_memory_family,
    checker_types_family, checker_p2p_family, checker_collective_family;
WEAK void checker_control_listen(enum checker_topic topic, checker_listener *listener) {}
WEAK void checker_control_send(int rank, enum checker_topic topic, const void *bytes, size_t size) {}
WEAK void checker_control_poll(void) {}
WEAK MPI_Comm checker_control_comm(void) { return MPI_COMM_WORLD; }
WEAK void checker_memory_enter_mpi(void) {}
WEAK void checker_memory_leave_mpi(void) {}
WEAK enum checker_type_state checker_type_state(MPI_Datatype handle) { return CHECKER_TYPE_USABLE; }
WEAK bool checker_type_origin(MPI_Datatype handle, struct checker_origin *origin) { return false; }
WEAK struct checker_type *checker_type_of(MPI_Datatype handle) { return NULL; }
WEAK void checker_request_adopt(struct pmpi_call *call, const struct checker_attachment *attachment) {}
WEAK struct checker_collectives *checker_collectives_new(struct checker_comm *comm) { return NULL; }
WEAK void checker_collectives_free(struct checker_collectives *collectives) {}
WEAK void checker_collective_announce_free(struct checker_comm *comm, const struct pmpi_call *call) {}
WEAK void checker_collective_finalize(const struct pmpi_call *call) {}
WEAK void checker_collective_poll(void) {}
/* clang-format on */
/* NOLINTEND */
