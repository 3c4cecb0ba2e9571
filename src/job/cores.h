/* How many processes can run at once. */
#pragma once

#include <sched.h>
#include <sys/types.h>

#include "base/cpu_set.h"

/* The number of processors that `process` may run on, where 0 is the caller, or less if the
 * caller's control group is granted less time than they have. */
int cores_usable(pid_t process);

/* How many ranks take turns on a core, or 0 if each has its own. */
static inline int cores_crowding(int ranks, int cores)
{
    return ranks > cores ? (ranks + cores - 1) / cores : 0;
}

/* The tightest quota, in whole processors rounded up, of the groups that the file `membership`
 * names and their ancestors under `root`. It is INT_MAX if there is none. */
int cores_quota(const char *membership, const char *root);
