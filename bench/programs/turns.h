/* The time of a message depends on where the ranks' cores lie, which on a virtual machine changes
 * from second to second. So a program takes short turns with and without the tool, in one run. */
#ifndef VT_BENCH_TURNS_H
#define VT_BENCH_TURNS_H

#include "now.h"

#include <dlfcn.h>
#include <link.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FUNCTIONS(X) X(Send) X(Recv) X(Isend) X(Irecv) X(Waitall) X(Allreduce) X(Barrier)
#define DECLARE(name) __typeof__(&MPI_##name) call_##name;
#define THROUGH_TOOL(name) MPI_##name,
#define LOOK_UP(name) direct.call_##name = (__typeof__(&MPI_##name))dlsym(library, "PMPI_" #name);

struct functions {
    FUNCTIONS(DECLARE)
};

static const struct functions through_tool = {FUNCTIONS(THROUGH_TOOL)};
static struct functions direct;
static const struct functions *functions;

#define CALL(name, ...) functions->call_##name(__VA_ARGS__)

/* A tool may define the PMPI names too, as VeriTrace does, so they are taken from MPI's own file.
 */
static inline void prepare_turns(void)
{
    for (const struct link_map *each = _r_debug.r_map; each != NULL; each = each->l_next) {
        if (strstr(each->l_name, "/libmpi.so") || strstr(each->l_name, "/libmpich.so")) {
            void *library = dlopen(each->l_name, RTLD_NOW | RTLD_NOLOAD);
            FUNCTIONS(LOOK_UP)
            direct.call_Barrier(MPI_COMM_WORLD);
            return;
        }
    }
    fputs("the MPI library is called neither libmpi nor libmpich\n", stderr);
    exit(2);
}

/* A turn ends when all ranks have, so what a tool does after its last message counts too. */
static inline double time_turn(void (*iteration)(void), long iterations, bool bypass)
{
    functions = bypass ? &direct : &through_tool;
    double start = now();
    for (long i = 0; i < iterations; i++)
        iteration();
    direct.call_Barrier(MPI_COMM_WORLD);
    return now() - start;
}

#endif
