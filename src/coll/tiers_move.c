/* Algorithms for several hosts that only move data. Short blocks travel together, in one message
 * for all the members of a host.
 */
#include "coll/tiers.h"

uint64_t row_span(const Tiers *tiers, const Blocks *like, int first, int end)
{
    if (!like->each)
        return (end - first) * like->first.length;
    uint64_t length = 0;
    for (int position = first; position < end; position++)
        length += like->each[hosts_rank_at(tiers->hosts, position)].length;
    return length;
}

static bool lie_in_a_row(const Tiers *tiers, const Blocks *blocks)
{
    return hosts_follow_ranks(tiers->hosts) && !blocks->each && !blocks->first.layout &&
           blocks->stride == (int64_t)blocks->first.length;
}

/* The blocks themselves if they lie in a row, and else scratch memory. */
static Row row_make(const Tiers *tiers, const Blocks *blocks)
{
    uint64_t length = row_span(tiers, blocks, 0, tiers->schedule->shape.size);
    return (Row){lie_in_a_row(tiers, blocks) ? buffer_of_bytes(blocks->first.base, length)
                                             : schedule_scratch(tiers->schedule, length),
                 blocks};
}

static void row_copy(const Tiers *tiers, Row row, const Blocks *blocks, bool packing)
{
    if (lie_in_a_row(tiers, blocks) && row.bytes.base == blocks->first.base)
        return;
    uint64_t offset = 0;
    for (int position = 0; position < tiers->schedule->shape.size; position++) {
        int rank = hosts_rank_at(tiers->hosts, position);
        Buffer place = buffer_part(row.bytes, offset, blocks_at(row.like, rank).length);
        if (packing)
            schedule_fill(tiers->schedule, place, blocks_at(blocks, rank));
        else
            schedule_copy(tiers->schedule, blocks_at(blocks, rank), place);
        offset += place.length;
    }
}

void row_pack(const Tiers *tiers, Row row, const Blocks *from)
{
    row_copy(tiers, row, from, true);
}

static void row_unpack(const Tiers *tiers, Row row, const Blocks *to)
{
    row_copy(tiers, row, to, false);
}

static bool is_uneven(const Tiers *tiers)
{
    return tiers->hosts->fewest != tiers->hosts->most;
}

Blocks row_by_host(const Tiers *tiers, Row row)
{
    const Hosts *hosts = tiers->hosts;
    if (!row.like->each && !is_uneven(tiers))
        return blocks_of_bytes(row.bytes.base, row_span(tiers, row.like, 0, hosts->most));
    Buffer *table = schedule_table(tiers->schedule, hosts->count, sizeof *table);
    uint64_t offset = 0;
    for (int host = 0; host < hosts->count; offset += table[host++].length)
        table[host] =
            buffer_part(row.bytes, offset,
                        row_span(tiers, row.like, hosts->starts[host], hosts->starts[host + 1]));
    return (Blocks){.each = table};
}

Blocks row_by_member(const Tiers *tiers, const Blocks *like, Buffer part)
{
    if (!like->each)
        return blocks_of_bytes(part.base, like->first.length);
    Buffer *table = schedule_table(tiers->schedule, tiers->size, sizeof *table);
    uint64_t offset = 0;
    for (int index = 0; index < tiers->size; offset += table[index++].length)
        table[index] =
            buffer_part(part, offset, like->each[tiers_rank(tiers, tiers->host, index)].length);
    return (Blocks){.each = table};
}

void barrier_tiered(Schedule *schedule, const Collective *collective)
{
    Tiers tiers = tiers_of(schedule, 0, 0);
    tiers_on_host(&tiers, (Collective){.kind = COLL_GATHER});
    tiers_across(&tiers, *collective);
    tiers_bcast_on_host(&tiers, (Buffer){});
}

