/* The tests between partners, of which the earlier rank sends and keeps the time. Streams have the
 * form that is usual in the field: a window of messages, and then a word back.
 */
#include <math.h>

#include "workload.h"

enum { DATA, SIGNAL };

static void send_block(const Trial *trial, int block)
{
    MPI_Send(trial->out.address + block * trial->stride, (int)trial->bytes, MPI_BYTE,
             trial->partner, DATA, trial->comm);
}

static void receive_block(const Trial *trial)
{
    MPI_Recv(trial->in.address, (int)trial->bytes, MPI_BYTE, trial->partner, DATA, trial->comm,
             MPI_STATUS_IGNORE);
}

static void start_sends(const Trial *trial, MPI_Request *requests)
{
    for (int i = 0; i < trial->window; i++)
        MPI_Isend(trial->out.address + i * trial->stride, (int)trial->bytes, MPI_BYTE,
                  trial->partner, DATA, trial->comm, &requests[i]);
}

static void start_receives(const Trial *trial, MPI_Request *requests)
{
    for (int i = 0; i < trial->window; i++)
        MPI_Irecv(trial->in.address + i * trial->stride, (int)trial->bytes, MPI_BYTE,
                  trial->partner, DATA, trial->comm, &requests[i]);
}

static void give_signal(const Trial *trial)
{
    MPI_Send(NULL, 0, MPI_BYTE, trial->partner, SIGNAL, trial->comm);
}

static void await_signal(const Trial *trial)
{
    MPI_Recv(NULL, 0, MPI_BYTE, trial->partner, SIGNAL, trial->comm, MPI_STATUS_IGNORE);
}

/* A pointer, since GCC takes MPICH's constant for an array with no room. */
static MPI_Status *volatile no_statuses = MPI_STATUSES_IGNORE;

static bool leads(const Trial *trial)
{
    return trial->rank < trial->partner;
}

double run_latency(Trial *trial, long rounds)
{
    double started = now();
    for (long round = 0; round < rounds; round++) {
        if (leads(trial))
            send_block(trial, 0);
        receive_block(trial);
        if (!leads(trial))
            send_block(trial, 0);
    }
    return leads(trial) ? each_round(started, 2 * rounds) : 0;
}

/* The middle one of an odd number of ranks has no partner. */
static double drain_stream(const Trial *trial, long rounds)
{
    MPI_Request requests[WINDOW_MAX];
    for (long round = 0; round < rounds && trial->partner != trial->rank; round++) {
        start_receives(trial, requests);
        MPI_Waitall(trial->window, requests, no_statuses);
        give_signal(trial);
    }
    return 0;
}

double run_stream(Trial *trial, long rounds)
{
    if (!leads(trial))
        return drain_stream(trial, rounds);
    MPI_Request requests[WINDOW_MAX];
    double started = now();
    for (long round = 0; round < rounds; round++) {
        start_sends(trial, requests);
        MPI_Waitall(trial->window, requests, no_statuses);
        await_signal(trial);
    }
    return each_round(started, rounds);
}

/* No call forbids batching. But a library that holds a message back must let it go when the program
 * looks for an answer, so each send is followed by a probe. */
double run_unbatched(Trial *trial, long rounds)
{
    if (!leads(trial))
        return drain_stream(trial, rounds);
    double started = now();
    for (long round = 0; round < rounds; round++) {
        for (int i = 0, found; i < trial->window; i++) {
            send_block(trial, i);
            MPI_Iprobe(trial->partner, DATA, trial->comm, &found, MPI_STATUS_IGNORE);
        }
        await_signal(trial);
    }
    return each_round(started, rounds);
}

double run_both_ways(Trial *trial, long rounds)
{
    MPI_Request requests[2 * WINDOW_MAX];
    double started = now();
    for (long round = 0; round < rounds; round++) {
        start_receives(trial, requests);
        start_sends(trial, requests + trial->window);
        MPI_Waitall(2 * trial->window, requests, no_statuses);
    }
    return each_round(started, rounds);
}

double run_cpu(Trial *trial, long rounds)
{
    double started = now(), used = seconds_on(CLOCK_PROCESS_CPUTIME_ID), both;
    run_stream(trial, rounds);
    double share = 100 * (seconds_on(CLOCK_PROCESS_CPUTIME_ID) - used) / (now() - started);
    MPI_Allreduce(&share, &both, 1, MPI_DOUBLE, MPI_SUM, trial->comm);
    return both / 2;
}

/* A fixed amount of work and not of time, so that a thread that takes the core is not free. */
static void compute(long steps)
{
    static volatile double kept = 1;
    double value = kept;
    for (long step = 0; step < steps; step++)
        value = value * 0.5 + 1;
    kept = value;
}

static double time_computing(long steps, long rounds)
{
    double started = now();
    for (long round = 0; round < rounds; round++)
        compute(steps);
    return each_round(started, rounds);
}

/* The signal tells the sender that the data has arrived, or that the receive is posted. */
static double time_transfers(const Trial *trial, bool leader_sends, long steps, long rounds)
{
    double started = now();
    for (long round = 0; round < rounds; round++) {
        MPI_Request request;
        if (leads(trial)) {
            (leader_sends ? start_sends : start_receives)(trial, &request);
            if (!leader_sends)
                give_signal(trial);
            compute(steps);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            if (leader_sends)
                await_signal(trial);
        } else if (leader_sends) {
            receive_block(trial);
            give_signal(trial);
        } else {
            await_signal(trial);
            send_block(trial, 0);
        }
    }
    return each_round(started, rounds);
}

/* The work takes twice as long as the transfer alone, so that all of that could be hidden. */
static double run_overlap(const Trial *trial, bool leader_sends, long rounds)
{
    enum { TRIAL_STEPS = 10000 };
    double step =
        fmin(time_computing(TRIAL_STEPS, 1), time_computing(TRIAL_STEPS, 1)) / TRIAL_STEPS;
    MPI_Barrier(trial->comm);
    double transfer = time_transfers(trial, leader_sends, 0, rounds);
    long steps = leads(trial) ? lround(2 * transfer / fmax(step, 1e-10)) : 0;
    double together = time_transfers(trial, leader_sends, steps, rounds);
    double hidden = transfer + time_computing(steps, rounds) - together;
    return leads(trial) ? 100 * fmin(1, fmax(0, hidden / transfer)) : 0;
}

double run_overlap_send(Trial *trial, long rounds)
{
    return run_overlap(trial, true, rounds);
}

double run_overlap_receive(Trial *trial, long rounds)
{
    return run_overlap(trial, false, rounds);
}

static double access_window(const Trial *trial, bool puts, long rounds)
{
    if (!leads(trial) && !(trial->workload->traits & BOTH_WAYS))
        return 0;
    int count = (int)trial->bytes;
    double started = now();
    for (long round = 0; round < rounds; round++) {
        for (MPI_Aint i = 0, at = 0; i < trial->window; i++, at += (MPI_Aint)trial->stride) {
            if (puts)
                MPI_Put(trial->out.address + at, count, MPI_BYTE, trial->partner, at, count,
                        MPI_BYTE, trial->win);
            else
                MPI_Get(trial->in.address + at, count, MPI_BYTE, trial->partner, at, count,
                        MPI_BYTE, trial->win);
        }
        MPI_Win_flush(trial->partner, trial->win);
    }
    return each_round(started, rounds);
}

double run_put(Trial *trial, long rounds)
{
    return access_window(trial, true, rounds);
}

double run_get(Trial *trial, long rounds)
{
    return access_window(trial, false, rounds);
}
