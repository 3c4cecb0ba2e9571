/* What the files of this folder share about the inside of a layout. */
#pragma once

#include "layout/layout.h"

typedef enum { PACKING, UNPACKING } Direction;

/* Offsets may be negative and bases null, so addresses are worked out modulo 2^64. */
static inline char *address_at(const void *base, uint64_t offset)
{
    return (char *)((uintptr_t)base + offset);
}

static inline Layout *part_child(const Layout *layout, uint64_t part)
{
    return layout->children ? layout->children[part] : NULL;
}

static inline uint64_t part_length(const Layout *layout, uint64_t part)
{
    return layout->parts[part + 1].start - layout->parts[part].start;
}

/* A layout of the same shape that shares only its children. Never NULL. */
Layout *layout_clone(const Layout *layout);

/* Chains a layout and all below it through `next`, children first, and numbers them from 1. */
Layout *layout_list(Layout *layout);
uint64_t layout_number(const Layout *listed);
void layout_unlist(Layout *first);

/* The part that holds byte `offset` of an element's stream. */
static inline uint64_t part_holding(const Layout *layout, uint64_t offset)
{
    if (!offset)
        return 0;
    uint64_t first = 0;
    for (uint64_t count = layout->part_count; count > 1; count -= count / 2)
        if (layout->parts[first + count / 2].start <= offset)
            first += count / 2;
    return first;
}

/* Reduces a stream offset to one within an element, and returns that element's displacement. */
static inline uint64_t skip_elements(const Layout *layout, uint64_t *offset)
{
    if (*offset < layout->size)
        return 0;
    uint64_t elements = *offset / layout->size;
    *offset %= layout->size;
    return elements * (uint64_t)layout->extent;
}
