/* When packets for other hosts leave.
 *
 * A write costs as much as a hundred small packets. So the first of a burst to a peer leaves at
 * once, and the rest share a write at the next call that waits, tests or probes. If none comes, an
 * alarm has the helper make it. What progress itself sends leaves at the end of that progress.
 */
#include "base/clock.h"
#include "core/network.h"

enum { BURST_GAP = 20 * MICROSECOND };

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
    sentry_set_alarm(network, ALARM_AFTER);
}

static void note_return(Network *network)
{
    bool is_late = clock_now() - network->left_at > ALARM_AFTER;
    network->punctual = is_late ? 0 : (unsigned)smaller(network->punctual + 1, TRUSTED_AFTER);
    network->left_at = 0;
}

static bool network_has_output(const Network *network)
{
    return net_has_output(network->links[0]) ||
           (UNLIKELY(network->links[1]) && net_has_output(network->links[1]));
}

static void review_duty(Network *network, bool has_output)
{
    if (has_output != network->is_serving)
        core_serve(network->endpoint, has_output ? 1 : -1);
    network->is_serving = has_output;
}

static bool flush_link(NetLink *link)
{
    bool any = false;
    while (!list_is_empty(&link->unflushed)) {
        NetPeer *peer = CONTAINER_OF(link->unflushed.next, NetPeer, unflushed);
        list_withdraw(&peer->unflushed);
        any |= link->type->flush(peer);
    }
    return any;
}

bool network_flush(Network *network)
{
    if (network->left_at)
        note_return(network);
    network->endpoint->in_burst = false;
    network->in_progress = true;
    bool any = flush_link(network->links[0]);
    if (UNLIKELY(network->links[1]))
        any |= flush_link(network->links[1]);
    network->in_progress = false;
    review_duty(network, network_has_output(network));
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

void remote_note_output(const Remote *remote)
{
    Network *network = remote->network;
    network->idle_polls = network->polls_to_skip = 0;
    if (network->in_progress)
        return;
    network->endpoint->in_burst = true;
    if (!net_has_output(remote->link.link))
        return;
    review_duty(network, true);
    network_alert(network);
}

void *remote_reserve(Remote *remote, uint32_t length)
{
    return remote->network->unpolled < UNPOLLED_MAX ? remote->type->reserve(&remote->link, length)
                                                    : NULL;
}

static bool may_wait(const Remote *remote, uint64_t unwritten, bool is_alone)
{
    const Network *network = remote->network;
    if (unwritten >= remote->type->batch_max)
        return false;
    return network->in_progress || (remote->last_burst == network->bursts &&
                                    (!is_alone || clock_now() - remote->last_write < BURST_GAP));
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
    uint64_t size = net_packet_size(length);
    remote->network->unpolled += size;
    uint64_t unwritten = remote->type->commit(&remote->link, kind, header, length);
    if (!may_wait(remote, unwritten, unwritten <= size)) {
        remote->type->write(&remote->link);
        note_write(remote);
    }
    remote_note_output(remote);
}

bool remote_send_train(Remote *remote, Tag tag, Buffer buffer)
{
    uint64_t *announcement = remote_reserve(remote, PREFIX_PADDED);
    if (!announcement)
        return false;
    memset(announcement, 0, PREFIX_PADDED);
    *announcement = buffer.length;
    remote->type->commit(&remote->link, PACKET_TRAIN, header_of(tag), PREFIX_PADDED);
    remote->type->send_long(&remote->link, PACKET_CARRIAGE, buffer);
    remote->network->unpolled += buffer.length;
    remote_note_output(remote);
    return true;
}
