/* The area in which collectives meet: posts, and the reuse of their cells and slots. */
#include "models/checker/world.h"

#include "core/core.h"

#define core_wake(endpoint, peer) (void)0

#include "coll/area.c" /* NOLINT(bugprone-suspicious-include) */

enum { MEMBERS = 2, LONG = 64, ROUNDS = 4 };

static alignas(CACHE_PAIR) char board_bytes[sizeof(AreaBoard) + MEMBERS * sizeof(Seat)];
static alignas(CACHE_PAIR) char slot_bytes[MEMBERS * AREA_SLOTS * LONG];
static Area areas[MEMBERS];
static uint64_t length;

static void prepare_short(void)
{
    memset(board_bytes, 0, sizeof board_bytes);
    length = sizeof(uint64_t);
    for (int rank = 0; rank < MEMBERS; rank++) {
        areas[rank] = (Area){.rank = rank,
                             .size = MEMBERS,
                             .board = (AreaBoard *)board_bytes,
                             .slots = slot_bytes,
                             .slot_length = LONG,
                             .round = 1,
                             .floor = 1,
                             .shuttles = {rank},
                             .shuttle_count = 1};
        atomic_init(&areas[rank].board->seats[rank].finished, 1);
    }
}

static void prepare_long(void)
{
    prepare_short();
    length = LONG;
}

static void post(Area *area, uint64_t round)
{
    Post post;
    WAIT_UNTIL(area_reserve(area, round, length, length, true, &post));
    *(uint64_t *)post.bytes = round * MEMBERS + (uint64_t)area->rank;
    area_publish(&post);
}

static void take(Area *area, uint64_t round)
{
    Post post;
    WAIT_UNTIL(area_take(area, round, !area->rank, &post));
    CHECK_MODEL(post.length == length && *(uint64_t *)post.bytes == round * MEMBERS + !area->rank);
}

/* Whoever has seen the other's post knows that the other has finished the rounds before. */
static void exchange(void)
{
    Area *area = &areas[model_thread() - 1];
    for (uint64_t round = 1; round <= ROUNDS; round++) {
        post(area, round);
        take(area, round);
        area->floor = round;
        area_finish(area, round);
    }
}

/* The root runs ahead until it has no room. */
static void broadcast(void)
{
    Area *area = &areas[model_thread() - 1];
    for (uint64_t round = 1; round <= AREA_DEPTH + 2; round++) {
        (area->rank ? take : post)(area, round);
        area_finish(area, round);
    }
}

const Model models[] = {
    {"meeting in one line",
     prepare_short,
     {exchange, exchange},
     NULL,
     {3, UNBOUNDED},
     {{ITS_RELEASE, "area_publish"}, {ITS_ACQUIRE, "post_has_arrived"}}},
    {"meeting with shuttles",
     prepare_long,
     {exchange, exchange},
     NULL,
     {3, UNBOUNDED},
     {{ITS_RELEASE, "area_publish"}, {ITS_ACQUIRE, "post_has_arrived"}}},
    {"broadcast, short",
     prepare_short,
     {broadcast, broadcast},
     NULL,
     {2, 4},
     {{ITS_RELEASE, "area_finish"}, {ITS_ACQUIRE, "area_has_room"}}},
    {"broadcast, long",
     prepare_long,
     {broadcast, broadcast},
     NULL,
     {2, 4},
     {{ITS_RELEASE, "area_finish"}, {ITS_ACQUIRE, "area_has_room"}}},
    {},
};
