/* Uses the API correctly, on two ranks, with any of the libraries. */
#include "expect.h"

#include <VT.h>
#include <errno.h>
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>

static int rank;
static int solver;

static int state_of(const char *name)
{
    int state = 0;
    OK(VT_funcdef(name, solver, &state));
    return state;
}

static int line_of(const char *file, int line)
{
    int location = 0;
    OK(VT_scldef(file, line, &location));
    return location;
}

static void visit(int state)
{
    OK(VT_begin(state)); /* visit */
    OK(VT_end(state));
}

static void use_regions(void)
{
    for (int i = 0; i < 3; i++) {
        EXPECT(state_of("step"), state_of("step"));
        OK(VT_begin(state_of("step")));
        MPI_Barrier(MPI_COMM_WORLD);
        OK(VT_enter(state_of("::IO::write:"), line_of("io.c", 7)));
        OK(VT_leave(line_of("io.c", 9)));
        OK(VT_end(0));
    }
    int state;
    OK(VT_funcdef("plain", VT_NOCLASS, &state));
    errno = EDOM;
    visit(state);
    EXPECT(errno, EDOM);
    OK(VT_funcdef("Own:prefixed", VT_NOCLASS, &state));
    visit(state);
    OK(VT_symdef(0, "old_first", "Old"));
    OK(VT_symdef(VT_MAX_USERCODE, "old_last", "Old"));
    visit(0);
    OK(VT_beginl(VT_MAX_USERCODE, line_of("old.c", 1)));
    OK(VT_endl(VT_MAX_USERCODE, line_of("old.c", 2)));
}

static __attribute__((noinline)) int place_of_caller(void)
{
    int location;
    OK(VT_sclstack(NULL, NULL, 1, 1, &location));
    return location;
}

static void use_locations(void)
{
    int size;
    OK(VT_beginl(state_of("stacked"), place_of_caller())); /* stacked */
    OK(VT_end(0));
    OK(VT_thisloc(line_of("generated.y", 12)));
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_size(MPI_COMM_WORLD, &size); /* size */
    OK(VT_wakeup());                      /* wakeup */
}

static void use_details(void)
{
    static int states[3];
    static int truncated[3];
    const char *const names[] = {"Net:send", "Net:send/pack", "Net:send/pack/copy"};
    int entered = 0;
    for (int i = 0; i < 3; i++)
        entered += VT_enterstate(names[i], &states[i], &truncated[i]) == VT_OK;
    while (entered-- > 0)
        OK(VT_leavestate(VT_NOSCL));
}

static void use_scopes(void)
{
    int load;
    int store;
    int first;
    OK(VT_scopedef("load", solver, line_of("scope.c", 1), line_of("scope.c", 2), &load));
    OK(VT_scopedef("store", solver, VT_NOSCL, VT_NOSCL, &store));
    OK(VT_scopebegin(load, VT_NOSCL, &first));
    OK(VT_scopebegin(store, VT_NOSCL, NULL));
    OK(VT_scopebegin(load, line_of("scope.c", 3), NULL));
    OK(VT_scopeend(load, first, VT_NOSCL));
    MPI_Barrier(MPI_COMM_WORLD);
    OK(VT_scopeend(store, 0, VT_NOSCL));
    MPI_Barrier(MPI_COMM_WORLD);
    OK(VT_scopeend(load, 0, line_of("scope.c", 4)));
}

/* Ends with a region and a scope open. */
static void *work(void *index)
{
    int own;
    int scope;
    OK(VT_registernamed("worker", *(int *)index));
    OK(VT_getthrank(&own));
    EXPECT(own, *(int *)index < 0 ? 1 : *(int *)index);
    OK(VT_begin(state_of("work")));
    OK(VT_scopedef("errand", solver, VT_NOSCL, VT_NOSCL, &scope));
    OK(VT_scopebegin(scope, VT_NOSCL, NULL));
    return NULL;
}

static void use_threads(void)
{
    int indices[] = {5, 5, -1};
    for (int i = 0; i < 3; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, work, &indices[i]);
        pthread_join(thread, NULL);
    }
    OK(VT_registerprefixed("main", 0));
}

