#include "analyzer/model/own_levels.h"

#include "util/must.h"

#include <fnmatch.h>

enum {
    DEEPEST_WRAPPER = 3,
    /* A program that only starts a library: it has so few calls into it, and the library so many
     * places. */
    MOST_CALLS_OF_STARTER = 6,
    FEWEST_PLACES_OF_MAIN_LIBRARY = 24
};

/* How a routine of the program is tied to its other routines, over all paths. */
struct routine {
    uint32_t callers, callees;
};

static bool has_line(const struct site *site)
{
    return site->line > 0;
}

static bool is_in_library(const struct site *site)
{
    static const char *const installed[] = {"/usr/include/*",    "*/include/c++/*",
                                            "*/site-packages/*", "*/dist-packages/*",
                                            "*/lib/python3*",    "*/nvtx3/*"};
    const char *name = basename(site->module);
    bool found = fnmatch("*.so", name, 0) == 0 || fnmatch("*.so.*", name, 0) == 0 ||
                 (*site->module == '\0' && !has_line(site));
    for (size_t i = 0; i < VT_COUNT_OF(installed) && !found && has_line(site); i++)
        found = fnmatch(installed[i], site->file, 0) == 0;
    return found;
}

bool own_levels_match(const char *pattern, const struct site *site)
{
    const char *scope_end = strrchr(site->routine, ':');
    const char *module = basename(site->module);
    char *stem = must_format("%.*s", (int)strcspn(module, "."), module);
    char *scope = must_format("%.*s", (int)strcspn(site->routine, ":"), site->routine);
    const char *const names[] = {site->function, site->routine, scope_end ? scope_end + 1 : "",
                                 scope,          site->module,  module,
                                 stem,           site->file,    basename(site->file)};
    bool found = false;
    for (size_t i = 0; i < VT_COUNT_OF(names) && !found; i++)
        found = *names[i] != '\0' &&
                (strcmp(pattern, names[i]) == 0 || fnmatch(pattern, names[i], 0) == 0);
    free(scope);
    free(stem);
    return found;
}

static void skip_places(struct trace *trace, const char *pattern)
{
    bool any = false;
    for (size_t i = 1; i < trace->sites.count; i++) {
        struct site *site = &trace->sites.items[i];
        if (site->caller == 0 && own_levels_match(pattern, site)) {
            site->owner = SITE_SKIPPED;
            any = true;
        }
    }
    if (!any)
        trace_note(trace, NOTE_REMARK,
                   "'%s' matches no function, file or module on the paths of %s", pattern,
                   trace->path);
}

/* The library that is the real program, as that of LAMMPS is; or NULL. One without lines does not
 * take the place of a program that has them. */
static const char *main_library(const struct trace *trace)
{
    const struct site *sites = trace->sites.items;
    struct vt_map starters = {0};
    struct vt_map entries = {0}; /* how many places of the program call each library */
    const char *library = NULL;
    bool program_has_lines = false;
    bool is_flat = true;
    for (size_t i = 1; i < trace->sites.count; i++) {
        const struct site *caller = &sites[sites[i].caller];
        if (sites[i].caller == 0 || sites[caller->place].owner != SITE_PROGRAM)
            continue;
        is_flat &= caller->caller == 0;
        if (sites[sites[i].place].owner != SITE_LIBRARY)
            continue;
        program_has_lines |= has_line(caller);
        must_index(&starters, caller->place, starters.count);
        uint64_t count = vt_map_get_number(&entries, (uintptr_t)sites[i].module) + 1;
        if (count > vt_map_get_number(&entries, (uintptr_t)library))
            library = sites[i].module;
        must(vt_map_put_number(&entries, (uintptr_t)sites[i].module, count));
    }
    size_t places = 0;
    for (size_t i = 1; i < trace->sites.count; i++)
        places += sites[i].caller == 0 && sites[i].module == library &&
                  (has_line(&sites[i]) || !program_has_lines);
    bool only_starts = is_flat && starters.count <= MOST_CALLS_OF_STARTER;
    vt_map_clear(&entries);
    vt_map_clear(&starters);
    return only_starts && places >= FEWEST_PLACES_OF_MAIN_LIBRARY ? library : NULL;
}

