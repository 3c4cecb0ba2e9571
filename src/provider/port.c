/* The life of a port, and of its requests.
 *
 * A request ends when all that it awaits has come: the end of its operation in the core, the answer
 * to its order, or both. Its ticket names it to the peer, and stays the same when it is reused.
 */
#include "base/clock.h"
#include "layout/layout.h"
#include "provider/provider.h"

enum { LEAST_ROOM = 64 };

/* How long a close waits for transfers that a peer may still be copying into or out of. */
static const int64_t CLOSING_PATIENCE = (int64_t)2 * SECOND;

int buffer_gather(const struct iovec *pieces, size_t count, Buffer *buffer)
{
    *buffer = count ? buffer_of_bytes(pieces->iov_base, pieces->iov_len) : (Buffer){};
    if (LIKELY(count <= 1))
        return 0;
    if (count > PIECES_MAX)
        return -FI_EINVAL;
    LayoutBuilder builder = {};
    for (size_t index = 0; index < count; index++)
        layout_add(&builder, (int64_t)((uintptr_t)pieces[index].iov_base - (uintptr_t)buffer->base),
                   pieces[index].iov_len, NULL);
    if (!(buffer->layout = layout_finish(&builder, 0)))
        return -FI_EMSGSIZE;
    buffer->length = buffer->layout->size;
    return 0;
}

NOINLINE static void add_spare(Port *port)
{
    port->requests = grow(port->requests, port->request_count, sizeof(Request *));
    Request *request = port->requests[port->request_count] = allocate_zeroed(1, sizeof *request);
    request->port = port;
    request->ticket = port->request_count++;
    list_append(&port->spare, &request->link);
}

Request *request_make(Port *port, int peer, uint64_t flags, void *context)
{
    if (UNLIKELY(list_is_empty(&port->spare)))
        add_spare(port);
    Request *request = CONTAINER_OF(port->spare.previous, Request, link);
    list_move(&port->active, &request->link);
    request->operation.progress = OPERATION_EXTERNAL;
    request->operation.buffer = (Buffer){};
    request->context = context;
    request->flags = flags;
    request->peer = peer;
    request->awaited = request->error = 0;
    return request;
}

void request_release(Request *request)
{
    Port *port = request->port;
    buffer_release(request->operation.buffer);
    if (UNLIKELY(request->copy)) {
        free(request->copy);
        request->copy = NULL;
        port->copy_count--;
    }
    list_move(&port->spare, &request->link);
}

void request_advance(Operation *operation)
{
    Request *request = request_of(operation);
    if (operation->progress == OPERATION_CANCELLED && !request->error)
        request->error = FI_ECANCELED;
    if (--request->awaited)
        return;
    port_report(request->port, (Completion){.entry = {request->context, request->flags},
                                            .source = FI_ADDR_NOTAVAIL,
                                            .error = request->error});
    request_release(request);
}

/* Only messages can be cancelled: the target of an access already has its order. */
static void request_cancel(Request *request)
{
    if (request->flags & FI_RECV && request->operation.progress == OPERATION_EXTERNAL)
        receive_withdraw(request);
    else if (request->flags & (FI_SEND | FI_RECV) && !request->copy)
        core_cancel(request->port->endpoint, &request->operation);
}

static ssize_t port_cancel(fid_t fid, void *context)
{
    HOLD_LOCK();
    Port *port = CONTAINER_OF(fid, Port, fid.fid);
    LIST_FOR_EACH (node, &port->active) {
        Request *request = CONTAINER_OF(node, Request, link);
        if (context && request->context == context && !request->claimed) {
            request_cancel(request);
            break;
        }
    }
    return 0;
}

static int port_get_option(fid_t fid, int level, int option, void *value, size_t *length)
{
    HOLD_LOCK();
    if (level != FI_OPT_ENDPOINT || option != FI_OPT_MIN_MULTI_RECV)
        return -FI_ENOPROTOOPT;
    bool fits = *length >= sizeof(size_t);
    if (fits)
        *(size_t *)value = CONTAINER_OF(fid, Port, fid.fid)->least_room;
    *length = sizeof(size_t);
    return fits ? 0 : -FI_ETOOSMALL;
}

