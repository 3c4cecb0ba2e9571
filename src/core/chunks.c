/* Moving the bytes of accepted transfers, and sharing that work between the two sides.
 *
 * A claim word holds a generation and the range of chunks that nobody has taken. The generation
 * keeps a slow receiver from taking chunks of the word's next transfer. The word orders no other
 * memory, since packets announce what has moved, so its operations are relaxed.
 */
#include "base/clock.h"
#include "base/fatal.h"
#include "base/uncached.h"
#include "core/network.h"
#include "core/transfer.h"

enum { INDEX_BITS = 20, INDEX_MASK = (1 << INDEX_BITS) - 1, GENERATION_SHIFT = 2 * INDEX_BITS };

/* In chunks. A turn ends after STREAM_TURN so that what comes the other way is read meanwhile. */
enum { STREAM_TURN = 8, DIRECT_PIECE = 64, BOUNCE_PIECE = 8 };

enum { TIME_FOR_CHUNK = 2 * MICROSECOND, HELP_AFTER = 300 * MICROSECOND };

/* From this length on, fewer and longer fragments gain more than a finer pipeline does. */
enum { BULK_FROM = 16 * CHUNK };

/* Behind this many transfers with nothing left to take, the next can wait its turn. */
enum { LOOK_AHEAD = 64 };

typedef struct {
    uint64_t first, end;
} Range;

static uint64_t chunk_count(uint64_t bytes)
{
    return (bytes + CHUNK - 1) / CHUNK;
}

static uint64_t claim_word(uint32_t generation, Range free)
{
    return (uint64_t)generation << GENERATION_SHIFT | free.first << INDEX_BITS | free.end;
}

void chunks_prepare(Endpoint *endpoint, Transfer *send)
{
    uint64_t count = chunk_count(send->operation->buffer.length - send->carried);
    if (!count || count > INDEX_MASK || send->id >= CLAIM_WORDS || send->operation->buffer.layout ||
        send->peer->remote)
        return;
    send->claims = &endpoint->board->claims[send->id].chunks;
    uint64_t last = atomic_load_explicit(send->claims, memory_order_relaxed) >> GENERATION_SHIFT;
    send->generation = (uint32_t)(last % (UINT64_MAX >> GENERATION_SHIFT) + 1);
    atomic_store_explicit(send->claims, claim_word(send->generation, (Range){0, count}),
                          memory_order_relaxed);
}

/* Takes up to `most` chunks from this side's end. */
static Range take(Transfer *transfer, uint64_t most)
{
    uint64_t count = chunk_count(transfer->length - transfer->carried);
    if (!transfer->claims) {
        Range taken = {transfer->next_chunk, smaller(transfer->next_chunk + most, count)};
        transfer->next_chunk = taken.end;
        return taken;
    }
    uint64_t word = atomic_load_explicit(transfer->claims, memory_order_relaxed);
    for (;;) {
        Range free = {word >> INDEX_BITS & INDEX_MASK, smaller(word & INDEX_MASK, count)};
        if (word >> GENERATION_SHIFT != transfer->generation || free.first >= free.end)
            return (Range){0, 0};
        Range taken = free;
        most = smaller(most, free.end - free.first);
        if (transfer->is_send)
            taken.end = free.first += most;
        else
            taken.first = free.end -= most;
        if (atomic_compare_exchange_weak_explicit(transfer->claims, &word,
                                                  claim_word(transfer->generation, free),
                                                  memory_order_relaxed, memory_order_relaxed))
            return taken;
    }
}

/* Undoes the taking of the last `count` chunks. */
static void give_back(Transfer *transfer, uint64_t count)
{
    if (!transfer->claims)
        transfer->next_chunk -= count;
    else if (transfer->is_send)
        atomic_fetch_sub_explicit(transfer->claims, count << INDEX_BITS, memory_order_relaxed);
    else
        atomic_fetch_add_explicit(transfer->claims, count, memory_order_relaxed);
}

static uint64_t offset_of(const Transfer *transfer, uint64_t chunk)
{
    return smaller(transfer->carried + chunk * CHUNK, transfer->length);
}

typedef enum { NOTHING_LEFT, BLOCKED, MOVED } Outcome;

static Outcome stream(Endpoint *endpoint, Transfer *send)
{
    ShmPeer *link = &send->peer->link;
    Range taken = take(send, STREAM_TURN);
    if (taken.first == taken.end)
        return NOTHING_LEFT;
    uint64_t chunk = taken.first;
    uint64_t step = send->length >= BULK_FROM && !send->by_advert ? PACKET_BULK_MAX / CHUNK : 1;
    for (uint64_t next; chunk < taken.end; chunk = next) {
        next = smaller(chunk + step, taken.end);
        uint64_t offset = offset_of(send, chunk);
        uint32_t length = (uint32_t)(offset_of(send, next) - offset);
        Reservation room;
        /* Bulk packets may overtake, which is safe only once the receiver has seen the offer. */
        if (send->by_advert ? !shm_reserve(link, length, &room)
                            : !shm_reserve_bulk(link, length, &room)) {
            give_back(send, taken.end - chunk);
            break;
        }
        peer_fill(send->peer, send->operation->buffer, offset, room.payload, length);
        shm_commit(link, room, PACKET_FRAGMENT, (PacketHeader){send->other_id, offset}, length);
    }
    if (chunk == taken.first)
        return BLOCKED;
    uint64_t bytes = offset_of(send, chunk) - offset_of(send, taken.first);
    endpoint->counters[DUNLIN_BYTES_STREAMED] += bytes;
    send->peer->quiet_since = 0;
    transfer_count_moved(endpoint, send, bytes);
    return MOVED;
}

