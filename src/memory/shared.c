/* All regions of a process are ranges of one sparse memfd, so they cost one descriptor. Ranges are
 * never reused, so a stale name cannot reach newer data. Others open the file through /proc, which
 * the kernel allows to the same user only.
 */
#include "memory/shared.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/compiler.h"

static int file = -1;
static uint64_t file_length;

static void *map(int descriptor, const SharedName *name)
{
    void *memory = mmap(NULL, name->length, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor,
                        (off_t)name->offset);
    return memory == MAP_FAILED ? NULL : memory;
}

void *shared_create(uint64_t length, SharedName *name)
{
    if (length > INT64_MAX / 2) {
        errno = ENOMEM;
        return NULL;
    }
    if (file < 0 && (file = memfd_create("dunlin", MFD_CLOEXEC)) < 0)
        return NULL;
    uint64_t page = (uint64_t)getpagesize();
    *name = (SharedName){getpid(), file, file_length, ROUND_UP(length ? length : 1, page)};
    if (ftruncate(file, (off_t)(file_length + name->length)))
        return NULL;
    void *memory = map(file, name);
    if (memory)
        file_length += name->length;
    return memory;
}

void shared_destroy(void *memory, const SharedName *name)
{
    munmap(memory, name->length);
    fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)name->offset,
              (off_t)name->length);
}

void *shared_attach(const SharedName *name)
{
    if (name->process == getpid())
        return map(name->file, name);
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", name->process, name->file);
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    void *memory = map(descriptor, name);
    close(descriptor);
    return memory;
}

void shared_detach(void *memory, const SharedName *name)
{
    munmap(memory, name->length);
}
