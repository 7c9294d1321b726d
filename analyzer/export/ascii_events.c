/* The lines with a time, in the order of a replay. */
#include "analyzer/export/ascii.h"
#include "analyzer/export/fields.h"
#include "analyzer/export/two_pass.h"
#include "util/must.h"

#include <inttypes.h>
#include <sys/param.h>

/* A run of polls is shown as one call, whose end no record tells. */
struct polling {
    const struct thread *thread;
    int64_t end;
    uint32_t outer; /* the function around it */
};

struct dump {
    const struct ascii *ascii;
    FILE *out;
    int64_t now; /* the latest time so far */
    VT_ARRAY(struct polling) polls;
    VT_ARRAY(bool) named_operations; /* by function */
};

static bool is_wanted(const struct dump *dump, enum ascii_topic topic, uint32_t rank,
                      uint32_t function, int64_t time)
{
    const struct ascii *ascii = dump->ascii;
    const char *class_name = ascii->trace->functions.items[function].class_name;
    for (size_t i = 0; i < ascii->requests.count; i++) {
        const struct ascii_request *request = &ascii->requests.items[i];
        if ((request->topic == topic || request->topic == ASCII_ALL) && request->ranks[rank] &&
            time >= request->start && time < request->end &&
            (request->class_name == NULL || strcmp(request->class_name, class_name) == 0))
            return true;
    }
    return ascii->requests.count == 0;
}

static void put_cpu(const struct dump *dump, const char *word, const struct thread *thread)
{
    fputs_unlocked(word, dump->out);
    ascii_put_cpu(dump->ascii, thread->rank, thread->number);
}

static void write_exchange(const struct dump *dump, const struct thread *thread, int64_t time,
                           const char *direction, uint32_t function, uint32_t site)
{
    const struct ascii *ascii = dump->ascii;
    fprintf(dump->out, "%" PRId64, time);
    put_cpu(dump, " EXCHANGE ON CPUID", thread);
    fputs_unlocked(direction, dump->out);
    ascii_put_text(ascii, ascii->trace->functions.items[function].class_name);
    ascii_put_id(ascii, STF_FUNCTION, function);
    fputs_unlocked(" CLUSTER 0", dump->out);
    if (ascii->extended && site != 0) {
        fputs_unlocked(" SITE", dump->out);
        ascii_put_id(ascii, STF_SITE, site);
    }
    fputc_unlocked('\n', dump->out);
}

/* Ends the polls that are over at `time`, and those of `thread`. The earliest is the last. */
static void advance(struct dump *dump, const struct thread *thread, int64_t time)
{
    struct polling *polls = dump->polls.items;
    dump->now = MAX(dump->now, time);
    for (size_t i = dump->polls.count; i-- > 0;) {
        if (polls[i].end > time && polls[i].thread != thread)
            continue;
        write_exchange(dump, polls[i].thread, MIN(polls[i].end, time), " UPTO", polls[i].outer, 0);
        memmove(&polls[i], &polls[i + 1], (--dump->polls.count - i) * sizeof *polls);
    }
}

static void add_polls(struct dump *dump, struct polling polling)
{
    MUST_PUSH(&dump->polls, polling);
    struct polling *at = &dump->polls.items[dump->polls.count - 1];
    for (; at > dump->polls.items && at[-1].end < polling.end; at--)
        at[0] = at[-1];
    *at = polling;
}

static void begin_message(const struct dump *dump, int64_t time, const char *word, int64_t comm,
                          int64_t tag)
{
    fprintf(dump->out, "%" PRId64 " %s", time, word);
    ascii_put_id(dump->ascii, STF_COMM, comm);
    fprintf(dump->out, " %" PRId64, tag);
}

static void write_receive(const struct dump *dump, const struct thread *thread, int64_t time,
                          int64_t comm, int64_t tag, int64_t sender, int64_t bytes)
{
    begin_message(dump, time, "RECVMSG", comm, tag);
    put_cpu(dump, " BY", thread);
    fputs_unlocked(" FROM", dump->out);
    ascii_put_cpu(dump->ascii, sender, 0);
    fprintf(dump->out, " LEN %" PRId64 "\n", bytes);
}

