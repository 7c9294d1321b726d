#include "checker/engine/report/suppress.h"

#include "checker/engine/report/body.h"
#include "checker/engine/report/place.h"
#include "util/array.h"
#include "util/text_file.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FUNCTION_PREFIX "function:"
#define FILE_PREFIX "file:"
#define AT_PREFIX "at:"

enum {
    SUGGESTED_DEPTH = 3, /* of each stack, where the callers matter */
    MOST_SUGGESTED = 8
};

/* What a pattern is compared with. */
enum target {
    FUNCTIONS = 1,
    FILES = 2,
    POSITIONS = 4 /* "file:line" and "module+offset" */
};

static const struct {
    const char *prefix;
    enum target target;
} prefixes[] = {{FUNCTION_PREFIX, FUNCTIONS}, {FILE_PREFIX, FILES}, {AT_PREFIX, POSITIONS}};

struct term {
    unsigned targets;
    const char *pattern;
};

struct rule {
    uint64_t checks;
    VT_ARRAY(struct term) terms; /* all must match */
    char *text;                  /* which holds their patterns */
};

static VT_ARRAY(struct rule) rules;

static bool skip_prefix(char **text, const char *prefix)
{
    bool found = strncasecmp(*text, prefix, strlen(prefix)) == 0;
    if (found)
        *text += strlen(prefix);
    return found;
}

static char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t size = strlen(text); size > 0 && isspace((unsigned char)text[size - 1]);)
        text[--size] = '\0';
    return text;
}

/* Skips the prefix that `text` begins with, and returns its target; 0 if there is none. */
static unsigned take_prefix(char **text)
{
    for (size_t i = 0; i < VT_COUNT_OF(prefixes); i++) {
        if (skip_prefix(text, prefixes[i].prefix))
            return prefixes[i].target;
    }
    return 0;
}

/* A pattern may hold blanks, so it ends only before a word with a prefix. Returns that, or NULL. */
static char *end_pattern(char *pattern)
{
    for (char *blank = pattern; (blank = strpbrk(blank, " \t")); blank++) {
        if (take_prefix(&(char *){blank + 1})) {
            *blank = '\0';
            return blank + 1;
        }
    }
    return NULL;
}

/* The terms point into `text`. Returns what is wrong with it, or NULL. */
static const char *add_terms(struct rule *rule, char *text)
{
    for (char *next = NULL; text; text = next) {
        unsigned target = take_prefix(&text);
        next = end_pattern(text);
        struct term term = {target ? target : FUNCTIONS | FILES, trim(text)};
        if (*term.pattern == '\0')
            return "expected " FUNCTION_PREFIX "PATTERN, " FILE_PREFIX "PATTERN or " AT_PREFIX
                   "FILE:LINE after the check";
        if (!VT_ARRAY_PUSH(&rule->terms, term))
            return strerror(ENOMEM);
    }
    return NULL;
}

/* Returns what is wrong with the line, or NULL. */
static const char *add_rule(char *line)
{
    for (char *hash = line; (hash = strchr(hash, '#')); hash++) {
        if (hash == line || isspace((unsigned char)hash[-1]))
            *hash = '\0';
        if (*hash == '\0')
            break;
    }
    line = trim(line);
    if (*line == '\0')
        return NULL;

    struct rule rule = {.checks = checker_checks_matching(strsep(&line, " \t"))};
    if (rule.checks == 0)
        return "its first word matches the name of no check";
    rule.text = strdup(line ? trim(line) : "");
    const char *fault = rule.text ? add_terms(&rule, rule.text) : strerror(ENOMEM);
    if (!fault && VT_ARRAY_PUSH(&rules, rule))
        return NULL;
    free(rule.terms.items);
    free(rule.text);
    return fault ? fault : strerror(ENOMEM);
}

void checker_suppress_load(const char *path, struct checker_text *complaints)
{
    const char *why = NULL;
    char *text = vt_text_file_read(path, &why), *rest = text, *line;
    if (!text)
        checker_text_printf(complaints, "cannot read the suppression file %s: %s\n", path, why);
    for (int number = 1; text && (line = vt_text_next_line(&rest)) != NULL; number++) {
        const char *fault = add_rule(line);
        if (fault)
            checker_text_printf(complaints, "%s:%d: line ignored: %s\n", path, number, fault);
    }
    free(text);
}

/* A C++ name also matches without its parameter list. */
static bool function_matches(const char *pattern, const char *name)
{
    if (fnmatch(pattern, name, 0) == 0)
        return true;
    char *bare = strndup(name, strcspn(name, "("));
    bool matches = bare && *bare && fnmatch(pattern, bare, 0) == 0;
    free(bare);
    return matches;
}

