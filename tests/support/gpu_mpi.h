/* For tests of GPU buffers in MPI. Their reference model is the same call on host memory. */
#pragma once

#include <mpi.h>

#include "support/gpu.h"

static int rank, size;

static inline void start_with_driver(void)
{
    int level;
    MPI_Init(NULL, NULL);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    /* Programs load the driver late, when they have already passed buffers. */
    MPI_Bcast(&level, 1, MPI_INT, 0, MPI_COMM_WORLD);
    driver_start(rank);
}

typedef enum { BY_IPC, STAGED, BY_ADAPTER, COPIED, KERNELS, PATHS } Path;

typedef struct {
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handles[PATHS];
    unsigned long long counts[PATHS];
} Meter;

static inline Meter meter_start(void)
{
    static const char *const names[PATHS] = {"gpu_bytes_by_ipc", "gpu_bytes_staged",
                                             "gpu_bytes_by_adapter", "gpu_bytes_copied",
                                             "gpu_kernels"};
    Meter meter = {};
    MPI_T_pvar_session_create(&meter.session);
    for (Path path = 0; path < PATHS; path++) {
        int index, count;
        int class = path == KERNELS ? MPI_T_PVAR_CLASS_COUNTER : MPI_T_PVAR_CLASS_AGGREGATE;
        CHECK_EQUAL(MPI_T_pvar_get_index(names[path], class, &index), MPI_SUCCESS);
        MPI_T_pvar_handle_alloc(meter.session, index, NULL, &meter.handles[path], &count);
        MPI_T_pvar_start(meter.session, meter.handles[path]);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return meter;
}

/* Collective: the counts are summed over the ranks. */
static inline void meter_stop(Meter *meter)
{
    MPI_Barrier(MPI_COMM_WORLD);
    for (Path path = 0; path < PATHS; path++)
        MPI_T_pvar_read(meter->session, meter->handles[path], &meter->counts[path]);
    MPI_T_pvar_session_free(&meter->session);
    MPI_Allreduce(MPI_IN_PLACE, meter->counts, PATHS, MPI_UNSIGNED_LONG_LONG, MPI_SUM,
                  MPI_COMM_WORLD);
}

/* The same bytes in memory of some kind, and in a mirror on the host. */
typedef struct {
    Place place;
    char *memory, *mirror;
    size_t length;
} Mirrored;

static inline Mirrored mirrored_create(Place place, uint64_t seed, size_t length)
{
    char *mirror = random_bytes(seed, length);
    return (Mirrored){place, memory_with(place, mirror, length), mirror, length};
}

static inline void mirrored_check_and_free(Mirrored bytes)
{
    CHECK_MEMORY(bytes.memory, bytes.mirror, bytes.length);
    memory_free(bytes.place, bytes.memory);
    free(bytes.mirror);
}

enum { SHAPES = 5, SHAPE_ELEMENTS = 24 };

/* A committed type of SHAPE_ELEMENTS elements, whose data lies within its extent. */
static inline MPI_Datatype shape_create(int shape, MPI_Datatype element)
{
    static const int lengths[] = {1, 3, 1, 2, 5, 1, 1, 2, 1, 4, 2, 1};
    static const int places[] = {40, 0, 4, 6, 9, 15, 17, 19, 22, 24, 30, 35};
    MPI_Datatype type, inner;
    if (shape == 0) {
        MPI_Type_contiguous(SHAPE_ELEMENTS, element, &type);
    } else if (shape == 1) {
        MPI_Type_vector(12, 2, 4, element, &type);
    } else if (shape == 2) {
        MPI_Type_indexed(12, lengths, places, element, &type);
    } else if (shape == 3) {
        MPI_Type_create_subarray(3, (int[]){3, 4, 5}, (int[]){2, 3, 4}, (int[]){1, 0, 1},
                                 MPI_ORDER_C, element, &type);
    } else {
        MPI_Type_vector(12, 1, 2, element, &inner);
        MPI_Type_indexed(2, (int[]){1, 1}, (int[]){1, 0}, inner, &type);
        MPI_Type_free(&inner);
    }
    MPI_Type_commit(&type);
    return type;
}

static inline size_t extent_of(MPI_Datatype type)
{
    MPI_Aint lower, extent;
    MPI_Type_get_extent(type, &lower, &extent);
    return (size_t)extent;
}
