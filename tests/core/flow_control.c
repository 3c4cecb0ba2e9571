/* A flooded receiver holds a bounded amount of payload, yet still gets every envelope. */
/* ranks: 2 */
/* also with: DUNLIN_TRANSPORTS=tcp */
#include <dunlin.h>

#include "support/messages.h"

enum { COUNT = 1500, LENGTH = 8000, LIMIT = 1 << 20 };

/* What is in the link when the limit is reached still arrives, and a socket holds megabytes. So
 * the sender pauses once it is past the limit, until it hears from the receiver. */
enum { PAUSE_AT = LIMIT / LENGTH + 2, PAUSE_TAG = 2, SLACK = 4 * LENGTH + COUNT * 256 };

static void meet(dunlin_endpoint *endpoint)
{
    int self = dunlin_self(endpoint);
    dunlin_tag tag = {0, PAUSE_TAG};
    dunlin_request *request;
    for (int turn = 0; turn < 2; turn++) {
        if (turn == self)
            dunlin_send(endpoint, !self, tag, NULL, 0, &request);
        else
            dunlin_receive(endpoint, (dunlin_selector){!self, tag, {0, 0}}, NULL, 0, &request);
        CHECK_EQUAL(dunlin_wait(endpoint, request, NULL), DUNLIN_OK);
    }
}

static void flood(dunlin_endpoint *endpoint)
{
    static dunlin_request *requests[COUNT + 1];
    static unsigned char *bytes[COUNT + 1];
    for (int i = 0; i <= COUNT; i++) {
        if (i == PAUSE_AT)
            meet(endpoint);
        bytes[i] = message_make(i, LENGTH);
        dunlin_send(endpoint, 1, (dunlin_tag){0, i == COUNT}, bytes[i], LENGTH, &requests[i]);
    }
    for (int i = 0; i <= COUNT; i++) {
        CHECK_EQUAL(dunlin_wait(endpoint, requests[i], NULL), DUNLIN_OK);
        free(bytes[i]);
    }
    CHECK(dunlin_counter_value(endpoint, DUNLIN_SENDS_THROTTLED) > COUNT / 2);
    CHECK_EQUAL(dunlin_counter_value(endpoint, DUNLIN_MESSAGES_SENT), COUNT + 2);
    CHECK_EQUAL(dunlin_counter_value(endpoint, DUNLIN_BYTES_SENT), (COUNT + 1) * LENGTH);
}

static void receive(dunlin_endpoint *endpoint, int number)
{
    dunlin_request *request;
    unsigned char *room = message_room(LENGTH);
    dunlin_receive(endpoint, (dunlin_selector){0, {0, number == COUNT}, {0, 0}}, room, LENGTH,
                   &request);
    CHECK_EQUAL(dunlin_wait(endpoint, request, NULL), DUNLIN_OK);
    message_verify(room, LENGTH, number, LENGTH);
}

int main(void)
{
    setenv("DUNLIN_UNRECEIVED_LIMIT", " 1 MiB\r\n", true);
    dunlin_endpoint *endpoint = dunlin_open();
    if (dunlin_self(endpoint) == 0) {
        flood(endpoint);
    } else {
        meet(endpoint);
        receive(endpoint, COUNT);
        uint64_t held = dunlin_counter_value(endpoint, DUNLIN_BYTES_UNRECEIVED);
        CHECK(held >= LIMIT && held < LIMIT + SLACK);
        for (int i = 0; i < COUNT; i++)
            receive(endpoint, i);
        CHECK_EQUAL(dunlin_counter_value(endpoint, DUNLIN_BYTES_UNRECEIVED), 0);
    }
    dunlin_close(endpoint);
    return 0;
}
