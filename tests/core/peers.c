/* Peers added by address, and the refusal of bad arguments. Each process opens several endpoints,
 * which are strangers to one another until one is given another's address.
 */
/* ranks: 1 3 */
/* also with: DUNLIN_TRANSPORTS=tcp */
#include <dunlin.h>

#include "support/messages.h"

enum { GUESTS = 6, LENGTH = 100000 };
static const dunlin_tag TAG = {1, 2};

/* Returns the index that `to` knows `from` by. */
static int pass(dunlin_endpoint *from, int peer, dunlin_endpoint *to)
{
    dunlin_request *send, *receive;
    dunlin_status status;
    unsigned char *bytes = message_make(peer, LENGTH), *room = message_room(LENGTH);
    CHECK_EQUAL(dunlin_send(from, peer, TAG, bytes, LENGTH, &send), DUNLIN_OK);
    dunlin_receive(to, (dunlin_selector){DUNLIN_ANY_PEER, TAG, {0, 0}}, room, LENGTH, &receive);
    while (dunlin_test(to, receive, &status) == DUNLIN_PENDING)
        dunlin_progress(from);
    CHECK_EQUAL(dunlin_wait(from, send, NULL), DUNLIN_OK);
    message_verify(room, LENGTH, peer, LENGTH);
    free(bytes);
    return status.source;
}

static void befriend(dunlin_endpoint *host, dunlin_endpoint *guest)
{
    int known = dunlin_peer_count(host), guest_knew = dunlin_peer_count(guest), peer, again;
    dunlin_address address, copy;
    dunlin_peer_address(guest, dunlin_self(guest), &address);
    CHECK_EQUAL(dunlin_add_peer(host, &address, &peer), DUNLIN_OK);
    CHECK_EQUAL(peer, known);
    dunlin_peer_address(host, peer, &copy);
    CHECK_EQUAL(dunlin_add_peer(host, &copy, &again), DUNLIN_OK);
    CHECK_EQUAL(again, peer);

    CHECK_EQUAL(pass(host, peer, guest), guest_knew);
    CHECK_EQUAL(pass(guest, guest_knew, host), peer);
}

static void check_refusals(dunlin_endpoint *endpoint)
{
    int beyond = dunlin_peer_count(endpoint), peer;
    dunlin_request *request;
    dunlin_address address = {{}};
    CHECK_EQUAL(dunlin_add_peer(endpoint, &address, &peer), DUNLIN_BAD_ADDRESS);
    dunlin_peer_address(endpoint, 0, &address);
    CHECK_EQUAL(dunlin_add_peer(endpoint, &address, &peer), DUNLIN_OK);
    CHECK_EQUAL(peer, 0);
    address.bytes[9] ^= 1;
    CHECK_EQUAL(dunlin_add_peer(endpoint, &address, &peer), DUNLIN_BAD_ADDRESS);
    CHECK_EQUAL(dunlin_peer_count(endpoint), beyond);

    CHECK_EQUAL(dunlin_peer_address(endpoint, beyond, &address), DUNLIN_BAD_PEER);
    CHECK_EQUAL(dunlin_send(endpoint, -1, TAG, NULL, 0, &request), DUNLIN_BAD_PEER);
    dunlin_selector selector = {.source = beyond};
    CHECK_EQUAL(dunlin_receive(endpoint, selector, NULL, 0, &request), DUNLIN_BAD_PEER);
    CHECK_EQUAL(dunlin_probe(endpoint, selector, NULL, NULL), DUNLIN_BAD_PEER);
    CHECK_EQUAL(dunlin_set_handler(endpoint, DUNLIN_HANDLERS, NULL, NULL), DUNLIN_BAD_HANDLER);
    CHECK_EQUAL(dunlin_send_active(endpoint, 0, -1, TAG, NULL, 0), DUNLIN_BAD_HANDLER);
    CHECK_EQUAL(dunlin_send_active(endpoint, 0, 0, TAG, "", DUNLIN_ACTIVE_MAX + 1),
                DUNLIN_TOO_LONG);
    CHECK(!dunlin_counter_name(DUNLIN_COUNTERS));
}

int main(void)
{
    dunlin_endpoint *host = dunlin_open(), *guests[GUESTS];
    for (int i = 0; i < GUESTS; i++) {
        guests[i] = dunlin_open();
        befriend(host, guests[i]);
    }
    check_refusals(host);
    for (int i = 0; i < GUESTS; i++)
        dunlin_close(guests[i]);
    dunlin_close(host);
    return 0;
}
