/* What the tests of files share. Each job works on a file of its own in the current directory. */
#pragma once

#include <fcntl.h>
#include <mpi.h>
#include <string.h>
#include <unistd.h>

#include "check.h"
#include "errors.h"

#define CHECK_CLASS(call, expected) CHECK_EQUAL(class_of(call), expected)
#define OK(call) CHECK_CLASS(call, MPI_SUCCESS)

static int rank, size;
static char path[64];

static inline void start_job(const char *name)
{
    int provided, id = getpid();
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Bcast(&id, 1, MPI_INT, 0, MPI_COMM_WORLD);
    snprintf(path, sizeof path, "%s.%d.tmp", name, id);
}

static inline MPI_File open_scratch(void)
{
    MPI_File file;
    OK(MPI_File_open(MPI_COMM_WORLD, path,
                     MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                     MPI_INFO_NULL, &file));
    return file;
}

static inline void set_hint(MPI_File file, const char *key, const char *value)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    OK(MPI_File_set_info(file, info));
    MPI_Info_free(&info);
}

/* Shows each rank every size-th piece of so many etypes. */
static inline void set_comb_view(MPI_File file, int piece, MPI_Datatype etype, const char *datarep)
{
    int sizes[] = {piece * size}, parts[] = {piece}, starts[] = {piece * rank};
    MPI_Datatype comb;
    MPI_Type_create_subarray(1, sizes, parts, starts, MPI_ORDER_C, etype, &comb);
    MPI_Type_commit(&comb);
    OK(MPI_File_set_view(file, 0, etype, comb, datarep, MPI_INFO_NULL));
    MPI_Type_free(&comb);
}

static inline int count_in(const MPI_Status *status, MPI_Datatype type)
{
    int count;
    MPI_Get_count(status, type, &count);
    return count;
}

/* Collective: reads the file behind the library's back, and returns how many bytes came. */
static inline size_t read_directly(void *bytes, size_t capacity, off_t offset)
{
    MPI_Barrier(MPI_COMM_WORLD);
    int descriptor = open(path, O_RDONLY);
    CHECK(descriptor >= 0);
    ssize_t length = pread(descriptor, bytes, capacity, offset);
    CHECK(length >= 0);
    close(descriptor);
    MPI_Barrier(MPI_COMM_WORLD);
    return (size_t)length;
}
