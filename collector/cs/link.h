/* TCP connections between the processes of a run without MPI, and the contact strings that lead to
 * them. A function that fails sets errno. */
#ifndef VT_COLLECTOR_CS_LINK_H
#define VT_COLLECTOR_CS_LINK_H

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CS_KEY_SIZE = 16,
    CS_HOST_SIZE = 256,
    CS_CONTACT_SIZE = CS_HOST_SIZE + 4 * CS_KEY_SIZE + 16
};

/* Whoever connects proves with `caller_key` that it was given the contact string, and the listener
 * proves with `listener_key` that it wrote it. */
struct cs_contact {
    char host[CS_HOST_SIZE];
    unsigned port;
    uint8_t caller_key[CS_KEY_SIZE], listener_key[CS_KEY_SIZE];
};

void cs_contact_format(const struct cs_contact *contact, char text[CS_CONTACT_SIZE]);
bool cs_contact_parse(const char *text, struct cs_contact *contact);

/* How long to wait. */
enum cs_patience {
    CS_UNTIL_CANCELLED, /* for a process that may take any time to get ready */
    CS_BRIEFLY          /* for one that should answer at once */
};

/* Makes waits with CS_UNTIL_CANCELLED fail with ECANCELED. Safe in a signal handler. */
void cs_set_cancelled(bool cancelled);

/* Until one of the descriptors is ready. */
bool cs_wait(struct pollfd *descriptors, size_t count, enum cs_patience patience);

/* Opens a port on CONTACT-ADDRESS, and makes up its keys. No descriptor here ever blocks. */
bool cs_listen(struct cs_contact *contact, int *listener);
bool cs_accept(int listener, int *link);
bool cs_connect(const struct cs_contact *contact, int *link);

bool cs_send(int link, const void *data, size_t size);

/* ECONNRESET if the other end has closed. */
bool cs_receive(int link, void *data, size_t size, enum cs_patience patience);

/* Unless it is -1, which it then becomes. */
void cs_close(int *descriptor);

#endif
