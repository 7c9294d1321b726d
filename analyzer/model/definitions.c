/* To add a kind of definition, give it a case in define(). If events refer to it by id, store the
 * id with set_id() and name its field in analyzer/model/cursor.c. */
#include "analyzer/model/definitions.h"

#include "analyzer/model/function_flags.h"
#include "analyzer/model/gpu_pending.h"
#include "analyzer/model/routine_names.h"
#include "analyzer/model/shared_definitions.h"
#include "analyzer/model/sites.h"
#include "analyzer/model/statistics.h"
#include "analyzer/model/usage.h"
#include "util/must.h"

enum {
    DEEPEST_CALLERS = 1 << 13
};

/* A SITE as its process wrote it. It may refer to strings and sites that come later. */
struct local_site {
    int64_t id, caller, function, file, line, module, offset;
    uint32_t global;
};

struct unifier {
    struct trace *trace;
    struct vt_map functions, comms, windows, files, properties, labels, counters;
    struct vt_map instructions;
    struct site_table sites;

    /* Of the process being read. */
    uint32_t rank;
    struct process *process;
    struct vt_map strings, site_positions, thread_names, build_ids;
    VT_ARRAY(struct local_site) local_sites;
};

/* The kinds in process->ids. The position of a member in a communicator is stored there too. */
enum {
    MEMBER_POSITION = 255
};

static uint64_t id_key(unsigned kind, int64_t id)
{
    return (uint64_t)id << 8 | kind;
}

uint32_t trace_mapped_id(const struct process *process, enum stf_kind kind, int64_t id)
{
    return (uint32_t)vt_map_get_number(&process->ids, id_key(kind, id));
}

/* False for an id that would leave a long gap, which the map then takes. */
static bool set_listed_id(struct process *process, unsigned kind, int64_t id, size_t global)
{
    enum {
        LONGEST_GAP = 16
    };
    id_list *list = kind == STF_SITE ? &process->site_ids : &process->function_ids;
    if ((uint64_t)id > list->count + LONGEST_GAP)
        return false;
    while (list->count <= (uint64_t)id) {
        uint32_t mapped = trace_mapped_id(process, kind, (int64_t)list->count);
        MUST_PUSH(list, mapped);
    }
    list->items[id] = (uint32_t)global;
    return true;
}

static void set_id(struct process *process, unsigned kind, int64_t id, size_t global)
{
    bool is_listed =
        (kind == STF_SITE || kind == STF_FUNCTION) && set_listed_id(process, kind, id, global);
    if (is_listed && kind == STF_SITE)
        return; /* they are many, and nothing searches the map for them */
    must(vt_map_put_number(&process->ids, id_key(kind, id), global));
}

bool trace_rank_has_class(const struct trace *trace, uint32_t rank, const char *class_name)
{
    const struct vt_map *ids = &trace->processes.items[rank].ids;
    for (size_t i = 0; i < ids->capacity; i++) {
        const struct vt_map_entry *entry = &ids->entries[i];
        if (entry->number != 0 && (uint8_t)entry->key == STF_FUNCTION &&
            strcmp(trace->functions.items[entry->number].class_name, class_name) == 0)
            return true;
    }
    return false;
}

const struct member *trace_member(const struct trace *trace, uint32_t comm, uint32_t rank)
{
    const struct vt_map *ids = &trace->processes.items[rank].ids;
    uint64_t position = vt_map_get_number(ids, id_key(MEMBER_POSITION, comm));
    return position > 0 ? &trace->comms.items[comm].members.items[position - 1] : NULL;
}

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left;
    const struct member *b = right;
    return a->side != b->side ? COMPARE(a->side, b->side) : COMPARE(a->rank, b->rank);
}

