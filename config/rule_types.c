/* The types of the options that collect rules. Several rules may follow each other in one value. */
#include "config/option.h"
#include "config/scan.h"
#include "util/compiler.h"
#include "util/rank_list.h"

#include <string.h>

#define STATE_EXPECTED "a pattern, then ON, OFF, N, SKIP:N, FOLD, UNFOLD or CALLER PATTERN"
#define PROCESS_EXPECTED "triplets such as 0:N:2,5, then on, off, no or discard"

static bool at_end(const struct vt_fields *fields)
{
    return fields->next == fields->end;
}

static bool take_word(struct vt_fields *fields, const char *word)
{
    bool found = !at_end(fields) && vt_same_word(*fields->next, word);
    fields->next += found;
    return found;
}

static const char *take_pattern(struct vt_fields *fields)
{
    return !at_end(fields) && vt_pattern_valid(*fields->next) ? *fields->next++ : NULL;
}

static bool parse_switch_rule(struct vt_fields *fields, void *list)
{
    struct vt_switch_rule rule = {.pattern = "**", .on = true};
    if (fields->end - fields->next == 1 && vt_scan_switch(*fields->next, &rule.on)) {
        fields->next++;
    } else {
        rule.pattern = take_pattern(fields);
        if (!rule.pattern || (!at_end(fields) && !vt_scan_switch(*fields->next++, &rule.on)))
            return false;
    }
    return !list || VT_ARRAY_PUSH((vt_switch_rules *)list, rule);
}

static bool take_effect(struct vt_fields *fields, struct vt_state_effect *effect)
{
    bool on = false;
    if (at_end(fields))
        return false;
    if (vt_scan_levels(*fields->next, &effect->levels))
        effect->visibility = VT_SHOWN_WITH_LEVELS;
    else if (vt_scan_switch(*fields->next, &on))
        effect->visibility = on ? VT_SHOWN : VT_HIDDEN;
    else if (vt_same_word(*fields->next, "FOLD"))
        effect->folding = VT_FOLD;
    else if (vt_same_word(*fields->next, "UNFOLD"))
        effect->folding = VT_UNFOLD;
    else
        return false;
    fields->next++;
    return true;
}

static bool parse_filter(struct vt_fields *fields, vt_state_rules *list, enum vt_state_part part)
{
    struct vt_state_rule rule = {.pattern = take_pattern(fields), .part = part};
    if (!rule.pattern)
        return false;
    bool has_effect = false;
    for (;;) {
        if (take_word(fields, "CALLER")) {
            rule.caller = take_pattern(fields);
            if (!rule.caller)
                return false;
        } else if (take_effect(fields, &rule.effect)) {
            has_effect = true;
        } else {
            break;
        }
    }
    if (!has_effect)
        rule.effect.visibility = VT_SHOWN;
    return (has_effect || at_end(fields)) && (!list || VT_ARRAY_PUSH(list, rule));
}

static bool parse_activity(struct vt_fields *fields, void *list)
{
    return parse_filter(fields, list, VT_STATE_CLASS);
}

static bool parse_state(struct vt_fields *fields, void *list)
{
    return parse_filter(fields, list, VT_STATE_WHOLE);
}

static bool parse_symbol(struct vt_fields *fields, void *list)
{
    return parse_filter(fields, list, VT_STATE_SYMBOL);
}

static const char *doubt_symbol(const char *pattern)
{
    bool is_list = strstr(pattern, ",MPI_") != NULL;
    return is_list ? "is one pattern, not a list; give each function a rule of its own" : NULL;
}

static const char *doubt_state(const char *pattern)
{
    if (!strchr(pattern, ':') && !strstr(pattern, "**"))
        return "matches nothing, as names have the form Class:function; use SYMBOL or **";
    return doubt_symbol(pattern);
}

static bool take_mode(struct vt_fields *fields, enum vt_process_mode *mode)
{
    bool on = false;
    if (take_word(fields, "no"))
        *mode = VT_PROCESS_NO;
    else if (take_word(fields, "discard"))
        *mode = VT_PROCESS_DISCARD;
    else if (vt_scan_switch(*fields->next++, &on))
        *mode = on ? VT_PROCESS_ON : VT_PROCESS_OFF;
    else
        return false;
    return true;
}

static bool parse_selection(struct vt_fields *fields, vt_process_rules *list, bool by_node)
{
    struct vt_process_rule rule = {.triplets = "0:N", .by_node = by_node};
    if (vt_triplets_valid(*fields->next))
        rule.triplets = *fields->next++;
    return (at_end(fields) || take_mode(fields, &rule.mode)) &&
           (!list || VT_ARRAY_PUSH(list, rule));
}

static bool parse_cluster(struct vt_fields *fields, void *list)
{
    return parse_selection(fields, list, true);
}

static bool parse_process(struct vt_fields *fields, void *list)
{
    return parse_selection(fields, list, false);
}

static bool parse_words(struct vt_fields *fields, void *list)
{
    struct vt_word_list words = {fields->next, (size_t)(fields->end - fields->next)};
    fields->next = fields->end;
    return !list || VT_ARRAY_PUSH((vt_word_lists *)list, words);
}

static bool parse_group(struct vt_fields *fields, void *list)
{
    return fields->end - fields->next >= 2 && parse_words(fields, list);
}

static bool parse_libraries(struct vt_fields *fields, void *list)
{
    for (char *const *word = fields->next; word < fields->end; word++) {
        if (!vt_pattern_valid(*word))
            return false;
    }
    return parse_words(fields, list);
}

const struct vt_option_type vt_type_switch_rule = {"'PATTERN on|off'", "a pattern, then on or off",
                                                   .parse_rule = parse_switch_rule};
const struct vt_option_type vt_type_activity_rule = {"'PATTERN BODY'", STATE_EXPECTED,
                                                     .parse_rule = parse_activity};
const struct vt_option_type vt_type_state_rule = {"'PATTERN BODY'", STATE_EXPECTED,
                                                  .parse_rule = parse_state, .doubt = doubt_state};
const struct vt_option_type vt_type_symbol_rule = {
    "'PATTERN BODY'", STATE_EXPECTED, .parse_rule = parse_symbol, .doubt = doubt_symbol};
const struct vt_option_type vt_type_cluster_rule = {"'TRIPLETS MODE'", PROCESS_EXPECTED,
                                                    .parse_rule = parse_cluster};
const struct vt_option_type vt_type_process_rule = {"'TRIPLETS MODE'", PROCESS_EXPECTED,
                                                    .parse_rule = parse_process};
const struct vt_option_type vt_type_group = {
    "'NAME MEMBER...'", "a name, then triplets or the names of groups", .parse_rule = parse_group};
const struct vt_option_type vt_type_libraries = {
    "'NAME [PATTERN...]'", "the name of a library, then any patterns of its functions",
    .parse_rule = parse_libraries};
const struct vt_option_type vt_type_plugins = {"LIBRARY", "the name of a library",
                                               .parse_rule = parse_words};
