/* A rank that stops tells all others that it will report for the job, unless it hears such a claim
 * first. Higher ranks hesitate longer, so one fault on many ranks makes few claims, and the lowest
 * claim wins. Every rank stops as soon as it has an error of its own or is stuck, and sends its
 * results to the reporter. The reporter prints the merged reports and the summary, and aborts the
 * job. Every step has a time limit, since any rank may be dead or deaf. */
#include "checker/engine/report/stop.h"

#include "checker/engine/job.h"
#include "checker/engine/options.h"
#include "checker/engine/report/host_state.h"
#include "checker/engine/report/outcome.h"
#include "checker/engine/report/print.h"
#include "checker/engine/report/saved.h"
#include "checker/engine/report/trace.h"
#include "checker/engine/transport/control.h"
#include "util/clock.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NOBODY INT_MAX
#define STUCK_SECONDS 0.05 /* a wait this long, in a failing job, will not end */
#define HOLD_SECONDS 1.0   /* how long a report is kept back for its rank list */
#define SPARE_SECONDS 3.0  /* beyond CHECK-TIMEOUT, before the reporter is given up */

enum {
    FAILURE_STATUS = 1,
    RESULTS_TAG = 1
};

struct checker_stop_hooks checker_stop_hooks;

static _Atomic int reporter = NOBODY;
static _Atomic double heard_at;
static _Atomic bool stopping;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct checker_results merged;
static struct vt_map merged_ranks;
static _Atomic int results_merged;

static void hear_claim(int source, const void *bytes, size_t size)
{
    (void)bytes;
    (void)size;
    if (reporter == NOBODY)
        heard_at = vt_clock_seconds();
    if (source < reporter)
        reporter = source;
    checker_job.failing = true;
}

static void hear_results(int source, const void *bytes, size_t size)
{
    pthread_mutex_lock(&lock);
    vt_map_put_number(&merged_ranks, (uint64_t)source, 1);
    checker_results_merge(&merged, (struct checker_reader){bytes, size});
    pthread_mutex_unlock(&lock);
    results_merged++;
}

static void merge_own_results(void)
{
    struct checker_text packed = {0};
    checker_outcome_pack(&packed);
    hear_results(checker_job.rank, packed.data, packed.size);
    checker_text_free(&packed);
}

/* Another thread of the program may be holding the stream. */
static void flush_output(void)
{
    if (ftrylockfile(stdout) == 0) {
        fflush(stdout);
        funlockfile(stdout);
    }
    checker_print_drain();
}

static _Noreturn void abort_job(void)
{
    flush_output();
    checker_host_state_post(CHECKER_NOTICE_CLOSED);
    if (checker_job.phase == CHECKER_RUNNING)
        PMPI_REAL(Abort)(checker_job_comm, FAILURE_STATUS);
    _exit(FAILURE_STATUS);
}

/* Returns whether `deadline` is still ahead. */
static bool listen_until(double deadline)
{
    checker_control_poll();
    if (checker_stop_hooks.poll)
        checker_stop_hooks.poll();
    poll(NULL, 0, 1);
    return vt_clock_seconds() < deadline;
}

static void announce_end(const char *reason)
{
    if (reason)
        checker_print_line(checker_job.rank, "INFO", "%s => aborting", reason);
}

/* Returns only if a lower rank has claimed the part. */
static void report_for_job(const char *reason)
{
    int rank = checker_job.rank;
    hear_claim(rank, NULL, 0);
    for (int other = 0; other < checker_job.size; other++) {
        if (other != rank)
            checker_control_send(other, CHECKER_TOPIC_JOB, &rank, sizeof rank);
    }
    double deadline = vt_clock_seconds() + checker_options.timeout;
    double hold = vt_clock_seconds() + HOLD_SECONDS;
    if (checker_stop_hooks.before_summary)
        checker_stop_hooks.before_summary();
    merge_own_results();
    while (results_merged < checker_job.size && reporter == rank &&
           listen_until(hold < deadline ? hold : deadline))
        continue;
    if (reporter != rank)
        return;

    pthread_mutex_lock(&lock);
    checker_print_held(&merged);
    pthread_mutex_unlock(&lock);
    announce_end(reason);
    checker_print_line(0, "WARNING", "starting premature shutdown");
    checker_outcome_was_printed();
    while (results_merged < checker_job.size && listen_until(deadline))
        continue;
    pthread_mutex_lock(&lock);
    checker_outcome_publish_saved(&merged, &merged_ranks, 0);
    abort_job();
}

