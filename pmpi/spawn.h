/* A spawned process gets the environment of the launcher, which lacks what `veritrace record` or
 * `env` gave the ranks. So the root starts `env SETTING... COMMAND` in place of each command. */
#ifndef VT_PMPI_SPAWN_H
#define VT_PMPI_SPAWN_H

#include "pmpi/call.h"

/* NULL, or one more NAME=VALUE for the jobs that this thread spawns. */
extern VT_THREAD_LOCAL char *pmpi_spawn_setting;

/* Runs a call that makes a communicator, with that change if it is one that spawns. */
int pmpi_forward_with_heirs(struct pmpi_call *call);

#endif
