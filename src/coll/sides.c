/* Collectives between the two sides of an intercommunicator. Blocks go straight to where they are
 * due; all else crosses once, between the sides' first members or to and from a root.
 */
#include "coll/algorithms.h"

static bool is_leader(const Schedule *schedule)
{
    return schedule->shape.rank == 0;
}

static int remote(const Schedule *schedule, int rank)
{
    return schedule->shape.size + rank;
}

static void exchange_blocks(Schedule *schedule, const Blocks *send, const Blocks *receive,
                            bool skip_empty)
{
    int count = schedule->shape.remote_size;
    for (int turn = 0; turn < count; turn++) {
        int rank = (schedule->shape.rank + turn) % count;
        if (send && (blocks_at(send, rank).length || !skip_empty))
            schedule_send(schedule, remote(schedule, rank), blocks_at(send, rank));
        if (receive && (blocks_at(receive, rank).length || !skip_empty))
            schedule_receive(schedule, remote(schedule, rank), blocks_at(receive, rank));
    }
}

static void act_as_root(Schedule *schedule, const Collective *collective)
{
    if (collective->kind == COLL_BCAST)
        schedule_send(schedule, remote(schedule, 0), collective->receive.first);
    else if (collective->kind == COLL_REDUCE)
        schedule_receive(schedule, remote(schedule, 0), collective->receive.first);
    else if (collective->kind == COLL_GATHER)
        exchange_blocks(schedule, NULL, &collective->receive, false);
    else
        exchange_blocks(schedule, &collective->send, NULL, false);
}

/* The result for this side, which only the leader has. */
static Buffer reduce_side(Schedule *schedule, const Collective *collective)
{
    Buffer sum =
        schedule_scratch(schedule, is_leader(schedule) ? collective->send.first.length : 0);
    schedule_reduce_to_first(schedule, collective, sum);
    return sum;
}

static void swap_between_leaders(Schedule *schedule, Buffer out, Buffer in)
{
    if (is_leader(schedule))
        schedule_swap(schedule, remote(schedule, 0), out, remote(schedule, 0), in);
}

static void act_as_member(Schedule *schedule, const Collective *collective)
{
    int root = remote(schedule, collective->root);
    Buffer out = collective->send.first, in = collective->receive.first;
    switch (collective->kind) {
    case COLL_BARRIER:
        schedule_collective(schedule, &(Collective){.kind = COLL_GATHER});
        swap_between_leaders(schedule, out, in);
        schedule_bcast(schedule, in, 0);
        break;
    case COLL_BCAST:
        if (is_leader(schedule))
            schedule_receive(schedule, root, in);
        schedule_wait(schedule);
        schedule_bcast(schedule, in, 0);
        break;
    case COLL_GATHER:
        schedule_send(schedule, root, out);
        break;
    case COLL_SCATTER:
        schedule_receive(schedule, root, in);
        break;
    case COLL_REDUCE:
        out = reduce_side(schedule, collective);
        if (is_leader(schedule))
            schedule_send(schedule, root, out);
        break;
    case COLL_ALLREDUCE:
        swap_between_leaders(schedule, reduce_side(schedule, collective), in);
        schedule_bcast(schedule, in, 0);
        break;
    case COLL_REDUCE_SCATTER:
        out = reduce_side(schedule, collective);
        in = schedule_scratch(schedule, out.length);
        swap_between_leaders(schedule, out, in);
        schedule_scatter_shares(schedule, collective, in);
        break;
    default: /* an allgather is an alltoall whose blocks are all the same one */
        exchange_blocks(schedule, &collective->send, &collective->receive, collective->varying);
    }
}

void between_sides(Schedule *schedule, const Collective *collective)
{
    if (collective->root == COLL_ROOT_HERE)
        act_as_root(schedule, collective);
    else if (collective->root != COLL_ROOT_BESIDE)
        act_as_member(schedule, collective);
    schedule_wait(schedule);
}
