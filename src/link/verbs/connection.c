/* Reliable connections, for RDMA alone. The side that reads or writes asks for one over the track,
 * and only that side uses it or ends it.
 *
 * Each side keeps a bounded number in each direction. Making one takes an adapter about as long as
 * copying a few megabytes, so one is recycled only when it has been idle for a while, and whoever
 * finds none copies instead. Nobody ever waits for a connection to come free.
 */
#include "base/random.h"
#include "link/verbs/verbs.h"

enum { OPERATIONS_MAX = 32, INLINE_WRITE_MAX = 64, PACKET_NUMBERS = 1 << 24 };
enum { IDLE_AFTER = 100 * MILLISECOND, REST_AFTER_REFUSAL = 100 * MILLISECOND };
static const int64_t REST_AFTER_FAILURE = (int64_t)10 * SECOND;

/* The adapter tries again after 4 us shifted left by this, which is 67 ms. */
enum { ADAPTER_TIMEOUT = 14, ADAPTER_RETRIES = 7, NOT_READY_TIMER = 12 };

struct Connection {
    List link;
    Track *track;
    struct ibv_qp *pair;
    uint32_t first_packet, inline_max;
    bool is_ready, has_failed;
    int64_t last_used;
    List operations; /* posted, if it is ready */
    int operation_count;
};

static Path *path_of(const Track *track)
{
    return &track->peer->paths[track->index];
}

static Connection *oldest_in(const ConnectionPool *pool)
{
    return CONTAINER_OF(pool->all.next, Connection, link);
}

static void destroy(ConnectionPool *pool, Connection **place)
{
    Connection *connection = *place;
    if (!connection)
        return;
    verbs.ibv_destroy_qp(connection->pair);
    list_remove(&connection->link);
    pool->count--;
    free(connection);
    *place = NULL;
}

static bool create(ConnectionPool *pool, Track *track, Connection **place)
{
    const Port *port = path_of(track)->port;
    bool is_outgoing = place == &track->outgoing;
    struct ibv_qp_init_attr plan = {.send_cq = port->completions,
                                    .recv_cq = port->completions,
                                    .cap = {is_outgoing ? 2 * OPERATIONS_MAX : 1, 1, 1, 1,
                                            (uint32_t)smaller(port->inline_max, INLINE_WRITE_MAX)},
                                    .qp_type = IBV_QPT_RC};
    /* An adapter's queues are locked memory too, all of which kept pins may have taken. */
    struct ibv_qp *pair;
    do
        pair = verbs.ibv_create_qp(port->domain, &plan);
    while (!pair && pins_make_room(&track->peer->link->pins));
    if (!pair)
        return false;
    Connection *connection = *place = allocate(sizeof *connection);
    *connection = (Connection){.track = track,
                               .pair = pair,
                               .first_packet = (uint32_t)(random_bits() % PACKET_NUMBERS),
                               .inline_max = plan.cap.max_inline_data};
    list_init(&connection->operations);
    list_append(&pool->all, &connection->link);
    pool->count++;
    return true;
}

static bool bring_up(Connection *connection, const Terms *terms, unsigned rights)
{
    const VerbsPeer *peer = connection->track->peer;
    const Path *path = path_of(connection->track);
    const Port *port = path->port;
    struct ibv_qp_attr made = {.qp_state = IBV_QPS_INIT,
                               .pkey_index = port->berth.pkey_index,
                               .port_num = port->berth.number,
                               .qp_access_flags = rights};
    struct ibv_qp_attr receiving = {.qp_state = IBV_QPS_RTR,
                                    .ah_attr =
                                        port_route(port, &peer->name.ports[path->pair.other]),
                                    .path_mtu = path_mtu(peer, path),
                                    .dest_qp_num = terms->queue_pair,
                                    .rq_psn = terms->first_packet % PACKET_NUMBERS,
                                    .max_dest_rd_atomic = port->reads_in,
                                    .min_rnr_timer = NOT_READY_TIMER};
    struct ibv_qp_attr sending = {.qp_state = IBV_QPS_RTS,
                                  .sq_psn = connection->first_packet,
                                  .max_rd_atomic = (uint8_t)smaller(port->reads_out, terms->reads),
                                  .timeout = ADAPTER_TIMEOUT,
                                  .retry_cnt = ADAPTER_RETRIES};
    struct ibv_qp *pair = connection->pair;
    return !verbs.ibv_modify_qp(
               pair, &made, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS) &&
           !verbs.ibv_modify_qp(pair, &receiving,
                                IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                                    IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                                    IBV_QP_MIN_RNR_TIMER) &&
           !verbs.ibv_modify_qp(pair, &sending,
                                IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC |
                                    IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT);
}

