/* Which processors each rank of a host is bound to. */
#pragma once

#include "base/cpu_set.h"
#include "problem.h"
#include "topology.h"

/* What the user asked for; all zeros is the default. Binding to the host is no binding. */
typedef struct {
    Level map_by, bind_to;
    int ranks_per_part; /* fill each part of `map_by` with so many, instead of dealing them out */
    int width;          /* how many parts of `bind_to`, or cores, each rank gets */
    bool threads_are_cores;
} Policy;

/* Consecutive processors of a topology. */
typedef struct {
    int first, end;
} Span;

typedef struct {
    Topology topology;
    Span *spans; /* for each rank */
} Placement;

/* How many ranks a policy with `ranks_per_part` has room for. */
int placement_capacity(const Policy *policy);

/* The caller clears the placement, whatever the result. */
bool placement_make(Placement *placement, const Policy *policy, int ranks, Problem *problem);
void placement_clear(Placement *placement);

/* Returns false if the rank is to be left unbound. */
bool placement_binding(const Placement *placement, int rank, CpuSet *binding);

/* `name` is what the user calls the rank. */
void placement_report(const Placement *placement, int rank, const char *name);
