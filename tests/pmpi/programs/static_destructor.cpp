// MPI lives as long as a global object, so it starts before main() and ends after it.
#include <mpi.h>

namespace
{
struct Library {
    Library() noexcept
    {
        MPI_Init(nullptr, nullptr);
    }
    ~Library()
    {
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Finalize();
    }
};

const Library library;
} // namespace

int main()
{
    int sum = 1;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return sum - 2;
}
