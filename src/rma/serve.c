/* The target's side of the general path. It checks every order against its own window, since an
 * origin on another host cannot know what is attached. A refused order changes nothing, and is
 * still answered, so that the origin does not hang.
 */
#include <stdlib.h>

#include "base/fatal.h"
#include "base/hash.h"
#include "layout/layout.h"
#include "rma/bounds.h"
#include "rma/order.h"

enum { BUCKETS = 256 };

static Window *buckets[BUCKETS];

typedef struct {
    Operation operation;
    Window *window;
    int peer;
    uint64_t ticket;
    Layout *shape; /* retained, or NULL */
} Bulk;

static Window **link_to(uint64_t context)
{
    Window **link = &buckets[hash_scramble(context) % BUCKETS];
    while (*link && (*link)->plan.context != context)
        link = &(*link)->next_in_bucket;
    return link;
}

static void respond(const Window *window, int peer, OrderKind kind, uint64_t ticket)
{
    core_send_active(window->plan.endpoint, peer, ACTIVE_WINDOW, order_header(window, kind, ticket),
                     (Buffer){}, (Buffer){}, 0, 0);
}

void serve_answer(const Window *window, int peer, uint64_t ticket, bool agrees)
{
    core_send_active(window->plan.endpoint, peer, ACTIVE_WINDOW,
                     order_header(window, ORDER_ANSWER, ticket),
                     buffer_of_bytes(&agrees, agrees ? 0 : sizeof agrees), (Buffer){}, 0, 0);
}

static void reply_to(const Window *window, int peer, const Order *order, Buffer data,
                     uint64_t offset, uint64_t length)
{
    Tag header =
        order_header(window, order->is_errand ? ORDER_ERRAND_REPLY : ORDER_REPLY, order->ticket);
    core_send_active(window->plan.endpoint, peer, ACTIVE_WINDOW, header, (Buffer){}, data, offset,
                     length);
}

void serve_unattended(Window *window)
{
    if (!window->serving)
        core_serve(window->plan.endpoint, 1);
    window->serving = true;
}

void serve_on_demand(Window *window)
{
    /* The helper is started by its first duty, and from then on a nudge wakes it. */
    core_serve(window->plan.endpoint, 1);
    core_serve(window->plan.endpoint, -1);
}

/* Finds the stretch that an order is about. If that is outside the window, it tells the origin, and
 * gives an empty one. */
static Stretch locate(Window *window, int peer, uint64_t start, const Order *order, uint64_t offset,
                      uint64_t length)
{
    Target *self = window_target(window, window->plan.rank);
    Layout *shape = order->is_shaped ? window->targets[order->origin]->shape_received : NULL;
    Stretch stretch = {
        {(void *)(uintptr_t)start, shape, offset + length}, offset, length, IN_THIS_PROCESS, NULL};
    if (!bounds_check(window, self, &stretch, &(Span){})) {
        respond(window, peer, ORDER_REFUSAL, order->is_errand ? 0 : order->ticket);
        return (Stretch){};
    }
    stretch.place = target_locate(self, buffer_moved(stretch.place, (uintptr_t)self->memory));
    return stretch;
}

static void serve_access(Window *window, int peer, Tag header, const Order *order, size_t size)
{
    static char old[ORDER_DATA_MAX];
    OrderKind kind = header.high % ORDER_KINDS;
    Stretch stretch = locate(window, peer, header.low, order, order->offset, order->length);
    if (stretch.length && kind == ORDER_PUT) {
        stretch_write(&stretch, order + 1);
    } else if (stretch.length && kind == ORDER_UPDATE) {
        update_stretch(window, window->targets[window->plan.rank], order->update, &stretch,
                       order + 1, size - sizeof *order, order->wants_data ? old : NULL);
        stretch.place = buffer_of_bytes(old, stretch.length);
        stretch.offset = 0;
    }
    if (order->ticket)
        reply_to(window, peer, order, stretch.place, stretch.offset,
                 order->wants_data ? stretch.length : 0);
}

static void take_shape(Window *window, uint64_t whole, const Order *order, size_t size)
{
    Target *origin = window_target(window, order->origin);
    uint64_t length = size - sizeof *order;
    origin->shape_length = whole;
    origin->shape_arrived += length;
    /* It grows as it arrives, so a mere claim of length takes no memory. */
    origin->shape_text = reallocate(origin->shape_text, origin->shape_arrived, 1);
    memcpy(origin->shape_text + order->offset, order + 1, length);
    if (origin->shape_arrived < whole)
        return;
    if (origin->shape_received)
        layout_release(origin->shape_received);
    origin->shape_received = layout_decode(origin->shape_text, whole);
    if (!origin->shape_received)
        fatal("cannot rebuild a datatype that rank %d of a window has sent", order->origin);
    free(origin->shape_text);
    origin->shape_text = NULL;
    origin->shape_arrived = 0;
}

static void bulk_served(Operation *operation)
{
    Bulk *bulk = CONTAINER_OF(operation, Bulk, operation);
    if (bulk->ticket)
        respond(bulk->window, bulk->peer, ORDER_REPLY, bulk->ticket);
    bulk->window->bulks_served--;
    window_wake_self(bulk->window);
    if (bulk->shape)
        layout_release(bulk->shape);
    free(bulk);
}

