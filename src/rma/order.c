/* The origin's side of the general path. An operation that expects replies is a Transfer, which
 * has a ticket. Transfers are numbered, so a flush waits only for those begun before it,
 * whatever other threads add.
 */
#include "rma/order.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/fatal.h"
#include "layout/layout.h"
#include "rma/ticket.h"

/* Bounds the memory that replies can take up at targets, and transfers here. */
enum { REPLIES_DUE_MAX = 256 };

enum { SILENCE_TO_NUDGE = 50 * MICROSECOND };

struct Transfer {
    List in_target, in_window;
    Window *window;
    Target *target;
    uint64_t number, ticket;
    int events_due; /* replies, the end of `bulk`, and the issuer's letting go */
    int replies_due;
    Buffer buffer;
    uint64_t received, room; /* of data in replies */
    bool refused;
    bool only_confirms; /* all of its data, if any, went out in order */
    bool may_lag;       /* its data moves apart from the orders, so later ones can overtake it */
    TransferEnd *on_end;
    void *context;
    union {
        Operation bulk;
        Access direct;
    };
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
        list_withdraw(&target->busy);
        if (target->engagement.is_open)
            target->engagement.closed_at = clock_now();
        target->engagement.is_open = false;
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
    transfer->ticket = ticket_issue(TICKET_OF_TRANSFER, target->peer, transfer);
    transfer->events_due = 1;
    transfer->replies_due = 0;
    transfer->buffer = buffer;
    transfer->received = transfer->room = 0;
    transfer->refused = transfer->only_confirms = transfer->may_lag = false;
    transfer->on_end = NULL;
    buffer_retain(buffer);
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
    ticket_retire(transfer->ticket);
    list_remove(&transfer->in_target);
    list_remove(&transfer->in_window);
    review(transfer->window, transfer->target);
    buffer_release(transfer->buffer);
    if (transfer->on_end)
        transfer->on_end(transfer->context, transfer->refused);
    free(transfer);
    return NULL;
}

void transfer_watch(Transfer *transfer, TransferEnd *on_end, void *context)
{
    transfer->on_end = on_end;
    transfer->context = context;
}

/* Counts one more event to come from the target. */
static void transfer_expect(Transfer *transfer)
{
    transfer->events_due++;
    transfer->window->replies_due++;
}

static uint64_t transfer_expect_reply(Transfer *transfer, uint64_t length)
{
    transfer_expect(transfer);
    transfer->replies_due++;
    transfer->room += length;
    return transfer->ticket;
}

static void transfer_hear(Transfer *transfer)
{
    Window *window = transfer->window;
    window->replies_due--;
    transfer_count_event(transfer);
    window_wake_self(window);
}

bool order_take_reply(int peer, uint64_t ticket, const void *data, uint64_t length)
{
    Transfer *transfer = ticket_subject(TICKET_OF_TRANSFER, peer, ticket);
    if (!transfer || !transfer->replies_due || length > transfer->room - transfer->received)
        return false;
    if (length)
        buffer_write(transfer->buffer, transfer->received, data, length);
    transfer->received += length;
    transfer->replies_due--;
    transfer_hear(transfer);
    return true;
}

bool order_take_answer(int peer, uint64_t ticket, bool agrees)
{
    Answer *answer = ticket_subject(TICKET_OF_ANSWER, peer, ticket);
    if (answer) {
        *answer = agrees ? SIGNAL_GRANTED : SIGNAL_DECLINED;
        ticket_retire(ticket);
    }
    return answer;
}

bool order_take_refusal(Window *window, int peer, uint64_t ticket)
{
    Transfer *transfer = ticket_subject(TICKET_OF_TRANSFER, peer, ticket);
    window->refused = true;
    if (transfer)
        transfer->refused = true;
    return transfer || !ticket;
}

static void bulk_ended(Operation *bulk)
{
    transfer_hear(CONTAINER_OF(bulk, Transfer, bulk));
}

bool orders_have_room(const Window *window, const Target *target)
{
    return window->replies_due < REPLIES_DUE_MAX &&
           !core_is_backlogged(window->plan.endpoint, target->peer);
}

/* Any wait ends a burst, whose orders would share a network's packets. */
static void await_room(const Window *window, const Target *target)
{
    if (!orders_have_room(window, target))
        CORE_WAIT_UNTIL(window->plan.endpoint, orders_have_room(window, target));
}

static void send_order(const Window *window, int peer, OrderKind kind, uint64_t word, Order *order,
                       Buffer data, uint64_t offset, uint64_t length)
{
    order->origin = window->plan.rank;
    core_send_active(window->plan.endpoint, peer, ACTIVE_WINDOW, order_header(window, kind, word),
                     buffer_of_bytes(order, sizeof *order), data, offset, length);
}

static void send_bare(const Window *window, int peer, OrderKind kind, uint64_t word, Order *order)
{
    send_order(window, peer, kind, word, order, (Buffer){}, 0, 0);
}

/* Makes a layout the target's shape, and returns whether there is one. It does not wait, so no
 * other thread can change the shape before the caller's order has followed. */
