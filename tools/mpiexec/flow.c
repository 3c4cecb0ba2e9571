/* The source sends `data`, and ends with an empty one. The destination answers with `room` for what
 * it has written, or with `shut` if its reader has gone.
 */
#include "flow.h"

#include <fcntl.h>
#include <unistd.h>

#include "job/wire.h"

enum { FLOW_CHUNK = 64 << 10, WINDOW = 4 * FLOW_CHUNK };

static void end_source(Flow *flow)
{
    events_close(&flow->descriptor);
    flow->has_ended = true;
    channel_send(flow->channel, NULL, 0, "cmd=data flow=%d", flow->number);
}

static void read_source(Watch *watch)
{
    static char chunk[FLOW_CHUNK];
    Flow *flow = CONTAINER_OF(watch, Flow, watch);
    ssize_t length = read(flow->descriptor, chunk, sizeof chunk);
    if (length <= 0) {
        end_source(flow);
        return;
    }
    channel_send(flow->channel, chunk, (size_t)length, "cmd=data flow=%d", flow->number);
    flow->in_flight += (size_t)length;
    if (flow->in_flight >= WINDOW)
        events_forget(flow->descriptor);
}

static void write_backlog(Watch *watch)
{
    Flow *flow = CONTAINER_OF(watch, Flow, watch);
    bool is_read = queue_write(&flow->backlog, flow->descriptor);
    if (!is_read)
        channel_send(flow->channel, NULL, 0, "cmd=shut flow=%d", flow->number);
    if (!is_read || (flow->has_ended && !flow->backlog.length)) {
        events_close(&flow->descriptor);
        queue_clear(&flow->backlog);
        return;
    }
    events_choose(flow->descriptor, watch, false, flow->backlog.length);
    size_t written = flow->in_flight - flow->backlog.length;
    if (written >= FLOW_CHUNK) {
        flow->in_flight -= written;
        channel_send(flow->channel, NULL, 0, "cmd=room flow=%d bytes=%zu", flow->number, written);
    }
}

void flow_open_source(Flow *flow, Channel *channel, int number, int descriptor)
{
    *flow = (Flow){channel, number, descriptor, .watch = {read_source}};
    events_watch(descriptor, &flow->watch);
}

void flow_open_destination(Flow *flow, Channel *channel, int number, int descriptor)
{
    *flow = (Flow){channel, number, descriptor, .watch = {write_backlog}};
    fcntl(descriptor, F_SETFL, O_NONBLOCK);
}

static bool is_source(const Flow *flow)
{
    return flow->watch.on_ready == read_source;
}

static void receive(Flow *flow, const Message *message)
{
    if (!flow->channel || flow->has_ended)
        return;
    if (!is_source(flow)) {
        flow->has_ended = !message->length;
        if (flow->descriptor < 0)
            return;
        flow->in_flight += message->length;
        queue_add(&flow->backlog, message->body, message->length);
        write_backlog(&flow->watch);
    } else if (wire_field_is(message->line, "cmd", "room")) {
        flow->in_flight -= smaller(flow->in_flight, wire_number(message->line, "bytes", 0));
        events_choose(flow->descriptor, &flow->watch, flow->in_flight < WINDOW, false);
    } else {
        end_source(flow);
    }
}

bool flow_receive_any(Flow flows[3], const Message *message)
{
    int number = wire_number(message->line, "flow", -1);
    if (number < 0 || number > 2)
        return false;
    receive(&flows[number], message);
    return true;
}

void flow_abandon(Flow *flow)
{
    receive(flow, &(Message){"", "", 0});
}
