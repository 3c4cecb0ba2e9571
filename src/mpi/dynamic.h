/* Joining groups that were started apart: by spawning, through ports, or over a program's socket.
 */
#pragma once

#include <poll.h>

#include "mpi/comm.h"

/* In a spawned job, connects to the ranks that spawned it. MPI_Init calls this last. */
int dynamic_meet_parent(void);

/* What the root of one group has learnt from the root of another. */
typedef struct {
    uint64_t context;
    Group *remote;
} Acquaintance;

/* Collective. Makes the intercommunicator, or returns the root's `error` on every member. It takes
 * over `acquaintance`, which only the root fills in. */
int dynamic_conclude(Comm *comm, int root, int error, Acquaintance acquaintance, Comm **inter);

/* Waits for sockets until `deadline`, or for ever if that is 0. This process keeps up with its
 * messages meanwhile, and other threads may run. */
bool dynamic_await(struct pollfd *sockets, int count, int64_t deadline);

typedef enum { SIDE_CALLER, SIDE_CALLED, SIDE_EQUAL } Side;

/* Returns false, with errno set, if the socket failed. Otherwise `error` tells the outcome. */
bool dynamic_exchange(int socket, Side side, Group *group, Acquaintance *acquaintance, int *error);

/* These are local. `timeout` is in nanoseconds, or 0 for none. */
int port_open(bool this_host_only, char *port_name);
int port_accept(const char *port_name, Group *group, Acquaintance *acquaintance);
int port_connect(const char *port_name, Group *group, int64_t timeout, Acquaintance *acquaintance);

static inline int dynamic_check_root(const Comm *comm, int root)
{
    TRY(comm_check_intra(comm));
    if (root < 0 || root >= comm->size)
        return fail(MPI_ERR_ROOT, "the root %d is outside a communicator of %d", root, comm->size);
    return MPI_SUCCESS;
}

/* For an argument that only the root supplies, and that may be MPI_INFO_NULL. */
static inline int dynamic_resolve_info(MPI_Info handle, Info **info)
{
    *info = NULL;
    return handle == MPI_INFO_NULL ? MPI_SUCCESS : info_from_handle(handle, info);
}