int32_t trace_world_rank(const struct trace *trace, uint32_t comm, uint32_t rank, int64_t peer)
{
    const struct comm *entry = &trace->comms.items[comm];
    const struct member *self = trace_member(trace, comm, rank);
    if (self == NULL || peer < 0 || peer >= entry->size || peer > INT32_MAX)
        return RANK_OUTSIDE;
    struct member wanted = {.side = entry->is_inter && self->side == 0, .rank = (int32_t)peer};
    const struct member *found = bsearch(&wanted, entry->members.items, entry->members.count,
                                         sizeof wanted, compare_members);
    if (found != NULL)
        return (int32_t)found->world_rank;
    /* A rank that left no definitions can still be named in a communicator like the world. */
    bool like_world = !entry->is_inter && (size_t)entry->size == trace->processes.count &&
                      (uint32_t)self->rank == rank;
    return like_world && trace->processes.items[peer].block_count == 0 ? (int32_t)peer
                                                                       : RANK_OUTSIDE;
}

static const char *string_of(struct unifier *unifier, int64_t id)
{
    const char *text = vt_map_get(&unifier->strings, (uint64_t)id);
    return text ? text : trace_intern(unifier->trace, "");
}

static uint64_t add_string(uint64_t hash, const char *interned)
{
    return vt_hash_add(hash, (uintptr_t)interned);
}

static size_t unify_function(struct unifier *unifier, const char *name, const char *class_name,
                             const char *domain)
{
    struct trace *trace = unifier->trace;
    struct function function = {
        .name = routine_names_readable(trace, name),
        .class_name = trace_intern(trace, *class_name ? class_name : "Application"),
        .domain = trace_intern(trace, domain),
        .is_mpi = strcmp(class_name, "MPI") == 0 || strcmp(class_name, STF_SHMEM_CLASS) == 0};
    uint64_t key =
        add_string(add_string(add_string(0, function.name), function.class_name), function.domain);
    return (size_t)(MUST_FIND(&trace->functions, &unifier->functions, key, function) -
                    trace->functions.items);
}

static void define_function(struct unifier *unifier, const int64_t *keys, const char *name)
{
    size_t id =
        unify_function(unifier, name, string_of(unifier, keys[1]), string_of(unifier, keys[2]));
    struct function *function = &unifier->trace->functions.items[id];
    if (((function->flags | keys[3]) & STF_FLAGS_STATED) == 0)
        function->flags |= function_flags_by_name(function) | STF_FLAGS_STATED;
    function->flags |= keys[3];
    if (id != 0)
        set_id(unifier->process, STF_FUNCTION, keys[0], id);
}

static uint32_t unify_site(struct unifier *unifier, int64_t id, int depth)
{
    uint64_t position = vt_map_get_number(&unifier->site_positions, (uint64_t)id);
    if (position == 0 || depth > DEEPEST_CALLERS)
        return 0;
    struct local_site *local = &unifier->local_sites.items[position - 1];
    if (local->global != 0)
        return local->global;
    uint32_t caller =
        unifier->sites.how.with_paths ? unify_site(unifier, local->caller, depth + 1) : 0;
    struct site call = {.function = string_of(unifier, local->function),
                        .file = string_of(unifier, local->file),
                        .module = string_of(unifier, local->module),
                        .line = local->line,
                        .offset = local->offset};
    local->global = sites_add(&unifier->sites, caller, call,
                              vt_map_get(&unifier->build_ids, (uint64_t)local->module));
    return local->global;
}

static void define_site(struct unifier *unifier, const int64_t *keys)
{
    *MUST_FIND(&unifier->local_sites, &unifier->site_positions, (uint64_t)keys[0],
               (struct local_site){0}) =
        (struct local_site){keys[0], keys[1], keys[2], keys[3], keys[4], keys[5], keys[6], 0};
}

static void define_comm(struct unifier *unifier, const int64_t *keys, const char *name)
{
    struct trace *trace = unifier->trace;
    struct comm fresh = {
        .name = trace_intern(trace, name), .is_inter = keys[4] > 0, .size = keys[3] + keys[4]};
    uint64_t key = vt_hash_add((uint64_t)keys[1], fresh.size == 1 ? unifier->rank + 1 : 0);
    struct comm *comm = MUST_FIND(&trace->comms, &unifier->comms, key, fresh);
    set_id(unifier->process, STF_COMM, keys[0], (size_t)(comm - trace->comms.items));
    size_t count = comm->members.count;
    if (keys[1] == STF_LOGGED_WORLD) {
        for (uint32_t rank = (uint32_t)count; rank < trace->processes.count; rank++)
            MUST_PUSH(&comm->members, (struct member){0, (int32_t)rank, rank});
        return;
    }
    if (count == 0 || comm->members.items[count - 1].world_rank != unifier->rank)
        MUST_PUSH(&comm->members,
                  (struct member){comm->is_inter && keys[5] != 0, (int32_t)keys[2], unifier->rank});
}

