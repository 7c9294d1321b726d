/* The C++ classes. Leaves MPI_Finalize to VT_finalize. */
extern "C" {
#include <VT.h>
}

#include <mpi.h>

static void step(bool fails)
{
    static VT_FuncDef definition("step", "Solver");
    VT_Function function(definition); // step
    if (fails)
        throw 1;
}

// NOLINTNEXTLINE(bugprone-exception-escape): step(false) does not throw
int main(int argc, char **argv)
{
    VT_Function early("early", "Solver");
    step(false);
    MPI_Init(&argc, &argv);
    VT_Function whole("whole", 0, "main.cc", 1);
    step(false);
    try {
        step(true);
    } catch (int) {
        VT_Region region("caught", "Errors"); // caught
    }
    VT_FuncDef second("second", "Phases");
    VT_SCL_DEF_CXX(here); // here
    VT_Region region;
    region.begin("first", "Phases", "phases.cc", 2);
    region.begin(second, here);
    region.end("phases.cc", 3);
    region.end();
    return VT_finalize();
}
