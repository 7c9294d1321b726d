#include "pmpi/settings.h"

#include "collector/control.h"
#include "config/config.h"
#include "pmpi/world.h"
#include "util/hash.h"
#include "util/log.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    PIECE_SIZE = 4096
};

/* A rank says yes with the size of the job minus its rank, so the maximum names the first. */
enum question {
    OFFERS_FILE,
    LACKS_FILE,
    NEEDS_NODE,
    QUESTIONS
};

/* The root's text, for the caller to free. It goes in pieces, so that a rank without memory, or
 * without a use for it, can take part too; that one gets NULL. */
static char *broadcast_text(const char *text, int root, bool wanted)
{
    int size = text ? (int)strlen(text) : 0;
    PMPI_REAL(Bcast)(&size, 1, MPI_INT, root, MPI_COMM_WORLD);
    char *copy = wanted ? calloc((size_t)size + 1, 1) : NULL;
    for (int at = 0; at < size; at += PIECE_SIZE) {
        char spare[PIECE_SIZE];
        char *piece = pmpi_world.rank == root ? (char *)text + at : copy ? copy + at : spare;
        PMPI_REAL(Bcast)(piece, MIN(size - at, PIECE_SIZE), MPI_CHAR, root, MPI_COMM_WORLD);
    }
    return copy;
}

static void hand_over_file(int root, bool speaks)
{
    struct vt_config_file own = vt_config_file();
    char *path = broadcast_text(own.path, root, own.text == NULL);
    char *text = broadcast_text(own.text, root, own.text == NULL);
    const char *missed = path && text ? vt_config_adopt_file(pmpi_world.rank, path, text) : "";
    if (speaks && *missed != '\0')
        vt_log_warn("this rank has no configuration file and gets %s from rank %d, which is too "
                    "late for %s; use variables, or let every rank read the file",
                    path, root, missed);
    free(path);
    free(text);
}

/* Nodes count in the order of their lowest ranks. */
static void number_nodes(void)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    uint64_t hash = vt_hash_text(0, host);
    MPI_Comm alike;
    MPI_Comm node;
    /* Two colours, since 31 bits would confuse some hosts of a large machine. */
    PMPI_REAL(Comm_split)(MPI_COMM_WORLD, (int)(hash & INT_MAX), 0, &alike);
    PMPI_REAL(Comm_split)(alike, (int)(hash >> 32 & INT_MAX), 0, &node);
    PMPI_REAL(Comm_free)(&alike);

    int rank_in_node = 0;
    PMPI_REAL(Comm_rank)(node, &rank_in_node);
    int leads = rank_in_node == 0;
    int number = 0;
    int count = 0;
    PMPI_REAL(Scan)(&leads, &number, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    PMPI_REAL(Allreduce)(&leads, &count, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    PMPI_REAL(Bcast)(&number, 1, MPI_INT, 0, node);
    PMPI_REAL(Comm_free)(&node);
    vt_trace_set_node(number - 1, count);
}

void pmpi_share_settings(void)
{
    int rank = pmpi_world.rank;
    int size = pmpi_world.size;
    struct vt_config_file file = vt_config_file();
    int64_t reader = vt_config()->config_rank;
    if (reader >= size && rank == 0)
        vt_log_warn("CONFIG-RANK is %lld, but the job has %d ranks; using 0", (long long)reader,
                    size);
    bool reads = rank == (reader < size ? reader : 0);
    if (reads && rank != 0 && file.path != NULL && file.text == NULL)
        vt_log_warn("this rank is CONFIG-RANK, but cannot read %s", file.path);

    int yes = size - rank;
    int first[QUESTIONS] = {[OFFERS_FILE] = reads && file.text != NULL ? yes : 0,
                            [LACKS_FILE] = file.text == NULL ? yes : 0,
                            [NEEDS_NODE] = vt_trace_needs_node() ? yes : 0};
    PMPI_REAL(Allreduce)(MPI_IN_PLACE, first, QUESTIONS, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    if (first[OFFERS_FILE] != 0 && first[LACKS_FILE] != 0)
        hand_over_file(size - first[OFFERS_FILE], first[LACKS_FILE] == yes);
    if (first[NEEDS_NODE] != 0)
        number_nodes();
}
