// The elements of a std::vector against the datatype. One call is wrong.
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>
#include <vector>

struct triple {
    double values[3]; // NOLINT(misc-non-private-member-variables-in-classes): MPI is given them
    explicit triple(double value) : values{value, value, value}
    {
    }
};

static void share(const triple &given)
{
    MPI_Bcast(const_cast<triple *>(&given), 3, MPI_DOUBLE, 0, MPI_COMM_SELF);
}

// An optimiser puts the temporary where `later` is.
__attribute__((noinline)) static void share_a_temporary(double value)
{
    int later[2];
    share(triple(value));
    later[0] = later[1] = 1;
    MPI_Bcast(later, 2, MPI_INT, 0, MPI_COMM_SELF);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    std::vector<long> numbers(8);
    std::vector<char> bytes(64);
    MPI_Bcast(numbers.data(), 8, MPI_LONG, 0, MPI_COMM_SELF);
    MPI_Bcast(bytes.data(), 8, MPI_DOUBLE, 0, MPI_COMM_SELF);
    MPI_Bcast(reinterpret_cast<int *>(numbers.data()), 16, MPI_INT, 0, MPI_COMM_SELF);
    MPI_Bcast(&numbers[2], 4, MPI_INT, 0, MPI_COMM_SELF); // too narrow
    numbers.push_back(0);                                 // there is room for more now
    MPI_Bcast(numbers.data(), 18, MPI_INT, 0, MPI_COMM_SELF);
    share_a_temporary(argc);
    return MPI_Finalize();
}
