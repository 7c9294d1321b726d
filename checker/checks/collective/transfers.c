/* The leader's reports on the data: sizes, type signatures and checksums. */
#include "checker/checks/collective/mismatch.h"

#include "checker/engine/cut_short.h"
#include "checker/engine/report/report.h"

#include <inttypes.h>

enum {
    MOST_PARALLEL_EDGES = 64 /* between two neighbours; beyond it they are not compared */
};

struct run {
    const struct checker_block_summary *first;
    int count;
};

/* The two ends of a transfer. One that has nothing to send or to receive is NULL. */
struct clash {
    const struct checker_block_summary *sent, *expected;
};

static struct run summaries_for(const struct checker_rank_arguments *member, bool incoming,
                                int peer)
{
    const struct checker_block_summary *items = member->summaries.items;
    size_t low = 0;
    for (size_t high = member->summaries.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (items[middle].incoming != incoming ? incoming : items[middle].peer < peer)
            low = middle + 1;
        else
            high = middle;
    }
    size_t end = low;
    while (end < member->summaries.count && items[end].incoming == incoming &&
           items[end].peer == peer)
        end++;
    return (struct run){end > low ? &items[low] : NULL, (int)(end - low)};
}

static struct run run_for(const struct checker_rank_arguments *member, bool incoming, int peer)
{
    struct run run = summaries_for(member, incoming, peer);
    return run.count > 0 ? run : summaries_for(member, incoming, CHECKER_EVERY_PEER);
}

static bool fits(const struct checker_block_summary *sent,
                 const struct checker_block_summary *expected, bool audit)
{
    bool typed = checker_on(CHECK_COLLECTIVE_DATATYPE) && !sent->untyped && !expected->untyped;
    return sent->bytes == expected->bytes &&
           (sent->contents == expected->contents || !(audit || typed));
}

/* MPIs differ on how they pair the edges between two neighbours, so any pairing will do. */
static bool find_clash(const struct checker_rank_arguments *members, int source, int target,
                       struct clash *clash)
{
    const struct checker_rank_arguments *sender = &members[source];
    bool audit = sender->state.audit;
    uint32_t flags = sender->state.note.flags | members[target].state.note.flags;
    if (target < sender->first_peer || target >= sender->first_peer + sender->peers ||
        (audit && source == target) || flags & CHECKER_NOTE_UNSIZED)
        return false;
    struct run sent = run_for(sender, false, target);
    struct run expected = run_for(&members[target], true, source);
    if (expected.count > MOST_PARALLEL_EDGES) {
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_COLLECTIVE_DATATYPE) |
                              CHECKER_BIT(CHECK_COLLECTIVE_SIZE),
                          "two neighbours were joined by more than 64 edges");
        return false;
    }
    uint64_t taken = 0;
    *clash = (struct clash){0};
    for (int i = 0; i < sent.count; i++) {
        int k = 0;
        while (k < expected.count &&
               (taken >> k & 1 || !fits(&sent.first[i], &expected.first[k], audit)))
            k++;
        if (k < expected.count)
            taken |= UINT64_C(1) << k;
        else if (!clash->sent)
            clash->sent = &sent.first[i];
    }
    for (int k = 0; k < expected.count && !clash->expected; k++) {
        if (!(taken >> k & 1))
            clash->expected = &expected.first[k];
    }
    return clash->sent || clash->expected;
}

/* Release its signature, which is NULL if there is none. */
static struct checker_signature_part sequence_of(const struct checker_block_summary *summary)
{
    if (!summary || !summary->signature)
        return (struct checker_signature_part){0};
    return (struct checker_signature_part){
        checker_signature_unpack(summary->signature, summary->signature_size), summary->count};
}

static uint64_t bytes_of(const struct checker_block_summary *summary)
{
    return summary ? summary->bytes : 0;
}

static void add_end(struct checker_report *report, const struct checker_rank_arguments *member,
                    const struct checker_block_summary *summary, bool incoming)
{
    if (member->state.audit) {
        checker_report_member(report, &member->origin,
                              "The data was %s at:", incoming ? "received" : "sent");
        return;
    }
    char text[CHECKER_SIGNATURE_TEXT_SIZE];
    struct checker_signature_part sequence = sequence_of(summary);
    checker_report_member(report, &member->origin,
                          "%s %s (%" PRIu64 " byte%s) at:", incoming ? "Expects" : "Sends",
                          sequence.signature ? checker_signature_text(sequence, text) : "nothing",
                          bytes_of(summary), checker_plural(bytes_of(summary)));
    checker_signature_release(sequence.signature);
}

static struct checker_report *open_report(const struct checker_rank_arguments *sender,
                                          const struct checker_rank_arguments *receiver,
                                          struct clash clash)
{
    const char *function = pmpi_functions[sender->origin.function]->name;
    if (sender->state.audit) {
        struct checker_report *report = checker_report_new(CHECK_COLLECTIVE_CORRUPTED);
        checker_report_text(report, "In %s on %s, rank %d did not get the data that rank %d sent.",
                            function, sender->comm_name, receiver->source, sender->source);
        return report;
    }
    struct checker_signature_part sent = sequence_of(clash.sent);
    struct checker_signature_part expected = sequence_of(clash.expected);
    struct checker_difference first = {0};
    bool types = checker_on(CHECK_COLLECTIVE_DATATYPE) && sent.signature && expected.signature &&
                 !sent.signature->untyped && !expected.signature->untyped &&
                 checker_signature_differ(sent, expected, &first) && first.left && first.right;
    struct checker_report *report =
        checker_report_new(types ? CHECK_COLLECTIVE_DATATYPE : CHECK_COLLECTIVE_SIZE);
    if (types)
        checker_report_text(report,
                            "In %s on %s, the type signatures differ: element %" PRIu64
                            " is %s on rank %d, but %s on rank %d.",
                            function, sender->comm_name, first.index, first.left, sender->source,
                            first.right, receiver->source);
    else
        checker_report_text(
            report,
            "In %s on %s, rank %d sends %" PRIu64 " byte%s to rank %d, which expects %" PRIu64 ".",
            function, sender->comm_name, sender->source, bytes_of(clash.sent),
            checker_plural(bytes_of(clash.sent)), receiver->source, bytes_of(clash.expected));
    checker_signature_release(sent.signature);
    checker_signature_release(expected.signature);
    return report;
}

/* Shows all who disagree with either end, so that one odd rank stands out among many. */
static void add_ends(struct checker_report *report, const struct checker_rank_arguments *members,
                     int count, int source, int target)
{
    struct clash clash;
    for (int i = 0; report && i < count; i++) {
        if (find_clash(members, i, target, &clash))
            add_end(report, &members[i], clash.sent, false);
    }
    for (int i = 0; report && i < count; i++) {
        if (find_clash(members, source, i, &clash))
            add_end(report, &members[i], clash.expected, true);
    }
}

struct checker_report *checker_transfers_report(const struct checker_rank_arguments *members,
                                                int count, int *code)
{
    for (int source = 0; source < count; source++) {
        for (int target = 0; target < count; target++) {
            struct clash clash;
            if (!find_clash(members, source, target, &clash))
                continue;
            struct checker_report *report = open_report(&members[source], &members[target], clash);
            if (!report)
                continue;
            add_ends(report, members, count, source, target);
            if (bytes_of(clash.sent) == bytes_of(clash.expected))
                *code = MPI_ERR_TYPE;
            return report;
        }
    }
    return NULL;
}
