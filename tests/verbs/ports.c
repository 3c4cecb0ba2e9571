/* Which ports a rank chooses on hosts made up of tables, and how two ranks' ports are paired. */
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include "link/verbs/port.h"
#include "support/check.h"

enum { ADAPTERS = 4, GIDS = 6 };

typedef struct {
    const char *address;
    uint32_t type, interface;
} Gid;

static struct ibv_device adapters[ADAPTERS];
static struct ibv_context contexts[ADAPTERS];
static Gid gids[ADAPTERS][GIDS];
static uint16_t pkeys[4];
static uint8_t layers[ADAPTERS];
static enum ibv_mtu mtus[ADAPTERS];
static Berth chosen[PORTS_MAX];

static struct ibv_context *open_device(struct ibv_device *device)
{
    return &contexts[device - adapters];
}

static int close_device(struct ibv_context *context)
{
    return !context;
}

static int query_device(struct ibv_context *context, struct ibv_device_attr *device)
{
    device->phys_port_cnt = 1;
    return !context;
}

static int query_port(struct ibv_context *context, uint8_t number,
                      struct _compat_ibv_port_attr *port)
{
    *(struct ibv_port_attr *)port =
        (struct ibv_port_attr){.state = IBV_PORT_ACTIVE,
                               .active_mtu = mtus[context - contexts],
                               .gid_tbl_len = GIDS,
                               .pkey_tbl_len = COUNT_OF(pkeys),
                               .lid = number,
                               .link_layer = layers[context - contexts]};
    return !context;
}

static int query_pkey(struct ibv_context *context, uint8_t number, int index, __be16 *pkey)
{
    *pkey = htobe16(pkeys[index]);
    return !context || !number;
}

static int query_gid(struct ibv_context *context, uint32_t number, uint32_t index,
                     struct ibv_gid_entry *entry, uint32_t flags, size_t size)
{
    const Gid *gid = &gids[context - contexts][index];
    IpAddress address;
    if (!gid->address || flags || size != sizeof *entry)
        return 1;
    CHECK(ip_read(gid->address, &address));
    *entry = (struct ibv_gid_entry){
        .port_num = number, .gid_type = gid->type, .ndev_ifindex = gid->interface};
    memcpy(entry->gid.raw, &address, sizeof address);
    return 0;
}

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && !fclose(file));
}

/* Returns the labels of the ports chosen from the first `count` adapters. */
static const char *survey(int count, const char *rails)
{
    static Excuse result;
    struct ibv_device *list[ADAPTERS + 1] = {};
    for (int index = 0; index < count; index++)
        list[index] = &adapters[count - 1 - index];
    setenv("DUNLIN_RAILS", rails, true);
    int found = survey_ports(list, chosen, &result), length = 0;
    for (int index = 0; index < found; index++)
        length += sprintf(result.text + length, "%s ", chosen[index].label);
    return result.text;
}

static void check_roce(void)
{
    memset(layers, IBV_LINK_LAYER_ETHERNET, sizeof layers);
    const Gid table[GIDS] = {{"fe80::1", IBV_GID_TYPE_ROCE_V1, 9},
                             {"fe80::1", IBV_GID_TYPE_ROCE_V2, 9},
                             {},
                             {"2001:db8::1", IBV_GID_TYPE_ROCE_V2, 1},
                             {"192.0.2.1", IBV_GID_TYPE_ROCE_V1, 9},
                             {"192.0.2.1", IBV_GID_TYPE_ROCE_V2, 9}};
    static const int best[GIDS] = {0, 1, 1, 3, 3, 5};
    for (int index = 0; index < GIDS; index++) {
        gids[0][index] = table[index];
        CHECK(!strcmp(survey(1, ""), "hca0:1 "));
        CHECK_EQUAL(chosen[0].gid_index, best[index]);
    }
    survey(1, "lo");
    CHECK_EQUAL(chosen[0].gid_index, 3);
    gids[1][0] = table[1];
    CHECK(!strcmp(survey(2, ""), "hca0:1 "));
}

static void check_routes(void)
{
    setenv("DUNLIN_TRAFFIC_CLASS", " 106\r\n", true);
    survey(1, "");
    struct ibv_ah_attr route = port_route(&(Port){.berth = chosen[0]}, &chosen[0].name);
    CHECK(route.is_global && route.grh.sgid_index == 5 && route.grh.hop_limit > 1 && !route.dlid);
    CHECK(route.grh.traffic_class == 106 && route.sl == 3);
}

