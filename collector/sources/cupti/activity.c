#include "collector/sources/cupti/activity.h"

#include "collector/core/events/control.h"
#include "collector/core/streams/definitions.h"
#include "collector/core/streams/id_cache.h"
#include "collector/sources/cupti/buffers.h"
#include "collector/sources/cupti/calls.h"
#include "collector/sources/cupti/library.h"
#include "collector/sources/cupti/pending.h"
#include "collector/sources/cupti/timeline.h"
#include "config/config.h"
#include "util/hash.h"
#include "util/symbols.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

static atomic_bool is_forcing; /* CUPTI hands over the records of unfinished work too */
static atomic_size_t untimed;

/* 0 if the filters hide it. The lowest bit of what is remembered says so. */
static uint32_t function_of(enum stf_gpu_work kind, const char *name)
{
    static const char *const classes[] = {STF_GPU_CLASSES};
    static struct vt_id_cache functions;
    uint64_t hash = vt_hash_text(kind, name);
    uint32_t known = vt_id_cache_get(&functions, hash);
    if (known == 0) {
        char *plain = vt_config()->demangle ? vt_demangle(name) : NULL;
        uint32_t function = vt_define_function(classes[kind], NULL, plain ? plain : name);
        free(plain);
        known = vt_id_cache_put(&functions, hash, function << 1 | vt_trace_shows(function));
    }
    return known & 1 ? known >> 1 : 0;
}

static const char *name_of_copy(uint8_t direction)
{
    switch (direction) {
    case CUPTI_HOST_TO_DEVICE:
    case CUPTI_HOST_TO_ARRAY:
        return "copy host to device";
    case CUPTI_DEVICE_TO_HOST:
    case CUPTI_ARRAY_TO_HOST:
        return "copy device to host";
    case CUPTI_DEVICE_TO_DEVICE:
    case CUPTI_DEVICE_TO_ARRAY:
    case CUPTI_ARRAY_TO_DEVICE:
    case CUPTI_ARRAY_TO_ARRAY:
        return "copy on device";
    case CUPTI_HOST_TO_HOST:
        return "copy on host";
    case CUPTI_PEER_TO_PEER:
        return "copy between devices";
    default:
        return "copy";
    }
}

static struct gpu_work read_kernel(const struct cupti_kernel *kernel)
{
    return (struct gpu_work){kernel->start,
                             kernel->end,
                             function_of(STF_GPU_KERNEL, kernel->name ? kernel->name : "(unnamed)"),
                             STF_GPU_KERNEL,
                             kernel->device,
                             kernel->context,
                             kernel->stream,
                             kernel->correlation,
                             .blocks = (int64_t)kernel->grid[0] * kernel->grid[1] * kernel->grid[2],
                             .threads =
                                 (int64_t)kernel->block[0] * kernel->block[1] * kernel->block[2]};
}

static struct gpu_work read_transfer(const struct cupti_transfer *transfer)
{
    enum stf_gpu_work kind = transfer->kind == CUPTI_MEMSET ? STF_GPU_MEMSET : STF_GPU_COPY;
    uint32_t launch = transfer->kind == CUPTI_PEER_COPY
                          ? ((const struct cupti_peer_copy *)transfer)->correlation
                          : transfer->correlation;
    return (struct gpu_work){
        transfer->start,
        transfer->end,
        function_of(kind, kind == STF_GPU_MEMSET ? "memset" : name_of_copy(transfer->direction)),
        kind,
        transfer->device,
        transfer->context,
        transfer->stream,
        launch,
        .bytes = (int64_t)transfer->bytes};
}

/* False for a record that is not of work, or of work that is to be left out. */
static bool read_work(const void *record, struct gpu_work *work)
{
    uint32_t kind = *(const uint32_t *)record;
    if (kind != CUPTI_KERNEL && kind != CUPTI_COPY && kind != CUPTI_PEER_COPY &&
        kind != CUPTI_MEMSET)
        return false;
    *work = kind == CUPTI_KERNEL ? read_kernel(record) : read_transfer(record);
    return work->function != 0 && !cupti_launch_is_hidden(work->launch);
}

static bool is_readable(const char *text)
{
    static const char *last_readable;
    char first = 0;
    if (text != last_readable && process_vm_readv(getpid(), &(struct iovec){&first, 1}, 1,
                                                  &(struct iovec){(char *)text, 1}, 1, 0) == 1)
        last_readable = text;
    return text == last_readable;
}

/* CUPTI promises nothing about a record that it still has, so the name may point anywhere. */
static void note_unfinished(const void *record, uint64_t number)
{
    struct cupti_kernel copy;
    memcpy(&copy, record, sizeof copy);
    if (copy.kind == CUPTI_KERNEL && !is_readable(copy.name))
        copy.name = NULL;
    struct gpu_work work;
    if (read_work(copy.kind == CUPTI_KERNEL ? &copy : record, &work) && work.end == 0)
        pending_add(&work, number);
}

static void take_record(const void *record, uint64_t number)
{
    struct gpu_work work;
    if (!read_work(record, &work))
        return;
    if (work.start != 0 && work.end != 0) {
        timeline_add(&work);
        return;
    }
    untimed++;
    if (is_forcing)
        pending_add(&work, number);
}

static void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)context;
    (void)stream;
    (void)size;
    int saved_errno = errno;
    uint64_t number = is_forcing ? cupti_buffer_number(buffer) : 0;
    void *record = NULL;
    int result = used > 0 ? CUPTI_OK : CUPTI_NO_MORE_RECORDS;
    size_t taken = 0;
    for (; result == CUPTI_OK &&
           (result = cupti.ActivityGetNextRecord(buffer, used, &record)) == CUPTI_OK;
         taken++)
        take_record(record, number);
    if (result != CUPTI_NO_MORE_RECORDS && taken == 0) /* it refuses one that is incomplete */
        take_record(buffer, number);
    cupti_buffer_take_back(buffer);
    errno = saved_errno;
}

int cupti_activity_enable(void)
{
    static const uint32_t kinds[] = {CUPTI_KERNEL, CUPTI_COPY, CUPTI_MEMSET, CUPTI_PEER_COPY};
    timeline_start();
    int result = cupti.ActivityRegisterCallbacks(cupti_buffer_lend, take_buffer);
    for (size_t i = 0; i < VT_COUNT_OF(kinds) && result == CUPTI_OK; i++)
        result = cupti.ActivityEnable(kinds[i]);
    return result;
}

/* Work counts as unfinished once it has outlasted a flush. Work that ends during this one waits for
 * the next, since earlier work of its stream may have been missed. */
void cupti_activity_flush(bool is_ending)
{
    static uint64_t lent_before;
    uint64_t lent = cupti_buffers_lent();
    uint64_t now = 0;
    cupti.GetTimestamp(&now);
    cupti.ActivityFlushAll(0);
    if (is_ending) {
        is_forcing = true;
        cupti.ActivityFlushAll(CUPTI_FLUSH_ALL);
        is_forcing = false;
    }
    timeline_write(is_ending ? UINT64_MAX : now);
    cupti_buffers_visit(is_ending ? lent : lent_before, note_unfinished);
    lent_before = lent;
    pending_write(is_ending);

    size_t dropped = 0;
    if (cupti.ActivityGetNumDroppedRecords(NULL, 0, &dropped) == CUPTI_OK)
        timeline_note_loss(dropped, "CUPTI ran out of buffer space");
    timeline_note_loss(atomic_exchange(&untimed, 0), "they had not finished, or were not timed");
}
