/* The TCP link's frames, cut anywhere, on two rails that are pairs of local sockets. */
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/endpoint.h"
#include "fuzz/support/host.h"
#include "link/tcp/rail.h"

enum { RAILS = 2, LONGEST_BODY = 50000 };

static int far_ends[RAILS];
static char bytes[sizeof(Frame) + LONGEST_BODY + 8];

static void connect_rail(int index)
{
    int ends[2];
    REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
    Rail *rail = &tcp_peer(host.peer)->rails[index];
    rail->socket = ends[0];
    far_ends[index] = ends[1];
    rail_listen_for(rail, EPOLL_CTL_ADD, EPOLLIN);
    rail_come_up(rail);
}

static void send_frame(Input *input, int socket)
{
    Packet packet = take_packet(input);
    Frame frame = {packet.length, (uint16_t)packet.kind, 0, packet.header};
    memcpy(bytes + sizeof frame, packet.payload, packet.length);
    free((void *)packet.payload);
    unsigned form = take_below(input, 8);
    if (form < 2) {
        frame.kind = FRAME_RECEIPT + take_below(input, 4);
    } else if (form < 4) {
        frame.kind = form == 2 ? PACKET_FRAGMENT : PACKET_CARRIAGE;
        frame.flags = FRAME_LONG;
        frame.length = (uint32_t)take_length(input);
    }
    if (take_below(input, 4) == 1)
        frame.flags |= take_below(input, 32);
    memcpy(bytes, &frame, sizeof frame);
    size_t length = sizeof frame + frame_padded(smaller(frame.length, LONGEST_BODY));
    size_t cut = take_length(input) % length;
    send(socket, bytes, cut, MSG_NOSIGNAL);
    if (cut)
        core_progress(host.endpoint);
    send(socket, bytes + cut, length - cut, MSG_NOSIGNAL);
}

static void run(Input *input)
{
    far_ends[0] = far_ends[1] = -1;
    host_open(tcp_type.open);
    unsigned rails = 1 + take_below(input, RAILS);
    for (unsigned index = 0; index < rails; index++)
        connect_rail((int)index);
    while (input->left) {
        unsigned step = take_below(input, 32);
        int socket = far_ends[step % rails];
        if (step < 10)
            host_act(input);
        else if (step < 26)
            send_frame(input, socket);
        else if (step < 31)
            while (recv(socket, bytes, sizeof bytes, 0) > 0)
                continue;
        else
            shutdown(socket, SHUT_RDWR);
        core_progress(host.endpoint);
    }
}

static void tidy(void)
{
    host_close();
    for (int index = 0; index < RAILS; index++)
        close(far_ends[index]);
}

const Fuzzer fuzzer = {run, tidy, .quick_runs = 1000};
