#include "pmpi/direct.h"

/* `operation` is the shape of the SEND or POST, if there is one. */
VT_INLINE void keep(struct vt_thread *thread, struct vt_opening *opening,
                    const struct pmpi_direct_message *message, uint32_t comm,
                    const struct stf_cached_shape *operation)
{
    struct stf_encoder *encoder = &thread->stream.encoder;
    const int64_t lookup[] = {pmpi_traced_id(message->function), (intptr_t)message->caller};
    const struct stf_cached_shape *enter = stf_encoder_find(encoder, STF_ENTER, lookup);
    if (enter == NULL || (operation == NULL && message->peer != MPI_PROC_NULL))
        return;
    _Static_assert(STF_MAX_COLUMN < 1 << 28, "a code has at most four bytes");
    uint8_t *end = stf_put_code(opening->codes, encoder, enter);
    if (operation != NULL)
        end = stf_put_code(end, encoder, operation);
    opening->length = (uint32_t)(end - opening->codes);
    opening->comm = comm;
    pmpi_opening_key(thread, message, opening->key);
}

uint32_t pmpi_direct_learn(struct vt_thread *thread, struct vt_opening *opening,
                           const struct pmpi_direct_message *message)
{
    struct stf_encoder *encoder = &thread->stream.encoder;
    uint64_t serial = encoder->serial;
    vt_enter(thread, pmpi_traced_id(message->function), message->caller);

    struct pmpi_call call;
    call.function = message->function;
    call.args.comm = message->comm;
    call.args.sendtype = message->type;
    call.args.sendcount = message->count;
    call.args.partitions = 1;
    call.args.dest = call.args.source = message->peer;
    call.args.sendtag = call.args.recvtag = message->tag;
    bool sends = message->function->family == PMPI_FAMILY_send;
    struct pmpi_envelope begun = sends ? pmpi_send_of(&call) : pmpi_post_of(&call);
    if (sends)
        pmpi_record_send(thread, &begun);
    else
        pmpi_record_post(thread, &begun);

    /* A shape that is new may never come again, as with a tag that counts. */
    if (encoder->serial != serial || vt_needs_slow_path(thread))
        return begun.comm;
    const struct stf_cached_shape *operation = NULL;
    if (begun.comm != 0 && sends)
        operation = stf_encoder_find(encoder, STF_SEND, (const int64_t[]){PMPI_SEND_KEYS(&begun)});
    else if (begun.comm != 0)
        operation = stf_encoder_find(encoder, STF_POST, (const int64_t[]){PMPI_POST_KEYS(&begun)});
    keep(thread, opening, message, begun.comm, operation);
    return begun.comm;
}
