#include "checker/report/suppress.h"

#include "checker/report/body.h"
#include "util/array.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FUNCTION_PREFIX "function:"
#define FILE_PREFIX "file:"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    LONGEST_LINE = 16384
};

struct rule {
    uint64_t checks;
    bool functions, files; /* what the pattern is compared with */
    char *pattern;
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

/* Returns what is wrong with the line, or NULL. */
static const char *add_rule(char *line)
{
    skip_prefix(&line, BYTE_ORDER_MARK);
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
    if (line) {
        line = trim(line);
        rule.functions = !skip_prefix(&line, FILE_PREFIX);
        rule.files = !rule.functions || !skip_prefix(&line, FUNCTION_PREFIX);
        line = trim(line);
    }
    if (!line || *line == '\0')
        return "expected " FUNCTION_PREFIX "PATTERN or " FILE_PREFIX "PATTERN after the check";
    rule.pattern = strdup(line);
    if (rule.pattern && VT_ARRAY_PUSH(&rules, rule))
        return NULL;
    free(rule.pattern);
    return strerror(ENOMEM);
}

void checker_suppress_load(const char *path, struct checker_text *complaints)
{
    FILE *file = fopen(path, "re");
    char line[LONGEST_LINE + 2];
    for (int number = 1; file && fgets(line, sizeof line, file); number++) {
        if (!strchr(line, '\n') && !feof(file)) {
            checker_text_printf(
                complaints,
                "%s:%d: the rest is ignored: the line is binary, or longer than %d bytes\n", path,
                number, LONGEST_LINE);
            break;
        }
        const char *fault = add_rule(line);
        if (fault)
            checker_text_printf(complaints, "%s:%d: line ignored: %s\n", path, number, fault);
    }
    if (!file || ferror(file))
        checker_text_printf(complaints, "cannot read the suppression file %s: %s\n", path,
                            strerror(errno));
    if (file)
        fclose(file);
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

static bool rule_matches(const struct rule *rule, const struct checker_line *line)
{
    if (line->kind == CHECKER_LINE_CALL)
        return rule->functions &&
               function_matches(rule->pattern, line->fields[CHECKER_CALL_FUNCTION]);
    if (line->kind != CHECKER_LINE_FRAME)
        return false;
    if (rule->functions && function_matches(rule->pattern, line->fields[CHECKER_FRAME_FUNCTION]))
        return true;
    return rule->files && (path_matches(rule->pattern, line->fields[CHECKER_FRAME_FILE]) ||
                           path_matches(rule->pattern, line->fields[CHECKER_FRAME_MODULE]));
}

bool checker_suppress_matches(enum checker_check check, const char *body)
{
    bool matches = false;
    for (size_t i = 0; i < rules.count && !matches; i++) {
        if (!(rules.items[i].checks & CHECKER_BIT(check)))
            continue;
        matches = strcmp(rules.items[i].pattern, "*") == 0; /* even a report with no call */
        for (struct checker_line line = {.rest = body}; checker_body_next(&line);)
            matches = matches || rule_matches(&rules.items[i], &line);
    }
    return matches;
}

static void append_literal(struct checker_text *rule, const char *prefix, const char *name)
{
    checker_text_printf(rule, "%s", prefix);
    for (; *name; name++)
        checker_text_printf(rule, "%s%c", strchr("*?[\\#", *name) ? "\\" : "", *name);
}

void checker_suppress_suggest(enum checker_check check, const char *body, struct checker_text *rule)
{
    checker_text_printf(rule, "%s ", checker_checks[check].name);
    size_t start = rule->size;
    for (struct checker_line line = {.rest = body}; checker_body_next(&line);) {
        if (line.kind != CHECKER_LINE_FRAME || rule->size > start)
            continue;
        if (*line.fields[CHECKER_FRAME_FUNCTION])
            append_literal(rule, FUNCTION_PREFIX, line.fields[CHECKER_FRAME_FUNCTION]);
        else if (*line.fields[CHECKER_FRAME_MODULE])
            append_literal(rule, FILE_PREFIX, basename(line.fields[CHECKER_FRAME_MODULE]));
    }
    if (rule->size == start)
        checker_text_printf(rule, FUNCTION_PREFIX "*");
}
