/* Identities name processes alike in all jobs. mpiexec works them out just as the ranks do. */
#pragma once

#include "base/hash.h"

/* `name` is the launcher's for the job. */
static inline uint64_t identity_of_job(const char *name)
{
    return hash_text(0, name);
}

/* That of rank 0's endpoint, after each rank has opened so many; the other ranks' follow it. */
static inline uint64_t identity_of_first(uint64_t job, unsigned generation)
{
    return hash_combine(job, generation);
}
