/* One process's hold on a file: the only place that makes system calls on it.
 *
 * Nothing is assumed beyond what NFS and Lustre give: reads and writes at an offset, and byte-range
 * locks where atomicity or NFS's page cache calls for them. Errors are values of errno. These calls
 * can be slow, touch no other state of the library, and are made without its lock.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#include "base/lock.h"

/* How far a transfer got. A read that falls short with no error has met the end of the file. */
typedef struct {
    uint64_t bytes;
    int error;
} Outcome;

typedef enum { STORAGE_OTHER, STORAGE_EXT4, STORAGE_NFS } StorageKind;

typedef struct {
    int descriptor;
    StorageKind kind;
    uint64_t block; /* the size of request that the file system prefers */
    atomic_bool write_failed;
    atomic_bool changed;   /* by this process, since its last flush began */
    pthread_mutex_t guard; /* held with a range lock, which does not keep threads apart */
} Storage;

/* `flags` and `permissions` are those of open(2). */
int storage_open(Storage *storage, const char *path, int flags, unsigned permissions);
int storage_close(Storage *storage);

Outcome storage_transfer(Storage *storage, bool write, int64_t offset, void *bytes,
                         uint64_t length);

/* Waits for a range, which readers share. The range is not empty. */
int storage_lock(Storage *storage, bool write, int64_t offset, uint64_t length);
int storage_unlock(Storage *storage);

/* Says that every byte of a range is about to be written. It never changes the file's size. */
void storage_expect(Storage *storage, int64_t offset, uint64_t length);

/* Frees the blocks beyond a file's end that failed writes had expected to fill, unless some process
 * has the file open. */
void storage_trim(const char *path);

int storage_size(Storage *storage, int64_t *size);
int storage_resize(Storage *storage, int64_t size);
int storage_preallocate(Storage *storage, int64_t size);

/* Waits until this process's changes are on the disk. */
int storage_sync(Storage *storage);
