/* GCC excludes a function if a word of the flag occurs in its name as the source spells it: with
 * its namespaces and classes, and without parameters or return type. */
#include "analyzer/samples/throttling.h"

#include "util/must.h"

#include <ctype.h>

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '~' || c & 0x80;
}

/* The start of the bracketed part that ends just before `end`. */
static const char *skip_back(const char *name, const char *end, char open, char close)
{
    for (int depth = 0; end > name;) {
        end--;
        depth += (*end == close) - (*end == open);
        if (depth == 0)
            break;
    }
    return end;
}

/* Where "operator" starts if that is the name which ends at `end`; else NULL. */
static const char *find_operator(const char *name, const char *end)
{
    static const char keyword[] = "operator";
    const char *start = end;
    while (start > name && strchr("+-*/%^&|~!=<>,()[] ", start[-1]) != NULL)
        start--;
    if (start == end || (size_t)(start - name) < strlen(keyword))
        return NULL;
    start -= strlen(keyword);
    return strncmp(start, keyword, strlen(keyword)) == 0 ? start : NULL;
}

/* GCC and the demangler spell template arguments and lambdas differently, so the word is the part
 * of the name that lies between them. */
static char *cpp_word(const char *name)
{
    const char *end = skip_back(name, strrchr(name, ')') + 1, '(', ')');
    if (find_operator(name, end) == NULL && end > name && end[-1] == '>')
        end = skip_back(name, end, '<', '>');
    if (find_operator(name, end) == NULL && end > name && end[-1] == ']') /* [abi:cxx11] */
        end = skip_back(name, end, '[', ']');
    while (end > name && end[-1] == ' ')
        end--;
    const char *start = find_operator(name, end) ? find_operator(name, end) : end;
    while (start > name && (is_word_character(start[-1]) || start[-1] == ':'))
        start--;
    return must_format("%.*s", (int)(end - start), start);
}

/* NULL where the name is not one from the source. */
static char *word_for(const char *name)
{
    static const char module_mark[] = "_MOD_"; /* gfortran: __module_MOD_name, and name_ */
    if (strncmp(name, "_Z", 2) == 0 || strstr(name, "+0x") != NULL)
        return NULL;
    if (strchr(name, ')') != NULL)
        return cpp_word(name);
    if (strncmp(name, "__", 2) == 0 && strstr(name, module_mark) != NULL)
        name = strstr(name, module_mark) + strlen(module_mark);
    size_t length = strcspn(name, "."); /* a clone or a nested function: name.2 */
    return must_format("%.*s", (int)(length - (length > 1 && name[length - 1] == '_')), name);
}

char *throttling_flag(const struct trace *trace)
{
    struct must_text words;
    struct vt_map seen = {0};
    must_text_begin(&words);
    for (size_t id = 1; id < trace->functions.count; id++) {
        char *word =
            trace->functions.items[id].throttled ? word_for(trace->functions.items[id].name) : NULL;
        size_t count = seen.count;
        if (word != NULL && *word != '\0' && strchr(word, '\'') == NULL &&
            must_index(&seen, vt_hash_text(0, word), count) == count) {
            fputs(count > 0 ? "," : "", words.out);
            for (const char *c = word; *c != '\0'; c++)
                fprintf(words.out, *c == ',' ? "\\%c" : "%c", *c);
        }
        free(word);
    }
    char *list = must_text_end(&words);
    const char *c = list;
    while (*c != '\0' && (isalnum((unsigned char)*c) || strchr("_:,", *c) != NULL))
        c++;
    const char *quote = *c != '\0' ? "'" : "";
    char *flag = seen.count > 0 ? must_format("-finstrument-functions-exclude-function-list=%s%s%s",
                                              quote, list, quote)
                                : NULL;
    free(list);
    vt_map_clear(&seen);
    return flag;
}
