/* Answers `veritrace status`, on the monitor's thread. stf/question.h draws the exchange.
 * Unasked, a node looks at the trace's folder twice a second, and its ranks read only memory. */
#include "collector/core/files/data_file.h"
#include "collector/core/files/file.h"
#include "collector/core/files/live_file.h"
#include "collector/core/files/space.h"
#include "collector/core/monitor.h"
#include "collector/core/source.h"
#include "collector/core/streams/definitions.h"
#include "collector/core/streams/lock.h"
#include "collector/sources/status/threads.h"
#include "stf/live_file.h"
#include "stf/question.h"
#include "util/clock.h"
#include "util/process_state.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PERIOD 0.25
/* A rank in another namespace of process ids seems to be gone, so each gets time to answer. */
#define SHORTEST_WAIT 0.45
#define LONGEST_WAIT 2.2

enum {
    LOOK_PERIOD_MS = 450,
    WORTH_LISTING = 16, /* chunks */
    IDLE_TURNS = 12,
    PIECE_SIZE = 1 << 20
};

static const struct vt_trace_plan *trace;
static uint32_t node;
static int own_rank;
static char *folder, *question_path;
static struct stf_live_footer *shared;
static uint32_t answered;

/* The question whose answers this rank is to send for its node. */
static struct {
    uint32_t id;
    double since;
} collecting;

static void remove_answer(uint32_t id)
{
    char path[PATH_MAX];
    if (id != 0 && stf_answer_path(trace->path, trace->run, id, node, path))
        unlink(path);
}

/* Whichever rank comes first looks, so that one that is stopped or dead holds up nothing. This
 * opens no descriptor, which might take a number that the program expects to get. */
static void look_for_question(void)
{
    uint32_t now = (uint32_t)(vt_clock_ns(CLOCK_MONOTONIC) / 1000000);
    uint32_t last = __atomic_load_n(&shared->looked_at, __ATOMIC_RELAXED);
    if (now - last < LOOK_PERIOD_MS ||
        !__atomic_compare_exchange_n(&shared->looked_at, &last, now, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED))
        return;
    /* NFS would else remember for a minute that there was no such link. */
    statx(AT_FDCWD, folder, AT_STATX_FORCE_SYNC, STATX_MTIME, &(struct statx){0});
    uint32_t id = stf_question_read(question_path);
    uint32_t before = __atomic_exchange_n(&shared->question, id, __ATOMIC_RELAXED);
    if (id == before)
        return;
    remove_answer(before);
    collecting.id = id;
    collecting.since = vt_clock_seconds();
}

/* A reader has to scan the chunks that no block index lists, which for a job of many ranks that
 * hangs would take most of its time. */
static void list_chunks_when_idle(void)
{
    static uint32_t turns, before;
    if (++turns % IDLE_TURNS != 0)
        return;
    vt_lock();
    if (before >= WORTH_LISTING && before == vt_data_file_unlisted())
        vt_data_file_conclude();
    before = vt_data_file_unlisted();
    vt_unlock();
}

static void answer(uint32_t id)
{
    if (id & STF_ASKS_FOR_STACKS)
        vt_status_define_threads(id, own_rank);
    vt_define_clock_sample();
    VT_DEFINE(STF_STATUS, NULL, id, own_rank, 0, STF_RUNNING, 0, (int64_t)vt_clock_sample().ticks);
    vt_lock();
    if (vt_data_file_unlisted() >= WORTH_LISTING)
        vt_data_file_conclude();
    vt_data_file_send();
    vt_live_file_post_answer(id);
    vt_unlock();
    answered = id;
}

/* Goes to the next process that owes an answer. */
static bool next_silent(int live, struct stf_live_place *place)
{
    while (stf_live_file_next(live, place)) {
        if (place->header.stream == STF_DEFINITIONS_STREAM && !place->header.closed &&
            place->footer.answered != collecting.id &&
            place->footer.answered != STF_ANSWERS_NO_MORE)
            return true;
    }
    return false;
}

static bool is_worth_waiting(int live)
{
    double waited = vt_clock_seconds() - collecting.since;
    for (struct stf_live_place place = {0}; waited < LONGEST_WAIT && next_silent(live, &place);) {
        if (waited < SHORTEST_WAIT || vt_process_state((pid_t)place.footer.pid) == VT_PROCESS_ALIVE)
            return true;
    }
    return false;
}

static bool copy_file(int from, int to)
{
    struct stat status;
    vt_lock();
    bool whole = fstat(from, &status) == 0 &&
                 vt_space_take(&(struct vt_space){0}, to, (size_t)status.st_size, 1);
    vt_unlock();
    char *piece = whole ? malloc(PIECE_SIZE) : NULL;
    ssize_t got = -1;
    for (off_t at = 0; piece && whole && (got = pread(from, piece, PIECE_SIZE, at)) > 0; at += got)
        whole = vt_file_append(to, piece, (size_t)got);
    free(piece);
    return whole && got == 0;
}

/* A block's header is read before its columns, so they hold all that it counts. */
static void send_answers(int live)
{
    char path[PATH_MAX];
    char *part = NULL;
    if (!stf_answer_path(trace->path, trace->run, collecting.id, node, path) ||
        asprintf(&part, "%s.part", path) < 0)
        return;
    int out = open(part, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
    if (out >= 0) {
        bool whole = copy_file(live, out);
        if (close(out) != 0 || !whole || rename(part, path) != 0)
            unlink(part);
    }
    free(part);
}

static void collect(void)
{
    vt_lock();
    int live = vt_live_file_open_for_reading();
    vt_unlock();
    if (live >= 0 && !is_worth_waiting(live)) {
        for (struct stf_live_place place = {0}; next_silent(live, &place);)
            vt_status_define_other(collecting.id, (int)place.header.rank, (pid_t)place.footer.pid);
        send_answers(live);
        if (__atomic_load_n(&shared->question, __ATOMIC_RELAXED) != collecting.id)
            remove_answer(collecting.id);
        collecting.id = 0;
    }
    if (live >= 0)
        close(live);
}

static void take_turn(void)
{
    list_chunks_when_idle();
    look_for_question();
    uint32_t id = __atomic_load_n(&shared->question, __ATOMIC_RELAXED);
    if (id != 0 && id != answered)
        answer(id);
    if (collecting.id != id)
        collecting.id = 0;
    if (collecting.id != 0)
        collect();
}

static void start(const struct vt_process *process)
{
    char path[PATH_MAX];
    trace = vt_live_file_trace(&node);
    own_rank = process->rank;
    if (process->has_threads_in_mpi)
        vt_define_property("threads-in-mpi", "multiple");
    if (!stf_question_path(trace->path, trace->run, path) ||
        (question_path = strdup(path)) == NULL ||
        (folder = strndup(path, (size_t)(basename(path) - path))) == NULL)
        return;
    vt_lock();
    shared = vt_live_file_map_first_footer();
    vt_unlock();
    if (shared != NULL)
        vt_monitor_add(take_turn, PERIOD);
}

static void stop(enum stf_ending how)
{
    if (shared == NULL || how == STF_END_ABORTED)
        return;
    vt_lock();
    vt_live_file_post_answer(STF_ANSWERS_NO_MORE);
    vt_unlock();
    if (answered != 0 && stf_question_read(question_path) != answered)
        remove_answer(answered);
}

static void resume(void)
{
    vt_lock();
    vt_live_file_post_answer(answered);
    vt_unlock();
}

const struct vt_source vt_status_source = {.start = start, .stop = stop, .resume = resume};
