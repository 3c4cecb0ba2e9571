/* Communicators over some of a parent's members, chosen by colour.
 *
 * A split is one allgather of colours and keys. Each process then picks out its own part, and
 * derives the part's context from the colour.
 */
#include <stdlib.h>

#include "mpi/bodies.h"
#include "mpi/comm.h"

/* Up to this many members, a split keeps its notes on the stack and sorts them by insertion. */
enum { FEW = 32 };

/* A member's wish, and later its place in the part: the colour's room is then used for its rank. */
typedef struct {
    union {
        int color, rank;
    };
    int key;
} Wish;

static int compare_places(const void *left, const void *right)
{
    const Wish *first = left, *second = right;
    if (first->key != second->key)
        return first->key < second->key ? -1 : 1;
    return first->rank - second->rank;
}

static void sort_places(Wish *places, int count)
{
    if (count > FEW) {
        qsort(places, count, sizeof *places, compare_places);
        return;
    }
    for (int i = 1; i < count; i++) {
        Wish place = places[i];
        int slot = i;
        for (; slot && places[slot - 1].key > place.key; slot--)
            places[slot] = places[slot - 1];
        places[slot] = place;
    }
}

static Group *part_of(Group *group, Wish *wishes, int color)
{
    int count = 0;
    for (int rank = 0; rank < group->peers.size; rank++)
        if (wishes[rank].color == color)
            wishes[count++] = (Wish){.rank = rank, .key = wishes[rank].key};
    if (!count)
        return group_retain(&group_empty);
    sort_places(wishes, count);

    int first = wishes[0].rank, stride = count > 1 ? wishes[1].rank - first : 1, even = 1;
    while (even < count && wishes[even].rank - wishes[even - 1].rank == stride)
        even++;
    if (even == count)
        return group_slice(group, count, first, stride);
    int *ranks = allocate_ranks(count);
    for (int i = 0; i < count; i++)
        ranks[i] = wishes[i].rank;
    return group_select(group, count, ranks);
}

/* Those who wish for this process's colour, among the `senders` that `team` gathers from. */
static Group *gather_part(Team *team, Group *senders, Wish wish)
{
    Wish few[FEW];
    int size = senders->peers.size;
    Wish *wishes = size <= FEW ? few : allocate(size * sizeof *wishes);
    coll_allgather(team, buffer_of_bytes(&wish, sizeof wish), blocks_of_bytes(wishes, sizeof wish));
    Group *part = wish.color == MPI_UNDEFINED ? group_retain(&group_empty)
                                              : part_of(senders, wishes, wish.color);
    if (wishes != few)
        free(wishes);
    return part;
}

static Comm *split_inter(Comm *comm, Wish wish, uint64_t context)
{
    Group *remote = gather_part(comm->team, comm->remote, wish);
    uint64_t side_context =
        context_derive(comm_next_context(comm), group_member_id(comm->group, 0));
    Comm *side = comm_create(comm->group, NULL, side_context, NULL);
    Group *local = gather_part(side->team, comm->group, wish);
    comm_release(side);

    Comm *part =
        remote->peers.size ? comm_create(local, remote, context, comm->object.errhandler) : NULL;
    group_release(local);
    group_release(remote);
    return part;
}

int mpi_comm_split(Comm *comm, int color, int key, Comm **newcomm)
{
    /* A process with a bad colour still takes part, so that the others do not wait for ever. */
    Wish wish = {.color = color < 0 ? MPI_UNDEFINED : color, .key = key};
    uint64_t context = context_derive(comm_next_context(comm), color);
    if (comm_is_inter(comm))
        *newcomm = split_inter(comm, wish, context);
    else
        *newcomm = comm_create_child(comm, gather_part(comm->team, comm->group, wish), context);
    if (wish.color != color)
        return fail(MPI_ERR_ARG, "the colour %d is negative and not MPI_UNDEFINED", color);
    return MPI_SUCCESS;
}
