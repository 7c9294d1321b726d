#include "pmpi/settings.h"

#include "config/config.h"
#include "pmpi/world.h"
#include "util/log.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    PIECE_SIZE = 4096
};

/* A rank says yes with the size of the job minus its rank, so the maximum names the first. */
enum question {
    OFFERS_FILE,
    LACKS_FILE,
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
                            [LACKS_FILE] = file.text == NULL ? yes : 0};
    PMPI_REAL(Allreduce)(MPI_IN_PLACE, first, QUESTIONS, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    if (first[OFFERS_FILE] != 0 && first[LACKS_FILE] != 0)
        hand_over_file(size - first[OFFERS_FILE], first[LACKS_FILE] == yes);
}