static int give_seven(int *counters, void *values, void *counter)
{
    *counters = *(int *)counter;
    *(int64_t *)values = 7;
    return 1;
}

static void use_groups_and_counters(void)
{
    int ids[2];
    int group;
    OK(VT_getprocid(1, &ids[0]));
    OK(VT_groupdef("inner", 1, ids, &ids[0]));
    OK(VT_getthreadid(1, 5, &ids[1]));
    OK(VT_groupdef("second", 2, ids, &group));

    int counters[4];
    OK(VT_countdef("words", solver, VT_COUNT_INTEGER, VT_ME, NULL, "#", &counters[0]));
    OK(VT_countdef("residual", solver, VT_COUNT_FLOAT | VT_COUNT_VALID_SAMPLE, VT_GROUP_PROCESS,
                   NULL, NULL, &counters[1]));
    OK(VT_countdef("cells", VT_NOCLASS, VT_COUNT_INTEGER64 | VT_COUNT_RATE, group, "", "cells",
                   &counters[2]));
    OK(VT_countdef("polled", solver, VT_COUNT_INTEGER64, VT_ME, NULL, "", &counters[3]));
    for (int i = 1; i <= 2; i++) {
        struct {
            uint32_t high, low;
            double residual;
            int64_t cells;
        } values = {1, (uint32_t)i, 0.5 / i, -i};
        OK(VT_countval(3, counters, &values));
    }
    OK(VT_countsetcallback(give_seven, &counters[3], 1));
    OK(VT_wakeup());
    OK(VT_countsetcallback(NULL, NULL, 0));
}

static void log_communication(void)
{
    /* The receiver logs first. */
    if (rank == 1)
        OK(VT_log_recvmsg(0, 100, 3, VT_COMM_WORLD, VT_NOSCL));
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        OK(VT_log_sendmsg(1, 100, 3, VT_COMM_WORLD, line_of("socket.c", 5)));
    OK(VT_log_op(VT_OP_BCAST, VT_COMM_WORLD, 0, rank == 0 ? 8 : 0, rank == 0 ? 0 : 8, VT_NOSCL));
    if (rank != 0)
        return;
    OK(VT_log_sendmsg(0, 1, 0, VT_COMM_SELF, VT_NOSCL));
    double now = VT_timestamp();
    while (VT_timestamp() < now + 0.002)
        continue;
    OK(VT_begin_unordered());
    OK(VT_log_msgevent(1, 0, 40, 9, VT_COMM_WORLD, now, VT_NOSCL, VT_NOSCL));
    OK(VT_log_opevent(VT_OP_ALLTOALL, VT_COMM_WORLD, -1, 2, (int[]){10, 20}, (int[]){20, 10},
                      (double[]){now, now}, VT_NOSCL));
    OK(VT_end_unordered());
    static const unsigned char data[300] = {0xab, 0, 1, [299] = 0xff};
    OK(VT_log_data(data, sizeof data, VT_NOSCL));
}

static int say_goodbye(void)
{
    visit(state_of("goodbye"));
    return MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    OK(VT_initialize(&argc, &argv));
    OK(VT_setfinalizecallback(say_goodbye));
    int mpi_rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &mpi_rank);
    OK(VT_getrank(&rank));
    EXPECT(rank, mpi_rank);
    EXPECT(VT_version(), VT_VERSION);
    EXPECT(VT_timestart() <= VT_timestamp(), 1);
    OK(VT_classdef("Solver", &solver));
    int whole = state_of("whole");
    OK(VT_begin(whole));

    use_regions();
    use_details();
    use_scopes();
    use_threads();
    OK(VT_flush());
    OK(VT_timesync());
    log_communication();
    use_locations();
    use_groups_and_counters();

    int state;
    int on;
    OK(VT_tracestate(&state));
    OK(VT_symstate(state_of("step"), &on));
    if (rank == 0)
        printf("%s: state %d, step %d\n", VT_getdescription(0), state, on);
    MPI_Finalize();
    OK(VT_end(whole));
    return surprises;
}
