/* What the kernel's counters saw of a run, and what follows from that and the results. Nothing here
 * calls MPI or reads a file.
 */
#pragma once

#include "base/ceiling.h"
#include "base/compiler.h"
#include "run.h"

/* Libraries keep shorter messages on one rail. */
enum { STRIPED_FROM = 256 * 1024 };

/* One host of the pair. */
typedef struct {
    Ports ports;
    PortBytes carried[PORTS_MAX];
    bool is_blind; /* traffic could have passed uncounted */
} Witness;

typedef struct {
    Placement placement;
    Witness ends[2];
    double payload;      /* bytes that went between the two, at the least */
    double long_payload; /* those in streams of long messages */
    bool claims_network; /* the library counted bytes on a link between hosts */
} Evidence;

/* The ports that carried more than a trace, or none if together they saw less than `payload`. A
 * trace is a hundredth of `scale`, or of all that they saw if that is 0. */
PortSet witness_carriers(const Witness *witness, double payload, double scale);

typedef struct {
    char text[200];
} Names;

Names names_of(const Ports *ports, PortSet set); /* "eth0 + eth1" */

/* Adds the rails, the ceiling, each bandwidth's share of it, and the findings to a run. */
void evidence_judge(const Evidence *evidence, json_t *run);

PRINTF_LIKE(3, 4) void finding_add(json_t *run, const char *kind, const char *format, ...);
