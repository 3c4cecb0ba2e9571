/* The private part of a status in MPICH's ABI: 63 bits of length and one of cancellation. */
#pragma once

#include <mpi.h>
#include <stdint.h>

#define ABI_MPICH 1

static inline uint64_t status_bytes(const MPI_Status *status)
{
    uint64_t high = (uint32_t)status->count_hi_and_cancelled >> 1;
    return high << 32 | (uint32_t)status->count_lo;
}

static inline void status_set_bytes(MPI_Status *status, uint64_t bytes)
{
    status->count_lo = (int)bytes;
    status->count_hi_and_cancelled = (int)(bytes >> 32 << 1) | (status->count_hi_and_cancelled & 1);
}

static inline bool status_is_cancelled(const MPI_Status *status)
{
    return status->count_hi_and_cancelled & 1;
}

static inline void status_set_cancelled(MPI_Status *status, bool cancelled)
{
    status->count_hi_and_cancelled = (status->count_hi_and_cancelled & ~1) | cancelled;
}
