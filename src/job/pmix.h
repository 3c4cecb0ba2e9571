/* A rank's side of PMIx, which `srun --mpi=pmix` offers. Any failure ends the job. */
#pragma once

#include "job/job.h"

bool pmix_is_offered(void);

/* Fills in the rank, the size, the program, the id and the launcher. Returns the ranks' hosts as
 * job/mapping.h writes them, to free. */
char *pmix_join(Job *job);

void pmix_put(const char *key, const char *text);
void pmix_fence(void);

/* Returns a text to free, or NULL if the rank has not put it. */
char *pmix_get(int rank, const char *key);

void pmix_abort(int status);
void pmix_finalize(void);
