/* Tagged and untagged messages, as sends and receives of the core.
 *
 * A buffer for many messages is one receive, posted anew behind each message that it takes.
 */
#include "provider/provider.h"

#define SEND_FLAGS (FI_COMPLETION | FI_MORE | FI_INJECT | FI_REMOTE_CQ_DATA | COMPLETION_LEVELS)
#define RECEIVE_FLAGS (FI_COMPLETION | FI_MORE | FI_REMOTE_CQ_DATA | COMPLETION_LEVELS)

/* An injected message that cannot leave at once is copied, which bounds those at 64 MiB. */
enum { COPIES_MAX = 16384, MESSAGE_ALIGNMENT = 8 };

/* A message that is in a local peer's memory has been transmitted. */
static bool needs_confirming(const Port *port, int peer, uint64_t flags)
{
    return flags & FI_DELIVERY_COMPLETE ||
           (flags & FI_TRANSMIT_COMPLETE && !core_peer_is_local(port->endpoint, peer));
}

static void confirm(Operation *send)
{
    if (send->progress == OPERATION_DONE)
        order_send(request_of(send),
                   buffer_of_bytes(&(Order){.kind = ORDER_CONFIRM}, sizeof(Order)), (Buffer){});
    request_advance(send);
}

NOINLINE static ssize_t send_slowly(Port *port, int peer, Tag tag, Buffer buffer, uint64_t flags,
                                    void *context)
{
    if (flags & FI_INJECT && port->copy_count == COPIES_MAX) {
        buffer_release(buffer);
        return -FI_EAGAIN;
    }
    Request *request = request_make(port, peer, flags, context);
    if (flags & FI_INJECT) {
        request->copy = allocate(buffer.length);
        port->copy_count++;
        buffer_read(buffer, 0, request->copy, buffer.length);
        buffer_release(buffer);
        buffer = buffer_of_bytes(request->copy, buffer.length);
    }
    request->awaited = 1;
    core_send(port->endpoint, &request->operation, peer, tag, buffer,
              CORE_UNATTENDED | (flags & FI_MATCH_COMPLETE ? CORE_SYNCHRONOUS : 0));
    operation_when_ended(&request->operation,
                         needs_confirming(port, peer, flags) ? confirm : request_advance);
    return 0;
}

/* It takes over the buffer's layout. `flags` has FI_MSG or FI_TAGGED. */
static ssize_t start_send(Port *port, Buffer buffer, fi_addr_t address, uint64_t tag, uint64_t data,
                          uint64_t flags, void *context)
{
    int peer = port_destination(port, address);
    if (UNLIKELY(peer < 0 || (flags & FI_INJECT && buffer.length > INJECT_MAX))) {
        buffer_release(buffer);
        return peer < 0 ? peer : -FI_EMSGSIZE;
    }
    Tag whole = {tag, (flags & FI_MSG ? TAG_UNTAGGED : 0) |
                          (flags & FI_REMOTE_CQ_DATA ? TAG_HAS_DATA | (uint32_t)data : 0)};
    flags = (flags | FI_SEND) & ~(FI_REMOTE_CQ_DATA | FI_MULTI_RECV);
    if (flags & FI_MATCH_COMPLETE || needs_confirming(port, peer, flags) ||
        !core_try_send(port->endpoint, peer, whole, buffer))
        return send_slowly(port, peer, whole, buffer, flags, context);
    buffer_release(buffer);
    port_report(port, (Completion){.entry = {context, flags}, .source = FI_ADDR_NOTAVAIL});
    return 0;
}

FLATTEN NOINLINE static ssize_t inject(struct fid_ep *fid, const void *bytes, size_t length,
                                       fi_addr_t address, uint64_t tag, uint64_t data,
                                       uint64_t flags)
{
    HOLD_LOCK();
    return start_send(port_of(fid), buffer_of_bytes(bytes, length), address, tag, data,
                      flags | FI_INJECT, NULL);
}

NOINLINE static ssize_t send_pieces(Port *port, const struct fi_msg_tagged *message, uint64_t flags)
{
    HOLD_LOCK();
    Buffer buffer;
    return buffer_gather(message->msg_iov, message->iov_count, &buffer)
               ?: start_send(port, buffer, message->addr, message->tag, message->data,
                             flags | port->sending.forced, message->context);
}

static Completion completion_of(const Request *request, const Envelope *envelope)
{
    Port *port = request->port;
    uint64_t flags = request->flags & ~FI_MULTI_RECV;
    return (Completion){
        .entry = {.op_context = request->context,
                  .flags = envelope->tag.low & TAG_HAS_DATA ? flags | FI_REMOTE_CQ_DATA : flags,
                  .len = envelope->length,
                  .data = (uint32_t)envelope->tag.low,
                  .tag = envelope->tag.high},
        .source = UNLIKELY(port->capabilities & FI_SOURCE)
                      ? port_find_source(port, envelope->source)
                      : FI_ADDR_NOTAVAIL};
}

