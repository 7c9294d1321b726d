#include "analyzer/import/json.h"

#include "util/failure.h"

#include <yajl/yajl_parse.h>

enum {
    DEEPEST = 256,
    LONGEST_VALUE = 16 << 20,
    PIECE_SIZE = 1 << 20 /* yajl scans an unfinished value anew with each piece */
};

typedef VT_ARRAY(char) buffer;

struct walk {
    const struct json_visitor *visitor;
    buffer path, text;
    VT_ARRAY(size_t) lengths; /* of the path of each open object and array */
    size_t unfinished;        /* bytes read since the last value or object, roughly */
    char *error;
};

/* Puts `text` at `position`, as the end of the string. */
static void put(buffer *string, size_t position, const void *text, size_t length)
{
    MUST_RESERVE(string, position + length + 1);
    memcpy(string->items + position, text, length);
    string->count = position + length;
    string->items[string->count] = '\0';
}

static int on_number(void *context, const char *text, size_t length)
{
    struct walk *walk = context;
    walk->unfinished = 0;
    put(&walk->text, 0, text, length);
    return walk->visitor->value(walk->visitor->context, walk->path.items, walk->text.items,
                                &walk->error);
}

static int on_string(void *context, const unsigned char *text, size_t length)
{
    return on_number(context, (const char *)text, length);
}

static int on_null(void *context)
{
    return on_number(context, "", 0);
}

static int on_boolean(void *context, int value)
{
    return on_number(context, value ? "1" : "0", 1);
}

static int on_object(void *context)
{
    struct walk *walk = context;
    walk->unfinished = 0;
    MUST_PUSH(&walk->lengths, walk->path.count);
    return walk->lengths.count <= DEEPEST ||
           vt_fail(&walk->error, "values are nested more than %d deep", DEEPEST);
}

static int on_key(void *context, const unsigned char *key, size_t length)
{
    struct walk *walk = context;
    size_t outer = walk->lengths.items[walk->lengths.count - 1];
    put(&walk->path, outer, ".", outer > 0);
    put(&walk->path, walk->path.count, key, length);
    return true;
}

static int on_array(void *context)
{
    struct walk *walk = context;
    int sound = on_object(context);
    put(&walk->path, walk->path.count, "[]", 2);
    return sound;
}

static int on_array_end(void *context)
{
    struct walk *walk = context;
    put(&walk->path, walk->lengths.items[--walk->lengths.count], "", 0);
    return true;
}

static int on_object_end(void *context)
{
    struct walk *walk = context;
    on_array_end(context);
    return walk->visitor->object_ends(walk->visitor->context, walk->path.items, &walk->error);
}

static void describe_failure(struct walk *walk, yajl_handle parser, const char *name, size_t byte,
                             char **error)
{
    if (walk->error != NULL)
        vt_fail(error, "%s, near byte %zu: %s", name, byte, walk->error);
    char *cause = (char *)yajl_get_error(parser, 0, NULL, 0);
    vt_fail(error, "%s is not valid JSON, near byte %zu: %.*s", name, byte,
            (int)strcspn(cause, "\n"), cause);
    yajl_free_error(parser, (unsigned char *)cause);
}

bool json_walk(FILE *in, const char *name, const struct json_visitor *visitor, char **error)
{
    static const yajl_callbacks callbacks = {.yajl_null = on_null,
                                             .yajl_boolean = on_boolean,
                                             .yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_object,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_object_end,
                                             .yajl_start_array = on_array,
                                             .yajl_end_array = on_array_end};
    struct walk walk = {.visitor = visitor};
    put(&walk.path, 0, "", 0);
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &walk);
    must(parser != NULL);
    yajl_config(parser, yajl_dont_validate_strings, 1); /* paths need not be UTF-8 */
    unsigned char *bytes = must_allocate(PIECE_SIZE, 1);
    size_t before = 0;
    for (size_t size; *error == NULL && (size = fread(bytes, 1, PIECE_SIZE, in)) > 0;
         before += size) {
        if ((walk.unfinished += size) > LONGEST_VALUE + 2 * PIECE_SIZE)
            vt_fail(error, "%s, near byte %zu: a value is longer than %d MB", name, before,
                    LONGEST_VALUE >> 20);
        else if (yajl_parse(parser, bytes, size) != yajl_status_ok)
            describe_failure(&walk, parser, name, before + yajl_get_bytes_consumed(parser), error);
    }
    if (ferror(in))
        vt_fail(error, "cannot read %s: %s", name, strerror(errno));
    if (*error == NULL && yajl_complete_parse(parser) != yajl_status_ok)
        vt_fail(error, "%s ends in the middle of its JSON; was it cut short?", name);
    yajl_free(parser);
    free(bytes);
    free(walk.error);
    free(walk.path.items);
    free(walk.text.items);
    free(walk.lengths.items);
    return *error == NULL;
}
