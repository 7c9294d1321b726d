/* Stands in for libcupti. It insists on the order of calls that NVIDIA documents, and hands over
 * the records in small buffers, newest first. STAND_IN_VERSION and STAND_IN_REFUSAL make it fail.
 */
#include "stand_in.h"

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    RECORD_SIZE = 224,
    RECORDS_IN_BUFFER = 3,
    NO_MORE_RECORDS = 12,
    INVALID_PARAMETER = 1
};

struct queued {
    struct queued *older;
    int is_complete;
    char record[RECORD_SIZE];
};

static const char *const driver_calls[] = {"", "cuLaunchKernel", "cuMemcpyAsync",
                                           "cuPointerGetAttribute"};
#define DRIVER_CALLS (sizeof driver_calls / sizeof *driver_calls)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static cupti_call_handler *handler;
static cupti_buffer_source *source;
static cupti_buffer_sink *sink;
static uint64_t (*tool_clock)(void);
static uint32_t enabled_kinds, enabled_driver_calls, runtime_is_enabled;
static struct queued *newest;
static atomic_size_t dropped;

static int setting(const char *name, int fallback)
{
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : fallback;
}

#define DECLARE(name, parameters) int cupti##name parameters;
CUPTI_FUNCTIONS(DECLARE)

int cuptiGetVersion(uint32_t *version)
{
    *version = (uint32_t)setting("STAND_IN_VERSION", 130001);
    return CUPTI_OK;
}

int cuptiGetResultString(int result, const char **text)
{
    *text = result ? "refused" : "no error";
    return CUPTI_OK;
}

int cuptiSubscribe(void **subscriber, cupti_call_handler *given, void *user)
{
    (void)user;
    int refusal = setting("STAND_IN_REFUSAL", CUPTI_OK);
    *subscriber = &handler;
    handler = refusal ? NULL : given;
    return refusal;
}

int cuptiUnsubscribe(void *subscriber)
{
    assert(subscriber == &handler && handler != NULL);
    handler = NULL;
    return CUPTI_OK;
}

int cuptiEnableDomain(uint32_t on, void *subscriber, uint32_t domain)
{
    assert(subscriber == &handler && domain == CUPTI_RUNTIME);
    runtime_is_enabled = on;
    return CUPTI_OK;
}

int cuptiEnableCallback(uint32_t on, void *subscriber, uint32_t domain, uint32_t id)
{
    assert(subscriber == &handler && domain == CUPTI_DRIVER && id < DRIVER_CALLS);
    enabled_driver_calls |= on << id;
    return CUPTI_OK;
}

int cuptiGetCallbackName(uint32_t domain, uint32_t id, const char **name)
{
    *name = domain == CUPTI_DRIVER && id < DRIVER_CALLS ? driver_calls[id] : NULL;
    return *name ? CUPTI_OK : INVALID_PARAMETER;
}

/* A stream's handle points to its id. */
int cuptiGetStreamIdEx(void *context, void *stream, uint8_t per_thread, uint32_t *id)
{
    assert(context == NULL && !per_thread);
    *id = *(uint32_t *)stream;
    return CUPTI_OK;
}

int cuptiActivityRegisterTimestampCallback(uint64_t (*clock)(void))
{
    assert(handler != NULL && enabled_kinds == 0);
    tool_clock = clock;
    return CUPTI_OK;
}

int cuptiActivityRegisterCallbacks(cupti_buffer_source *given_source, cupti_buffer_sink *given_sink)
{
    assert(handler != NULL);
    source = given_source;
    sink = given_sink;
    return CUPTI_OK;
}

int cuptiActivityEnable(uint32_t kind)
{
    assert(sink != NULL);
    enabled_kinds |= 1U << kind;
    return CUPTI_OK;
}

int cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, void **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + RECORD_SIZE : buffer;
    *record = next;
    return next < buffer + used ? CUPTI_OK : NO_MORE_RECORDS;
}

int cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *count)
{
    assert(context == NULL && stream == 0);
    *count = atomic_exchange(&dropped, 0);
    return CUPTI_OK;
}

/* Returns where the queue goes on. */
static struct queued **deliver_buffer(struct queued **link, uint32_t flag)
{
    uint8_t *buffer;
    size_t size;
    size_t most;
    size_t used = 0;
    source(&buffer, &size, &most);
    assert((uintptr_t)buffer % 8 == 0 && size >= (size_t)RECORDS_IN_BUFFER * RECORD_SIZE &&
           most == 0);
    while (*link != NULL && used < (size_t)RECORDS_IN_BUFFER * RECORD_SIZE) {
        struct queued *entry = *link;
        if (!entry->is_complete && flag != CUPTI_FLUSH_ALL) {
            link = &entry->older;
            continue;
        }
        memcpy(buffer + used, entry->record, RECORD_SIZE);
        used += RECORD_SIZE;
        *link = entry->older;
        free(entry);
    }
    sink(NULL, 0, buffer, size, used);
    return link;
}

int cuptiActivityFlushAll(uint32_t flag)
{
    pthread_mutex_lock(&lock);
    for (struct queued **link = &newest; *link != NULL;)
        link = deliver_buffer(link, flag);
    pthread_mutex_unlock(&lock);
    return CUPTI_OK;
}

uint64_t stand_in_clock(void)
{
    return tool_clock ? tool_clock() : 0;
}

static void announce(uint32_t domain, uint32_t phase, const char *name, uint32_t correlation)
{
    uint32_t id = 0;
    while (name != NULL && id < DRIVER_CALLS && strcmp(driver_calls[id], name) != 0)
        id++;
    if (handler != NULL && name != NULL &&
        (domain == CUPTI_RUNTIME ? runtime_is_enabled : enabled_driver_calls >> id & 1))
        handler(NULL, domain, id,
                &(struct cupti_call){.phase = phase, .name = name, .correlation = correlation});
}

uint32_t stand_in_call(const char *runtime, const char *driver)
{
    static atomic_uint last_correlation;
    uint32_t correlation = ++last_correlation;
    announce(CUPTI_RUNTIME, CUPTI_CALL_BEGINS, runtime, correlation);
    announce(CUPTI_DRIVER, CUPTI_CALL_BEGINS, driver, correlation);
    announce(CUPTI_DRIVER, !CUPTI_CALL_BEGINS, driver, correlation);
    announce(CUPTI_RUNTIME, !CUPTI_CALL_BEGINS, runtime, correlation);
    return correlation;
}

void stand_in_add(const void *record, size_t size, int is_complete)
{
    if (!(enabled_kinds >> *(const uint32_t *)record & 1))
        return;
    struct queued *entry = calloc(1, sizeof *entry);
    assert(entry != NULL);
    memcpy(entry->record, record, size);
    entry->is_complete = is_complete;
    pthread_mutex_lock(&lock);
    entry->older = newest;
    newest = entry;
    pthread_mutex_unlock(&lock);
}

void stand_in_drop(size_t count)
{
    dropped += count;
}

int stand_in_queued(void)
{
    pthread_mutex_lock(&lock);
    int any = newest != NULL;
    pthread_mutex_unlock(&lock);
    return any;
}
