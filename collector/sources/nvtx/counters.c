/* NVTX's counters. Each number in a group becomes a counter of its own, called group.entry. */
#include "collector/core/events/counters.h"

#include "collector/core/streams/id_cache.h"
#include "collector/sources/nvtx/schemas.h"

#include <nvtx3/nvToolsExtSemanticsCounters.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    VALUE_TYPE_FLAGS = 0xf << 4,
    INTERPOLATION_FLAGS = 0xf << 8,
    LARGEST_ZEROED_GROUP = 4096
};

struct sample {
    struct group *group;
    int count;
    int ids[VT_MOST_ATTRIBUTES];
    int64_t values[VT_MOST_ATTRIBUTES];
};

struct group {
    const struct nvtx_domain *domain;
    const char *name;
    uint64_t schema;
    struct nvtx_semantics semantics;
    struct sample last; /* under vt_lock() */
};

static void place(struct vt_counter *counter, const struct nvtx_domain *domain, uint64_t scope)
{
    counter->scope = nvtx_scope_path(domain, scope);
    if (counter->scope != NULL && counter->scope[0] != '\0')
        counter->target = STF_TARGET_SCOPE;
    else if (scope == NVTX_SCOPE_CURRENT_SW_THREAD || scope == NVTX_SCOPE_CURRENT_SW_INNERMOST ||
             (scope >= NVTX_SCOPE_CURRENT_HW_CPU_PHYSICAL &&
              scope <= NVTX_SCOPE_CURRENT_HW_INNERMOST))
        counter->target = STF_TARGET_THREAD;
    else if (scope >= NVTX_SCOPE_CURRENT_HW_MACHINE && scope <= NVTX_SCOPE_CURRENT_OS)
        counter->target = STF_TARGET_NODE;
    else
        counter->target = STF_TARGET_PROCESS;
}

static enum stf_counter_validity validity_of(uint64_t flags)
{
    switch (flags & INTERPOLATION_FLAGS) {
    case NVTX_COUNTER_FLAG_INTERPOLATION_POINT:
        return STF_VALID_POINT;
    case NVTX_COUNTER_FLAG_INTERPOLATION_SINCE_LAST:
        return STF_VALID_BEFORE;
    case NVTX_COUNTER_FLAG_INTERPOLATION_LINEAR:
        return STF_VALID_SAMPLE;
    case NVTX_COUNTER_FLAG_INTERPOLATION_UNTIL_NEXT:
        return STF_VALID_AFTER;
    default:
        return (flags & VALUE_TYPE_FLAGS) == NVTX_COUNTER_FLAG_VALUETYPE_DELTA ? STF_VALID_BEFORE
                                                                               : STF_VALID_AFTER;
    }
}

static int define(const struct group *group, const char *entry_name,
                  const struct nvtx_semantics *semantics, bool is_real)
{
    const char *domain = group->domain->ranges.name;
    char class_name[NVTX_TEXT_SIZE];
    char name[NVTX_TEXT_SIZE];
    snprintf(class_name, sizeof class_name, "NVTX%s%s", domain ? ":" : "", domain ? domain : "");
    snprintf(name, sizeof name, "%s%s%s", group->name, group->name[0] && entry_name[0] ? "." : "",
             entry_name);
    bool accumulates =
        (semantics->flags & VALUE_TYPE_FLAGS) == NVTX_COUNTER_FLAG_VALUETYPE_DELTA_SINCE_START;
    struct vt_counter counter = {.class_name = class_name,
                                 .name = name[0] ? name : "(unnamed)",
                                 .unit = semantics->unit,
                                 .format = is_real ? VT_COUNTER_DOUBLE : VT_COUNTER_INT64,
                                 .display = accumulates ? STF_COUNTER_RATE : STF_COUNTER_ABSOLUTE,
                                 .validity = validity_of(semantics->flags)};
    place(&counter, group->domain, semantics->scope);
    return vt_counter_define(&counter);
}

