/* A job that ends early has waits that the replays have not reached. The rank that ends it first
 * has all ranks examine those:
 *
 *   asking rank            every rank
 *   ASK              ->    sends the receipts that it has
 *                    <-    HEARD
 *   CLOSE            ->    takes what lacks a receipt for met, and replays up to here
 *                    <-    CYCLE, for each that a rank which is stopping cannot report itself
 *                    <-    DONE, once its reports are out
 *   OVER             ->    need not ask itself any more
 *
 * A rank that stays outside MPI cannot answer. The asking rank then gives up, and the summary says
 * so. */
#ifndef VT_CHECKER_CHECKS_POTENTIAL_LAST_WAITS_H
#define VT_CHECKER_CHECKS_POTENTIAL_LAST_WAITS_H

#include "checker/checks/potential/cycle.h"

void checker_last_waits_start(void);

/* Does what other ranks have asked for. Hold no lock. */
void checker_last_waits_answer(void);

/* Keeps a cycle for the asking rank to report. The caller holds the engine's lock. */
void checker_last_waits_hand_over(struct checker_cycle cycle);

#endif
