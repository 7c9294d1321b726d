#include "viewer/traces.h"

void traces_index(struct traces *traces, const char *step_region, bool with_cache)
{
    for (size_t i = 0; i < MIN(traces->all.count, VT_COUNT_OF(traces->models)); i++)
        traces->models[i] = model_open(traces->all.items[i], step_region, with_cache);
}

void traces_replay(const struct traces *traces)
{
    for (size_t i = 0; i < VT_COUNT_OF(traces->models) && traces->models[i] != NULL; i++)
        model_complete(traces->models[i]);
}

void traces_close_models(const struct traces *traces)
{
    for (size_t i = 0; i < VT_COUNT_OF(traces->models) && traces->models[i] != NULL; i++)
        model_close(traces->models[i]);
}

bool traces_show_scaling(const struct traces *traces)
{
    struct trace *const *all = traces->all.items;
    return traces->all.count > 2 ||
           (traces->all.count == 2 && all[0]->processes.count != all[1]->processes.count);
}

bool *traces_parse_ranks(const struct traces *traces, const struct trace *own, const char *list,
                         char **error)
{
    char *reason = NULL;
    bool *ranks = selection_parse_ranks(own, list, &reason);
    size_t most_ranks = own->processes.count;
    for (size_t i = 0; ranks == NULL && i < traces->all.count; i++) {
        const struct trace *other = traces->all.items[i];
        char *other_reason = NULL;
        bool *others = selection_parse_ranks(other, list, &other_reason);
        if (others != NULL) {
            ranks = must_allocate(own->processes.count, sizeof *ranks);
            memcpy(ranks, others, MIN(own->processes.count, other->processes.count));
        } else if (other->processes.count > most_ranks) {
            most_ranks = other->processes.count;
            free(reason);
            reason = must_format("%s", other_reason);
        }
        free(others);
        free(other_reason);
    }
    if (ranks == NULL)
        *error = reason;
    else
        free(reason);
    return ranks;
}
