#include "checker/checks/collective/part.h"

#include "checker/checks/collective/collective.h"
#include "checker/engine/checks.h"
#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
#include "checker/engine/predefined.h"
#include "checker/facts/order/clock.h"
#include "pmpi/families.h"
#include "util/hash.h"

#include <stdatomic.h>
#include <stdlib.h>

struct checker_agreements checker_agreements;

static struct checker_pool parts;

/* A block counts with the product of its source's and its target's weight. So no two transfers
 * cancel out, and a block that goes to every peer takes one multiplication. */
static uint64_t source_weight(int member)
{
    return vt_hash_add(1, (uint64_t)member) | 1;
}

static uint64_t target_weight(int member)
{
    return vt_hash_add(2, (uint64_t)member) | 1;
}

struct checker_collectives *checker_collectives_new(struct checker_comm *comm)
{
    struct checker_collectives *collectives =
        memset(checker_insist(sizeof *collectives), 0, sizeof *collectives);
    checker_sync_counter_open(&collectives->counter, comm->identity);
    return collectives;
}

void checker_collectives_free(struct checker_collectives *collectives)
{
    if (collectives)
        checker_sync_counter_close(&collectives->counter);
    free(collectives);
}

void checker_collectives_prepare(struct checker_comm *comm)
{
    struct checker_collectives *collectives = comm->collectives;
    struct checker_schedule *schedule = &collectives->schedule;
    if (VT_LIKELY(schedule->size > 0))
        return;
    checker_schedule_make(schedule, comm);
    for (int peer = 0; peer < schedule->peers; peer++) {
        collectives->source_weights += source_weight(schedule->first_peer + peer);
        collectives->target_weights += target_weight(schedule->first_peer + peer);
    }
}

VT_INLINE struct checker_part *new_part(struct checker_comm *comm)
{
    struct checker_part *part = checker_pool_take(&parts, sizeof *part);
    checker_collectives_prepare(comm);
    checker_comm_hold(comm);
    part->comm = comm;
    part->state = (struct checker_part_state){.fault = MPI_SUCCESS};
    checker_blocks_init(&part->blocks);
    part->fault = NULL;
    part->terms = NULL;
    part->clock = NULL;
    part->entrances = NULL;
    atomic_init(&part->settled, false);
    part->unsure = part->holds_types = part->audit_due = false;
    part->references = 1;
    return part;
}

struct checker_part *checker_part_new(struct checker_comm *comm, const struct pmpi_call *call)
{
    CHECKER_LOCK_BLOCK();
    struct checker_part *part = new_part(comm);
    checker_origin_capture(&part->origin, call);
    return part;
}

void checker_part_release(struct checker_part *part)
{
    CHECKER_LOCK_BLOCK();
    if (--part->references > 0)
        return;
    for (size_t i = 0; part->holds_types && i < part->blocks.count; i++)
        checker_type_release(part->blocks.items[i].buffer.type);
    checker_blocks_free(&part->blocks);
    checker_comm_release(part->comm);
    if (VT_UNLIKELY(part->fault || part->clock || part->entrances)) {
        free((void *)part->fault);
        free(part->clock);
        free(part->entrances);
    }
    checker_pool_give(&parts, part);
}

void checker_part_set_fault(struct checker_part *part, const struct checker_fault *fault)
{
    struct checker_fault *copy = malloc(sizeof *copy);
    if (copy)
        *copy = *fault;
    part->fault = copy;
    part->state.fault = fault->code;
    part->blocks.count = 0;
}

void checker_part_hold_types(struct checker_part *part)
{
    for (size_t i = 0; i < part->blocks.count; i++)
        checker_type_hold(part->blocks.items[i].buffer.type);
    part->holds_types = true;
}

