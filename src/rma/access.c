/* Put, get and update: check the epoch and the bounds, then take the shortest path to the bytes. */
#include <errno.h>
#include <stdckdint.h>

#include "base/uncached.h"
#include "rma/bounds.h"
#include "rma/route.h"

/* The kernel moves at most 2 GiB in a call. */
enum { COPY_MAX = 1 << 30 };

/* For the origin's side of a stretch, if it is not contiguous. */
static char packed_outgoing[UPDATE_MAX], packed_incoming[UPDATE_MAX];

/* The address here, or NULL unless the bytes are mapped and may be accessed. */
static inline char *find_mapped(Window *window, int rank, int64_t displacement, uint64_t length)
{
    const Target *target = window->targets[rank];
    int64_t offset;
    if (UNLIKELY(!target || !target->memory) || UNLIKELY(!(window->open_to_all | target->open)) ||
        UNLIKELY(ckd_mul(&offset, displacement, target->segment.unit)) ||
        UNLIKELY(!segment_holds(&target->segment, (uint64_t)offset, length)))
        return NULL;
    window->accessed = true;
    return target->memory + offset;
}

static inline void copy_contiguous(void *to, const void *from, uint64_t length)
{
    if (LIKELY(length < COPY_BY_HISTORY_FROM))
        copy_bytes(to, from, length);
    else
        copy_by_history(to, from, length);
}

bool window_try_put(Window *window, int rank, int64_t displacement, const void *from,
                    uint64_t length)
{
    char *place = find_mapped(window, rank, displacement, length);
    if (LIKELY(place)) {
        window->stored = true;
        copy_contiguous(place, from, length);
    }
    return place;
}

bool window_try_get(Window *window, int rank, int64_t displacement, void *to, uint64_t length)
{
    const char *place = find_mapped(window, rank, displacement, length);
    if (LIKELY(place))
        copy_contiguous(to, place, length);
    return place;
}

bool window_try_update(Window *window, int rank, int64_t displacement, Update update,
                       const void *operand, void *old, uint64_t length)
{
    char *place = find_mapped(window, rank, displacement, length);
    return LIKELY(place) &&
           update_try_word(window, window->targets[rank], update, place, length, operand, old);
}

/* Whether the span is mapped here, and if so what to add to an offset in it. */
static bool is_mapped(const Window *window, Target *target, Span span, uintptr_t *distance)
{
    *distance = (uintptr_t)target->memory;
    if (target->memory || target->desk == window->desk)
        return true;
    if (window->plan.flavour != WINDOW_DYNAMIC || !target->desk)
        return false;
    char *memory = regions_map(target, span.start, span.length);
    *distance = (uintptr_t)memory - span.start;
    return memory;
}

static bool move_stretch(Window *window, const Target *target, const Access *access,
                         const Stretch *stretch)
{
    Buffer outgoing = access->outgoing, incoming = access->incoming;
    uint64_t offset = stretch->offset, share = outgoing_share(access, offset, stretch->length);
    void *out = outgoing.layout ? packed_outgoing : buffer_moved(outgoing, offset).base;
    void *in = incoming.layout ? packed_incoming : buffer_moved(incoming, offset).base;
    if (outgoing.layout && share)
        buffer_read(outgoing, offset, out, share);
    bool reached;
    if (access->kind == ORDER_PUT)
        reached = stretch_write(stretch, out);
    else if (access->kind == ORDER_GET)
        reached = stretch_read(stretch, in);
    else
        reached = update_stretch(window, target, access->update, stretch, out, share,
                                 incoming.length ? in : NULL);
    if (reached && incoming.layout)
        buffer_write(incoming, offset, in, stretch->length);
    return reached;
}

/* Does the whole access from this side. `distance` turns offsets into addresses of `peer`. If
 * the kernel now forbids that, messages may repeat the access, unless it has updated something. */
