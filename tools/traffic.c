/* The subcommands messages, collectives, rma and io: four views of one kind of sum. */
#include "analyzer/profile/traffic.h"
#include "tools/commands.h"
#include "tools/reading.h"
#include "util/must.h"

#include <ctype.h>

enum {
    WIDEST_MATRIX = 256
};

/* clang-format off */
#define TRAFFIC_FLAGS \
    TABLE_FORMAT_FLAG, \
    {"sizes", 0, NULL, "A histogram: a row for each power of two in size"}, \
    {"by-site", 0, NULL, "Keep the call paths that start the operations apart"}, \
    GROUPING_FLAGS, \
    SELECTION_FLAGS, \
    PATH_FLAGS, \
    PARALLEL_FLAG
#define MATRIX_FLAG(help) {"matrix", 0, "bytes|count|seconds", help}
/* clang-format on */

static struct traffic_query query_for(const struct reading *reading, enum stf_kind kind,
                                      unsigned split, enum process_grouping grouping)
{
    const struct arguments *arguments = reading->arguments;
    if (flag_given(arguments, "sizes")) {
        split |= SPLIT_SIZE;
        grouping = BY_JOB;
    }
    split |= flag_given(arguments, "by-site") ? SPLIT_SITE : 0;
    split |= flag_given(arguments, "by-tag") ? SPLIT_TAG | SPLIT_SCOPE : 0;
    return (struct traffic_query){kind, reading_grouping(reading, grouping), split};
}

static const char *party_columns(struct traffic_query query)
{
    static const char *const messages[] = {"", "sender receiver ", "#sender #receiver ",
                                           "#sender #sender_thread #receiver #receiver_thread "};
    static const char *const transfers[] = {"", "origin target ", "#origin #target ",
                                            "#origin #origin_thread #target "};
    if (query.kind == STF_SEND || query.kind == STF_RMA)
        return (query.kind == STF_SEND ? messages : transfers)[query.grouping];
    return reading_party_columns(query.grouping);
}

static const char *scope_columns(struct traffic_query query)
{
    if (query.kind == STF_SEND)
        return query.split & SPLIT_TAG ? "#tag communicator #communicator_id " : "";
    if (query.kind == STF_COLLECTIVE)
        return "operation communicator #communicator_id ";
    return query.kind == STF_RMA ? "access #window " : "access file ";
}

static void put_scope(const struct trace *trace, struct table *table, struct traffic_query query,
                      const struct traffic_row *row)
{
    if (query.kind == STF_RMA || query.kind == STF_IO) {
        table_text(table, operation_access_name(query.kind, row->type));
        if (query.kind == STF_RMA)
            table_integer(table, row->object);
        else
            table_text(table, trace->files.items[row->object].name);
    } else if (query.split & SPLIT_SCOPE) {
        if (query.kind == STF_SEND)
            table_integer(table, row->tag);
        else
            table_text(table, trace->functions.items[row->function].name);
        table_text(table, trace->comms.items[row->comm].name);
        table_integer(table, row->comm);
    }
}

static int print_list(struct reading *reading, struct traffic_query query)
{
    traffic_rows rows = traffic_compute(reading->trace, &reading->selection, query);
    bool is_collective = query.kind == STF_COLLECTIVE;
    struct table *table = reading_table(
        reading, "%s%s%s%s%s #bytes #total_s #min_bytes #max_bytes%s%s", party_columns(query),
        query.split & SPLIT_SIZE ? "#from_bytes #to_bytes " : "", scope_columns(query),
        query.split & SPLIT_SITE ? "location " : "", is_collective ? "#calls" : "#count",
        is_collective ? " #sent_bytes #received_bytes" : "",
        query.split & SPLIT_SITE ? " #max_s #worst_at_s ?routine ?path" : "");
    for (size_t i = 0; i < rows.count; i++) {
        const struct traffic_row *row = &rows.items[i];
        reading_put_party(reading, table, query.grouping, row->from);
        if (query.kind == STF_SEND || query.kind == STF_RMA)
            reading_put_party(reading, table,
                              query.kind == STF_RMA ? MIN(query.grouping, BY_RANK) : query.grouping,
                              row->to);
        if (query.split & SPLIT_SIZE) {
            table_integer(table, row->smallest_size);
            table_integer(table, row->largest_size);
        }
        put_scope(reading->trace, table, query, row);
        if (query.split & SPLIT_SITE)
            reading_put_location(reading, table, row->site);
        table_integer(table, row->count);
        table_integer(table, row->bytes.total);
        table_seconds(table, row->time.total);
        table_integer(table, row->bytes.least);
        table_integer(table, row->bytes.most);
        if (is_collective) {
            table_integer(table, row->sent.total);
            table_integer(table, row->received.total);
        }
        if (query.split & SPLIT_SITE) {
            table_seconds(table, row->time.most);
            table_seconds(table, row->longest_at);
            reading_put_routine(reading, table, row->site);
            reading_put_path(reading, table, row->site);
        }
    }
    table_end(table);
    free(rows.items);
    return EXIT_SUCCESS;
}

/* The column of a row in a matrix: a receiver or target, or a collective's function. */
static int64_t column_of(const struct traffic_row *row)
{
    return row->function != 0 ? row->function : MAX(row->to.rank, -1);
}

