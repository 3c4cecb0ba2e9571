/* A neighbour's GPU memory or slots, as this process has them mapped.
 *
 * Mapping takes far longer than a copy, so mappings are kept. They go by the allocation's id, never
 * by its address. A mapping keeps the memory from being really freed, so one goes as soon as
 * another allocation is seen at its address, and in any case after a second without use.
 */
#pragma once

#include "core/endpoint.h"
#include "core/slots.h"

/* Plain data that lets another process on this host find an address. */
typedef struct {
    int32_t process; /* 0 in the exposure of nothing */
    bool is_on_device;
    uint64_t id, start, size; /* of the allocation, in its owner */
    uint64_t offset;
    union {
        CUipcMemHandle handle;
        SharedName name;
    };
} Exposure;

/* Nothing, unless the bytes are in one allocation of device memory that has an IPC handle. */
Exposure expose_device_memory(const void *address, uint64_t length);
Exposure expose_slot(const StageSlot *slot);

typedef struct Mapping Mapping;

/* Gives the exposed address for `gpu`, which for a slot may be NULL. Returns NULL if that GPU has
 * no access to it. Otherwise it is valid until `*mapping` is closed. */
char *mapping_open(Endpoint *endpoint, const Peer *owner, const Exposure *exposure, Gpu *gpu,
                   Mapping **mapping);
void mapping_close(Mapping *mapping); /* may be NULL */

/* All that are not in use. The helper must not call the driver while the process exits. */
void mappings_drop(Endpoint *endpoint);
