/* An item of DUNLIN_RAILS names ports as DEVICE, DEVICE:PORT or DEVICE:PORT:PKEY, or by a network
 * interface. That of a RoCE port also picks the address, and so the VLAN; that of IP over
 * InfiniBand picks the partition.
 */
#include "link/verbs/survey.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/cpu_set.h"
#include "base/fatal.h"
#include "base/hash.h"
#include "base/system_text.h"

enum { BERTHS_MAX = 64, FULL_MEMBER = 0x8000, GID_INDEX_MAX = 255 };

/* What an item asks of a port. Zeros ask nothing. */
typedef struct {
    char device[IBV_SYSFS_NAME_MAX];
    unsigned number, partition, interface;
    uint8_t guid[8];
} Wish;

static Wish read_wish(const char *item)
{
    Wish wish = {.interface = if_nametoindex(item)};
    if (!wish.interface) {
        int length = 0;
        sscanf(item, "%63[^:]%n:%3u%n:%6x%n", wish.device, &length, &wish.number, &length,
               &wish.partition, &length);
        if (item[length] || wish.partition > UINT16_MAX)
            fatal("%s in DUNLIN_RAILS: give an interface, or a port as in mlx5_0, mlx5_0:1 or "
                  "mlx5_0:1:0x8001",
                  item);
        return wish;
    }
    /* The 20 bytes of an address of IP over InfiniBand end with the port's GUID. */
    enum { BEFORE_GUID = 3 * 12 };
    SystemText address = system_line("/sys/class/net/%s/address", item);
    if (strlen(address.text) < BEFORE_GUID + 3 * sizeof wish.guid - 1)
        return wish;
    for (size_t index = 0; index < sizeof wish.guid; index++)
        wish.guid[index] = (uint8_t)strtoul(address.text + BEFORE_GUID + 3 * index, NULL, 16);
    wish.partition = (unsigned)strtoul(system_line("/sys/class/net/%s/pkey", item).text, NULL, 16);
    return wish;
}

static bool is_near(const struct ibv_device *device)
{
    CpuSet own = cpu_set_allowed(0);
    SystemText list = system_line("%s/device/local_cpulist", device->ibdev_path);
    return !list.was_found || cpu_set_count_listed(&own, list.text);
}

static bool query_gid(struct ibv_context *context, const Berth *berth, int index,
                      struct ibv_gid_entry *entry)
{
    return !verbs._ibv_query_gid_ex(context, berth->number, (uint32_t)index, entry, 0,
                                    sizeof *entry);
}

/* Two limited members cannot talk, so unless one is named, the partition is the first of which the
 * port is a full member. Returns it, or 0. */
static unsigned choose_partition(struct ibv_context *context, int table_length, unsigned named,
                                 Berth *berth)
{
    unsigned best = 0;
    for (int index = 0; index < table_length && !(best & FULL_MEMBER); index++) {
        __be16 entry;
        if (verbs.ibv_query_pkey(context, berth->number, index, &entry))
            continue;
        unsigned key = ntohs(entry);
        if (key % FULL_MEMBER && (!named || key % FULL_MEMBER == named % FULL_MEMBER) &&
            (key & FULL_MEMBER || (named && !best))) {
            best = key;
            berth->pkey_index = (uint16_t)index;
        }
    }
    return best % FULL_MEMBER;
}

static bool address_infiniband(struct ibv_context *context, const struct ibv_port_attr *port,
                               const Wish *wish, Berth *berth)
{
    struct ibv_gid_entry entry;
    unsigned partition = choose_partition(context, port->pkey_tbl_len, wish->partition, berth);
    if (!partition || !port->lid || !query_gid(context, berth, 0, &entry) ||
        (wish->interface && memcmp(wish->guid, entry.gid.raw + 8, sizeof wish->guid) != 0))
        return false;
    memcpy(berth->name.gid, entry.gid.raw, sizeof berth->name.gid);
    berth->name.lid = port->lid;
    berth->name.network = (uint32_t)hash_combine(entry.gid.global.subnet_prefix, partition);
    berth->name.medium =
        port->flags & IBV_QPF_GRH_REQUIRED ? MEDIUM_INFINIBAND_GLOBAL : MEDIUM_INFINIBAND;
    return true;
}

static Medium medium_of(const struct ibv_gid_entry *entry)
{
    if (entry->gid_type != IBV_GID_TYPE_ROCE_V2)
        return MEDIUM_ROCE_V1;
    return IN6_IS_ADDR_V4MAPPED(&entry->gid) ? MEDIUM_ROCE_V2_IPV4 : MEDIUM_ROCE_V2_IPV6;
}

/* A port has a GID for each of its IP addresses and each version of RoCE. The best is of version 2,
 * and one that somebody chose to give it: IPv4, or else IPv6 that is not link-local. */
