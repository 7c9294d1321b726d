/* The matching of headers, beside a model of MPI that knows which message each receive has got. The
 * model's messages have delays of their own, and its receives complete some time after the match.
 */
#include "tests/checker/protocols/network.h"

#include "checker/checks/p2p/matching.h"

enum {
    SEEDS = 400,
    RANKS = 3,
    COMMS = 2,
    TAGS = 2,
    STEPS = 400
};

/* What the programs do beside plain sends and receives. */
enum feature {
    ANY_TAG = 1,
    ANY_SOURCE = 2,
    CANCELS_RECEIVES = 4,
    CANCELS_SENDS = 8
};

struct send {
    struct checker_envelope envelope; /* its source is a world rank */
    int target;
    int64_t bytes;
    uint64_t number;
    int arrives_at;
    enum {
        ON_ITS_WAY,
        UNEXPECTED,
        RECEIVED,
        WITHDRAWN
    } state;
    bool is_cancelling, has_told_end;
};

struct receive {
    struct checker_posting posting;
    int rank;
    struct send *got;
    bool is_cancelled;
    int completes_at;
    bool is_seen_complete; /* by the program */
    const struct send *foretold;
};

static unsigned features;
static struct send sends[STEPS];
static struct receive receives[STEPS];
static struct checker_message messages[STEPS]; /* at the index of their sends */
static int send_count, receive_count;
static struct checker_matching matchings[RANKS];
static uint64_t sent[RANKS][RANKS], heard[RANKS][RANKS];
static int arrivals[STEPS], arrival_count; /* MPI's order of unexpected messages */
static struct {
    long paired, mispaired, behind, strays, foretold;
} seen;

static struct checker_matching *own(void)
{
    return &matchings[network.rank];
}

static bool is_complete(const struct receive *receive)
{
    return (receive->got || receive->is_cancelled) && receive->completes_at <= network.now;
}

static bool ask_mpi(struct checker_posting *posting)
{
    const struct receive *receive = (struct receive *)posting;
    if (is_complete(receive) && posting->lane && !posting->matched)
        checker_matching_learn(own(), posting, receive->got ? &receive->got->envelope : NULL);
    return is_complete(receive);
}

static void on_paired(struct checker_posting *posting)
{
    const struct receive *receive = (struct receive *)posting;
    EXPECT(receive->got && !posting->lane);
    EXPECT(features & CANCELS_SENDS || posting->message == &messages[receive->got - sends]);
    seen.paired++;
}

static void on_withdrawn(struct checker_message *message)
{
    EXPECT(features & CANCELS_SENDS &&
           message->sender == sends[message - messages].envelope.source);
}

static void on_header(int source, const void *bytes, size_t size)
{
    int index = *(const int *)bytes;
    EXPECT(size == sizeof index);
    struct checker_message *message = &messages[index];
    *message = (struct checker_message){
        .sender = source,
        .number = ++heard[source][network.rank],
        .header = {.envelope = sends[index].envelope, .bytes = sends[index].bytes}};
    checker_matching_arrive(own(), message);
    struct receive *victim = (struct receive *)checker_matching_too_short(own(), message);
    if (victim && features <= ANY_TAG)
        victim->foretold = &sends[index];
}

static void on_send_note(int source, const void *bytes, size_t size)
{
    (void)source, (void)size;
    checker_matching_follow_send(own(), bytes);
}

static bool try_match(struct receive *receive, struct send *send)
{
    if (receive->rank != send->target || receive->got || receive->is_cancelled ||
        send->state != UNEXPECTED || !checker_envelope_fits(receive->posting.asked, send->envelope))
        return false;
    receive->got = send;
    receive->completes_at = network.now + network_draw(0, 30);
    send->state = RECEIVED;
    return true;
}

/* Messages between two ranks do not overtake one another. */
static void move_messages(void)
{
    bool is_held[RANKS][RANKS] = {0};
    for (int i = 0; i < send_count; i++) {
        struct send *send = &sends[i];
        bool *held = &is_held[send->envelope.source][send->target];
        if (send->state != ON_ITS_WAY || (*held |= send->arrives_at > network.now))
            continue;
        send->state = UNEXPECTED;
        arrivals[arrival_count++] = i;
        for (int j = 0; j < receive_count && !try_match(&receives[j], send); j++)
            continue;
    }
}

