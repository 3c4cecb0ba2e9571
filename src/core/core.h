/* The messaging core, as the folders above it see it; include/dunlin.h wraps it for programs.
 *
 * Every call needs the library's lock (base/lock.h). Only waiting and core_poll let go of it.
 * Callbacks run with the lock held, on any thread that makes progress, the helper included. They
 * may start operations but never wait.
 */
#pragma once

#include <stdint.h>
#include <sys/uio.h>

#include "base/list.h"
#include "dunlin.h"
#include "layout/buffer.h"

typedef dunlin_endpoint Endpoint;
typedef dunlin_message Message;
typedef dunlin_address Address;
typedef dunlin_tag Tag;

/* Endpoints and peers. The job's ranks are peers 0 to size - 1, this rank among them. */

Endpoint *core_open(void);            /* collective over the job */
void core_flush(Endpoint *endpoint);  /* waits until no packet is left to leave this endpoint */
void core_depart(Endpoint *endpoint); /* the same, and peers then expect the process to exit */
void core_stop_threads(Endpoint *endpoint); /* after that; no other call may follow */
void core_close(Endpoint *endpoint);

int core_self(const Endpoint *endpoint);
int core_peer_count(const Endpoint *endpoint);
void core_peer_address(Endpoint *endpoint, int peer, Address *address);
int core_add_peer(Endpoint *endpoint, const Address *address); /* -1 if none that leads there */

/* An endpoint listens only as widely as its own job needs. These widen that: for any host; for a
 * stranger and whoever can reach it; and a peer's, as far as this one's. The last waits for the
 * peer to make progress. Addresses taken earlier do not gain by it. */
void core_listen(Endpoint *endpoint);
void core_listen_for(Endpoint *endpoint, const Address *stranger);
void core_have_listen(Endpoint *endpoint, int peer);

/* An endpoint of a process that another library launched and organises. It asks nothing of any
 * launcher, listens for all hosts, and knows its peers by brief addresses. */
typedef struct {
    unsigned char bytes[64];
} BriefAddress;

Endpoint *core_open_alone(void);
void core_brief_address(Endpoint *endpoint, BriefAddress *address);
bool core_is_brief_address(const BriefAddress *address);
uint64_t core_brief_address_id(const BriefAddress *address);
int core_add_brief_peer(Endpoint *endpoint, const BriefAddress *address); /* or -1, as above */

/* False if a local peer has gone, which sending to it would take for the job's failure. */
bool core_try_connect(Endpoint *endpoint, int peer);

/* Names a peer alike on every endpoint, whatever index each has for it. */
uint64_t core_peer_id(const Endpoint *endpoint, int peer);

/* Peers share memory (memory/shared.h) if and only if these are equal. It is the same on every
 * endpoint, and costs no communication. Where shared memory is turned off, each peer has its own.
 */
uint64_t core_peer_host(const Endpoint *endpoint, int peer);
bool core_peer_is_local(const Endpoint *endpoint, int peer);

/* Whether a local peer found that ranks outnumber its cores. Every endpoint gets the same answer.
 */
bool core_peer_is_crowded(Endpoint *endpoint, int peer);

/* Matched messages. A message matches where `mask` has ones, and from `source` if that is named. */

enum { ANY_PEER = DUNLIN_ANY_PEER };

typedef struct {
    Tag tag, mask;
    int source;
} Pattern;

#define EXACT_MASK ((Tag){UINT64_MAX, UINT64_MAX})

typedef struct {
    Tag tag;
    uint64_t length; /* as sent: a receive is truncated if this exceeds its buffer's length */
    int source;
} Envelope;

typedef enum {
    OPERATION_DONE,
    OPERATION_CANCELLED,
    OPERATION_POSTED,  /* a receive that waits for its message */
    OPERATION_QUEUED,  /* a send that waits for room in the link */
    OPERATION_OFFERED, /* a send that waits for its receive */
    OPERATION_MATCHED,
    OPERATION_EXTERNAL, /* not the core's: a caller's own work, which is waited for alike */
} Progress;

/* A send or a receive. The caller owns it, and keeps it and its buffer's layout until it ends. */
typedef struct Operation Operation;
struct Operation {
    Envelope envelope; /* of the message that a finished receive took */
    Buffer buffer;
    /* Cleared when the operation starts; the caller may set it on one that has not yet ended. */
    void (*on_end)(Operation *operation);
    Progress progress;
    /* The rest is the core's own. */
    union {
        int advert;           /* while posted */
        unsigned packet_kind; /* while queued */
        uint32_t transfer;    /* while offered */
    };
    uint64_t order;
    List queue;
    Tag mask;
    List bucket;
};

static inline bool operation_has_ended(const Operation *operation)
{
    return operation->progress <= OPERATION_CANCELLED;
}

/* Calls `on_end` when an operation that has just been started ends, which may be at once. */
static inline void operation_when_ended(Operation *operation, void (*on_end)(Operation *))
{
    if (operation_has_ended(operation))
        on_end(operation);
    else
        operation->on_end = on_end;
}

enum {
    CORE_SYNCHRONOUS = 1, /* the send ends only after a receive has matched it */
    CORE_UNATTENDED = 2,  /* the caller may compute instead of waiting, and still wants progress */
};

