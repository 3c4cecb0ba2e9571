/* How MPI's envelopes map onto the core's. A tag's high word is the communicator's context, and
 * its low word the sender's rank above the program's tag.
 */
#pragma once

#include <limits.h>

#include "mpi/comm.h"
#include "mpi/datatype.h"
#include "mpi/request.h"
#include "mpi/runtime.h"
#include "mpi/status.h"

static inline Tag comm_tag(const Comm *comm, int tag)
{
    return (Tag){comm->context, (uint64_t)comm->rank << 32 | (uint32_t)tag};
}

/* `source` and `tag` may be wildcards. */
static inline Pattern comm_pattern(const Comm *comm, int source, int tag)
{
    Pattern pattern = {
        {comm->context, (uint64_t)source << 32 | (uint32_t)tag}, EXACT_MASK, ANY_PEER};
    if (UNLIKELY(tag < 0))
        pattern.mask.low <<= 32;
    if (UNLIKELY(source < 0))
        pattern.mask.low &= UINT32_MAX;
    else
        pattern.source = peer_map_at(&comm->peers, source);
    return pattern;
}

static inline void status_set_envelope(MPI_Status *status, Tag tag, uint64_t bytes)
{
    status_set(status, (int)(tag.low >> 32), (int)(uint32_t)tag.low, bytes);
}

static inline int check_tag(int tag)
{
    return LIKELY(tag >= 0) ? MPI_SUCCESS : fail(MPI_ERR_TAG, "the tag %d is negative", tag);
}

static inline bool names_rank_and_tag(const Comm *comm, int rank, int tag)
{
    return LIKELY((rank | tag) >= 0) && LIKELY(rank < comm->peers.size);
}

/* Both allow MPI_PROC_NULL, and the second allows wildcards. */

static inline int check_destination(const Comm *comm, int rank, int tag)
{
    if (rank != MPI_PROC_NULL)
        TRY(comm_check_rank(comm, rank));
    return check_tag(tag);
}

static inline int check_source(const Comm *comm, int rank, int tag)
{
    return check_destination(comm, rank == MPI_ANY_SOURCE ? MPI_PROC_NULL : rank,
                             tag == MPI_ANY_TAG ? 0 : tag);
}

/* The checked arguments of a send or a receive. */
typedef struct {
    Buffer buffer;
    Comm *comm;
    int rank, tag;
} Route;

/* The rest of the two below, for wildcards, MPI_PROC_NULL, a null datatype and errors. */
int route_check_slowly(const void *address, MPI_Count count, const Datatype *type, bool receiving,
                       const Comm *comm, int rank, int tag, Buffer *buffer);

static inline int route_check(const void *address, MPI_Count count, const Datatype *type,
                              bool receiving, int rank, int tag, Comm *comm, Route *route)
{
    route->comm = comm;
    route->rank = rank;
    route->tag = tag;
    if (names_rank_and_tag(comm, rank, tag) && LIKELY(type))
        return datatype_buffer(type, address, count, &route->buffer);
    Buffer buffer = {};
    TRY(route_check_slowly(address, count, type, receiving, comm, rank, tag, &buffer));
    route->buffer = buffer;
    return MPI_SUCCESS;
}

static inline int route_send(const void *address, MPI_Count count, const Datatype *type, int rank,
                             int tag, Comm *comm, Route *route)
{
    return route_check(address, count, type, false, rank, tag, comm, route);
}

static inline int route_receive(void *address, MPI_Count count, const Datatype *type, int rank,
                                int tag, Comm *comm, Route *route)
{
    return route_check(address, count, type, true, rank, tag, comm, route);
}

/* Sends at once, or does nothing and returns false. */
bool try_send(Route route);

/* These take the core's flags, and end at once for MPI_PROC_NULL. The operation holds the buffer's
 * layout until buffer_release. */
void send_start(Operation *send, Route route, int flags);
void receive_start(Operation *receive, Route route, int flags);

/* Gives the status and any truncation error of an ended receive. */
int receive_report(const Operation *receive, MPI_Status *status);
void send_report(const Operation *send, MPI_Status *status);
