#include "checker/setup.h"

#include "checker/engine/handles/comm.h"
#include "checker/engine/job.h"
#include "checker/engine/options.h"
#include "checker/engine/report/host_state.h"
#include "checker/engine/report/print.h"
#include "checker/engine/transport/control.h"
#include "checker/sessions.h"
#include "pmpi/real.h"
#include "util/clock.h"
#include "util/hash.h"
#include "util/log.h"
#include "util/process_state.h"

#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

/* What rank 0 tells the others. */
struct terms {
    uint64_t job;     /* a random number */
    uint64_t program; /* a hash of the executable's path */
    struct checker_options options;
};

/* What any rank may object. */
enum objection {
    OTHER_PROGRAM = 1,
    OTHER_CHECKS = 2,
    UNDER_VALGRIND = 4
};

static void find_place(void)
{
    int level = MPI_THREAD_MULTIPLE, found = 0;
    int *tag_limit = NULL;
    PMPI_REAL(Comm_rank)(checker_job_comm, &checker_job.rank);
    PMPI_REAL(Comm_size)(checker_job_comm, &checker_job.size);
    if (!checker_sessions_were_used())
        PMPI_REAL(Query_thread)(&level);
    PMPI_REAL(Comm_get_attr)(checker_job_comm, MPI_TAG_UB, &tag_limit, &found);
    checker_job.threaded = level == MPI_THREAD_MULTIPLE;
    if (found)
        checker_job.tag_limit = *tag_limit;
    vt_log_set_rank(checker_job.rank);
}

static uint64_t hash_program(void)
{
    char path[PATH_MAX];
    ssize_t size = readlink(VT_PROC_SELF("exe"), path, sizeof path);
    return vt_hash_bytes(0, path, size > 0 ? (size_t)size : 0);
}

static uint64_t draw_job_number(void)
{
    uint64_t number = 0;
    if (getrandom(&number, sizeof number, GRND_NONBLOCK) != sizeof number)
        number = vt_hash_add((uint64_t)getpid(), (uint64_t)vt_clock_ns(CLOCK_REALTIME));
    return number;
}

/* A spawned job inherits the settings, and must not overwrite its parent's files. */
static void mark_if_spawned(char path[PATH_MAX])
{
    MPI_Comm parent = MPI_COMM_NULL;
    if (!checker_sessions_began_job())
        PMPI_REAL(Comm_get_parent)(&parent);
    size_t size = strlen(path);
    if (parent != MPI_COMM_NULL && size > 0)
        snprintf(path + size, PATH_MAX - size, ".%d", (int)getpid());
}

static int agree(void)
{
    static struct terms terms;
    uint64_t program = hash_program();
    mark_if_spawned(checker_options.json);
    mark_if_spawned(checker_options.junit);
    terms = (struct terms){draw_job_number(), program, checker_options};
    PMPI_REAL(Bcast)(&terms, sizeof terms, MPI_BYTE, 0, checker_job_comm);

    int own = (terms.program != program ? OTHER_PROGRAM : 0) |
              (terms.options.enabled != checker_enabled ? OTHER_CHECKS : 0) |
              (checker_under_valgrind() ? UNDER_VALGRIND : 0);
    int objections = 0;
    checker_job.number = terms.job;
    checker_host_state_open(terms.job);
    PMPI_REAL(Allreduce)(&own, &objections, 1, MPI_INT, MPI_BOR, checker_job_comm);
    checker_host_state_remove_name(terms.job);

    if (objections & UNDER_VALGRIND) {
        checker_options_use_valgrind();
        terms.options.enabled = checker_enabled;
        PMPI_REAL(Bcast)(&terms.options.enabled, 1, MPI_UINT64_T, 0, checker_job_comm);
    }
    checker_options = terms.options;
    checker_enabled = checker_options.enabled;
    return objections;
}

static void introduce(void)
{
    char host[HOST_NAME_MAX + 1] = "";
    if (checker_job.rank == 0 && checker_options.verbosity >= 1)
        checker_print_banner();
    if (checker_options.verbosity >= 2 && gethostname(host, sizeof host - 1) == 0)
        checker_print_line(checker_job.rank, "INFO", "rank %d of %d runs on %s as process %d",
                           checker_job.rank, checker_job.size, host, (int)getpid());
    if (checker_options.verbosity >= 3)
        checker_print_line(checker_job.rank, "INFO", "checking starts: tags up to %d, %s, %s",
                           checker_job.tag_limit,
                           checker_job.threaded ? "concurrent threads" : "one thread at a time",
                           checker_job.mixed_programs ? "several programs" : "one program");
}

void checker_setup(void)
{
    find_place();
    int objections = agree();
    checker_job.mixed_programs = objections & OTHER_PROGRAM;
    if (checker_job.rank == 0)
        checker_options_complain();
    if (checker_job.rank == 0 && objections & OTHER_CHECKS)
        vt_log_warn("the ranks ask for different checks; all use those of rank 0");
    introduce();
}