static int port_set_option(fid_t fid, int level, int option, const void *value, size_t length)
{
    HOLD_LOCK();
    if (level != FI_OPT_ENDPOINT || option != FI_OPT_MIN_MULTI_RECV)
        return -FI_ENOPROTOOPT;
    if (length != sizeof(size_t))
        return -FI_EINVAL;
    CONTAINER_OF(fid, Port, fid.fid)->least_room = *(const size_t *)value;
    return 0;
}

static int port_get_name(fid_t fid, void *name, size_t *length)
{
    HOLD_LOCK();
    BriefAddress brief;
    size_t room = *length;
    core_brief_address(CONTAINER_OF(fid, Port, fid.fid)->endpoint, &brief);
    copy_bytes(name, &brief, name ? smaller(room, sizeof brief) : 0);
    *length = sizeof brief;
    return room < sizeof brief ? -FI_ETOOSMALL : 0;
}

static int bind_queue(Port *port, Queue *queue, uint64_t flags)
{
    if (flags & ~(FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION) ||
        !(flags & (FI_TRANSMIT | FI_RECV)))
        return -FI_EBADFLAGS;
    if ((flags & FI_TRANSMIT && port->sending.queue) || (flags & FI_RECV && port->receiving.queue))
        return -FI_EINVAL;
    uint64_t forced = flags & FI_SELECTIVE_COMPLETION ? 0 : FI_COMPLETION;
    if (flags & FI_TRANSMIT)
        port->sending = (Side){queue, port->sending.flags, forced};
    if (flags & FI_RECV)
        port->receiving = (Side){queue, port->receiving.flags, forced};
    ports_add(&queue->ports, port);
    return 0;
}

static int bind_counter(Port *port, Counter *counter, uint64_t flags)
{
    static const uint64_t bits[COUNT_KINDS] = {FI_SEND, FI_RECV, FI_READ, FI_WRITE};
    if (!flags || flags & ~(FI_SEND | FI_RECV | FI_READ | FI_WRITE))
        return -FI_EBADFLAGS;
    for (Counted kind = 0; kind < COUNT_KINDS; kind++)
        if (flags & bits[kind] && port->counters[kind])
            return -FI_EINVAL;
    for (Counted kind = 0; kind < COUNT_KINDS; kind++)
        if (flags & bits[kind])
            port->counters[kind] = counter;
    ports_add(&counter->ports, port);
    return 0;
}

static int port_bind(struct fid *fid, struct fid *bound, uint64_t flags)
{
    HOLD_LOCK();
    Port *port = CONTAINER_OF(fid, Port, fid.fid);
    if (port->is_enabled)
        return -FI_EOPBADSTATE;
    if (bound->fclass == FI_CLASS_CQ)
        return bind_queue(port, CONTAINER_OF(bound, Queue, fid.fid), flags);
    if (bound->fclass == FI_CLASS_CNTR)
        return bind_counter(port, CONTAINER_OF(bound, Counter, fid.fid), flags);
    if (bound->fclass != FI_CLASS_AV || port->vector)
        return bound->fclass == FI_CLASS_EQ ? 0 : -FI_EINVAL;
    port->vector = CONTAINER_OF(bound, AddressVector, fid.fid);
    ports_add(&port->vector->ports, port);
    return 0;
}

static int port_enable(Port *port)
{
    if (!port->vector)
        return -FI_ENOAV;
    if (!port->sending.queue && !port->receiving.queue)
        return -FI_ENOCQ;
    if (port->is_automatic && !port->is_enabled)
        core_serve(port->endpoint, 1);
    port->is_enabled = true;
    return 0;
}

static int port_control(struct fid *fid, int command, void *argument)
{
    HOLD_LOCK();
    Port *port = CONTAINER_OF(fid, Port, fid.fid);
    if (command == FI_ENABLE)
        return port_enable(port);
    if (command != FI_GETOPSFLAG && command != FI_SETOPSFLAG)
        return -FI_ENOSYS;
    uint64_t *flags = argument, direction = *flags & (FI_TRANSMIT | FI_RECV);
    if (direction != FI_TRANSMIT && direction != FI_RECV)
        return -FI_EINVAL;
    Side *side = direction == FI_RECV ? &port->receiving : &port->sending;
    if (command == FI_GETOPSFLAG)
        *flags = side->flags;
    else
        side->flags = *flags & ~direction;
    return 0;
}

