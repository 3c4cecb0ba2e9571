/* The memory attached to a dynamic window. Its owner publishes a sorted table, so neighbours check
 * and find their accesses with no help from it.
 */
#pragma once

#include <stdatomic.h>

#include "memory/heap.h"
#include "rma/rma.h"

typedef struct Target Target;
typedef struct Region Region;

/* The owner's side. */
typedef struct {
    Region *table;
    uint64_t count, capacity;
    uint64_t empty_count; /* of regions with no bytes, which the table leaves out */
} Regions;

/* The shared side. `version` is odd while the rest, or the table, is changing. */
typedef struct {
    _Atomic uint64_t version;
    uint64_t count;
    HeapName table;
} Directory;

/* A reader's side. */
typedef struct RegionView RegionView;

void region_view_free(RegionView *view); /* may be NULL */

/* Whether a neighbour, or this rank itself, has attached every byte of the range. If its table
 * cannot be mapped, the answer is no, and the target counts as closed. */
bool regions_cover(Target *target, uint64_t address, uint64_t length);

/* Where the range is mapped here, if it lies in one shareable region; otherwise NULL. The mapping
 * lasts until the next call for the same target. */
char *regions_map(Target *target, uint64_t address, uint64_t length);
