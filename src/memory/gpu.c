/* Contexts are told apart by their ids, since a handle survives a reset and may be reused. */
#include "memory/gpu.h"

#include <stdlib.h>

#include "base/fatal.h"
#include "base/hash.h"

enum { THREADS_IN_BLOCK = 256, BLOCKS_MAX = 4096, FIRST_IN_LINE = -100 };
enum { SMALLEST_BLOCK = 4 << 10, KEPT_BYTES_MAX = 512 << 20, EXPORTS_KEPT = 256, PAGE = 64 << 10 };

struct GpuMark {
    Gpu *gpu;
    CudaEvent event;
    GpuMark *next;
};

typedef struct Loaded {
    GpuProgram program;
    CudaFunction function;
    struct Loaded *next;
} Loaded;

typedef struct Kept {
    void *memory;
    uint64_t size;
    struct Kept *next;
} Kept;

struct Gpu {
    Gpu *next;
    CudaContext context;
    unsigned long long id;
    uint64_t identity;
    int primary_of; /* the device's ordinal, or -1 */
    void *witness;  /* an allocation that goes when the context does */
    uint64_t witness_id;
    bool is_settled;
    CudaStream streams[LANE_COUNT];
    char *bounces[LANE_COUNT], *porch;
    GpuMark *spare_marks;
    Loaded *programs;
    Kept *kept;
    uint64_t kept_bytes;
};

GpuCounts gpu_counts;
static Gpu *gpus;

/* Unless it is relaxed, a call of ours would spoil a graph that another thread is capturing. */
static CUstreamCaptureMode capture_mode = (CUstreamCaptureMode)CUDA_RELAXED;

static void enter(const Gpu *gpu)
{
    cuda.swap_capture_mode(&capture_mode);
    cuda_check(cuda.push(gpu->context), "switch to the context of a buffer");
}

static CUresult leave(CUresult result)
{
    cuda.pop(&(CudaContext){NULL});
    cuda.swap_capture_mode(&capture_mode);
    return result;
}

#define IN_CONTEXT(gpu, call) (enter(gpu), leave(call))

static uint64_t id_of(const void *address)
{
    unsigned long long id = 0;
    cuda.get_attributes(1, (CUpointer_attribute[]){CUDA_BUFFER_ID}, (void *[]){&id},
                        cuda_address(address));
    return id;
}

static void *allocate_or_fail(Gpu *gpu, uint64_t length)
{
    CudaAddress address;
    cuda_check(IN_CONTEXT(gpu, cuda.allocate(&address, length)), "allocate memory for Dunlin");
    return (void *)(uintptr_t)address;
}

COLD static Gpu *add_gpu(CudaContext context, unsigned long long id)
{
    Gpu *gpu = allocate(sizeof *gpu);
    *gpu = (Gpu){.next = gpus, .context = context, .id = id, .primary_of = -1};
    char bus[32];
    int device;
    enter(gpu);
    cuda_check(cuda.context_device(&device) ?: cuda.device_bus(bus, sizeof bus, device),
               "identify a device");
    for (int lane = 0; lane < LANE_COUNT; lane++)
        cuda_check(cuda.create_stream(&gpu->streams[lane], CUDA_NON_BLOCKING, FIRST_IN_LINE),
                   "create a stream");
    leave(0);
    gpu->identity = hash_text(0, bus) | 1;
    gpu->witness = allocate_or_fail(gpu, 1);
    gpu->witness_id = id_of(gpu->witness);
    return gpus = gpu;
}

static Gpu *gpu_of_context(CudaContext context)
{
    unsigned long long id;
    cuda_check(cuda.context_id(context, &id), "identify a context");
    for (Gpu *gpu = gpus; gpu; gpu = gpu->next)
        if (gpu->id == id)
            return gpu;
    return add_gpu(context, id);
}

/* For memory that belongs to a device and to no context: that of pools, and mapped ranges. */
static Gpu *primary_gpu(int ordinal)
{
    for (Gpu *gpu = gpus; gpu; gpu = gpu->next)
        if (gpu->primary_of == ordinal && gpu_is_alive(gpu))
            return gpu;
    CudaContext context = NULL;
    int device;
    cuda_check(cuda.device_at(&device, ordinal) ?: cuda.retain_primary(&context, device),
               "open a device");
    Gpu *gpu = gpu_of_context(context);
    gpu->primary_of = ordinal;
    return gpu;
}

bool gpu_is_alive(const Gpu *gpu)
{
    return id_of(gpu->witness) == gpu->witness_id;
}

uint64_t gpu_identity(const Gpu *gpu)
{
    return gpu->identity;
}

