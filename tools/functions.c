#include "analyzer/profile/profile.h"
#include "analyzer/summary/call_tree.h"
#include "tools/commands.h"
#include "tools/reading.h"
#include "util/must.h"

enum {
    DEEPEST_INDENT = 30
};

struct view {
    const struct reading *reading;
    enum process_grouping processes;
    enum function_grouping functions;
    struct table *table;
};

static const char *const function_columns[] = {"class", "class function",
                                               "class function location ?stack"};

static const char *group_name(const struct view *view, uint32_t id)
{
    const struct function *function = &view->reading->trace->functions.items[id];
    return view->functions == BY_CLASS ? function->class_name : function->name;
}

static void put_indented(const struct view *view, const char *name, uint32_t depth)
{
    int indent = view->reading->format == TABLE_TEXT ? 2 * (int)MIN(depth, DEEPEST_INDENT) : 0;
    char *text = must_format("%*s%s", indent, "", name);
    table_text(view->table, text);
    free(text);
}

static void put_function(const struct view *view, const struct profile_row *row, uint32_t depth)
{
    const struct reading *reading = view->reading;
    if (view->functions != BY_CLASS)
        table_text(view->table, reading->trace->functions.items[row->function].class_name);
    put_indented(view, group_name(view, row->function), depth);
    if (view->functions == BY_SITE) {
        reading_put_location(reading, view->table, row->site);
        reading_put_stack(reading, view->table, row->site);
    }
}

static void put_details(const struct view *view, uint32_t id)
{
    const struct function *function = &view->reading->trace->functions.items[id];
    table_text(view->table, view->functions == BY_CLASS ? "" : function->domain);
    table_text(view->table, view->functions != BY_CLASS && function->throttled ? "yes" : "");
}

static void print_rows(struct view *view, profile_rows rows, bool is_tree, bool is_graph)
{
    view->table =
        reading_table(view->reading, "%s%s%s%s #calls #self_s #total_s ?domain ?throttled",
                      reading_party_columns(view->processes), is_tree ? "#depth " : "",
                      is_graph ? "caller " : "", function_columns[view->functions]);
    for (size_t i = 0; i < rows.count; i++) {
        const struct profile_row *row = &rows.items[i];
        reading_put_party(view->reading, view->table, view->processes, row->party);
        if (is_tree)
            table_integer(view->table, row->depth);
        if (is_graph)
            table_text(view->table, row->parent != 0 ? group_name(view, row->parent) : "");
        put_function(view, row, is_tree ? row->depth : 0);
        table_integer(view->table, row->calls);
        table_seconds(view->table, row->self);
        table_seconds(view->table, row->total);
        put_details(view, row->function);
    }
    table_end(view->table);
    free(rows.items);
}

/* The columns are those of print_rows(). */
static void print_call_tree(struct view *view, call_tree_rows rows)
{
    const struct reading *reading = view->reading;
    view->table =
        reading_table(reading, "%s#depth %s #calls #self_s #total_s ?domain ?throttled",
                      reading_party_columns(view->processes), function_columns[view->functions]);
    for (size_t i = 0; i < rows.count; i++) {
        const struct call_tree_row *row = &rows.items[i];
        reading_put_party(reading, view->table, view->processes, row->party);
        table_integer(view->table, row->depth);
        table_text(view->table, row->class_name);
        put_indented(view, row->name, row->depth);
        if (view->functions == BY_SITE) {
            reading_put_location(reading, view->table, row->site);
            reading_put_stack(reading, view->table, reading->format == TABLE_TEXT ? 0 : row->site);
        }
        if (row->function != 0)
            table_integer(view->table, row->calls);
        else
            table_blank(view->table);
        table_seconds(view->table, row->self);
        table_seconds(view->table, row->total);
        put_details(view, row->function);
    }
    table_end(view->table);
    free(rows.items);
}

static void print_balance(struct view *view, balance_rows rows)
{
    static const char *const busiest[] = {"", "max_node", "#max_rank", "#max_rank #max_thread"};
    view->table = reading_table(
        view->reading,
        "%s #calls #self_s #total_s #min_s #mean_s #max_s %s #balance ?domain ?throttled",
        function_columns[view->functions], busiest[view->processes]);
    for (size_t i = 0; i < rows.count; i++) {
        const struct balance_row *row = &rows.items[i];
        put_function(view, &row->sum, 0);
        table_integer(view->table, row->sum.calls);
        const int64_t times[] = {row->sum.self, row->sum.total, row->least, row->mean, row->most};
        for (size_t j = 0; j < VT_COUNT_OF(times); j++)
            table_seconds(view->table, times[j]);
        reading_put_party(view->reading, view->table, view->processes, row->busiest);
        table_real(view->table, row->most > 0 ? (double)row->mean / (double)row->most : 1, 3);
        put_details(view, row->sum.function);
    }
    table_end(view->table);
    free(rows.items);
}

static int print_profile(struct reading *reading)
{
    const char *name = flag_value(reading->arguments, "view", "flat");
    const char *group = flag_value(reading->arguments, "group", "function");
    bool is_balance = strcmp(name, "balance") == 0;
    struct view view = {.reading = reading,
                        .processes = reading_grouping(reading, is_balance ? BY_RANK : BY_JOB),
                        .functions = strcmp(group, "class") == 0  ? BY_CLASS
                                     : strcmp(group, "site") == 0 ? BY_SITE
                                                                  : BY_FUNCTION};
    if (flag_given(reading->arguments, "skip") &&
        (strcmp(name, "tree") != 0 || view.functions == BY_CLASS)) {
        command_error("--skip needs --view tree, by function or by site");
        return EXIT_USAGE;
    }
    struct profile profile = profile_compute(reading->trace, &reading->selection);
    if (is_balance)
        print_balance(&view, profile_balance(&profile, view.processes, view.functions));
    else if (strcmp(name, "tree") == 0 && view.functions != BY_CLASS)
        print_call_tree(
            &view, call_tree_of(reading->trace, &reading->selection, &profile,
                                (struct call_tree_query){.processes = view.processes,
                                                         .by_site = view.functions == BY_SITE}));
    else if (strcmp(name, "tree") == 0)
        print_rows(&view, profile_tree(&profile, view.processes, view.functions), true, false);
    else if (strcmp(name, "graph") == 0)
        print_rows(&view, profile_graph(&profile, view.processes, view.functions), false, true);
    else
        print_rows(&view, profile_flat(&profile, view.processes, view.functions), false, false);
    profile_release(&profile);
    return EXIT_SUCCESS;
}

static int run(const struct arguments *arguments)
{
    return reading_run(arguments, print_profile);
}

const struct command functions_command = {
    .name = "functions",
    .summary = "Profile calls, regions and ranges",
    .operands = "TRACE",
    .description = "Times are summed over threads. self_s leaves out what a function calls; "
                   "total_s includes it. User_Code is the time outside everything.",
    .flags =
        (const struct flag[]){
            TABLE_FORMAT_FLAG,
            {"view", 0, "flat|balance|tree|graph",
             "A row per function; its spread over ranks; per call path; per caller and callee"},
            {"group", 0, "function|class|site", "What one row stands for; the default is function"},
            GROUPING_FLAGS,
            SELECTION_FLAGS,
            PATH_FLAGS,
            PARALLEL_FLAG,
            {0}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
    .shows_paths = true,
};
