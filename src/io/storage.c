/* The system calls behind a Storage. Each is repeated if a signal interrupts it. */
#include "io/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/descriptors.h"

/* Below this, reserving blocks costs more than it saves. */
enum { WORTH_RESERVING = 1 << 20 };

#define ERROR_OF(call) (TEMP_FAILURE_RETRY(call) < 0 ? errno : 0)

static StorageKind kind_of(int descriptor)
{
    struct statfs system;
    if (fstatfs(descriptor, &system))
        return STORAGE_OTHER;
    if (system.f_type == NFS_SUPER_MAGIC)
        return STORAGE_NFS;
    return system.f_type == EXT4_SUPER_MAGIC ? STORAGE_EXT4 : STORAGE_OTHER;
}

int storage_open(Storage *storage, const char *path, int flags, unsigned permissions)
{
    descriptors_shield_streams();
    int descriptor = (int)TEMP_FAILURE_RETRY(open(path, flags | O_CLOEXEC, permissions));
    if (descriptor < 0)
        return errno;
    struct stat facts;
    int error = ERROR_OF(fstat(descriptor, &facts));
    if (error || S_ISDIR(facts.st_mode)) {
        close(descriptor);
        return error ? error : EISDIR;
    }
    *storage = (Storage){.descriptor = descriptor,
                         .kind = kind_of(descriptor),
                         .block = (uint64_t)facts.st_blksize,
                         .changed = flags & O_CREAT,
                         .guard = PTHREAD_MUTEX_INITIALIZER};
    return 0;
}

int storage_close(Storage *storage)
{
    /* A network file system may report here that it could not store what it had accepted. */
    return close(storage->descriptor) && errno != EINTR ? errno : 0;
}

static void note_change(Storage *storage)
{
    /* Pairs with the acquire in storage_sync: a flush that takes the note follows the write. */
    atomic_store_explicit(&storage->changed, true, memory_order_release);
}

Outcome storage_transfer(Storage *storage, bool write, int64_t offset, void *bytes, uint64_t length)
{
    uint64_t done = 0;
    while (done < length) {
        char *next = (char *)bytes + done;
        off_t place = offset + (off_t)done;
        ssize_t moved = write ? pwrite(storage->descriptor, next, length - done, place)
                              : pread(storage->descriptor, next, length - done, place);
        if (moved > 0) {
            done += (uint64_t)moved;
            if (write)
                note_change(storage);
        } else if (!moved || errno != EINTR) {
            if (write)
                atomic_store_explicit(&storage->write_failed, true, memory_order_relaxed);
            return (Outcome){done, moved ? errno : write ? ENOSPC : 0};
        }
    }
    return (Outcome){done, 0};
}

/* Unlike the classic kind, these locks survive the closing of another descriptor of the file. */
static int set_lock(Storage *storage, short type, int64_t offset, uint64_t length)
{
    struct flock range = {
        .l_type = type, .l_whence = SEEK_SET, .l_start = offset, .l_len = (off_t)length};
    return ERROR_OF(fcntl(storage->descriptor, F_OFD_SETLKW, &range));
}

int storage_lock(Storage *storage, bool write, int64_t offset, uint64_t length)
{
    pthread_mutex_lock(&storage->guard);
    int error = set_lock(storage, write ? F_WRLCK : F_RDLCK, offset, length);
    if (error)
        pthread_mutex_unlock(&storage->guard);
    return error;
}

int storage_unlock(Storage *storage)
{
    int error = set_lock(storage, F_UNLCK, 0, 0);
    pthread_mutex_unlock(&storage->guard);
    return error;
}

void storage_expect(Storage *storage, int64_t offset, uint64_t length)
{
    /* Otherwise ext4 books every block singly as it is written, while it holds the file's lock.
     * If this fails, so will the write, which reports it. */
    if (storage->kind != STORAGE_EXT4 || length < WORTH_RESERVING)
        return;
    /* The limit would not stop this, but may kill the process before it can trim the file. */
    struct rlimit file_size;
    getrlimit(RLIMIT_FSIZE, &file_size);
    if ((uint64_t)offset + length <= file_size.rlim_cur)
        (void)fallocate(storage->descriptor, FALLOC_FL_KEEP_SIZE, offset, (off_t)length);
}

void storage_trim(const char *path)
{
    descriptors_shield_streams();
    int descriptor = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return;
    /* The lease holds other writers back, whose bytes a stale size would cut off. One that comes
     * raises a signal here, so that is made one which is ignored by default. */
    struct stat facts;
    if (!fcntl(descriptor, F_SETSIG, SIGURG) && !fcntl(descriptor, F_SETLEASE, F_WRLCK) &&
        !fstat(descriptor, &facts))
        (void)!ftruncate(descriptor, facts.st_size);
    close(descriptor);
}

int storage_size(Storage *storage, int64_t *size)
{
    /* NFS would answer fstat from a cache that other hosts' writes do not reach. */
    struct statx fresh;
    if (storage->kind == STORAGE_NFS &&
        !statx(storage->descriptor, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_SIZE, &fresh)) {
        *size = (int64_t)fresh.stx_size;
        return 0;
    }
    struct stat facts = {};
    int error = ERROR_OF(fstat(storage->descriptor, &facts));
    *size = facts.st_size;
    return error;
}

int storage_resize(Storage *storage, int64_t size)
{
    note_change(storage);
    return ERROR_OF(ftruncate(storage->descriptor, size));
}

int storage_preallocate(Storage *storage, int64_t size)
{
    note_change(storage);
    int error = size ? ERROR_OF(fallocate(storage->descriptor, 0, 0, size)) : 0;
    if (error != EOPNOTSUPP)
        return error;
    /* The C library then writes zeros, so it is let loose only beyond the present end. */
    int64_t end;
    error = storage_size(storage, &end);
    return error || end >= size ? error : posix_fallocate(storage->descriptor, end, size - end);
}

int storage_sync(Storage *storage)
{
    /* Programs flush on both sides of a barrier, and even a clean file makes the disk work. */
    if (!atomic_exchange_explicit(&storage->changed, false, memory_order_acquire))
        return 0;
    int error = ERROR_OF(fsync(storage->descriptor));
    if (!error || error == EINVAL) /* a device such as /dev/null has nothing to flush */
        return 0;
    note_change(storage);
    return error;
}
