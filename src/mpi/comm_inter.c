/* Making and merging intercommunicators.
 *
 * Two leaders introduce their groups to each other, and each then introduces the other's to its
 * own. Peer indices mean the same throughout a job, so a group travels as indices where it and its
 * audience lie within one job, and as addresses otherwise.
 */
#include <stdlib.h>

#include "job/job.h"
#include "mpi/bodies.h"
#include "mpi/comm.h"
#include "mpi/errhandler.h"
#include "mpi/point_to_point.h"

/* Goes ahead of a list of the members. */
typedef struct {
    uint64_t context;
    int32_t size; /* 0 tells of a failure */
    int32_t by_address;
} Introduction;

static uint64_t list_length(Introduction introduction)
{
    return introduction.size * (introduction.by_address ? sizeof(Address) : sizeof(int));
}

static void *list_members(const Group *group, bool audience_in_job, Introduction *introduction)
{
    introduction->size = group->peers.size;
    introduction->by_address = !audience_in_job || !group_is_in_job(group);
    if (introduction->by_address)
        return group_addresses(group);
    int *peers = allocate_ranks(group->peers.size);
    for (int rank = 0; rank < group->peers.size; rank++)
        peers[rank] = peer_map_at(&group->peers, rank);
    return peers;
}

/* Takes over `list`. */
static int read_members(Introduction introduction, void *list, Session *session, Group **group)
{
    if (!introduction.by_address) {
        *group = group_from_table(introduction.size, list, session);
        return MPI_SUCCESS;
    }
    int error = group_from_addresses(introduction.size, list, session, group);
    free(list);
    return error;
}

int intercomm_create_by_leader(Comm *local, int leader, uint64_t context, Group *remote,
                               Comm **inter)
{
    Introduction introduction = {.context = context};
    void *list = NULL;
    if (local->rank == leader && remote)
        list = list_members(remote, group_is_in_job(local->group), &introduction);
    coll_bcast(local->team, buffer_of_bytes(&introduction, sizeof introduction), leader);
    if (!introduction.size) {
        free(list);
        return fail(MPI_ERR_OTHER, "the leader, rank %d, did not meet the other group", leader);
    }
    if (!list)
        list = allocate(list_length(introduction));
    coll_bcast(local->team, buffer_of_bytes(list, list_length(introduction)), leader);

    TRY(read_members(introduction, list, local->session, &remote));
    *inter = comm_create(local->group, remote, introduction.context, local->object.errhandler);
    group_release(remote);
    return MPI_SUCCESS;
}

static void exchange(int peer, Tag tag, Buffer mine, Buffer theirs)
{
    Operation send;
    core_send(endpoint, &send, peer, tag, mine, 0);
    comm_receive_bytes(peer, tag, theirs.base, theirs.length);
    CORE_WAIT_UNTIL(endpoint, operation_has_ended(&send));
}

static int check_disjoint(Group *local, Group *remote)
{
    int common = group_count_common(local, remote);
    return common ? fail(MPI_ERR_GROUP, "the two groups have %d members in common", common)
                  : MPI_SUCCESS;
}

static int meet_leader(Group *group, MPI_Comm bridge_handle, int remote_leader, int tag,
                       uint64_t *context, Group **remote)
{
    Comm *bridge;
    TRY(comm_from_handle(bridge_handle, &bridge));
    TRY(comm_check_rank(bridge, remote_leader));
    TRY(check_tag(tag));
    int peer = peer_map_at(&bridge->peers, remote_leader);
    if (group_rank_of(group, peer) != MPI_UNDEFINED)
        return fail(MPI_ERR_RANK, "the remote leader, rank %d, is in the local group",
                    remote_leader);

    Tag meeting = {bridge->context + CHANNEL_LEADERS, tag};
    Introduction mine = {.context = comm_draw_context()}, theirs = {};
    group_have_listen(group);
    void *my_list = list_members(group, peer < job_join()->size, &mine);
    exchange(peer, meeting, buffer_of_bytes(&mine, sizeof mine),
             buffer_of_bytes(&theirs, sizeof theirs));
    void *their_list = allocate(list_length(theirs));
    exchange(peer, meeting, buffer_of_bytes(my_list, list_length(mine)),
             buffer_of_bytes(their_list, list_length(theirs)));
    free(my_list);
    *context = mine.context ^ theirs.context;
    TRY(read_members(theirs, their_list, group->session, remote));
    return check_disjoint(group, *remote);
}

