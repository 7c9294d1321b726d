/* Control messages arrive whole and in order, however their frames do. */
#include "tests/checker/protocols/network.h"

#include "checker/engine/transport/link.h"

enum {
    RANKS = 3,
    LONGEST = 3 * CHECKER_FRAME_BYTES + 1
};

static int sent[RANKS][RANKS], heard[RANKS][RANKS];

/* The contents of a message follow from its place. Sizes at the ends of frames are frequent. */
static size_t compose(int source, int target, int number, unsigned char bytes[LONGEST])
{
    uint64_t hash = vt_hash_add(vt_hash_add((uint64_t)network.seed, (uint64_t)number),
                                (uint64_t)source * RANKS + (uint64_t)target);
    size_t size = hash & 1 ? hash % LONGEST : hash / 2 % 4 * CHECKER_FRAME_BYTES + hash / 8 % 2;
    for (size_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)((hash >> 8) + i * 7 + i / 256);
    return size;
}

static void on_message(int source, const void *bytes, size_t size)
{
    unsigned char expected[LONGEST];
    EXPECT(size == compose(source, network.rank, heard[source][network.rank]++, expected));
    EXPECT(memcmp(bytes, expected, size) == 0);
}

START_TEST(messages_arrive_whole_once_and_in_order)
{
    checker_control_listen(CHECKER_TOPIC_JOB, on_message);
    for (int seed = 0; seed < 100; seed++) {
        network_start(seed);
        network.longest_delay = network_draw(0, 60);
        for (; network.now < 100 || network.in_flight > 0; network.now++) {
            int source = network_draw(0, RANKS - 1), target = network_draw(0, RANKS - 1);
            unsigned char bytes[LONGEST];
            network_poll(source);
            if (network.now < 100)
                checker_control_send(target, CHECKER_TOPIC_JOB, bytes,
                                     compose(source, target, sent[source][target]++, bytes));
        }
        EXPECT(memcmp(sent, heard, sizeof sent) == 0);
    }
    ck_assert_int_gt(network.overtaken, 1000);
}
END_TEST

int main(void)
{
    return UNIT_RUN("link", messages_arrive_whole_once_and_in_order);
}