static void send_terms(Track *track, unsigned kind, const Connection *connection)
{
    Terms terms = {};
    if (connection)
        terms = (Terms){connection->pair->qp_num, connection->first_packet,
                        path_of(track)->port->reads_in, 0};
    track_send_own(track, kind, (PacketHeader){}, &terms, sizeof terms);
}

bool connection_is_busy(const Connection *connection)
{
    return connection && connection->operation_count;
}

static void hang_up(Track *track)
{
    destroy(&track->peer->link->outgoing, &track->outgoing);
    if (!track->peer->said_farewell)
        track_send_own(track, FRAME_HANG_UP, (PacketHeader){}, NULL, 0);
}

static bool hang_up_if_idle(Connection *connection)
{
    bool is_idle = connection && connection->is_ready && !connection->operation_count &&
                   connection->track->peer->link->now - connection->last_used > IDLE_AFTER;
    if (is_idle)
        hang_up(connection->track);
    return is_idle;
}

bool rdma_prepare(Track *track)
{
    VerbsLink *link = track->peer->link;
    const Path *path = path_of(track);
    if (!link->uses_rdma || link->now < track->rdma_rests_until || !path_is_alive(path) ||
        !path->port->rdma_room || track->peer->net.is_gone)
        return false;
    if (track->outgoing)
        return track->outgoing->operation_count < OPERATIONS_MAX;
    if (link->outgoing.count >= link->connections_max &&
        !hang_up_if_idle(oldest_in(&link->outgoing)))
        return false;
    if (!create(&link->outgoing, track, &track->outgoing)) {
        track->rdma_rests_until = link->now + REST_AFTER_REFUSAL;
        return false;
    }
    send_terms(track, FRAME_CONNECT, track->outgoing);
    return true;
}

/* A write is acknowledged once the peer's adapter has it, which may be before its memory does. A
 * read that follows is answered only after that. */
static void post(const Connection *connection, Rdma *rdma)
{
    const Port *port = path_of(rdma->track)->port;
    struct ibv_sge bytes = {(uintptr_t)rdma->local, rdma->length, rdma->region->lkey};
    struct ibv_sge scrap = {(uintptr_t)port_scrap(port), 1, port->region->lkey};
    struct ibv_send_wr read = {.wr_id = (uintptr_t)rdma + WORK_RDMA,
                               .sg_list = rdma->is_write ? &scrap : &bytes,
                               .num_sge = 1,
                               .opcode = IBV_WR_RDMA_READ,
                               .send_flags = IBV_SEND_SIGNALED,
                               .wr.rdma = {rdma->remote, rdma->key}};
    struct ibv_send_wr write = {.wr_id = WORK_UNHEEDED,
                                .next = &read,
                                .sg_list = &bytes,
                                .num_sge = 1,
                                .opcode = IBV_WR_RDMA_WRITE,
                                .send_flags =
                                    rdma->length <= connection->inline_max ? IBV_SEND_INLINE : 0,
                                .wr.rdma = {rdma->remote, rdma->key}};
    struct ibv_send_wr *refused;
    int error = ibv_post_send(connection->pair, rdma->is_write ? &write : &read, &refused);
    if (error)
        fatal("cannot post a read or write on %s: %s", port->berth.label, strerror(error));
}

void rdma_start(Rdma *rdma)
{
    VerbsLink *link = rdma->track->peer->link;
    Connection *connection = rdma->track->outgoing;
    list_append(&connection->operations, &rdma->link);
    connection->operation_count++;
    connection->last_used = link->now;
    path_of(rdma->track)->port->rdma_room--;
    list_move(&link->outgoing.all, &connection->link);
    if (connection->is_ready)
        post(connection, rdma);
}

static void end(Connection *connection, Rdma *rdma, bool worked)
{
    Path *path = path_of(rdma->track);
    list_remove(&rdma->link);
    connection->operation_count--;
    path->port->rdma_room++;
    if (worked)
        *(rdma->is_write ? &path->sent : &path->received) += rdma->length;
    rdma->end(rdma, worked);
}

