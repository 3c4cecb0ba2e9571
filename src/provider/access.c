/* Reads, writes and atomic operations at their origin. Each becomes an order (orders.c), and
 * completes when that is answered, which meets every level of completion.
 */
#include "provider/provider.h"

#define ACCESS_FLAGS (FI_COMPLETION | FI_MORE | FI_INJECT | FI_REMOTE_CQ_DATA | COMPLETION_LEVELS)

/* The calls that inject never complete, though a failure is still reported. */
#define UNREPORTED FI_PEEK

/* Returns a peer or an error. Orders that cannot leave are copied, so none is added to those. */
static int target_of(Port *port, fi_addr_t address, uint64_t flags)
{
    if (flags & ~(ACCESS_FLAGS | UNREPORTED))
        return -FI_EBADFLAGS;
    int peer = port_destination(port, address);
    return peer >= 0 && core_is_backlogged(port->endpoint, peer) ? -FI_EAGAIN : peer;
}

/* The request takes over the layout of `local`. */
static Request *begin(Port *port, int peer, Buffer local, uint64_t flags, void *context)
{
    flags |= flags & UNREPORTED ? 0 : port->sending.forced;
    Request *request = request_make(port, peer, flags & ~(FI_REMOTE_CQ_DATA | UNREPORTED), context);
    request->operation.buffer = local;
    return request;
}

static ssize_t start_access(OrderKind kind, struct fid_ep *fid, const struct fi_msg_rma *message,
                            uint64_t flags)
{
    HOLD_LOCK();
    Port *port = port_of(fid);
    Buffer local;
    bool is_write = kind == ORDER_WRITE;
    int peer = message->rma_iov_count == 1 ? target_of(port, message->addr, flags) : -FI_EINVAL;
    int error = peer < 0 ? peer : buffer_gather(message->msg_iov, message->iov_count, &local);
    if (error)
        return error;
    if (local.length > message->rma_iov->len ||
        (is_write && flags & FI_INJECT && local.length > INJECT_MAX)) {
        buffer_release(local);
        return -FI_EMSGSIZE;
    }
    Order order = {.key = message->rma_iov->key,
                   .address = message->rma_iov->addr,
                   .length = local.length,
                   .data = (uint32_t)message->data,
                   .kind = (uint8_t)kind,
                   .has_data = is_write && flags & FI_REMOTE_CQ_DATA};
    Request *request = begin(port, peer, local, flags | FI_RMA | (is_write ? FI_WRITE : FI_READ),
                             message->context);
    bool is_long = local.length > SHORT_ACCESS_MAX;
    order_send(request, buffer_of_bytes(&order, sizeof order),
               is_write && !is_long ? local : (Buffer){});
    if (!is_long)
        return 0;
    request->awaited++;
    if (is_write)
        core_send(port->endpoint, &request->operation, peer, (Tag){request->ticket, TAG_WRITTEN},
                  local, CORE_UNATTENDED);
    else
        core_receive(port->endpoint, &request->operation,
                     (Pattern){{request->ticket, TAG_READ}, {UINT64_MAX, TAG_KIND_MASK}, peer},
                     local, CORE_UNATTENDED);
    operation_when_ended(&request->operation, request_advance);
    return 0;
}

typedef struct {
    const struct fi_ioc *pieces;
    size_t count;
} Elements;

/* They must come to `length` bytes. */
static int gather_elements(Elements elements, size_t size, uint64_t length, Buffer *buffer)
{
    struct iovec pieces[PIECES_MAX];
    uint64_t sum = 0;
    if (elements.count > PIECES_MAX)
        return -FI_EINVAL;
    for (size_t index = 0; index < elements.count; index++) {
        pieces[index] =
            (struct iovec){elements.pieces[index].addr,
                           smaller(elements.pieces[index].count, INJECT_MAX + 1) * size};
        sum += pieces[index].iov_len;
    }
    return sum == length ? buffer_gather(pieces, elements.count, buffer) : -FI_EINVAL;
}

static int pack_elements(Elements elements, size_t size, uint64_t length, unsigned char **packed)
{
    Buffer buffer;
    int error = gather_elements(elements, size, length, &buffer);
    if (error)
        return error;
    buffer_read(buffer, 0, *packed, length);
    buffer_release(buffer);
    *packed += length;
    return 0;
}

