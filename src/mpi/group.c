/* Groups as the library uses them: making, searching and comparing.
 *
 * Evenly spaced peers are kept as three numbers however they were listed, so a table is never
 * evenly spaced. All empty groups are the one `group_empty`.
 */
#include "mpi/group.h"

#include <stdlib.h>

#include "base/fatal.h"
#include "base/hash.h"
#include "job/job.h"
#include "mpi/error.h"
#include "mpi/runtime.h"
#include "mpi/session.h"

Group group_empty = {.peers.stride = 1, .rank = MPI_UNDEFINED, .exported = UINT64_MAX / 2};

__attribute__((constructor)) static void predefine_empty_group(void)
{
    object_predefine(&group_empty.object, KIND_GROUP, HANDLE_VALUE(MPI_GROUP_EMPTY));
}

static void destroy_group(Object *object)
{
    Group *group = (Group *)object;
    if (group->session)
        object_release(&group->session->object);
    free(group->peers.table);
    free(group->by_peer);
    free(group);
}

static Group *create_group(PeerMap peers, int rank, Session *session)
{
    Group *group = allocate(sizeof *group);
    *group = (Group){.peers = peers, .rank = rank, .session = session};
    object_create(&group->object, KIND_GROUP, destroy_group);
    if (session)
        object_retain(&session->object);
    return group;
}

static int search_range(const PeerMap *peers, int peer)
{
    int distance = peer - peers->first, rank = distance / peers->stride;
    bool found = distance % peers->stride == 0 && rank >= 0 && rank < peers->size;
    return found ? rank : MPI_UNDEFINED;
}

Group *group_from_range(int size, int first, int stride, Session *session)
{
    if (!size)
        return group_retain(&group_empty);
    PeerMap peers = {size, first, size > 1 ? stride : 1, NULL};
    return create_group(peers, search_range(&peers, core_self(endpoint)), session);
}

static bool is_evenly_spaced(int size, const int *table)
{
    for (int i = 2; i < size; i++)
        if (table[i] - table[i - 1] != table[1] - table[0])
            return false;
    return true;
}

Group *group_from_table(int size, int *table, Session *session)
{
    if (is_evenly_spaced(size, table)) {
        int first = size ? table[0] : 0, stride = size > 1 ? table[1] - first : 1;
        free(table);
        return group_from_range(size, first, stride, session);
    }
    int self = core_self(endpoint), rank = MPI_UNDEFINED;
    for (int i = 0; i < size; i++)
        if (table[i] == self)
            rank = i;
    table =
        reallocate(table, size, sizeof *table); /* callers allocate for the most they may need */
    return create_group((PeerMap){.size = size, .table = table}, rank, session);
}

Group *group_select(const Group *group, int size, int *ranks)
{
    for (int i = 0; i < size; i++)
        ranks[i] = peer_map_at(&group->peers, ranks[i]);
    return group_from_table(size, ranks, group->session);
}

Group *group_slice(Group *group, int size, int first, int stride)
{
    const PeerMap *peers = &group->peers;
    if (size == peers->size && first == 0)
        return group_retain(group);
    if (!peers->table)
        return group_from_range(size, peer_map_at(peers, first),
                                size > 1 ? stride * peers->stride : 1, group->session);
    int *ranks = allocate_ranks(size);
    for (int i = 0; i < size; i++)
        ranks[i] = first + i * stride;
    return group_select(group, size, ranks);
}

static int compare_peers(const void *left, const void *right, void *peers)
{
    const int *table = peers;
    return table[*(const int *)left] - table[*(const int *)right];
}

static int search_table(Group *group, int peer)
{
    int size = group->peers.size, *table = group->peers.table;
    if (!group->by_peer) {
        group->by_peer = allocate_ranks(size);
        for (int rank = 0; rank < size; rank++)
            group->by_peer[rank] = rank;
        qsort_r(group->by_peer, size, sizeof(int), compare_peers, table);
    }
    for (int low = 0, high = size; low < high;) {
        int middle = low + (high - low) / 2, rank = group->by_peer[middle];
        if (table[rank] == peer)
            return rank;
        if (table[rank] < peer)
            low = middle + 1;
        else
            high = middle;
    }
    return MPI_UNDEFINED;
}

int group_rank_of(Group *group, int peer)
{
    return group->peers.table ? search_table(group, peer) : search_range(&group->peers, peer);
}

int group_count_common(Group *first, Group *second)
{
    if (first == second)
        return first->peers.size;
    int common = 0;
    for (int rank = 0; rank < first->peers.size; rank++)
        common += group_rank_of(second, peer_map_at(&first->peers, rank)) != MPI_UNDEFINED;
    return common;
}

static bool have_same_order(const PeerMap *left, const PeerMap *right)
{
    if (left->table && right->table)
        return left == right || !memcmp(left->table, right->table, left->size * sizeof(int));
    return left->table == right->table && left->first == right->first &&
           left->stride == right->stride;
}

int group_compare(Group *first, Group *second)
{
    if (first->peers.size != second->peers.size)
        return MPI_UNEQUAL;
    if (have_same_order(&first->peers, &second->peers))
        return MPI_IDENT;
    return group_count_common(first, second) == first->peers.size ? MPI_SIMILAR : MPI_UNEQUAL;
}

bool group_is_in_job(const Group *group)
{
    int job_size = job_join()->size;
    for (int rank = 0; rank < group->peers.size; rank++)
        if (peer_map_at(&group->peers, rank) >= job_size)
            return false;
    return true;
}

uint64_t group_member_id(const Group *group, int rank)
{
    return core_peer_id(endpoint, peer_map_at(&group->peers, rank));
}

uint64_t group_digest(const Group *group)
{
    uint64_t digest = group->peers.size;
    for (int rank = 0; rank < group->peers.size; rank++)
        digest = hash_combine(digest, group_member_id(group, rank));
    return digest;
}

void group_have_listen(const Group *group)
{
    for (int rank = 0; rank < group->peers.size; rank++)
        core_have_listen(endpoint, peer_map_at(&group->peers, rank));
}

Address *group_addresses(const Group *group)
{
    Address *addresses = allocate_zeroed(group->peers.size, sizeof *addresses);
    for (int rank = 0; rank < group->peers.size; rank++)
        core_peer_address(endpoint, peer_map_at(&group->peers, rank), &addresses[rank]);
    return addresses;
}

int group_from_addresses(int size, const Address *addresses, Session *session, Group **group)
{
    int *table = allocate_ranks(size);
    for (int rank = 0; rank < size; rank++) {
        table[rank] = core_add_peer(endpoint, &addresses[rank]);
        if (table[rank] < 0) {
            free(table);
            return fail(MPI_ERR_OTHER, "rank %d of the other group cannot be reached", rank);
        }
    }
    *group = group_from_table(size, table, session);
    return MPI_SUCCESS;
}
