/* The mappings of an endpoint are a list, with the latest used last, and a task that ages them. */
#include "core/mapping.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fatal.h"

enum { UNUSED_FOR = SECOND };

struct Mapping {
    List link;
    const Peer *owner;
    Exposure exposure;
    Gpu *gpu;
    char *memory; /* the start of the allocation */
    int users;
    int64_t used_at;
};

struct Mappings {
    Task task;
    Endpoint *endpoint;
    List all;
};

Exposure expose_device_memory(const void *address, uint64_t length)
{
    Allocation allocation = gpu_allocation(address);
    Exposure exposure = {.is_on_device = true,
                         .id = allocation.id,
                         .start = (uintptr_t)allocation.start,
                         .size = allocation.size,
                         .offset = (uintptr_t)address - (uintptr_t)allocation.start};
    if (allocation_holds(allocation, address, length) && gpu_export(&allocation, &exposure.handle))
        exposure.process = getpid();
    return exposure;
}

Exposure expose_slot(const StageSlot *slot)
{
    if (slot->device)
        return expose_device_memory(slot->memory, SLOT_SIZE);
    return (Exposure){.process = slot->name.process,
                      .id = slot->name.offset,
                      .start = (uintptr_t)slot->memory,
                      .size = SLOT_SIZE,
                      .name = slot->name};
}

static void unmap(Mapping *mapping)
{
    if (mapping->exposure.is_on_device) {
        gpu_unimport(mapping->gpu, mapping->memory);
    } else {
        if (mapping->gpu)
            gpu_unpin(mapping->gpu, mapping->memory);
        shared_detach(mapping->memory, &mapping->exposure.name);
    }
    list_remove(&mapping->link);
    free(mapping);
}

static void drop_unused_since(Mappings *mappings, int64_t time)
{
    LIST_FOR_EACH (node, &mappings->all) {
        Mapping *oldest = CONTAINER_OF(node, Mapping, link);
        if (oldest->used_at > time)
            return;
        if (!oldest->users)
            unmap(oldest);
    }
    if (!list_is_empty(&mappings->all))
        return;
    core_stop_task(mappings->endpoint, &mappings->task);
    mappings->endpoint->mappings = NULL;
    free(mappings);
}

static bool age(Task *task)
{
    drop_unused_since(CONTAINER_OF(task, Mappings, task), clock_now() - UNUSED_FOR);
    return false;
}

void mappings_drop(Endpoint *endpoint)
{
    if (endpoint->mappings)
        drop_unused_since(endpoint->mappings, INT64_MAX);
}

static Mappings *mappings_of(Endpoint *endpoint)
{
    if (!endpoint->mappings) {
        Mappings *mappings = endpoint->mappings = allocate(sizeof *mappings);
        *mappings = (Mappings){.task.advance = age, .endpoint = endpoint};
        list_init(&mappings->all);
        core_start_task(endpoint, &mappings->task);
    }
    return endpoint->mappings;
}

static Mapping *find(const Mappings *mappings, const Peer *owner, const Exposure *exposure,
                     const Gpu *gpu)
{
    for (List *node = mappings->all.previous; node != &mappings->all; node = node->previous) {
        Mapping *each = CONTAINER_OF(node, Mapping, link);
        if (each->exposure.id == exposure->id && each->owner == owner && each->gpu == gpu &&
            each->exposure.is_on_device == exposure->is_on_device)
            return each;
    }
    return NULL;
}

/* The driver may refuse to map an allocation while a freed one at its address is mapped. */
static void unmap_overlapping(Mappings *mappings, const Peer *owner, const Exposure *fresh)
{
    LIST_FOR_EACH (node, &mappings->all) {
        Mapping *each = CONTAINER_OF(node, Mapping, link);
        const Exposure *old = &each->exposure;
        if (each->owner == owner && !each->users && old->id != fresh->id &&
            old->start < fresh->start + fresh->size && fresh->start < old->start + old->size)
            unmap(each);
    }
}

static char *map(const Peer *owner, const Exposure *exposure, Gpu *gpu)
{
    if (exposure->is_on_device)
        return gpu_import(gpu, &exposure->handle);
    char *memory = shared_attach(&exposure->name);
    if (!memory)
        fatal("cannot map the memory in which peer %d stages GPU buffers: %m", owner->index);
    if (gpu)
        gpu_pin(gpu, memory, SLOT_SIZE);
    return memory;
}

char *mapping_open(Endpoint *endpoint, const Peer *owner, const Exposure *exposure, Gpu *gpu,
                   Mapping **mapping)
{
    *mapping = NULL;
    if (exposure->process == getpid())
        return (char *)(uintptr_t)(exposure->start + exposure->offset);
    Mappings *mappings = mappings_of(endpoint);
    Mapping *found = find(mappings, owner, exposure, gpu);
    if (!found) {
        unmap_overlapping(mappings, owner, exposure);
        char *memory = map(owner, exposure, gpu);
        if (!memory) { /* it maps whole blocks, which small allocations share, and may lack room */
            unmap_overlapping(mappings, owner, &(Exposure){.size = UINT64_MAX});
            memory = map(owner, exposure, gpu);
        }
        if (!memory)
            return NULL;
        found = allocate(sizeof *found);
        *found = (Mapping){.owner = owner, .exposure = *exposure, .gpu = gpu, .memory = memory};
        list_init(&found->link);
    }
    found->used_at = clock_now();
    list_move(&mappings->all, &found->link);
    found->users++;
    *mapping = found;
    return found->memory + exposure->offset;
}

void mapping_close(Mapping *mapping)
{
    if (mapping)
        mapping->users--;
}
