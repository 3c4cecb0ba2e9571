/* Which host each rank of a world goes to. Only the head decides this. */
#pragma once

#include "options.h"

typedef struct {
    int *hosts; /* their numbers in the tree, in the order of their first ranks */
    int host_count, size;
    int slots;     /* on the job's hosts, or 0 if this host is the only one */
    char *mapping; /* from ranks to indices of `hosts`, as job/mapping.h writes it */
} Spread;

/* Also settles how many ranks each program has, and has agents started where there are none.
 * `spawner` is the host that asks for the world, or -1 for the job's first. */
bool spread_make(Spread *spread, Options *options, int spawner, Problem *problem);

/* These hosts have no agent after all; a later world may try them again. */
void spread_forget(int first, int end);
