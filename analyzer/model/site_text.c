#include "analyzer/model/site_text.h"

#include "analyzer/model/routine_names.h"
#include "util/must.h"

#include <inttypes.h>

enum detail {
    WITHOUT_TYPES,
    WITHOUT_FOLDERS,
    WHOLE
};

static const char *describe_site(struct trace *trace, const struct site *site, enum detail detail)
{
    const char *file = detail == WHOLE ? site->file : basename(site->file);
    const char *module = detail == WHOLE ? site->module : basename(site->module);
    const char *function = detail == WITHOUT_TYPES ? site->routine : site->function;
    char *text = NULL;
    if (*file != '\0' && site->line > 0)
        text = must_format("%s:%" PRId64, file, site->line);
    else if (*module == '\0')
        text = must_format("%s", *site->function ? site->function : file);
    else if (*site->function != '\0')
        text = must_format("%s (%s+0x%" PRIx64 ")", function, module, site->offset);
    else
        text = must_format("%s+0x%" PRIx64, module, site->offset);
    const char *interned = trace_intern(trace, text);
    free(text);
    return interned;
}

static const char *describe_level(struct trace *trace, const struct site *site, enum detail detail)
{
    const char *function = detail == WITHOUT_TYPES ? site->routine : site->function;
    bool named = *site->function != '\0' && *site->file != '\0' && site->line > 0;
    char *text = must_format("%s%s%s%s", named ? function : "", named ? " (" : "",
                             describe_site(trace, site, detail), named ? ")" : "");
    const char *interned = trace_intern(trace, text);
    free(text);
    return interned;
}

void site_text_write(struct trace *trace, struct site *site)
{
    site->routine = routine_names_brief(trace, site->function);
    site->location = describe_site(trace, site, WHOLE);
    site->short_location = describe_site(trace, site, WITHOUT_TYPES);
    site->level = describe_level(trace, site, WITHOUT_FOLDERS);
    site->short_level = describe_level(trace, site, WITHOUT_TYPES);
}

void site_text_mark_ambiguous(struct trace *trace)
{
    struct site *sites = trace->sites.items;
    struct vt_map firsts = {0};
    for (size_t i = 1; i < trace->sites.count; i++) {
        size_t first =
            must_index(&firsts, vt_hash_add(sites[i].caller, (uintptr_t)sites[i].routine), i);
        if (first != i)
            sites[first].ambiguous = sites[i].ambiguous = true;
    }
    vt_map_clear(&firsts);
}

char *site_text_stack(const struct trace *trace, uint32_t id)
{
    static const char separator[] = " < ";
    const struct site *sites = trace->sites.items;
    size_t size = 1;
    for (uint32_t at = id; at != 0; at = sites[at].caller)
        size += strlen(sites[at].level) + strlen(separator);
    char *text = must_allocate(size, 1);
    char *end = text;
    for (uint32_t at = id; at != 0; at = sites[at].caller)
        end = stpcpy(stpcpy(end, at == id ? "" : separator), sites[at].level);
    return text;
}

static void put_brief_level(FILE *out, const struct site *site, const struct site *caller)
{
    bool has_name = *site->routine != '\0';
    if (has_name)
        fputs(site->routine, out);
    if (has_name && (!site->ambiguous || (*site->module == '\0' && site->line == 0)))
        return;
    if (has_name && site->line > 0)
        fprintf(out, ":%" PRId64, site->line);
    else if (has_name)
        fprintf(out, "@0x%" PRIx64, site->offset);
    else if (site->line == 0 && *caller->routine == '\0' && site->module == caller->module)
        fprintf(out, "+0x%" PRIx64, site->offset);
    else
        fputs(site->short_location, out);
}

/* Keeps the named levels that are not skipped; of many, those at both ends, and those around the
 * program's own level. 0 stands for levels that are left out. */
static void reduce_to_outline(const struct site *sites, id_list *levels)
{
    enum {
        KEPT_INNERMOST = 2,
        KEPT_AROUND_OWN = 2,
        MOST_WITHOUT_GAP = 7
    };
    uint32_t own = sites[levels->items[0]].own;
    size_t named = 0;
    size_t own_at = 0;
    for (size_t i = 0; i < levels->count; i++) {
        uint32_t id = levels->items[i];
        own_at = id == own ? named : own_at;
        if (id == own || (*sites[id].routine != '\0' && sites[id].owner != SITE_SKIPPED))
            levels->items[named++] = id;
    }
    levels->count = 0;
    for (size_t i = 0; i < named; i++) {
        bool kept = named <= MOST_WITHOUT_GAP || i < KEPT_INNERMOST || i + 1 == named ||
                    (i + KEPT_AROUND_OWN >= own_at && i <= own_at + KEPT_AROUND_OWN);
        if (kept || levels->items[levels->count - 1] != 0)
            levels->items[levels->count++] = kept ? levels->items[i] : 0;
    }
}

char *site_text_path(const struct trace *trace, uint32_t id, enum path_form form)
{
    const struct site *sites = trace->sites.items;
    id_list levels = {0};
    for (uint32_t at = id; at != 0; at = sites[at].caller)
        MUST_PUSH(&levels, at);
    if (form == PATH_OUTLINE && id != 0)
        reduce_to_outline(sites, &levels);
    struct must_text text;
    must_text_begin(&text);
    for (size_t i = levels.count; i-- > 0;) {
        const struct site *site = &sites[levels.items[i]];
        if (form == PATH_WHOLE)
            fputs(site->level, text.out);
        else if (form == PATH_BRIEF)
            put_brief_level(text.out, site, &sites[site->caller]);
        else if (levels.items[i] == 0)
            fputs("...", text.out);
        else
            fputs(*site->routine ? site->routine : site->short_location, text.out);
        fputs(i > 0 ? " > " : "", text.out);
    }
    free(levels.items);
    return must_text_end(&text);
}
