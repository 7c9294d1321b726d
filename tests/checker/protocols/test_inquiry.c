/* The search for deadlocks, on a model of MPI that runs random programs. The model goes on after a
 * report, and so shows whether the ranks of the knot were really stuck. */
#include "tests/checker/protocols/network.h"

#include "checker/checks/deadlock/inquiry.h"
#include "checker/engine/envelope.h"
#include "checker/engine/options.h"

enum {
    MOST_CALLS = 64,
    GROUPS = 2, /* all ranks, and the first three */
    TICK = 4,   /* ms, as are the rest */
    BLOCKED_AFTER = 10
};

struct call {
    enum {
        COMPUTE,
        SEND,
        SSEND,
        RECV,
        RECV_EITHER,
        BARRIER,
        DONE
    } kind;
    int peer;  /* or CHECKER_ANY; the group of a barrier; how long to compute */
    int other; /* the second source of RECV_EITHER */
    int tag;
    int ends_at; /* or 0: another thread ends the call then, whatever it is */
};

struct message {
    int source, tag;
    uint64_t number;
    int arrives_at;
    bool has_header;
    int received_at; /* or 0 */
};

struct process {
    struct checker_inquiry inquiry;
    struct call calls[MOST_CALLS];
    int call_count, next, since;
    struct message inbox[4 * MOST_CALLS], *sending;
    int inbox_count;
    uint64_t sent[MOST_RANKS], heard[MOST_RANKS], entered[GROUPS];
    int entered_at[GROUPS][MOST_CALLS + 1];
    int lag; /* with which it learns that its call is over */
    int reports, stalls;
    uint64_t knot; /* a hash of the ranks in its report */
    int stuck_in;  /* the call in which a report has shown it, or -1 */
};

struct checker_options checker_options;

static int size, last_progress;
static struct process processes[MOST_RANKS];
static struct checker_comm groups[GROUPS];
static int world_ranks[MOST_RANKS];
static long questions;
static bool are_jobs;        /* each rank is a job of its own, and ends with its report */
static int frames_for_ended; /* that such a job would have got */

/* The model's waits have no origin. */
size_t checker_origin_pack(const struct checker_origin *origin, void *bytes)
{
    (void)origin, (void)bytes;
    ck_abort_msg("an origin is packed");
}

size_t checker_origin_unpack(struct checker_origin *origin, const void *bytes, size_t count)
{
    (void)origin, (void)bytes, (void)count;
    ck_abort_msg("an origin is unpacked");
}

const struct checker_stack *checker_stack_for_other_jobs(const struct checker_stack *stack)
{
    return stack;
}

static struct process *own(void)
{
    return &processes[network.rank];
}

static const struct call *call_of(const struct process *process)
{
    return &process->calls[process->next];
}

static bool takes_from(const struct call *call, int source)
{
    return (call->kind == RECV && (call->peer == source || call->peer == CHECKER_ANY)) ||
           (call->kind == RECV_EITHER && (call->peer == source || call->other == source));
}

static bool fits(const struct call *call, const struct message *message)
{
    return !message->received_at && message->tag == call->tag && takes_from(call, message->source);
}

static void add(struct checker_snapshot *snapshot, enum checker_fact_kind kind, int rank,
                uint64_t identity, uint64_t number)
{
    struct checker_fact fact = {.kind = kind, .rank = rank, .identity = identity, .number = number};
    checker_snapshot_add(snapshot, fact, NULL);
}

static void describe_needs(const struct process *self, struct checker_snapshot *snapshot)
{
    const struct call *call = call_of(self);
    for (int i = 0; i < self->inbox_count; i++) {
        if (self->inbox[i].has_header && fits(call, &self->inbox[i]))
            return;
    }
    if (call->kind == SSEND) {
        add(snapshot, CHECKER_NEED_RECEIVER, call->peer, 0, self->sending->number);
    } else if (call->kind == BARRIER) {
        struct checker_meeting meeting = {&groups[call->peer], (uint64_t)call->peer,
                                          self->entered[call->peer], CHECKER_NEEDS_ALL};
        checker_snapshot_add_meeting(snapshot, &meeting, 0, NULL);
    } else {
        add(snapshot, CHECKER_NEED_MESSAGE, call->peer, 0, 0);
        if (call->peer == CHECKER_ANY)
            checker_snapshot_add_members(snapshot, &groups[0], false);
        if (call->kind == RECV_EITHER)
            add(snapshot, CHECKER_NEED_MESSAGE, call->other, 0, 0);
    }
}

