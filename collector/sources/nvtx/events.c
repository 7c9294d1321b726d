/* NVTX's ranges and marks. */
#include "autoconfig.h"
#include "collector/sources/nvtx/nvtx.h"

#ifdef HAVE_NVTX_EXTENSIONS
#include "collector/sources/nvtx/extensions.h"
#endif

#define CALLER __builtin_return_address(0)
#define NAMED(text) (&(const struct vt_annotation){.name = (text)})

static const struct vt_domain *const default_ranges = &nvtx_default_domain.ranges;

void nvtx_event_add(struct nvtx_event *event, const char *label, enum stf_attribute_type type,
                    int64_t value)
{
    if (event->annotation.attribute_count < VT_MOST_ATTRIBUTES)
        event->attributes[event->annotation.attribute_count++] =
            (struct vt_attribute){vt_range_label(label), type, value};
}

static void add_payload(struct nvtx_event *event, struct nvtx_domain *domain,
                        const nvtxEventAttributes_t *given)
{
    static const char label[] = "payload";
    switch (given->payloadType) {
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT64:
        nvtx_event_add(event, label, STF_ATTRIBUTE_UNSIGNED, given->payload.llValue);
        break;
    case NVTX_PAYLOAD_TYPE_INT64:
        nvtx_event_add(event, label, STF_ATTRIBUTE_SIGNED, given->payload.llValue);
        break;
    case NVTX_PAYLOAD_TYPE_DOUBLE:
        nvtx_event_add(event, label, STF_ATTRIBUTE_DOUBLE, nvtx_bits_of(given->payload.dValue));
        break;
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT32:
        nvtx_event_add(event, label, STF_ATTRIBUTE_UNSIGNED, given->payload.uiValue);
        break;
    case NVTX_PAYLOAD_TYPE_INT32:
        nvtx_event_add(event, label, STF_ATTRIBUTE_SIGNED, given->payload.iValue);
        break;
    case NVTX_PAYLOAD_TYPE_FLOAT:
        nvtx_event_add(event, label, STF_ATTRIBUTE_DOUBLE, nvtx_bits_of(given->payload.fValue));
        break;
#ifdef HAVE_NVTX_EXTENSIONS
    case NVTX_PAYLOAD_TYPE_EXT:
        nvtx_event_add_payloads(event, domain,
                                (const nvtxPayloadData_t *)(uintptr_t)given->payload.ullValue,
                                given->reserved0 > 0 ? (size_t)given->reserved0 : 0);
        break;
#endif
    default:
        (void)domain;
    }
}

/* NULL if they are valid. */
static const char *fault_in(const nvtxEventAttributes_t *given)
{
    if (given == NULL)
        return "the pointer to them is NULL";
    if (given->size < sizeof *given)
        return "their size is not NVTX_EVENT_ATTRIB_STRUCT_SIZE";
    if (given->messageType < NVTX_MESSAGE_UNKNOWN ||
        given->messageType > NVTX_MESSAGE_TYPE_REGISTERED)
        return "their messageType is unknown";
    return NULL;
}

VT_INLINE bool read_event(struct nvtx_event *event, struct nvtx_domain *domain,
                          const nvtxEventAttributes_t *given)
{
    const char *fault = fault_in(given);
    if (VT_UNLIKELY(fault != NULL)) {
        nvtx_warn("an NVTX range or mark is ignored, as its attributes are invalid: %s", fault);
        return false;
    }
    nvtx_event_begin(event);
    event->annotation.name = nvtx_message_text(given->messageType, given->message, event->name);
    event->annotation.colour = given->colorType == NVTX_COLOR_ARGB ? given->color : 0;
    if (given->category != 0)
        nvtx_event_add(event, "category", STF_ATTRIBUTE_TEXT,
                       nvtx_category_label(domain, given->category));
    if (given->payloadType != NVTX_PAYLOAD_UNKNOWN)
        add_payload(event, domain, given);
    return true;
}

static int push_from(const void *caller, struct nvtx_domain *domain,
                     const nvtxEventAttributes_t *given)
{
    struct nvtx_event event;
    return read_event(&event, domain, given)
               ? vt_range_push(&domain->ranges, &event.annotation, caller)
               : VT_RANGE_ERROR;
}

