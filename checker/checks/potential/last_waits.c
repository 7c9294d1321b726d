#include "checker/checks/potential/last_waits.h"

#include "checker/checks/potential/wildcards.h"
#include "checker/engine/cut_short.h"
#include "checker/engine/lock.h"
#include "checker/engine/options.h"
#include "checker/engine/progress/wait.h"
#include "checker/engine/report/outcome.h"
#include "checker/engine/report/stop.h"
#include "checker/engine/transport/control.h"
#include "checker/engine/transport/host.h"
#include "checker/engine/transport/mailbox.h"
#include "util/array.h"
#include "util/clock.h"
#include "util/own_stack.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

/* In seconds. */
#define ANSWER_PATIENCE 1.0
#define REPLAY_PATIENCE 3.0
#define PATIENCE_IF_ABSENT 0.3 /* the replays may be waiting for a rank that has not answered */

enum {
    MOST_ASKED = 256 /* ranks. In a larger job all might abort at once, so each asks its partners */
};

enum step {
    ASK,
    HEARD,
    CLOSE,
    CYCLE,
    DONE,
    OVER
};

/* The stops of a cycle follow it. */
struct message {
    int32_t step;
    int32_t length; /* of a CYCLE; in DONE, 1 if cycles through wildcards are left */
};

typedef VT_ARRAY(int) rank_list;

static bool is_on, avoids_mpi;

/* As a rank that is asked. */
static _Atomic bool is_asked;
static rank_list awaiting_heard, awaiting_done;
static checker_mark goals[CHECKER_MOST_REPLAYS];
static VT_ARRAY(struct checker_text) cycles;

/* As a rank that asks. */
static _Atomic size_t heard_count, done_count;
static _Atomic bool is_over;

static void tell(const rank_list *ranks, enum step step)
{
    CHECKER_LOCK_BLOCK();
    for (size_t i = 0; i < ranks->count; i++)
        checker_control_send(ranks->items[i], CHECKER_TOPIC_LAST_WAITS, &(struct message){step, 0},
                             sizeof(struct message));
}

static void on_message(int source, const void *bytes, size_t size)
{
    const struct message *message = bytes;
    switch (message->step) {
    case ASK:
        (void)VT_ARRAY_PUSH(&awaiting_heard, source);
        is_asked = checker_potential_is_due = true;
        break;
    case HEARD:
        heard_count++;
        break;
    case CLOSE:
        for (int i = 0; i < checker_replay_count; i++)
            goals[i] = checker_replays[i].end;
        checker_replay_close();
        (void)VT_ARRAY_PUSH(&awaiting_done, source);
        is_asked = checker_potential_is_due = true;
        break;
    case CYCLE:
        checker_report_on_unlock(checker_cycle_report(
            (struct checker_cycle){message + 1, size - sizeof *message, message->length}));
        break;
    case DONE:
        done_count++;
        if (message->length > 0)
            CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_DEADLOCK_POTENTIAL),
                              "the job ended while a cycle of waits through a receive from any "
                              "source was undecided");
        break;
    default:
        is_over = true;
    }
}

void checker_last_waits_hand_over(struct checker_cycle cycle)
{
    struct checker_text text = {0};
    checker_text_append(&text, &(struct message){CYCLE, cycle.length}, sizeof(struct message));
    checker_text_append(&text, cycle.stops, cycle.size);
    if (text.failed || !VT_ARRAY_PUSH(&cycles, text))
        checker_text_free(&text);
}

/* To pair receives can find an error, which a rank that is stopping must not stop on again. */
static void send_receipts(void)
{
    CHECKER_LOCK_BLOCK();
    if (awaiting_heard.count == 0)
        return;
    if (!avoids_mpi && !checker_job.failing)
        checker_traffic.catch_up();
    checker_replay_flush();
    tell(&awaiting_heard, HEARD);
    awaiting_heard.count = 0;
}

static bool has_reached_goals(void)
{
    CHECKER_LOCK_BLOCK();
    bool has_reached = awaiting_done.count > 0;
    for (int i = 0; i < checker_replay_count && awaiting_done.count > 0; i++) {
        checker_lag_push(&checker_replays[i], goals[i], vt_clock_seconds());
        has_reached &= checker_mark_reaches(checker_replay_reached(&checker_replays[i]), goals[i]);
    }
    return has_reached;
}

