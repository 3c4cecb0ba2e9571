/* Reduction kernels for GPUs. They give the same bits as those of kernel.h, but for the payload of
 * a NaN. There are none for pairs, complex products, and numbers of more than 64 bits. */
#pragma once

#include "coll/kernel.h"
#include "layout/device.h"

/* The GPU that holds both buffers, if it can apply the reducer there, or else NULL. The second
 * buffer may be empty. */
Gpu *reducer_device(const Reducer *reducer, Buffer first, Buffer second);

/* As reducer_apply, on that GPU's memory. It returns when the result is there. */
void reducer_apply_on_device(const Reducer *reducer, Gpu *gpu, void *out, const void *a,
                             const void *b, uint64_t bytes);

/* The PTX of kernel(out, a, b, bytes), which the caller frees; NULL if there is none. A variant is
 * Operator * ELEMENT_COUNT + Element. */
char *kernel_ptx(unsigned variant);