/* Matches the whole path, or its end from any folder on. */
static bool path_matches(const char *pattern, const char *path)
{
    for (; path && *path; path += *path == '/') {
        if (fnmatch(pattern, path, 0) == 0)
            return true;
        path = strchrnul(path, '/');
    }
    return false;
}

static bool position_matches(const char *pattern, const char *path, char mark, const char *number)
{
    if (!*number)
        return false;
    struct checker_text position = {0};
    checker_text_printf(&position, "%s%c%s", path, mark, number);
    bool matches = path_matches(pattern, position.data);
    checker_text_free(&position);
    return matches;
}

static bool line_matches(const struct term *term, const struct checker_line *line)
{
    const char *const *fields = line->fields;
    const char *pattern = term->pattern;
    if (line->kind == CHECKER_LINE_CALL)
        return term->targets & FUNCTIONS &&
               function_matches(pattern, fields[CHECKER_CALL_FUNCTION]);
    if (line->kind != CHECKER_LINE_FRAME)
        return false;
    const char *file = fields[CHECKER_FRAME_FILE], *module = fields[CHECKER_FRAME_MODULE];
    if (term->targets & POSITIONS)
        return position_matches(pattern, file, ':', fields[CHECKER_FRAME_LINE]) ||
               position_matches(pattern, module, '+', fields[CHECKER_FRAME_OFFSET]);
    if (term->targets & FUNCTIONS && function_matches(pattern, fields[CHECKER_FRAME_FUNCTION]))
        return true;
    return term->targets & FILES && (path_matches(pattern, file) || path_matches(pattern, module));
}

static bool term_matches(const struct term *term, const char *body)
{
    bool matches = strcmp(term->pattern, "*") == 0; /* even a report with no call */
    for (struct checker_line line = {.rest = body}; checker_body_next(&line);)
        matches = matches || line_matches(term, &line);
    return matches;
}

bool checker_suppress_matches(enum checker_check check, const char *body)
{
    bool matches = false;
    for (size_t i = 0; i < rules.count && !matches; i++) {
        const struct rule *rule = &rules.items[i];
        matches = rule->checks & CHECKER_BIT(check);
        for (size_t j = 0; j < rule->terms.count && matches; j++)
            matches = term_matches(&rule->terms.items[j], body);
    }
    return matches;
}

/* Returns whether the frame has a position that is not in the rule yet. */
static bool suggest_frame(const char *const fields[], struct checker_text *rule)
{
    bool has_line = *fields[CHECKER_FRAME_FILE];
    const char *number = fields[has_line ? CHECKER_FRAME_LINE : CHECKER_FRAME_OFFSET];
    struct checker_text term = {0};
    checker_text_printf(&term, AT_PREFIX);
    for (const char *name = basename(fields[has_line ? CHECKER_FRAME_FILE : CHECKER_FRAME_MODULE]);
         *name; name++)
        checker_text_printf(&term, "%s%c", strchr("*?[\\#:", *name) ? "\\" : "", *name);
    checker_text_printf(&term, "%c%s ", has_line ? ':' : '+', number);
    bool is_new = *number && !strstr(checker_text_string(rule), checker_text_string(&term));
    if (is_new)
        checker_text_append(rule, term.data, term.size);
    checker_text_free(&term);
    return is_new;
}

/* Adds the frame at `level` of each stack that is wanted so deep, and returns how many that were.
 */
static int suggest_level(const char *body, const struct checker_place *place, int level, int most,
                         struct checker_text *rule)
{
    int added = 0, stack = -1, depth = 0;
    for (struct checker_line line = {.rest = body}; checker_body_next(&line);) {
        if (line.kind != CHECKER_LINE_FRAME) {
            depth = 0;
            continue;
        }
        if (depth == 0)
            stack++;
        if (depth++ == level && stack < CHECKER_PLACE_STACKS && added < most &&
            (level < place->depths[stack] || (place->fault == 0 && level < SUGGESTED_DEPTH)))
            added += suggest_frame(line.fields, rule);
    }
    return added;
}

void checker_suppress_suggest(enum checker_check check, const char *body, struct checker_text *rule)
{
    struct checker_place place = checker_place_of(body);
    struct checker_text terms = {0};
    for (int level = 0, count = 0; level < MOST_SUGGESTED; level++)
        count += suggest_level(body, &place, level, MOST_SUGGESTED - count, &terms);
    checker_text_printf(rule, "%s ", checker_checks[check].name);
    if (terms.size > 0)
        checker_text_append(rule, terms.data, terms.size - 1);
    else
        checker_text_printf(rule, FUNCTION_PREFIX "*");
    checker_text_free(&terms);
}
