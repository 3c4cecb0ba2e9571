/* Windows: memory that the ranks of a team open to each other, and the epochs that order access.
 *
 * Every operation can travel as active messages, which the target serves even while it computes.
 * Between ranks of one host there are two shortcuts: loads, stores and CPU atomics where the memory
 * is shareable, and copies by the kernel where it is not. Between hosts there may be RDMA.
 *
 * Calls need the library's lock, and those that block let go of it while they wait. Ranks are the
 * team's, and the caller has checked them.
 */
#pragma once

#include "coll/coll.h"
#include "coll/kernel.h"

typedef struct Window Window;

typedef enum {
    RMA_OK,
    RMA_OUTSIDE_WINDOW,
    RMA_REFUSED,     /* a target found that an earlier operation was outside its window */
    RMA_BAD_ADDRESS, /* the kernel could not reach the bytes on one side */
    RMA_NO_EPOCH,
    RMA_ALREADY_ACCESSING,
    RMA_UNFENCED,
    RMA_NOT_PASSIVE,
    RMA_ALREADY_EXPOSED,
    RMA_ALREADY_LOCKED,
    RMA_NOT_STARTED,
    RMA_NOT_EXPOSED,
    RMA_NOT_LOCKED,
    RMA_NOT_ALL_LOCKED,
    RMA_OVERLAP,
    RMA_NOT_ATTACHED,
    RMA_NO_MEMORY,
    RMA_CANNOT_SHARE,
    RMA_NO_SHORTCUT, /* never leaves this folder */
    RMA_RESULT_COUNT
} RmaResult;

/* Making and freeing. */

typedef enum { WINDOW_CREATED, WINDOW_ALLOCATED, WINDOW_SHARED, WINDOW_DYNAMIC } Flavour;

typedef struct {
    void *base;
    uint64_t size;
    int64_t unit; /* of displacements, in bytes */
} Segment;

typedef struct {
    Endpoint *endpoint;
    Team *team; /* borrowed, as is the table of `members` */
    PeerMap members;
    int rank;
    uint64_t context; /* the window's own, with its low four bits zero */
    Flavour flavour;
    Segment segment;    /* `base` counts only in a created window */
    uint64_t alignment; /* of memory that the window allocates; a power of two */
    bool padded;        /* the segments of a shared window need not be adjacent */
    bool no_locks;      /* there will be no passive epochs */
    int island_size;    /* if not 0, each run of this many ranks acts as a host of its own */
} WindowPlan;

/* Collective. If it fails, it does so on every rank. */
RmaResult window_create(const WindowPlan *plan, Window **window);

/* Fails if this rank has an epoch open. */
RmaResult window_check_idle(const Window *window);

/* Fails unless this rank holds a lock. */
RmaResult window_check_passive(const Window *window);

/* Collective, on an idle window. It frees the window even if it has a late failure to report. */
RmaResult window_free(Window *window);

/* Where this process can load and store the rank's segment. The size is 0 if it cannot. */
Segment window_segment(Window *window, int rank);

/* As the rank gave them; the base is left out. */
Segment window_bounds(Window *window, int rank);

RmaResult window_attach(Window *window, void *base, uint64_t size);
RmaResult window_detach(Window *window, const void *base);

/* Operations. */

/* Bytes in a rank's window. The base of `shape` is an offset from the displacement. */
typedef struct {
    int rank;
    int64_t displacement;
    Buffer shape;
} Site;

/* What an atomic update does to each element. */
typedef struct {
    uint8_t operation; /* an Operator, or UPDATE_COMPARE_AND_SWAP */
    uint8_t element;
} Update;

/* Its operand is two elements: the new value, then the one expected. */
enum { UPDATE_COMPARE_AND_SWAP = OPERATOR_COUNT };

/* For contiguous bytes in mapped memory, and for an update only of one word. Each finishes at once,
 * or does nothing and returns false. `old` may be NULL. */
bool window_try_put(Window *window, int rank, int64_t displacement, const void *from,
                    uint64_t length);
bool window_try_get(Window *window, int rank, int64_t displacement, void *to, uint64_t length);
bool window_try_update(Window *window, int rank, int64_t displacement, Update update,
                       const void *operand, void *old, uint64_t length);

/* An operation that still uses this rank's buffers. */
typedef struct Transfer Transfer;

/* Each covers the length of the site's shape, which is not 0, and for which the buffers have room.
 * `unfinished` may be NULL. It is set only if the buffers are still in use, and the transfer is
 * valid until the lock is next let go. */
RmaResult window_put(Window *window, const Site *site, Buffer from, Transfer **unfinished);
RmaResult window_get(Window *window, const Site *site, Buffer to, Transfer **unfinished);

/* Only as many elements change as `operand` has. `old` gets the earlier values, unless empty. */
RmaResult window_update(Window *window, const Site *site, Update update, Buffer operand, Buffer old,
                        Transfer **unfinished);

/* A callback of the core. `refused` means that the target had not attached the bytes. */
typedef void TransferEnd(void *context, bool refused);

void transfer_watch(Transfer *transfer, TransferEnd *on_end, void *context);

/* For calls that a program may repeat until another rank acts. It is cheap, but now and then makes
 * progress and shares a crowded core. */
void window_poll(Window *window);

/* Epochs. `unchecked` means that the program knows that there is nothing to wait for. */

enum { EVERY_RANK = -1 };

RmaResult window_fence(Window *window, bool closes_epoch, bool opens_epoch);

/* window_start takes over `ranks`, which is allocated. */
RmaResult window_start(Window *window, int *ranks, int count, bool unchecked);
RmaResult window_complete(Window *window);
RmaResult window_post(Window *window, const int *ranks, int count);
RmaResult window_wait(Window *window);
RmaResult window_test(Window *window, bool *ended);

RmaResult window_lock(Window *window, int rank, bool exclusive, bool unchecked);
RmaResult window_unlock(Window *window, int rank);
RmaResult window_lock_all(Window *window, bool unchecked);
RmaResult window_unlock_all(Window *window);

/* Gives each lock that this rank holds, as the token that those who wait for it tell of. */
void window_list_locks(const Window *window, void (*visit)(uint64_t token));

/* Finishes operations on `rank` or EVERY_RANK: at the target too, or only in this rank's buffers.
 */
RmaResult window_flush(Window *window, int rank, bool at_target);

/* Orders this rank's own loads and stores with other ranks' operations. */
void window_sync(Window *window);
