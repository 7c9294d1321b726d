/* What the handlers of NVTX's calls share. Everything here is thread-safe and keeps errno. */
#ifndef VT_COLLECTOR_SOURCES_NVTX_NVTX_H
#define VT_COLLECTOR_SOURCES_NVTX_NVTX_H

#include "collector/sources/nvtx/ranges.h"
#include "util/compiler.h"
#include "util/map.h"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#pragma GCC visibility push(hidden)

enum {
    NVTX_TEXT_SIZE = 1024 /* of a text that had to be converted */
};

/* A handler has the signature of the NVTX call that it serves. NULL ends a table of them. */
struct nvtx_handler {
    unsigned module, slot;
    NvtxFunctionPointer function;
};

#define NVTX_HANDLER(module, call, function)                                                  \
    {                                                                                         \
        NVTX_CB_MODULE_##module, NVTX_CBID_##module##_##call, (NvtxFunctionPointer)(function) \
    }

extern const struct nvtx_handler nvtx_event_handlers[], nvtx_name_handlers[];

/* What a program registers in a domain, each kind with ids of its own. */
enum nvtx_registry {
    NVTX_CATEGORIES,
    NVTX_SCHEMAS,
    NVTX_SCOPES,
    NVTX_COUNTERS,
    NVTX_REGISTRIES
};

/* Domains, and all that is registered in them, are kept for good. */
struct nvtx_domain {
    struct vt_domain ranges;
    int users;                                 /* under vt_lock() */
    struct vt_map registries[NVTX_REGISTRIES]; /* under vt_lock() */
};

extern struct nvtx_domain nvtx_default_domain;

static inline struct nvtx_domain *nvtx_domain_of(nvtxDomainHandle_t handle)
{
    return handle ? (struct nvtx_domain *)handle : &nvtx_default_domain;
}

/* The same address for equal texts, for good. NULL, and any text without memory, gives "". */
const char *nvtx_lasting_copy(const char *text);

/* The label that has the category's name, or its number until it is named. */
uint32_t nvtx_category_label(struct nvtx_domain *domain, uint32_t category);

/* The text of a message of any type, which may be in `buffer`; NULL if it has none. */
const char *nvtx_message_text(int32_t type, nvtxMessageValue_t message,
                              char buffer[NVTX_TEXT_SIZE]);

/* Converts up to `most` characters of `width` bytes each (1, 2 or 4), as far as a zero. NULL is
 * the empty text. Returns `buffer`. */
const char *nvtx_to_utf8(const void *text, size_t width, size_t most, char buffer[NVTX_TEXT_SIZE]);

#define NVTX_FROM_WIDE(text) \
    nvtx_to_utf8(text, sizeof(wchar_t), SIZE_MAX, (char[NVTX_TEXT_SIZE]){0})

/* Prints each distinct warning once, and only the first few dozen. */
void nvtx_warn(const char *format, ...) VT_PRINTF(1, 2);

/* An annotation with room for its parts. */
struct nvtx_event {
    struct vt_annotation annotation;
    struct vt_attribute attributes[VT_MOST_ATTRIBUTES];
    char name[NVTX_TEXT_SIZE];
};

static inline void nvtx_event_begin(struct nvtx_event *event)
{
    event->annotation = (struct vt_annotation){.attributes = event->attributes};
}

/* Attributes beyond the most are dropped. */
void nvtx_event_add(struct nvtx_event *event, const char *label, enum stf_attribute_type type,
                    int64_t value);

static inline int64_t nvtx_bits_of(double value)
{
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

#pragma GCC visibility pop

#endif
