#include "analyzer/model/site_text.h"

#include "util/must.h"

#include <inttypes.h>

/* "ns::send" for "void ns::send<int>(int*) const". The caller frees it. */
static char *without_types(const char *function)
{
    char *name = must_format("%s", function);
    if (strchr(function, '(') == NULL || strstr(function, "operator") != NULL ||
        strstr(function, "(anonymous") != NULL)
        return name;
    size_t length = 0;
    int depth = 0;
    for (const char *at = function; *at != '\0' && (depth > 0 || *at != '('); at++) {
        depth += *at == '<';
        if (depth == 0 && *at == ' ')
            length = 0;
        else if (depth == 0)
            name[length++] = *at;
        depth -= *at == '>';
    }
    name[length] = '\0';
    return length > 0 ? name : memcpy(name, function, strlen(function) + 1);
}

enum detail {
    WITHOUT_TYPES,
    WITHOUT_FOLDERS,
    WHOLE
};

static const char *describe_site(struct trace *trace, const struct site *site, enum detail detail)
{
    const char *file = detail == WHOLE ? site->file : basename(site->file);
    const char *module = detail == WHOLE ? site->module : basename(site->module);
    char *brief = detail == WITHOUT_TYPES ? without_types(site->function) : NULL;
    char *text = NULL;
    if (*file != '\0' && site->line > 0)
        text = must_format("%s:%" PRId64, file, site->line);
    else if (*module == '\0')
        text = must_format("%s", *site->function ? site->function : file);
    else if (*site->function != '\0')
        text = must_format("%s (%s+0x%" PRIx64 ")", brief ? brief : site->function, module,
                           site->offset);
    else
        text = must_format("%s+0x%" PRIx64, module, site->offset);
    const char *interned = trace_intern(trace, text);
    free(brief);
    free(text);
    return interned;
}

static const char *describe_level(struct trace *trace, const struct site *site)
{
    bool named = *site->function != '\0' && *site->file != '\0' && site->line > 0;
    char *text = must_format("%s%s%s%s", named ? site->function : "", named ? " (" : "",
                             describe_site(trace, site, WITHOUT_FOLDERS), named ? ")" : "");
    const char *interned = trace_intern(trace, text);
    free(text);
    return interned;
}

void site_text_write(struct trace *trace, struct site *site)
{
    site->location = describe_site(trace, site, WHOLE);
    site->short_location = describe_site(trace, site, WITHOUT_TYPES);
    site->level = describe_level(trace, site);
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
