/* A host is a name on a kernel: containers that share a kernel are different hosts, and so are two
 * machines that both call themselves localhost.
 */
#include "team.h"

#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "platform.h"

Team team;

static MPI_Comm own_host;

void team_fail(const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    fprintf(stderr, "dunlin-bench: rank %d: %s\n", rank, text);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    abort();
}

void *team_allocate(size_t bytes)
{
    void *memory = calloc(bytes ? bytes : 1, 1);
    if (!memory)
        team_fail("cannot allocate %zu bytes", bytes);
    return memory;
}

static Placement placement_of(const HostName *first, const HostName *second)
{
    if (!memcmp(first, second, sizeof *first))
        return PLACEMENT_ONE_HOST;
    bool is_one_kernel = *first->boot && !strcmp(first->boot, second->boot);
    return is_one_kernel ? PLACEMENT_ONE_KERNEL : PLACEMENT_APART;
}

void team_form(void)
{
    MPI_Comm_size(MPI_COMM_WORLD, &team.size);
    HostName own = platform_host_name(), *names = team_allocate(team.size * sizeof own);
    MPI_Allgather(&own, sizeof own, MPI_BYTE, names, sizeof own, MPI_BYTE, MPI_COMM_WORLD);
    int leader = 0;
    while (placement_of(&names[leader], &own) != PLACEMENT_ONE_HOST)
        leader++;
    for (int rank = 0; rank < team.size; rank++)
        team.first_host_size += placement_of(&names[rank], &names[0]) == PLACEMENT_ONE_HOST;
    team.placement = placement_of(&names[0], &own);
    free(names);

    MPI_Comm_split(MPI_COMM_WORLD, 0, leader, &team.all);
    MPI_Comm_rank(team.all, &team.rank);
    MPI_Bcast(&team.placement, sizeof team.placement, MPI_BYTE, team.size - 1, team.all);
    bool is_in_pair = team.rank == 0 || team.rank == team.size - 1;
    MPI_Comm_split(team.all, is_in_pair ? 0 : MPI_UNDEFINED, 0, &team.pair);
    MPI_Comm_split(team.all, leader, 0, &own_host);
    MPI_Comm_rank(own_host, &team.local_rank);
}

void team_disband(void)
{
    if (team.pair != MPI_COMM_NULL)
        MPI_Comm_free(&team.pair);
    MPI_Comm_free(&own_host);
    MPI_Comm_free(&team.all);
}

void team_rest(void)
{
    MPI_Request request;
    MPI_Ibarrier(team.all, &request);
    for (int is_done = 0; MPI_Test(&request, &is_done, MPI_STATUS_IGNORE), !is_done;)
        nanosleep(&(struct timespec){.tv_nsec = 1000 * 1000}, NULL);
}

/* Rank 0 gets an array of what each rank gave, NULL aside. This takes `own`. */
static json_t *gather(json_t *own)
{
    char *text = own ? json_dumps(own, JSON_COMPACT) : NULL;
    int length = text ? (int)strlen(text) : 0, total = 0;
    int *lengths = team_allocate(2 * sizeof(int) * team.size), *starts = lengths + team.size;
    MPI_Gather(&length, 1, MPI_INT, lengths, 1, MPI_INT, 0, team.all);
    for (int rank = 0; rank < team.size; total += lengths[rank++])
        starts[rank] = total;
    char *texts = team_allocate((size_t)total);
    MPI_Gatherv(text, length, MPI_CHAR, texts, lengths, starts, MPI_CHAR, 0, team.all);
    json_t *all = json_array();
    for (int rank = 0; rank < team.size; rank++)
        if (lengths[rank])
            json_array_append_new(all, json_loadb(texts + starts[rank], lengths[rank], 0, NULL));
    free(texts);
    free(lengths);
    free(text);
    json_decref(own);
    return all;
}

void team_describe(json_t *run, const char *gpu)
{
    CpuSet own = cpu_set_allowed(0), shared;
    int world_rank, local_size;
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(own_host, &local_size);
    MPI_Allreduce(&own, &shared, sizeof own, MPI_BYTE, MPI_BOR, own_host);
    json_t *hosts = gather(team.local_rank ? NULL : platform_describe_host(local_size, &shared));
    json_t *pair =
        gather(team.pair == MPI_COMM_NULL ? NULL
                                          : json_pack("{si so so so*}", "rank", world_rank, "host",
                                                      platform_text(platform_host_name().name),
                                                      "cores", platform_describe_cores(&own), "gpu",
                                                      gpu ? platform_text(gpu) : NULL));
    json_object_update_new(run, json_pack("{so so si ss so so}", "library", platform_library(),
                                          "settings", platform_settings(), "ranks", team.size,
                                          "placement", placement_names[team.placement], "hosts",
                                          hosts, "pair", pair));
}
