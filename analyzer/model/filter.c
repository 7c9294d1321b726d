#include "analyzer/model/filter.h"

#include "util/must.h"

#include <ctype.h>
#include <strings.h>

enum {
    DEEPEST_EXPRESSION = 100,
    FUNC = 1 << FILTER_FUNCTIONS,
    P2P = 1 << FILTER_MESSAGES,
    COLL = 1 << FILTER_COLLECTIVES
};

static const char *const class_names[] = {"funcfilter", "p2pfilter", "collfilter"};

static const struct predicate {
    const char *name;
    unsigned classes;
    enum filter_field field;
    enum {
        ALONE,
        OR_PEER, /* the list may name the peer instead */
        AND_PEER /* a second list names the peer */
    } form;
} predicates[] = {
    {"start", FUNC | P2P | COLL, FILTER_START, ALONE},
    {"end", P2P | COLL, FILTER_END, ALONE},
    {"duration", P2P | COLL, FILTER_DURATION, ALONE},
    {"tg", FUNC | COLL, FILTER_RANK, ALONE},
    {"tg", P2P, FILTER_RANK, OR_PEER},
    {"fg", FUNC, FILTER_FUNCTION, ALONE},
    {"sender", P2P, FILTER_RANK, ALONE},
    {"receiver", P2P, FILTER_PEER, ALONE},
    {"sr", P2P, FILTER_RANK, AND_PEER},
    {"tag", P2P, FILTER_TAG, ALONE},
    {"volume", P2P, FILTER_SENT, ALONE},
    {"send_fg", P2P, FILTER_FUNCTION, ALONE},
    {"recv_fg", P2P, FILTER_RECEIVING_FUNCTION, ALONE},
    {"comm", P2P | COLL, FILTER_COMM, ALONE},
    {"type", COLL, FILTER_FUNCTION, ALONE},
    {"root", COLL, FILTER_PEER, ALONE},
    {"sent", COLL, FILTER_SENT, ALONE},
    {"received", COLL, FILTER_RECEIVED, ALONE},
};

/* ALL_OF and ANY_OF have a list of operands, NOT has one, and the tests have none. */
struct node {
    enum {
        ALL_OF,
        ANY_OF,
        NOT,
        IN_RANGE,
        IS_NAMED
    } type;
    struct node *operands, *next;
    enum filter_field field;
    int64_t low, high, step;
    char *name;
};

struct filter {
    struct node roots[FILTER_CLASSES];
    VT_ARRAY(struct node *) nodes;
};

struct parser {
    struct filter *filter;
    const char *text, *at;
    enum filter_class which;
    int depth;
    struct filter_error *error;
    bool failed;
};

/* After the first failure the rest of the text counts as empty, so parsing just runs out. */
static VT_PRINTF(2, 3) void fail(struct parser *parser, const char *format, ...)
{
    if (!parser->failed) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(parser->error->message, sizeof parser->error->message, format, arguments);
        va_end(arguments);
        parser->error->column = (size_t)(parser->at - parser->text) + 1;
    }
    parser->failed = true;
    parser->at = "";
}

static char peek(struct parser *parser)
{
    parser->at += strspn(parser->at, " \t\r\n");
    return *parser->at;
}

static bool accept(struct parser *parser, const char *token)
{
    peek(parser);
    bool found = strncmp(parser->at, token, strlen(token)) == 0;
    parser->at += found ? strlen(token) : 0;
    return found;
}

static void expect(struct parser *parser, const char *token)
{
    if (!accept(parser, token))
        fail(parser, "expected '%s'", token);
}

static size_t word_length(struct parser *parser)
{
    size_t length = 0;
    if (!isdigit((unsigned char)peek(parser))) {
        while (isalnum((unsigned char)parser->at[length]) || parser->at[length] == '_')
            length++;
    }
    return length;
}

static bool accept_keyword(struct parser *parser, const char *keyword)
{
    size_t length = word_length(parser);
    bool found = length == strlen(keyword) && strncasecmp(parser->at, keyword, length) == 0;
    parser->at += found ? length : 0;
    return found;
}

