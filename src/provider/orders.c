/* Orders: the active messages that have a target read, write or update its memory.
 *
 * Each is answered when it has taken effect. Data of a short access rides in the order or the
 * answer. That of a long one is a matched message, whose tag is the origin's ticket.
 */
#include "coll/kernel.h"
#include "provider/provider.h"

enum { HANDLER_ORDER, HANDLER_ANSWER };

static_assert(2 * INJECT_MAX <= SHORT_ACCESS_MAX && sizeof(Order) + SHORT_ACCESS_MAX <= ACTIVE_MAX,
              "an order holds a short write, or operands and what they are compared with");

static const Element elements[] = {
    [FI_INT8] = ELEMENT_INT8,
    [FI_UINT8] = ELEMENT_UINT8,
    [FI_INT16] = ELEMENT_INT16,
    [FI_UINT16] = ELEMENT_UINT16,
    [FI_INT32] = ELEMENT_INT32,
    [FI_UINT32] = ELEMENT_UINT32,
    [FI_INT64] = ELEMENT_INT64,
    [FI_UINT64] = ELEMENT_UINT64,
    [FI_FLOAT] = ELEMENT_FLOAT,
    [FI_DOUBLE] = ELEMENT_DOUBLE,
    [FI_FLOAT_COMPLEX] = ELEMENT_COMPLEX_FLOAT,
    [FI_DOUBLE_COMPLEX] = ELEMENT_COMPLEX_DOUBLE,
    [FI_LONG_DOUBLE] = ELEMENT_LONG_DOUBLE,
    [FI_LONG_DOUBLE_COMPLEX] = ELEMENT_COMPLEX_LONG_DOUBLE,
};

static const Operator operators[] = {
    [FI_MIN] = OPERATOR_MIN,          [FI_MAX] = OPERATOR_MAX,
    [FI_SUM] = OPERATOR_SUM,          [FI_PROD] = OPERATOR_PRODUCT,
    [FI_LOR] = OPERATOR_LOGICAL_OR,   [FI_LAND] = OPERATOR_LOGICAL_AND,
    [FI_BOR] = OPERATOR_BIT_OR,       [FI_BAND] = OPERATOR_BIT_AND,
    [FI_LXOR] = OPERATOR_LOGICAL_XOR, [FI_BXOR] = OPERATOR_BIT_XOR,
    [FI_ATOMIC_READ] = OPERATOR_NONE, [FI_ATOMIC_WRITE] = OPERATOR_REPLACE,
};

/* Comparisons are offered on integers alone, whose equality is that of their bytes. */
size_t atomic_element_size(unsigned type, unsigned operation)
{
    if (type >= COUNT_OF(elements))
        return 0;
    bool is_offered = operation < COUNT_OF(operators)
                          ? kernel_find(operators[operation], elements[type]) != NULL
                          : atomic_compares(operation) && type <= FI_UINT64;
    return is_offered ? element_sizes[elements[type]] : 0;
}

static bool comparison_holds(const Order *order, const void *given, const void *present,
                             size_t size)
{
    uint64_t least;
    kernel_find(OPERATOR_MIN, elements[order->type])(&least, given, present, size);
    bool is_equal = !memcmp(given, present, size), is_at_most = !memcmp(given, &least, size);
    switch (order->operation) {
    case FI_CSWAP:
        return is_equal;
    case FI_CSWAP_NE:
        return !is_equal;
    case FI_CSWAP_LE:
        return is_at_most;
    case FI_CSWAP_LT:
        return is_at_most && !is_equal;
    case FI_CSWAP_GE:
        return !is_at_most || is_equal;
    default:
        return !is_at_most;
    }
}

/* `body` is the operands, after what they are compared with if the operation compares. */
static void update(const Order *order, unsigned char *memory, const unsigned char *body)
{
    Element element = elements[order->type];
    size_t size = element_sizes[element];
    if (order->operation == FI_MSWAP) {
        for (size_t at = 0; at < order->length; at++)
            memory[at] = (body[order->length + at] & body[at]) | (memory[at] & ~body[at]);
    } else if (atomic_compares(order->operation)) {
        for (size_t at = 0; at < order->length; at += size)
            if (comparison_holds(order, body + at, memory + at, size))
                memcpy(memory + at, body + order->length + at, size);
    } else if (order->operation != FI_ATOMIC_READ) {
        kernel_find(operators[order->operation], element)(memory, body, memory, order->length);
    }
}

/* An origin that wanted no completion may have closed its endpoint by now. */
static void answer(Port *port, int peer, uint64_t ticket, int error, Buffer result)
{
    if (core_try_connect(port->endpoint, peer))
        core_send_active(port->endpoint, peer, HANDLER_ANSWER, (Tag){ticket, (uint64_t)error},
                         result, (Buffer){}, 0, 0);
}

static void report_write(Port *port, int peer, uint64_t length, uint64_t data)
{
    uint64_t flags = FI_COMPLETION | FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA;
    port_report(port,
                (Completion){.entry = {.flags = flags, .len = length, .data = data},
                             .source = port->capabilities & FI_SOURCE ? port_find_source(port, peer)
                                                                      : FI_ADDR_NOTAVAIL});
}

