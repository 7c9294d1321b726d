/* Windows and files: both are made collectively on a communicator and get an id in the trace. */
#ifndef VT_PMPI_FAMILIES_OBJECTS_H
#define VT_PMPI_FAMILIES_OBJECTS_H

#include "pmpi/families/operations.h"

struct pmpi_objects {
    enum stf_kind definition; /* STF_WINDOW or STF_FILE */
    pthread_mutex_t lock;
    struct vt_map ids; /* by handle */
    uint32_t last_id;
};

/* Runs and records a call that makes an object. `key_of` reads the new handle afterwards. */
int pmpi_objects_create(struct pmpi_objects *objects, struct pmpi_call *call,
                        uint64_t (*key_of)(const struct pmpi_call *call));

/* 0 for an unknown handle. */
uint32_t pmpi_objects_id(struct pmpi_objects *objects, uint64_t key);

/* Runs a call that frees the object. */
int pmpi_objects_free(struct pmpi_objects *objects, struct pmpi_call *call, uint64_t key);

#endif
