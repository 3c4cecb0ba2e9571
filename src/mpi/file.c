/* Opening and closing files, and the calls on a file as a whole.
 *
 * A collective call ends in an agreement, so it fails on all ranks or on none, and a rank that
 * fails early leaves nobody waiting. What one rank can do for all, rank 0 does.
 */
#include "mpi/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fatal.h"
#include "mpi/bodies.h"
#include "mpi/errhandler.h"
#include "mpi/runtime.h"

enum {
    ACCESS_MODES = MPI_MODE_RDONLY | MPI_MODE_WRONLY | MPI_MODE_RDWR,
    ALL_MODES = ACCESS_MODES | MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_DELETE_ON_CLOSE |
                MPI_MODE_UNIQUE_OPEN | MPI_MODE_SEQUENTIAL | MPI_MODE_APPEND,
};

static int class_of(int error)
{
    static const struct {
        int error, class;
    } classes[] = {
        {ENOENT, MPI_ERR_NO_SUCH_FILE}, {EEXIST, MPI_ERR_FILE_EXISTS},
        {ENOTDIR, MPI_ERR_BAD_FILE},    {EISDIR, MPI_ERR_BAD_FILE},
        {ELOOP, MPI_ERR_BAD_FILE},      {ENAMETOOLONG, MPI_ERR_BAD_FILE},
        {EACCES, MPI_ERR_ACCESS},       {EPERM, MPI_ERR_ACCESS},
        {ENOSPC, MPI_ERR_NO_SPACE},     {EFBIG, MPI_ERR_NO_SPACE},
        {EDQUOT, MPI_ERR_QUOTA},        {EROFS, MPI_ERR_READ_ONLY},
        {EBUSY, MPI_ERR_FILE_IN_USE},   {ETXTBSY, MPI_ERR_FILE_IN_USE},
        {ENOMEM, MPI_ERR_NO_MEM},       {EFAULT, MPI_ERR_BUFFER},
    };
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (classes[i].error == error)
            return classes[i].class;
    return MPI_ERR_IO;
}

int file_error(const char *action, const char *name, int error)
{
    if (!error)
        return MPI_SUCCESS;
    return fail(class_of(error), "cannot %s '%s': %s", action, name, strerror(error));
}

/* Collective: a value of errno that some rank has met, or 0. */
static int any_error(Comm *comm, int error)
{
    int64_t largest = error;
    agree_on_largest(comm, &largest, 1);
    return (int)largest;
}

void file_settle(File *file)
{
    lane_drain(&file->independent);
    lane_drain(&file->collective);
}

int file_check_random_access(const File *file)
{
    if (file->mode & MPI_MODE_SEQUENTIAL)
        return fail(MPI_ERR_UNSUPPORTED_OPERATION, "'%s' was opened with MPI_MODE_SEQUENTIAL",
                    file->name);
    return MPI_SUCCESS;
}

int file_size(File *file, int64_t *size)
{
    return file_error("find the size of", file->name,
                      UNLOCKED(storage_size(&file->io.storage, size)));
}

/* Opening and closing. */

