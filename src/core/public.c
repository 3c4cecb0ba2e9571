/* The functions of dunlin.h: each checks its arguments, takes the lock and calls the core. */
#include <stdlib.h>

#include "base/fatal.h"
#include "base/lock.h"
#include "core/core.h"
#include "job/job.h"
#include "layout/device.h"

struct dunlin_request {
    Operation operation;
};

static int open_endpoints;

static bool is_peer(const Endpoint *endpoint, int peer)
{
    return peer >= 0 && peer < core_peer_count(endpoint);
}

const char *dunlin_result_text(dunlin_result result)
{
    static const char *const texts[] = {
        [DUNLIN_OK] = "success",
        [DUNLIN_PENDING] = "not finished yet",
        [DUNLIN_TRUNCATED] = "the message is longer than the buffer",
        [DUNLIN_CANCELLED] = "cancelled",
        [DUNLIN_BAD_PEER] = "no peer has that index",
        [DUNLIN_BAD_ADDRESS] = "not the address of an endpoint that is on this host, or listens",
        [DUNLIN_BAD_HANDLER] = "the handler's number is not below DUNLIN_HANDLERS",
        [DUNLIN_TOO_LONG] = "the active message is longer than DUNLIN_ACTIVE_MAX",
    };
    return (unsigned)result < COUNT_OF(texts) ? texts[result] : "not a result of Dunlin";
}

/* A process that exits with an endpoint open has failed, and the launcher then ends the job. */
static void leave_job(void)
{
    if (!open_endpoints)
        job_leave();
}

dunlin_endpoint *dunlin_open(void)
{
    static bool joined;
    HOLD_LOCK();
    if (!joined)
        joined = !atexit(leave_job);
    open_endpoints++;
    return core_open();
}

void dunlin_close(dunlin_endpoint *endpoint)
{
    HOLD_LOCK();
    core_close(endpoint);
    open_endpoints--;
}

int dunlin_self(dunlin_endpoint *endpoint)
{
    return core_self(endpoint);
}

int dunlin_peer_count(dunlin_endpoint *endpoint)
{
    HOLD_LOCK();
    return core_peer_count(endpoint);
}

void dunlin_listen(dunlin_endpoint *endpoint)
{
    HOLD_LOCK();
    core_listen(endpoint);
}

dunlin_result dunlin_peer_address(dunlin_endpoint *endpoint, int peer, dunlin_address *address)
{
    HOLD_LOCK();
    if (!is_peer(endpoint, peer))
        return DUNLIN_BAD_PEER;
    core_peer_address(endpoint, peer, address);
    return DUNLIN_OK;
}

dunlin_result dunlin_add_peer(dunlin_endpoint *endpoint, const dunlin_address *address, int *peer)
{
    HOLD_LOCK();
    int index = core_add_peer(endpoint, address);
    if (index < 0)
        return DUNLIN_BAD_ADDRESS;
    *peer = index;
    return DUNLIN_OK;
}

/* Stands for every send that left at once. */
static dunlin_request sent = {.operation.progress = OPERATION_DONE};

static dunlin_result start_send(Endpoint *endpoint, int peer, Tag tag, Buffer buffer, int flags,
                                dunlin_request **request)
{
    HOLD_LOCK();
    if (!is_peer(endpoint, peer))
        return DUNLIN_BAD_PEER;
    buffer = buffer_locate(buffer);
    if (!flags && core_try_send(endpoint, peer, tag, buffer)) {
        *request = &sent;
        return DUNLIN_OK;
    }
    *request = allocate(sizeof **request);
    core_send(endpoint, &(*request)->operation, peer, tag, buffer, flags | CORE_UNATTENDED);
    return DUNLIN_OK;
}

FLATTEN dunlin_result dunlin_send(dunlin_endpoint *endpoint, int peer, dunlin_tag tag,
                                  const void *data, uint64_t length, dunlin_request **request)
{
    return start_send(endpoint, peer, tag, buffer_of_bytes(data, length), 0, request);
}

dunlin_result dunlin_send_synchronous(dunlin_endpoint *endpoint, int peer, dunlin_tag tag,
                                      const void *data, uint64_t length, dunlin_request **request)
{
    return start_send(endpoint, peer, tag, buffer_of_bytes(data, length), CORE_SYNCHRONOUS,
                      request);
}

static bool is_source(const Endpoint *endpoint, int source)
{
    return source == ANY_PEER || is_peer(endpoint, source);
}

static Pattern pattern_of(dunlin_selector selector)
{
    return (Pattern){selector.tag, {~selector.ignore.high, ~selector.ignore.low}, selector.source};
}

