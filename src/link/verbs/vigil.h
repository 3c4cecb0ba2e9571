/* Learning from the kernel that addresses have come to mean other pages, so that a registration
 * that is kept is never used stale. No call of the C library is patched or wrapped.
 */
#pragma once

#include <stdint.h>

typedef struct {
    uintptr_t start, end;
} Extent;

/* Returns whether every later change to the extent will be told. It is so for private anonymous
 * memory and for the shareable heap, where the kernel allows userfaultfd. */
bool vigil_watch(Extent extent);

/* Whether a change has begun that cannot yet be told. Ask before vigil_next. */
bool vigil_is_behind(void);

/* Gives the next extent that has changed. Each reader has its own `cursor`, which starts at 0. */
bool vigil_next(uint64_t *cursor, Extent *changed);