static Completion outcome_of(const Request *request)
{
    const Operation *receive = &request->operation;
    if (UNLIKELY(receive->progress == OPERATION_CANCELLED))
        return (Completion){.entry = {request->context, request->flags}, .error = FI_ECANCELED};
    Completion completion = completion_of(request, &receive->envelope);
    if (UNLIKELY(receive->envelope.length > receive->buffer.length)) {
        completion.entry.len = receive->buffer.length;
        completion.excess = receive->envelope.length - receive->buffer.length;
        completion.error = FI_ETRUNC;
    }
    return completion;
}

FLATTEN static void end_receive(Operation *receive)
{
    Request *request = request_of(receive);
    port_report(request->port, outcome_of(request));
    request_release(request);
}

static Pattern pattern_of(int peer, uint64_t flags, uint64_t tag, uint64_t ignored)
{
    return (Pattern){{tag, flags & FI_MSG ? TAG_UNTAGGED : 0}, {~ignored, TAG_KIND_MASK}, peer};
}

/* Reports the message that the port's buffer for many has just taken. */
static void take_one_of_many(Port *port)
{
    Request *request = port->multiple;
    Buffer *rest = &request->operation.buffer;
    Completion completion = outcome_of(request);
    uint64_t used = smaller(ROUND_UP(completion.entry.len, MESSAGE_ALIGNMENT), rest->length);
    completion.entry.buf = rest->base;
    *rest = buffer_of_bytes((void *)((uintptr_t)rest->base + used), rest->length - used);
    if (completion.error || rest->length < larger(port->least_room, 1)) {
        completion.entry.flags |= FI_MULTI_RECV | FI_COMPLETION;
        request_release(request);
        port->multiple = NULL;
    }
    port_report(port, completion);
}

static void post_untagged(Port *port);

static void end_one_of_many(Operation *receive)
{
    Port *port = request_of(receive)->port;
    take_one_of_many(port);
    post_untagged(port);
}

/* Posts the receives that wait their turn, as far as the first buffer for many that has room. */
static void post_untagged(Port *port)
{
    while (port->multiple || !list_is_empty(&port->waiting)) {
        Request *request = port->multiple;
        if (!request) {
            request = request_of(CONTAINER_OF(port->waiting.next, Operation, queue));
            list_remove(&request->operation.queue);
        }
        Operation *receive = &request->operation;
        bool is_multiple = request->flags & FI_MULTI_RECV;
        core_receive(port->endpoint, receive, pattern_of(request->peer, FI_MSG, 0, 0),
                     receive->buffer, is_multiple ? 0 : CORE_UNATTENDED);
        if (!is_multiple) {
            operation_when_ended(&request->operation, end_receive);
            continue;
        }
        port->multiple = request;
        if (!operation_has_ended(receive)) {
            receive->on_end = end_one_of_many;
            return;
        }
        take_one_of_many(port);
    }
}

static void end_discarding(Operation *receive)
{
    request_release(request_of(receive));
}

static void take_claimed(Request *request, Buffer buffer, void (*on_end)(Operation *receive))
{
    Message *message = request->claimed;
    request->claimed = NULL;
    core_receive_claimed(request->port->endpoint, &request->operation, message, buffer,
                         CORE_UNATTENDED);
    operation_when_ended(&request->operation, on_end);
}

void receive_withdraw(Request *request)
{
    if (request->claimed) {
        take_claimed(request, (Buffer){}, end_discarding);
        return;
    }
    list_remove(&request->operation.queue);
    request->operation.progress = OPERATION_CANCELLED;
    end_receive(&request->operation);
}

NOINLINE static ssize_t peek(Request *request, Pattern pattern)
{
    Port *port = request->port;
    uint64_t flags = request->flags |= FI_COMPLETION;
    Message *message = core_probe(port->endpoint, pattern);
    if (!message) {
        core_progress(port->endpoint);
        message = core_probe(port->endpoint, pattern);
    }
    port_report(port, message
                          ? completion_of(request, core_envelope(message))
                          : (Completion){.entry = {request->context, flags}, .error = FI_ENOMSG});
    if (!message || !(flags & (FI_CLAIM | FI_DISCARD))) {
        request_release(request);
        return 0;
    }
    core_claim(port->endpoint, request->claimed = message);
    if (flags & FI_DISCARD)
        receive_withdraw(request);
    else
        ((struct fi_context *)request->context)->internal[0] = request;
    return 0;
}

NOINLINE static ssize_t receive_claimed(Port *port, Buffer buffer, uint64_t flags, void *context)
{
    Request *request = ((struct fi_context *)context)->internal[0];
    request->flags = flags;
    if (flags & FI_DISCARD) {
        port_report(port, completion_of(request, core_envelope(request->claimed)));
        receive_withdraw(request);
    } else {
        take_claimed(request, buffer, end_receive);
    }
    return 0;
}

