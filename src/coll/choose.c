/* Picks an algorithm, by the shape of the team and by lengths that every member knows.
 *
 * Short data takes the fewest hops and long data moves the fewest bytes. On crowded cores a hop
 * costs a turn of the scheduler, so short data goes through one member, in two.
 */
#include "coll/algorithms.h"

enum {
    FEW_MEMBERS = 4,         /* so few may as well all talk to each other */
    MANY_MEMBERS = 16,       /* beyond this, combining short blocks on the way pays */
    SHORT_BLOCK = 256,       /* costs less to pass on than to send in a message of its own */
    SHORT_VECTOR = 16 << 10, /* costs less to move whole than to split in an extra hop */
    LONG_SHARE = 4 << 10,    /* is worth a message to each member */
    LONG_BLOCK = 64 << 10,
};

static uint64_t total_length(const Blocks *blocks, int count)
{
    uint64_t length = 0;
    for (int index = 0; index < count; index++)
        length += blocks_at(blocks, index).length;
    return length;
}

static Algorithm *choose_allgather(const Shape *shape, const Collective *collective)
{
    if (shape->size <= FEW_MEMBERS)
        return allgather_direct;
    uint64_t average = total_length(&collective->receive, shape->size) / shape->size;
    if (shape->crowded)
        return average > SHORT_BLOCK || collective->varying ? allgather_direct : allgather_central;
    if (average < LONG_SHARE)
        return allgather_bruck;
    return average < LONG_BLOCK && shape->size <= MANY_MEMBERS ? allgather_direct : allgather_ring;
}

static bool is_worth_slicing(const Shape *shape, const Collective *collective)
{
    uint64_t length = collective->send.first.length;
    return shape->size > 1 && length > SHORT_VECTOR &&
           length / shape->size >= larger(LONG_SHARE, collective->reducer->unit);
}

static Algorithm *choose_reduce(const Shape *shape, const Collective *collective)
{
    if (is_worth_slicing(shape, collective))
        return reduce_sliced;
    bool flat = shape->crowded || shape->size <= FEW_MEMBERS;
    return flat && collective->send.first.length <= SHORT_VECTOR ? reduce_direct : reduce_tree;
}

static Algorithm *choose_allreduce(const Shape *shape, const Collective *collective)
{
    if (is_worth_slicing(shape, collective))
        return allreduce_sliced;
    if (shape->crowded && shape->size > 2)
        return allreduce_central;
    return collective->send.first.length > SHORT_VECTOR ? allreduce_halving : allreduce_doubling;
}

static Algorithm *choose(const Shape *shape, const Collective *collective)
{
    uint64_t length = block_length(collective, shape->rank);
    bool many = shape->size > MANY_MEMBERS;
    bool combine = many && !shape->crowded && !collective->varying && length <= SHORT_BLOCK;
    switch (collective->kind) {
    case COLL_BARRIER:
        return shape->crowded && shape->size > 2 ? barrier_central : barrier_dissemination;
    case COLL_BCAST:
        if (shape->crowded || shape->size <= FEW_MEMBERS)
            return bcast_tree;
        return length > LONG_BLOCK && length / shape->size >= SHORT_BLOCK ? bcast_scattered
                                                                          : bcast_tree;
    case COLL_GATHER:
        return combine ? gather_tree : gather_direct;
    case COLL_SCATTER:
        return combine ? scatter_tree : scatter_direct;
    case COLL_ALLGATHER:
        return choose_allgather(shape, collective);
    case COLL_ALLTOALL:
        return combine ? alltoall_bruck : alltoall_direct;
    case COLL_REDUCE:
        return choose_reduce(shape, collective);
    case COLL_ALLREDUCE:
        return choose_allreduce(shape, collective);
    case COLL_REDUCE_SCATTER:
        return many && collective->send.first.length / shape->size <= SHORT_BLOCK
                   ? reduce_scatter_central
                   : reduce_scatter_sliced;
    case COLL_SCAN:
    case COLL_EXSCAN:
        return scan_doubling;
    default:
        return neighbours_direct;
    }
}

void schedule_collective(Schedule *schedule, const Collective *collective)
{
    schedule_algorithm(schedule, collective, choose(&schedule->shape, collective));
}

void schedule_among(Schedule *schedule, const Collective *collective, PeerMap ranks, int index)
{
    Shape whole = schedule->shape;
    size_t first = schedule->count;
    schedule->shape = (Shape){.rank = index, .size = ranks.size, .crowded = whole.crowded};
    schedule_collective(schedule, collective);
    schedule->shape = whole;
    for (size_t step = first; step < schedule->count; step++)
        schedule->steps[step].peer = peer_map_at(&ranks, schedule->steps[step].peer);
}

static bool gets_result(const Schedule *schedule, const Collective *collective)
{
    if (collective->kind == COLL_REDUCE)
        return schedule->shape.rank == collective->root;
    return collective->kind != COLL_EXSCAN || schedule->shape.rank > 0;
}

void schedule_algorithm(Schedule *schedule, const Collective *collective, Algorithm *algorithm)
{
    Buffer send = collective->send.first, receive = collective->receive.first;
    if (!collective->reducer || (!send.layout && !receive.layout)) {
        algorithm(schedule, collective);
        return;
    }
    Collective packed = *collective;
    packed.send.first = schedule_scratch(schedule, send.length);
    packed.receive.first = buffer_part(packed.send.first, 0, receive.length);
    schedule_copy(schedule, packed.send.first, send);
    algorithm(schedule, &packed);
    if (gets_result(schedule, collective))
        schedule_copy(schedule, receive, packed.receive.first);
}
