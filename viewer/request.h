/* Turns a request of the page into a question, and answers it. Knows no HTTP. */
#ifndef VT_VIEWER_REQUEST_H
#define VT_VIEWER_REQUEST_H

#include "viewer/watched.h"

struct request {
    const char *name;
    const char *(*parameter)(void *context, const char *name); /* NULL if it is absent */
    void *context;
};

enum request_outcome {
    REQUEST_ANSWERED,
    REQUEST_UNKNOWN,
    REQUEST_WRONG,
    REQUEST_OUT_OF_DATE /* the trace that the page shows is no longer there */
};

/* Writes JSON, or else the reason as text. */
enum request_outcome request_answer(struct must_text *out, struct watched *watched,
                                    const struct request *request);

#endif
