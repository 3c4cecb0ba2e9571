/* The ranks that measure, and where they are.
 *
 * `team.all` has them in order of hosts. Its first and last rank are the *pair*, which runs the
 * tests for two; they are on different hosts if any are. Rank 0 keeps the results.
 */
#pragma once

#include <jansson.h>
#include <mpi.h>

#include "base/compiler.h"
#include "run.h"

typedef struct {
    MPI_Comm all;
    MPI_Comm pair; /* MPI_COMM_NULL on the other ranks */
    int rank, size;
    int local_rank;
    int first_host_size;
    Placement placement; /* of the pair */
} Team;

extern Team team;

void team_form(void);
void team_disband(void);

/* Adds the library, the settings, the hosts and the pair to rank 0's `run`. `gpu` names this rank's
 * device, or is NULL if its buffers are in host memory. */
void team_describe(json_t *run, const char *gpu);

/* A barrier that leaves the cores to those who still measure. */
void team_rest(void);

/* Prints the message and ends the job. */
[[noreturn]] PRINTF_LIKE(1, 2) void team_fail(const char *format, ...);

void *team_allocate(size_t bytes); /* zeroed; never NULL */
