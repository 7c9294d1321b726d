/* GLOBAL:MSG:RACE. The latest receives from any source are remembered, and each later message is
 * held against them. The caller holds the engine's lock. */
#ifndef VT_CHECKER_CHECKS_P2P_RACES_H
#define VT_CHECKER_CHECKS_P2P_RACES_H

#include "checker/checks/p2p/posting.h"

/* The receive has just been paired with its header. */
void checker_races_paired(const struct checker_posting *posting);

/* This process sends a message to a world rank. */
void checker_races_sending(int rank);

/* After a sweep: adds a fact for each receive that could have taken `stray` for its own message. */
void checker_races_describe(const struct checker_message *stray, struct checker_snapshot *snapshot);

#endif
