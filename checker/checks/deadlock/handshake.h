/* How two jobs find out that both are checked. No message of MPI's can ask, since a job without the
 * checker would hand it to the program. So they use a local socket, named after the port:
 *
 *   server, or parent                    client, or child
 *   listens
 *                          <------       connects
 *   MPI_Comm_accept                      MPI_Comm_connect
 *   takes those that have connected
 *                          <------       one byte: MPI has connected me
 *   one byte: agreed       ------>
 *
 * The invariants:
 *
 * 1. A client has connected to the socket before MPI can accept it. So if none is waiting there,
 *    the other job has no checker, or runs on another host.
 * 2. A client that was waiting during an accept for which nobody spoke is dropped, as it might
 *    speak late. So the one that speaks belongs to this accept.
 * 3. The client stops reading before it gives up. So the answer is sent only if it is read, and
 * both sides come to the same result.
 *
 * Only processes of one user are heard. Uses no MPI type. */
#ifndef VT_CHECKER_CHECKS_DEADLOCK_HANDSHAKE_H
#define VT_CHECKER_CHECKS_DEADLOCK_HANDSHAKE_H

#include "util/array.h"

#include <poll.h>

struct checker_handshake_server {
    int socket; /* -1 if it could not listen; then nobody is accepted */
    VT_ARRAY(struct pollfd) clients;
};

struct checker_handshake_server checker_handshake_listen(const char *port);
void checker_handshake_close(struct checker_handshake_server *server);

/* After each accept or spawn: whether the other job has agreed. Never unless `is_willing`. */
bool checker_handshake_accept(struct checker_handshake_server *server, bool is_willing);

/* Before the call that connects. Returns a socket, or -1. */
int checker_handshake_begin(const char *port);

/* After it: closes that socket, and returns whether the other job has agreed. */
bool checker_handshake_end(int client, bool is_willing);

#endif
