/* The target's side of the general path. It checks every order against its own window, since an
 * origin on another host cannot know what is attached. A refused order changes nothing, and is
 * still answered, so that the origin does not hang.
 */
#include <stdlib.h>

#include "base/fatal.h"
#include "base/hash.h"
#include "rma/order.h"

enum { BUCKETS = 256 };

static Window *buckets[BUCKETS];

typedef struct {
    Operation operation;
    Window *window;
    int peer;
    uint64_t ticket;
} Bulk;

static Window **link_to(uint64_t context)
{
    Window **link = &buckets[hash_scramble(context) % BUCKETS];
    while (*link && (*link)->plan.context != context)
        link = &(*link)->next_in_bucket;
    return link;
}

static void respond(const Window *window, int peer, OrderKind kind, uint64_t ticket,
                    const void *data, uint64_t length)
{
    core_send_active(window->plan.endpoint, peer, ACTIVE_WINDOW, order_header(window, kind, ticket),
                     (Buffer){0}, buffer_of_bytes(data, length), 0, length);
}

void serve_answer(const Window *window, int peer, uint64_t ticket)
{
    respond(window, peer, ORDER_ANSWER, ticket, NULL, 0);
}

static void reply_to(const Window *window, int peer, const Order *order, const void *data,
                     uint64_t length)
{
    respond(window, peer, order->errand_seat ? ORDER_ERRAND_REPLY : ORDER_REPLY, order->ticket,
            data, length);
}

void serve_unattended(Window *window)
{
    if (!window->serving)
        core_serve(window->plan.endpoint, 1);
    window->serving = true;
}

/* Turns the order's offsets into addresses, or tells the origin that it cannot. */
static bool locate(Window *window, int peer, const Order *order, uint64_t offset, Pieces *pieces)
{
    Target *self = window_target(window, window->plan.rank);
    struct iovec only = {(void *)(uintptr_t)offset, order->length};
    const struct iovec *given = order->piece_count ? (const struct iovec *)(order + 1) : &only;
    pieces->count = order->piece_count ? order->piece_count : 1;
    for (int index = 0; index < pieces->count; index++) {
        uintptr_t start = (uintptr_t)given[index].iov_base, length = given[index].iov_len;
        if (window->plan.flavour == WINDOW_DYNAMIC
                ? !regions_cover(self, start, length)
                : !segment_holds(&self->segment, start, length)) {
            respond(window, peer, ORDER_REFUSAL, 0, NULL, 0);
            return false;
        }
        pieces->list[index] = (struct iovec){(void *)((uintptr_t)self->memory + start), length};
    }
    pieces->length = order->length;
    return true;
}

static void serve_access(Window *window, int peer, Tag header, const Order *order, size_t size)
{
    static char gathered[ORDER_DATA_MAX];
    struct iovec list[PIECES_MAX];
    Pieces pieces = {.peer = IN_THIS_PROCESS, .list = list};
    size_t skipped = sizeof *order + order->piece_count * sizeof *list;
    const char *data = (const char *)order + skipped, *reply = gathered;
    OrderKind kind = header.high % ORDER_KINDS;
    if (!locate(window, peer, order, header.low, &pieces))
        pieces.length = 0;
    else if (kind == ORDER_PUT)
        pieces_write(&pieces, data);
    else if (kind == ORDER_UPDATE)
        update_pieces(window, window->targets[window->plan.rank], order->update, &pieces, data,
                      size - skipped, order->wants_data ? gathered : NULL);
    else if (pieces.count == 1)
        reply = list[0].iov_base;
    else
        pieces_read(&pieces, gathered);
    if (order->ticket)
        reply_to(window, peer, order, reply, order->wants_data ? pieces.length : 0);
}

static void bulk_served(Operation *operation)
{
    Bulk *bulk = CONTAINER_OF(operation, Bulk, operation);
    if (bulk->ticket)
        respond(bulk->window, bulk->peer, ORDER_REPLY, bulk->ticket, NULL, 0);
    bulk->window->bulks_served--;
    window_wake_self(bulk->window);
    free(bulk);
}

