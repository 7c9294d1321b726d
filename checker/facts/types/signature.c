#include "checker/facts/types/signature.h"

#include "util/hash.h"
#include "util/own_stack.h"

#include <stdio.h>
#include <stdlib.h>

/* A digest is the polynomial whose coefficients are the elements, at BASE, modulo PRIME. */
#define PRIME ((UINT64_C(1) << 61) - 1)
#define BASE UINT64_C(0x0b7e151628aed2a7)

static const struct checker_digest empty = {.shift = 1};

static uint64_t reduce(uint64_t value)
{
    value = (value & PRIME) + (value >> 61);
    return value >= PRIME ? value - PRIME : value;
}

static uint64_t multiply(uint64_t left, uint64_t right)
{
    __uint128_t product = (__uint128_t)left * right;
    return reduce(((uint64_t)product & PRIME) + (uint64_t)(product >> 61));
}

static struct checker_digest concatenate(struct checker_digest head, struct checker_digest tail)
{
    return (struct checker_digest){reduce(head.hash + multiply(head.shift, tail.hash)),
                                   multiply(head.shift, tail.shift), head.elements + tail.elements};
}

struct checker_digest checker_signature_digest(const struct checker_signature *signature,
                                               uint64_t count)
{
    struct checker_digest power = signature->digest;
    struct checker_digest result = count & 1 ? power : empty;
    while ((count >>= 1) != 0) {
        power = concatenate(power, power);
        if (count & 1)
            result = concatenate(result, power);
    }
    return result;
}

static struct checker_signature *allocate(size_t parts)
{
    struct checker_signature *signature =
        calloc(1, sizeof *signature + parts * sizeof signature->parts[0]);
    if (signature) {
        signature->references = 1;
        signature->digest = empty;
    }
    return signature;
}

struct checker_signature *checker_signature_basic(const char *name, uint64_t bytes, bool untyped)
{
    struct checker_signature *signature = allocate(0);
    if (!signature)
        return NULL;
    snprintf(signature->name, sizeof signature->name, "%s", name);
    signature->digest =
        (struct checker_digest){vt_hash_text(0, signature->name) % (PRIME - 1) + 1, BASE, 1};
    signature->bytes = bytes;
    signature->untyped = untyped;
    return signature;
}

/* Adds a part in its plainest form: a repetition of a repetition is one, and so are neighbours. */
static void append(struct checker_signature *whole, struct checker_signature_part part)
{
    if (part.signature->part_count == 1) {
        part.repeat *= part.signature->parts[0].repeat;
        part.signature = part.signature->parts[0].signature;
    }
    if (part.repeat == 0 || part.signature->digest.elements == 0)
        return;
    whole->digest =
        concatenate(whole->digest, checker_signature_digest(part.signature, part.repeat));
    whole->bytes += part.repeat * part.signature->bytes;
    whole->untyped |= part.signature->untyped;

    size_t count = whole->part_count;
    if (count > 0 &&
        whole->parts[count - 1].signature->digest.hash == part.signature->digest.hash) {
        whole->parts[count - 1].repeat += part.repeat;
        return;
    }
    checker_signature_hold(part.signature);
    whole->parts[whole->part_count++] = part;
}

struct checker_signature *checker_signature_join(const struct checker_signature_part *parts,
                                                 size_t count)
{
    struct checker_signature *whole = allocate(count);
    for (size_t i = 0; whole && i < count; i++)
        append(whole, parts[i]);
    return whole;
}

struct checker_signature *checker_signature_hold(struct checker_signature *signature)
{
    signature->references++;
    return signature;
}

static void destroy(void *argument)
{
    struct checker_signature *signature = argument;
    for (size_t i = 0; i < signature->part_count; i++)
        checker_signature_release(signature->parts[i].signature);
    free(signature);
}

void checker_signature_release(struct checker_signature *signature)
{
    if (signature && --signature->references == 0)
        vt_on_own_stack(destroy, signature);
}

static uint64_t length_of(struct checker_signature_part part)
{
    return part.repeat * part.signature->digest.elements;
}

/* The digest of the first `length` elements of an endless repetition of `signature`, which is not
 * empty. `next` gets the basic type that follows them. */
static struct checker_digest prefix(const struct checker_signature *signature, uint64_t length,
                                    const char **next)
{
    struct checker_digest digest = empty;
    for (;;) {
        uint64_t each = signature->digest.elements;
        digest = concatenate(digest, checker_signature_digest(signature, length / each));
        length %= each;
        if (signature->part_count == 0)
            break;
        const struct checker_signature_part *part = signature->parts;
        for (; length >= length_of(*part); part++) {
            digest = concatenate(digest, checker_signature_digest(part->signature, part->repeat));
            length -= length_of(*part);
        }
        signature = part->signature;
    }
    *next = signature->name;
    return digest;
}

bool checker_signature_starts(const struct checker_signature *sent, uint64_t count,
                              const struct checker_signature *expected)
{
    if (sent->digest.hash == expected->digest.hash || count == 0 || sent->digest.elements == 0)
        return true;
    if (expected->digest.elements == 0)
        return false;
    const char *next = NULL;
    struct checker_digest message = checker_signature_digest(sent, count);
    return prefix(expected, message.elements, &next).hash == message.hash;
}

static const char *element_at(struct checker_signature_part sequence, uint64_t index)
{
    const char *name = NULL;
    if (index < length_of(sequence))
        prefix(sequence.signature, index, &name);
    return name;
}

bool checker_signature_differ(struct checker_signature_part left,
                              struct checker_signature_part right,
                              struct checker_difference *difference)
{
    /* The longest common prefix has between `low` and `high` elements. */
    uint64_t low = 0;
    uint64_t high = length_of(left) < length_of(right) ? length_of(left) : length_of(right);
    while (low < high) {
        const char *next = NULL;
        uint64_t middle = high - (high - low) / 2;
        if (prefix(left.signature, middle, &next).hash ==
            prefix(right.signature, middle, &next).hash)
            low = middle;
        else
            high = middle - 1;
    }
    *difference = (struct checker_difference){low, element_at(left, low), element_at(right, low)};
    return difference->left || difference->right;
}
