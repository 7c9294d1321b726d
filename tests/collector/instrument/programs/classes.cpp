/* C++ names and exceptions, and short functions that are called often. */
#include <mpi.h>

#define CALLED __attribute__((noinline))

static volatile int sink;

namespace grid
{

template <typename T, int N> struct Field {
    CALLED T operator[](int i) const
    {
        return T(i + sink + N);
    }
};

struct Solver {
    CALLED void fail(int depth)
    {
        if (depth == 0)
            throw depth;
        fail(depth - 1);
        sink = sink + 1;
    }

    CALLED static int cell(int i, double)
    {
        return i + sink;
    }
};

template <typename T> CALLED T twice(T value)
{
    return value * 2 + sink;
}

} // namespace grid

static CALLED void recover()
{
    volatile int room[1024];
    room[0] = 1;
    sink = room[0];
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    for (int i = 0; i < 2; i++) {
        try {
            grid::Solver().fail(1);
        } catch (int) {
            sink = 0;
        }
    }
    recover();
    for (int i = 0; i < 50; i++)
        sink = grid::twice(int(grid::Field<double, 3>()[grid::Solver::cell(i, 0)])) % 2;
    MPI_Finalize();
    return 0;
}
