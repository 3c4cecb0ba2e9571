/* Watches the ranks until all have ended, and ends them all when one fails. */
#pragma once

#include "world.h"

/* Takes over mpiexec's signals. Call it before any rank or thread starts. */
void supervisor_prepare(void);

/* Returns mpiexec's exit status. */
int supervisor_run(void);

/* Ends the job. The first failure gives the status and the one message, "rank 3 on h2 ...". */
PRINTF_LIKE(3, 4) void supervisor_fail(const Rank *rank, int status, const char *format, ...);
void supervisor_fail_quietly(int status);
