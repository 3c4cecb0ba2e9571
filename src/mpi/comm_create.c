/* Intracommunicators over a group that the program names.
 *
 * Where the whole parent takes part, the context is derived and nothing is sent. Otherwise the
 * group's first member draws one and passes it down a tree, under a tag that holds the group's
 * digest, so that creations of different groups never meet.
 */
#include "mpi/bodies.h"
#include "mpi/comm.h"
#include "mpi/errhandler.h"
#include "mpi/point_to_point.h"

void comm_send_bytes(int peer, Tag tag, const void *bytes, uint64_t length)
{
    Operation send;
    core_send(endpoint, &send, peer, tag, buffer_of_bytes(bytes, length), 0);
    CORE_WAIT_UNTIL(endpoint, operation_has_ended(&send));
}

void comm_receive_bytes(int peer, Tag tag, void *bytes, uint64_t length)
{
    Operation receive;
    core_receive(endpoint, &receive, (Pattern){tag, EXACT_MASK, peer},
                 buffer_of_bytes(bytes, length), 0);
    CORE_WAIT_FOR_OPERATION(endpoint, &receive);
}

/* Passes the leader's `context` to the other members of a group that has no communicator yet. */
static uint64_t group_share_context(const Group *group, int leader, Tag tag, uint64_t context)
{
    enum { FAN_OUT = 4 };
    int64_t size = group->peers.size, place = (group->rank + size - leader) % size;
    if (place) {
        int parent = (int)(((place - 1) / FAN_OUT + leader) % size);
        comm_receive_bytes(peer_map_at(&group->peers, parent), tag, &context, sizeof context);
    }
    for (int64_t child = FAN_OUT * place + 1; child <= FAN_OUT * (place + 1) && child < size;
         child++)
        comm_send_bytes(peer_map_at(&group->peers, (int)((child + leader) % size)), tag, &context,
                        sizeof context);
    return context;
}

int meeting_tag(const char *text, uint64_t digest, Tag *tag)
{
    if (strlen(text) > MPI_MAX_STRINGTAG_LEN)
        return fail(MPI_ERR_ARG, "the string tag has %zu characters, and the limit is %d",
                    strlen(text), MPI_MAX_STRINGTAG_LEN);
    *tag = (Tag){CHANNEL_CREATE_GROUP, hash_text(digest, text)};
    return MPI_SUCCESS;
}

static int check_subgroup(Comm *comm, Group *group)
{
    int strangers = group->peers.size - group_count_common(group, comm->group);
    if (strangers)
        return fail(MPI_ERR_GROUP, "%d of the group's %d members are not in the communicator",
                    strangers, group->peers.size);
    return MPI_SUCCESS;
}

int mpi_comm_create(Comm *comm, Group *group, Comm **newcomm)
{
    *newcomm = NULL;
    bool is_member = group->rank != MPI_UNDEFINED;
    int error = check_subgroup(comm, group);
    /* Even a process that fails takes its part, to stay in step with the others. */
    if (comm_is_inter(comm)) {
        mpi_comm_split(comm, is_member && !error ? 0 : MPI_UNDEFINED, group->rank, newcomm);
        return error;
    }
    uint64_t context = comm_next_context(comm);
    if (is_member && !error)
        *newcomm = comm_create(group, NULL, context_derive(context, group_member_id(group, 0)),
                               comm->object.errhandler);
    return error;
}

static Comm *create_by_members(Group *group, Tag tag, Errhandler *errhandler)
{
    if (group->rank == MPI_UNDEFINED)
        return NULL;
    uint64_t context = group_share_context(group, 0, tag, comm_draw_context());
    return comm_create(group, NULL, context, errhandler);
}

int mpi_comm_create_group(Comm *comm, Group *group, int tag, Comm **newcomm)
{
    TRY(comm_check_intra(comm));
    TRY(check_tag(tag));
    TRY(check_subgroup(comm, group));
    Tag meeting = {comm->context + CHANNEL_CREATE_GROUP, hash_combine(group_digest(group), tag)};
    *newcomm = create_by_members(group, meeting, comm->object.errhandler);
    return MPI_SUCCESS;
}

int mpi_comm_create_from_group(Group *group, const char *stringtag, Info *info,
                               Errhandler *errhandler, Comm **newcomm)
{
    Tag meeting;
    TRY(errhandler_check(errhandler, KIND_COMM));
    TRY(meeting_tag(stringtag, group_digest(group), &meeting));
    *newcomm = create_by_members(group, meeting, errhandler);
    comm_take_hints(*newcomm, info);
    return MPI_SUCCESS;
}
