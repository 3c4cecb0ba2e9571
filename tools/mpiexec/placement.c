/* Ranks are dealt out to the parts that --map-by names, by default the one host. Those of a part
 * then share its cores.
 *
 * By default the shares are as even as can be and cover every core. So several jobs never crowd one
 * core while another idles, though none knows of the others: the kernel spreads them within the
 * shares, and no share is more than one core larger than another.
 */
#include "placement.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/fatal.h"

static Span whole(const Topology *topology)
{
    return (Span){0, topology->count};
}

static bool starts_part(const Topology *topology, int index, Level level)
{
    const Processor *processor = &topology->processors[index];
    return index == 0 || index == topology->count ||
           processor[-1].inside[level] != processor->inside[level];
}

static int count_parts(const Topology *topology, Span span, Level level)
{
    int count = 1;
    for (int index = span.first + 1; index < span.end; index++)
        count += starts_part(topology, index, level);
    return count;
}

/* The parts of `span` from the `first` up to the `end`. */
static Span select_parts(const Topology *topology, Span span, Level level, int first, int end)
{
    Span selected = span;
    for (int index = span.first + 1, part = 0; index < span.end; index++) {
        if (!starts_part(topology, index, level))
            continue;
        if (++part == first)
            selected.first = index;
        if (part == end)
            selected.end = index;
    }
    return selected;
}

static Span widen(const Topology *topology, Span span, Level level)
{
    while (!starts_part(topology, span.first, level))
        span.first--;
    while (!starts_part(topology, span.end, level))
        span.end++;
    return span;
}

/* The processors of the rank that is number `index` of the `sharers` in a part. */
static Span share_part(const Topology *topology, const Policy *policy, Span part, int index,
                       int sharers)
{
    Level unit = policy->threads_are_cores ? LEVEL_THREAD : LEVEL_CORE;
    if (policy->bind_to && !policy->width)
        unit = policy->map_by == LEVEL_HOST ? policy->bind_to : MIN(unit, policy->bind_to);
    else if (policy->bind_to)
        unit = policy->bind_to;
    int units = count_parts(topology, part, unit);
    if (!policy->bind_to && !policy->width) {
        if (sharers > units)
            return part;
        return select_parts(topology, part, unit, index * units / sharers,
                            (index + 1) * units / sharers);
    }
    int width = MIN(MAX(policy->width, 1), units), first = index % (units / width) * width;
    Span span = select_parts(topology, part, unit, first, first + width);
    return widen(topology, span, policy->bind_to ? policy->bind_to : unit);
}

static Span place_rank(const Topology *topology, const Policy *policy, int rank, int ranks)
{
    int parts = count_parts(topology, whole(topology), policy->map_by);
    int each = policy->ranks_per_part;
    int part = each ? rank / each : rank % parts;
    int index = each ? rank % each : rank / parts;
    int sharers = each ? each : ranks / parts + (part < ranks % parts);
    Span span = select_parts(topology, whole(topology), policy->map_by, part, part + 1);
    return share_part(topology, policy, span, index, sharers);
}

/* Discovery cannot change the default placement if ranks stay unbound, being one or too many, or
 * if there are just two processors to hand out. */
static Topology load_topology(const Policy *policy, int ranks)
{
    Topology flat = topology_flat();
    bool is_default = policy->map_by == LEVEL_HOST && !policy->bind_to && !policy->width;
    bool is_plain = is_default && (ranks == 1 || ranks > flat.count || flat.count <= 2);
    if ((is_plain || policy->bind_to == LEVEL_HOST) && !topology_is_given() &&
        !policy->ranks_per_part)
        return flat;
    free(flat.processors);
    return topology_discover();
}

static int capacity(const Topology *topology, const Policy *policy)
{
    long ranks =
        (long)policy->ranks_per_part * count_parts(topology, whole(topology), policy->map_by);
    return (int)MIN(ranks, INT_MAX);
}

int placement_capacity(const Policy *policy)
{
    Topology topology = topology_discover();
    int ranks = capacity(&topology, policy);
    free(topology.processors);
    return ranks;
}

bool placement_make(Placement *placement, const Policy *asked, int ranks, Problem *problem)
{
    Policy policy = *asked;
    if (!policy.map_by)
        policy.map_by = LEVEL_HOST;
    *placement = (Placement){.topology = load_topology(&policy, ranks)};
    const Topology *topology = &placement->topology;
    if (policy.ranks_per_part && ranks > capacity(topology, &policy))
        return refuse(problem, STATUS_USAGE, "--map-by ppr:%d places only %d of the %d ranks",
                      policy.ranks_per_part, capacity(topology, &policy), ranks);
    placement->spans = allocate_zeroed((size_t)ranks, sizeof(Span));
    for (int rank = 0; rank < ranks; rank++)
        placement->spans[rank] = place_rank(topology, &policy, rank, ranks);
    return true;
}

void placement_clear(Placement *placement)
{
    free(placement->topology.processors);
    free(placement->spans);
}

static bool collect(const Placement *placement, int rank, CpuSet *set)
{
    Span span = placement->spans[rank];
    *set = (CpuSet){};
    for (int index = span.first; index < span.end; index++)
        CPU_SET_S(placement->topology.processors[index].number, sizeof *set, set->sets);
    return span.end - span.first < placement->topology.count;
}

bool placement_binding(const Placement *placement, int rank, CpuSet *binding)
{
    return collect(placement, rank, binding) && !placement->topology.imagined;
}

void placement_report(const Placement *placement, int rank, const char *name)
{
    CpuSet set;
    bool is_bound = collect(placement, rank, &set);
    static char list[5 * CPU_LIMIT];
    cpu_set_write(&set, list, sizeof list);
    fprintf(stderr, "mpiexec: rank %s is %s processors %s\n", name,
            is_bound ? "bound to" : "free to use all", list);
}