static void write_send(const struct dump *dump, const struct operation *send)
{
    const struct operation_end *known_end = send->user_pointer;
    bool whole = dump->ascii->matched && known_end->receiver != NULL;
    uint32_t function = send->begin.function;
    if (!is_wanted(dump, ASCII_MESSAGES, send->rank, function, send->started) &&
        !(whole &&
          is_wanted(dump, ASCII_MESSAGES, known_end->receiver->rank, function, send->started)))
        return;
    begin_message(dump, send->started, whole ? "MSG" : "SENDMSG", send->comm, send->tag);
    put_cpu(dump, " FROM", send->begin.thread);
    fputs_unlocked(" TO", dump->out);
    ascii_put_cpu(dump->ascii, send->peer, whole ? known_end->receiver->number : 0);
    fprintf(dump->out, " LEN %" PRId64, send->sent);
    if (whole)
        fprintf(dump->out, " DURATION %" PRId64, known_end->finished - send->started);
    fputc_unlocked('\n', dump->out);
}

static void begin_collective(struct dump *dump, int64_t time, const char *word, uint32_t function)
{
    if (!dump->named_operations.items[function]) {
        fprintf(dump->out, "GLOBALOPTOKEN %u", function);
        ascii_put_text(dump->ascii, dump->ascii->trace->functions.items[function].name);
        fputc('\n', dump->out);
    }
    dump->named_operations.items[function] = true;
    fprintf(dump->out, "%" PRId64 " %s", time, word);
    ascii_put_id(dump->ascii, STF_FUNCTION, function);
}

static bool wants_member(const struct dump *dump, const struct operation *member)
{
    return is_wanted(dump, ASCII_COLLOPS, member->rank, member->object, member->started);
}

static void on_started(void *context, struct operation *operation)
{
    struct dump *dump = context;
    if (operation->kind == STF_SEND && !operation->voided)
        write_send(dump, operation);
    if (operation->kind != STF_COLLECTIVE || dump->ascii->matched || !wants_member(dump, operation))
        return;
    const struct operation_end *known_end = operation->user_pointer;
    begin_collective(dump, operation->started, "GLOBALOP", operation->object);
    put_cpu(dump, " ON", operation->begin.thread);
    ascii_put_id(dump->ascii, STF_COMM, operation->comm);
    ascii_put_cpu(dump->ascii, operation->peer, 0);
    fprintf(dump->out, " %" PRId64 " %" PRId64 " %" PRId64 "\n", operation->sent,
            operation->received, known_end->finished - operation->started);
}

static void on_finished(void *context, struct operation *receive)
{
    struct dump *dump = context;
    if (!two_pass_is_received(receive) || (dump->ascii->matched && receive->partner != NULL) ||
        !is_wanted(dump, ASCII_MESSAGES, receive->rank, receive->end.function, receive->finished))
        return;
    advance(dump, NULL, receive->finished);
    write_receive(dump, receive->end.thread, receive->finished, receive->comm, receive->tag,
                  receive->peer, receive->received);
}

static void on_retired(void *context, struct operation *operation)
{
    struct dump *dump = context;
    if (operation->kind != STF_COLLECTIVE || !dump->ascii->matched ||
        operation != operation->collective->latest)
        return;
    bool wanted = false;
    int64_t end = dump->now;
    for (const struct operation *member = operation; member != NULL; member = member->next) {
        wanted |= wants_member(dump, member);
        end = MAX(end, member->finished);
    }
    if (!wanted)
        return;
    const struct collective *collective = operation->collective;
    advance(dump, NULL, end);
    begin_collective(dump, end, "COLLOP", operation->object);
    ascii_put_id(dump->ascii, STF_COMM, operation->comm);
    ascii_put_cpu(dump->ascii, collective->root ? collective->root->peer : operation->peer, 0);
    fprintf(dump->out, " NMEMBS %u", collective->started);
    for (const struct operation *member = operation; member != NULL; member = member->next) {
        put_cpu(dump, " ON", member->begin.thread);
        fprintf(dump->out, " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64, member->started,
                member->sent, member->received, member->finished - member->started);
    }
    fputc('\n', dump->out);
}

static enum ascii_topic topic_of(int kind)
{
    switch (kind) {
    case STF_ENTER:
    case STF_LEAVE:
    case STF_POLLS:
        return ASCII_ENTEREXIT;
    case STF_POST:
    case STF_PROBE:
        return ASCII_MESSAGES;
    case STF_COUNT:
        return ASCII_COUNTERS;
    case STF_IO:
    case STF_IO_SHORT:
        return ASCII_FILEIO;
    case STF_PUSH:
    case STF_POP:
    case STF_MARK:
    case STF_ATTRIBUTE:
        return ASCII_SCOPES;
    case STF_REPORT:
        return ASCII_ERRORS;
    case STF_RMA:
    case STF_RMA_SYNC:
        return ASCII_RMA;
    default:
        return ASCII_ALL;
    }
}

