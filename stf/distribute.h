/* For a team that opens an archive: each process has searched some of the files, and needs the
 * blocks of some of the ranks. Only stf/archive.c needs this. */
#ifndef VT_STF_DISTRIBUTE_H
#define VT_STF_DISTRIBUTE_H

#include "stf/archive.h"

/* Sends each block to the process that reads its rank, and the flaws and the live ranks to all.
 * Files that these name are added to `files`. */
void stf_distribute(struct stf_archive *archive, const struct vt_team *team);

#endif
