/* NVTX's domains and strings, and its names for categories, threads, devices and streams. */
#include "collector/core/streams/definitions.h"
#include "collector/core/streams/lock.h"
#include "collector/sources/cupti/cupti.h"
#include "collector/sources/nvtx/nvtx.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The headers that name these need CUDA's. */
enum {
    RESOURCE_CUDA_DEVICE = 4 << 16 | 1,
    RESOURCE_CUDA_STREAM = 4 << 16 | 3,
    RESOURCE_CUDART_DEVICE = 5 << 16 | 0,
    RESOURCE_CUDART_STREAM = 5 << 16 | 1
};

struct nvtx_domain nvtx_default_domain = {.ranges = {"NVTX", NULL, VT_NVTX_LANE}};

static uint32_t unit_at(const void *text, size_t width, size_t index)
{
    const char *at = (const char *)text + index * width;
    uint16_t half = 0;
    uint32_t whole = 0;
    memcpy(width == sizeof half ? (void *)&half : &whole, at, width);
    return half | whole;
}

/* wcstombs() would depend on the program's locale. */
const char *nvtx_to_utf8(const void *text, size_t width, size_t most, char buffer[NVTX_TEXT_SIZE])
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    size_t used = 0;
    if (text != NULL && width == 1) {
        used = strnlen(text, most < NVTX_TEXT_SIZE ? most : NVTX_TEXT_SIZE - 1);
        memcpy(buffer, text, used);
    }
    for (size_t i = 0; text != NULL && width > 1 && i < most && used + 5 <= NVTX_TEXT_SIZE; i++) {
        uint32_t point = unit_at(text, width, i);
        if (point == 0)
            break;
        if (point >> 10 == 0xd800 >> 10 && i + 1 < most &&
            unit_at(text, width, i + 1) >> 10 == 0xdc00 >> 10)
            point = 0x10000 + ((point & 0x3ff) << 10 | (unit_at(text, width, ++i) & 0x3ff));
        if (point > 0x10ffff || point >> 11 == 0xd800 >> 11)
            point = 0xfffd;
        int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        buffer[used++] = (char)(leads[more] | point >> 6 * more);
        while (more-- > 0)
            buffer[used++] = (char)(0x80 | (point >> 6 * more & 0x3f));
    }
    buffer[used] = '\0';
    return buffer;
}

const char *nvtx_message_text(int32_t type, nvtxMessageValue_t message, char buffer[NVTX_TEXT_SIZE])
{
    if (type == NVTX_MESSAGE_TYPE_UNICODE)
        return nvtx_to_utf8(message.unicode, sizeof(wchar_t), SIZE_MAX, buffer);
    if (type == NVTX_MESSAGE_TYPE_REGISTERED)
        return (const char *)message.registered;
    return type == NVTX_MESSAGE_TYPE_ASCII ? message.ascii : NULL;
}

const char *nvtx_lasting_copy(const char *text)
{
    static struct vt_map copies;
    text = text ? text : "";
    uint64_t hash = vt_hash_text(0, text);
    vt_lock();
    char *copy = vt_map_get(&copies, hash);
    if (copy == NULL && (copy = strdup(text)) != NULL)
        vt_map_put(&copies, hash, copy);
    vt_unlock();
    return copy ? copy : "";
}

static nvtxStringHandle_t register_string(nvtxDomainHandle_t domain, const char *text)
{
    (void)domain;
    return (nvtxStringHandle_t)nvtx_lasting_copy(text);
}

static nvtxStringHandle_t register_wide_string(nvtxDomainHandle_t domain, const wchar_t *text)
{
    return register_string(domain, NVTX_FROM_WIDE(text));
}

/* Equal names give the same domain, also in different libraries. */
static nvtxDomainHandle_t create_domain(const char *name)
{
    static struct vt_map domains;
    vt_lock();
    name = nvtx_lasting_copy(name);
    struct nvtx_domain *domain = vt_map_get(&domains, (uintptr_t)name);
    if (domain == NULL && (domain = calloc(1, sizeof *domain)) != NULL) {
        domain->ranges =
            (struct vt_domain){"NVTX", name, VT_FIRST_DOMAIN_LANE + (uint32_t)domains.count};
        vt_map_put(&domains, (uintptr_t)name, domain);
    }
    if (domain != NULL)
        domain->users++;
    vt_unlock();
    return (nvtxDomainHandle_t)domain;
}

static nvtxDomainHandle_t create_wide_domain(const wchar_t *name)
{
    return create_domain(NVTX_FROM_WIDE(name));
}

/* A domain that is created again may register the same static ids again. */
static void destroy_domain(nvtxDomainHandle_t handle)
{
    struct nvtx_domain *domain = nvtx_domain_of(handle);
    vt_lock();
    if (domain->users > 0 && --domain->users == 0) {
        for (int i = 0; i < NVTX_REGISTRIES; i++)
            vt_map_clear(&domain->registries[i]);
    }
    vt_unlock();
}

