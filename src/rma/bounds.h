/* Whether an access stays inside a window, as both its origin and its target check. */
#pragma once

#include "rma/window.h"

typedef struct {
    uint64_t start, length;
} Span;

/* The base of the stretch's place is an offset in the target's window. `span` gets a range that
 * holds the stretch. What a closed target or another host has attached may not be known here, and
 * passes. */
bool bounds_check(const Window *window, Target *target, const Stretch *stretch, Span *span);
