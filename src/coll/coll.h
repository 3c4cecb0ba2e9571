/* Collective operations on Buffers, among the members of a team.
 *
 * Members call a team's collectives in the same order. Calls need the library's lock, and those
 * that block let go of it while they wait. Data is a stream of bytes: members may describe it with
 * different layouts, which are retained for as long as they are needed. Only lengths have to agree.
 */
#pragma once

#include "coll/kernel.h"
#include "core/core.h"
#include "core/peer_map.h"

typedef struct Team Team;

/* Both calls take constant time and wait for nobody. The team tags its messages with `context` + 1
 * to + 7. `remote` is the other side of an intercommunicator, or NULL. The maps' tables are
 * borrowed, and the team must outlive its plans. */
Team *team_create(Endpoint *endpoint, uint64_t context, PeerMap members, int rank,
                  const PeerMap *remote);

/* Spares a new team the search for its members' hosts, where `twin` has just the same members. */
void team_inherit(Team *team, const Team *twin);
void team_free(Team *team);

typedef enum {
    COLL_OK,
    COLL_TRUNCATED, /* more was sent to this member than it had room for */
    COLL_SHORT,     /* less came than it expected, in a message that has to be whole */
    COLL_NO_MEMORY,
} CollResult;

/* One buffer for each member or neighbour: `each` lists them, or else they are like `first` and
 * lie `stride` bytes apart. */
typedef struct {
    Buffer first;
    int64_t stride;
    const Buffer *each;
} Blocks;

static inline Blocks blocks_of_bytes(const void *bytes, uint64_t length_of_each)
{
    return (Blocks){buffer_of_bytes(bytes, length_of_each), (int64_t)length_of_each, NULL};
}

static inline Buffer blocks_at(const Blocks *blocks, int index)
{
    if (blocks->each)
        return blocks->each[index];
    Buffer block = blocks->first;
    block.base = (void *)((uintptr_t)block.base + (uintptr_t)(index * blocks->stride));
    return block;
}

static inline uint64_t blocks_longest(const Blocks *blocks, int count)
{
    uint64_t longest = blocks->each ? 0 : blocks->first.length;
    for (int index = 0; blocks->each && index < count; index++)
        longest = larger(longest, blocks->each[index].length);
    return longest;
}

/* For the library's own agreements, on arrays of int64_t. */
extern const Reducer coll_sum_int64, coll_min_int64, coll_max_int64;

/* Blocking collectives. Where `send` is the very place that its data would be received into, the
 * call works in place. */

void coll_barrier(Team *team);
CollResult coll_bcast(Team *team, Buffer buffer, int root);
CollResult coll_allreduce(Team *team, Buffer send, Buffer receive, const Reducer *reducer);
CollResult coll_allgather(Team *team, Buffer send, Blocks receive);
CollResult coll_alltoall(Team *team, Blocks send, Blocks receive);

/* Any collective, described as data. */

typedef enum {
    COLL_BARRIER,
    COLL_BCAST,     /* of receive.first */
    COLL_GATHER,    /* send.first to the root's blocks */
    COLL_SCATTER,   /* the root's blocks to receive.first */
    COLL_ALLGATHER, /* send.first to everyone's blocks */
    COLL_ALLTOALL,  /* blocks to blocks */
    COLL_REDUCE,    /* send.first to receive.first, as are the next three */
    COLL_ALLREDUCE,
    COLL_SCAN,
    COLL_EXSCAN,
    COLL_REDUCE_SCATTER, /* send.first, cut into `shares`, to receive.first */
    COLL_NEIGHBOURS,     /* blocks to blocks; a `send.stride` of 0 makes it an allgather */
} CollKind;

/* Between two sides, the root passes the first of these as `root`, and its fellows the second. */
enum { COLL_ROOT_HERE = -1, COLL_ROOT_BESIDE = -2 };

/* Ranks in the team; a negative one is skipped. On a `grid`, neighbours come in pairs, and what is
 * sent to one of a pair is received as from the other. */
typedef struct {
    int source_count, destination_count;
    const int *sources, *destinations;
    bool grid;
} Neighbours;

typedef struct {
    CollKind kind;
    int root;
    bool varying;  /* blocks may differ in length; every member says the same */
    bool in_place; /* of an alltoall: `send` is `receive` */
    Blocks send, receive;
    const Reducer *reducer;
    const uint64_t *shares; /* bytes for each member, or NULL if all get the same */
    const Neighbours *neighbours;
} Collective;

CollResult coll_run(Team *team, const Collective *collective);

/* A collective that runs in the background, any number of times. */
typedef struct Plan Plan;

/* Copies the reducer; of all that `collective` points to, only the data
 * has to stay. Members make their `persistent` plans in the same order, and may then start them in
 * any. Any other plan is started at once, and once. Returns NULL for lack of memory. */
Plan *plan_create(Team *team, const Collective *collective, bool persistent);

/* Returns true if the collective has ended already. If not, `on_end` is called when it does, as a
 * callback of the core, and may free the plan. */
bool plan_start(Plan *plan, void (*on_end)(void *context), void *context);
CollResult plan_result(const Plan *plan);
void plan_tell_awaited(const Plan *plan);      /* of one that has not ended; see core/account.h */
const Reducer *plan_reducer(const Plan *plan); /* its copy, or NULL */
void plan_free(Plan *plan);