static void rename_comm(struct unifier *unifier, int64_t id, const char *name)
{
    struct trace *trace = unifier->trace;
    struct comm *comm = &trace->comms.items[trace_global_id(unifier->process, STF_COMM, id)];
    bool lowest = comm->members.count > 0 && comm->members.items[0].world_rank == unifier->rank;
    if (lowest)
        comm->name = trace_intern(trace, name);
}

static void define_shared_object(struct unifier *unifier, enum stf_kind kind, const int64_t *keys,
                                 const char *name)
{
    struct trace *trace = unifier->trace;
    __typeof__(trace->files) *objects = kind == STF_FILE ? &trace->files : &trace->windows;
    struct shared_object fresh = {trace_intern(trace, name),
                                  trace_global_id(unifier->process, STF_COMM, keys[2])};
    const struct shared_object *object =
        MUST_FIND(objects, kind == STF_FILE ? &unifier->files : &unifier->windows,
                  vt_hash_add((uint64_t)keys[1], fresh.comm), fresh);
    set_id(unifier->process, kind, keys[0], (size_t)(object - objects->items));
}

static void define_property(struct unifier *unifier, const char *text)
{
    struct trace *trace = unifier->trace;
    MUST_FIND(&trace->properties, &unifier->properties, vt_hash_bytes(0, text, strcspn(text, "=")),
              trace_intern(trace, text));
}

static void saw_ticks(struct process *process, int64_t ticks)
{
    if (ticks > (int64_t)process->last_ticks)
        process->last_ticks = (uint64_t)ticks;
}

/* The first cause of death tells more than the exit that follows from it. */
static void define_end(struct process *process, const int64_t *keys)
{
    saw_ticks(process, keys[2]);
    if (keys[0] == STF_END_FINALIZED) {
        process->finalized = keys[1] == 0; /* or a session has started MPI again */
    } else if (keys[0] > 0 && keys[0] <= STF_END_STOPPED &&
               (!process->ended || process->how == STF_END_EXITED)) {
        process->ended = true;
        process->how = (enum stf_ending)keys[0];
        process->code = keys[1];
    }
}

static void define_stream(struct unifier *unifier, const struct stf_shape *shape)
{
    struct thread *thread = trace_find_thread(unifier->trace, unifier->rank, shape->keys[0]);
    if (shape->kind == STF_THREAD && thread != NULL) {
        thread->tid = shape->keys[1];
        thread->name = trace_intern(unifier->trace, stf_shape_text(shape));
    } else if (shape->kind == STF_STREAM_END && thread != NULL) {
        thread->blocks_written = (uint64_t)shape->keys[1];
    } else if (shape->kind == STF_STREAM_END && shape->keys[0] == STF_DEFINITIONS_STREAM) {
        unifier->process->blocks_written = (uint64_t)shape->keys[1];
    } else if (shape->kind == STF_STREAM_END && shape->keys[1] > 0) {
        unifier->process->whole = false;
    }
}

static void define_track(struct unifier *unifier, const int64_t *keys)
{
    struct thread *track = trace_find_thread(unifier->trace, unifier->rank, keys[0]);
    if (track == NULL)
        return;
    bool is_known = keys[1] >= STF_ROLE_GPU && keys[1] <= STF_ROLE_SAMPLES;
    track->role = is_known ? (enum stf_role)keys[1] : STF_ROLE_RANGES;
    track->device = keys[2];
    track->queue = keys[3];
}

