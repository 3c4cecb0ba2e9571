/* Algorithms that move data from or to one root. Trees number members by their distance from it. */
#include "coll/algorithms.h"
#include "coll/fold.h"

/* Short messages cost a sender much less than a hop, so their trees are wider. */
enum { SHORT_MESSAGE = 1024, SHORT_RADIX = 4, CROWDED_RADIX = 64 };

/* A member's place in a tree, whose subtree is the `size` members from itself on. */
typedef struct {
    int distance, size;
    int parent;   /* a rank; not for the root */
    int64_t span; /* the power of the radix that `size` would be in a full tree */
} Node;

static Node node_in_tree(const Shape *shape, int root, int radix)
{
    Node node = {.distance = ring_rank(shape, shape->rank, -root), .span = 1};
    while (node.span < shape->size && node.distance % (node.span * radix) == 0)
        node.span *= radix;
    node.size = (int)smaller(node.span, shape->size - node.distance);
    node.parent = ring_rank(shape, shape->rank, -(int)(node.distance % (node.span * radix)));
    return node;
}

void bcast_tree(Schedule *schedule, const Collective *collective)
{
    const Shape *shape = &schedule->shape;
    Buffer buffer = collective->receive.first;
    int radix = shape->crowded ? CROWDED_RADIX : buffer.length <= SHORT_MESSAGE ? SHORT_RADIX : 2;
    Node node = node_in_tree(shape, collective->root, radix);
    if (node.distance) {
        schedule_receive(schedule, node.parent, buffer);
        schedule_wait(schedule);
    }
    for (int64_t span = node.span / radix; span; span /= radix)
        for (int64_t child = span; child < span * radix && child < node.size; child += span)
            schedule_send(schedule, ring_rank(shape, shape->rank, (int)child), buffer);
    schedule_wait(schedule);
}

void bcast_scattered(Schedule *schedule, const Collective *collective)
{
    int rank = schedule->shape.rank, root = collective->root, others = schedule->shape.size - 1;
    if (!others)
        return;
    Blocks shares = schedule_shares(schedule, collective->receive.first, CACHE_LINE, others);
    if (rank == root) {
        for (int index = 0; index < others; index++)
            schedule_send(schedule, index + (index >= root), blocks_at(&shares, index));
        schedule_wait(schedule);
        return;
    }
    int index = rank - (rank > root);
    Collective gather = {.kind = COLL_ALLGATHER, .varying = true, .receive = shares};
    gather.send.first = blocks_at(&shares, index);
    schedule_receive(schedule, root, gather.send.first);
    schedule_wait(schedule);
    for (size_t step = schedule_within(schedule, &gather, index, others); step < schedule->count;
         step++)
        schedule->steps[step].peer += schedule->steps[step].peer >= root;
}

/* Spreads `part` over the members whose distances from the root differ from this one's in `bit` and
 * above. The one that holds it gives half to its partner; each half is spread in the same way, and
 * then the partners swap what they lack. */
static void spread(Schedule *schedule, int root, int bit, Buffer part)
{
    const Shape *shape = &schedule->shape;
    if (bit == fold_leaves(shape->size))
        return;
    int distance = ring_rank(shape, shape->rank, -root);
    int partner = ring_rank(shape, root, distance ^ bit);
    uint64_t half = share_length(part.length, 1, 2);
    Buffer kept = schedule_part(schedule, part, distance & bit ? half : 0, half);
    Buffer other = schedule_part(schedule, part, distance & bit ? 0 : half, half);
    bool holds = distance < bit, partner_holds = (distance ^ bit) < bit;
    if (holds)
        schedule_send(schedule, partner, other);
    if (partner_holds)
        schedule_receive(schedule, partner, kept);
    schedule_wait(schedule);
    spread(schedule, root, 2 * bit, kept);
    if (!partner_holds)
        schedule_send(schedule, partner, kept);
    if (!holds)
        schedule_receive(schedule, partner, other);
    schedule_wait(schedule);
}