/* A refused transfer still runs, with no room or no data, because the origin has begun its half. */
static void serve_bulk(Window *window, int peer, Tag header, const Order *order)
{
    OrderKind kind = header.high % ORDER_KINDS;
    Buffer buffer = locate(window, peer, header.low, order, 0, order->offset).place;
    buffer_retain(buffer);
    Bulk *bulk = allocate(sizeof *bulk);
    uint64_t ticket = kind == ORDER_BULK_PUT ? order->ticket : 0; /* a get's data is its reply */
    *bulk = (Bulk){.window = window, .peer = peer, .ticket = ticket, .shape = buffer.layout};
    window->bulks_served++;
    Tag tag = bulk_tag(window, kind);
    if (kind == ORDER_BULK_PUT)
        core_receive(window->plan.endpoint, &bulk->operation, (Pattern){tag, EXACT_MASK, peer},
                     buffer, CORE_UNATTENDED);
    else
        core_send(window->plan.endpoint, &bulk->operation, peer, tag, buffer, CORE_UNATTENDED);
    operation_when_ended(&bulk->operation, bulk_served);
}

static void serve_signal(Window *window, int peer, OrderKind kind, uint64_t argument,
                         const Order *order)
{
    switch (kind) {
    case ORDER_CONFIRM:
        /* An empty errand, like a summons, announces orders that cannot be taken back if this rank
         * then leaves. */
        reply_to(window, peer, order, (Buffer){}, 0, 0);
        if (order->is_errand || argument == CONFIRM_AND_KEEP_SERVING)
            serve_unattended(window);
        return;
    case ORDER_LOCK:
        lock_acquire_for(window, peer, order->ticket, argument);
        return;
    case ORDER_UNLOCK:
        lock_release(window, window->plan.rank, argument);
        if (order->ticket)
            respond(window, peer, ORDER_REPLY, order->ticket);
        return;
    case ORDER_LOCK_MOVED:
        lock_grant_proxies(window);
        return;
    case ORDER_POST:
        window_target(window, order->origin)->posts++;
        break;
    case ORDER_COMPLETE:
        window_target(window, order->origin)->exposures--;
        window->completions_due--;
        break;
    default:
        break;
    }
    window_wake_self(window);
}

/* The helper would take its time from the program, so it leaves the work to the origin. */
static bool accept_errand(const Window *window, const Order *order)
{
    if (core_is_helping(window->plan.endpoint))
        return false;
    Desk *origin = window_desk(window, order->origin);
    if (errand_claim(origin, order->ticket))
        return true;
    /* Relaxed: it is a hint. */
    atomic_store_explicit(&origin->errand_found_late, order->ticket, memory_order_relaxed);
    return false;
}

static void serve_order(Window *window, int peer, Tag header, const Order *order, size_t size)
{
    OrderKind kind = header.high % ORDER_KINDS;
    if (order->is_errand && !accept_errand(window, order))
        return;
    if (kind <= ORDER_UPDATE)
        serve_access(window, peer, header, order, size);
    else if (kind <= ORDER_BULK_GET)
        serve_bulk(window, peer, header, order);
    else if (kind == ORDER_SHAPE)
        take_shape(window, header.low, order, size);
    else
        serve_signal(window, peer, kind, header.low, order);
}

/* Returns false if the message makes no sense. */
static bool take(Endpoint *endpoint, int peer, Tag header, const void *payload, size_t size)
{
    OrderKind kind = header.high % ORDER_KINDS;
    if (kind == ORDER_REPLY)
        return order_take_reply(peer, header.low, payload, size);
    if (kind == ORDER_ANSWER) {
        core_wake(endpoint, core_self(endpoint));
        return order_take_answer(peer, header.low, !size);
    }
    Window *window = *link_to(header.high - kind);
    /* A signal that nobody had to wait for may arrive after its window is freed. */
    if (!window)
        return true;
    if (kind == ORDER_ERRAND_REPLY)
        return errand_take_reply(window, payload, size);
    if (kind == ORDER_REFUSAL)
        return order_take_refusal(window, peer, header.low);
    if (!order_is_sound(window, peer, header, payload, size))
        return false;
    serve_order(window, peer, header, payload, size);
    return true;
}

static void handle(void *endpoint, int peer, Tag header, const void *payload, size_t size)
{
    if (UNLIKELY(!take(endpoint, peer, header, payload, size)))
        fatal("peer %d sent a message about a window (kind %d) that makes no sense", peer,
              (int)(header.high % ORDER_KINDS));
}

void serve_add_window(Window *window)
{
    core_set_handler(window->plan.endpoint, ACTIVE_WINDOW, handle, window->plan.endpoint);
    *link_to(window->plan.context) = window;
}

void serve_remove_window(Window *window)
{
    if (window->serving)
        core_serve(window->plan.endpoint, -1);
    *link_to(window->plan.context) = window->next_in_bucket;
}
