/* Groups: immutable ordered sets of the endpoint's peers, shared by all that use them. */
#pragma once

#include "core/core.h"
#include "core/peer_map.h"
#include "mpi/handle.h"

struct Group {
    Object object;
    PeerMap peers;
    int rank;          /* of this process, or MPI_UNDEFINED */
    int *by_peer;      /* a table's ranks in the order of their peers, made by the first search */
    Session *session;  /* retained; NULL in the world model */
    uint64_t exported; /* how many of the references are the program's */
};

extern Group group_empty;

/* Each gives a reference, to drop with group_release. The second takes over an allocated table. */
Group *group_from_range(int size, int first, int stride, Session *session);
Group *group_from_table(int size, int *table, Session *session);

static inline Group *group_retain(Group *group)
{
    object_retain(&group->object);
    return group;
}

static inline void group_release(Group *group)
{
    object_release(&group->object);
}

/* Turns a reference into one that the program frees: `*out = group_export(group_retain(group))`. */
static inline Group *group_export(Group *group)
{
    group->exported++;
    return group;
}

/* MPI_UNDEFINED if the peer is no member. Takes logarithmic time at worst. */
int group_rank_of(Group *group, int peer);

/* MPI_IDENT, MPI_SIMILAR or MPI_UNEQUAL. */
int group_compare(Group *first, Group *second);

/* The same on every process, whatever indices it has for the members. */
uint64_t group_digest(const Group *group);

/* The members' addresses, in an array to free, from which a process of any job makes the group. */
Address *group_addresses(const Group *group);
int group_from_addresses(int size, const Address *addresses, Session *session, Group **group);
