/* The table of stacks, and their packed forms.
 *
 * A packed stack starts with a letter. After BY_LOCATION comes one checker_module_locate() value
 * for each frame, which a rank that runs the same program can look up by itself. After BY_TEXT come
 * the frame lines of a report. After BY_SCRIPT come, each ended by a zero, the language and then a
 * function, a file and a line for each frame; an empty file is that of the frame before. An empty
 * function ends them, and locations of native frames follow. */
#include "checker/engine/report/intern.h"

#include "checker/engine/job.h"
#include "checker/engine/other_jobs.h"
#include "checker/engine/report/body.h"
#include "checker/engine/report/modules.h"
#include "util/map.h"
#include "util/modules.h"
#include "util/script_lines.h"
#include "util/symbols.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define BY_LOCATION "L"
#define BY_TEXT "T"
#define BY_SCRIPT "S"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct vt_map by_returns, by_packed_form;
static struct vt_map descriptions; /* by stack */

static void describe_address(const void *address, struct checker_text *body)
{
    if (!address) {
        const char *unknown[CHECKER_LINE_FIELDS] = {[CHECKER_FRAME_MODULE] = "unknown library"};
        checker_body_add(body, CHECKER_LINE_FRAME, CHECKER_LINE_FIELDS, unknown);
        return;
    }
    struct vt_symbol symbol;
    char line[16] = "", offset[24] = "";
    vt_symbol_of_caller(address, true, &symbol);
    if (symbol.line > 0)
        snprintf(line, sizeof line, "%d", symbol.line);
    if (!vt_script_line_at(address))
        snprintf(offset, sizeof offset, "0x%zx", (size_t)symbol.offset);
    const char *fields[] = {[CHECKER_FRAME_FUNCTION] = symbol.function,
                            [CHECKER_FRAME_FILE] = symbol.line > 0 ? symbol.file : "",
                            [CHECKER_FRAME_LINE] = line,
                            [CHECKER_FRAME_MODULE] = symbol.module,
                            [CHECKER_FRAME_OFFSET] = offset};
    checker_body_add(body, CHECKER_LINE_FRAME, CHECKER_LINE_FIELDS, fields);
}

static struct checker_stack *new_stack(const void *const *returns, int depth, const char *packed,
                                       size_t size)
{
    size_t returns_size = (size_t)depth * sizeof *returns;
    struct checker_stack *stack = malloc(sizeof *stack + returns_size + size);
    if (!stack)
        return NULL;
    *stack = (struct checker_stack){.hash = vt_hash_bytes(0, packed, size),
                                    .packed = memcpy(&stack->returns[depth], packed, size),
                                    .packed_size = (uint16_t)size,
                                    .depth = (uint16_t)depth};
    for (int i = 0; i < depth; i++)
        stack->returns[i] = returns[i];
    return stack;
}

static void pack(const void *const *returns, int depth, struct checker_text *packed)
{
    bool as_text = checker_job.mixed_programs;
    checker_text_append(packed, as_text ? BY_TEXT : BY_LOCATION, 1);
    for (int i = 0; i < depth; i++) {
        size_t before = packed->size;
        uint64_t location = checker_module_locate(returns[i]);
        if (as_text)
            describe_address(returns[i], packed);
        else
            checker_text_append(packed, &location, sizeof location);
        if (packed->size > CHECKER_STACK_MAX_PACKED) {
            packed->size = before;
            return;
        }
    }
}

/* Every message carries a stack, so this is shorter than the text. */
static void pack_script(const void *const *returns, int depth, struct checker_text *packed)
{
    checker_text_printf(packed, BY_SCRIPT "%s%c", vt_script_line_at(returns[0])->language, '\0');
    const char *file = "";
    for (int i = 0; i < depth; i++) {
        const struct vt_script_line *line = vt_script_line_at(returns[i]);
        size_t before = packed->size;
        if (line) {
            checker_text_printf(packed, "%s%c%s%c%d%c", line->function, '\0',
                                strcmp(line->file, file) == 0 ? "" : line->file, '\0', line->line,
                                '\0');
            file = line->file;
        } else {
            uint64_t location = checker_module_locate(returns[i]);
            if (vt_script_line_at(returns[i - 1]))
                checker_text_append(packed, "", 1);
            checker_text_append(packed, &location, sizeof location);
        }
        if (packed->size > CHECKER_STACK_MAX_PACKED) {
            packed->size = before;
            return;
        }
    }
}

static const char *next_text(struct checker_reader *packed)
{
    const char *text = checker_reader_skip(packed, strnlen(packed->next, packed->left) + 1);
    if (!text)
        packed->left = 0;
    return text ? text : "";
}

static void describe_locations(struct checker_reader *packed, struct checker_text *body)
{
    for (uint64_t location = 0; checker_reader_copy(packed, &location, sizeof location);)
        describe_address(checker_module_address(location), body);
}

