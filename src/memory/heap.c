/* Small allocations are blocks of a slab, whose blocks all have one size, a power of two. A large
 * one is a slab of one block. Bookkeeping is private, so no stray store by a peer can harm it.
 */
#include "memory/heap.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/fatal.h"
#include "base/list.h"

enum { SMALLEST_ORDER = 4, LARGEST_ORDER = 18, SLAB_BYTES = 1 << 20, WORD_BITS = 64 };

typedef struct {
    char *start, *blocks;
    SharedName name;
    bool is_private;    /* the name then holds only the length */
    uint64_t alignment; /* as in a HeapName */
    int order;          /* blocks are 2 to this power long; 0 in a slab of one */
    unsigned capacity, used;
    unsigned first_open_word; /* no earlier word of `taken` has a free block */
    List link;                /* in `open_slabs`, unless it is full */
    uint64_t taken[];
} Slab;

static void *slabs_by_address;
static List open_slabs[LARGEST_ORDER + 1];

/* Slabs that overlap are equal, so a key of one byte finds the slab around it. */
static int compare_slabs(const void *left, const void *right)
{
    const Slab *first = left, *second = right;
    if ((uintptr_t)first->start + first->name.length <= (uintptr_t)second->start)
        return -1;
    return (uintptr_t)second->start + second->name.length <= (uintptr_t)first->start;
}

static Slab *slab_around(const void *address)
{
    Slab key = {.start = (char *)address, .name.length = 1};
    Slab **found = tfind(&key, &slabs_by_address, compare_slabs);
    return found ? *found : NULL;
}

