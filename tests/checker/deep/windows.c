/* One-sided calls on three ranks. Scenarios that begin with ok_ are legal. */
#include "../core/scenario.h"

#include <stdint.h>
#include <unistd.h>

#define SHARED MPI_LOCK_SHARED
#define EXCLUSIVE MPI_LOCK_EXCLUSIVE

static int memory[64];
static int value;
static MPI_Win win;

/* Inlined, so that reports name the scenario. */
#define ON_WINDOW(name)                                                                 \
    static inline __attribute__((always_inline)) void name##_body(void);                \
    SCENARIO(name)                                                                      \
    {                                                                                   \
        memset(memory, 0, sizeof memory);                                               \
        value = rank + 1;                                                               \
        MPI_Win_create(memory, sizeof memory, sizeof(int), MPI_INFO_NULL, WORLD, &win); \
        name##_body();                                                                  \
        MPI_Win_free(&win);                                                             \
    }                                                                                   \
    static inline void name##_body(void)

#define PUT(target, place) MPI_Put(&value, 1, MPI_INT, target, place, 1, MPI_INT, win)
#define GET(target, place) MPI_Get(&value, 1, MPI_INT, target, place, 1, MPI_INT, win)
#define ADD(target, place) \
    MPI_Accumulate(&value, 1, MPI_INT, target, place, 1, MPI_INT, MPI_SUM, win)
#define FENCE(assertions) MPI_Win_fence(assertions, win)
#define FENCED(who, ...) \
    FENCE(0);            \
    if (who) {           \
        __VA_ARGS__;     \
    }                    \
    FENCE(0)
#define LOCKED(who, kind, target, ...)      \
    if (who) {                              \
        MPI_Win_lock(kind, target, 0, win); \
        __VA_ARGS__;                        \
        MPI_Win_unlock(target, win);        \
    }

static void begin_epoch(int (*call)(MPI_Group, int, MPI_Win), int peer, int assertions)
{
    MPI_Group world, one;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 1, &peer, &one);
    call(one, assertions, win);
    MPI_Group_free(&one);
    MPI_Group_free(&world);
}

static void tell(int from, int to)
{
    if (rank == from)
        MPI_Send(NULL, 0, MPI_INT, to, 0, WORLD);
    if (rank == to)
        MPI_Recv(NULL, 0, MPI_INT, from, 0, WORLD, MPI_STATUS_IGNORE);
}

ON_WINDOW(no_epoch)
{
    if (rank == 0)
        ADD(1, 0);
}
ON_WINDOW(after_nosucceed)
{
    FENCE(MPI_MODE_NOSUCCEED);
    if (rank == 0)
        PUT(1, 0);
}
ON_WINDOW(other_target){LOCKED(rank == 0, SHARED, 1, PUT(2, 0))} ON_WINDOW(locked_twice){
    LOCKED(rank == 0, SHARED, 1, MPI_Win_lock(SHARED, 1, 0, win))} ON_WINDOW(unlock_alone)
{
    if (rank == 0)
        MPI_Win_unlock(1, win);
}
ON_WINDOW(flush_alone)
{
    if (rank == 0)
        MPI_Win_flush(1, win);
}
ON_WINDOW(wait_alone)
{
    if (rank == 0)
        MPI_Win_wait(win);
}
ON_WINDOW(lock_in_fence)
{
    FENCED(rank == 0, PUT(1, 0), MPI_Win_lock_all(0, win));
}

ON_WINDOW(false_noprecede)
{
    FENCE(0);
    if (rank == 0)
        PUT(1, 0);
    FENCE(MPI_MODE_NOPRECEDE);
    FENCE(0);
}

ON_WINDOW(false_noput)
{
    FENCE(rank == 1 ? MPI_MODE_NOPUT : 0);
    if (rank == 0)
        PUT(1, 0);
    FENCE(0);
}

ON_WINDOW(false_nostore)
{
    FENCE(0);
    memory[40] = rank == 0;
    FENCE(MPI_MODE_NOSTORE);
}

ON_WINDOW(assertions_differ)
{
    FENCE(rank == 0 ? MPI_MODE_NOSUCCEED : 0);
}

ON_WINDOW(outside_the_group)
{
    if (rank == 0) {
        begin_epoch(MPI_Win_start, 1, 0);
        PUT(2, 0);
        MPI_Win_complete(win);
    } else if (rank == 1) {
        begin_epoch(MPI_Win_post, 0, 0);
        MPI_Win_wait(win);
    }
}

ON_WINDOW(past_the_window)
{
    FENCED(rank == 0, PUT(1, 64));
}
ON_WINDOW(ends_differ)
{
    FENCED(rank == 0, MPI_Put(&value, 1, MPI_INT, 1, 0, 1, MPI_UNSIGNED, win));
}

ON_WINDOW(not_as_declared)
{
    float real = 0;
    FENCED(rank == 0, MPI_Put(&real, 1, MPI_FLOAT, 1, 0, 1, MPI_FLOAT, win));
}

