#include "collector/sources/nvtx/scope_path.h"

#include "util/compiler.h"
#include "util/escape.h"

#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"

/* In the first column '#' stands for a number and '*' for an id; '%' repeats them in turn. */
static const char *const forms[][2] = {
    {"GPU[UUID:*]", "the GPU with the UUID %"},
    {"GPU[CUDAID:#]", "CUDA device %"},
    {"GPU[NVSMI:#]", "GPU % of nvidia-smi"},
    {"CPU[#:#]", "package %, logical CPU %"},
    {"CPU[OS:#:#]", "package %, logical CPU % as the system counts"},
    {"CPU[HW:#:#]", "package %, core %"},
    {"CPU[NUMA_OS:#:#]", "NUMA node %, logical CPU % as the system counts"},
    {"CPU[NUMA_HW:#:#]", "NUMA node %, core %"},
};

static bool describe(struct nvtx_scope_node *node, const char *form, const char *words)
{
    const char *at = node->text;
    char meaning[sizeof node->meaning] = "";
    for (; *form != '\0'; form++) {
        size_t length = *form == '#'   ? strspn(at, DIGITS)
                        : *form == '*' ? strcspn(at, "]")
                                       : *form == *at;
        if (length == 0)
            return false;
        if (*form == '#' || *form == '*') {
            size_t used = strlen(meaning);
            int lead = (int)strcspn(words, "%");
            snprintf(meaning + used, sizeof meaning - used, "%.*s%.*s", lead, words, (int)length,
                     at);
            words += lead + 1;
        }
        at += length;
    }
    snprintf(node->meaning, sizeof node->meaning, "%s%s", meaning, words);
    return true;
}

/* A key such as GPU[0] is an ordinary one. One that starts like a form must be one. */
static const char *find_meaning(struct nvtx_scope_node *node)
{
    const char *fault = NULL;
    for (size_t i = 0; i < VT_COUNT_OF(forms); i++) {
        size_t lead = strcspn(forms[i][0], "#*");
        if (describe(node, forms[i][0], forms[i][1]))
            return NULL;
        if (forms[i][0][lead - 1] == ':' && strncmp(node->text, forms[i][0], lead) == 0)
            fault = "the id of a GPU or CPU is missing or malformed";
    }
    return fault;
}

/* Skips to the next of / [ ] that is not escaped. */
static const char *skip_name(const char *at)
{
    for (; *at != '\0' && strchr("/[]", *at) == NULL; at++)
        at += at[0] == '\\' && at[1] != '\0';
    return at;
}

static const char *find_end(const char *start, const char **fault)
{
    const char *at = skip_name(start);
    if (*at == '[') {
        const char *key = at + 1;
        const char *close = skip_name(key);
        if (*close != ']')
            *fault = "a '[' is not closed; in a name, write \\[";
        else if (at == start || close == key)
            *fault = "name[key] needs a name and a key";
        at = close + (*close == ']');
    }
    if (*fault == NULL && *at != '\0' && *at != '/')
        *fault = "only a '/' may follow name[key]; in a name, write \\[ and \\]";
    return at;
}

/* What a terminal could not show takes more characters escaped than it has. */
static bool is_printable(const char *text)
{
    size_t characters = 0;
    for (const char *c = text; *c != '\0'; c++)
        characters += (*c & 0xc0) != 0x80;
    return vt_escape_terminal(NULL, text) == characters;
}

bool nvtx_scope_path_next(const char **path, struct nvtx_scope_node *node, const char **fault)
{
    const char *start = *path + strspn(*path, "/");
    *fault = is_printable(start) ? NULL : "it is not printable UTF-8";
    if (*start == '\0' || *fault != NULL)
        return false;
    *path = find_end(start, fault);
    *node = (struct nvtx_scope_node){.text = start, .length = (size_t)(*path - start)};
    if (*fault == NULL)
        *fault = find_meaning(node);
    return *fault == NULL;
}
