/* When packets for other hosts leave.
 *
 * A write costs as much as a hundred small packets. So the first of a burst to a peer leaves at
 * once, and the rest share a write at the next call that waits, tests or probes. If none comes, an
 * alarm has the helper make it. What progress itself sends leaves at the end of that progress.
 */
#include "base/clock.h"
#include "core/network.h"

enum { BURST_GAP = 20 * MICROSECOND, BATCH_MAX = 64 * 1024 };

/* Setting the alarm can cost as much as a write. So one that is still far enough off stands, and a
 * program that keeps coming back in time gets none: the helper's regular looks cover its lapse. */
enum { ALARM_AFTER = 120 * MICROSECOND, ALARM_MARGIN = 40 * MICROSECOND, TRUSTED_AFTER = 32 };

/* A sender must look for news now and then, or it would never learn that it is throttled. */
enum { UNPOLLED_MAX = 4 << 20 };

void network_alert(Network *network)
{
    if (network->left_at)
        return;
    atomic_store_explicit(&network->endpoint->attended, false, memory_order_relaxed);
    network->left_at = clock_now();
    /* A thread that sleeps in the library takes no regular looks, and has the helper take none. */
    if ((network->punctual == TRUSTED_AFTER && !network->endpoint->sleepers) ||
        network->alarm - network->left_at >= ALARM_MARGIN)
        return;
    network->alarm = network->left_at + ALARM_AFTER;
    tcp_set_alarm(&network->link, ALARM_AFTER);
}

static void note_return(Network *network)
{
    bool is_late = clock_now() - network->left_at > ALARM_AFTER;
    network->punctual = is_late ? 0 : (unsigned)smaller(network->punctual + 1, TRUSTED_AFTER);
    network->left_at = 0;
}

static void review_duty(Network *network)
{
    bool has_output = tcp_has_output(&network->link);
    if (has_output != network->is_serving)
        core_serve(network->endpoint, has_output ? 1 : -1);
    network->is_serving = has_output;
}

bool network_flush(Network *network)
{
    if (network->left_at)
        note_return(network);
    network->endpoint->in_burst = false;
    network->in_progress = true;
    bool any = tcp_flush(&network->link);
    network->in_progress = false;
    review_duty(network);
    return any;
}

NOINLINE static void push(Network *network)
{
    network->bursts++;
    if (!network->in_progress && network_flush(network))
        core_wake(network->endpoint, network->endpoint->self);
}

void core_push(Endpoint *endpoint)
{
    if (UNLIKELY(endpoint->in_burst))
        push(endpoint->network);
}

static void note_output(Network *network)
{
    network->idle_polls = network->polls_to_skip = 0;
    if (network->in_progress)
        return;
    network->endpoint->in_burst = true;
    if (!tcp_has_output(&network->link))
        return;
    review_duty(network);
    network_alert(network);
}

static bool has_room(const Remote *remote)
{
    return remote->network->unpolled < UNPOLLED_MAX && tcp_has_room(&remote->link);
}

void *remote_reserve(Remote *remote, uint32_t length)
{
    return has_room(remote) ? tcp_reserve(&remote->link, length) : NULL;
}

static bool may_wait(const Remote *remote, uint64_t size)
{
    const Network *network = remote->network;
    const Rail *rail = remote->link.open;
    if (!rail || tcp_unwritten(rail) >= BATCH_MAX)
        return !rail;
    return network->in_progress ||
           (remote->last_burst == network->bursts &&
            (tcp_unwritten(rail) > size || clock_now() - remote->last_write < BURST_GAP));
}

static void note_write(Remote *remote)
{
    remote->last_burst = remote->network->bursts;
    remote->last_write = clock_now();
}

void core_defer(Endpoint *endpoint, int index)
{
    const Peer *peer = endpoint->peers[index];
    if (peer && peer->remote)
        note_write(peer->remote);
}

NOINLINE FLATTEN void remote_commit(Remote *remote, unsigned kind, PacketHeader header,
                                    uint32_t length)
{
    Network *network = remote->network;
    uint64_t size = sizeof(Frame) + frame_padded(length);
    tcp_commit(&remote->link, kind, header, length);
    network->unpolled += size;
    if (!may_wait(remote, size)) {
        tcp_write(&remote->link);
        note_write(remote);
    }
    note_output(network);
}

bool remote_send_train(Remote *remote, Tag tag, Buffer buffer)
{
    uint64_t *announcement = remote_reserve(remote, PREFIX_PADDED);
    if (!announcement)
        return false;
    memset(announcement, 0, PREFIX_PADDED);
    *announcement = buffer.length;
    tcp_commit(&remote->link, PACKET_TRAIN, header_of(tag), PREFIX_PADDED);
    tcp_send_long(&remote->link, PACKET_CARRIAGE, buffer);
    remote->network->unpolled += buffer.length;
    note_output(remote->network);
    return true;
}
