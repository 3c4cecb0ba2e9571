/* Algorithms in which all members both send and receive, and nothing is reduced. */
#include "coll/algorithms.h"

enum {
    PARTNERS_AT_ONCE = 32,      /* in an alltoall, so that no member is flooded */
    IN_PLACE_SCRATCH = 1 << 20, /* fewer are taken once their blocks fill this */
};

static const Buffer nothing;

void barrier_dissemination(Schedule *schedule, const Collective *collective)
{
    (void)collective;
    const Shape *shape = &schedule->shape;
    for (int64_t distance = 1; distance < shape->size; distance *= 2)
        schedule_swap(schedule, ring_rank(shape, shape->rank, (int)distance), nothing,
                      ring_rank(shape, shape->rank, (int)-distance), nothing);
}

void barrier_central(Schedule *schedule, const Collective *collective)
{
    (void)collective;
    gather_direct(schedule, &(Collective){.kind = COLL_GATHER});
    schedule_bcast(schedule, nothing, 0);
}

void allgather_direct(Schedule *schedule, const Collective *collective)
{
    const Shape *shape = &schedule->shape;
    for (int distance = 1; distance < shape->size; distance++) {
        int source = ring_rank(shape, shape->rank, -distance);
        schedule_send(schedule, ring_rank(shape, shape->rank, distance), collective->send.first);
        schedule_receive(schedule, source, blocks_at(&collective->receive, source));
    }
    schedule_copy(schedule, blocks_at(&collective->receive, shape->rank), collective->send.first);
    schedule_wait(schedule);
}

/* The positions of the members that share a host with the one at `position`. */
typedef struct {
    int first, end;
} Span;

static Span host_span(const Hosts *hosts, int position)
{
    if (!hosts)
        return (Span){position, position + 1};
    int host = hosts_find(hosts, position);
    return (Span){hosts->starts[host], hosts->starts[host + 1]};
}

/* Whether the ring would bring the block from `origin` back to its own host at `position`. */
static bool comes_home(Span host, int position, int origin)
{
    return position == host.first && origin >= host.first && origin < host.end;
}

/* The ring goes through the members host by host, so every block enters each other host once. What
 * would come home over the network is handed to the host's first member by its owner instead. */
void allgather_ring(Schedule *schedule, const Collective *collective)
{
    const Shape *shape = &schedule->shape;
    const Hosts *hosts = shape->hosts;
    int position = hosts_position_of(hosts, shape->rank);
    int before = ring_rank(shape, position, -1), after = ring_rank(shape, position, 1);
    Span here = host_span(hosts, position), next = host_span(hosts, after);
    Buffer own = blocks_at(&collective->receive, shape->rank), latest = own;
    schedule_fill(schedule, own, collective->send.first);
    for (int distance = 1; distance < shape->size; distance++) {
        int origin = ring_rank(shape, position, -distance);
        if (!comes_home(next, after, ring_rank(shape, origin, 1)))
            schedule_send(schedule, hosts_rank_at(hosts, after), latest);
        if (ring_rank(shape, position, distance) == here.first)
            schedule_send(schedule, hosts_rank_at(hosts, here.first), own);
        latest = blocks_at(&collective->receive, hosts_rank_at(hosts, origin));
        int source = comes_home(here, position, origin) ? origin : before;
        schedule_receive(schedule, hosts_rank_at(hosts, source), latest);
        schedule_wait(schedule);
    }
}

/* The length of `count` blocks, from that of rank `first` on round the ring. */
static uint64_t length_of_blocks(const Shape *shape, const Blocks *blocks, int first, int count)
{
    if (!blocks->each)
        return count * blocks->first.length;
    uint64_t length = 0;
    for (int next = 0; next < count; next++)
        length += blocks->each[ring_rank(shape, first, next)].length;
    return length;
}

static void unpack_blocks(Schedule *schedule, const Blocks *blocks, int first, Buffer packed)
{
    uint64_t offset = 0;
    for (int next = 0; next < schedule->shape.size; next++) {
        Buffer block = blocks_at(blocks, ring_rank(&schedule->shape, first, next));
        schedule_copy(schedule, block, buffer_part(packed, offset, block.length));
        offset += block.length;
    }
}

/* A member holds the blocks from its own on round the ring, twice as many after each round. */
void allgather_bruck(Schedule *schedule, const Collective *collective)
{
    const Shape *shape = &schedule->shape;
    const Blocks *blocks = &collective->receive;
    Buffer held = schedule_scratch(schedule, length_of_blocks(shape, blocks, 0, shape->size));
    uint64_t filled = blocks_at(blocks, shape->rank).length;
    schedule->relays = true;
    schedule_fill(schedule, buffer_part(held, 0, filled), collective->send.first);
    for (int have = 1, count; have < shape->size; have += count) {
        count = (int)smaller(have, shape->size - have);
        int source = ring_rank(shape, shape->rank, have);
        Buffer out = buffer_part(held, 0, length_of_blocks(shape, blocks, shape->rank, count));
        Buffer in = buffer_part(held, filled, length_of_blocks(shape, blocks, source, count));
        schedule_swap(schedule, ring_rank(shape, shape->rank, -have), out, source, in);
        filled += in.length;
    }
    unpack_blocks(schedule, blocks, shape->rank, held);
}

