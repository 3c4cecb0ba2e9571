/* Every number in an order is another process's word, and is checked here before it is used. */
#include "layout/layout.h"
#include "rma/order.h"

static bool update_is_sound(const Order *order, uint64_t operand_length)
{
    Update update = order->update;
    if (update.element >= ELEMENT_COUNT || order->length % element_sizes[update.element])
        return false;
    if (update.operation == UPDATE_COMPARE_AND_SWAP)
        return order->length == element_sizes[update.element] &&
               operand_length == 2 * (uint64_t)order->length;
    return operand_length <= order->length && operand_length % element_sizes[update.element] == 0 &&
           kernel_find(update.operation, update.element);
}

static bool access_is_sound(OrderKind kind, const Order *order, uint64_t data_length)
{
    if (order->length > ORDER_DATA_MAX || order->offset > INT64_MAX - ORDER_DATA_MAX)
        return false;
    if (kind == ORDER_UPDATE)
        return update_is_sound(order, data_length);
    return kind == ORDER_GET || data_length == order->length;
}

static bool shape_continues(const Target *origin, uint64_t whole, const Order *order,
                            uint64_t length)
{
    uint64_t arrived = origin ? origin->shape_arrived : 0;
    return order->offset == arrived && (!arrived || whole == origin->shape_length) &&
           length <= whole - arrived;
}

bool order_is_sound(const Window *window, int peer, Tag header, const Order *order, size_t size)
{
    if (size < sizeof *order || !window->desk || order->origin >= window->plan.members.size ||
        window_peer(window, order->origin) != peer)
        return false;
    const Target *origin = window->targets[order->origin];
    if (order->is_shaped && !(origin && origin->shape_received && origin->shape_received->size))
        return false;
    if (order->is_errand && !window_desk(window, order->origin))
        return false;
    OrderKind kind = header.high % ORDER_KINDS;
    if (kind <= ORDER_UPDATE)
        return access_is_sound(kind, order, size - sizeof *order);
    if (kind <= ORDER_BULK_GET)
        return order->offset <= INT64_MAX;
    if (kind == ORDER_SHAPE)
        return shape_continues(origin, header.low, order, size - sizeof *order);
    return kind != ORDER_LOCK || header.low <= LOCK_SHARED_IF_FREE;
}
