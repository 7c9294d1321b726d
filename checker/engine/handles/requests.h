/* The table of the program's request handles, whichever family has made them. The caller holds the
 * engine's lock. */
#ifndef VT_CHECKER_ENGINE_HANDLES_REQUESTS_H
#define VT_CHECKER_ENGINE_HANDLES_REQUESTS_H

#include "pmpi/call.h"

struct checker_request;

/* Returns the handle that the program is to get for MPI's request `flight`. MPI hands out one
 * handle for many finished requests, so if that is in use the result `*is_substitute`. */
MPI_Request checker_request_enter(struct checker_request *request, MPI_Request flight,
                                  bool *is_substitute);

void checker_request_retire(MPI_Request handle, bool is_substitute);

/* NULL for a handle that is not in use. Then `*stale` says whether it once was. */
struct checker_request *checker_request_find(MPI_Request handle, bool *stale);

/* Visits the requests that are left. */
void checker_request_table_finish(void (*visit)(struct checker_request *request));

#endif
