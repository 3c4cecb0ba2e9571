/* Reductions for several hosts. The members of each host fold in the order of fold.h, and then the
 * hosts do. That keeps the ranks in order only if the hosts follow them.
 */
#include "coll/tiers.h"

/* A reduce-scatter takes at least so much of every share at a time. */
enum { LEAST_PIECE = 1 << 10 };

static Collective reduction(CollKind kind, const Collective *whole, Buffer send, Buffer receive)
{
    return (Collective){kind, .send.first = send, .receive.first = receive,
                        .reducer = whole->reducer};
}

static const uint64_t *lengths_of(Schedule *schedule, const Blocks *blocks, int count)
{
    if (!blocks->each)
        return NULL;
    uint64_t *lengths = schedule_table(schedule, count, sizeof *lengths);
    for (int index = 0; index < count; index++)
        lengths[index] = blocks->each[index].length;
    return lengths;
}

/* Leaves this host's result for each lane in the `sum` of the lane's member. */
static void reduce_into_lanes(const Tiers *tiers, const Collective *collective, const Blocks *lanes,
                              Buffer sum)
{
    Collective scatter = reduction(COLL_REDUCE_SCATTER, collective, collective->send.first, sum);
    scatter.varying = true;
    scatter.shares = lengths_of(tiers->schedule, lanes, tiers->size);
    tiers_on_host(tiers, scatter);
}

void reduce_tiered(Schedule *schedule, const Collective *collective)
{
    Buffer own = collective->send.first, sum = collective->receive.first;
    Tiers tiers = tiers_of(schedule, collective->root, own.length);
    bool is_root = schedule->shape.rank == collective->root;
    if (tiers.lanes == 1) {
        if (!is_root && !tiers.lane)
            sum = schedule_scratch(schedule, own.length);
        tiers_on_host(&tiers, reduction(COLL_REDUCE, collective, own, sum));
        tiers_across(&tiers, reduction(COLL_REDUCE, collective, sum, sum));
        return;
    }
    Blocks lanes = tiers_lanes(&tiers, is_root ? sum : own, collective->reducer->unit);
    sum = blocks_at(&lanes, tiers.index);
    if (!is_root)
        sum = schedule_scratch(schedule, sum.length);
    reduce_into_lanes(&tiers, collective, &lanes, sum);
    tiers_across(&tiers, reduction(COLL_REDUCE, collective, sum, sum));
    if (tiers.host == tiers.root_host)
        tiers_on_host(&tiers, (Collective){COLL_GATHER, .varying = true, .send.first = sum,
                                           .receive = lanes});
}

void allreduce_tiered(Schedule *schedule, const Collective *collective)
{
    Buffer sum = collective->receive.first;
    Tiers tiers = tiers_of(schedule, 0, sum.length);
    if (tiers.lanes == 1) {
        tiers_on_host(&tiers, reduction(COLL_REDUCE, collective, collective->send.first, sum));
        tiers_across(&tiers, reduction(COLL_ALLREDUCE, collective, sum, sum));
        tiers_bcast_on_host(&tiers, sum);
        return;
    }
    Blocks lanes = tiers_lanes(&tiers, sum, collective->reducer->unit);
    sum = blocks_at(&lanes, tiers.index);
    reduce_into_lanes(&tiers, collective, &lanes, sum);
    tiers_across(&tiers, reduction(COLL_ALLREDUCE, collective, sum, sum));
    tiers_join_lanes(&tiers, lanes);
}

/* The same range of every share. */
static Blocks pieces_of(Schedule *schedule, const Blocks *shares, uint64_t offset, uint64_t length)
{
    Blocks pieces = {schedule_part(schedule, shares->first, offset, length), shares->stride, NULL};
    if (!shares->each)
        return pieces;
    Buffer *table = schedule_table(schedule, schedule->shape.size, sizeof *table);
    for (int rank = 0; rank < schedule->shape.size; rank++)
        table[rank] = schedule_part(schedule, shares->each[rank], offset, length);
    return (Blocks){.each = table};
}

static void reduce_scatter_pieces(const Tiers *tiers, const Collective *collective,
                                  const Blocks *pieces, Buffer out)
{
    Schedule *schedule = tiers->schedule;
    uint64_t length = row_span(tiers, pieces, 0, schedule->shape.size);
    /* Members have to agree on whether lengths vary, however their own pieces are listed. */
    Blocks like = collective->varying ? *pieces : (Blocks){.first = blocks_at(pieces, 0)};
    Row row = {schedule_scratch(schedule, length), &like};
    row_pack(tiers, row, pieces);
    tiers_on_host(tiers, reduction(COLL_REDUCE, collective, row.bytes, row.bytes));

    Blocks by_host = row_by_host(tiers, row);
    Buffer of_host = blocks_at(&by_host, tiers->host);
    Collective scatter = reduction(COLL_REDUCE_SCATTER, collective, row.bytes, of_host);
    scatter.shares = lengths_of(schedule, &by_host, tiers->hosts->count);
    scatter.varying = scatter.shares;
    tiers_across(tiers, scatter);
    tiers_on_host(tiers,
                  (Collective){COLL_SCATTER, .varying = collective->varying,
                               .send = row_by_member(tiers, &like, of_host), .receive.first = out});
}

/* In place, a result overwrites only pieces that have been packed already. */
void reduce_scatter_tiered(Schedule *schedule, const Collective *collective)
{
    Tiers tiers = tiers_of(schedule, 0, 0);
    int size = schedule->shape.size;
    Blocks shares = schedule_given_shares(schedule, collective, collective->send.first);
    uint64_t piece = ROUND_UP(larger(SEGMENT / size, LEAST_PIECE), collective->reducer->unit);
    uint64_t longest = blocks_longest(&shares, size);
    ScratchMark mark = schedule_mark(schedule);
    for (uint64_t offset = 0; offset < longest; offset += piece) {
        Blocks pieces = pieces_of(schedule, &shares, offset, piece);
        reduce_scatter_pieces(&tiers, collective, &pieces,
                              schedule_part(schedule, collective->receive.first, offset, piece));
        schedule_recycle(schedule, mark);
    }
}

/* Only for hosts that follow the ranks. */
void scan_tiered(Schedule *schedule, const Collective *collective)
{
    Tiers tiers = tiers_of(schedule, 0, 0);
    Buffer own = collective->send.first, out = collective->receive.first;
    Buffer before = schedule_scratch(schedule, own.length); /* at first, this host's total */
    tiers_on_host(&tiers, reduction(COLL_REDUCE, collective, own, before));
    tiers_on_host(&tiers, *collective);
    tiers_across(&tiers, reduction(COLL_EXSCAN, collective, before, before));
    if (!tiers.host)
        return;
    tiers_bcast_on_host(&tiers, before);
    if (collective->kind == COLL_EXSCAN && !tiers.index)
        schedule_copy(schedule, out, before);
    else
        schedule_reduce(schedule, out, before, out);
}
