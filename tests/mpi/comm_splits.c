/* Random splits, of intra- and intercommunicators, give the members that a naive model picks, and
 * the other constructors give the same. Membership is checked by sending messages. */
/* ranks: 1 2 7 34 */
#include "communicators.h"

enum { MOST = 40 };

/* World ranks, in order. */
typedef struct {
    int size, members[MOST];
} List;

static uint64_t seed = 2;
static int colors[MOST], keys[MOST];

static void draw_wishes(void)
{
    int color_count = 1 + (int)random_below(&seed, 3);
    const int some_keys[] = {INT32_MIN, -1, 0, 0, 5, INT32_MAX};
    for (int i = 0; i < world_size; i++) {
        colors[i] = random_below(&seed, 8) ? INT32_MAX - (int)random_below(&seed, color_count)
                                           : MPI_UNDEFINED;
        keys[i] = some_keys[random_below(&seed, 6)];
    }
}

static List model_split(const List *parent)
{
    List part = {};
    bool taken[MOST] = {};
    for (;;) {
        int best = -1;
        for (int i = 0; i < parent->size; i++) {
            int member = parent->members[i];
            if (!taken[member] && colors[member] == colors[world_rank] &&
                colors[member] != MPI_UNDEFINED && (best < 0 || keys[member] < keys[best]))
                best = member;
        }
        if (best < 0)
            return part;
        taken[part.members[part.size++] = best] = true;
    }
}

static MPI_Group group_of(const List *list)
{
    MPI_Group world, group;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, list->size, list->members, &group);
    MPI_Group_free(&world);
    return group;
}

/* In an intracommunicator, `remote` is `local`. */
static void verify(MPI_Comm comm, const List *local, const List *remote)
{
    CHECK_EQUAL(comm == MPI_COMM_NULL, !local->size || !remote->size);
    if (comm == MPI_COMM_NULL)
        return;
    CHECK_EQUAL(size_of(comm), local->size);
    CHECK_EQUAL(local->members[rank_in(comm)], world_rank);
    int heard[MOST];
    MPI_Request sends[MOST];
    for (int i = 0; i < remote->size; i++)
        MPI_Isend(&world_rank, 1, MPI_INT, i, 0, comm, &sends[i]);
    for (int i = 0; i < remote->size; i++) {
        MPI_Status status;
        MPI_Recv(heard, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &status);
        CHECK_EQUAL(heard[0], remote->members[status.MPI_SOURCE]);
    }
    for (int i = 0; i < remote->size; i++)
        MPI_Wait(&sends[i], MPI_STATUS_IGNORE);
    MPI_Allgather(&world_rank, 1, MPI_INT, heard, 1, MPI_INT, comm);
    CHECK(!memcmp(heard, remote->members, remote->size * sizeof(int)));
}

static void verify_and_free(MPI_Comm comm, const List *local, const List *remote)
{
    verify(comm, local, remote);
    if (comm != MPI_COMM_NULL)
        MPI_Comm_free(&comm);
}

static MPI_Comm split_intra(MPI_Comm parent, List *list)
{
    MPI_Comm part, twin;
    if (parent == MPI_COMM_NULL)
        return parent;
    *list = model_split(list);
    MPI_Comm_split(parent, colors[world_rank], keys[world_rank], &part);
    verify(part, list, list);

    MPI_Group group = group_of(list);
    MPI_Comm_create(parent, group, &twin);
    verify_and_free(twin, list, list);
    MPI_Comm_create_group(parent, group, 3, &twin);
    verify_and_free(twin, list, list);
    MPI_Comm_create_from_group(group, "twin", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &twin);
    verify_and_free(twin, list, list);
    MPI_Group_free(&group);
    return part;
}

static List everyone(void)
{
    List list = {.size = world_size};
    for (int i = 0; i < world_size; i++)
        list.members[i] = i;
    return list;
}

static void test_nested_splits(void)
{
    List list = everyone();
    draw_wishes();
    MPI_Comm part = split_intra(MPI_COMM_WORLD, &list);
    draw_wishes();
    MPI_Comm smaller = split_intra(part, &list);
    if (part != MPI_COMM_NULL)
        MPI_Comm_free(&part);
    verify_and_free(smaller, &list, &list);
}

static void test_split_of_all(void)
{
    List list = everyone();
    draw_wishes();
    memset(colors, 0, sizeof colors);
    MPI_Comm all = split_intra(MPI_COMM_WORLD, &list);
    MPI_Comm_free(&all);
}

static void test_merge(MPI_Comm inter, const List sides[2], int side)
{
    MPI_Comm merged;
    List both = sides[0];
    memcpy(both.members + both.size, sides[1].members, sides[1].size * sizeof(int));
    both.size += sides[1].size;
    MPI_Intercomm_merge(inter, side * 7, &merged);
    verify_and_free(merged, &both, &both);

    int sum, rank;
    MPI_Intercomm_merge(inter, 0, &merged);
    rank = rank_in(merged);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, merged);
    CHECK_EQUAL(sum, world_size * (world_size - 1) / 2);
    MPI_Comm_free(&merged);
}

static void test_intercommunicators(void)
{
    List sides[2] = {};
    int side = 0;
    for (int i = 0; i < world_size; i++) {
        int its_side = i < 2 ? i : (int)random_below(&seed, 2);
        sides[its_side].members[sides[its_side].size++] = i;
        side = i == world_rank ? its_side : side;
    }
    int leaders[2] = {sides[0].size / 2, sides[1].size - 1};
    const List *local = &sides[side], *remote = &sides[!side];
    MPI_Comm half, inter, made;
    MPI_Comm_split(MPI_COMM_WORLD, side, 0, &half);
    MPI_Intercomm_create(half, leaders[side],
                         rank_in(half) == leaders[side] ? MPI_COMM_WORLD : MPI_COMM_NULL,
                         remote->members[leaders[!side]], 9, &inter);
    verify(inter, local, remote);
    test_merge(inter, sides, side);
    MPI_Comm_dup(inter, &made);
    verify_and_free(made, local, remote);

    MPI_Group groups[3] = {group_of(local), group_of(remote)};
    bool leads = rank_in(half) == leaders[side];
    MPI_Intercomm_create_from_groups(groups[0], leaders[side], leads ? groups[1] : MPI_GROUP_NULL,
                                     leads ? leaders[!side] : -1, "halves", MPI_INFO_NULL,
                                     MPI_ERRORS_ARE_FATAL, &made);
    int likeness;
    MPI_Comm_compare(made, inter, &likeness);
    CHECK_EQUAL(likeness, MPI_CONGRUENT);
    verify_and_free(made, local, remote);

    draw_wishes();
    List local_part = model_split(local), remote_part = model_split(remote);
    MPI_Comm_split(inter, colors[world_rank], keys[world_rank], &made);
    verify_and_free(made, &local_part, &remote_part);

    List leader_alone = {1, {remote->members[0]}}, nobody = {}, alone = {1, {local->members[0]}};
    groups[2] = group_of(&alone);
    MPI_Comm_create(inter, groups[2], &made);
    verify_and_free(made, rank_in(inter) ? &nobody : &alone, &leader_alone);

    for (int i = 0; i < 3; i++)
        MPI_Group_free(&groups[i]);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
}

int main(void)
{
    world_begin(MPI_THREAD_SINGLE);
    CHECK(world_size <= MOST);
    for (int round = 0; round < (world_size > 10 ? 1 : 20); round++) {
        test_nested_splits();
        if (world_size > 1)
            test_intercommunicators();
    }
    test_split_of_all();
    return MPI_Finalize();
}
