/* Groups: immutable ordered sets of the endpoint's peers, shared by all that use them. */
#pragma once

#include "base/fatal.h"
#include "core/core.h"
#include "core/peer_map.h"
#include "mpi/call.h"

struct Group {
    Object object;
    PeerMap peers;
    int rank;          /* of this process, or MPI_UNDEFINED */
    int *by_peer;      /* a table's ranks in the order of their peers, made by the first search */
    Session *session;  /* retained; NULL in the world model */
    uint64_t exported; /* how many of the references are the program's */
};

extern Group group_empty;

static inline int *allocate_ranks(int count)
{
    return allocate((unsigned)count * sizeof(int));
}

/* Each gives a reference, to drop with group_release. The first two take peers and the next two
 * ranks, all distinct. An array comes from allocate_ranks, and is taken over. */
Group *group_from_range(int size, int first, int stride, Session *session);
Group *group_from_table(int size, int *table, Session *session);
Group *group_slice(Group *group, int size, int first, int stride);
Group *group_select(const Group *group, int size, int *ranks);
Group *group_union(Group *first, Group *second);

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

int group_count_common(Group *first, Group *second);
bool group_is_in_job(const Group *group);

/* These are the same on every process, whatever indices it has for the members. */
uint64_t group_member_id(const Group *group, int rank);
uint64_t group_digest(const Group *group);

/* The members' addresses, in an array to free, from which a process of any job makes the group. */
void group_have_listen(const Group *group); /* as core_have_listen, for members that wait */
Address *group_addresses(const Group *group);
int group_from_addresses(int size, const Address *addresses, Session *session, Group **group);

/* Neither MPI_PROC_NULL nor a wildcard passes. */
static inline int check_rank(int rank, int size)
{
    if (LIKELY((unsigned)rank < (unsigned)size))
        return MPI_SUCCESS;
    return fail(MPI_ERR_RANK, "the rank %d is outside a group of %d", rank, size);
}

static inline int check_list(const void *array, int length, const char *name)
{
    if (length < 0)
        return fail(MPI_ERR_ARG, "the length %d of %s is negative", length, name);
    return length ? check_pointer(array, name) : MPI_SUCCESS;
}
