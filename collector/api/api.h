/* What stands behind the functions of include/VT.h, which exports/ puts into each library.
 *
 * A function that gives a handle or a number returns it, or else a negated VT_ERR_* code; the
 * others return VT_OK or such a code as it is. `caller` is the return address in the program. */
#ifndef VT_COLLECTOR_API_API_H
#define VT_COLLECTOR_API_API_H

#include "include/VT.h"

#include <stdbool.h>
#include <stdint.h>

/* lifecycle.c. A back end says when MPI has started, is about to end, and has ended. The first two
 * run code of the program's. */
void vt_api_start(int rank, int world_size);
void vt_api_run_finalize_callback(void);
void vt_api_stop(void);

struct vt_api_process {
    bool running;         /* from the start of MPI until its end or VT_finalize() */
    bool mpi_running;     /* stays false if no back end serves the process */
    int rank, world_size; /* the size is 0 until the start */
};

extern struct vt_api_process vt_api_process;

static inline bool vt_api_is_running(void)
{
    return __atomic_load_n(&vt_api_process.running, __ATOMIC_ACQUIRE);
}

int vt_api_finalize(void);
int vt_api_set_finalize_callback(VT_Callback_t callback);
int vt_api_rank(void);
int vt_api_flush(void);
int vt_api_timesync(void);
int vt_api_trace_state(void);
int vt_api_register_thread(const char *name, bool prefixed, int index);
int vt_api_thread_index(void);

/* names.c */
int vt_api_class(const char *name);
int vt_api_state(const char *name, int class_handle);
int vt_api_number_state(int number, const char *name, const char *class_name);
int vt_api_state_is_shown(int state);
int vt_api_location(const char *file, int line);
int vt_api_stack_location(const void *caller, int skip, int depth);
int vt_api_next_location(int location);

/* regions.c. `state` 0 ends whichever region is innermost. */
int vt_api_begin(int state, int location, const void *caller);
int vt_api_end(int state, int location);
int vt_api_begin_detail(const char *name, int *state, int *truncated, const void *caller);
int vt_api_wake_up(const void *caller);

/* scopes.c */
int vt_api_scope(const char *name, int class_handle, int start_location, int end_location);
int vt_api_begin_scope(int scope, int location, const void *caller);
int vt_api_end_scope(int scope, int number, int location);

/* For a thread that ends: closes what it has left open. */
void vt_api_close_regions(void);
void vt_api_close_scopes(void);

/* groups.c */
int vt_api_process_id(int rank);
int vt_api_thread_id(int rank, int index);
int vt_api_group(const char *name, int count, const int *ids);
void vt_api_define_configured_groups(void);

/* counting.c */
int vt_api_counter(const char *name, int class_handle, int genre, int target, const char *unit);
int vt_api_count(int count, const int *counters, const void *values);
int vt_api_set_count_callback(VT_CountCallback_t callback, void *custom, int most);

/* logging.c. A time is one of VT_timestamp(). */
struct vt_api_message {
    int sender, receiver, bytes, tag, comm;
};

struct vt_api_collective {
    int operation, comm, root;
};

/* A communicator beside the predefined ones, or VT_COMM_INVALID if there is no room. Each member
 * adds it, with the same `identity`. */
int vt_api_add_comm(const char *name, uint64_t identity, int rank, int size);

int vt_api_log_end(bool sends, int peer, int bytes, int tag, int comm, int location,
                   const void *caller);
int vt_api_log_message(struct vt_api_message message, double sent_at, int send_location,
                       int receive_location, const void *caller);
int vt_api_log_part(struct vt_api_collective collective, int sent, int received, int location,
                    const void *caller);
int vt_api_log_collective(struct vt_api_collective collective, int count, const int *sent,
                          const int *received, const double *started_at, int location,
                          const void *caller);
int vt_api_log_data(const void *data, int size, int location, const void *caller);
int vt_api_bracket_unordered(bool begins);

#endif
