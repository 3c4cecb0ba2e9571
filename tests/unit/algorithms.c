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

/* With no `algorithm`, runs the one that the library picks. The schedules stay, to be looked at. */
static void run_case(const Case *test, Algorithm *algorithm)
{
    bool crowded = !test->placement && random_below(&state, 2);
    Hosts *hosts = test->placement ? hosts_create(test->placement->names, test->size) : NULL;
    for (int rank = 0; rank < test->size; rank++) {
        Player *player = &players[rank];
        member_make(&player->member, test, rank);
        schedule_clear(&player->schedule);
        player->schedule.shape = (Shape){rank, test->size, .crowded = crowded, .hosts = hosts};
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
        free(players[rank].ended);
    }
    hosts_release(hosts);
}

/* The most scratch memory that one step of a member writes. */
static uint64_t scratch_written(const Player *player)
{
    const Region *regions[] = {&player->member.send, &player->member.receive};
    uint64_t longest = 0;
    for (size_t index = 0; index < player->schedule.count; index++) {
        Buffer to = player->schedule.steps[index].to;
        bool is_scratch = !to.layout;
        for (size_t side = 0; side < COUNT_OF(regions); side++)
            is_scratch &= (uintptr_t)to.base - (uintptr_t)regions[side]->memory >
                          regions[side]->words * regions[side]->spacing * WORD;
        longest = larger(longest, is_scratch ? to.length : 0);
    }
    return longest;
}

typedef struct {
    const char *name;
    Algorithm *algorithm;
    CollKind kind;
    bool may_vary;
} Entry;

#define ENTRY(algorithm, kind, may_vary) {#algorithm, algorithm, kind, may_vary}

static Entry entries[] = {
    ENTRY(barrier_dissemination, COLL_BARRIER, false),
    ENTRY(barrier_central, COLL_BARRIER, false),
    ENTRY(bcast_tree, COLL_BCAST, false),
    ENTRY(bcast_scattered, COLL_BCAST, false),
    ENTRY(bcast_halving, COLL_BCAST, false),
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
            bool is_bcast = entry->kind == COLL_BCAST;
            for (int rank = 0; is_bcast && size <= 5 && rank < size; rank++)
                assert_int_equal(scratch_written(&players[rank]), 0);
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

typedef struct {
    int speakers; /* members that receive from other hosts */
    uint64_t messages, bytes;
} Traffic;

/* What entered the host of `member` in the last case. */
static Traffic traffic_into(const Case *test, int member)
{
    const uint64_t *names = test->placement->names;
    Traffic traffic = {};
    for (int rank = 0; rank < test->size; rank++) {
        const Schedule *schedule = &players[rank].schedule;
        uint64_t before = traffic.messages;
        for (size_t index = 0; names[rank] == names[member] && index < schedule->count; index++) {
            const Step *step = &schedule->steps[index];
            if (step->kind == STEP_RECEIVE && names[step->peer] != names[member]) {
                traffic.messages++;
                traffic.bytes += step->to.length;
            }
        }
        traffic.speakers += traffic.messages > before;
    }
    return traffic;
}

static void check_crossings(const Case *test, bool is_short)
{
    const Placement *placement = test->placement;
    bool keeps_order = is_scan(test) || (test->kind >= COLL_REDUCE && !test->reducer.commutative);
    if (test->varying || (keeps_order && placement->interleaved))
        return;
    for (int host = 0, first = 0; host < placement->count; first += placement->sizes[host++]) {
        int member = placement->ranks[first];
        Traffic traffic = traffic_into(test, member);
        bool has_root = placement->names[member] == placement->names[test->root];
        if (test->kind == COLL_BCAST)
            assert_int_equal(traffic.bytes, has_root ? 0 : test->words * WORD);
        if (test->kind == COLL_ALLGATHER)
            assert_int_equal(traffic.bytes,
                             (test->size - placement->sizes[host]) * test->words * WORD);
        if (is_short && test->kind == COLL_ALLTOALL)
            assert_true(traffic.messages < (uint64_t)placement->count);
        else if (is_short)
            assert_true(traffic.speakers <= 1);
    }
}

static void run_placed(CollKind kind, int size, uint64_t words, bool is_short)
{
    Case test;
    Placement placement;
    placement_draw(&placement, &state, size);
    case_draw(&test, &state, kind, size, words, true);
    test.placement = &placement;
    run_case(&test, NULL);
    check_crossings(&test, is_short);
}

static void test_hosts(void **argument)
{
    (void)argument;
    for (CollKind kind = COLL_BARRIER; kind < COLL_NEIGHBOURS; kind++) {
        bool has_blocks =
            (kind >= COLL_GATHER && kind <= COLL_ALLTOALL) || kind == COLL_REDUCE_SCATTER;
        for (int turn = 0; turn < 400; turn++)
            run_placed(kind, 3 + turn % 15, turn % 4 ? 12 : 100, true);
        for (int turn = 0; turn < 8; turn++)
            run_placed(kind, 40 + 5 * turn, 9, true);
        for (int turn = 0; turn < 16; turn++)
            run_placed(kind, 4 + turn % 8, has_blocks ? 2000 : 30000, false);
    }
}

/* Data of several segments, contiguous or not, needs no temporary of its own size. */
static void test_segments(void **argument)
{
    (void)argument;
    static const Placement pairs = {{1, 1, 2}, 2, {2, 1}, {0, 1, 2}, false};
    for (CollKind kind = COLL_REDUCE; kind < COLL_NEIGHBOURS; kind++)
        for (int turn = 0; turn < 2; turn++) {
            Case test;
            case_draw(&test, &state, kind, 3, 0, true);
            test.words = (SEGMENT / WORD + 5000) / (kind == COLL_REDUCE_SCATTER ? 2 : 1);
            test.placement = turn ? &pairs : NULL;
            run_case(&test, NULL);
            for (int rank = 0; rank < test.size; rank++)
                assert_true(scratch_written(&players[rank]) < SEGMENT + 100);
        }
}

int main(void)
{
    enum { OTHERS = 3 };
    struct CMUnitTest tests[COUNT_OF(entries) + OTHERS] = {cmocka_unit_test(test_choices),
                                                           cmocka_unit_test(test_hosts),
                                                           cmocka_unit_test(test_segments)};
    for (size_t index = 0; index < COUNT_OF(entries); index++)
        tests[index + OTHERS] = (struct CMUnitTest){.name = entries[index].name,
                                                    .test_func = test_algorithm,
                                                    .initial_state = &entries[index]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
