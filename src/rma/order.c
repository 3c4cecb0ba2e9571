/* The origin's side of the general path. An operation that expects replies is a Transfer, whose
 * address is its ticket. Transfers are numbered, so a flush waits only for those begun before it,
 * whatever other threads add.
 */
#include "rma/order.h"

#include <stdlib.h>

#include "base/fatal.h"

/* Bounds the memory that replies can take up at targets, and transfers here. */
enum { REPLIES_DUE_MAX = 256 };

struct Transfer {
    List in_target, in_window;
    Window *window;
    Target *target;
    uint64_t number;
    int events_due; /* replies, the end of `bulk`, and the issuer's letting go */
    Buffer buffer;
    uint64_t received;
    void (*on_end)(void *context);
    void *context;
    Operation bulk;
};

/* Keeps the window's list of busy targets true. */
static void review(Window *window, Target *target)
{
    bool busy = target->unconfirmed || !list_is_empty(&target->transfers);
    if (busy == target_is_busy(target))
        return;
    if (busy) {
        list_append(&window->busy_targets, &target->busy);
    } else {
        list_remove(&target->busy);
        list_init(&target->busy);
    }
}

void orders_mark_unconfirmed(Window *window, Target *target)
{
    target->unconfirmed = true;
    review(window, target);
}

static Transfer *transfer_begin(Window *window, Target *target, Buffer buffer)
{
    Transfer *transfer = allocate(sizeof *transfer);
    transfer->window = window;
    transfer->target = target;
    transfer->number = window->transfers_begun++;
    transfer->events_due = 1;
    transfer->buffer = buffer;
    transfer->received = 0;
    transfer->on_end = NULL;
    if (buffer.layout)
        layout_retain(buffer.layout);
    list_append(&target->transfers, &transfer->in_target);
    list_append(&window->transfers, &transfer->in_window);
    /* Its end will show that all earlier orders were served. */
    target->unconfirmed = false;
    review(window, target);
    return transfer;
}

/* Returns the transfer, or NULL if that was its last event. */
static Transfer *transfer_count_event(Transfer *transfer)
{
    if (--transfer->events_due)
        return transfer;
    list_remove(&transfer->in_target);
    list_remove(&transfer->in_window);
    review(transfer->window, transfer->target);
    if (transfer->buffer.layout)
        layout_release(transfer->buffer.layout);
    if (transfer->on_end)
        transfer->on_end(transfer->context);
    free(transfer);
    return NULL;
}

void transfer_watch(Transfer *transfer, void (*on_end)(void *context), void *context)
{
    transfer->on_end = on_end;
    transfer->context = context;
}

/* Counts one more event to come from the target, and gives the ticket for it. */
static uint64_t transfer_expect(Transfer *transfer)
{
    transfer->events_due++;
    transfer->window->replies_due++;
    return (uintptr_t)transfer;
}

void order_take_reply(uint64_t ticket, const void *data, uint64_t length)
{
    Transfer *transfer = (Transfer *)(uintptr_t)ticket;
    Window *window = transfer->window;
    if (length)
        buffer_write(transfer->buffer, transfer->received, data, length);
    transfer->received += length;
    window->replies_due--;
    transfer_count_event(transfer);
    window_wake_self(window);
}

static void bulk_ended(Operation *bulk)
{
    order_take_reply((uintptr_t)CONTAINER_OF(bulk, Transfer, bulk), NULL, 0);
}

bool orders_have_room(const Window *window, const Target *target)
{
    return window->replies_due < REPLIES_DUE_MAX &&
           !core_is_backlogged(window->plan.endpoint, target->peer);
}

static void send_bare(const Window *window, int peer, OrderKind kind, uint64_t word,
                      const void *order, uint64_t length)
{
    core_send_active(window->plan.endpoint, peer, ACTIVE_WINDOW, order_header(window, kind, word),
                     buffer_of_bytes(order, length), (Buffer){0}, 0, 0);
}

