/* The global definitions of an archive. */
#include "analyzer/import/otf2_import.h"
#include "util/must.h"

#include <math.h>

/* A later definition of the same id replaces the earlier. */
static struct defined *define(void *context, enum otf2_table table, struct defined fields,
                              size_t member_count)
{
    struct otf2_import *import = context;
    struct defined *defined = must_allocate(1, sizeof *defined + member_count * sizeof(uint64_t));
    *defined = fields;
    defined->rank = -1;
    defined->member_count = (uint32_t)member_count;
    must(vt_map_put(&import->tables[table], fields.self, defined));
    MUST_PUSH(&import->all, defined);
    return defined;
}

#define DEFINE(table, ...) \
    (define(context, table, (struct defined){__VA_ARGS__}, 0), OTF2_CALLBACK_SUCCESS)

const char *otf2_text(const struct otf2_import *import, OTF2_StringRef string)
{
    const struct defined *defined = otf2_find(import, DEFINED_STRINGS, string);
    return defined ? (const char *)defined->members : "";
}

static OTF2_CallbackCode on_string(void *context, OTF2_StringRef self, const char *text)
{
    size_t length = strlen(text);
    struct defined *string = define(context, DEFINED_STRINGS, (struct defined){.self = self},
                                    length / sizeof(uint64_t) + 1);
    memcpy(string->members, text, length + 1);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_clock(void *context, uint64_t resolution, uint64_t offset,
                                  uint64_t length, uint64_t date)
{
    (void)length;
    struct otf2_import *import = context;
    import->resolution = resolution;
    import->offset = offset;
    import->date = date;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_node(void *context, OTF2_SystemTreeNodeRef self, OTF2_StringRef name,
                                 OTF2_StringRef class_name, OTF2_SystemTreeNodeRef parent)
{
    return DEFINE(DEFINED_NODES, self, name, class_name, .parent = parent);
}

static OTF2_CallbackCode on_process(void *context, OTF2_LocationGroupRef self, OTF2_StringRef name,
                                    OTF2_LocationGroupType type, OTF2_SystemTreeNodeRef node,
                                    OTF2_LocationGroupRef creator)
{
    return DEFINE(DEFINED_PROCESSES, self, name, .type = type, .parent = node, .other = creator);
}

static OTF2_CallbackCode on_location(void *context, OTF2_LocationRef self, OTF2_StringRef name,
                                     OTF2_LocationType type, uint64_t events,
                                     OTF2_LocationGroupRef process)
{
    (void)events;
    struct otf2_import *import = context;
    struct defined fields = {self, name, .type = type, .parent = process,
                             .other = import->locations.count + 1};
    if (otf2_find(import, DEFINED_LOCATIONS, self) == NULL)
        MUST_PUSH(&import->locations, define(import, DEFINED_LOCATIONS, fields, 0));
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_location_property(void *context, OTF2_LocationRef self,
                                              OTF2_StringRef name, OTF2_Type type,
                                              OTF2_AttributeValue value)
{
    (void)type, (void)value;
    struct defined *location = otf2_find(context, DEFINED_LOCATIONS, self);
    if (location != NULL && strcmp(otf2_text(context, name), VT_OTF2_RANGES) == 0)
        location->flag = true;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_region(void *context, OTF2_RegionRef self, OTF2_StringRef name,
                                   OTF2_StringRef canonical, OTF2_StringRef description,
                                   OTF2_RegionRole role, OTF2_Paradigm paradigm,
                                   OTF2_RegionFlag flags, OTF2_StringRef file, uint32_t line,
                                   uint32_t last_line)
{
    (void)canonical, (void)role, (void)flags, (void)last_line;
    return DEFINE(DEFINED_REGIONS, self, name, description, file, line, .paradigm = paradigm);
}

static OTF2_CallbackCode on_group(void *context, OTF2_GroupRef self, OTF2_StringRef name,
                                  OTF2_GroupType type, OTF2_Paradigm paradigm, OTF2_GroupFlag flags,
                                  uint32_t count, const uint64_t *members)
{
    struct otf2_import *import = context;
    /* EZTrace gives its group of locations the id of another group. */
    bool of_locations = type == OTF2_GROUP_TYPE_COMM_LOCATIONS;
    struct defined *group = define(import, DEFINED_GROUPS,
                                   (struct defined){of_locations ? UINT64_MAX : self, name,
                                                    .type = type, .paradigm = paradigm,
                                                    .flag = flags & OTF2_GROUP_FLAG_GLOBAL_MEMBERS},
                                   count);
    for (uint32_t i = 0; i < count; i++) {
        group->members[i] = members[i];
        if (type == OTF2_GROUP_TYPE_REGIONS)
            must(vt_map_put(&import->tables[DEFINED_CLASSES], members[i], group));
    }
    if (of_locations && paradigm == OTF2_PARADIGM_MPI)
        import->mpi_locations = group;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_comm(void *context, OTF2_CommRef self, OTF2_StringRef name,
                                 OTF2_GroupRef group, OTF2_CommRef parent, OTF2_CommFlag flags)
{
    (void)parent, (void)flags;
    const struct otf2_import *import = context;
    const struct defined *members = otf2_find(import, DEFINED_GROUPS, group);
    if (import->is_ours && members != NULL &&
        strcmp(otf2_text(import, members->name), VT_OTF2_BOTH_SIDES) == 0)
        return DEFINE(DEFINED_COMMS, self, name, .flag = true, .parent = group - 2,
                      .other = group - 1, .joined = members);
    return DEFINE(DEFINED_COMMS, self, name, .parent = group);
}

static OTF2_CallbackCode on_intercomm(void *context, OTF2_CommRef self, OTF2_StringRef name,
                                      OTF2_GroupRef first, OTF2_GroupRef second,
                                      OTF2_CommRef common, OTF2_CommFlag flags)
{
    (void)common, (void)flags;
    return DEFINE(DEFINED_COMMS, self, name, .flag = true, .parent = first, .other = second);
}

static OTF2_CallbackCode on_window(void *context, OTF2_RmaWinRef self, OTF2_StringRef name,
                                   OTF2_CommRef comm, OTF2_RmaWinFlag flags)
{
    (void)flags;
    return DEFINE(DEFINED_WINDOWS, self, name, .parent = comm);
}

static OTF2_CallbackCode on_handle(void *context, OTF2_IoHandleRef self, OTF2_StringRef name,
                                   OTF2_IoFileRef file, OTF2_IoParadigmRef paradigm,
                                   OTF2_IoHandleFlag flags, OTF2_CommRef comm,
                                   OTF2_IoHandleRef parent)
{
    (void)paradigm, (void)flags, (void)parent;
    return DEFINE(DEFINED_HANDLES, self, name, .parent = comm, .other = file);
}

static OTF2_CallbackCode on_file(void *context, OTF2_IoFileRef self, OTF2_StringRef name,
                                 OTF2_SystemTreeNodeRef scope)
{
    return DEFINE(DEFINED_FILES, self, name, .parent = scope);
}

static OTF2_CallbackCode on_source(void *context, OTF2_SourceCodeLocationRef self,
                                   OTF2_StringRef file, uint32_t line)
{
    return DEFINE(DEFINED_SOURCES, self, .file = file, .line = line);
}

static OTF2_CallbackCode on_context(void *context, OTF2_CallingContextRef self,
                                    OTF2_RegionRef region, OTF2_SourceCodeLocationRef source,
                                    OTF2_CallingContextRef parent)
{
    (void)parent;
    return DEFINE(DEFINED_CONTEXTS, self, .parent = region, .other = source);
}

static OTF2_CallbackCode on_member(void *context, OTF2_MetricMemberRef self, OTF2_StringRef name,
                                   OTF2_StringRef description, OTF2_MetricType origin,
                                   OTF2_MetricMode mode, OTF2_Type type, OTF2_Base base,
                                   int64_t exponent, OTF2_StringRef unit)
{
    (void)origin;
    return DEFINE(DEFINED_MEMBERS, self, name, description, unit, .type = type, .mode = mode,
                  .scale = pow(base == OTF2_BASE_BINARY ? 2 : 10, (double)exponent));
}

static OTF2_CallbackCode on_metric(void *context, OTF2_MetricRef self, uint8_t count,
                                   const OTF2_MetricMemberRef *members,
                                   OTF2_MetricOccurrence occurrence, OTF2_RecorderKind recorder)
{
    (void)occurrence, (void)recorder;
    struct defined *metric =
        define(context, DEFINED_METRICS, (struct defined){.self = self}, count);
    for (uint8_t i = 0; i < count; i++)
        metric->members[i] = members[i];
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_instance(void *context, OTF2_MetricRef self, OTF2_MetricRef metric,
                                     OTF2_LocationRef recorder, OTF2_MetricScope scope,
                                     uint64_t target)
{
    (void)recorder, (void)target;
    return DEFINE(DEFINED_INSTANCES, self, .type = scope, .parent = metric);
}

static OTF2_CallbackCode on_attribute(void *context, OTF2_AttributeRef self, OTF2_StringRef name,
                                      OTF2_StringRef description, OTF2_Type type)
{
    return DEFINE(DEFINED_ATTRIBUTES, self, name, description, .type = type);
}

static OTF2_CallbackCode on_parameter(void *context, OTF2_ParameterRef self, OTF2_StringRef name,
                                      OTF2_ParameterType type)
{
    return DEFINE(DEFINED_PARAMETERS, self, name, .type = type);
}

/* A GPU belongs to the process that created it. */
static struct defined *process_of(const struct otf2_import *import, struct defined *location)
{
    struct defined *process = otf2_find(import, DEFINED_PROCESSES, location->parent);
    bool is_gpu = process != NULL && process->type == OTF2_LOCATION_GROUP_TYPE_ACCELERATOR;
    struct defined *creator = is_gpu ? otf2_find(import, DEFINED_PROCESSES, process->other) : NULL;
    return creator ? creator : process ? process : location;
}

static int compare_locations(const void *left, const void *right)
{
    const struct defined *a = *(const struct defined *const *)left;
    const struct defined *b = *(const struct defined *const *)right;
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(a->other, b->other);
}

/* MPI's ranks come first, then any other processes. */
static void assign_ranks(struct otf2_import *import)
{
    import->world_size = import->mpi_locations ? import->mpi_locations->member_count : 0;
    for (uint32_t rank = 0; rank < import->world_size; rank++) {
        struct defined *location =
            otf2_find(import, DEFINED_LOCATIONS, import->mpi_locations->members[rank]);
        if (location != NULL) {
            location->rank = process_of(import, location)->rank = rank;
            location->other = 0;
        }
    }
    for (size_t i = 0; i < import->locations.count; i++) {
        struct defined *location = import->locations.items[i];
        struct defined *process = process_of(import, location);
        if (process->rank < 0)
            process->rank = import->world_size++;
        if (location->rank < 0)
            location->rank = process->rank;
    }
    SORT_ARRAY(&import->locations, compare_locations);
}

void otf2_read_definitions(struct otf2_import *import)
{
#define SET(kind, callback) OTF2_GlobalDefReaderCallbacks_Set##kind##Callback(callbacks, callback)
    OTF2_GlobalDefReaderCallbacks *callbacks = OTF2_GlobalDefReaderCallbacks_New();
    SET(String, on_string);
    SET(ClockProperties, on_clock);
    SET(SystemTreeNode, on_node);
    SET(LocationGroup, on_process);
    SET(Location, on_location);
    SET(LocationProperty, on_location_property);
    SET(Region, on_region);
    SET(Group, on_group);
    SET(Comm, on_comm);
    SET(InterComm, on_intercomm);
    SET(RmaWin, on_window);
    SET(IoHandle, on_handle);
    SET(IoRegularFile, on_file);
    SET(SourceCodeLocation, on_source);
    SET(CallingContext, on_context);
    SET(MetricMember, on_member);
    SET(MetricClass, on_metric);
    SET(MetricInstance, on_instance);
    SET(Attribute, on_attribute);
    SET(Parameter, on_parameter);
    OTF2_GlobalDefReader *reader = OTF2_Reader_GetGlobalDefReader(import->reader);
    uint64_t count = 0;
    if (otf2_check(
            OTF2_Reader_RegisterGlobalDefCallbacks(import->reader, reader, callbacks, import)))
        otf2_check(OTF2_Reader_ReadAllGlobalDefinitions(import->reader, reader, &count));
    OTF2_GlobalDefReaderCallbacks_Delete(callbacks);
    assign_ranks(import);
}

static const struct defined *side_of(const struct otf2_import *import, const struct defined *comm,
                                     int side)
{
    const struct defined *group =
        otf2_find(import, DEFINED_GROUPS, side ? comm->other : comm->parent);
    return group != NULL && group->paradigm == OTF2_PARADIGM_MPI ? group : NULL;
}

int64_t otf2_comm(const struct otf2_import *import, uint64_t comm)
{
    const struct defined *defined = otf2_find(import, DEFINED_COMMS, comm);
    return defined != NULL && defined->rank >= 0 ? (int64_t)comm + 1 : 0;
}

int64_t otf2_peer(const struct otf2_import *import, uint64_t comm, uint64_t peer, bool is_global)
{
    const struct defined *defined = otf2_find(import, DEFINED_COMMS, comm);
    const struct defined *group = defined ? side_of(import, defined, 0) : NULL;
    if (group != NULL && defined->joined != NULL && peer < defined->joined->member_count) {
        peer = defined->joined->members[peer];
        is_global = true;
    }
    if (group == NULL || !(is_global || group->flag))
        return (int64_t)peer;
    return (int64_t)vt_map_get_number(&import->places, comm << 32 | (uint32_t)peer) - 1;
}

static void define_side(struct otf2_import *import, const struct defined *comm, int side)
{
    const struct defined *group = side_of(import, comm, side);
    int64_t id = (int64_t)comm->self + 1;
    /* Small identities have fixed meanings. */
    int64_t identity = id + ((int64_t)1 << 32);
    int64_t remote_size = comm->flag ? side_of(import, comm, !side)->member_count : 0;
    const char *name = otf2_text(import, comm->name);
    name = strcmp(name, "MPI_COMM_WORLD") == 0 ? "COMM_WORLD" : name;
    bool is_self = group->type == OTF2_GROUP_TYPE_COMM_SELF;
    for (uint32_t i = 0; i < (is_self ? import->world_size : group->member_count); i++) {
        uint64_t rank = is_self ? i : group->members[i];
        if (rank >= import->world_size)
            continue;
        must(vt_map_put_number(&import->places, comm->self << 32 | rank, is_self ? 1 : i + 1));
        STF_WRITE(import->builder.writer, (uint32_t)rank, 0, STF_COMM, 0, name, id, identity,
                  is_self ? 0 : i, is_self ? 1 : group->member_count, remote_size, side);
    }
}

/* Every member needs the definition, even one that never uses it: peers are found through it. */
void otf2_define_comms(struct otf2_import *import)
{
    for (size_t i = 0; i < import->all.count; i++) {
        struct defined *comm = import->all.items[i];
        if (otf2_find(import, DEFINED_COMMS, comm->self) != comm ||
            side_of(import, comm, 0) == NULL || (comm->flag && side_of(import, comm, 1) == NULL))
            continue;
        comm->rank = 0;
        for (int side = 0; side <= comm->flag; side++)
            define_side(import, comm, side);
    }
}
