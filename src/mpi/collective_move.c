/* The bindings of collectives that only move data, among all ranks or among neighbours.
 *
 * The plain, v and w variants differ only in how they lay out a buffer's blocks, so each passes its
 * two buffers as a Side to a function that they share.
 */
#include "mpi/collective.h"
#include "mpi/topology.h"

typedef enum { SIDE_PLAIN, SIDE_V, SIDE_W } SideForm;

/* One buffer's arguments, unchecked: a process may have no use for them. */
typedef struct {
    SideForm form;
    const void *address;
    MPI_Count count;
    MPI_Datatype type;
    Counts counts, displacements;
    const MPI_Datatype *types;
} Side;

static inline Side plain(const void *address, MPI_Count count, MPI_Datatype type)
{
    return (Side){SIDE_PLAIN, address, count, .type = type};
}

static inline Side varied(const void *address, Counts counts, Counts displacements,
                          MPI_Datatype type)
{
    return (Side){SIDE_V, address, .type = type, .counts = counts, .displacements = displacements};
}

static inline Side typed(const void *address, Counts counts, Counts displacements,
                         const MPI_Datatype *types)
{
    return (Side){SIDE_W, address, .counts = counts, .displacements = displacements,
                  .types = types};
}

/* A block that is empty needs no type. */
static inline int resolve_block(const void *address, MPI_Count count, MPI_Datatype handle,
                                Blocks *out)
{
    *out = (Blocks){};
    if (!count && handle == MPI_DATATYPE_NULL)
        return MPI_SUCCESS;
    Datatype *type;
    TRY(datatype_from_handle(handle, &type));
    out->stride = (int64_t)((uint64_t)count * (uint64_t)type->extent);
    return checked_buffer(address, count, type, &out->first);
}

/* The one block of a plain side, the same for every receiver. */
static inline int resolve_one(Side side, Blocks *out)
{
    TRY(resolve_block(side.address, side.count, side.type, out));
    out->stride = 0;
    return MPI_SUCCESS;
}

static int resolve_varying(Call *call, Side side, int count, Blocks *out)
{
    if (count &&
        (!side.counts.values || !side.displacements.values || (side.form == SIDE_W && !side.types)))
        return fail(MPI_ERR_ARG, "an array of counts, displacements or types is NULL");
    Buffer *table = call_table(call, count, sizeof *table);
    *out = (Blocks){.each = table};
    for (int index = 0; index < count; index++) {
        MPI_Count elements = counts_at(side.counts, index);
        table[index] = (Buffer){};
        if (!elements)
            continue;
        Datatype *type;
        TRY(datatype_from_handle(side.form == SIDE_W ? side.types[index] : side.type, &type));
        uintptr_t offset = (uintptr_t)counts_at(side.displacements, index);
        if (side.form == SIDE_V)
            offset *= (uintptr_t)type->extent;
        if (side.address == MPI_IN_PLACE)
            offset = 0; /* so that it is refused */
        TRY(checked_buffer((void *)((uintptr_t)side.address + offset), elements, type,
                           &table[index]));
    }
    return MPI_SUCCESS;
}

static inline int resolve_blocks(Call *call, Side side, int count, Blocks *out)
{
    if (side.form != SIDE_PLAIN)
        return resolve_varying(call, side, count, out);
    return resolve_block(side.address, count ? side.count : 0, side.type, out);
}

/* Of a gather or a scatter: every member has `one` block, and whoever is a root has `all`. */
static inline int resolve_one_and_all(Call *call, Role role, Side one, Blocks *one_out, Side all,
                                      Blocks *all_out)
{
    const Comm *comm = call->comm;
    call->collective.varying = all.form != SIDE_PLAIN;
    if (role.root)
        TRY(resolve_blocks(call, all, comm->peers.size, all_out));
    if (!role.root || comm->remote)
        return role.member ? resolve_one(one, one_out) : MPI_SUCCESS;
    if (call_is_in_place(call, one.address)) {
        one_out->first = blocks_at(all_out, comm->rank);
        return MPI_SUCCESS;
    }
    TRY(resolve_one(one, one_out));
    return check_apart(one_out->first, blocks_at(all_out, comm->rank));
}

static inline int gather(Call *call, Side send, Side receive, int root)
{
    Role role;
    TRY(call_set_root(call, root, &role));
    return resolve_one_and_all(call, role, send, &call->collective.send, receive,
                               &call->collective.receive);
}

static inline int scatter(Call *call, Side send, Side receive, int root)
{
    Role role;
    TRY(call_set_root(call, root, &role));
    return resolve_one_and_all(call, role, receive, &call->collective.receive, send,
                               &call->collective.send);
}