/* A refused transfer still runs, with no room or no data, because the origin has begun its half. */
static void serve_bulk(Window *window, int peer, OrderKind kind, const Order *order)
{
    struct iovec piece = {0};
    locate(window, peer, order, 0, &(Pieces){.list = &piece});
    Buffer buffer = buffer_of_bytes(piece.iov_base, piece.iov_len);
    Bulk *bulk = allocate(sizeof *bulk);
    *bulk = (Bulk){.window = window, .peer = peer, .ticket = order->ticket};
    window->bulks_served++;
    Tag tag = bulk_tag(window, kind);
    if (kind == ORDER_BULK_PUT)
        core_receive(window->plan.endpoint, &bulk->operation, (Pattern){tag, EXACT_MASK, peer},
                     buffer, CORE_UNATTENDED);
    else
        core_send(window->plan.endpoint, &bulk->operation, peer, tag, buffer, CORE_UNATTENDED);
    if (operation_has_ended(&bulk->operation))
        bulk_served(&bulk->operation);
    else
        bulk->operation.on_end = bulk_served;
}

static void serve_signal(Window *window, int peer, OrderKind kind, uint64_t argument,
                         const Order *order)
{
    switch (kind) {
    case ORDER_CONFIRM:
        /* An empty errand announces orders that cannot be taken back if this rank then leaves. */
        reply_to(window, peer, order, NULL, 0);
        if (order->errand_seat)
            serve_unattended(window);
        return;
    case ORDER_LOCK:
        lock_acquire_for(window, peer, order->ticket, argument);
        return;
    case ORDER_UNLOCK:
        lock_release(window, window->plan.rank, argument, NULL);
        serve_answer(window, peer, order->ticket);
        return;
    case ORDER_LOCK_MOVED:
        lock_grant_proxies(window);
        return;
    case ORDER_POST:
        window_target(window, (int)argument)->posts++;
        break;
    case ORDER_COMPLETE:
        window->completions_due--;
        break;
    default:
        break;
    }
    window_wake_self(window);
}

/* The helper would take its time from the program's computing, so it lets the origin do the work.
 */
static bool accept_errand(const Window *window, const Order *order)
{
    if (core_is_helping(window->plan.endpoint))
        return false;
    Desk *origin = &window->board[order->errand_seat - 1];
    if (errand_claim(origin, order->ticket))
        return true;
    /* Relaxed: it is a hint. */
    atomic_store_explicit(&origin->errand_found_late, order->ticket, memory_order_relaxed);
    return false;
}

static void serve_order(Window *window, int peer, Tag header, const Order *order, size_t size)
{
    OrderKind kind = header.high % ORDER_KINDS;
    if (order->errand_seat && !accept_errand(window, order))
        return;
    if (kind <= ORDER_UPDATE)
        serve_access(window, peer, header, order, size);
    else if (kind <= ORDER_BULK_GET)
        serve_bulk(window, peer, kind, order);
    else
        serve_signal(window, peer, kind, header.low, order);
}

static void handle(void *endpoint, int peer, Tag header, const void *payload, size_t size)
{
    OrderKind kind = header.high % ORDER_KINDS;
    if (kind == ORDER_REPLY) {
        order_take_reply(header.low, payload, size);
        return;
    }
    if (kind == ORDER_ANSWER) {
        --*(int *)(uintptr_t)header.low;
        core_wake(endpoint, core_self(endpoint));
        return;
    }
    Window *window = *link_to(header.high - kind);
    /* A signal that nobody had to wait for may arrive after its window is freed. */
    if (!window)
        return;
    if (kind == ORDER_ERRAND_REPLY)
        errand_take_reply(window, payload, size);
    else if (kind == ORDER_REFUSAL)
        window->refused = true;
    else
        serve_order(window, peer, header, payload, size);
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