static void describe(struct checker_snapshot *snapshot)
{
    const struct process *self = own();
    struct checker_fact wait = {.kind = CHECKER_FACT_WAIT,
                                .tag = call_of(self)->kind == RECV_EITHER ? CHECKER_ONE_OF
                                                                          : CHECKER_ALL_OF,
                                .number = (uint64_t)(network.now - self->since)};
    snapshot->head.epoch = (uint64_t)self->next;
    checker_snapshot_add(snapshot, wait, NULL);
    describe_needs(self, snapshot);
    for (int rank = 0; rank < size; rank++) {
        if (self->sent[rank] + self->heard[rank] > 0)
            add(snapshot, CHECKER_FACT_TRAFFIC, rank, self->sent[rank], self->heard[rank]);
    }
    for (const struct message *message = self->inbox; message < self->inbox + self->inbox_count;
         message++) {
        if (message->has_header && !message->received_at && !fits(call_of(self), message))
            add(snapshot, CHECKER_FACT_STRAY, message->source, 0, message->number);
    }
    for (int group = 0; group < GROUPS; group++)
        add(snapshot, CHECKER_FACT_COUNTER, 0, (uint64_t)group, self->entered[group]);
}

static int job_of(int rank)
{
    return rank;
}

static void report_knot(const struct checker_wait_graph *waits)
{
    own()->reports++;
    EXPECT(checker_wait_graph_doubts(waits) == 0);
    for (size_t i = 0; i < waits->members.count; i++) {
        const struct checker_graph_rank *member = &waits->members.items[i];
        if (!member->snapshot || !checker_wait_graph_in_knot(waits, member->node))
            continue;
        processes[member->rank].stuck_in = (int)member->snapshot->head.epoch;
        EXPECT(processes[member->rank].next == processes[member->rank].stuck_in);
        own()->knot += vt_hash_add(0, (uint64_t)member->rank);
    }
    for (int rank = 0; rank < size && !are_jobs; rank++)
        EXPECT(rank == network.rank || processes[rank].knot != own()->knot);
}

static void report_stall(struct checker_wait_graph *waits)
{
    (void)waits;
    own()->stalls++;
}

static void on_header(int source, const void *bytes, size_t count)
{
    (void)count;
    own()->inbox[*(const int *)bytes].has_header = true;
    own()->heard[source]++;
}

static void on_question(int source, const void *bytes, size_t count)
{
    (void)count;
    questions++;
    frames_for_ended += own()->reports;
    checker_inquiry_hear_question(&own()->inquiry, source, bytes);
}

static void on_answer(int source, const void *bytes, size_t count)
{
    frames_for_ended += own()->reports;
    checker_inquiry_hear_answer(&own()->inquiry, source, bytes, count);
}

static void begin_call(struct process *self)
{
    const struct call *call = call_of(self);
    self->since = last_progress = network.now;
    self->lag = network_draw(0, 3) ? 0 : network_draw(0, 300);
    if (call->kind == BARRIER)
        self->entered_at[call->peer][++self->entered[call->peer]] = network.now;
    if (call->kind != SEND && call->kind != SSEND)
        return;
    struct process *target = &processes[call->peer];
    int index = target->inbox_count++;
    self->sending = &target->inbox[index];
    *self->sending = (struct message){network.rank, call->tag, ++self->sent[call->peer],
                                      .arrives_at = network.now + self->lag};
    checker_control_send(call->peer, CHECKER_TOPIC_HEADER, &index, sizeof index);
}

static bool receive(struct process *self)
{
    for (struct message *message = self->inbox; message < self->inbox + self->inbox_count;
         message++) {
        if (!fits(call_of(self), message))
            continue;
        if (message->has_header && message->arrives_at <= network.now)
            message->received_at = network.now;
        return message->received_at > 0;
    }
    return false;
}

static bool is_over(struct process *self)
{
    const struct call *call = call_of(self);
    if (call->ends_at > 0)
        return network.now >= call->ends_at;
    switch (call->kind) {
    case COMPUTE:
        return network.now >= self->since + call->peer;
    case SSEND:
        return self->sending->received_at && network.now >= self->sending->received_at + self->lag;
    case RECV:
    case RECV_EITHER:
        return receive(self);
    case BARRIER:
        for (int rank = 0; rank < groups[call->peer].size; rank++) {
            uint64_t number = self->entered[call->peer];
            if (processes[rank].entered[call->peer] < number ||
                processes[rank].entered_at[call->peer][number] + self->lag > network.now)
                return false;
        }
        return true;
    default:
        return call->kind == SEND;
    }
}

