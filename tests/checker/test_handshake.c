/* Two jobs must come to the same result on whether both are checked. */
#include "checker/checks/deadlock/handshake.h"
#include "tests/harness/unit.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

struct client {
    int socket;
    bool agrees;
    pthread_t thread;
};

static const char *port(void)
{
    static char name[32];
    snprintf(name, sizeof name, "test port %d", (int)getpid());
    return name;
}

static void *speak(void *argument)
{
    struct client *client = argument;
    client->agrees = checker_handshake_end(client->socket, true);
    return NULL;
}

/* MPI has connected that client. */
static void expect(struct checker_handshake_server *server, bool is_willing, int socket,
                   bool result)
{
    struct client client = {.socket = socket};
    ck_assert_int_eq(pthread_create(&client.thread, NULL, speak, &client), 0);
    ck_assert_int_eq(checker_handshake_accept(server, is_willing), result);
    pthread_join(client.thread, NULL);
    ck_assert_int_eq(client.agrees, result);
}

START_TEST(a_side_without_the_checker_is_not_waited_for)
{
    ck_assert_int_eq(checker_handshake_begin(port()), -1);
    struct checker_handshake_server server = checker_handshake_listen(port());
    expect(&server, true, -1, false);
    checker_handshake_close(&server);
}
END_TEST

START_TEST(clients_that_queue_agree_in_the_order_of_mpi)
{
    struct checker_handshake_server server = checker_handshake_listen(port());
    int first = checker_handshake_begin(port());
    int failed = checker_handshake_begin(port());
    int third = checker_handshake_begin(port());
    ck_assert(!checker_handshake_end(failed, false));
    expect(&server, true, third, true);
    expect(&server, true, first, true);
    checker_handshake_close(&server);
}
END_TEST

START_TEST(a_client_that_was_passed_over_cannot_speak_for_a_later_accept)
{
    struct checker_handshake_server server = checker_handshake_listen(port());
    int late = checker_handshake_begin(port());
    expect(&server, false, checker_handshake_begin(port()), false);
    expect(&server, true, late, false);
    expect(&server, true, checker_handshake_begin(port()), true);
    checker_handshake_close(&server);
}
END_TEST

int main(void)
{
    return UNIT_RUN("handshake", a_side_without_the_checker_is_not_waited_for,
                    clients_that_queue_agree_in_the_order_of_mpi,
                    a_client_that_was_passed_over_cannot_speak_for_a_later_accept);
}
