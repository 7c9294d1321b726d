#include "checker/facts/leaks/leaks.h"

#include "checker/engine/cut_short.h"
#include "checker/engine/lock.h"
#include "checker/engine/options.h"
#include "checker/engine/report/modules.h"
#include "checker/engine/report/place.h"
#include "checker/engine/report/report.h"
#include "checker/facts/leaks/attributes.h"
#include "checker/facts/leaks/lost_handles.h"
#include "config/config.h"
#include "util/array.h"
#include "util/modules.h"
#include "util/script_lines.h"

#include <inttypes.h>
#include <stdlib.h>

/* A program may keep any number of objects and free them later, even if it makes them all in one
 * variable. So a line that keeps overwriting its handle is only a reason to look for copies. */
enum {
    LIMITS_BEFORE_SEARCH = 5, /* as a multiple of the option */
    SAMPLE_AGE = 8,           /* in objects: a copy may be in a register at first */
    MOST_SEARCHES = 4         /* for one line, each after twice as many objects */
};

struct checker_leak_site {
    struct checker_leaks *leaks;
    struct checker_origin origin;
    int64_t live;
    int64_t streak;     /* made since the last release */
    int64_t overwrites; /* of those, the last ones that went to one variable */
    const void *last_handle;
    struct checker_handle_sample *sample; /* or NULL; of one of those */
    int searches;
    bool reported;
};

/* Objects of which MPI has a fixed number. */
struct supply {
    uint64_t checks;
    const char *nouns;
    int64_t size, used;
    bool reported;
};

static struct supply supplies[] = {
#ifdef MPICH_VERSION
    {CHECKER_BIT(CHECK_COMM_NOT_FREED) | CHECKER_BIT(CHECK_WIN_NOT_FREED) |
         CHECKER_BIT(CHECK_FILE_NOT_FREED),
     "communicators, windows and files", .size = 2048},
    {CHECKER_BIT(CHECK_REQUEST_NOT_FREED), "requests", .size = 262144},
#endif
    {0}};

static _Atomic bool handles_are_converted;

static struct checker_leak_site *site_of(struct checker_leaks *leaks, const struct pmpi_call *call,
                                         const struct checker_origin *origin)
{
    uint64_t key = vt_code_key(call->caller) ^ (uint64_t)call->function->id << 48;
    struct checker_leak_site *site = vt_map_get(&leaks->sites, key);
    if (!site) {
        site = calloc(1, sizeof *site);
        if (!site || !vt_map_put(&leaks->sites, key, site)) {
            free(site);
            return NULL;
        }
    }
    site->leaks = leaks;
    if (site->live == 0)
        site->origin = *origin;
    return site;
}

static VT_COLD void report_growth(struct checker_leak_site *site, const char *cause)
{
    struct checker_report *report = checker_report_new(site->leaks->check);
    checker_report_text(report, "One line has made %" PRId64 " %ss in a row, and all are live.",
                        site->streak, site->leaks->noun);
    checker_report_text(report, "%s\n%s", cause, site->leaks->cure);
    checker_report_origin(report, &site->origin, "They were made at:");
    checker_report_on_unlock(report);
    site->reported = true;
}

static VT_COLD void report_shortage(struct supply *supply, const struct checker_leak_site *site)
{
    struct checker_report *report = checker_report_new(site->leaks->check);
    checker_report_text(report,
                        "%" PRId64 " %s are live, and MPICH has room for about %" PRId64 ".",
                        supply->used, supply->nouns, supply->size);
    checker_report_origin(report, &site->origin,
                          "The latest, and %" PRId64 " in all, were made at:", site->live);
    checker_report_on_unlock(report);
    supply->reported = true;
}

static void count(struct checker_leak_site *site, int change)
{
    assert(checker_is_locked() && site->live + change >= 0);
    struct checker_leaks *leaks = site->leaks;
    site->live += change;
    leaks->live += change;
    if (leaks->live > leaks->peak)
        leaks->peak = leaks->live;
    for (struct supply *supply = supplies; supply->checks != 0; supply++) {
        if (!(supply->checks & CHECKER_BIT(leaks->check)))
            continue;
        supply->used += change;
        if (VT_UNLIKELY(supply->used * 10 >= supply->size * 9) && !supply->reported)
            report_shortage(supply, site);
    }
}

static void drop_sample(struct checker_leak_site *site)
{
    if (VT_UNLIKELY(site->sample)) {
        free(site->sample);
        site->sample = NULL;
    }
}

/* Only a new peak counts: below it MPI hands out old values, which stale copies may hold already.
 */
static VT_COLD void search_for_copies(struct checker_leak_site *site, const struct pmpi_call *call,
                                      int64_t due)
{
    if (site->overwrites == due - SAMPLE_AGE && site->leaks->live == site->leaks->peak) {
        site->sample = malloc(sizeof *site->sample);
        if (site->sample && !checker_handle_sample_take(site->sample, site->last_handle, call))
            drop_sample(site);
    }
    if (site->overwrites < due)
        return;
    if (site->sample && !handles_are_converted &&
        checker_handle_sample_is_lost(site->sample, site->last_handle, call))
        report_growth(site, "It overwrites their handle, and no copy is left in memory.");
    drop_sample(site);
    site->searches++;
}

