/* Picks an algorithm, by the shape of the team and by lengths that every member knows.
 *
 * Short data takes the fewest hops and long data moves the fewest bytes. On crowded cores a hop
 * costs a turn of the scheduler, so short data goes through one member, in two. Across
 * hosts, data crosses the network once for each host, unless it is too long for that to matter.
 */
#include "coll/algorithms.h"

enum {
    FEW_MEMBERS = 4,         /* so few may as well all talk to each other */
    MANY_MEMBERS = 16,       /* beyond this, combining short blocks on the way pays */
    SHORT_BLOCK = 256,       /* costs less to pass on than to send in a message of its own */
    SHORT_VECTOR = 16 << 10, /* costs less to move whole than to split in an extra hop */
    LONG_SHARE = 4 << 10,    /* is worth a message to each member */
    LONG_BLOCK = 64 << 10,
    RELAYED_BLOCK =
        1 << 10, /* of an alltoall; costs less to pass on twice than a network message */
};

static uint64_t total_length(const Blocks *blocks, int count)
{
    if (!blocks->each)
        return count * blocks->first.length;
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

static Algorithm *choose_bcast(const Shape *shape, uint64_t length)
{
    if (shape->crowded || shape->size <= FEW_MEMBERS || length <= SHORT_VECTOR)
        return bcast_tree;
    if (shape->size > MANY_MEMBERS)
        return length / shape->size < LONG_BLOCK ? bcast_halving : bcast_scattered;
    return length > LONG_BLOCK ? bcast_scattered : bcast_tree;
}

/* NULL where the hosts had better be ignored. For a reduction, that must not depend on its length.
 */
static Algorithm *choose_tiered(const Shape *shape, const Collective *collective, uint64_t length)
{
    const Hosts *hosts = shape->hosts;
    bool is_scan = collective->kind == COLL_SCAN || collective->kind == COLL_EXSCAN;
    if (collective->reducer && !hosts_follow_ranks(hosts) &&
        (is_scan || !collective->reducer->commutative))
        return NULL;
    bool combine = !collective->varying && length < LONG_SHARE;
    switch (collective->kind) {
    case COLL_BARRIER:
        return barrier_tiered;
    case COLL_BCAST:
        return bcast_tiered;
    case COLL_GATHER:
        return combine ? gather_tiered : gather_direct;
    case COLL_SCATTER:
        return combine ? scatter_tiered : scatter_direct;
    case COLL_ALLGATHER:
        return total_length(&collective->receive, shape->size) / shape->size < LONG_SHARE
                   ? allgather_tiered
                   : allgather_ring;
    case COLL_ALLTOALL:
        if (collective->varying || length > RELAYED_BLOCK)
            return alltoall_direct;
        /* All that two hosts have for each other may itself be worth combining further. */
        return hosts->count > MANY_MEMBERS * hosts->most &&
                       length * hosts->most * hosts->most <= SHORT_BLOCK
                   ? alltoall_bruck
                   : alltoall_tiered;
    case COLL_REDUCE:
        return reduce_tiered;
    case COLL_ALLREDUCE:
        return allreduce_tiered;
    case COLL_REDUCE_SCATTER:
        return reduce_scatter_tiered;
    default:
        return is_scan ? scan_tiered : NULL;
    }
}

static Algorithm *choose(const Shape *shape, const Collective *collective)
{
    uint64_t length = block_length(collective, shape->rank);
    Algorithm *tiered = shape->hosts ? choose_tiered(shape, collective, length) : NULL;
    if (tiered)
        return tiered;
    bool many = shape->size > MANY_MEMBERS;
    bool combine = many && !shape->crowded && !collective->varying && length <= SHORT_BLOCK;
    switch (collective->kind) {
    case COLL_BARRIER:
        return shape->crowded && shape->size > 2 ? barrier_central : barrier_dissemination;
    case COLL_BCAST:
        return choose_bcast(shape, length);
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

size_t schedule_within(Schedule *schedule, const Collective *collective, int index, int size)
{
    Shape whole = schedule->shape;
    size_t first = schedule->count;
    schedule->shape = (Shape){.rank = index, .size = size, .crowded = whole.crowded};
    schedule_collective(schedule, collective);
    schedule->shape = whole;
    return first;
}

static bool gets_result(const Schedule *schedule, const Collective *collective)
{
    if (collective->kind == COLL_REDUCE)
        return schedule->shape.rank == collective->root;
    return collective->kind != COLL_EXSCAN || schedule->shape.rank > 0;
}

static void reduce_packed(Schedule *schedule, const Collective *collective, Algorithm *algorithm)
{
    Buffer send = collective->send.first, receive = collective->receive.first;
    /* Between sides, data is reduced and broadcast by algorithms that come here themselves. */
    if ((!send.layout && !receive.layout) || algorithm == between_sides) {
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

NOINLINE static void reduce_in_segments(Schedule *schedule, const Collective *collective,
                                        Algorithm *algorithm, uint64_t length)
{
    uint64_t segment = ROUND_UP(piece_for(&schedule->shape, SEGMENT), collective->reducer->unit);
    ScratchMark mark = schedule_mark(schedule);
    Collective part = *collective;
    for (uint64_t offset = 0; offset < length; offset += segment) {
        part.send.first = schedule_part(schedule, collective->send.first, offset, segment);
        part.receive.first = schedule_part(schedule, collective->receive.first, offset, segment);
        reduce_packed(schedule, &part, algorithm);
        schedule_recycle(schedule, mark);
    }
}

void schedule_algorithm(Schedule *schedule, const Collective *collective, Algorithm *algorithm)
{
    uint64_t length = larger(collective->send.first.length, collective->receive.first.length);
    /* A reduce-scatter goes by pieces of every share, which its algorithms see to. */
    if (!collective->reducer || collective->kind == COLL_REDUCE_SCATTER)
        algorithm(schedule, collective);
    else if (length > SEGMENT)
        reduce_in_segments(schedule, collective, algorithm, length);
    else
        reduce_packed(schedule, collective, algorithm);
}
