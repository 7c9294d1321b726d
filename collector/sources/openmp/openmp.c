#include "collector/sources/openmp/openmp.h"

#include "collector/core/events/control.h"
#include "collector/core/events/record.h"
#include "collector/core/source.h"
#include "collector/core/streams/definitions.h"
#include "collector/core/streams/id_cache.h"
#include "config/config.h"
#include "util/hash.h"
#include "util/modules.h"
#include "util/symbols.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static VT_COLD uint32_t define_construct(const char *construct, const void *code)
{
    struct vt_thread *thread = vt_current_thread;
    uint64_t start = vt_clock_ticks();
    struct vt_symbol symbol = {.module = ""};
    char name[512];
    if (code != NULL)
        vt_symbol_of_caller(code, vt_config()->demangle, &symbol);
    if (symbol.line > 0)
        snprintf(name, sizeof name, "%s at %.255s:%d", construct, basename(symbol.file),
                 symbol.line);
    else if (symbol.module[0] != '\0')
        snprintf(name, sizeof name, "%s at %.255s+0x%zx", construct, basename(symbol.module),
                 (size_t)symbol.offset);
    else
        snprintf(name, sizeof name, "%s", construct);
    if (thread != NULL && vt_trace_records_now())
        vt_write_overhead(thread, STF_OVERHEAD_SYMBOLS, start);
    return vt_define_function(STF_OPENMP_CLASS, NULL, name);
}

uint32_t openmp_function(const char *construct, const void *code)
{
    static struct vt_id_cache known;
    uint64_t hash = vt_hash_add((uintptr_t)construct, vt_code_key(code));
    uint32_t function = vt_id_cache_get(&known, hash);
    return function ? function : vt_id_cache_put(&known, hash, define_construct(construct, code));
}

void openmp_name_worker(bool is_nested)
{
    static VT_THREAD_LOCAL bool is_named;
    if (VT_LIKELY(is_named))
        return;
    is_named = true;
    VT_DEFINE(STF_THREAD, is_nested ? STF_OPENMP_NESTED_WORKER : STF_OPENMP_WORKER,
              vt_current_thread->stream.id, gettid());
}

/* Only a last rule that hides the whole class settles it: after that, others may bring parts back.
 */
bool openmp_is_wanted(void)
{
    const vt_state_rules *rules = &vt_config()->states;
    for (size_t i = rules->count; i > 0; i--) {
        const struct vt_state_rule *rule = &rules->items[i - 1];
        bool is_for_classes = rule->part == VT_STATE_CLASS;
        bool matches = !is_for_classes || vt_pattern_match(rule->pattern, STF_OPENMP_CLASS);
        if (matches && rule->effect.visibility != VT_HIDDEN)
            return true;
        if (matches && is_for_classes && rule->caller == NULL)
            return rule->effect.folding != VT_FOLDING_UNCHANGED;
    }
    return true;
}

static void start(const struct vt_process *process)
{
    if (!openmp_is_wanted())
        return;
    ompt_begin_recording(process->rank);
    gomp_begin_recording();
}

const struct vt_source vt_openmp_source = {.start = start};
