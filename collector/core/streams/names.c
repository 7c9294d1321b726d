/* A program may make up new range names without end. Names that every rule treats alike therefore
 * share one stand-in, and only that is kept. */
#include "collector/core/streams/names.h"

#include "collector/core/streams/lock.h"
#include "collector/core/streams/stream.h"
#include "config/config.h"
#include "util/compiler.h"
#include "util/modules.h"
#include "util/symbols.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    LONGEST_PART = 1024,
    LONGEST_NAME = 2 * LONGEST_PART + 2,
    EARLY_FUNCTIONS = 256, /* keep their own names, as the rules may arrive only in MPI_Init */
    MOST_DECISIONS = 1 << 15,
    REFUSED = UINT16_MAX /* in place of a position */
};

static VT_ARRAY(struct vt_state_name) stand_ins;
static struct vt_map by_signature;     /* to 1 + a position in `stand_ins` */
static VT_ARRAY(uint16_t) by_function; /* the same; its count is not kept */
static atomic_uint generation = 1;
static bool (*restriction)(const char *class_name, const char *name);
static const char refused[] = "";

static uint16_t keep(struct vt_state_name name)
{
    char *copy = stand_ins.count < REFUSED - 1 ? strdup(name.text) : NULL;
    if (copy != NULL && VT_ARRAY_PUSH(&stand_ins, (struct vt_state_name){copy, name.class_length}))
        return (uint16_t)stand_ins.count;
    free(copy);
    return 0;
}

static struct vt_state_name join(char text[LONGEST_NAME], const char *class_name, const char *name,
                                 int length)
{
    class_name = class_name && *class_name ? class_name : "Application";
    snprintf(text, LONGEST_NAME, "%.*s:%.*s", LONGEST_PART, class_name, length, name);
    return (struct vt_state_name){text, strnlen(class_name, LONGEST_PART)};
}

void vt_names_restrict(bool (*shows)(const char *class_name, const char *name))
{
    restriction = shows;
    vt_streams_divert();
}

void vt_names_add(uint32_t function, const char *class_name, const char *name)
{
    const vt_state_rules *rules = &vt_config()->states;
    if (restriction != NULL && !restriction(class_name ? class_name : "", name)) {
        if (VT_ARRAY_RESERVE(&by_function, (size_t)function + 1))
            by_function.items[function] = REFUSED;
        return;
    }
    if ((rules->count == 0 && function > EARLY_FUNCTIONS) ||
        !VT_ARRAY_RESERVE(&by_function, (size_t)function + 1))
        return;
    char text[LONGEST_NAME];
    struct vt_state_name full = join(text, class_name, name, LONGEST_PART);
    if (function <= EARLY_FUNCTIONS) {
        by_function.items[function] = keep(full);
        return;
    }
    uint64_t signature = vt_state_rules_signature(rules, full);
    uint16_t position = (uint16_t)vt_map_get_number(&by_signature, signature);
    if (position == 0 && (position = keep(full)) != 0)
        vt_map_put_number(&by_signature, signature, position);
    by_function.items[function] = position;
}

void vt_names_reconsider(void)
{
    generation++;
}

static struct vt_state_name name_of(uint32_t function)
{
    vt_lock();
    uint16_t position = function < by_function.capacity ? by_function.items[function] : 0;
    struct vt_state_name name = {.text = position == REFUSED ? refused : NULL};
    if (position != 0 && position != REFUSED)
        name = stand_ins.items[position - 1];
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
static const char *name_of_code(const void *caller, char text[LONGEST_NAME])
{
    struct vt_symbol symbol;
    vt_symbol_of_caller(caller, true, &symbol);
    const char *parameters = *symbol.function ? strchr(symbol.function + 1, '(') : NULL;
    int length = parameters ? (int)(parameters - symbol.function) : LONGEST_PART;
    return join(text, NULL, symbol.function, length).text;
}

struct vt_verdict vt_names_judge(uint32_t function, uint32_t outer, const void *caller)
{
    const struct vt_config *config = vt_config();
    struct vt_state_name name = name_of(function);
    struct vt_state_effect effect = {.visibility = name.text == refused ? VT_HIDDEN : VT_SHOWN};
    if (name.text != NULL && name.text != refused) {
        char code[LONGEST_NAME];
        bool needs_code = caller != NULL && asks_for_callers(&config->states);
        effect = vt_state_rules_decide(&config->states, name, name_of(outer).text,
                                       needs_code ? name_of_code(caller, code) : NULL);
    }
    return (struct vt_verdict){.shown = effect.visibility != VT_HIDDEN,
                               .folding = (uint8_t)effect.folding,
                               .has_levels = effect.visibility == VT_SHOWN_WITH_LEVELS,
                               .is_set = true,
                               .skip = (uint16_t)effect.levels.skip,
                               .depth = (uint16_t)effect.levels.depth};
}

/* A verdict as the value of a map. */
union packed_verdict {
    struct vt_verdict verdict;
    uint64_t number;
};

VT_INLINE uint64_t key_of(const struct vt_decisions *decisions, uint32_t function, uint32_t outer,
                          const void *caller)
{
    return decisions->by_caller ? vt_hash_add((uint64_t)outer << 32 | function, vt_code_key(caller))
                                : function;
}

static VT_COLD struct vt_verdict decide_anew(struct vt_decisions *decisions, uint32_t function,
                                             uint32_t outer, const void *caller)
{
    int saved_errno = errno;
    if (decisions->generation != generation || decisions->known.count >= MOST_DECISIONS) {
        vt_map_clear(&decisions->known);
        decisions->generation = generation;
        decisions->by_caller = asks_for_callers(&vt_config()->states);
    }
    union packed_verdict packed = {vt_names_judge(function, outer, caller)};
    vt_map_put_number(&decisions->known, key_of(decisions, function, outer, caller), packed.number);
    errno = saved_errno;
    return packed.verdict;
}

struct vt_verdict vt_names_decide(struct vt_decisions *decisions, uint32_t function, uint32_t outer,
                                  const void *caller)
{
    union packed_verdict packed = {
        .number = vt_map_get_number(&decisions->known, key_of(decisions, function, outer, caller))};
    if (VT_LIKELY(packed.number != 0 && decisions->generation == generation))
        return packed.verdict;
    return decide_anew(decisions, function, outer, caller);
}
