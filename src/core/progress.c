/* Progress: poll the link, then advance whatever is under way with each busy peer, then tasks.
 *
 * A peer that stays quiet in mid-transfer is taken to be computing. This side then does its share
 * by direct copies, and where it cannot, nudges the peer's helper thread.
 */
#include "base/clock.h"
#include "core/network.h"
#include "core/transfer.h"

enum {
    AWAY_AFTER = 5 * MICROSECOND,
    NUDGE_AFTER = 100 * MICROSECOND,
    NUDGE_EVERY = 50 * MILLISECOND
};

/* Where ranks take turns on the cores, silence says much less. */
enum { CROWDED_PATIENCE = 20 };

enum { POLLS_FOR_CLOCK = 64 };

static bool has_work(const Peer *peer)
{
    return !list_is_empty(&peer->backlog) || !list_is_empty(&peer->offered) ||
           !list_is_empty(&peer->sending) || !list_is_empty(&peer->receiving) ||
           !list_is_empty(&peer->in_pieces);
}

static bool cover_for(Endpoint *endpoint, Peer *peer, int64_t now)
{
    if (peer->remote)
        return false;
    if (!peer->quiet_since) {
        peer->quiet_since = now;
        peer->nudge_after = NUDGE_AFTER;
    }
    int64_t quiet = (now - peer->quiet_since) / (endpoint->crowded ? CROWDED_PATIENCE : 1);
    if (quiet < AWAY_AFTER)
        return false;
    if (chunks_move(endpoint, peer, quiet) || adverts_claim(endpoint, peer))
        return true;
    if (quiet >= peer->nudge_after && helper_nudge(peer_board(peer)))
        peer->nudge_after = quiet + (int64_t)smaller((uint64_t)quiet, NUDGE_EVERY);
    return false;
}

static bool advance_peers(Endpoint *endpoint, bool any)
{
    LIST_FOR_EACH (node, &endpoint->busy_peers) {
        Peer *peer = CONTAINER_OF(node, Peer, busy);
        any |= backlog_flush(endpoint, peer);
        any |= chunks_move(endpoint, peer, 0);
        if (!has_work(peer)) {
            list_withdraw(node);
            core_serve(endpoint, -peer->watched);
            peer->watched = false;
        }
    }
    /* The clock is slower than a poll, so while there is other work it is seldom read. */
    if (list_is_empty(&endpoint->busy_peers) || (any && ++endpoint->busy_polls % POLLS_FOR_CLOCK))
        return any;
    int64_t now = clock_now();
    LIST_FOR_EACH (node, &endpoint->busy_peers)
        any |= cover_for(endpoint, CONTAINER_OF(node, Peer, busy), now);
    return any;
}

NOINLINE static bool advance(Endpoint *endpoint, bool any)
{
    any = advance_peers(endpoint, any);
    LIST_FOR_EACH (node, &endpoint->tasks) {
        Task *task = CONTAINER_OF(node, Task, link);
        any |= task->advance(task);
    }
    return any;
}

static bool progress_on_host(Endpoint *endpoint)
{
    bool any = shm_poll(&endpoint->link);
    if (any && UNLIKELY(endpoint->advert_count))
        adverts_refresh(endpoint);
    if (UNLIKELY(!list_is_empty(&endpoint->busy_peers) || !list_is_empty(&endpoint->tasks)))
        any = advance(endpoint, any);
    return any;
}

NOINLINE FLATTEN static bool progress_everywhere(Endpoint *endpoint, bool thorough)
{
    bool any = network_poll(endpoint->network, thorough);
    any |= progress_on_host(endpoint);
    return network_flush(endpoint->network) || any;
}

bool progress_make(Endpoint *endpoint, bool thorough)
{
    bool any = UNLIKELY(endpoint->network) ? progress_everywhere(endpoint, thorough)
                                           : progress_on_host(endpoint);
    /* What happened may be what another of this process's threads is sleeping for. */
    if (any && UNLIKELY(endpoint->sleepers))
        shm_wake(endpoint->link.segment);
    return any;
}

bool core_progress(Endpoint *endpoint)
{
    return progress_make(endpoint, true);
}

void core_start_task(Endpoint *endpoint, Task *task)
{
    list_append(&endpoint->tasks, &task->link);
    core_serve(endpoint, 1);
}

void core_stop_task(Endpoint *endpoint, Task *task)
{
    list_remove(&task->link);
    core_serve(endpoint, -1);
}