Allocation gpu_allocation(const void *address)
{
    static CUpointer_attribute questions[] = {
        CUDA_MEMORY_TYPE, CUDA_IS_MANAGED,  CUDA_HAS_IPC_HANDLE, CUDA_DEVICE_ORDINAL,
        CUDA_CONTEXT,     CUDA_RANGE_START, CUDA_RANGE_SIZE,     CUDA_BUFFER_ID};
    unsigned type = 0, is_managed = 0, has_ipc_handle = 0;
    int ordinal = 0;
    CudaContext context = NULL;
    Allocation found = {};
    void *answers[] = {&type,    &is_managed,  &has_ipc_handle, &ordinal,
                       &context, &found.start, &found.size,     &found.id};
    if (!cuda_is_loaded() ||
        cuda.get_attributes(COUNT_OF(questions), questions, answers, cuda_address(address)) ||
        (!type && !is_managed))
        return (Allocation){};
    if (UNLIKELY(cuda.missing))
        fatal("GPU buffers need the driver of CUDA 12.1 or later; this one has no %s",
              cuda.missing);
    found.kind = is_managed                 ? MEMORY_MANAGED
                 : type == CUDA_HOST_MEMORY ? MEMORY_PINNED
                                            : MEMORY_DEVICE;
    found.has_ipc_handle = has_ipc_handle && found.kind == MEMORY_DEVICE;
    found.gpu = context ? gpu_of_context(context) : primary_gpu(ordinal < 0 ? 0 : ordinal);
    return found;
}

/* cudaMemcpy and cudaMemset may return before they finish. This ends that for the allocation, and
 * waits for those under way. Memory that belongs to no context takes no such setting, so there it
 * is the context's. */
NOINLINE static void settle(const void *address)
{
    Gpu *gpu = gpu_allocation(address).gpu;
    unsigned flags;
    if (gpu->is_settled ||
        !IN_CONTEXT(gpu, cuda.set_attribute(&(unsigned){1}, CUDA_SYNCHRONOUS_COPIES,
                                            cuda_address(address))))
        return;
    gpu->is_settled = true;
    enter(gpu);
    if (!cuda.get_flags(&flags))
        cuda.set_flags((flags & ~CUDA_MAPS_HOST) | CUDA_ALL_COPIES_SYNCHRONOUS);
    cuda_check(leave(cuda.synchronize(NULL)), "finish the program's own work");
}

bool gpu_holds(const void *address)
{
    static CUpointer_attribute questions[] = {CUDA_MEMORY_TYPE, CUDA_IS_MANAGED,
                                              CUDA_SYNCHRONOUS_COPIES};
    unsigned type = 0, is_managed = 0, is_settled = 0;
    if (!cuda_is_loaded() ||
        cuda.get_attributes(COUNT_OF(questions), questions,
                            (void *[]){&type, &is_managed, &is_settled}, cuda_address(address)) ||
        (type != CUDA_DEVICE_MEMORY && !is_managed))
        return false;
    if (UNLIKELY(!is_settled))
        settle(address);
    return true;
}

/* Lanes. */

static CudaStream stream_of(GpuQueue queue)
{
    return queue.gpu->streams[queue.lane];
}

/* The driver refuses a copy that leaves the allocation in which it starts. */
static uint64_t length_within(CudaAddress address, uint64_t length)
{
    CudaAddress start = 0;
    size_t size = 0;
    cuda.get_attributes(2, (CUpointer_attribute[]){CUDA_RANGE_START, CUDA_RANGE_SIZE},
                        (void *[]){&start, &size}, address);
    return address - start < size ? smaller(length, start + size - address) : length;
}

void gpu_copy(GpuQueue queue, void *to, const void *from, uint64_t length)
{
    for (uint64_t done = 0, bytes; done < length; done += bytes) {
        CudaAddress target = cuda_address(to) + done, source = cuda_address(from) + done;
        bytes = length_within(target, length_within(source, length - done));
        cuda_check(IN_CONTEXT(queue.gpu, cuda.copy(target, source, bytes, stream_of(queue))),
                   "copy a buffer");
    }
}

static CudaFunction function_of(Gpu *gpu, GpuProgram program)
{
    for (const Loaded *each = gpu->programs; each; each = each->next)
        if (each->program.write == program.write && each->program.variant == program.variant)
            return each->function;
    Loaded *loaded = allocate(sizeof *loaded);
    *loaded = (Loaded){program, NULL, gpu->programs};
    char *text = program.write(program.variant);
    CudaModule module;
    cuda_check(IN_CONTEXT(gpu, cuda.load_module(&module, text)
                                   ?: cuda.get_function(&loaded->function, module, "kernel")),
               "compile a kernel");
    free(text);
    gpu->programs = loaded;
    return loaded->function;
}

void gpu_launch(GpuQueue queue, GpuProgram program, uint64_t items,
                const uint64_t arguments[GPU_ARGUMENTS_MAX])
{
    CudaFunction function = function_of(queue.gpu, program);
    void *places[GPU_ARGUMENTS_MAX];
    for (int i = 0; i < GPU_ARGUMENTS_MAX; i++)
        places[i] = (void *)&arguments[i];
    unsigned blocks = (unsigned)smaller(items / THREADS_IN_BLOCK + 1, BLOCKS_MAX);
    cuda_check(IN_CONTEXT(queue.gpu, cuda.launch(function, blocks, 1, 1, THREADS_IN_BLOCK, 1, 1, 0,
                                                 stream_of(queue), places, NULL)),
               "launch a kernel");
    gpu_counts.kernels++;
}

