/* Which way the bytes take. The kernel's counters are the witness, since they hold for any library.
 * Dunlin's own account, through MPI_T, adds the link and the GPU path.
 */
#pragma once

#include <mpi.h>

#include "evidence.h"

void path_open(const char *sysfs);

/* The ranks of a trial call these before and after it. `result` is rank 0's, and gets the path. */
void path_begin(void);
void path_end(MPI_Comm comm, bool is_on_one_host, double payload, json_t *result);

/* The pair calls this last. Rank 0's evidence, which has the payloads, gets what both hosts saw. */
void path_testify(Evidence *evidence);

void path_close(void);
