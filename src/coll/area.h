/* An area is shared memory in which the members of one team on one host meet, with no matching.
 *
 * Time passes in rounds, which all members count alike. In a round a member may post once: it
 * writes a cell of its own, which holds a short payload or names one of its slots, and others read
 * that in place. Each member shows how many rounds it has finished with, and a cell or a slot is
 * written again only after all have finished with it. So a member runs at most AREA_DEPTH rounds
 * ahead.
 *
 * A cache that reads a line which another has written tends to take it over, and writing is
 * cheapest there. So two members have a shuttle each besides: a slot that passes to whoever reads
 * it.
 */
#pragma once

#include <stdatomic.h>

#include "coll/schedule.h"
#include "core/account.h"
#include "layout/handover.h"
#include "memory/shared.h"

enum {
    AREA_DEPTH = 8,              /* cells and slots of each member */
    AREA_SLOTS = AREA_DEPTH + 1, /* the last is its shuttle */
    AREA_MOST_MEMBERS = 1024,
    AREA_MOST_LEVELS = 4,
    CELL_PAYLOAD = 56,
    PAIR_PAYLOAD = 8,
    PAIR_DEPTH = 2,
};

/* A stamp holds the round, a phase that may be advanced once, and in its low byte either
 * the length of a short post or STAMP_IN_SLOT and a slot's index or a shuttle's owner; the length
 * is then the payload.
 */
enum { STAMP_IN_SHUTTLE = 64, STAMP_IN_SLOT = 128, STAMP_PHASE = 256, STAMP_ROUND = 512 };

typedef struct {
    alignas(CACHE_LINE) char payload[CELL_PAYLOAD];
    _Atomic uint64_t stamp;
} Cell;

/* Two members that keep in step use these instead. One line that goes to and fro with both their
 * posts is quicker than a line for each direction. */
typedef struct {
    char payload[PAIR_PAYLOAD];
    _Atomic uint64_t stamp;
} PairCell;

typedef struct {
    Cell cells[AREA_DEPTH];
    alignas(CACHE_PAIR) _Atomic uint64_t finished;
    alignas(CACHE_PAIR) _Atomic uint64_t stuck_at; /* a hint, for the members on the same core */
} Seat;

typedef struct {
    atomic_int stalled; /* how many members wait for others to finish a round */
    atomic_int drowsy;  /* how many crowded members may sleep while they wait for posts */
    alignas(CACHE_PAIR) atomic_int tally; /* how many have come to a meeting that counts them */
    alignas(CACHE_PAIR) _Atomic uint64_t devices_from; /* a round, or 0; see area_is_on_devices */
    alignas(CACHE_PAIR) PairCell pair[PAIR_DEPTH][2];
    alignas(CACHE_PAIR) atomic_short cores[AREA_MOST_MEMBERS]; /* where each last waited; a hint */
    Seat seats[];
} AreaBoard;

/* The members whose operands this one folds in one level of the tree, in order. */
typedef struct {
    int count, own; /* `own` is the index of the operand that this member has itself */
    int first;      /* they are the ranks from this one on, unless listed */
    int *ranks;
} Level;

/* One member's view. */
typedef struct {
    Endpoint *endpoint;
    PeerMap members;
    uint64_t context; /* of its team's collectives */
    int rank, size;
    bool crowded, stalled;
    AreaBoard *board;
    char *slots;
    uint64_t slot_length;
    uint64_t round;                 /* the first that no collective has taken */
    uint64_t floor;                 /* all members are known to have finished the rounds before */
    uint64_t slot_ends[AREA_DEPTH]; /* the floor at which each own slot is free */
    int level_count;
    int most_operands; /* that any member reads in a level */
    Level levels[AREA_MOST_LEVELS];
    char **operands;       /* room for one from each member */
    char *partial, *spare; /* private room: for one operand, and for folding */
    int shuttles[2];       /* the owners of those that this member holds, the latest last */
    int shuttle_count;
    Handover handover;
    int shuttles_unused; /* so many it keeps for good; see base/checker.h */
    SharedName name;
} Area;

/* The first member passes a zeroed `name`, and the others what that became. Returns NULL if there
 * is no memory, or if this process has as many areas as it may. */
Area *area_open(Endpoint *endpoint, PeerMap members, int rank, SharedName *name);

/* Makes it usable, once all members have it. */
void area_furnish(Area *area, bool crowded);
void area_close(Area *area);

/* A post, as its writer or a reader sees it. */
typedef struct {
    char *bytes;
    uint64_t length; /* as the writer declared it */
    _Atomic uint64_t *stamp;
    uint64_t stamped;
} Post;

bool area_has_room(Area *area, uint64_t round);
void area_await_post(const Area *area, uint64_t round, int rank);
COLD void area_tell_awaited(const Area *area, int rank);

/* Notes that this member is stuck after so many `steps`, and tells whether the others on its core
 * have come as far. */
bool area_is_last_on_core(Area *area, uint64_t steps);

/* Long data in GPU memory goes better by message, but no member knows where the others' data is,
 * and asking would slow every collective. So one that has such data names a round from which all
 * long collectives go by message. It is so far ahead that nobody gets there without having seen
 * this member finish the present round, and that orders the relaxed accesses. */
static inline void area_call_for_devices(const Area *area)
{
    atomic_compare_exchange_strong_explicit(&area->board->devices_from, &(uint64_t){},
                                            area->round + AREA_DEPTH + 1, memory_order_relaxed,
                                            memory_order_relaxed);
}

static inline bool area_is_on_devices(const Area *area)
{
    return atomic_load_explicit(&area->board->devices_from, memory_order_relaxed) - 1 < area->round;
}

