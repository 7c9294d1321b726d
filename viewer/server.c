#include "viewer/server.h"

#include "autoconfig.h"

#ifdef HAVE_MICROHTTPD
#include "viewer/page.h"
#include "viewer/request.h"

#include <microhttpd.h>
#include <netinet/in.h>
#include <sys/random.h>

#if MHD_VERSION < 0x00097002
typedef int verdict;
#else
typedef enum MHD_Result verdict;
#endif

enum {
    MOST_CONNECTIONS = 64,
    IDLE_SECONDS = 120,
    REQUEST_ROOM = 1 << 18 /* bytes; a list of ranks can be long */
};

static const char *parameter(void *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
}

/* What follows "/TOKEN", or NULL. The time taken does not tell where a guess goes wrong. */
static const char *after_token(const struct server *server, const char *url)
{
    size_t length = strlen(server->token);
    if (strlen(url) <= length)
        return NULL;
    int difference = url[0] ^ '/';
    for (size_t i = 0; i < length; i++)
        difference |= url[i + 1] ^ server->token[i];
    return difference == 0 && url[length + 1] == '/' ? url + length + 2 : NULL;
}

/* Returns the status. */
static unsigned respond(struct server *server, struct MHD_Connection *connection, const char *name,
                        struct must_text *body, const char **type)
{
    if (*name == '\0') {
        *type = "text/html; charset=utf-8";
        page_write(body->out, NULL, 0);
        return MHD_HTTP_OK;
    }
    switch (request_answer(body, &server->traces, &(struct request){name, parameter, connection})) {
    case REQUEST_ANSWERED:
        *type = "application/json";
        return MHD_HTTP_OK;
    case REQUEST_WRONG:
        return MHD_HTTP_BAD_REQUEST;
    case REQUEST_OUT_OF_DATE:
        return MHD_HTTP_CONFLICT;
    default:
        fputs("There is no such page.\n", body->out);
        return MHD_HTTP_NOT_FOUND;
    }
}

static verdict handle(void *context, struct MHD_Connection *connection, const char *url,
                      const char *method, const char *version, const char *upload,
                      size_t *upload_size, void **progress)
{
    (void)version, (void)upload, (void)upload_size;
    bool reads = strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0;
    /* An answer to the first call, before the request is complete, would close the connection. */
    if (reads && *progress == NULL) {
        *progress = context;
        return MHD_YES;
    }
    const char *name = after_token(context, url);
    const char *type = "text/plain; charset=utf-8";
    unsigned status = name == NULL ? MHD_HTTP_FORBIDDEN : MHD_HTTP_METHOD_NOT_ALLOWED;
    struct must_text body;
    must_text_begin(&body);
    if (name == NULL)
        fputs("Open the whole address that 'veritrace view' printed.\n", body.out);
    else if (reads)
        status = respond(context, connection, name, &body, &type);
    must_text_end(&body);

    struct MHD_Response *response =
        MHD_create_response_from_buffer(body.size, body.text, MHD_RESPMEM_MUST_FREE);
    must(response != NULL);
    MHD_add_response_header(response, "Content-Type", type);
    MHD_add_response_header(response, "Cache-Control", "no-store");
    MHD_add_response_header(response, "Referrer-Policy", "no-referrer");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    verdict queued = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return queued;
}

char *server_listen(struct server *server)
{
    uint8_t random[sizeof server->token / 2];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return must_format("cannot make a random token: %s", strerror(errno));
    for (size_t i = 0; i < sizeof random; i++)
        snprintf(server->token + 2 * i, 3, "%02x", random[i]);

    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)server->port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    server->socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (server->socket < 0 ||
        setsockopt(server->socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(server->socket, (struct sockaddr *)&address, size) != 0 ||
        listen(server->socket, MOST_CONNECTIONS) != 0 ||
        getsockname(server->socket, (struct sockaddr *)&address, &size) != 0)
        return must_format("cannot listen on port %d: %s; choose another with --port", server->port,
                           strerror(errno));
    server->port = ntohs(address.sin_port);
    return NULL;
}

char *server_start(struct server *server)
{
    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION, 0, NULL, NULL, handle, server,
        MHD_OPTION_LISTEN_SOCKET, server->socket, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)MOST_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)REQUEST_ROOM, MHD_OPTION_END);
    return daemon ? NULL : must_format("cannot start the server: %s", strerror(errno));
}

#else

char *server_listen(struct server *server)
{
    (void)server;
    return must_format("this build lacks libmicrohttpd; 'veritrace report' works without it");
}

char *server_start(struct server *server)
{
    return server_listen(server);
}

#endif
