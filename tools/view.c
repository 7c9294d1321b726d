#include "tools/commands.h"
#include "tools/reading.h"
#include "viewer/server.h"

#include <limits.h>
#include <pwd.h>
#include <signal.h>
#include <unistd.h>

static struct trace *open_trace(const void *arguments, size_t position)
{
    struct reading reading;
    const char *name = ((const struct arguments *)arguments)->operands[position];
    return reading_open(&reading, arguments, name) == EXIT_SUCCESS ? reading.trace : NULL;
}

static void print_address(const struct server *server)
{
    char host[HOST_NAME_MAX + 1] = "HOST";
    gethostname(host, sizeof host - 1);
    const struct passwd *user = getpwuid(geteuid());
    printf("Open http://127.0.0.1:%d/%s/\n"
           "From another computer, first run there:\n"
           "  ssh -N -L %d:127.0.0.1:%d %s%s%s\n"
           "Ctrl-C ends the server.\n",
           server->port, server->token, server->port, server->port, user ? user->pw_name : "",
           user ? "@" : "", host);
    fflush(stdout);
}

/* Returns only after an error. */
static char *serve(struct server *server)
{
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigaddset(&endings, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);
    signal(SIGPIPE, SIG_IGN);
    watched_start_replay(&server->traces);
    char *error = server_start(server);
    if (error != NULL)
        return error;
    print_address(server);

    int ending = 0;
    sigwait(&endings, &ending);
    watched_abandon(&server->traces);
    /* Other threads may be in the middle of a replay. */
    _exit(EXIT_SUCCESS);
}

static int run(const struct arguments *arguments)
{
    long long port = 0;
    if (!flag_integer(arguments, "port", 0, UINT16_MAX, &port))
        return EXIT_USAGE;
    static struct server server;
    server.port = (int)port;
    int status = reading_conclude(server_listen(&server));
    if (status != EXIT_SUCCESS)
        return status;
    server.traces = (struct watched){.count = (size_t)arguments->operand_count,
                                     .step_region = flag_value(arguments, "region", NULL),
                                     .ignored = reading_values_of(arguments, "ignore"),
                                     .with_cache = !flag_given(arguments, "no-cache"),
                                     .open = open_trace,
                                     .context = arguments};
    if (!watched_open(&server.traces))
        return EXIT_FAILURE;
    reading_end_progress();
    return reading_conclude(serve(&server));
}

const struct command view_command = {
    .name = "view",
    .summary = "Serve the charts of a trace to a browser, down to the single event",
    .operands = "TRACE [MORE-TRACES...]",
    .description = "It prints an address, and the ssh command that reaches it from another "
                   "computer. The server listens on the loopback interface only, and the address "
                   "holds a random token. A large trace gets a cache beside it, TRACE-view. A "
                   "second trace is shown beside the first, and traces on different numbers of "
                   "ranks get a scaling chart.",
    .flags =
        (const struct flag[]){
            {"port", 0, "N", "Listen on this port; the default is a free one"},
            {"no-cache", 0, NULL, "Neither read nor write the cache"},
            {"ignore", 0, "PATTERN",
             "As for diverge: pass over these paths when fingerprints are searched"},
            REGION_FLAG,
            PATH_FLAGS,
            {0}},
    .min_operands = 1,
    .max_operands = INT_MAX,
    .shows_paths = true,
    .run = run,
};