int mpi_intercomm_create(Comm *local_comm, int local_leader, MPI_Comm peer_comm, int remote_leader,
                         int tag, Comm **newintercomm)
{
    TRY(comm_check_intra(local_comm));
    TRY(comm_check_rank(local_comm, local_leader));
    uint64_t context = 0;
    Group *remote = NULL;
    int own_error = MPI_SUCCESS;
    if (local_comm->rank == local_leader)
        own_error =
            meet_leader(local_comm->group, peer_comm, remote_leader, tag, &context, &remote);
    int error = intercomm_create_by_leader(local_comm, local_leader, context,
                                           own_error ? NULL : remote, newintercomm);
    if (remote)
        group_release(remote);
    return own_error ? own_error : error;
}

static int meet_leader_of(Group *group, MPI_Group remote_handle, int remote_leader,
                          const char *stringtag, uint64_t *context, Group **remote)
{
    TRY(group_from_handle(remote_handle, remote));
    TRY(check_rank(remote_leader, (*remote)->peers.size));
    TRY(check_disjoint(group, *remote));
    Tag meeting;
    TRY(meeting_tag(stringtag, group_digest(group) ^ group_digest(*remote), &meeting));
    uint64_t mine = comm_draw_context(), theirs = 0;
    exchange(peer_map_at(&(*remote)->peers, remote_leader), meeting,
             buffer_of_bytes(&mine, sizeof mine), buffer_of_bytes(&theirs, sizeof theirs));
    *context = mine ^ theirs;
    return MPI_SUCCESS;
}

/* Only the leader need know the remote group, so the others hear of it in a passing communicator.
 */
int mpi_intercomm_create_from_groups(Group *local_group, int local_leader, MPI_Group remote_group,
                                     int remote_leader, const char *stringtag, Info *info,
                                     Errhandler *errhandler, Comm **newintercomm)
{
    *newintercomm = NULL;
    TRY(errhandler_check(errhandler, KIND_COMM));
    if (!local_group->peers.size || remote_group == MPI_GROUP_EMPTY)
        return MPI_SUCCESS;
    if (local_group->rank == MPI_UNDEFINED)
        return fail(MPI_ERR_GROUP, "this process is not in the local group");
    TRY(check_rank(local_leader, local_group->peers.size));
    Comm *local;
    TRY(mpi_comm_create_from_group(local_group, stringtag, NULL, errhandler, &local));
    uint64_t context = 0;
    Group *remote = NULL;
    int own_error = MPI_SUCCESS;
    if (local->rank == local_leader)
        own_error =
            meet_leader_of(local_group, remote_group, remote_leader, stringtag, &context, &remote);
    int error = intercomm_create_by_leader(local, local_leader, context, own_error ? NULL : remote,
                                           newintercomm);
    comm_release(local);
    comm_take_hints(*newintercomm, info);
    return own_error ? own_error : error;
}

bool intercomm_local_comes_first(const Comm *inter)
{
    return group_member_id(inter->group, 0) < group_member_id(inter->remote, 0);
}

int mpi_intercomm_merge(Comm *intercomm, int high, Comm **newintracomm)
{
    TRY(comm_check_inter(intercomm));
    int64_t we_are_high = high != 0, they_are_high = 0;
    coll_allreduce(intercomm->team, buffer_of_bytes(&we_are_high, sizeof we_are_high),
                   buffer_of_bytes(&they_are_high, sizeof they_are_high), &coll_max_int64);
    bool first = we_are_high == they_are_high ? intercomm_local_comes_first(intercomm) : !high;
    Group *local = intercomm->group, *remote = intercomm->remote;
    Group *merged = first ? group_union(local, remote) : group_union(remote, local);
    *newintracomm = comm_create_child(intercomm, merged, comm_next_context(intercomm));
    return MPI_SUCCESS;
}
