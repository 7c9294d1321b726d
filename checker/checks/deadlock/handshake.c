#include "checker/checks/deadlock/handshake.h"

#include "autoconfig.h"
#include "util/clock.h"
#include "util/hash.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define PATIENCE 10.0 /* seconds; an answer is late only if a job without the checker cuts in */

/* A name that starts with a zero byte is no file. Jobs of different versions do not meet. */
static int open_socket(const char *port, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path + 1, sizeof address->sun_path - 1,
             "veritrace-" PACKAGE_VERSION "-%016" PRIx64, vt_hash_text(0, port));
    return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static bool is_same_user(int peer)
{
    struct ucred credentials;
    socklen_t size = sizeof credentials;
    return getsockopt(peer, SOL_SOCKET, SO_PEERCRED, &credentials, &size) == 0 &&
           credentials.uid == geteuid();
}

static bool await_input(struct pollfd *sockets, size_t count, double deadline)
{
    int ready = 0;
    for (double left = 0; ready <= 0 && (left = deadline - vt_clock_seconds()) > 0;)
        ready = poll(sockets, count, (int)(left * 1e3) + 1);
    return ready > 0;
}

struct checker_handshake_server checker_handshake_listen(const char *port)
{
    struct sockaddr_un address;
    int own = open_socket(port, &address);
    if (own >= 0 && (bind(own, (struct sockaddr *)&address, sizeof address) != 0 ||
                     listen(own, SOMAXCONN) != 0)) {
        close(own);
        own = -1;
    }
    return (struct checker_handshake_server){.socket = own};
}

static void drop_client(struct checker_handshake_server *server, size_t index)
{
    close(server->clients.items[index].fd);
    server->clients.items[index] = server->clients.items[--server->clients.count];
}

void checker_handshake_close(struct checker_handshake_server *server)
{
    while (server->clients.count > 0)
        drop_client(server, 0);
    free(server->clients.items);
    if (server->socket >= 0)
        close(server->socket);
}

bool checker_handshake_accept(struct checker_handshake_server *server, bool is_willing)
{
    for (int client = 0; (client = accept4(server->socket, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        if (!is_same_user(client) ||
            !VT_ARRAY_PUSH(&server->clients, (struct pollfd){client, POLLIN, 0}))
            close(client);
    }
    /* One that is left in the queue, for want of a descriptor, could speak for a later accept. */
    if (errno != EAGAIN && server->socket >= 0) {
        close(server->socket);
        server->socket = -1;
    }
    double deadline = vt_clock_seconds() + PATIENCE;
    while (is_willing && server->clients.count > 0 &&
           await_input(server->clients.items, server->clients.count, deadline)) {
        size_t index = 0;
        while (server->clients.items[index].revents == 0)
            index++;
        int client = server->clients.items[index].fd;
        char byte = 0;
        bool agrees =
            recv(client, &byte, 1, MSG_DONTWAIT) == 1 && send(client, &byte, 1, MSG_NOSIGNAL) == 1;
        drop_client(server, index);
        if (agrees)
            return true;
    }
    while (server->clients.count > 0)
        drop_client(server, 0);
    return false;
}

int checker_handshake_begin(const char *port)
{
    struct sockaddr_un address;
    int client = open_socket(port, &address);
    if (client < 0 ||
        (connect(client, (struct sockaddr *)&address, sizeof address) == 0 && is_same_user(client)))
        return client;
    close(client);
    return -1;
}

bool checker_handshake_end(int client, bool is_willing)
{
    if (client < 0)
        return false;
    char byte = 0;
    bool agrees = is_willing && send(client, &byte, 1, MSG_NOSIGNAL) == 1;
    if (agrees)
        await_input(&(struct pollfd){client, POLLIN, 0}, 1, vt_clock_seconds() + PATIENCE);
    shutdown(client, SHUT_RD);
    agrees = agrees && recv(client, &byte, 1, 0) == 1;
    close(client);
    return agrees;
}