/* The rest keeps the callbacks from starting more. */
static void fail_unposted(Track *track, int64_t rest)
{
    track->rdma_rests_until = track->peer->link->now + rest;
    LIST_FOR_EACH (node, &track->outgoing->operations)
        end(track->outgoing, CONTAINER_OF(node, Rdma, link), false);
    hang_up(track);
}

/* After one failure the adapter fails all the rest, and only then is the connection destroyed. */
void rdma_complete(const struct ibv_wc *completion)
{
    Rdma *rdma = (Rdma *)(uintptr_t)(completion->wr_id - WORK_RDMA);
    Track *track = rdma->track;
    Connection *connection = track->outgoing;
    bool worked = completion->status == IBV_WC_SUCCESS;
    if (!worked)
        track->rdma_rests_until = track->peer->link->now + REST_AFTER_FAILURE;
    connection->has_failed |= !worked;
    connection->last_used = track->peer->link->now;
    end(connection, rdma, worked);
    if (connection->has_failed && !connection->operation_count)
        hang_up(track);
}

/* Which of these is idle only its other side knows, so they are asked in turn. */
static bool make_room_for_caller(VerbsLink *link)
{
    if (link->incoming.count < link->connections_max)
        return true;
    Track *track = oldest_in(&link->incoming)->track;
    if (track->peer->said_farewell) {
        destroy(&link->incoming, &track->incoming);
        return true;
    }
    list_move(&link->incoming.all, &track->incoming->link);
    track_send_own(track, FRAME_RECALL, (PacketHeader){}, NULL, 0);
    return false;
}

static void answer(Track *track, const Terms *terms)
{
    VerbsLink *link = track->peer->link;
    destroy(&link->incoming, &track->incoming);
    if (link->uses_rdma && make_room_for_caller(link) &&
        create(&link->incoming, track, &track->incoming) &&
        !bring_up(track->incoming, terms, IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE))
        destroy(&link->incoming, &track->incoming);
    send_terms(track, FRAME_CONNECTED, track->incoming);
}

static void take_answer(Track *track, const Terms *terms)
{
    Connection *connection = track->outgoing;
    frame_require_sense(&track->peer->net, connection && !connection->is_ready);
    if (!terms->queue_pair) {
        fail_unposted(track, REST_AFTER_REFUSAL);
    } else if (!bring_up(connection, terms, 0)) {
        fail_unposted(track, REST_AFTER_FAILURE);
    } else {
        connection->is_ready = true;
        LIST_FOR_EACH (node, &connection->operations)
            post(connection, CONTAINER_OF(node, Rdma, link));
    }
}

void connection_take_frame(Track *track, const Frame *frame)
{
    const Terms *terms = (const Terms *)(frame + 1);
    bool has_terms = frame->length == sizeof *terms;
    if (frame->kind == FRAME_CONNECT && has_terms)
        answer(track, terms);
    else if (frame->kind == FRAME_CONNECTED && has_terms)
        take_answer(track, terms);
    else if (frame->kind == FRAME_RECALL)
        hang_up_if_idle(track->outgoing);
    else if (frame->kind == FRAME_HANG_UP)
        destroy(&track->peer->link->incoming, &track->incoming);
    else
        frame_require_sense(&track->peer->net, false);
}

bool rdma_is_under_way(const Track *track)
{
    return track->outgoing && track->outgoing->operation_count;
}

void connections_abort(Track *track)
{
    Connection *connection = track->outgoing;
    destroy(&track->peer->link->incoming, &track->incoming);
    if (connection && connection->is_ready && connection->operation_count)
        verbs.ibv_modify_qp(connection->pair, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR},
                            IBV_QP_STATE);
    else if (connection)
        fail_unposted(track, 0);
}

/* Operations that are left belong to requests that the program never finished. */
void connections_close(VerbsLink *link)
{
    while (link->incoming.count)
        destroy(&link->incoming, &oldest_in(&link->incoming)->track->incoming);
    while (link->outgoing.count) {
        Connection *connection = oldest_in(&link->outgoing);
        LIST_FOR_EACH (node, &connection->operations)
            free(CONTAINER_OF(node, Rdma, link));
        destroy(&link->outgoing, &connection->track->outgoing);
    }
}
