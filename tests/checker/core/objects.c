/* Objects that leak, habits that are not portable, and the legal neighbours of both. */
#include "scenario.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature */
static void add_nothing(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)in, (void)inout, (void)count, (void)type;
}

struct objects {
    MPI_Comm comm;
    MPI_Group group, same_group;
    MPI_Op op;
    MPI_Win win;
    MPI_File file;
    MPI_Info info;
    int keyval;
};

__attribute__((noinline)) static void make_all(struct objects *all)
{
    void *base;
    MPI_Comm_dup(WORLD, &all->comm);
    MPI_Comm_group(WORLD, &all->group);
    MPI_Comm_group(WORLD, &all->same_group);
    MPI_Op_create(add_nothing, 1, &all->op);
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, WORLD, &base, &all->win);
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &all->file);
    MPI_Info_create(&all->info);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &all->keyval, NULL);
}

static int free_all(MPI_Comm comm, int keyval, void *value, void *state)
{
    (void)comm, (void)keyval, (void)state;
    struct objects *all = value;
    MPI_Comm_free(&all->comm);
    MPI_Group_free(&all->group);
    MPI_Group_free(&all->same_group);
    MPI_Op_free(&all->op);
    MPI_Win_free(&all->win);
    MPI_File_close(&all->file);
    MPI_Info_free(&all->info);
    return MPI_Comm_free_keyval(&all->keyval);
}

static int free_info(MPI_Comm comm, int keyval, void *value, void *state)
{
    (void)comm, (void)keyval, (void)state;
    return MPI_Info_free(value);
}

static int free_type(MPI_Comm comm, int keyval, void *value, void *state)
{
    (void)comm, (void)keyval, (void)state;
    return MPI_Type_free(value);
}

static int free_request(MPI_Comm comm, int keyval, void *value, void *state)
{
    (void)comm, (void)keyval, (void)state;
    return MPI_Request_free(value);
}

static void free_with(MPI_Comm owner, MPI_Comm_delete_attr_function *release, void *value)
{
    int keyval;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, release, &keyval, NULL);
    MPI_Comm_set_attr(owner, keyval, value);
    MPI_Comm_free_keyval(&keyval);
}

SCENARIO(one_of_each)
{
    struct objects all;
    make_all(&all);
    MPI_Group_free(&all.same_group);
}

SCENARIO(split_in_a_loop)
{
    MPI_Comm part;
    for (int i = 0; i < 300; i++)
        MPI_Comm_split(MPI_COMM_SELF, 0, 0, &part);
    fputs("looped\n", stderr);
}

SCENARIO(all_freed)
{
    struct objects all;
    make_all(&all);
    free_all(WORLD, 0, &all, NULL);
}

SCENARIO(freed_in_finalize)
{
    static struct objects all;
    make_all(&all);
    free_with(MPI_COMM_SELF, free_all, &all);
}

SCENARIO(freed_with_the_world)
{
    static MPI_Info info;
    MPI_Info_create(&info);
    free_with(WORLD, free_info, &info);
    static MPI_Datatype pair;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    free_with(WORLD, free_type, &pair);
    static MPI_Request request;
    MPI_Send_init(&size, 1, MPI_INT, 0, 0, WORLD, &request);
    free_with(WORLD, free_request, &request);
}

SCENARIO(attribute_deleted)
{
    int keyval;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &keyval, NULL);
    MPI_Comm_set_attr(WORLD, keyval, NULL);
    MPI_Comm_delete_attr(WORLD, keyval);
    MPI_Comm_free_keyval(&keyval);
}

SCENARIO(many_kept_then_freed)
{
    MPI_Comm parts[300];
    for (int i = 0; i < 300; i++)
        MPI_Comm_dup(MPI_COMM_SELF, &parts[i]);
    for (int i = 0; i < 300; i++)
        MPI_Comm_free(&parts[i]);
}

/* One variable takes each handle in turn, and the program keeps a copy. */
SCENARIO(many_copied_then_freed)
{
    enum {
        COMMS = 450,
        REQUESTS = 4000
    };
    static struct __attribute__((packed)) {
        char mark;
        MPI_Comm comm;
    } comms[COMMS];
    static int values[REQUESTS];
    MPI_Request *requests = malloc(REQUESTS * sizeof(MPI_Request)), request;
    MPI_Comm comm;
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < COMMS; i++) {
            MPI_Comm_dup(MPI_COMM_SELF, &comm);
            comms[i].comm = comm;
        }
        for (int i = 0; i < COMMS; i++) {
            comm = comms[i].comm;
            MPI_Comm_free(&comm);
        }
    }
    for (int i = 0; i < REQUESTS; i++) {
        MPI_Irecv(&values[i], 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
        requests[i] = request;
    }
    for (int i = 0; i < REQUESTS; i++)
        MPI_Send(&i, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    MPI_Waitall(REQUESTS, requests, MPI_STATUSES_IGNORE);
    free(requests);
}

SCENARIO(many_kept_for_fortran)
{
#ifndef MPI_ABI_VERSION /* the standard binary interface has no MPI_Fint */
    MPI_Fint kept[300];
    MPI_Info info;
    for (int i = 0; i < 300; i++) {
        MPI_Info_create(&info);
        kept[i] = MPI_Info_c2f(info);
    }
    for (int i = 0; i < 300; i++) {
        info = MPI_Info_f2c(kept[i]);
        MPI_Info_free(&info);
    }
#endif
}

SCENARIO(nearly_all_communicators)
{
    static MPI_Comm parts[1900];
    for (int i = 0; i < 1900; i++)
        MPI_Comm_dup(MPI_COMM_SELF, &parts[i]);
    for (int i = 0; i < 1900; i++)
        MPI_Comm_free(&parts[i]);
}

SCENARIO(nothing_to_free)
{
    MPI_Comm none;
    MPI_Group empty;
    MPI_File missing;
    MPI_Comm_split(WORLD, MPI_UNDEFINED, 0, &none);
    MPI_Comm_get_parent(&none);
    MPI_Group_union(MPI_GROUP_EMPTY, MPI_GROUP_EMPTY, &empty);
    EXPECT(MPI_File_open(WORLD, "missing", MPI_MODE_RDONLY, MPI_INFO_NULL, &missing));
}

static void exchange_with_tag(int tag)
{
    int value = rank;
    for (int i = 0; i < 3; i++)
        MPI_Sendrecv_replace(&value, 1, MPI_INT, 1 - rank, tag, 1 - rank, tag, WORLD,
                             MPI_STATUS_IGNORE);
}

SCENARIO(large_tag)
{
    exchange_with_tag(1000000);
}

SCENARIO(largest_promised_tag)
{
    exchange_with_tag(32767);
}

SCENARIO(one_rank_asks)
{
    int *limit, found;
    if (rank == 1)
        MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &limit, &found);
}

SCENARIO(sum_of_chars)
{
    char one = 1;
    MPI_Allreduce(MPI_IN_PLACE, &one, 1, MPI_CHAR, MPI_SUM, WORLD);
    EXPECT(one == size);
}

SCENARIO(sum_of_signed_chars)
{
    signed char one = 1;
    MPI_Allreduce(MPI_IN_PLACE, &one, 1, MPI_SIGNED_CHAR, MPI_SUM, WORLD);
}

/* Open MPI's header hides the function, but its library has it. */
int removed_address(void *location, MPI_Aint *address) __asm__("MPI_Address");

SCENARIO(removed_function)
{
    MPI_Aint address;
    removed_address(&address, &address);
}
