#include "collector/nvtx/ranges.h"

#include "collector/definitions.h"
#include "collector/record.h"
#include "util/map.h"

#include <stdlib.h>

enum {
    MOST_DOMAINS = 64,
    LONGEST_WIDE_NAME = 1024
};

/* Domains and registered strings are both interned texts, kept for good. */
struct name {
    uint32_t lane; /* of a domain; 0 is the default domain */
    char text[];
};

static VT_THREAD_LOCAL uint16_t depths[MOST_DOMAINS];

static struct name *intern(struct vt_map *names, const char *text)
{
    text = text ? text : "";
    uint64_t hash = vt_hash_text(0, text);
    vt_lock();
    struct name *name = vt_map_get(names, hash);
    if (name == NULL && (name = malloc(sizeof *name + strlen(text) + 1)) != NULL) {
        name->lane = (uint32_t)(names->count % (MOST_DOMAINS - 1) + 1);
        memcpy(name->text, text, strlen(text) + 1);
        vt_map_put(names, hash, name);
    }
    vt_unlock();
    return name;
}

/* wcstombs() would depend on the program's locale. */
static const char *to_utf8(const wchar_t *wide, char out[LONGEST_WIDE_NAME])
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    size_t used = 0;
    for (; wide != NULL && *wide != 0 && used + 5 <= LONGEST_WIDE_NAME; wide++) {
        uint32_t point = (uint32_t)*wide <= 0x10ffff ? (uint32_t)*wide : 0xfffd;
        int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        out[used++] = (char)(leads[more] | point >> 6 * more);
        while (more-- > 0)
            out[used++] = (char)(0x80 | (point >> 6 * more & 0x3f));
    }
    out[used] = '\0';
    return out;
}

static int push(const struct name *domain, const char *message, uint32_t colour, const void *caller)
{
    uint32_t lane = domain ? domain->lane : 0;
    struct vt_thread *thread = vt_thread();
    if (thread != NULL) {
        uint32_t function =
            vt_define_function("NVTX", domain ? domain->text : NULL, message ? message : "");
        uint32_t site = vt_site(thread, caller);
        VT_RECORD(thread, STF_PUSH, function, site, lane, colour);
    }
    return depths[lane]++;
}

static int push_described(const struct name *domain, const nvtxEventAttributes_t *attributes,
                          const void *caller)
{
    if (attributes == NULL || attributes->size < sizeof *attributes)
        return push(domain, NULL, 0, caller);
    char converted[LONGEST_WIDE_NAME];
    const char *message = NULL;
    if (attributes->messageType == NVTX_MESSAGE_TYPE_ASCII)
        message = attributes->message.ascii;
    else if (attributes->messageType == NVTX_MESSAGE_TYPE_UNICODE)
        message = to_utf8(attributes->message.unicode, converted);
    else if (attributes->messageType == NVTX_MESSAGE_TYPE_REGISTERED &&
             attributes->message.registered != NULL)
        message = ((const struct name *)attributes->message.registered)->text;
    return push(domain, message, attributes->colorType == NVTX_COLOR_ARGB ? attributes->color : 0,
                caller);
}

int vt_nvtx_push_ascii(const char *message)
{
    return push(NULL, message, 0, __builtin_return_address(0));
}

int vt_nvtx_push_wide(const wchar_t *message)
{
    char converted[LONGEST_WIDE_NAME];
    return push(NULL, to_utf8(message, converted), 0, __builtin_return_address(0));
}

int vt_nvtx_push(const nvtxEventAttributes_t *attributes)
{
    return push_described(NULL, attributes, __builtin_return_address(0));
}

int vt_nvtx_domain_push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *attributes)
{
    return push_described((const struct name *)domain, attributes, __builtin_return_address(0));
}

int vt_nvtx_domain_pop(nvtxDomainHandle_t domain)
{
    uint32_t lane = domain ? ((const struct name *)domain)->lane : 0;
    if (depths[lane] == 0)
        return -1;
    struct vt_thread *thread = vt_thread();
    if (thread != NULL)
        VT_RECORD(thread, STF_POP, lane);
    return --depths[lane];
}

int vt_nvtx_pop(void)
{
    return vt_nvtx_domain_pop(NULL);
}

nvtxDomainHandle_t vt_nvtx_domain_ascii(const char *name)
{
    static struct vt_map domains;
    return (nvtxDomainHandle_t)intern(&domains, name);
}

nvtxDomainHandle_t vt_nvtx_domain_wide(const wchar_t *name)
{
    char converted[LONGEST_WIDE_NAME];
    return vt_nvtx_domain_ascii(to_utf8(name, converted));
}

nvtxStringHandle_t vt_nvtx_string_ascii(nvtxDomainHandle_t domain, const char *text)
{
    static struct vt_map strings;
    (void)domain;
    return (nvtxStringHandle_t)intern(&strings, text);
}

nvtxStringHandle_t vt_nvtx_string_wide(nvtxDomainHandle_t domain, const wchar_t *text)
{
    char converted[LONGEST_WIDE_NAME];
    return vt_nvtx_string_ascii(domain, to_utf8(text, converted));
}
