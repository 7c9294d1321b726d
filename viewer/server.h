/* Serves the page and its answers on the loopback interface, to those who know a random token. */
#ifndef VT_VIEWER_SERVER_H
#define VT_VIEWER_SERVER_H

#include "viewer/watched.h"

struct server {
    struct watched traces;
    int port; /* 0 for any; then the one that was taken */
    char token[33];
    int socket; /* private */
};

/* Both return NULL, or a message for the caller to free. The first takes the port, and needs no
 * traces yet. After the second, other threads answer until the process ends. */
char *server_listen(struct server *server);
char *server_start(struct server *server);

#endif
