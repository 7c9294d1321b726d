#include "pmpi/fingerprints/payload.h"

#include "collector/core/events/record.h"
#include "collector/core/streams/definitions.h"
#include "pmpi/world.h"
#include "util/device_memory.h"
#include "util/map.h"
#include "util/payload_digest.h"
#include "util/variable_name.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    PACKED_AT_ONCE = 16 * VT_CHECKSUM_BLOCK, /* bytes, about; they should stay in the cache */
    PACKED_ON_STACK = 1024,
    LOWEST_ADDRESS = 4096,
    MOST_NAMES = 2000 /* that are looked up, of which a tenth for mere infinities */
};

/* A datatype that MPI refuses must fail in the program's call, under the program's handler. */
static MPI_Comm packing_comm;

void pmpi_payload_start(void)
{
    packing_comm = MPI_COMM_NULL;
    if (pmpi_has_comm_world() &&
        PMPI_REAL(Comm_split)(MPI_COMM_SELF, 0, 0, &packing_comm) == MPI_SUCCESS)
        PMPI_REAL(Comm_set_errhandler)(packing_comm, MPI_ERRORS_RETURN);
}

void pmpi_payload_add(struct pmpi_payload *payload, const void *buffer, int64_t offset,
                      int64_t items, int64_t count, MPI_Datatype handle)
{
    payload->exists = true;
    struct pmpi_piece piece = {.count = count,
                               .type = count > 0 ? pmpi_datatype_get(handle) : NULL};
    if (piece.type == NULL)
        return;
    /* MPI will refuse these, perhaps with an error code that the program handles. */
    if (buffer == MPI_IN_PLACE || (buffer == NULL && offset == 0 && piece.type->is_dense))
        payload->flags |= STF_NOT_READ;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the buffer may be MPI_BOTTOM */
    piece.start = (const char *)((intptr_t)buffer + offset + items * piece.type->extent);
    if (payload->first.type == NULL) {
        payload->first = piece;
    } else if (!VT_ARRAY_PUSH(&payload->more, piece)) {
        payload->flags |= STF_NOT_READ;
        pmpi_datatype_release(piece.type);
    }
}

void pmpi_payload_release(struct pmpi_payload *payload)
{
    if (payload->first.type != NULL)
        pmpi_datatype_release(payload->first.type);
    for (size_t i = 0; i < payload->more.count; i++)
        pmpi_datatype_release(payload->more.items[i].type);
    if (payload->more.items != NULL)
        free(payload->more.items);
}

struct reading {
    struct vt_digest digest;
    int flags;
    int64_t elements; /* before the present piece */
};

static void add_run(struct reading *reading, enum pmpi_scalar kind, const char *bytes, size_t size)
{
    static const int flags[] = {[PMPI_FLOATS] = STF_HAS_FLOATS,
                                [PMPI_DOUBLES] = STF_HAS_DOUBLES,
                                [PMPI_LONG_DOUBLES] = STF_HAS_DOUBLES,
                                [PMPI_QUADS] = STF_HAS_DOUBLES};
    static const size_t widths[] = {[PMPI_FLOATS] = sizeof(float),
                                    [PMPI_DOUBLES] = sizeof(double),
                                    [PMPI_LONG_DOUBLES] = sizeof(long double),
                                    [PMPI_QUADS] = 16};
    reading->digest.has_quads = kind == PMPI_QUADS;
    reading->flags |= flags[kind];
    vt_digest_add(&reading->digest, bytes, size, widths[kind]);
}

static void add_packed(struct reading *reading, const struct pmpi_datatype *type, const char *bytes,
                       int64_t size)
{
    if (VT_LIKELY(type->runs.count == 1)) {
        add_run(reading, type->runs.items[0].kind, bytes, (size_t)size);
        return;
    }
    for (size_t i = 0; size > 0; i = i + 1 < type->runs.count ? i + 1 : 0) {
        int64_t part = MIN(size, type->runs.items[i].bytes);
        add_run(reading, type->runs.items[i].kind, bytes, (size_t)part);
        bytes += part;
        size -= part;
    }
}

/* MPICH's MPI_Pack refuses MPI_BOTTOM, so absolute addresses are made relative to `packed`. */
static bool pack(const char *start, int count, MPI_Datatype type, char *packed, int room, int *size)
{
    if (VT_LIKELY(start != NULL))
        return PMPI_REAL(Pack)(start, count, type, packed, room, size, packing_comm) == MPI_SUCCESS;
    MPI_Aint back = -(MPI_Aint)packed;
    MPI_Datatype shifted;
    if (PMPI_REAL(Type_create_hindexed)(1, &count, &back, type, &shifted) != MPI_SUCCESS)
        return false;
    bool is_packed =
        PMPI_REAL(Type_commit)(&shifted) == MPI_SUCCESS &&
        PMPI_REAL(Pack)(packed, 1, shifted, packed, room, size, packing_comm) == MPI_SUCCESS;
    PMPI_REAL(Type_free)(&shifted);
    return is_packed;
}

/* A null buffer is legal only with a type that holds addresses. */
static bool has_addresses(MPI_Datatype type)
{
    MPI_Count low = 0, extent = 0;
    PMPI_REAL(Type_get_true_extent_x)(type, &low, &extent);
    return low >= LOWEST_ADDRESS;
}

