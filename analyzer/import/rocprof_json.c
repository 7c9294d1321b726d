/* rocprofv3's JSON. Records refer to tables that may come before or after them, so names are
 * filled in where a process ends. */
#include "analyzer/import/json.h"
#include "analyzer/import/rocprof.h"
#include "util/failure.h"

#define ROOT "rocprofiler-sdk-tool[]"

enum field {
    ID,
    START,
    END,
    TID,
    KIND,
    OPERATION,
    AGENT,
    OTHER_AGENT,
    QUEUE,
    DISPATCH,
    BYTES,
    OBJECT,
    OFFSET,
    INDEX,
    TYPE_INDEX,
    CORRELATION,
    ISSUED,
    BASE,
    DELTA,
    GRID,
    GROUP = GRID + 3,
    NUMBERS = GROUP + 3,
    NAME = NUMBERS, /* the fields from here on are texts */
    OTHER_NAME,
    FIELDS
};

struct field_name {
    const char *path; /* NULL ends a list */
    enum field field;
    bool required;
};

/* What a piece of work or a range refers to. */
struct references {
    int64_t id, kind, operation, agent, other_agent;
};

struct api {
    VT_ARRAY(const char *) operations;
};

struct kernel_symbol {
    int64_t object;
    const char *symbol;
};

/* The tables of one process. */
struct tables {
    struct vt_map agents, kernels, messages;
    VT_ARRAY(struct kernel_symbol) symbols;
    VT_ARRAY(struct api) apis;
    struct api next_api;
    VT_ARRAY(const char *) instructions, comments;
    VT_ARRAY(struct references) work_references, range_references;
    VT_ARRAY(int64_t) place_indices;
};

struct parser {
    struct rocprof *import;
    const char *path;
    struct rocprof_process *process; /* NULL between processes */
    struct tables tables;

    /* The record being read. */
    const struct section *section;
    bool present[FIELDS];
    int64_t numbers[NUMBERS];
    const char *name, *other_name;
};

struct section {
    const char *path;
    const struct field_name *fields;
    void (*take)(struct parser *parser, const int64_t *numbers);
    const char *class_name; /* of ranges */
};

static void take_metadata(struct parser *parser, const int64_t *numbers)
{
    parser->process->pid = numbers[ID];
    parser->process->host = parser->name;
    parser->process->program = rocprof_text(parser->import, basename(parser->other_name));
}

static void take_agent(struct parser *parser, const int64_t *numbers)
{
    int64_t number = numbers[parser->present[TYPE_INDEX] ? TYPE_INDEX : INDEX];
    must(vt_map_put_number(&parser->tables.agents, (uint64_t)numbers[ID],
                           (uint32_t)number + UINT64_C(1)));
}

static void take_api(struct parser *parser, const int64_t *numbers)
{
    (void)numbers;
    MUST_PUSH(&parser->tables.apis, parser->tables.next_api);
    parser->tables.next_api = (struct api){0};
}

static void take_message(struct parser *parser, const int64_t *numbers)
{
    must(vt_map_put(&parser->tables.messages, (uint64_t)numbers[ID], (char *)parser->name));
}

static void take_object(struct parser *parser, const int64_t *numbers)
{
    int64_t shift = (int64_t)((uint64_t)numbers[BASE] - (uint64_t)numbers[DELTA]);
    MUST_PUSH(&parser->process->objects,
              (struct rocprof_object){numbers[ID], parser->name,
                                      .shift = parser->present[DELTA] ? shift : 0});
}

static void take_symbol(struct parser *parser, const int64_t *numbers)
{
    const char *symbol = rocprof_function_name(parser->import, parser->name);
    const char *name =
        *parser->other_name ? rocprof_function_name(parser->import, parser->other_name) : symbol;
    must(vt_map_put(&parser->tables.kernels, (uint64_t)numbers[ID], (char *)name));
    MUST_PUSH(&parser->tables.symbols, (struct kernel_symbol){numbers[OBJECT], symbol});
}

static struct references references_in(const int64_t *numbers)
{
    return (struct references){numbers[ID], numbers[KIND], numbers[OPERATION], numbers[AGENT],
                               numbers[OTHER_AGENT]};
}

static void take_kernel(struct parser *parser, const int64_t *numbers)
{
    struct rocprof_work work = {numbers[START],
                                numbers[END],
                                .kind = STF_GPU_KERNEL,
                                .queue = numbers[QUEUE],
                                .dispatch = numbers[DISPATCH],
                                .correlation = numbers[CORRELATION]};
    rocprof_set_grid(&work, numbers + GRID, numbers + GROUP);
    MUST_PUSH(&parser->process->works, work);
    MUST_PUSH(&parser->tables.work_references, references_in(numbers));
}

