/* The standard's calls on groups. A result that has an operand's members may be that operand. */
#include <stdlib.h>

#include "mpi/bodies.h"
#include "mpi/call.h"
#include "mpi/group.h"

int mpi_group_size(Group *group, int *size)
{
    *size = group->peers.size;
    return MPI_SUCCESS;
}

int mpi_group_rank(Group *group, int *rank)
{
    *rank = group->rank;
    return MPI_SUCCESS;
}

int mpi_group_compare(Group *group1, Group *group2, int *result)
{
    *result = group_compare(group1, group2);
    return MPI_SUCCESS;
}

int mpi_group_free(Group **group)
{
    if (!(*group)->exported)
        return fail(MPI_ERR_GROUP, "the group %#x has been freed already", (*group)->object.handle);
    (*group)->exported--;
    group_release(*group);
    *group = NULL;
    return MPI_SUCCESS;
}

int mpi_group_translate_ranks(Group *group1, int n, const int ranks1[], Group *group2, int ranks2[])
{
    TRY(check_list(ranks1, n, "ranks1"));
    for (int i = 0; i < n; i++) {
        if (ranks1[i] == MPI_PROC_NULL) {
            ranks2[i] = MPI_PROC_NULL;
            continue;
        }
        TRY(check_rank(ranks1[i], group1->peers.size));
        ranks2[i] = group_rank_of(group2, peer_map_at(&group1->peers, ranks1[i]));
    }
    return MPI_SUCCESS;
}

/* Sets of members. */

/* Lists the peers of `from` that are, or are not, in `other`, and returns how many there are. */
static int filter(const Group *from, Group *other, bool in_other, int *peers)
{
    int count = 0;
    for (int rank = 0; rank < from->peers.size; rank++) {
        int peer = peer_map_at(&from->peers, rank);
        if ((group_rank_of(other, peer) != MPI_UNDEFINED) == in_other)
            peers[count++] = peer;
    }
    return count;
}

static Group *filtered(const Group *from, Group *other, bool in_other)
{
    int *peers = allocate_ranks(from->peers.size);
    return group_from_table(filter(from, other, in_other, peers), peers, from->session);
}

Group *group_union(Group *first, Group *second)
{
    int *peers = allocate_ranks(first->peers.size + second->peers.size);
    int count = filter(first, &group_empty, false, peers);
    count += filter(second, first, false, peers + count);
    return group_from_table(count, peers, first->session ? first->session : second->session);
}

int mpi_group_union(Group *group1, Group *group2, Group **newgroup)
{
    *newgroup = group_export(group_union(group1, group2));
    return MPI_SUCCESS;
}

int mpi_group_intersection(Group *group1, Group *group2, Group **newgroup)
{
    *newgroup = group_export(filtered(group1, group2, true));
    return MPI_SUCCESS;
}

int mpi_group_difference(Group *group1, Group *group2, Group **newgroup)
{
    *newgroup = group_export(filtered(group1, group2, false));
    return MPI_SUCCESS;
}

/* Members chosen by rank. */

typedef struct {
    int size;     /* of the group */
    bool *chosen; /* for each of its ranks */
    int count, *ranks;
} Choice;

static Choice choice_begin(const Group *group)
{
    int size = group->peers.size;
    return (Choice){size, allocate_zeroed(size + 1, sizeof(bool)), 0, allocate_ranks(size)};
}

static int choose(Choice *choice, int rank)
{
    TRY(check_rank(rank, choice->size));
    if (choice->chosen[rank])
        return fail(MPI_ERR_RANK, "the rank %d is named twice", rank);
    choice->chosen[rank] = true;
    choice->ranks[choice->count++] = rank;
    return MPI_SUCCESS;
}

static int choose_listed(Choice *choice, int n, const int ranks[])
{
    TRY(check_list(ranks, n, "ranks"));
    for (int i = 0; i < n; i++)
        TRY(choose(choice, ranks[i]));
    return MPI_SUCCESS;
}

static int measure_range(const int range[3], int size, int *count)
{
    int64_t first = range[0], last = range[1], stride = range[2];
    if (!stride || (stride > 0 ? last < first : last > first))
        return fail(MPI_ERR_ARG, "steps of %d do not lead from rank %d to rank %d", range[2],
                    range[0], range[1]);
    int64_t steps = (last - first) / stride;
    TRY(check_rank(range[0], size));
    TRY(check_rank((int)(first + steps * stride), size));
    *count = (int)steps + 1;
    return MPI_SUCCESS;
}

static int choose_ranges(Choice *choice, int n, int ranges[][3])
{
    TRY(check_list(ranges, n, "ranges"));
    for (int i = 0; i < n; i++) {
        int count;
        TRY(measure_range(ranges[i], choice->size, &count));
        for (int step = 0; step < count; step++)
            TRY(choose(choice, ranges[i][0] + step * ranges[i][2]));
    }
    return MPI_SUCCESS;
}

static void choice_invert(Choice *choice)
{
    choice->count = 0;
    for (int rank = 0; rank < choice->size; rank++)
        if (!choice->chosen[rank])
            choice->ranks[choice->count++] = rank;
}

static int choice_end(Choice *choice, int error, const Group *group, Group **newgroup)
{
    free(choice->chosen);
    if (error)
        free(choice->ranks);
    else
        *newgroup = group_export(group_select(group, choice->count, choice->ranks));
    return error;
}

int mpi_group_incl(Group *group, int n, const int ranks[], Group **newgroup)
{
    Choice choice = choice_begin(group);
    return choice_end(&choice, choose_listed(&choice, n, ranks), group, newgroup);
}

int mpi_group_excl(Group *group, int n, const int ranks[], Group **newgroup)
{
    Choice choice = choice_begin(group);
    int error = choose_listed(&choice, n, ranks);
    choice_invert(&choice);
    return choice_end(&choice, error, group, newgroup);
}

int mpi_group_range_incl(Group *group, int n, int ranges[][3], Group **newgroup)
{
    if (n == 1 && ranges) {
        int count;
        TRY(measure_range(ranges[0], group->peers.size, &count));
        *newgroup = group_export(group_slice(group, count, ranges[0][0], ranges[0][2]));
        return MPI_SUCCESS;
    }
    Choice choice = choice_begin(group);
    return choice_end(&choice, choose_ranges(&choice, n, ranges), group, newgroup);
}

int mpi_group_range_excl(Group *group, int n, int ranges[][3], Group **newgroup)
{
    Choice choice = choice_begin(group);
    int error = choose_ranges(&choice, n, ranges);
    choice_invert(&choice);
    return choice_end(&choice, error, group, newgroup);
}
