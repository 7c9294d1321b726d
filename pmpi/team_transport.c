/* Carries the exchanges of `veritrace COMMAND --parallel` over MPI. */
#include "util/team_transport.h"

#include "util/must.h"

#include <mpi.h>
#include <sched.h>
#include <time.h>

enum {
    LARGEST_MESSAGE = 1 << 30,
    EAGER_POLLS = 64,
    SHORTEST_PAUSE_NS = 10000,
    LONGEST_PAUSE_NS = 2000000
};

/* MPI's own waits spin, which takes the core from the threads that still work, or from another
 * process. The pauses grow with the wait, so they add at most a quarter to it. */
static void await(MPI_Request *requests, size_t count)
{
    long waited = 0;
    for (size_t next = 0, polls = 0; next < count;) {
        int done = 0;
        MPI_Test(&requests[next], &done, MPI_STATUS_IGNORE);
        if (done) {
            next++;
        } else if (++polls <= EAGER_POLLS) {
            sched_yield();
        } else {
            long pause = MIN(SHORTEST_PAUSE_NS + waited / 4, LONGEST_PAUSE_NS);
            nanosleep(&(struct timespec){.tv_nsec = pause}, NULL);
            waited += pause;
        }
    }
}

static void swap_headers(const struct vt_team *team, const struct vt_team_header *out,
                         struct vt_team_header *in)
{
    (void)team;
    MPI_Request request;
    MPI_Ialltoall(out, sizeof *out, MPI_BYTE, in, sizeof *in, MPI_BYTE, MPI_COMM_WORLD, &request);
    await(&request, 1);
}

static size_t count_messages(const struct iovec *parts, size_t count)
{
    size_t messages = 0;
    for (size_t i = 0; i < count; i++)
        messages += (parts[i].iov_len + LARGEST_MESSAGE - 1) / LARGEST_MESSAGE;
    return messages;
}

static MPI_Request *start_messages(const struct iovec *part, int peer, bool sends,
                                   MPI_Request *request)
{
    for (size_t done = 0; done < part->iov_len; done += LARGEST_MESSAGE) {
        char *data = (char *)part->iov_base + done;
        int size = (int)MIN(part->iov_len - done, LARGEST_MESSAGE);
        if (sends)
            MPI_Isend(data, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD, request++);
        else
            MPI_Irecv(data, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD, request++);
    }
    return request;
}

static void transfer(const struct vt_team *team, const struct iovec *out, const struct iovec *in)
{
    size_t count = count_messages(out, team->size) + count_messages(in, team->size);
    MPI_Request *requests = must_allocate(count, sizeof(MPI_Request));
    MPI_Request *next = requests;
    for (uint32_t peer = 0; peer < team->size; peer++)
        next = start_messages(&in[peer], (int)peer, false, next);
    for (uint32_t i = 0; i < team->size; i++) {
        uint32_t peer = (team->index + i) % team->size;
        next = start_messages(&out[peer], (int)peer, true, next);
    }
    await(requests, count);
    free(requests);
}

static void start(struct vt_team *team)
{
    int provided, index, size;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &index);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    team->index = (uint32_t)index;
    team->size = (uint32_t)size;
    team->swap_headers = swap_headers;
    team->transfer = transfer;
}

static void stop(void)
{
    MPI_Finalize();
}

const struct vt_team_transport veritrace_team_transport = {start, stop};
