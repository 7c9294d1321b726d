#include "tools/counters.h"

#include "analyzer/profile/counters.h"
#include "tools/commands.h"
#include "tools/reading.h"

#include <math.h>
#include <stdlib.h>

void counters_put_value(struct table *table, const struct counter *counter, long double value)
{
    if (counter->type != STF_COUNTER_DOUBLE && value >= INT64_MIN && value <= INT64_MAX)
        table_integer(table, (int64_t)value);
    else
        table_double(table, (double)value);
}

static void put_samples(struct table *table, const struct counter *counter,
                        const struct counter_row *row)
{
    static const char *const targets[] = {"thread", "process", "node", "group", "scope"};
    table_integer(table, row->samples);
    counters_put_value(table, counter, row->least);
    counters_put_value(table, counter, row->most);
    counters_put_value(table, counter, row->last);
    table_double(table,
                 counter->display == STF_COUNTER_RATE ? NAN : (double)(row->sum / row->samples));
    counters_put_value(table, counter, counter->display == STF_COUNTER_RATE ? row->total : NAN);
    table_text(table, counter->unit);
    table_text(table, counter->class_name);
    table_text(table, targets[counter->target]);
}

static void put_share(struct table *table, const struct counter *counter,
                      const struct function *function, const struct counter_row *row)
{
    table_text(table, function->class_name);
    table_text(table, function->name);
    counters_put_value(table, counter, row->self);
    counters_put_value(table, counter, row->total);
    table_text(table, counter->unit);
    table_text(table, function->domain);
}

static int print_counters(struct reading *reading)
{
    struct trace *trace = reading->trace;
    bool by_function = flag_given(reading->arguments, "by-function");
    enum process_grouping grouping = reading_grouping(reading, by_function ? BY_JOB : BY_RANK);
    counter_rows rows = counters_compute(trace, &reading->selection, grouping, by_function);
    struct table *table =
        reading_table(reading, "%scounter %s ?scope", reading_party_columns(grouping),
                      by_function ? "class function #self #total ?unit ?domain"
                                  : "#samples #min #max #last ?#mean ?#total ?unit ?class target");
    for (size_t i = 0; i < rows.count; i++) {
        const struct counter_row *row = &rows.items[i];
        const struct counter *counter = &trace->counters.items[row->counter];
        reading_put_party(reading, table, grouping, row->party);
        table_text(table, counter->name);
        if (by_function)
            put_share(table, counter, &trace->functions.items[row->function], row);
        else
            put_samples(table, counter, row);
        table_text(table, counter->scope);
    }
    table_end(table);
    free(rows.items);
    return EXIT_SUCCESS;
}

static int run(const struct arguments *arguments)
{
    return reading_run(arguments, print_counters);
}

const struct command counters_command = {
    .name = "counters",
    .summary = "Show counters by rank, or their totals by function",
    .operands = "TRACE",
    .description = "total is how much a counter that accumulates has grown, summed over threads; "
                   "the other counters have the mean of their samples. A counter of a node is "
                   "listed under the node's lowest rank. `veritrace events` lists every sample.",
    .flags = (const struct flag[]){TABLE_FORMAT_FLAG,
                                   {"by-function", 0, NULL,
                                    "Growth in each function, without (self) and with its callees"},
                                   GROUPING_FLAGS,
                                   SELECTION_FLAGS,
                                   {0}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