NOINLINE static void queue_untagged(Request *request, Buffer buffer)
{
    Port *port = request->port;
    request->operation.buffer = buffer;
    list_append(&port->waiting, &request->operation.queue);
    if (!port->multiple)
        post_untagged(port);
}

FLATTEN NOINLINE static ssize_t receive_pieces(Port *port, const struct fi_msg_tagged *message,
                                               uint64_t flags)
{
    HOLD_LOCK();
    flags = (flags | FI_RECV | port->receiving.forced) & ~FI_REMOTE_CQ_DATA;
    bool is_claimed = (flags & (FI_CLAIM | FI_PEEK)) == FI_CLAIM;
    int peer = ANY_PEER;
    if (UNLIKELY(!port->is_enabled))
        return -FI_EOPBADSTATE;
    if (port->capabilities & FI_DIRECTED_RECV && message->addr != FI_ADDR_UNSPEC && !is_claimed &&
        (peer = port_find_peer(port, message->addr)) < 0)
        return peer;
    if (UNLIKELY(flags & FI_MULTI_RECV) && (peer != ANY_PEER || message->iov_count != 1))
        return -FI_EINVAL;
    Pattern pattern = pattern_of(peer, flags, message->tag, message->ignore);
    if (UNLIKELY(flags & FI_PEEK))
        return peek(request_make(port, peer, flags, message->context), pattern);

    Buffer buffer;
    int error =
        buffer_gather(message->msg_iov, flags & FI_DISCARD ? 0 : message->iov_count, &buffer);
    if (UNLIKELY(error || is_claimed))
        return error ?: receive_claimed(port, buffer, flags, message->context);
    Request *request = request_make(port, peer, flags, message->context);
    if (flags & FI_MSG) {
        queue_untagged(request, buffer);
    } else {
        core_receive(port->endpoint, &request->operation, pattern, buffer, CORE_UNATTENDED);
        operation_when_ended(&request->operation, end_receive);
    }
    return 0;
}

