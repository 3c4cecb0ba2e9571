/* A heap of memory that other processes on this host can map. Calls need the library's lock. */
#pragma once

#include "memory/shared.h"

/* `alignment` is a power of two. NULL if the host could never supply that much. A large block that
 * cannot be shared, as under `ulimit -f`, is ordinary memory and has no name. */
void *heap_allocate(uint64_t size, uint64_t alignment);
void *heap_allocate_zeroed(uint64_t size, uint64_t alignment);

/* False, and nothing is freed, unless `memory` is a live allocation. */
bool heap_free(void *memory);

/* Plain data that lets another process find an address in this heap. */
typedef struct {
    SharedName region;  /* its length is 0 in the name of nothing */
    uint64_t offset;    /* within the region */
    char *home;         /* where the region starts in its creator */
    uint64_t alignment; /* above a page's, which mappings keep too; or 0 */
} HeapName;

/* The name of nothing unless all `size` bytes are in the heap. */
HeapName heap_name(const void *memory, uint64_t size);

static inline bool heap_name_is_set(const HeapName *name)
{
    return name->region.length;
}

static inline bool heap_names_share_region(const HeapName *first, const HeapName *second)
{
    return first->region.offset == second->region.offset &&
           first->region.process == second->region.process;
}

/* NULL if the name is of nothing or out of reach. A process maps each region once, however many
 * names lead into it, and keeps it until each successful call has been matched by heap_unmap. */
char *heap_map(const HeapName *name);
void heap_unmap(const HeapName *name);
