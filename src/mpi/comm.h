/* Communicators: one group, or two, and a context that keeps their messages apart from all others.
 *
 * A context is the `high` word of a core tag, with its low four bits left to choose a channel. A
 * child's is a hash of its parent's and of how many children came before, so members agree on it
 * without a message. Where only some of a parent's members take part, a leader draws one.
 */
#pragma once

#include "base/hash.h"
#include "coll/coll.h"
#include "mpi/buffered.h"
#include "mpi/group.h"

typedef struct Topology Topology;

/* What is added to a context. */
enum {
    CHANNEL_POINT_TO_POINT = 0,
    CHANNEL_COLLECTIVE = 1, /* to 7 */
    CHANNEL_PARTITION = 8,  /* to 11 */
    CHANNEL_CREATE_GROUP = 12,
    CHANNEL_LEADERS = 13,

    CHANNELS = 16
};

/* Contexts that are derived from the job's identifier. */
enum { JOB_CONTEXT_WORLD, JOB_CONTEXT_DEPARTURE };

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
    Info *hints;             /* or NULL */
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

/* NULL if no live communicator has this context, on any channel. */
Comm *comm_of_context(uint64_t context);

void comm_open_predefined(void);
void comm_close_predefined(void);

/* Local. Retains the groups and the error handler; the last two may be NULL. */
Comm *comm_create(Group *group, Group *remote, uint64_t context, Errhandler *errhandler);

/* The same for an intracommunicator with its parent's error handler, taking over the reference to
 * `group`. NULL if this process is no member. */
Comm *comm_create_child(const Comm *parent, Group *group, uint64_t context);

static inline uint64_t context_derive(uint64_t context, uint64_t distinction)
{
    return hash_combine(context, distinction) & -(uint64_t)CHANNELS;
}

/* The context of the next child. All members call this in the same order; it sends nothing. */
static inline uint64_t comm_next_context(Comm *parent)
{
    return context_derive(parent->context, ++parent->children);
}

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
 * group: only its `context` and `remote` are read, and the others learn them. The caller keeps its
 * reference to `remote`. A leader that has failed passes NULL, and the call then fails on all. */
int intercomm_create_by_leader(Comm *local, int leader, uint64_t context, Group *remote,
                               Comm **inter);

/* An order of the two groups on which both agree. */
bool intercomm_local_comes_first(const Comm *inter);

/* Messages of the library's own, on a channel from CHANNEL_CREATE_GROUP up. */
void comm_send_bytes(int peer, Tag tag, const void *bytes, uint64_t length);
void comm_receive_bytes(int peer, Tag tag, void *bytes, uint64_t length);

/* The tag under which groups that the program has named with `text` meet. */
int meeting_tag(const char *text, uint64_t digest, Tag *tag);

/* Keeps those hints of `info` that mean something for a communicator. Either may be NULL. */
void comm_take_hints(Comm *comm, const Info *info);
Info *comm_hints(Comm *comm); /* never NULL */

/* Checks. Ranks are those of `peers`, and neither MPI_PROC_NULL nor a wildcard passes. */

static inline int comm_check_rank(const Comm *comm, int rank)
{
    return check_rank(rank, comm->peers.size);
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
