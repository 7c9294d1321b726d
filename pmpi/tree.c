/* Members are numbered in the order of their ranks. The parent of a place is that number without
 * its top bit, and the two learn of each other through the rank whose number is the parent's. */
#include "pmpi/tree.h"

#include "pmpi/sparse_exchange.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    NAP_US = 100
};

struct node {
    int to, place, rank;
};

static int by_place(const void *left, const void *right)
{
    return ((const struct node *)left)->place - ((const struct node *)right)->place;
}

static struct pmpi_messages exchange_nodes(MPI_Comm comm, struct node *nodes, size_t count)
{
    struct pmpi_messages received =
        pmpi_sparse_exchange(comm, (struct pmpi_messages){nodes, count}, sizeof *nodes);
    if (received.count > 0)
        qsort(received.items, received.count, sizeof *nodes, by_place);
    return received;
}

struct pmpi_tree pmpi_tree_build(MPI_Comm comm, bool is_member)
{
    struct pmpi_tree tree = {.comm = comm, .parent = MPI_PROC_NULL};
    int rank;
    int place = is_member;
    PMPI_REAL(Comm_rank)(comm, &rank);
    PMPI_REAL(Scan)(MPI_IN_PLACE, &place, 1, MPI_INT, MPI_SUM, comm);
    place--;

    struct node nodes[2 * sizeof tree.children / sizeof *tree.children];
    size_t count = 0;
    if (is_member)
        nodes[count++] = (struct node){place, place, rank};
    if (is_member && place > 0)
        nodes[count++] = (struct node){place ^ 1 << (31 - __builtin_clz(place)), place, rank};
    struct pmpi_messages received = exchange_nodes(comm, nodes, count);

    const struct node *family = received.items;
    count = 0;
    for (size_t i = 1; i < received.count; i++) {
        nodes[count++] = (struct node){family[0].rank, family[i].place, family[i].rank};
        nodes[count++] = (struct node){family[i].rank, family[0].place, family[0].rank};
    }
    free(received.items);
    received = exchange_nodes(comm, nodes, count);

    const struct node *neighbours = received.items;
    for (size_t i = 0; i < received.count; i++) {
        if (neighbours[i].place < place)
            tree.parent = neighbours[i].rank;
        else
            tree.children[tree.child_count++] = neighbours[i].rank;
    }
    free(received.items);
    return tree;
}

static void await(const struct pmpi_tree *tree, int rank, bool naps)
{
    MPI_Request request;
    PMPI_REAL(Irecv)(NULL, 0, MPI_BYTE, rank, PMPI_TREE_TAG, tree->comm, &request);
    for (int done = 0;
         naps && PMPI_REAL(Test)(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done;)
        usleep(NAP_US);
    PMPI_REAL(Wait)(&request, MPI_STATUS_IGNORE);
}

static void tell_children(const struct pmpi_tree *tree, const void *bytes, int size)
{
    for (int i = 0; i < tree->child_count; i++)
        PMPI_REAL(Send)(bytes, size, MPI_BYTE, tree->children[i], PMPI_TREE_TAG, tree->comm);
}

void pmpi_tree_barrier(const struct pmpi_tree *tree, bool naps)
{
    for (int i = 0; i < tree->child_count; i++)
        await(tree, tree->children[i], naps);
    PMPI_REAL(Send)(NULL, 0, MPI_BYTE, tree->parent, PMPI_TREE_TAG, tree->comm);
    await(tree, tree->parent, naps);
    tell_children(tree, NULL, 0);
}

void pmpi_tree_broadcast(const struct pmpi_tree *tree, void *bytes, int size)
{
    PMPI_REAL(Recv)
    (bytes, size, MPI_BYTE, tree->parent, PMPI_TREE_TAG, tree->comm, MPI_STATUS_IGNORE);
    tell_children(tree, bytes, size);
}
