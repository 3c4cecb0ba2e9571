/* Making communicators in every way, and checking who is in them. */
#include <stdlib.h>

#include "soak/soak.h"

typedef enum { DUPLICATE, DUPLICATE_LATER, SPLIT, BY_HOST, FROM_GROUP, GRID, MERGED, WAYS } Way;

static uint64_t colour_of(uint64_t seed, int rank)
{
    return hash_combine(seed, (uint64_t)rank) % (1 + seed % 3);
}

static int place_of(uint64_t seed, int rank)
{
    return (int)(hash_combine(~seed, (uint64_t)rank) % 4);
}

/* Lists the ranks that a split puts together with `rank`, in their new order. */
static int list_fellows(uint64_t seed, int rank, int size, int *fellows)
{
    int count = 0;
    for (int place = 0; place < 4; place++)
        for (int other = 0; other < size; other++)
            if (colour_of(seed, other) == colour_of(seed, rank) && place_of(seed, other) == place)
                fellows[count++] = other;
    return count;
}

static MPI_Comm divide(MPI_Comm parent, uint64_t seed, int rank, int size, bool by_group)
{
    int *fellows = allocated(2 * (uint64_t)size, sizeof *fellows), *found = fellows + size;
    int count = list_fellows(seed, rank, size, fellows), new_size;
    MPI_Comm comm;
    if (by_group) {
        MPI_Group all, some;
        MPI_Comm_group(parent, &all);
        MPI_Group_incl(all, count, fellows, &some);
        MPI_Comm_create_group(parent, some, 0, &comm);
        MPI_Group_free(&some);
        MPI_Group_free(&all);
    } else {
        MPI_Comm_split(parent, (int)colour_of(seed, rank), place_of(seed, rank), &comm);
    }
    MPI_Comm_size(comm, &new_size);
    EXPECT(new_size == count, "a new communicator has %d members, not %d", new_size, count);
    MPI_Allgather(&rank, 1, MPI_INT, found, 1, MPI_INT, comm);
    for (int index = 0; index < count; index++)
        EXPECT(found[index] == fellows[index], "a new communicator is out of order");
    free(fellows);
    return comm;
}

static MPI_Comm merge_halves(MPI_Comm parent, int rank)
{
    MPI_Comm half, between, merged;
    int side = rank % 2, sides, others;
    MPI_Comm_split(parent, side, rank, &half);
    MPI_Intercomm_create(half, 0, parent, !side, 0, &between);
    MPI_Allreduce(&(int){side + 1}, &sides, 1, MPI_INT, MPI_SUM, between);
    MPI_Comm_remote_size(between, &others);
    EXPECT(sides == others * (2 - side), "a reduction between two groups is wrong");
    MPI_Intercomm_merge(between, side, &merged);
    MPI_Comm_free(&between);
    MPI_Comm_free(&half);
    return merged;
}

MPI_Comm derive_communicator(MPI_Comm parent, uint64_t seed)
{
    int rank, size;
    MPI_Comm_rank(parent, &rank);
    MPI_Comm_size(parent, &size);
    MPI_Comm comm;
    Way way = draw(&seed, WAYS);
    if (way == SPLIT || way == FROM_GROUP)
        return divide(parent, hash_scramble(seed), rank, size, way == FROM_GROUP);
    if (way == MERGED && size > 1)
        return merge_halves(parent, rank);
    if (way == BY_HOST) {
        MPI_Comm_split_type(parent, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &comm);
    } else if (way == GRID) {
        int shape[2] = {};
        MPI_Dims_create(size, 2, shape);
        MPI_Cart_create(parent, 2, shape, (int[]){true, false}, true, &comm);
    } else if (way == DUPLICATE_LATER) {
        MPI_Request request;
        MPI_Comm_idup(parent, &comm, &request);
        MPI_Barrier(parent);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        MPI_Comm_dup(parent, &comm);
    }
    return comm;
}
