/* A signature as text for people and as bytes for other processes. Both recurse as deeply as the
 * type is nested, and so run on our own stack. */
#include "checker/facts/types/signature.h"

#include "util/array.h"
#include "util/map.h"
#include "util/own_stack.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct text {
    char *start;
    size_t length; /* CHECKER_SIGNATURE_TEXT_SIZE or more if it was cut */
    struct checker_signature_part whole;
};

static bool is_full(const struct text *text)
{
    return text->length >= CHECKER_SIGNATURE_TEXT_SIZE;
}

static void add(struct text *text, const char *words)
{
    if (!is_full(text))
        text->length += (size_t)snprintf(text->start + text->length,
                                         CHECKER_SIGNATURE_TEXT_SIZE - text->length, "%s", words);
}

static void add_part(struct text *text, struct checker_signature_part part, bool always_count)
{
    const struct checker_signature *signature = part.signature;
    if (signature->part_count == 1) {
        part.repeat *= signature->parts[0].repeat;
        signature = signature->parts[0].signature;
    }
    if (part.repeat != 1 || always_count) {
        char count[32];
        snprintf(count, sizeof count, "%" PRIu64 " x ", part.repeat);
        add(text, count);
    }
    if (signature->name[0] != '\0') {
        add(text, signature->name);
        return;
    }
    add(text, "{");
    for (size_t i = 0; i < signature->part_count && !is_full(text); i++) {
        add(text, i > 0 ? ", " : "");
        add_part(text, signature->parts[i], false);
    }
    add(text, "}");
}

static void add_whole(void *argument)
{
    struct text *text = argument;
    add_part(text, text->whole, true);
}

const char *checker_signature_text(struct checker_signature_part sequence,
                                   char text[CHECKER_SIGNATURE_TEXT_SIZE])
{
    struct text writer = {text, 0, sequence};
    vt_on_own_stack(add_whole, &writer);
    if (is_full(&writer))
        memcpy(text + CHECKER_SIGNATURE_TEXT_SIZE - sizeof "...", "...", sizeof "...");
    return text;
}

/* The packed form is a list of nodes in 64-bit words; the last is the whole. Each node is
 *
 *   BASIC, bytes, untyped, the name's words       or
 *   the number of parts, then for each the number of an earlier node and the repeat count. */
#define BASIC UINT64_MAX
enum {
    NAME_WORDS = CHECKER_BASIC_NAME_SIZE / sizeof(uint64_t)
};

struct packer {
    const struct checker_signature *whole;
    VT_ARRAY(uint64_t) words;
    struct vt_map numbers; /* of the nodes written, from 1, by address */
    bool failed;
};

static void put(struct packer *packer, uint64_t word)
{
    packer->failed |= !VT_ARRAY_PUSH(&packer->words, word);
}

static void pack_node(struct packer *packer, const struct checker_signature *signature)
{
    if (packer->failed || vt_map_find(&packer->numbers, (uintptr_t)signature))
        return;
    for (size_t i = 0; i < signature->part_count; i++)
        pack_node(packer, signature->parts[i].signature);
    if (signature->name[0] != '\0') {
        uint64_t words[3 + NAME_WORDS] = {BASIC, signature->bytes, signature->untyped};
        memcpy(words + 3, signature->name, sizeof signature->name);
        for (size_t i = 0; i < sizeof words / sizeof words[0]; i++)
            put(packer, words[i]);
    } else {
        put(packer, signature->part_count);
    }
    for (size_t i = 0; i < signature->part_count; i++) {
        put(packer, vt_map_get_number(&packer->numbers, (uintptr_t)signature->parts[i].signature));
        put(packer, signature->parts[i].repeat);
    }
    packer->failed |=
        !vt_map_put_number(&packer->numbers, (uintptr_t)signature, packer->numbers.count + 1);
}

static void pack_whole(void *argument)
{
    struct packer *packer = argument;
    pack_node(packer, packer->whole);
}

void *checker_signature_pack(const struct checker_signature *signature, size_t *size)
{
    struct packer packer = {.whole = signature};
    vt_on_own_stack(pack_whole, &packer);
    vt_map_clear(&packer.numbers);
    if (packer.failed) {
        free(packer.words.items);
        return NULL;
    }
    *size = packer.words.count * sizeof(uint64_t);
    return packer.words.items;
}

struct unpacker {
    const char *next;
    size_t words; /* left */
    VT_ARRAY(struct checker_signature *) nodes;
};

static uint64_t take(struct unpacker *unpacker)
{
    uint64_t word = 0;
    memcpy(&word, unpacker->next, sizeof word);
    unpacker->next += sizeof word;
    unpacker->words--;
    return word;
}

static struct checker_signature *unpack_basic(struct unpacker *unpacker)
{
    if (unpacker->words < 2 + NAME_WORDS)
        return NULL;
    uint64_t bytes = take(unpacker);
    bool untyped = take(unpacker) != 0;
    uint64_t name[NAME_WORDS + 1] = {0};
    for (size_t i = 0; i < NAME_WORDS; i++)
        name[i] = take(unpacker);
    return checker_signature_basic((const char *)name, bytes, untyped);
}

static struct checker_signature *unpack_node(struct unpacker *unpacker)
{
    uint64_t count = take(unpacker);
    if (count == BASIC)
        return unpack_basic(unpacker);
    if (count > unpacker->words / 2)
        return NULL;
    struct checker_signature_part *parts = calloc(count + 1, sizeof *parts);
    bool sound = parts != NULL;
    for (size_t i = 0; sound && i < count; i++) {
        uint64_t index = take(unpacker) - 1;
        sound = index < unpacker->nodes.count;
        if (sound)
            parts[i] =
                (struct checker_signature_part){unpacker->nodes.items[index], take(unpacker)};
    }
    struct checker_signature *node = sound ? checker_signature_join(parts, count) : NULL;
    free(parts);
    return node;
}

struct checker_signature *checker_signature_unpack(const void *bytes, size_t size)
{
    struct unpacker unpacker = {.next = bytes, .words = size / sizeof(uint64_t)};
    struct checker_signature *last = NULL;
    while (unpacker.words > 0) {
        last = VT_ARRAY_RESERVE(&unpacker.nodes, unpacker.nodes.count + 1) ? unpack_node(&unpacker)
                                                                           : NULL;
        if (!last)
            break;
        unpacker.nodes.items[unpacker.nodes.count++] = last;
    }
    for (size_t i = 0; i + (last != NULL) < unpacker.nodes.count; i++)
        checker_signature_release(unpacker.nodes.items[i]);
    free(unpacker.nodes.items);
    return last;
}