static void begin_send(void)
{
    int index = send_count++, target = network_draw(0, RANKS - 1);
    struct send *send = &sends[index];
    *send = (struct send){.target = target, .number = ++sent[network.rank][target]};
    send->envelope.identity = (uint64_t)network_draw(1, COMMS);
    send->envelope.source = network.rank;
    send->envelope.tag = network_draw(0, TAGS - 1);
    send->bytes = network_draw(1, 10);
    send->arrives_at = network.now + network_draw(0, 40);
    checker_control_send(target, CHECKER_TOPIC_HEADER, &index, sizeof index);
}

static int draw_or_any(enum feature feature, int count)
{
    return features & feature && network_draw(0, 2) == 0 ? CHECKER_ANY : network_draw(0, count - 1);
}

static void begin_receive(void)
{
    struct receive *receive = &receives[receive_count++];
    *receive = (struct receive){.rank = network.rank};
    struct checker_envelope asked = {.identity = (uint64_t)network_draw(1, COMMS)};
    asked.source = draw_or_any(ANY_SOURCE, RANKS);
    asked.tag = draw_or_any(ANY_TAG, TAGS);
    checker_matching_post(own(), &receive->posting, asked, network_draw(5, 12));
    for (int i = 0; i < arrival_count && !try_match(receive, &sends[arrivals[i]]); i++)
        continue;
}

static void test_receive(struct receive *receive)
{
    network.rank = receive->rank;
    receive->is_seen_complete = ask_mpi(&receive->posting);
    if (receive->is_seen_complete && receive->posting.lane)
        seen.behind += checker_matching_pair(own(), &receive->posting) == CHECKER_BEHIND_TRANSFER;
}

static void cancel_receive(struct receive *receive)
{
    if (receive->is_seen_complete)
        return;
    receive->posting.cancelling = true;
    receive->is_cancelled = !receive->got;
}

static void tell(const struct send *send, enum checker_send_state state)
{
    struct checker_send_note note = {send->envelope, send->number, state};
    network.rank = send->envelope.source;
    checker_control_send(send->target, CHECKER_TOPIC_CANCEL, &note, sizeof note);
}

static void end_send(struct send *send)
{
    if (send->is_cancelling && !send->has_told_end)
        tell(send, send->state == WITHDRAWN ? CHECKER_SEND_WITHDRAWN : CHECKER_SEND_DELIVERED);
    send->has_told_end = send->is_cancelling;
}

static void cancel_send(struct send *send)
{
    if (send->is_cancelling)
        return;
    send->is_cancelling = true;
    tell(send, CHECKER_SEND_IN_DOUBT);
    if (send->state != RECEIVED && network_draw(0, 1))
        send->state = WITHDRAWN;
}

static bool has_all_headers(int rank)
{
    for (int source = 0; source < RANKS; source++) {
        if (heard[source][rank] != sent[source][rank])
            return false;
    }
    return true;
}

/* What the search for deadlocks relies on, at any moment: with no header on its way, a receive that
 * is said to have no hope has no message, and a stray message is one that no receive has. */
static void sweep(void)
{
    checker_matching_sweep(own());
    if (features & CANCELS_SENDS)
        return;
    for (int i = 0; i < receive_count && has_all_headers(network.rank); i++) {
        if (receives[i].rank == network.rank && receives[i].got)
            EXPECT(checker_matching_may_complete(own(), &receives[i].posting));
    }
    for (const struct checker_message *stray = NULL;
         (stray = checker_matching_stray(own(), stray));)
        EXPECT(sends[stray - messages].state != RECEIVED);
}

static int draw_recent(int count)
{
    return network_draw(count > 20 ? count - 20 : 0, count - 1);
}

static void take_a_step(void)
{
    int choice = network_draw(0, 99);
    network.rank = network_draw(0, RANKS - 1);
    if (choice < 25)
        begin_send();
    else if (choice < 50)
        begin_receive();
    else if (choice < 70)
        network_poll(network.rank);
    else if (choice < 74)
        sweep();
    else if (choice < 77 && features & CANCELS_RECEIVES && receive_count > 0)
        cancel_receive(&receives[draw_recent(receive_count)]);
    else if (choice == 77 && features & CANCELS_SENDS && send_count > 0)
        cancel_send(&sends[draw_recent(send_count)]);
    else if (choice < 84 && send_count > 0)
        end_send(&sends[draw_recent(send_count)]);
    else if (receive_count > 0)
        test_receive(&receives[draw_recent(receive_count)]);
}

