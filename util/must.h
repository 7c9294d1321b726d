/* Allocation that ends the process when memory runs out. It is for the tools that read traces,
 * never for code inside a user's job. */
#ifndef VT_UTIL_MUST_H
#define VT_UTIL_MUST_H

#include "util/array.h"
#include "util/compiler.h"
#include "util/map.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

static inline void must(bool allocated)
{
    if (VT_LIKELY(allocated))
        return;
    fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
    _Exit(EXIT_FAILURE);
}

/* Zeroed memory. */
static inline void *must_allocate(size_t count, size_t size)
{
    void *memory = calloc(count > 0 ? count : 1, size);
    must(memory != NULL);
    return memory;
}

static inline VT_PRINTF(1, 0) char *must_vformat(const char *format, va_list arguments)
{
    char *text = NULL;
    must(vasprintf(&text, format, arguments) >= 0);
    return text;
}

/* A new string, for the caller to free. */
static inline VT_PRINTF(1, 2) char *must_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = must_vformat(format, arguments);
    va_end(arguments);
    return text;
}

/* A string that is built by printing to `out`. It must stay in place until it is ended. */
struct must_text {
    FILE *out;
    char *text;
    size_t size;
};

static inline void must_text_begin(struct must_text *text)
{
    text->out = open_memstream(&text->text, &text->size);
    must(text->out != NULL);
}

/* Returns the string, for the caller to free. */
static inline char *must_text_end(struct must_text *text)
{
    must(fclose(text->out) == 0);
    return text->text;
}

#define MUST_PUSH(array, ...) must(VT_ARRAY_PUSH(array, __VA_ARGS__))
#define MUST_RESERVE(array, wanted) must(VT_ARRAY_RESERVE(array, wanted))

/* Sorts a VT_ARRAY, which may be empty. */
#define SORT_ARRAY(array, compare)                                                               \
    ((array)->count > 1                                                                          \
         ? qsort((array)->items, (array)->count, sizeof(__typeof__(*(array)->items)), (compare)) \
         : (void)0)

/* -1, 0 or 1. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline int first_difference(const int *orders, size_t count)
{
    size_t i = 0;
    while (orders[i] == 0 && i + 1 < count)
        i++;
    return orders[i];
}

/* The first of several COMPARE() results that is not 0. */
#define FIRST_DIFFERENCE(...) \
    first_difference((const int[]){__VA_ARGS__}, sizeof((const int[]){__VA_ARGS__}) / sizeof(int))

/* The one copy of `text` that `strings` holds. */
static inline const char *must_intern(struct vt_map *strings, const char *text)
{
    uint64_t key = vt_hash_text(0, text);
    for (const char *found; (found = vt_map_get(strings, key)) != NULL; key++) {
        if (strcmp(found, text) == 0)
            return found;
    }
    char *copy = must_format("%s", text);
    must(vt_map_put(strings, key, copy));
    return copy;
}

/* Frees every value of a map, and the map. */
static inline void must_free_values(struct vt_map *map)
{
    for (size_t i = 0; i < map->capacity; i++)
        free(map->entries[i].pointer);
    vt_map_clear(map);
}

/* The position that `index` holds for `key`. A new key gets `next`. */
static inline size_t must_index(struct vt_map *index, uint64_t key, size_t next)
{
    uint64_t found = vt_map_get_number(index, key);
    if (VT_LIKELY(found != 0))
        return found - 1;
    must(vt_map_put_number(index, key, next + 1));
    return next;
}

/* The item of a VT_ARRAY that `index` holds for `key`. A new key appends the last argument.
 * The pointer is valid until the array grows. */
#define MUST_FIND(array, index, key, ...)                         \
    __extension__({                                               \
        size_t found_at = must_index(index, key, (array)->count); \
        if (found_at == (array)->count)                           \
            MUST_PUSH(array, __VA_ARGS__);                        \
        &(array)->items[found_at];                                \
    })

#endif