/* What an entry says comes before what its group says. */
static struct nvtx_semantics combine(struct nvtx_semantics entry,
                                     const struct nvtx_semantics *group)
{
    return (struct nvtx_semantics){
        entry.flags ? entry.flags : group->flags, entry.unit ? entry.unit : group->unit,
        entry.scale != 0 ? entry.scale : group->scale, entry.scope ? entry.scope : group->scope};
}

static double as_real(const struct nvtx_field *field)
{
    double real;
    memcpy(&real, &field->value, sizeof real);
    return field->type == STF_ATTRIBUTE_DOUBLE   ? real
           : field->type == STF_ATTRIBUTE_SIGNED ? (double)field->value
                                                 : (double)(uint64_t)field->value;
}

static void add_field(void *context, const struct nvtx_field *field)
{
    static struct vt_id_cache counters;
    struct sample *sample = context;
    const struct group *group = sample->group;
    const struct nvtx_entry *entry = field->entry;
    bool is_label = entry->type >= NVTX_PAYLOAD_ENTRY_TYPE_CATEGORY; /* or an id, or a text */
    if (is_label || field->type == STF_ATTRIBUTE_ADDRESS ||
        entry->flags & (NVTX_PAYLOAD_ENTRY_FLAG_TIMESTAMP | NVTX_PAYLOAD_ENTRY_FLAG_HIDE))
        return;
    struct nvtx_semantics semantics = combine(entry->semantics, &group->semantics);
    bool is_real = field->type == STF_ATTRIBUTE_DOUBLE || semantics.scale != 0 ||
                   nvtx_predefined_type(group->schema).form == NVTX_REAL;
    uint64_t hash = vt_hash_text(vt_hash_add((uintptr_t)group, is_real), field->name);
    uint32_t id = vt_id_cache_get(&counters, hash);
    if (id == 0 &&
        (id = vt_id_cache_put(&counters, hash,
                              (uint32_t)define(group, field->name, &semantics, is_real))) == 0)
        return;
    sample->ids[sample->count] = (int)id;
    sample->values[sample->count++] =
        is_real ? nvtx_bits_of(as_real(field) * (semantics.scale != 0 ? semantics.scale : 1))
                : field->value;
}

static void record(struct group *group, uint64_t schema, const void *data, size_t size)
{
    struct sample sample = {.group = group};
    nvtx_read_payload(group->domain, &(nvtxPayloadData_t){schema, size, data}, "", add_field,
                      &sample);
    vt_counters_record(vt_thread(), sample.count, sample.ids, sample.values);
    vt_lock();
    group->last = sample;
    vt_unlock();
}

/* Id 0 comes from a registration that has failed, and has been warned of. */
static struct group *group_of(nvtxDomainHandle_t domain, uint64_t id)
{
    struct group *group = nvtx_registered(nvtx_domain_of(domain), NVTX_COUNTERS, id);
    if (group == NULL && id != NVTX_COUNTER_ID_NONE)
        nvtx_warn("an NVTX counter sample is ignored: its domain has no counter %llu",
                  (unsigned long long)id);
    return group;
}

/* 0 if it varies or is not known. */
static size_t size_of_sample(const struct group *group)
{
    const struct nvtx_schema *schema = nvtx_registered(group->domain, NVTX_SCHEMAS, group->schema);
    return schema ? schema->size : nvtx_predefined_type(group->schema).size;
}

static void sample_integer(nvtxDomainHandle_t domain, uint64_t id, int64_t value)
{
    struct group *group = group_of(domain, id);
    if (group != NULL)
        record(group, NVTX_PAYLOAD_ENTRY_TYPE_INT64, &value, sizeof value);
}

static void sample_real(nvtxDomainHandle_t domain, uint64_t id, double value)
{
    struct group *group = group_of(domain, id);
    if (group != NULL)
        record(group, NVTX_PAYLOAD_ENTRY_TYPE_DOUBLE, &value, sizeof value);
}