static void take_copy(struct parser *parser, const int64_t *numbers)
{
    MUST_PUSH(&parser->process->works,
              (struct rocprof_work){numbers[START], numbers[END], .kind = STF_GPU_COPY,
                                    .bytes = numbers[BYTES], .correlation = numbers[CORRELATION]});
    MUST_PUSH(&parser->tables.work_references, references_in(numbers));
}

static void take_range(struct parser *parser, const int64_t *numbers)
{
    const char *class_name = rocprof_text(parser->import, parser->section->class_name);
    MUST_PUSH(&parser->process->ranges,
              (struct rocprof_range){numbers[START], numbers[END], NULL, class_name, numbers[TID],
                                     numbers[ID]});
    MUST_PUSH(&parser->tables.range_references, references_in(numbers));
}

static void take_sample(struct parser *parser, const int64_t *numbers)
{
    struct rocprof_process *process = parser->process;
    int64_t offset = parser->present[OFFSET] ? MAX(numbers[OFFSET], -1) : -1;
    int64_t index = parser->present[INDEX] ? numbers[INDEX] : -1;
    uint64_t key = vt_hash_add(
        vt_hash_add(vt_hash_add(0, (uint64_t)numbers[OBJECT]), (uint64_t)offset), (uint64_t)index);
    size_t place = must_index(&process->place_positions, key, process->places.count);
    if (place == process->places.count) {
        MUST_PUSH(&process->places, (struct rocprof_place){numbers[OBJECT], .offset = offset});
        MUST_PUSH(&parser->tables.place_indices, index);
    }
    struct rocprof_sample sample = {numbers[START], numbers[DISPATCH], (uint32_t)place,
                                    STF_SAMPLE_PLAIN,
                                    rocprof_stall_reason(parser->import, parser->name)};
    if (parser->present[ISSUED])
        sample.state = numbers[ISSUED] ? STF_SAMPLE_ISSUED : STF_SAMPLE_STALLED;
    MUST_PUSH(&process->samples, sample);
}

#define FIELDS_OF(...) ((const struct field_name[]){__VA_ARGS__, {0}})
#define NEEDS(path, field) \
    {                      \
        path, field, true  \
    }
#define MAY_HAVE(path, field) \
    {                         \
        path, field, false    \
    }
#define INTERVAL NEEDS("start_timestamp", START), NEEDS("end_timestamp", END)

static const struct field_name range_fields[] = {INTERVAL,
                                                 MAY_HAVE("thread_id", TID),
                                                 MAY_HAVE("kind", KIND),
                                                 MAY_HAVE("operation", OPERATION),
                                                 MAY_HAVE("correlation_id.internal", ID),
                                                 {0}};

static const struct field_name sample_fields[] = {NEEDS("record.timestamp", START),
                                                  MAY_HAVE("record.pc.code_object_id", OBJECT),
                                                  MAY_HAVE("record.pc.code_object_offset", OFFSET),
                                                  MAY_HAVE("record.dispatch_id", DISPATCH),
                                                  MAY_HAVE("record.wave_issued", ISSUED),
                                                  MAY_HAVE("record.snapshot.stall_reason", NAME),
                                                  MAY_HAVE("inst_index", INDEX),
                                                  {0}};

static const struct section sections[] = {
    {"metadata",
     FIELDS_OF(MAY_HAVE("pid", ID), MAY_HAVE("node.hostname", NAME),
               MAY_HAVE("command[]", OTHER_NAME)),
     .take = take_metadata},
    {"agents[]",
     FIELDS_OF(MAY_HAVE("id.handle", ID), MAY_HAVE("logical_node_id", INDEX),
               MAY_HAVE("logical_node_type_id", TYPE_INDEX)),
     .take = take_agent},
    {"strings.buffer_records[]", FIELDS_OF(MAY_HAVE("kind", NAME)), .take = take_api},
    {"strings.marker_api[]", FIELDS_OF(NEEDS("key", ID), NEEDS("value", NAME)),
     .take = take_message},
    {"code_objects[]",
     FIELDS_OF(NEEDS("code_object_id", ID), MAY_HAVE("uri", NAME), MAY_HAVE("load_base", BASE),
               MAY_HAVE("load_delta", DELTA)),
     .take = take_object},
    {"kernel_symbols[]",
     FIELDS_OF(NEEDS("kernel_id", ID), MAY_HAVE("code_object_id", OBJECT),
               MAY_HAVE("kernel_name", NAME), MAY_HAVE("formatted_kernel_name", OTHER_NAME)),
     .take = take_symbol},
    {"buffer_records.kernel_dispatch[]",
     FIELDS_OF(INTERVAL, MAY_HAVE("dispatch_info.kernel_id", ID),
               MAY_HAVE("correlation_id.internal", CORRELATION),
               MAY_HAVE("dispatch_info.agent_id.handle", AGENT),
               MAY_HAVE("dispatch_info.queue_id.handle", QUEUE),
               MAY_HAVE("dispatch_info.dispatch_id", DISPATCH),
               MAY_HAVE("dispatch_info.grid_size.x", GRID),
               MAY_HAVE("dispatch_info.grid_size.y", GRID + 1),
               MAY_HAVE("dispatch_info.grid_size.z", GRID + 2),
               MAY_HAVE("dispatch_info.workgroup_size.x", GROUP),
               MAY_HAVE("dispatch_info.workgroup_size.y", GROUP + 1),
               MAY_HAVE("dispatch_info.workgroup_size.z", GROUP + 2)),
     .take = take_kernel},
    {"buffer_records.memory_copy[]",
     FIELDS_OF(INTERVAL, MAY_HAVE("operation", OPERATION), MAY_HAVE("src_agent_id.handle", AGENT),
               MAY_HAVE("dst_agent_id.handle", OTHER_AGENT), MAY_HAVE("bytes", BYTES),
               MAY_HAVE("correlation_id.internal", CORRELATION)),
     .take = take_copy},
    {"buffer_records.marker_api[]", range_fields, take_range, "ROCTx"},
    {"buffer_records.hip_api[]", range_fields, take_range, "HIP"},
    {"buffer_records.hsa_api[]", range_fields, take_range, "HSA"},
    {"buffer_records.rccl_api[]", range_fields, take_range, "RCCL"},
    {"buffer_records.pc_sample_host_trap[]", sample_fields, .take = take_sample},
    {"buffer_records.pc_sample_stochastic[]", sample_fields, .take = take_sample},
};

