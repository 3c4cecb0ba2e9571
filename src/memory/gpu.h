/* CUDA memory: what an address is, and copies and kernels in the context that owns it.
 *
 * Calls need the library's lock. They may come from any thread, and leave its current context as it
 * was. A failure of the driver ends the job, unless a call says otherwise.
 */
#pragma once

#include "memory/cuda_driver.h"

/* What Dunlin keeps for one context. It lasts as long as the process. */
typedef struct Gpu Gpu;

typedef enum { MEMORY_PAGEABLE, MEMORY_PINNED, MEMORY_MANAGED, MEMORY_DEVICE } MemoryKind;

typedef struct {
    MemoryKind kind;
    Gpu *gpu; /* NULL for pageable memory */
    bool has_ipc_handle;
    uint64_t id; /* never reused in this process, as addresses are */
    char *start;
    uint64_t size;
} Allocation;

/* Whether the host must not, or had better not, touch this memory: device or managed. If so, what
 * the program has copied there by a call that looks synchronous has arrived. */
bool gpu_holds(const void *address);

Allocation gpu_allocation(const void *address);

static inline bool allocation_holds(Allocation allocation, const void *start, uint64_t length)
{
    return (uintptr_t)start + length <= (uintptr_t)allocation.start + allocation.size;
}

/* The same in all processes of a host for one device, and never 0. */
uint64_t gpu_identity(const Gpu *gpu);

/* False once the program has destroyed or reset the context, and with it all that was made in it.
 */
bool gpu_is_alive(const Gpu *gpu);

/* Work in one lane runs in order. Lanes wait neither for each other nor for the program's streams.
 */
typedef enum { LANE_PROMPT, LANE_OUT, LANE_IN, LANE_COUNT } GpuLane;

typedef struct {
    Gpu *gpu;
    GpuLane lane;
} GpuQueue;

/* Either side may be any kind of memory, and may run on into a neighbouring allocation. */
void gpu_copy(GpuQueue queue, void *to, const void *from, uint64_t length);

/* PTX with one entry, `kernel`, whose parameters all have 64 bits and whose threads loop over the
 * work. `write` gives the text, which the caller frees, once for each context and `variant`. */
typedef struct {
    char *(*write)(unsigned variant);
    unsigned variant;
} GpuProgram;

#define PTX_HEADER ".version 6.0\n.target sm_50\n.address_size 64\n"

/* Gives each thread its number in %at and their count in %step. */
#define PTX_FIND_THREAD                                                                            \
    ".reg .b32 %thread, %block, %threads, %blocks;\n"                                              \
    ".reg .b64 %at, %step;\n"                                                                      \
    "mov.u32 %thread, %tid.x; mov.u32 %threads, %ntid.x;\n"                                        \
    "mov.u32 %block, %ctaid.x; mov.u32 %blocks, %nctaid.x;\n"                                      \
    "cvt.u64.u32 %at, %thread; mad.wide.u32 %at, %block, %threads, %at;\n"                         \
    "mul.wide.u32 %step, %blocks, %threads;\n"

enum { GPU_ARGUMENTS_MAX = 8 };

void gpu_launch(GpuQueue queue, GpuProgram program, uint64_t items,
                const uint64_t arguments[GPU_ARGUMENTS_MAX]);

void gpu_finish(GpuQueue queue);

/* A point in a lane. It is spent once gpu_has_passed has said so. */
typedef struct GpuMark GpuMark;

GpuMark *gpu_mark(GpuQueue queue);
bool gpu_has_passed(GpuMark *mark);

/* Device memory of the lane's own, for work in that lane. */
enum { GPU_BOUNCE = 2 << 20 };

char *gpu_bounce(GpuQueue queue);

/* Pinned memory that is the caller's for as long as it holds the lock. */
enum { GPU_PORCH = 64 << 10 };

char *gpu_porch(Gpu *gpu);

/* Device memory that has an IPC handle, or NULL if there is none left. Blocks that are given back
 * are kept for reuse, since freeing one waits for the whole device. */
void *gpu_take(Gpu *gpu, uint64_t length);
void gpu_give_back(Gpu *gpu, void *memory, uint64_t length);

/* Copies are right whether or not these succeed, and faster if they do. */
void gpu_pin(Gpu *gpu, void *memory, uint64_t length);
void gpu_unpin(Gpu *gpu, void *memory);

/* For another process on this host. These return false and NULL where the driver refuses. */
bool gpu_export(const Allocation *allocation, CUipcMemHandle *handle);
char *gpu_import(Gpu *gpu, const CUipcMemHandle *handle);
void gpu_unimport(Gpu *gpu, char *memory);

/* A dma-buf for whole pages of device memory, which the caller closes, or -1. */
int gpu_dma_buf(Gpu *gpu, const void *pages, uint64_t length);

/* What this process has done so far; see dunlin.h. */
typedef struct {
    uint64_t by_ipc, staged, by_adapter, copied, kernels;
} GpuCounts;

extern GpuCounts gpu_counts;
