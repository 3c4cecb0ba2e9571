/* The frames in which launchers' messages travel, on two paths that are pairs of local sockets. */
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "fuzz/support/fuzz.h"
#include "mpiexec/channel.h"
#include "mpiexec/events.h"

enum { PATHS = 2, LONGEST_PART = 64 };

static void on_message(Channel *channel, const Message *message)
{
    REQUIRE(strlen(message->line) + strlen(message->body) < SIZE_MAX);
    REQUIRE(!message->body[message->length]);
    if (*message->line == 'q')
        channel_close(channel);
    else
        channel_send(channel, message->body, message->length, "cmd=echo");
}

static void on_loss(Channel *channel, bool is_by_silence)
{
    REQUIRE(channel->is_closed && !is_by_silence);
}

static void send_frame(Input *input, int socket, const Channel *channel)
{
    struct {
        uint64_t number, received;
        uint32_t lengths[2];
        char text[2 * LONGEST_PART + 2];
    } frame = {};
    frame.number = take_below(input, 4) ? channel->received : take_number(input);
    frame.received = take_below(input, 4) ? channel->sent : take_number(input);
    size_t length = 0;
    for (int part = 0; part < 2; part++) {
        size_t sent = take_below(input, LONGEST_PART);
        frame.lengths[part] = take_below(input, 16) == 1 ? take_number(input) : sent;
        memset(frame.text + length, (int)take_below(input, 256), sent);
        length += sent + 1;
    }
    send(socket, &frame, 24 + length - (take_below(input, 16) == 1), MSG_NOSIGNAL);
}

static void run(Input *input)
{
    Channel channel;
    channel_open(&channel);
    channel.on_message = on_message;
    channel.on_loss = on_loss;
    int ends[PATHS][2];
    for (int path = 0; path < PATHS; path++) {
        REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends[path]));
        channel_add_path(&channel, ends[path][0], NULL);
    }
    while (input->left && !channel.is_closed) {
        send_frame(input, ends[take_below(input, PATHS)][1], &channel);
        events_handle_next(clock_now());
        channel_tick(&channel);
    }
    channel_close(&channel);
    for (int path = 0; path < PATHS; path++)
        close(ends[path][1]);
}

const Fuzzer fuzzer = {run, .quick_runs = 500};