static void end_long_write(Operation *receive)
{
    Request *request = request_of(receive);
    if (request->flags & FI_REMOTE_CQ_DATA && !request->error)
        report_write(request->port, request->peer, receive->buffer.length, request->data);
    answer(request->port, request->peer, request->origin_ticket, request->error, (Buffer){});
    request_release(request);
}

/* A write that is refused is received into nothing, so that its send ends. */
static void serve_long_write(Port *port, int peer, uint64_t ticket, const Order *order, int error,
                             void *memory)
{
    Request *request = request_make(port, peer, order->has_data ? FI_REMOTE_CQ_DATA : 0, NULL);
    request->origin_ticket = ticket;
    request->data = order->data;
    request->error = error;
    core_receive(port->endpoint, &request->operation,
                 (Pattern){{ticket, TAG_WRITTEN}, {UINT64_MAX, TAG_KIND_MASK}, peer},
                 buffer_of_bytes(memory, error ? 0 : order->length), CORE_UNATTENDED);
    operation_when_ended(&request->operation, end_long_write);
}

static void end_long_read(Operation *send)
{
    request_release(request_of(send));
}

static void serve_long_read(Port *port, int peer, uint64_t ticket, Buffer memory)
{
    if (!core_try_connect(port->endpoint, peer))
        return;
    answer(port, peer, ticket, 0, (Buffer){});
    Request *request = request_make(port, peer, 0, NULL);
    core_send(port->endpoint, &request->operation, peer, (Tag){ticket, TAG_READ}, memory,
              CORE_UNATTENDED);
    operation_when_ended(&request->operation, end_long_read);
}

static bool is_sensible(const Order *order, size_t length)
{
    if (length < sizeof *order || order->kind > ORDER_FETCH)
        return false;
    length -= sizeof *order;
    if (order->kind == ORDER_WRITE)
        return order->length > SHORT_ACCESS_MAX || length == order->length;
    if (order->kind < ORDER_UPDATE)
        return true;
    size_t size = atomic_element_size(order->type, order->operation);
    return size && order->length <= INJECT_MAX && !(order->length % size) &&
           (order->operation == FI_ATOMIC_READ ||
            length == (atomic_compares(order->operation) ? 2 : 1) * order->length);
}

static uint64_t access_of(const Order *order)
{
    if (order->kind == ORDER_FETCH)
        return FI_REMOTE_READ | (order->operation == FI_ATOMIC_READ ? 0 : FI_REMOTE_WRITE);
    return order->kind == ORDER_READ ? FI_REMOTE_READ : FI_REMOTE_WRITE;
}

static void serve_order(void *context, int peer, Tag header, const void *payload, size_t length)
{
    Port *port = context;
    const Order *order = payload;
    if (!is_sensible(order, length))
        fatal("peer %d sent an order that makes no sense; is it another version of Dunlin?", peer);
    void *memory = NULL;
    bool is_allowed = !order->length || domain_locate(port->domain, order->key, order->address,
                                                      order->length, access_of(order), &memory);
    bool is_long = order->length > SHORT_ACCESS_MAX;
    Buffer range = buffer_of_bytes(memory, order->length);
    if (order->kind == ORDER_WRITE && is_long) {
        serve_long_write(port, peer, header.high, order, is_allowed ? 0 : FI_EACCES, memory);
    } else if (!is_allowed) {
        answer(port, peer, header.high, FI_EACCES, (Buffer){});
    } else if (is_long) {
        serve_long_read(port, peer, header.high, range);
    } else {
        bool returns = order->kind == ORDER_READ || order->kind == ORDER_FETCH;
        unsigned char before[INJECT_MAX];
        if (order->kind == ORDER_FETCH) {
            copy_bytes(before, memory, order->length);
            range.base = before;
        }
        if (order->kind == ORDER_WRITE)
            copy_bytes(memory, order + 1, order->length);
        else if (order->kind >= ORDER_UPDATE && order->length)
            update(order, memory, (const unsigned char *)(order + 1));
        if (order->has_data)
            report_write(port, peer, order->length, order->data);
        answer(port, peer, header.high, 0, returns ? range : (Buffer){});
    }
}

static void take_answer(void *context, int peer, Tag header, const void *result, size_t length)
{
    const Port *port = context;
    Request *request = header.high < port->request_count ? port->requests[header.high] : NULL;
    if (!request || request->peer != peer || !request->awaited ||
        length > request->operation.buffer.length)
        fatal("peer %d answered an order that it was not given", peer);
    Operation *operation = &request->operation;
    if (length)
        buffer_write(operation->buffer, 0, result, length);
    request->error = (int)header.low;
    if (request->error && operation->progress == OPERATION_POSTED)
        core_cancel(port->endpoint, operation);
    request_advance(operation);
}

void orders_serve(Port *port)
{
    core_set_handler(port->endpoint, HANDLER_ORDER, serve_order, port);
    core_set_handler(port->endpoint, HANDLER_ANSWER, take_answer, port);
}

void order_send(Request *request, Buffer head, Buffer body)
{
    request->awaited++;
    core_send_active(request->port->endpoint, request->peer, HANDLER_ORDER,
                     (Tag){request->ticket, 0}, head, body, 0, body.length);
}
