/* A pool of threads for the tools. The thread that opens it is worker 0, and alone calls these. */
#ifndef VT_UTIL_WORKERS_H
#define VT_UTIL_WORKERS_H

#include <stddef.h>

/* `count` tasks that may run in any order and at once. Zero the private fields. */
struct vt_job {
    void (*run)(void *context, size_t task, size_t worker);
    void *context;
    size_t count;

    /* Private. */
    size_t taken, done;
    struct vt_job *earlier;
};

/* The cores that this process may use, if `neighbours` others run on the host too. */
size_t vt_workers_cores(size_t neighbours);

/* At most `count` workers; fewer if the system refuses more threads. */
struct vt_workers *vt_workers_open(size_t count);
void vt_workers_close(struct vt_workers *workers);

/* The other workers begin with the job. They prefer the one that was started last. */
void vt_workers_start(struct vt_workers *workers, struct vt_job *job);

/* Helps with the job that was started last, and returns once all its tasks are done. */
void vt_workers_finish(struct vt_workers *workers, struct vt_job *job);

/* Both of the above. */
void vt_workers_run(struct vt_workers *workers, struct vt_job job);

#endif