SCENARIO(not_attached)
{
    MPI_Aint address;
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    MPI_Win_attach(win, memory, 8);
    MPI_Get_address(memory + 2, &address);
    MPI_Bcast(&address, 1, MPI_AINT, 1, WORLD);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    LOCKED(rank == 0, SHARED, 1, PUT(1, address))
    MPI_Barrier(WORLD);
    MPI_Win_detach(win, memory);
    MPI_Win_free(&win);
}

SCENARIO(window_too_large)
{
    MPI_Win_create(memory, (MPI_Aint)sizeof memory + (rank == 0), 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_free(&win);
}

ON_WINDOW(origin_changed)
{
    FENCED(rank == 0, PUT(1, 0), value++);
}
ON_WINDOW(result_changed)
{
    FENCED(rank == 0, GET(1, 0), value = 9);
}
ON_WINDOW(result_reused)
{
    FENCED(rank == 0, GET(1, 0), PUT(2, 0));
}

ON_WINDOW(two_puts)
{
    FENCED(rank > 0, PUT(0, 5));
}
ON_WINDOW(put_and_get){
    LOCKED(rank > 0, SHARED, 0, rank == 1 ? PUT(0, 5) : GET(0, 5))} ON_WINDOW(far_apart_in_time)
{
    usleep(rank * 100000U);
    LOCKED(rank > 0, SHARED, 0, PUT(0, 5))
}
ON_WINDOW(only_flushed_locally){
    LOCKED(rank == 1, EXCLUSIVE, 0, PUT(0, 5), MPI_Win_flush_local(0, win), GET(0, 5))}

ON_WINDOW(told_too_early)
{
    MPI_Win_lock_all(0, win);
    if (rank == 1)
        PUT(0, 5);
    tell(1, 2);
    if (rank == 2)
        PUT(0, 5);
    MPI_Win_unlock_all(win);
}

ON_WINDOW(store_and_get)
{
    FENCED(rank < 2, rank == 0 ? memory[40] = 1 : GET(0, 40));
}
ON_WINDOW(load_and_put)
{
    FENCED(rank < 2, rank == 0 ? *(volatile int *)memory
                               : MPI_Put(memory, 2, MPI_INT, 0, 0, 2, MPI_INT, win));
}

ON_WINDOW(receive_and_put)
{
    FENCE(0);
    if (rank == 0)
        MPI_Recv(memory + 40, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    else
        rank == 1 ? MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD) : PUT(0, 40);
    FENCE(0);
}

ON_WINDOW(fence_and_receive)
{
    tell(rank == 0 ? 1 : -1, 0);
    FENCE(0);
}

ON_WINDOW(nobody_posts)
{
    if (rank == 0)
        begin_epoch(MPI_Win_start, 1, 0);
}

ON_WINDOW(nobody_completes)
{
    if (rank == 0) {
        begin_epoch(MPI_Win_post, 1, 0);
        MPI_Win_wait(win);
    }
}

ON_WINDOW(lock_and_receive)
{
    if (rank == 0)
        MPI_Win_lock(EXCLUSIVE, 2, 0, win);
    tell(0, 1);
    LOCKED(rank == 1, SHARED, 2, GET(2, 0))
    tell(1, 0);
}

SCENARIO(locked_to_the_end)
{
    MPI_Win_create(memory, sizeof memory, 1, MPI_INFO_NULL, WORLD, &win);
    if (rank == 0)
        MPI_Win_lock(SHARED, 1, 0, win);
}

ON_WINDOW(ok_fences)
{
    int next = (rank + 1) % size;
    for (int round = 0; round < 4; round++) {
        FENCE(MPI_MODE_NOPRECEDE);
        PUT(next, 0);
        ADD(0, 1);
        memory[2] = round;
        FENCE(0);
        int seen = memory[0], got = 0;
        MPI_Get(&got, 1, MPI_INT, next, 2, 1, MPI_INT, win);
        FENCE(MPI_MODE_NOSUCCEED | MPI_MODE_NOPUT | MPI_MODE_NOSTORE);
        EXPECT(got == round && seen == (rank + size - 1) % size + 1);
    }
}

ON_WINDOW(ok_locks)
{
    for (int round = 0; round < 5; round++)
        LOCKED(1, EXCLUSIVE, 0, GET(0, 0), MPI_Win_flush(0, win), value++, PUT(0, 0))
    MPI_Barrier(WORLD);
    LOCKED(rank == 0, SHARED, 0, EXPECT(memory[0] == 5 * size))
}

ON_WINDOW(ok_told_in_time)
{
    LOCKED(rank == 1, SHARED, 0, PUT(0, 5))
    tell(1, 2);
    LOCKED(rank == 2, SHARED, 0, PUT(0, 5))
}

ON_WINDOW(ok_told_by_a_synchronous_send){
    LOCKED(rank == 1, SHARED, 0, PUT(0, 5), MPI_Win_flush(0, win),
           MPI_Recv(NULL, 0, MPI_INT, 2, 0, WORLD, MPI_STATUS_IGNORE))
        LOCKED(rank == 2, SHARED, 0, MPI_Ssend(NULL, 0, MPI_INT, 1, 0, WORLD), PUT(0, 5))}

ON_WINDOW(ok_taking_turns_by_a_counter)
{
    int turn = -1, one = 1;
    MPI_Win_lock_all(0, win);
    while (turn != rank) {
        MPI_Fetch_and_op(NULL, &turn, MPI_INT, 0, 0, MPI_NO_OP, win);
        MPI_Win_flush(0, win);
    }
    PUT(1, 5);
    MPI_Win_flush(1, win);
    MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, win);
    MPI_Win_unlock_all(win);
}

