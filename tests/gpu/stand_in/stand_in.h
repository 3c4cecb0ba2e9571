/* A stand-in for the CUDA driver, as awkward as the real one may be and stricter.
 *
 * Its device memory faults when the host touches it. Freed addresses are reused at once, while
 * whoever has imported the old memory goes on seeing that. Copies and kernels run late, on a thread
 * of its own, and a kernel that strays from its context's memory ends the process.
 *
 *   STAND_IN_DEVICES=N         so many devices, and not one
 *   STAND_IN_NO_PEER_ACCESS=1  no device can map another's memory
 *   STAND_IN_PEER_MEMORY=1     the kernel can pin device memory, so the host can touch it too;
 *                              with the value dma-buf, the driver also gives such files
 */
#pragma once

#include <pthread.h>
#include <stdlib.h>

#include "support/cuda_extras.h"

#define DECLARE(ours, theirs, ...)                                                                 \
    __attribute__((visibility("default"))) CUresult theirs(__VA_ARGS__);
CUDA_FUNCTIONS(DECLARE)
CUDA_EXTRA_FUNCTIONS(DECLARE)

enum { DEVICES_MAX = 4 };

struct CUctx_st {
    unsigned long long id;
    int device;
    CudaStream legacy;
    unsigned flags;
};

typedef enum { BLOCK_DEVICE, BLOCK_MANAGED, BLOCK_POOL, BLOCK_IMPORTED, BLOCK_PINNED } BlockKind;

typedef struct Block {
    struct Block *next; /* by address */
    BlockKind kind;
    CudaAddress address;
    size_t size;
    char *contents;
    int file, users;
    unsigned long long id;
    CudaContext context;
    bool is_synchronous;
    CUipcMemHandle source; /* of one that is imported */
} Block;

/* One lock guards everything, and each entry point holds it. */
extern pthread_mutex_t stand_in_lock;

static inline void unlock_stand_in(const int *unused)
{
    (void)unused;
    pthread_mutex_unlock(&stand_in_lock);
}

#define LOCKED()                                                                                   \
    __attribute__((cleanup(unlock_stand_in), unused)) int held_ = pthread_mutex_lock(&stand_in_lock)

#define NEED_CONTEXT()                                                                             \
    if (!current_context())                                                                        \
    return CUDA_INVALID_CONTEXT

extern bool is_initialised;
CudaContext current_context(void);

Block *block_at(CudaAddress address);
void blocks_free_all(CudaContext context);

/* Where the bytes really are. A range that is partly in a block, or in a freed one, is fatal. */
char *contents_at(CudaAddress address, size_t length);

CudaStream stream_create(CudaContext context);
void streams_finish(CudaContext context);
void streams_destroy(CudaContext context);
void streams_start_running(void);

typedef struct {
    unsigned blocks, threads;
} Grid;

void kernel_run(CudaFunction function, CudaContext context, Grid grid, const uint64_t *arguments);
int kernel_argument_count(CudaFunction function);
