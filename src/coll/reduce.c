/* Algorithms that reduce, all but the scan in the order of fold.h. What is sent may lie where the
 * result goes. Buffers are contiguous, except in a reduce-scatter.
 */
#include "coll/algorithms.h"
#include "coll/fold.h"

/* A sliced reduction takes in about this much at a time, to stay in cache and bound its scratch. */
enum { SLICED_INTAKE = 1 << 20, SLICED_LEAST_PIECE = 32 << 10 };

/* One operand from each member: the builder's `own`, and the others' in their `places`. */
typedef struct {
    Buffer own;
    Blocks places;
} Operands;

static Buffer fold(Schedule *schedule, const Operands *operands, int first, int count, Buffer out)
{
    const Blocks *places = &operands->places;
    if (count == 1)
        return first == schedule->shape.rank ? operands->own : blocks_at(places, first);
    int split = first + fold_left(count);
    Buffer left = fold(schedule, operands, first, split - first, blocks_at(places, first));
    Buffer right = fold(schedule, operands, split, first + count - split, blocks_at(places, split));
    schedule_reduce(schedule, out, left, right);
    return out;
}

/* Receives an operand from every other member into `room`, and folds them all into `out`. */
static void collect_and_fold(Schedule *schedule, Buffer own, Buffer room, Buffer out)
{
    const Shape *shape = &schedule->shape;
    Operands operands = {own, blocks_of_bytes(room.base, own.length)};
    /* A lone operand may as well land where the result goes, which leaves more of the cache. */
    if (shape->size == 2 && out.base != own.base)
        operands.places = (Blocks){.first = out};
    for (int rank = 0; rank < shape->size; rank++)
        if (rank != shape->rank)
            schedule_receive(schedule, rank, blocks_at(&operands.places, rank));
    schedule_wait(schedule);
    schedule_copy(schedule, out, fold(schedule, &operands, 0, shape->size, out));
}

void reduce_direct(Schedule *schedule, const Collective *collective)
{
    Buffer own = collective->send.first;
    if (schedule->shape.rank == collective->root)
        collect_and_fold(schedule, own,
                         schedule_scratch(schedule, schedule->shape.size * own.length),
                         collective->receive.first);
    else
        schedule_send(schedule, collective->root, own);
    schedule_wait(schedule);
}

static void reduce_with(Schedule *schedule, int peer, Buffer out, Buffer own, Buffer theirs)
{
    bool lower = schedule->shape.rank < peer;
    schedule_reduce(schedule, out, lower ? own : theirs, lower ? theirs : own);
}

typedef struct {
    int root;
    Buffer partial;       /* of the largest subtree that this member has reduced so far */
    Buffer sum, incoming; /* made when first needed */
} Climb;

/* A subtree's result is held by the root if that is in it, and else by its first member. */
static int holder(const Climb *climb, int first, int count)
{
    return climb->root >= first && climb->root < first + count ? climb->root : first;
}

static void climb_subtree(Schedule *schedule, Climb *climb, int first, int count)
{
    if (count == 1)
        return;
    int rank = schedule->shape.rank, left = fold_left(count);
    int firsts[] = {first, first + left}, counts[] = {left, count - left};
    int half = rank >= first + left;
    climb_subtree(schedule, climb, firsts[half], counts[half]);

    int sibling = holder(climb, firsts[!half], counts[!half]);
    if (rank == holder(climb, first, count)) {
        if (!climb->incoming.length)
            climb->incoming = schedule_scratch(schedule, climb->partial.length);
        if (!climb->sum.length)
            climb->sum = schedule_scratch(schedule, climb->partial.length);
        schedule_receive(schedule, sibling, climb->incoming);
        schedule_wait(schedule);
        reduce_with(schedule, sibling, climb->sum, climb->partial, climb->incoming);
        climb->partial = climb->sum;
    } else if (rank == holder(climb, firsts[half], counts[half])) {
        schedule_send(schedule, sibling, climb->partial);
        schedule_wait(schedule);
    }
}

void reduce_tree(Schedule *schedule, const Collective *collective)
{
    bool is_root = schedule->shape.rank == collective->root;
    Climb climb = {.root = collective->root, .partial = collective->send.first};
    if (is_root)
        climb.sum = collective->receive.first;
    climb_subtree(schedule, &climb, 0, schedule->shape.size);
    if (is_root)
        schedule_copy(schedule, climb.sum, climb.partial);
}

/* Each member reduces its own share of everyone's data into `out`, a piece at a time. This moves
 * the least possible at any number of members. */
