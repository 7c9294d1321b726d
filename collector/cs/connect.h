/* How processes find each other, as VT_clientinit() and VT_serverinit() arranged. Each function
 * prints why it fails. */
#ifndef VT_COLLECTOR_CS_CONNECT_H
#define VT_COLLECTOR_CS_CONNECT_H

#include "collector/cs/handshake.h"
#include "collector/cs/tree.h"

/* These fill `peers` with `count` processes in the order of their numbers, or close all of them. */

/* The server calls at each of `contacts` or, if that is NULL, waits to be called. */
bool cs_connect_clients(const struct cs_contact *contacts, int count, struct cs_peer *peers);
bool cs_connect_children(int count, struct cs_peer *peers);

/* A client or child calls at `contact` or, if that is NULL, waits for the server. Returns the link,
 * or -1. */
int cs_connect_upward(const struct cs_contact *contact, struct cs_identity own,
                      struct cs_assignment *assignment);

#endif
