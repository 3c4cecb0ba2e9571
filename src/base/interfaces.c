/* Listing interfaces, and the sockets on them. */
#include "base/interfaces.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "base/fatal.h"
#include "base/hash.h"
#include "base/random.h"
#include "base/settings.h"
#include "base/system_text.h"

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} SocketAddress;

typedef struct {
    char name[IF_NAMESIZE];
    int speed;
} Interface;

/* HAS_CARRIER is the kernel's IFF_LOWER_UP, which IFF_RUNNING follows up to a second late. */
enum { V4_OFFSET = 12, HAS_CARRIER = 1 << 16 };

static const unsigned char v4_prefix[V4_OFFSET] = {[10] = 0xff, [11] = 0xff};

static bool is_v4(IpAddress address)
{
    return !memcmp(&address, v4_prefix, V4_OFFSET);
}

static IpAddress ip_of(const void *socket_address)
{
    IpAddress address;
    if (((const struct sockaddr *)socket_address)->sa_family == AF_INET6) {
        memcpy(&address, &((const struct sockaddr_in6 *)socket_address)->sin6_addr, sizeof address);
    } else {
        memcpy(&address, v4_prefix, V4_OFFSET);
        memcpy((char *)&address + V4_OFFSET,
               &((const struct sockaddr_in *)socket_address)->sin_addr, sizeof(struct in_addr));
    }
    return address;
}