static void copy_mapped(const Transfer *transfer, char *theirs, uint64_t offset, uint64_t length)
{
    Buffer buffer = transfer->operation->buffer;
    char *ours = (char *)((uintptr_t)buffer.base + offset);
    if (!buffer.layout && length >= COPY_BY_HISTORY_FROM)
        copy_by_history(transfer->is_send ? theirs : ours, transfer->is_send ? ours : theirs,
                        length);
    else if (transfer->is_send)
        buffer_read(buffer, offset, theirs, length);
    else
        buffer_write(buffer, offset, theirs, length);
}

/* The kernel wants contiguous memory, so a buffer with a layout goes through another. */
static bool copy_range(Endpoint *endpoint, const Transfer *transfer, uint64_t offset,
                       uint64_t length)
{
    Buffer buffer = transfer->operation->buffer;
    char *mapped = views_find(transfer->peer->views, &transfer->remote_place);
    if (mapped) {
        copy_mapped(transfer, mapped + offset, offset, length);
        return true;
    }
    if (buffer.layout && !endpoint->bounce)
        endpoint->bounce = allocate((size_t)BOUNCE_PIECE * CHUNK);
    struct iovec local = {buffer.layout ? endpoint->bounce : (char *)buffer.base + offset, length};
    struct iovec remote = {(void *)(uintptr_t)(transfer->remote + offset), length};
    if (buffer.layout && transfer->is_send)
        buffer_read(buffer, offset, endpoint->bounce, length);
    if (!shm_access(&transfer->peer->link, transfer->is_send, &local, 1, &remote, 1))
        return false;
    if (buffer.layout && !transfer->is_send)
        buffer_write(buffer, offset, endpoint->bounce, length);
    return true;
}

/* Half each, unless the sender is also receiving: it has work enough then, and bytes are best
 * copied by the core that will read them. Ranks that take turns on the cores seldom copy at once.
 */
static uint64_t own_share(const Endpoint *endpoint, const Transfer *transfer)
{
    const Peer *peer = transfer->peer;
    uint64_t count = chunk_count(transfer->length - transfer->carried);
    bool has_sends = !list_is_empty(&peer->sending) || !list_is_empty(&peer->offered);
    return !transfer->is_send && (has_sends || endpoint->crowded) ? count : (count + 1) / 2;
}

static Outcome copy_directly(Endpoint *endpoint, Transfer *transfer, uint64_t most)
{
    most = smaller(most, transfer->operation->buffer.layout ? BOUNCE_PIECE : DIRECT_PIECE);
    Range taken = take(transfer, smaller(most, own_share(endpoint, transfer)));
    if (taken.first == taken.end)
        return NOTHING_LEFT;
    uint64_t offset = offset_of(transfer, taken.first);
    uint64_t bytes = offset_of(transfer, taken.end) - offset;
    if (!copy_range(endpoint, transfer, offset, bytes)) {
        /* The kernel refuses some mappings, such as a device's, that plain copying can use. */
        give_back(transfer, taken.end - taken.first);
        transfer->can_copy = false;
        return BLOCKED;
    }
    endpoint->counters[DUNLIN_BYTES_COPIED_DIRECTLY] += bytes;
    send_packet(endpoint, transfer->peer, PACKET_COPIED, (PacketHeader){transfer->other_id, bytes},
                NULL, 0);
    transfer_count_moved(endpoint, transfer, bytes);
    return MOVED;
}

static Outcome stripe(Endpoint *endpoint, Transfer *send)
{
    if (send->carried + send->striped == send->length)
        return NOTHING_LEFT;
    return stripe_next(endpoint, send) ? MOVED : BLOCKED;
}

static Outcome move_one(Endpoint *endpoint, Transfer *transfer, int64_t away_for)
{
    if (transfer->peer->remote)
        return transfer->is_send ? stripe(endpoint, transfer) : BLOCKED;
    /* The helper takes time from the program, so it leaves to a waiting peer what that can do. */
    if (transfer->can_copy && transfer->claims && away_for < HELP_AFTER &&
        core_is_helping(endpoint))
        return BLOCKED;
    if (transfer->can_copy && transfer->method == METHOD_DIRECT)
        return copy_directly(endpoint, transfer, DIRECT_PIECE);
    /* The peer may be back at any moment, so a piece takes about as long as it has been away. */
    if (transfer->can_copy && away_for)
        return copy_directly(endpoint, transfer, (uint64_t)away_for / TIME_FOR_CHUNK + 1);
    return transfer->is_send ? stream(endpoint, transfer) : BLOCKED;
}

static bool move_first(Endpoint *endpoint, const List *transfers, int64_t away_for)
{
    int depth = 0;
    for (List *node = transfers->next; node != transfers && (away_for || depth < LOOK_AHEAD);
         node = node->next, depth++) {
        Outcome outcome = move_one(endpoint, transfer_at(node), away_for);
        if (outcome == MOVED)
            return true;
        /* Those behind are worth a try only if this one is stuck for a reason of its own. */
        if (outcome == BLOCKED &&
            (!away_for || transfer_at(node)->peer->link.access != ACCESS_ALLOWED))
            break;
    }
    return false;
}

bool chunks_move(Endpoint *endpoint, Peer *peer, int64_t away_for)
{
    bool moved = UNLIKELY(!list_is_empty(&peer->in_pieces)) && pieces_move(peer);
    /* The peer can read a direct send by itself, but waits for any other. */
    if (!list_is_empty(&peer->sending) && transfer_at(peer->sending.next)->method == METHOD_DIRECT)
        return move_first(endpoint, &peer->receiving, away_for) ||
               move_first(endpoint, &peer->sending, away_for) || moved;
    moved |= move_first(endpoint, &peer->sending, away_for);
    return move_first(endpoint, &peer->receiving, away_for) || moved;
}
