#include "checker/checks/p2p/races.h"

#include "checker/checks/p2p/message_checks.h"
#include "checker/engine/cut_short.h"
#include "checker/engine/lock.h"
#include "checker/engine/report/report.h"
#include "checker/facts/order/clock.h"

enum {
    REMEMBERED = 64
};

struct wildcard {
    struct checker_envelope asked, got;
    int sender; /* world rank */
    uint64_t order, matched_at;
    uint64_t passed; /* a bit for each rank that has nothing more that it could have taken */
    bool answered;   /* the program has since sent to the sender, and so knows who that was */
    struct checker_buffer buffer;
    struct checker_origin origin;
};

static struct wildcard wildcards[REMEMBERED];
static size_t made;

static size_t kept(void)
{
    return made < REMEMBERED ? made : REMEMBERED;
}

static uint64_t bit_of(int rank)
{
    return UINT64_C(1) << rank % 64;
}

/* Messages of one sender do not overtake one another. */
static bool could_have_taken(const struct wildcard *wildcard, const struct checker_message *message)
{
    const uint64_t *clock = checker_message_clock(message);
    return checker_envelope_fits(wildcard->asked, message->header.envelope) &&
           !(wildcard->passed & bit_of(message->sender)) &&
           !checker_clock_may_know_of_matches(clock) &&
           !checker_clock_is_after(clock, checker_job.rank, wildcard->matched_at) &&
           !checker_headers_in_doubt(wildcard->asked.identity);
}

static bool is_first_of_its_sender(const struct wildcard *wildcard,
                                   const struct checker_message *message)
{
    const struct checker_message *first = checker_matching_first(
        &checker_matching,
        (struct checker_envelope){wildcard->asked.identity, message->header.envelope.source,
                                  wildcard->asked.tag});
    return !first || first->number >= message->number;
}

static VT_COLD void report_race(const struct wildcard *wildcard,
                                const struct checker_posting *posting, bool is_needed)
{
    static struct vt_map reported;
    const struct checker_message *message = posting->message;
    uint64_t key =
        vt_hash_add((uintptr_t)wildcard->origin.stack, (uintptr_t)posting->origin->stack);
    if (vt_map_find(&reported, key) || !is_first_of_its_sender(wildcard, message))
        return;
    vt_map_put_number(&reported, key, 1);
    struct checker_report *report = checker_report_new(CHECK_MSG_RACE);
    checker_report_text(report,
                        "A receive from any source took tag %d from rank %d, but could have taken "
                        "tag %d from rank %d,",
                        wildcard->got.tag, wildcard->sender, message->header.envelope.tag,
                        message->sender);
    checker_report_text(report, is_needed ? "which a later receive asks for in place of the first."
                                          : "whose type or size does not suit it.");
    checker_report_origin(report, &wildcard->origin, "The receive from any source is at:");
    struct checker_origin sent;
    if (checker_message_origin(message, &sent))
        checker_report_origin(report, &sent, "The other message was sent at:");
    checker_report_origin(report, posting->origin, "It is received at:");
    checker_report_on_unlock(report);
}

static void remember(const struct checker_posting *posting)
{
    const struct checker_message *message = posting->message;
    struct wildcard *wildcard = &wildcards[made++ % REMEMBERED];
    checker_type_release(wildcard->buffer.type);
    *wildcard = (struct wildcard){.asked = posting->asked,
                                  .got = message->header.envelope,
                                  .sender = message->sender,
                                  .order = posting->order,
                                  .matched_at = checker_clock_tick(),
                                  .passed = bit_of(message->sender),
                                  .buffer = posting->buffer,
                                  .origin = *posting->origin};
    checker_type_hold(wildcard->buffer.type);
}

void checker_races_paired(const struct checker_posting *posting)
{
    const struct checker_message *message = posting->message;
    for (struct wildcard *wildcard = wildcards; wildcard < wildcards + kept(); wildcard++) {
        if (wildcard->order > posting->order ||
            !checker_envelope_fits(wildcard->asked, message->header.envelope))
            continue;
        if (posting->origin && could_have_taken(wildcard, message)) {
            bool is_needed =
                !wildcard->answered && !checker_envelope_fits(posting->asked, wildcard->got);
            if (is_needed || (!checker_message_suits(message, &wildcard->buffer) &&
                              checker_message_suits(message, &posting->buffer)))
                report_race(wildcard, posting, is_needed);
        }
        wildcard->passed |= bit_of(message->sender);
    }
    if (posting->asked.source == CHECKER_ANY && posting->origin) {
        if (made >= REMEMBERED)
            CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_MSG_RACE),
                              "only the last 64 receives from any source are remembered");
        remember(posting);
    }
}

void checker_races_sending(int rank)
{
    for (struct wildcard *wildcard = wildcards; wildcard < wildcards + kept(); wildcard++)
        wildcard->answered |= wildcard->sender == rank;
}

void checker_races_describe(const struct checker_message *stray, struct checker_snapshot *snapshot)
{
    for (struct wildcard *wildcard = wildcards; wildcard < wildcards + kept(); wildcard++) {
        if (!could_have_taken(wildcard, stray) || !is_first_of_its_sender(wildcard, stray))
            continue;
        struct checker_fact fact = {.kind = CHECKER_FACT_RACE,
                                    .rank = wildcard->sender,
                                    .tag = wildcard->got.tag,
                                    .identity = wildcard->got.identity,
                                    .number = (uint64_t)stray->sender};
        checker_snapshot_add(snapshot, fact, &wildcard->origin);
    }
}
