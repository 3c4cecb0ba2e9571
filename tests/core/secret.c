/* All ranks of a job get the same secret. */
/* ranks: 1 3 */
#include "job/job.h"
#include "support/check.h"

int main(void)
{
    const Job *job = job_join();
    uint64_t own[2], other[2];
    job_fence();
    job_secret(own);
    CHECK(own[0] && own[1] && own[0] != own[1]);
    job_publish("seen", own, sizeof own);
    job_fence();
    job_lookup((job->rank + 1) % job->size, "seen", other, sizeof other);
    CHECK(own[0] == other[0] && own[1] == other[1]);
    job_leave();
}
