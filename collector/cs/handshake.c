#include "collector/cs/handshake.h"

#include "util/array.h"
#include "util/log.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

/* Changes with any structure that is sent. As a number it also tells byte orders apart. */
#define PROTOCOL UINT64_C(0x5654637300000001)

enum {
    MOST_STRANGERS = 256
};

struct greeting {
    uint64_t protocol;
    uint8_t key[CS_KEY_SIZE];
    struct cs_identity identity;
};

/* A connection that has not greeted yet. */
struct stranger {
    int link;
    size_t received;
    struct greeting greeting;
};

static int listener = -1;
static struct cs_contact own_contact;
static struct cs_identity own_identity;
static struct stranger strangers[MOST_STRANGERS]; /* the oldest first */
static size_t stranger_count;
static VT_ARRAY(struct cs_peer) guests;

static int greet(int link, const uint8_t *key, struct cs_identity identity)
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

int cs_lobby_open(struct cs_identity own, char contact[CS_CONTACT_SIZE])
{
    own_identity = own;
    int error = cs_listen(&own_contact, &listener);
    if (error == 0)
        cs_contact_format(&own_contact, contact);
    return error;
}

bool cs_lobby_is_open(void)
{
    return listener >= 0;
}

static void turn_away(struct stranger *stranger)
{
    static bool warned;
    if (!warned)
        vt_log_warn("refused a connection to port %u that did not have the secret of the contact "
                    "string, or came from another version",
                    own_contact.port);
    warned = true;
    cs_close(&stranger->link);
}

/* Afterwards `link` is -1 unless the greeting is still to come. */
static void hear(struct stranger *stranger)
{
    ssize_t got = recv(stranger->link, (char *)&stranger->greeting + stranger->received,
                       sizeof stranger->greeting - stranger->received, 0);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (got > 0 && (stranger->received += (size_t)got) < sizeof stranger->greeting)
        return;
    if (got <= 0 || !is_genuine(&stranger->greeting, own_contact.knock) ||
        !VT_ARRAY_RESERVE(&guests, guests.count + 1)) {
        turn_away(stranger);
        return;
    }
    guests.items[guests.count++] = (struct cs_peer){stranger->link, stranger->greeting.identity};
    stranger->link = -1;
}

static void forget_closed_strangers(void)
{
    size_t kept = 0;
    for (size_t i = 0; i < stranger_count; i++) {
        if (strangers[i].link >= 0)
            strangers[kept++] = strangers[i];
    }
    stranger_count = kept;
}

/* Silent connections cannot keep others out: the oldest gives way. */
static int admit(void)
{
    int link;
    int error = cs_accept(listener, &link);
    bool is_short = error == EMFILE || error == ENFILE || error == ENOMEM || error == ENOBUFS;
    if (is_short && stranger_count == 0)
        return error;
    if (is_short || (error == 0 && stranger_count == MOST_STRANGERS)) {
        turn_away(&strangers[0]);
        forget_closed_strangers();
    }
    if (error == 0)
        strangers[stranger_count++] = (struct stranger){.link = link};
    return 0;
}

static int attend(void)
{
    struct pollfd watched[1 + MOST_STRANGERS] = {{.fd = listener, .events = POLLIN}};
    for (size_t i = 0; i < stranger_count; i++)
        watched[1 + i] = (struct pollfd){.fd = strangers[i].link, .events = POLLIN};
    int error = cs_wait(watched, 1 + stranger_count, CS_UNTIL_CANCELLED);
    if (error != 0)
        return error;
    if (watched[0].revents & POLLNVAL)
        return EBADF;
    for (size_t i = 0; i < stranger_count; i++) {
        if (watched[1 + i].revents != 0)
            hear(&strangers[i]);
    }
    forget_closed_strangers();
    return watched[0].revents != 0 ? admit() : 0;
}

int cs_lobby_take(enum cs_role role, struct cs_peer *peer)
{
    int error = 0;
    for (; error == 0; error = attend()) {
        for (size_t i = 0; i < guests.count; i++) {
            if (guests.items[i].identity.role != (int32_t)role)
                continue;
            *peer = guests.items[i];
            guests.items[i] = guests.items[--guests.count];
            greet(peer->link, own_contact.answer, own_identity); /* a failure shows later */
            return 0;
        }
    }
    return error;
}

void cs_lobby_close(void)
{
    cs_close(&listener);
    while (stranger_count > 0)
        cs_close(&strangers[--stranger_count].link);
    while (guests.count > 0)
        cs_close(&guests.items[--guests.count].link);
}

int cs_knock(const struct cs_contact *contact, struct cs_identity own, struct cs_peer *peer)
{
    int error = cs_connect(contact, &peer->link);
    return error != 0 ? error : greet(peer->link, contact->knock, own);
}

int cs_await_answer(const struct cs_contact *contact, struct cs_peer *peer)
{
    struct greeting greeting;
    int error = cs_receive(peer->link, &greeting, sizeof greeting, CS_UNTIL_CANCELLED);
    if (error != 0)
        return error;
    peer->identity = greeting.identity;
    return is_genuine(&greeting, contact->answer) ? 0 : EACCES;
}
