#include "analyzer/summary/verify.h"
#include "tools/commands.h"
#include "tools/reading.h"

#include <stdlib.h>

static void print_verdict(void *table, const char *check, enum verdict verdict, const char *detail)
{
    static const char *const names[] = {"ok", "note", "fault"};
    reading_end_progress();
    table_text(table, check);
    table_text(table, names[verdict]);
    table_text(table, detail);
}

static int verify(struct reading *reading)
{
    struct table *table = reading_table(reading, "check status detail");
    bool sound = verify_run(reading->trace, print_verdict, table);
    table_end(table);
    reading->notes_shown = sound;
    if (reading->format == TABLE_TEXT)
        puts(sound ? "The trace is sound." : "The trace is not sound.");
    return sound ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(const struct arguments *arguments)
{
    return reading_run(arguments, verify);
}

const struct command verify_command = {
    .name = "verify",
    .summary = "Check a trace's checksums, nesting and matching",
    .operands = "TRACE",
    .description = "The status is 0 if the trace is sound, and 1 if there is a fault. What the run "
                   "itself explains is only noted: the open ends of a job that died, messages that "
                   "were never received, collectives that do not agree, requests that "
                   "were freed, peers outside the trace, events that were filtered or overwritten.",
    .flags = (const struct flag[]){TABLE_FORMAT_FLAG, {0}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
    .checks_all_chunks = true,
};