/* Open MPI's Fortran bindings pass the address of a temporary, which tells nothing. */
static bool address_is_the_programs(const struct pmpi_call *call)
{
#ifdef OPEN_MPI
    return !call->from_fortran;
#else
    (void)call;
    return true;
#endif
}

void checker_leaks_set_limit(struct checker_leaks *leaks, const char *option, uint64_t limit)
{
    leaks->limit = (int64_t)limit;
    leaks->is_exact = vt_config_is_changed(option);
}

void checker_leaks_note_conversion(void)
{
    handles_are_converted = true;
}

struct checker_leak_site *checker_leaks_add(struct checker_leaks *leaks,
                                            const struct pmpi_call *call,
                                            const struct checker_origin *origin, const void *handle)
{
    struct checker_leak_site *site = checker_on(leaks->check) ? site_of(leaks, call, origin) : NULL;
    if (!site)
        return NULL;
    if (handle != site->last_handle || !address_is_the_programs(call)) {
        site->overwrites = 0;
        drop_sample(site);
    }
    site->last_handle = handle;
    site->overwrites++;
    site->streak++;
    count(site, 1);
    if (VT_LIKELY(site->streak < leaks->limit) || leaks->limit == 0 || site->reported)
        return site;
    if (leaks->is_exact) {
        report_growth(site, "That is the limit that has been set.");
        return site;
    }
    int64_t due = leaks->limit * LIMITS_BEFORE_SEARCH << site->searches;
    if (site->overwrites >= due - SAMPLE_AGE && site->searches < MOST_SEARCHES)
        search_for_copies(site, call, due);
    return site;
}

void checker_leaks_remove(struct checker_leak_site *site)
{
    if (site) {
        count(site, -1);
        site->streak = site->overwrites = 0;
        drop_sample(site);
    }
}

/* The order must be the same on ranks with the same leaks, or their reports are not merged. */
static int by_size(const void *left, const void *right)
{
    const struct checker_leak_site *one = *(struct checker_leak_site *const *)left;
    const struct checker_leak_site *other = *(struct checker_leak_site *const *)right;
    if (one->live != other->live || !one->origin.stack || !other->origin.stack)
        return (one->live < other->live) - (one->live > other->live);
    return (one->origin.stack->hash > other->origin.stack->hash) -
           (one->origin.stack->hash < other->origin.stack->hash);
}

static bool is_in_library(const struct checker_leak_site *site)
{
    const struct checker_stack *stack = site->origin.stack;
    return stack && stack->depth > 0 && !vt_script_line_at(stack->returns[0]) &&
           checker_is_library(checker_module_name(stack->returns[0]));
}

static void report_leaks(const struct checker_leaks *leaks, bool in_library)
{
    VT_ARRAY(struct checker_leak_site *) sites = {0};
    int64_t total = 0;
    for (size_t i = 0; i < leaks->sites.capacity; i++) {
        struct checker_leak_site *site = leaks->sites.entries[i].pointer;
        if (site && site->live > 0 && is_in_library(site) == in_library &&
            VT_ARRAY_PUSH(&sites, site))
            total += site->live;
    }
    if (sites.count == 0)
        return;
    qsort(sites.items, sites.count, sizeof(struct checker_leak_site *), by_size);

    struct checker_report *report = checker_report_new(leaks->check);
    checker_report_text(report, "%" PRId64 " %s%s still live in MPI_Finalize.", total, leaks->noun,
                        total == 1 ? " is" : "s are");
    checker_report_text(report, "%s", leaks->cure);
    size_t most = checker_options.leak_report_size;
    size_t shown = most > 0 && most < sites.count ? most : sites.count;
    for (size_t i = 0; i < shown; i++)
        checker_report_origin(report, &sites.items[i]->origin,
                              "%" PRId64 " %s made at:", sites.items[i]->live,
                              sites.items[i]->live == 1 ? "was" : "were");
    if (shown < sites.count)
        checker_report_text(report, "Other lines that leak: %zu. See CHECK-LEAK-REPORT-SIZE.",
                            sites.count - shown);
    checker_report_on_unlock(report);
    free(sites.items);
}

/* Apart, or a library's leaks would crowd out the program's, and one suppression hide both. */
void checker_leaks_report(const struct checker_leaks *leaks)
{
    if (leaks->live > 0 && checker_attributes_remain(MPI_COMM_WORLD)) {
        CHECKER_CUT_SHORT(CHECKER_OBJECT_CHECKS | CHECKER_BIT(CHECK_REQUEST_NOT_FREED) |
                              CHECKER_BIT(CHECK_DATATYPE_NOT_FREED),
                          "live objects may still be freed through an attribute of MPI_COMM_WORLD");
        return;
    }
    report_leaks(leaks, false);
    report_leaks(leaks, true);
}
