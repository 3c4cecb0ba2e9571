/* How a verbs endpoint is addressed, and which ports of two endpoints can reach each other. */
#pragma once

#include "link/net.h"

enum { PORTS_MAX = 4 };

typedef enum {
    MEDIUM_INFINIBAND,
    MEDIUM_INFINIBAND_GLOBAL, /* it needs a global route header, as virtual functions do */
    MEDIUM_ROCE_V1,
    MEDIUM_ROCE_V2_IPV6,
    MEDIUM_ROCE_V2_IPV4,
} Medium;

typedef struct {
    uint8_t gid[16];
    uint32_t queue_pair;
    uint32_t network; /* a hash of the subnet, and on InfiniBand of the partition */
    uint16_t lid;
    uint8_t mtu; /* as verbs count it: 128 bytes, shifted left by this */
    uint8_t medium;
} PortName;

/* Whoever knows this may send to the endpoint. Its best port comes first. */
typedef struct {
    uint64_t secret;
    PortName ports[PORTS_MAX]; /* those that it lacks are zeros */
} VerbsName;

static_assert(sizeof(VerbsName) <= sizeof((FabricName){}.words), "a name must fit its room");

typedef struct {
    uint8_t own, other;
} PortPair;

static inline bool port_is_infiniband(const PortName *port)
{
    return port->medium <= MEDIUM_INFINIBAND_GLOBAL;
}

static inline uint32_t mtu_bytes(unsigned mtu)
{
    return 128U << mtu;
}

/* What datagrams for it must carry. The top bit would ask for a privilege. */
static inline uint32_t name_key(const VerbsName *name)
{
    return (uint32_t)name->secret & INT32_MAX;
}

VerbsName name_of_fabric(const FabricName *fabric);

/* Returns how many pairs there are. The other side finds the same ones, in the same order. */
int name_pair_ports(const VerbsName *own, const VerbsName *other, PortPair pairs[PORTS_MAX]);

typedef struct {
    char text[64];
} PortText;

PortText port_text(const PortName *port);
