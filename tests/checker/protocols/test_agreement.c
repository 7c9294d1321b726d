/* Many agreements at once, on a communicator of any size, which each member begins in its own time
 * and order. */
#include "tests/checker/protocols/network.h"

#include "checker/checks/collective/agreement.h"
#include "checker/facts/order/clock.h"
#include "pmpi/comms.h"

enum {
    SEEDS = 500,
    MOST_MEMBERS = 40,
    CALLS = 6
};

enum error {
    NO_ERROR,
    OTHER_VIEW,
    OTHER_SIZE,
    OTHER_TYPE,
    BAD_ARGUMENT,
    NO_ROOT,
    ERRORS
};

struct part {
    struct checker_agreement agreement;
    struct checker_note given;
    struct checker_entrances entrances;
    uint64_t clock[MOST_MEMBERS];
    int call, member;
    int begins_at;
    bool has_begun;
    int times_settled, decision;
    bool was_abandoned;
};

static int size;
static int world_ranks[MOST_MEMBERS]; /* by member */
static struct checker_schedule schedules[MOST_MEMBERS];
static struct checker_agreements states[MOST_MEMBERS]; /* by world rank */
static struct part parts[CALLS][MOST_MEMBERS];
static enum error errors[CALLS];

/* What travels with the notes. The replay's news is a word that names its receiver. */

size_t checker_clock_bytes;

void checker_clock_merge(uint64_t *clock, const uint64_t *other)
{
    for (int i = 0; i < MOST_MEMBERS; i++)
        clock[i] = other[i] > clock[i] ? other[i] : clock[i];
}

size_t checker_potential_write_news(int rank, void *news)
{
    *(int64_t *)news = rank;
    return sizeof(int64_t);
}

void checker_potential_read_news(int rank, const void *news, size_t news_size)
{
    (void)rank;
    EXPECT(news_size == sizeof(int64_t) && *(const int64_t *)news == network.rank);
}

checker_mark checker_potential_meet(checker_mark own, struct checker_entrance member,
                                    const struct pmpi_call *call,
                                    const struct checker_origin *origin, bool is_optional)
{
    (void)call, (void)origin, (void)is_optional;
    EXPECT(member.mark == (checker_mark)member.rank + 1);
    return own;
}

static void describe(struct checker_agreement *agreement, struct checker_text *arguments)
{
    const struct part *part = (struct part *)agreement;
    checker_text_printf(arguments, "%d %d %*s", part->call, part->member, network_draw(0, 900), "");
}

static void settled(struct checker_agreement *agreement, int decision)
{
    struct part *part = (struct part *)agreement;
    EXPECT(world_ranks[part->member] == network.rank);
    for (int member = 0; member < size; member++)
        EXPECT(parts[part->call][member].has_begun);
    part->times_settled++;
    part->decision = decision;
}

static void on_note(int source, const void *bytes, size_t count)
{
    checker_agreements_hear_note(&states[network.rank], source, bytes, count);
}

static void on_mismatch(int source, const void *bytes, size_t count)
{
    checker_agreements_hear_mismatch(&states[network.rank], source, bytes, count);
}

/* The decision is the number of the call plus 1. */
static void decide(struct checker_mismatch *mismatch)
{
    long call = strtol(mismatch->members[0].arguments, NULL, 10);
    EXPECT(network.rank == world_ranks[0] && mismatch->size == size);
    for (int member = 0; member < size; member++) {
        char *rest = NULL;
        EXPECT(mismatch->members[member].source == world_ranks[member]);
        EXPECT(strtol(mismatch->members[member].arguments, &rest, 10) == call);
        EXPECT(strtol(rest, NULL, 10) == member);
    }
    checker_agreements_decide(&states[network.rank], mismatch, (int)call + 1);
}

/* With `split` above 0, an intercommunicator whose first group has so many members. */
static void make_communicator(int split)
{
    for (int member = 0; member < size; member++) {
        int other = network_draw(0, member);
        world_ranks[member] = world_ranks[other];
        world_ranks[other] = member;
        states[member] =
            (struct checker_agreements){.rank = member, .describe = describe, .settled = settled};
    }
    for (int member = 0; member < size; member++) {
        static struct checker_comm comm;
        struct pmpi_comm tracked = {.side = member >= split};
        int first = tracked.side ? split : 0, own = tracked.side ? size - split : split;
        comm = (struct checker_comm){.rank = member - first,
                                     .size = own,
                                     .peers = split > 0 ? size - own : size,
                                     .inter = split > 0,
                                     .tracked = &tracked};
        network_set_members(&comm, world_ranks + first, world_ranks + split - first);
        checker_schedule_make(&schedules[member], &comm);
    }
}

/* Each member sends to the next, and some have no view of the root. */
static void write_notes(int call)
{
    int root = network_draw(0, size - 1), culprit = network_draw(0, size - 1);
    errors[call] = size > 1 && network_draw(0, 1) ? network_draw(1, ERRORS - 1) : NO_ERROR;
    for (int member = 0; member < size; member++) {
        struct checker_note *note = &parts[call][member].given;
        note->views[CHECKER_VIEW_OPERATION] = note->views[CHECKER_VIEW_REDUCTION] = 7;
        note->views[CHECKER_VIEW_ROOT_GROUP] = 1;
        note->views[CHECKER_VIEW_ROOT] = network_draw(0, 2) ? 1 + (uint32_t)root : 0;
        note->flags = member == root && errors[call] != NO_ROOT ? CHECKER_NOTE_HAS_ROOT : 0;
        note->sizes = note->contents =
            vt_hash_add(0, (uint64_t)member) - vt_hash_add(0, (uint64_t)((member + 1) % size));
    }
    struct checker_note *wrong = &parts[call][culprit].given;
    wrong->views[network_draw(0, 1) * CHECKER_VIEW_REDUCTION] += errors[call] == OTHER_VIEW;
    wrong->sizes += errors[call] == OTHER_SIZE;
    wrong->contents += errors[call] == OTHER_TYPE;
    wrong->flags |= errors[call] == BAD_ARGUMENT ? CHECKER_NOTE_FAULT : 0;
}

