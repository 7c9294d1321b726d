/* Puts a cycle of replays into words. */
#include "checker/checks/potential/cycle.h"

#include <stdio.h>

enum {
    PHRASE = 96,
    NAME = 20 /* "rank " or "tag ", and any int */
};

struct stop {
    struct checker_stop head;
    struct checker_origin wait, request;
};

static bool read_origin(struct checker_reader *reader, size_t size, struct checker_origin *origin)
{
    const char *bytes = checker_reader_skip(reader, size);
    return size == 0 || (bytes && checker_origin_unpack(origin, bytes, size) > 0);
}

static bool read_stop(struct checker_reader *reader, struct stop *stop)
{
    return checker_reader_copy(reader, &stop->head, sizeof stop->head) &&
           read_origin(reader, stop->head.wait_size, &stop->wait) &&
           read_origin(reader, stop->head.request_size, &stop->request);
}

static const char *phrase_of(const struct checker_stop *stop, char text[PHRASE])
{
    char who[NAME] = "any rank";
    char tag[NAME] = "any tag";
    if (stop->kind == CHECKER_ON_MEMBER)
        return "the other members to join a collective";
    if (stop->envelope.source != CHECKER_ANY)
        snprintf(who, sizeof who, "rank %d", stop->partner);
    if (stop->envelope.tag != CHECKER_ANY)
        snprintf(tag, sizeof tag, "tag %d", stop->envelope.tag);
    if (stop->kind == CHECKER_ON_POST || stop->kind == CHECKER_ON_COMPLETION)
        snprintf(text, PHRASE, "%s to call %s", who,
                 stop->kind == CHECKER_ON_POST ? "MPI_Win_post" : "MPI_Win_complete");
    else if (stop->kind == CHECKER_ON_PARTITIONS)
        snprintf(text, PHRASE, "%s to mark all partitions of %s as ready", who, tag);
    else if (stop->kind == CHECKER_ON_PARTITIONED_RECEIVE)
        snprintf(text, PHRASE, "%s to start the partitioned receive of %s", who, tag);
    else
        snprintf(text, PHRASE, "%s to %s %s", who,
                 stop->kind <= CHECKER_ON_RECEIVER ? "receive" : "send", tag);
    return text;
}

static void add_ranks(struct checker_report *report, const struct stop *stops, int count,
                      int length)
{
    struct checker_text ranks = {0};
    for (int i = 0; i < count; i++)
        checker_text_printf(&ranks, "%d -> ", stops[i].head.rank);
    if (count < length)
        checker_text_printf(&ranks, "(%d more) -> ", length - count);
    checker_report_text(report, "Cycle of waiting ranks: %s%d", checker_text_string(&ranks),
                        stops->head.rank);
    checker_text_free(&ranks);
}

static void add_near_miss(struct checker_report *report, const struct checker_stop *send,
                          const struct checker_stop *receive)
{
    if (send->kind <= CHECKER_ON_RECEIVER && receive->kind > CHECKER_ON_RECEIVER &&
        receive->kind < CHECKER_ON_MEMBER && receive->partner == send->rank &&
        receive->envelope.identity == send->envelope.identity)
        checker_report_text(report, "Near miss: rank %d sent tag %d; rank %d waits for tag %d.",
                            send->rank, send->envelope.tag, receive->rank, receive->envelope.tag);
}

struct checker_report *checker_cycle_report(struct checker_cycle cycle)
{
    struct checker_reader reader = {cycle.stops, cycle.size};
    struct stop shown[CHECKER_MOST_STOPS_SHOWN];
    int count = 0;
    while (count < CHECKER_MOST_STOPS_SHOWN && read_stop(&reader, &shown[count]))
        count++;
    if (count == 0)
        return NULL;
    struct checker_report *report = checker_report_new(CHECK_DEADLOCK_POTENTIAL);
    checker_report_text(report, "These ranks deadlock unless MPI buffers a send, which it need not "
                                "do.\nThe message has been buffered, and the run goes on.");
    add_ranks(report, shown, count, cycle.length);
    for (const struct stop *stop = shown; stop < shown + count; stop++) {
        char text[PHRASE];
        const char *phrase = phrase_of(&stop->head, text);
        checker_report_origin(report, &stop->wait, "Rank %d waits for %s, at:", stop->head.rank,
                              phrase);
        if (stop->head.request_size > 0)
            checker_report_origin(report, &stop->request,
                                  "Its request for %s was made at:", phrase);
    }
    for (int i = 0; i + 1 < count; i++)
        add_near_miss(report, &shown[i].head, &shown[i + 1].head);
    return report;
}
