/* Shared by the tests of communicators and of what is made from them. */
#pragma once

#include <mpi.h>
#include <string.h>

#include "check.h"
#include "errors.h"

static int world_rank, world_size;

static inline void world_begin(int thread_level)
{
    int provided;
    MPI_Init_thread(NULL, NULL, thread_level, &provided);
    CHECK_EQUAL(provided, thread_level);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);
}

static inline bool shares_memory(void)
{
    const char *links = getenv("DUNLIN_TRANSPORTS");
    return !links || strstr(links, "shm");
}

static inline void return_errors(bool wanted)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, wanted ? MPI_ERRORS_RETURN : MPI_ERRORS_ARE_FATAL);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, wanted ? MPI_ERRORS_RETURN : MPI_ERRORS_ARE_FATAL);
}

#define CHECK_FAILS(call, class) CHECK_EQUAL(class_of(call), class)

static inline int rank_in(MPI_Comm comm)
{
    int rank;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

static inline int size_of(MPI_Comm comm)
{
    int size;
    MPI_Comm_size(comm, &size);
    return size;
}

/* Frees `info`. */
static inline bool info_had(MPI_Info info, const char *key, const char *expected)
{
    char value[MPI_MAX_INFO_VAL + 1];
    int length = sizeof value, found;
    MPI_Info_get_string(info, key, &length, value, &found);
    MPI_Info_free(&info);
    return expected ? found && !strcmp(value, expected) : !found;
}

static inline MPI_Info info_of(const char *key, const char *value)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}
