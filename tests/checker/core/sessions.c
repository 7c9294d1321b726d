/* Sessions, alone and beside MPI_Init. Each argument is a step, and they run in order. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#ifdef MPI_SESSION_NULL

static MPI_Session sessions[2];
static int session_count, rank;
static MPI_Comm comm = MPI_COMM_NULL;

static void make_comm(bool rank_1_stays_away)
{
    MPI_Group all;
    MPI_Group_from_session_pset(sessions[session_count - 1], "mpi://WORLD", &all);
    MPI_Group_rank(all, &rank);
    if (rank == 1 && rank_1_stays_away)
        sleep(100);
    MPI_Comm_create_from_group(all, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&all);
}

static int clean_up(MPI_Comm self, int keyval, void *column, void *unused)
{
    (void)self, (void)keyval, (void)unused;
    int is_finalized = 0;
    MPI_Finalized(&is_finalized);
    printf("finalized %d\n", is_finalized);
    return MPI_Type_free(column);
}

/* As a library does, whose objects live until MPI_Finalize. The first is given up at once. */
static void keep_datatypes(void)
{
    static MPI_Datatype columns[2];
    for (int i = 0; i < 2; i++) {
        int keyval = MPI_KEYVAL_INVALID;
        MPI_Type_vector(2, 1, 2, MPI_INT, &columns[i]);
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, clean_up, &keyval, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, keyval, &columns[i]);
        if (i == 0)
            MPI_Comm_delete_attr(MPI_COMM_SELF, keyval);
        MPI_Comm_free_keyval(&keyval);
    }
}

static void communicate(const char *step)
{
    int value = 1;
    float real = 0;
    if (strcmp(step, "sum") == 0) {
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, comm);
        printf("sum %d\n", value);
    } else if (strcmp(step, "send") == 0 && rank == 0) {
        MPI_Send(&value, 1, MPI_INT, 1, 0, comm);
    } else if (strcmp(step, "receive") == 0 && rank == 1) {
        MPI_Recv(&value, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
    } else if (strcmp(step, "receive_real") == 0 && rank == 1) {
        MPI_Recv(&real, 1, MPI_FLOAT, 0, 0, comm, MPI_STATUS_IGNORE);
    } else if (strcmp(step, "hang") == 0) {
        MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, comm, MPI_STATUS_IGNORE);
    } else if (strcmp(step, "free") == 0) {
        MPI_Comm_free(&comm);
    }
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        const char *step = argv[i];
        if (strcmp(step, "init") == 0)
            MPI_Init(NULL, NULL);
        else if (strcmp(step, "finalize") == 0)
            MPI_Finalize();
        else if (strcmp(step, "open") == 0)
            MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &sessions[session_count++]);
        else if (strcmp(step, "close") == 0)
            MPI_Session_finalize(&sessions[--session_count]);
        else if (strcmp(step, "all") == 0 || strcmp(step, "some") == 0)
            make_comm(*step == 's');
        else if (strcmp(step, "_exit") == 0)
            _exit(fflush(stdout));
        else if (strcmp(step, "fail") == 0 && rank == 1)
            return 3;
        else if (strcmp(step, "keep") == 0)
            keep_datatypes();
        else if (strcmp(step, "world") == 0)
            comm = MPI_COMM_WORLD;
        else if (comm != MPI_COMM_NULL)
            communicate(step);
    }
    return 0;
}

#else

int main(void)
{
    return 77;
}

#endif
