/* Attaches to NVTX. Its calls are inline and cannot be interposed: instead each copy of it, one
 * per executable or shared object, loads the library that NVTX_INJECTION64_PATH names and lets it
 * fill a table of handlers. */
#include "collector/core/collector.h"
#include "collector/core/streams/lock.h"
#include "collector/sources/nvtx/nvtx.h"
#include "util/log.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    MOST_WARNINGS = 40
};

void nvtx_warn(const char *format, ...)
{
    static struct vt_map said;
    char message[2 * NVTX_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vt_lock();
    vsnprintf(message, sizeof message, format, arguments);
    for (char *c = message; *c != '\0'; c++) {
        if ((unsigned char)*c < ' ' || *c == '\x7f')
            *c = '?';
    }
    uint64_t hash = vt_hash_text(0, message);
    if (said.count < MOST_WARNINGS && vt_map_find(&said, hash) == NULL &&
        vt_map_put_number(&said, hash, 1))
        vt_log_warn("%s", message);
    vt_unlock();
    va_end(arguments);
}

/* Older copies of NVTX have shorter tables. */
static void attach(const NvtxExportTableCallbacks *callbacks, const struct nvtx_handler *handler)
{
    for (; handler->function != NULL; handler++) {
        NvtxFunctionTable table = NULL;
        unsigned size = 0;
        if (callbacks->GetModuleFunctionTable(handler->module, &table, &size) &&
            handler->slot < size && table[handler->slot] != NULL)
            *table[handler->slot] = handler->function;
    }
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table)
{
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    if (callbacks == NULL)
        return 0;
    vt_collector_start();
    attach(callbacks, nvtx_event_handlers);
    attach(callbacks, nvtx_name_handlers);
    return 1;
}
