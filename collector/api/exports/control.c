/* The functions that a program's results can depend on. They work in libVTnull too. */
#include "collector/core/events/control.h"
#include "autoconfig.h"
#include "collector/api/cs.h"
#include "collector/api/exports/exports.h"
#include "util/clock.h"

#include <stdlib.h>
#include <unistd.h>

/* Alike in every MPI, but for the constants. NULL in a process without MPI. */
#define WEAK __attribute__((weak))
WEAK int MPI_Initialized(int *flag);
WEAK int MPI_Finalized(int *flag);
WEAK int MPI_Init_thread(int *argc, char ***argv, int required, int *provided);
WEAK int MPI_Finalize(void);
WEAK int MPI_Comm_rank(intptr_t comm, int *rank);
WEAK int MPI_Abi_get_version(int *major, int *minor);
WEAK extern char ompi_mpi_comm_world;

enum {
    MPICH_COMM_WORLD = 0x44000000,
    STANDARD_COMM_WORLD = 0x101,
    THREAD_FUNNELED = 1
};

static int64_t start_ns; /* an integer, since to convert it would raise FE_INEXACT before main() */
static bool started_mpi;
static pid_t finalizer;

static __attribute__((constructor)) void note_start_time(void)
{
    start_ns = vt_clock_ns(CLOCK_MONOTONIC);
}

static bool answers_yes(int (*question)(int *flag))
{
    int flag = 0;
    return question != NULL && question(&flag) == 0 && flag;
}

/* Asks MPI only if it must, since the questions would be in the trace. */
static bool is_mpi_running(void)
{
    if (RUN_OR(false, vt_api_process.world_size > 0))
        return RUN_OR(false, vt_api_process.mpi_running);
    return answers_yes(MPI_Initialized) && !answers_yes(MPI_Finalized);
}

static bool has_standard_interface(void)
{
    int major = 0;
    int minor;
    return MPI_Abi_get_version != NULL && MPI_Abi_get_version(&major, &minor) == 0 && major > 0;
}

static int thread_level(void)
{
    static const int standard_levels[] = {0, 1024, 2048, 4096};
    const char *text = getenv("VT_THREAD_LEVEL");
    int level =
        text && *text >= '0' && *text <= '3' && text[1] == '\0' ? *text - '0' : THREAD_FUNNELED;
    return has_standard_interface() ? standard_levels[level] : level;
}

int VT_initialize(int *argc, char ***argv)
{
    int provided;
    if (VT_CS_LIBRARY)
        return cs_initialize(argc, argv);
    if (RUN_OR(false, vt_api_is_running()))
        return VT_OK;
    if (MPI_Init_thread != NULL && !answers_yes(MPI_Initialized)) {
        if (MPI_Init_thread(argc, argv, thread_level(), &provided) != 0)
            return VT_ERR_COMM;
        started_mpi = true;
    }
    return RUN(vt_api_is_running() ? VT_OK : VT_ERR_NOTINITIALIZED);
}

static void finalize_mpi_if_needed(void)
{
    if (getpid() == finalizer && is_mpi_running() && answers_yes(MPI_Initialized))
        MPI_Finalize();
}

/* A program that called MPI_Init itself may or may not go on to call MPI_Finalize. */
int VT_finalize(void)
{
    if (VT_CS_LIBRARY)
        return cs_finalize();
    if (started_mpi)
        return !is_mpi_running() || MPI_Finalize() == 0 ? VT_OK : VT_ERR_COMM;
    int error = RUN(vt_api_finalize());
    if (error == VT_OK && finalizer == 0) {
        finalizer = getpid();
        atexit(finalize_mpi_if_needed);
    }
    return error;
}

/* In libVTnull a process has the rank that it would have had, and a string to pass around. */
static int null_rank;

static int declare_in_null(int rank, const char **contact)
{
    null_rank = rank;
    if (contact != NULL)
        *contact = "none";
    return VT_OK;
}

int VT_clientinit(int procid, const char *clientname, const char **contact)
{
    return RUN_OR(declare_in_null(procid, contact),
                  RUN_IN_CS(cs_become_client(procid, clientname, contact)));
}

int VT_serverinit(const char *servername, int numcontacts, const char *contacts[],
                  const char **contact)
{
    return RUN_OR(declare_in_null(0, contact),
                  RUN_IN_CS(cs_become_server(servername, numcontacts, contacts, contact)));
}

int VT_attach(int root, int comm, int numchildren, int *childcomm)
{
    if (VT_NULL_LIBRARY && childcomm != NULL)
        *childcomm = VT_COMM_SELF + 1;
    return RUN_IN_CS(cs_attach(root, comm, numchildren, childcomm));
}

int VT_get_parent(int *parentcomm)
{
    if (parentcomm == NULL)
        return VT_ERR_BADARG;
    *parentcomm = VT_COMM_INVALID;
    return RUN_IN_CS(cs_get_parent(parentcomm));
}

int VT_abort(void)
{
    return RUN_IN_CS(cs_abort());
}

#if VT_NULL_LIBRARY
static int own_rank(void)
{
    int rank = null_rank;
    intptr_t world = &ompi_mpi_comm_world ? (intptr_t)&ompi_mpi_comm_world : MPICH_COMM_WORLD;
    if (has_standard_interface())
        world = STANDARD_COMM_WORLD;
    if (is_mpi_running())
        MPI_Comm_rank(world, &rank);
    return rank;
}
#else
#define own_rank vt_api_rank
#endif

int VT_getrank(int *rank)
{
    return rank ? give(rank, own_rank()) : VT_ERR_BADARG;
}

double VT_timestamp(void)
{
    return vt_clock_seconds();
}

double VT_timestart(void)
{
    return (double)start_ns * 1e-9;
}

int VT_version(void)
{
    return VT_VERSION;
}

const char *VT_getdescription(int type)
{
    (void)type;
    return VT_NULL_LIBRARY ? PACKAGE_STRING " (libVTnull)" : PACKAGE_STRING;
}

void VT_traceon(void)
{
    RUN_OR((void)0, vt_trace_resume());
}

void VT_traceoff(void)
{
    RUN_OR((void)0, vt_trace_pause());
}

int VT_tracestate(int *state)
{
    return GIVE_OR(VT_TRACE_DISABLED, state, vt_api_trace_state());
}

/* libVTnull's threads: each has the index that it asks for, or else the next. */
static __thread int null_number;

static int null_index(int wanted)
{
    static int last_number;
    if (null_number == 0)
        null_number = wanted >= 0 ? wanted + 1
                      : gettid() == getpid()
                          ? 1
                          : 1 + __atomic_add_fetch(&last_number, 1, __ATOMIC_RELAXED);
    return null_number - 1;
}

static int register_thread(const char *name, bool prefixed, int index)
{
    if (VT_NULL_LIBRARY && index < INT32_MAX)
        null_index(index);
    return RUN(vt_api_register_thread(name, prefixed, index));
}

int VT_registerthread(int thindex)
{
    return register_thread(NULL, false, thindex);
}

int VT_registernamed(const char *threadname, int thindex)
{
    return register_thread(threadname, false, thindex);
}

int VT_registerprefixed(const char *threadname, int thindex)
{
    return register_thread(threadname, true, thindex);
}

int VT_getthrank(int *thrank)
{
    return GIVE_OR(null_index(-1), thrank, vt_api_thread_index());
}