/* MPI knows where a derived type's bytes lie. Packing needs a communicator, and so MPI_Init. */
static VT_NOINLINE bool add_scattered(struct reading *reading, const struct pmpi_piece *piece,
                                      int64_t bytes)
{
    const struct pmpi_datatype *type = piece->type;
    if (!pmpi_world.initialized || packing_comm == MPI_COMM_NULL || type->size > INT_MAX ||
        type->handle == MPI_DATATYPE_NULL || (piece->start == NULL && !has_addresses(type->handle)))
        return false;
    int64_t items = (bytes + type->size - 1) / type->size;
    /* Whole blocks at a time give the hash that the same bytes have in a plain array. */
    int64_t step = VT_CHECKSUM_BLOCK / MIN(type->size & -type->size, VT_CHECKSUM_BLOCK);
    step = step * type->size <= 64 * (int64_t)PACKED_AT_ONCE ? step : 1;
    step = MIN(items, step * MAX(1, PACKED_AT_ONCE / (step * type->size)));
    _Alignas(long double) char small[PACKED_ON_STACK];
    int room = (int)(step * type->size);
    char *packed = room <= PACKED_ON_STACK ? small : malloc((size_t)room);
    bool is_read = packed != NULL;
    for (int64_t done = 0; is_read && done < items; done += step) {
        int size = 0;
        is_read = pack(piece->start + done * type->extent, (int)MIN(step, items - done),
                       type->handle, packed, room, &size);
        if (is_read)
            add_packed(reading, type, packed, MIN(size, bytes - done * type->size));
    }
    if (packed != small)
        free(packed);
    return is_read;
}

static bool is_on_device(const struct pmpi_piece *piece)
{
    if (VT_LIKELY(!vt_device_may_own((uintptr_t)piece->start)))
        return false;
    MPI_Count low = 0, extent = 1;
    if (!piece->type->is_dense && piece->type->handle != MPI_DATATYPE_NULL)
        PMPI_REAL(Type_get_true_extent_x)(piece->type->handle, &low, &extent);
    uintptr_t first = (uintptr_t)piece->start + (uintptr_t)low;
    return vt_device_owns(first) || (extent > 1 && vt_device_owns(first + (uintptr_t)extent - 1));
}

static void read_piece(struct reading *reading, const struct pmpi_piece *piece, int64_t bytes)
{
    reading->digest.first_element = reading->elements;
    reading->digest.element_bytes = (size_t)piece->type->element_bytes;
    reading->digest.position = 0;
    if (is_on_device(piece))
        reading->flags |= STF_ON_DEVICE | STF_NOT_READ;
    else if (piece->type->is_dense && piece->start != NULL)
        add_packed(reading, piece->type, piece->start, bytes);
    else if (piece->type->is_dense || !add_scattered(reading, piece, bytes))
        reading->flags |= STF_NOT_READ;
    reading->elements += bytes / piece->type->element_bytes;
}

/* Sets the label of the variable that a buffer is in, and the element of it at which it starts. */
static void name_buffer(const struct pmpi_call *call, const struct pmpi_payload *payload,
                        bool has_nans, int64_t *label, int64_t *start)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct vt_map known;
    const struct pmpi_piece *piece = &payload->first;
    uint64_t key = vt_hash_add(vt_code_key(call->caller), (uintptr_t)piece->start);
    pthread_mutex_lock(&lock);
    uint64_t found = vt_map_get_number(&known, key);
    bool looks = found == 0 && known.count < (has_nans ? MOST_NAMES : MOST_NAMES / 10);
    pthread_mutex_unlock(&lock);
    if (looks) {
        struct vt_variable variable = vt_variable_at(piece->start, call->caller);
        uint64_t element = variable.offset / (uint64_t)piece->type->element_bytes;
        bool is_array = piece->type->is_dense && payload->more.count == 0 && element < INT32_MAX;
        found = (is_array ? element + 2 : 1) << 32 |
                (*variable.name ? vt_define_label(variable.name) : 0);
        pthread_mutex_lock(&lock);
        vt_map_put_number(&known, key, found);
        pthread_mutex_unlock(&lock);
    }
    *label = (uint32_t)found;
    *start = *label != 0 ? (int64_t)(found >> 32) - 2 : -1;
}

static int64_t bits_of(double value)
{
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

void pmpi_payload_record(const struct pmpi_call *call, const struct pmpi_payload *payload,
                         enum stf_fingerprint_role role, uint32_t ticket, int64_t bytes)
{
    if (!payload->exists || call->thread == NULL)
        return;
    int saved_errno = errno;
    struct reading reading = {.flags = payload->flags};
    int64_t left = bytes;
    for (size_t i = 0; payload->first.type != NULL && left > 0 && i <= payload->more.count; i++) {
        const struct pmpi_piece *piece = i == 0 ? &payload->first : &payload->more.items[i - 1];
        int64_t size = MIN(left, piece->count * piece->type->size);
        if (!(payload->flags & STF_NOT_READ))
            read_piece(&reading, piece, size);
        left -= size;
    }
    const struct vt_digest *digest = &reading.digest;
    if (VT_UNLIKELY(digest->nans + digest->infinities > 0)) {
        int64_t label = 0, start = -1;
        if (role == STF_GAVE)
            name_buffer(call, payload, digest->nans > 0, &label, &start);
        VT_RECORD(call->thread, STF_NOT_FINITE, label, start, digest->nans, digest->infinities,
                  digest->first, digest->last, digest->positions);
    }
    VT_RECORD(call->thread, STF_FINGERPRINT, payload->comm, payload->peer, payload->tag,
              bytes - left, role, payload->record, reading.flags, ticket,
              (int32_t)(digest->hash ^ digest->hash >> 32), bits_of(digest->sum),
              bits_of(digest->magnitude));
    errno = saved_errno;
}