static inline int allgather(Call *call, Side send, Side receive)
{
    return resolve_one_and_all(call, (Role){.root = true, .member = true}, send,
                               &call->collective.send, receive, &call->collective.receive);
}

static inline int alltoall(Call *call, Side send, Side receive)
{
    const Comm *comm = call->comm;
    Collective *collective = &call->collective;
    collective->varying = receive.form != SIDE_PLAIN;
    collective->in_place = call_is_in_place(call, send.address);
    TRY(resolve_blocks(call, receive, comm->peers.size, &collective->receive));
    if (collective->in_place) {
        collective->send = collective->receive;
        return MPI_SUCCESS;
    }
    TRY(resolve_blocks(call, send, comm->peers.size, &collective->send));
    if (comm->remote)
        return MPI_SUCCESS;
    return check_apart(blocks_at(&collective->send, comm->rank),
                       blocks_at(&collective->receive, comm->rank));
}

static int neighbour_alltoall(Call *call, Side send, Side receive)
{
    TRY(topology_check(call->comm));
    const Neighbours *neighbours = call->collective.neighbours = &call->comm->topology->neighbours;
    TRY(resolve_blocks(call, send, neighbours->destination_count, &call->collective.send));
    return resolve_blocks(call, receive, neighbours->source_count, &call->collective.receive);
}

static int neighbour_allgather(Call *call, Side send, Side receive)
{
    TRY(neighbour_alltoall(call, send, receive));
    call->collective.send.stride = 0;
    return MPI_SUCCESS;
}

COLLECTIVE(mpi_bcast, mpi_ibcast, mpi_bcast_init, COLL_BCAST,
           (void *buffer, MPI_Count count, Datatype *type, int root), (buffer, count, type, root))
{
    Role role;
    TRY(call_set_root(call, root, &role));
    if (!role.root && !role.member)
        return MPI_SUCCESS;
    return checked_buffer(buffer, count, type, &call->collective.receive.first);
}

COLLECTIVE(mpi_gather, mpi_igather, mpi_gather_init, COLL_GATHER,
           (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
            MPI_Count recvcount, MPI_Datatype recvtype, int root),
           (sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, root))
{
    return gather(call, plain(sendbuf, sendcount, sendtype), plain(recvbuf, recvcount, recvtype),
                  root);
}

COLLECTIVE(mpi_gatherv, mpi_igatherv, mpi_gatherv_init, COLL_GATHER,
           (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
            Counts recvcounts, Counts rdispls, MPI_Datatype recvtype, int root),
           (sendbuf, sendcount, sendtype, recvbuf, recvcounts, rdispls, recvtype, root))
{
    return gather(call, plain(sendbuf, sendcount, sendtype),
                  varied(recvbuf, recvcounts, rdispls, recvtype), root);
}

COLLECTIVE(mpi_scatter, mpi_iscatter, mpi_scatter_init, COLL_SCATTER,
           (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
            MPI_Count recvcount, MPI_Datatype recvtype, int root),
           (sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, root))
{
    return scatter(call, plain(sendbuf, sendcount, sendtype), plain(recvbuf, recvcount, recvtype),
                   root);
}

COLLECTIVE(mpi_scatterv, mpi_iscatterv, mpi_scatterv_init, COLL_SCATTER,
           (const void *sendbuf, Counts sendcounts, Counts sdispls, MPI_Datatype sendtype,
            void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int root),
           (sendbuf, sendcounts, sdispls, sendtype, recvbuf, recvcount, recvtype, root))
{
    return scatter(call, varied(sendbuf, sendcounts, sdispls, sendtype),
                   plain(recvbuf, recvcount, recvtype), root);
}

COLLECTIVE(mpi_allgather, mpi_iallgather, mpi_allgather_init, COLL_ALLGATHER,
           (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
            MPI_Count recvcount, MPI_Datatype recvtype),
           (sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype))
{
    return allgather(call, plain(sendbuf, sendcount, sendtype),
                     plain(recvbuf, recvcount, recvtype));
}

COLLECTIVE(mpi_allgatherv, mpi_iallgatherv, mpi_allgatherv_init, COLL_ALLGATHER,
           (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
            Counts recvcounts, Counts rdispls, MPI_Datatype recvtype),
           (sendbuf, sendcount, sendtype, recvbuf, recvcounts, rdispls, recvtype))
{
    return allgather(call, plain(sendbuf, sendcount, sendtype),
                     varied(recvbuf, recvcounts, rdispls, recvtype));
}

