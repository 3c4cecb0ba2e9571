/* Slots hold pieces of GPU messages on their way. The process has one pool of them, in pinned
 * memory that the GPU, the network adapter and neighbours all work on, so a piece is never copied
 * from host to host. A slot is made when it is first needed, and kept.
 *
 * Sending and receiving each have their own slots, so neither can starve the other.
 */
#pragma once

#include "memory/gpu.h"
#include "memory/shared.h"

enum { SLOT_SIZE = 2 << 20, SLOTS_EACH_WAY = 8 };

typedef struct {
    char *memory;    /* while it is taken */
    Gpu *device;     /* that `memory` is on, in place of the host's, or NULL */
    SharedName name; /* of the host's */
    char *host_memory;
    Gpu *pinned_by;
} StageSlot;

/* NULL if all are taken. It is pinned if a `gpu` is to copy to or from it. */
StageSlot *slot_take(bool for_sending, Gpu *gpu);

/* One for sending that is in the GPU's own memory, if that has room. */
StageSlot *slot_take_on_device(Gpu *gpu);
void slot_give_back(StageSlot *slot);
