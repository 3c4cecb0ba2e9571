/* Random chains of group operations agree with the same operations on plain lists. */
/* ranks: 1 9 */
#include "communicators.h"

enum { MOST = 16, POOL = 8, STEPS = 4000 };

typedef struct {
    int size, members[MOST];
} List;

typedef struct {
    MPI_Group group;
    List list;
} Pair;

static uint64_t seed = 1;
static MPI_Group world;

static int below(int bound)
{
    return (int)random_below(&seed, bound);
}

static int find(const List *list, int member)
{
    for (int i = 0; i < list->size; i++)
        if (list->members[i] == member)
            return i;
    return MPI_UNDEFINED;
}

static void add_filtered(List *to, const List *from, const List *other, bool in_other)
{
    for (int i = 0; i < from->size; i++)
        if ((find(other, from->members[i]) != MPI_UNDEFINED) == in_other)
            to->members[to->size++] = from->members[i];
}

/* Distinct ranks below `size`, as a list and as ranges. */
static int draw_ranks(int size, List *ranks, int ranges[][3])
{
    int count = 0;
    for (int tries = size ? 1 + below(5) : 0; tries; tries--) {
        int first = below(size), last = below(size),
            stride = (1 + below(3)) * (last < first ? -1 : 1);
        List range = {}, repeated = {};
        for (int step = 0; step <= (last - first) / stride; step++)
            range.members[range.size++] = first + step * stride;
        add_filtered(&repeated, &range, ranks, true);
        if (repeated.size)
            continue;
        add_filtered(ranks, &range, &repeated, false);
        memcpy(ranges[count++], (int[]){first, last, stride}, sizeof ranges[0]);
    }
    return count;
}

static Pair choose_members(const Pair *from)
{
    Pair result = {};
    List ranks = {}, chosen = {};
    int ranges[MOST][3], count = draw_ranks(from->list.size, &ranks, ranges);
    for (int i = 0; i < ranks.size; i++)
        chosen.members[chosen.size++] = from->list.members[ranks.members[i]];
    bool include = below(2);
    if (include)
        result.list = chosen;
    else
        add_filtered(&result.list, &from->list, &chosen, false);
    if (below(2))
        (include ? MPI_Group_incl : MPI_Group_excl)(from->group, ranks.size, ranks.members,
                                                    &result.group);
    else
        (include ? MPI_Group_range_incl : MPI_Group_range_excl)(from->group, count, ranges,
                                                                &result.group);
    return result;
}

static Pair combine(const Pair *first, const Pair *second)
{
    Pair result = {};
    if (below(2)) {
        result.list = first->list;
        add_filtered(&result.list, &second->list, &first->list, false);
        MPI_Group_union(first->group, second->group, &result.group);
        return result;
    }
    bool common = below(2);
    add_filtered(&result.list, &first->list, &second->list, common);
    (common ? MPI_Group_intersection : MPI_Group_difference)(first->group, second->group,
                                                             &result.group);
    return result;
}

static void verify(const Pair *pair, const Pair *other)
{
    int size, rank, likeness;
    MPI_Group_size(pair->group, &size);
    MPI_Group_rank(pair->group, &rank);
    CHECK_EQUAL(size, pair->list.size);
    CHECK_EQUAL(rank, find(&pair->list, world_rank));
    CHECK_EQUAL(pair->group == MPI_GROUP_EMPTY, !size);

    int expected = size == other->list.size ? MPI_IDENT : MPI_UNEQUAL;
    for (int i = 0; i < size; i++) {
        MPI_Group_translate_ranks(pair->group, 1, &i, world, &rank);
        CHECK_EQUAL(rank, pair->list.members[i]);
        MPI_Group_translate_ranks(pair->group, 1, &i, other->group, &rank);
        CHECK_EQUAL(rank, find(&other->list, pair->list.members[i]));
        if (rank != i && expected != MPI_UNEQUAL)
            expected = rank == MPI_UNDEFINED ? MPI_UNEQUAL : MPI_SIMILAR;
    }
    MPI_Group_compare(pair->group, other->group, &likeness);
    CHECK_EQUAL(likeness, expected);
}

static void test_against_lists(void)
{
    Pair all = {world, {.size = world_size}}, pool[POOL];
    for (int i = 0; i < world_size; i++)
        all.list.members[i] = i;
    for (int i = 0; i < POOL; i++)
        pool[i] = choose_members(&all);
    for (int step = 0; step < STEPS; step++) {
        const Pair *first = below(4) ? &pool[below(POOL)] : &all, *second = &pool[below(POOL)];
        Pair made = below(2) ? choose_members(first) : combine(first, second);
        verify(&made, first);
        verify(&made, second);
        Pair *victim = &pool[below(POOL)];
        MPI_Group_free(&victim->group);
        *victim = made;
    }
    for (int i = 0; i < POOL; i++)
        MPI_Group_free(&pool[i].group);
}

static void test_bad_arguments(void)
{
    MPI_Group group, copy = world;
    return_errors(true);
    CHECK_FAILS(MPI_Group_incl(world, 1, &world_size, &group), MPI_ERR_RANK);
    CHECK_FAILS(MPI_Group_excl(world, 2, (int[]){0, 0}, &group), MPI_ERR_RANK);
    CHECK_FAILS(MPI_Group_incl(world, -1, &world_rank, &group), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Group_range_incl(world, 1, (int[][3]){{0, 0, 0}}, &group), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Group_range_incl(world, 1, (int[][3]){{0, INT32_MAX, 1}}, &group),
                MPI_ERR_RANK);
    MPI_Group_free(&world);
    CHECK_FAILS(MPI_Group_free(&copy), MPI_ERR_GROUP);
    CHECK_EQUAL(size_of(MPI_COMM_WORLD), world_size);
}

int main(void)
{
    world_begin(MPI_THREAD_SINGLE);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    test_against_lists();
    test_bad_arguments();
    return MPI_Finalize();
}
