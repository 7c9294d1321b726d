/* The little that we need of PAPI, behind dlopen(). A function that can fail returns NULL or the
 * reason, which stays valid. In a build without PAPI, loading fails. */
#ifndef VT_COLLECTOR_SOURCES_PAPI_LIBRARY_H
#define VT_COLLECTOR_SOURCES_PAPI_LIBRARY_H

#include <stdbool.h>

enum {
    VT_PAPI_NO_SET = -1,
    VT_PAPI_NAME_SIZE = 256
};

struct vt_papi_event {
    int component; /* an event set holds the events of one */
    bool is_double, accumulates;
    char unit[64];
};

struct vt_papi_library {
    /* Calls `visit` with the name of each preset that this machine has. */
    void (*each_preset)(void (*visit)(const char *name));
    const char *(*describe)(const char *name, struct vt_papi_event *event);

    /* Creates the set if it is VT_PAPI_NO_SET. A set belongs to the calling thread. */
    const char *(*add)(int *set, const char *name);
    const char *(*start)(int set);
    bool (*read)(int set, long long *values);
    void (*destroy)(int *set);
    void (*end_thread)(void);
};

const char *vt_papi_load(const struct vt_papi_library **library);

#endif