static _Noreturn void follow(void)
{
    struct checker_text packed = {0};
    checker_outcome_pack(&packed);
    flush_output();
    double deadline = vt_clock_seconds() + checker_options.timeout + SPARE_SECONDS;
    for (int told = NOBODY; listen_until(deadline);) {
        if (told != reporter)
            checker_control_send(told = reporter, CHECKER_TOPIC_REPORT, packed.data, packed.size);
    }
    checker_outcome_close(false);
    abort_job();
}

/* The first thread that stops does the work. */
static void begin_stopping(void)
{
    while (atomic_exchange(&stopping, true))
        pause();
    checker_job.failing = true;
    checker_trace_stop();
}

static double hesitation(void)
{
    int rank = checker_job.rank;
    return rank == 0 ? 0
                     : 0.01 * (32 - __builtin_clz((unsigned)rank)) + 0.05 * rank / checker_job.size;
}

/* With no way to talk, the other ranks let rank 0 go first: if it has the same fault, the launcher
 * ends them before they repeat it. */
static _Noreturn void stop_alone(const char *reason)
{
    if (checker_job.rank != 0)
        poll(NULL, 0, (int)(HOLD_SECONDS * 2000));
    checker_outcome_print_held();
    announce_end(reason);
    checker_outcome_publish_own(false);
    abort_job();
}

void checker_stop(const char *reason)
{
    begin_stopping();
    if (checker_job.phase != CHECKER_RUNNING)
        stop_alone(reason);
    checker_host_state_post(CHECKER_NOTICE_STOPPING);
    double deadline = vt_clock_seconds() + hesitation();
    while (listen_until(deadline) && reporter == NOBODY)
        continue;
    if (reporter == NOBODY)
        report_for_job(reason);
    follow();
}

bool checker_is_stopping(void)
{
    return stopping;
}

void checker_stop_poll(double waited)
{
    if (VT_LIKELY(reporter == NOBODY) || checker_job.phase != CHECKER_RUNNING)
        return;
    if (waited > STUCK_SECONDS || vt_clock_seconds() - heard_at > 0.8 * checker_options.timeout) {
        begin_stopping();
        follow();
    }
}

void checker_stop_for_abort(void)
{
    if (checker_job.phase == CHECKER_RUNNING && !stopping) {
        checker_control_poll();
        checker_stop_poll(HOLD_SECONDS);
    }
    checker_outcome_begin_dying();
    checker_outcome_close(false);
    stopping = true;
}

static void start(void)
{
    checker_control_listen(CHECKER_TOPIC_JOB, hear_claim);
    checker_control_listen(CHECKER_TOPIC_REPORT, hear_results);
    checker_saved_start();
}

static void receive_results(int source, MPI_Comm comm)
{
    MPI_Status status;
    int size = 0;
    PMPI_REAL(Probe)(source, RESULTS_TAG, comm, &status);
    PMPI_REAL(Get_count)(&status, MPI_BYTE, &size);
    char *bytes = malloc((size_t)size + 1);
    PMPI_REAL(Recv)(bytes, bytes ? size : 0, MPI_BYTE, source, RESULTS_TAG, comm, &status);
    hear_results(source, bytes, bytes ? (size_t)size : 0);
    free(bytes);
}

/* The results travel up a binomial tree to rank 0. */
static void finish(void)
{
    MPI_Comm comm = checker_control_comm();
    int rank = checker_job.rank;
    int step = 1;
    checker_saved_remove();
    merge_own_results();
    for (; step < checker_job.size && !(rank & step); step *= 2) {
        if (rank + step < checker_job.size)
            receive_results(rank + step, comm);
    }
    if (rank == 0) {
        checker_outcome_publish(&merged);
        if (checker_job.size > 1) /* MPICH 5 goes on to abort another rank over a pending message */
            checker_print_drain();
    } else {
        struct checker_text packed = {0};
        checker_results_pack(&merged, &packed);
        PMPI_REAL(Send)(packed.data, (int)packed.size, MPI_BYTE, rank - step, RESULTS_TAG, comm);
        checker_text_free(&packed);
        checker_outcome_hand_over();
    }
    checker_outcome_was_printed();
    checker_results_clear(&merged);
}

const struct checker_family checker_stop_family = {.start = start, .finish = finish};