/* Odd calls are nonblocking. */
static void begin(struct part *part)
{
    part->has_begun = true;
    part->clock[part->member] = (uint64_t)part->call + 1;
    part->entrances =
        (struct checker_entrances){1, {{(checker_mark)network.rank + 1, network.rank}}};
    part->agreement =
        (struct checker_agreement){.schedule = &schedules[part->member],
                                   .key = vt_hash_add(1, (uint64_t)part->call),
                                   .note = part->given,
                                   .clock = checker_clock_bytes > 0 ? part->clock : NULL,
                                   .mark = part->call % 2 ? 0 : (checker_mark)network.rank + 1,
                                   .entrances = part->call % 2 ? &part->entrances : NULL};
    checker_agreement_begin(&states[network.rank], &part->agreement);
}

static void prepare(int seed)
{
    network_start(seed);
    network.longest_delay = network_draw(0, 20);
    size = seed % MOST_MEMBERS + 1;
    checker_clock_bytes = seed % 3 == 0 ? sizeof parts[0][0].clock : 0;
    make_communicator(network_draw(0, 1) * network_draw(0, size - 1));
    for (int call = 0; call < CALLS; call++) {
        for (int member = 0; member < size; member++)
            parts[call][member] =
                (struct part){.call = call, .member = member, .begins_at = network_draw(0, 50)};
        write_notes(call);
    }
    checker_control_listen(CHECKER_TOPIC_NOTE, on_note);
    checker_control_listen(CHECKER_TOPIC_COLLECTIVE, on_mismatch);
}

static void run(void)
{
    for (; network.now <= 50 || network.in_flight > 0; network.now++) {
        for (int member = 0; member < size; member++) {
            network.rank = world_ranks[member];
            if (network_draw(0, 2) == 0)
                network_poll(network.rank);
            for (struct checker_mismatch *mismatch = NULL;
                 (mismatch = checker_agreements_take_mismatch(&states[network.rank]));)
                decide(mismatch);
            for (int call = 0; call < CALLS; call++) {
                if (parts[call][member].begins_at == network.now)
                    begin(&parts[call][member]);
            }
        }
    }
}

static void check_part(const struct part *part)
{
    const struct part *first = &parts[part->call][0];
    const struct checker_note *note = &part->agreement.note;
    EXPECT(part->times_settled == 1);
    EXPECT(part->decision == (errors[part->call] == NO_ERROR ? 0 : part->call + 1));
    EXPECT(memcmp(note, &first->agreement.note, sizeof *note) == 0);
    for (int view = 0; view < CHECKER_VIEW_COUNT; view++) {
        uint32_t own = part->given.views[view], reference = first->given.views[view];
        EXPECT(reference == 0 || note->views[view] == reference);
        EXPECT((part->agreement.differences >> view & 1) ==
               (own != 0 && reference != 0 && own != reference));
    }
    for (int member = 0; member < size && checker_clock_bytes > 0; member++)
        EXPECT(part->clock[member] == (uint64_t)part->call + 1);
    uint64_t listed = 0;
    for (size_t i = 0; i < part->entrances.count; i++)
        listed += UINT64_C(1) << part->entrances.items[i].rank;
    EXPECT(!part->agreement.entrances || listed == (UINT64_C(1) << size) - 1);
}

START_TEST(all_members_come_to_one_decision)
{
    for (int seed = 0; seed < SEEDS; seed++) {
        prepare(seed);
        run();
        for (int member = 0; member < size; member++) {
            const struct checker_agreements *state = &states[network.rank = world_ranks[member]];
            for (int call = 0; call < CALLS; call++)
                check_part(&parts[call][member]);
            EXPECT(state->expected.count + state->early.count + state->undecided.count +
                       state->incomplete.count ==
                   0);
        }
    }
}
END_TEST

static void abandon(struct checker_agreement *agreement)
{
    ((struct part *)agreement)->was_abandoned = true;
}

START_TEST(a_member_that_stays_away_holds_up_that_call_alone)
{
    for (int seed = 0; seed < SEEDS / 4; seed++) {
        prepare(seed);
        int absent = network_draw(0, size - 1);
        parts[0][absent].begins_at = -1;
        run();
        for (int member = 0; member < size; member++) {
            checker_agreements_abandon(&states[network.rank = world_ranks[member]], abandon);
            EXPECT(parts[0][member].times_settled == 0);
            EXPECT(parts[0][member].was_abandoned == (member != absent));
            for (int call = 1; call < CALLS; call++)
                check_part(&parts[call][member]);
        }
    }
}
END_TEST

int main(void)
{
    return UNIT_RUN("agreement", all_members_come_to_one_decision,
                    a_member_that_stays_away_holds_up_that_call_alone);
}
