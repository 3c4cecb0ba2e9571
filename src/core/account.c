/* Gathers an account. It lies in the endpoint only while one thread holds the lock to tell it. */
#include "core/account.h"

#include <stdlib.h>

#include "base/fatal.h"
#include "core/network.h"
#include "core/transfer.h"

void core_set_witness(Endpoint *endpoint, Witness *witness)
{
    endpoint->accounts.witness = witness;
}

static Account *draft(Endpoint *endpoint)
{
    Accounts *accounts = &endpoint->accounts;
    if (!accounts->draft)
        accounts->draft = allocate_zeroed(1, sizeof(Account));
    return accounts->draft;
}

void core_awaits_peer(Endpoint *endpoint, int peer)
{
    Account *account = draft(endpoint);
    account->peers = grow(account->peers, account->peer_count, sizeof(int));
    account->peers[account->peer_count++] = peer;
}

static void add(Endpoint *endpoint, Awaits awaits, Pattern pattern, uint64_t length)
{
    Account *account = draft(endpoint);
    if (!account->operations++) {
        account->awaits = awaits;
        account->pattern = pattern;
        account->length = length;
    }
    core_awaits_peer(endpoint, pattern.source);
}

void core_awaits_message(Endpoint *endpoint, Pattern pattern)
{
    add(endpoint, AWAITS_MESSAGE, pattern, 0);
}

void core_awaits_operation(Endpoint *endpoint, const Operation *operation)
{
    const Envelope *envelope = &operation->envelope;
    if (operation->progress == OPERATION_POSTED) {
        core_awaits_message(endpoint, receive_pattern(operation));
    } else if (operation->progress == OPERATION_MATCHED) {
        core_awaits_thing(endpoint, "a transfer that is under way", envelope->tag.high);
        core_awaits_peer(endpoint, envelope->source);
    } else if (operation->progress == OPERATION_QUEUED ||
               operation->progress == OPERATION_OFFERED) {
        add(endpoint, AWAITS_RECEIVE, (Pattern){envelope->tag, EXACT_MASK, envelope->source},
            envelope->length);
        if (envelope->length <= TRAIN_MAX && peer_is_throttling(endpoint->peers[envelope->source]))
            draft(endpoint)->is_throttled = true;
    }
}

void core_awaits_thing(Endpoint *endpoint, const char *thing, uint64_t context)
{
    Account *account = draft(endpoint);
    if (account->operations++)
        return;
    account->thing = thing;
    account->pattern.tag.high = context;
}

void core_awaits_token(Endpoint *endpoint, uint64_t token)
{
    draft(endpoint)->token = token;
}

static void submit(Endpoint *endpoint, int64_t since)
{
    Account *account = draft(endpoint);
    endpoint->accounts.draft = NULL;
    account->since = since;
    if (endpoint->accounts.witness)
        endpoint->accounts.witness(account);
    free(account->peers);
    free(account);
}

void core_give_account(Endpoint *endpoint, Waiter *waiter)
{
    waiter->is_asked = false;
    if (!endpoint->accounts.draft)
        LIST_FOR_EACH (node, &endpoint->busy_peers)
            LIST_FOR_EACH (offer, &CONTAINER_OF(node, Peer, busy)->offered)
                core_awaits_operation(endpoint, transfer_at(offer)->operation);
    submit(endpoint, waiter->since);
}

void core_note_vain_look(Endpoint *endpoint, const char *thing)
{
    Accounts *accounts = &endpoint->accounts;
    int64_t now = clock_now();
    if (now - accounts->last_look > ACCOUNT_EVERY)
        accounts->next_for_looks = now + ACCOUNT_EVERY;
    accounts->last_look = now;
    if (now < accounts->next_for_looks)
        return;
    accounts->next_for_looks = now + ACCOUNT_EVERY;
    core_awaits_thing(endpoint, thing, 0);
    submit(endpoint, 0);
}

bool core_is_at_rest(Endpoint *endpoint, uint64_t *history)
{
    *history = endpoint->accounts.helpings;
    LIST_FOR_EACH (node, &endpoint->busy_peers) {
        const Peer *peer = CONTAINER_OF(node, Peer, busy);
        if (!list_is_empty(&peer->backlog) || !list_is_empty(&peer->sending) ||
            !list_is_empty(&peer->receiving) || !list_is_empty(&peer->in_pieces))
            return false;
    }
    LIST_FOR_EACH (node, &endpoint->tasks)
        if (!CONTAINER_OF(node, Task, link)->needs_only_peers)
            return false;
    return !endpoint->network || network_settle(endpoint->network, false);
}
