/* What the file system is asked for that no later read would show: flushes, and locks on NFS. This
 * program stands between the library and those calls, and says that every file is on NFS. */
/* ranks: 2 */
/* also with: DUNLIN_TRANSPORTS=tcp */
#include <errno.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "files.h"
#include "hosts.h"

static int flushes, flush_error, locks;
static bool is_locked;

int fsync(int descriptor)
{
    (void)descriptor;
    flushes++;
    errno = flush_error;
    return flush_error ? -1 : 0;
}

int fstatfs(int descriptor, struct statfs *system)
{
    int result = (int)syscall(SYS_fstatfs, descriptor, system);
    system->f_type = NFS_SUPER_MAGIC;
    return result;
}

int fcntl(int descriptor, int command, ...)
{
    va_list rest;
    va_start(rest, command);
    struct flock *range = va_arg(rest, struct flock *);
    va_end(rest);
    if (command == F_OFD_SETLKW) {
        is_locked = range->l_type != F_UNLCK;
        locks += is_locked;
    }
    return (int)syscall(SYS_fcntl, descriptor, command, range);
}

static int flushes_of(MPI_File file)
{
    flushes = 0;
    OK(MPI_File_sync(file));
    return flushes;
}

static void test_flushes(void)
{
    MPI_File file = open_scratch();
    CHECK_EQUAL(flushes_of(file), rank == 0);
    CHECK_EQUAL(flushes_of(file), 0);
    OK(MPI_File_write_at(file, 0, &rank, rank, MPI_INT, MPI_STATUS_IGNORE));
    flush_error = EDQUOT;
    CHECK_CLASS(MPI_File_sync(file), MPI_ERR_QUOTA);
    flush_error = 0;
    CHECK_EQUAL(flushes_of(file), rank == 1);
    OK(MPI_File_set_size(file, 0));
    CHECK_EQUAL(flushes_of(file), rank == 0);

    /* The one aggregator holds all the data. */
    set_hint(file, "romio_cb_write", "enable");
    set_hint(file, "cb_nodes", "1");
    OK(MPI_File_write_at_all(file, 0, &rank, rank, MPI_INT, MPI_STATUS_IGNORE));
    CHECK_EQUAL(flushes_of(file), rank == 0);
    OK(MPI_File_close(&file));
}

static void test_locks(MPI_Comm comm)
{
    MPI_File file;
    char byte = 1;
    OK(MPI_File_open(comm, path, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
    locks = 0;
    OK(MPI_File_write_at(file, rank, &byte, 1, MPI_BYTE, MPI_STATUS_IGNORE));
    OK(MPI_File_read_at(file, rank, &byte, 1, MPI_BYTE, MPI_STATUS_IGNORE));
    CHECK_EQUAL(locks, world_is_on_one_host() ? 0 : 2);
    CHECK(!is_locked);
    OK(MPI_File_close(&file));
}

int main(void)
{
    start_job("file_system_calls");
    test_flushes();
    test_locks(MPI_COMM_SELF);
    test_locks(MPI_COMM_WORLD);
    if (rank == 0)
        OK(MPI_File_delete(path, MPI_INFO_NULL));
    return MPI_Finalize();
}