/* A rank takes in frames only while it is in MPI. */
static void take_turn(struct process *self)
{
    bool is_in_mpi = call_of(self)->kind != COMPUTE && call_of(self)->kind != DONE;
    if (is_in_mpi)
        network_poll(network.rank);
    if (are_jobs && self->reports > 0)
        return;
    if (is_over(self)) {
        EXPECT(self->stuck_in < 0);
        self->next++;
        begin_call(self);
    } else if (is_in_mpi && network.now - self->since >= BLOCKED_AFTER) {
        struct checker_blocked_process process = {(uint64_t)self->next,
                                                  (network.now - self->since) * 1e-3, describe};
        checker_inquiry_advance(&self->inquiry, &process, network.now * 1e-3);
    }
}

static void append(int rank, struct call call)
{
    processes[rank].calls[processes[rank].call_count++] = call;
}

static void prepare(int seed, int ranks)
{
    network_start(seed);
    size = ranks;
    for (int rank = 0; rank < size; rank++) {
        world_ranks[rank] = rank;
        processes[rank] = (struct process){.inquiry = {.rank = rank,
                                                       .size = are_jobs ? 0 : size,
                                                       .job_of = job_of,
                                                       .report_knot = report_knot,
                                                       .report_stall = report_stall},
                                           .stuck_in = -1};
        append(rank, (struct call){COMPUTE, .peer = network_draw(0, 100)});
    }
    for (int group = 0; group < GROUPS; group++) {
        int members = group == 0 || size < 3 ? size : 3;
        groups[group] = (struct checker_comm){.size = members, .peers = members};
        network_set_members(&groups[group], world_ranks, world_ranks);
    }
    checker_control_listen(CHECKER_TOPIC_HEADER, on_header);
    checker_control_listen(CHECKER_TOPIC_QUESTION, on_question);
    checker_control_listen(CHECKER_TOPIC_ANSWER, on_answer);
}

static int count_reports(void)
{
    int reports = 0;
    for (int rank = 0; rank < size; rank++)
        reports += processes[rank].reports;
    return reports;
}

/* Each program ends in a barrier, as MPI_Finalize does. Returns whether all have got through it
 * before nothing had happened for `patience`. */
static bool run(int patience)
{
    for (int rank = 0; rank < size; rank++) {
        append(rank, (struct call){BARRIER, .peer = 0});
        append(rank, (struct call){.kind = DONE});
    }
    for (last_progress = 0; network.now < last_progress + patience; network.now += TICK) {
        int done = 0;
        for (network.rank = 0; network.rank < size; network.rank++) {
            if (network_draw(0, 3) > 0)
                take_turn(own());
            done += call_of(own())->kind == DONE;
        }
        if (done == size)
            return true;
    }
    return false;
}

/* In one order for all ranks, so that only a wildcard can lead to a deadlock. */
static void write_programs(void)
{
    for (int step = network_draw(1, 25); step > 0; step--) {
        int choice = network_draw(0, 9), tag = network_draw(0, 1);
        int source = network_draw(0, size - 1),
            target = (source + network_draw(1, size - 1)) % size;
        if (choice < 2) {
            append(source, (struct call){COMPUTE, .peer = network_draw(0, 900)});
        } else if (choice == 2) {
            for (int rank = 0; rank < groups[tag].size; rank++)
                append(rank, (struct call){BARRIER, .peer = tag});
        } else {
            append(source, (struct call){network_draw(0, 1) ? SEND : SSEND, target, .tag = tag});
            int other = network_draw(0, size - 1);
            append(target, (struct call){choice == 3 ? RECV_EITHER : RECV,
                                         choice == 4 ? CHECKER_ANY : source, other, .tag = tag});
        }
    }
}

static void swap_two_calls(void)
{
    struct process *process = &processes[network_draw(0, size - 1)];
    if (process->call_count < 3)
        return;
    struct call *first = &process->calls[network_draw(1, process->call_count - 1)];
    struct call *second = &process->calls[network_draw(1, process->call_count - 1)];
    struct call kept = *first;
    *first = *second;
    *second = kept;
}

static bool waits_for(int waiter, int rank)
{
    const struct call *call = call_of(&processes[waiter]);
    if (call->kind == BARRIER)
        return rank < groups[call->peer].size &&
               processes[rank].entered[call->peer] < processes[waiter].entered[call->peer];
    return call->kind == SSEND ? call->peer == rank : takes_from(call, rank);
}

/* Now that all ranks are stuck, each set of them that waits for nobody else has made a report. */
static void check_knots(void)
{
    uint64_t reached[MOST_RANKS] = {0}, reporters = 0;
    for (int rank = 0; rank < size; rank++) {
        EXPECT(processes[rank].reports <= 1);
        reporters |= (uint64_t)processes[rank].reports << rank;
        for (int other = 0; other < size; other++)
            reached[rank] |= (uint64_t)waits_for(rank, other) << other;
    }
    for (int via = 0; via < size; via++) {
        for (int rank = 0; rank < size; rank++)
            reached[rank] |= reached[rank] >> via & 1 ? reached[via] : 0;
    }
    for (network.rank = 0; network.rank < size; network.rank++) {
        EXPECT(reached[network.rank] & reporters);
        EXPECT(!own()->reports || reached[network.rank] >> network.rank & 1);
    }
}

