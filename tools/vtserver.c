/* `VTserver`: process 0 of a run without MPI. It is a program of libVTcs that does nothing else. */
#include "include/VT.h"
#include "stf/archive.h"
#include "tools/commands.h"
#include "tools/launch.h"
#include "util/must.h"

#include <dlfcn.h>
#include <sys/resource.h>

#define FUNCTION(library, name) ((__typeof__(&(name)))dlsym(library, #name))

static const struct flag flags[] = {
    {"clients", 0, "N",
     "Start first: print what N clients pass to VT_clientinit, and wait for them"},
    {0},
};

typedef VT_ARRAY(const char *) contact_list;

static void read_contacts(contact_list *contacts)
{
    for (char *word; scanf("%ms", &word) == 1;)
        MUST_PUSH(contacts, word);
}

static void allow_many_connections(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        return;
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

/* The library says what goes wrong. */
static bool serve(int count, const char **contacts)
{
    void *library = load_with_options("libVTcs.so");
    const char *own_contact;
    allow_many_connections();
    if (!library ||
        FUNCTION(library, VT_serverinit)("VTserver", count, contacts, &own_contact) != VT_OK)
        return false;
    if (!contacts && (printf("S%s\n", own_contact) < 0 || fflush(stdout) != 0))
        return false;
    return FUNCTION(library, VT_initialize)(NULL, NULL) == VT_OK &&
           FUNCTION(library, VT_finalize)() == VT_OK;
}

static int run(const struct arguments *arguments)
{
    long long clients = 0;
    if (!flag_integer(arguments, "clients", 1, STF_MAX_RANKS - 1, &clients))
        return EXIT_USAGE;
    static contact_list contacts;
    for (char **word = arguments->operands; *word; word++) {
        if (strcmp(*word, "-") == 0)
            read_contacts(&contacts);
        else
            MUST_PUSH(&contacts, *word);
    }
    if ((clients > 0) == (contacts.count > 0)) {
        command_error("give either the contact strings of all clients, or --clients");
        return EXIT_USAGE;
    }
    bool served =
        clients > 0 ? serve((int)clients, NULL) : serve((int)contacts.count, contacts.items);
    return served ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command vtserver_command = {
    .name = "VTserver",
    .summary = "Join processes that use libVTcs into one trace",
    .operands = "[CONTACT...]",
    .description =
        "Each CONTACT is a string that VT_clientinit gave to a client. It holds a secret, "
        "and other users can see a command line: with - the strings are read from "
        "standard input instead.\n\n"
        "The server is process 0 and names the trace. It ends when all clients have, "
        "with status 0 if each called VT_finalize.",
    .flags = flags,
    .max_operands = OPERANDS_UNLIMITED,
    .take_flag = option_flags_take,
    .list_flags = option_flags_list,
    .run = run,
};
