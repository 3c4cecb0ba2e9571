/* Copies with masked vector moves, which touch exactly the bytes of a layout however small its
 * runs are. Where the processor has none, these functions decline and plain loops do the work. */
#pragma once

#include "layout/parts.h"

enum { SHUFFLE_VECTOR = 64, SHUFFLE_WINDOW = 2 * SHUFFLE_VECTOR };

/* Moves a group of elements at once between a window of memory and one packed vector. */
typedef struct Shuffle {
    uint8_t gather[SHUFFLE_VECTOR];  /* for each packed byte, its place in the window */
    uint8_t scatter[SHUFFLE_WINDOW]; /* and the reverse */
    uint64_t window_mask[2];
    int64_t window_start;
    uint64_t elements, size, extent; /* of the group */
} Shuffle;

#if defined(__x86_64__)

/* For a flat layout. NULL if a plan is not possible or would not pay; else the caller frees it. */
Shuffle *shuffle_plan(const Layout *layout);

/* Copies the whole groups among `count` elements, and returns how many elements that was. */
uint64_t shuffle_elements(const Shuffle *plan, char *base, char *packed, uint64_t count,
                          Direction direction);

/* Copies runs of mixed lengths without a branch on each length. False if it did nothing. */
bool shuffle_runs(const LayoutPart *parts, uint64_t count, char *origin, char *packed,
                  Direction direction);

#else

#define shuffle_plan(layout) NULL
#define shuffle_elements(plan, base, packed, count, direction) 0
#define shuffle_runs(parts, count, origin, packed, direction) false

#endif
