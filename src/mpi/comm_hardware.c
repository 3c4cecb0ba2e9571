/* Communicators of processes that share hardware, and what this process is confined to.
 *
 * A process uses a resource if all the processors that it may run on lie within one instance of it.
 * The kernel's sysfs describes the instances, and each is known by its first processor.
 */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/cpu_set.h"
#include "mpi/bodies.h"
#include "mpi/comm.h"
#include "mpi/info.h"
#include "mpi/runtime.h"
#include "mpi/session.h"

#define RESOURCE_TYPE_KEY "mpi_hw_resource_type"

typedef struct {
    const char *name, *alias;
    const char *list; /* a pattern for the file, in a processor's folder, that lists its fellows */
} Resource;

/* From the largest down. Linux numbers the caches L1d, L1i, L2, L3. */
static const Resource resources[] = {
    {"hwloc://Package", "socket", "topology/core_siblings_list"},
    {"hwloc://NUMANode", "numa", "node[0-9]*/cpulist"},
    {"hwloc://L3Cache", "l3ucache", "cache/index3/shared_cpu_list"},
    {"hwloc://L2Cache", "l2ucache", "cache/index2/shared_cpu_list"},
    {"hwloc://Core", "core", "topology/thread_siblings_list"},
    {"hwloc://L1Cache", "l1dcache", "cache/index0/shared_cpu_list"},
    {"hwloc://PU", "hwthread", NULL},
};

static const Resource machine = {"hwloc://Machine", "mpi_shared_memory", NULL};

enum { RESOURCES = COUNT_OF(resources) };

/* Instead of an instance. */
enum { SEVERAL = -1, ABSENT = -2 };

static FILE *open_list(const Resource *resource, int processor)
{
    char pattern[128];
    snprintf(pattern, sizeof pattern, "/sys/devices/system/cpu/cpu%d/%s", processor,
             resource->list);
    glob_t found;
    FILE *file = glob(pattern, 0, NULL, &found) ? NULL : fopen(found.gl_pathv[0], "re");
    globfree(&found);
    return file;
}

static int find_instance(const Resource *resource)
{
    CpuSet allowed = cpu_set_allowed(0);
    int count = cpu_set_count(&allowed), first = 0;
    if (!count)
        return ABSENT;
    while (!cpu_set_has(&allowed, first))
        first++;
    if (!resource->list)
        return count == 1 ? first : SEVERAL;

    FILE *file = open_list(resource, first);
    if (!file)
        return ABSENT;
    char *list = NULL;
    size_t capacity = 0;
    int instance = ABSENT;
    if (getline(&list, &capacity, file) > 0)
        instance =
            cpu_set_count_listed(&allowed, list) == count ? (int)strtol(list, NULL, 10) : SEVERAL;
    free(list);
    fclose(file);
    return instance;
}

int mpi_get_hw_resource_info(Info **hw_info)
{
    *hw_info = info_create();
    info_set_bool(*hw_info, machine.name, true);
    for (int i = 0; i < RESOURCES; i++) {
        int instance = find_instance(&resources[i]);
        if (instance != ABSENT)
            info_set_bool(*hw_info, resources[i].name, instance != SEVERAL);
    }
    return MPI_SUCCESS;
}

static bool is_named(const Resource *resource, const char *name)
{
    return !strcasecmp(name, resource->name) || !strcasecmp(name, resource->alias) ||
           !strcasecmp(name, strrchr(resource->name, '/') + 1);
}

/* Negative if the name is unknown, or this process is not confined to one instance. */
static int find_named_instance(const char *name)
{
    for (int i = 0; name && i < RESOURCES; i++)
        if (is_named(&resources[i], name))
            return find_instance(&resources[i]);
    return name && is_named(&machine, name) ? 0 : ABSENT;
}

/* A colour is the first rank that shares with this process, in a group that all members agree on.
 */
static const PeerMap *reference_group(const Comm *comm)
{
    return comm_is_inter(comm) && intercomm_local_comes_first(comm) ? &comm->group->peers
                                                                    : &comm->peers;
}

