#include "analyzer/samples/annotation.h"

#include "analyzer/samples/code.h"
#include "util/must.h"
#include "util/text_file.h"

#include <sys/stat.h>

struct module {
    struct code *code; /* NULL if it cannot be used */
};

struct source {
    VT_ARRAY(char *) lines;
};

static struct code *open_module(struct trace *trace, const struct instruction *at)
{
    char *error = NULL;
    struct code *code = code_open(at->module, 0, 0, &error);
    if (code == NULL) {
        trace_note(trace, NOTE_REMARK, "instructions are missing: %s", error);
        free(error);
        return NULL;
    }
    struct vt_code_place place;
    code_locate(code, at->offset, &place);
    if (place.build == at->build)
        return code;
    trace_note(trace, NOTE_REMARK, "instructions are missing: %s has been rebuilt since the run",
               at->module);
    code_close(code);
    return NULL;
}

static struct code *code_of(struct annotator *annotator, const struct instruction *at)
{
    if (at->on_gpu || at->build == 0)
        return NULL;
    uint64_t key = vt_hash_add(at->build, (uintptr_t)at->module);
    struct module *module = vt_map_get(&annotator->modules, key);
    if (module == NULL) {
        module = must_allocate(1, sizeof *module);
        module->code = open_module(annotator->trace, at);
        must(vt_map_put(&annotator->modules, key, module));
    }
    return module->code;
}

static void note_problem(struct trace *trace, const struct code *code)
{
    if (code_problem(code) != NULL)
        trace_note(trace, NOTE_REMARK, "instructions are missing: %s", code_problem(code));
}

const char *annotation_text(struct annotator *annotator, const struct instruction *at)
{
    struct code *code = *at->text == '\0' ? code_of(annotator, at) : NULL;
    if (code == NULL)
        return at->text;
    const char *text = code_text(code, at->offset);
    note_problem(annotator->trace, code);
    return text ? text : "";
}

static char *read_regular(const char *path, struct stat *status)
{
    const char *why = NULL;
    bool regular = stat(path, status) == 0 && S_ISREG(status->st_mode);
    return regular ? vt_text_file_read(path, &why) : NULL;
}

/* In the user's folder, the longest end of the path that exists there counts. */
static char *read_source(const struct annotator *annotator, const struct instruction *at)
{
    struct trace *trace = annotator->trace;
    struct stat status;
    char *text = NULL;
    for (const char *end = at->file;
         annotator->source_folder != NULL && end != NULL && text == NULL;
         end = strchr(end + 1, '/')) {
        char *path = must_format("%s/%s", annotator->source_folder, end);
        text = read_regular(path, &status);
        free(path);
    }
    if (text != NULL)
        return text;
    text = read_regular(at->file, &status);
    if (text == NULL)
        trace_note(trace, NOTE_REMARK, "cannot read the source file %s; see --source-dir",
                   at->file);
    else if (!at->on_gpu && status.st_mtime > trace->realtime_ns / 1000000000 + 1)
        trace_note(trace, NOTE_REMARK, "%s has changed since the run; its lines may have moved",
                   at->file);
    return text;
}

const char *annotation_source(struct annotator *annotator, const struct instruction *at)
{
    if (at->line <= 0 || *at->file == '\0')
        return "";
    struct source *source = vt_map_get(&annotator->sources, (uintptr_t)at->file);
    if (source == NULL) {
        source = must_allocate(1, sizeof *source);
        must(vt_map_put(&annotator->sources, (uintptr_t)at->file, source));
        char *text = read_source(annotator, at), *rest = text;
        for (char *line; text != NULL && (line = vt_text_next_line(&rest)) != NULL;) {
            for (char *tab = line; (tab = strchr(tab, '\t')) != NULL;)
                *tab = ' ';
            MUST_PUSH(&source->lines, must_format("%s", line + strspn(line, " ")));
        }
        free(text);
    }
    return (size_t)at->line <= source->lines.count ? source->lines.items[at->line - 1] : "";
}

struct listing {
    struct annotator *annotator;
    annotation rows;
    struct vt_map listed, functions;
};

static uint64_t address_key(const struct instruction *at)
{
    return vt_hash_add(vt_hash_add(at->build, (uintptr_t)at->module), (uint64_t)at->offset);
}

static bool is_new(struct vt_map *seen, const struct instruction *at)
{
    size_t next = seen->count;
    return must_index(seen, address_key(at), next) == next;
}

