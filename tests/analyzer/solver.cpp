// Built without debug information, so that its call site is known by its symbol.
#include <mpi.h>
#include <vector>

namespace grid
{
template <class T> __attribute__((noinline)) void exchange(std::vector<T> &values)
{
    MPI_Barrier(MPI_COMM_WORLD);
    values.clear();
}
} // namespace grid

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    std::vector<double> values(3);
    grid::exchange(values);
    return MPI_Finalize();
}
