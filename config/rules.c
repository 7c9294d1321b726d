#include "config/rules.h"

#include "config/scan.h"
#include "util/hash.h"
#include "util/rank_list.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

bool vt_switch_rules_decide(const vt_switch_rules *rules, const char *name, bool fallback)
{
    for (size_t i = rules->count; i > 0; i--) {
        if (vt_pattern_match(rules->items[i - 1].pattern, name))
            return rules->items[i - 1].on;
    }
    return fallback;
}

static bool symbol_matches(const char *pattern, const char *name)
{
    char whole[VT_PATTERN_MAX + sizeof "**:"];
    snprintf(whole, sizeof whole, "**:%s", pattern);
    return vt_pattern_match(whole, name);
}

static bool rule_matches(const struct vt_state_rule *rule, struct vt_state_name name)
{
    if (rule->part == VT_STATE_WHOLE)
        return vt_pattern_match(rule->pattern, name.text);
    if (rule->part == VT_STATE_SYMBOL)
        return symbol_matches(rule->pattern, name.text);
    char class_name[VT_PATTERN_MAX + 1];
    snprintf(class_name, sizeof class_name, "%.*s", (int)name.class_length, name.text);
    return vt_pattern_match(rule->pattern, class_name);
}

static bool caller_matches(const char *pattern, const char *caller)
{
    return caller && (vt_pattern_match(pattern, caller) || symbol_matches(pattern, caller));
}

struct vt_state_effect vt_state_rules_decide(const vt_state_rules *rules, struct vt_state_name name,
                                             const char *outer, const char *caller)
{
    struct vt_state_effect sum = {.visibility = VT_SHOWN};
    for (size_t i = 0; i < rules->count; i++) {
        const struct vt_state_rule *rule = &rules->items[i];
        if (!rule_matches(rule, name) || (rule->caller && !caller_matches(rule->caller, outer) &&
                                          !caller_matches(rule->caller, caller)))
            continue;
        if (rule->effect.visibility != VT_VISIBILITY_UNCHANGED) {
            sum.visibility = rule->effect.visibility;
            sum.levels = rule->effect.levels;
        }
        if (rule->effect.folding != VT_FOLDING_UNCHANGED)
            sum.folding = rule->effect.folding;
    }
    return sum;
}

uint64_t vt_state_rules_signature(const vt_state_rules *rules, struct vt_state_name name)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < rules->count; i++) {
        const struct vt_state_rule *rule = &rules->items[i];
        hash = vt_hash_add(hash, rule_matches(rule, name));
        hash = vt_hash_add(hash, rule->caller && caller_matches(rule->caller, name.text));
    }
    return hash;
}

enum vt_process_mode vt_process_rules_decide(const vt_process_rules *rules, struct vt_place place)
{
    for (size_t i = rules->count; i > 0; i--) {
        const struct vt_process_rule *rule = &rules->items[i - 1];
        if (rule->by_node ? vt_triplets_contain(rule->triplets, place.node, place.node_count)
                          : vt_triplets_contain(rule->triplets, place.rank, place.rank_count))
            return rule->mode;
    }
    return VT_PROCESS_ON;
}

bool vt_windows_next(const char **text, double *from, double *to)
{
    const char *at = *text + strspn(*text, ", ");
    if (!vt_scan_time(&at, from) || *at != ':')
        return false;
    at++;
    if (*at == '\0' || *at == ',')
        *to = INFINITY;
    else if (!vt_scan_time(&at, to))
        return false;
    if (*from < 0 || *to <= *from)
        return false;
    *text = at;
    return true;
}
