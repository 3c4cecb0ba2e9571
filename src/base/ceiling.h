/* A host's network ports, the most that each can carry, and what each has carried.
 *
 * A port is one wire: an RDMA port and the interface on it are a single entry. Rates are in MB/s of
 * 10^6 bytes, one way, and 0 means unknown. `sysfs` is "/sys", or a tree of the same form. This
 * needs only libc, since dunlin-bench is also built with other MPIs.
 */
#pragma once

#include <stdint.h>

enum { PORTS_MAX = 64 };

typedef enum {
    PORT_INTERFACE,
    PORT_RDMA,
    PORT_LOOPBACK,
    PORT_LAYERED, /* a bond, VLAN or bridge, whose traffic other ports carry and count */
} PortKind;

/* The narrowest PCIe link between a port and the processor. */
typedef struct {
    char address[16]; /* the same for all ports behind that link */
    char text[80];
    double rate;
} PortSlot;

/* Plain data, for other hosts. */
typedef struct {
    PortKind kind;
    char name[80];      /* "mlx5_0:1" or "eth0" */
    char interface[16]; /* or empty */
    char link[96];      /* "InfiniBand 4X DDR" */
    char fault[64];     /* why it carries nothing, or empty */
    double link_rate;   /* after encoding */
    PortSlot slot;
} Port;

typedef struct {
    int count;
    Port at[PORTS_MAX];
} Ports;

typedef uint64_t PortSet; /* a bit for each index */

/* RDMA ports come first. If there are too many, virtual interfaces are left out. */
void ports_list(const char *sysfs, Ports *ports);

/* Whether it is a wire that works. */
bool port_is_rail(const Port *port);

PortSet ports_rails(const Ports *ports);
PortSet ports_behind(const Ports *ports, const PortSlot *slot);

/* The rails that a library would pick: those with RDMA, or else all. */
PortSet ports_best(const Ports *ports);

/* What they can carry together, or 0 if that is unknown for any. */
double ports_ceiling(const Ports *ports, PortSet set);

/* The same, were no slot in the way. */
double ports_link_rate(const Ports *ports, PortSet set);

typedef struct {
    uint64_t sent, received;
} PortBytes;

typedef struct {
    PortBytes interface, rdma;
    bool is_blind; /* they are missing, stuck at their limit, or of another network namespace */
} PortCounters;

PortCounters port_counters(const char *sysfs, const Port *port);
PortBytes port_carried(const PortCounters *before, const PortCounters *after);

/* For the files that implement this. */
double ceiling_of_infiniband(double gigabits, const char *generation);
double ceiling_of_slot(double gigatransfers, int lanes);
double ceiling_of_shaper(const char *interface); /* the rate of `tc qdisc add ... root tbf` */
