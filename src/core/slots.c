/* The pool of slots. The first that is free is taken, so that few are ever made. */
#include "core/slots.h"

#include "base/fatal.h"

static StageSlot slots[2][SLOTS_EACH_WAY];

static StageSlot *find_free(bool for_sending)
{
    for (int index = 0; index < SLOTS_EACH_WAY; index++)
        if (!slots[for_sending][index].memory)
            return &slots[for_sending][index];
    return NULL;
}

StageSlot *slot_take(bool for_sending, Gpu *gpu)
{
    StageSlot *slot = find_free(for_sending);
    if (!slot)
        return NULL;
    if (!slot->host_memory && !(slot->host_memory = shared_create_for_good(SLOT_SIZE, &slot->name)))
        fatal("cannot create shared memory to stage a GPU buffer in: %m");
    if (gpu && !(slot->pinned_by && gpu_is_alive(slot->pinned_by)))
        gpu_pin(slot->pinned_by = gpu, slot->host_memory, SLOT_SIZE);
    slot->memory = slot->host_memory;
    return slot;
}

StageSlot *slot_take_on_device(Gpu *gpu)
{
    StageSlot *slot = find_free(true);
    if (!slot || !(slot->memory = gpu_take(gpu, SLOT_SIZE)))
        return slot_take(true, gpu);
    slot->device = gpu;
    return slot;
}

void slot_give_back(StageSlot *slot)
{
    if (slot->device)
        gpu_give_back(slot->device, slot->memory, SLOT_SIZE);
    slot->device = NULL;
    slot->memory = NULL;
}
