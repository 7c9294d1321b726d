/* Preloaded: VeriTrace, but not MPI, sees ranks 0 and 3 on one host and the others on another. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

int gethostname(char *name, size_t len)
{
    const char *rank = getenv("OMPI_COMM_WORLD_RANK") ?: getenv("PMI_RANK");
    Dl_info caller;
    struct utsname system;
    uname(&system);
    const char *host = system.nodename;
    if (rank != NULL && dladdr(__builtin_return_address(0), &caller) &&
        (strstr(caller.dli_fname, "/libVT") || strstr(caller.dli_fname, "/trace.so")))
        host = strtol(rank, NULL, 10) % 3 == 0 ? "zebra" : "aardvark";
    snprintf(name, len, "%s", host);
    return 0;
}
