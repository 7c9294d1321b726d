#include "analyzer/model/sites.h"

#include "analyzer/model/debug_names.h"
#include "analyzer/model/own_levels.h"
#include "analyzer/model/routine_names.h"
#include "analyzer/model/site_text.h"
#include "util/must.h"

void sites_begin(struct site_table *table, struct trace *trace, struct trace_opening how)
{
    *table = (struct site_table){
        .trace = trace, .how = how, .debug_names = debug_names_begin(trace, how.debug_folders)};
    const char *none = trace_intern(trace, "");
    struct site unknown = {.function = none, .file = none, .module = none};
    site_text_write(trace, &unknown);
    MUST_PUSH(&trace->sites, unknown);
}

/* Places with a source line are the same whatever their addresses. */
static uint32_t add_place(struct site_table *table, struct site site)
{
    struct trace *trace = table->trace;
    site.place = (uint32_t)trace->sites.count;
    site_text_write(trace, &site);
    uint64_t key = vt_hash_add(vt_hash_add(0, (uintptr_t)site.location), (uintptr_t)site.function);
    return MUST_FIND(&trace->sites, &table->places, key, site)->place;
}

static const uint32_t *places_of(struct site_table *table, struct site call, const char *build_id)
{
    const uint64_t parts[] = {(uint64_t)call.line,      (uint64_t)call.offset,
                              (uintptr_t)call.function, (uintptr_t)call.file,
                              (uintptr_t)call.module,   (uintptr_t)build_id};
    uint64_t key = 0;
    for (size_t i = 0; i < VT_COUNT_OF(parts); i++)
        key = vt_hash_add(key, parts[i]);
    size_t first = must_index(&table->addresses, key, table->levels.count);
    if (first == table->levels.count) {
        struct site levels[DEBUG_NAMES_MOST_LEVELS];
        call.function = routine_names_readable(table->trace, call.function);
        for (size_t i = debug_names_of_call(table->debug_names, &call, build_id, levels);
             i-- > 0;) {
            levels[i].build_id = build_id;
            uint32_t place = add_place(table, levels[i]);
            MUST_PUSH(&table->levels, place);
        }
        MUST_PUSH(&table->levels, 0);
    }
    return &table->levels.items[first];
}

static uint32_t add_path(struct site_table *table, uint32_t caller, uint32_t place)
{
    struct trace *trace = table->trace;
    if (caller == 0 || !table->how.with_paths)
        return place;
    size_t id = must_index(&table->paths, (uint64_t)caller << 32 | place, trace->sites.count);
    if (id == trace->sites.count) {
        struct site site = trace->sites.items[place];
        site.caller = caller;
        MUST_PUSH(&trace->sites, site);
    }
    return (uint32_t)id;
}

uint32_t sites_add(struct site_table *table, uint32_t caller, struct site call,
                   const char *build_id)
{
    for (const uint32_t *place = places_of(table, call, build_id); *place != 0; place++)
        caller = add_path(table, caller, *place);
    return caller;
}

void sites_end(struct site_table *table)
{
    struct trace *trace = table->trace;
    for (size_t i = 1; i < trace->instructions.count; i++)
        debug_names_of_instruction(table->debug_names, &trace->instructions.items[i]);
    debug_names_end(table->debug_names);
    own_levels_choose(trace, table->how.skipped);
    site_text_mark_ambiguous(trace);
    vt_map_clear(&table->addresses);
    vt_map_clear(&table->places);
    vt_map_clear(&table->paths);
    free(table->levels.items);
}
