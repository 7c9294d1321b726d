/* The handler of the calls that synchronise or free a window. */
#ifndef VT_CHECKER_CHECKS_RMA_SYNC_H
#define VT_CHECKER_CHECKS_RMA_SYNC_H

#include "pmpi/call.h"

pmpi_interceptor checker_call_window_sync;
pmpi_interceptor checker_call_window_hints;

#endif
