/* Turns a request of the page into a question, and answers it. Knows no HTTP. */
#ifndef VT_VIEWER_REQUEST_H
#define VT_VIEWER_REQUEST_H

#include "viewer/model.h"

struct request {
    const char *name;
    const char *(*parameter)(void *context, const char *name); /* NULL if it is absent */
    void *context;
};

enum request_outcome {
    REQUEST_ANSWERED,
    REQUEST_UNKNOWN,
    REQUEST_WRONG
};

/* Writes JSON, or else the reason as text. `models[1]` may be NULL. */
enum request_outcome request_answer(FILE *out, struct model *const models[2],
                                    const struct request *request);

#endif
