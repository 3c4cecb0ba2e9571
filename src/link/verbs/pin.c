/* A long buffer is registered a slab at a time, so that one slab moves while the next is pinned. */
#include "link/verbs/pin.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fatal.h"
#include "memory/gpu.h"
#include "memory/shared.h"

enum { SLAB = 4 << 20, PINS_MAX = 256, PINNED_MAX = 1 << 30, GPU_REFUSALS_MAX = 8 };

/* An older kernel shares pinned pages with a child, and the parent's next store then moves it to a
 * copy that the adapter does not see. libibverbs prevents that by leaving such pages out of the
 * child, so there they are not pinned for longer than they must be. */
bool pins_open(Pins *pins)
{
    *pins = (Pins){.bytes_max = PINNED_MAX,
                   .may_keep = verbs.ibv_is_fork_initialized() == IBV_FORK_UNNEEDED};
    list_init(&pins->all);
    return pins->may_keep || !verbs.ibv_fork_init();
}

static Pin *pin_at(const List *node)
{
    return CONTAINER_OF(node, Pin, link);
}

static uint64_t length_of(Extent extent)
{
    return extent.end - extent.start;
}

static bool holds(Extent outer, Extent inner)
{
    return outer.start <= inner.start && inner.end <= outer.end;
}

static void destroy(Pins *pins, Pin *pin)
{
    verbs.ibv_dereg_mr(pin->region);
    pins->count--;
    pins->bytes -= length_of(pin->extent);
    list_remove(&pin->link);
    free(pin);
}

void pins_close(Pins *pins)
{
    LIST_FOR_EACH (node, &pins->all)
        destroy(pins, pin_at(node));
}

void pins_drop_stale(Pins *pins)
{
    for (Extent changed; vigil_next(&pins->cursor, &changed);)
        LIST_FOR_EACH (node, &pins->all) {
            Pin *pin = pin_at(node);
            pin->is_kept &= changed.end <= pin->extent.start || pin->extent.end <= changed.start;
            if (!pin->is_kept && !pin->users)
                destroy(pins, pin);
        }
}

static bool drop_oldest(Pins *pins)
{
    LIST_FOR_EACH (node, &pins->all)
        if (!pin_at(node)->users) {
            destroy(pins, pin_at(node));
            return true;
        }
    return false;
}

/* NULL unless both drivers know dma-buf. */
static struct ibv_mr *register_dma_buf(const Port *port, Gpu *gpu, Extent extent, int rights)
{
    uintptr_t page = (uintptr_t)getpagesize(), first = extent.start / page * page;
    int file = gpu_dma_buf(gpu, (void *)first, ROUND_UP(extent.end, page) - first);
    if (file < 0)
        return NULL;
    struct ibv_mr *region = verbs.ibv_reg_dmabuf_mr(port->domain, extent.start - first,
                                                    length_of(extent), extent.start, file, rights);
    close(file);
    return region;
}

/* All of the program's memory is registered here; a GPU's also as any other, which works where the
 * kernel has a module for peer memory. The adapter is given the right to write even
 * where it only reads, as pages pinned without it may yet be replaced by copies. Memory that denies
 * that right serves only readers, and is not `lasting`. */
static struct ibv_mr *register_memory(const Port *port, Gpu *gpu, Extent extent, Purpose purpose,
                                      bool *is_lasting)
{
    static const int rights[] = {[PIN_FOR_READERS] = IBV_ACCESS_REMOTE_READ,
                                 [PIN_FOR_WINDOW] =
                                     IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE};
    void *start = (void *)extent.start;
    int all_rights = rights[purpose] | IBV_ACCESS_LOCAL_WRITE;
    struct ibv_mr *region =
        (gpu ? register_dma_buf(port, gpu, extent, all_rights) : NULL)
            ?: verbs.ibv_reg_mr(port->domain, start, length_of(extent), all_rights);
    *is_lasting = region;
    if (!region && errno == EFAULT && purpose == PIN_FOR_READERS)
        region = verbs.ibv_reg_mr(port->domain, start, length_of(extent), rights[purpose]);
    return region;
}

bool pins_make_room(Pins *pins)
{
    if (errno != ENOMEM)
        return false;
    if (drop_oldest(pins))
        return true;
    verbs_complain_of_limit("some long messages are copied");
    return false;
}

