/* A fake transport for several ranks in one process. It stands in for checker_control_send(), and
 * holds back each frame for a random time, so that frames overtake one another. The real
 * checker/engine/transport/link.c puts them in order again. */
#ifndef VT_TESTS_CHECKER_PROTOCOLS_NETWORK_H
#define VT_TESTS_CHECKER_PROTOCOLS_NETWORK_H

#include "checker/engine/transport/control.h"
#include "tests/harness/unit.h"

enum {
    MOST_RANKS = 100
};

extern struct network {
    int seed;
    int rank;          /* whose code is running */
    int now;           /* in ms; the test counts it up */
    int longest_delay; /* in ms; it holds for one way in three, and the others are faster */
    long in_flight;    /* frames */
    long overtaken;    /* frames that came after a later one, over all seeds */
} network;

/* Forgets all frames. Everything that is drawn from here on follows from `seed`. */
void network_start(int seed);

/* From `least` to `most`. */
int network_draw(int least, int most);

/* Lets `rank` run, and hands the frames that are due to the listeners. */
void network_poll(int rank);

/* The world ranks of the two groups of a communicator, which must stay in place. `remote` is
 * `local` for an intracommunicator. */
struct checker_comm;
void network_set_members(struct checker_comm *comm, const int *local, const int *remote);

/* Check writes to a file for each assertion that holds, which is too slow here. */
#define EXPECT(condition)                                                                     \
    ((condition) ? (void)0                                                                    \
                 : ck_abort_msg("seed %d, rank %d, at %d ms: %s", network.seed, network.rank, \
                                network.now, #condition))

#endif
