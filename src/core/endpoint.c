/* Opening and closing an endpoint, and its counters. */
#include "core/endpoint.h"

#include <errno.h>
#include <stdlib.h>

#include "base/descriptors.h"
#include "base/fatal.h"
#include "base/settings.h"
#include "core/mapping.h"
#include "core/network.h"
#include "core/transfer.h"
#include "job/identity.h"
#include "job/job.h"
#include "memory/cuda_driver.h"

static unsigned allowed_links(void)
{
    return (unsigned)setting_value(SETTING_TRANSPORTS)
               ?: LINK_SHM | LINK_TCP | LINK_VERBS | LINK_OFI;
}

static Endpoint *open_endpoint(unsigned links)
{
    static unsigned opened;
    const Job *job = job_join();
    Endpoint *endpoint = allocate_zeroed(1, sizeof *endpoint);
    endpoint->self = job->rank;
    endpoint->job_size = endpoint->peer_count = job->size;
    endpoint->crowded = endpoint->steps_slowly = job->crowding > 0;
    endpoint->crowding = job->crowding;
    endpoint->uncounted_max = EAGER_MAX;
    endpoint->generation = opened++;
    endpoint->first_id = identity_of_first(job->id, endpoint->generation);
    endpoint->links = links;
    if (job->hosts > 1)
        endpoint->job_reach = REACH_NETWORK;
    else if (!(endpoint->links & LINK_SHM))
        endpoint->job_reach = REACH_LOOPBACK;
    endpoint->unreceived_limit = setting_value(SETTING_UNRECEIVED_LIMIT);
    endpoint->peers = allocate_zeroed((size_t)job->size, sizeof(Peer *));
    list_init(&endpoint->busy_peers);
    list_init(&endpoint->tasks);
    list_init(&endpoint->transfers.unused);
    posted_init(&endpoint->posted);
    unexpected_init(&endpoint->unexpected);

    descriptors_make_room();
    if (!shm_open_link(&endpoint->link, core_peer_id(endpoint, job->rank), job->local_size - 1,
                       sizeof(Board)))
        fatal("cannot create shared memory with memfd_create: %m%s",
              errno == EFBIG ? "; raise ulimit -f to 2048 or more" : "");
    endpoint->board = (Board *)endpoint->link.segment->board;
    endpoint->board->crowded = endpoint->crowded;
    shm_allow_access(job->launcher);
    network_listen(endpoint, endpoint->job_reach);
    if (job->size > 1) {
        address_publish(endpoint);
        job_fence();
    }
    return endpoint;
}

Endpoint *core_open(void)
{
    cuda_is_loaded(); /* the first look is slow, and would hold up the first message */
    return open_endpoint(allowed_links());
}

/* Its caller is a provider of libfabric, which the ofi link could lead back to. */
Endpoint *core_open_alone(void)
{
    unsigned links = allowed_links();
    job_stand_alone();
    Endpoint *endpoint = open_endpoint(links & LINK_OFI ? (links & ~LINK_OFI) | LINK_TCP : links);
    if (endpoint->links != LINK_SHM)
        core_listen(endpoint);
    return endpoint;
}

static bool has_backlog(Endpoint *endpoint)
{
    bool any = false;
    LIST_FOR_EACH (node, &endpoint->busy_peers) {
        Peer *peer = CONTAINER_OF(node, Peer, busy);
        if (!list_is_empty(&peer->backlog) &&
            (peer->remote ? peer->remote->link.is_gone : shm_is_gone(&peer->link)))
            backlog_discard(peer);
        any |= !list_is_empty(&peer->backlog);
    }
    return any;
}

void core_flush(Endpoint *endpoint)
{
    CORE_WAIT_UNTIL(endpoint, !has_backlog(endpoint) &&
                                  (!endpoint->network ||
                                   network_settle(endpoint->network, endpoint->is_leaving)));
    mappings_drop(endpoint);
}

void core_depart(Endpoint *endpoint)
{
    endpoint->is_leaving = true;
    core_flush(endpoint);
}

void core_stop_threads(Endpoint *endpoint)
{
    helper_stop(endpoint);
    if (endpoint->network)
        sentry_stop(endpoint->network);
}

