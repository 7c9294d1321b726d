/* The counters that a thread reads as it enters and leaves functions. */
#include "collector/counters/counters.h"

#include <errno.h>
#include <stdlib.h>

static VT_THREAD_LOCAL struct {
    vt_counter_callback *callback;
    void *custom;
    int most;
    int64_t *values; /* followed by room for the ids */
    bool busy;
} self;

bool vt_counters_set_callback(struct vt_thread *thread, vt_counter_callback *callback, void *custom,
                              int most)
{
    (void)thread;
    self.callback = NULL;
    if (callback == NULL || most <= 0 || self.busy)
        return true;
    free(self.values);
    self.values = calloc((size_t)most, sizeof(int64_t) + sizeof(int));
    if (self.values == NULL)
        return false;
    self.callback = callback;
    self.custom = custom;
    self.most = most;
    return true;
}

void vt_counters_sample(struct vt_thread *thread)
{
    if (self.callback == NULL || self.busy)
        return;
    int saved_errno = errno;
    self.busy = true;
    int *ids = (int *)(self.values + self.most);
    int count = self.callback(ids, self.values, self.custom);
    vt_counters_record(thread, count < self.most ? count : self.most, ids, self.values);
    self.busy = false;
    errno = saved_errno;
}
