/* OTF2 wants each kind of definition in the order of its ids, and after all that it refers to. */
#include "analyzer/export/otf2_export.h"
#include "util/must.h"

#define DEFINE(kind, ...) \
    otf2_check(OTF2_GlobalDefWriter_Write##kind(export->definitions, __VA_ARGS__))
#define STRING(text) otf2_string(export, text)

enum {
    LOCATIONS_GROUP,
    FIRST_EPOCH_GROUP,
    MACHINE = 0,
    MPI_IO = 0,
    BOTH_SIDES = 2
};

/* True if `key` is new. */
static bool number(struct vt_map *ids, uint64_t key, uint32_t *id)
{
    size_t next = ids->count;
    *id = (uint32_t)must_index(ids, key, next);
    return *id == next;
}

OTF2_StringRef otf2_string(struct otf2_export *export, const char *text)
{
    OTF2_StringRef id;
    if (number(&export->strings, (uintptr_t)trace_intern(export->trace, text), &id)) {
        char *repaired = fields_repair_text(text);
        DEFINE(String, id, repaired ? repaired : text);
        free(repaired);
    }
    return id;
}

OTF2_AttributeRef otf2_attribute(struct otf2_export *export, const char *name, OTF2_Type type)
{
    OTF2_AttributeRef id;
    if (number(&export->attribute_ids, vt_hash_text(type, name), &id))
        DEFINE(Attribute, id, STRING(name), STRING(""), type);
    return id;
}

OTF2_ParameterRef otf2_parameter(struct otf2_export *export, const char *name)
{
    OTF2_ParameterRef id;
    if (number(&export->parameter_ids, vt_hash_text(0, name), &id))
        DEFINE(Parameter, id, STRING(name), OTF2_PARAMETER_TYPE_STRING);
    return id;
}

OTF2_RegionRef otf2_region(struct otf2_export *export, uint32_t function)
{
    export->unknown_used |= function == 0;
    return (function > 0 ? function : (uint32_t) export->trace->functions.count) - 1;
}

OTF2_GroupRef otf2_epoch_group(struct otf2_export *export, const uint64_t *ranks, uint32_t count)
{
    OTF2_GroupRef id;
    if (number(&export->epoch_group_ids, vt_hash_bytes(count, ranks, count * sizeof *ranks), &id)) {
        struct epoch_group group = {must_allocate(count, sizeof *ranks), count};
        for (uint32_t i = 0; i < count; i++)
            group.ranks[i] = ranks[i];
        MUST_PUSH(&export->epoch_groups, group);
    }
    return FIRST_EPOCH_GROUP + id;
}

uint32_t otf2_rank_in(const struct otf2_export *export, uint32_t comm, int64_t world_rank)
{
    if (world_rank < 0)
        return OTF2_UNDEFINED_UINT32;
    if (export->like_world[comm])
        return (uint32_t)world_rank;
    const struct comm *entry = &export->trace->comms.items[comm];
    const struct member *member = trace_member(export->trace, comm, (uint32_t)world_rank);
    if (member == NULL)
        return OTF2_UNDEFINED_UINT32;
    return (uint32_t)(member - entry->members.items);
}

static void write_process(struct otf2_export *export, uint32_t id, uint32_t rank, bool is_gpu,
                          OTF2_SystemTreeNodeRef node)
{
    char name[48];
    snprintf(name, sizeof name, is_gpu ? "GPUs of MPI Rank %u" : "MPI Rank %u", rank);
    DEFINE(LocationGroup, id, STRING(name),
           is_gpu ? OTF2_LOCATION_GROUP_TYPE_ACCELERATOR : OTF2_LOCATION_GROUP_TYPE_PROCESS, node,
           is_gpu ? rank : OTF2_UNDEFINED_LOCATION_GROUP);
}

static void write_system(struct otf2_export *export)
{
    const struct trace *trace = export->trace;
    uint32_t ranks = (uint32_t)trace->processes.count;
    uint32_t *nodes = must_allocate(ranks, sizeof *nodes);
    uint32_t node_count = 0;
    DEFINE(SystemTreeNode, MACHINE, STRING("machine"), STRING("machine"),
           OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    for (uint32_t rank = 0; rank < ranks; rank++) {
        const struct process *process = &trace->processes.items[rank];
        nodes[rank] = process->node == rank ? ++node_count : nodes[process->node];
        if (process->node == rank)
            DEFINE(SystemTreeNode, nodes[rank], STRING(process->host), STRING("node"), MACHINE);
    }
    for (uint32_t rank = 0; rank < ranks; rank++)
        write_process(export, rank, rank, false, nodes[rank]);

    struct vt_map gpu_groups = {0};
    for (size_t id = 0; id < export->locations.count; id++) {
        const struct location *location = export->locations.items[id];
        bool is_gpu = location->role == STF_ROLE_GPU;
        uint32_t group = 0;
        if (is_gpu && number(&gpu_groups, location->rank, &group))
            write_process(export, ranks + group, location->rank, true, nodes[location->rank]);
        DEFINE(Location, id, STRING(location->name),
               is_gpu ? OTF2_LOCATION_TYPE_ACCELERATOR_STREAM : OTF2_LOCATION_TYPE_CPU_THREAD,
               location->events, is_gpu ? ranks + group : location->rank);
        if (location->role == STF_ROLE_RANGES)
            DEFINE(LocationProperty, id, STRING(VT_OTF2_RANGES), OTF2_TYPE_UINT8,
                   (OTF2_AttributeValue){.uint8 = 1});
    }
    vt_map_clear(&gpu_groups);
    free(nodes);
}

static OTF2_Paradigm paradigm_of(const struct function *function)
{
    if (function_is_shmem(function))
        return OTF2_PARADIGM_SHMEM;
    if (function->is_mpi)
        return OTF2_PARADIGM_MPI;
    return strcmp(function->class_name, "OpenMP") == 0 ? OTF2_PARADIGM_OPENMP : OTF2_PARADIGM_USER;
}

static void write_regions(struct otf2_export *export)
{
    const struct trace *trace = export->trace;
    size_t count = trace->functions.count;
    for (size_t id = 1; id < count + export->unknown_used; id++) {
        const struct function *function = &trace->functions.items[id < count ? id : 0];
        DEFINE(Region, (uint32_t)id - 1, STRING(function->name), STRING(function->name),
               STRING(function->domain), OTF2_REGION_ROLE_FUNCTION, paradigm_of(function),
               OTF2_REGION_FLAG_NONE, STRING(function->is_mpi ? function->class_name : ""), 0, 0);
    }
    for (size_t id = 1; id < trace->sites.count; id++) {
        const struct site *site = &trace->sites.items[id];
        DEFINE(SourceCodeLocation, (uint32_t)id - 1,
               STRING(site->line > 0 ? site->file : site->location), (uint32_t)site->line);
    }
}

/* `members` has room for every rank. */
static void write_side(struct otf2_export *export, OTF2_GroupRef group, uint32_t comm, int side,
                       uint64_t *members)
{
    const struct comm *entry = &export->trace->comms.items[comm];
    uint32_t count = 0;
    for (; export->like_world[comm] && count < entry->size; count++)
        members[count] = count;
    for (size_t i = 0; !export->like_world[comm] && i < entry->members.count; i++) {
        if (side == BOTH_SIDES || entry->members.items[i].side == side)
            members[count++] = entry->members.items[i].world_rank;
    }
    DEFINE(Group, group, STRING(side == BOTH_SIDES ? VT_OTF2_BOTH_SIDES : entry->name),
           OTF2_GROUP_TYPE_COMM_GROUP, OTF2_PARADIGM_MPI, OTF2_GROUP_FLAG_NONE, count, members);
}

/* Returns the next free group. */
static OTF2_GroupRef write_comms(struct otf2_export *export)
{
    const struct trace *trace = export->trace;
    uint32_t ranks = (uint32_t)trace->processes.count;
    uint64_t *members = must_allocate(ranks, sizeof *members);
    for (uint32_t rank = 0; rank < ranks; rank++)
        members[rank] = rank;
    DEFINE(Paradigm, OTF2_PARADIGM_MPI, STRING("MPI"), OTF2_PARADIGM_CLASS_PROCESS);
    DEFINE(Group, LOCATIONS_GROUP, STRING("MPI ranks"), OTF2_GROUP_TYPE_COMM_LOCATIONS,
           OTF2_PARADIGM_MPI, OTF2_GROUP_FLAG_NONE, ranks, members);
    OTF2_GroupRef group = FIRST_EPOCH_GROUP;
    for (size_t i = 0; i < export->epoch_groups.count; i++) {
        const struct epoch_group *partners = &export->epoch_groups.items[i];
        DEFINE(Group, group++, STRING(""), OTF2_GROUP_TYPE_COMM_GROUP, OTF2_PARADIGM_MPI,
               OTF2_GROUP_FLAG_NONE, partners->count, partners->ranks);
    }
    for (uint32_t id = 1; id < trace->comms.count; id++) {
        const struct comm *comm = &trace->comms.items[id];
        OTF2_StringRef name =
            STRING(strcmp(comm->name, "COMM_WORLD") == 0 ? "MPI_COMM_WORLD" : comm->name);
        write_side(export, group++, id, 0, members);
        if (comm->is_inter) {
            write_side(export, group++, id, 1, members);
            write_side(export, group++, id, BOTH_SIDES, members);
        }
        DEFINE(Comm, id - 1, name, group - 1, OTF2_UNDEFINED_COMM, OTF2_COMM_FLAG_NONE);
    }
    free(members);
    return group;
}

/* A class of functions is a group of regions. */
static void write_classes(struct otf2_export *export, OTF2_GroupRef group)
{
    const struct function *functions = export->trace->functions.items;
    size_t count = export->trace->functions.count;
    uint64_t *members = must_allocate(count, sizeof *members);
    struct vt_map seen = {0};
    for (size_t first = 1; first < count; first++) {
        uint32_t position = 0;
        uint32_t size = 0;
        if (!number(&seen, (uintptr_t)functions[first].class_name, &position))
            continue;
        for (size_t id = first; id < count; id++) {
            if (functions[id].class_name == functions[first].class_name)
                members[size++] = id - 1;
        }
        DEFINE(Group, group + position, STRING(functions[first].class_name),
               OTF2_GROUP_TYPE_REGIONS, paradigm_of(&functions[first]), OTF2_GROUP_FLAG_NONE, size,
               members);
    }
    vt_map_clear(&seen);
    free(members);
}

/* A communicator that the trace lacks, 0, becomes OTF2_UNDEFINED_COMM. */
static void write_windows_and_files(struct otf2_export *export)
{
    const struct trace *trace = export->trace;
    for (uint32_t id = 1; id < trace->windows.count; id++) {
        char name[32];
        snprintf(name, sizeof name, "Window %u", id);
        DEFINE(RmaWin, id - 1, STRING(name), trace->windows.items[id].comm - 1,
               OTF2_RMA_WIN_FLAG_NONE);
    }
    if (trace->files.count > 1)
        DEFINE(IoParadigm, MPI_IO, STRING("MPI-IO"), STRING("MPI I/O"),
               OTF2_IO_PARADIGM_CLASS_PARALLEL, OTF2_IO_PARADIGM_FLAG_NONE, 0, NULL, NULL, NULL);
    for (uint32_t id = 1; id < trace->files.count; id++) {
        const struct shared_object *file = &trace->files.items[id];
        DEFINE(IoRegularFile, id - 1, STRING(file->name), MACHINE);
        DEFINE(IoHandle, id - 1, STRING(file->name), id - 1, MPI_IO,
               OTF2_IO_HANDLE_FLAG_PRE_CREATED, file->comm - 1, OTF2_UNDEFINED_IO_HANDLE);
        DEFINE(IoPreCreatedHandleState, id - 1, OTF2_IO_ACCESS_MODE_READ_WRITE,
               OTF2_IO_STATUS_FLAG_NONE);
    }
}

static void write_metrics(struct otf2_export *export)
{
    static const OTF2_MetricMode modes[] = {[STF_VALID_BEFORE] = OTF2_METRIC_ABSOLUTE_LAST,
                                            [STF_VALID_POINT] = OTF2_METRIC_ABSOLUTE_POINT,
                                            [STF_VALID_AFTER] = OTF2_METRIC_ABSOLUTE_NEXT,
                                            [STF_VALID_SAMPLE] = OTF2_METRIC_ABSOLUTE_POINT};
    for (uint32_t id = 0; id + 1 < export->trace->counters.count; id++) {
        const struct counter *counter = &export->trace->counters.items[id + 1];
        DEFINE(MetricMember, id, STRING(counter->name), STRING(counter->class_name),
               strncmp(counter->name, "PAPI_", 5) == 0 ? OTF2_METRIC_TYPE_PAPI
                                                       : OTF2_METRIC_TYPE_USER,
               counter->display == STF_COUNTER_RATE ? OTF2_METRIC_ACCUMULATED_START
                                                    : modes[counter->validity],
               counter->type == STF_COUNTER_DOUBLE ? OTF2_TYPE_DOUBLE : OTF2_TYPE_INT64,
               OTF2_BASE_DECIMAL, 0, STRING(counter->unit));
        DEFINE(MetricClass, id, 1, &id, OTF2_METRIC_ASYNCHRONOUS, OTF2_RECORDER_KIND_CPU);
    }
}

void otf2_write_definitions(struct otf2_export *export)
{
    int64_t date = export->trace->realtime_ns;
    DEFINE(ClockProperties, 1000000000, 0, (uint64_t) export->last_time,
           date > 0 ? (uint64_t)date : OTF2_UNDEFINED_TIMESTAMP);
    write_system(export);
    write_regions(export);
    write_classes(export, write_comms(export));
    write_windows_and_files(export);
    write_metrics(export);
}
