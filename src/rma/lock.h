/* The readers-writer lock on each rank's segment, which serves requests in the order they came. */
#pragma once

#include <stdatomic.h>

#include "rma/rma.h"

/* How many shared and exclusive requests have been made, or have ended. Both wrap around. */
typedef struct {
    alignas(8) uint32_t shared;
    uint32_t exclusive;
} Turn;

typedef struct {
    _Atomic Turn requested;
    _Atomic uint32_t shared_ended, exclusive_ended;
    atomic_int waiters; /* neighbours that must be woken */
    atomic_int proxies; /* requests from other hosts that the owner must pass a turn on to */
} FairLock;

/* The arguments of ORDER_LOCK. */
typedef enum { LOCK_SHARED, LOCK_EXCLUSIVE, LOCK_SHARED_IF_FREE } LockRequest;

/* Returns with the lock held. */
void lock_acquire(Window *window, int rank, bool exclusive);

/* Returns with a shared lock on every rank. */
void lock_acquire_all(Window *window);

/* For a neighbour, orders must have been confirmed. For any other rank, see orders_unlock. */
void lock_release(Window *window, int rank, bool exclusive);

/* The owner's part for a rank on another host, which waits for the answer to `ticket`. */
void lock_acquire_for(Window *window, int peer, uint64_t ticket, LockRequest request);
void lock_grant_proxies(Window *window);