static struct ibv_mr *register_making_room(Pins *pins, const Port *port, Gpu *gpu, Extent extent,
                                           Purpose purpose, bool *is_lasting)
{
    struct ibv_mr *region;
    do
        region = register_memory(port, gpu, extent, purpose, is_lasting);
    while (!region && pins_make_room(pins));
    return region;
}

struct ibv_mr *pin_window(Pins *pins, const Port *port, Extent extent)
{
    return register_making_room(pins, port, NULL, extent, PIN_FOR_WINDOW, &(bool){});
}

static Pin *make(Pins *pins, const Port *port, Purpose purpose, Gpu *gpu, Extent extent,
                 bool is_watched)
{
    while (pins->count >= PINS_MAX || pins->bytes + length_of(extent) > pins->bytes_max)
        if (!drop_oldest(pins))
            return NULL;
    bool is_lasting;
    struct ibv_mr *region = register_making_room(pins, port, gpu, extent, purpose, &is_lasting);
    if (!region)
        return NULL;
    Pin *pin = allocate(sizeof *pin);
    *pin = (Pin){.region = region,
                 .port = port,
                 .extent = extent,
                 .purpose = purpose,
                 .users = 1,
                 .is_kept = is_watched && is_lasting};
    list_append(&pins->all, &pin->link);
    pins->count++;
    pins->bytes += length_of(extent);
    return pin;
}

/* A key that goes to a reader must open nothing but the buffer. */
static Pin *find(const Pins *pins, const Port *port, Purpose purpose, Extent whole, Extent part,
                 uint64_t allocation)
{
    for (const List *node = pins->all.previous; node != &pins->all; node = node->previous) {
        Pin *pin = pin_at(node);
        if (pin->is_kept && pin->port == port && pin->allocation == allocation &&
            holds(pin->extent, part) &&
            (purpose == PIN_LOCAL || (pin->purpose == purpose && holds(whole, pin->extent))))
            return pin;
    }
    return NULL;
}

void pins_drop_freed_on_gpu(Pins *pins)
{
    LIST_FOR_EACH (node, &pins->all) {
        Pin *pin = pin_at(node);
        if (pin->allocation && !pin->users &&
            gpu_allocation((void *)pin->extent.start).id != pin->allocation)
            destroy(pins, pin);
    }
}

/* Only for plain allocations: in the others, pages can change under one id. */
static Pin *acquire_on_gpu(Pins *pins, const Port *port, Purpose purpose, Extent whole, Extent part)
{
    if (!pins->has_reached_gpu && pins->gpu_refusals == GPU_REFUSALS_MAX)
        return NULL;
    Allocation allocation = gpu_allocation((void *)part.start);
    if (!allocation.has_ipc_handle ||
        !allocation_holds(allocation, (void *)part.start, length_of(part)))
        return NULL;
    Pin *pin = find(pins, port, purpose, whole, part, allocation.id);
    if (pin) {
        pin->users++;
        return pin;
    }
    pin = make(pins, port, purpose, allocation.gpu, part, true);
    if (pin)
        pin->allocation = allocation.id;
    pins->has_reached_gpu |= pin != NULL;
    pins->gpu_refusals += !pins->has_reached_gpu;
    return pin;
}

Pin *pin_acquire(Pins *pins, const Port *port, Purpose purpose, Buffer buffer, uint64_t offset,
                 uint64_t length)
{
    Extent whole = {(uintptr_t)buffer.base, (uintptr_t)buffer.base + buffer.length};
    Extent part = {whole.start + offset, whole.start + offset + length};
    if (buffer.layout)
        return acquire_on_gpu(pins, port, purpose, whole, part);
    bool is_certain = !vigil_is_behind();
    pins_drop_stale(pins);
    Pin *pin = is_certain ? find(pins, port, purpose, whole, part, 0) : NULL;
    if (pin) {
        pin->users++;
        return pin;
    }
    /* What could not be kept would be registered again for each part. */
    Extent slab = {part.start, smaller(larger(part.start + SLAB, part.end), whole.end)};
    bool is_watched = pins->may_keep && (shared_is_for_good((void *)slab.start, length_of(slab)) ||
                                         vigil_watch(slab));
    if (is_watched && slab.end > part.end)
        pin = make(pins, port, purpose, NULL, slab, true);
    return pin ?: make(pins, port, purpose, NULL, part, is_watched);
}

void pin_release(Pins *pins, Pin *pin)
{
    list_move(&pins->all, &pin->link);
    if (!--pin->users && !pin->is_kept)
        destroy(pins, pin);
}