static void check_partitions(void)
{
    memset(layers, IBV_LINK_LAYER_INFINIBAND, sizeof layers);
    CHECK(strstr(survey(1, ""), "no active"));
    pkeys[0] = 0x7fff;
    CHECK(strstr(survey(1, ""), "no active") && !strcmp(survey(1, "hca0:1:0xffff"), "hca0:1 "));
    memcpy(pkeys, (uint16_t[]){0x7fff, 0x8000, 0x8007, 0x8009}, sizeof pkeys);
    survey(1, "");
    CHECK_EQUAL(chosen[0].pkey_index, 2);
    uint32_t network = chosen[0].name.network;
    survey(1, "hca0:1:0x9");
    CHECK(chosen[0].pkey_index == 3 && chosen[0].name.network != network);
    CHECK(strstr(survey(1, "hca0:1:0x8001"), "no active") && strstr(survey(1, "lo"), "no active"));
}

/* The first two adapters are far away, and the second is alone on its subnet. */
static void check_nearness(void)
{
    char folder[] = "/tmp/dunlin-ports-XXXXXX";
    CHECK(mkdtemp(folder) && !chdir(folder) && !mkdir("device", 0700));
    write_file("device/local_cpulist", "1000-1010,1020\n");
    for (int index = 0; index < ADAPTERS; index++)
        gids[index][0].address = index == 1 ? "fe80:0:0:1::1" : "fe80::1";
    CHECK(!strcmp(survey(4, ""), "hca0:1 hca1:1 hca2:1 hca3:1 "));
    strcpy(adapters[0].ibdev_path, ".");
    strcpy(adapters[1].ibdev_path, ".");
    CHECK(!strcmp(survey(4, ""), "hca2:1 hca3:1 hca1:1 "));
    CHECK(!strcmp(survey(2, ""), "hca0:1 hca1:1 "));
    CHECK(!strcmp(survey(4, "hca3, hca0:1"), "hca3:1 hca0:1 "));

    /* A near port for Ethernet does not displace the fabric's, nor does a near and slower one. */
    layers[2] = IBV_LINK_LAYER_ETHERNET;
    gids[2][0].address = "2001:db8::1";
    CHECK(!strcmp(survey(3, ""), "hca0:1 hca1:1 "));
    layers[2] = IBV_LINK_LAYER_INFINIBAND;
    gids[2][0].address = "fe80::1";
    CHECK(!mkdir("ports", 0700) && !mkdir("ports/1", 0700));
    write_file("ports/1/rate", "200 Gb/sec (4X HDR)\n");
    mtus[3] = IBV_MTU_512;
    CHECK(!strcmp(survey(4, ""), "hca0:1 hca1:1 hca2:1 "));
    CHECK(!unlink("ports/1/rate") && !rmdir("ports/1") && !rmdir("ports"));

    write_file("device/local_cpulist", "1020,0-999\n");
    CHECK(!strcmp(survey(3, ""), "hca0:1 hca1:1 hca2:1 "));
    CHECK(!unlink("device/local_cpulist") && !rmdir("device") && !rmdir(folder));
}

static void check_pairing(void)
{
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        VerbsName names[2] = {{.secret = random_below(&seed, 1000)}, {.secret = 1000}};
        for (VerbsName *name = names; name < names + 2; name++)
            for (int count = 1 + (int)random_below(&seed, PORTS_MAX); count--;)
                name->ports[count] = (PortName){.network = (uint32_t)random_below(&seed, 4),
                                                .mtu = 3,
                                                .medium = (uint8_t)random_below(&seed, 5)};
        PortPair there[PORTS_MAX], back[PORTS_MAX];
        int count = name_pair_ports(&names[0], &names[1], there);
        CHECK_EQUAL(name_pair_ports(&names[1], &names[0], back), count);
        for (int index = 0; index < count; index++) {
            CHECK(there[index].own == back[index].other && there[index].other == back[index].own);
            PortName own = names[0].ports[there[index].own],
                     other = names[1].ports[there[index].other];
            CHECK(own.mtu && other.mtu && larger(own.medium, 1) == larger(other.medium, 1));
            CHECK(own.network == other.network || own.medium >= MEDIUM_ROCE_V2_IPV6);
            CHECK(!index ||
                  (there[index].own != there[0].own && there[index].other != there[0].other));
        }
    }
}

int main(void)
{
    verbs = (Verbs){.ibv_open_device = open_device,
                    .ibv_close_device = close_device,
                    .ibv_query_device = query_device,
                    .ibv_query_port = query_port,
                    .ibv_query_pkey = query_pkey,
                    ._ibv_query_gid_ex = query_gid};
    for (int index = 0; index < ADAPTERS; index++) {
        sprintf(adapters[index].name, "hca%d", index);
        strcpy(adapters[index].ibdev_path, "/nowhere");
        mtus[index] = IBV_MTU_1024;
    }
    check_roce();
    check_routes();
    check_partitions();
    check_nearness();
    check_pairing();
    return 0;
}
