/* EZTrace counts each process's time from its own start. No process can leave a barrier before
 * another has entered it, so the first one that all take part in shows whether an archive's clocks
 * agree, and by how much they do not. */
#include "analyzer/import/otf2_import.h"

#include <sys/param.h>

static OTF2_CallbackCode on_begin(OTF2_EVENT_PARAMETERS)
{
    (void)location, (void)attributes;
    struct otf2_import *import = context;
    import->clocks[import->rank].entered = otf2_time(import, time);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_end(OTF2_EVENT_PARAMETERS, OTF2_CollectiveOp operation,
                                OTF2_CommRef comm, uint32_t root, uint64_t sent, uint64_t received)
{
    (void)location, (void)attributes, (void)root, (void)sent;
    struct otf2_import *import = context;
    const struct defined *defined = otf2_find(import, DEFINED_COMMS, comm);
    const struct defined *group =
        defined && !defined->flag ? otf2_find(import, DEFINED_GROUPS, defined->parent) : NULL;
    bool waits_for_all = operation == OTF2_COLLECTIVE_OP_BARRIER ||
                         (operation == OTF2_COLLECTIVE_OP_ALLREDUCE && received > 0);
    if (!waits_for_all || group == NULL || group->member_count != import->world_size)
        return OTF2_CALLBACK_SUCCESS;
    import->clocks[import->rank].left = otf2_time(import, time);
    import->clocks[import->rank].met = true;
    return OTF2_CALLBACK_INTERRUPT;
}

void otf2_set_clock_callbacks(OTF2_GlobalEvtReaderCallbacks *callbacks)
{
    OTF2_ON(MpiCollectiveBegin, on_begin);
    OTF2_ON(MpiCollectiveEnd, on_end);
}

int64_t otf2_align_clocks(struct otf2_import *import)
{
    int64_t last_in = 0;
    int64_t first_out = INT64_MAX;
    int64_t last_out = 0;
    for (uint32_t rank = 0; rank < import->world_size; rank++) {
        const struct rank_clock *clock = &import->clocks[rank];
        if (!clock->met)
            return 0;
        last_in = MAX(last_in, clock->entered);
        first_out = MIN(first_out, clock->left);
        last_out = MAX(last_out, clock->left);
    }
    if (last_in <= first_out)
        return 0;
    for (uint32_t rank = 0; rank < import->world_size; rank++)
        import->clocks[rank].shift = last_out - import->clocks[rank].left;
    return last_out - first_out;
}