/* A dissemination barrier. It uses inboxes, as a baton may lie in a segment that is about to go. */
static void await_closing(Endpoint *endpoint)
{
    for (uint64_t distance = 1; distance < (uint64_t)endpoint->job_size; distance *= 2) {
        Peer *peer =
            peer_connect(endpoint, (int)((endpoint->self + distance) % endpoint->job_size));
        Reservation room;
        CORE_WAIT_UNTIL(endpoint, peer->remote ? peer_reserve(peer, 0, &room)
                                               : shm_reserve_in_inbox(&peer->link, 0, &room));
        peer_commit(peer, room, PACKET_CLOSING, (PacketHeader){distance, 0}, 0);
        CORE_WAIT_UNTIL(endpoint, endpoint->closing_rounds & distance);
    }
}

void core_close(Endpoint *endpoint)
{
    core_flush(endpoint);
    await_closing(endpoint);
    core_depart(endpoint);
    helper_stop(endpoint);
    network_close(endpoint);
    messages_free(endpoint);
    unexpected_free(&endpoint->unexpected);
    posted_free(&endpoint->posted);
    transfers_free(endpoint);
    peers_free(endpoint);
    shm_close_link(&endpoint->link);
    free(endpoint);
}

int core_self(const Endpoint *endpoint)
{
    return endpoint->self;
}

uint64_t core_counter(const Endpoint *endpoint, dunlin_counter counter)
{
    if (counter >= DUNLIN_GPU_BYTES_BY_IPC && counter <= DUNLIN_GPU_KERNELS)
        return (uint64_t[]){gpu_counts.by_ipc, gpu_counts.staged, gpu_counts.by_adapter,
                            gpu_counts.copied,
                            gpu_counts.kernels}[counter - DUNLIN_GPU_BYTES_BY_IPC];
    uint64_t value = endpoint->counters[counter];
    bool is_by_peer = counter == DUNLIN_MESSAGES_SENT || counter == DUNLIN_BYTES_SENT;
    for (int index = 0; is_by_peer && index < endpoint->peer_count; index++) {
        const Peer *peer = endpoint->peers[index];
        if (peer)
            value += counter == DUNLIN_BYTES_SENT ? peer->bytes_sent : peer->envelopes_sent;
    }
    return value;
}

static const struct {
    const char *name, *meaning;
} counters[DUNLIN_COUNTERS] = {
    [DUNLIN_MESSAGES_SENT] = {"messages_sent", "Matched messages sent"},
    [DUNLIN_BYTES_SENT] = {"bytes_sent", "Bytes in the matched messages sent"},
    [DUNLIN_RENDEZVOUS_SENT] = {"rendezvous_sent", "Sends that waited for their receive"},
    [DUNLIN_SENDS_THROTTLED] = {"sends_throttled",
                                "Sends whose receiver was over DUNLIN_UNRECEIVED_LIMIT"},
    [DUNLIN_MESSAGES_UNEXPECTED] = {"messages_unexpected",
                                    "Messages that arrived before their receive was posted"},
    [DUNLIN_BYTES_UNRECEIVED] = {"bytes_unreceived",
                                 "Memory that unexpected messages take up at present"},
    [DUNLIN_BYTES_STREAMED] = {"bytes_streamed", "Bytes of long messages sent in fragments"},
    [DUNLIN_BYTES_COPIED_DIRECTLY] = {"bytes_copied_directly",
                                      "Bytes of long messages copied once, from buffer to buffer"},
    [DUNLIN_SLEEPS] = {"sleeps", "Times that a waiting thread went to sleep"},
    [DUNLIN_GPU_BYTES_BY_IPC] = {"gpu_bytes_by_ipc",
                                 "Bytes copied to or from another rank's GPU memory"},
    [DUNLIN_GPU_BYTES_STAGED] = {"gpu_bytes_staged",
                                 "Bytes of GPU memory piped through pinned memory"},
    [DUNLIN_GPU_BYTES_BY_ADAPTER] = {"gpu_bytes_by_adapter",
                                     "Bytes of GPU memory that a network adapter moved"},
    [DUNLIN_GPU_BYTES_COPIED] = {"gpu_bytes_copied",
                                 "Other bytes copied between GPU and host, as of short messages"},
    [DUNLIN_GPU_KERNELS] = {"gpu_kernels", "Reductions and strided copies run on a GPU"},
};

const char *dunlin_counter_name(dunlin_counter counter)
{
    return (unsigned)counter < DUNLIN_COUNTERS ? counters[counter].name : NULL;
}

const char *dunlin_counter_meaning(dunlin_counter counter)
{
    return (unsigned)counter < DUNLIN_COUNTERS ? counters[counter].meaning : NULL;
}
