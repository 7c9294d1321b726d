/* On three PEs: each works on its right neighbour, and the even ones form an active set. */
#include <assert.h>
#include <shmem.h>
#include <unistd.h>

static long flag, counter, lock, synchronizer[SHMEM_SYNC_SIZE];
static double real;
static int given[4], sums[4], work[SHMEM_REDUCE_MIN_WRKDATA_SIZE + 4];

int main(void)
{
    for (int i = 0; i < SHMEM_SYNC_SIZE; i++)
        synchronizer[i] = SHMEM_SYNC_VALUE;
    shmem_init();
    int me = shmem_my_pe();
    int right = (me + 1) % shmem_n_pes();
    long *heap = shmem_malloc(100 * sizeof *heap);
    long local[100] = {me};

    shmem_long_put(heap, local, 100, right);
    shmem_double_p(&real, 1.5, right);
    shmem_ctx_iput32(SHMEM_CTX_DEFAULT, given, local, 2, 1, 2, right);
    shmem_quiet();
    shmem_long_atomic_add(&counter, 2, right);
    if (me == 0)
        usleep(100000);
    shmem_barrier_all();
    assert(shmem_double_g(&real, right) == 1.5);
    shmem_getmem(local, heap, 24, right);
    assert(local[0] == me);
    assert(shmem_long_atomic_compare_swap(&counter, 2, 3, right) == 2);
    for (int i = 0; i < 1000; i++)
        assert(!shmem_long_test(&flag, SHMEM_CMP_EQ, 1));
    shmem_set_lock(&lock);
    shmem_clear_lock(&lock);

    shmem_broadcast64(heap + 20, heap + 50, 10, 1, 0, 0, 3, synchronizer);
    shmem_barrier_all();
    if (me % 2 == 0)
        shmem_int_sum_to_all(sums, given, 4, 0, 1, 2, work, synchronizer);
    shmem_free(heap);
    shmem_finalize();
    return 0;
}