/* What follows `start` and a '.' in `path`; "" if that is all of it, and NULL if it starts
 * otherwise.
 */
static const char *below(const char *path, const char *start)
{
    size_t length = strlen(start);
    if (strncmp(path, start, length) != 0 || (path[length] != '.' && path[length] != '\0'))
        return NULL;
    return path + length + (path[length] == '.');
}

static void clear_record(struct parser *parser)
{
    parser->section = NULL;
    memset(parser->present, 0, sizeof parser->present);
    memset(parser->numbers, 0, sizeof parser->numbers);
    parser->name = parser->other_name = rocprof_text(parser->import, "");
}

/* Returns the path within the record that `path` is in, or NULL if it is in none. */
static const char *enter(struct parser *parser, const char *path)
{
    if (parser->process == NULL)
        parser->process = rocprof_add_process(parser->import, parser->path, ROCPROF_JSON);
    for (size_t i = 0; i < VT_COUNT_OF(sections) && parser->section == NULL; i++) {
        if (below(path, sections[i].path) != NULL)
            parser->section = &sections[i];
    }
    return parser->section ? below(path, parser->section->path) : NULL;
}

static bool set_field(struct parser *parser, const struct field_name *name, const char *text,
                      char **error)
{
    enum field field = name->field;
    if (parser->present[field])
        return true;
    parser->present[field] = true;
    if (field >= NUMBERS) {
        *(field == NAME ? &parser->name : &parser->other_name) = rocprof_text(parser->import, text);
        return true;
    }
    char *end = NULL;
    errno = 0;
    parser->numbers[field] = (int64_t)strtoull(text, &end, 10);
    bool is_amount = field == START || field == END || field >= GRID;
    if (end == text || *end != '\0' || errno != 0 ||
        (is_amount && (uint64_t)parser->numbers[field] > INT64_MAX / 2))
        return vt_fail(error, "%s is '%.40s', not a whole number in its range", name->path, text);
    return true;
}

static bool on_value(void *context, const char *path, const char *text, char **error)
{
    struct parser *parser = context;
    struct tables *tables = &parser->tables;
    if ((path = below(path, ROOT)) == NULL)
        return true;
    const char *inner = enter(parser, path);
    if (inner == NULL) {
        if (strcmp(path, "strings.pc_sample_instructions[]") == 0)
            MUST_PUSH(&tables->instructions, rocprof_text(parser->import, text));
        else if (strcmp(path, "strings.pc_sample_comments[]") == 0)
            MUST_PUSH(&tables->comments, rocprof_text(parser->import, text));
        return true;
    }
    if (*inner == '\0')
        return vt_fail(error, "%s holds '%.40s' instead of an object", path, text);
    if (parser->section->take == take_api && strcmp(inner, "operations[]") == 0)
        MUST_PUSH(&tables->next_api.operations, rocprof_text(parser->import, text));
    for (const struct field_name *name = parser->section->fields; name->path != NULL; name++) {
        if (strcmp(inner, name->path) == 0)
            return set_field(parser, name, text, error);
    }
    return true;
}

#define ITEM_OR(array, index, fallback) \
    ((uint64_t)(index) < (array).count ? (array).items[index] : (fallback))

