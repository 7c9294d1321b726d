/* Open MPI writes a long message that does not fit past the end of the receive buffer, in whichever
 * call of the receiver finds it. So the receiver has to read the header first:
 *
 *   receiver, on entering any call             sender of a long message, on the same host
 *     shows the room of its smallest receive     sends the header
 *     reads the headers that have come           if the message exceeds the room that is shown,
 *     runs the call, and then shows no room      waits until the header has been read
 *
 * A header that is too long for the receive that will get it is reported at once. If that ends the
 * job, the receive is cancelled. A sender on another host does not wait, but its data follows only
 * a round trip after its header: there the job ends without making any more progress in MPI. */
#ifndef VT_CHECKER_CHECKS_P2P_TOO_LONG_H
#define VT_CHECKER_CHECKS_P2P_TOO_LONG_H

#include "checker/checks/p2p/posting.h"

#ifdef OPEN_MPI
#define CHECKER_MPI_OVERRUNS true
#else
#define CHECKER_MPI_OVERRUNS false
#endif

/* No MPI writes a message of up to so many bytes past a buffer. */
enum {
    CHECKER_LONGEST_HARMLESS = 512
};

/* The first two are for the dispatcher, and take the lock themselves. */
void checker_too_long_enter(const struct pmpi_call *call);
void checker_too_long_leave(void);

/* The rest need the engine's lock. */

/* Whether the header of each message from that world rank, or from any if it is negative, is read
 * in time even if the receive is posted first. */
bool checker_too_long_is_guarded(int rank);

/* A receive of so many bytes is about to be posted. */
void checker_too_long_expect(int64_t room);

/* The header has just left for that world rank, and the message is about to. */
void checker_too_long_await(int rank, int64_t bytes);

/* The header has just arrived. */
void checker_too_long_check(struct checker_message *arrived);

#endif
