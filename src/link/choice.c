/* An adapter's kind follows from its driver, or else from its ports. The kinds are ranked, and the
 * routes of each that has a usable adapter are listed in that order.
 */
#include "link/choice.h"

#include <glob.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/compiler.h"
#include "base/system_text.h"

typedef enum {
    SLINGSHOT,
    OMNI_PATH,
    TRUE_SCALE,
    EFA,
    INFINIBAND,
    ROCE,
    BORROWED_ROCE,
    IWARP,
    SOFT_ROCE,
    SOFT_IWARP,
    UNKNOWN,
    KIND_COUNT
} Kind;

/* Omni-Path and TrueScale run verbs in the kernel, slowly. EFA's has no reliable connections. */
static const struct {
    const char *name, *drawback;
    LinkRoute routes[3];
} kinds[KIND_COUNT] = {
    [SLINGSHOT] = {"Slingshot", .routes = {{LINK_OFI, "cxi"}}},
    [OMNI_PATH] = {"Omni-Path",
                   .routes = {{LINK_OFI, "psm2"}, {LINK_OFI, "opx"}, {LINK_VERBS, NULL}}},
    [TRUE_SCALE] = {"TrueScale", .routes = {{LINK_OFI, "psm"}, {LINK_VERBS, NULL}}},
    [EFA] = {"EFA", .routes = {{LINK_OFI, "efa"}}},
    [INFINIBAND] = {"InfiniBand", .routes = {{LINK_VERBS, NULL}}},
    [ROCE] = {"RoCE", .routes = {{LINK_VERBS, NULL}}},
    [BORROWED_ROCE] = {"RoCE", .drawback = "it only speeds up a virtual machine's Ethernet"},
    [IWARP] = {"iWARP", .drawback = "it has no datagrams, so only the ofi link can use it"},
    [SOFT_ROCE] = {"Soft-RoCE", .drawback = "it is software, and slower than TCP"},
    [SOFT_IWARP] = {"Soft-iWARP", .drawback = "it is software, and slower than TCP"},
    [UNKNOWN] = {"unknown", .drawback = "it is neither InfiniBand nor RoCE"},
};

/* The paths that match, in order. The caller frees them. */
PRINTF_LIKE(1, 2) static glob_t find(const char *format, ...)
{
    char pattern[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(pattern, sizeof pattern, format, arguments);
    va_end(arguments);
    glob_t found = {};
    glob(pattern, 0, NULL, &found);
    return found;
}

/* Whether that is the last word of a file, as ACTIVE is of "4: ACTIVE". */
static bool has_word(const char *folder, const char *name, const char *word)
{
    SystemText line = system_line("%s/%s", folder, name);
    const char *space = strrchr(line.text, ' ');
    return !strcmp(space ? space + 1 : line.text, word);
}

static bool has_driver(const char *folder, const char *driver)
{
    char path[PATH_MAX], target[PATH_MAX] = "";
    snprintf(path, sizeof path, "%s/device/driver", folder);
    return readlink(path, target, sizeof target - 1) > 0 && !strcmp(basename(target), driver);
}

/* Hyper-V lends its guests a function of the host's adapter, on which RoCE reaches nobody. */
static bool is_borrowed(const char *adapter)
{
    glob_t masters = find("%s/device/net/*/master", adapter);
    bool any = false;
    for (size_t index = 0; index < masters.gl_pathc; index++)
        any |= has_driver(masters.gl_pathv[index], "hv_netvsc");
    globfree(&masters);
    return any;
}

/* The names of adapters are no guide: udev and users change them. */
static Kind kind_of(const char *adapter, const char *port)
{
    bool is_iwarp = has_word(adapter, "node_type", "RNIC");
    if (*system_line("%s/parent", adapter).text || has_word(adapter, "node_desc", "siw"))
        return is_iwarp ? SOFT_IWARP : SOFT_ROCE;
    if (has_driver(adapter, "hfi1"))
        return OMNI_PATH;
    if (has_driver(adapter, "ib_qib"))
        return TRUE_SCALE;
    if (has_driver(adapter, "efa"))
        return EFA;
    if (!has_word(adapter, "node_type", "CA"))
        return is_iwarp ? IWARP : UNKNOWN;
    if (has_word(port, "link_layer", "InfiniBand"))
        return INFINIBAND;
    if (has_word(port, "link_layer", "Ethernet"))
        return is_borrowed(adapter) ? BORROWED_ROCE : ROCE;
    return UNKNOWN;
}

/* Returns a bit for its kind, if it is usable. */
static unsigned list_adapter(LinkChoice *choice, const char *path, Kind kind, bool is_active)
{
    Adapter adapter = {.kind = kinds[kind].name, .drawback = kinds[kind].drawback};
    snprintf(adapter.name, sizeof adapter.name, "%s", basename(path));
    if (!adapter.drawback && !is_active)
        adapter.drawback = "none of its ports is active";
    if (choice->adapter_count < ADAPTERS_MAX)
        choice->adapters[choice->adapter_count++] = adapter;
    return adapter.drawback ? 0 : 1U << kind;
}

static unsigned examine(LinkChoice *choice, const char *adapter)
{
    glob_t ports = find("%s/ports/*", adapter);
    const char *port = ports.gl_pathc ? ports.gl_pathv[0] : adapter;
    for (size_t index = 0; index < ports.gl_pathc; index++)
        if (!has_word(port, "state", "ACTIVE") &&
            has_word(ports.gl_pathv[index], "state", "ACTIVE"))
            port = ports.gl_pathv[index];
    unsigned usable =
        list_adapter(choice, adapter, kind_of(adapter, port), has_word(port, "state", "ACTIVE"));
    globfree(&ports);
    return usable;
}

static void add_route(LinkChoice *choice, LinkRoute route)
{
    for (int index = 0; index < choice->route_count; index++)
        if (!route.provider && choice->routes[index].link == route.link)
            return;
    choice->routes[choice->route_count++] = route;
}

LinkChoice choice_make(const char *sysfs)
{
    LinkChoice choice = {};
    unsigned usable = 0;
    glob_t found = find("%s/class/cxi/cxi*", sysfs);
    for (size_t index = 0; index < found.gl_pathc; index++)
        usable |= list_adapter(&choice, found.gl_pathv[index], SLINGSHOT, true);
    globfree(&found);
    found = find("%s/class/infiniband/*", sysfs);
    for (size_t index = 0; index < found.gl_pathc; index++)
        usable |= examine(&choice, found.gl_pathv[index]);
    globfree(&found);

    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        for (size_t index = 0; index < COUNT_OF(kinds[kind].routes); index++)
            if (usable >> kind & 1 && kinds[kind].routes[index].link)
                add_route(&choice, kinds[kind].routes[index]);
    add_route(&choice, (LinkRoute){LINK_TCP, NULL});
    return choice;
}
