#include "tools/commands.h"
#include "tools/reading.h"
#include "util/must.h"

enum {
    DEEPEST_INDENT = 30
};

/* '/' comes before all other characters, so each node is followed by its children. */
static int compare_scopes(const void *left, const void *right)
{
    const struct nvtx_scope *a = *(const struct nvtx_scope *const *)left;
    const struct nvtx_scope *b = *(const struct nvtx_scope *const *)right;
    if (a->domain != b->domain)
        return strcmp(a->domain, b->domain);
    size_t i = 0;
    while (a->path[i] == b->path[i] && a->path[i] != '\0')
        i++;
    return COMPARE(a->path[i] == '/' ? 1 : (unsigned char)a->path[i],
                   b->path[i] == '/' ? 1 : (unsigned char)b->path[i]);
}

/* An NVTX counter's class is NVTX, followed by ':' and its domain if it has one. */
static void put_counters(const struct trace *trace, struct table *table,
                         const struct nvtx_scope *scope)
{
    struct must_text names;
    must_text_begin(&names);
    for (size_t i = 0; i < trace->counters.count; i++) {
        const struct counter *counter = &trace->counters.items[i];
        if (counter->target != STF_TARGET_SCOPE || counter->scope != scope->path)
            continue;
        const char *colon = strchr(counter->class_name, ':');
        if (strcmp(colon ? colon + 1 : "", scope->domain) == 0)
            fprintf(names.out, "%s%s", ftell(names.out) > 0 ? ", " : "", counter->name);
    }
    char *text = must_text_end(&names);
    table_text(table, text);
    free(text);
}

static void put_scope(const struct reading *reading, struct table *table,
                      const struct nvtx_scope *scope, size_t ranks)
{
    const struct nvtx_scope *all = reading->trace->nvtx_scopes.items;
    size_t skipped = scope->parent > 0 ? strlen(all[scope->parent - 1].path) + 1 : 0;
    int depth = 0;
    for (size_t above = scope->parent; above > 0; above = all[above - 1].parent)
        depth++;
    char *name =
        must_format("%*s%s", reading->format == TABLE_TEXT ? 2 * MIN(depth, DEEPEST_INDENT) : 0, "",
                    scope->path + MIN(skipped, strlen(scope->path)));
    table_text(table, scope->domain);
    table_integer(table, depth);
    table_text(table, name);
    table_text(table, scope->meaning);
    table_integer(table, (int64_t)ranks);
    put_counters(reading->trace, table, scope);
    table_text(table, reading->format == TABLE_TEXT ? "" : scope->path);
    free(name);
}

static int print_scopes(struct reading *reading)
{
    const struct trace *trace = reading->trace;
    VT_ARRAY(const struct nvtx_scope *) sorted = {0};
    for (size_t i = 0; i < trace->nvtx_scopes.count; i++)
        MUST_PUSH(&sorted, &trace->nvtx_scopes.items[i]);
    SORT_ARRAY(&sorted, compare_scopes);
    struct table *table =
        reading_table(reading, "?domain #depth scope ?meaning #ranks ?counters ?path");
    for (size_t first = 0, next = 0; first < sorted.count; first = next) {
        while (next < sorted.count &&
               compare_scopes(&sorted.items[first], &sorted.items[next]) == 0)
            next++;
        put_scope(reading, table, sorted.items[first], next - first);
    }
    table_end(table);
    free(sorted.items);
    return EXIT_SUCCESS;
}

static int run(const struct arguments *arguments)
{
    return reading_run(arguments, print_scopes);
}

const struct command scopes_command = {
    .name = "scopes",
    .summary = "Show the tree of NVTX scopes, and the counters in each",
    .operands = "TRACE",
    .description = "The scopes are those of nvtxScopeRegister; ranks is how many ranks have each. "
                   "'veritrace counters' gives the values.",
    .flags = (const struct flag[]){TABLE_FORMAT_FLAG, {0}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
