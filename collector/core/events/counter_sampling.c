/* The counters that a thread reads as it enters and leaves functions. */
#include "collector/core/events/counters.h"
#include "collector/core/events/filter.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>

static VT_THREAD_LOCAL struct {
    vt_counter_callback *callback;
    void *custom;
    int most;
    int64_t *values; /* followed by room for the ids */
    bool busy;
} self;

static const struct vt_thread_counters *of_source;

void vt_counters_add_to_threads(const struct vt_thread_counters *counters)
{
    assert(of_source == NULL);
    of_source = counters;
}

static void update_thread(struct vt_thread *thread)
{
    thread->is_sampled = self.callback != NULL || of_source != NULL;
    if (thread->is_sampled)
        vt_filter_start(); /* which sends every record through vt_write() */
}

void vt_counters_begin_thread(struct vt_thread *thread)
{
    update_thread(thread);
}

void vt_counters_end_thread(struct vt_thread *thread)
{
    self.callback = NULL;
    vt_counters_sample(thread);
    if (of_source != NULL)
        of_source->end_thread();
    free(self.values);
    self.values = NULL;
    thread->is_sampled = false;
}

bool vt_counters_set_callback(struct vt_thread *thread, vt_counter_callback *callback, void *custom,
                              int most)
{
    bool wanted = callback != NULL && most > 0 && !self.busy;
    if (wanted) {
        int saved_errno = errno;
        free(self.values);
        self.values = calloc((size_t)most, sizeof(int64_t) + sizeof(int));
        self.custom = custom;
        self.most = most;
        errno = saved_errno;
    }
    self.callback = wanted && self.values != NULL ? callback : NULL;
    if (thread != NULL)
        update_thread(thread);
    return !wanted || self.callback != NULL;
}

void vt_counters_sample(struct vt_thread *thread)
{
    if (self.busy || thread == NULL || !thread->is_sampled)
        return;
    int saved_errno = errno;
    self.busy = true;
    if (of_source != NULL)
        of_source->sample(thread);
    if (self.callback != NULL) {
        int *ids = (int *)(self.values + self.most);
        int count = self.callback(ids, self.values, self.custom);
        vt_counters_record(thread, count < self.most ? count : self.most, ids, self.values);
    }
    self.busy = false;
    errno = saved_errno;
}