static void define_label(struct unifier *unifier, enum stf_kind kind, int64_t id, const char *text)
{
    struct trace *trace = unifier->trace;
    text = trace_intern(trace, text);
    const char **label = MUST_FIND(&trace->labels, &unifier->labels, (uintptr_t)text, text);
    set_id(unifier->process, kind, id, (size_t)(label - trace->labels.items));
}

static void define_counter(struct unifier *unifier, const int64_t *keys, const char *name)
{
    struct trace *trace = unifier->trace;
    struct counter fresh = {.name = trace_intern(trace, name),
                            .class_name = string_of(unifier, keys[1]),
                            .unit = string_of(unifier, keys[2]),
                            .scope = string_of(unifier, keys[7]),
                            .type = keys[3] == STF_COUNTER_DOUBLE,
                            .display = keys[4] == STF_COUNTER_RATE,
                            .validity = MIN((uint64_t)keys[5], STF_VALID_SAMPLE),
                            .target = MIN((uint64_t)keys[6], STF_TARGET_SCOPE)};
    uint64_t key =
        add_string(add_string(add_string(fresh.type, fresh.name), fresh.class_name), fresh.scope);
    const struct counter *counter = MUST_FIND(&trace->counters, &unifier->counters, key, fresh);
    set_id(unifier->process, STF_COUNTER, keys[0], (size_t)(counter - trace->counters.items));
}

static void define_nvtx_scope(struct unifier *unifier, const int64_t *keys, const char *path)
{
    struct trace *trace = unifier->trace;
    MUST_PUSH(&trace->nvtx_scopes,
              (struct nvtx_scope){unifier->rank,
                                  trace_global_id(unifier->process, STF_NVTX_SCOPE, keys[1]),
                                  string_of(unifier, keys[2]), trace_intern(trace, path),
                                  string_of(unifier, keys[3])});
    set_id(unifier->process, STF_NVTX_SCOPE, keys[0], trace->nvtx_scopes.count);
}

static size_t unify_instruction(struct unifier *unifier, const int64_t *keys, const char *text)
{
    struct trace *trace = unifier->trace;
    struct instruction fresh = {
        .function = routine_names_readable(trace, string_of(unifier, keys[1])),
        .inlined = routine_names_readable(trace, string_of(unifier, keys[2])),
        .file = string_of(unifier, keys[3]),
        .line = MAX(keys[4], 0),
        .module = string_of(unifier, keys[5]),
        .offset = MAX(keys[6], -1),
        .build = (uint64_t)keys[7],
        .on_gpu = keys[8] != 0,
        .text = trace_intern(trace, text)};
    uint64_t key =
        vt_hash_add(vt_hash_add(fresh.build, (uint64_t)fresh.offset), (uint64_t)fresh.line);
    key = add_string(add_string(add_string(key, fresh.function), fresh.file), fresh.module);
    key = add_string(add_string(key + fresh.on_gpu, fresh.inlined), fresh.text);
    return (size_t)(MUST_FIND(&trace->instructions, &unifier->instructions, key, fresh) -
                    trace->instructions.items);
}

static void name_threads(struct unifier *unifier)
{
    for (uint32_t i = 0; i < unifier->process->thread_count; i++) {
        struct thread *thread = &unifier->process->threads[i];
        const char *name = vt_map_get(&unifier->thread_names, (uint64_t)thread->tid);
        if (name != NULL && thread->role == STF_ROLE_THREAD)
            thread->name = name;
    }
    vt_map_clear(&unifier->thread_names);
}

