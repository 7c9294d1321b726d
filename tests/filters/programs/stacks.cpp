#include <mpi.h>

static volatile int calls; // keeps calls from becoming jumps

namespace solver
{

template <typename T> __attribute__((noinline)) void reduce(T value)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); // reduce
    calls = calls + 1;
}

__attribute__((noinline)) void step(int value)
{
    reduce(value);               // step
    MPI_Barrier(MPI_COMM_WORLD); // barrier
    calls = calls + 1;
}

} // namespace solver

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    solver::step(1);   // first
    solver::reduce(2); // second
    MPI_Finalize();
    return 0;
}
