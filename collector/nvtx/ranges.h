/* NVTX's push/pop ranges, and the domains and strings that they name. Each function has the
 * signature of the NVTX call that it serves. */
#ifndef VT_COLLECTOR_NVTX_RANGES_H
#define VT_COLLECTOR_NVTX_RANGES_H

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

int vt_nvtx_push_ascii(const char *message);
int vt_nvtx_push_wide(const wchar_t *message);
int vt_nvtx_push(const nvtxEventAttributes_t *attributes);
int vt_nvtx_pop(void);
int vt_nvtx_domain_push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *attributes);
int vt_nvtx_domain_pop(nvtxDomainHandle_t domain);
nvtxDomainHandle_t vt_nvtx_domain_ascii(const char *name);
nvtxDomainHandle_t vt_nvtx_domain_wide(const wchar_t *name);
nvtxStringHandle_t vt_nvtx_string_ascii(nvtxDomainHandle_t domain, const char *text);
nvtxStringHandle_t vt_nvtx_string_wide(nvtxDomainHandle_t domain, const wchar_t *text);

#endif
