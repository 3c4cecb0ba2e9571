/* Adverts let a sender fill a large receive while the receiver computes.
 *
 * A receive is advertised only if it names its source and no earlier receive could pre-empt it. The
 * first matching envelope that the receiver has not yet seen is then bound to match it. A sender
 * that knows this envelope to be one of its offers claims the advert and starts copying. Matching
 * itself is unchanged: the claim only tells the receiver not to answer, and not to cancel.
 */
#include "core/network.h"
#include "core/transfer.h"

/* The low bits of an advert's state. The rest counts its uses. */
enum { ADVERT_CLOSED, ADVERT_OPEN, ADVERT_CLAIMED, ADVERT_PHASES = 4 };

static uint64_t get(_Atomic uint64_t *field)
{
    return atomic_load_explicit(field, memory_order_relaxed);
}

static void set(_Atomic uint64_t *field, uint64_t value)
{
    atomic_store_explicit(field, value, memory_order_relaxed);
}

static unsigned in_use(Board *board)
{
    return atomic_load_explicit(&board->adverts_in_use, memory_order_relaxed);
}

void advert_post(Endpoint *endpoint, Operation *receive)
{
    int source = receive->envelope.source;
    if (UNLIKELY(endpoint->network) &&
        (source == ANY_PEER || !core_peer_is_local(endpoint, source))) {
        receive->advert = ADVERT_TO_HELPER;
        core_serve(endpoint, 1);
        if (receive->buffer.length > TRAIN_MAX)
            network_alert(endpoint->network);
        return;
    }
    if (source == ANY_PEER || source == endpoint->self || receive->buffer.layout ||
        endpoint->advert_count == ADVERTS || posted_may_be_preempted(&endpoint->posted, receive))
        return;
    Board *board = endpoint->board;
    Peer *peer = peer_find(endpoint, source);
    int index = __builtin_ctz(~in_use(board));
    Advert *advert = &board->adverts[index];
    set(&advert->sender, peer->link.id);
    set(&advert->envelopes_seen, peer->envelopes_seen);
    set(&advert->tag_high, receive->envelope.tag.high);
    set(&advert->tag_low, receive->envelope.tag.low);
    set(&advert->mask_high, receive->mask.high);
    set(&advert->mask_low, receive->mask.low);
    set(&advert->address, (uintptr_t)receive->buffer.base);
    set(&advert->capacity, receive->buffer.length);
    endpoint->advertised[index] = transfer_create(endpoint, peer, receive);
    set(&advert->transfer, endpoint->advertised[index]->id);
    /* Pairs with the acquire in claim. */
    atomic_store_explicit(&advert->state,
                          (get(&advert->state) / ADVERT_PHASES + 1) * ADVERT_PHASES + ADVERT_OPEN,
                          memory_order_release);
    atomic_store_explicit(&board->adverts_in_use, in_use(board) | 1U << index,
                          memory_order_relaxed);
    receive->advert = index + 1;
    endpoint->advert_count++;
}

void advert_forget(Endpoint *endpoint, Operation *receive)
{
    Board *board = endpoint->board;
    atomic_store_explicit(&board->adverts_in_use, in_use(board) & ~(1U << (receive->advert - 1)),
                          memory_order_relaxed);
    receive->advert = 0;
    endpoint->advert_count--;
}

NOINLINE Transfer *advert_withdraw(Endpoint *endpoint, Operation *receive)
{
    if (receive->advert == ADVERT_TO_HELPER) {
        receive->advert = 0;
        core_serve(endpoint, -1);
        return NULL;
    }
    Transfer *transfer = endpoint->advertised[receive->advert - 1];
    Advert *advert = &endpoint->board->adverts[receive->advert - 1];
    uint64_t closed = get(&advert->state) / ADVERT_PHASES * ADVERT_PHASES;
    uint64_t open = closed + ADVERT_OPEN;
    /* Acquires, so that a sender who reads the next use's fields also fails its claim. */
    if (!atomic_compare_exchange_strong_explicit(&advert->state, &open, closed,
                                                 memory_order_acq_rel, memory_order_acquire))
        return transfer;
    transfer_release(endpoint, transfer);
    advert_forget(endpoint, receive);
    return NULL;
}

NOINLINE void adverts_refresh(Endpoint *endpoint)
{
    for (unsigned left = in_use(endpoint->board); left; left &= left - 1) {
        int index = __builtin_ctz(left);
        set(&endpoint->board->adverts[index].envelopes_seen,
            endpoint->advertised[index]->peer->envelopes_seen);
    }
}

/* The offer that must match `pattern`, if nothing but offers has gone out since envelope `from`. */
static Transfer *find_offer(const Peer *peer, Pattern pattern, uint64_t from)
{
    LIST_FOR_EACH (node, &peer->offered) {
        Transfer *send = transfer_at(node);
        if (send->envelope_number < from)
            continue;
        if (send->envelope_number != from++)
            break;
        if (pattern_matches(pattern, send->operation->envelope.tag, ANY_PEER))
            return send->is_recalled || buffer_is_on_device(send->operation->buffer) ? NULL : send;
    }
    return NULL;
}

static bool claim(Endpoint *endpoint, Peer *peer, Advert *advert)
{
    uint64_t state = atomic_load_explicit(&advert->state, memory_order_acquire);
    if (state % ADVERT_PHASES != ADVERT_OPEN || get(&advert->sender) != peer->link.own_id)
        return false;
    uint64_t from = get(&advert->envelopes_seen);
    if (from < peer->envelopes_settled)
        from = peer->envelopes_settled;
    Pattern pattern = {{get(&advert->tag_high), get(&advert->tag_low)},
                       {get(&advert->mask_high), get(&advert->mask_low)},
                       ANY_PEER};
    Transfer *send = find_offer(peer, pattern, from);
    if (!send)
        return false;
    Acceptance terms = {smaller(get(&advert->capacity), send->operation->buffer.length),
                        get(&advert->address), METHOD_DIRECT};
    uint32_t other_id = (uint32_t)get(&advert->transfer);
    /* Releases, so that the fields were read while the state was still this one. */
    if (!atomic_compare_exchange_strong_explicit(&advert->state, &state,
                                                 state - ADVERT_OPEN + ADVERT_CLAIMED,
                                                 memory_order_acq_rel, memory_order_relaxed))
        return false;
    if (send->envelope_number == from)
        peer->envelopes_settled = from + 1;
    send->by_advert = true;
    transfer_accepted(endpoint, send, other_id, terms);
    return true;
}

bool adverts_claim(Endpoint *endpoint, Peer *peer)
{
    Board *board = peer_board(peer);
    if (list_is_empty(&peer->offered) || !in_use(board) || !shm_can_access(&peer->link))
        return false;
    for (unsigned left = in_use(board); left; left &= left - 1)
        if (claim(endpoint, peer, &board->adverts[__builtin_ctz(left)]))
            return true;
    return false;
}