static Transfer *order_bulk(Window *window, Target *target, const Access *access)
{
    Endpoint *endpoint = window->plan.endpoint;
    bool put = access->kind == ORDER_PUT;
    OrderKind kind = put ? ORDER_BULK_PUT : ORDER_BULK_GET;
    CORE_WAIT_UNTIL(endpoint, orders_have_room(window, target));
    Transfer *transfer = transfer_begin(window, target, put ? access->outgoing : access->incoming);
    Operation *bulk = &transfer->bulk;
    Tag tag = bulk_tag(window, kind);
    ListedOrder listed;
    listed.order = (Order){.ticket = put ? transfer_expect(transfer) : 0, .piece_count = 1};
    listed.pieces[0] = (struct iovec){access->place.base, access->place.length};
    if (!put)
        core_receive(endpoint, bulk, (Pattern){tag, EXACT_MASK, target->peer}, transfer->buffer,
                     CORE_UNATTENDED);
    send_bare(window, target->peer, kind, 0, &listed, sizeof(Order) + sizeof(struct iovec));
    if (put)
        core_send(endpoint, bulk, target->peer, tag, transfer->buffer, CORE_UNATTENDED);
    if (!operation_has_ended(bulk)) {
        transfer_expect(transfer);
        bulk->on_end = bulk_ended;
    }
    return transfer_count_event(transfer);
}

/* Sends the order for as much as fits from `offset` on, and returns that length. */
static uint64_t order_stretch(Window *window, Target *target, const Access *access, uint64_t offset,
                              uint64_t ticket)
{
    ListedOrder listed;
    Pieces pieces = {.list = listed.pieces};
    pieces_list(&pieces, access->place, offset, ORDER_DATA_MAX,
                access->kind == ORDER_UPDATE ? element_sizes[access->update.element] : 1);
    uint16_t count = pieces.count > 1 ? (uint16_t)pieces.count : 0;
    listed.order = (Order){.ticket = ticket,
                           .length = (uint16_t)pieces.length,
                           .wants_data = ticket != 0,
                           .piece_count = count,
                           .update = access->update};
    core_send_active(window->plan.endpoint, target->peer, ACTIVE_WINDOW,
                     order_header(window, access->kind, (uintptr_t)listed.pieces[0].iov_base),
                     buffer_of_bytes(&listed, sizeof(Order) + count * sizeof(struct iovec)),
                     access->outgoing, offset,
                     operand_share(access->outgoing, offset, pieces.length, access->place.length));
    return pieces.length;
}

Transfer *order_access(Window *window, Target *target, const Access *access)
{
    if (access->kind != ORDER_UPDATE && !access->place.layout && access->place.length >= BULK_MIN)
        return order_bulk(window, target, access);
    Transfer *transfer =
        access->incoming.length ? transfer_begin(window, target, access->incoming) : NULL;
    for (uint64_t offset = 0; offset < access->place.length;) {
        CORE_WAIT_UNTIL(window->plan.endpoint, orders_have_room(window, target));
        uint64_t ticket = transfer ? transfer_expect(transfer) : 0;
        offset += order_stretch(window, target, access, offset, ticket);
    }
    if (transfer)
        return transfer_count_event(transfer);
    orders_mark_unconfirmed(window, target);
    return NULL;
}

void order_signal(Window *window, int rank, OrderKind kind, uint64_t argument, int *answers_due)
{
    if (answers_due)
        ++*answers_due;
    Order order = {.ticket = (uintptr_t)answers_due};
    send_bare(window, window_peer(window, rank), kind, argument, &order, sizeof order);
}

static void close_orders(Window *window, Target *target, Finish finish)
{
    if (!target->unconfirmed || finish == ORDERS_SENT)
        return;
    if (finish == ORDERS_FOLLOWED) {
        target->unconfirmed = false;
        review(window, target);
        return;
    }
    Transfer *transfer = transfer_begin(window, target, (Buffer){0});
    Order order = {.ticket = transfer_expect(transfer)};
    send_bare(window, target->peer, ORDER_CONFIRM, 0, &order, sizeof order);
    transfer_count_event(transfer);
}

static bool have_ended(const Window *window, const Target *target, uint64_t begun)
{
    const List *list = target ? &target->transfers : &window->transfers;
    if (list_is_empty(list))
        return true;
    const Transfer *oldest = target ? CONTAINER_OF(list->next, Transfer, in_target)
                                    : CONTAINER_OF(list->next, Transfer, in_window);
    return oldest->number >= begun;
}

RmaResult orders_finish(Window *window, Target *target, Finish finish)
{
    if (target)
        close_orders(window, target, finish);
    else
        LIST_FOR_EACH (link, &window->busy_targets)
            close_orders(window, CONTAINER_OF(link, Target, busy), finish);
    uint64_t begun = window->transfers_begun;
    CORE_WAIT_UNTIL(window->plan.endpoint, have_ended(window, target, begun));
    return orders_verdict(window);
}

RmaResult orders_verdict(Window *window)
{
    if (LIKELY(!window->refused))
        return RMA_OK;
    window->refused = false;
    return RMA_REFUSED;
}
