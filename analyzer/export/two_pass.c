#include "analyzer/export/two_pass.h"

#include "analyzer/export/spool.h"

struct two_pass {
    struct spool *ends;
    int64_t count;
};

static void number(void *context, struct operation *operation)
{
    struct two_pass *two_pass = context;
    if (operation->kind == STF_SEND || operation->kind == STF_COLLECTIVE)
        operation->user_number = ++two_pass->count;
}

static void remember(void *context, struct operation *operation)
{
    struct two_pass *two_pass = context;
    if (operation->kind != STF_SEND && operation->kind != STF_COLLECTIVE)
        return;
    struct operation_end *known_end = spool_at(two_pass->ends, (uint64_t)operation->user_number);
    const struct operation *receive = operation->partner;
    if (receive != NULL && two_pass_is_received(receive))
        *known_end = (struct operation_end){receive->finished, receive->end.thread};
    else
        *known_end = (struct operation_end){operation->finished, NULL};
}

static void recall(void *context, struct operation *operation)
{
    struct two_pass *two_pass = context;
    number(context, operation);
    if (operation->user_number != 0)
        operation->user_pointer = spool_at(two_pass->ends, (uint64_t)operation->user_number);
}

bool two_pass_run(struct trace *trace, const char *pass, const struct replay_visitor *visitor,
                  char **error)
{
    struct two_pass two_pass = {spool_open(sizeof(struct operation_end)), 0};
    replay_run(trace, "matching",
               &(struct replay_visitor){&two_pass, .started = number, .retired = remember}, 1);
    two_pass.count = 0;
    const struct replay_visitor visitors[] = {{&two_pass, .started = recall}, *visitor};
    replay_run(trace, pass, visitors, VT_COUNT_OF(visitors));
    return spool_close(two_pass.ends, error);
}
