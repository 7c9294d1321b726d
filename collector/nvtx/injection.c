/* Attaches to NVTX. Its calls are inline and cannot be interposed: instead each copy of it, one
 * per executable or shared object, loads the library that NVTX_INJECTION64_PATH names and lets it
 * fill a table of handlers. */
#include "collector/collector.h"
#include "collector/nvtx/ranges.h"

struct handler {
    NvtxCallbackModule module;
    unsigned slot;
    NvtxFunctionPointer function;
};

#define CORE(name, function)                                                        \
    {                                                                               \
        NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_##name, (NvtxFunctionPointer)(function) \
    }
#define CORE2(name, function)                                                         \
    {                                                                                 \
        NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_##name, (NvtxFunctionPointer)(function) \
    }

static const struct handler handlers[] = {
    CORE(RangePushA, vt_nvtx_push_ascii),
    CORE(RangePushW, vt_nvtx_push_wide),
    CORE(RangePushEx, vt_nvtx_push),
    CORE(RangePop, vt_nvtx_pop),
    CORE2(DomainRangePushEx, vt_nvtx_domain_push),
    CORE2(DomainRangePop, vt_nvtx_domain_pop),
    CORE2(DomainCreateA, vt_nvtx_domain_ascii),
    CORE2(DomainCreateW, vt_nvtx_domain_wide),
    CORE2(DomainRegisterStringA, vt_nvtx_string_ascii),
    CORE2(DomainRegisterStringW, vt_nvtx_string_wide),
};

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table)
{
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    if (callbacks == NULL)
        return 0;
    vt_collector_start();
    for (size_t i = 0; i < sizeof handlers / sizeof *handlers; i++) {
        const struct handler *handler = &handlers[i];
        NvtxFunctionTable table = NULL;
        unsigned size = 0;
        if (callbacks->GetModuleFunctionTable(handler->module, &table, &size) &&
            handler->slot < size && table[handler->slot] != NULL)
            *table[handler->slot] = handler->function;
    }
    return 1;
}
