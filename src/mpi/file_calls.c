/* The standard's names for the manners of reading and writing. */
#include "mpi/bodies.h"
#include "mpi/file_transfer.h"

/* Blocking. */

int mpi_file_read(File *fh, void *buf, MPI_Count count, Datatype *type, MPI_Status *status)
{
    return transfer_run(fh, READ, 0, buf, count, type, status);
}

int mpi_file_read_at(File *fh, MPI_Offset offset, void *buf, MPI_Count count, Datatype *type,
                     MPI_Status *status)
{
    return transfer_run(fh, READ | AT, offset, buf, count, type, status);
}

int mpi_file_read_all(File *fh, void *buf, MPI_Count count, Datatype *type, MPI_Status *status)
{
    return transfer_run(fh, READ | ALL, 0, buf, count, type, status);
}

int mpi_file_read_at_all(File *fh, MPI_Offset offset, void *buf, MPI_Count count, Datatype *type,
                         MPI_Status *status)
{
    return transfer_run(fh, READ | AT | ALL, offset, buf, count, type, status);
}

int mpi_file_read_shared(File *fh, void *buf, MPI_Count count, Datatype *type, MPI_Status *status)
{
    return transfer_run(fh, READ | SHARED, 0, buf, count, type, status);
}

int mpi_file_read_ordered(File *fh, void *buf, MPI_Count count, Datatype *type, MPI_Status *status)
{
    return transfer_run(fh, READ | ORDERED, 0, buf, count, type, status);
}

int mpi_file_write(File *fh, const void *buf, MPI_Count count, Datatype *type, MPI_Status *status)
{
    return transfer_run(fh, WRITE, 0, buf, count, type, status);
}

int mpi_file_write_at(File *fh, MPI_Offset offset, const void *buf, MPI_Count count, Datatype *type,
                      MPI_Status *status)
{
    return transfer_run(fh, WRITE | AT, offset, buf, count, type, status);
}

int mpi_file_write_all(File *fh, const void *buf, MPI_Count count, Datatype *type,
                       MPI_Status *status)
{
    return transfer_run(fh, WRITE | ALL, 0, buf, count, type, status);
}

int mpi_file_write_at_all(File *fh, MPI_Offset offset, const void *buf, MPI_Count count,
                          Datatype *type, MPI_Status *status)
{
    return transfer_run(fh, WRITE | AT | ALL, offset, buf, count, type, status);
}

int mpi_file_write_shared(File *fh, const void *buf, MPI_Count count, Datatype *type,
                          MPI_Status *status)
{
    return transfer_run(fh, WRITE | SHARED, 0, buf, count, type, status);
}

int mpi_file_write_ordered(File *fh, const void *buf, MPI_Count count, Datatype *type,
                           MPI_Status *status)
{
    return transfer_run(fh, WRITE | ORDERED, 0, buf, count, type, status);
}

/* Nonblocking. */

int mpi_file_iread(File *fh, void *buf, MPI_Count count, Datatype *type, Request **request)
{
    return transfer_start(fh, READ, 0, buf, count, type, request);
}

int mpi_file_iread_at(File *fh, MPI_Offset offset, void *buf, MPI_Count count, Datatype *type,
                      Request **request)
{
    return transfer_start(fh, READ | AT, offset, buf, count, type, request);
}

int mpi_file_iread_all(File *fh, void *buf, MPI_Count count, Datatype *type, Request **request)
{
    return transfer_start(fh, READ | ALL, 0, buf, count, type, request);
}

int mpi_file_iread_at_all(File *fh, MPI_Offset offset, void *buf, MPI_Count count, Datatype *type,
                          Request **request)
{
    return transfer_start(fh, READ | AT | ALL, offset, buf, count, type, request);
}

int mpi_file_iread_shared(File *fh, void *buf, MPI_Count count, Datatype *type, Request **request)
{
    return transfer_start(fh, READ | SHARED, 0, buf, count, type, request);
}

int mpi_file_iwrite(File *fh, const void *buf, MPI_Count count, Datatype *type, Request **request)
{
    return transfer_start(fh, WRITE, 0, buf, count, type, request);
}

int mpi_file_iwrite_at(File *fh, MPI_Offset offset, const void *buf, MPI_Count count,
                       Datatype *type, Request **request)
{
    return transfer_start(fh, WRITE | AT, offset, buf, count, type, request);
}

int mpi_file_iwrite_all(File *fh, const void *buf, MPI_Count count, Datatype *type,
                        Request **request)
{
    return transfer_start(fh, WRITE | ALL, 0, buf, count, type, request);
}

int mpi_file_iwrite_at_all(File *fh, MPI_Offset offset, const void *buf, MPI_Count count,
                           Datatype *type, Request **request)
{
    return transfer_start(fh, WRITE | AT | ALL, offset, buf, count, type, request);
}

int mpi_file_iwrite_shared(File *fh, const void *buf, MPI_Count count, Datatype *type,
                           Request **request)
{
    return transfer_start(fh, WRITE | SHARED, 0, buf, count, type, request);
}

/* Split. */

int mpi_file_read_all_begin(File *fh, void *buf, MPI_Count count, Datatype *type)
{
    return transfer_begin(fh, READ | ALL, 0, buf, count, type);
}

int mpi_file_read_at_all_begin(File *fh, MPI_Offset offset, void *buf, MPI_Count count,
                               Datatype *type)
{
    return transfer_begin(fh, READ | AT | ALL, offset, buf, count, type);
}

int mpi_file_read_ordered_begin(File *fh, void *buf, MPI_Count count, Datatype *type)
{
    return transfer_begin(fh, READ | ORDERED, 0, buf, count, type);
}

int mpi_file_write_all_begin(File *fh, const void *buf, MPI_Count count, Datatype *type)
{
    return transfer_begin(fh, WRITE | ALL, 0, buf, count, type);
}

int mpi_file_write_at_all_begin(File *fh, MPI_Offset offset, const void *buf, MPI_Count count,
                                Datatype *type)
{
    return transfer_begin(fh, WRITE | AT | ALL, offset, buf, count, type);
}

int mpi_file_write_ordered_begin(File *fh, const void *buf, MPI_Count count, Datatype *type)
{
    return transfer_begin(fh, WRITE | ORDERED, 0, buf, count, type);
}

int mpi_file_read_all_end(File *fh, void *buf, MPI_Status *status)
{
    (void)buf;
    return transfer_end(fh, false, status);
}

int mpi_file_write_all_end(File *fh, const void *buf, MPI_Status *status)
{
    (void)buf;
    return transfer_end(fh, true, status);
}

/* Stand-ins. */

void file_skip_read_all(File *fh, int error)
{
    (void)error;
    transfer_skip(fh, READ | ALL);
}

void file_skip_read_ordered(File *fh, int error)
{
    (void)error;
    transfer_skip(fh, READ | ORDERED);
}

void file_skip_write_all(File *fh, int error)
{
    (void)error;
    transfer_skip(fh, WRITE | ALL);
}

void file_skip_write_ordered(File *fh, int error)
{
    (void)error;
    transfer_skip(fh, WRITE | ORDERED);
}