/* Negative for an incoming block. An audit leaves out what a member sends to itself. */
static uint64_t weight_of(const struct checker_part *part, const struct checker_block *block)
{
    const struct checker_collectives *collectives = part->comm->collectives;
    int self = collectives->schedule.self;
    int other = collectives->schedule.first_peer + block->peer;
    bool every = block->peer == CHECKER_EVERY_PEER;
    if (block->peer == CHECKER_NO_PEER || (part->state.audit && !every && other == self))
        return 0;
    if (block->incoming)
        return -(every ? collectives->source_weights : source_weight(other)) * target_weight(self);
    uint64_t targets = every ? collectives->target_weights : target_weight(other);
    if (every && part->state.audit && !part->comm->inter)
        targets -= target_weight(self);
    return source_weight(self) * targets;
}

/* The hash of a buffer's type signature. It takes log2(count) steps, and depends on nothing but the
 * count and the hash of one item. */
static uint64_t signature_of(const struct checker_buffer *buffer)
{
    static struct known {
        uint64_t item, count, whole;
    } table[512];
    const struct checker_signature *signature = buffer->type->signature;
    uint64_t count = (uint64_t)buffer->count;
    struct known *known = &table[(signature->digest.hash + count) % VT_COUNT_OF(table)];
    if (known->item != signature->digest.hash || known->count != count)
        *known = (struct known){signature->digest.hash, count,
                                checker_signature_digest(signature, count).hash};
    return known->whole;
}

static void weigh_blocks(struct checker_part *part)
{
    struct checker_note *note = &part->state.note;
    if (part->blocks.incomplete)
        note->flags |= CHECKER_NOTE_UNSIZED | CHECKER_NOTE_UNTYPED;
    for (size_t i = 0; i < part->blocks.count; i++) {
        const struct checker_buffer *buffer = &part->blocks.items[i].buffer;
        uint64_t weight = weight_of(part, &part->blocks.items[i]);
        note->sizes += weight * (uint64_t)checker_buffer_bytes(buffer);
        if (checker_on(CHECK_COLLECTIVE_DATATYPE))
            note->contents += weight * signature_of(buffer);
        if (buffer->type->signature->untyped)
            note->flags |= CHECKER_NOTE_UNTYPED;
    }
}

static void note_root(struct checker_part *part, int root)
{
    const struct checker_schedule *schedule = &part->comm->collectives->schedule;
    struct checker_note *note = &part->state.note;
    bool own_group = part->comm->inter && (root == MPI_ROOT || root == MPI_PROC_NULL);
    int member =
        own_group ? schedule->self : (int)((unsigned)schedule->first_peer + (unsigned)root);
    part->state.root = root;
    note->views[CHECKER_VIEW_ROOT_GROUP] =
        1 + (uint32_t)(own_group ? schedule->self - part->comm->rank : schedule->first_peer);
    if (own_group && root == MPI_PROC_NULL)
        return;
    note->views[CHECKER_VIEW_ROOT] = 1 + (uint32_t)member;
    if (member == schedule->self)
        note->flags |= CHECKER_NOTE_HAS_ROOT;
}

static uint64_t hash_array(uint64_t hash, const int *values, int count, bool logical)
{
    for (int i = 0; values && i < count; i++)
        hash = vt_hash_add(hash, (uint64_t)(logical ? values[i] != 0 : values[i]));
    return hash;
}

/* The arguments that describe a whole topology, and so must be the same on all members. */
static uint32_t shape_of(const struct pmpi_call *call)
{
    if (!PMPI_HAS(call->function, extents))
        return 0;
    bool grid = call->function->does == PMPI_DOES_lay_out_grid;
    int count = call->args.axes;
    const int *first = call->args.extents;
    int second_count = grid || count == 0 || !first ? count : first[count - 1];
    uint64_t hash = hash_array((uint64_t)count, first, count, false);
    return (uint32_t)hash_array(hash, call->args.links, second_count, grid) | 1;
}

