#include "analyzer/profile/listing.h"
#include "tools/commands.h"
#include "tools/counters.h"
#include "tools/reading.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

struct printer {
    const struct reading *reading;
    struct table *table;
};

static void put_number(struct table *table, int64_t number)
{
    if (number == ENTRY_BLANK)
        table_blank(table);
    else
        table_integer(table, number);
}

static void put_attribute_value(const struct trace *trace, struct table *table,
                                const struct entry *entry)
{
    int64_t value = entry->attribute.value;
    char text[32];
    double real;
    memcpy(&real, &value, sizeof real);
    switch (entry->attribute.type) {
    case STF_ATTRIBUTE_TEXT:
        table_text(table, trace->labels.items[value]);
        return;
    case STF_ATTRIBUTE_DOUBLE:
        table_double(table, real);
        return;
    case STF_ATTRIBUTE_ADDRESS:
    case STF_ATTRIBUTE_UNSIGNED:
        snprintf(text, sizeof text,
                 entry->attribute.type == STF_ATTRIBUTE_ADDRESS ? "0x%" PRIx64 : "%" PRIu64,
                 (uint64_t)value);
        if (entry->attribute.type == STF_ATTRIBUTE_ADDRESS || value < 0) {
            table_text(table, text);
            return;
        }
        break;
    default:
        break;
    }
    table_integer(table, value);
}

static void put_annotations(const struct trace *trace, struct table *table,
                            const struct entry *entry)
{
    char colour[16] = "";
    if (entry->colour != 0)
        snprintf(colour, sizeof colour, "#%08" PRIx32, entry->colour);
    table_text(table, entry->thread->name);
    table_text(table, colour);
    table_text(table, entry->attribute.label);
    if (entry->attribute.label != NULL)
        put_attribute_value(trace, table, entry);
    else
        table_blank(table);
    put_number(table, entry->launch != 0 ? entry->launch : ENTRY_BLANK);
}

static void print_entry(void *context, const struct entry *entry)
{
    const struct printer *printer = context;
    const struct trace *trace = printer->reading->trace;
    const struct function *function = &trace->functions.items[entry->function];
    struct table *table = printer->table;
    reading_end_progress();
    table_integer(table, entry->thread->rank);
    table_integer(table, entry->thread->number);
    table_seconds(table, entry->time);
    table_seconds(table, entry->duration);
    table_text(table, entry->kind);
    table_text(table, entry->function != 0 ? function->class_name : "");
    if (entry->sampled != NULL) {
        table_text(table, entry->sampled->function);
        reading_put_line(printer->reading, table, entry->sampled);
    } else {
        table_text(table, entry->function != 0 ? function->name : "");
        reading_put_location(printer->reading, table, entry->site);
    }
    put_number(table, entry->peer);
    put_number(table, entry->tag);
    table_text(table, entry->comm != 0 ? trace->comms.items[entry->comm].name : "");
    put_number(table, entry->bytes);
    put_number(table, entry->count);
    table_text(table, entry->status);
    table_integer(table, entry->depth);
    table_text(table, function->domain);
    put_number(table, entry->comm != 0 ? entry->comm : ENTRY_BLANK);
    put_number(table, entry->sent);
    put_number(table, entry->received);
    table_text(table, entry->object);
    put_number(table, entry->offset);
    counters_put_value(table, &trace->counters.items[entry->counter],
                       entry->counter != 0 ? entry->value : NAN);
    reading_put_stack(printer->reading, table, entry->site);
    put_annotations(trace, table, entry);
}

static int print_events(struct reading *reading)
{
    struct printer printer = {
        reading,
        reading_table(reading, "#rank #thread #time #duration kind class function "
                               "?location ?#peer ?#tag ?communicator ?#bytes #count "
                               "?status #depth ?domain ?#communicator_id ?#sent_bytes "
                               "?#received_bytes ?object ?#offset ?#value ?stack "
                               "?thread_name ?colour ?attribute ?attribute_value ?#launch")};
    listing_run(reading->trace, &reading->selection, print_entry, &printer);
    table_end(printer.table);
    return EXIT_SUCCESS;
}

static int run(const struct arguments *arguments)
{
    return reading_run(arguments, print_events);
}

const struct command events_command = {
    .name = "events",
    .summary = "List every event, for pandas or a spreadsheet",
    .operands = "TRACE",
    .description = "Rows are in the order of time, in seconds since the first event. A call is "
                   "followed by rows for the messages and other operations in it.",
    .flags = (const struct flag[]){TABLE_FORMAT_FLAG, SELECTION_FLAGS, DEBUG_FLAG, {0}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
    .shows_paths = true,
};