static bool send_shape(const Window *window, Target *target, Layout *layout)
{
    if (!layout || layout == target->shape_sent)
        return layout;
    uint64_t length;
    char *text = layout_encode(layout, &length);
    if (!text)
        fatal("out of memory to describe a datatype to a window's target");
    for (uint64_t offset = 0; offset < length; offset += ORDER_DATA_MAX)
        send_order(window, target->peer, ORDER_SHAPE, length, &(Order){.offset = offset},
                   buffer_of_bytes(text, length), offset,
                   length - offset < ORDER_DATA_MAX ? length - offset : ORDER_DATA_MAX);
    free(text);
    layout_retain(layout);
    if (target->shape_sent)
        layout_release(target->shape_sent);
    target->shape_sent = layout;
    return true;
}

static Transfer *order_bulk(Window *window, Target *target, const Access *access)
{
    Endpoint *endpoint = window->plan.endpoint;
    bool put = access->kind == ORDER_PUT;
    OrderKind kind = put ? ORDER_BULK_PUT : ORDER_BULK_GET;
    await_room(window, target);
    Transfer *transfer = transfer_begin(window, target, put ? access->outgoing : access->incoming);
    Operation *bulk = &transfer->bulk;
    Tag tag = bulk_tag(window, kind);
    Order order = {.ticket = put ? transfer_expect_reply(transfer, 0) : transfer->ticket,
                   .is_shaped = send_shape(window, target, access->place.layout),
                   .offset = access->place.length};
    if (put)
        core_defer(endpoint, target->peer);
    else
        core_receive(endpoint, bulk, (Pattern){tag, EXACT_MASK, target->peer}, transfer->buffer,
                     CORE_UNATTENDED);
    send_bare(window, target->peer, kind, (uintptr_t)access->place.base, &order);
    if (put)
        core_send(endpoint, bulk, target->peer, tag, transfer->buffer, CORE_UNATTENDED);
    bool is_sent = transfer->only_confirms = operation_has_ended(bulk);
    transfer->may_lag = !is_sent;
    if (!is_sent) {
        transfer_expect(transfer);
        bulk->on_end = bulk_ended;
    }
    transfer = transfer_count_event(transfer);
    return is_sent ? NULL : transfer;
}

void order_stretch(Window *window, Target *target, const Access *access, uint64_t offset,
                   uint64_t length, uint64_t ticket, bool is_errand)
{
    bool is_shaped = send_shape(window, target, access->place.layout);
    Order order = {.ticket = ticket,
                   .is_shaped = is_shaped,
                   .is_errand = is_errand,
                   .wants_data = access->incoming.length != 0,
                   .length = (uint16_t)length,
                   .update = access->update,
                   .offset = offset};
    send_order(window, target->peer, access->kind, (uintptr_t)access->place.base, &order,
               access->outgoing, offset, outgoing_share(access, offset, length));
}

/* What the fabric has failed to move goes as orders, all at once, since a callback cannot wait. */
static void direct_ended(void *context, bool worked)
{
    Transfer *transfer = context;
    const Access *access = &transfer->direct;
    for (uint64_t offset = 0, length; !worked && offset < access->place.length; offset += length) {
        length = next_length(access, offset, ORDER_DATA_MAX);
        order_stretch(transfer->window, transfer->target, access, offset, length,
                      transfer_expect_reply(transfer, access->incoming.length ? length : 0), false);
    }
    transfer_hear(transfer);
}

/* Has the fabric do a contiguous put or get, with no help from the target. Returns NULL if it will
 * not. Its end says nothing of earlier orders. */
static Transfer *try_direct(Window *window, Target *target, const Access *access)
{
    bool is_put = access->kind == ORDER_PUT, was_unconfirmed = target->unconfirmed;
    Buffer local = is_put ? access->outgoing : access->incoming;
    if (access->kind == ORDER_UPDATE || local.layout || access->place.layout ||
        local.length > EXPOSED_ACCESS_MAX)
        return NULL;
    Transfer *transfer = transfer_begin(window, target, local);
    target->unconfirmed = was_unconfirmed;
    transfer->may_lag = true;
    transfer->direct = *access;
    NetAccess request = {target->key, (uintptr_t)access->place.base,
                         local.base,  (uint32_t)local.length,
                         is_put,      direct_ended,
                         transfer};
    if (core_access_exposed(window->plan.endpoint, target->peer, &request))
        transfer_expect(transfer);
    return transfer_count_event(transfer);
}

