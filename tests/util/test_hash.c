#include "tests/harness/unit.h"
#include "util/hash.h"

START_TEST(order_matters)
{
    ck_assert_uint_ne(vt_hash_add(vt_hash_add(0, 1), 2), vt_hash_add(vt_hash_add(0, 2), 1));
}
END_TEST

START_TEST(every_byte_matters)
{
    unsigned char bytes[21] = {0};
    uint64_t zeros = vt_hash_bytes(0, bytes, sizeof bytes);
    for (size_t i = 0; i < sizeof bytes; i++) {
        ck_assert_uint_ne(vt_hash_bytes(0, bytes, i), zeros);
        bytes[i] = 1;
        ck_assert_uint_ne(vt_hash_bytes(0, bytes, sizeof bytes), zeros);
        bytes[i] = 0;
    }
}
END_TEST

START_TEST(alignment_does_not_matter)
{
    const char shifted[] = "-MPI_COMM_WORLD";
    ck_assert_uint_eq(vt_hash_text(0, shifted + 1), vt_hash_text(0, "MPI_COMM_WORLD"));
}
END_TEST

int main(void)
{
    return UNIT_RUN("hash", order_matters, every_byte_matters, alignment_does_not_matter);
}