static void write_note(struct checker_part *part, const struct pmpi_call *call)
{
    const struct pmpi_function *function = call->function;
    struct checker_note *note = &part->state.note;
    bool frees = function->family == PMPI_FAMILY_comm_free;
    note->views[CHECKER_VIEW_OPERATION] = 1U + (frees ? PMPI_ID_MPI_Comm_free : function->base);
    if (part->state.fault != MPI_SUCCESS) {
        note->flags |= CHECKER_NOTE_FAULT;
        return;
    }
    if (checker_on(CHECK_COLLECTIVE_ROOT) && PMPI_HAS(function, root))
        note_root(part, call->args.root);
    if (checker_on(CHECK_COLLECTIVE_ROOT) && PMPI_HAS(function, local_leader))
        note_root(part, call->args.local_leader);
    if (checker_on(CHECK_COLLECTIVE_REDUCTION) && PMPI_HAS(function, op) &&
        !(PMPI_HAS(function, root) && call->args.root == MPI_PROC_NULL)) {
        const struct checker_predefined *op =
            checker_predefined_find(PMPI_IS_OP, PMPI_KEY(call->args.op));
        note->views[CHECKER_VIEW_REDUCTION] =
            op ? 1 + (uint32_t)checker_predefined_number(op) : UINT32_MAX;
    }
    if (checker_on(CHECK_COLLECTIVE_PARAMETER) && function->family == PMPI_FAMILY_comm_create)
        note->views[CHECKER_VIEW_SHAPE] = shape_of(call);
    if (part->terms && !PMPI_HAS(function, group)) /* disjoint groups may differ */
        note->views[CHECKER_VIEW_SHAPE] = (uint32_t)vt_hash_text(0, part->terms) | 1;
    if (checker_on(CHECK_COLLECTIVE_SIZE) || checker_on(CHECK_COLLECTIVE_DATATYPE))
        weigh_blocks(part);
}

/* Only tells a real deadlock from a potential one, so one rank that is surely needed will do. */
static int whom_it_needs(const struct checker_part *part, const struct pmpi_function *function)
{
    const struct checker_comm *comm = part->comm;
    if (function->family == PMPI_FAMILY_io)
        return CHECKER_NEEDS_NOBODY;
    if (function->family != PMPI_FAMILY_collective || function->subtype == STF_BARRIER)
        return comm->inter ? checker_comm_world_rank(comm, 0) : CHECKER_NEEDS_ALL;
    if (function->subtype == STF_SCAN || function->subtype == STF_EXSCAN)
        return comm->rank > 0 && part->blocks.count > 0 ? checker_comm_world_rank(comm, 0)
                                                        : CHECKER_NEEDS_NOBODY;
    int sources = 0;
    int source = 0;
    for (size_t i = 0; i < part->blocks.count; i++) {
        const struct checker_block *block = &part->blocks.items[i];
        if (block->incoming && block->peer == CHECKER_EVERY_PEER) {
            sources = comm->peers;
        } else if (block->incoming && block->peer >= 0 &&
                   (comm->inter || block->peer != comm->rank)) {
            sources++;
            source = block->peer;
        }
    }
    if (sources == 0)
        return CHECKER_NEEDS_NOBODY;
    return !comm->inter && function->subtype < STF_NEIGHBOR_ALLGATHER && sources >= comm->peers - 1
               ? CHECKER_NEEDS_ALL
               : checker_comm_world_rank(comm, source);
}

/* The agreement has a reference until it is settled. */
static void begin(struct checker_part *part, checker_mark mark)
{
    uint64_t number = 2 * part->meeting.number + part->state.audit;
    part->agreement =
        (struct checker_agreement){.schedule = &part->comm->collectives->schedule,
                                   .key = vt_hash_add(part->meeting.counter, number),
                                   .note = part->state.note,
                                   .clock = part->state.audit ? NULL : part->clock,
                                   .mark = mark,
                                   .origin = &part->origin,
                                   .entrances = part->state.audit ? NULL : part->entrances};
    part->references++;
    checker_agreement_begin(&checker_agreements, &part->agreement);
}

