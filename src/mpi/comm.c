/* The life of a communicator, its duplicates, and what a program may ask about it.
 *
 * Live communicators are kept in a hash table by context. Contexts are 60 random bits, so a clash
 * is most unlikely; the table turns one into a clear failure, where messages would go astray.
 */
#include "mpi/comm.h"

#include <inttypes.h>
#include <stdlib.h>

#include "job/job.h"
#include "mpi/attribute.h"
#include "mpi/bodies.h"
#include "mpi/errhandler.h"
#include "mpi/info.h"
#include "mpi/name.h"
#include "mpi/request.h"
#include "mpi/runtime.h"
#include "mpi/topology.h"

Comm comm_world, comm_self;

static struct {
    Comm **buckets;
    size_t capacity, count; /* the capacity is a power of two */
} live;

/* The link that points to the communicator with this context, or else the one at a chain's end. */
static Comm **find_live(uint64_t context)
{
    Comm **link = &live.buckets[context / CHANNELS & (live.capacity - 1)];
    while (*link && (*link)->context != context)
        link = &(*link)->next_in_bucket;
    return link;
}

Comm *comm_of_context(uint64_t context)
{
    return live.capacity ? *find_live(context & -(uint64_t)CHANNELS) : NULL;
}

static void link_live(Comm *comm)
{
    Comm **link = find_live(comm->context);
    if (*link)
        fatal("two live communicators have the context %#" PRIx64
              "; this was chance, and will not recur",
              comm->context);
    comm->next_in_bucket = NULL;
    *link = comm;
}

static void grow_live(void)
{
    Comm **old = live.buckets;
    size_t old_capacity = live.capacity;
    live.capacity = old_capacity ? 2 * old_capacity : 16;
    live.buckets = allocate_zeroed(live.capacity, sizeof(Comm *));
    for (size_t i = 0; i < old_capacity; i++) {
        for (Comm *comm = old[i], *next; comm; comm = next) {
            next = comm->next_in_bucket;
            link_live(comm);
        }
    }
    free(old);
}

static void comm_open(Comm *comm, Group *group, Group *remote, uint64_t context)
{
    comm->context = context;
    comm->rank = group->rank;
    comm->size = group->peers.size;
    comm->group = group_retain(group);
    comm->remote = remote ? group_retain(remote) : NULL;
    comm->peers = remote ? remote->peers : group->peers;
    comm->session = group->session;
    comm->team =
        team_create(endpoint, context, group->peers, group->rank, remote ? &remote->peers : NULL);
    if (live.count++ == live.capacity)
        grow_live();
    link_live(comm);
}

static void destroy_comm(Object *object)
{
    Comm *comm = (Comm *)object;
    *find_live(comm->context) = comm->next_in_bucket;
    live.count--;
    team_free(comm->team);
    topology_release(comm->topology);
    info_release(comm->hints);
    errhandler_release(object);
    group_release(comm->group);
    if (comm->remote)
        group_release(comm->remote);
    free(comm);
}

Comm *comm_create(Group *group, Group *remote, uint64_t context, Errhandler *errhandler)
{
    Comm *comm = allocate(sizeof *comm);
    *comm = (Comm){};
    object_create(&comm->object, KIND_COMM, destroy_comm);
    if (errhandler)
        errhandler_set(&comm->object, errhandler);
    comm_open(comm, group, remote, context);
    return comm;
}

Comm *comm_create_child(const Comm *parent, Group *group, uint64_t context)
{
    bool is_member = group->rank != MPI_UNDEFINED;
    Comm *child = is_member ? comm_create(group, NULL, context, parent->object.errhandler) : NULL;
    group_release(group);
    return child;
}

uint64_t comm_draw_context(void)
{
    static uint64_t drawn;
    return context_derive(~core_peer_id(endpoint, core_self(endpoint)), ++drawn);
}

static void predefine(Comm *comm, MPI_Comm handle, const char *name, Group *group, uint64_t context)
{
    object_predefine(&comm->object, KIND_COMM, HANDLE_VALUE(handle));
    name_predefine(&comm->object, name);
    comm_open(comm, group, NULL, context);
    group_release(group);
}

void comm_open_predefined(void)
{
    const Job *job = job_join();
    predefine(&comm_world, MPI_COMM_WORLD, "MPI_COMM_WORLD",
              group_from_range(job->size, 0, 1, NULL), context_derive(job->id, JOB_CONTEXT_WORLD));
    predefine(&comm_self, MPI_COMM_SELF, "MPI_COMM_SELF", group_from_range(1, job->rank, 1, NULL),
              comm_draw_context());
}

