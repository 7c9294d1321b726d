#include "analyzer/summary/finding_text.h"

#include "analyzer/waits/waits.h"
#include "util/must.h"

/* The innermost routine of a library below the own level that has a name; or NULL. */
static const char *library_routine(const struct site *sites, uint32_t id)
{
    for (uint32_t own = sites[id].own; id != own; id = sites[id].caller) {
        if (sites[id].owner == SITE_LIBRARY && *sites[id].routine != '\0')
            return sites[id].routine;
    }
    return NULL;
}

char *finding_text_of_call(const struct trace *trace, uint32_t function, uint32_t level,
                           bool is_direct)
{
    const char *name = trace->functions.items[function].name;
    const struct site *site = &trace->sites.items[level];
    /* Without optimisation, the call site of an NVTX range is a line of NVTX's own header. */
    bool is_in_header = site->owner == SITE_LIBRARY && site->caller == 0 && site->line > 0 &&
                        !trace->functions.items[function].is_mpi;
    if (*site->short_location == '\0' || is_in_header)
        return must_format("%s", name);
    if (strstr(name, site->short_location) != NULL) /* as in the name of a parallel region */
        return must_format("%s%s%s", name, *site->routine ? " in " : "", site->routine);
    if (!is_direct)
        return must_format("%s under %s", name, site->short_level);
    if (site->line == 0 && *site->routine != '\0')
        return must_format("%s in %s", name, site->short_location);
    return must_format("%s at %s%s%s", name, site->short_location, *site->routine ? " in " : "",
                       site->routine);
}

char *finding_text_of_code(const struct trace *trace, uint32_t function, uint32_t site)
{
    if (function == PLACE_OVERHEAD)
        return must_format("VeriTrace's own work");
    const struct site *sites = trace->sites.items;
    const struct site *own = &sites[sites[site].own];
    bool is_user_code = function == FUNCTION_USER_CODE;
    const char *name = is_user_code ? "the code" : trace->functions.items[function].name;
    const char *library = library_routine(sites, site);
    if (*own->short_location == '\0')
        return must_format("%s", is_user_code ? "its own code" : name);
    if (library != NULL)
        return must_format("%s %s %s under %s", name, is_user_code ? "before a call in" : "in",
                           library, own->short_level);
    if (!is_user_code)
        return finding_text_of_call(trace, function, sites[site].own, own == &sites[site]);
    if (own->line == 0 && *own->routine != '\0')
        return must_format("the code before a call in %s", own->short_location);
    return must_format("the code before %s%s%s", own->short_location, *own->routine ? " in " : "",
                       own->routine);
}

struct time_text finding_text_of_time(int64_t time)
{
    struct time_text result;
    double value = (double)time;
    if (value >= 1e8)
        snprintf(result.text, sizeof result.text, "%.3f s", value * 1e-9);
    else if (value >= 1e6)
        snprintf(result.text, sizeof result.text, "%.1f ms", value * 1e-6);
    else
        snprintf(result.text, sizeof result.text, "%.*f us", value < 1e4, value * 1e-3);
    return result;
}
