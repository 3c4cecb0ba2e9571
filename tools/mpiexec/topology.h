/* The processors that a job may use, in an order that keeps neighbours together. */
#pragma once

/* The parts of a host. A part that a host lacks counts as the whole host. */
typedef enum {
    LEVEL_UNSET,
    LEVEL_THREAD,
    LEVEL_CORE,
    LEVEL_L2,
    LEVEL_L3,
    LEVEL_NUMA,
    LEVEL_PACKAGE,
    LEVEL_HOST,
    LEVEL_COUNT
} Level;

typedef struct {
    int number;              /* the kernel's */
    int inside[LEVEL_COUNT]; /* equal for the processors of one part, which are consecutive */
} Processor;

typedef struct {
    Processor *processors; /* the caller frees them */
    int count;
    bool imagined; /* hwloc was told to describe another machine, so nothing can be bound */
} Topology;

/* Takes each allowed processor for a core of its own, which costs no discovery. */
Topology topology_flat(void);

/* Asks hwloc, and falls back on a flat topology if it is not installed. */
Topology topology_discover(void);

/* Whether the environment tells hwloc what the topology is. */
bool topology_is_given(void);
