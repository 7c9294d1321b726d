#include "collector/cs/link.h"

#include "config/config.h"
#include "util/clock.h"
#include "util/descriptors.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#define SCHEME "vtcs/"

enum {
    BRIEF_SECONDS = 30,
    CANCEL_CHECK_MS = 50,
    SOCKET_FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC
};

static const char digits[] = "0123456789abcdef";
static atomic_bool is_cancelled;

static char *format_key(char *text, const uint8_t *key)
{
    for (size_t i = 0; i < CS_KEY_SIZE; i++) {
        *text++ = digits[key[i] >> 4];
        *text++ = digits[key[i] & 15];
    }
    *text = '\0';
    return text;
}

void cs_contact_format(const struct cs_contact *contact, char text[CS_CONTACT_SIZE])
{
    text += snprintf(text, CS_CONTACT_SIZE, SCHEME "%s/%u/", contact->host, contact->port);
    format_key(format_key(text, contact->caller_key), contact->listener_key);
}

static const char *parse_key(const char *text, uint8_t *key)
{
    for (size_t i = 0; i < CS_KEY_SIZE; i++, text += 2)
        key[i] =
            (uint8_t)((strchr(digits, text[0]) - digits) << 4 | (strchr(digits, text[1]) - digits));
    return text;
}

bool cs_contact_parse(const char *text, struct cs_contact *contact)
{
    if (text == NULL || strncmp(text, SCHEME, strlen(SCHEME)) != 0)
        return false;
    text += strlen(SCHEME);
    size_t length = strcspn(text, "/");
    if (length == 0 || length >= CS_HOST_SIZE || text[length] != '/')
        return false;
    snprintf(contact->host, sizeof contact->host, "%.*s", (int)length, text);
    char *keys;
    unsigned long port = strtoul(text + length + 1, &keys, 10);
    const size_t expected = 2 * (sizeof contact->caller_key + sizeof contact->listener_key);
    if (port == 0 || port > UINT16_MAX || *keys++ != '/' || strspn(keys, digits) != expected ||
        keys[expected] != '\0')
        return false;
    contact->port = (unsigned)port;
    parse_key(parse_key(keys, contact->caller_key), contact->listener_key);
    return true;
}

void cs_set_cancelled(bool cancelled)
{
    is_cancelled = cancelled;
}

bool cs_wait(struct pollfd *descriptors, size_t count, enum cs_patience patience)
{
    double deadline = vt_clock_seconds() + BRIEF_SECONDS;
    while (patience == CS_BRIEFLY ? vt_clock_seconds() < deadline : !is_cancelled) {
        int ready = poll(descriptors, count, CANCEL_CHECK_MS);
        if (ready > 0)
            return true;
        if (ready < 0 && errno != EINTR)
            return false;
    }
    errno = patience == CS_BRIEFLY ? ETIMEDOUT : ECANCELED;
    return false;
}

static bool wait_for(int link, short event, enum cs_patience patience)
{
    return cs_wait(&(struct pollfd){.fd = link, .events = event}, 1, patience);
}

static void set_option(int descriptor, int level, int option, int value)
{
    setsockopt(descriptor, level, option, &value, sizeof value);
}

static void tune(int link)
{
    set_option(link, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(link, SOL_SOCKET, SO_KEEPALIVE, 1);
}

/* Tries each address of `host` until `use` accepts a socket for it. */
static bool open_socket(const char *host, unsigned port,
                        bool (*use)(int descriptor, const struct addrinfo *address),
                        int *descriptor)
{
    char service[8];
    snprintf(service, sizeof service, "%u", port);
    struct addrinfo *addresses;
    if (getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses) !=
        0) {
        errno = EHOSTUNREACH;
        return false;
    }
    int error = EHOSTUNREACH;
    for (const struct addrinfo *each = addresses; each != NULL && error != 0 && error != ECANCELED;
         each = each->ai_next) {
        *descriptor =
            vt_descriptor_set_aside(socket(each->ai_family, SOCK_STREAM | SOCKET_FLAGS, 0));
        error = *descriptor >= 0 && use(*descriptor, each) ? 0 : errno;
        if (error != 0)
            cs_close(descriptor);
    }
    freeaddrinfo(addresses);
    errno = error;
    return error == 0;
}

static bool listen_at(int listener, const struct addrinfo *address)
{
    if (address->ai_family == AF_INET6)
        set_option(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    return bind(listener, address->ai_addr, address->ai_addrlen) == 0 &&
           listen(listener, SOMAXCONN) == 0;
}

static unsigned port_of(int listener)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address = {.v6 = {0}};
    getsockname(listener, &address.any, &(socklen_t){sizeof address});
    return ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
}

bool cs_listen(struct cs_contact *contact, int *listener)
{
    *contact = (struct cs_contact){0};
    if (getentropy(contact->caller_key, CS_KEY_SIZE) != 0 ||
        getentropy(contact->listener_key, CS_KEY_SIZE) != 0)
        return false;
    const char *address = vt_config()->contact_address;
    if (!open_socket(address ? address : "::", 0, listen_at, listener) &&
        (address != NULL || !open_socket("0.0.0.0", 0, listen_at, listener)))
        return false;
    if (address != NULL)
        snprintf(contact->host, sizeof contact->host, "%s", address);
    else
        gethostname(contact->host, sizeof contact->host - 1);
    contact->port = port_of(*listener);
    return true;
}

bool cs_accept(int listener, int *link)
{
    *link = vt_descriptor_set_aside(accept4(listener, NULL, NULL, SOCKET_FLAGS));
    if (*link >= 0)
        tune(*link);
    return *link >= 0;
}

static bool connect_to(int link, const struct addrinfo *address)
{
    tune(link);
    if ((connect(link, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS) ||
        !wait_for(link, POLLOUT, CS_UNTIL_CANCELLED))
        return false;
    return getsockopt(link, SOL_SOCKET, SO_ERROR, &errno, &(socklen_t){sizeof errno}) == 0 &&
           errno == 0;
}

/* A host cannot always resolve its own name. */
bool cs_connect(const struct cs_contact *contact, int *link)
{
    char own_name[CS_HOST_SIZE] = "";
    gethostname(own_name, sizeof own_name - 1);
    return open_socket(contact->host, contact->port, connect_to, link) ||
           (errno == EHOSTUNREACH && strcmp(contact->host, own_name) == 0 &&
            open_socket("127.0.0.1", contact->port, connect_to, link));
}

static bool wait_after_failure(int link, short event, enum cs_patience patience)
{
    return (errno == EAGAIN || errno == EINTR) && wait_for(link, event, patience);
}

bool cs_send(int link, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(link, (const char *)data + done, size - done, MSG_NOSIGNAL);
        if (sent >= 0)
            done += (size_t)sent;
        else if (!wait_after_failure(link, POLLOUT, CS_BRIEFLY))
            return false;
    }
    return true;
}

bool cs_receive(int link, void *data, size_t size, enum cs_patience patience)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = recv(link, (char *)data + done, size - done, 0);
        if (got == 0)
            errno = ECONNRESET;
        if (got > 0)
            done += (size_t)got;
        else if (!wait_after_failure(link, POLLIN, patience))
            return false;
    }
    return true;
}

void cs_close(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}
