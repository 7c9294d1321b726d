/* Attaches to the extensions, and serves the ranges and marks that consist of payloads. */
#include "collector/sources/nvtx/extensions.h"

#include "collector/core/collector.h"
#include "collector/core/streams/lock.h"
#include "collector/sources/nvtx/schemas.h"
#include "util/clock.h"

enum {
    OLDEST_PAYLOAD_INTERFACE = 0x0103 /* NCCL 2.28 has it */
};

/* All kinds of ids have the same bounds. */
#define FIRST_STATIC_ID NVTX_SCOPE_ID_STATIC_START
#define FIRST_DYNAMIC_ID NVTX_SCOPE_ID_DYNAMIC_START

static bool schemas_are_missing; /* some library could not register its own */

const char *nvtx_fault_in_id(const struct nvtx_domain *domain, enum nvtx_registry registry,
                             uint64_t wanted)
{
    if (wanted == 0)
        return NULL;
    if (wanted < FIRST_STATIC_ID || wanted >= FIRST_DYNAMIC_ID)
        return "a static id must be at least 2^24 and below 2^32";
    return nvtx_registered(domain, registry, wanted)
               ? "its static id is already in use in this domain"
               : NULL;
}

uint64_t nvtx_register(struct nvtx_domain *domain, enum nvtx_registry registry, uint64_t wanted,
                       void *object)
{
    static uint64_t next_dynamic = FIRST_DYNAMIC_ID;
    uint64_t id = wanted ? wanted : next_dynamic++;
    return vt_map_put(&domain->registries[registry], id, object) ? id : 0;
}

void *nvtx_registered(const struct nvtx_domain *domain, enum nvtx_registry registry, uint64_t id)
{
    vt_lock();
    void *object = vt_map_get(&domain->registries[registry], id);
    vt_unlock();
    return object;
}

struct reading {
    struct nvtx_event *event;
    struct nvtx_domain *domain;
};

static void add_field(void *context, const struct nvtx_field *field)
{
    const struct reading *reading = context;
    struct nvtx_event *event = reading->event;
    uint64_t type = field->entry->type;
    const char *text = type == NVTX_PAYLOAD_ENTRY_TYPE_SCOPE_ID
                           ? nvtx_scope_path(reading->domain, (uint64_t)field->value)
                           : field->text;
    if (text != NULL && field->entry->flags & NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE)
        event->annotation.name = nvtx_to_utf8(text, 1, SIZE_MAX, event->name);
    else if (type == NVTX_PAYLOAD_ENTRY_TYPE_COLOR_ARGB)
        event->annotation.colour = (uint32_t)field->value;
    else if (field->entry->flags & NVTX_PAYLOAD_ENTRY_FLAG_HIDE)
        return;
    else if (type == NVTX_PAYLOAD_ENTRY_TYPE_CATEGORY)
        nvtx_event_add(event, "category", STF_ATTRIBUTE_TEXT,
                       nvtx_category_label(reading->domain, (uint32_t)field->value));
    else if (text != NULL)
        nvtx_event_add(event, field->name, STF_ATTRIBUTE_TEXT, vt_range_label(text));
    else
        nvtx_event_add(event, field->name, field->type, field->value);
}

void nvtx_event_add_payloads(struct nvtx_event *event, struct nvtx_domain *domain,
                             const nvtxPayloadData_t *payloads, size_t count)
{
    for (size_t i = 0; payloads != NULL && i < count; i++) {
        if (!nvtx_read_payload(domain, &payloads[i], "payload", add_field,
                               &(struct reading){event, domain}) &&
            !__atomic_load_n(&schemas_are_missing, __ATOMIC_RELAXED))
            nvtx_warn("an NVTX payload is ignored: its domain has no schema %llu",
                      (unsigned long long)payloads[i].schemaId);
    }
}

static struct vt_annotation *annotate(struct nvtx_event *event, nvtxDomainHandle_t domain,
                                      const nvtxPayloadData_t *payloads, size_t count)
{
    nvtx_event_begin(event);
    nvtx_event_add_payloads(event, nvtx_domain_of(domain), payloads, count);
    return &event->annotation;
}

