/* Data is checked twice, and never while the clock runs. In a first round every message has a block
 * and a pattern of its own. Then the patterns change, and what the timed rounds delivered is
 * checked after the last. In those, the messages of a window share one block, as in other
 * benchmarks, so that the figures can be compared with theirs.
 */
#include "trial.h"

#include <math.h>
#include <stdlib.h>

#include "distance.h"
#include "team.h"

enum { SAMPLES_MIN = 5, SAMPLES_MEANT = 21, SAMPLES_MAX = 64, CHECKED_BYTES_MAX = 16 << 20 };

static bool has(const Trial *trial, unsigned traits)
{
    return trial->workload->traits & traits;
}

static int count_blocks(const Trial *trial)
{
    return has(trial, BLOCK_FOR_EACH_RANK) ? trial->size : trial->stride ? trial->window : 1;
}

/* Makes what each rank has stored visible to the others, in windows too. */
static void synchronise(const Trial *trial)
{
    if (trial->win != MPI_WIN_NULL)
        MPI_Win_sync(trial->win);
    MPI_Barrier(trial->comm);
    if (trial->win != MPI_WIN_NULL)
        MPI_Win_sync(trial->win);
}

static void renew_data(Trial *trial)
{
    static unsigned epochs;
    trial->epoch = ++epochs;
    MPI_Bcast(&trial->epoch, 1, MPI_UNSIGNED, 0, trial->comm);
    for (int block = 0; trial->workload->expect && block < count_blocks(trial); block++)
        buffer_fill(trial->out, block * trial->bytes, trial->bytes,
                    pattern_of(trial, trial->rank, block));
    synchronise(trial);
}

static void check_data(const Trial *trial)
{
    synchronise(trial);
    for (int block = 0; trial->workload->expect && block < count_blocks(trial); block++) {
        Pattern pattern;
        if (!trial->workload->expect(trial, block, &pattern))
            continue;
        size_t right = buffer_verify(trial->in, block * trial->bytes, trial->bytes, pattern);
        if (right < trial->bytes)
            team_fail("wrong data in %s of %zu bytes, from byte %zu of block %d",
                      trial->workload->name, trial->bytes, right, block);
    }
}

static bool expose(Trial *trial, Buffer *buffer, size_t bytes)
{
    MPI_Comm_set_errhandler(trial->comm, MPI_ERRORS_RETURN);
    int error = trial->any_is_on_gpu ? MPI_Win_create(buffer->address, (MPI_Aint)bytes, 1,
                                                      MPI_INFO_NULL, trial->comm, &trial->win)
                                     : MPI_Win_allocate((MPI_Aint)bytes, 1, MPI_INFO_NULL,
                                                        trial->comm, &buffer->address, &trial->win);
    MPI_Comm_set_errhandler(trial->comm, MPI_ERRORS_ARE_FATAL);
    int has_failed = error != MPI_SUCCESS, failures;
    MPI_Allreduce(&has_failed, &failures, 1, MPI_INT, MPI_SUM, trial->comm);
    if (failures)
        trial->win = MPI_WIN_NULL; /* not freed, which would take all ranks */
    else
        MPI_Win_lock_all(0, trial->win);
    return !failures;
}

/* The library's memory, where it can give some, lets it take its fastest path. */
static bool is_given_by_window(const Trial *trial, unsigned exposure)
{
    return has(trial, exposure) && !trial->any_is_on_gpu;
}

static bool open_buffers(Trial *trial)
{
    /* Whole pages, or a library that lays windows end to end would misalign the second. */
    size_t bytes = ROUND_UP(count_blocks(trial) * trial->bytes, PAGE_BYTES);
    trial->win = MPI_WIN_NULL;
    if (!is_given_by_window(trial, EXPOSES_OUT))
        trial->out = buffer_allocate(bytes, trial->is_on_gpu);
    if (!is_given_by_window(trial, EXPOSES_IN))
        trial->in = buffer_allocate(bytes, trial->is_on_gpu);
    return !has(trial, EXPOSES_IN | EXPOSES_OUT) ||
           expose(trial, has(trial, EXPOSES_IN) ? &trial->in : &trial->out, bytes);
}

