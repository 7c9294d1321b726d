/* Type signatures: the sequence of basic types in a datatype. Uses no MPI type.
 *
 * A signature is a graph of repeated parts, so its size follows the calls that built the datatype,
 * not the number of elements. Signatures never change and may be shared between threads. */
#ifndef VT_CHECKER_FACTS_TYPES_SIGNATURE_H
#define VT_CHECKER_FACTS_TYPES_SIGNATURE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A hash of a sequence of elements that depends on nothing but the sequence, however it was put
 * together. The empty sequence has a `hash` of 0. */
struct checker_digest {
    uint64_t hash;
    uint64_t shift; /* what the hash of a sequence that follows is multiplied by */
    uint64_t elements;
};

struct checker_signature_part {
    struct checker_signature *signature;
    uint64_t repeat;
};

enum {
    CHECKER_BASIC_NAME_SIZE = 40
};

struct checker_signature {
    struct checker_digest digest;
    uint64_t bytes;
    bool untyped; /* it holds MPI_PACKED or a type unknown to us, and so matches any other */
    _Atomic int references;
    char name[CHECKER_BASIC_NAME_SIZE]; /* of a basic type; else empty */
    size_t part_count;
    struct checker_signature_part parts[];
};

/* Both return a new reference, or NULL without memory. Basic types are equal if their names are. */
struct checker_signature *checker_signature_basic(const char *name, uint64_t bytes, bool untyped);
struct checker_signature *checker_signature_join(const struct checker_signature_part *parts,
                                                 size_t count);

struct checker_signature *checker_signature_hold(struct checker_signature *signature);
void checker_signature_release(struct checker_signature *signature); /* accepts NULL */

/* The digest of `count` repetitions, in O(log count). */
struct checker_digest checker_signature_digest(const struct checker_signature *signature,
                                               uint64_t count);

/* Whether `count` repetitions of `sent` are the start of an endless repetition of `expected`:
 * the rule for a message, which may be shorter than its receive. */
bool checker_signature_starts(const struct checker_signature *sent, uint64_t count,
                              const struct checker_signature *expected);

struct checker_difference {
    uint64_t index;           /* counted from 0 */
    const char *left, *right; /* basic types, owned by the signatures; NULL past the end */
};

/* Finds the first element in which the two sequences differ. False if they are equal. */
bool checker_signature_differ(struct checker_signature_part left,
                              struct checker_signature_part right,
                              struct checker_difference *difference);

enum {
    CHECKER_SIGNATURE_TEXT_SIZE = 256
};

/* Writes "3 x {MPI_INT, 2 x MPI_DOUBLE}", cut short with "..." if need be, and returns `text`. */
const char *checker_signature_text(struct checker_signature_part sequence,
                                   char text[CHECKER_SIGNATURE_TEXT_SIZE]);

/* A form for other processes, to be released with free(). NULL without memory. */
void *checker_signature_pack(const struct checker_signature *signature, size_t *size);

/* A new reference, or NULL if the bytes hold no signature. They need no alignment. */
struct checker_signature *checker_signature_unpack(const void *bytes, size_t size);

#endif
