/* The directory is a sequence lock: a reader copies what it needs, and tries again if the version
 * has changed meanwhile. A table that was replaced stays mapped, so a late read does no harm.
 */
#include "rma/regions.h"

#include <sched.h>
#include <stdlib.h>

#include "base/fatal.h"
#include "rma/window.h"

enum { FIRST_CAPACITY = 16, MAPPINGS_KEPT = 64 };

struct Region {
    uint64_t start, length;
    HeapName name;
};

typedef struct {
    HeapName name;
    char *start; /* of the heap's region around it */
} Mapped;

struct RegionView {
    const Region *table;
    HeapName table_name;
    Region latest; /* found at `version` */
    uint64_t version;
    uint64_t mappings_version; /* when they were last dropped */
    Mapped *mappings;
    int mapping_count;
};

/* How many regions start at or before the address. */
static uint64_t count_up_to(const Region *table, uint64_t count, uint64_t address)
{
    uint64_t low = 0;
    while (low < count) {
        uint64_t middle = low + (count - low) / 2;
        if (table[middle].start <= address)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static bool region_has(const Region *region, uint64_t address)
{
    return address - region->start < region->length;
}

static void begin_change(Directory *directory)
{
    atomic_fetch_add_explicit(&directory->version, 1, memory_order_relaxed);
    /* Pairs with the fence in is_unchanged: whoever sees the change sees the odd version. */
    atomic_thread_fence(memory_order_release);
}

static void end_change(Directory *directory, const Regions *regions)
{
    directory->count = regions->count;
    /* Pairs with the acquire in look_up: the change is visible before the even version is. */
    atomic_fetch_add_explicit(&directory->version, 1, memory_order_release);
}

static bool grow_table(Regions *regions, Directory *directory)
{
    uint64_t capacity = regions->capacity ? 2 * regions->capacity : FIRST_CAPACITY;
    Region *old = regions->table, *table = heap_allocate(capacity * sizeof *table, CACHE_PAIR);
    HeapName name = heap_name(table, capacity * sizeof *table);
    if (!heap_name_is_set(&name)) {
        heap_free(table);
        return false;
    }
    copy_bytes(table, old, regions->count * sizeof *table);
    regions->table = table;
    regions->capacity = capacity;
    begin_change(directory);
    directory->table = name;
    end_change(directory, regions);
    heap_free(old);
    return true;
}

RmaResult window_attach(Window *window, void *base, uint64_t size)
{
    Regions *regions = &window->regions;
    Directory *directory = &window->desk->directory;
    if (!size) {
        regions->empty_count++;
        return RMA_OK;
    }
    if (regions->count == regions->capacity && !grow_table(regions, directory))
        return RMA_NO_MEMORY;
    Region region = {(uintptr_t)base, size, heap_name(base, size)};
    uint64_t before = count_up_to(regions->table, regions->count, region.start);
    Region *next = &regions->table[before];
    if ((before && region_has(next - 1, region.start)) ||
        (before < regions->count && region_has(&region, next->start)))
        return RMA_OVERLAP;
    desk_note_memory(window->desk, base, size);
    begin_change(directory);
    memmove(next + 1, next, (regions->count++ - before) * sizeof *next);
    *next = region;
    end_change(directory, regions);
    return RMA_OK;
}

RmaResult window_detach(Window *window, const void *base)
{
    Regions *regions = &window->regions;
    uint64_t through = count_up_to(regions->table, regions->count, (uintptr_t)base);
    if (!through || regions->table[through - 1].start != (uintptr_t)base) {
        if (!regions->empty_count)
            return RMA_NOT_ATTACHED;
        regions->empty_count--;
        return RMA_OK;
    }
    Region *next = &regions->table[through];
    begin_change(&window->desk->directory);
    memmove(next - 1, next, (regions->count-- - through) * sizeof *next);
    end_change(&window->desk->directory, regions);
    return RMA_OK;
}

static bool is_unchanged(Directory *directory, uint64_t version)
{
    /* Pairs with the fence in begin_change. */
    atomic_thread_fence(memory_order_acquire);
    return atomic_load_explicit(&directory->version, memory_order_relaxed) == version;
}

static bool follow_table(RegionView *view, const HeapName *name)
{
    if (!memcmp(name, &view->table_name, sizeof *name))
        return true;
    const Region *table = (const Region *)heap_map(name);
    if (!table)
        return false;
    heap_unmap(&view->table_name);
    view->table = table;
    view->table_name = *name;
    return true;
}

/* Finds the last region that starts at or before the address. False if the owner interfered. */
static bool try_look_up(Target *target, uint64_t version, uint64_t address)
{
    RegionView *view = target->view;
    Directory *directory = &target->desk->directory;
    HeapName name = directory->table;
    uint64_t count = directory->count;
    if (version % 2 || !is_unchanged(directory, version))
        return false;
    if (!follow_table(view, &name)) {
        target->is_closed = true;
        count = 0;
    }
    uint64_t through = count_up_to(view->table, count, address);
    Region found = through ? view->table[through - 1] : (Region){};
    if (!is_unchanged(directory, version))
        return false;
    view->latest = found;
    view->version = version;
    return true;
}

/* The region that has the address, or NULL. */
static const Region *look_up(Target *target, uint64_t address)
{
    if (!target->view)
        target->view = allocate_zeroed(1, sizeof *target->view);
    RegionView *view = target->view;
    Directory *directory = &target->desk->directory;
    for (;; sched_yield()) {
        /* Pairs with the release in end_change. */
        uint64_t version = atomic_load_explicit(&directory->version, memory_order_acquire);
        if ((version == view->version && region_has(&view->latest, address)) ||
            try_look_up(target, version, address))
            return region_has(&view->latest, address) ? &view->latest : NULL;
    }
}

bool regions_cover(Target *target, uint64_t address, uint64_t length)
{
    for (const Region *region; (region = look_up(target, address));) {
        uint64_t room = region->start + region->length - address;
        if (length <= room)
            return true;
        address += room;
        length -= room;
    }
    return false;
}

static void drop_mappings(RegionView *view)
{
    while (view->mapping_count)
        heap_unmap(&view->mappings[--view->mapping_count].name);
    view->mappings_version = view->version;
}

/* Mapping costs far more than a copy by the kernel, so when the list is full, room is made only if
 * some of it may have gone stale. */
static char *map_region(RegionView *view, const HeapName *name)
{
    for (int index = view->mapping_count - 1; index >= 0; index--)
        if (heap_names_share_region(name, &view->mappings[index].name))
            return view->mappings[index].start + name->offset;
    if (view->mapping_count == MAPPINGS_KEPT && view->mappings_version != view->version)
        drop_mappings(view);
    char *memory = view->mapping_count < MAPPINGS_KEPT ? heap_map(name) : NULL;
    if (memory) {
        view->mappings = reallocate(view->mappings, view->mapping_count + 1, sizeof(Mapped));
        view->mappings[view->mapping_count++] = (Mapped){*name, memory - name->offset};
    }
    return memory;
}

char *regions_map(Target *target, uint64_t address, uint64_t length)
{
    const Region *region = look_up(target, address);
    if (!region || !heap_name_is_set(&region->name) ||
        length > region->start + region->length - address)
        return NULL;
    char *memory = map_region(target->view, &region->name);
    return memory ? memory + (address - region->start) : NULL;
}

void region_view_free(RegionView *view)
{
    if (!view)
        return;
    drop_mappings(view);
    heap_unmap(&view->table_name);
    free(view->mappings);
    free(view);
}
