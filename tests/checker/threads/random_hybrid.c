/* A legal hybrid program that its seed, the first argument, draws. Each step works on one of a few
 * resources, on any thread. Steps on one resource take turns, by an atomic, a condition variable or
 * a futex, and nothing else orders them. All ranks run the same steps. It prints what it computed.
 */
#include <linux/futex.h>
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    THREADS = 3,
    RESOURCES = 3,
    STEPS = 150,
    LENGTH = 12,
    ACTIONS = 10
};

static struct step {
    int thread, resource, turn, action, waiting, depth, place;
} steps[STEPS];

static struct resource {
    unsigned data[LENGTH], halo[LENGTH], *memory;
    MPI_Comm comm;
    MPI_Datatype pairs;
    MPI_Win win;
    MPI_Request requests[2];
    int is_in_epoch;
    atomic_int turn;
} resources[RESOURCES];

static int rank, next, previous;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

/* Completes what the step before has left pending. */
static void settle(struct resource *own)
{
    MPI_Wait(&own->requests[0], MPI_STATUS_IGNORE);
    MPI_Wait(&own->requests[1], MPI_STATUS_IGNORE);
    if (own->is_in_epoch)
        MPI_Win_fence(MPI_MODE_NOSUCCEED, own->win);
    own->is_in_epoch = 0;
}

static void act(const struct step *step, struct resource *own)
{
    MPI_Status status;
    MPI_Comm old = own->comm;
    switch (step->action) {
    case 0:
        MPI_Allreduce(own->data, own->halo, LENGTH, MPI_UNSIGNED, MPI_SUM, own->comm);
        break;
    case 1:
        MPI_Sendrecv(own->data, 1, own->pairs, next, 0, own->halo, 1, own->pairs, previous, 0,
                     own->comm, MPI_STATUS_IGNORE);
        break;
    case 2:
        MPI_Irecv(own->halo, LENGTH, MPI_UNSIGNED, previous, 0, own->comm, &own->requests[0]);
        MPI_Isend(own->data, LENGTH, MPI_UNSIGNED, next, 0, own->comm, &own->requests[1]);
        break;
    case 3:
        MPI_Isend(own->data, step->place, MPI_UNSIGNED, next, step->resource, MPI_COMM_WORLD,
                  &own->requests[1]);
        MPI_Probe(MPI_ANY_SOURCE, step->resource, MPI_COMM_WORLD, &status);
        MPI_Recv(own->halo, LENGTH, MPI_UNSIGNED, status.MPI_SOURCE, step->resource, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
        break;
    case 4:
        MPI_Type_free(&own->pairs);
        MPI_Type_vector(1 + step->place / 4, 2, 4, MPI_UNSIGNED, &own->pairs);
        MPI_Type_commit(&own->pairs);
        break;
    case 5:
        MPI_Comm_dup(old, &own->comm);
        MPI_Comm_free(&old);
        break;
    case 6:
    case 7:
        MPI_Win_fence(MPI_MODE_NOPRECEDE, own->win);
        if (step->action == 6)
            MPI_Put(own->data, 1, MPI_UNSIGNED, next, step->place, 1, MPI_UNSIGNED, own->win);
        else
            MPI_Accumulate(own->data, 1, MPI_UNSIGNED, 0, step->place, 1, MPI_UNSIGNED, MPI_SUM,
                           own->win);
        own->memory[(step->place + 1) % LENGTH]++;
        own->is_in_epoch = 1;
        break;
    case 8:
        MPI_Win_fence(MPI_MODE_NOPRECEDE, own->win);
        MPI_Get(own->halo, LENGTH, MPI_UNSIGNED, next, 0, LENGTH, MPI_UNSIGNED, own->win);
        own->is_in_epoch = 1;
        break;
    default:
        MPI_Ibcast(own->halo, LENGTH, MPI_UNSIGNED, 0, own->comm, &own->requests[0]);
    }
}

/* The checker tells calls apart by their stacks. */
__attribute__((noinline)) static void run_step(const struct step *step, int depth)
{
    struct resource *own = &resources[step->resource];
    if (depth > 0) {
        run_step(step, depth - 1);
    } else {
        settle(own);
        for (int i = 0; i < LENGTH; i++) {
            own->data[i] = own->data[i] * 31 + own->halo[i] + own->memory[i] + (unsigned)rank;
            own->memory[i] ^= own->data[i];
        }
        act(step, own);
    }
    __asm__ volatile("");
}

static void await_turn(const struct step *step, atomic_int *turn)
{
    for (int seen; (seen = *turn) != step->turn;) {
        if (step->waiting == 0) {
            sched_yield();
        } else if (step->waiting == 1) {
            syscall(SYS_futex, turn, FUTEX_WAIT_PRIVATE, seen, NULL);
        } else {
            pthread_mutex_lock(&mutex);
            if (*turn == seen)
                pthread_cond_wait(&changed, &mutex);
            pthread_mutex_unlock(&mutex);
        }
    }
}

static void *work(void *thread)
{
    for (const struct step *step = steps; step < steps + STEPS; step++) {
        atomic_int *turn = &resources[step->resource].turn;
        if (step->thread != (intptr_t)thread)
            continue;
        await_turn(step, turn);
        run_step(step, step->depth);
        pthread_mutex_lock(&mutex);
        ++*turn;
        pthread_cond_broadcast(&changed);
        pthread_mutex_unlock(&mutex);
        syscall(SYS_futex, turn, FUTEX_WAKE_PRIVATE, THREADS);
    }
    return NULL;
}

static void draw_steps(unsigned seed)
{
    int turns[RESOURCES] = {0};
    for (struct step *step = steps; step < steps + STEPS; step++) {
        step->thread = rand_r(&seed) % THREADS;
        step->resource = rand_r(&seed) % RESOURCES;
        step->turn = turns[step->resource]++;
        step->action = rand_r(&seed) % ACTIONS;
        step->waiting = rand_r(&seed) % 3;
        step->depth = rand_r(&seed) % 6;
        step->place = rand_r(&seed) % LENGTH;
    }
}

int main(int argc, char **argv)
{
    int level, size;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    draw_steps((unsigned)atoi(argv[1]));
    for (struct resource *own = resources; own < resources + RESOURCES; own++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &own->comm);
        MPI_Type_contiguous(2, MPI_UNSIGNED, &own->pairs);
        MPI_Type_commit(&own->pairs);
        MPI_Win_allocate(sizeof own->data, sizeof(unsigned), MPI_INFO_NULL, own->comm, &own->memory,
                         &own->win);
        memset(own->memory, 0, sizeof own->data);
        own->requests[0] = own->requests[1] = MPI_REQUEST_NULL;
    }
    pthread_t threads[THREADS];
    for (intptr_t i = 1; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    work(0);
    for (int i = 1; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    unsigned result = 0;
    for (struct resource *own = resources; own < resources + RESOURCES; own++) {
        settle(own);
        for (int i = 0; i < LENGTH; i++)
            result = result * 31 + own->data[i] + own->halo[i] + own->memory[i];
        MPI_Win_free(&own->win);
        MPI_Type_free(&own->pairs);
        MPI_Comm_free(&own->comm);
    }
    if (rank == 0)
        printf("%u\n", result);
    return MPI_Finalize();
}
