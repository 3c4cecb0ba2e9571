/* The algorithms. Each adds one member's steps to a schedule, and is right for any team and any
 * collective of its kind, unless it says otherwise. For one placement of the members,
 * those that the library chooses give the same results bit for bit.
 */
#pragma once

#include "coll/schedule.h"

typedef void Algorithm(Schedule *schedule, const Collective *collective);

/* Adds the steps of the algorithm that suits. The choice rests on what all members agree on. */
Algorithm schedule_collective;

/* The same for a collective among `size` members only, in which this one has `index`. Returns the
 * first of the new steps, whose peers the caller has to turn from such indices into ranks. */
size_t schedule_within(Schedule *schedule, const Collective *collective, int index, int size);

/* Longer reductions go a segment at a time, which bounds their scratch memory. */
enum { SEGMENT = 4 << 20 };

/* Up to this length, a collective on GPU memory is best done by the host, on a copy. */
enum { DEVICE_LENGTH = 16 << 10 };

static inline uint64_t piece_for(const Shape *shape, uint64_t on_hosts)
{
    return shape->on_devices ? 16 * SEGMENT : on_hosts;
}

/* Adds those of a given one, and sees to a reduction's segments and to their packing. */
void schedule_algorithm(Schedule *schedule, const Collective *collective, Algorithm *algorithm);

/* rooted.c */
Algorithm bcast_tree;
Algorithm bcast_scattered; /* the others each get a share, and gather the rest from each other */
Algorithm bcast_halving;   /* the same, in a logarithmic number of hops */
Algorithm gather_direct, scatter_direct;
Algorithm gather_tree, scatter_tree; /* not for varying blocks */

/* exchange.c */
Algorithm barrier_dissemination, barrier_central;
Algorithm allgather_direct, allgather_ring, allgather_bruck;
Algorithm allgather_central; /* not for varying blocks */
Algorithm alltoall_direct;
Algorithm alltoall_bruck; /* not for varying blocks */
Algorithm neighbours_direct;

/* reduce.c */
Algorithm reduce_tree, reduce_direct, reduce_sliced;
Algorithm allreduce_doubling, allreduce_halving, allreduce_central, allreduce_sliced;
Algorithm reduce_scatter_sliced, reduce_scatter_central;
Algorithm scan_doubling; /* exclusive too */

/* tiers_move.c and tiers_reduce.c: only for a shape with hosts */
Algorithm barrier_tiered, bcast_tiered, allgather_tiered;
Algorithm gather_tiered, scatter_tiered, alltoall_tiered; /* not for varying blocks */
Algorithm reduce_tiered, allreduce_tiered, reduce_scatter_tiered, scan_tiered;

/* sides.c: any collective of a team with two sides */
Algorithm between_sides;

/* Steps for the algorithms that are made of others. */

static inline void schedule_bcast(Schedule *schedule, Buffer buffer, int root)
{
    schedule_collective(schedule,
                        &(Collective){.kind = COLL_BCAST, .root = root, .receive.first = buffer});
}

/* Reduces all that `collective` sends into `result` on rank 0. */
void schedule_reduce_to_first(Schedule *schedule, const Collective *collective, Buffer result);

/* `whole`, cut into the shares of a reduce-scatter. */
Blocks schedule_given_shares(Schedule *schedule, const Collective *collective, Buffer whole);

/* Hands each member its share of a reduce-scatter from `whole` on rank 0. */
void schedule_scatter_shares(Schedule *schedule, const Collective *collective, Buffer whole);

/* The length of a block, where blocks do not vary. A member may know only one side of it. */
static inline uint64_t block_length(const Collective *collective, int rank)
{
    bool by_send;
    switch (collective->kind) {
    case COLL_GATHER:
        by_send = rank != collective->root;
        break;
    case COLL_SCATTER:
        by_send = rank == collective->root;
        break;
    default:
        by_send = collective->kind == COLL_REDUCE || collective->kind == COLL_EXSCAN;
    }
    return (by_send ? collective->send : collective->receive).first.length;
}

/* Programs do get away with blocks that are shorter than their places, so that is let pass. */
static inline CollResult judge_length(const Collective *collective, uint64_t sent,
                                      uint64_t expected)
{
    if (sent > expected)
        return COLL_TRUNCATED;
    bool must_fill = collective->kind == COLL_BCAST || collective->reducer;
    return sent < expected && must_fill ? COLL_SHORT : COLL_OK;
}

/* The rank `distance` places on in a ring, where the distance is within one turn either way. */
static inline int ring_rank(const Shape *shape, int rank, int distance)
{
    int64_t place = (int64_t)rank + distance;
    return (int)(place < 0              ? place + shape->size
                 : place >= shape->size ? place - shape->size
                                        : place);
}