static void define(struct unifier *unifier, const struct stf_shape *shape)
{
    struct trace *trace = unifier->trace;
    struct process *process = unifier->process;
    const int64_t *keys = shape->keys;
    const char *text = stf_shape_text(shape);
    switch (shape->kind) {
    case STF_PROCESS:
        process->pid = keys[0];
        process->clock = (uint64_t)keys[2];
        process->host = trace_intern(trace, text);
        break;
    case STF_PROPERTY:
        define_property(unifier, text);
        process->paused |= strncmp(text, "paused=", strlen("paused=")) == 0;
        if (strncmp(text, "suspended=", strlen("suspended=")) == 0)
            process->suspended_ns = strtoll(text + strlen("suspended="), NULL, 10);
        break;
    case STF_PROFILE:
    case STF_TRAFFIC:
        statistics_define(process, shape);
        break;
    case STF_USAGE:
    case STF_THREAD_USAGE:
        usage_define(trace, process, shape);
        break;
    case STF_CLOCK:
        process->timebase = timebases_get(&trace->timebases, process->clock);
        timebase_add_sample(timebases_get(&trace->timebases, process->clock),
                            (struct vt_clock_sample){(uint64_t)keys[0], keys[1], keys[2]});
        saw_ticks(process, keys[0]);
        break;
    case STF_ALIVE:
        saw_ticks(process, keys[0]);
        break;
    case STF_SYNC:
        timebase_add_sync(timebases_get(&trace->timebases, process->clock), keys[0], keys[1]);
        break;
    case STF_STRING:
        must(vt_map_put(&unifier->strings, (uint64_t)keys[0], (char *)trace_intern(trace, text)));
        define_label(unifier, STF_STRING, keys[0], text);
        break;
    case STF_FUNCTION:
        define_function(unifier, keys, text);
        break;
    case STF_SITE:
        define_site(unifier, keys);
        break;
    case STF_MODULE:
        must(vt_map_put(&unifier->build_ids, (uint64_t)keys[0], (char *)trace_intern(trace, text)));
        break;
    case STF_COMM:
        define_comm(unifier, keys, text);
        break;
    case STF_GROUP:
        MUST_PUSH(&trace->groups,
                  (struct group_part){trace_intern(trace, text), keys[0], keys[1], keys[2]});
        break;
    case STF_COMM_NAME:
        rename_comm(unifier, keys[0], text);
        break;
    case STF_WINDOW:
    case STF_FILE:
        define_shared_object(unifier, shape->kind, keys, text);
        break;
    case STF_THREAD:
    case STF_STREAM_END:
        define_stream(unifier, shape);
        break;
    case STF_TRACK:
        define_track(unifier, keys);
        break;
    case STF_LABEL:
        define_label(unifier, STF_LABEL, keys[0], text);
        break;
    case STF_COUNTER:
        define_counter(unifier, keys, text);
        break;
    case STF_THROTTLED:
        trace->functions.items[trace_global_id(process, STF_FUNCTION, keys[0])].throttled = true;
        break;
    case STF_THREAD_NAME:
        must(vt_map_put(&unifier->thread_names, (uint64_t)keys[0],
                        (char *)trace_intern(trace, text)));
        break;
    case STF_NVTX_SCOPE:
        define_nvtx_scope(unifier, keys, text);
        break;
    case STF_INSTRUCTION:
        set_id(process, STF_INSTRUCTION, keys[0], unify_instruction(unifier, keys, text));
        break;
    case STF_GPU_PENDING:
        gpu_pending_set(trace, (struct gpu_pending){unifier->rank,
                                                    trace_global_id(process, STF_FUNCTION, keys[2]),
                                                    keys[0], keys[1], keys[3]});
        break;
    case STF_STATUS: /* analyzer/model/running.c translates the site and the ticks */
        if (trace->question != 0 && keys[0] == trace->question &&
            (uint64_t)keys[1] < trace->processes.count && (uint64_t)keys[3] <= STF_PROCESS_DEAD)
            MUST_PUSH(&trace->thread_statuses,
                      (struct thread_status){(uint32_t)keys[1], unifier->rank, keys[2], keys[3],
                                             (uint32_t)keys[4], keys[5],
                                             trace_intern(trace, text)});
        break;
    case STF_GPU_LOSS:
    case STF_SAMPLE_LOSS:
        MUST_PUSH(shape->kind == STF_GPU_LOSS ? &trace->gpu_losses : &trace->sample_losses,
                  (struct missing){unifier->rank, MIN(MAX(keys[0], 0), UINT32_MAX),
                                   trace_intern(trace, text)});
        break;
    case STF_END:
        define_end(process, keys);
        break;
    case STF_LOSS:
        if (*process->loss == '\0')
            process->loss = trace_intern(trace, *text ? text : "no cause was recorded");
        break;
    default:
        break;
    }
}

