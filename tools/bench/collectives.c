/* Each call is timed alone, with a barrier after it. Calls in a row would overlap, and a root that
 * runs ahead would make a broadcast look faster than one message.
 */
#include "workload.h"

static double time_calls(const Trial *trial, long rounds, void (*call)(const Trial *))
{
    double total = 0;
    for (long round = 0; round < rounds; round++) {
        double started = now();
        call(trial);
        total += now() - started;
        MPI_Barrier(trial->comm);
    }
    return total / (double)rounds;
}

double run_barrier(Trial *trial, long rounds)
{
    double started = now();
    for (long round = 0; round < rounds; round++)
        MPI_Barrier(trial->comm);
    return each_round(started, rounds);
}

static void bcast(const Trial *trial)
{
    MPI_Bcast(trial->rank ? trial->in.address : trial->out.address, (int)trial->bytes, MPI_BYTE, 0,
              trial->comm);
}

static void reduce(const Trial *trial)
{
    MPI_Reduce(trial->out.address, trial->in.address, (int)(trial->bytes / sizeof(uint32_t)),
               MPI_UINT32_T, MPI_SUM, 0, trial->comm);
}

static void allreduce(const Trial *trial)
{
    MPI_Allreduce(trial->out.address, trial->in.address, (int)(trial->bytes / sizeof(uint32_t)),
                  MPI_UINT32_T, MPI_SUM, trial->comm);
}

static void allgather(const Trial *trial)
{
    MPI_Allgather(trial->out.address, (int)trial->bytes, MPI_BYTE, trial->in.address,
                  (int)trial->bytes, MPI_BYTE, trial->comm);
}

static void alltoall(const Trial *trial)
{
    MPI_Alltoall(trial->out.address, (int)trial->bytes, MPI_BYTE, trial->in.address,
                 (int)trial->bytes, MPI_BYTE, trial->comm);
}

double run_bcast(Trial *trial, long rounds)
{
    return time_calls(trial, rounds, bcast);
}

double run_reduce(Trial *trial, long rounds)
{
    return time_calls(trial, rounds, reduce);
}

double run_allreduce(Trial *trial, long rounds)
{
    return time_calls(trial, rounds, allreduce);
}

double run_allgather(Trial *trial, long rounds)
{
    return time_calls(trial, rounds, allgather);
}

double run_alltoall(Trial *trial, long rounds)
{
    return time_calls(trial, rounds, alltoall);
}