static int push(const nvtxEventAttributes_t *given)
{
    return push_from(CALLER, &nvtx_default_domain, given);
}

static int push_in_domain(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *given)
{
    return push_from(CALLER, nvtx_domain_of(domain), given);
}

static int push_ascii(const char *name)
{
    return vt_range_push(default_ranges, NAMED(name), CALLER);
}

static int push_wide(const wchar_t *name)
{
    return vt_range_push(default_ranges, NAMED(NVTX_FROM_WIDE(name)), CALLER);
}

static int pop_in_domain(nvtxDomainHandle_t domain)
{
    static const struct vt_annotation nothing;
    return vt_range_pop(&nvtx_domain_of(domain)->ranges, &nothing);
}

static int pop(void)
{
    return pop_in_domain(NULL);
}

static nvtxRangeId_t start_from(const void *caller, struct nvtx_domain *domain,
                                const nvtxEventAttributes_t *given)
{
    struct nvtx_event event;
    return read_event(&event, domain, given)
               ? vt_range_start(&domain->ranges, &event.annotation, caller, 0)
               : 0;
}

static nvtxRangeId_t start(const nvtxEventAttributes_t *given)
{
    return start_from(CALLER, &nvtx_default_domain, given);
}

static nvtxRangeId_t start_in_domain(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *given)
{
    return start_from(CALLER, nvtx_domain_of(domain), given);
}

static nvtxRangeId_t start_ascii(const char *name)
{
    return vt_range_start(default_ranges, NAMED(name), CALLER, 0);
}

static nvtxRangeId_t start_wide(const wchar_t *name)
{
    return vt_range_start(default_ranges, NAMED(NVTX_FROM_WIDE(name)), CALLER, 0);
}

static void end(nvtxRangeId_t id)
{
    vt_range_end(id, NAMED(NULL));
}

static void end_in_domain(nvtxDomainHandle_t domain, nvtxRangeId_t id)
{
    (void)domain;
    end(id);
}

static void mark_from(const void *caller, struct nvtx_domain *domain,
                      const nvtxEventAttributes_t *given)
{
    struct nvtx_event event;
    if (read_event(&event, domain, given))
        vt_range_mark(&domain->ranges, &event.annotation, caller);
}

static void mark(const nvtxEventAttributes_t *given)
{
    mark_from(CALLER, &nvtx_default_domain, given);
}

static void mark_in_domain(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *given)
{
    mark_from(CALLER, nvtx_domain_of(domain), given);
}

static void mark_ascii(const char *name)
{
    vt_range_mark(default_ranges, NAMED(name), CALLER);
}

static void mark_wide(const wchar_t *name)
{
    vt_range_mark(default_ranges, NAMED(NVTX_FROM_WIDE(name)), CALLER);
}

const struct nvtx_handler nvtx_event_handlers[] = {
    NVTX_HANDLER(CORE, RangePushEx, push),
    NVTX_HANDLER(CORE, RangePushA, push_ascii),
    NVTX_HANDLER(CORE, RangePushW, push_wide),
    NVTX_HANDLER(CORE, RangePop, pop),
    NVTX_HANDLER(CORE, RangeStartEx, start),
    NVTX_HANDLER(CORE, RangeStartA, start_ascii),
    NVTX_HANDLER(CORE, RangeStartW, start_wide),
    NVTX_HANDLER(CORE, RangeEnd, end),
    NVTX_HANDLER(CORE, MarkEx, mark),
    NVTX_HANDLER(CORE, MarkA, mark_ascii),
    NVTX_HANDLER(CORE, MarkW, mark_wide),
    NVTX_HANDLER(CORE2, DomainRangePushEx, push_in_domain),
    NVTX_HANDLER(CORE2, DomainRangePop, pop_in_domain),
    NVTX_HANDLER(CORE2, DomainRangeStartEx, start_in_domain),
    NVTX_HANDLER(CORE2, DomainRangeEnd, end_in_domain),
    NVTX_HANDLER(CORE2, DomainMarkEx, mark_in_domain),
    {0},
};