static void run_to_the_end(void)
{
    static const struct checker_matching_hooks hooks = {ask_mpi, on_paired, on_withdrawn};
    send_count = receive_count = arrival_count = 0;
    memset(sent, 0, sizeof sent);
    memset(heard, 0, sizeof heard);
    for (int rank = 0; rank < RANKS; rank++)
        matchings[rank] = (struct checker_matching){.hooks = &hooks, .least_room = INT64_MAX};
    network.longest_delay = network_draw(0, 80);
    for (; network.now < STEPS; network.now++) {
        move_messages();
        take_a_step();
    }
    for (int i = 0; i < send_count; i++)
        end_send(&sends[i]);
    network.now += 1000;
    move_messages();
    network.now += 1000;
    for (int rank = 0; rank < RANKS; rank++) {
        network_poll(rank);
        sweep();
    }
    EXPECT(network.in_flight == 0);
}

static void check_receive(const struct receive *receive)
{
    const struct checker_posting *posting = &receive->posting;
    const struct checker_message *right = receive->got ? &messages[receive->got - sends] : NULL;
    network.rank = receive->rank;
    if (checker_matching_in_doubt(own(), posting->asked.identity)) {
        seen.mispaired += posting->message != right;
        return;
    }
    EXPECT(posting->message == right);
    EXPECT(checker_matching_may_complete(own(), posting) == is_complete(receive));
    EXPECT(!receive->foretold || receive->foretold == receive->got);
    EXPECT(!receive->foretold || receive->got->bytes > posting->room);
    seen.foretold += receive->foretold != NULL;
}

/* A doubt lasts only where a send was withdrawn. Elsewhere the strays are what MPI has left. */
static void check_leftovers(int rank, uint64_t identity)
{
    bool has_withdrawn = false;
    network.rank = rank;
    for (int i = 0; i < send_count; i++) {
        if (sends[i].target != rank || sends[i].envelope.identity != identity)
            continue;
        has_withdrawn |= sends[i].state == WITHDRAWN;
        bool is_left = sends[i].state == UNEXPECTED && !checker_matching_in_doubt(own(), identity);
        const struct checker_message *stray = NULL;
        while ((stray = checker_matching_stray(own(), stray)) && stray != &messages[i])
            continue;
        EXPECT((stray != NULL) == is_left);
        EXPECT(!is_left || checker_matching_is_stray(own(), sends[i].envelope, sends[i].number));
        seen.strays += is_left;
    }
    EXPECT(has_withdrawn || !checker_matching_in_doubt(own(), identity));
}

static void run_seeds(unsigned with_features)
{
    features = with_features;
    checker_control_listen(CHECKER_TOPIC_HEADER, on_header);
    checker_control_listen(CHECKER_TOPIC_CANCEL, on_send_note);
    for (int seed = 0; seed < SEEDS; seed++) {
        network_start(seed);
        run_to_the_end();
        for (int i = 0; i < receive_count; i++)
            check_receive(&receives[i]);
        for (int i = 0; i < RANKS * COMMS; i++)
            check_leftovers(i / COMMS, (uint64_t)i % COMMS + 1);
    }
    ck_assert_int_gt(seen.paired, 20L * SEEDS);
    ck_assert_int_gt(seen.strays, SEEDS);
}

START_TEST(named_receives_get_their_headers)
{
    run_seeds(0);
    ck_assert_int_gt(seen.foretold, SEEDS);
}
END_TEST

START_TEST(receives_of_any_tag_get_their_headers)
{
    run_seeds(ANY_TAG);
    ck_assert_int_gt(seen.foretold, SEEDS);
}
END_TEST

START_TEST(receives_from_any_source_get_their_headers)
{
    run_seeds(ANY_TAG | ANY_SOURCE);
    ck_assert_int_gt(seen.behind, 0);
}
END_TEST

START_TEST(cancelled_receives_take_no_header)
{
    run_seeds(ANY_TAG | ANY_SOURCE | CANCELS_RECEIVES);
}
END_TEST

START_TEST(a_wrong_header_leaves_its_communicator_in_doubt)
{
    run_seeds(ANY_TAG | ANY_SOURCE | CANCELS_RECEIVES | CANCELS_SENDS);
    ck_assert_int_gt(seen.mispaired, 0);
}
END_TEST

int main(void)
{
    return UNIT_RUN("matching", named_receives_get_their_headers,
                    receives_of_any_tag_get_their_headers,
                    receives_from_any_source_get_their_headers, cancelled_receives_take_no_header,
                    a_wrong_header_leaves_its_communicator_in_doubt);
}