/* The forms of the calls. Memory needs no descriptor. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static ssize_t send_as(uint64_t flags, struct fid_ep *fid, const struct iovec *pieces, size_t count,
                       fi_addr_t address, uint64_t tag, uint64_t data, void *context)
{
    struct fi_msg_tagged message = {pieces, NULL, count, address, tag, 0, context, data};
    return send_pieces(port_of(fid), &message, flags | port_of(fid)->sending.flags);
}

static ssize_t tagged_receive_vector(struct fid_ep *fid, const struct iovec *pieces,
                                     void **descriptors, size_t count, fi_addr_t address,
                                     uint64_t tag, uint64_t ignored, void *context)
{
    struct fi_msg_tagged message = {pieces, NULL, count, address, tag, ignored, context, 0};
    return receive_pieces(port_of(fid), &message,
                          FI_TAGGED | (port_of(fid)->receiving.flags & FI_COMPLETION));
}

static ssize_t tagged_receive(struct fid_ep *fid, void *bytes, size_t length, void *descriptor,
                              fi_addr_t address, uint64_t tag, uint64_t ignored, void *context)
{
    return tagged_receive_vector(fid, PIECE(bytes, length), NULL, 1, address, tag, ignored,
                                 context);
}

static ssize_t tagged_receive_message(struct fid_ep *fid, const struct fi_msg_tagged *message,
                                      uint64_t flags)
{
    if (flags & ~(RECEIVE_FLAGS | FI_PEEK | FI_CLAIM | FI_DISCARD) ||
        (flags & (FI_PEEK | FI_CLAIM | FI_DISCARD)) == FI_DISCARD)
        return -FI_EBADFLAGS;
    if (flags & FI_CLAIM && !message->context)
        return -FI_EINVAL;
    return receive_pieces(port_of(fid), message, flags | FI_TAGGED);
}

static ssize_t tagged_send(struct fid_ep *fid, const void *bytes, size_t length, void *descriptor,
                           fi_addr_t address, uint64_t tag, void *context)
{
    return send_as(FI_TAGGED, fid, PIECE(bytes, length), 1, address, tag, 0, context);
}

static ssize_t tagged_send_vector(struct fid_ep *fid, const struct iovec *pieces,
                                  void **descriptors, size_t count, fi_addr_t address, uint64_t tag,
                                  void *context)
{
    return send_as(FI_TAGGED, fid, pieces, count, address, tag, 0, context);
}

static ssize_t tagged_send_message(struct fid_ep *fid, const struct fi_msg_tagged *message,
                                   uint64_t flags)
{
    return flags & ~SEND_FLAGS ? -FI_EBADFLAGS
                               : send_pieces(port_of(fid), message, flags | FI_TAGGED);
}

static ssize_t tagged_inject(struct fid_ep *fid, const void *bytes, size_t length,
                             fi_addr_t address, uint64_t tag)
{
    return inject(fid, bytes, length, address, tag, 0, FI_TAGGED);
}

static ssize_t tagged_send_data(struct fid_ep *fid, const void *bytes, size_t length,
                                void *descriptor, uint64_t data, fi_addr_t address, uint64_t tag,
                                void *context)
{
    return send_as(FI_TAGGED | FI_REMOTE_CQ_DATA, fid, PIECE(bytes, length), 1, address, tag, data,
                   context);
}

static ssize_t tagged_inject_data(struct fid_ep *fid, const void *bytes, size_t length,
                                  uint64_t data, fi_addr_t address, uint64_t tag)
{
    return inject(fid, bytes, length, address, tag, data, FI_TAGGED | FI_REMOTE_CQ_DATA);
}

struct fi_ops_tagged tagged_operations = {.size = sizeof tagged_operations,
                                          .recv = tagged_receive,
                                          .recvv = tagged_receive_vector,
                                          .recvmsg = tagged_receive_message,
                                          .send = tagged_send,
                                          .sendv = tagged_send_vector,
                                          .sendmsg = tagged_send_message,
                                          .inject = tagged_inject,
                                          .senddata = tagged_send_data,
                                          .injectdata = tagged_inject_data};

static struct fi_msg_tagged as_tagged(const struct fi_msg *message)
{
    return (struct fi_msg_tagged){.msg_iov = message->msg_iov,
                                  .iov_count = message->iov_count,
                                  .addr = message->addr,
                                  .context = message->context,
                                  .data = message->data};
}

static ssize_t plain_receive_message(struct fid_ep *fid, const struct fi_msg *message,
                                     uint64_t flags)
{
    struct fi_msg_tagged tagged = as_tagged(message);
    return flags & ~(RECEIVE_FLAGS | FI_MULTI_RECV)
               ? -FI_EBADFLAGS
               : receive_pieces(port_of(fid), &tagged, flags | FI_MSG);
}

static ssize_t plain_receive_vector(struct fid_ep *fid, const struct iovec *pieces,
                                    void **descriptors, size_t count, fi_addr_t address,
                                    void *context)
{
    return plain_receive_message(fid, &(struct fi_msg){pieces, NULL, count, address, context, 0},
                                 port_of(fid)->receiving.flags);
}

static ssize_t plain_receive(struct fid_ep *fid, void *bytes, size_t length, void *descriptor,
                             fi_addr_t address, void *context)
{
    return plain_receive_vector(fid, PIECE(bytes, length), NULL, 1, address, context);
}

static ssize_t plain_send(struct fid_ep *fid, const void *bytes, size_t length, void *descriptor,
                          fi_addr_t address, void *context)
{
    return send_as(FI_MSG, fid, PIECE(bytes, length), 1, address, 0, 0, context);
}

static ssize_t plain_send_vector(struct fid_ep *fid, const struct iovec *pieces, void **descriptors,
                                 size_t count, fi_addr_t address, void *context)
{
    return send_as(FI_MSG, fid, pieces, count, address, 0, 0, context);
}

static ssize_t plain_send_message(struct fid_ep *fid, const struct fi_msg *message, uint64_t flags)
{
    struct fi_msg_tagged tagged = as_tagged(message);
    return flags & ~SEND_FLAGS ? -FI_EBADFLAGS : send_pieces(port_of(fid), &tagged, flags | FI_MSG);
}

static ssize_t plain_inject(struct fid_ep *fid, const void *bytes, size_t length, fi_addr_t address)
{
    return inject(fid, bytes, length, address, 0, 0, FI_MSG);
}

static ssize_t plain_send_data(struct fid_ep *fid, const void *bytes, size_t length,
                               void *descriptor, uint64_t data, fi_addr_t address, void *context)
{
    return send_as(FI_MSG | FI_REMOTE_CQ_DATA, fid, PIECE(bytes, length), 1, address, 0, data,
                   context);
}

static ssize_t plain_inject_data(struct fid_ep *fid, const void *bytes, size_t length,
                                 uint64_t data, fi_addr_t address)
{
    return inject(fid, bytes, length, address, 0, data, FI_MSG | FI_REMOTE_CQ_DATA);
}

struct fi_ops_msg message_operations = {.size = sizeof message_operations,
                                        .recv = plain_receive,
                                        .recvv = plain_receive_vector,
                                        .recvmsg = plain_receive_message,
                                        .send = plain_send,
                                        .sendv = plain_send_vector,
                                        .sendmsg = plain_send_message,
                                        .inject = plain_inject,
                                        .senddata = plain_send_data,
                                        .injectdata = plain_inject_data};