/* Members beyond a power of two are served last. */
void bcast_halving(Schedule *schedule, const Collective *collective)
{
    const Shape *shape = &schedule->shape;
    Buffer buffer = collective->receive.first;
    int distance = ring_rank(shape, shape->rank, -collective->root);
    int leaves = fold_leaves(shape->size);
    if (distance < leaves)
        spread(schedule, collective->root, 1, buffer);
    else
        schedule_receive(schedule, ring_rank(shape, shape->rank, -leaves), buffer);
    if (distance < shape->size - leaves)
        schedule_send(schedule, ring_rank(shape, shape->rank, leaves), buffer);
    schedule_wait(schedule);
}

void gather_direct(Schedule *schedule, const Collective *collective)
{
    const Shape *shape = &schedule->shape;
    if (shape->rank != collective->root) {
        schedule_send(schedule, collective->root, collective->send.first);
    } else {
        for (int rank = 0; rank < shape->size; rank++)
            if (rank != shape->rank)
                schedule_receive(schedule, rank, blocks_at(&collective->receive, rank));
        schedule_copy(schedule, blocks_at(&collective->receive, shape->rank),
                      collective->send.first);
    }
    schedule_wait(schedule);
}

void scatter_direct(Schedule *schedule, const Collective *collective)
{
    const Shape *shape = &schedule->shape;
    if (shape->rank != collective->root) {
        schedule_receive(schedule, collective->root, collective->receive.first);
    } else {
        for (int rank = 0; rank < shape->size; rank++)
            if (rank != shape->rank)
                schedule_send(schedule, rank, blocks_at(&collective->send, rank));
        schedule_copy(schedule, collective->receive.first,
                      blocks_at(&collective->send, shape->rank));
    }
    schedule_wait(schedule);
}

void gather_tree(Schedule *schedule, const Collective *collective)
{
    const Shape *shape = &schedule->shape;
    Node node = node_in_tree(shape, collective->root, 2);
    uint64_t length = block_length(collective, shape->rank);
    Buffer held = schedule_scratch(schedule, node.size * length);
    schedule->relays = true;
    for (int64_t child = 1; child < node.size; child *= 2)
        schedule_receive(schedule, ring_rank(shape, shape->rank, (int)child),
                         buffer_part(held, child * length, child * length));
    Buffer own =
        node.distance ? buffer_part(held, 0, length) : blocks_at(&collective->receive, shape->rank);
    schedule_copy(schedule, own, collective->send.first);
    schedule_wait(schedule);
    if (node.distance)
        schedule_send(schedule, node.parent, held);
    for (int next = 1; !node.distance && next < shape->size; next++)
        schedule_copy(schedule,
                      blocks_at(&collective->receive, ring_rank(shape, shape->rank, next)),
                      buffer_part(held, next * length, length));
    schedule_wait(schedule);
}

void scatter_tree(Schedule *schedule, const Collective *collective)
{
    const Shape *shape = &schedule->shape;
    Node node = node_in_tree(shape, collective->root, 2);
    uint64_t length = block_length(collective, shape->rank);
    Buffer held = schedule_scratch(schedule, node.size * length);
    schedule->relays = true;
    if (node.distance)
        schedule_receive(schedule, node.parent, held);
    for (int next = 1; !node.distance && next < shape->size; next++)
        schedule_copy(schedule, buffer_part(held, next * length, length),
                      blocks_at(&collective->send, ring_rank(shape, shape->rank, next)));
    schedule_wait(schedule);
    for (int64_t child = node.span / 2; child; child /= 2)
        if (child < node.size)
            schedule_send(schedule, ring_rank(shape, shape->rank, (int)child),
                          buffer_part(held, child * length, child * length));
    Buffer own =
        node.distance ? buffer_part(held, 0, length) : blocks_at(&collective->send, shape->rank);
    schedule_copy(schedule, collective->receive.first, own);
    schedule_wait(schedule);
}