/* What ends from here on is reported nowhere. */
static void unbind(Port *port)
{
    Queue **queues[] = {&port->sending.queue, &port->receiving.queue};
    for (size_t index = 0; index < COUNT_OF(queues); index++) {
        if (*queues[index])
            ports_remove(&(*queues[index])->ports, port);
        *queues[index] = NULL;
    }
    for (Counted kind = 0; kind < COUNT_KINDS; kind++) {
        if (port->counters[kind])
            ports_remove(&port->counters[kind]->ports, port);
        port->counters[kind] = NULL;
    }
}

/* Returns whether the core is done with all of the program's buffers. */
static bool abandon_requests(Port *port)
{
    /* Newest first, or cancelling a buffer for many messages would post those that wait for it. */
    for (List *node = port->active.previous, *older; node != &port->active; node = older) {
        older = node->previous;
        request_cancel(CONTAINER_OF(node, Request, link));
    }
    LIST_FOR_EACH (node, &port->active) {
        Progress progress = CONTAINER_OF(node, Request, link)->operation.progress;
        if (progress == OPERATION_OFFERED || progress == OPERATION_MATCHED)
            return false;
    }
    return true;
}

static int port_close(struct fid *fid)
{
    HOLD_LOCK();
    Port *port = CONTAINER_OF(fid, Port, fid.fid);
    Endpoint *endpoint = port->endpoint;
    int64_t deadline = clock_now() + CLOSING_PATIENCE;
    unbind(port);
    core_wake(endpoint, core_self(endpoint));
    CORE_WAIT_UNTIL(endpoint, !port->pollers && (abandon_requests(port) || clock_now() > deadline));
    core_close(endpoint);
    while (!list_is_empty(&port->active))
        request_release(CONTAINER_OF(port->active.next, Request, link));
    for (uint32_t ticket = 0; ticket < port->request_count; ticket++)
        free(port->requests[ticket]);
    if (port->vector)
        ports_remove(&port->vector->ports, port);
    port->domain->users--;
    free(port->requests);
    free(port->destinations);
    free(port->sources);
    free(port);
    return 0;
}

int port_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **fid, void *context)
{
    static struct fi_ops object = OBJECT_OPERATIONS(port_close, port_bind, port_control);
    static struct fi_ops_ep operations = {.size = sizeof operations,
                                          .cancel = port_cancel,
                                          .getopt = port_get_option,
                                          .setopt = port_set_option,
                                          .tx_ctx = REFUSED,
                                          .rx_ctx = REFUSED,
                                          .rx_size_left = REFUSED,
                                          .tx_size_left = REFUSED};
    static struct fi_ops_cm connections = {.size = sizeof connections,
                                           .setname = REFUSED,
                                           .getname = port_get_name,
                                           .getpeer = REFUSED,
                                           .connect = REFUSED,
                                           .listen = REFUSED,
                                           .accept = REFUSED,
                                           .reject = REFUSED,
                                           .shutdown = REFUSED,
                                           .join = REFUSED};
    HOLD_LOCK();
    if (info->ep_attr->type != FI_EP_RDM || info->ep_attr->tx_ctx_cnt > 1 ||
        info->ep_attr->rx_ctx_cnt > 1)
        return -FI_EINVAL;
    Port *port = allocate(sizeof *port);
    *port = (Port){.fid = {.fid = {FI_CLASS_EP, context, &object},
                           .ops = &operations,
                           .cm = &connections,
                           .msg = &message_operations,
                           .rma = &access_operations,
                           .tagged = &tagged_operations,
                           .atomic = &atomic_operations},
                   .endpoint = core_open_alone(),
                   .sending.flags = info->tx_attr->op_flags,
                   .receiving.flags = info->rx_attr->op_flags,
                   .domain = CONTAINER_OF(domain, Domain, fid),
                   .capabilities = info->caps,
                   .is_automatic = info->domain_attr->data_progress == FI_PROGRESS_AUTO,
                   .least_room = LEAST_ROOM};
    list_init(&port->active);
    list_init(&port->spare);
    list_init(&port->waiting);
    orders_serve(port);
    port->domain->users++;
    *fid = &port->fid;
    return 0;
}
