/* Which members of a team share a host.
 *
 * Hosts are numbered in the order of their lowest ranks. A member's position is its place when all
 * are listed host by host, each host's in the order of their ranks. Mostly that is the order of the
 * ranks themselves, and then nothing is kept for each member.
 */
#pragma once

#include <stdint.h>

/* Immutable and counted. */
typedef struct {
    int references;
    int count;
    int fewest, most;       /* members on one host */
    int *ranks, *positions; /* each by the other; NULL if they are the same */
    int starts[];           /* the first position of each host, and then the team's size */
} Hosts;

/* Members with equal `names` share a host. Returns NULL if all share one, or if none do. */
Hosts *hosts_create(const uint64_t *names, int size);
Hosts *hosts_retain(Hosts *hosts); /* these two take NULL as well */
void hosts_release(Hosts *hosts);

int hosts_find(const Hosts *hosts, int position);

static inline int hosts_size(const Hosts *hosts, int host)
{
    return hosts->starts[host + 1] - hosts->starts[host];
}

/* These three take NULL as well. */

static inline bool hosts_follow_ranks(const Hosts *hosts)
{
    return !hosts || !hosts->ranks;
}

static inline int hosts_rank_at(const Hosts *hosts, int position)
{
    return hosts_follow_ranks(hosts) ? position : hosts->ranks[position];
}

static inline int hosts_position_of(const Hosts *hosts, int rank)
{
    return hosts_follow_ranks(hosts) ? rank : hosts->positions[rank];
}