void bcast_tiered(Schedule *schedule, const Collective *collective)
{
    Buffer buffer = collective->receive.first;
    Tiers tiers = tiers_of(schedule, collective->root, buffer.length);
    Blocks lanes = {.first = buffer};
    bool near_root = tiers.host == tiers.root_host;
    if (tiers.lanes > 1)
        lanes = tiers_lanes(&tiers, buffer, CACHE_LINE);
    Buffer own = blocks_at(&lanes, tiers.index);
    if (tiers.lanes > 1 && near_root)
        tiers_on_host(&tiers, (Collective){COLL_SCATTER, .varying = true, .send = lanes,
                                           .receive.first = own});
    tiers_across(&tiers, (Collective){COLL_BCAST, .receive.first = own});
    /* The root's buffer may be read-only. */
    if (tiers.lanes == 1 || near_root)
        tiers_bcast_on_host(&tiers, buffer);
    else
        tiers_join_lanes(&tiers, lanes);
}

/* The blocks of a gather or a scatter, as they pass a host's leader. */
typedef struct {
    Row row; /* these two only on the root */
    Blocks by_host;
    Buffer of_host;
    Blocks by_member;
} Relay;

static Relay relay_for_root(const Tiers *tiers, const Collective *collective, const Blocks *all)
{
    Schedule *schedule = tiers->schedule;
    uint64_t length = block_length(collective, schedule->shape.rank);
    Relay relay = {};
    if (schedule->shape.rank == collective->root) {
        relay.row = row_make(tiers, all);
        relay.by_host = row_by_host(tiers, relay.row);
        relay.of_host = blocks_at(&relay.by_host, tiers->host);
    } else if (tiers->index == tiers->leader) {
        relay.of_host = schedule_scratch(schedule, tiers->size * length);
    }
    relay.by_member = blocks_of_bytes(relay.of_host.base, length);
    schedule->relays = true;
    return relay;
}

void gather_tiered(Schedule *schedule, const Collective *collective)
{
    Tiers tiers = tiers_of(schedule, collective->root, 0);
    Relay relay = relay_for_root(&tiers, collective, &collective->receive);
    Buffer own = collective->send.first;
    if (schedule->shape.rank == collective->root) {
        schedule_fill(schedule, blocks_at(&relay.by_member, tiers.index), own);
        own = blocks_at(&relay.by_member, tiers.index);
    }
    tiers_on_host(&tiers, (Collective){COLL_GATHER, .send.first = own, .receive = relay.by_member});
    tiers_across(&tiers, (Collective){COLL_GATHER, .varying = is_uneven(&tiers),
                                      .send.first = relay.of_host, .receive = relay.by_host});
    if (schedule->shape.rank == collective->root)
        row_unpack(&tiers, relay.row, &collective->receive);
}

void scatter_tiered(Schedule *schedule, const Collective *collective)
{
    Tiers tiers = tiers_of(schedule, collective->root, 0);
    Relay relay = relay_for_root(&tiers, collective, &collective->send);
    Buffer own = collective->receive.first;
    if (schedule->shape.rank == collective->root) {
        row_pack(&tiers, relay.row, &collective->send);
        schedule_copy(schedule, own, blocks_at(&collective->send, collective->root));
        own = blocks_at(&relay.by_member, tiers.index);
    }
    tiers_across(&tiers, (Collective){COLL_SCATTER, .varying = is_uneven(&tiers),
                                      .send = relay.by_host, .receive.first = relay.of_host});
    tiers_on_host(&tiers,
                  (Collective){COLL_SCATTER, .send = relay.by_member, .receive.first = own});
}

void allgather_tiered(Schedule *schedule, const Collective *collective)
{
    Tiers tiers = tiers_of(schedule, 0, 0);
    Row row = row_make(&tiers, &collective->receive);
    Blocks by_host = row_by_host(&tiers, row);
    Buffer of_host = blocks_at(&by_host, tiers.host);
    Blocks by_member = row_by_member(&tiers, row.like, of_host);
    Buffer own = blocks_at(&by_member, tiers.index);
    schedule->relays = true;
    schedule_fill(schedule, own, collective->send.first);
    tiers_on_host(&tiers, (Collective){COLL_GATHER, .varying = collective->varying,
                                       .send.first = own, .receive = by_member});
    tiers_across(&tiers, (Collective){COLL_ALLGATHER, .varying = by_host.each,
                                      .send.first = of_host, .receive = by_host});
    tiers_bcast_on_host(&tiers, row.bytes);
    row_unpack(&tiers, row, &collective->receive);
}