void gpu_finish(GpuQueue queue)
{
    cuda_check(IN_CONTEXT(queue.gpu, cuda.synchronize(stream_of(queue))), "finish a copy");
}

GpuMark *gpu_mark(GpuQueue queue)
{
    Gpu *gpu = queue.gpu;
    GpuMark *mark = gpu->spare_marks;
    if (mark) {
        gpu->spare_marks = mark->next;
    } else {
        mark = allocate(sizeof *mark);
        mark->gpu = gpu;
        cuda_check(IN_CONTEXT(gpu, cuda.create_event(&mark->event, CUDA_UNTIMED)),
                   "create an event");
    }
    cuda_check(IN_CONTEXT(gpu, cuda.record(mark->event, stream_of(queue))), "record an event");
    return mark;
}

bool gpu_has_passed(GpuMark *mark)
{
    CUresult result = IN_CONTEXT(mark->gpu, cuda.query(mark->event));
    if (result == CUDA_NOT_READY)
        return false;
    cuda_check(result, "finish a copy");
    mark->next = mark->gpu->spare_marks;
    mark->gpu->spare_marks = mark;
    return true;
}

/* Memory. */

char *gpu_bounce(GpuQueue queue)
{
    char **bounce = &queue.gpu->bounces[queue.lane];
    return *bounce ?: (*bounce = allocate_or_fail(queue.gpu, GPU_BOUNCE));
}

char *gpu_porch(Gpu *gpu)
{
    if (UNLIKELY(!gpu->porch)) {
        /* Whole pages, since no page can be pinned twice. */
        char *memory = allocate(GPU_PORCH + PAGE);
        gpu->porch = memory + (ROUND_UP((uintptr_t)memory, PAGE) - (uintptr_t)memory);
        gpu_pin(gpu, gpu->porch, GPU_PORCH);
    }
    return gpu->porch;
}

static uint64_t block_size(uint64_t length)
{
    return UINT64_C(2) << (63 - __builtin_clzll(larger(length, SMALLEST_BLOCK) - 1));
}

static void *take_kept(Gpu *gpu, Kept **link)
{
    Kept *kept = *link;
    void *memory = kept->memory;
    gpu->kept_bytes -= kept->size;
    *link = kept->next;
    free(kept);
    return memory;
}

void *gpu_take(Gpu *gpu, uint64_t length)
{
    uint64_t size = block_size(length);
    for (Kept **link = &gpu->kept; *link; link = &(*link)->next)
        if ((*link)->size == size)
            return take_kept(gpu, link);
    CudaAddress address;
    return IN_CONTEXT(gpu, cuda.allocate(&address, size)) ? NULL : (void *)(uintptr_t)address;
}

void gpu_give_back(Gpu *gpu, void *memory, uint64_t length)
{
    uint64_t size = block_size(length);
    if (gpu->kept_bytes + size <= KEPT_BYTES_MAX) {
        Kept *kept = allocate(sizeof *kept);
        *kept = (Kept){memory, size, gpu->kept};
        gpu->kept = kept;
        gpu->kept_bytes += size;
    } else if (gpu_is_alive(gpu)) {
        IN_CONTEXT(gpu, cuda.free(cuda_address(memory)));
    }
}

void gpu_pin(Gpu *gpu, void *memory, uint64_t length)
{
    IN_CONTEXT(gpu, cuda.pin(memory, length, CUDA_PORTABLE));
}

void gpu_unpin(Gpu *gpu, void *memory)
{
    if (gpu_is_alive(gpu))
        IN_CONTEXT(gpu, cuda.unpin(memory));
}

bool gpu_export(const Allocation *allocation, CUipcMemHandle *handle)
{
    static struct {
        uint64_t id;
        CUipcMemHandle handle;
    } latest[EXPORTS_KEPT];
    uint64_t index = allocation->id % EXPORTS_KEPT;
    if (!allocation->has_ipc_handle)
        return false;
    if (latest[index].id == allocation->id) {
        *handle = latest[index].handle;
        return true;
    }
    if (IN_CONTEXT(allocation->gpu, cuda.get_handle(handle, cuda_address(allocation->start))))
        return false;
    latest[index].id = allocation->id;
    latest[index].handle = *handle;
    return true;
}

char *gpu_import(Gpu *gpu, const CUipcMemHandle *handle)
{
    CudaAddress address;
    return IN_CONTEXT(gpu, cuda.open_handle(&address, *handle, CUDA_ENABLE_PEER_ACCESS))
               ? NULL
               : (char *)(uintptr_t)address;
}

void gpu_unimport(Gpu *gpu, char *memory)
{
    if (gpu_is_alive(gpu))
        IN_CONTEXT(gpu, cuda.close_handle(cuda_address(memory)));
}

int gpu_dma_buf(Gpu *gpu, const void *pages, uint64_t length)
{
    int file;
    return IN_CONTEXT(gpu, cuda.get_descriptor(&file, cuda_address(pages), length, CUDA_DMA_BUF, 0))
               ? -1
               : file;
}