static void describe_script(struct checker_reader *packed, struct checker_text *body)
{
    const char *fields[CHECKER_LINE_FIELDS] = {[CHECKER_FRAME_MODULE] = next_text(packed)};
    while (*(fields[CHECKER_FRAME_FUNCTION] = next_text(packed))) {
        const char *file = next_text(packed);
        if (*file)
            fields[CHECKER_FRAME_FILE] = file;
        fields[CHECKER_FRAME_LINE] = next_text(packed);
        checker_body_add(body, CHECKER_LINE_FRAME, CHECKER_LINE_FIELDS, fields);
    }
    describe_locations(packed, body);
}

/* Enters `fresh` unless `key` has a stack by now, and returns the one that is in the table. */
static const struct checker_stack *enter(struct vt_map *table, uint64_t key,
                                         struct checker_stack *fresh)
{
    pthread_mutex_lock(&lock);
    struct checker_stack *stack = vt_map_get(table, key);
    if (!stack && fresh && vt_map_put(table, key, fresh))
        stack = fresh;
    pthread_mutex_unlock(&lock);
    if (stack != fresh)
        free(fresh);
    return stack;
}

/* A stack keeps its names, through stand-ins. Its addresses will be another stack's. */
static void forget(const struct vt_unloaded *unloaded)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < by_returns.capacity; i++) {
        struct checker_stack *stack = by_returns.entries[i].pointer;
        for (int j = 0; stack && j < stack->depth; j++) {
            if (vt_unloaded_held(unloaded, stack->returns[j]))
                stack->returns[j] = (const char *)stack->returns[j] + unloaded->to_stand_in;
        }
    }
    pthread_mutex_unlock(&lock);
}

/* Whether a stack that was entered under these addresses still has them. */
static bool has_returns(const struct checker_stack *stack, const void *const *returns, int depth)
{
    return memcmp(stack->returns, returns, (size_t)depth * sizeof *returns) == 0;
}

const struct checker_stack *checker_stack_intern(const void *const *returns, int depth)
{
    uint64_t key = vt_hash_bytes(0, returns, (size_t)depth * sizeof *returns);
    const struct checker_stack *stack = enter(&by_returns, key, NULL);
    while (stack && !has_returns(stack, returns, depth))
        stack = enter(&by_returns, ++key, NULL);
    if (stack || depth == 0)
        return stack;
    vt_modules_on_unload(forget);
    struct checker_text packed = {0};
    (vt_script_line_at(returns[0]) ? pack_script : pack)(returns, depth, &packed);
    if (!packed.failed)
        stack = enter(&by_returns, key, new_stack(returns, depth, packed.data, packed.size));
    checker_text_free(&packed);
    return stack;
}

const struct checker_stack *checker_stack_unpack(const void *bytes, size_t size)
{
    if (size == 0 || size > CHECKER_STACK_MAX_PACKED)
        return NULL;
    return enter(&by_packed_form, vt_hash_bytes(0, bytes, size), new_stack(NULL, 0, bytes, size));
}

static void describe(const struct checker_stack *stack, struct checker_text *body)
{
    struct checker_reader packed = {stack->packed, stack->packed_size};
    char form = *checker_reader_skip(&packed, 1);
    if (stack->depth > 0) {
        for (int i = 0; i < stack->depth; i++)
            describe_address(stack->returns[i], body);
    } else if (form == *BY_SCRIPT) {
        describe_script(&packed, body);
    } else if (form == *BY_TEXT) {
        checker_text_append(body, packed.next, packed.left);
    } else {
        describe_locations(&packed, body);
    }
}

/* Looking up symbols may take the loader's lock, so ours is not held meanwhile. */
void checker_stack_describe(const struct checker_stack *stack, struct checker_text *body)
{
    if (!stack)
        return;
    pthread_mutex_lock(&lock);
    const char *known = vt_map_get(&descriptions, (uintptr_t)stack);
    pthread_mutex_unlock(&lock);
    struct checker_text fresh = {0};
    if (!known)
        describe(stack, &fresh);
    checker_text_printf(body, "%s", known ? known : checker_text_string(&fresh));
    pthread_mutex_lock(&lock);
    if (!fresh.data || vt_map_get(&descriptions, (uintptr_t)stack) ||
        !vt_map_put(&descriptions, (uintptr_t)stack, fresh.data))
        checker_text_free(&fresh);
    pthread_mutex_unlock(&lock);
}

const struct checker_stack *checker_stack_for_other_jobs(const struct checker_stack *stack)
{
    if (!stack || checker_other_jobs.count == 0)
        return stack;
    struct checker_text text = {0};
    checker_text_append(&text, BY_TEXT, 1);
    checker_stack_describe(stack, &text);
    const char *end =
        text.failed
            ? NULL
            : memrchr(text.data, '\n',
                      text.size < CHECKER_STACK_MAX_PACKED ? text.size : CHECKER_STACK_MAX_PACKED);
    stack = end ? checker_stack_unpack(text.data, (size_t)(end + 1 - text.data)) : NULL;
    checker_text_free(&text);
    return stack;
}