uint32_t nvtx_category_label(struct nvtx_domain *domain, uint32_t category)
{
    struct vt_map *labels = &domain->registries[NVTX_CATEGORIES];
    vt_lock();
    uint32_t label = (uint32_t)vt_map_get_number(labels, category);
    if (label == 0) {
        char number[16];
        snprintf(number, sizeof number, "%" PRIu32, category);
        label = vt_define_own_label(number);
        vt_map_put_number(labels, category, label);
    }
    vt_unlock();
    return label;
}

static void name_category_in_domain(nvtxDomainHandle_t domain, uint32_t category, const char *name)
{
    if (name != NULL)
        VT_DEFINE(STF_LABEL, name, nvtx_category_label(nvtx_domain_of(domain), category));
}

static void name_wide_category_in_domain(nvtxDomainHandle_t domain, uint32_t category,
                                         const wchar_t *name)
{
    name_category_in_domain(domain, category, NVTX_FROM_WIDE(name));
}

static void name_category(uint32_t category, const char *name)
{
    name_category_in_domain(NULL, category, name);
}

static void name_wide_category(uint32_t category, const wchar_t *name)
{
    name_category(category, NVTX_FROM_WIDE(name));
}

/* NVTX asks for the kernel's id, but its older examples pass pthread_self(). */
static void name_thread(uint32_t id, const char *name)
{
    if (name != NULL)
        VT_DEFINE(STF_THREAD_NAME, name, id == (uint32_t)pthread_self() ? (uint32_t)gettid() : id);
}

static void name_wide_thread(uint32_t id, const wchar_t *name)
{
    name_thread(id, NVTX_FROM_WIDE(name));
}

static void name_wide_device(int device, const wchar_t *name)
{
    vt_cupti_name_device(device, NVTX_FROM_WIDE(name));
}

static void name_wide_stream(void *stream, const wchar_t *name)
{
    vt_cupti_name_stream(stream, NVTX_FROM_WIDE(name));
}

static nvtxResourceHandle_t create_resource(nvtxDomainHandle_t domain,
                                            nvtxResourceAttributes_t *given)
{
    if (given == NULL || given->size < sizeof *given) {
        nvtx_warn("nvtxDomainResourceCreate failed: its attributes are NULL, or their size is not "
                  "NVTX_RESOURCE_ATTRIB_STRUCT_SIZE");
        return NULL;
    }
    char buffer[NVTX_TEXT_SIZE];
    const char *name = nvtx_message_text(given->messageType, given->message, buffer);
    int32_t type = given->identifierType;
    uint64_t id = given->identifier.ullValue;
    if (type == NVTX_RESOURCE_TYPE_GENERIC_THREAD_NATIVE ||
        (type == NVTX_RESOURCE_TYPE_GENERIC_THREAD_POSIX && id == pthread_self()))
        name_thread((uint32_t)id, name);
    else if (type == RESOURCE_CUDA_DEVICE || type == RESOURCE_CUDART_DEVICE)
        vt_cupti_name_device((int)id, name);
    else if (type == RESOURCE_CUDA_STREAM || type == RESOURCE_CUDART_STREAM)
        vt_cupti_name_stream((void *)given->identifier.pValue, name);
    return (nvtxResourceHandle_t)nvtx_domain_of(domain); /* a name needs no undoing */
}

const struct nvtx_handler nvtx_name_handlers[] = {
    NVTX_HANDLER(CORE, NameCategoryA, name_category),
    NVTX_HANDLER(CORE, NameCategoryW, name_wide_category),
    NVTX_HANDLER(CORE, NameOsThreadA, name_thread),
    NVTX_HANDLER(CORE, NameOsThreadW, name_wide_thread),
    NVTX_HANDLER(CORE2, DomainCreateA, create_domain),
    NVTX_HANDLER(CORE2, DomainCreateW, create_wide_domain),
    NVTX_HANDLER(CORE2, DomainDestroy, destroy_domain),
    NVTX_HANDLER(CORE2, DomainRegisterStringA, register_string),
    NVTX_HANDLER(CORE2, DomainRegisterStringW, register_wide_string),
    NVTX_HANDLER(CORE2, DomainNameCategoryA, name_category_in_domain),
    NVTX_HANDLER(CORE2, DomainNameCategoryW, name_wide_category_in_domain),
    NVTX_HANDLER(CORE2, DomainResourceCreate, create_resource),
    NVTX_HANDLER(CUDA, NameCuDeviceA, vt_cupti_name_device),
    NVTX_HANDLER(CUDA, NameCuDeviceW, name_wide_device),
    NVTX_HANDLER(CUDA, NameCuStreamA, vt_cupti_name_stream),
    NVTX_HANDLER(CUDA, NameCuStreamW, name_wide_stream),
    NVTX_HANDLER(CUDART, NameCudaDeviceA, vt_cupti_name_device),
    NVTX_HANDLER(CUDART, NameCudaDeviceW, name_wide_device),
    NVTX_HANDLER(CUDART, NameCudaStreamA, vt_cupti_name_stream),
    NVTX_HANDLER(CUDART, NameCudaStreamW, name_wide_stream),
    {0},
};