/* A hint, as the wakes are: a sleep is short, and follows another look. */
static inline void area_change_drowsy(const Area *area, int change)
{
    if (area->crowded)
        atomic_fetch_add_explicit(&area->board->drowsy, change, memory_order_relaxed);
}

static inline bool area_may_have_sleepers(const Area *area)
{
    return !area->crowded || atomic_load_explicit(&area->board->drowsy, memory_order_relaxed);
}

static inline void area_wake(const Area *area, int first, int end)
{
    for (int rank = first; rank < end; rank++)
        if (rank != area->rank)
            core_wake(area->endpoint, peer_map_at(&area->members, rank));
}

static inline char *area_slot(const Area *area, int rank, uint64_t index)
{
    return area->slots + ((uint64_t)rank * AREA_SLOTS + index) * area->slot_length;
}

/* Finds room to post `bytes` that stand for data of `length`, or returns false. A post is
 * `given` if its readers will take it, and the writer never looks at it again. */
static inline bool area_reserve(Area *area, uint64_t round, uint64_t bytes, uint64_t length,
                                bool given, Post *post)
{
    if (UNLIKELY(round - area->floor >= AREA_DEPTH || area->stalled) && !area_has_room(area, round))
        return false;
    bool is_short = bytes <= CELL_PAYLOAD && length <= CELL_PAYLOAD;
    if (area->size == 2 && round - area->floor < PAIR_DEPTH &&
        (bytes <= PAIR_PAYLOAD || !is_short)) {
        PairCell *cell = &area->board->pair[round % PAIR_DEPTH][area->rank];
        *post = (Post){cell->payload, length, &cell->stamp, round * STAMP_ROUND + length};
    } else {
        Cell *cell = &area->board->seats[area->rank].cells[round % AREA_DEPTH];
        *post = (Post){cell->payload, length, &cell->stamp, round * STAMP_ROUND + length};
    }
    if (!is_short && given && area->shuttle_count > area->shuttles_unused) {
        int owner = area->shuttles[--area->shuttle_count];
        post->bytes = area_slot(area, owner, AREA_DEPTH);
        post->stamped = round * STAMP_ROUND + STAMP_IN_SLOT + STAMP_IN_SHUTTLE + owner;
    } else if (!is_short) {
        /* The lowest free slot, so that few are ever touched unless members run far apart. */
        uint64_t index = 0;
        while (area->slot_ends[index] > area->floor)
            index++;
        area->slot_ends[index] = round + 1;
        post->bytes = area_slot(area, area->rank, index);
        post->stamped = round * STAMP_ROUND + STAMP_IN_SLOT + index;
    }
    return true;
}

static inline void area_publish(const Post *post)
{
    if (post->stamped & STAMP_IN_SLOT) {
        /* In both kinds of cell, this is the end of the payload. */
        memcpy((char *)post->stamp - sizeof post->length, &post->length, sizeof post->length);
    }
    /* Pairs with the acquire in area_peek: the payload is visible before the stamp is. */
    atomic_store_explicit(post->stamp, post->stamped, memory_order_release);
}

static inline bool post_has_arrived(Post *post, char *payload, _Atomic uint64_t *stamp,
                                    uint64_t least)
{
    /* Pairs with the releases in area_publish and area_advance_phase. */
    uint64_t stamped = atomic_load_explicit(stamp, memory_order_acquire);
    *post = (Post){payload, stamped % STAMP_IN_SLOT, stamp, stamped};
    return stamped >= least;
}

/* Finds what `rank` has posted in a round, if that has reached `phase`. */
static inline bool area_peek(const Area *area, uint64_t round, int phase, int rank, Post *post)
{
    uint64_t least = round * STAMP_ROUND + (uint64_t)phase * STAMP_PHASE;
    Cell *cell = &area->board->seats[rank].cells[round % AREA_DEPTH];
    PairCell *narrow = &area->board->pair[round % PAIR_DEPTH][rank & 1];
    if (!(area->size == 2 && post_has_arrived(post, narrow->payload, &narrow->stamp, least)) &&
        !post_has_arrived(post, cell->payload, &cell->stamp, least))
        return false;
    if (post->stamped & STAMP_IN_SLOT) {
        int index = (int)(post->stamped % STAMP_IN_SHUTTLE);
        post->bytes = post->stamped & STAMP_IN_SHUTTLE ? area_slot(area, index, AREA_DEPTH)
                                                       : area_slot(area, rank, index);
        memcpy(&post->length, (char *)post->stamp - sizeof post->length, sizeof post->length);
    }
    return true;
}

/* The same, once for each post. It must have been read before this member posts again. */
static inline bool area_take(Area *area, uint64_t round, int rank, Post *post)
{
    if (!area_peek(area, round, 0, rank, post))
        return false;
    if (post->stamped & STAMP_IN_SHUTTLE)
        area->shuttles[area->shuttle_count++] = (int)(post->stamped % STAMP_IN_SHUTTLE);
    return true;
}

static inline void area_advance_phase(const Area *area, uint64_t round, int rank)
{
    Post post;
    area_peek(area, round, 0, rank, &post);
    /* Pairs with the acquire in area_peek, for what this member has written into posts. */
    atomic_store_explicit(post.stamp, post.stamped + STAMP_PHASE, memory_order_release);
}

/* Says that this member will read nothing more of `round` or of those before. */
static inline void area_finish(Area *area, uint64_t round)
{
    /* Pairs with the acquire in area_has_room: the reads come before the next writes. */
    atomic_store_explicit(&area->board->seats[area->rank].finished, round + 1,
                          memory_order_release);
    /* Only a hint: a member that stalls at this very moment looks again before it sleeps. */
    if (UNLIKELY(atomic_load_explicit(&area->board->stalled, memory_order_relaxed)))
        area_wake(area, 0, area->size);
}
