/* The regions of a process are ranges of one sparse memfd, so they cost one descriptor. Ranges are
 * never reused, so a stale name cannot reach newer data. Others open the file through /proc, which
 * the kernel allows to the same user only.
 *
 * A memfd obeys `ulimit -f`, and one that is full is followed by another. The top bits of an offset
 * count the files, so offsets still tell regions apart.
 */
#include "memory/shared.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "base/fatal.h"

#define POSITION_MASK ((UINT64_C(1) << 48) - 1)

static int file = -1;
static pid_t files_owner; /* a child of fork must neither extend the file nor free its ranges */
static uint64_t next_offset;
static uint64_t *regions_alive; /* by descriptor */
static int descriptor_limit;

static struct Lasting {
    uintptr_t start, end;
} *lasting;
static size_t lasting_count;

static off_t position_of(uint64_t offset)
{
    return (off_t)(offset & POSITION_MASK);
}

static void close_if_finished(int descriptor)
{
    if (descriptor >= 0 && descriptor != file && !regions_alive[descriptor])
        close(descriptor);
}

static bool start_file(void)
{
    descriptors_shield_streams();
    int full = file, fresh = memfd_create("dunlin", MFD_CLOEXEC);
    if (fresh < 0)
        return false;
    if (fresh >= descriptor_limit) {
        descriptor_limit = fresh + 1;
        regions_alive = reallocate(regions_alive, (size_t)descriptor_limit, sizeof *regions_alive);
    }
    regions_alive[file = fresh] = 0;
    files_owner = getpid();
    next_offset = (next_offset | POSITION_MASK) + 1;
    close_if_finished(full);
    return true;
}

static void *map(int descriptor, const SharedName *name)
{
    void *memory = mmap(NULL, name->length, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor,
                        position_of(name->offset));
    return memory == MAP_FAILED ? NULL : memory;
}

static uint64_t file_limit(void)
{
    struct rlimit file_size;
    getrlimit(RLIMIT_FSIZE, &file_size);
    uint64_t page = (uint64_t)getpagesize();
    return smaller(file_size.rlim_cur, POSITION_MASK) / page * page;
}

void *shared_create(uint64_t length, SharedName *name)
{
    uint64_t limit = file_limit();
    length = larger(length, 1);
    if (length > limit) {
        errno = EFBIG;
        return NULL;
    }
    length = ROUND_UP(length, (uint64_t)getpagesize());
    if ((files_owner != getpid() || (uint64_t)position_of(next_offset) > limit - length) &&
        !start_file())
        return NULL;
    *name = (SharedName){getpid(), file, next_offset, length};
    void *memory = ftruncate(file, position_of(next_offset + length)) ? NULL : map(file, name);
    if (memory) {
        next_offset += length;
        regions_alive[file]++;
    }
    return memory;
}

void shared_destroy(void *memory, const SharedName *name)
{
    munmap(memory, name->length);
    if (name->process == getpid())
        fallocate(name->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, position_of(name->offset),
                  (off_t)name->length);
    regions_alive[name->file]--;
    close_if_finished(name->file);
}

void *shared_create_for_good(uint64_t length, SharedName *name)
{
    void *memory = shared_create(length, name);
    if (memory) {
        lasting = reallocate(lasting, lasting_count + 1, sizeof *lasting);
        lasting[lasting_count++] = (struct Lasting){(uintptr_t)memory, (uintptr_t)memory + length};
    }
    return memory;
}

bool shared_is_for_good(const void *bytes, uint64_t length)
{
    for (size_t i = 0; i < lasting_count; i++)
        if (lasting[i].start <= (uintptr_t)bytes && (uintptr_t)bytes + length <= lasting[i].end)
            return true;
    return false;
}

void *shared_create_apart(const char *label, uint64_t length, SharedName *name)
{
    if (length > file_limit()) {
        errno = EFBIG;
        return NULL;
    }
    descriptors_shield_streams();
    int own_file = memfd_create(label, MFD_CLOEXEC);
    if (own_file < 0)
        return NULL;
    *name = (SharedName){getpid(), own_file, 0, length};
    void *memory = ftruncate(own_file, (off_t)length) ? NULL : map(own_file, name);
    if (!memory)
        close(own_file);
    return memory;
}

void shared_withdraw(const SharedName *name)
{
    close(name->file);
}

/* The descriptor in a withdrawn name may by now be another file's, and reading past its end kills.
 */
static void *map_existing(int descriptor, const SharedName *name)
{
    struct stat status;
    if (!fstat(descriptor, &status) && status.st_size >= position_of(name->offset + name->length))
        return map(descriptor, name);
    errno = ESRCH;
    return NULL;
}

void *shared_attach(const SharedName *name)
{
    if (name->process == getpid())
        return map_existing(name->file, name);
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", name->process, name->file);
    descriptors_shield_streams();
    int descriptor = open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (descriptor < 0)
        return NULL;
    void *memory = map_existing(descriptor, name);
    close(descriptor);
    return memory;
}

void shared_detach(void *memory, const SharedName *name)
{
    munmap(memory, name->length);
}
