/* Ties sampled PCs to code objects: those that the user names, or the files that the run loaded. */
#include "analyzer/import/rocprof.h"
#include "analyzer/samples/code.h"
#include "util/failure.h"

#include <ctype.h>
#include <inttypes.h>

struct candidate {
    const char *path;
    int64_t id;      /* the only code object that it may be, or 0 */
    bool is_certain; /* the user has said so */
    bool is_given, used, problem_told;
    struct code *code; /* NULL if it cannot be read */
};

struct mapper {
    struct rocprof *import;
    VT_ARRAY(struct candidate) candidates; /* the given ones first */
    struct vt_map by_uri;
    struct rocprof_process *process;
    struct rocprof_object object;
    VT_ARRAY(struct rocprof_place *) places; /* in `object` */
};

/* "file:///a%20b#offset=4096&size=8192" */
static struct candidate open_uri(struct rocprof *import, const char *uri)
{
    static const char scheme[] = "file://";
    struct candidate candidate = {0};
    if (strncmp(uri, scheme, strlen(scheme)) != 0)
        return candidate;
    char *path = must_format("%s", uri);
    char *out = path;
    const char *at = uri + strlen(scheme);
    for (; *at != '\0' && *at != '#' && *at != '?'; at++) {
        *out++ = *at;
        if (*at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            out[-1] = (char)strtol((const char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        }
    }
    *out = '\0';
    const char *offset = strstr(at, "offset=");
    const char *size = strstr(at, "size=");
    char *error = NULL;
    candidate.path = rocprof_text(import, path);
    candidate.code = code_open(path, offset ? strtoull(offset + strlen("offset="), NULL, 0) : 0,
                               size ? strtoull(size + strlen("size="), NULL, 0) : 0, &error);
    free(error);
    free(path);
    return candidate;
}

/* "FILE", "ID=FILE", or a URI as rocprofv3 writes them. */
static bool add_given(struct mapper *mapper, const char *word, char **error)
{
    static const char dumped[] = "_code_object_id_";
    char *end = NULL;
    int64_t id = strtoll(word, &end, 10);
    bool is_certain = id > 0 && *end == '=';
    const char *path = is_certain ? end + 1 : word;
    const char *number = strstr(basename(path), dumped);
    if (!is_certain)
        id = number ? strtoll(number + strlen(dumped), NULL, 10) : 0;
    struct code *code = open_uri(mapper->import, path).code;
    if (code == NULL && (code = code_open(path, 0, 0, error)) == NULL)
        return false;
    MUST_PUSH(&mapper->candidates,
              (struct candidate){path, id, is_certain, .is_given = true, .code = code});
    if (!code_is_for_amd_gpu(code))
        return vt_fail(error,
                       "%s is not a code object for an AMD GPU; for one inside a program, give "
                       "the file:// URI that roc-obj-ls prints",
                       path);
    return true;
}

static bool is_kernel_of(const struct rocprof_object *object, const char *name)
{
    for (size_t i = 0; i < object->kernels.count; i++) {
        if (object->kernels.items[i] == name)
            return true;
    }
    return false;
}

static bool same_mnemonic(const char *left, const char *right)
{
    size_t length = strcspn(left, " \t");
    return length == strcspn(right, " \t") && strncmp(left, right, length) == 0;
}

/* A file that was rebuilt since the run would give wrong lines. Releases of LLVM spell a few
 * instructions differently, so most must agree, not all. */
static bool fits(struct mapper *mapper, struct code *code)
{
    size_t agreeing = 0;
    bool has_kernel = mapper->object.kernels.count == 0;
    for (size_t i = 0; i < mapper->places.count; i++) {
        const struct instruction *recorded = &mapper->places.items[i]->is;
        struct vt_code_place place;
        code_locate(code, recorded->offset, &place);
        if (*place.function == '\0')
            continue;
        has_kernel =
            has_kernel ||
            is_kernel_of(&mapper->object, rocprof_function_name(mapper->import, place.function));
        const char *text = code_text(code, recorded->offset);
        agreeing += text != NULL ? *recorded->text == '\0' || same_mnemonic(text, recorded->text)
                                 : code_problem(code) != NULL;
    }
    return has_kernel && 4 * agreeing >= 3 * mapper->places.count;
}

static struct candidate *choose(struct mapper *mapper, struct candidate *loaded)
{
    for (int certain = 1; certain >= 0; certain--) {
        for (struct candidate *given = mapper->candidates.items; given < loaded && given->is_given;
             given++) {
            if (given->is_certain == certain &&
                (given->id == 0 || given->id == mapper->object.id) &&
                (certain || fits(mapper, given->code)))
                return given;
        }
    }
    if (loaded->code == NULL)
        return NULL;
    if (code_is_for_amd_gpu(loaded->code) && fits(mapper, loaded->code))
        return loaded;
    if (!loaded->problem_told)
        rocprof_note(mapper->import,
                     "%s does not fit the samples, so it is not read; was it rebuilt?",
                     loaded->path);
    loaded->problem_told = true;
    return NULL;
}

/* What the code object does not tell stays as it is. */
static void describe(struct rocprof *import, struct code *code, const char *text,
                     struct instruction *is)
{
    struct vt_code_place place;
    code_locate(code, is->offset, &place);
    is->function = rocprof_function_name(import, place.function);
    is->inlined = rocprof_function_name(import, place.inlined);
    if (place.symbol.line > 0) {
        is->file = rocprof_text(import, place.symbol.file);
        is->line = place.symbol.line;
    }
    if (text != NULL)
        is->text = rocprof_text(import, text);
}

static void map_places(struct mapper *mapper, struct candidate *chosen)
{
    struct rocprof *import = mapper->import;
    struct vt_map listed = {0};
    for (size_t i = 0; i < mapper->places.count; i++) {
        struct instruction *is = &mapper->places.items[i]->is;
        is->module = rocprof_text(import, chosen->path);
        describe(import, chosen->code, code_text(chosen->code, is->offset), is);
        struct code_lines lines = code_function(chosen->code, is->offset);
        size_t next = listed.count;
        if (lines.count == 0 || must_index(&listed, (uint64_t)lines.items[0].address, next) != next)
            continue;
        for (size_t line = 0; line < lines.count; line++) {
            struct instruction neighbour = rocprof_instruction(import, "", "");
            neighbour.module = is->module;
            neighbour.offset = lines.items[line].address;
            describe(import, chosen->code, lines.items[line].text, &neighbour);
            MUST_PUSH(&mapper->process->neighbours, neighbour);
        }
    }
    vt_map_clear(&listed);
    if (code_problem(chosen->code) != NULL && !chosen->used)
        rocprof_note(import, "only the sampled instructions are listed: %s",
                     code_problem(chosen->code));
    chosen->used = true;
}

static void map_object(struct mapper *mapper, const struct rocprof_object *object)
{
    struct rocprof_process *process = mapper->process;
    mapper->object = *object;
    mapper->places.count = 0;
    for (size_t i = 0; i < process->places.count; i++) {
        if (process->places.items[i].object == object->id && process->places.items[i].offset >= 0)
            MUST_PUSH(&mapper->places, &process->places.items[i]);
    }
    if (mapper->places.count == 0)
        return;
    struct candidate *loaded =
        MUST_FIND(&mapper->candidates, &mapper->by_uri, (uintptr_t)object->uri,
                  open_uri(mapper->import, object->uri));
    char name[48];
    snprintf(name, sizeof name, "code object %" PRId64, object->id);
    for (size_t i = 0; i < mapper->places.count; i++) {
        struct rocprof_place *place = mapper->places.items[i];
        place->is.module = loaded->path ? loaded->path : rocprof_text(mapper->import, name);
        place->is.offset = (int64_t)((uint64_t)place->offset + (uint64_t)object->shift);
    }
    struct candidate *chosen = choose(mapper, loaded);
    if (chosen != NULL)
        map_places(mapper, chosen);
}

/* Returns whether its samples have PCs. */
static bool map_process(struct mapper *mapper, struct rocprof_process *process)
{
    struct vt_map done = {0};
    mapper->process = process;
    for (size_t i = 0; i < process->places.count; i++) {
        struct rocprof_object unlisted = {process->places.items[i].object,
                                          .uri = rocprof_text(mapper->import, "")};
        size_t next = done.count;
        if (unlisted.id == 0 || must_index(&done, (uint64_t)unlisted.id, next) != next)
            continue;
        const struct rocprof_object *object = &unlisted;
        for (size_t listed = 0; listed < process->objects.count; listed++) {
            if (process->objects.items[listed].id == unlisted.id)
                object = &process->objects.items[listed];
        }
        map_object(mapper, object);
    }
    bool has_pcs = done.count > 0;
    vt_map_clear(&done);
    return has_pcs;
}

bool rocprof_map_places(struct rocprof *import, char **error)
{
    struct mapper mapper = {.import = import};
    const struct import_request *request = import->request;
    bool has_pcs = false;
    for (size_t i = 0; i < request->code_object_count && *error == NULL; i++)
        add_given(&mapper, request->code_objects[i], error);
    for (size_t i = 0; i < import->processes.count && *error == NULL; i++)
        has_pcs |= map_process(&mapper, import->processes.items[i]);
    for (size_t i = 0; i < mapper.candidates.count; i++) {
        const struct candidate *candidate = &mapper.candidates.items[i];
        if (candidate->is_given && !candidate->used && *error == NULL)
            rocprof_note(import, "%s is not used: %s", candidate->path,
                         has_pcs ? "it fits no code object that has samples"
                                 : "no sample has a PC; only rocprofv3's JSON holds them");
        code_close(candidate->code);
    }
    vt_map_clear(&mapper.by_uri);
    free(mapper.candidates.items);
    free(mapper.places.items);
    return *error == NULL;
}
