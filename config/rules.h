/* The options that may be given many times, and what their rules decide. Later rules win. */
#ifndef VT_CONFIG_RULES_H
#define VT_CONFIG_RULES_H

#include "config/match.h"
#include "util/array.h"

#include <stdint.h>

enum {
    VT_LEVELS_WHOLE = 64, /* to ask for this many or more is to ask for the whole call path */
    VT_LEVELS_MAX = 1024
};

/* Which part of a call stack is recorded: `depth` frames, after the `skip` innermost. */
struct vt_levels {
    int skip;
    int depth;
};

static inline bool vt_levels_are_whole(struct vt_levels levels)
{
    return levels.depth >= VT_LEVELS_WHOLE;
}

/* The call site alone. */
static inline bool vt_levels_are_single(struct vt_levels levels)
{
    return levels.skip == 0 && levels.depth == 1;
}

/* PCTRACE */
struct vt_pctrace {
    struct vt_levels levels;
    bool is_automatic; /* `levels` are for MPI calls alone */
};

/* CHECK and COUNTER */
struct vt_switch_rule {
    const char *pattern;
    bool on;
};
typedef VT_ARRAY(struct vt_switch_rule) vt_switch_rules;

bool vt_switch_rules_decide(const vt_switch_rules *rules, const char *name, bool fallback);

/* ACTIVITY, STATE and SYMBOL */
enum vt_folding {
    VT_FOLDING_UNCHANGED,
    VT_FOLD,
    VT_UNFOLD
};

enum vt_visibility {
    VT_VISIBILITY_UNCHANGED,
    VT_SHOWN,             /* with the levels of PCTRACE */
    VT_SHOWN_WITH_LEVELS, /* with the rule's own */
    VT_HIDDEN
};

enum vt_state_part {
    VT_STATE_WHOLE,
    VT_STATE_CLASS,
    VT_STATE_SYMBOL
};

struct vt_state_effect {
    enum vt_visibility visibility;
    struct vt_levels levels;
    enum vt_folding folding;
};

struct vt_state_rule {
    const char *pattern;
    enum vt_state_part part; /* what the pattern describes */
    const char *caller;      /* a pattern, or NULL for any */
    struct vt_state_effect effect;
};
typedef VT_ARRAY(struct vt_state_rule) vt_state_rules;

/* "Class:symbol". Either part may hold colons of its own. */
struct vt_state_name {
    const char *text;
    size_t class_length;
};

/* The sum of the rules for the function `name` when it is called inside the
 * region `outer` by the code of the function `caller`. Either may be NULL. */
struct vt_state_effect vt_state_rules_decide(const vt_state_rules *rules, struct vt_state_name name,
                                             const char *outer, const char *caller);

/* Equal for names that every rule treats alike. */
uint64_t vt_state_rules_signature(const vt_state_rules *rules, struct vt_state_name name);

/* CLUSTER and PROCESS */
enum vt_process_mode {
    VT_PROCESS_ON,
    VT_PROCESS_OFF,    /* starts paused */
    VT_PROCESS_NO,     /* never records */
    VT_PROCESS_DISCARD /* statistics, but never events */
};

struct vt_process_rule {
    const char *triplets;
    bool by_node;
    enum vt_process_mode mode;
};
typedef VT_ARRAY(struct vt_process_rule) vt_process_rules;

struct vt_place {
    int rank;
    int rank_count;
    int node;
    int node_count;
};

enum vt_process_mode vt_process_rules_decide(const vt_process_rules *rules, struct vt_place place);

/* GROUP and PLUGIN */
struct vt_word_list {
    char *const *words;
    size_t count;
};
typedef VT_ARRAY(struct vt_word_list) vt_word_lists;

/* Reads the next "from:to" of TIME-WINDOWS, in seconds, and moves `*text` past it. False at the end
 * or at a fault. A missing `to` is infinity. */
bool vt_windows_next(const char **text, double *from, double *to);

#endif
