#include "pmpi/families/objects.h"

#include "collector/core/streams/definitions.h"

int pmpi_objects_create(struct pmpi_objects *objects, struct pmpi_call *call,
                        uint64_t (*key_of)(const struct pmpi_call *call))
{
    struct pmpi_comm *comm = pmpi_comm_get(call->args.comm);
    uint64_t identity = comm ? pmpi_comm_next_child(comm) : 0; /* with or without a trace */
    if (call->thread == NULL || comm == NULL)
        return pmpi_proceed(call);
    struct vt_operation operation = pmpi_record_creation(call, comm);
    int code = pmpi_proceed(call);
    pmpi_operation_begun(call, operation, code);
    if (code != MPI_SUCCESS)
        return code;
    pmpi_lock(&objects->lock);
    uint32_t id = ++objects->last_id;
    vt_map_put_number(&objects->ids, key_of(call), id);
    pmpi_unlock(&objects->lock);
    VT_DEFINE(objects->definition, PMPI_HAS(call->function, name) ? call->args.name : NULL, id,
              (int64_t)identity, comm->id);
    return code;
}

uint32_t pmpi_objects_id(struct pmpi_objects *objects, uint64_t key)
{
    pmpi_lock(&objects->lock);
    uint64_t id = vt_map_get_number(&objects->ids, key);
    pmpi_unlock(&objects->lock);
    return (uint32_t)id;
}

int pmpi_objects_free(struct pmpi_objects *objects, struct pmpi_call *call, uint64_t key)
{
    uint32_t id = pmpi_objects_id(objects, key);
    int code = pmpi_proceed(call);
    pmpi_lock(&objects->lock);
    struct vt_map_entry *entry = vt_map_find(&objects->ids, key);
    if (code == MPI_SUCCESS && entry != NULL &&
        entry->number == id) /* else it was given out again */
        vt_map_erase(&objects->ids, entry);
    pmpi_unlock(&objects->lock);
    return code;
}