static void forget_ids(struct process *process)
{
    vt_map_clear(&process->ids);
    free(process->function_ids.items);
    free(process->site_ids.items);
    process->function_ids = process->site_ids = (id_list){0};
}

static void read_process(struct unifier *unifier, struct stf_reader *reader,
                         struct shared_definitions *shared)
{
    struct process *process = unifier->process;
    bool is_own = trace_reads_rank(unifier->trace, unifier->rank);
    for (const struct stf_shape *shape;
         !is_own && (shape = shared_definitions_next(shared, unifier->rank)) != NULL;)
        define(unifier, shape);
    for (size_t i = 0; is_own && i < process->block_count; i++) {
        stf_reader_load(reader, &process->blocks[i]);
        for (const struct stf_shape *shape; (shape = stf_reader_next(reader)) != NULL;)
            define(unifier, shape);
        if (reader->status != STF_OK)
            integrity_note_block(unifier->trace, reader);
    }
    for (size_t i = 0; i < unifier->local_sites.count; i++) {
        int64_t id = unifier->local_sites.items[i].id;
        set_id(process, STF_SITE, id, unify_site(unifier, id, 0));
    }
    name_threads(unifier);
    if (!is_own)
        forget_ids(process);
    unifier->local_sites.count = 0;
    vt_map_clear(&unifier->site_positions);
    vt_map_clear(&unifier->strings);
    vt_map_clear(&unifier->build_ids);
}

static void index_members(struct trace *trace)
{
    for (size_t id = 1; id < trace->comms.count; id++) {
        struct comm *comm = &trace->comms.items[id];
        SORT_ARRAY(&comm->members, compare_members);
        for (size_t i = 0; i < comm->members.count; i++) {
            uint32_t rank = comm->members.items[i].world_rank;
            struct process *process = &trace->processes.items[rank];
            if (trace_reads_rank(trace, rank))
                set_id(process, MEMBER_POSITION, (int64_t)id, i + 1);
            comm->recorded_members += process->thread_count > 0;
        }
    }
}

static void define_unknowns(struct unifier *unifier)
{
    struct trace *trace = unifier->trace;
    const char *none = trace_intern(trace, "");
    const char *unknown = trace_intern(trace, "(unknown)");
    unify_function(unifier, unknown, "", "");
    unify_function(unifier, "User_Code", "", "");
    MUST_PUSH(&trace->instructions,
              (struct instruction){none, none, none, none, none, .offset = -1});
    MUST_PUSH(&trace->labels, unknown);
    MUST_PUSH(&trace->counters, (struct counter){unknown, none, none, .scope = none});
    MUST_PUSH(&trace->comms, (struct comm){.name = unknown});
    MUST_PUSH(&trace->windows, (struct shared_object){.name = unknown});
    MUST_PUSH(&trace->files, (struct shared_object){.name = unknown});
}

void definitions_read(struct trace *trace, struct trace_opening how)
{
    struct unifier unifier = {.trace = trace};
    struct stf_scratch scratch = {0};
    struct stf_reader reader = {.archive = trace->archive, .scratch = &scratch};
    define_unknowns(&unifier);
    sites_begin(&unifier.sites, trace, how);
    struct shared_definitions shared = shared_definitions_exchange(trace);
    for (; unifier.rank < trace->processes.count; unifier.rank++) {
        unifier.process = &trace->processes.items[unifier.rank];
        read_process(&unifier, &reader, &shared);
    }
    free(shared.bytes.items);
    index_members(trace);
    sites_end(&unifier.sites);

    struct vt_map *maps[] = {&unifier.functions, &unifier.comms,       &unifier.windows,
                             &unifier.files,     &unifier.properties,  &unifier.labels,
                             &unifier.counters,  &unifier.instructions};
    for (size_t i = 0; i < VT_COUNT_OF(maps); i++)
        vt_map_clear(maps[i]);
    free(unifier.local_sites.items);
    stf_reader_release(&reader);
    stf_scratch_release(&scratch);
}
