/* The handshake. Each side of a new connection sends one greeting with its key from the contact
 * string; nothing else is read from a connection, or sent to it, before that key has been seen.
 * A function that fails sets errno. One thread at a time may use them. */
#ifndef VT_COLLECTOR_CS_HANDSHAKE_H
#define VT_COLLECTOR_CS_HANDSHAKE_H

#include "collector/cs/link.h"

enum cs_role {
    CS_ALONE,
    CS_SERVER,
    CS_CLIENT,
    CS_CHILD /* for VT_attach() */
};

struct cs_identity {
    int32_t role, number;
};

struct cs_peer {
    int link;
    struct cs_identity identity;
};

/* Starts to listen, as `own`, and writes the contact string. */
bool cs_listener_open(struct cs_identity own, char contact[CS_CONTACT_SIZE]);
bool cs_listener_is_open(void);

/* Waits for a process of that role. Those of other roles stay for a later call. */
bool cs_listener_accept(enum cs_role role, struct cs_peer *peer);

void cs_listener_close(void);

/* The other side: connects and greets, and then waits to be taken. That fails with EACCES if the
 * listener has another key or version. */
bool cs_handshake_begin(const struct cs_contact *contact, struct cs_identity own,
                        struct cs_peer *peer);
bool cs_handshake_finish(const struct cs_contact *contact, struct cs_peer *peer);

#endif
