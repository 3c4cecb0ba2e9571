/* A path is a TCP connection, one for each address that leads to the other launcher. Frames are
 * numbered, go over one path, and are kept until confirmed. When that path falls silent, all that
 * are unconfirmed go again over another, and the receiver drops those that it has had.
 *
 * The kernels probe idle paths and answer each other, so silence is the host's or the network's,
 * never that of a process which is stopped or busy. A silent path stays open, as it may recover.
 */
#include "channel.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fatal.h"
#include "events.h"
#include "text.h"

enum { SILENT_MILLISECONDS = 2500, MOST_OWED = 64 << 10, LONGEST_PART = 64 << 20 };

/* The line and the body follow, each with a zero after it. A frame with no line only confirms. */
typedef struct {
    uint64_t number, received;
    uint32_t line_length, body_length;
} Header;

struct Path {
    List link;
    Channel *channel;
    int socket;
    bool *is_open, awaits_room;
    Queue input, output;
    Watch watch;
};

#define PATH_OF(node) CONTAINER_OF(node, Path, link)

/* Returns the size of the frame at the front, or 0 if its header is still incomplete. */
static size_t peek_frame(const Queue *queue, Header *header)
{
    if (queue->length < sizeof *header)
        return 0;
    memcpy(header, queue_front(queue), sizeof *header);
    return sizeof *header + header->line_length + header->body_length + 2;
}

/* A path that cannot be written will be reported readable, and is dropped then. */
static void flush(Path *path)
{
    if (!queue_write(&path->output, path->socket))
        queue_clear(&path->output);
    if (path->awaits_room == (path->output.length > 0))
        return;
    path->awaits_room = !path->awaits_room;
    events_choose(path->socket, &path->watch, true, path->awaits_room);
}

static void add_frame(Queue *queue, const Header *header, const char *line, const char *body)
{
    queue_add(queue, header, sizeof *header);
    queue_add(queue, line, header->line_length + 1);
    queue_add(queue, body, header->body_length);
    queue_add(queue, "", 1);
}

static void transmit(Channel *channel, const Header *header, const char *line, const char *body)
{
    if (!channel->current)
        return;
    channel->owed = 0;
    add_frame(&channel->current->output, header, line, body);
    flush(channel->current);
}

static void confirm(Channel *channel)
{
    transmit(channel, &(Header){.received = channel->received}, "", NULL);
}

void channel_send(Channel *channel, const char *body, size_t length, const char *format, ...)
{
    if (channel->is_closed)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *line = text_format_list(format, arguments);
    va_end(arguments);
    Header header = {channel->sent++, channel->received, strlen(line), length};
    add_frame(&channel->unconfirmed, &header, line, body);
    transmit(channel, &header, line, body);
    free(line);
}

static void switch_to(Channel *channel, Path *path)
{
    channel->current = path;
    if (channel->unconfirmed.length)
        queue_add(&path->output, queue_front(&channel->unconfirmed), channel->unconfirmed.length);
    confirm(channel);
}

/* For how long the other kernel has owed an answer, in milliseconds. */
static unsigned silence_of(const Path *path)
{
    struct tcp_info state = {};
    getsockopt(path->socket, IPPROTO_TCP, TCP_INFO, &state, &(socklen_t){sizeof state});
    /* A stopped reader's full window is probed ever more rarely, so one probe may just be out. */
    if (!state.tcpi_unacked && state.tcpi_probes < 2)
        return 0;
    return smaller(state.tcpi_last_ack_recv, state.tcpi_last_data_recv);
}

/* Changes to the path that was heard last, if that is audible. Returns its silence. */
static unsigned seek_path(Channel *channel)
{
    Path *best = NULL;
    unsigned least = UINT32_MAX;
    LIST_FOR_EACH (node, &channel->paths) {
        unsigned silence = silence_of(PATH_OF(node));
        if (silence < least) {
            least = silence;
            best = PATH_OF(node);
        }
    }
    if (least < SILENT_MILLISECONDS && best != channel->current)
        switch_to(channel, best);
    return least;
}

