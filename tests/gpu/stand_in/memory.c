/* An allocation is a range of addresses with no access, and a memfd that holds its contents. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "stand_in.h"
#include "support/check.h"

enum { GRANULE = 64 << 10 };

static const size_t ARENA = (size_t)16 << 30;

typedef union {
    CUipcMemHandle opaque;
    struct {
        int process, file, device;
        CudaAddress address;
        size_t size;
        unsigned long long id;
    };
} Handle;

static Block *blocks;
static CudaAddress arena;
static unsigned long long blocks_made;

static void *pointer(CudaAddress address)
{
    return (void *)(uintptr_t)address;
}

Block *block_at(CudaAddress address)
{
    for (Block *block = blocks; block; block = block->next)
        if (address - block->address < block->size)
            return block;
    return NULL;
}

char *contents_at(CudaAddress address, size_t length)
{
    const Block *block = block_at(address);
    if (!block) {
        CHECK(!arena || address - arena >= ARENA);
        return pointer(address);
    }
    CHECK(address + length <= block->address + block->size);
    return block->contents + (address - block->address);
}

static Block *add_block(BlockKind kind, CudaAddress address, size_t size, char *contents, int file)
{
    Block **link = &blocks, *block = malloc(sizeof *block);
    CHECK(block);
    while (*link && (*link)->address < address)
        link = &(*link)->next;
    *block = (Block){
        *link, kind, address, size, contents, file, 1, ++blocks_made, .context = current_context()};
    return *link = block;
}

static CudaAddress lowest_free_address(size_t size)
{
    if (!arena)
        arena = cuda_address(
            mmap(NULL, ARENA, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    CudaAddress address = arena;
    for (const Block *block = blocks; block; block = block->next)
        if (block->kind != BLOCK_PINNED && block->address < address + size)
            address =
                (block->address + block->size + GRANULE - 1 - arena) / GRANULE * GRANULE + arena;
    CHECK(address + size <= arena + ARENA);
    return address;
}

static Block *add_device_block(BlockKind kind, size_t size, int file)
{
    CudaAddress address = lowest_free_address(size);
    bool in_place = getenv("STAND_IN_PEER_MEMORY");
    char *contents = mmap(in_place ? pointer(address) : NULL, size, PROT_READ | PROT_WRITE,
                          MAP_SHARED | (in_place ? MAP_FIXED : 0), file, 0);
    CHECK(contents != MAP_FAILED);
    return add_block(kind, address, size, contents, file);
}

static CUresult allocate(CudaAddress *address, size_t size, BlockKind kind)
{
    LOCKED();
    NEED_CONTEXT();
    if (!size || size > ARENA / 4)
        return size ? CUDA_OUT_OF_MEMORY : CUDA_INVALID_VALUE;
    char name[32];
    snprintf(name, sizeof name, "stand-in:%d", getpid());
    int file = memfd_create(name, MFD_CLOEXEC);
    CHECK(file >= 0 && !ftruncate(file, (off_t)size));
    *address = add_device_block(kind, size, file)->address;
    return 0;
}

static void remove_block(Block *block)
{
    Block **link = &blocks;
    while (*link != block)
        link = &(*link)->next;
    *link = block->next;
    if (block->kind != BLOCK_PINNED) {
        close(block->file);
        if (block->contents != pointer(block->address))
            munmap(block->contents, block->size);
        else
            CHECK(mmap(block->contents, block->size, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED);
    }
    free(block);
}

void blocks_free_all(CudaContext context)
{
    for (Block *block = blocks, *next; block; block = next) {
        next = block->next;
        if (block->context == context)
            remove_block(block);
    }
}

/* Unlike the real driver, it does not wait for work that still uses the block. */
static CUresult release(CudaAddress address, BlockKind first, BlockKind last)
{
    LOCKED();
    NEED_CONTEXT();
    Block *block = block_at(address);
    if (!block || block->address != address || block->kind < first || block->kind > last)
        return CUDA_INVALID_VALUE;
    cuStreamSynchronize(NULL);
    if (!--block->users)
        remove_block(block);
    return 0;
}

CUresult cuMemAlloc_v2(CudaAddress *address, size_t size)
{
    return allocate(address, size, BLOCK_DEVICE);
}

CUresult cuMemAllocManaged(CudaAddress *address, size_t size, unsigned flags)
{
    return flags == CUDA_ATTACH_GLOBAL ? allocate(address, size, BLOCK_MANAGED)
                                       : CUDA_INVALID_VALUE;
}

CUresult cuMemAllocAsync(CudaAddress *address, size_t size, CudaStream stream)
{
    return stream ? CUDA_NOT_SUPPORTED : allocate(address, size, BLOCK_POOL);
}

CUresult cuMemFree_v2(CudaAddress address)
{
    return release(address, BLOCK_DEVICE, BLOCK_POOL);
}

CUresult cuMemHostRegister_v2(void *memory, size_t size, unsigned flags)
{
    LOCKED();
    NEED_CONTEXT();
    CudaAddress address = cuda_address(memory);
    if (flags != CUDA_PORTABLE)
        return CUDA_NOT_SUPPORTED;
    if (block_at(address) || block_at(address + size - 1))
        return CUDA_ALREADY_PINNED;
    add_block(BLOCK_PINNED, address, size, memory, -1);
    return 0;
}

