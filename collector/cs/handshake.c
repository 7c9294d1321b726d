#include "collector/cs/handshake.h"

#include "util/array.h"
#include "util/log.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

/* Changes with any structure that is sent. As a number it also tells byte orders apart. */
#define PROTOCOL UINT64_C(0x5654637300000001)

enum {
    MOST_PENDING = 256
};

struct greeting {
    uint64_t protocol;
    uint8_t key[CS_KEY_SIZE];
    struct cs_identity identity;
};

/* A connection that has not greeted yet. */
struct connection {
    int link;
    size_t received;
    struct greeting greeting;
};

static int listener = -1;
static struct cs_contact own_contact;
static struct cs_identity own_identity;
static struct connection pending[MOST_PENDING]; /* the oldest first */
static size_t pending_count;
static VT_ARRAY(struct cs_peer) verified;

static bool greet(int link, const uint8_t *key, struct cs_identity identity)
{
    struct greeting greeting = {.protocol = PROTOCOL, .identity = identity};
    memcpy(greeting.key, key, CS_KEY_SIZE);
    return cs_send(link, &greeting, sizeof greeting);
}

/* Takes the same time wherever the keys differ. */
static bool is_genuine(const struct greeting *greeting, const uint8_t *key)
{
    volatile unsigned difference = 0;
    for (size_t i = 0; i < CS_KEY_SIZE; i++)
        difference |= (unsigned)(greeting->key[i] ^ key[i]);
    return difference == 0 && greeting->protocol == PROTOCOL;
}

bool cs_listener_open(struct cs_identity own, char contact[CS_CONTACT_SIZE])
{
    own_identity = own;
    if (!cs_listen(&own_contact, &listener))
        return false;
    cs_contact_format(&own_contact, contact);
    return true;
}

bool cs_listener_is_open(void)
{
    return listener >= 0;
}

static void refuse(struct connection *connection)
{
    static bool warned;
    if (!warned)
        vt_log_warn("refused a connection to port %u that did not have the secret of the contact "
                    "string, or came from another version",
                    own_contact.port);
    warned = true;
    cs_close(&connection->link);
}

/* Afterwards `link` is -1 unless the greeting is still to come. */
static void read_greeting(struct connection *connection)
{
    ssize_t got = recv(connection->link, (char *)&connection->greeting + connection->received,
                       sizeof connection->greeting - connection->received, 0);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (got > 0 && (connection->received += (size_t)got) < sizeof connection->greeting)
        return;
    if (got <= 0 || !is_genuine(&connection->greeting, own_contact.caller_key) ||
        !VT_ARRAY_RESERVE(&verified, verified.count + 1)) {
        refuse(connection);
        return;
    }
    verified.items[verified.count++] =
        (struct cs_peer){connection->link, connection->greeting.identity};
    connection->link = -1;
}

static void forget_closed(void)
{
    size_t kept = 0;
    for (size_t i = 0; i < pending_count; i++) {
        if (pending[i].link >= 0)
            pending[kept++] = pending[i];
    }
    pending_count = kept;
}

/* Silent connections cannot keep others out: the oldest gives way. */
static bool accept_one(void)
{
    int link;
    int error = cs_accept(listener, &link) ? 0 : errno;
    bool is_short = error == EMFILE || error == ENFILE || error == ENOMEM || error == ENOBUFS;
    if (is_short && pending_count == 0)
        return false;
    if (is_short || (error == 0 && pending_count == MOST_PENDING)) {
        refuse(&pending[0]);
        forget_closed();
    }
    if (error == 0)
        pending[pending_count++] = (struct connection){.link = link};
    return true;
}

static bool poll_once(void)
{
    struct pollfd watched[1 + MOST_PENDING] = {{.fd = listener, .events = POLLIN}};
    for (size_t i = 0; i < pending_count; i++)
        watched[1 + i] = (struct pollfd){.fd = pending[i].link, .events = POLLIN};
    if (!cs_wait(watched, 1 + pending_count, CS_UNTIL_CANCELLED))
        return false;
    errno = EBADF;
    if (watched[0].revents & POLLNVAL)
        return false;
    for (size_t i = 0; i < pending_count; i++) {
        if (watched[1 + i].revents != 0)
            read_greeting(&pending[i]);
    }
    forget_closed();
    return watched[0].revents == 0 || accept_one();
}

bool cs_listener_accept(enum cs_role role, struct cs_peer *peer)
{
    do {
        for (size_t i = 0; i < verified.count; i++) {
            if (verified.items[i].identity.role != (int32_t)role)
                continue;
            *peer = verified.items[i];
            verified.items[i] = verified.items[--verified.count];
            greet(peer->link, own_contact.listener_key, own_identity); /* a failure shows later */
            return true;
        }
    } while (poll_once());
    return false;
}

void cs_listener_close(void)
{
    cs_close(&listener);
    while (pending_count > 0)
        cs_close(&pending[--pending_count].link);
    while (verified.count > 0)
        cs_close(&verified.items[--verified.count].link);
}

bool cs_handshake_begin(const struct cs_contact *contact, struct cs_identity own,
                        struct cs_peer *peer)
{
    return cs_connect(contact, &peer->link) && greet(peer->link, contact->caller_key, own);
}

bool cs_handshake_finish(const struct cs_contact *contact, struct cs_peer *peer)
{
    struct greeting greeting;
    if (!cs_receive(peer->link, &greeting, sizeof greeting, CS_UNTIL_CANCELLED))
        return false;
    peer->identity = greeting.identity;
    errno = EACCES;
    return is_genuine(&greeting, contact->listener_key);
}
