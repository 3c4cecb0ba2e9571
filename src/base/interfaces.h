/* This host's network interfaces, as far as DUNLIN_RAILS and DUNLIN_PORTS allow their use.
 *
 * Nobody can tell in advance which addresses of a host another can reach. So a listener tells them
 * all, and a caller tries each that could lead there. All sockets are nonblocking and close on
 * exec.
 */
#pragma once

#include <stdint.h>

enum { ADDRESSES_MAX = 8 };

/* In IPv6's form, into which IPv4's is mapped. */
typedef struct {
    uint64_t words[2];
} IpAddress;

/* Where a listener may be found. It is plain data, for other hosts. */
typedef struct {
    uint64_t stack; /* the same for processes that have the same interfaces */
    uint16_t port;
    uint8_t count;
    bool is_chosen;                   /* by DUNLIN_RAILS */
    uint8_t interface[ADDRESSES_MAX]; /* of each address; numbered from 0, the fastest first */
    uint32_t unused;
    IpAddress addresses[ADDRESSES_MAX];
} Whereabouts;

/* Returns a socket, or -1 with errno set. It listens on
 * loopback alone if `this_host_only`. A setting that cannot be followed ends the job. */
int interfaces_listen(bool this_host_only, Whereabouts *whereabouts);

/* The addresses that such a listener would tell other hosts. */
void interfaces_offer(Whereabouts *whereabouts);

/* Whether to try that address. One that this host has too, as with docker0, would lead back here.
 */
bool interfaces_may_reach(const Whereabouts *whereabouts, int index);

/* Starts to connect. Returns a socket, or -1 with errno set. */
int interfaces_dial(IpAddress address, uint16_t port);

/* The address at this end of a connection, and at the other. */
IpAddress interfaces_address_of(int socket);
IpAddress interfaces_partner_of(int socket);

IpAddress interfaces_subnet_of(IpAddress own); /* under its interface's mask, if it has one */
const char *interfaces_name_of(IpAddress own); /* of the interface that has it, or "unknown" */

typedef struct {
    char text[46];
} IpText;

IpText ip_text(IpAddress address);

/* Reads what ip_text wrote. */
bool ip_read(const char *text, IpAddress *address);

uint64_t interfaces_stack(void); /* this process's, as in Whereabouts */

/* The same for the processes that run on one kernel and share this kind of namespace. */
uint64_t namespace_identity(const char *kind);
