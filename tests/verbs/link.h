/* For jobs on the verbs link that look inside it. They run on the model and on Soft-RoCE. */
#pragma once

#include "base/lock.h"
#include "core/network.h"
#include "link/verbs/verbs.h"
#include "support/check.h"

static Endpoint *endpoint;
static VerbsLink *verbs_under_test;
static int self, size;

static inline void job_begin(void)
{
    endpoint = dunlin_open();
    lock_enter();
    CHECK(endpoint->network && endpoint->network->fabric->type == &verbs_type);
    verbs_under_test = verbs_link(endpoint->network->fabric);
    self = core_self(endpoint);
    size = core_peer_count(endpoint);
}

static inline void job_end(void)
{
    lock_leave();
    dunlin_close(endpoint);
}

/* Either peer may be -1. */
static inline void swap(int to, const void *out, int from, void *in, uint64_t length)
{
    Operation send = {}, receive = {};
    if (from >= 0)
        core_receive(endpoint, &receive, (Pattern){{0, 0}, EXACT_MASK, from},
                     buffer_of_bytes(in, length), 0);
    if (to >= 0)
        core_send(endpoint, &send, to, (Tag){0, 0}, buffer_of_bytes(out, length), 0);
    CORE_WAIT_UNTIL(endpoint, operation_has_ended(&send) && operation_has_ended(&receive));
}

static inline void words_fill(void *memory, uint64_t length, uint64_t mark)
{
    for (uint64_t index = 0; index < length / 8; index++)
        ((uint64_t *)memory)[index] = mark << 32 | index;
}

static inline void words_verify(const void *memory, uint64_t length, uint64_t mark)
{
    for (uint64_t index = 0; index < length / 8; index++)
        CHECK_EQUAL(((const uint64_t *)memory)[index], mark << 32 | index);
}

/* The connection over which this rank reads from a peer, on any track. */
static inline bool has_connection_to(int index)
{
    FOR_EACH_TRACK (track, verbs_peer(&endpoint->peers[index]->remote->link))
        if (track->outgoing)
            return true;
    return false;
}
