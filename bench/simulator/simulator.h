/* Runs the library's own schedules for a job of any size in one process, with no data.
 *
 * Buffers have made-up addresses that nothing reads. A rank's schedule is built whenever it is
 * needed, since all of them together would not fit in memory.
 */
#pragma once

#include "coll/algorithms.h"

typedef struct {
    CollKind kind;   /* a barrier, broadcast, allreduce or alltoall; any root is rank 0 */
    uint64_t length; /* of a block */
    int host_count, host_size, size;
    Hosts *hosts;
} Scenario;

#define SEND_BASE ((uintptr_t)1 << 60)
#define RECEIVE_BASE ((uintptr_t)1 << 61)

/* Replaces the steps of `schedule`. */
void scenario_build(const Scenario *scenario, int rank, Schedule *schedule);

/* model.c: the LogGP model, in nanoseconds. */

typedef struct {
    double latency;  /* L */
    double overhead; /* o: of a core, at each end of a message */
} Path;

typedef struct {
    Path network, on_host;
    double gap;       /* g: between messages through a host's adapter, in either direction */
    double wire_byte; /* G: of that adapter */
    double core_byte; /* of a copy or a reduction */
    uint64_t longest_eager;
} Model;

extern const Model model;

/* No algorithm is faster in the model. */
double model_lower_bound(const Scenario *scenario);

/* script.c: what the timing needs of all schedules, with each send joined to its receive. */

typedef struct {
    StepKind kind; /* all local work is STEP_COPY */
    int message;
    uint64_t length;
} Action;

typedef struct {
    int source, destination;
    uint64_t length;
} Letter;

typedef struct {
    Action *actions;
    size_t *starts; /* each rank's first action, and then their number */
    Letter *messages;
    size_t message_count;
    int most_partners; /* on other hosts, of any one rank */
} Script;

/* Ends the program if the schedules do not fit together. */
Script script_make(const Scenario *scenario);
void script_free(Script *script);

/* timing.c */

typedef struct {
    double first, last;
} Exits;

/* When ranks leave the collective, if `late_rank` enters after `delay` and the others at once. */
Exits timing_run(const Scenario *scenario, const Script *script, int late_rank, double delay);

/* trace.c: whether a byte of a rank's result comes from the right places, in the right order. */
bool trace_is_right(const Scenario *scenario, int rank, uint64_t offset);
