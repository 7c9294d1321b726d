#include "tests/harness/unit.h"
#include "util/map.h"

START_TEST(the_empty_map_holds_nothing)
{
    struct vt_map map = {0};
    ck_assert_ptr_null(vt_map_get(&map, 0));
    ck_assert_ptr_null(vt_map_remove(&map, 0));
}
END_TEST

START_TEST(a_value_is_replaced)
{
    struct vt_map map = {0};
    int first = 0;
    int second = 0;
    ck_assert(vt_map_put(&map, 0, &first));
    ck_assert(vt_map_put(&map, 0, &second));
    ck_assert_uint_eq(map.count, 1);
    ck_assert_ptr_eq(vt_map_remove(&map, 0), &second);
    ck_assert_uint_eq(map.count, 0);
    vt_map_clear(&map);
}
END_TEST

START_TEST(removal_keeps_colliding_keys)
{
    enum {
        KEYS = 2000
    };
    struct vt_map map = {0};
    for (uint64_t i = 0; i < KEYS; i++)
        ck_assert(vt_map_put_number(&map, vt_hash_add(0, i), i + 1));
    for (uint64_t i = 0; i < KEYS; i += 2)
        vt_map_erase(&map, vt_map_find(&map, vt_hash_add(0, i)));
    ck_assert_uint_eq(map.count, KEYS / 2);
    for (uint64_t i = 0; i < KEYS; i++)
        ck_assert_uint_eq(vt_map_get_number(&map, vt_hash_add(0, i)), i % 2 ? i + 1 : 0);
    vt_map_clear(&map);
}
END_TEST

int main(void)
{
    return UNIT_RUN("map", the_empty_map_holds_nothing, a_value_is_replaced,
                    removal_keeps_colliding_keys);
}