/* The objects stay whole, for requests that the program has left pending. */
void comm_close_predefined(void)
{
    Comm *both[] = {&comm_world, &comm_self};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        send_buffer_close(&both[i]->send_buffer);
        errhandler_release(&both[i]->object);
        both[i]->object.errhandler = NULL;
        handle_tables[KIND_COMM].predefined[predefined_slot(KIND_COMM, both[i]->object.handle)] =
            NULL;
    }
}

int mpi_comm_free(Comm **comm)
{
    Comm *doomed = *comm;
    if (!doomed->object.destroy)
        return fail(MPI_ERR_COMM, "%s cannot be freed",
                    doomed == &comm_world ? "MPI_COMM_WORLD" : "MPI_COMM_SELF");
    if (doomed->freed)
        return fail(MPI_ERR_COMM, "the communicator %#x has been freed already",
                    doomed->object.handle);
    TRY(attributes_delete(&doomed->object));
    doomed->freed = true;
    send_buffer_close(&doomed->send_buffer);
    /* In a session that follows MPI_Finalize, nothing else holds a process for its partners. */
    if (runtime_departed)
        coll_barrier(doomed->team);
    comm_release(doomed);
    *comm = NULL;
    return MPI_SUCCESS;
}

/* Duplicates. */

Comm *comm_duplicate_private(Comm *comm)
{
    Comm *copy =
        comm_create(comm->group, comm->remote, comm_next_context(comm), comm->object.errhandler);
    team_inherit(copy->team, comm->team);
    return copy;
}

int mpi_comm_dup_with_info(Comm *comm, Info *info, Comm **newcomm)
{
    Comm *copy = comm_duplicate_private(comm);
    copy->topology = topology_retain(comm->topology);
    comm_take_hints(copy, info);
    int error = attributes_copy(&comm->object, &copy->object);
    if (error)
        comm_release(copy);
    *newcomm = error ? NULL : copy;
    return error;
}

int mpi_comm_dup(Comm *comm, Comm **newcomm)
{
    return mpi_comm_dup_with_info(comm, NULL, newcomm);
}

int mpi_comm_idup_with_info(Comm *comm, Info *info, Comm **newcomm, Request **request)
{
    TRY(mpi_comm_dup_with_info(comm, info, newcomm));
    *request = request_finished();
    return MPI_SUCCESS;
}

int mpi_comm_idup(Comm *comm, Comm **newcomm, Request **request)
{
    return mpi_comm_idup_with_info(comm, NULL, newcomm, request);
}

/* Questions. */

int mpi_comm_rank(Comm *comm, int *rank)
{
    *rank = comm->rank;
    return MPI_SUCCESS;
}

int mpi_comm_size(Comm *comm, int *size)
{
    *size = comm->size;
    return MPI_SUCCESS;
}

int mpi_comm_group(Comm *comm, Group **group)
{
    *group = group_export(group_retain(comm->group));
    return MPI_SUCCESS;
}

int mpi_comm_test_inter(Comm *comm, int *flag)
{
    *flag = comm_is_inter(comm);
    return MPI_SUCCESS;
}

int mpi_comm_remote_size(Comm *comm, int *size)
{
    TRY(comm_check_inter(comm));
    *size = comm->peers.size;
    return MPI_SUCCESS;
}

int mpi_comm_remote_group(Comm *comm, Group **group)
{
    TRY(comm_check_inter(comm));
    *group = group_export(group_retain(comm->remote));
    return MPI_SUCCESS;
}

static int compare_groups_of(Comm *first, Comm *second)
{
    if (comm_is_inter(first) != comm_is_inter(second))
        return MPI_UNEQUAL;
    int local = group_compare(first->group, second->group);
    int remote = first->remote ? group_compare(first->remote, second->remote) : MPI_IDENT;
    if (local == MPI_UNEQUAL || remote == MPI_UNEQUAL)
        return MPI_UNEQUAL;
    return local == MPI_IDENT && remote == MPI_IDENT ? MPI_CONGRUENT : MPI_SIMILAR;
}

int mpi_comm_compare(Comm *comm1, Comm *comm2, int *result)
{
    *result = comm1 == comm2 ? MPI_IDENT : compare_groups_of(comm1, comm2);
    return MPI_SUCCESS;
}
