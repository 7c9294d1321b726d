/* The direct path of sends, receives and waits, for a plain call from C that is only traced. The
 * adapter has the family's code inline and calls MPI itself. No pointer to the call leaves it, so
 * the compiler keeps the arguments in registers and drops what the function does not need.
 *
 * A send or receive that repeats the arguments of an earlier one writes that one's codes again,
 * without looking up the communicator, the datatype's size or the shapes. */
#ifndef VT_PMPI_DIRECT_H
#define VT_PMPI_DIRECT_H

#include "collector/python/python.h"
#include "pmpi/dispatch.h"
#include "pmpi/families/completion.h"
#include "pmpi/families/messages.h"

/* NULL if the call must go through pmpi_dispatch(). */
VT_INLINE struct vt_thread *pmpi_direct_thread(void)
{
    if (VT_UNLIKELY(pmpi_intercept != NULL) || VT_UNLIKELY(!pmpi_tracing) ||
        VT_UNLIKELY(pmpi_self.state != PMPI_IN_PROGRAM))
        return NULL;
    return vt_current_thread;
}

VT_INLINE void pmpi_direct_begin(struct pmpi_call *call, const void *frame)
{
    pmpi_self.frame = frame;
    pmpi_self.state = PMPI_IN_MPI;
    pmpi_self.open_calls = 1;
    if (VT_UNLIKELY(pmpi_has_python_lines))
        call->caller = vt_python_caller(call->caller);
}

VT_INLINE int pmpi_direct_end(struct vt_thread *thread, int code)
{
    vt_leave(thread);
    pmpi_self.state = PMPI_IN_PROGRAM;
    pmpi_self.open_calls = 0;
    return code;
}

/* All that the first records of a send or receive depend on. A receive has no type or count. */
struct pmpi_direct_message {
    const struct pmpi_function *function;
    const void *caller;
    MPI_Comm comm;
    MPI_Datatype type;
    int count, peer, tag;
};

/* Both terms of the last word only grow, so a new block or a freed handle outdates the key. */
VT_INLINE void pmpi_opening_key(const struct vt_thread *thread,
                                const struct pmpi_direct_message *message,
                                uint64_t key[VT_OPENING_WORDS])
{
    key[0] = (uintptr_t)message->caller;
    key[1] = (uint64_t)message->peer << 32 | (uint32_t)message->tag;
    key[2] = (uint64_t)message->count << 32 | message->function->id;
    key[3] = PMPI_KEY(message->comm);
    key[4] = PMPI_KEY(message->type);
    key[5] = vt_block_token(thread) + __atomic_load_n(&pmpi_world.handle_changes, __ATOMIC_RELAXED);
}

/* Records the ENTER and the SEND or POST the long way, and keeps their codes in `opening` if they
 * were known. Returns the id of the communicator, or 0 if no operation has begun. */
uint32_t pmpi_direct_learn(struct vt_thread *thread, struct vt_opening *opening,
                           const struct pmpi_direct_message *message);

VT_INLINE bool pmpi_opening_holds(const struct vt_opening *opening,
                                  const uint64_t key[VT_OPENING_WORDS])
{
#pragma GCC unroll 8
    for (int i = 0; i < VT_OPENING_WORDS; i++)
        if (VT_UNLIKELY(opening->key[i] != key[i]))
            return false;
    return true;
}

/* As pmpi_direct_learn(). */
VT_INLINE uint32_t pmpi_direct_open(struct vt_thread *thread, struct pmpi_direct_message message)
{
    uint64_t key[VT_OPENING_WORDS];
    pmpi_opening_key(thread, &message, key);
    uint64_t hash = key[0] + key[1] + (key[2] >> 16) + key[3];
    struct vt_opening *opening =
        &thread->openings[hash * VT_HASH_MULTIPLIER >> (64 - VT_OPENING_BITS)];
    VT_OPAQUE(opening);
    if (VT_UNLIKELY(!pmpi_opening_holds(opening, key)) || VT_UNLIKELY(vt_needs_slow_path(thread))) {
        struct pmpi_direct_message copy = message; /* so that the original stays in registers */
        return pmpi_direct_learn(thread, opening, &copy);
    }
    struct stf_encoder *encoder = &thread->stream.encoder;
    uint32_t comm = opening->comm;
    uint8_t *shapes = encoder->shapes;
    encoder->shapes = shapes + opening->length;
    memcpy(shapes, opening->codes, sizeof opening->codes);
    encoder->operations += comm != 0;
    stf_encoder_finish(encoder, STF_ENTER, vt_clock_ticks(), NULL);
    stf_encoder_publish(encoder);
    return comm;
}

VT_INLINE struct vt_operation pmpi_direct_operation(const struct vt_thread *thread, uint32_t comm)
{
    return VT_LIKELY(comm != 0) ? vt_last_operation(thread) : (struct vt_operation){0};
}

/* One function for each family that has the direct path. */

VT_INLINE int pmpi_direct_send(struct pmpi_call *call, pmpi_step *forward)
{
    const struct pmpi_args *args = &call->args;
    uint32_t comm = pmpi_direct_open(
        call->thread,
        (struct pmpi_direct_message){call->function, call->caller, args->comm, args->sendtype,
                                     (int)args->sendcount, args->dest, args->sendtag});
    return pmpi_run_send(call, forward, &(struct pmpi_envelope){0},
                         pmpi_direct_operation(call->thread, comm));
}

VT_INLINE int pmpi_direct_recv(struct pmpi_call *call, pmpi_step *forward)
{
    const struct pmpi_args *args = &call->args;
    uint32_t comm = pmpi_direct_open(
        call->thread, (struct pmpi_direct_message){call->function, call->caller, args->comm,
                                                   .peer = args->source, .tag = args->recvtag});
    struct pmpi_envelope post = pmpi_post_on(call, comm);
    return pmpi_run_receive(call, forward, &post, pmpi_direct_operation(call->thread, comm),
                            (struct vt_operation){0});
}

VT_INLINE int pmpi_direct_sendrecv(struct pmpi_call *call, pmpi_step *forward)
{
    vt_enter(call->thread, pmpi_traced_id(call->function), call->caller);
    return pmpi_run_sendrecv(call, forward);
}

VT_INLINE int pmpi_direct_completion(struct pmpi_call *call, pmpi_step *forward)
{
    vt_enter(call->thread, pmpi_traced_id(call->function), call->caller);
    return pmpi_run_completion(call, forward);
}

#endif
