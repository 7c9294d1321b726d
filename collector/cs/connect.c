#include "collector/cs/connect.h"

#include "util/log.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Whoever cancels needs no message. */
static bool check(bool reached, const char *whom, const struct cs_contact *contact)
{
    if (reached || errno == ECANCELED)
        return reached;
    const char *cause = errno == ECONNRESET ? "it has given up, or refuses this contact string"
                        : errno == EACCES   ? "another program answers there"
                                            : strerror(errno);
    if (contact != NULL)
        vt_log_warn("cannot reach the %s on %s, port %u: %s", whom, contact->host, contact->port,
                    cause);
    else
        vt_log_warn("cannot reach the %s: %s", whom, cause);
    return false;
}

static int by_number(const void *left, const void *right)
{
    int32_t a = ((const struct cs_peer *)left)->identity.number;
    int32_t b = ((const struct cs_peer *)right)->identity.number;
    return (a > b) - (a < b);
}

static void clear(struct cs_peer *peers, int count)
{
    for (int i = 0; i < count; i++)
        peers[i] = (struct cs_peer){.link = -1};
}

static bool close_all(struct cs_peer *peers, int count)
{
    for (int i = 0; i < count; i++)
        cs_close(&peers[i].link);
    return false;
}

static bool receive_all(enum cs_role role, int count, struct cs_peer *peers)
{
    bool reached = true;
    for (int i = 0; i < count && reached; i++)
        reached = cs_listener_accept(role, &peers[i]);
    return check(reached, role == CS_CLIENT ? "clients" : "children", NULL);
}

/* It calls at all even after a failure, so that none is left waiting. */
static bool call_all(const struct cs_contact *contacts, int count, struct cs_peer *peers)
{
    const struct cs_identity own = {CS_SERVER, 0};
    bool reached = true;
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < i; j++) {
            if (memcmp(contacts[i].caller_key, contacts[j].caller_key, CS_KEY_SIZE) == 0) {
                vt_log_warn("contact strings %d and %d are the same", j + 1, i + 1);
                reached = false;
            }
        }
        reached &= check(cs_handshake_begin(&contacts[i], own, &peers[i]), "client", &contacts[i]);
    }
    for (int i = 0; i < count && reached; i++)
        reached = check(cs_handshake_finish(&contacts[i], &peers[i]), "client", &contacts[i]);
    return reached;
}

bool cs_connect_clients(const struct cs_contact *contacts, int count, struct cs_peer *peers)
{
    clear(peers, count);
    if (contacts ? !call_all(contacts, count, peers) : !receive_all(CS_CLIENT, count, peers))
        return close_all(peers, count);
    qsort(peers, (size_t)count, sizeof *peers, by_number);
    for (int i = 0; i < count; i++) {
        if (peers[i].identity.number != i + 1) {
            vt_log_warn("the %d clients must be numbered from 1, but number %d stands where %d "
                        "belongs",
                        count, peers[i].identity.number, i + 1);
            return close_all(peers, count);
        }
    }
    return true;
}

bool cs_connect_children(int count, struct cs_peer *peers)
{
    clear(peers, count);
    if (!receive_all(CS_CHILD, count, peers))
        return close_all(peers, count);
    qsort(peers, (size_t)count, sizeof *peers, by_number);
    return true;
}

int cs_connect_upward(const struct cs_contact *contact, struct cs_identity own,
                      struct cs_assignment *assignment)
{
    struct cs_peer peer = {.link = -1};
    bool reached =
        (contact ? cs_handshake_begin(contact, own, &peer) && cs_handshake_finish(contact, &peer)
                 : cs_listener_accept(CS_SERVER, &peer)) &&
        cs_receive(peer.link, assignment, sizeof *assignment, CS_UNTIL_CANCELLED);
    assignment->plan.path[sizeof assignment->plan.path - 1] = '\0';
    assignment->plan.protocol_path[0] = '\0';
    if (!check(reached, own.role == CS_CHILD ? "parent" : "server", contact))
        cs_close(&peer.link);
    return peer.link;
}