Transfer *order_access(Window *window, Target *target, const Access *access)
{
    Transfer *direct = target->key ? try_direct(window, target, access) : NULL;
    if (direct)
        return direct;
    if (access->kind != ORDER_UPDATE &&
        access->place.length >= (target->desk ? BULK_MIN : NETWORK_BULK_MIN))
        return order_bulk(window, target, access);
    Transfer *transfer =
        access->incoming.length ? transfer_begin(window, target, access->incoming) : NULL;
    for (uint64_t offset = 0, length; offset < access->place.length; offset += length) {
        /* A neighbour may be asking, with little patience, whether to do the same to this rank. */
        if (offset && target->desk)
            core_progress(window->plan.endpoint);
        await_room(window, target);
        length = next_length(access, offset, ORDER_DATA_MAX);
        uint64_t ticket = transfer ? transfer_expect_reply(transfer, length) : 0;
        /* An order that brings nothing back can share a write with the one that confirms it. */
        if (!transfer)
            core_defer(window->plan.endpoint, target->peer);
        order_stretch(window, target, access, offset, length, ticket, false);
    }
    if (transfer)
        return transfer_count_event(transfer);
    orders_mark_unconfirmed(window, target);
    return NULL;
}

void order_signal(Window *window, int rank, OrderKind kind, uint64_t argument, Answer *answer)
{
    int peer = window_peer(window, rank);
    if (answer)
        *answer = SIGNAL_PENDING;
    Order order = {.ticket = answer ? ticket_issue(TICKET_OF_ANSWER, peer, answer) : 0};
    send_bare(window, peer, kind, argument, &order);
}

void order_await_answer(const Window *window, const Answer *answer)
{
    CORE_WAIT_UNTIL(window->plan.endpoint, *answer != SIGNAL_PENDING);
}

/* Sends a signal whose reply confirms all earlier orders. */
static void ask_to_confirm(Window *window, Target *target, OrderKind kind, uint64_t argument)
{
    Transfer *transfer = transfer_begin(window, target, (Buffer){});
    transfer->only_confirms = true;
    Order order = {.ticket = transfer_expect_reply(transfer, 0)};
    send_bare(window, target->peer, kind, argument, &order);
    transfer_count_event(transfer);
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
    ask_to_confirm(window, target, ORDER_CONFIRM, CONFIRM_ONLY);
}

typedef enum { ALL_TRANSFERS, UNSENT_TRANSFERS, LAGGING_TRANSFERS } Selection;

static bool have_ended(const Window *window, const Target *target, uint64_t begun,
                       Selection selection)
{
    const List *list = target ? &target->transfers : &window->transfers;
    for (const List *link = list->next; link != list; link = link->next) {
        const Transfer *transfer = target ? CONTAINER_OF(link, Transfer, in_target)
                                          : CONTAINER_OF(link, Transfer, in_window);
        if (selection == LAGGING_TRANSFERS ? transfer->may_lag
                                           : selection == ALL_TRANSFERS || !transfer->only_confirms)
            return transfer->number >= begun;
    }
    return true;
}

static void nudge_busy_targets(Window *window)
{
    LIST_FOR_EACH (link, &window->busy_targets)
        core_nudge(window->plan.endpoint, CONTAINER_OF(link, Target, busy)->peer);
}

COLD static void tell_of_busy_targets(const Window *window)
{
    LIST_FOR_EACH (link, &window->busy_targets) {
        core_awaits_thing(window->plan.endpoint, "the end of accesses", window->plan.context);
        core_awaits_peer(window->plan.endpoint, CONTAINER_OF(link, Target, busy)->peer);
    }
}

/* A silent target has gone to compute, and its helper would take milliseconds to look in unasked.
 */
static void wait_for_transfers(Window *window, const Target *target, Selection selection)
{
    uint64_t begun = window->transfers_begun;
    int64_t silence = SILENCE_TO_NUDGE;
    for (Waiter waiter = {}; !have_ended(window, target, begun, selection);) {
        if (waiter.since && clock_now() - waiter.since > silence) {
            nudge_busy_targets(window);
            silence *= 2;
        }
        if (UNLIKELY(waiter.is_asked)) {
            tell_of_busy_targets(window);
            core_give_account(window->plan.endpoint, &waiter);
        }
        core_wait_step(window->plan.endpoint, &waiter);
    }
}

void orders_summon(Window *window, Target *target)
{
    ask_to_confirm(window, target, ORDER_CONFIRM, CONFIRM_AND_KEEP_SERVING);
    wait_for_transfers(window, target, ALL_TRANSFERS);
    target->was_summoned = true;
}

void orders_unlock(Window *window, int rank, bool exclusive)
{
    Target *target = window->targets[rank];
    if (target)
        wait_for_transfers(window, target, LAGGING_TRANSFERS);
    if (target && target->unconfirmed)
        ask_to_confirm(window, target, ORDER_UNLOCK, exclusive);
    else
        order_signal(window, rank, ORDER_UNLOCK, exclusive, NULL);
}

RmaResult orders_finish(Window *window, Target *target, Finish finish)
{
    if (target)
        close_orders(window, target, finish);
    else
        LIST_FOR_EACH (link, &window->busy_targets)
            close_orders(window, CONTAINER_OF(link, Target, busy), finish);
    wait_for_transfers(window, target,
                       finish == ORDERS_CONFIRMED ? ALL_TRANSFERS : UNSENT_TRANSFERS);
    /* A refusal is reported once. */
    if (LIKELY(!window->refused))
        return RMA_OK;
    window->refused = false;
    return RMA_REFUSED;
}