static Slab *slab_create(uint64_t bytes, unsigned capacity, int order)
{
    SharedName name;
    char *start = shared_create(bytes, &name);
    bool is_private = !start && !order;
    if (is_private) {
        name = (SharedName){.length = bytes};
        start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    if (!start || start == MAP_FAILED)
        return NULL;
    Slab *slab = allocate_zeroed(1, sizeof *slab + ROUND_UP(capacity, WORD_BITS) / 8);
    slab->start = slab->blocks = start;
    slab->name = name;
    slab->is_private = is_private;
    slab->order = order;
    slab->capacity = capacity;
    list_init(&slab->link);
    if (!tsearch(slab, &slabs_by_address, compare_slabs))
        fatal("out of memory for the list of shareable allocations");
    return slab;
}

static void slab_destroy(Slab *slab)
{
    list_remove(&slab->link);
    tdelete(slab, &slabs_by_address, compare_slabs);
    if (slab->is_private)
        munmap(slab->start, slab->name.length);
    else
        shared_destroy(slab->start, &slab->name);
    free(slab);
}

static void *slab_take(Slab *slab)
{
    while (slab->taken[slab->first_open_word] == UINT64_MAX)
        slab->first_open_word++;
    uint64_t *word = &slab->taken[slab->first_open_word];
    int bit = __builtin_ctzll(~*word);
    *word |= UINT64_C(1) << bit;
    if (++slab->used == slab->capacity) {
        list_withdraw(&slab->link);
    }
    return slab->blocks + (((uint64_t)slab->first_open_word * WORD_BITS + bit) << slab->order);
}

static void *allocate_block(uint64_t size)
{
    int order = SMALLEST_ORDER;
    while (UINT64_C(1) << order < size)
        order++;
    List *open = &open_slabs[order];
    if (!open->next)
        list_init(open);
    if (list_is_empty(open)) {
        Slab *slab = slab_create(SLAB_BYTES, SLAB_BYTES >> order, order);
        if (!slab)
            return NULL;
        list_append(open, &slab->link);
    }
    return slab_take(CONTAINER_OF(open->next, Slab, link));
}

/* The kernel accounts for shared pages only as they are touched, so it would grant any size. */
static bool could_ever_fit(uint64_t size)
{
    struct sysinfo host;
    return sysinfo(&host) || size / host.mem_unit <= (uint64_t)host.totalram + host.totalswap;
}

static void *allocate_slab(uint64_t size, uint64_t alignment)
{
    uint64_t slack = alignment > (uint64_t)getpagesize() ? alignment : 0;
    Slab *slab = could_ever_fit(size) ? slab_create((size ? size : 1) + slack, 1, 0) : NULL;
    if (!slab)
        return NULL;
    slab->alignment = slack;
    slab->blocks += -(uintptr_t)slab->start & (alignment - 1);
    return slab_take(slab);
}

static bool is_small(uint64_t size, uint64_t alignment)
{
    return size <= 1 << LARGEST_ORDER && alignment <= (uint64_t)getpagesize();
}

void *heap_allocate(uint64_t size, uint64_t alignment)
{
    if (is_small(size, alignment))
        return allocate_block(size > alignment ? size : alignment);
    return allocate_slab(size, alignment);
}

void *heap_allocate_zeroed(uint64_t size, uint64_t alignment)
{
    void *memory = heap_allocate(size, alignment);
    return memory && is_small(size, alignment) ? memset(memory, 0, size) : memory;
}

bool heap_free(void *memory)
{
    Slab *slab = slab_around(memory);
    if (!slab)
        return false;
    uint64_t offset = (uintptr_t)memory - (uintptr_t)slab->blocks, block = offset >> slab->order;
    uint64_t word = block / WORD_BITS, bit = UINT64_C(1) << block % WORD_BITS;
    if (block << slab->order != offset || block >= slab->capacity || !(slab->taken[word] & bit))
        return false;
    slab->taken[word] &= ~bit;
    if (word < slab->first_open_word)
        slab->first_open_word = (unsigned)word;
    List *open = &open_slabs[slab->order];
    if (slab->used-- == slab->capacity && slab->order)
        list_append(open, &slab->link);
    /* The last open slab of a size stays, so that allocating and freeing in turn needs no kernel.
     */
    if (!slab->used && (!slab->order || open->next != open->previous))
        slab_destroy(slab);
    return true;
}

HeapName heap_name(const void *memory, uint64_t size)
{
    const Slab *slab = slab_around(memory);
    if (!slab || slab->is_private)
        return (HeapName){};
    uint64_t offset = (uint64_t)((const char *)memory - slab->start);
    return size <= slab->name.length - offset
               ? (HeapName){slab->name, offset, slab->start, slab->alignment}
               : (HeapName){};
}

typedef struct {
    SharedName name;
    char *start;
    uint64_t users;
    bool foreign;
} Mapping;

static void *mappings;

static int compare_mappings(const void *left, const void *right)
{
    const SharedName *first = &((const Mapping *)left)->name;
    const SharedName *second = &((const Mapping *)right)->name;
    if (first->process != second->process)
        return first->process < second->process ? -1 : 1;
    return (first->offset > second->offset) - (first->offset < second->offset);
}

static Mapping *mapping_find(const HeapName *name)
{
    Mapping **found = tfind(&(Mapping){.name = name->region}, &mappings, compare_mappings);
    return found ? *found : NULL;
}

/* Maps a region at an address that is aligned as its creator's is. */
static char *attach(const HeapName *name)
{
    char *start = shared_attach(&name->region);
    if (!start || !name->alignment)
        return start;
    uint64_t length = name->region.length, slack = name->alignment;
    char *room = mmap(NULL, length + slack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED) {
        shared_detach(start, &name->region);
        return NULL;
    }
    uint64_t before = ((uintptr_t)name->home - (uintptr_t)room) & (slack - 1);
    if (mremap(start, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, room + before) == MAP_FAILED)
        fatal("cannot align a peer's memory to %llu bytes", (unsigned long long)slack);
    munmap(room, before);
    munmap(room + before + length, slack - before);
    return room + before;
}

static Mapping *mapping_create(const HeapName *name)
{
    bool foreign = name->region.process != getpid();
    char *start = foreign ? attach(name) : name->home;
    if (!start)
        return NULL;
    Mapping *mapping = allocate(sizeof *mapping);
    *mapping = (Mapping){name->region, start, 0, foreign};
    if (!tsearch(mapping, &mappings, compare_mappings))
        fatal("out of memory for the list of peers' mappings");
    return mapping;
}

char *heap_map(const HeapName *name)
{
    if (!heap_name_is_set(name))
        return NULL;
    Mapping *mapping = mapping_find(name);
    if (!mapping)
        mapping = mapping_create(name);
    if (!mapping)
        return NULL;
    mapping->users++;
    return mapping->start + name->offset;
}

void heap_unmap(const HeapName *name)
{
    Mapping *mapping = mapping_find(name);
    if (!mapping || --mapping->users)
        return;
    tdelete(mapping, &mappings, compare_mappings);
    if (mapping->foreign)
        shared_detach(mapping->start, &mapping->name);
    free(mapping);
}
