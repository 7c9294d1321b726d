/* Random layouts and intervals, against lists of their bytes. */
#include "checker/facts/access/intervals.h"
#include "checker/facts/types/layout.h"
#include "tests/checker/draw.h"
#include "tests/harness/unit.h"

enum {
    ROUNDS = 10000,
    MOST_BYTES = 2048,
    MIDDLE = 2048 /* of the addresses */
};

struct sample {
    struct checker_layout layout;
    int count;
    int bytes[MOST_BYTES]; /* in type map order */
};

static void repeat(struct sample *whole, const struct sample *item, int offset, int stride,
                   int count)
{
    for (int copy = 0; copy < count; copy++) {
        for (int i = 0; i < item->count; i++)
            whole->bytes[whole->count++] = offset + copy * stride + item->bytes[i];
    }
}

static void make_sample(struct sample *sample, int depth)
{
    sample->layout = (struct checker_layout){0};
    sample->count = 0;
    if (depth == 0) {
        for (int length = draw(1, 4); sample->count < length; sample->count++)
            sample->bytes[sample->count] = sample->count;
        checker_layout_append_bytes(&sample->layout, 0, sample->count);
    }
    for (int parts = depth > 0 ? draw(1, 2) : 0; parts > 0; parts--) {
        struct sample item;
        make_sample(&item, depth - 1);
        int offset = draw(-20, 20), stride = 4 * draw(-6, 6), count = draw(1, 4);
        checker_layout_append(&sample->layout, &item.layout, offset, stride, count);
        repeat(sample, &item, offset, stride, count);
        checker_layout_clear(&item.layout);
    }
}

struct array {
    struct sample item, all;
    struct checker_region region;
    unsigned char covered[2 * MIDDLE];
    bool folds;
};

static void make_array(struct array *array)
{
    make_sample(&array->item, draw(0, 2));
    int base = MIDDLE + draw(-30, 30), extent = 4 * draw(-10, 10), count = draw(1, 4);
    array->item.layout.extent = extent;
    array->region = (struct checker_region){&array->item.layout, base, count};
    array->all.count = 0;
    repeat(&array->all, &array->item, base, extent, count);
    memset(array->covered, 0, sizeof array->covered);
    array->folds = false;
    for (int i = 0; i < array->all.count; i++)
        array->folds |= array->covered[array->all.bytes[i]]++ > 0;
}

START_TEST(overlap_agrees_with_brute_force)
{
    static struct array one, other;
    int outcomes[2] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        make_array(&one);
        make_array(&other);
        bool share = false;
        for (int i = 0; i < one.all.count; i++)
            share |= other.covered[one.all.bytes[i]] > 0;
        outcomes[share]++;
        int64_t budget = INT32_MAX, address = 0;
        ck_assert(checker_regions_overlap(&one.region, &other.region, &budget, &address) == share &&
                  (!share || (one.covered[address] && other.covered[address])));
        ck_assert(checker_region_overlaps_itself(&one.region, &budget, &address) == one.folds &&
                  (!one.folds || one.covered[address] > 1));
        checker_layout_clear(&one.item.layout);
        checker_layout_clear(&other.item.layout);
    }
    ck_assert(outcomes[false] > ROUNDS / 5 && outcomes[true] > ROUNDS / 5);
}
END_TEST

static void list_bytes(void *context, char *start, size_t length)
{
    struct sample *seen = context;
    for (size_t i = 0; i < length; i++)
        seen->bytes[seen->count++] = (int)((uintptr_t)start + i);
}

START_TEST(segments_come_in_type_map_order)
{
    static struct array array;
    static struct sample seen;
    for (int round = 0; round < ROUNDS; round++) {
        make_array(&array);
        int bytes = draw(0, array.all.count);
        seen.count = 0;
        checker_region_visit(&array.region, bytes, list_bytes, &seen);
        ck_assert(seen.count == bytes &&
                  memcmp(seen.bytes, array.all.bytes, (size_t)bytes * sizeof(int)) == 0);
        checker_layout_clear(&array.item.layout);
    }
}
END_TEST

static bool add_up(struct checker_interval *interval, void *sum)
{
    *(uint64_t *)sum += vt_hash_add(0, (uintptr_t)interval);
    return false;
}

START_TEST(the_tree_finds_what_a_scan_finds)
{
    enum {
        COUNT = 300
    };
    static struct checker_interval intervals[COUNT];
    bool listed[COUNT] = {false};
    struct checker_interval *root = NULL;
    for (int round = 0; round < ROUNDS; round++) {
        int changed = draw(0, COUNT - 1);
        if (listed[changed]) {
            checker_intervals_remove(&root, &intervals[changed]);
        } else {
            intervals[changed].low = draw(0, 1000);
            intervals[changed].high = intervals[changed].low + draw(1, draw(1, 100));
            checker_intervals_insert(&root, &intervals[changed]);
        }
        listed[changed] = !listed[changed];
        int low = draw(0, 1100), high = low + draw(1, 30);
        uint64_t found = 0, scanned = 0;
        checker_intervals_find(root, low, high, add_up, &found);
        for (int i = 0; i < COUNT; i++) {
            if (listed[i] && intervals[i].low < high && low < intervals[i].high)
                add_up(&intervals[i], &scanned);
        }
        ck_assert_uint_eq(found, scanned);
    }
}
END_TEST

int main(void)
{
    return UNIT_RUN("overlap", overlap_agrees_with_brute_force, segments_come_in_type_map_order,
                    the_tree_finds_what_a_scan_finds);
}