void allgather_central(Schedule *schedule, const Collective *collective)
{
    uint64_t length = collective->receive.first.length;
    Buffer all = schedule_scratch(schedule, schedule->shape.size * length);
    Blocks places = blocks_of_bytes(all.base, length);
    Buffer own = blocks_at(&places, schedule->shape.rank);
    schedule->relays = true;
    schedule_fill(schedule, own, collective->send.first);
    gather_direct(schedule, &(Collective){.send.first = own, .receive = places});
    schedule_bcast(schedule, all, 0);
    unpack_blocks(schedule, &collective->receive, 0, all);
}

/* Room for the blocks that an alltoall in place is about to overwrite. */
static Buffer room_to_swap(Schedule *schedule, const Blocks *blocks)
{
    uint64_t longest = 0;
    for (int rank = 0; rank < schedule->shape.size; rank++)
        if (rank != schedule->shape.rank)
            longest = larger(longest, blocks_at(blocks, rank).length);
    uint64_t all = length_of_blocks(&schedule->shape, blocks, 0, schedule->shape.size);
    return schedule_scratch(schedule, larger(longest, smaller(all, IN_PLACE_SCRATCH)));
}

/* In each turn, members whose ranks add up to it swap. Both come to a turn with all their earlier
 * ones started, so each may wait whenever it likes. Empty varying blocks take no message. */
void alltoall_direct(Schedule *schedule, const Collective *collective)
{
    const Shape *shape = &schedule->shape;
    Buffer room = collective->in_place ? room_to_swap(schedule, &collective->receive) : nothing;
    uint64_t used = 0;
    for (int turn = 0; turn < shape->size; turn++) {
        int partner = ring_rank(shape, turn, -shape->rank);
        if (partner == shape->rank)
            continue;
        Buffer out = blocks_at(&collective->send, partner);
        Buffer in = blocks_at(&collective->receive, partner);
        bool flooding = schedule->started >= 2 * PARTNERS_AT_ONCE && !shape->crowded;
        if (flooding || (collective->in_place && used + out.length > room.length)) {
            schedule_wait(schedule);
            used = 0;
        }
        if (collective->in_place) {
            out = buffer_part(room, used, in.length);
            schedule_copy(schedule, out, in);
            used += in.length;
        }
        if (out.length || !collective->varying)
            schedule_send(schedule, partner, out);
        if (in.length || !collective->varying)
            schedule_receive(schedule, partner, in);
    }
    schedule_copy(schedule, blocks_at(&collective->receive, shape->rank),
                  blocks_at(&collective->send, shape->rank));
    schedule_wait(schedule);
}

/* Copies between `packed` and those blocks of `held` whose index has `bit`; returns their length.
 */
static uint64_t sift(Schedule *schedule, Buffer held, uint64_t bit, Buffer packed, bool packing)
{
    uint64_t run = bit * (held.length / schedule->shape.size), length = 0;
    for (uint64_t offset = run; offset < held.length; offset += 2 * run) {
        Buffer spread = buffer_part(held, offset, run);
        Buffer dense = buffer_part(packed, length, spread.length);
        schedule_copy(schedule, packing ? dense : spread, packing ? spread : dense);
        length += spread.length;
    }
    return length;
}

/* A block is held at the index of how far it has to go, and hops once for each bit of that. */
void alltoall_bruck(Schedule *schedule, const Collective *collective)
{
    const Shape *shape = &schedule->shape;
    uint64_t length = collective->receive.first.length;
    Buffer held = schedule_scratch(schedule, shape->size * length);
    Buffer out = schedule_scratch(schedule, shape->size / 2 * length);
    Buffer in = schedule_scratch(schedule, out.length);
    schedule->relays = true;
    for (int distance = 0; distance < shape->size; distance++)
        schedule_fill(schedule, buffer_part(held, distance * length, length),
                      blocks_at(&collective->send, ring_rank(shape, shape->rank, distance)));
    for (int64_t bit = 1; bit < shape->size; bit *= 2) {
        uint64_t moving = sift(schedule, held, bit, out, true);
        schedule_swap(schedule, ring_rank(shape, shape->rank, (int)bit),
                      buffer_part(out, 0, moving), ring_rank(shape, shape->rank, (int)-bit),
                      buffer_part(in, 0, moving));
        sift(schedule, held, bit, in, false);
    }
    for (int distance = 0; distance < shape->size; distance++)
        schedule_copy(schedule,
                      blocks_at(&collective->receive, ring_rank(shape, shape->rank, -distance)),
                      buffer_part(held, distance * length, length));
}

void neighbours_direct(Schedule *schedule, const Collective *collective)
{
    const Neighbours *neighbours = collective->neighbours;
    for (int next = 0; next < neighbours->destination_count; next++) {
        /* Where both of a pair are one member, it receives first what was sent upwards. */
        int index = next ^ neighbours->grid;
        if (neighbours->destinations[index] >= 0)
            schedule_send(schedule, neighbours->destinations[index],
                          blocks_at(&collective->send, index));
    }
    for (int index = 0; index < neighbours->source_count; index++)
        if (neighbours->sources[index] >= 0)
            schedule_receive(schedule, neighbours->sources[index],
                             blocks_at(&collective->receive, index));
    schedule_wait(schedule);
}
