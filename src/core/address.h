/* How an endpoint is reached. An Address is a Contact in sealed form. */
#pragma once

#include "core/core.h"
#include "link/net.h"
#include "memory/shared.h"

/* How far away its callers may be. It only ever grows. */
typedef enum { REACH_MEMORY, REACH_LOOPBACK, REACH_NETWORK } Reach;

typedef struct {
    uint64_t id, host, reach;
    SharedName name;
    NetName net; /* but for its stack, it is empty at REACH_MEMORY */
} Contact;

typedef struct {
    Contact *contacts; /* of the peers from `job_size` on */
    int *slots;        /* a hash table of their indices, by identity; 0 is empty */
    int capacity;
} Guests;

void address_publish(const Endpoint *endpoint);
int address_index(Endpoint *endpoint, uint64_t id); /* of a peer, which is added if it is new */
SharedName address_shared_name(const Endpoint *endpoint, int index);
Contact address_contact(const Endpoint *endpoint, int index);
int address_learn(Endpoint *endpoint, const Contact *contact); /* returns the peer's index */
