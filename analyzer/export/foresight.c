#include "analyzer/export/foresight.h"

#include "analyzer/export/spool.h"

struct foresight {
    struct spool *outlooks;
    int64_t count;
};

static void number(void *context, struct operation *operation)
{
    struct foresight *foresight = context;
    if (operation->kind == STF_SEND || operation->kind == STF_COLLECTIVE)
        operation->user_number = ++foresight->count;
}

static void remember(void *context, struct operation *operation)
{
    struct foresight *foresight = context;
    if (operation->kind != STF_SEND && operation->kind != STF_COLLECTIVE)
        return;
    struct outlook *outlook = spool_at(foresight->outlooks, (uint64_t)operation->user_number);
    const struct operation *receive = operation->partner;
    if (receive != NULL && foresight_is_received(receive))
        *outlook = (struct outlook){receive->finished, receive->end.thread};
    else
        *outlook = (struct outlook){operation->finished, NULL};
}

static void recall(void *context, struct operation *operation)
{
    struct foresight *foresight = context;
    number(context, operation);
    if (operation->user_number != 0)
        operation->user_pointer = spool_at(foresight->outlooks, (uint64_t)operation->user_number);
}

char *foresight_run(struct trace *trace, const char *pass, const struct replay_visitor *visitor)
{
    struct foresight foresight = {spool_open(sizeof(struct outlook)), 0};
    replay_run(trace, "matching",
               &(struct replay_visitor){&foresight, .started = number, .retired = remember}, 1);
    foresight.count = 0;
    const struct replay_visitor visitors[] = {{&foresight, .started = recall}, *visitor};
    replay_run(trace, pass, visitors, VT_COUNT_OF(visitors));
    return spool_close(foresight.outlooks);
}
