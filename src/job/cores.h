/* How many processes can run at once. */
#pragma once

#include <sched.h>
#include <sys/types.h>

#include "base/cpu_set.h"

/* The number of processors that `process` may run on, where 0 is the caller, or less if the
 * caller's control group is granted less time than they have. */
int cores_usable(pid_t process);

/* The tightest quota, in whole processors rounded up, of the groups that the file `membership`
 * names and their ancestors under `root`. It is INT_MAX if there is none. */
int cores_quota(const char *membership, const char *root);
