/* Reading ports from sysfs. */
#include <dirent.h>
#include <limits.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/ceiling.h"
#include "base/compiler.h"
#include "base/system_text.h"

typedef struct {
    char text[PATH_MAX];
} Path;

PRINTF_LIKE(1, 2) static Path path_of(const char *format, ...)
{
    Path path;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    return path;
}

static SystemText read_line(const Path *folder, const char *name)
{
    return system_line("%s/%s", folder->text, name);
}

static long long read_integer(const Path *folder, const char *name)
{
    return strtoll(read_line(folder, name).text, NULL, 0);
}

static bool reads(const Path *folder, const char *name, const char *expected)
{
    return !strcmp(read_line(folder, name).text, expected);
}

/* Where `name` leads, or an empty path. */
static Path follow(const Path *folder, const char *name)
{
    Path target;
    if (!realpath(path_of("%s/%s", folder->text, name).text, target.text))
        *target.text = 0;
    return target;
}

typedef struct {
    int count;
    struct dirent **entries;
} Listing;

static int is_visible(const struct dirent *entry)
{
    return *entry->d_name != '.';
}

static Listing list_folder(const Path *folder)
{
    Listing listing = {};
    listing.count = scandir(folder->text, &listing.entries, is_visible, versionsort);
    return listing;
}

static void free_listing(Listing listing)
{
    for (int i = 0; i < listing.count; i++)
        free(listing.entries[i]);
    free(listing.entries);
}

/* The link above one PCI device. The functions of a card share it, so theirs is not named. */
static PortSlot read_pci_link(const Path *device)
{
    double speed = strtod(read_line(device, "current_link_speed").text, NULL);
    double best_speed = strtod(read_line(device, "max_link_speed").text, NULL);
    int lanes = (int)read_integer(device, "current_link_width");
    int best_lanes = (int)read_integer(device, "max_link_width");
    PortSlot slot = {.rate = ceiling_of_slot(speed, lanes)};
    if (!(slot.rate > 0))
        return (PortSlot){};
    const char *name = basename(device->text);
    snprintf(slot.address, sizeof slot.address, "%.*s", (int)strcspn(name, "."), name);
    int length = snprintf(slot.text, sizeof slot.text, "%.3g GT/s x%d", speed, lanes);
    if (ceiling_of_slot(best_speed, best_lanes) > slot.rate)
        snprintf(slot.text + length, sizeof slot.text - length, ", of a possible %.3g GT/s x%d",
                 best_speed, best_lanes);
    return slot;
}

/* A virtual function has its parent's link. A guest's emulated bridges claim any speed, so they
 * count only above a device that has a link of its own. */
static PortSlot read_slot(const Path *owner)
{
    Path device = follow(owner, "device/physfn");
    if (!*device.text)
        device = follow(owner, "device");
    PortSlot narrowest = *device.text ? read_pci_link(&device) : (PortSlot){};
    for (char *last; narrowest.rate && (last = strrchr(device.text, '/'));) {
        *last = 0;
        PortSlot above = read_pci_link(&device);
        if (above.rate && above.rate < narrowest.rate)
            narrowest = above;
    }
    return narrowest;
}

static bool is_layered(const Path *interface)
{
    Listing listing = list_folder(interface);
    bool found = false;
    for (int i = 0; i < listing.count; i++) {
        const char *name = listing.entries[i]->d_name;
        found |= !strncmp(name, "lower_", strlen("lower_")) || !strcmp(name, "bridge");
    }
    free_listing(listing);
    return found;
}

/* A virtual interface's `speed` is made up: a veth claims 10 Gbit/s, and carries more. */
static Port read_interface(const Path *folder, const char *name, bool is_live)
{
    Port port = {.slot = read_slot(folder)};
    snprintf(port.name, sizeof port.name, "%.15s", name);
    snprintf(port.interface, sizeof port.interface, "%.15s", name);
    long long type = read_integer(folder, "type"), megabits = read_integer(folder, "speed");
    const char *kind = type == ARPHRD_INFINIBAND ? "IP over InfiniBand" : "Ethernet";
    if (type == ARPHRD_LOOPBACK)
        port.kind = PORT_LOOPBACK, kind = "loopback";
    else if (is_layered(folder))
        port.kind = PORT_LAYERED, kind = "bond, VLAN or bridge";
    else if (!*follow(folder, "device").text)
        kind = "virtual";
    else if (megabits > 0 && megabits < UINT32_MAX)
        port.link_rate = (double)megabits / 8;

    double shaped = is_live ? ceiling_of_shaper(name) : 0;
    bool is_shaped = shaped && (!port.link_rate || shaped < port.link_rate);
    port.link_rate = is_shaped ? shaped : port.link_rate;
    snprintf(port.link, sizeof port.link, port.link_rate ? "%s, %s%g Gbit/s" : "%s", kind,
             is_shaped ? "shaped to " : "", port.link_rate * 8 / 1000);
    if (!(read_integer(folder, "flags") & IFF_UP))
        strcpy(port.fault, "switched off");
    else if (!read_integer(folder, "carrier"))
        strcpy(port.fault, "no carrier");
    return port;
}

static void add_interfaces(const char *sysfs, bool with_hardware, Ports *ports)
{
    Path class = path_of("%s/class/net", sysfs);
    Listing listing = list_folder(&class);
    for (int i = 0; i < listing.count && ports->count < PORTS_MAX; i++) {
        const char *name = listing.entries[i]->d_name;
        Path folder = path_of("%s/%s", class.text, name);
        bool is_listed = !*read_line(&folder, "type").text; /* such as the file bonding_masters */
        for (int known = 0; known < ports->count; known++)
            is_listed |= !strcmp(ports->at[known].interface, name);
        if (!is_listed && with_hardware == (*follow(&folder, "device").text || !strcmp(name, "lo")))
            ports->at[ports->count++] = read_interface(&folder, name, !strcmp(sysfs, "/sys"));
    }
    free_listing(listing);
}

