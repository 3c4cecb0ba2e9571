/* What time brings about. A sweep confirms what no reply has, and asks after what is overdue. A
 * tick judges paths and peers.
 *
 * Only a peer's own process answers, so silence may mean that it is stopped. One on a host that has
 * answered before is therefore waited for long, since its launcher would tell of its death.
 */
#include <stdio.h>

#include "link/verbs/verbs.h"

enum { SWEEP_EVERY = 250 * MICROSECOND, TIMEOUTS_TO_DOUBT = 3 };

/* In ticks: for word that a farewell has arrived, and for a peer that has said its own. */
enum { LINGER = TICKS_FOR_SECOND, LEFT_AFTER = 3 * TICKS_FOR_SECOND };

enum { PATIENCES_FOR_THE_STOPPED = 20 };

/* Half of the buffers stay free for those who have not sent lately. */
void link_share_credit(VerbsLink *link, unsigned senders)
{
    uint64_t credit = CHANNEL_WINDOW;
    FOR_EACH_PORT (port, link)
        credit = smaller(credit, port->receives / 2 / senders);
    link->credit = (uint8_t)larger(credit, 1);
}

static void ask_after(Track *track)
{
    VerbsPeer *peer = track->peer;
    bool asks_everywhere = track->channel.timeouts >= TIMEOUTS_TO_DOUBT;
    for (int index = 0; index < peer->path_count; index++) {
        Path *path = &peer->paths[index];
        if (asks_everywhere)
            path->doubt = path->doubt ?: 1;
        if (asks_everywhere || index == track_path(track))
            track_send_report(track, index, true);
    }
}

static void sweep_tracks(VerbsLink *link)
{
    unsigned senders = 0;
    LIST_FOR_EACH (node, &link->watched) {
        Track *track = CONTAINER_OF(node, Track, watched);
        Channel *channel = &track->channel;
        senders += track->has_arrivals;
        track->has_arrivals = false;
        if (channel_is_overdue(channel, link->now))
            ask_after(track);
        if (channel->has_news)
            track_send_report(track, track->arrived_by, false);
        if (!channel_in_flight(channel) && !channel->has_news)
            list_withdraw(node);
    }
    link_share_credit(link, senders ?: 1);
}

static void silence_tracks(VerbsPeer *peer)
{
    FOR_EACH_TRACK (track, peer) {
        channel_discard(&track->channel);
        track->asked_on = 0;
        track_set_stalled(track, false);
    }
}

static bool awaits_confirmation(VerbsPeer *peer)
{
    FOR_EACH_TRACK (track, peer)
        if (queue_size(&track->channel.queue))
            return true;
    return false;
}

void peer_refuse_output(VerbsPeer *peer)
{
    if (awaits_confirmation(peer))
        peer->doom = peer->doom ?: LOSS_GRACE;
    silence_tracks(peer);
}

static void declare_gone(VerbsPeer *peer)
{
    peer->net.is_gone = true;
    silence_tracks(peer);
    FOR_EACH_TRACK (track, peer) {
        connections_abort(track);
        loans_abandon(track, true);
    }
}

[[noreturn]] static void give_up(VerbsPeer *peer, const char *what, const char *advice)
{
    char text[768];
    int length = snprintf(text, sizeof text, "%s", what);
    for (int index = 0; index < peer->path_count; index++) {
        const Path *path = &peer->paths[index];
        length +=
            snprintf(text + length, sizeof text - length, "%s from %s to %s", index ? " or" : "",
                     path->port->berth.label, port_text(&peer->name.ports[path->pair.other]).text);
    }
    if (peer->route_error)
        length +=
            snprintf(text + length, sizeof text - length, " (%.60s)", strerror(peer->route_error));
    snprintf(text + length, sizeof text - length, "; %s, or use DUNLIN_TRANSPORTS=shm,tcp", advice);
    link_lost(&peer->net, text);
}

static bool shares_port(const VerbsName *first, const VerbsName *second)
{
    for (int index = 0; index < PORTS_MAX; index++)
        if (!memcmp(first->ports[0].gid, second->ports[index].gid, sizeof first->ports[0].gid))
            return true;
    return false;
}

static bool is_known_to_be_reachable(const VerbsPeer *peer)
{
    const VerbsLink *link = peer->link;
    bool is_known = shares_port(&peer->name, &link->name);
    for (uint32_t index = 0; index < link->peer_count && !is_known; index++)
        is_known =
            link->peers[index]->has_answered && shares_port(&peer->name, &link->peers[index]->name);
    return is_known;
}

static void judge_silence(VerbsPeer *peer)
{
    int patience = peer->link->patience;
    if (peer->said_farewell) {
        if (peer->silence >= LEFT_AFTER)
            declare_gone(peer);
    } else if (peer_has_no_route(peer)) {
        give_up(peer, "there is no route", "choose ports with DUNLIN_RAILS");
    } else if (peer->silence < patience) {
        return;
    } else if (peer->was_bidden_farewell ||
               (peer->net.is_guest && peer->has_answered && !link_needs(&peer->net))) {
        declare_gone(peer);
    } else if (peer->net.is_guest || peer->silence >= PATIENCES_FOR_THE_STOPPED * patience ||
               (peer->silence == patience && !is_known_to_be_reachable(peer))) {
        give_up(peer, "nothing answers", "check the fabric, choose ports with DUNLIN_RAILS");
    } else if (peer->silence == patience) {
        complain(
            "a rank at %s has not answered for %d s; unless it is stopped, the fabric has failed",
            port_text(&peer->name.ports[0]).text, patience / TICKS_FOR_SECOND);
    }
}

