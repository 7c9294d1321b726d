#include "analyzer/waits/waits.h"
#include "tools/commands.h"
#include "tools/reading.h"
#include "util/must.h"

static void put_path(const struct reading *reading, struct table *table, uint32_t site)
{
    reading_put_routine(reading, table, site);
    reading_put_path(reading, table, site);
}

static void print_waits(const struct reading *reading, const struct waits *waits)
{
    const struct trace *trace = reading->trace;
    struct table *table =
        reading_table(reading, "kind #rank function location #count #seconds #max_s #cause_rank "
                               "cause_location #root_rank root_function root_location "
                               "#worst_at_s ?root_routine ?routine ?path");
    for (size_t i = 0; i < waits->rows.count; i++) {
        const struct wait_row *row = &waits->rows.items[i];
        const struct place *root = &waits->places.items[row->roots[0].place];
        table_text(table, causality_wait_name(row->kind));
        table_integer(table, row->rank);
        table_text(table, trace->functions.items[row->function].name);
        reading_put_location(reading, table, row->site);
        table_integer(table, row->count);
        table_seconds(table, row->time);
        table_seconds(table, row->longest);
        table_integer(table, row->cause_rank);
        reading_put_location(reading, table, row->cause_site);
        table_integer(table, root->rank);
        table_text(table, waits_place_name(trace, root));
        reading_put_location(reading, table, root->site);
        table_seconds(table, row->longest_from);
        reading_put_routine(reading, table, root->site);
        put_path(reading, table, row->site);
    }
    table_end(table);
}

static int compare_places(const struct place *a, const struct place *b, int by_time)
{
    return FIRST_DIFFERENCE(by_time, COMPARE(a->rank, b->rank), COMPARE(a->function, b->function),
                            COMPARE(a->site, b->site));
}

static int compare_blame(const void *left, const void *right)
{
    const struct place *a = left;
    const struct place *b = right;
    return compare_places(a, b, COMPARE(b->direct + b->indirect, a->direct + a->indirect));
}

static int compare_critical(const void *left, const void *right)
{
    const struct place *a = left;
    const struct place *b = right;
    return compare_places(a, b, COMPARE(b->critical, a->critical));
}

static void put_place(const struct reading *reading, struct table *table, const struct place *place)
{
    table_integer(table, place->rank);
    table_text(table, waits_place_class(reading->trace, place));
    table_text(table, waits_place_name(reading->trace, place));
    reading_put_location(reading, table, place->site);
}

static void print_causes(const struct reading *reading, struct waits *waits)
{
    SORT_ARRAY(&waits->places, compare_blame);
    struct table *table = reading_table(
        reading, "#rank class function location #seconds #direct_s #indirect_s ?routine ?path");
    for (size_t i = 0; i < waits->places.count; i++) {
        const struct place *place = &waits->places.items[i];
        if (place->direct + place->indirect == 0)
            break;
        put_place(reading, table, place);
        table_seconds(table, place->direct + place->indirect);
        table_seconds(table, place->direct);
        table_seconds(table, place->indirect);
        put_path(reading, table, place->site);
    }
    table_end(table);
}

static void print_critical_path(const struct reading *reading, struct waits *waits)
{
    SORT_ARRAY(&waits->places, compare_critical);
    struct table *table =
        reading_table(reading, "#rank class function location #seconds #percent ?routine ?path");
    for (size_t i = 0; i < waits->places.count && waits->places.items[i].critical > 0; i++) {
        const struct place *place = &waits->places.items[i];
        if (!selection_has_rank(&reading->selection, place->rank))
            continue;
        put_place(reading, table, place);
        table_seconds(table, place->critical);
        table_real(table, 100 * (double)place->critical / (double)waits->critical_time, 2);
        put_path(reading, table, place->site);
    }
    table_end(table);
}

static int print_view(struct reading *reading)
{
    const char *view = flag_value(reading->arguments, "view", "waits");
    const struct waits_extras extras = {.critical_path = strcmp(view, "critical-path") == 0};
    struct waits waits = waits_compute(reading->trace, &reading->selection, &extras);
    if (strcmp(view, "causes") == 0)
        print_causes(reading, &waits);
    else if (extras.critical_path)
        print_critical_path(reading, &waits);
    else
        print_waits(reading, &waits);
    waits_release(&waits);
    return EXIT_SUCCESS;
}

static int run(const struct arguments *arguments)
{
    return reading_run(arguments, print_view);
}

const struct command waits_command = {
    .name = "waits",
    .summary = "Show which line waits for whom, why, and the critical path",
    .operands = "TRACE",
    .description = "rank waited in the call at location until cause_rank reached cause_location. "
                   "The root columns name the code most to blame, followed back through chains of "
                   "waiting. The location of User_Code is that of the MPI call after it. "
                   "routine is the level of the call path that is the program's own.",
    .flags = (const struct flag[]){TABLE_FORMAT_FLAG,
                                   {"view", 0, "waits|causes|critical-path",
                                    "A row per line that waits; per region that causes waits; per "
                                    "region on the critical path"},
                                   SELECTION_FLAGS,
                                   PATH_FLAGS,
                                   PARALLEL_FLAG,
                                   {0}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
    .shows_paths = true,
};
