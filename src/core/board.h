/* What an endpoint shows its local peers in shared memory, beside the link's lanes. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/compiler.h"

enum { ADVERTS = 32, CLAIM_WORDS = 4096 };

/* A large posted receive, shown so that its sender can fill it while the receiver computes. The
 * fields are read while they may change, and count only if `state` then proves unchanged. */
typedef struct {
    _Atomic uint64_t state;
    _Atomic uint64_t sender, envelopes_seen;
    _Atomic uint64_t tag_high, tag_low, mask_high, mask_low;
    _Atomic uint64_t address, capacity, transfer;
} Advert;

typedef struct {
    bool crowded;           /* fixed before any peer knows of the endpoint */
    atomic_bool throttling; /* it holds too much unreceived data, and wants envelopes only */
    alignas(CACHE_PAIR) atomic_uint nudges; /* its helper sleeps on this */
    atomic_int waiters;                     /* its threads that yield or sleep in the library */
    alignas(CACHE_PAIR) atomic_uint adverts_in_use; /* a bit for each */
    Advert adverts[ADVERTS];
    /* For each of its first transfers, the chunks that neither side has taken yet. */
    struct {
        alignas(CACHE_LINE) _Atomic uint64_t chunks;
    } claims[CLAIM_WORDS];
} Board;
