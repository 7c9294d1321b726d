/* The callback that frees a datatype is one more than VeriTrace can follow. The next datatype gets
 * the same handle, and has another size. */
#include <mpi.h>
#include <stdio.h>

static MPI_Datatype type;

static int free_type(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)comm;
    (void)key;
    (void)value;
    (void)extra;
    return MPI_Type_free(&type);
}

static MPI_Datatype send_new_type(int bytes)
{
    char out[64] = "", in[64];
    MPI_Type_contiguous(bytes, MPI_CHAR, &type);
    MPI_Type_commit(&type);
    MPI_Sendrecv(out, 1, type, 0, 0, in, bytes, MPI_CHAR, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    return type;
}

int main(int argc, char **argv)
{
    static char never_called[300];
    int key;
    MPI_Init(&argc, &argv);
    for (size_t i = 0; i < sizeof never_called; i++) {
        MPI_Op op;
        MPI_Op_create((MPI_User_function *)(void *)&never_called[i], 1, &op);
        MPI_Op_free(&op);
    }
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_type, &key, NULL);
    int reused = 0;
    MPI_Datatype last = MPI_DATATYPE_NULL;
    for (int bytes = 1; bytes <= 20; bytes++) {
        reused += send_new_type(bytes) == last;
        last = type;
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
        MPI_Comm_delete_attr(MPI_COMM_SELF, key);
    }
    printf("%s\n", reused > 0 ? "reused" : "all new");
    return MPI_Finalize();
}