static const char *plain_name(struct trace *trace, const char *name)
{
    char *plain = vt_demangle(name);
    name = trace_intern(trace, plain ? plain : name);
    free(plain);
    return name;
}

/* Adds the instructions without samples of the CPU function that `sampled` is in. */
static void add_disassembly(struct listing *listing, struct instruction sampled)
{
    struct trace *trace = listing->annotator->trace;
    struct code *code = *sampled.function ? code_of(listing->annotator, &sampled) : NULL;
    struct code_lines lines = code ? code_function(code, sampled.offset) : (struct code_lines){0};
    struct instruction at = sampled;
    at.offset = lines.count > 0 ? lines.items[0].address : -1;
    if (!is_new(&listing->functions, &at))
        return;
    for (size_t i = 0; i < lines.count; i++) {
        at.offset = lines.items[i].address;
        if (!is_new(&listing->listed, &at))
            continue;
        struct vt_code_place place;
        code_locate(code, at.offset, &place);
        at.inlined = plain_name(trace, place.inlined);
        at.file = trace_intern(trace, place.symbol.file);
        at.line = place.symbol.line;
        at.text = lines.items[i].text;
        MUST_PUSH(&listing->rows, (struct annotated_instruction){at, NULL});
    }
}

static bool is_in(const struct instruction *at, const struct instruction *function)
{
    return at->function == function->function && at->on_gpu == function->on_gpu &&
           (at->on_gpu || at->module == function->module);
}

/* Without addresses, the order of the source is the best there is. */
static int compare_rows(const void *left, const void *right)
{
    const struct instruction *a = &((const struct annotated_instruction *)left)->at;
    const struct instruction *b = &((const struct annotated_instruction *)right)->at;
    return FIRST_DIFFERENCE(strcmp(a->module, b->module), COMPARE(a->build, b->build),
                            COMPARE(a->offset, b->offset), strcmp(a->file, b->file),
                            COMPARE(a->line, b->line), strcmp(a->text, b->text));
}

void annotation_prepare(struct annotator *annotator, const struct hot_spots *instructions)
{
    annotation rows = {0};
    for (size_t i = 0; i < instructions->rows.count; i++)
        MUST_PUSH(&rows, (struct annotated_instruction){instructions->rows.items[i].at, NULL});
    SORT_ARRAY(&rows, compare_rows);
    for (size_t i = 0; i < rows.count; i++)
        annotation_text(annotator, &rows.items[i].at);
    free(rows.items);
}

annotation annotation_of_function(struct annotator *annotator, const struct hot_spot *function,
                                  const struct hot_spots *instructions)
{
    struct listing listing = {.annotator = annotator};
    for (size_t i = 0; i < instructions->rows.count; i++) {
        const struct hot_spot *spot = &instructions->rows.items[i];
        if (selection_party_key(spot->party) != selection_party_key(function->party) ||
            !is_in(&spot->at, &function->at))
            continue;
        struct annotated_instruction row = {spot->at, spot};
        row.at.text = annotation_text(annotator, &spot->at);
        MUST_PUSH(&listing.rows, row);
        is_new(&listing.listed, &spot->at);
    }
    for (size_t i = 0, sampled = listing.rows.count; i < sampled; i++)
        add_disassembly(&listing, listing.rows.items[i].at);
    const struct trace *trace = annotator->trace;
    for (size_t i = 1; function->at.on_gpu && i < trace->instructions.count; i++) {
        const struct instruction *at = &trace->instructions.items[i];
        if (at->offset >= 0 && is_in(at, &function->at) && is_new(&listing.listed, at))
            MUST_PUSH(&listing.rows, (struct annotated_instruction){*at, NULL});
    }
    vt_map_clear(&listing.listed);
    vt_map_clear(&listing.functions);
    SORT_ARRAY(&listing.rows, compare_rows);
    return listing.rows;
}

void annotation_release(struct annotator *annotator)
{
    for (size_t i = 0; i < annotator->modules.capacity; i++) {
        const struct module *module = annotator->modules.entries[i].pointer;
        code_close(module ? module->code : NULL);
    }
    for (size_t i = 0; i < annotator->sources.capacity; i++) {
        const struct source *source = annotator->sources.entries[i].pointer;
        for (size_t line = 0; source != NULL && line < source->lines.count; line++)
            free(source->lines.items[line]);
        free(source ? source->lines.items : NULL);
    }
    must_free_values(&annotator->modules);
    must_free_values(&annotator->sources);
}
