/* The calls that begin, end and flush a window's epochs. */
#include <stdlib.h>

#include "base/fatal.h"
#include "mpi/bodies.h"
#include "mpi/win.h"

static int check_assertion(int assertion, int allowed)
{
    if (assertion & ~allowed)
        return fail(MPI_ERR_ASSERT, "the assertion %#x does not suit this call", assertion);
    return MPI_SUCCESS;
}

int mpi_win_fence(int assert, Win *win)
{
    TRY(check_assertion(assert, MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE |
                                    MPI_MODE_NOSUCCEED));
    return win_error(
        window_fence(win->window, !(assert &MPI_MODE_NOPRECEDE), !(assert &MPI_MODE_NOSUCCEED)));
}

/* The members' ranks in the window, in an array to free. */
static int find_ranks(const Win *win, const Group *group, int **result)
{
    int *ranks = allocate((group->peers.size + 1) * sizeof *ranks);
    for (int index = 0; index < group->peers.size; index++) {
        ranks[index] = group_rank_of(win->comm->group, peer_map_at(&group->peers, index));
        if (ranks[index] == MPI_UNDEFINED) {
            free(ranks);
            return fail(MPI_ERR_GROUP, "rank %d of the group is not in the window's", index);
        }
    }
    *result = ranks;
    return MPI_SUCCESS;
}

int mpi_win_post(Group *group, int assert, Win *win)
{
    int *ranks;
    TRY(check_assertion(assert, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT));
    TRY(find_ranks(win, group, &ranks));
    RmaResult result = window_post(win->window, ranks, group->peers.size);
    free(ranks);
    return win_error(result);
}

int mpi_win_start(Group *group, int assert, Win *win)
{
    int *ranks;
    TRY(check_assertion(assert, MPI_MODE_NOCHECK));
    TRY(find_ranks(win, group, &ranks));
    return win_error(window_start(win->window, ranks, group->peers.size, assert));
}

int mpi_win_complete(Win *win)
{
    return win_error(window_complete(win->window));
}

int mpi_win_wait(Win *win)
{
    return win_error(window_wait(win->window));
}

int mpi_win_test(Win *win, int *flag)
{
    bool ended = false;
    TRY(win_error(window_test(win->window, &ended)));
    *flag = ended;
    return MPI_SUCCESS;
}

int mpi_win_lock(int lock_type, int rank, int assert, Win *win)
{
    if (lock_type != MPI_LOCK_SHARED && lock_type != MPI_LOCK_EXCLUSIVE)
        return fail(MPI_ERR_LOCKTYPE, "%d is neither MPI_LOCK_SHARED nor MPI_LOCK_EXCLUSIVE",
                    lock_type);
    TRY(check_assertion(assert, MPI_MODE_NOCHECK));
    TRY(win_check_rank(win, rank));
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    return win_error(window_lock(win->window, rank, lock_type == MPI_LOCK_EXCLUSIVE, assert));
}

int mpi_win_unlock(int rank, Win *win)
{
    TRY(win_check_rank(win, rank));
    return rank == MPI_PROC_NULL ? MPI_SUCCESS : win_error(window_unlock(win->window, rank));
}

int mpi_win_lock_all(int assert, Win *win)
{
    TRY(check_assertion(assert, MPI_MODE_NOCHECK));
    return win_error(window_lock_all(win->window, assert));
}

int mpi_win_unlock_all(Win *win)
{
    return win_error(window_unlock_all(win->window));
}

static inline int flush_rank(Win *win, int rank, bool at_target)
{
    if (UNLIKELY((unsigned)rank >= (unsigned)win->size))
        return win_check_rank(win, rank);
    return win_error(window_flush(win->window, rank, at_target));
}

int mpi_win_flush(int rank, Win *win)
{
    return flush_rank(win, rank, true);
}

int mpi_win_flush_local(int rank, Win *win)
{
    return flush_rank(win, rank, false);
}

int mpi_win_flush_all(Win *win)
{
    return win_error(window_flush(win->window, EVERY_RANK, true));
}

int mpi_win_flush_local_all(Win *win)
{
    return win_error(window_flush(win->window, EVERY_RANK, false));
}

int mpi_win_sync(Win *win)
{
    window_sync(win->window);
    return MPI_SUCCESS;
}