static void reduce_shares(Schedule *schedule, const Collective *collective, const Blocks *shares,
                          Buffer out)
{
    Buffer whole = collective->send.first;
    uint64_t unit = collective->reducer->unit;
    const Shape *shape = &schedule->shape;
    uint64_t longest = blocks_longest(shares, shape->size);
    uint64_t piece =
        ROUND_UP(larger(piece_for(shape, SLICED_INTAKE) / shape->size, SLICED_LEAST_PIECE), unit);
    Buffer share = blocks_at(shares, shape->rank);
    Buffer room = schedule_scratch(schedule, shape->size * smaller(piece, share.length));
    /* A reduce-scatter in place shifts the share to the front, perhaps by less than a piece. */
    bool shifts = out.base != share.base && out.base == whole.base;

    for (uint64_t offset = 0; offset < longest; offset += piece) {
        for (int distance = 1; distance < shape->size; distance++) {
            int rank = ring_rank(shape, shape->rank, distance);
            Buffer part = schedule_part(schedule, blocks_at(shares, rank), offset, piece);
            if (part.length)
                schedule_send(schedule, rank, part);
        }
        Buffer own = schedule_part(schedule, share, offset, piece);
        Buffer result = schedule_part(schedule, out, offset, piece);
        Buffer folded = shifts || result.layout ? buffer_part(room, 0, own.length) : result;
        if (own.layout) {
            Buffer packed = buffer_part(room, shape->rank * own.length, own.length);
            schedule_copy(schedule, packed, own);
            own = packed;
        }
        if (own.length) {
            collect_and_fold(schedule, own, room, folded);
            schedule_copy(schedule, result, folded);
        }
        schedule_wait(schedule);
    }
}

void reduce_sliced(Schedule *schedule, const Collective *collective)
{
    int rank = schedule->shape.rank;
    uint64_t unit = collective->reducer->unit;
    Blocks shares = schedule_shares(schedule, collective->send.first, unit, schedule->shape.size);
    Collective gather = {.root = collective->root};
    if (rank == collective->root) {
        gather.receive =
            schedule_shares(schedule, collective->receive.first, unit, schedule->shape.size);
        gather.send.first = blocks_at(&gather.receive, rank);
    } else {
        gather.send.first = schedule_scratch(schedule, blocks_at(&shares, rank).length);
    }
    reduce_shares(schedule, collective, &shares, gather.send.first);
    gather_direct(schedule, &gather);
}

void allreduce_sliced(Schedule *schedule, const Collective *collective)
{
    uint64_t unit = collective->reducer->unit;
    Blocks shares = schedule_shares(schedule, collective->send.first, unit, schedule->shape.size);
    Collective gather = {.kind = COLL_ALLGATHER, .varying = true};
    gather.receive =
        schedule_shares(schedule, collective->receive.first, unit, schedule->shape.size);
    gather.send.first = blocks_at(&gather.receive, schedule->shape.rank);
    reduce_shares(schedule, collective, &shares, gather.send.first);
    schedule_collective(schedule, &gather);
}

typedef struct {
    uint64_t unit;
    Buffer incoming;
    bool halving;
} Butterfly;

/* Reduces among the leaves that differ from this one in `bit` and above. Partners either swap all
 * that they have, or each reduce half of it and swap the results on the way back. */
static void butterfly(Schedule *schedule, const Butterfly *how, int bit, Buffer own, Buffer out)
{
    int rank = schedule->shape.rank, size = schedule->shape.size;
    if (bit == fold_leaves(size)) {
        schedule_copy(schedule, out, own);
        return;
    }
    int partner = fold_first(size, fold_leaf_of(size, rank) ^ bit);
    uint64_t length = how->halving ? share_length(own.length, how->unit, 2) : own.length;
    uint64_t upper = how->halving ? length : 0;
    uint64_t kept = rank < partner ? 0 : upper, given = upper - kept;
    Buffer result = buffer_part(out, kept, length);
    Buffer theirs = buffer_part(how->incoming, 0, result.length);
    schedule_swap(schedule, partner, buffer_part(own, given, length), partner, theirs);
    reduce_with(schedule, partner, result, buffer_part(own, kept, length), theirs);
    butterfly(schedule, how, 2 * bit, result, result);
    if (how->halving)
        schedule_swap(schedule, partner, result, partner, buffer_part(out, given, length));
}

