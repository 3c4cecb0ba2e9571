/* The choice of a link between hosts, on trees that are laid out as sysfs is. */
#include <ftw.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "link/choice.h"

static char root[32];

/* Makes a file, or a link if `content` starts with "../", and the folders above it. */
static void put(const char *folder, const char *adapter, const char *name, const char *content)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/class/%s/%s/%s", root, folder, adapter, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    if (!strncmp(content, "../", 3)) {
        assert_int_equal(symlink(content, path), 0);
        return;
    }
    FILE *file = fopen(path, "we");
    bool is_written = file && fprintf(file, "%s\n", content) > 0;
    assert_true(file && !fclose(file) && is_written);
}

static void set(const char *adapter, const char *name, const char *content)
{
    put("infiniband", adapter, name, content);
}

static void add(const char *adapter, const char *driver, const char *type, const char *layer)
{
    char target[64];
    snprintf(target, sizeof target, "../../../bus/pci/drivers/%s", driver);
    if (*driver)
        set(adapter, "device/driver", target);
    set(adapter, "node_type", type);
    set(adapter, "ports/1/link_layer", layer);
    set(adapter, "ports/1/state", "4: ACTIVE");
}

static void assert_routes(const char *expected)
{
    LinkChoice choice = choice_make(root);
    char text[128] = "";
    for (int index = 0; index < choice.route_count; index++) {
        LinkRoute route = choice.routes[index];
        assert_int_equal(route.link == LINK_OFI, route.provider != NULL);
        snprintf(text + strlen(text), sizeof text - strlen(text), " %s",
                 route.provider ?: (route.link == LINK_VERBS ? "verbs" : "tcp"));
    }
    assert_string_equal(text + 1, expected);
}

static void assert_last_passed_over(const char *kind, const char *reason)
{
    LinkChoice choice = choice_make(root);
    const Adapter *last = &choice.adapters[choice.adapter_count - 1];
    assert_string_equal(last->kind, kind);
    assert_non_null(strstr(last->drawback ?: "", reason));
    assert_routes("tcp");
}

static void without_adapters_it_is_tcp(void **state)
{
    (void)state;
    assert_int_equal(choice_make(root).adapter_count, 0);
    assert_routes("tcp");
}

static void native_providers_come_before_verbs(void **state)
{
    (void)state;
    add("mlx5_0", "mlx5_core", "1: CA", "Ethernet");
    assert_routes("verbs tcp");
    add("mlx5_1", "mlx5_core", "1: CA", "InfiniBand");
    assert_routes("verbs tcp");
    add("qib0", "ib_qib", "1: CA", "InfiniBand");
    assert_routes("psm verbs tcp");
    add("opap129s0", "hfi1", "1: CA", "InfiniBand");
    assert_routes("psm2 opx verbs psm tcp");
    put("cxi", "cxi0", "dev", "235:0");
    add("efa_0", "efa", "7: unspecified", "Unknown");
    assert_routes("cxi psm2 opx verbs psm efa tcp");
}

static void efa_never_gets_verbs(void **state)
{
    (void)state;
    add("rdmap0s6", "efa", "1: CA", "Unknown");
    assert_routes("efa tcp");
}

static void slingshot_is_not_an_rdma_device(void **state)
{
    (void)state;
    put("cxi", "cxi0", "dev", "235:0");
    assert_routes("cxi tcp");
    assert_string_equal(choice_make(root).adapters[0].name, "cxi0");
}

static void a_port_must_be_active(void **state)
{
    (void)state;
    add("hfi1_0", "hfi1", "1: CA", "InfiniBand");
    set("hfi1_0", "ports/1/state", "2: INIT");
    assert_last_passed_over("Omni-Path", "active");
    add("mlx4_0", "mlx4_core", "1: CA", "InfiniBand");
    set("mlx4_0", "ports/1/state", "1: DOWN");
    assert_last_passed_over("InfiniBand", "active");
    set("mlx4_0", "ports/2/state", "4: ACTIVE");
    set("mlx4_0", "ports/2/link_layer", "Ethernet");
    assert_routes("verbs tcp");
    assert_string_equal(choice_make(root).adapters[1].kind, "RoCE");
}

static void software_is_not_hardware(void **state)
{
    (void)state;
    add("a_renamed", "", "1: CA", "Ethernet");
    set("a_renamed", "parent", "eth0");
    assert_last_passed_over("Soft-RoCE", "software");
    /* Older kernels give it the device of the interface below. */
    add("rxe0", "mlx5_core", "1: CA", "Ethernet");
    set("rxe0", "parent", "eth1");
    assert_last_passed_over("Soft-RoCE", "software");
    add("siw0", "", "4: RNIC", "Ethernet");
    set("siw0", "node_desc", "siw");
    assert_last_passed_over("Soft-iWARP", "software");
}

static void some_hardware_is_no_fabric(void **state)
{
    (void)state;
    add("cxgb4_0", "cxgb4", "4: RNIC", "Ethernet");
    assert_last_passed_over("iWARP", "datagrams");
    add("mlx5_an0", "mlx5_core", "1: CA", "Ethernet");
    set("mlx5_an0", "device/net/enP1s1/master/device/driver", "../../bus/vmbus/drivers/hv_netvsc");
    assert_last_passed_over("RoCE", "virtual machine");
    add("usnic_0", "enic", "6: usNIC UDP", "Ethernet");
    assert_last_passed_over("unknown", "neither");
    set("void", "uevent", "");
    assert_last_passed_over("unknown", "neither");
}

static void adapters_past_the_list_still_count(void **state)
{
    (void)state;
    for (int index = 0; index < ADAPTERS_MAX; index++) {
        char name[16];
        snprintf(name, sizeof name, "idle%d", index);
        set(name, "node_type", "1: CA");
    }
    add("mlx5_0", "mlx5_core", "1: CA", "InfiniBand");
    assert_routes("verbs tcp");
}

static int make_root(void **state)
{
    (void)state;
    snprintf(root, sizeof root, "/tmp/sysfs.XXXXXX");
    return !mkdtemp(root);
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int remove_root(void **state)
{
    (void)state;
    return nftw(root, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

#define ON_A_TREE(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_A_TREE(without_adapters_it_is_tcp), ON_A_TREE(native_providers_come_before_verbs),
        ON_A_TREE(efa_never_gets_verbs),       ON_A_TREE(slingshot_is_not_an_rdma_device),
        ON_A_TREE(a_port_must_be_active),      ON_A_TREE(software_is_not_hardware),
        ON_A_TREE(some_hardware_is_no_fabric), ON_A_TREE(adapters_past_the_list_still_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
