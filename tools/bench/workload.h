/* The tests. A *trial* is one of them at one size, on one set of ranks; it is made of *rounds*.
 *
 * A buffer is a row of blocks of `bytes` each. Every block that is sent has a pattern of its own,
 * which changes with `epoch`, and a workload says which one each received block must hold.
 */
#pragma once

#include <mpi.h>
#include <time.h>

#include "buffer.h"

enum { WINDOW_MAX = 64, SIZES_MAX = 64 };

typedef struct Workload Workload;

typedef struct {
    const Workload *workload;
    MPI_Comm comm;
    int rank, size;
    int partner;   /* the first rank's is the last, and so on inwards */
    bool has_pair; /* both ranks of the pair take part */
    size_t bytes;
    int window;    /* operations in flight in a round */
    size_t stride; /* between their blocks; 0 if they share one */
    bool is_on_gpu, any_is_on_gpu;
    Buffer out, in;
    unsigned epoch;
    MPI_Win win;
    void *state;
} Trial;

typedef enum {
    UNIT_TIME,
    UNIT_BANDWIDTH,
    UNIT_RATE,
    UNIT_SHARE_HIDDEN,
    UNIT_SHARE_OF_CORE,
} Unit;

typedef enum { ON_PAIR, ON_ALL, ON_MORE_AND_MORE } Scope;

enum {
    HAS_WINDOW = 1, /* it keeps many operations in flight */
    BOTH_WAYS = 2,  /* its bandwidth is the sum of two directions */
    BLOCK_FOR_EACH_RANK = 4,
    WHOLE_WORDS = 8,
    EXPOSES_IN = 16, /* that buffer is an MPI window */
    EXPOSES_OUT = 32,
    IS_SOLVER = 64, /* it has its own data; `bytes` is a row of the grid */
};

struct Workload {
    const char *name, *meaning;
    Unit unit;
    Scope scope;
    unsigned traits;
    size_t sizes[5]; /* by default, up to the first zero; a test without data has none */
    /* Returns the seconds of a round, or a percentage. The largest of any rank counts. */
    double (*run)(Trial *trial, long rounds);
    /* Returns false if this rank receives nothing in that block. */
    bool (*expect)(const Trial *trial, int block, Pattern *pattern);
};

enum { LATENCY = 0, WORKLOAD_COUNT = 20 };
extern const Workload workloads[WORKLOAD_COUNT];

Pattern pattern_of(const Trial *trial, int rank, int block);

/* Not MPI_Wtime, so that all libraries are timed by one clock. */
static inline double seconds_on(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static inline double now(void)
{
    return seconds_on(CLOCK_MONOTONIC);
}

static inline double each_round(double started, long rounds)
{
    return (now() - started) / (double)rounds;
}

/* messages.c */
double run_latency(Trial *trial, long rounds);
double run_stream(Trial *trial, long rounds);
double run_unbatched(Trial *trial, long rounds);
double run_both_ways(Trial *trial, long rounds);
double run_overlap_send(Trial *trial, long rounds);
double run_overlap_receive(Trial *trial, long rounds);
double run_cpu(Trial *trial, long rounds);
double run_put(Trial *trial, long rounds);
double run_get(Trial *trial, long rounds);

/* collectives.c */
double run_barrier(Trial *trial, long rounds);
double run_bcast(Trial *trial, long rounds);
double run_reduce(Trial *trial, long rounds);
double run_allreduce(Trial *trial, long rounds);
double run_allgather(Trial *trial, long rounds);
double run_alltoall(Trial *trial, long rounds);

/* solver.c */
void solver_start(Trial *trial);
double run_solver(Trial *trial, long rounds);
void solver_finish(Trial *trial); /* checks the answer */
