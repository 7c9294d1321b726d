/* Calls no MPI function itself, and pauses before the start. */
#include "expect.h"

#include <VT.h>

static void visit(const char *name)
{
    int state;
    OK(VT_funcdef(name, VT_NOCLASS, &state));
    OK(VT_begin(state));
    OK(VT_end(state));
}

int main(int argc, char **argv)
{
    int rank;
    int state;
    VT_traceoff();
    OK(VT_initialize(&argc, &argv));
    OK(VT_initialize(NULL, NULL));
    OK(VT_getrank(&rank));
    OK(VT_tracestate(&state));
    printf("rank %d, state %d\n", rank, state);
    visit("hidden");
    VT_traceon();
    visit("shown");
    OK(VT_finalize());
    OK(VT_finalize());
    return surprises;
}
