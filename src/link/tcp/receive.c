/* The receiving side. All rails share one buffer, and keep only the start of an unfinished frame.
 * The body of a long frame is read straight into its place, where that is contiguous.
 */
#include <errno.h>
#include <sys/socket.h>

#include "link/tcp/rail.h"

/* A read is short while it may meet a long body, since what it takes of that is copied twice. */
enum { FIRST_READ = PACKET_PAYLOAD_MAX + 1024, READ_BEHIND_BODY = 256, READS_FOR_EACH_POLL = 8 };

static void count(Rail *rail, const Frame *frame)
{
    rail->received++;
    if (frame_is_packet(frame))
        rail->peer->said_farewell = false;
    if (UNLIKELY(frame->flags & FRAME_WANTS_RECEIPT)) {
        rail->owes_receipt = true;
        peer_mark_unflushed(rail->peer);
    }
}

static void take_own(Rail *rail, const Frame *frame)
{
    TcpPeer *peer = rail->peer;
    uint64_t first = frame->header.first;
    if (frame->kind == FRAME_RECEIPT) {
        frame_require_sense(&rail->peer->net, first <= rail->queued);
        rail->confirmed = first;
        if (!peer->open)
            peer_review(peer);
        peer_mark_unflushed(peer);
    } else if (frame->kind == FRAME_CLOSED) {
        frame_require_sense(&rail->peer->net, first < RAILS_MAX && &peer->rails[first] != rail);
        rail_closed_by_peer(&peer->rails[first], frame->header.second);
    } else {
        frame_require_sense(&rail->peer->net, frame->kind == FRAME_FAREWELL);
        peer->said_farewell = true;
    }
}

static uint64_t body_left(const Rail *rail)
{
    return frame_padded(rail->arriving.length) - rail->arrived;
}

static LongPacket long_packet(const Rail *rail)
{
    const Frame *frame = &rail->arriving;
    return (LongPacket){frame->kind, frame->header, frame->length, (uint32_t)rail->arrived};
}

/* `bytes` is NULL if they are in place. */
static void take_piece(Rail *rail, const void *bytes, uint64_t length)
{
    LongPacket packet = long_packet(rail);
    rail->arrived += length;
    if (packet.arrived >= packet.length)
        return;
    if (rail->arrived >= packet.length)
        count(rail, &rail->arriving);
    link_land(&rail->peer->net, packet, bytes,
              (uint32_t)smaller(length, packet.length - packet.arrived));
}

/* Returns how many bytes it took, or 0 if it needs more. */
static uint64_t take_next(Rail *rail, const unsigned char *bytes, uint64_t length)
{
    if (UNLIKELY(body_left(rail))) {
        length = smaller(length, body_left(rail));
        take_piece(rail, bytes, length);
        return length;
    }
    if (length < sizeof(Frame))
        return 0;
    const Frame *frame = (const Frame *)bytes;
    if (UNLIKELY(frame->flags & FRAME_LONG)) {
        frame_require_sense(&rail->peer->net, frame->length);
        rail->arriving = *frame;
        rail->arrived = 0;
        return sizeof *frame;
    }
    frame_require_sense(&rail->peer->net, frame->length <= PACKET_PAYLOAD_MAX);
    uint64_t size = frame_size(frame->length);
    if (length < size)
        return 0;
    count(rail, frame);
    if (LIKELY(frame_is_packet(frame)))
        link_deliver_remote(&rail->peer->net,
                            (Packet){frame->kind, frame->header, frame + 1, frame->length});
    else
        take_own(rail, frame);
    return size;
}

static void take_all(Rail *rail, unsigned char *bytes, uint64_t length)
{
    if (rail->stashed) {
        memcpy(bytes, rail->stash, rail->stashed);
        free(rail->stash);
        rail->stash = NULL;
        length += rail->stashed;
    }
    for (uint64_t taken; length && (taken = take_next(rail, bytes, length)); length -= taken)
        bytes += taken;
    rail->stashed = (uint32_t)length;
    if (length)
        rail->stash = memcpy(allocate(length), bytes, length);
}

typedef enum { READ_NOTHING, READ_ALL, READ_SOME } Outcome;

static Outcome read_once(Rail *rail, bool is_first)
{
    struct iovec parts[2] = {{}};
    if (rail->arrived < rail->arriving.length)
        parts[0] = link_landing(&rail->peer->net, long_packet(rail));
    uint64_t direct = parts[0].iov_len;
    /* Frames must come to lie on multiples of 8. */
    unsigned char *input = rail->peer->link->input + (rail->arrived + direct) % 8;
    uint64_t most = direct ? READ_BEHIND_BODY : is_first ? FIRST_READ : INPUT_SIZE;
    parts[1] = (struct iovec){input + rail->stashed, most};
    ssize_t got =
        direct ? recvmsg(rail->socket, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0)
               : recv(rail->socket, parts[1].iov_base, most, 0);
    if (got < 0 && errno == EAGAIN)
        return READ_NOTHING;
    if (UNLIKELY(got <= 0)) {
        rail_fail(rail, got ? errno : rail->error ?: ECONNRESET);
        return READ_ALL;
    }
    rail->bytes_received += (uint64_t)got;
    if (direct)
        take_piece(rail, NULL, smaller((uint64_t)got, direct));
    if ((uint64_t)got > direct)
        take_all(rail, input, (uint64_t)got - direct);
    /* After a long packet its sender may be owed a turn, and the program may have what it wants. */
    bool is_done = direct && !body_left(rail);
    return (uint64_t)got < direct + most || is_done ? READ_ALL : READ_SOME;
}

bool rail_is_in_mid_frame(const Rail *rail)
{
    return rail->stashed || body_left(rail);
}

bool rail_read(Rail *rail)
{
    Outcome outcome = read_once(rail, true);
    if (outcome == READ_NOTHING)
        return false;
    for (int reads = 1; outcome == READ_SOME && reads < READS_FOR_EACH_POLL; reads++)
        outcome = read_once(rail, false);
    if (UNLIKELY(rail_is_in_mid_frame(rail)))
        peer_watch(rail->peer);
    return true;
}
