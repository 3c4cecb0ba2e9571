/* The bindings of reductions and scans. */
#include <stdckdint.h>

#include "mpi/collective.h"

static inline int set_reducer(Call *call, Op *op, Datatype *type)
{
    call->collective.reducer = &call->reducer;
    return op_reducer(op, type, &call->reducer);
}

/* For a process that both sends and receives. In place, what it sends lies in `recvbuf`. */
static inline int set_operands(Call *call, const void *sendbuf, MPI_Count sendcount, void *recvbuf,
                               MPI_Count recvcount, const Datatype *type)
{
    Buffer *send = &call->collective.send.first, *receive = &call->collective.receive.first;
    bool in_place = call_is_in_place(call, sendbuf);
    TRY(checked_buffer(in_place ? recvbuf : sendbuf, sendcount, type, send));
    TRY(checked_buffer(recvbuf, recvcount, type, receive));
    return in_place ? MPI_SUCCESS : check_apart(*send, *receive);
}

COLLECTIVE(mpi_reduce, mpi_ireduce, mpi_reduce_init, COLL_REDUCE,
           (const void *sendbuf, void *recvbuf, MPI_Count count, Datatype *type, Op *op, int root),
           (sendbuf, recvbuf, count, type, op, root))
{
    Role role;
    TRY(call_set_root(call, root, &role));
    if (!role.root && !role.member)
        return MPI_SUCCESS;
    TRY(set_reducer(call, op, type));
    if (role.root && role.member)
        return set_operands(call, sendbuf, count, recvbuf, count, type);
    if (role.root)
        return checked_buffer(recvbuf, count, type, &call->collective.receive.first);
    return checked_buffer(sendbuf, count, type, &call->collective.send.first);
}

COLLECTIVE(mpi_allreduce, mpi_iallreduce, mpi_allreduce_init, COLL_ALLREDUCE,
           (const void *sendbuf, void *recvbuf, MPI_Count count, Datatype *type, Op *op),
           (sendbuf, recvbuf, count, type, op))
{
    TRY(set_reducer(call, op, type));
    return set_operands(call, sendbuf, count, recvbuf, count, type);
}

COLLECTIVE(mpi_scan, mpi_iscan, mpi_scan_init, COLL_SCAN,
           (const void *sendbuf, void *recvbuf, MPI_Count count, Datatype *type, Op *op),
           (sendbuf, recvbuf, count, type, op))
{
    TRY(comm_check_intra(call->comm));
    TRY(set_reducer(call, op, type));
    return set_operands(call, sendbuf, count, recvbuf, count, type);
}

COLLECTIVE(mpi_exscan, mpi_iexscan, mpi_exscan_init, COLL_EXSCAN,
           (const void *sendbuf, void *recvbuf, MPI_Count count, Datatype *type, Op *op),
           (sendbuf, recvbuf, count, type, op))
{
    TRY(comm_check_intra(call->comm));
    TRY(set_reducer(call, op, type));
    /* Rank 0 gets nothing, and needs no buffer for it. */
    return set_operands(call, sendbuf, count, recvbuf, call->comm->rank || recvbuf ? count : 0,
                        type);
}

static int refuse_total(void)
{
    return fail(MPI_ERR_COUNT, "the counts of all ranks add up to more than 63 bits");
}

COLLECTIVE(mpi_reduce_scatter_block, mpi_ireduce_scatter_block, mpi_reduce_scatter_block_init,
           COLL_REDUCE_SCATTER,
           (const void *sendbuf, void *recvbuf, MPI_Count recvcount, Datatype *type, Op *op),
           (sendbuf, recvbuf, recvcount, type, op))
{
    MPI_Count total;
    if (ckd_mul(&total, recvcount, call->comm->size))
        return refuse_total();
    TRY(set_reducer(call, op, type));
    return set_operands(call, sendbuf, total, recvbuf, recvcount, type);
}

COLLECTIVE(mpi_reduce_scatter, mpi_ireduce_scatter, mpi_reduce_scatter_init, COLL_REDUCE_SCATTER,
           (const void *sendbuf, void *recvbuf, Counts recvcounts, Datatype *type, Op *op),
           (sendbuf, recvbuf, recvcounts, type, op))
{
    TRY(check_pointer(recvcounts.values, "recvcounts"));
    uint64_t *shares = call_table(call, call->comm->size, sizeof *shares);
    MPI_Count total = 0;
    for (int rank = 0; rank < call->comm->size; rank++) {
        MPI_Count count = counts_at(recvcounts, rank);
        if (count < 0)
            return fail(MPI_ERR_COUNT, "the count %lld for rank %d is negative", (long long)count,
                        rank);
        if (ckd_add(&total, total, count))
            return refuse_total();
        shares[rank] = (uint64_t)count * (uint64_t)type->size;
        /* Within one group all have the same counts, so all find alike whether they are even. */
        call->collective.varying |= shares[rank] != shares[0] || comm_is_inter(call->comm);
    }
    call->collective.shares = call->collective.varying ? shares : NULL;
    TRY(set_reducer(call, op, type));
    return set_operands(call, sendbuf, total, recvbuf, counts_at(recvcounts, call->comm->rank),
                        type);
}
