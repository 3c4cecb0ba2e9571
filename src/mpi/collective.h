/* What the bindings of collectives share.
 *
 * A collective's arguments are checked and turned into a Collective by one function, whichever of
 * its three forms was called: blocking, started or persistent.
 */
#pragma once

#include "mpi/bodies.h"
#include "mpi/comm.h"
#include "mpi/op.h"

enum { CALL_OWN_ROOM = 1024 };

/* A collective in the making, and what it points to. */
typedef struct {
    Comm *comm;
    Collective collective;
    Reducer reducer;
    void *tables[2]; /* from malloc, or NULL */
    size_t own_used;
    alignas(Buffer) char own[CALL_OWN_ROOM];
} Call;

static inline void call_begin(Call *call, Comm *comm, CollKind kind)
{
    call->comm = comm;
    /* Zeroing it whole would take a string instruction, which is slow to start. */
    Collective *collective = &call->collective;
    collective->kind = kind;
    collective->root = 0;
    collective->varying = collective->in_place = false;
    collective->send = collective->receive = (Blocks){};
    collective->reducer = NULL;
    collective->shares = NULL;
    collective->neighbours = NULL;
    call->tables[0] = call->tables[1] = NULL;
    call->own_used = 0;
}

/* Room until the call ends, for at most two tables. */
void *call_table(Call *call, int count, size_t size);

/* These end a call. They carry it out only if `error`, from describing it, is MPI_SUCCESS. */
int call_run(Call *call, int error);
int call_plan(Call *call, int error, bool persistent, Request **request);

#define CALL_LIST(...) __VA_ARGS__

/* Defines the bodies of the three forms, and opens the function that describes them. All take the
 * `parameters`, then the communicator. */
#define COLLECTIVE(blocking, started, persistent, kind, parameters, arguments)                     \
    static inline int blocking##_describe(CALL_LIST parameters, Call *call);                       \
    int blocking(CALL_LIST parameters, Comm *comm)                                                 \
    {                                                                                              \
        Call call;                                                                                 \
        call_begin(&call, comm, kind);                                                             \
        return call_run(&call, blocking##_describe(CALL_LIST arguments, &call));                   \
    }                                                                                              \
    int started(CALL_LIST parameters, Comm *comm, Request **request)                               \
    {                                                                                              \
        Call call;                                                                                 \
        call_begin(&call, comm, kind);                                                             \
        return call_plan(&call, blocking##_describe(CALL_LIST arguments, &call), false, request);  \
    }                                                                                              \
    int persistent(CALL_LIST parameters, Comm *comm, Info *info, Request **request)                \
    {                                                                                              \
        (void)info;                                                                                \
        Call call;                                                                                 \
        call_begin(&call, comm, kind);                                                             \
        return call_plan(&call, blocking##_describe(CALL_LIST arguments, &call), true, request);   \
    }                                                                                              \
    static inline int blocking##_describe(CALL_LIST parameters, Call *call)

/* What a process does in a collective with a root. Within one group, the root is a member too. */
typedef struct {
    bool root, member;
} Role;

static inline int call_set_root(Call *call, int root, Role *role)
{
    const Comm *comm = call->comm;
    if (UNLIKELY(comm->remote) && (root == MPI_ROOT || root == MPI_PROC_NULL)) {
        call->collective.root = root == MPI_ROOT ? COLL_ROOT_HERE : COLL_ROOT_BESIDE;
        *role = (Role){.root = root == MPI_ROOT};
        return MPI_SUCCESS;
    }
    if (UNLIKELY((unsigned)root >= (unsigned)comm->peers.size))
        return fail(MPI_ERR_ROOT, "the root %d is outside a group of %d", root, comm->peers.size);
    call->collective.root = root;
    *role = (Role){.root = !comm->remote && root == comm->rank, .member = true};
    return MPI_SUCCESS;
}

/* Whether a buffer that may be MPI_IN_PLACE is. Where it may not be, checked_buffer refuses it. */
static inline bool call_is_in_place(const Call *call, const void *address)
{
    return address == MPI_IN_PLACE && !call->comm->remote;
}

static inline int checked_buffer(const void *address, MPI_Count count, const Datatype *type,
                                 Buffer *out)
{
    if (UNLIKELY(address == MPI_IN_PLACE) && count)
        return fail(MPI_ERR_BUFFER, "MPI_IN_PLACE is not allowed for this buffer");
    return datatype_buffer(type, address, count, out);
}

static inline int check_apart(Buffer send, Buffer receive)
{
    if (LIKELY(send.base != receive.base) || send.layout != receive.layout || !send.length ||
        !receive.length)
        return MPI_SUCCESS;
    return fail(MPI_ERR_BUFFER,
                "the buffer at %p is both sent and received; pass MPI_IN_PLACE for one of them",
                send.base);
}