/* In an operation with a root, news travels only the way that the data does. */
static void take_clock(struct checker_part *part, const struct pmpi_call *call)
{
    const struct pmpi_function *function = call->function;
    const struct checker_comm *comm = part->comm;
    if (function->family == PMPI_FAMILY_comm_free || function->does == PMPI_DOES_set_comm_hints)
        return;
    bool is_rooted = function->family == PMPI_FAMILY_collective && PMPI_HAS(function, root) &&
                     !comm->inter && !(function->flags & PMPI_PERSISTENT);
    bool spreads = function->subtype == STF_BCAST || function->subtype == STF_SCATTER ||
                   function->subtype == STF_SCATTERV;
    bool tells = !is_rooted || spreads == (call->args.root == comm->rank);
    part->learns = !is_rooted || !tells;
    part->joins_all = !is_rooted && !comm->inter && comm->size == checker_job.size &&
                      !(function->flags & PMPI_NONBLOCKING);
    part->clock = memset(checker_insist(checker_clock_bytes), 0, checker_clock_bytes);
    if (tells)
        checker_clock_merge(part->clock, checker_clock_now());
}

static void list_entrance(struct checker_part *part)
{
    checker_mark mark = checker_potential_mark(false);
    part->entrances = checker_insist(sizeof *part->entrances);
    part->entrances->items[0] = (struct checker_entrance){mark, checker_job.rank};
    part->entrances->count = checker_potential_is_ahead(mark);
}

void checker_part_enter(struct checker_part *part, const struct pmpi_call *call)
{
    CHECKER_LOCK_BLOCK();
    write_note(part, call);
    part->state.note.time = checker_time_now;
    if (VT_UNLIKELY(checker_clock_bytes > 0))
        take_clock(part, call);
    struct checker_sync_counter *counter = &part->comm->collectives->counter;
    uint64_t number = atomic_load_explicit(&counter->entered, memory_order_relaxed) + 1;
    atomic_store_explicit(&counter->entered, number, memory_order_relaxed);
    part->meeting = (struct checker_meeting){part->comm, counter->identity, number,
                                             whom_it_needs(part, call->function)};
    bool blocks = !part->state.started && part->state.fault == MPI_SUCCESS;
    if (part->state.started && PMPI_HAS(call->function, request))
        list_entrance(part);
    begin(part, blocks ? checker_potential_mark(false) : 0);
}

struct checker_part *checker_part_restart(const struct checker_part *made,
                                          struct checker_meeting meeting)
{
    CHECKER_LOCK_BLOCK();
    struct checker_part *part = new_part(made->comm);
    part->origin = made->origin;
    part->meeting = meeting;
    part->state.started = true;
    list_entrance(part);
    begin(part, 0);
    return part;
}

void checker_part_sum(struct checker_part *part, bool incoming)
{
    const struct checker_comm *comm = part->comm;
    for (size_t i = 0; i < part->blocks.count && !part->unsure; i++) {
        struct checker_block *block = &part->blocks.items[i];
        if (block->incoming == incoming && (comm->inter || block->peer != comm->rank))
            part->unsure =
                checker_memory_checksum(&block->buffer, checker_buffer_bytes(&block->buffer),
                                        &block->checksum) != CHECKER_READ;
    }
}

static void begin_audit(struct checker_part *part)
{
    bool untyped = part->agreement.note.flags & CHECKER_NOTE_UNTYPED || part->blocks.incomplete;
    part->audit_due = false;
    part->state = (struct checker_part_state){.fault = MPI_SUCCESS, .audit = true};
    if (part->unsure || untyped)
        part->state.note.flags = CHECKER_NOTE_UNTYPED;
    for (size_t i = 0; i < part->blocks.count; i++) {
        const struct checker_block *block = &part->blocks.items[i];
        part->state.note.contents += weight_of(part, block) * block->checksum;
    }
    begin(part, 0);
}

void checker_part_audit(struct checker_part *part)
{
    CHECKER_LOCK_BLOCK();
    if (part->settled)
        begin_audit(part);
    else
        part->audit_due = true;
}

void checker_part_settle(struct checker_agreement *agreement, int decision)
{
    struct checker_part *part = (struct checker_part *)agreement;
    if (VT_UNLIKELY(agreement->clock) && part->learns) {
        checker_clock_learn(agreement->clock);
        if (part->joins_all)
            checker_clock_met_all();
    }
    if (!part->state.audit) {
        part->decision = decision;
        atomic_store_explicit(&part->settled, true, memory_order_release);
    }
    if (part->audit_due)
        begin_audit(part);
    checker_part_release(part);
}