static bool address_roce(struct ibv_context *context, const struct ibv_port_attr *port,
                         const Wish *wish, Berth *berth)
{
    int best = 0;
    for (int index = 0; index < port->gid_tbl_len && index <= GID_INDEX_MAX; index++) {
        struct ibv_gid_entry entry;
        if (!query_gid(context, berth, index, &entry) ||
            (wish->interface && wish->interface != entry.ndev_ifindex))
            continue;
        Medium medium = medium_of(&entry);
        int worth = 2 * (int)medium + !IN6_IS_ADDR_LINKLOCAL(&entry.gid);
        if (worth <= best)
            continue;
        best = worth;
        berth->is_unaddressed = IN6_IS_ADDR_LINKLOCAL(&entry.gid);
        berth->gid_index = (uint8_t)index;
        berth->name.medium = (uint8_t)medium;
        memcpy(berth->name.gid, entry.gid.raw, sizeof berth->name.gid);
        if (medium == MEDIUM_ROCE_V2_IPV4)
            break;
    }
    IpAddress address;
    memcpy(&address, berth->name.gid, sizeof address);
    address = interfaces_subnet_of(address);
    berth->name.network = (uint32_t)hash_combine(address.words[0], address.words[1]);
    return best;
}

static bool inspect(struct ibv_context *context, const Wish *wish, Berth *berth)
{
    /* This older form of the call fills in the fields as far as `flags`. */
    struct ibv_port_attr port = {};
    if (verbs.ibv_query_port(context, berth->number, (struct _compat_ibv_port_attr *)&port) ||
        port.state != IBV_PORT_ACTIVE)
        return false;
    snprintf(berth->label, sizeof berth->label, "%.32s:%u", berth->device->name, berth->number);
    berth->rate =
        atoi(system_line("%s/ports/%u/rate", berth->device->ibdev_path, berth->number).text);
    berth->is_near = is_near(berth->device);
    berth->name.mtu = (uint8_t)smaller(port.active_mtu, IBV_MTU_4096);
    return port.link_layer == IBV_LINK_LAYER_ETHERNET
               ? address_roce(context, &port, wish, berth)
               : address_infiniband(context, &port, wish, berth);
}

/* iWARP, EFA and usNIC are other transports, which lack datagrams or connections of this kind. */
static int gather(struct ibv_device **devices, const Wish *wish, Berth *berths, int count)
{
    for (; *devices; devices++) {
        if ((*devices)->transport_type != IBV_TRANSPORT_IB ||
            (*wish->device && strcmp(wish->device, (*devices)->name) != 0))
            continue;
        struct ibv_context *context = verbs.ibv_open_device(*devices);
        struct ibv_device_attr device;
        int ports = context && !verbs.ibv_query_device(context, &device) ? device.phys_port_cnt : 0;
        for (int number = 1; number <= ports && count < BERTHS_MAX; number++) {
            berths[count] = (Berth){.device = *devices, .number = (uint8_t)number};
            count += (!wish->number || wish->number == (unsigned)number) &&
                     inspect(context, wish, &berths[count]);
        }
        if (context)
            verbs.ibv_close_device(context);
    }
    return count;
}

static int compare_berths(const void *first, const void *second)
{
    const Berth *a = first, *b = second;
    return a->is_unaddressed - b->is_unaddressed ?: b->rate - a->rate ?: port_is_infiniband(&b->name) - port_is_infiniband(&a->name) ?: b->is_near - a->is_near ?: strverscmp(a->label, b->label);
}

/* A RoCE port that nobody gave an address may lead nowhere. One of another kind than the best is
 * likely for management or storage, and a smaller MTU would shorten the datagrams on every rail. A
 * far port is worth its traffic between sockets only if it leads where no near one does. */
static bool is_worth_adding(const Berth *berth, const Berth *chosen, int count)
{
    if (count && (berth->is_unaddressed != chosen->is_unaddressed ||
                  port_is_infiniband(&berth->name) != port_is_infiniband(&chosen->name) ||
                  berth->name.mtu < chosen->name.mtu))
        return false;
    for (int index = 0; !berth->is_near && index < count; index++)
        if (chosen[index].is_near && chosen[index].name.network == berth->name.network)
            return false;
    return true;
}

int survey_ports(struct ibv_device **devices, Berth chosen[PORTS_MAX], Excuse *excuse)
{
    Berth berths[BERTHS_MAX];
    int found = 0, count = 0;
    const char *rails = setting_text(SETTING_RAILS), *rest = rails;
    for (SettingItem item; setting_next_item(&rest, &item);) {
        Wish wish = read_wish(item.text);
        int before = found;
        found = gather(devices, &wish, berths, found);
        if (found == before && !wish.interface) {
            snprintf(excuse->text, sizeof excuse->text,
                     "%s in DUNLIN_RAILS is no active InfiniBand or RoCE port", item.text);
            return 0;
        }
    }
    if (!*rails) {
        found = gather(devices, &(Wish){}, berths, 0);
        qsort(berths, (size_t)found, sizeof *berths, compare_berths);
    }
    for (int index = 0; index < found && count < PORTS_MAX; index++)
        if (*rails || is_worth_adding(&berths[index], chosen, count))
            chosen[count++] = berths[index];
    if (!count)
        snprintf(excuse->text, sizeof excuse->text, "%s%s%s", *rails ? "DUNLIN_RAILS=" : "", rails,
                 *rails ? " names no active InfiniBand or RoCE port"
                        : "this host has no active InfiniBand or RoCE port that it may open");
    return count;
}
