/* Regions of a neighbour's heap (memory/heap.h) that this process keeps mapped, so that a direct
 * copy to or from them needs no kernel.
 *
 * A region is mapped when a second transfer names it, since mapping costs more than one would save.
 * Names are never reused, so a view of a region that has been freed is merely never asked for.
 */
#pragma once

#include "memory/shared.h"

/* The region's length is 0 in the place of nothing. */
typedef struct {
    SharedName region;
    uint64_t offset;
} HeapPlace;

enum { VIEWS = 16 };

typedef struct {
    SharedName region;
    char *start; /* NULL until it is mapped */
    bool is_wanted;
} View;

/* Of one neighbour, the latest to be named first. */
typedef struct {
    View each[VIEWS];
} Views;

HeapPlace heap_place(const void *memory, uint64_t length);

/* Once for each transfer. `*views` starts out as NULL. */
void views_note(Views **views, const HeapPlace *place);

/* NULL if the place is not to be had this way. The result holds until the next views_note. */
char *views_find(Views *views, const HeapPlace *place);
void views_free(Views *views);
