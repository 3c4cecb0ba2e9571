/* How many processes can run at once. */
#pragma once

#include <sched.h>
#include <sys/types.h>

/* Room for more processors than cpu_set_t has; pass `sets` and `sizeof` to the CPU_*_S macros. */
enum { CPU_LIMIT = 8192 };
typedef struct {
    cpu_set_t sets[CPU_LIMIT / CPU_SETSIZE];
} CpuSet;

/* The processors that `process` may run on, where 0 is the caller. */
CpuSet cores_allowed(pid_t process);

/* Their number, or less if the caller's control group is granted less time than they have. */
int cores_usable(pid_t process);

/* The tightest quota, in whole processors rounded up, of the groups that the file `membership`
 * names and their ancestors under `root`. It is INT_MAX if there is none. */
int cores_quota(const char *membership, const char *root);
