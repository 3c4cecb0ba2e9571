/* What the algorithms for several hosts share. They work in two tiers: collectives among the
 * members of a host, and one across the hosts, for which each has a leader.
 *
 * Long data is cut into lanes instead, each with its own member on every host, so that all cores
 * help and each byte still crosses the network once for each host.
 */
#pragma once

#include "coll/algorithms.h"

enum { LEAST_LANE = 32 << 10 };

/* Members of a host are known by their index in it. */
typedef struct {
    Schedule *schedule;
    const Hosts *hosts;
    int host, size, index; /* this member's host, how many are on it, and its own place there */
    int root_host, root_index;
    int lanes;
    int leader; /* of this host, if there is one lane: the root, or else the first member */
    int lane;   /* this member's, or -1 */
} Tiers;

/* `length` is that of the data which may be cut into lanes. */
static inline Tiers tiers_of(Schedule *schedule, int root, uint64_t length)
{
    const Hosts *hosts = schedule->shape.hosts;
    int position = hosts_position_of(hosts, schedule->shape.rank);
    int root_position = hosts_position_of(hosts, root);
    Tiers tiers = {schedule, hosts, .host = hosts_find(hosts, position),
                   .root_host = hosts_find(hosts, root_position)};
    tiers.size = hosts_size(hosts, tiers.host);
    tiers.index = position - hosts->starts[tiers.host];
    tiers.root_index = root_position - hosts->starts[tiers.root_host];
    tiers.lanes = (int)larger(1, smaller(hosts->fewest, length / LEAST_LANE));
    tiers.leader = tiers.host == tiers.root_host ? tiers.root_index : 0;
    if (tiers.lanes == 1)
        tiers.lane = tiers.index == tiers.leader ? 0 : -1;
    else
        tiers.lane = tiers.index < tiers.lanes ? tiers.index : -1;
    return tiers;
}

static inline int tiers_rank(const Tiers *tiers, int host, int index)
{
    return hosts_rank_at(tiers->hosts, tiers->hosts->starts[host] + index);
}

/* Among the members of this host, with its leader for a root. */
static inline void tiers_on_host(const Tiers *tiers, Collective collective)
{
    Schedule *schedule = tiers->schedule;
    collective.root = tiers->leader;
    for (size_t step = schedule_within(schedule, &collective, tiers->index, tiers->size);
         step < schedule->count; step++)
        schedule->steps[step].peer = tiers_rank(tiers, tiers->host, schedule->steps[step].peer);
}

/* Among those who have this member's lane, if it has one, with the root's host for a root. */
static inline void tiers_across(const Tiers *tiers, Collective collective)
{
    Schedule *schedule = tiers->schedule;
    if (tiers->lane < 0)
        return;
    collective.root = tiers->root_host;
    for (size_t step = schedule_within(schedule, &collective, tiers->host, tiers->hosts->count);
         step < schedule->count; step++) {
        int host = schedule->steps[step].peer;
        bool is_root = tiers->lanes == 1 && host == tiers->root_host;
        schedule->steps[step].peer =
            tiers_rank(tiers, host, is_root ? tiers->root_index : tiers->lane);
    }
}

static inline void tiers_bcast_on_host(const Tiers *tiers, Buffer buffer)
{
    tiers_on_host(tiers, (Collective){COLL_BCAST, .receive.first = buffer});
}

/* A block of `whole` for each member of this host: its lane, or nothing. */
static inline Blocks tiers_lanes(const Tiers *tiers, Buffer whole, uint64_t unit)
{
    return schedule_cut(tiers->schedule, whole, share_length(whole.length, unit, tiers->lanes),
                        tiers->size);
}

/* Gives every member of this host the lanes of the others. */
static inline void tiers_join_lanes(const Tiers *tiers, Blocks lanes)
{
    tiers_on_host(tiers, (Collective){COLL_ALLGATHER, .varying = true, .receive = lanes,
                                      .send.first = blocks_at(&lanes, tiers->index)});
}

/* A row is one contiguous buffer with a block for each member, in the order of their positions.
 * `like` gives the blocks' lengths, by rank. */
typedef struct {
    Buffer bytes;
    const Blocks *like;
} Row;

/* The length of the blocks at the positions from `first` to `end`. */
uint64_t row_span(const Tiers *tiers, const Blocks *like, int first, int end);

void row_pack(const Tiers *tiers, Row row, const Blocks *from);

/* The row cut into a block for each host. */
Blocks row_by_host(const Tiers *tiers, Row row);

/* This host's part of a row, wherever that is kept, cut into a block for each member. */
Blocks row_by_member(const Tiers *tiers, const Blocks *like, Buffer part);