static int compare_columns(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

static void print_cells(const struct reading *reading, struct table *table,
                        struct traffic_query query, traffic_rows rows, const int64_t *columns,
                        size_t width)
{
    const char *measure = flag_value(reading->arguments, "matrix", "");
    bool is_time = strcmp(measure, "seconds") == 0;
    bool is_count = strcmp(measure, "count") == 0;
    for (size_t i = 0; i < rows.count;) {
        struct party from = rows.items[i].from;
        int64_t cells[WIDEST_MATRIX] = {0};
        for (;
             i < rows.count && selection_party_key(rows.items[i].from) == selection_party_key(from);
             i++) {
            const struct traffic_row *row = &rows.items[i];
            int64_t wanted = column_of(row);
            const int64_t *column =
                bsearch(&wanted, columns, width, sizeof wanted, compare_columns);
            cells[column - columns] += is_time    ? row->time.total
                                       : is_count ? row->count
                                                  : row->bytes.total;
        }
        reading_put_party(reading, table, query.grouping, from);
        for (size_t j = 0; j < width; j++)
            (is_time ? table_seconds : table_integer)(table, cells[j]);
    }
}

/* Column names are made of numbers and of letters only, as the table printer does not quote them.
 */
static char *name_columns(const struct trace *trace, struct traffic_query query,
                          const int64_t *columns, size_t width)
{
    char *names = must_format("%s", reading_party_columns(query.grouping));
    for (size_t i = 0; i < width; i++) {
        bool named = query.kind == STF_COLLECTIVE || (query.grouping == BY_NODE && columns[i] >= 0);
        char *name = !named ? must_format("to_%d", (int)columns[i])
                     : query.kind == STF_COLLECTIVE
                         ? must_format("%s", trace->functions.items[columns[i]].name)
                         : must_format("to_%s", trace->processes.items[columns[i]].host);
        for (char *at = name; *at != '\0'; at++)
            *at = isalnum((unsigned char)*at) ? *at : '_';
        char *longer = must_format("%s#%s ", names, name);
        free(name);
        free(names);
        names = longer;
    }
    names[strlen(names) - 1] = '\0';
    return names;
}

static int print_matrix(struct reading *reading, enum stf_kind kind)
{
    struct traffic_query query = {kind, reading_grouping(reading, BY_RANK),
                                  kind == STF_COLLECTIVE ? SPLIT_TYPE : 0};
    traffic_rows rows = traffic_compute(reading->trace, &reading->selection, query);
    VT_ARRAY(int64_t) columns = {0};
    struct vt_map seen = {0};
    for (size_t i = 0; i < rows.count; i++)
        MUST_FIND(&columns, &seen, (uint64_t)column_of(&rows.items[i]), column_of(&rows.items[i]));
    SORT_ARRAY(&columns, compare_columns);
    bool fits = columns.count <= WIDEST_MATRIX;
    if (fits) {
        char *names = name_columns(reading->trace, query, columns.items, columns.count);
        struct table *table = reading_table(reading, "%s", names);
        print_cells(reading, table, query, rows, columns.items, columns.count);
        table_end(table);
        free(names);
    } else {
        command_error("a matrix has at most %d columns, not %zu; try --by-node or --ranks",
                      WIDEST_MATRIX, columns.count);
    }
    vt_map_clear(&seen);
    free(columns.items);
    free(rows.items);
    return fits ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int print_traffic(struct reading *reading)
{
    const struct command *command = reading->arguments->command;
    enum stf_kind kind = command == &messages_command      ? STF_SEND
                         : command == &collectives_command ? STF_COLLECTIVE
                         : command == &rma_command         ? STF_RMA
                                                           : STF_IO;
    if (flag_given(reading->arguments, "matrix"))
        return print_matrix(reading, kind);
    bool has_two_ends = kind == STF_SEND || kind == STF_RMA;
    return print_list(reading,
                      query_for(reading, kind, kind == STF_SEND ? 0 : SPLIT_TYPE | SPLIT_SCOPE,
                                has_two_ends ? BY_RANK : BY_JOB));
}

static int run(const struct arguments *arguments)
{
    if (flag_given(arguments, "matrix") &&
        (flag_given(arguments, "sizes") || flag_given(arguments, "by-site") ||
         flag_given(arguments, "by-tag"))) {
        command_error("--matrix cannot be split further by size, site or tag");
        return EXIT_USAGE;
    }
    return reading_run(arguments, print_traffic);
}

const struct command messages_command = {
    .name = "messages",
    .summary = "Sum up point-to-point traffic",
    .operands = "TRACE",
    .description = "Ranks are world ranks; -1 is a process outside the trace. Cancelled and failed "
                   "sends do not count. A message lasts from the start of its send to the end of "
                   "its receive.",
    .flags = (const struct flag[]){TRAFFIC_FLAGS,
                                   {"by-tag", 0, NULL, "Keep tags and communicators apart"},
                                   MATRIX_FLAG("A grid of senders and receivers"),
                                   {0}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
    .shows_paths = true,
};

const struct command collectives_command = {
    .name = "collectives",
    .summary = "Sum up collective operations by communicator",
    .operands = "TRACE",
    .description = "All figures are summed over ranks. A rank's bytes are those broadcast in a "
                   "broadcast, those received in a scatter, and otherwise those sent.",
    .flags =
        (const struct flag[]){TRAFFIC_FLAGS, MATRIX_FLAG("A grid of ranks and operations"), {0}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
    .shows_paths = true,
};

const struct command rma_command = {
    .name = "rma",
    .summary = "Sum up one-sided transfers",
    .operands = "TRACE",
    .flags =
        (const struct flag[]){TRAFFIC_FLAGS, MATRIX_FLAG("A grid of origins and targets"), {0}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
    .shows_paths = true,
};

const struct command io_command = {
    .name = "io",
    .summary = "Sum up MPI-IO by file",
    .operands = "TRACE",
    .flags = (const struct flag[]){TRAFFIC_FLAGS, {0}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
    .shows_paths = true,
};