static RmaResult move_alone(Window *window, const Target *target, const Access *access, int peer,
                            uintptr_t distance)
{
    Buffer place = buffer_moved(access->place, distance);
    if (peer == IN_THIS_PROCESS)
        place = target_locate(target, place);
    bool update = access->kind == ORDER_UPDATE;
    window->stored |= access->kind != ORDER_GET;
    if (peer == IN_THIS_PROCESS && !update) {
        if (access->kind == ORDER_PUT)
            buffer_copy(place, access->outgoing, place.length);
        else
            buffer_copy(access->incoming, place, place.length);
        return RMA_OK;
    }
    bool staged = update || access->outgoing.layout || access->incoming.layout;
    Stretch stretch = {.place = place, .peer = peer, .endpoint = window->plan.endpoint};
    for (; stretch.offset < place.length; stretch.offset += stretch.length) {
        /* Two ranks that update each other would otherwise never find each other listening. */
        if (update && stretch.offset && peer != IN_THIS_PROCESS)
            core_progress(window->plan.endpoint);
        stretch.length = next_length(access, stretch.offset, staged ? UPDATE_MAX : COPY_MAX);
        if (!move_stretch(window, target, access, &stretch))
            return errno == EPERM && !(update && stretch.offset) ? RMA_NO_SHORTCUT
                                                                 : RMA_BAD_ADDRESS;
    }
    return RMA_OK;
}

static RmaResult take_shortcut(Window *window, Target *target, const Access *access, Span span)
{
    uintptr_t distance;
    if (is_mapped(window, target, span, &distance))
        return move_alone(window, target, access, IN_THIS_PROCESS, distance);
    Route route = route_choose(window, target, access);
    if (route != ROUTE_KERNEL)
        return route == ROUTE_DONE ? RMA_OK : RMA_NO_SHORTCUT;
    RmaResult result =
        move_alone(window, target, access, target->peer, (uintptr_t)target->segment.base);
    if (result != RMA_NO_SHORTCUT)
        return result;
    target->is_closed = true;
    route_prepare_messages(window, target);
    return result;
}

static NOINLINE RmaResult access_site(Window *window, const Site *site, Access *access,
                                      Transfer **unfinished)
{
    Target *target = window_target(window, site->rank);
    if (!window->open_to_all && !target->open)
        return RMA_NO_EPOCH;
    int64_t offset;
    if (ckd_mul(&offset, site->displacement, target->segment.unit) ||
        ckd_add(&offset, offset, (intptr_t)site->shape.base))
        return RMA_OUTSIDE_WINDOW;
    access->place = (Buffer){(void *)(intptr_t)offset, site->shape.layout, site->shape.length};
    Span span;
    if (!bounds_check(window, target,
                      &(Stretch){.place = access->place, .length = access->place.length}, &span))
        return RMA_OUTSIDE_WINDOW;
    window->accessed = true;

    /* One origin's updates apply in order, so no shortcut may overtake a message. */
    if (access->kind != ORDER_UPDATE || !target_is_busy(target)) {
        RmaResult result = take_shortcut(window, target, access, span);
        if (result != RMA_NO_SHORTCUT)
            return result;
    }
    Transfer *transfer = order_access(window, target, access);
    if (unfinished)
        *unfinished = transfer;
    return RMA_OK;
}

RmaResult window_put(Window *window, const Site *site, Buffer from, Transfer **unfinished)
{
    from.length = site->shape.length;
    return access_site(window, site, &(Access){.kind = ORDER_PUT, .outgoing = from}, unfinished);
}

RmaResult window_get(Window *window, const Site *site, Buffer to, Transfer **unfinished)
{
    to.length = site->shape.length;
    return access_site(window, site, &(Access){.kind = ORDER_GET, .incoming = to}, unfinished);
}

RmaResult window_update(Window *window, const Site *site, Update update, Buffer operand, Buffer old,
                        Transfer **unfinished)
{
    Access access = {.kind = ORDER_UPDATE, .update = update, .outgoing = operand, .incoming = old};
    return access_site(window, site, &access, unfinished);
}