static int color_of_host(const Comm *comm)
{
    const PeerMap *peers = reference_group(comm);
    for (int rank = 0; rank < peers->size; rank++) {
        int peer = peer_map_at(peers, rank);
        if (peer == core_self(endpoint) || core_peer_is_local(endpoint, peer))
            return rank;
    }
    return MPI_UNDEFINED;
}

static int color_of_process_set(const Comm *comm, const char *name)
{
    Group *set = comm->session ? session_process_set(comm->session, name) : NULL;
    if (!set)
        return MPI_UNDEFINED;
    const PeerMap *peers = reference_group(comm);
    int rank = 0;
    while (rank < peers->size && group_rank_of(set, peer_map_at(peers, rank)) == MPI_UNDEFINED)
        rank++;
    group_release(set);
    return rank < peers->size ? rank : MPI_UNDEFINED;
}

static Comm *split(Comm *comm, int color, int key)
{
    Comm *part = NULL;
    mpi_comm_split(comm, color < 0 ? MPI_UNDEFINED : color, key, &part);
    return part;
}

/* Releases `host`. Its members are in the order of their keys already. */
static Comm *split_host(Comm *host, int instance)
{
    Comm *part = split(host, instance, 0);
    comm_release(host);
    return part;
}

static Comm *split_guided(Comm *comm, int key, const char *type)
{
    int instance = find_named_instance(type);
    Comm *host = split(comm, instance < 0 ? MPI_UNDEFINED : color_of_host(comm), key);
    return host ? split_host(host, instance) : NULL;
}

/* Splits by the largest resource that tells some members apart, and says which that was. */
static Comm *split_unguided(Comm *comm, int key, const char **type)
{
    Comm *host = split(comm, color_of_host(comm), key);
    *type = machine.name;
    if (!host || host->size < comm->size || host->peers.size < comm->peers.size)
        return host;
    int64_t mine[2][RESOURCES], most[2][RESOURCES];
    for (int i = 0; i < RESOURCES; i++) {
        mine[0][i] = find_instance(&resources[i]);
        mine[1][i] = -mine[0][i];
    }
    if (!comm_is_inter(host)) {
        coll_allreduce(host->team, buffer_of_bytes(mine, sizeof mine),
                       buffer_of_bytes(most, sizeof most), &coll_max_int64);
        for (int i = 0; i < RESOURCES; i++) {
            *type = resources[i].name;
            if (most[0][i] != -most[1][i])
                return split_host(host, (int)mine[0][i]);
        }
    }
    comm_release(host);
    return NULL;
}

int mpi_comm_split_type(Comm *comm, int split_type, int key, Info *info, Comm **newcomm)
{
    const char *type = NULL, *process_set = info_get(info, "mpi_pset_name");
    if (split_type == MPI_COMM_TYPE_SHARED) {
        *newcomm = split(comm, color_of_host(comm), key);
    } else if (split_type == MPI_COMM_TYPE_RESOURCE_GUIDED && process_set) {
        *newcomm = split(comm, color_of_process_set(comm, process_set), key);
    } else if (split_type == MPI_COMM_TYPE_HW_GUIDED ||
               split_type == MPI_COMM_TYPE_RESOURCE_GUIDED) {
        type = info_get(info, RESOURCE_TYPE_KEY);
        *newcomm = split_guided(comm, key, type);
    } else if (split_type == MPI_COMM_TYPE_HW_UNGUIDED) {
        *newcomm = split_unguided(comm, key, &type);
        if (*newcomm && info)
            info_set(info, RESOURCE_TYPE_KEY, type);
    } else {
        *newcomm = split(comm, MPI_UNDEFINED, key);
        if (split_type != MPI_UNDEFINED)
            return fail(MPI_ERR_ARG, "%d is not a type of split", split_type);
    }
    comm_take_hints(*newcomm, info);
    if (*newcomm && type)
        info_set(comm_hints(*newcomm), RESOURCE_TYPE_KEY, type);
    return MPI_SUCCESS;
}