static struct node *add_operand(struct parser *parser, struct node *parent, struct node model)
{
    struct node *node = must_allocate(1, sizeof *node);
    MUST_PUSH(&parser->filter->nodes, node);
    *node = model;
    node->next = parent->operands;
    parent->operands = node;
    return node;
}

static int64_t parse_number(struct parser *parser)
{
    char *end = NULL;
    peek(parser);
    errno = 0;
    int64_t number = strtoll(parser->at, &end, 10);
    if (end == parser->at || errno != 0)
        fail(parser, errno == ERANGE ? "this number is too large" : "expected a whole number");
    else
        parser->at = end;
    return number;
}

static void parse_range(struct parser *parser, struct node *node)
{
    node->type = IN_RANGE;
    node->low = node->high = parse_number(parser);
    node->step = 1;
    if (!accept(parser, ":"))
        return;
    node->high = strchr(":,;)", peek(parser)) ? INT64_MAX : parse_number(parser);
    if (!accept(parser, ":"))
        return;
    if (peek(parser) < '1' || peek(parser) > '9')
        fail(parser, "expected a step above 0");
    node->step = parse_number(parser);
}

static void parse_name(struct parser *parser, struct node *node)
{
    bool quoted = peek(parser) == '"';
    size_t length = quoted ? strcspn(parser->at + 1, "\"") : word_length(parser);
    node->type = IS_NAMED;
    node->name = must_format("%.*s", (int)length, parser->at + quoted);
    if (quoted && parser->at[length + 1] != '"')
        fail(parser, "this quote is never closed");
    else if (!quoted && length == 0)
        fail(parser, "expected a name");
    else
        parser->at += length + (quoted ? 2 : 0);
}

static void parse_list(struct parser *parser, struct node *parent, enum filter_field field)
{
    struct node *list = add_operand(parser, parent, (struct node){.type = ANY_OF});
    bool only_names = field == FILTER_FUNCTION || field == FILTER_RECEIVING_FUNCTION;
    do {
        struct node *node = add_operand(parser, list, (struct node){.field = field});
        if (only_names ||
            (field >= FILTER_RANK && (peek(parser) == '"' || word_length(parser) > 0)))
            parse_name(parser, node);
        else
            parse_range(parser, node);
    } while (accept(parser, ","));
}

static void parse_predicate(struct parser *parser, struct node *parent)
{
    char known[160] = "";
    for (size_t i = 0; i < VT_COUNT_OF(predicates); i++) {
        const struct predicate *predicate = &predicates[i];
        if (!(predicate->classes >> parser->which & 1))
            continue;
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", used ? ", " : "", predicate->name);
        if (!accept_keyword(parser, predicate->name))
            continue;
        struct node *node = add_operand(
            parser, parent, (struct node){.type = predicate->form == OR_PEER ? ANY_OF : ALL_OF});
        expect(parser, "(");
        const char *list = parser->at;
        parse_list(parser, node, predicate->field);
        if (predicate->form == AND_PEER)
            expect(parser, ";");
        else if (predicate->form == OR_PEER && !parser->failed)
            parser->at = list;
        if (predicate->form != ALONE)
            parse_list(parser, node, FILTER_PEER);
        expect(parser, ")");
        return;
    }
    fail(parser, "expected one of %s", known);
}

static void parse_expression(struct parser *parser, struct node *parent);

static void parse_factor(struct parser *parser, struct node *parent)
{
    if (++parser->depth > DEEPEST_EXPRESSION) {
        fail(parser, "the expression nests deeper than %d", DEEPEST_EXPRESSION);
    } else if (accept(parser, "!")) {
        parse_factor(parser, add_operand(parser, parent, (struct node){.type = NOT}));
    } else if (accept(parser, "(")) {
        parse_expression(parser, parent);
        expect(parser, ")");
    } else if (accept_keyword(parser, "ALL")) {
        add_operand(parser, parent, (struct node){.type = ALL_OF});
    } else if (accept_keyword(parser, "NONE")) {
        add_operand(parser, parent, (struct node){.type = ANY_OF});
    } else {
        parse_predicate(parser, parent);
    }
    parser->depth--;
}