static int64_t agent_number(const struct tables *tables, int64_t handle)
{
    uint64_t found = vt_map_get_number(&tables->agents, (uint64_t)handle);
    return found > 0 ? (int64_t)found - 1 : handle;
}

static void name_work(struct parser *parser, struct rocprof_work *work, struct references refers)
{
    /* rocprofiler_memory_copy_operation_t */
    static const char *const directions[] = {"", "HOST_TO_HOST", "HOST_TO_DEVICE", "DEVICE_TO_HOST",
                                             "DEVICE_TO_DEVICE"};
    const struct tables *tables = &parser->tables;
    if (work->kind == STF_GPU_COPY) {
        bool known = (uint64_t)refers.operation < VT_COUNT_OF(directions);
        rocprof_set_copy(parser->import, work, known ? directions[refers.operation] : "",
                         agent_number(tables, refers.agent),
                         agent_number(tables, refers.other_agent));
        return;
    }
    const char *name = vt_map_get(&tables->kernels, (uint64_t)refers.id);
    work->name = name ? name : rocprof_text(parser->import, "(unknown kernel)");
    work->device = agent_number(tables, refers.agent);
}

static void name_range(struct parser *parser, struct rocprof_range *range, struct references refers)
{
    const struct tables *tables = &parser->tables;
    struct api api = ITEM_OR(tables->apis, refers.kind, (struct api){0});
    if (strcmp(range->class_name, "ROCTx") == 0)
        range->name = vt_map_get(&tables->messages, (uint64_t)refers.id);
    if (range->name == NULL)
        range->name =
            ITEM_OR(api.operations, refers.operation, rocprof_text(parser->import, "(unnamed)"));
}

static void fill_in_names(struct parser *parser)
{
    struct rocprof_process *process = parser->process;
    const struct tables *tables = &parser->tables;
    for (size_t i = 0; i < tables->work_references.count; i++)
        name_work(parser, &process->works.items[i], tables->work_references.items[i]);
    for (size_t i = 0; i < tables->range_references.count; i++)
        name_range(parser, &process->ranges.items[i], tables->range_references.items[i]);
    for (size_t i = 0; i < tables->place_indices.count; i++) {
        int64_t index = tables->place_indices.items[i];
        process->places.items[i].is =
            rocprof_instruction(parser->import, ITEM_OR(tables->instructions, index, ""),
                                ITEM_OR(tables->comments, index, ""));
    }
    for (size_t i = 0; i < process->objects.count; i++) {
        struct rocprof_object *object = &process->objects.items[i];
        for (size_t symbol = 0; symbol < tables->symbols.count; symbol++) {
            if (tables->symbols.items[symbol].object == object->id)
                MUST_PUSH(&object->kernels, tables->symbols.items[symbol].symbol);
        }
    }
}

static void clear_tables(struct tables *tables)
{
    for (size_t i = 0; i < tables->apis.count; i++)
        free(tables->apis.items[i].operations.items);
    void *arrays[] = {tables->symbols.items,
                      tables->apis.items,
                      tables->next_api.operations.items,
                      tables->instructions.items,
                      tables->comments.items,
                      tables->work_references.items,
                      tables->range_references.items,
                      tables->place_indices.items};
    for (size_t i = 0; i < VT_COUNT_OF(arrays); i++)
        free(arrays[i]);
    vt_map_clear(&tables->agents);
    vt_map_clear(&tables->kernels);
    vt_map_clear(&tables->messages);
    *tables = (struct tables){0};
}

static bool on_object_end(void *context, const char *path, char **error)
{
    struct parser *parser = context;
    if ((path = below(path, ROOT)) == NULL)
        return true;
    const char *inner = enter(parser, path);
    if (*path == '\0') {
        fill_in_names(parser);
        clear_tables(&parser->tables);
        clear_record(parser);
        parser->process = NULL;
    }
    if (inner == NULL || *inner != '\0' || parser->section == NULL)
        return true;
    for (const struct field_name *name = parser->section->fields; name->path != NULL; name++) {
        if (name->required && !parser->present[name->field])
            return vt_fail(error, "a record in %s lacks %s", path, name->path);
    }
    parser->section->take(parser, parser->numbers);
    clear_record(parser);
    return true;
}

bool rocprof_read_json(struct rocprof *import, const char *path, FILE *in, char **error)
{
    struct parser parser = {.import = import, .path = path};
    size_t before = import->processes.count;
    clear_record(&parser);
    json_walk(in, path, &(struct json_visitor){&parser, on_value, on_object_end}, error);
    clear_tables(&parser.tables);
    if (*error == NULL && (import->processes.count == before || parser.process != NULL))
        vt_fail(error,
                "%s is not from rocprofv3: it has no array of processes named "
                "rocprofiler-sdk-tool",
                path);
    return *error == NULL;
}
