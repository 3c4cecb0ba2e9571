/* Takes the place of a process that asked for Open MPI (see redirect.c). It joins the job as that
 * process would have, so that mpiexec prints one line for all ranks and ends them.
 *
 * Usage: dunlin_refuse REQUESTER LIBRARY
 */
#include "base/fatal.h"
#include "job/job.h"
#include "mpiexec/problem.h"

int main(int count, char **arguments)
{
    if (count != 3)
        fatal("this is a part of mpiexec, and of no use by itself");
    job_join();
    fatal_with_status(STATUS_CANNOT_RUN,
                      "%s is linked to Open MPI (%s), whose binary interface Dunlin does not have; "
                      "rebuild it with Dunlin's mpicc, or use a build for MPICH",
                      arguments[1], arguments[2]);
}
