/* Communicators: one group, or two, and a context that keeps their messages apart from all others.
 *
 * A context is the `high` word of a core tag, with its low four bits left to choose a channel. A
 * child's is a hash of its parent's and of how many children came before, so members agree on it
 * without a message. Where only some of a parent's members take part, a leader draws one.
 */
#pragma once

#include "coll/coll.h"
#include "mpi/error.h"
#include "mpi/group.h"

typedef struct Hints Hints;
typedef struct SendBuffer SendBuffer;
typedef struct Topology Topology;

/* What is added to a context. */
enum {
    CHANNEL_POINT_TO_POINT = 0,
    CHANNEL_COLLECTIVE = 1, /* to 7 */
    CHANNEL_PARTITION = 8,  /* to 11 */
    CHANNEL_CREATE_GROUP = 12,
    CHANNEL_LEADERS = 13,
    CHANNEL_LOCAL_GROUP = 14,
    CHANNEL_DYNAMIC = 15, /* for spawn, connect and disconnect */
    CHANNELS = 16
};

struct Comm {
    Object object;
    uint64_t context;
    int rank, size;          /* in the local group */
    PeerMap peers;           /* whom ranks address: those of `remote`, if any, else of `group` */
    Group *group, *remote;   /* retained; `remote` is NULL in an intracommunicator */
    Team *team;              /* for collectives */
    Topology *topology;      /* or NULL */
    SendBuffer *send_buffer; /* or NULL */
    Session *session;        /* the group's */
    Hints *hints;            /* or NULL */
    uint64_t children;
    Comm *next_in_bucket;
    bool freed; /* by the program; pending requests may keep it alive */
};

/* Their handles are valid from MPI_Init to MPI_Finalize. */
extern Comm comm_world, comm_self;

static inline bool comm_is_inter(const Comm *comm)
{
    return comm->remote;
}

/* Local. Retains the groups, of which `remote` may be NULL, and the error handler. */
Comm *comm_create(Group *group, Group *remote, uint64_t context, Errhandler *errhandler);

/* The context of the next child. All members call this in the same order; it sends nothing. */
uint64_t comm_next_context(Comm *parent);

/* A context that no other process draws, in any job, for a leader to pass on. */
uint64_t comm_draw_context(void);

/* A duplicate for a window or a file, with no attributes, topology or hints. Collective, but sends
 * nothing. */
Comm *comm_duplicate_private(Comm *comm);

static inline void comm_release(Comm *comm)
{
    object_release(&comm->object);
}

/* Collective over the intracommunicator `local`, whose `leader` has met the leader of another
 * group: only its `context` and `remote` are read, and the others learn them. */
int intercomm_create_by_leader(Comm *local, int leader, uint64_t context, Group *remote,
                               Comm **inter);

/* Checks. Ranks are those of `peers`, and neither MPI_PROC_NULL nor a wildcard passes. */

static inline int comm_check_rank(const Comm *comm, int rank)
{
    if (LIKELY((unsigned)rank < (unsigned)comm->peers.size))
        return MPI_SUCCESS;
    return fail(MPI_ERR_RANK, "the rank %d is outside a group of %d", rank, comm->peers.size);
}

static inline int comm_check_intra(const Comm *comm)
{
    return comm->remote ? fail(MPI_ERR_COMM, "an intercommunicator is not allowed here")
                        : MPI_SUCCESS;
}

static inline int comm_check_inter(const Comm *comm)
{
    return comm->remote ? MPI_SUCCESS : fail(MPI_ERR_COMM, "an intercommunicator is needed here");
}
