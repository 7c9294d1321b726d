/* The traces that one page shows. The first two have timelines. */
#ifndef VT_VIEWER_TRACES_H
#define VT_VIEWER_TRACES_H

#include "viewer/model.h"

struct traces {
    VT_ARRAY(struct trace *) all;
    struct model *models[2]; /* the second may be NULL */
    char *divergences;       /* from divergences_find(), or NULL */
};

/* Once `all` is filled: model_open() and model_complete() for each model. */
void traces_index(struct traces *traces, const char *step_region, bool with_cache);
void traces_replay(const struct traces *traces);
void traces_close_models(const struct traces *traces);

/* Whether there are more than two, or two with different numbers of ranks. */
bool traces_show_scaling(const struct traces *traces);

/* As selection_parse_ranks() for `own`, but a list is right if it is right for any of the traces.
 */
bool *traces_parse_ranks(const struct traces *traces, const struct trace *own, const char *list,
                         char **error);

#endif