CUresult cuMemHostUnregister(void *memory)
{
    return release(cuda_address(memory), BLOCK_PINNED, BLOCK_PINNED);
}

CUresult cuMemHostAlloc(void **memory, size_t size, unsigned flags)
{
    return (*memory = malloc(size)) ? cuMemHostRegister_v2(*memory, size, flags)
                                    : CUDA_OUT_OF_MEMORY;
}

CUresult cuMemFreeHost(void *memory)
{
    CUresult result = cuMemHostUnregister(memory);
    free(memory);
    return result;
}

static void answer(const Block *block, CUpointer_attribute question, void *place)
{
    switch (question) {
    case CUDA_CONTEXT:
        *(CudaContext *)place = block->kind == BLOCK_POOL ? NULL : block->context;
        break;
    case CUDA_MEMORY_TYPE:
        *(unsigned *)place = block->kind == BLOCK_PINNED ? CUDA_HOST_MEMORY : CUDA_DEVICE_MEMORY;
        break;
    case CUDA_SYNCHRONOUS_COPIES:
        *(unsigned *)place = block->is_synchronous;
        break;
    case CUDA_IS_MANAGED:
        *(unsigned *)place = block->kind == BLOCK_MANAGED;
        break;
    case CUDA_HAS_IPC_HANDLE:
        *(unsigned *)place = block->kind == BLOCK_DEVICE;
        break;
    case CUDA_DEVICE_ORDINAL:
        *(int *)place = block->context->device;
        break;
    default:
        CHECK(question == CUDA_BUFFER_ID || question == CUDA_RANGE_START ||
              question == CUDA_RANGE_SIZE);
        memcpy(place,
               question == CUDA_BUFFER_ID     ? &block->id
               : question == CUDA_RANGE_START ? &block->address
                                              : (const void *)&block->size,
               sizeof block->id);
    }
}

// NOLINTNEXTLINE(readability-non-const-parameter): the driver's signature
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *questions, void **places,
                                CudaAddress address)
{
    LOCKED();
    const Block *block = block_at(address);
    for (unsigned i = 0; block && i < count; i++)
        answer(block, questions[i], places[i]);
    return is_initialised ? 0 : CUDA_NOT_INITIALISED;
}

CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute,
                               CudaAddress address)
{
    LOCKED();
    Block *block = block_at(address);
    if (!block || attribute != CUDA_SYNCHRONOUS_COPIES)
        return CUDA_INVALID_VALUE;
    if (block->kind == BLOCK_POOL)
        return CUDA_NOT_SUPPORTED;
    block->is_synchronous = *(const unsigned *)value;
    return cuStreamSynchronize(NULL);
}

/* The handle is of the whole allocation, wherever in it the address is. */
CUresult cuIpcGetMemHandle(CUipcMemHandle *opaque, CudaAddress address)
{
    LOCKED();
    NEED_CONTEXT();
    const Block *block = block_at(address);
    if (!block || block->kind != BLOCK_DEVICE)
        return CUDA_INVALID_VALUE;
    Handle handle = {{{}}};
    handle.process = getpid();
    handle.file = block->file;
    handle.device = block->context->device;
    handle.address = block->address;
    handle.size = block->size;
    handle.id = block->id;
    *opaque = handle.opaque;
    return 0;
}

static Block *import_overlapping(Handle wanted)
{
    for (Block *block = blocks; block; block = block->next) {
        Handle held = {block->source};
        if (held.process == wanted.process && block->context == current_context() &&
            held.address < wanted.address + wanted.size &&
            wanted.address < held.address + held.size)
            return block;
    }
    return NULL;
}

CUresult cuIpcOpenMemHandle_v2(CudaAddress *address, CUipcMemHandle opaque, unsigned flags)
{
    LOCKED();
    NEED_CONTEXT();
    Handle handle = {opaque};
    if (handle.process == getpid() || flags != CUDA_ENABLE_PEER_ACCESS)
        return CUDA_INVALID_CONTEXT;
    if (handle.device != current_context()->device && getenv("STAND_IN_NO_PEER_ACCESS"))
        return CUDA_NO_PEER_ACCESS;
    Block *block = import_overlapping(handle);
    if (block && (Handle){block->source}.id != handle.id)
        return CUDA_ALREADY_MAPPED;
    if (block) {
        block->users++;
    } else {
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/fd/%d", handle.process, handle.file);
        int file = open(path, O_RDWR | O_CLOEXEC);
        CHECK(file >= 0);
        block = add_device_block(BLOCK_IMPORTED, handle.size, file);
        block->source = opaque;
    }
    *address = block->address;
    return 0;
}

CUresult cuIpcCloseMemHandle(CudaAddress address)
{
    return release(address, BLOCK_IMPORTED, BLOCK_IMPORTED);
}

CUresult cuMemGetHandleForAddressRange(void *handle, CudaAddress address, size_t size,
                                       CUmemRangeHandleType type, unsigned long long flags)
{
    size_t page = (size_t)getpagesize();
    CHECK(type == CUDA_DMA_BUF && !flags && !(address % page) && !(size % page));
    const char *manner = getenv("STAND_IN_PEER_MEMORY");
    if (!manner || strcmp(manner, "dma-buf") != 0)
        return CUDA_NOT_SUPPORTED;
    int file = *(int *)handle = memfd_create("dma-buf", MFD_CLOEXEC);
    CHECK(file >= 0 && !ftruncate(file, (off_t)size));
    return 0;
}
