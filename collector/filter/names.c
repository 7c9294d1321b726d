/* A program may make up new range names without end. Names that every rule treats alike therefore
 * share one stand-in, and only that is kept. */
#include "collector/filter/names.h"

#include "collector/lock.h"
#include "config/config.h"
#include "util/map.h"
#include "util/symbols.h"

#include <stdlib.h>

enum {
    LONGEST_NAME = 2048
};

static struct vt_map stand_ins;            /* by vt_state_rules_signature() */
static VT_ARRAY(const char *) by_function; /* its count is not kept */

void vt_names_add(uint32_t function, const char *class_name, const char *name)
{
    const vt_state_rules *rules = &vt_config()->states;
    if (rules->count == 0 || !VT_ARRAY_RESERVE(&by_function, (size_t)function + 1))
        return;
    char full[LONGEST_NAME];
    snprintf(full, sizeof full, "%s:%s", class_name && *class_name ? class_name : "Application",
             name);
    uint64_t signature = vt_state_rules_signature(rules, full);
    char *stand_in = vt_map_get(&stand_ins, signature);
    if (stand_in == NULL && (stand_in = strdup(full)) != NULL)
        vt_map_put(&stand_ins, signature, stand_in);
    by_function.items[function] = stand_in;
}

static const char *name_of(uint32_t function)
{
    vt_lock();
    const char *name = function < by_function.capacity ? by_function.items[function] : NULL;
    vt_unlock();
    return name;
}

static bool asks_for_callers(const vt_state_rules *rules)
{
    for (size_t i = 0; i < rules->count; i++) {
        if (rules->items[i].caller != NULL)
            return true;
    }
    return false;
}

/* The function around a return address, without the parameters that a C++ name comes with. */
static const char *name_of_code(const void *caller, char name[LONGEST_NAME])
{
    struct vt_symbol symbol;
    vt_symbol_of_caller(caller, true, &symbol);
    const char *parameters = *symbol.function ? strchr(symbol.function + 1, '(') : NULL;
    int length = parameters ? (int)(parameters - symbol.function) : (int)sizeof symbol.function;
    snprintf(name, LONGEST_NAME, "Application:%.*s", length, symbol.function);
    return name;
}

struct vt_state_effect vt_names_effect(uint32_t function, uint32_t outer, const void *caller)
{
    const vt_state_rules *rules = &vt_config()->states;
    const char *name = rules->count > 0 ? name_of(function) : NULL;
    struct vt_state_effect effect = {.visibility = VT_SHOWN};
    if (name != NULL) {
        char code[LONGEST_NAME];
        bool needs_code = caller != NULL && asks_for_callers(rules);
        effect = vt_state_rules_decide(rules, name, name_of(outer),
                                       needs_code ? name_of_code(caller, code) : NULL);
    }
    if (effect.visibility != VT_SHOWN_WITH_LEVELS)
        effect.levels = vt_config()->pctrace;
    return effect;
}