static void close_buffers(Trial *trial)
{
    if (trial->win != MPI_WIN_NULL) {
        MPI_Win_unlock_all(trial->win);
        MPI_Win_free(&trial->win);
    }
    if (!is_given_by_window(trial, EXPOSES_OUT))
        buffer_free(trial->out);
    if (!is_given_by_window(trial, EXPOSES_IN))
        buffer_free(trial->in);
}

typedef struct {
    double value, seconds;
} Sample;

/* All ranks get the same answer, and so take the same decisions. */
static Sample take_sample(Trial *trial, long rounds, Outcome *outcome)
{
    MPI_Barrier(trial->comm);
    double started = now(), own[2], most[2];
    own[0] = trial->workload->run(trial, rounds);
    own[1] = now() - started;
    MPI_Allreduce(own, most, 2, MPI_DOUBLE, MPI_MAX, trial->comm);

    double messages = trial->window * (has(trial, BOTH_WAYS) ? 2 : 1);
    double bytes = (double)(trial->workload->expect ? trial->bytes : sizeof(double));
    outcome->payload += (double)rounds * messages * bytes;
    switch (trial->workload->unit) {
    case UNIT_TIME:
        return (Sample){most[0] * 1e6, most[1]};
    case UNIT_BANDWIDTH:
        return (Sample){messages * bytes / most[0] / 1e6, most[1]};
    case UNIT_RATE:
        return (Sample){messages * floor(trial->size / 2.0) / most[0] / 1e6, most[1]};
    default:
        return (Sample){most[0], most[1]};
    }
}

/* Returns how many rounds last about `seconds`. It takes a few times that, which warms up. */
static long calibrate(Trial *trial, double seconds, Outcome *outcome)
{
    long rounds = 1;
    for (double spent = 0; spent < 3 * seconds;) {
        double taken = fmax(take_sample(trial, rounds, outcome).seconds, 1e-7);
        rounds = lround(fmax(1, (double)rounds * fmin(8, seconds / taken)));
        spent += fmin(taken, rounds > 1 ? seconds : 2 * seconds);
    }
    return rounds;
}

static int compare_values(const void *first, const void *second)
{
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

static double quantile(const double *sorted, int count, double fraction)
{
    double place = fraction * (count - 1), below = floor(place);
    return sorted[(int)below] + (place - below) * (sorted[(int)ceil(place)] - sorted[(int)below]);
}

static void time_rounds(Trial *trial, double seconds, Outcome *outcome)
{
    double values[SAMPLES_MAX], spent = 0;
    long rounds = calibrate(trial, seconds / SAMPLES_MEANT, outcome);
    int count = 0;
    double distance = trial->has_pair ? distance_measure() : 0;
    while (count < SAMPLES_MIN || (count < SAMPLES_MAX && spent < seconds)) {
        Sample sample = take_sample(trial, rounds, outcome);
        values[count++] = sample.value;
        spent += sample.seconds;
    }
    double later_distance = trial->has_pair ? distance_measure() : 0;
    qsort(values, (size_t)count, sizeof *values, compare_values);
    *outcome = (Outcome){values[0],
                         quantile(values, count, 0.25),
                         quantile(values, count, 0.5),
                         quantile(values, count, 0.75),
                         values[count - 1],
                         count,
                         {distance, later_distance},
                         outcome->payload};
}

bool trial_run(Trial *trial, double seconds, Outcome *outcome)
{
    *outcome = (Outcome){};
    MPI_Comm_rank(trial->comm, &trial->rank);
    MPI_Comm_size(trial->comm, &trial->size);
    trial->partner = trial->size - 1 - trial->rank;
    if (has(trial, IS_SOLVER)) {
        solver_start(trial);
        time_rounds(trial, seconds, outcome);
        solver_finish(trial);
        return true;
    }

    int window = trial->window;
    bool shares_block = !has(trial, EXPOSES_IN | EXPOSES_OUT);
    trial->stride = trial->bytes;
    if (shares_block)
        trial->window =
            (int)smaller(window, larger(1, CHECKED_BYTES_MAX / larger(1, trial->bytes)));
    bool is_open = open_buffers(trial);
    if (is_open) {
        renew_data(trial);
        take_sample(trial, 1, outcome);
        check_data(trial);
        trial->window = window;
        trial->stride = shares_block ? 0 : trial->bytes;
        renew_data(trial);
        time_rounds(trial, seconds, outcome);
        check_data(trial);
    }
    close_buffers(trial);
    return is_open;
}
