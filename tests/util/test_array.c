#include "tests/harness/unit.h"
#include "util/array.h"

#include <stdint.h>
#include <stdlib.h>

START_TEST(items_survive_growth)
{
    VT_ARRAY(int) squares = {0};
    for (int i = 0; i < 1000; i++)
        ck_assert(VT_ARRAY_PUSH(&squares, i * i));
    ck_assert_uint_eq(squares.count, 1000);
    for (int i = 0; i < 1000; i++)
        ck_assert(squares.items[i] == i * i);
    free(squares.items);
}
END_TEST

START_TEST(new_room_is_zeroed)
{
    VT_ARRAY(int) numbers = {0};
    ck_assert(VT_ARRAY_PUSH(&numbers, 7));
    ck_assert(VT_ARRAY_RESERVE(&numbers, 500));
    ck_assert_uint_eq(numbers.count, 1);
    ck_assert_uint_ge(numbers.capacity, 500);
    for (size_t i = 1; i < numbers.capacity; i++)
        ck_assert_int_eq(numbers.items[i], 0);
    free(numbers.items);
}
END_TEST

START_TEST(an_impossible_size_changes_nothing)
{
    VT_ARRAY(int64_t) numbers = {0};
    ck_assert(VT_ARRAY_PUSH(&numbers, 7));
    size_t capacity = numbers.capacity;
    ck_assert(!VT_ARRAY_RESERVE(&numbers, SIZE_MAX / 4));
    ck_assert_uint_eq(numbers.capacity, capacity);
    ck_assert_int_eq(numbers.items[0], 7);
    free(numbers.items);
}
END_TEST

int main(void)
{
    return UNIT_RUN("array", items_survive_growth, new_room_is_zeroed,
                    an_impossible_size_changes_nothing);
}
