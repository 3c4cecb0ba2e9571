/* The shared position: one counter in a window of rank 0, which takes no part in others' use of it.
 * So it needs no lock and no hidden file, and on one host it is a single atomic instruction.
 */
#include "base/hash.h"
#include "mpi/bodies.h"
#include "mpi/file.h"
#include "mpi/info.h"

int file_shared_create(File *file)
{
    Comm *comm = file->comm;
    if (comm->size == 1)
        return MPI_SUCCESS;
    int64_t *counter;
    /* The other ranks have nothing to serve, so their helper threads can rest. */
    Info *hints = info_create();
    info_set_bool(hints, "no_locks", comm->rank != 0);
    int error = mpi_win_allocate(comm->rank == 0 ? sizeof *counter : 0, 1, hints, comm, &counter,
                                 &file->shared_window);
    info_release(hints);
    TRY(error);
    error = mpi_win_lock_all(MPI_MODE_NOCHECK, file->shared_window);
    file_shared_reset(file, 0);
    return error;
}

void file_shared_free(File *file)
{
    if (!file->shared_window)
        return;
    mpi_win_unlock_all(file->shared_window);
    mpi_win_free(&file->shared_window);
}

/* Adds `operand` to the counter, or replaces it, and returns its earlier value. */
static uint64_t update(File *file, MPI_Op handle, uint64_t operand)
{
    uint64_t before = file->lone_position;
    if (!file->shared_window) {
        file->lone_position = handle == MPI_SUM ? before + operand : operand;
        return before;
    }
    Op *op = (Op *)object_find(KIND_OP, HANDLE_VALUE(handle));
    mpi_fetch_and_op(&operand, &before, datatype_named(MPI_UINT64_T), 0, 0, op,
                     file->shared_window);
    mpi_win_flush(0, file->shared_window);
    return before;
}

static uint64_t broadcast(File *file, uint64_t value, int root)
{
    coll_bcast(file->comm->team, buffer_of_bytes(&value, sizeof value), root);
    return value;
}

uint64_t file_shared_reset(File *file, uint64_t position)
{
    return broadcast(file, file->comm->rank == 0 ? update(file, MPI_REPLACE, position) : 0, 0);
}

uint64_t file_shared_advance(File *file, uint64_t length)
{
    return update(file, MPI_SUM, length);
}

uint64_t file_shared_advance_in_order(File *file, uint64_t length)
{
    /* The last rank learns the total, and that all others are done with their earlier calls. */
    uint64_t through = 0;
    coll_run(file->comm->team, &(Collective){.kind = COLL_SCAN,
                                             .send = blocks_of_bytes(&length, sizeof length),
                                             .receive = blocks_of_bytes(&through, sizeof through),
                                             .reducer = &coll_sum_int64});
    int last = file->comm->size - 1;
    uint64_t start = file->comm->rank == last ? file_shared_advance(file, through) : 0;
    return broadcast(file, start, last) + through - length;
}

int mpi_file_seek_shared(File *fh, MPI_Offset offset, int whence)
{
    file_settle(fh);
    TRY(agree_on_value(fh->comm, MPI_SUCCESS,
                       (int64_t)(hash_combine((uint64_t)offset, (uint64_t)whence)),
                       "the offset or whence"));
    int error = MPI_SUCCESS;
    if (fh->comm->rank == 0) {
        uint64_t position;
        error = file_seek_target(fh, file_shared_advance(fh, 0), offset, whence, &position);
        if (!error)
            update(fh, MPI_REPLACE, position);
    }
    return agree_on_error(fh->comm, error);
}

int mpi_file_get_position_shared(File *fh, MPI_Offset *offset)
{
    TRY(file_check_random_access(fh));
    *offset = (MPI_Offset)(file_shared_advance(fh, 0) / fh->unit);
    return MPI_SUCCESS;
}
