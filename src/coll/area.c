/* Makes and ends areas. The first member creates the memory, which then belongs to nobody.
 */
#include "coll/area.h"

#include <sched.h>
#include <stdlib.h>

#include "base/checker.h"
#include "base/fatal.h"
#include "coll/fold.h"

enum {
    MOST_AREAS = 16,
    /* Long pieces copy faster. A few members can afford them, and many need room for their parts.
     */
    SLOTS_OF_FEW = 1 << 20,
    SLOT_FOR_EACH_OF_MANY = 512,
    MOST_SLOT = 128 << 10,
    SLOT_ALIGNMENT = 4096,
    /* Leaves that fold in one level. Each level is a wait, which on crowded cores is a turn. */
    RADIX = 8,
    CROWDED_RADIX = 256,
};

static_assert(RADIX * RADIX * RADIX * RADIX >= AREA_MOST_MEMBERS, "AREA_MOST_LEVELS are enough");

static int open_areas;

Area *area_open(Endpoint *endpoint, PeerMap members, int rank, SharedName *name)
{
    if (open_areas == MOST_AREAS || members.size > AREA_MOST_MEMBERS)
        return NULL;
    uint64_t size = members.size;
    uint64_t slot = larger(SLOTS_OF_FEW / size, size * SLOT_FOR_EACH_OF_MANY);
    slot = smaller(ROUND_UP(slot, SLOT_ALIGNMENT), MOST_SLOT);
    uint64_t head = ROUND_UP(sizeof(AreaBoard) + size * sizeof(Seat), SLOT_ALIGNMENT);
    char *memory = rank ? shared_attach(name)
                        : shared_create_apart("dunlin-area", head + size * AREA_SLOTS * slot, name);
    if (!memory)
        return NULL;
    Area *area = allocate(sizeof *area);
    /* Stamps start out as zero, so rounds start at one. */
    *area = (Area){.endpoint = endpoint,
                   .members = members,
                   .rank = rank,
                   .size = members.size,
                   .board = (AreaBoard *)memory,
                   .slots = memory + head,
                   .slot_length = slot,
                   .shuttles = {rank},
                   .shuttle_count = size == 2,
                   .shuttles_unused = checker_tracks_bytes() ? 2 : 0,
                   .round = 1,
                   .floor = 1,
                   .name = *name};
    open_areas++;
    return area;
}

/* The first level folds the members of `radix` adjacent leaves. Each later one folds as many such
 * results, and takes each from another member, so that no line has more than 2 * radix readers. */
static Level make_level(const Area *area, int span, int radix)
{
    int size = area->size, leaf = fold_leaf_of(size, area->rank);
    int leaves = (int)smaller(radix, fold_leaves(size) / span);
    int own = leaf / span % leaves, first_leaf = leaf - own * span;
    int first = fold_first(size, first_leaf);
    if (span == 1)
        return (Level){fold_first(size, first_leaf + leaves) - first, area->rank - first, first,
                       NULL};
    Level level = {.count = leaves, .own = own, .ranks = allocate(leaves * sizeof *level.ranks)};
    for (int index = 0; index < leaves; index++)
        level.ranks[index] = fold_first(size, first_leaf + index * span);
    return level;
}

void area_furnish(Area *area, bool crowded)
{
    if (!area->rank)
        shared_withdraw(&area->name);
    area->crowded = crowded;
    int radix = crowded ? CROWDED_RADIX : RADIX, leaves = fold_leaves(area->size);
    for (int span = 1; span < leaves; span *= radix)
        area->levels[area->level_count++] = make_level(area, span, radix);
    area->most_operands = (int)smaller(area->size - 1, 2 * radix);
    area->operands = allocate(area->size * sizeof *area->operands);
    /* A partial result, and two operands for each storey of the tree. */
    area->partial = allocate((2 * __builtin_ctz((unsigned)leaves) + 3) * area->slot_length);
    area->spare = area->partial + area->slot_length;
}

void area_close(Area *area)
{
    bool furnished = area->operands;
    if (!area->rank && !furnished)
        shared_withdraw(&area->name);
    shared_detach(area->board, &area->name);
    for (int level = 0; level < area->level_count; level++)
        free(area->levels[level].ranks);
    free(area->operands);
    free(area->partial);
    free(area);
    open_areas--;
}

/* Looks how far the others are. While they are too far behind, they know to wake this member. */
NOINLINE bool area_has_room(Area *area, uint64_t round)
{
    uint64_t floor = round;
    for (int rank = 0; rank < area->size && floor > area->floor; rank++) {
        /* Pairs with the release in area_finish. */
        floor = smaller(
            floor, atomic_load_explicit(&area->board->seats[rank].finished, memory_order_acquire));
    }
    area->floor = larger(area->floor, floor);
    bool stalled = round - area->floor >= AREA_DEPTH;
    if (stalled != area->stalled) {
        /* Read as a hint in area_finish. */
        atomic_fetch_add_explicit(&area->board->stalled, stalled ? 1 : -1, memory_order_relaxed);
        area->stalled = stalled;
    }
    return !stalled;
}

void area_tell_awaited(const Area *area, int rank)
{
    core_awaits_thing(area->endpoint, NULL, area->context);
    core_awaits_peer(area->endpoint, peer_map_at(&area->members, rank));
}

NOINLINE void area_await_post(const Area *area, uint64_t round, int rank)
{
    Post post;
    CORE_WAIT_FOR(area->endpoint, area_peek(area, round, 0, rank, &post),
                  area_tell_awaited(area, rank));
}

bool area_is_last_on_core(Area *area, uint64_t steps)
{
    /* All relaxed: a wrong answer costs only time. */
    AreaBoard *board = area->board;
    short core = (short)sched_getcpu();
    if (atomic_load_explicit(&board->cores[area->rank], memory_order_relaxed) != core)
        atomic_store_explicit(&board->cores[area->rank], core, memory_order_relaxed);
    atomic_store_explicit(&board->seats[area->rank].stuck_at, steps, memory_order_relaxed);
    for (int rank = 0; rank < area->size; rank++)
        if (atomic_load_explicit(&board->cores[rank], memory_order_relaxed) == core &&
            atomic_load_explicit(&board->seats[rank].stuck_at, memory_order_relaxed) < steps)
            return false;
    return true;
}