static void parse_expression(struct parser *parser, struct node *parent)
{
    struct node *any = add_operand(parser, parent, (struct node){.type = ANY_OF});
    do {
        struct node *all = add_operand(parser, any, (struct node){.type = ALL_OF});
        do
            parse_factor(parser, all);
        while (accept(parser, "&&"));
    } while (accept(parser, "||"));
}

static void parse_part(struct parser *parser)
{
    for (parser->which = 0; parser->which < FILTER_CLASSES; parser->which++) {
        if (accept_keyword(parser, class_names[parser->which])) {
            expect(parser, "(");
            parse_expression(parser, &parser->filter->roots[parser->which]);
            expect(parser, ")");
            return;
        }
    }
    fail(parser, "expected funcfilter, p2pfilter or collfilter");
}

struct filter *filter_parse(const char *text, struct filter_error *error)
{
    struct filter *filter = must_allocate(1, sizeof *filter);
    struct parser parser = {.filter = filter, .text = text, .at = text, .error = error};
    do
        parse_part(&parser);
    while (accept(&parser, "#"));
    if (peek(&parser) != '\0')
        fail(&parser, "expected '#' or the end");
    if (!parser.failed)
        return filter;
    filter_free(filter);
    return NULL;
}

void filter_free(struct filter *filter)
{
    if (filter == NULL)
        return;
    for (size_t i = 0; i < filter->nodes.count; i++) {
        free(filter->nodes.items[i]->name);
        free(filter->nodes.items[i]);
    }
    free(filter->nodes.items);
    free(filter);
}

static bool is_named(const struct trace *trace, enum filter_field field, int64_t value,
                     const char *name)
{
    static const char process[] = "Process ";
    if (field == FILTER_COMM)
        return strcmp(name, trace->comms.items[value].name) == 0;
    if (field == FILTER_RANK || field == FILTER_PEER)
        return value >= 0 && (strcmp(name, "All_Processes") == 0 ||
                              strcmp(name, trace->processes.items[value].host) == 0 ||
                              (strncmp(name, process, strlen(process)) == 0 &&
                               strtoll(name + strlen(process), NULL, 10) == value));
    const struct function *function = &trace->functions.items[value];
    return strcmp(name, function->name) == 0 || strcmp(name, function->class_name) == 0 ||
           strcmp(name, "All_Functions") == 0;
}

char *filter_find_unknown_name(const struct filter *filter, const struct trace *trace)
{
    for (size_t i = 0; filter != NULL && i < filter->nodes.count; i++) {
        const struct node *node = filter->nodes.items[i];
        if (node->type != IS_NAMED)
            continue;
        size_t count = trace->functions.count;
        const char *what = "function or class";
        if (node->field == FILTER_COMM) {
            count = trace->comms.count;
            what = "communicator";
        } else if (node->field == FILTER_RANK || node->field == FILTER_PEER) {
            count = trace->processes.count;
            what = "process or host";
        }
        size_t value = 0;
        while (value < count && !is_named(trace, node->field, (int64_t)value, node->name))
            value++;
        if (value == count)
            return must_format("names '%s', which is no %s of the trace", node->name, what);
    }
    return NULL;
}

static bool holds(const struct node *node, const struct trace *trace, const int64_t *fields)
{
    int64_t value = fields[node->field];
    if (node->type == IN_RANGE)
        return value >= node->low && value <= node->high &&
               ((uint64_t)value - (uint64_t)node->low) % (uint64_t)node->step == 0;
    if (node->type == IS_NAMED)
        return is_named(trace, node->field, value, node->name);
    bool decisive = node->type != ALL_OF;
    for (const struct node *operand = node->operands; operand != NULL; operand = operand->next) {
        if (holds(operand, trace, fields) == decisive)
            return node->type == ANY_OF;
    }
    return node->type != ANY_OF;
}

bool filter_restricts(const struct filter *filter, enum filter_class which)
{
    return filter != NULL && filter->roots[which].operands != NULL;
}

bool filter_passes(const struct filter *filter, enum filter_class which, const struct trace *trace,
                   const int64_t fields[FILTER_FIELDS])
{
    return holds(&filter->roots[which], trace, fields);
}