static void finish_answers(void)
{
    CHECKER_LOCK_BLOCK();
    struct message done = {DONE, checker_wildcards_are_kept()};
    for (size_t i = 0; i < awaiting_done.count; i++) {
        for (; cycles.count > 0; cycles.count--) {
            struct checker_text *cycle = &cycles.items[cycles.count - 1];
            checker_control_send(awaiting_done.items[i], CHECKER_TOPIC_LAST_WAITS, cycle->data,
                                 cycle->size);
            checker_text_free(cycle);
        }
        checker_control_send(awaiting_done.items[i], CHECKER_TOPIC_LAST_WAITS, &done, sizeof done);
    }
    awaiting_done.count = 0;
    is_asked = awaiting_heard.count > 0;
}

void checker_last_waits_answer(void)
{
    if (VT_LIKELY(!is_asked))
        return;
    send_receipts();
    if (has_reached_goals())
        finish_answers();
    else
        checker_potential_is_due = true;
}

static bool await_answers(const _Atomic size_t *count, size_t wanted, double patience)
{
    double deadline = vt_clock_seconds() + patience;
    for (;; poll(NULL, 0, 1)) {
        checker_control_poll();
        checker_last_waits_answer();
        if (*count >= wanted || is_over || vt_clock_seconds() > deadline)
            return *count >= wanted;
    }
}

static void add_rank(int rank, void *ranks)
{
    if (rank != checker_job.rank)
        (void)VT_ARRAY_PUSH((rank_list *)ranks, rank);
}

static rank_list ranks_to_ask(void)
{
    CHECKER_LOCK_BLOCK();
    rank_list ranks = {0};
    (void)VT_ARRAY_PUSH(&ranks, checker_job.rank);
    if (checker_job.size > MOST_ASKED)
        checker_replay_visit_partners(add_rank, &ranks);
    for (int rank = 0; rank < checker_job.size && checker_job.size <= MOST_ASKED; rank++)
        add_rank(rank, &ranks);
    return ranks;
}

static void note_unexamined(void)
{
    CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_DEADLOCK_POTENTIAL),
                      "the job ended before the last waits of all ranks could be examined");
}

static void ask(void *unused)
{
    (void)unused;
    rank_list ranks = ranks_to_ask();
    tell(&ranks, ASK);
    bool all_heard = await_answers(&heard_count, ranks.count, ANSWER_PATIENCE);
    tell(&ranks, CLOSE);
    bool all_done =
        await_answers(&done_count, heard_count, all_heard ? REPLAY_PATIENCE : PATIENCE_IF_ABSENT);
    if (!is_over && all_heard && all_done && ranks.count == (size_t)checker_job.size)
        tell(&ranks, OVER);
    else if (!is_over)
        note_unexamined();
    is_over = true;
    free(ranks.items);
}

/* With no MPI, only the mailboxes of one host are left. */
static bool can_ask(bool may_call_mpi)
{
    return checker_holder.depth == 0 &&
           (checker_job.threaded || checker_is_stopping() || gettid() == checker_job.process) &&
           (may_call_mpi ||
            (checker_host.size == checker_job.size && checker_mailbox_of(checker_job.rank)));
}

void checker_potential_examine_last_waits(bool may_call_mpi)
{
    static atomic_flag has_asked = ATOMIC_FLAG_INIT;
    if (!is_on || is_over || checker_job.phase != CHECKER_RUNNING || checker_job.unchecked ||
        atomic_flag_test_and_set(&has_asked))
        return;
    if (!can_ask(may_call_mpi)) {
        note_unexamined();
        return;
    }
    avoids_mpi = !may_call_mpi;
    if (avoids_mpi)
        checker_control_avoid_mpi();
    vt_on_own_stack(ask, NULL);
}

/* Whoever has limited the number of reports wants no more. */
static void before_summary(void)
{
    if (checker_options.max_reports > 0)
        return;
    checker_outcome_begin_dying();
    checker_potential_examine_last_waits(true);
}

void checker_last_waits_start(void)
{
    is_on = true;
    checker_control_listen(CHECKER_TOPIC_LAST_WAITS, on_message);
    checker_stop_hooks = (struct checker_stop_hooks){before_summary, checker_last_waits_answer};
    checker_progress_add_poll(checker_last_waits_answer);
}