/* The first of a pair stands in for both. */
static void allreduce_butterfly(Schedule *schedule, const Collective *collective, bool halving)
{
    int rank = schedule->shape.rank, size = schedule->shape.size, leaf = fold_leaf_of(size, rank);
    Buffer own = collective->send.first, out = collective->receive.first;
    if (rank != fold_first(size, leaf)) {
        schedule_send(schedule, rank - 1, own);
        schedule_wait(schedule);
        schedule_receive(schedule, rank - 1, out);
        schedule_wait(schedule);
        return;
    }
    Butterfly how = {collective->reducer->unit, schedule_scratch(schedule, own.length), halving};
    bool paired = fold_first(size, leaf + 1) != rank + 1;
    if (paired) {
        schedule_receive(schedule, rank + 1, how.incoming);
        schedule_wait(schedule);
        schedule_reduce(schedule, out, own, how.incoming);
    }
    butterfly(schedule, &how, 1, paired ? out : own, out);
    if (paired)
        schedule_send(schedule, rank + 1, out);
    schedule_wait(schedule);
}

void allreduce_doubling(Schedule *schedule, const Collective *collective)
{
    allreduce_butterfly(schedule, collective, false);
}

void allreduce_halving(Schedule *schedule, const Collective *collective)
{
    allreduce_butterfly(schedule, collective, true);
}

void schedule_reduce_to_first(Schedule *schedule, const Collective *collective, Buffer result)
{
    schedule_collective(schedule, &(Collective){.kind = COLL_REDUCE,
                                                .send = collective->send,
                                                .receive.first = result,
                                                .reducer = collective->reducer});
}

void allreduce_central(Schedule *schedule, const Collective *collective)
{
    schedule_reduce_to_first(schedule, collective, collective->receive.first);
    schedule_bcast(schedule, collective->receive.first, 0);
}

Blocks schedule_given_shares(Schedule *schedule, const Collective *collective, Buffer whole)
{
    uint64_t length = collective->receive.first.length;
    if (!collective->shares)
        return whole.layout ? schedule_cut(schedule, whole, length, schedule->shape.size)
                            : blocks_of_bytes(whole.base, length);
    Buffer *table = schedule_table(schedule, schedule->shape.size, sizeof *table);
    uint64_t offset = 0;
    for (int rank = 0; rank < schedule->shape.size; offset += collective->shares[rank++])
        table[rank] = schedule_part(schedule, whole, offset, collective->shares[rank]);
    return (Blocks){.each = table};
}

void reduce_scatter_sliced(Schedule *schedule, const Collective *collective)
{
    Blocks shares = schedule_given_shares(schedule, collective, collective->send.first);
    reduce_shares(schedule, collective, &shares, collective->receive.first);
}

void schedule_scatter_shares(Schedule *schedule, const Collective *collective, Buffer whole)
{
    Collective scatter = {COLL_SCATTER, .varying = collective->shares,
                          .receive = collective->receive};
    if (schedule->shape.rank == 0)
        scatter.send = schedule_given_shares(schedule, collective, whole);
    schedule_collective(schedule, &scatter);
}

void reduce_scatter_central(Schedule *schedule, const Collective *collective)
{
    Buffer whole =
        schedule_scratch(schedule, schedule->shape.rank ? 0 : collective->send.first.length);
    schedule_reduce_to_first(schedule, collective, whole);
    schedule_scatter_shares(schedule, collective, whole);
}

/* After each round, `sum` covers twice as many of the members that end with this one. */
void scan_doubling(Schedule *schedule, const Collective *collective)
{
    int rank = schedule->shape.rank, size = schedule->shape.size;
    bool exclusive = collective->kind == COLL_EXSCAN;
    Buffer partial = collective->send.first, out = collective->receive.first;
    Buffer incoming = schedule_scratch(schedule, rank ? partial.length : 0);
    Buffer sum = exclusive ? schedule_scratch(schedule, incoming.length) : out;
    for (int64_t distance = 1; distance < size; distance *= 2) {
        if (rank + distance < size)
            schedule_send(schedule, rank + (int)distance, partial);
        if (rank < distance)
            continue;
        schedule_receive(schedule, rank - (int)distance, incoming);
        schedule_wait(schedule);
        if (!exclusive || rank + 2 * distance < size)
            schedule_reduce(schedule, sum, incoming, partial);
        partial = sum;
        if (exclusive && distance == 1)
            schedule_copy(schedule, out, incoming);
        else if (exclusive)
            schedule_reduce(schedule, out, incoming, out);
    }
    if (!exclusive)
        schedule_copy(schedule, out, partial);
    schedule_wait(schedule);
}
