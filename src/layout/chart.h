/* A chart is a layout in a form that a GPU can follow, and the kernel that follows it.
 *
 * It is a row of 64-bit words. Each layout has its size, its extent and its number of parts, and
 * then for each part its start, its displacement, and how many bytes away its child is, or 0.
 */
#pragma once

#include "layout/parts.h"

enum { CHART_WIDEST_MOVE = 16 };

typedef struct {
    uint64_t *words;       /* which the caller frees */
    uint64_t length, root; /* in bytes */
    uint64_t bits;         /* of all sizes and distances, or-ed: the lowest is their alignment */
} Chart;

Chart layout_chart(Layout *layout);

/* The PTX of kernel(root, base, offset, packed, length, width, unpacking), as gpu.h wants it. Each
 * thread moves `width` bytes at a time, which must divide all the other numbers. */
char *chart_kernel(unsigned variant);