/* RoCE ports name their interface. Otherwise it is the card's with the same number, from 0. */
static SystemText interface_on(const Path *device, const Path *folder, int number)
{
    SystemText name = read_line(folder, "gid_attrs/ndevs/0");
    Path interfaces = path_of("%s/device/net", device->text);
    Listing listing = list_folder(&interfaces);
    for (int i = 0; i < listing.count && !*name.text; i++) {
        Path interface = path_of("%s/%s", interfaces.text, listing.entries[i]->d_name);
        if (read_integer(&interface, "dev_port") == number - 1)
            snprintf(name.text, sizeof name.text, "%.15s", listing.entries[i]->d_name);
    }
    free_listing(listing);
    return name;
}

static const char *rdma_fault(const Path *folder)
{
    enum { INITIALISING = 2, ARMED = 3, ACTIVE = 4, PHYSICALLY_DISABLED = 3 };
    long long state = read_integer(folder, "state");
    if (state == INITIALISING || state == ARMED)
        return "no subnet manager has activated it";
    if (state == ACTIVE)
        return "";
    return read_integer(folder, "phys_state") == PHYSICALLY_DISABLED ? "disabled" : "no link";
}

/* On Ethernet, `rate` is the nearest that InfiniBand's terms allow: 40 Gbit/s is "4X QDR", but has
 * none of its encoding. */
static Port read_rdma_port(const char *sysfs, const Path *device, const char *number)
{
    Path folder = path_of("%s/ports/%s", device->text, number);
    Port port = {.kind = PORT_RDMA, .slot = read_slot(device)};
    snprintf(port.name, sizeof port.name, "%.64s:%.8s", basename(device->text), number);
    snprintf(port.interface, sizeof port.interface, "%.15s",
             interface_on(device, &folder, atoi(number)).text);
    snprintf(port.fault, sizeof port.fault, "%s", rdma_fault(&folder));

    double gigabits = 0;
    char lanes[4] = "", generation[8] = "";
    sscanf(read_line(&folder, "rate").text, "%lf Gb/sec (%3[0-9X] %7[^)]", &gigabits, lanes,
           generation);
    Path interface = path_of("%s/class/net/%s", sysfs, port.interface);
    if (reads(&folder, "link_layer", "InfiniBand")) {
        port.link_rate = ceiling_of_infiniband(gigabits, generation);
        snprintf(port.link, sizeof port.link, "InfiniBand %s %s", lanes,
                 *generation ? generation : "SDR");
    } else if (*read_line(&interface, "type").text && !is_layered(&interface)) {
        Port beneath = read_interface(&interface, port.interface, false);
        port.link_rate = beneath.link_rate;
        port.slot = beneath.slot;
        snprintf(port.link, sizeof port.link, "RDMA on %.80s", beneath.link);
    } else {
        port.link_rate = gigabits * 1000 / 8;
        snprintf(port.link, sizeof port.link, "RDMA, %g Gbit/s", gigabits);
    }
    return port;
}

static void add_rdma_ports(const char *sysfs, Ports *ports)
{
    Path class = path_of("%s/class/infiniband", sysfs);
    Listing devices = list_folder(&class);
    for (int i = 0; i < devices.count; i++) {
        Path device = path_of("%s/%s", class.text, devices.entries[i]->d_name);
        Path folder = path_of("%s/ports", device.text);
        Listing numbers = list_folder(&folder);
        for (int j = 0; j < numbers.count && ports->count < PORTS_MAX; j++)
            ports->at[ports->count++] = read_rdma_port(sysfs, &device, numbers.entries[j]->d_name);
        free_listing(numbers);
    }
    free_listing(devices);
}

void ports_list(const char *sysfs, Ports *ports)
{
    ports->count = 0;
    add_rdma_ports(sysfs, ports);
    add_interfaces(sysfs, true, ports);
    add_interfaces(sysfs, false, ports);
}

/* /sys shows the network namespace of whoever mounted it, which need not be this process's. */
static bool is_foreign(const char *sysfs, const char *interface)
{
    Path folder = path_of("%s/class/net/%s", sysfs, interface);
    return !strcmp(sysfs, "/sys") && read_integer(&folder, "ifindex") != if_nametoindex(interface);
}

/* RDMA ports count words of 4 bytes. Old ones have 32 bits for it, and stop when those are full. */
PortCounters port_counters(const char *sysfs, const Port *port)
{
    PortCounters counters = {};
    if (*port->interface) {
        Path folder = path_of("%s/class/net/%s/statistics", sysfs, port->interface);
        counters.interface.sent = (uint64_t)read_integer(&folder, "tx_bytes");
        counters.interface.received = (uint64_t)read_integer(&folder, "rx_bytes");
        counters.is_blind = is_foreign(sysfs, port->interface);
    }
    if (port->kind == PORT_RDMA) {
        const char *colon = strrchr(port->name, ':');
        Path folder = path_of("%s/class/infiniband/%.*s/ports/%s/counters", sysfs,
                              (int)(colon - port->name), port->name, colon + 1);
        SystemText sent = read_line(&folder, "port_xmit_data");
        counters.rdma.sent = 4 * strtoull(sent.text, NULL, 10);
        counters.rdma.received = 4 * (uint64_t)read_integer(&folder, "port_rcv_data");
        counters.is_blind |=
            !strspn(sent.text, "0123456789") || counters.rdma.sent == 4 * (uint64_t)UINT32_MAX;
    }
    return counters;
}