/* Sends at once and needs no operation, or does nothing and returns false. */
bool core_try_send(Endpoint *endpoint, int peer, Tag tag, Buffer buffer);
void core_send(Endpoint *endpoint, Operation *send, int peer, Tag tag, Buffer buffer, int flags);
void core_receive(Endpoint *endpoint, Operation *receive, Pattern pattern, Buffer buffer,
                  int flags);

/* The operation still ends in the usual way, and `progress` then tells whether this worked. */
void core_cancel(Endpoint *endpoint, Operation *operation);

/* The oldest message that has arrived and matches, or NULL. It makes no progress. */
Message *core_probe(Endpoint *endpoint, Pattern pattern);
Message *core_poll_probe(Endpoint *endpoint, Pattern pattern); /* polls once if there is none */
const Envelope *core_envelope(const Message *message);

/* Hides a probed message from every receive but core_receive_claimed. */
void core_claim(Endpoint *endpoint, Message *message);
void core_receive_claimed(Endpoint *endpoint, Operation *receive, Message *message, Buffer buffer,
                          int flags);

/* Active messages: unmatched, and in order with all else from the same sender. */

enum { ACTIVE_MAX = DUNLIN_ACTIVE_MAX };

/* The handlers that the library itself uses come after those that programs may. */
typedef enum {
    ACTIVE_WINDOW = DUNLIN_HANDLERS,
    ACTIVE_FILE,
    ACTIVE_PARTITION,
    ACTIVE_COUNT
} ActiveId;

/* `payload` is aligned to 8 bytes and valid during the call. */
typedef void ActiveHandler(void *context, int source, Tag header, const void *payload,
                           size_t length);

void core_set_handler(Endpoint *endpoint, int id, ActiveHandler *handler, void *context);

/* Never waits: what cannot leave now is copied. The payload is `prefix`, then `length` bytes of
 * `data` from `offset`; at most ACTIVE_MAX in all. */
void core_send_active(Endpoint *endpoint, int peer, int id, Tag header, Buffer prefix, Buffer data,
                      uint64_t offset, uint64_t length);

/* Whether packets for the peer are queued here. A bulk sender waits for them, to bound memory. */
bool core_is_backlogged(const Endpoint *endpoint, int peer);

/* Direct access to a local peer's memory, with no help from it. */

bool core_can_access(Endpoint *endpoint, int peer);

/* Both sides' pieces, IOV_MAX at most, add up to the same length. False means a bad address. */
bool core_access(Endpoint *endpoint, int peer, bool write, const struct iovec *local,
                 int local_count, const struct iovec *remote, int remote_count);

/* Progress and waiting. */

/* Handles what has arrived and advances what is under way. Returns whether anything happened. */
bool core_progress(Endpoint *endpoint);

/* core_progress for a test or probe, which programs call in loops: it shares a crowded core. */
void core_poll(Endpoint *endpoint);

/* core_poll for a caller that will be back at once: it need not ask the kernel every time. */
void core_glance(Endpoint *endpoint);

/* Ends a burst: packets that wait to share a write leave now. For a call that waits, tests or
 * probes, but has no need to make progress. */
void core_push(Endpoint *endpoint);

/* Lets the next packet for a peer wait to share a write, even if it is the first of a burst. */
void core_defer(Endpoint *endpoint, int peer);

typedef struct {
    int64_t since;
    uint32_t bell; /* not 0 if the next step sleeps */
    uint16_t spins;
    uint8_t accounts; /* that have been due; see account.h */
    bool is_asked;    /* for one */
} Waiter;

/* Makes progress; where there is none it spins, yields or sleeps, by how long that has lasted. */
void core_wait_step(Endpoint *endpoint, Waiter *waiter);

/* A sleeper wakes for any packet. Whoever makes `condition` true in another way, from another
 * thread or through shared memory, calls core_wake afterwards. */
#define CORE_WAIT_UNTIL(endpoint, condition)                                                       \
    for (Waiter waiter_ = (core_push(endpoint), (Waiter){}); !(condition);)                        \
    core_wait_step(endpoint, &waiter_)

/* A load and a branch unless the peer, which is local or this endpoint itself, is asleep. */
void core_wake(Endpoint *endpoint, int peer);

/* Has a local peer that is computing look at its packets now, and not at its helper's next look. */
void core_nudge(Endpoint *endpoint, int peer);

/* Work that every progress call advances, the helper's too while the program computes. */
typedef struct Task {
    List link;
    bool (*advance)(struct Task *task); /* returns whether anything happened; may stop itself */
    bool needs_only_peers;              /* no device and no clock can get it any further */
} Task;

void core_start_task(Endpoint *endpoint, Task *task);
void core_stop_task(Endpoint *endpoint, Task *task);

/* While the sum of `change` is positive, packets are handled even if the program makes no call. */
void core_serve(Endpoint *endpoint, int change);

/* Whether the caller is the helper thread, which means that the program is computing. */
bool core_is_helping(const Endpoint *endpoint);

/* Counters, as named in dunlin.h. */
uint64_t core_counter(const Endpoint *endpoint, dunlin_counter counter);
