#include "analyzer/model/routine_names.h"

#include "util/must.h"

#include <ctype.h>

#define UNNAMED_SCOPE "(anonymous namespace)::"

/* Compilers turn a Fortran name into lower case, so a marker with capitals cannot be a part of one.
 * `end` is what follows the routine, before any suffix such as ".part.0". */
static const struct {
    const char *start, *marker, *end;
} fortran_forms[] = {{"__", "_MOD_", ""}, {"_QM", "P", ""}, {"", "_mp_", "_"}};

static bool is_fortran_name(const char *text, size_t length)
{
    return length > 0 && strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_") >= length;
}

const char *routine_names_readable(struct trace *trace, const char *name)
{
    for (size_t i = 0; i < VT_COUNT_OF(fortran_forms); i++) {
        const __typeof__(fortran_forms[0]) *form = &fortran_forms[i];
        if (strncmp(name, form->start, strlen(form->start)) != 0)
            continue;
        const char *module = name + strlen(form->start);
        const char *marker = strstr(module, form->marker);
        if (marker == NULL || !is_fortran_name(module, (size_t)(marker - module)))
            continue;
        const char *routine = marker + strlen(form->marker);
        const char *suffix = strchrnul(routine, '.');
        const char *end = suffix - strlen(form->end);
        if (end <= routine || strncmp(end, form->end, strlen(form->end)) != 0 ||
            !is_fortran_name(routine, (size_t)(end - routine)))
            continue;
        char *text = must_format("%.*s::%.*s%s", (int)(marker - module), module,
                                 (int)(end - routine), routine, suffix);
        const char *readable = trace_intern(trace, text);
        free(text);
        return readable;
    }
    return trace_intern(trace, name);
}

/* Copies a demangled C++ name without its result, its template arguments and its parameters. */
static size_t copy_without_types(const char *name, char *out)
{
    size_t length = 0;
    int depth = 0;
    for (const char *at = name; *at != '\0'; at++) {
        if (depth == 0 && strncmp(at, UNNAMED_SCOPE, strlen(UNNAMED_SCOPE)) == 0) {
            at += strlen(UNNAMED_SCOPE) - 1;
            continue;
        }
        bool begins_word = length == 0 || out[length - 1] == ':';
        if (depth == 0 && begins_word && strncmp(at, "operator", strlen("operator")) == 0 &&
            !isalnum((unsigned char)at[strlen("operator")]) && at[strlen("operator")] != '\0') {
            size_t size = (size_t)(strchrnul(at + strlen("operator") + 1, '(') - at);
            memcpy(out + length, at, size);
            return length + size;
        }
        if (depth == 0 && *at == '(')
            break;
        depth += *at == '<';
        if (depth == 0 && *at == ' ')
            length = 0;
        else if (depth == 0)
            out[length++] = *at;
        depth -= *at == '>' && depth > 0;
    }
    return length;
}

/* The compiler's copies and parts of a function have its name, and then one of these. */
static size_t length_without_clone(const char *name)
{
    static const char *const suffixes[] = {"._omp_fn.", ".constprop.", ".isra.",        ".part.",
                                           ".cold",     ".lto_priv.",  ".omp_outlined", ".llvm."};
    size_t length = strlen(name);
    for (size_t i = 0; i < VT_COUNT_OF(suffixes); i++) {
        const char *found = strstr(name, suffixes[i]);
        if (found != NULL)
            length = MIN(length, (size_t)(found - name));
    }
    return length;
}

const char *routine_names_brief(struct trace *trace, const char *name)
{
    char *text = must_format("%s", name);
    size_t length = strchr(name, '(') ? copy_without_types(name, text) : length_without_clone(name);
    text[length] = '\0';
    const char *brief = trace_intern(trace, length > 0 ? text : name);
    free(text);
    return brief;
}
