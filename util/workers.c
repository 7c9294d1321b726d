#include "util/workers.h"

#include "util/must.h"

#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

enum {
    STACK_SIZE = 1 << 20, /* the default would use up a limited address space on a large host */
    TURNS = 16            /* a worker takes about this many bunches of a large job's tasks */
};

struct vt_workers {
    pthread_mutex_t lock;
    pthread_cond_t work, finished;
    struct vt_job *latest;
    bool closing;
    size_t count, numbered;
    pthread_t threads[];
};

size_t vt_workers_cores(size_t neighbours)
{
    size_t online = (size_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    cpu_set_t cores;
    size_t allowed =
        sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : online;
    return MAX(MIN(allowed, online / (neighbours + 1)), 1);
}

/* Called and left with the lock held. */
static void run_some(struct vt_workers *workers, struct vt_job *job, size_t worker)
{
    size_t first = job->taken;
    size_t count = MIN(job->count / (TURNS * workers->count) + 1, job->count - first);
    job->taken += count;
    pthread_mutex_unlock(&workers->lock);
    for (size_t i = 0; i < count; i++)
        job->run(job->context, first + i, worker);
    pthread_mutex_lock(&workers->lock);
    job->done += count;
    if (job->done == job->count)
        pthread_cond_signal(&workers->finished);
}

static void *serve(void *argument)
{
    struct vt_workers *workers = argument;
    pthread_mutex_lock(&workers->lock);
    size_t worker = ++workers->numbered;
    while (!workers->closing) {
        struct vt_job *job = workers->latest;
        while (job != NULL && job->taken == job->count)
            job = job->earlier;
        if (job != NULL)
            run_some(workers, job, worker);
        else
            pthread_cond_wait(&workers->work, &workers->lock);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

struct vt_workers *vt_workers_open(size_t count)
{
    struct vt_workers *workers = must_allocate(1, sizeof *workers + count * sizeof(pthread_t));
    *workers = (struct vt_workers){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                                   PTHREAD_COND_INITIALIZER, .count = 1};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_mutex_lock(&workers->lock);
    while (workers->count < count &&
           pthread_create(&workers->threads[workers->count], &attributes, serve, workers) == 0)
        workers->count++;
    pthread_mutex_unlock(&workers->lock);
    pthread_attr_destroy(&attributes);
    return workers;
}

void vt_workers_close(struct vt_workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    assert(workers->latest == NULL);
    workers->closing = true;
    pthread_cond_broadcast(&workers->work);
    pthread_mutex_unlock(&workers->lock);
    for (size_t i = 1; i < workers->count; i++)
        pthread_join(workers->threads[i], NULL);
    free(workers);
}

void vt_workers_start(struct vt_workers *workers, struct vt_job *job)
{
    pthread_mutex_lock(&workers->lock);
    job->earlier = workers->latest;
    workers->latest = job;
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_broadcast(&workers->work);
}

void vt_workers_finish(struct vt_workers *workers, struct vt_job *job)
{
    pthread_mutex_lock(&workers->lock);
    assert(workers->latest == job);
    while (job->taken < job->count)
        run_some(workers, job, 0);
    while (job->done < job->count)
        pthread_cond_wait(&workers->finished, &workers->lock);
    workers->latest = job->earlier;
    pthread_mutex_unlock(&workers->lock);
}

void vt_workers_run(struct vt_workers *workers, struct vt_job job)
{
    if (job.count == 1) {
        job.run(job.context, 0, 0);
        return;
    }
    vt_workers_start(workers, &job);
    vt_workers_finish(workers, &job);
}
