/* Every collective algorithm at every small number of members, all run in this one process.
 *
 * Members take steps in a random order. A send ends only when it is received, and its data moves at
 * a random moment in between, so a schedule fails here if it relies on buffering or reuses memory
 * too soon.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "coll/algorithms.h"
#include "collective_model.h"

typedef struct {
    Member member;
    Schedule schedule;
    size_t next, oldest; /* the steps from `oldest` on may not have ended */
    bool *ended;
} Player;

static Player players[MODEL_MOST_MEMBERS];
static uint64_t state = 1;

/* The oldest message step of a player that has started but not ended, or `next` if there is none.
 */
static size_t find_open(const Player *player, StepKind kind, int peer)
{
    size_t index = player->oldest;
    while (index < player->next &&
           (player->ended[index] || player->schedule.steps[index].kind != kind ||
            player->schedule.steps[index].peer != peer))
        index++;
    return index;
}

static bool deliver(int from, int to)
{
    Player *sender = &players[from], *receiver = &players[to];
    size_t send = find_open(sender, STEP_SEND, to),
           receive = find_open(receiver, STEP_RECEIVE, from);
    if (send == sender->next || receive == receiver->next)
        return false;
    Buffer out = sender->schedule.steps[send].from, in = receiver->schedule.steps[receive].to;
    assert_int_equal(out.length, in.length);
    buffer_copy(in, out, in.length);
    return sender->ended[send] = receiver->ended[receive] = true;
}

static bool take_step(int rank)
{
    Player *player = &players[rank];
    if (player->next == player->schedule.count)
        return false;
    const Step *step = &player->schedule.steps[player->next];
    for (; step->kind == STEP_WAIT && player->oldest < player->next; player->oldest++) {
        const Step *open = &player->schedule.steps[player->oldest];
        if (!player->ended[player->oldest] &&
            !(open->kind == STEP_SEND ? deliver(rank, open->peer) : deliver(open->peer, rank)))
            return false;
    }
    if (step->kind == STEP_COPY || step->kind == STEP_REDUCE)
        assert_int_equal(step_compute(step, player->member.collective.reducer), COLL_OK);
    player->ended[player->next++] = step->kind != STEP_SEND && step->kind != STEP_RECEIVE;
    return true;
}

/* Runs all but the `absent` member until none can go on, and returns how many have finished. */
static int play(int size, int absent)
{
    for (bool moved = true; moved;) {
        moved = false;
        int first = (int)random_below(&state, size);
        for (int turn = 0; turn < size; turn++) {
            int rank = (first + turn) % size;
            for (uint64_t steps = 1 + random_below(&state, 16);
                 steps && rank != absent && take_step(rank); steps--)
                moved = true;
        }
    }
    int finished = 0;
    for (int rank = 0; rank < size; rank++)
        finished += rank != absent && players[rank].next == players[rank].schedule.count;
    return finished;
}

/* With no `algorithm`, runs the one that the library picks. */
static void run_case(const Case *test, Algorithm *algorithm)
{
    bool crowded = random_below(&state, 2);
    for (int rank = 0; rank < test->size; rank++) {
        Player *player = &players[rank];
        member_make(&player->member, test, rank);
        player->schedule.shape = (Shape){.rank = rank, .size = test->size, .crowded = crowded};
        if (algorithm)
            schedule_algorithm(&player->schedule, &player->member.collective, algorithm);
        else
            schedule_collective(&player->schedule, &player->member.collective);
        assert_int_equal(player->schedule.started, 0);
        player->next = player->oldest = 0;
        player->ended = calloc(player->schedule.count + 1, sizeof(bool));
    }
    if (test->kind == COLL_BARRIER)
        assert_int_equal(play(test->size, (int)random_below(&state, test->size)), 0);
    assert_int_equal(play(test->size, -1), test->size);
    for (int rank = 0; rank < test->size; rank++) {
        member_check_and_free(&players[rank].member, test, rank);
        schedule_clear(&players[rank].schedule);
        free(players[rank].ended);
    }
}

typedef struct {
    const char *name;
    Algorithm *algorithm;
    CollKind kind;
    bool may_vary;
} Entry;

#define ENTRY(algorithm, kind, may_vary)                                                           \
    {                                                                                              \
#algorithm, algorithm, kind, may_vary                                                      \
    }

static Entry entries[] = {
    ENTRY(barrier_dissemination, COLL_BARRIER, false),
    ENTRY(barrier_central, COLL_BARRIER, false),
    ENTRY(bcast_tree, COLL_BCAST, false),
    ENTRY(bcast_scattered, COLL_BCAST, false),
    ENTRY(gather_direct, COLL_GATHER, true),
    ENTRY(gather_tree, COLL_GATHER, false),
    ENTRY(scatter_direct, COLL_SCATTER, true),
    ENTRY(scatter_tree, COLL_SCATTER, false),
    ENTRY(allgather_direct, COLL_ALLGATHER, true),
    ENTRY(allgather_ring, COLL_ALLGATHER, true),
    ENTRY(allgather_bruck, COLL_ALLGATHER, true),
    ENTRY(allgather_central, COLL_ALLGATHER, false),
    ENTRY(alltoall_direct, COLL_ALLTOALL, true),
    ENTRY(alltoall_bruck, COLL_ALLTOALL, false),
    ENTRY(reduce_tree, COLL_REDUCE, false),
    ENTRY(reduce_direct, COLL_REDUCE, false),
    ENTRY(reduce_sliced, COLL_REDUCE, false),
    ENTRY(allreduce_doubling, COLL_ALLREDUCE, false),
    ENTRY(allreduce_halving, COLL_ALLREDUCE, false),
    ENTRY(allreduce_central, COLL_ALLREDUCE, false),
    ENTRY(allreduce_sliced, COLL_ALLREDUCE, false),
    ENTRY(reduce_scatter_sliced, COLL_REDUCE_SCATTER, true),
    ENTRY(reduce_scatter_central, COLL_REDUCE_SCATTER, true),
    ENTRY(scan_doubling, COLL_SCAN, false),
    ENTRY(scan_doubling, COLL_EXSCAN, false),
};

static void test_algorithm(void **argument)
{
    const Entry *entry = *argument;
    Case test;
    for (int size = 1; size <= 17; size++)
        for (int turn = 0; turn < 16; turn++) {
            case_draw(&test, &state, entry->kind, size, turn % 4 ? 12 : 150, entry->may_vary);
            run_case(&test, entry->algorithm);
        }
    case_draw(&test, &state, entry->kind, 67, 9, entry->may_vary);
    run_case(&test, entry->algorithm);
}

/* Lengths go far enough for every choice, and for data that goes in several pieces. */
static void test_choices(void **argument)
{
    (void)argument;
    static const struct {
        int size;
        uint64_t words;
    } scales[] = {{2, 200000}, {3, 100000}, {6, 12000}, {9, 3000}, {19, 60}, {19, 600}, {70, 40}};
    Case test;
    for (CollKind kind = COLL_BARRIER; kind < COLL_NEIGHBOURS; kind++)
        for (size_t index = 0; index < 2 * COUNT_OF(scales); index++) {
            case_draw(&test, &state, kind, scales[index / 2].size, scales[index / 2].words, true);
            run_case(&test, NULL);
        }
}

int main(void)
{
    struct CMUnitTest tests[COUNT_OF(entries) + 1] = {cmocka_unit_test(test_choices)};
    for (size_t index = 0; index < COUNT_OF(entries); index++)
        tests[index + 1] = (struct CMUnitTest){.name = entries[index].name,
                                               .test_func = test_algorithm,
                                               .initial_state = &entries[index]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
