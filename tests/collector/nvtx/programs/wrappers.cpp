/* NVTX's C++ wrappers. */
#include <mpi.h>
#include <nvtx3/nvtx3.hpp>

struct physics {
    static constexpr char const *name{"physics"};
};

struct flux {
    static constexpr char const *message{"flux"};
};

static void advance()
{
    NVTX3_FUNC_RANGE_IN(physics);
    nvtx3::scoped_range_in<physics> range{
        nvtx3::registered_string_in<physics>::get<flux>(), nvtx3::rgb{255, 0, 0},
        nvtx3::named_category_in<physics>{3, "hydro"}, nvtx3::payload{42}};
    nvtx3::mark("tick");
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    {
        nvtx3::unique_range lasting{"lasting"};
        advance();
        advance();
    }
    MPI_Finalize();
    return 0;
}