static void find_owners(struct trace *trace, const char *const *skipped)
{
    struct site *sites = trace->sites.items;
    for (size_t i = 1; i < trace->sites.count; i++) {
        if (sites[i].caller == 0)
            sites[i].owner = is_in_library(&sites[i]) ? SITE_LIBRARY : SITE_PROGRAM;
    }
    const char *library = main_library(trace);
    for (size_t i = 1; i < trace->sites.count && library != NULL; i++) {
        struct site without_module = sites[i];
        without_module.module = "program";
        if (sites[i].caller == 0 && sites[i].module == library && !is_in_library(&without_module))
            sites[i].owner = SITE_PROGRAM;
    }
    for (; skipped != NULL && *skipped != NULL; skipped++)
        skip_places(trace, *skipped);
    for (size_t i = 1; i < trace->sites.count; i++)
        sites[i].owner = sites[sites[i].place].owner;
}

/* Sets `own` to the innermost level in the program, or to 0. Code without lines, called from code
 * that has them, is a library that was linked statically. */
static void find_program_levels(struct trace *trace)
{
    struct site *sites = trace->sites.items;
    for (size_t i = 1; i < trace->sites.count; i++) {
        uint32_t outer = sites[sites[i].caller].own;
        if (sites[i].owner == SITE_PROGRAM && has_line(&sites[outer]) && !has_line(&sites[i]))
            sites[i].owner = SITE_LIBRARY;
        sites[i].own = sites[i].owner == SITE_PROGRAM ? (uint32_t)i : outer;
    }
}

/* Numbers the routines, by place. Without a name, each place is a routine of its own. */
static uint32_t *number_routines(const struct trace *trace)
{
    uint32_t *numbers = must_allocate(trace->sites.count, sizeof *numbers);
    struct vt_map first_places = {0};
    for (size_t i = 1; i < trace->sites.count; i++) {
        const struct site *site = &trace->sites.items[i];
        uint64_t key = vt_hash_add((uintptr_t)site->routine, (uintptr_t)site->module);
        numbers[i] = site->caller != 0        ? numbers[site->place]
                     : *site->routine == '\0' ? (uint32_t)i
                                              : (uint32_t)must_index(&first_places, key, i);
    }
    vt_map_clear(&first_places);
    return numbers;
}

static struct routine *count_ties(const struct trace *trace, const uint32_t *numbers)
{
    const struct site *sites = trace->sites.items;
    struct routine *routines = must_allocate(trace->sites.count, sizeof *routines);
    struct vt_map ties = {0};
    for (size_t i = 1; i < trace->sites.count; i++) {
        uint32_t caller = numbers[sites[sites[i].caller].own];
        size_t known = ties.count;
        if (sites[i].own != i || caller == 0 || caller == numbers[i] ||
            must_index(&ties, (uint64_t)caller << 32 | numbers[i], known) < known)
            continue;
        routines[numbers[i]].callers++;
        routines[caller].callees++;
    }
    vt_map_clear(&ties);
    return routines;
}

/* A wrapper is what several routines call in order to call MPI, and for nothing else that the paths
 * show. It may go through helpers, which have far fewer callers. */
static uint32_t beyond_wrappers(const struct site *sites, const uint32_t *numbers,
                                const struct routine *routines, uint32_t id)
{
    uint32_t chosen = id;
    uint32_t needed = 2;
    for (uint32_t depth = 0; depth < DEEPEST_WRAPPER; depth++) {
        const struct routine *routine = &routines[numbers[id]];
        id = sites[sites[id].caller].own;
        if (id == 0 || routine->callees > MIN(depth, 1))
            break;
        if (routine->callers >= needed)
            chosen = id;
        needed = MAX(needed, 2 * routine->callers);
    }
    return chosen;
}

void own_levels_choose(struct trace *trace, const char *const *skipped)
{
    struct site *sites = trace->sites.items;
    find_owners(trace, skipped);
    find_program_levels(trace);
    uint32_t *numbers = number_routines(trace);
    struct routine *routines = count_ties(trace, numbers);
    /* Backwards, so that the callers of a site are still as find_program_levels() left them. */
    for (size_t i = trace->sites.count - 1; i > 0; i--) {
        if (sites[i].own == i)
            sites[i].own = beyond_wrappers(sites, numbers, routines, (uint32_t)i);
    }
    /* A path that never reaches the program is named by its innermost level that is not skipped. */
    uint32_t *innermost = numbers;
    for (size_t i = 1; i < trace->sites.count; i++) {
        uint32_t outer = innermost[sites[i].caller];
        innermost[i] = sites[i].owner == SITE_SKIPPED && outer != 0 ? outer : (uint32_t)i;
        if (sites[i].own == 0)
            sites[i].own = innermost[i];
    }
    free(routines);
    free(numbers);
}