static void put_attribute(const struct dump *dump, const struct thread *thread,
                          const struct event *event)
{
    struct detail details[STF_MAX_KEYS + STF_MAX_VALUES];
    fields_details(dump->ascii->trace, thread, event, details);
    ascii_put_text(dump->ascii, details->name);
    if (details->type == STF_ATTRIBUTE_TEXT)
        ascii_put_text(dump->ascii, details->text);
    else if (details->type == STF_ATTRIBUTE_DOUBLE)
        fprintf(dump->out, " %.17g", fields_double(details->value));
    else
        fprintf(dump->out, details->type == STF_ATTRIBUTE_SIGNED ? " %" PRId64 : " %" PRIu64,
                details->value);
}

static void write_sample(const struct dump *dump, const struct thread *thread,
                         const struct event *event)
{
    int64_t value = event->values[0];
    fprintf(dump->out, "%" PRId64, event->time);
    put_cpu(dump, " SAMP CPU", thread);
    fputs_unlocked(" DEF", dump->out);
    ascii_put_id(dump->ascii, STF_COUNTER, event->keys->at[0]);
    if (dump->ascii->trace->counters.items[event->keys->at[0]].type == STF_COUNTER_DOUBLE)
        fprintf(dump->out, " FLOAT 8 %.17g\n", fields_double(value));
    else
        fprintf(dump->out, " %s 8 %" PRId64 "\n", value < 0 ? "INT" : "UINT", value);
}

static void write_extended(const struct dump *dump, const struct thread *thread,
                           const struct event *event)
{
    const char *name = event->kind == EVENT_GAP ? "GAP" : stf_kind_name(event->kind);
    if (!dump->ascii->extended || *name == '\0')
        return;
    fprintf(dump->out, "%" PRId64 " %s", event->time, name);
    put_cpu(dump, " CPU", thread);
    if (event->kind == STF_ATTRIBUTE)
        put_attribute(dump, thread, event);
    else if (event->kind != EVENT_GAP)
        ascii_put_fields(dump->ascii, event->kind, event->keys->at, event->values, NULL);
    if (event->shape != NULL && event->shape->traits & STF_TEXT)
        ascii_put_text(dump->ascii, stf_shape_text(event->shape));
    fputc_unlocked('\n', dump->out);
}

static void on_event(void *context, const struct cursor *cursor, const struct event *event)
{
    struct dump *dump = context;
    const struct thread *thread = cursor->thread;
    const struct item *item = event->item;
    uint32_t around = item != NULL ? item->function : FUNCTION_USER_CODE;
    uint32_t function = event->kind == STF_POLLS ? (uint32_t)event->keys->item.function : around;
    advance(dump, thread, event->time);
    if (!is_wanted(dump, topic_of(event->kind), thread->rank, function, event->time))
        return;
    switch (event->kind) {
    case STF_ENTER:
        write_exchange(dump, thread, event->time, " DOWNTO", function, item ? item->site : 0);
        break;
    case STF_LEAVE:
        write_exchange(dump, thread, event->time, " UPTO",
                       item && item->outer_call > 0
                           ? cursor->open.items[item->outer_call - 1].function
                           : FUNCTION_USER_CODE,
                       0);
        break;
    case STF_POLLS:
        write_exchange(dump, thread, event->time, " DOWNTO", function,
                       (uint32_t)event->keys->item.site);
        write_extended(dump, thread, event);
        add_polls(dump, (struct polling){thread, event->time + event->values[POLLS_BUSY], around});
        break;
    case STF_COUNT:
        write_sample(dump, thread, event);
        break;
    case STF_SEND:
    case STF_RECV:
    case STF_COLLECTIVE:
    case STF_COLLECTIVE_NUMBER:
    case STF_MOMENT:
        break;
    default:
        write_extended(dump, thread, event);
    }
}

bool ascii_write_events(const struct ascii *ascii, char **error)
{
    struct dump dump = {.ascii = ascii, .out = ascii->out};
    MUST_RESERVE(&dump.named_operations, ascii->trace->functions.count);
    two_pass_run(ascii->trace, "writing",
                 &(struct replay_visitor){&dump, on_event, on_started, on_finished, on_retired},
                 error);
    advance(&dump, NULL, INT64_MAX);
    free(dump.polls.items);
    free(dump.named_operations.items);
    return *error == NULL;
}
