#include "util/array.h"

#include <stdlib.h>
#include <string.h>

bool vt_array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t grown = *capacity < 4 ? 8 : *capacity * 2;
    if (grown < wanted)
        grown = wanted;
    char *memory;
    memcpy(&memory, items, sizeof memory);
    memory = reallocarray(memory, grown, item_size);
    if (memory == NULL)
        return false;
    memset(memory + *capacity * item_size, 0, (grown - *capacity) * item_size);
    memcpy(items, &memory, sizeof memory);
    *capacity = grown;
    return true;
}