static void run_random_programs(int seeds, int longest_delay)
{
    int deadlocks = 0;
    for (int seed = 0; seed < seeds; seed++) {
        prepare(seed, 2 + seed % 7);
        network.longest_delay = network_draw(longest_delay / 2, longest_delay);
        write_programs();
        for (int swaps = network_draw(0, 3); swaps > 0; swaps--)
            swap_two_calls();
        if (run(2000 + 2 * (size + 2) * network.longest_delay)) {
            EXPECT(count_reports() == 0);
            continue;
        }
        deadlocks++;
        check_knots();
    }
    ck_assert_int_gt(deadlocks, seeds / 5);
    ck_assert_int_lt(deadlocks, seeds - seeds / 5);
}

START_TEST(a_deadlock_is_reported_if_and_only_if_there_is_one)
{
    run_random_programs(300, 4);
    run_random_programs(1000, 400);
}
END_TEST

START_TEST(so_it_is_if_answers_take_seconds)
{
    run_random_programs(100, 3000);
}
END_TEST

/* Each gets answers in which the other waits for it, but they are never blocked at one instant. */
START_TEST(ranks_that_wait_in_turns_are_no_knot)
{
    for (int seed = 0; seed < 10; seed++) {
        prepare(seed, 2);
        network.longest_delay = 600;
        for (int turn = 1; turn <= 20; turn++) {
            append(turn % 2, (struct call){COMPUTE, .ends_at = 200 * turn + 50});
            append(turn % 2,
                   (struct call){RECV, .peer = 1 - turn % 2, .ends_at = 200 * turn + 150});
        }
        append(1, (struct call){COMPUTE, .ends_at = 4400});
        EXPECT(run(1000) && count_reports() == 0);
    }
    ck_assert_int_gt(questions, 10);
}
END_TEST

START_TEST(a_long_ring_is_reported_once_and_not_by_all_asking_all)
{
    prepare(0, MOST_RANKS);
    network.longest_delay = 2;
    for (int rank = 0; rank < size; rank++)
        append(rank, (struct call){RECV, .peer = (rank + 1) % size});
    ck_assert(!run(1600));
    ck_assert_int_eq(count_reports(), 1);
    size_t asked = 0;
    for (int rank = 0; rank < size; rank++) {
        ck_assert_int_eq(processes[rank].stuck_in, 1);
        asked += processes[rank].inquiry.asked_ranks.count;
    }
    ck_assert_uint_lt(asked, MOST_RANKS * MOST_RANKS / 2);
}
END_TEST

START_TEST(a_long_wait_for_a_working_rank_is_one_warning)
{
    checker_options.deadlock_warning = 1;
    prepare(0, 2);
    append(0, (struct call){COMPUTE, .peer = 8000});
    ck_assert(run(9000));
    ck_assert_int_eq(count_reports(), 0);
    ck_assert_int_eq(processes[1].stalls, 1);
    ck_assert_int_le(questions, 2);
}
END_TEST

/* Returns the number of frames that came too late. */
static int end_rings_of_jobs(int longest_delay)
{
    are_jobs = true;
    frames_for_ended = 0;
    for (int seed = 0; seed < 50; seed++) {
        prepare(seed, 2 + seed % 3);
        network.longest_delay = longest_delay;
        for (int rank = 0; rank < size; rank++) {
            append(rank, (struct call){COMPUTE, .peer = network_draw(0, 3000)});
            append(rank, (struct call){RECV, .peer = (rank + 1) % size});
        }
        EXPECT(!run(4000 + 4 * size * longest_delay) && count_reports() == size);
    }
    are_jobs = false;
    return frames_for_ended;
}

START_TEST(each_job_reports_a_shared_knot_and_none_is_sent_to_after_that)
{
    ck_assert_int_eq(end_rings_of_jobs(4), 0);
    ck_assert_int_eq(end_rings_of_jobs(200), 0);
    end_rings_of_jobs(1000);
}
END_TEST

int main(void)
{
    return UNIT_RUN("inquiry", a_deadlock_is_reported_if_and_only_if_there_is_one,
                    so_it_is_if_answers_take_seconds, ranks_that_wait_in_turns_are_no_knot,
                    a_long_ring_is_reported_once_and_not_by_all_asking_all,
                    a_long_wait_for_a_working_rank_is_one_warning,
                    each_job_reports_a_shared_knot_and_none_is_sent_to_after_that);
}
