/* Buffers in GPU memory.
 *
 * Such a buffer always has a layout, even if it is contiguous, and that layout is `on_device`. So
 * code that keeps its hands off a buffer with a layout, and copies it by the calls of buffer.h, is
 * right for GPU memory without knowing of it.
 */
#pragma once

#include "layout/layout.h"
#include "memory/gpu.h"

/* The layout of contiguous bytes on a device. */
extern Layout *const device_bytes;

static inline bool buffer_is_on_device(Buffer buffer)
{
    return buffer.layout && buffer.layout->on_device;
}

static inline bool buffer_is_contiguous(Buffer buffer)
{
    return !buffer.layout || buffer.layout == device_bytes;
}

/* The lowest byte of the first element, by which the whole buffer is judged. */
static inline const void *buffer_first_byte(Buffer buffer)
{
    return (const void *)((uintptr_t)buffer.base +
                          (uintptr_t)(buffer.layout ? buffer.layout->true_lb : 0));
}

/* For a buffer that is known to be on a device. The new layout lasts as long as the old. */
Buffer buffer_on_device(Buffer buffer);

Buffer buffer_locate_slowly(Buffer buffer);

/* For a buffer that a program has passed, and that may be anywhere. Needs the library's lock. */
static inline Buffer buffer_locate(Buffer buffer)
{
    return UNLIKELY(cuda_may_be_loaded()) ? buffer_locate_slowly(buffer) : buffer;
}

/* Each starts a copy between part of a buffer, which is contiguous or on the queue's device, and
 * packed bytes in any kind of memory. */
void device_start_read(GpuQueue queue, Buffer from, uint64_t offset, void *packed, uint64_t length);
void device_start_write(GpuQueue queue, Buffer to, uint64_t offset, const void *packed,
                        uint64_t length);

/* For copy.c: what buffer.h's calls do on a device. They take the library's lock themselves. */
void device_read(Buffer from, uint64_t offset, void *packed, uint64_t length);
void device_write(Buffer to, uint64_t offset, const void *packed, uint64_t length);
void device_copy(Buffer to, Buffer from, uint64_t length);

/* For layout.c. */
void device_forget(Layout *layout);