/* Rank 1 puts from its window into that of rank 0, which later overwrites the origin buffer. */
#define PUT_FROM_WINDOW MPI_Put(&memory[5], 1, MPI_INT, 0, 0, 1, MPI_INT, win)

ON_WINDOW(put_arrives_first)
{
    usleep(rank == 0 ? 100000 : 0);
    LOCKED(rank == 1, SHARED, 0, PUT_FROM_WINDOW)
    LOCKED(rank == 0, SHARED, 1, PUT(1, 5))
}

/* Rank 1 takes an exclusive lock after its put, and rank 2 a lock before its own, much later. */
ON_WINDOW(after_another_lock)
{
    usleep(rank == 2 ? 100000 : 0);
    LOCKED(rank == 1, SHARED, 0, PUT(0, 5))
    LOCKED(rank > 0, EXCLUSIVE, rank, (void)0)
    LOCKED(rank == 2, SHARED, 0, PUT(0, 5))
}

/* Rank 1 holds a lock that the others can take only once its put is complete. */
ON_WINDOW(ok_lock_as_a_mutex)
{
    for (int takes_all = 0; takes_all < 2; takes_all++) {
        LOCKED(rank == 1, EXCLUSIVE, 1, tell(1, 2), MPI_Win_lock(SHARED, 0, 0, win), PUT(0, 5),
               MPI_Win_unlock(0, win))
        if (rank == 2) {
            tell(1, 2);
            takes_all ? MPI_Win_lock_all(0, win) : MPI_Win_lock(SHARED, 1, 0, win);
            GET(1, 0);
            takes_all ? MPI_Win_unlock_all(win) : MPI_Win_unlock(1, win);
        }
        LOCKED(rank == 2, SHARED, 0, PUT(0, 5))
        MPI_Barrier(WORLD);
    }
}

ON_WINDOW(ok_origin_buffer_is_free_again)
{
    LOCKED(rank == 1, SHARED, 0, PUT_FROM_WINDOW, MPI_Win_flush_local(0, win), tell(1, 0))
    LOCKED(rank == 0, SHARED, 1, tell(1, 0), PUT(1, 5))
    MPI_Barrier(WORLD);
    FENCED(rank == 1, PUT_FROM_WINDOW);
    FENCED(rank == 0, PUT(1, 5));
}

ON_WINDOW(ok_polling)
{
    MPI_Win_lock_all(0, win);
    if (rank == 1) {
        PUT(2, 5);
        MPI_Win_flush(2, win);
        PUT(0, 0);
        MPI_Win_flush(0, win);
    }
    for (int found = 0; rank == 0 && *(volatile int *)memory == 0; MPI_Win_sync(win))
        MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &found, MPI_STATUS_IGNORE);
    if (rank == 0)
        GET(2, 5);
    MPI_Win_unlock_all(win);
    EXPECT(rank != 0 || value == 2);
}

ON_WINDOW(ok_posts)
{
    for (int round = 0; round < 3; round++) {
        begin_epoch(MPI_Win_post, (rank + size - 1) % size, 0);
        begin_epoch(MPI_Win_start, (rank + 1) % size, 0);
        PUT((rank + 1) % size, 0);
        MPI_Win_complete(win);
        for (int done = 0; !done;)
            MPI_Win_test(win, &done);
        memory[0]++;
    }
}

ON_WINDOW(ok_requests)
{
    MPI_Request request;
    memory[0] = 8;
    MPI_Barrier(WORLD);
    MPI_Win_lock_all(0, win);
    MPI_Rget(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(value == 8);
    MPI_Rput(&value, 1, MPI_INT, 0, 1 + rank, 1, MPI_INT, win, &request);
    MPI_Win_flush(0, win);
    value++;
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_unlock_all(win);
}

/* Open MPI attaches few pages to a window, so our records must not drive the blocks apart. */
SCENARIO(ok_blocks_stay_together)
{
    enum {
        BLOCKS = 256,
        PUTS = 8
    };
    static int places[BLOCKS * PUTS];
    char *blocks[BLOCKS];
    int jumps = 0;
    MPI_Win_create(places, sizeof places, sizeof(int), MPI_INFO_NULL, WORLD, &win);
    MPI_Win_lock_all(0, win);
    for (int i = 0; i < BLOCKS; i++) {
        blocks[i] = malloc(200);
        jumps += i > 0 && labs((long)((intptr_t)blocks[i] - (intptr_t)blocks[i - 1])) > 1024;
        for (int j = 0; j < PUTS; j++)
            PUT(rank, i * PUTS + j);
        MPI_Win_flush(rank, win);
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    for (int i = 0; i < BLOCKS; i++)
        free(blocks[i]);
    EXPECT(jumps < BLOCKS * 2 / 3);
}
