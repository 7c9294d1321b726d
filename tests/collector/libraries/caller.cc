#include "shapes.hh"

#include <cassert>
#include <cerrno>
#include <csetjmp>
#include <mpi.h>
#include <pthread.h>

static jmp_buf landing;

__attribute__((target("avx"))) static void pass_vectors(void)
{
    __m256d doubled = shape_wide(__m256d{1, 2, 3, 4});
    assert(doubled[0] == 2 && doubled[3] == 8);
}

static void *end_thread(void *)
{
    shape_call([] { pthread_exit(nullptr); });
    return nullptr;
}

static void meet(void)
{
    int code = MPI_Barrier(MPI_COMM_WORLD);
    assert(code == MPI_SUCCESS);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    assert(shape_many(1, 2, 3, 4, 5, 6, 7, .5, 1., 2., 3., 4., 5., 6., 7., 8., 9.) == 73.5);
    big large = {};
    large.words[499] = 5;
    assert(shape_big(large).words[0] == 5);
    assert(shape_pair().high == 4);
    assert(shape_long(1) == 1.0L / 3);
    if (__builtin_cpu_supports("avx"))
        pass_vectors();
    errno = EDOM;
    assert(shape_errno() == EDOM && errno == ERANGE);
    shape_compared();
    assert(shape_address() == shape_compared);

    int caught = 0;
    for (int i = 1; i <= argc + 1; i++) {
        try {
            shape_throw(i);
        } catch (int value) {
            caught += value;
        }
    }
    assert(caught == 3);
    if (setjmp(landing) == 0)
        shape_call([] { longjmp(landing, 1); });
    assert(shape_outer() == 7);
    shape_call(meet);
    pthread_t thread;
    pthread_create(&thread, nullptr, end_thread, nullptr);
    pthread_join(thread, nullptr);
    MPI_Finalize();
    return 0;
}
