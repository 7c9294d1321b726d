#include "collector/sources/cupti/buffers.h"

#include "util/map.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    BUFFER_SIZE = 1024 /* four times the largest record */
};

/* Not vt_lock(), which a launch would have to wait for while a block is written. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct vt_map numbers; /* from 1, by address */
static _Atomic uint64_t last_number;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

void cupti_buffers_start(void)
{
    pthread_atfork(lock, unlock, unlock);
}

void cupti_buffer_lend(uint8_t **buffer, size_t *size, size_t *most_records)
{
    int saved_errno = errno;
    *buffer = calloc(1, BUFFER_SIZE);
    lock();
    if (*buffer != NULL && !vt_map_put_number(&numbers, (uintptr_t)*buffer, ++last_number)) {
        free(*buffer);
        *buffer = NULL;
    }
    unlock();
    *size = *buffer ? BUFFER_SIZE : 0;
    *most_records = 1;
    errno = saved_errno;
}

/* One that is not ours is from a tool that had CUPTI's buffers without subscribing. */
void cupti_buffer_take_back(uint8_t *buffer)
{
    lock();
    bool is_ours = vt_map_remove(&numbers, (uintptr_t)buffer) != NULL;
    unlock();
    if (is_ours)
        free(buffer);
}

uint64_t cupti_buffer_number(const uint8_t *buffer)
{
    lock();
    uint64_t number = vt_map_get_number(&numbers, (uintptr_t)buffer);
    unlock();
    return number;
}

uint64_t cupti_buffers_lent(void)
{
    return last_number;
}

void cupti_buffers_visit(uint64_t lent, void (*visit)(const void *record, uint64_t number))
{
    lock();
    for (size_t i = 0; numbers.count > 0 && i < numbers.capacity; i++) {
        const struct vt_map_entry *entry = &numbers.entries[i];
        if (entry->number != 0 && entry->number <= lent)
            visit((const void *)(uintptr_t)entry->key, entry->number);
    }
    unlock();
}
