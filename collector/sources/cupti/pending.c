#include "collector/sources/cupti/pending.h"

#include "collector/core/streams/definitions.h"
#include "collector/core/streams/lock.h"
#include "util/array.h"

struct state {
    uint32_t function; /* of the oldest work */
    int64_t count;
};

struct queue {
    uint32_t device, stream;
    struct state written, found;
    uint64_t order;
};

static VT_ARRAY(struct queue) queues; /* those with unfinished work; under vt_lock() */

static struct queue *queue_of(const struct gpu_work *work)
{
    for (size_t i = 0; i < queues.count; i++) {
        if (queues.items[i].stream == work->stream && queues.items[i].device == work->device)
            return &queues.items[i];
    }
    if (!VT_ARRAY_PUSH(&queues, (struct queue){work->device, .stream = work->stream}))
        return NULL;
    return &queues.items[queues.count - 1];
}

void pending_add(const struct gpu_work *work, uint64_t order)
{
    vt_lock();
    struct queue *queue = queue_of(work);
    if (queue != NULL && (queue->found.count++ == 0 || order < queue->order)) {
        queue->found.function = work->function;
        queue->order = order;
    }
    vt_unlock();
}

void pending_write(bool is_given_up)
{
    vt_lock();
    size_t kept = 0;
    for (size_t i = 0; i < queues.count; i++) {
        struct queue queue = queues.items[i];
        if (queue.found.count != queue.written.count ||
            queue.found.function != queue.written.function)
            VT_DEFINE(STF_GPU_PENDING, NULL, queue.device, queue.stream, queue.found.function,
                      queue.found.count);
        if (queue.found.count > 0 && !is_given_up)
            queues.items[kept++] =
                (struct queue){queue.device, queue.stream, .written = queue.found};
    }
    queues.count = kept;
    vt_unlock();
}
