/* Growing arrays. */
#ifndef VT_UTIL_ARRAY_H
#define VT_UTIL_ARRAY_H

#include <stdbool.h>
#include <stddef.h>

/* An array of `type`. All zeros is the empty array; release it with free(array.items). */
#define VT_ARRAY(type)   \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

/* Makes room for `wanted` items; new room is zeroed. False, with nothing changed, without memory.
 */
#define VT_ARRAY_RESERVE(array, wanted)                                                            \
    ((wanted) <= (array)->capacity || vt_array_grow(&(array)->items, &(array)->capacity, (wanted), \
                                                    sizeof(__typeof__(*(array)->items))))

/* Appends the second argument, which may read the old count. False without memory. */
#define VT_ARRAY_PUSH(array, ...)                   \
    (VT_ARRAY_RESERVE(array, (array)->count + 1) && \
     ((array)->items[(array)->count] = (__VA_ARGS__), (array)->count++, true))

/* `items` is the address of the array's pointer. */
bool vt_array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

#endif