static void sample_group(nvtxDomainHandle_t domain, uint64_t id, const void *data, size_t size)
{
    struct group *group = group_of(domain, id);
    if (group != NULL)
        record(group, group->schema, data, size);
}

static void sample_without_value(nvtxDomainHandle_t domain, uint64_t id, uint8_t reason)
{
    static const char zeros[LARGEST_ZEROED_GROUP];
    struct group *group = group_of(domain, id);
    if (group != NULL && reason == NVTX_COUNTER_SAMPLE_ZERO) {
        record(group, group->schema ? group->schema : NVTX_PAYLOAD_ENTRY_TYPE_INT64, zeros,
               sizeof zeros);
    } else if (group != NULL && reason == NVTX_COUNTER_SAMPLE_UNCHANGED) {
        vt_lock();
        struct sample last = group->last;
        vt_unlock();
        vt_counters_record(vt_thread(), last.count, last.ids, last.values);
    }
}

/* A thread's stream cannot go back in time, so the samples get the time of this call. */
static void submit_batch(nvtxDomainHandle_t domain, const nvtxCounterBatch_t *batch)
{
    struct group *group = batch ? group_of(domain, batch->counterId) : NULL;
    size_t size = group && batch->counters ? size_of_sample(group) : 0;
    for (size_t i = 0; size > 0 && i < batch->countersSize / size; i++)
        record(group, group->schema, (const char *)batch->counters + i * size, size);
}

static const char *fault_in(const struct nvtx_domain *domain, const nvtxCounterAttr_t *given)
{
    uint64_t schema = given->schemaId;
    if (schema != 0 && nvtx_predefined_type(schema).form == NVTX_NO_TYPE &&
        nvtx_registered(domain, NVTX_SCHEMAS, schema) == NULL)
        return "schemaId is neither a predefined type nor a schema of this domain";
    return nvtx_fault_in_id(domain, NVTX_COUNTERS, given->counterId);
}

static uint64_t register_counter(nvtxDomainHandle_t handle, const nvtxCounterAttr_t *given)
{
    if (given == NULL || given->structSize < sizeof *given) {
        nvtx_warn("nvtxCounterRegister failed: %s",
                  given ? "structSize is less than sizeof(nvtxCounterAttr_t)"
                        : "its attributes are NULL");
        return NVTX_COUNTER_ID_NONE;
    }
    struct nvtx_domain *domain = nvtx_domain_of(handle);
    uint64_t id = NVTX_COUNTER_ID_NONE;
    vt_lock();
    const char *name = nvtx_lasting_copy(given->name);
    const char *fault = fault_in(domain, given);
    if (fault != NULL)
        nvtx_warn("nvtxCounterRegister failed for \"%s\": %s", name, fault);
    struct group *group = fault ? NULL : malloc(sizeof *group);
    if (group != NULL) {
        *group = (struct group){domain, name, given->schemaId,
                                .semantics = nvtx_copy_semantics(given->semantics)};
        group->semantics.scope = given->scopeId ? given->scopeId : group->semantics.scope;
        id = nvtx_register(domain, NVTX_COUNTERS, given->counterId, group);
    }
    vt_unlock();
    return id;
}

const struct nvtx_handler nvtx_counter_handlers[] = {
    NVTX_COUNTER_HANDLER(nvtxCounterRegister, register_counter),
    NVTX_COUNTER_HANDLER(nvtxCounterSampleInt64, sample_integer),
    NVTX_COUNTER_HANDLER(nvtxCounterSampleFloat64, sample_real),
    NVTX_COUNTER_HANDLER(nvtxCounterSample, sample_group),
    NVTX_COUNTER_HANDLER(nvtxCounterSampleNoValue, sample_without_value),
    NVTX_COUNTER_HANDLER(nvtxCounterBatchSubmit, submit_batch),
    {0},
};