/* The start of the range is in the trace already, so a new name becomes an attribute. */
static struct vt_annotation *annotate_end(struct nvtx_event *event, nvtxDomainHandle_t domain,
                                          const nvtxPayloadData_t *payloads, size_t count)
{
    struct vt_annotation *annotation = annotate(event, domain, payloads, count);
    if (annotation->name != NULL)
        nvtx_event_add(event, "message", STF_ATTRIBUTE_TEXT, vt_range_label(annotation->name));
    return annotation;
}

static void mark(nvtxDomainHandle_t domain, const nvtxPayloadData_t *payloads, size_t count)
{
    struct nvtx_event event;
    vt_range_mark(&nvtx_domain_of(domain)->ranges, annotate(&event, domain, payloads, count),
                  __builtin_return_address(0));
}

static int push(nvtxDomainHandle_t domain, const nvtxPayloadData_t *payloads, size_t count)
{
    struct nvtx_event event;
    return vt_range_push(&nvtx_domain_of(domain)->ranges, annotate(&event, domain, payloads, count),
                         __builtin_return_address(0));
}

static int pop(nvtxDomainHandle_t domain, const nvtxPayloadData_t *payloads, size_t count)
{
    struct nvtx_event event;
    return vt_range_pop(&nvtx_domain_of(domain)->ranges,
                        annotate_end(&event, domain, payloads, count));
}

static nvtxRangeId_t start(nvtxDomainHandle_t domain, const nvtxPayloadData_t *payloads,
                           size_t count)
{
    struct nvtx_event event;
    return vt_range_start(&nvtx_domain_of(domain)->ranges,
                          annotate(&event, domain, payloads, count), __builtin_return_address(0),
                          0);
}

static void end(nvtxDomainHandle_t domain, nvtxRangeId_t id, const nvtxPayloadData_t *payloads,
                size_t count)
{
    struct nvtx_event event;
    vt_range_end(id, annotate_end(&event, domain, payloads, count));
}

static int64_t get_timestamp(void)
{
    return vt_clock_ns(CLOCK_MONOTONIC);
}

static void refuse_deferred_events(void)
{
    nvtx_warn("deferred NVTX events (nvtxEventSubmit, nvtxEventBatchSubmit) are not recorded");
}

static const struct nvtx_handler event_handlers[] = {
    NVTX_PAYLOAD_HANDLER(nvtxMarkPayload, mark),
    NVTX_PAYLOAD_HANDLER(nvtxRangePushPayload, push),
    NVTX_PAYLOAD_HANDLER(nvtxRangePopPayload, pop),
    NVTX_PAYLOAD_HANDLER(nvtxRangeStartPayload, start),
    NVTX_PAYLOAD_HANDLER(nvtxRangeEndPayload, end),
    NVTX_PAYLOAD_HANDLER(nvtxTimestampGet, get_timestamp),
    NVTX_PAYLOAD_HANDLER(nvtxEventSubmit, refuse_deferred_events),
    NVTX_PAYLOAD_HANDLER(nvtxEventBatchSubmit, refuse_deferred_events),
    {0},
};

static void attach(const nvtxExtModuleInfo_t *module, const struct nvtx_handler *handler)
{
    for (; handler->function != NULL; handler++) {
        if (handler->module == module->moduleId && handler->slot < module->segments->slotCount)
            module->segments->functionSlots[handler->slot] = (intptr_t)handler->function;
    }
}

static bool is_compatible(const nvtxExtModuleInfo_t *module)
{
    if (module->moduleId == NVTX_EXT_PAYLOAD_MODULEID)
        return module->compatId >= OLDEST_PAYLOAD_INTERFACE &&
               module->compatId <= NVTX_EXT_PAYLOAD_COMPATID;
    return module->moduleId != NVTX_EXT_COUNTERS_MODULEID ||
           module->compatId == NVTX_EXT_COUNTERS_COMPATID;
}

int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t *module)
{
    if (module == NULL || module->segmentsCount == 0)
        return 0;
    vt_collector_start();
    if (!is_compatible(module)) {
        __atomic_store_n(&schemas_are_missing, true, __ATOMIC_RELAXED);
        nvtx_warn("some NVTX %s are not recorded: a library has version %#06x of their interface",
                  module->moduleId == NVTX_EXT_PAYLOAD_MODULEID ? "payloads" : "counters",
                  module->compatId);
        return 0;
    }
    attach(module, event_handlers);
    attach(module, nvtx_schema_handlers);
    attach(module, nvtx_scope_handlers);
    attach(module, nvtx_counter_handlers);
    return 1;
}
