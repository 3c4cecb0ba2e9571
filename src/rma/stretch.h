/* Part of an operation's stream as it lies at the target, in this process or in a neighbour. */
#pragma once

#include "core/core.h"

enum { IN_THIS_PROCESS = -1 };

typedef struct {
    Buffer place; /* the whole stream */
    uint64_t offset, length;
    int peer; /* whose addresses those are, or IN_THIS_PROCESS */
    Endpoint *endpoint;
} Stretch;

static inline Buffer buffer_moved(Buffer buffer, uintptr_t distance)
{
    buffer.base = (void *)((uintptr_t)buffer.base + distance);
    return buffer;
}

/* NULL unless the bytes are contiguous and in this process. */
static inline char *stretch_address(const Stretch *stretch)
{
    if (stretch->peer != IN_THIS_PROCESS || stretch->place.layout)
        return NULL;
    return buffer_moved(stretch->place, stretch->offset).base;
}

/* False means a bad address in the other process, or with errno at EPERM that the kernel forbade
 * the copy and nothing was written. */
bool stretch_read(const Stretch *stretch, void *packed);
bool stretch_write(const Stretch *stretch, const void *packed);
