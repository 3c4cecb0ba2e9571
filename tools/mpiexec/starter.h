/* The processes that start agents: ssh or the like, srun, or the agent itself. */
#pragma once

#include <sys/types.h>

#include "tree.h"

/* Whether one starter serves several hosts. */
static inline bool starter_is_shared(void)
{
    return tree.terms.launching.method == METHOD_SLURM;
}

const char *starter_name(void);

/* `names` has `count` hosts, with commas between. Returns 0 with errno set if it fails. */
pid_t starter_run(const char *names, int count, const Invitation *invitation);
