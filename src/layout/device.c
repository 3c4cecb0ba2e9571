/* Copies of buffers in GPU memory.
 *
 * The copy engines move contiguous bytes, and a kernel gathers and scatters. The kernel touches
 * only its own context's memory, so to and from any other it works through its lane's bounce.
 */
#include "layout/device.h"

#include <stdlib.h>

#include "base/fatal.h"
#include "base/lock.h"
#include "layout/chart.h"

/* Never released for the last time, so never freed. */
static union {
    Layout layout;
    char with_parts[sizeof(Layout) + 2 * sizeof(LayoutPart)];
} contiguous = {{.size = 1,
                 .extent = 1,
                 .true_ub = 1,
                 .runs = 1,
                 .ascending = true,
                 .on_device = true,
                 .references = 1,
                 .part_count = 1}};

Layout *const device_bytes = &contiguous.layout;

/* A layout's chart in one context's memory. */
struct Upload {
    Gpu *gpu;
    char *memory;
    Chart chart; /* without its words */
    struct Upload *next;
};

Buffer buffer_on_device(Buffer buffer)
{
    Layout *layout = buffer.layout;
    if (!layout) {
        device_bytes->parts[1].start = 1; /* which no initialiser can reach */
        buffer.layout = device_bytes;
    } else if (!layout->on_device) {
        if (!layout->twin)
            layout->twin = layout_clone(layout);
        layout->twin->on_device = true;
        buffer.layout = layout->twin;
    }
    return buffer;
}

NOINLINE Buffer buffer_locate_slowly(Buffer buffer)
{
    return cuda_is_loaded() && buffer.length && gpu_holds(buffer_first_byte(buffer))
               ? buffer_on_device(buffer)
               : buffer;
}

void device_forget(Layout *layout)
{
    while (layout->uploads) {
        struct Upload *upload = layout->uploads;
        layout->uploads = upload->next;
        gpu_give_back(upload->gpu, upload->memory, upload->chart.length);
        free(upload);
    }
}

static const struct Upload *upload_of(Layout *layout, Gpu *gpu)
{
    for (const struct Upload *each = layout->uploads; each; each = each->next)
        if (each->gpu == gpu)
            return each;
    struct Upload *upload = allocate(sizeof *upload);
    *upload = (struct Upload){gpu, NULL, layout_chart(layout), layout->uploads};
    upload->memory = gpu_take(gpu, upload->chart.length);
    if (!upload->memory)
        fatal("the GPU has no memory left for the description of a datatype");
    GpuQueue queue = {gpu, LANE_PROMPT};
    gpu_copy(queue, upload->memory, upload->chart.words, upload->chart.length);
    gpu_finish(queue);
    free(upload->chart.words);
    return layout->uploads = upload;
}

static void launch(GpuQueue queue, Buffer buffer, uint64_t offset, char *packed, uint64_t length,
                   Direction direction)
{
    const struct Upload *upload = upload_of(buffer.layout, queue.gpu);
    uint64_t bits = upload->chart.bits | (uintptr_t)buffer.base | (uintptr_t)packed | offset |
                    length | CHART_WIDEST_MOVE;
    uint64_t width = bits & -bits;
    gpu_launch(queue, (GpuProgram){chart_kernel, 0}, length / width,
               (uint64_t[GPU_ARGUMENTS_MAX]){(uintptr_t)upload->memory + upload->chart.root,
                                             (uintptr_t)buffer.base, offset, (uintptr_t)packed,
                                             length, width, direction == UNPACKING});
}

static bool kernel_can_reach(const Gpu *gpu, const void *address)
{
    Allocation allocation = gpu_allocation(address);
    return allocation.kind >= MEMORY_MANAGED && allocation.gpu == gpu;
}