/* In an alltoall, the members of a host divide the hosts among them. Each carries all that passes
 * between its own host and those, so any two hosts exchange one message. */

static int carrier_of(const Tiers *tiers, int on_host, int for_host)
{
    return (int)((int64_t)for_host * hosts_size(tiers->hosts, on_host) / tiers->hosts->count);
}

static int first_carried(const Tiers *tiers, int index)
{
    return (int)(((int64_t)index * tiers->hosts->count + tiers->size - 1) / tiers->size);
}

static Blocks row_by_carrier(const Tiers *tiers, Row row)
{
    const int *starts = tiers->hosts->starts;
    Buffer *table = schedule_table(tiers->schedule, tiers->size, sizeof *table);
    uint64_t offset = 0;
    for (int index = 0; index < tiers->size; offset += table[index++].length)
        table[index] = buffer_part(row.bytes, offset,
                                   row_span(tiers, row.like, starts[first_carried(tiers, index)],
                                            starts[first_carried(tiers, index + 1)]));
    return (Blocks){.each = table};
}

/* `load` has a line of blocks for each sender on this host. It ends up with one for each sender on
 * the carried hosts, of a block for each member here. */
static void carry(const Tiers *tiers, Buffer load, uint64_t length)
{
    Schedule *schedule = tiers->schedule;
    const Hosts *hosts = tiers->hosts;
    int first = first_carried(tiers, tiers->index);
    int count = first_carried(tiers, tiers->index + 1) - first;
    uint64_t line = load.length / tiers->size;
    Buffer sorted = schedule_scratch(schedule, load.length);
    for (int host = first; host < first + count; host++) {
        uint64_t before = (hosts->starts[host] - hosts->starts[first]) * length;
        uint64_t run = hosts_size(hosts, host) * length;
        for (int index = 0; index < tiers->size; index++)
            schedule_copy(schedule, buffer_part(sorted, before * tiers->size + index * run, run),
                          buffer_part(load, index * line + before, run));
    }
    /* Hosts start at different partners, so that none is flooded. */
    for (int turn = 0; turn < count; turn++) {
        int host = first + (tiers->host + turn) % count;
        int partner = tiers_rank(tiers, host, carrier_of(tiers, host, tiers->host));
        uint64_t offset = (hosts->starts[host] - hosts->starts[first]) * length * tiers->size;
        Buffer in = buffer_part(load, offset, hosts_size(hosts, host) * length * tiers->size);
        Buffer out = buffer_part(sorted, offset, in.length);
        if (host == tiers->host) {
            schedule_copy(schedule, in, out);
        } else {
            schedule_send(schedule, partner, out);
            schedule_receive(schedule, partner, in);
        }
    }
    schedule_wait(schedule);
}

void alltoall_tiered(Schedule *schedule, const Collective *collective)
{
    Tiers tiers = tiers_of(schedule, 0, 0);
    uint64_t length = collective->receive.first.length;
    Row in = row_make(&tiers, &collective->receive), out = in;
    if (lie_in_a_row(&tiers, &collective->send) && collective->send.first.length == length)
        out = row_make(&tiers, &collective->send);
    schedule->relays = true;
    row_pack(&tiers, out, &collective->send);

    Blocks by_carrier = row_by_carrier(&tiers, out);
    uint64_t line = blocks_at(&by_carrier, tiers.index).length;
    Buffer load = schedule_scratch(schedule, tiers.size * line);
    tiers_on_host(&tiers, (Collective){COLL_ALLTOALL, .varying = true, .send = by_carrier,
                                       .receive = blocks_of_bytes(load.base, line)});
    carry(&tiers, load, length);
    Blocks columns = {{load.base, schedule_column(schedule, length, tiers.size), line},
                      .stride = (int64_t)length};
    tiers_on_host(&tiers, (Collective){COLL_ALLTOALL, .varying = true, .send = columns,
                                       .receive = row_by_carrier(&tiers, in)});
    row_unpack(&tiers, in, &collective->receive);
}