static void free_path(Path *path)
{
    if (path->is_open)
        *path->is_open = false;
    if (path->channel->current == path)
        path->channel->current = NULL;
    events_close(&path->socket);
    list_remove(&path->link);
    queue_clear(&path->input);
    queue_clear(&path->output);
    free(path);
}

static void lose(Channel *channel, bool is_by_silence)
{
    channel_close(channel);
    channel->on_loss(channel, is_by_silence);
}

/* A process that ends closes all its paths, but those over a dead rail would never show it. */
static void drop_path(Path *path)
{
    Channel *channel = path->channel;
    free_path(path);
    if (seek_path(channel) >= SILENT_MILLISECONDS)
        lose(channel, false);
}

static void forget_confirmed(Channel *channel, uint64_t received)
{
    for (Header header; channel->confirmed < received; channel->confirmed++)
        queue_drop(&channel->unconfirmed, peek_frame(&channel->unconfirmed, &header));
}

static bool is_plausible(const Channel *channel, const Header *header)
{
    return header->line_length <= LONGEST_PART && header->body_length <= LONGEST_PART &&
           header->received <= channel->sent && header->number <= channel->received;
}

/* Returns false if the path makes no sense. */
static bool deliver_frames(Channel *channel, Path *path)
{
    Header header;
    for (size_t size; !channel->is_closed && (size = peek_frame(&path->input, &header));) {
        if (!is_plausible(channel, &header))
            return false;
        if (size > path->input.length)
            break;
        char *line = queue_front(&path->input) + sizeof header;
        char *body = line + header.line_length + 1;
        if (line[header.line_length] || body[header.body_length])
            return false;
        queue_drop(&path->input, size);
        forget_confirmed(channel, header.received);
        channel->owed += header.line_length ? size : 0;
        if (header.line_length && header.number == channel->received) {
            channel->received++;
            channel->on_message(channel, &(Message){line, body, header.body_length});
        }
    }
    return true;
}

static void serve_path(Watch *watch)
{
    Path *path = CONTAINER_OF(watch, Path, watch);
    Channel *channel = path->channel;
    flush(path);
    if (!queue_read(&path->input, path->socket) || !deliver_frames(channel, path))
        drop_path(path);
    else if (channel->owed >= MOST_OWED)
        confirm(channel);
}

void channel_open(Channel *channel)
{
    *channel = (Channel){};
    list_init(&channel->paths);
}

void channel_add_path(Channel *channel, int socket, bool *is_open)
{
    static const int options[][3] = {{IPPROTO_TCP, TCP_KEEPIDLE, 1},
                                     {IPPROTO_TCP, TCP_KEEPINTVL, 1},
                                     {IPPROTO_TCP, TCP_KEEPCNT, 3 * CHANNEL_LOST_SECONDS},
                                     {SOL_SOCKET, SO_KEEPALIVE, 1}};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        setsockopt(socket, options[i][0], options[i][1], &options[i][2], sizeof(int));
    Path *path = allocate(sizeof *path);
    *path = (Path){.channel = channel, .socket = socket, .is_open = is_open, .watch = {serve_path}};
    if (is_open)
        *is_open = true;
    list_append(&channel->paths, &path->link);
    events_watch(socket, &path->watch);
    channel->was_connected = true;
    if (!channel->current)
        switch_to(channel, path);
}

void channel_tick(Channel *channel)
{
    if (!channel->was_connected || channel->is_closed)
        return;
    bool is_heard = channel->current && silence_of(channel->current) < SILENT_MILLISECONDS;
    if (!is_heard && seek_path(channel) >= CHANNEL_LOST_SECONDS * 1000)
        lose(channel, true);
    else if (channel->owed)
        confirm(channel);
}

void channel_close(Channel *channel)
{
    LIST_FOR_EACH (node, &channel->paths)
        free_path(PATH_OF(node));
    queue_clear(&channel->unconfirmed);
    channel->is_closed = true;
}
