/* Random signatures, against the same sequences written out as text. */
#include "checker/facts/types/signature.h"
#include "tests/checker/draw.h"
#include "tests/harness/unit.h"

#include <stdlib.h>

enum {
    ROUNDS = 20000,
    LONGEST = 4096
};

struct sample {
    struct checker_signature *signature;
    char elements[LONGEST];
};

static void append(char *text, const char *part, uint64_t times)
{
    for (text += strlen(text); times > 0; times--)
        text = stpcpy(text, part);
}

/* Nearly all elements are "a", so that many samples agree for a while. */
static void make_sample(struct sample *sample, int depth)
{
    memset(sample->elements, 0, 2);
    if (depth == 0) {
        sample->elements[0] = draw(0, 5) == 0 ? 'b' : 'a';
        sample->signature = checker_signature_basic(sample->elements, 4, false);
        return;
    }
    struct checker_signature_part parts[3];
    int count = draw(1, 3);
    for (int i = 0; i < count; i++) {
        struct sample part;
        make_sample(&part, draw(0, depth - 1));
        parts[i] = (struct checker_signature_part){part.signature, (uint64_t)draw(0, 3)};
        append(sample->elements, part.elements, parts[i].repeat);
    }
    sample->signature = checker_signature_join(parts, (size_t)count);
    for (int i = 0; i < count; i++)
        checker_signature_release(parts[i].signature);
}

static void compare(const struct sample *sent, uint64_t count, const struct sample *expected,
                    uint64_t room, int outcomes[2])
{
    char left[LONGEST] = "", right[LONGEST] = "";
    append(left, sent->elements, count);
    append(right, expected->elements, room);
    size_t period = strlen(expected->elements), common = 0;
    bool starts = true;
    for (size_t i = 0; left[i]; i++)
        starts = starts && period > 0 && left[i] == expected->elements[i % period];
    ck_assert(checker_signature_starts(sent->signature, count, expected->signature) == starts);
    outcomes[starts]++;

    while (left[common] && left[common] == right[common])
        common++;
    struct checker_difference difference;
    bool differ = checker_signature_differ(
        (struct checker_signature_part){sent->signature, count},
        (struct checker_signature_part){expected->signature, room}, &difference);
    ck_assert(differ == (strcmp(left, right) != 0) && difference.index == common &&
              (difference.left ? *difference.left : 0) == left[common] &&
              (difference.right ? *difference.right : 0) == right[common]);
}

START_TEST(matching_agrees_with_brute_force)
{
    int outcomes[2] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        struct sample sent, expected;
        make_sample(&sent, draw(0, 3));
        make_sample(&expected, draw(0, 3));
        compare(&sent, (uint64_t)draw(0, 4), &expected, (uint64_t)draw(0, 4), outcomes);
        checker_signature_release(sent.signature);
        checker_signature_release(expected.signature);
    }
    ck_assert(outcomes[false] > ROUNDS / 5 && outcomes[true] > ROUNDS / 5);
}
END_TEST

START_TEST(packing_keeps_the_sequence)
{
    for (int round = 0; round < ROUNDS / 10; round++) {
        struct sample sample;
        make_sample(&sample, 3);
        size_t size = 0;
        void *packed = checker_signature_pack(sample.signature, &size);
        struct checker_signature *copy = checker_signature_unpack(packed, size);
        ck_assert(copy && copy->digest.hash == sample.signature->digest.hash &&
                  copy->bytes == 4 * strlen(sample.elements));
        checker_signature_release(copy);
        checker_signature_release(sample.signature);
        free(packed);
    }
}
END_TEST

START_TEST(a_difference_is_found_among_trillions)
{
    const uint64_t many = UINT64_C(5000000000000);
    struct checker_signature *a = checker_signature_basic("MPI_INT", 4, false);
    struct checker_signature *b = checker_signature_basic("MPI_FLOAT", 4, false);
    struct checker_signature *both =
        checker_signature_join((struct checker_signature_part[]){{a, many}, {b, 1}}, 2);
    struct checker_difference difference;
    ck_assert(checker_signature_differ((struct checker_signature_part){both, 2},
                                       (struct checker_signature_part){a, 3 * many}, &difference));
    ck_assert_uint_eq(difference.index, many);
    char text[CHECKER_SIGNATURE_TEXT_SIZE];
    ck_assert_str_eq(checker_signature_text((struct checker_signature_part){both, 2}, text),
                     "2 x {5000000000000 x MPI_INT, MPI_FLOAT}");
    checker_signature_release(both);
    checker_signature_release(a);
    checker_signature_release(b);
}
END_TEST

int main(void)
{
    return UNIT_RUN("signature", matching_agrees_with_brute_force, packing_keeps_the_sequence,
                    a_difference_is_found_among_trillions);
}
