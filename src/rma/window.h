/* What a window is made of, for the files of this folder.
 *
 * The ranks of a window that share a host are neighbours. They map one board, on which each has a
 * desk that holds its lock, its guard for atomic updates and the whereabouts of its memory. What a
 * rank keeps about any other is a Target, made when it is first needed.
 */
#pragma once

#include <stdatomic.h>

#include "core/account.h"
#include "core/exposure.h"
#include "layout/device.h"
#include "memory/heap.h"
#include "rma/lock.h"
#include "rma/regions.h"
#include "rma/rma.h"
#include "rma/update.h"

#define RMA_TRY(call)                                                                              \
    do {                                                                                           \
        RmaResult result_ = (call);                                                                \
        if (UNLIKELY(result_))                                                                     \
            return result_;                                                                        \
    } while (0)

struct Desk {
    alignas(CACHE_PAIR) FairLock lock;
    alignas(CACHE_PAIR) Guard guard;
    /* 1 + the seat of the desk whose memory this rank is changing by a CPU atomic, or 0. */
    alignas(CACHE_PAIR) atomic_int updating;
    alignas(CACHE_PAIR) _Atomic uint64_t errands_settled;
    _Atomic uint64_t errand_found_late; /* by its target, which is therefore in the library */
    alignas(CACHE_PAIR) atomic_uint long_accesses; /* begun by its owner; a hint, for route.c */
    alignas(CACHE_PAIR) Segment segment;
    void *address; /* of this desk, in its owner */
    HeapName name; /* of the segment, if it is shareable */
    /* Some of it is GPU memory, which only its owner touches. Relaxed: whoever is told of that
     * memory has heard from the owner since. */
    atomic_bool on_device;
    Directory directory;
};

typedef enum { HOLD_NONE, HOLD_UNCHECKED, HOLD_SHARED, HOLD_EXCLUSIVE } Hold;

/* How a neighbour has lately dealt with errands; see route.c. */
typedef struct {
    int64_t rest, last_rest;
    uint64_t missed; /* the errand that began the rest, if its late finding is to end it */
    int slow_errands;
} Habit;

/* A run of messages to a neighbour, which began when it answered an empty errand. */
typedef struct {
    bool is_open;
    int64_t closed_at; /* when its last order was confirmed */
    unsigned renewals;
} Engagement;

struct Target {
    char *memory; /* the segment as mapped here, or NULL */
    Segment segment;
    const NetKey *key; /* NULL unless a fabric may reach the segment */
    Desk *desk;        /* NULL unless the rank is a neighbour */
    int seat;          /* of the desk on the board */
    int peer;
    bool open;         /* by an epoch that names this rank */
    bool unconfirmed;  /* it may not yet have served every order sent */
    bool has_missed;   /* an errand, which it may not yet have read */
    bool is_closed;    /* a neighbour that has refused a shortcut, and now gets messages instead */
    bool was_summoned; /* so it serves orders even while it computes */
    Hold hold;
    int posts;       /* received, less those that epochs have used */
    int exposures;   /* to it, less those that it has completed */
    List transfers;  /* oldest first */
    List busy;       /* in the window's list while it is unconfirmed or has transfers */
    HeapName mapped; /* behind `memory` */
    RegionView *view;
    Layout *shape_sent, *shape_received; /* the latest each way, or NULL; see order.h */
    char *shape_text;                    /* of the next, while it arrives */
    uint64_t shape_length, shape_arrived;
    Habit habit;
    Engagement engagement;
    unsigned long_accesses_seen; /* on its desk */
    unsigned burst, burst_began; /* operations since the window's `polls` had that value */
};

typedef enum { EPOCH_NONE, EPOCH_FENCE, EPOCH_STARTED, EPOCH_LOCKS, EPOCH_ALL_LOCKED } Epoch;

typedef struct Access Access;

struct Window {
    Target **targets; /* by rank; NULL where none is made yet */
    Epoch epoch;      /* of access */
    bool open_to_all;
    bool accessed; /* by any operation, since the last fence */
    bool stored;   /* in a target's memory, since the last fence instruction */
    bool refused;  /* by a target, and not yet reported */
    unsigned polls;
    Desk *desk; /* this rank's */
    List busy_targets;
    WindowPlan plan;

    Desk *board;
    int *neighbours; /* their ranks by seat, which ascend */
    int neighbour_count;
    HeapName board_name, shared_name;
    void *allocated_board, *allocated_memory; /* where this rank is the one to free them */
    Segment *segments;                        /* by rank, unless all ranks are neighbours */
    NetExposure *exposure;
    NetKey *keys; /* by rank, if any rank may have exposed its segment to other hosts */
    Regions regions;
    bool serving;
    Window *next_in_bucket;

    int lock_count;
    Hold hold_on_all;
    List proxies; /* requests for this rank's lock from other hosts, oldest first */
    int *started_ranks, started_count;
    bool exposed;
    int completions_due;

    List transfers; /* oldest first */
    uint64_t transfers_begun;
    int replies_due, bulks_served;
    const Access *errand; /* under way */
    uint64_t errands_ended;
};

static inline bool window_is_on_one_host(const Window *window)
{
    return window->neighbour_count == window->plan.members.size;
}

/* NULL unless the rank is a neighbour. */
Desk *window_desk(const Window *window, int rank);

NOINLINE Target *window_add_target(Window *window, int rank);

static inline Target *window_target(Window *window, int rank)
{
    return LIKELY(window->targets[rank]) ? window->targets[rank] : window_add_target(window, rank);
}

static inline int window_peer(const Window *window, int rank)
{
    return peer_map_at(&window->plan.members, rank);
}

static inline bool window_is_passive(const Window *window)
{
    return window->epoch == EPOCH_LOCKS || window->epoch == EPOCH_ALL_LOCKED;
}

/* For callbacks, which may run on another thread than the one that waits for their work. */
static inline void window_wake_self(const Window *window)
{
    core_wake(window->plan.endpoint, window_peer(window, window->plan.rank));
}

static inline bool desk_is_on_device(const Desk *desk)
{
    return atomic_load_explicit(&desk->on_device, memory_order_relaxed);
}

static inline void desk_note_memory(Desk *desk, const void *base, uint64_t size)
{
    if (size && gpu_holds(base))
        atomic_store_explicit(&desk->on_device, true, memory_order_relaxed);
}

/* For bytes of a target's that are mapped here. */
static inline Buffer target_locate(const Target *target, Buffer place)
{
    return UNLIKELY(desk_is_on_device(target->desk)) ? buffer_locate(place) : place;
}

static inline bool segment_holds(const Segment *segment, uint64_t offset, uint64_t length)
{
    return offset <= segment->size && length <= segment->size - offset;
}