/* `form` is 0, FI_FETCH_ATOMIC or FI_COMPARE_ATOMIC. */
static ssize_t start_atomic(uint64_t form, struct fid_ep *fid, const struct fi_msg_atomic *message,
                            Elements compared, Elements results, uint64_t flags)
{
    HOLD_LOCK();
    Port *port = port_of(fid);
    struct fi_atomic_attr limit;
    int peer = message->rma_iov_count == 1 ? target_of(port, message->addr, flags) : -FI_EINVAL;
    int error = peer < 0 ? peer
                         : fi_query_atomic(&port->domain->fid, message->datatype, message->op,
                                           &limit, form);
    if (error || message->rma_iov->count > limit.count)
        return error ?: -FI_EMSGSIZE;
    struct {
        Order order;
        unsigned char body[SHORT_ACCESS_MAX];
    } whole;
    uint64_t length = message->rma_iov->count * limit.size;
    unsigned char *end = whole.body;
    Buffer result = {};
    if (form == FI_COMPARE_ATOMIC)
        error = pack_elements(compared, limit.size, length, &end);
    if (!error && message->op != FI_ATOMIC_READ)
        error = pack_elements((Elements){message->msg_iov, message->iov_count}, limit.size, length,
                              &end);
    if (!error && form)
        error = gather_elements(results, limit.size, length, &result);
    if (error)
        return error;
    whole.order = (Order){.key = message->rma_iov->key,
                          .address = message->rma_iov->addr,
                          .length = length,
                          .data = (uint32_t)message->data,
                          .kind = form ? ORDER_FETCH : ORDER_UPDATE,
                          .has_data = (flags & FI_REMOTE_CQ_DATA) != 0,
                          .type = (uint8_t)message->datatype,
                          .operation = (uint8_t)message->op};
    order_send(begin(port, peer, result, flags | FI_ATOMIC | (form ? FI_READ : FI_WRITE),
                     message->context),
               buffer_of_bytes(&whole, sizeof(Order) + (size_t)(end - whole.body)), (Buffer){});
    return 0;
}

