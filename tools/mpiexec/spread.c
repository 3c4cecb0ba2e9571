/* Ranks fill the slots of a list in order, and start again at its top when all are taken. A list
 * holds for its program and those after it. The job's last list goes on for spawned worlds.
 */
#include "spread.h"

#include <stdlib.h>
#include <string.h>

#include "base/fatal.h"
#include "branches.h"
#include "job/mapping.h"
#include "job/table.h"
#include "text.h"
#include "tree.h"

typedef struct {
    HostList *list;
    int entry, taken; /* the next slot */
} Cursor;

static HostList job_list;
static Cursor job_cursor = {.list = &job_list};

static HostList agents; /* the host that has the number N is entry N - 1 */
static Table numbers;   /* by name; empty if forgotten */

static int number_of(const char *name)
{
    if (hosts_is_this_one(name))
        return HEAD;
    int next = agents.count + 1, number = table_number(&numbers, name, &next);
    if (number > agents.count)
        hosts_add(&agents, name, 0);
    return number;
}

void spread_forget(int first, int end)
{
    for (int number = first > 1 ? first : 1; number < end && number <= agents.count; number++)
        table_put(&numbers, agents.entries[number - 1].name, "");
}

/* A batch system names a host once for each slot, so repeated names go. */
static void give_each_host(HostList *list, int slots)
{
    HostList distinct = {};
    Table seen = {};
    for (const HostEntry *entry = list->entries; entry < list->entries + list->count; entry++) {
        if (!table_get(&seen, entry->name))
            hosts_add(&distinct, entry->name, slots);
        table_put(&seen, entry->name, "");
    }
    table_clear(&seen);
    hosts_clear(list);
    *list = distinct;
}

static int count_slots(const HostList *list)
{
    uint64_t slots = 0;
    for (int i = 0; i < list->count; i++)
        slots += (uint64_t)list->entries[i].slots;
    return (int)smaller(slots, LARGEST_COUNT + 1);
}

static bool read_list(Program *program, bool is_first, bool is_spawned, Problem *problem)
{
    HostList *list = &program->hosts;
    if (!list->count && program->host_file)
        return hosts_read_file(list, program->host_file, problem);
    if (list->count || !is_first || (is_spawned && job_list.count))
        return true;
    if (!is_spawned && !hosts_of_allocation(list, problem))
        return false;
    if (!list->count)
        hosts_add(list, "localhost", 1);
    return true;
}

/* For parts smaller than a host, the other hosts are taken to be like this one. */
static bool settle_programs(Spread *spread, Options *options, bool is_spawned, Problem *problem)
{
    int each = options->ranks_per_host;
    if (!each && options->policy.ranks_per_part)
        each = placement_capacity(&options->policy);
    for (int index = 0; index < options->program_count; index++) {
        Program *program = &options->programs[index];
        if (!read_list(program, index == 0, is_spawned, problem))
            return false;
        if (each)
            give_each_host(&program->hosts, each);
        if (!program->ranks)
            program->ranks = options->program_count == 1 ? count_slots(&program->hosts) : 1;
        if (!each && options->deals_to_hosts)
            give_each_host(&program->hosts, 1);
        if (program->ranks > LARGEST_COUNT - spread->size)
            return refuse(problem, STATUS_USAGE, "a job has at most %d ranks", LARGEST_COUNT);
        spread->size += program->ranks;
    }
    return true;
}

/* Fills in the number of each rank's host. To a spawner, "localhost" is its own. */
static void fill_slots(Cursor *cursor, int *hosts, int ranks, int spawner)
{
    for (int rank = 0; rank < ranks;) {
        const HostEntry *entry = &cursor->list->entries[cursor->entry];
        bool is_spawners = spawner >= 0 && cursor != &job_cursor && hosts_is_loopback(entry->name);
        int host = is_spawners ? spawner : number_of(entry->name);
        for (; rank < ranks && cursor->taken < entry->slots; cursor->taken++)
            hosts[rank++] = host;
        if (cursor->taken == entry->slots)
            *cursor = (Cursor){cursor->list, (cursor->entry + 1) % cursor->list->count, 0};
    }
}

static bool has_other_hosts(const HostList *list)
{
    for (int i = 0; i < list->count; i++)
        if (!hosts_is_this_one(list->entries[i].name))
            return true;
    return false;
}

bool spread_make(Spread *spread, Options *options, int spawner, Problem *problem)
{
    *spread = (Spread){};
    if (!settle_programs(spread, options, spawner >= 0, problem))
        return false;
    int *hosts = allocate_zeroed((size_t)spread->size, sizeof(int)), known = agents.count;
    Cursor own, *cursor = &job_cursor;
    for (int index = 0, rank = 0; index < options->program_count; index++) {
        Program *program = &options->programs[index];
        if (program->hosts.count) {
            own = (Cursor){.list = &program->hosts};
            cursor = &own;
        }
        fill_slots(cursor, hosts + rank, program->ranks, spawner);
        rank += program->ranks;
    }
    if (spawner < 0) {
        job_list = *cursor->list;
        *cursor->list = (HostList){};
        job_cursor = (Cursor){&job_list, cursor->entry, cursor->taken};
    }
    spread->slots = has_other_hosts(&job_list) ? count_slots(&job_list) : 0;
    spread->hosts = mapping_renumber(hosts, spread->size, agents.count + 1, &spread->host_count);
    spread->mapping = mapping_format(hosts, spread->size);
    free(hosts);
    if (agents.count > known)
        branches_grow(known + 1, agents.entries + known, agents.count - known);
    return true;
}
