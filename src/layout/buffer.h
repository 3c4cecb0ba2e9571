/* A buffer is a stream of bytes that lies in memory either whole or as a layout describes. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/compiler.h"

/* Where the bytes of one element lie, and how far apart elements are. Immutable and counted. */
typedef struct Layout Layout;

typedef struct {
    void *base;
    Layout *layout;  /* NULL if the bytes are contiguous from `base` */
    uint64_t length; /* of the stream, which may span many elements */
} Buffer;

void layout_retain(Layout *layout);
void layout_release(Layout *layout);

/* The same for a buffer's layout, if it has one. */
static inline void buffer_retain(Buffer buffer)
{
    if (UNLIKELY(buffer.layout))
        layout_retain(buffer.layout);
}

static inline void buffer_release(Buffer buffer)
{
    if (UNLIKELY(buffer.layout))
        layout_release(buffer.layout);
}

/* Copy bytes [offset, offset + length) of the stream whose first element is at `base`. */
void layout_pack(const Layout *layout, const void *base, uint64_t offset, void *packed,
                 uint64_t length);
void layout_unpack(const Layout *layout, void *base, uint64_t offset, const void *packed,
                   uint64_t length);

static inline Buffer buffer_of_bytes(const void *bytes, uint64_t length)
{
    return (Buffer){(void *)bytes, NULL, length};
}

/* Most messages are a few words long, and for those a call to memcpy costs more than the copy. */
static inline void copy_bytes(void *to, const void *from, uint64_t length)
{
    char *out = to;
    const char *in = from;
    if (LIKELY(length - 8 <= 8)) {
        memcpy(out, in, 8);
        memcpy(out + length - 8, in + length - 8, 8);
    } else if (length - 4 < 4) {
        memcpy(out, in, 4);
        memcpy(out + length - 4, in + length - 4, 4);
    } else if (length) {
        memcpy(out, in, length);
    }
}

static inline void buffer_read(Buffer buffer, uint64_t offset, void *packed, uint64_t length)
{
    if (UNLIKELY(buffer.layout))
        layout_pack(buffer.layout, buffer.base, offset, packed, length);
    else
        copy_bytes(packed, (char *)((uintptr_t)buffer.base + offset), length);
}

static inline void buffer_write(Buffer buffer, uint64_t offset, const void *packed, uint64_t length)
{
    if (UNLIKELY(buffer.layout))
        layout_unpack(buffer.layout, buffer.base, offset, packed, length);
    else
        copy_bytes((char *)((uintptr_t)buffer.base + offset), packed, length);
}

/* For bytes that will have left the cache before they are read. */
void buffer_write_uncached(Buffer buffer, uint64_t offset, const void *packed, uint64_t length);

/* Copies the first `length` bytes of one stream into another. */
void buffer_copy(Buffer to, Buffer from, uint64_t length);
