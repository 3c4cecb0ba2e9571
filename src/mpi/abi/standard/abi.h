/* The private part of a status in the standard ABI: two words of length, one of cancellation. */
#pragma once

#include <mpi.h>
#include <stdint.h>
#include <string.h>

#define ABI_STANDARD 1

static inline uint64_t status_bytes(const MPI_Status *status)
{
    uint64_t bytes;
    memcpy(&bytes, status->MPI_internal, sizeof bytes);
    return bytes;
}

static inline void status_set_bytes(MPI_Status *status, uint64_t bytes)
{
    memcpy(status->MPI_internal, &bytes, sizeof bytes);
}

static inline bool status_is_cancelled(const MPI_Status *status)
{
    return status->MPI_internal[2];
}

static inline void status_set_cancelled(MPI_Status *status, bool cancelled)
{
    status->MPI_internal[2] = cancelled;
}