static void judge_paths(VerbsPeer *peer)
{
    for (int index = 0; index < peer->path_count; index++) {
        Path *path = &peer->paths[index];
        if (!path->doubt)
            continue;
        path->doubt += path->doubt < DOUBT_DEAD;
        track_send_report(peer->tracks[0], index, true);
        peer_mark_chores(peer);
    }
    FOR_EACH_TRACK (track, peer) {
        const Channel *channel = &track->channel;
        bool is_stuck = channel_in_flight(channel) && channel->oldest == track->oldest_at_tick;
        track->stuck_ticks = is_stuck ? track->stuck_ticks + 1 : 0;
        track->oldest_at_tick = channel->oldest;
        if (track->stuck_ticks > peer->link->patience)
            give_up(peer, "short packets get through, but long ones do not",
                    "give the switches the ports' MTU");
    }
}

static void tick_peer(VerbsPeer *peer)
{
    if (peer->doom && !--peer->doom)
        link_lost(&peer->net, "it has left");
    if (peer->net.is_gone)
        return;
    bool is_awaited = awaits_confirmation(peer), was_heard = peer->was_heard;
    peer->was_heard = false;
    peer->silence = is_awaited && !was_heard ? peer->silence + 1 : 0;
    if (was_heard)
        judge_paths(peer);
    else if (is_awaited)
        judge_silence(peer);
    else if (peer->net.is_guest && link_needs(&peer->net))
        track_send_own(peer->tracks[0], FRAME_NOTHING, (PacketHeader){}, NULL, 0);
    else
        FOR_EACH_TRACK (track, peer)
            queue_clear(&track->channel.queue);
}

static void tick(VerbsLink *link)
{
    bool is_cut_off = link->peer_count;
    FOR_EACH_PORT (port, link) {
        port_heed_events(port);
        is_cut_off &= port->is_down;
    }
    link->down_ticks = is_cut_off ? link->down_ticks + 1 : 0;
    if (link->down_ticks > link->patience)
        fatal("%s has been down for %d s, and this rank has no other port",
              link->ports[0].berth.label, link->patience / TICKS_FOR_SECOND);
    pins_drop_stale(&link->pins);
    pins_drop_freed_on_gpu(&link->pins);
    /* What found no route, or a port that is full and has since gone down, gets another try. */
    link_retry_stalled(link);
    for (uint32_t index = 0; index < link->peer_count; index++)
        tick_peer(link->peers[index]);
}

NOINLINE void link_sweep(VerbsLink *link, int64_t now)
{
    if (now - link->now < SWEEP_EVERY)
        return;
    link->now = now;
    sweep_tracks(link);
    if (net_take_tick(&link->net, now))
        tick(link);
    link_post(link);
}

int64_t link_time_to_sweep(VerbsLink *link, int64_t now)
{
    int64_t due = link->net.last_tick + TICK;
    LIST_FOR_EACH (node, &link->watched) {
        const Channel *channel = &CONTAINER_OF(node, Track, watched)->channel;
        int64_t wanted = channel->has_news ? 0 : channel->deadline;
        due = wanted < due ? wanted : due;
    }
    due = due > link->now + SWEEP_EVERY ? due : link->now + SWEEP_EVERY;
    return due > now ? due - now : 0;
}

static bool has_rdma_under_way(VerbsPeer *peer)
{
    FOR_EACH_TRACK (track, peer)
        if (rdma_is_under_way(track))
            return true;
    return false;
}

/* A farewell says that all before it has been confirmed. So its receiver owes nothing but word of
 * it, and its sender need not wait long for that. */
static bool settle_peer(VerbsPeer *peer, bool is_leaving)
{
    if (peer->net.is_gone)
        return true;
    if (peer->was_bidden_farewell)
        return !awaits_confirmation(peer) || peer->said_farewell || peer->silence >= LINGER;
    if (awaits_confirmation(peer))
        return false;
    if (!is_leaving)
        return !has_rdma_under_way(peer);
    FOR_EACH_TRACK (track, peer)
        if (track->index && track->channel.has_news)
            track_owe_report(track);
    track_send_own(peer->tracks[0], FRAME_FAREWELL, (PacketHeader){}, NULL, 0);
    peer->was_bidden_farewell = true;
    return false;
}

bool verbs_settle(NetLink *net, bool is_leaving)
{
    VerbsLink *link = verbs_link(net);
    bool is_settled = !net_has_output(net);
    if (is_leaving)
        FOR_EACH_PORT (port, link)
            is_settled &= port_settle(port);
    for (uint32_t index = 0; index < link->peer_count; index++)
        is_settled &= settle_peer(link->peers[index], is_leaving);
    return is_settled;
}