static void describe(const Envelope *envelope, dunlin_status *status)
{
    if (status)
        *status = (dunlin_status){envelope->source, envelope->tag, envelope->length};
}

FLATTEN dunlin_result dunlin_receive(dunlin_endpoint *endpoint, dunlin_selector selector,
                                     void *buffer, uint64_t capacity, dunlin_request **request)
{
    HOLD_LOCK();
    if (!is_source(endpoint, selector.source))
        return DUNLIN_BAD_PEER;
    *request = allocate(sizeof **request);
    core_receive(endpoint, &(*request)->operation, pattern_of(selector),
                 buffer_locate(buffer_of_bytes(buffer, capacity)), CORE_UNATTENDED);
    return DUNLIN_OK;
}

static dunlin_result conclude(dunlin_request *request, dunlin_status *status)
{
    if (request == &sent)
        return DUNLIN_OK;
    const Operation *operation = &request->operation;
    dunlin_result result = DUNLIN_CANCELLED;
    if (operation->progress == OPERATION_DONE) {
        describe(&operation->envelope, status);
        result =
            operation->envelope.length > operation->buffer.length ? DUNLIN_TRUNCATED : DUNLIN_OK;
    }
    free(request);
    return result;
}

dunlin_result dunlin_test(dunlin_endpoint *endpoint, dunlin_request *request, dunlin_status *status)
{
    HOLD_LOCK();
    if (!operation_has_ended(&request->operation))
        core_poll(endpoint);
    core_push(endpoint);
    return operation_has_ended(&request->operation) ? conclude(request, status) : DUNLIN_PENDING;
}

FLATTEN dunlin_result dunlin_wait(dunlin_endpoint *endpoint, dunlin_request *request,
                                  dunlin_status *status)
{
    HOLD_LOCK();
    CORE_WAIT_UNTIL(endpoint, operation_has_ended(&request->operation));
    return conclude(request, status);
}

void dunlin_cancel(dunlin_endpoint *endpoint, dunlin_request *request)
{
    HOLD_LOCK();
    core_cancel(endpoint, &request->operation);
}

dunlin_result dunlin_probe(dunlin_endpoint *endpoint, dunlin_selector selector,
                           dunlin_status *status, dunlin_message **claimed)
{
    HOLD_LOCK();
    if (!is_source(endpoint, selector.source))
        return DUNLIN_BAD_PEER;
    Message *message = core_poll_probe(endpoint, pattern_of(selector));
    if (!message)
        return DUNLIN_PENDING;
    describe(core_envelope(message), status);
    if (claimed)
        core_claim(endpoint, *claimed = message);
    return DUNLIN_OK;
}

void dunlin_receive_claimed(dunlin_endpoint *endpoint, dunlin_message *message, void *buffer,
                            uint64_t capacity, dunlin_request **request)
{
    HOLD_LOCK();
    *request = allocate(sizeof **request);
    core_receive_claimed(endpoint, &(*request)->operation, message,
                         buffer_locate(buffer_of_bytes(buffer, capacity)), CORE_UNATTENDED);
}

dunlin_result dunlin_set_handler(dunlin_endpoint *endpoint, int number, dunlin_handler *handler,
                                 void *context)
{
    HOLD_LOCK();
    if ((unsigned)number >= DUNLIN_HANDLERS)
        return DUNLIN_BAD_HANDLER;
    core_set_handler(endpoint, number, handler, context);
    return DUNLIN_OK;
}

dunlin_result dunlin_send_active(dunlin_endpoint *endpoint, int peer, int number, dunlin_tag header,
                                 const void *payload, size_t length)
{
    HOLD_LOCK();
    if (!is_peer(endpoint, peer))
        return DUNLIN_BAD_PEER;
    if ((unsigned)number >= DUNLIN_HANDLERS)
        return DUNLIN_BAD_HANDLER;
    if (length > DUNLIN_ACTIVE_MAX)
        return DUNLIN_TOO_LONG;
    core_send_active(endpoint, peer, number, header,
                     buffer_locate(buffer_of_bytes(payload, length)), (Buffer){}, 0, 0);
    return DUNLIN_OK;
}

void dunlin_progress(dunlin_endpoint *endpoint)
{
    HOLD_LOCK();
    core_poll(endpoint);
}

uint64_t dunlin_counter_value(dunlin_endpoint *endpoint, dunlin_counter counter)
{
    HOLD_LOCK();
    return (unsigned)counter < DUNLIN_COUNTERS ? core_counter(endpoint, counter) : 0;
}