/* The forms of the calls. Memory needs no descriptor. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define ELEMENTS(bytes, count) (&(struct fi_ioc){(void *)(bytes), count})

static uint64_t with_defaults(struct fid_ep *fid, uint64_t flags)
{
    return flags & UNREPORTED ? flags | FI_INJECT : flags | port_of(fid)->sending.flags;
}

static ssize_t access_as(OrderKind kind, uint64_t flags, struct fid_ep *fid,
                         const struct iovec *pieces, size_t count, uint64_t data, fi_addr_t peer,
                         uint64_t address, uint64_t key, void *context)
{
    struct fi_rma_iov range = {address, SIZE_MAX, key};
    struct fi_msg_rma message = {pieces, NULL, count, peer, &range, 1, context, data};
    return start_access(kind, fid, &message, with_defaults(fid, flags));
}

static ssize_t read_bytes(struct fid_ep *fid, void *bytes, size_t length, void *descriptor,
                          fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
    return access_as(ORDER_READ, 0, fid, PIECE(bytes, length), 1, 0, peer, address, key, context);
}

static ssize_t read_vector(struct fid_ep *fid, const struct iovec *pieces, void **descriptors,
                           size_t count, fi_addr_t peer, uint64_t address, uint64_t key,
                           void *context)
{
    return access_as(ORDER_READ, 0, fid, pieces, count, 0, peer, address, key, context);
}

static ssize_t read_message(struct fid_ep *fid, const struct fi_msg_rma *message, uint64_t flags)
{
    return start_access(ORDER_READ, fid, message, flags);
}

static ssize_t write_bytes(struct fid_ep *fid, const void *bytes, size_t length, void *descriptor,
                           fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
    return access_as(ORDER_WRITE, 0, fid, PIECE(bytes, length), 1, 0, peer, address, key, context);
}

static ssize_t write_vector(struct fid_ep *fid, const struct iovec *pieces, void **descriptors,
                            size_t count, fi_addr_t peer, uint64_t address, uint64_t key,
                            void *context)
{
    return access_as(ORDER_WRITE, 0, fid, pieces, count, 0, peer, address, key, context);
}

static ssize_t write_message(struct fid_ep *fid, const struct fi_msg_rma *message, uint64_t flags)
{
    return start_access(ORDER_WRITE, fid, message, flags);
}

static ssize_t write_injected(struct fid_ep *fid, const void *bytes, size_t length, fi_addr_t peer,
                              uint64_t address, uint64_t key)
{
    return access_as(ORDER_WRITE, UNREPORTED, fid, PIECE(bytes, length), 1, 0, peer, address, key,
                     NULL);
}

static ssize_t write_data(struct fid_ep *fid, const void *bytes, size_t length, void *descriptor,
                          uint64_t data, fi_addr_t peer, uint64_t address, uint64_t key,
                          void *context)
{
    return access_as(ORDER_WRITE, FI_REMOTE_CQ_DATA, fid, PIECE(bytes, length), 1, data, peer,
                     address, key, context);
}

static ssize_t write_injected_data(struct fid_ep *fid, const void *bytes, size_t length,
                                   uint64_t data, fi_addr_t peer, uint64_t address, uint64_t key)
{
    return access_as(ORDER_WRITE, UNREPORTED | FI_REMOTE_CQ_DATA, fid, PIECE(bytes, length), 1,
                     data, peer, address, key, NULL);
}

struct fi_ops_rma access_operations = {.size = sizeof access_operations,
                                       .read = read_bytes,
                                       .readv = read_vector,
                                       .readmsg = read_message,
                                       .write = write_bytes,
                                       .writev = write_vector,
                                       .writemsg = write_message,
                                       .inject = write_injected,
                                       .writedata = write_data,
                                       .injectdata = write_injected_data};

static ssize_t atomic_as(uint64_t form, uint64_t flags, struct fid_ep *fid, Elements operands,
                         Elements compared, Elements results, fi_addr_t peer, uint64_t address,
                         uint64_t key, enum fi_datatype type, enum fi_op operation, void *context)
{
    struct fi_rma_ioc range = {address, 0, key};
    Elements counted = form ? results : operands;
    for (size_t index = 0; index < counted.count; index++)
        range.count += counted.pieces[index].count;
    struct fi_msg_atomic message = {
        operands.pieces, NULL, operands.count, peer, &range, 1, type, operation, context, 0};
    return start_atomic(form, fid, &message, compared, results, with_defaults(fid, flags));
}

static ssize_t update_vector(struct fid_ep *fid, const struct fi_ioc *operands, void **descriptors,
                             size_t count, fi_addr_t peer, uint64_t address, uint64_t key,
                             enum fi_datatype type, enum fi_op operation, void *context)
{
    return atomic_as(0, 0, fid, (Elements){operands, count}, (Elements){}, (Elements){}, peer,
                     address, key, type, operation, context);
}

static ssize_t update_bytes(struct fid_ep *fid, const void *operands, size_t count,
                            void *descriptor, fi_addr_t peer, uint64_t address, uint64_t key,
                            enum fi_datatype type, enum fi_op operation, void *context)
{
    return update_vector(fid, ELEMENTS(operands, count), NULL, 1, peer, address, key, type,
                         operation, context);
}

static ssize_t update_message(struct fid_ep *fid, const struct fi_msg_atomic *message,
                              uint64_t flags)
{
    return start_atomic(0, fid, message, (Elements){}, (Elements){}, flags);
}

static ssize_t update_injected(struct fid_ep *fid, const void *operands, size_t count,
                               fi_addr_t peer, uint64_t address, uint64_t key,
                               enum fi_datatype type, enum fi_op operation)
{
    return atomic_as(0, UNREPORTED, fid, (Elements){ELEMENTS(operands, count), 1}, (Elements){},
                     (Elements){}, peer, address, key, type, operation, NULL);
}

static ssize_t fetch_vector(struct fid_ep *fid, const struct fi_ioc *operands, void **descriptors,
                            size_t count, struct fi_ioc *results, void **result_descriptors,
                            size_t result_count, fi_addr_t peer, uint64_t address, uint64_t key,
                            enum fi_datatype type, enum fi_op operation, void *context)
{
    return atomic_as(FI_FETCH_ATOMIC, 0, fid, (Elements){operands, count}, (Elements){},
                     (Elements){results, result_count}, peer, address, key, type, operation,
                     context);
}

static ssize_t fetch_bytes(struct fid_ep *fid, const void *operands, size_t count, void *descriptor,
                           void *results, void *result_descriptor, fi_addr_t peer, uint64_t address,
                           uint64_t key, enum fi_datatype type, enum fi_op operation, void *context)
{
    return fetch_vector(fid, ELEMENTS(operands, count), NULL, 1, ELEMENTS(results, count), NULL, 1,
                        peer, address, key, type, operation, context);
}

static ssize_t fetch_message(struct fid_ep *fid, const struct fi_msg_atomic *message,
                             struct fi_ioc *results, void **result_descriptors, size_t result_count,
                             uint64_t flags)
{
    return start_atomic(FI_FETCH_ATOMIC, fid, message, (Elements){},
                        (Elements){results, result_count}, flags);
}

static ssize_t compare_vector(struct fid_ep *fid, const struct fi_ioc *operands, void **descriptors,
                              size_t count, const struct fi_ioc *compared,
                              void **compared_descriptors, size_t compared_count,
                              struct fi_ioc *results, void **result_descriptors,
                              size_t result_count, fi_addr_t peer, uint64_t address, uint64_t key,
                              enum fi_datatype type, enum fi_op operation, void *context)
{
    return atomic_as(FI_COMPARE_ATOMIC, 0, fid, (Elements){operands, count},
                     (Elements){compared, compared_count}, (Elements){results, result_count}, peer,
                     address, key, type, operation, context);
}

static ssize_t compare_bytes(struct fid_ep *fid, const void *operands, size_t count,
                             void *descriptor, const void *compared, void *compared_descriptor,
                             void *results, void *result_descriptor, fi_addr_t peer,
                             uint64_t address, uint64_t key, enum fi_datatype type,
                             enum fi_op operation, void *context)
{
    return compare_vector(fid, ELEMENTS(operands, count), NULL, 1, ELEMENTS(compared, count), NULL,
                          1, ELEMENTS(results, count), NULL, 1, peer, address, key, type, operation,
                          context);
}

static ssize_t compare_message(struct fid_ep *fid, const struct fi_msg_atomic *message,
                               const struct fi_ioc *compared, void **compared_descriptors,
                               size_t compared_count, struct fi_ioc *results,
                               void **result_descriptors, size_t result_count, uint64_t flags)
{
    return start_atomic(FI_COMPARE_ATOMIC, fid, message, (Elements){compared, compared_count},
                        (Elements){results, result_count}, flags);
}

static int most_elements(uint64_t form, struct fid_ep *fid, enum fi_datatype type,
                         enum fi_op operation, size_t *count)
{
    struct fi_atomic_attr limit = {};
    int error = fi_query_atomic(&port_of(fid)->domain->fid, type, operation, &limit, form);
    *count = limit.count;
    return error;
}

static int can_update(struct fid_ep *fid, enum fi_datatype type, enum fi_op operation,
                      size_t *count)
{
    return most_elements(0, fid, type, operation, count);
}

static int can_fetch(struct fid_ep *fid, enum fi_datatype type, enum fi_op operation, size_t *count)
{
    return most_elements(FI_FETCH_ATOMIC, fid, type, operation, count);
}

static int can_compare(struct fid_ep *fid, enum fi_datatype type, enum fi_op operation,
                       size_t *count)
{
    return most_elements(FI_COMPARE_ATOMIC, fid, type, operation, count);
}

struct fi_ops_atomic atomic_operations = {.size = sizeof atomic_operations,
                                          .write = update_bytes,
                                          .writev = update_vector,
                                          .writemsg = update_message,
                                          .inject = update_injected,
                                          .readwrite = fetch_bytes,
                                          .readwritev = fetch_vector,
                                          .readwritemsg = fetch_message,
                                          .compwrite = compare_bytes,
                                          .compwritev = compare_vector,
                                          .compwritemsg = compare_message,
                                          .writevalid = can_update,
                                          .readwritevalid = can_fetch,
                                          .compwritevalid = can_compare};
