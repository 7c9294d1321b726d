/* Whether memory lasts as long as MPI uses it. The caller holds the engine's lock. */
#ifndef VT_CHECKER_FACTS_MEMORY_LIFETIME_H
#define VT_CHECKER_FACTS_MEMORY_LIFETIME_H

#include "checker/engine/report/report.h"
#include "checker/facts/variables/home.h"

/* All zeros is no lifetime to follow. */
struct checker_lifetime {
    bool is_held; /* until it is found broken */
    struct checker_pin *pin;
    uint64_t taken_after; /* so many informing calls */
    bool is_copy;         /* a temporary one, made in `home.frame` */
    struct checker_home home;
};

/* See unfinished.h. Any thread's free() uses these. */
extern struct checker_lifetimes {
    _Atomic uint64_t informing_calls;
    _Atomic bool has_early_free; /* of a block that was taken since the last of those */
    _Atomic bool need_look;
} checker_lifetimes;

/* A heap block that the program frees is kept until the lifetime ends. */
void checker_lifetime_take(struct checker_lifetime *lifetime, const struct pmpi_call *call,
                           int64_t address, int64_t size);
void checker_lifetime_end(struct checker_lifetime *lifetime);

static inline bool checker_lifetime_is_freed(const struct checker_lifetime *lifetime)
{
    return lifetime->pin && lifetime->pin->freed_by;
}

/* For the allocator. */
checker_free_listener checker_lifetime_note_free;

/* True once, when the memory has been freed or its function has returned. */
bool checker_lifetime_has_broken(struct checker_lifetime *lifetime);

/* The same with a longer look at the stack, from inside `call`. */
bool checker_lifetime_has_broken_by(struct checker_lifetime *lifetime,
                                    const struct pmpi_call *call);

/* The start of a report on that. `noun` is "A buffer" or the like; `owner` began it. */
struct checker_report *checker_lifetime_describe(struct checker_lifetime *lifetime,
                                                 const char *noun,
                                                 const struct checker_origin *owner) VT_COLD;

/* Adds the call that gave a buffer to MPI. `noun` is "it" or the like. */
void checker_lifetime_name_owner(struct checker_report *report, const struct checker_origin *owner,
                                 const char *noun) VT_COLD;

/* Whether the function of a home's frame has surely returned. */
bool checker_frame_has_returned(const struct checker_return *frame);

/* `call` starts the request that `owner` made, and the frame that `noun` lay in is gone, or its
 * heap block if `frame` is NULL. */
void checker_lifetime_report_late_start(const struct pmpi_call *call,
                                        const struct checker_origin *owner, const char *noun,
                                        const struct checker_return *frame) VT_COLD;

/* Reports a buffer that a Fortran call leaves with MPI, if it is a copy that dies when that call
 * returns. Returns whether it is. */
bool checker_lifetime_check_section(const struct pmpi_call *call, const struct checker_home *home,
                                    int64_t size);

#endif