/* Programs written for other libraries may name the file system before a colon. */
static const char *path_of(const char *name)
{
    static const char *const prefixes[] = {"ufs:", "nfs:", "lustre:", "gpfs:", "xfs:", "panfs:"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
            return name + strlen(prefixes[i]);
    return name;
}

/* The program may change its directory before it closes the file. */
static char *absolute_path(const char *path)
{
    char *folder = path[0] == '/' ? NULL : getcwd(NULL, 0), *whole;
    if (!folder || asprintf(&whole, "%s/%s", folder, path) < 0)
        whole = copy_text(path);
    free(folder);
    return whole;
}

static int remove_file(const char *path)
{
    return unlink(path) ? errno : 0;
}

static int check_mode(int mode)
{
    if (mode & ~ALL_MODES || __builtin_popcount((unsigned)(mode & ACCESS_MODES)) != 1)
        return fail(MPI_ERR_AMODE,
                    "the mode %d needs exactly one of RDONLY, WRONLY and RDWR, and no unknown bit",
                    mode);
    if (mode & MPI_MODE_RDONLY && mode & (MPI_MODE_CREATE | MPI_MODE_EXCL))
        return fail(MPI_ERR_AMODE, "the mode %d has RDONLY with CREATE or EXCL", mode);
    if (mode & MPI_MODE_RDWR && mode & MPI_MODE_SEQUENTIAL)
        return fail(MPI_ERR_AMODE, "the mode %d has RDWR with SEQUENTIAL", mode);
    return MPI_SUCCESS;
}

/* Collective. Rank 0 goes first, so that it alone creates the file. */
static int open_storage(File *file)
{
    const char *path = path_of(file->name);
    Storage *storage = &file->io.storage;
    int mode = file->mode, rank = file->comm->rank, error = 0;
    int flags = mode & MPI_MODE_RDONLY ? O_RDONLY : mode & MPI_MODE_WRONLY ? O_WRONLY : O_RDWR;
    if (mode & MPI_MODE_CREATE)
        flags |= O_CREAT | (rank == 0 && mode & MPI_MODE_EXCL ? O_EXCL : 0);

    if (rank == 0)
        error = UNLOCKED(storage_open(storage, path, flags, file->permissions));
    int news[] = {error, (int)file->permissions};
    coll_bcast(file->comm->team, buffer_of_bytes(news, sizeof news), 0);
    if (news[0])
        return news[0];
    file->permissions = (unsigned)news[1];
    if (rank != 0)
        error = UNLOCKED(storage_open(storage, path, flags & ~O_CREAT, 0));
    int any = any_error(file->comm, error);
    if (any && !error)
        UNLOCKED(storage_close(storage));
    if (any && flags & O_EXCL)
        UNLOCKED(remove_file(path)); /* it is certainly ours, and would fail the next attempt */
    return any;
}

/* What rank 0 does once all have closed the file. Returns a value of errno. */
static int tidy_up(const File *file)
{
    if (!(file->mode & MPI_MODE_DELETE_ON_CLOSE)) {
        storage_trim(file->path);
        return 0;
    }
    int error = remove_file(file->path);
    return error == ENOENT ? 0 : error;
}

/* Collective. Returns a value of errno. */
static int close_storage(File *file)
{
    enum { ERROR, UNTIDY };
    Storage *storage = &file->io.storage;
    bool write_failed = atomic_load_explicit(&storage->write_failed, memory_order_relaxed);
    int64_t largest[] = {[ERROR] = UNLOCKED(storage_close(storage)),
                         [UNTIDY] = file->mode & MPI_MODE_DELETE_ON_CLOSE ||
                                    (storage->kind == STORAGE_EXT4 && write_failed)};
    agree_on_largest(file->comm, largest, COUNT_OF(largest));
    int error = (int)largest[ERROR];
    if (!largest[UNTIDY])
        return error;
    int tidying = file->path ? UNLOCKED(tidy_up(file)) : 0;
    return any_error(file->comm, error ? error : tidying);
}

/* Collective. Both positions start at the end of the file if it is to be appended to. */
static int place_positions(File *file)
{
    TRY(file_shared_create(file));
    if (!(file->mode & MPI_MODE_APPEND))
        return MPI_SUCCESS;
    int64_t size = 0;
    TRY(agree_on_error(file->comm, file->comm->rank == 0 ? file_size(file, &size) : 0));
    agree_on_largest(file->comm, &size, 1);
    file->position = (uint64_t)size;
    file_shared_reset(file, file->position);
    return MPI_SUCCESS;
}

static int open_file(File *file, const Info *info)
{
    Comm *comm = file->comm;
    file->permissions = file_permissions(info);
    TRY(file_error("open", file->name, open_storage(file)));
    if (comm->rank == 0)
        file->path = absolute_path(path_of(file->name));
    io_join(&file->io, (IoGroup){endpoint, comm->team, comm->peers, comm->rank, comm->context});
    file_apply_hints(file, info);
    int error = place_positions(file);
    if (error) {
        file_shared_free(file);
        close_storage(file);
    }
    return error;
}

static void destroy_file(Object *object)
{
    File *file = (File *)object;
    errhandler_release(object);
    file_view_release(file);
    io_leave(&file->io);
    comm_release(file->comm);
    free(file->name);
    free(file->path);
    free(file);
}

int mpi_file_open(Comm *comm, const char *filename, int amode, Info *info, File **fh)
{
    TRY(comm_check_intra(comm));
    TRY(agree_on_value(comm, check_mode(amode), amode, "the mode"));
    File *file = allocate_zeroed(1, sizeof *file);
    object_create(&file->object, KIND_FILE, destroy_file);
    errhandler_inherit(&file->object, NULL);
    file->comm = comm_duplicate_private(comm);
    file->name = copy_text(filename);
    file->mode = amode;
    file_view_reset(file);
    lane_init(&file->independent, endpoint);
    lane_init(&file->collective, endpoint);

    int error = open_file(file, info);
    if (error)
        object_release(&file->object);
    else
        *fh = file;
    return error;
}

int mpi_file_close(File **fh)
{
    File *file = *fh;
    if (!file->mode)
        return fail(MPI_ERR_FILE, "'%s' is closed already", file->name);
    file_settle(file);
    /* The file is closed whatever fails, so that no rank is left waiting for this one. */
    int unfinished = file->split ? request_wait(&file->split, MPI_STATUS_IGNORE) : MPI_SUCCESS;
    file_shared_free(file);
    int error = file_error("close", file->name, close_storage(file));
    file->mode = 0; /* a request may keep the object, but nothing more can be read or written */
    file->io.storage.descriptor = -1;
    *fh = NULL;
    if (error || unfinished)
        error_blame(&file->object);
    object_release(&file->object);
    return error ? error : unfinished;
}

int mpi_file_delete(const char *filename, Info *info)
{
    (void)info;
    return file_error("delete", filename, UNLOCKED(remove_file(path_of(filename))));
}

/* The file as a whole. */

static int check_new_size(const File *file, MPI_Offset size)
{
    if (size < 0)
        return fail(MPI_ERR_ARG, "the size %lld is negative", (long long)size);
    if (file->mode & MPI_MODE_RDONLY)
        return fail(MPI_ERR_READ_ONLY, "'%s' was opened with MPI_MODE_RDONLY", file->name);
    return file_check_random_access(file);
}

static int change_size(File *file, MPI_Offset size, int (*change)(Storage *, int64_t))
{
    file_settle(file);
    TRY(agree_on_value(file->comm, check_new_size(file, size), size, "the size"));
    int error = file->comm->rank == 0 ? UNLOCKED(change(&file->io.storage, size)) : 0;
    return file_error("resize", file->name, any_error(file->comm, error));
}

int mpi_file_set_size(File *fh, MPI_Offset size)
{
    return change_size(fh, size, storage_resize);
}

int mpi_file_preallocate(File *fh, MPI_Offset size)
{
    return change_size(fh, size, storage_preallocate);
}

int mpi_file_get_size(File *fh, MPI_Offset *size)
{
    int64_t bytes;
    TRY(file_size(fh, &bytes));
    *size = bytes;
    return MPI_SUCCESS;
}

int mpi_file_sync(File *fh)
{
    file_settle(fh);
    /* An aggregator may hold this rank's bytes, so every rank's failure concerns it. */
    int error = UNLOCKED(storage_sync(&fh->io.storage));
    return file_error("flush", fh->name, any_error(fh->comm, error));
}

int mpi_file_set_atomicity(File *fh, int flag)
{
    file_settle(fh);
    TRY(agree_on_value(fh->comm, MPI_SUCCESS, flag != 0, "the flag"));
    fh->io.atomic = flag;
    return MPI_SUCCESS;
}

int mpi_file_get_atomicity(File *fh, int *flag)
{
    *flag = fh->io.atomic;
    return MPI_SUCCESS;
}

int mpi_file_get_amode(File *fh, int *amode)
{
    *amode = fh->mode;
    return MPI_SUCCESS;
}

int mpi_file_get_group(File *fh, Group **group)
{
    *group = group_export(group_retain(fh->comm->group));
    return MPI_SUCCESS;
}
