/* The table of tests, and what each must deliver. */
#include "workload.h"

#include "base/hash.h"

enum { KIB = 1024, MIB = 1024 * KIB };

Pattern pattern_of(const Trial *trial, int rank, int block)
{
    uint64_t bits = hash_combine(hash_combine(trial->epoch, (uint64_t)rank), (uint64_t)block);
    return (Pattern){(uint32_t)bits, (uint32_t)(bits >> 32) | 1};
}

static bool from_partner(const Trial *trial, int block, Pattern *pattern)
{
    *pattern = pattern_of(trial, trial->partner, block);
    return true;
}

static bool from_earlier(const Trial *trial, int block, Pattern *pattern)
{
    return trial->partner < trial->rank && from_partner(trial, block, pattern);
}

static bool from_later(const Trial *trial, int block, Pattern *pattern)
{
    return trial->partner > trial->rank && from_partner(trial, block, pattern);
}

static bool from_root(const Trial *trial, int block, Pattern *pattern)
{
    *pattern = pattern_of(trial, 0, block);
    return trial->rank;
}

static bool sum_everywhere(const Trial *trial, int block, Pattern *pattern)
{
    *pattern = (Pattern){};
    for (int rank = 0; rank < trial->size; rank++) {
        pattern->start += pattern_of(trial, rank, block).start;
        pattern->step += pattern_of(trial, rank, block).step;
    }
    return true;
}

static bool sum_at_root(const Trial *trial, int block, Pattern *pattern)
{
    return !trial->rank && sum_everywhere(trial, block, pattern);
}

static bool first_of_each(const Trial *trial, int block, Pattern *pattern)
{
    *pattern = pattern_of(trial, block, 0);
    return true;
}

static bool own_of_each(const Trial *trial, int block, Pattern *pattern)
{
    *pattern = pattern_of(trial, block, trial->rank);
    return true;
}

/* clang-format off */
const Workload workloads[WORKLOAD_COUNT] = {
    {"latency", "Half a round trip",
     UNIT_TIME, ON_PAIR, 0, {8, KIB, 64 * KIB, 4 * MIB}, run_latency, from_partner},
    {"bandwidth", "A stream of messages, one way",
     UNIT_BANDWIDTH, ON_PAIR, HAS_WINDOW, {KIB, 64 * KIB, 4 * MIB}, run_stream, from_earlier},
    {"bibandwidth", "Streams both ways at once, added up",
     UNIT_BANDWIDTH, ON_PAIR, HAS_WINDOW | BOTH_WAYS, {KIB, 64 * KIB, 4 * MIB},
     run_both_ways, from_partner},
    {"rate", "Messages a second of all pairs, in bursts that a library may batch",
     UNIT_RATE, ON_ALL, HAS_WINDOW, {8}, run_stream, from_earlier},
    {"rate-unbatched", "Messages a second of all pairs, each pushed out before the next",
     UNIT_RATE, ON_ALL, HAS_WINDOW, {8}, run_unbatched, from_earlier},
    {"put-latency", "One MPI_Put and its flush",
     UNIT_TIME, ON_PAIR, EXPOSES_IN, {8}, run_put, from_earlier},
    {"get-latency", "One MPI_Get and its flush",
     UNIT_TIME, ON_PAIR, EXPOSES_OUT, {8}, run_get, from_later},
    {"put", "A stream of MPI_Put",
     UNIT_BANDWIDTH, ON_PAIR, HAS_WINDOW | EXPOSES_IN, {KIB, MIB}, run_put, from_earlier},
    {"get", "A stream of MPI_Get",
     UNIT_BANDWIDTH, ON_PAIR, HAS_WINDOW | EXPOSES_OUT, {KIB, MIB}, run_get, from_later},
    {"biput", "Streams of MPI_Put both ways at once, added up",
     UNIT_BANDWIDTH, ON_PAIR, HAS_WINDOW | EXPOSES_IN | BOTH_WAYS, {KIB, MIB},
     run_put, from_partner},
    {"barrier", "MPI_Barrier on the slowest rank",
     UNIT_TIME, ON_ALL, 0, {}, run_barrier, NULL},
    {"bcast", "MPI_Bcast on the slowest rank",
     UNIT_TIME, ON_ALL, 0, {8, MIB}, run_bcast, from_root},
    {"reduce", "MPI_Reduce, a sum of integers, on the slowest rank",
     UNIT_TIME, ON_ALL, WHOLE_WORDS, {8, MIB}, run_reduce, sum_at_root},
    {"allreduce", "MPI_Allreduce, a sum of integers, on the slowest rank",
     UNIT_TIME, ON_ALL, WHOLE_WORDS, {8, 8 * KIB, MIB}, run_allreduce, sum_everywhere},
    {"allgather", "MPI_Allgather on the slowest rank; the size is one rank's",
     UNIT_TIME, ON_ALL, BLOCK_FOR_EACH_RANK, {8, 64 * KIB}, run_allgather, first_of_each},
    {"alltoall", "MPI_Alltoall on the slowest rank; the size is one pair's",
     UNIT_TIME, ON_ALL, BLOCK_FOR_EACH_RANK, {8, 64 * KIB}, run_alltoall, own_of_each},
    {"overlap-send", "How much of a transfer is hidden while its sender computes",
     UNIT_SHARE_HIDDEN, ON_PAIR, 0, {4 * MIB}, run_overlap_send, from_earlier},
    {"overlap-receive", "How much of a transfer is hidden while its receiver computes",
     UNIT_SHARE_HIDDEN, ON_PAIR, 0, {4 * MIB}, run_overlap_receive, from_later},
    {"cpu", "Processor time of each rank during a stream, polling included",
     UNIT_SHARE_OF_CORE, ON_PAIR, HAS_WINDOW, {4 * MIB}, run_cpu, from_earlier},
    {"solver", "A step of Jacobi's method on one grid, with more and more ranks",
     UNIT_TIME, ON_MORE_AND_MORE, IS_SOLVER, {}, run_solver, NULL},
};
/* clang-format on */