static SocketAddress socket_address_of(IpAddress address, uint16_t port)
{
    SocketAddress result = {.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    if (is_v4(address)) {
        result.v4.sin_family = AF_INET;
        memcpy(&result.v4.sin_addr, (char *)&address + V4_OFFSET, sizeof result.v4.sin_addr);
    } else {
        memcpy(&result.v6.sin6_addr, &address, sizeof address);
    }
    return result;
}

IpText ip_text(IpAddress address)
{
    IpText result;
    inet_ntop(is_v4(address) ? AF_INET : AF_INET6,
              (char *)&address + (is_v4(address) ? V4_OFFSET : 0), result.text, sizeof result.text);
    return result;
}

bool ip_read(const char *text, IpAddress *address)
{
    struct sockaddr_in v4 = {.sin_family = AF_INET};
    if (inet_pton(AF_INET, text, &v4.sin_addr) != 1)
        return inet_pton(AF_INET6, text, address) == 1;
    *address = ip_of(&(SocketAddress){.v4 = v4});
    return true;
}

uint64_t namespace_identity(const char *kind)
{
    char path[32];
    struct stat space = {};
    snprintf(path, sizeof path, "/proc/self/ns/%s", kind);
    stat(path, &space);
    SystemText boot = system_line("/proc/sys/kernel/random/boot_id");
    if (!boot.was_found)
        gethostname(boot.text, sizeof boot.text - 1);
    return hash_text(space.st_ino, boot.text);
}

uint64_t interfaces_stack(void)
{
    static uint64_t stack;
    return stack ?: (stack = namespace_identity("net"));
}

static const struct ifaddrs *all_addresses(void)
{
    static struct ifaddrs *first;
    if (!first && getifaddrs(&first))
        fatal("cannot list the network interfaces: %m");
    return first;
}

/* A link-local address of IPv6 means nothing without the caller's name for the interface. */
static bool is_usable(const struct ifaddrs *entry, int family)
{
    return entry->ifa_addr && entry->ifa_addr->sa_family == family &&
           entry->ifa_flags & (IFF_RUNNING | HAS_CARRIER) &&
           (family == AF_INET ||
            !IN6_IS_ADDR_LINKLOCAL(&((const struct sockaddr_in6 *)entry->ifa_addr)->sin6_addr));
}

static const struct ifaddrs *find_address(const char *name, int family)
{
    const struct ifaddrs *entry = all_addresses();
    while (entry && !(is_usable(entry, family) && !strcmp(entry->ifa_name, name)))
        entry = entry->ifa_next;
    return entry;
}

static const struct ifaddrs *first_address(const char *name)
{
    return find_address(name, AF_INET) ?: find_address(name, AF_INET6);
}

static int speed_of(const char *name)
{
    return atoi(system_line("/sys/class/net/%s/speed", name).text);
}

/* The fastest come first; of equals, the one that the kernel lists first. */
static int find_interfaces(bool loopback, Interface found[ADDRESSES_MAX + 1])
{
    int count = 0;
    for (const struct ifaddrs *entry = all_addresses(); entry; entry = entry->ifa_next) {
        bool is_alias = strchr(entry->ifa_name, ':');
        if (is_alias || entry != first_address(entry->ifa_name) ||
            !(entry->ifa_flags & IFF_LOOPBACK) == loopback)
            continue;
        Interface interface = {.speed = loopback ? 0 : speed_of(entry->ifa_name)};
        snprintf(interface.name, sizeof interface.name, "%s", entry->ifa_name);
        int place = count;
        for (; place && found[place - 1].speed < interface.speed; place--)
            found[place] = found[place - 1];
        found[place] = interface;
        count += count < ADDRESSES_MAX;
    }
    return count;
}

/* As in mlx5_0 or mlx5_0:1, which are for a fabric's link to check. */
static bool names_fabric_port(const char *name)
{
    char path[96];
    snprintf(path, sizeof path, "/sys/class/infiniband/%s", name);
    return strchr(name, ':') || !access(path, F_OK);
}

static int chosen_interfaces(Interface *chosen)
{
    const char *whole = setting_text(SETTING_RAILS), *rest = whole;
    int count = 0;
    for (SettingItem name; setting_next_item(&rest, &name);) {
        if (!first_address(name.text) && names_fabric_port(name.text))
            continue;
        if (count == ADDRESSES_MAX)
            fatal("DUNLIN_RAILS=%s: name at most %d interfaces", whole, ADDRESSES_MAX);
        if (!first_address(name.text))
            fatal("DUNLIN_RAILS=%s: this host has no interface %s that is up and has an address",
                  whole, name.text);
        snprintf(chosen[count++].name, IF_NAMESIZE, "%.*s", IF_NAMESIZE - 1, name.text);
    }
    return count;
}

/* Returns whether they are all loopback. Each interface gets one address before any gets two. */
static bool list_addresses(bool this_host_only, Whereabouts *whereabouts)
{
    Interface interfaces[ADDRESSES_MAX + 1];
    int count = chosen_interfaces(interfaces);
    for (int index = 0; this_host_only && index < count; index++)
        if (!(first_address(interfaces[index].name)->ifa_flags & IFF_LOOPBACK))
            count = 0;
    *whereabouts = (Whereabouts){.stack = interfaces_stack(), .is_chosen = count};
    if (!count && !this_host_only)
        count = find_interfaces(false, interfaces);
    if (!count)
        count = find_interfaces(true, interfaces);
    bool is_loopback = true;
    for (int turn = 0; turn < 2 * count && whereabouts->count < ADDRESSES_MAX; turn++) {
        const char *name = interfaces[turn % count].name;
        const struct ifaddrs *first = first_address(name);
        const struct ifaddrs *entry = turn < count ? first : find_address(name, AF_INET6);
        if (turn >= count && (!entry || entry == first || entry->ifa_flags & IFF_LOOPBACK))
            continue;
        is_loopback &= (entry->ifa_flags & IFF_LOOPBACK) != 0;
        whereabouts->interface[whereabouts->count] = (uint8_t)(turn % count);
        whereabouts->addresses[whereabouts->count++] = ip_of(entry->ifa_addr);
    }
    return is_loopback;
}

void interfaces_offer(Whereabouts *whereabouts)
{
    list_addresses(false, whereabouts);
}

/* No small write may wait for an acknowledgement. Accepted sockets inherit that. */
static int open_socket(const SocketAddress *address)
{
    descriptors_shield_streams();
    int opened = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (opened >= 0)
        setsockopt(opened, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return opened;
}

static int discard_socket(int socket)
{
    int cause = errno;
    close(socket);
    errno = cause;
    return -1;
}

static int listen_at(IpAddress address, uint16_t port)
{
    SocketAddress local = socket_address_of(address, port);
    int listener = open_socket(&local);
    if (listener < 0)
        return -1;
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (!is_v4(address))
        setsockopt(listener, IPPROTO_IPV6, IPV6_V6ONLY, &(int){}, sizeof(int));
    return bind(listener, &local.any, sizeof local) || listen(listener, SOMAXCONN)
               ? discard_socket(listener)
               : listener;
}

/* The search starts anywhere in the range, so that many ranks do not all try the same ports. */
static int listen_in_range(IpAddress address)
{
    uint64_t range = setting_value(SETTING_PORTS), start = random_bits() >> 1;
    uint64_t first = range >> 16, count = (range & UINT16_MAX) - first + 1;
    for (uint64_t tried = 0; tried < count; tried++) {
        int listener = listen_at(address, (uint16_t)(first + (start + tried) % count));
        if (listener >= 0 || errno != EADDRINUSE)
            return listener;
    }
    if (range)
        fatal("DUNLIN_PORTS=%s: every port is in use; allow two more than the ranks on a host",
              setting_text(SETTING_PORTS));
    return -1;
}

static SocketAddress local_end(int socket)
{
    SocketAddress local = {.v6 = {}};
    getsockname(socket, &local.any, &(socklen_t){sizeof local});
    return local;
}

int interfaces_listen(bool this_host_only, Whereabouts *whereabouts)
{
    bool is_loopback = list_addresses(this_host_only, whereabouts), has_v6 = false;
    if (!whereabouts->count) {
        errno = ENETDOWN;
        return -1;
    }
    for (int index = 0; index < whereabouts->count; index++)
        has_v6 |= !is_v4(whereabouts->addresses[index]);
    IpAddress everywhere = {};
    if (!has_v6)
        memcpy(&everywhere, v4_prefix, V4_OFFSET);
    int listener = listen_in_range(is_loopback ? whereabouts->addresses[0] : everywhere);
    if (listener >= 0)
        whereabouts->port = ntohs(local_end(listener).v4.sin_port);
    return listener;
}

static const struct ifaddrs *owner_of(IpAddress address)
{
    for (const struct ifaddrs *entry = all_addresses(); entry; entry = entry->ifa_next) {
        int family = entry->ifa_addr ? entry->ifa_addr->sa_family : AF_UNSPEC;
        if (family != AF_INET && family != AF_INET6)
            continue;
        IpAddress own = ip_of(entry->ifa_addr);
        if (!memcmp(&own, &address, sizeof own))
            return entry;
    }
    return NULL;
}

const char *interfaces_name_of(IpAddress own)
{
    const struct ifaddrs *owner = owner_of(own);
    return owner ? owner->ifa_name : "unknown";
}

IpAddress interfaces_subnet_of(IpAddress own)
{
    const struct ifaddrs *owner = owner_of(own);
    if (!owner || !owner->ifa_netmask)
        return own;
    IpAddress mask = ip_of(owner->ifa_netmask);
    return (IpAddress){{own.words[0] & mask.words[0], own.words[1] & mask.words[1]}};
}

bool interfaces_may_reach(const Whereabouts *whereabouts, int index)
{
    if (whereabouts->stack == interfaces_stack())
        return !index || whereabouts->is_chosen;
    return !owner_of(whereabouts->addresses[index]);
}

int interfaces_dial(IpAddress address, uint16_t port)
{
    SocketAddress remote = socket_address_of(address, port);
    int socket = open_socket(&remote);
    if (socket >= 0 && connect(socket, &remote.any, sizeof remote) && errno != EINPROGRESS)
        return discard_socket(socket);
    return socket;
}

IpAddress interfaces_address_of(int socket)
{
    SocketAddress local = local_end(socket);
    return ip_of(&local);
}

IpAddress interfaces_partner_of(int socket)
{
    SocketAddress remote = {.v6 = {}};
    getpeername(socket, &remote.any, &(socklen_t){sizeof remote});
    return ip_of(&remote);
}
