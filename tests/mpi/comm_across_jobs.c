/* Communicators among three jobs, in which every process has its own indices for the others. Two of
 * the jobs have never met when MPI_Intercomm_create joins them. */
/* ranks: 2 */
/* also with: DUNLIN_TRANSPORTS=tcp */
#include "communicators.h"

static void check_ranks(MPI_Comm comm, int expected_size)
{
    int rank = rank_in(comm), all[8], heard[8];
    CHECK_EQUAL(size_of(comm), expected_size);
    for (int i = 0; i < expected_size; i++)
        all[i] = rank;
    MPI_Alltoall(all, 1, MPI_INT, heard, 1, MPI_INT, comm);
    for (int i = 0; i < expected_size; i++)
        CHECK_EQUAL(heard[i], i);
}

static MPI_Comm merge(MPI_Comm inter, int high)
{
    MPI_Comm merged;
    MPI_Intercomm_merge(inter, high, &merged);
    return merged;
}

/* `side` is the parents with their first children, or else the second children. */
static void join_sides(MPI_Comm side, MPI_Comm bridge)
{
    MPI_Comm inter, reversed, made;
    MPI_Group group;
    MPI_Intercomm_create(side, 0, bridge, 0, 1, &inter);
    MPI_Comm all = merge(inter, 0);
    check_ranks(all, 6);
    MPI_Comm_split(all, 0, -rank_in(all), &reversed);
    CHECK_EQUAL(rank_in(reversed), 5 - rank_in(all));
    MPI_Comm_group(reversed, &group);
    MPI_Comm_create_group(all, group, 0, &made);
    check_ranks(made, 6);
    MPI_Comm_free(&made);
    MPI_Comm_create(all, group, &made);
    check_ranks(made, 6);
    MPI_Comm_free(&made);
    MPI_Comm_split_type(inter, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &made);
    CHECK_EQUAL(made == MPI_COMM_NULL ? 0 : size_of(made), shares_memory() ? size_of(side) : 0);
    if (made != MPI_COMM_NULL)
        MPI_Comm_disconnect(&made);
    MPI_Group_free(&group);
    MPI_Comm_free(&reversed);
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&inter);
}

static MPI_Comm spawn(const char *program, char *role)
{
    MPI_Comm children;
    MPI_Comm_spawn(program, (char *[]){role, NULL}, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children,
                   MPI_ERRCODES_IGNORE);
    return children;
}

int main(int argc, char **argv)
{
    MPI_Comm first = MPI_COMM_NULL, second = MPI_COMM_NULL, side = MPI_COMM_WORLD;
    world_begin(MPI_THREAD_SINGLE);
    if (argc == 1) {
        first = spawn(argv[0], "first");
        second = spawn(argv[0], "second");
    } else {
        MPI_Comm_get_parent(strcmp(argv[1], "first") ? &second : &first);
    }
    if (first != MPI_COMM_NULL)
        side = merge(first, argc > 1);
    join_sides(side, second);
    if (first != MPI_COMM_NULL) {
        MPI_Comm_free(&side);
        MPI_Comm_disconnect(&first);
    }
    if (second != MPI_COMM_NULL)
        MPI_Comm_disconnect(&second);
    return MPI_Finalize();
}