static void start(GpuQueue queue, Buffer buffer, uint64_t offset, char *packed, uint64_t length,
                  Direction direction)
{
    if (buffer_is_contiguous(buffer)) {
        char *place = address_at(buffer.base, offset);
        gpu_copy(queue, direction == PACKING ? packed : place,
                 direction == PACKING ? place : packed, length);
    } else if (kernel_can_reach(queue.gpu, packed)) {
        launch(queue, buffer, offset, packed, length, direction);
    } else {
        char *bounce = gpu_bounce(queue);
        for (uint64_t done = 0; done < length; done += GPU_BOUNCE) {
            uint64_t bytes = smaller(GPU_BOUNCE, length - done);
            if (direction == UNPACKING)
                gpu_copy(queue, bounce, packed + done, bytes);
            launch(queue, buffer, offset + done, bounce, bytes, direction);
            if (direction == PACKING)
                gpu_copy(queue, packed + done, bounce, bytes);
        }
    }
}

void device_start_read(GpuQueue queue, Buffer from, uint64_t offset, void *packed, uint64_t length)
{
    start(queue, from, offset, packed, length, PACKING);
}

void device_start_write(GpuQueue queue, Buffer to, uint64_t offset, const void *packed,
                        uint64_t length)
{
    start(queue, to, offset, (char *)packed, length, UNPACKING);
}

static GpuQueue prompt_queue(Buffer buffer)
{
    Gpu *gpu = gpu_allocation(buffer_first_byte(buffer)).gpu;
    if (!gpu)
        fatal("the GPU memory at %p was freed while a call still used it", buffer.base);
    return (GpuQueue){gpu, LANE_PROMPT};
}

/* Short copies are quickest through pinned memory. */
static void move(Buffer buffer, uint64_t offset, char *host, uint64_t length, Direction direction)
{
    if (!length)
        return;
    lock_enter();
    GpuQueue queue = prompt_queue(buffer);
    char *porch = length <= GPU_PORCH ? gpu_porch(queue.gpu) : NULL;
    if (porch && direction == UNPACKING)
        memcpy(porch, host, length);
    start(queue, buffer, offset, porch ?: host, length, direction);
    gpu_finish(queue);
    if (porch && direction == PACKING)
        memcpy(host, porch, length);
    gpu_counts.copied += length;
    lock_leave();
}

void device_read(Buffer from, uint64_t offset, void *packed, uint64_t length)
{
    move(from, offset, packed, length, PACKING);
}

void device_write(Buffer to, uint64_t offset, const void *packed, uint64_t length)
{
    move(to, offset, (char *)packed, length, UNPACKING);
}

static void copy_through_host(Buffer to, Buffer from, uint64_t length)
{
    char *stage = allocate(smaller(length, GPU_BOUNCE));
    for (uint64_t offset = 0; offset < length; offset += GPU_BOUNCE) {
        uint64_t bytes = smaller(GPU_BOUNCE, length - offset);
        buffer_read(from, offset, stage, bytes);
        buffer_write(to, offset, stage, bytes);
    }
    free(stage);
}

static void copy_between_devices(Buffer to, Buffer from, uint64_t length)
{
    GpuQueue queue = prompt_queue(buffer_is_contiguous(from) ? to : from);
    if (buffer_is_contiguous(from)) {
        device_start_write(queue, to, 0, from.base, length);
    } else if (buffer_is_contiguous(to)) {
        device_start_read(queue, from, 0, to.base, length);
    } else if (prompt_queue(to).gpu != queue.gpu) {
        copy_through_host(to, from, length);
    } else {
        for (uint64_t offset = 0; offset < length; offset += GPU_BOUNCE) {
            uint64_t bytes = smaller(GPU_BOUNCE, length - offset);
            device_start_read(queue, from, offset, gpu_bounce(queue), bytes);
            device_start_write(queue, to, offset, gpu_bounce(queue), bytes);
        }
    }
    gpu_finish(queue);
}

void device_copy(Buffer to, Buffer from, uint64_t length)
{
    if (!to.layout) {
        device_read(from, 0, to.base, length);
    } else if (!from.layout) {
        device_write(to, 0, from.base, length);
    } else if (!buffer_is_on_device(to) || !buffer_is_on_device(from)) {
        copy_through_host(to, from, length);
    } else if (length) {
        lock_enter();
        copy_between_devices(to, from, length);
        lock_leave();
    }
}