COLLECTIVE(mpi_alltoall, mpi_ialltoall, mpi_alltoall_init, COLL_ALLTOALL,
           (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
            MPI_Count recvcount, MPI_Datatype recvtype),
           (sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype))
{
    return alltoall(call, plain(sendbuf, sendcount, sendtype), plain(recvbuf, recvcount, recvtype));
}

COLLECTIVE(mpi_alltoallv, mpi_ialltoallv, mpi_alltoallv_init, COLL_ALLTOALL,
           (const void *sendbuf, Counts sendcounts, Counts sdispls, MPI_Datatype sendtype,
            void *recvbuf, Counts recvcounts, Counts rdispls, MPI_Datatype recvtype),
           (sendbuf, sendcounts, sdispls, sendtype, recvbuf, recvcounts, rdispls, recvtype))
{
    return alltoall(call, varied(sendbuf, sendcounts, sdispls, sendtype),
                    varied(recvbuf, recvcounts, rdispls, recvtype));
}

COLLECTIVE(mpi_alltoallw, mpi_ialltoallw, mpi_alltoallw_init, COLL_ALLTOALL,
           (const void *sendbuf, Counts sendcounts, Counts sdispls, const MPI_Datatype *sendtypes,
            void *recvbuf, Counts recvcounts, Counts rdispls, const MPI_Datatype *recvtypes),
           (sendbuf, sendcounts, sdispls, sendtypes, recvbuf, recvcounts, rdispls, recvtypes))
{
    return alltoall(call, typed(sendbuf, sendcounts, sdispls, sendtypes),
                    typed(recvbuf, recvcounts, rdispls, recvtypes));
}

COLLECTIVE(mpi_neighbor_allgather, mpi_ineighbor_allgather, mpi_neighbor_allgather_init,
           COLL_NEIGHBOURS,
           (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
            MPI_Count recvcount, MPI_Datatype recvtype),
           (sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype))
{
    return neighbour_allgather(call, plain(sendbuf, sendcount, sendtype),
                               plain(recvbuf, recvcount, recvtype));
}

COLLECTIVE(mpi_neighbor_allgatherv, mpi_ineighbor_allgatherv, mpi_neighbor_allgatherv_init,
           COLL_NEIGHBOURS,
           (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
            Counts recvcounts, Counts rdispls, MPI_Datatype recvtype),
           (sendbuf, sendcount, sendtype, recvbuf, recvcounts, rdispls, recvtype))
{
    return neighbour_allgather(call, plain(sendbuf, sendcount, sendtype),
                               varied(recvbuf, recvcounts, rdispls, recvtype));
}

COLLECTIVE(mpi_neighbor_alltoall, mpi_ineighbor_alltoall, mpi_neighbor_alltoall_init,
           COLL_NEIGHBOURS,
           (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
            MPI_Count recvcount, MPI_Datatype recvtype),
           (sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype))
{
    return neighbour_alltoall(call, plain(sendbuf, sendcount, sendtype),
                              plain(recvbuf, recvcount, recvtype));
}

COLLECTIVE(mpi_neighbor_alltoallv, mpi_ineighbor_alltoallv, mpi_neighbor_alltoallv_init,
           COLL_NEIGHBOURS,
           (const void *sendbuf, Counts sendcounts, Counts sdispls, MPI_Datatype sendtype,
            void *recvbuf, Counts recvcounts, Counts rdispls, MPI_Datatype recvtype),
           (sendbuf, sendcounts, sdispls, sendtype, recvbuf, recvcounts, rdispls, recvtype))
{
    return neighbour_alltoall(call, varied(sendbuf, sendcounts, sdispls, sendtype),
                              varied(recvbuf, recvcounts, rdispls, recvtype));
}

COLLECTIVE(mpi_neighbor_alltoallw, mpi_ineighbor_alltoallw, mpi_neighbor_alltoallw_init,
           COLL_NEIGHBOURS,
           (const void *sendbuf, Counts sendcounts, const MPI_Aint *sdispls,
            const MPI_Datatype *sendtypes, void *recvbuf, Counts recvcounts,
            const MPI_Aint *rdispls, const MPI_Datatype *recvtypes),
           (sendbuf, sendcounts, sdispls, sendtypes, recvbuf, recvcounts, rdispls, recvtypes))
{
    return neighbour_alltoall(call, typed(sendbuf, sendcounts, COUNTS_OF(sdispls), sendtypes),
                              typed(recvbuf, recvcounts, COUNTS_OF(rdispls), recvtypes));
}
