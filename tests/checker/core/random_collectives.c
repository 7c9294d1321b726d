/* Seeded all-to-alls on random communicators, in which each end spells a transfer's signature in a
 * way of its own. In every other one, an element of one transfer differs, and rank 0 prints which.
 */
#include "scenario.h"

enum {
    MOST_RANKS = 8,
    MOST_ITEMS = 6,
    ROUNDS = 40
};

static unsigned draw(unsigned round, unsigned a, unsigned b, unsigned c)
{
    unsigned long long x = (((round * 131ULL + a) * 131 + b) * 131 + c + 1) * 0x9e3779b97f4a7c15ULL;
    return (unsigned)((x ^ x >> 31) * 0xbf58476d1ce4e5b9ULL >> 40);
}

static int length_of(int round, int source, int target)
{
    return (int)(draw(round, source, target, 100) % MOST_ITEMS);
}

/* Runs of equal elements are joined or not, at random. */
static MPI_Datatype spell(int round, int source, int target, int salt, int odd_element)
{
    int counts[MOST_ITEMS], blocks = 0;
    MPI_Aint places[MOST_ITEMS];
    MPI_Datatype types[MOST_ITEMS], whole;
    for (int i = 0; i < length_of(round, source, target); i++) {
        MPI_Datatype type = i == odd_element                     ? MPI_FLOAT
                            : draw(round, source, target, i) % 3 ? MPI_INT
                                                                 : MPI_UNSIGNED;
        if (blocks > 0 && types[blocks - 1] == type && draw(round, source, salt, i) % 2) {
            counts[blocks - 1]++;
            continue;
        }
        counts[blocks] = 1;
        places[blocks] = i * (MPI_Aint)sizeof(int);
        types[blocks++] = type;
    }
    MPI_Type_create_struct(blocks, counts, places, types, &whole);
    MPI_Type_commit(&whole);
    return whole;
}

static void exchange(int round, int spoil)
{
    int source = (int)(draw(round, 0, 0, 200) % size),
        target = (int)(draw(round, 0, 0, 201) % size);
    int length = length_of(round, source, target);
    int odd = spoil && length > 0 ? (int)(draw(round, 0, 0, 202) % length) : -1;
    if (odd >= 0 && rank == 0)
        printf("element %d from %d to %d\n", odd, source, target);

    MPI_Comm comm;
    int step = round / 2 % 2 ? size - 1 : 1; /* rank 0 stays first, and makes all reports */
    MPI_Comm_split(WORLD, 0, rank * step % size, &comm);
    int in[MOST_RANKS][MOST_ITEMS], out[MOST_RANKS][MOST_ITEMS];
    int counts[2][MOST_RANKS], places[MOST_RANKS];
    MPI_Datatype types[2][MOST_RANKS];
    for (int i = 0; i < size; i++) {
        int peer = i * step % size;
        types[0][i] = spell(round, rank, peer, 50, rank == source && peer == target ? odd : -1);
        types[1][i] = spell(round, peer, rank, 51, -1);
        counts[0][i] = length_of(round, rank, peer) > 0;
        counts[1][i] = length_of(round, peer, rank) > 0;
        places[i] = i * (int)sizeof *in;
        for (int k = 0; k < MOST_ITEMS; k++)
            in[i][k] = 100 * rank + 10 * peer + k;
    }
    int code =
        MPI_Alltoallw(in, counts[0], places, types[0], out, counts[1], places, types[1], comm);
    EXPECT((code == MPI_SUCCESS) == (odd < 0));
    for (int i = 0; i < size; i++) {
        int peer = i * step % size;
        for (int k = 0; odd < 0 && k < length_of(round, peer, rank); k++)
            EXPECT(out[i][k] == 100 * peer + 10 * rank + k);
        MPI_Type_free(&types[0][i]);
        MPI_Type_free(&types[1][i]);
    }
    MPI_Comm_free(&comm);
}

SCENARIO(half_spoilt)
{
    for (int round = 0; round < ROUNDS; round++)
        exchange(round, round % 2);
}
