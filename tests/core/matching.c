/* Matching against a naive model: two arrays that are searched from the oldest entry.
 *
 * Rank 0 receives. It orders each send by an active message and waits for another that follows the
 * send, so it knows the order of arrival. Phases make either queue deep enough to be hashed.
 */
/* ranks: 1 2 4 */
/* also with: DUNLIN_TRANSPORTS=tcp */
/* also with: DUNLIN_CROSS_MEMORY=off */
/* also with: DUNLIN_UNRECEIVED_LIMIT=20K */
#include <dunlin.h>

#include "support/messages.h"

enum { STEPS = 4000, PHASE = 250, EAGER_MAX = 131072, ORDER = 0, REPLY = 1 };

typedef struct {
    enum { SEND, RECALL, STOP } verb;
    int number, source;
    bool synchronous;
    dunlin_tag tag;
    uint64_t length;
} Order;

typedef struct {
    dunlin_selector selector;
    dunlin_request *request;
    unsigned char *room;
    uint64_t capacity;
} Receive;

static dunlin_endpoint *endpoint;
static uint64_t seed = 1;

static Order latest_order;
static bool has_order, has_reply;
static dunlin_result latest_reply;
static struct {
    dunlin_request *request;
    unsigned char *bytes;
} sends[2 * STEPS];

static Order unexpected[STEPS];
static Receive posted[STEPS];
static int unexpected_count, posted_count, sent_count, matches;

static void on_order(void *context, int source, dunlin_tag header, const void *payload,
                     size_t length)
{
    (void)context, (void)source, (void)header;
    memcpy(&latest_order, payload, length);
    __atomic_store_n(&has_order, true, __ATOMIC_RELEASE);
}

static void on_reply(void *context, int source, dunlin_tag header, const void *payload,
                     size_t length)
{
    (void)context, (void)source, (void)payload, (void)length;
    latest_reply = (dunlin_result)header.low;
    __atomic_store_n(&has_reply, true, __ATOMIC_RELEASE);
}

static void await(bool *flag)
{
    while (!__atomic_exchange_n(flag, false, __ATOMIC_ACQUIRE))
        dunlin_progress(endpoint);
}

static void obey(Order order)
{
    dunlin_result result = DUNLIN_OK;
    dunlin_request **request = &sends[order.number].request;
    if (order.verb == SEND) {
        sends[order.number].bytes = message_make((uint64_t)order.number, order.length);
        result = (order.synchronous ? dunlin_send_synchronous : dunlin_send)(
            endpoint, 0, order.tag, sends[order.number].bytes, order.length, request);
    } else if (order.verb == RECALL) {
        dunlin_cancel(endpoint, *request);
        result = dunlin_wait(endpoint, *request, NULL);
        *request = NULL;
    }
    dunlin_send_active(endpoint, 0, REPLY, (dunlin_tag){0, result}, NULL, 0);
}

static dunlin_result command(Order order)
{
    if (order.source == 0)
        obey(order);
    else
        dunlin_send_active(endpoint, order.source, ORDER, (dunlin_tag){0, 0}, &order, sizeof order);
    await(&has_reply);
    return latest_reply;
}

static bool selects(dunlin_selector selector, Order message)
{
    return (selector.source == DUNLIN_ANY_PEER || selector.source == message.source) &&
           (selector.tag.high | selector.ignore.high) ==
               (message.tag.high | selector.ignore.high) &&
           (selector.tag.low | selector.ignore.low) == (message.tag.low | selector.ignore.low);
}

static int oldest_message(dunlin_selector selector)
{
    for (int i = 0; i < unexpected_count; i++)
        if (selects(selector, unexpected[i]))
            return i;
    return -1;
}

static Order take_message(int i)
{
    Order message = unexpected[i];
    memmove(&unexpected[i], &unexpected[i + 1], (size_t)(--unexpected_count - i) * sizeof message);
    return message;
}

static Receive take_receive(int i)
{
    Receive receive = posted[i];
    memmove(&posted[i], &posted[i + 1], (size_t)(--posted_count - i) * sizeof receive);
    return receive;
}

static void check_status(dunlin_status status, Order message)
{
    CHECK_EQUAL(status.source, message.source);
    CHECK_EQUAL(status.tag.high, message.tag.high);
    CHECK_EQUAL(status.tag.low, message.tag.low);
    CHECK_EQUAL(status.length, message.length);
}

static void expect_match(Receive receive, Order message)
{
    dunlin_status status;
    dunlin_cancel(endpoint, receive.request); /* which is too late */
    CHECK_EQUAL(dunlin_wait(endpoint, receive.request, &status),
                message.length > receive.capacity ? DUNLIN_TRUNCATED : DUNLIN_OK);
    check_status(status, message);
    message_verify(receive.room, receive.capacity, (uint64_t)message.number, message.length);
    matches++;
}

static int random_peer(void)
{
    return (int)random_below(&seed, (uint64_t)dunlin_peer_count(endpoint));
}

static dunlin_tag random_tag(void)
{
    uint64_t high = random_below(&seed, 3) << 62, upper = random_below(&seed, 3) << 32;
    return (dunlin_tag){high, upper | random_below(&seed, 8)};
}

/* There are more kinds of mask than the library hashes. */
static dunlin_selector random_selector(void)
{
    static const dunlin_tag ignored[] = {
        {0, UINT32_MAX}, {0, UINT64_MAX << 32}, {0, UINT64_MAX}, {UINT64_MAX, 1}};
    dunlin_selector selector = {.source = random_below(&seed, 4) ? random_peer() : DUNLIN_ANY_PEER};
    selector.tag = random_tag();
    if (!random_below(&seed, 5))
        selector.ignore = ignored[random_below(&seed, 4)];
    return selector;
}

static Receive random_receive(dunlin_selector selector)
{
    uint64_t capacity = message_length(&seed, 2);
    return (Receive){selector, NULL, message_room(capacity), capacity};
}

static void step_send(void)
{
    Order message = {SEND, sent_count++, random_peer(), .synchronous = false};
    message.synchronous = !random_below(&seed, 4);
    message.tag = random_tag();
    message.length = message_length(&seed, 6);
    CHECK_EQUAL(command(message), DUNLIN_OK);
    for (int i = 0; i < posted_count; i++) {
        if (selects(posted[i].selector, message)) {
            expect_match(take_receive(i), message);
            return;
        }
    }
    unexpected[unexpected_count++] = message;
}

static void step_receive(dunlin_selector selector)
{
    Receive receive = random_receive(selector);
    CHECK_EQUAL(
        dunlin_receive(endpoint, selector, receive.room, receive.capacity, &receive.request),
        DUNLIN_OK);
    int i = oldest_message(selector);
    if (i >= 0)
        expect_match(receive, take_message(i));
    else
        posted[posted_count++] = receive;
}

static void step_probe(bool claim)
{
    dunlin_selector selector = random_selector();
    dunlin_status status;
    dunlin_message *claimed;
    int i = oldest_message(selector);
    CHECK_EQUAL(dunlin_probe(endpoint, selector, &status, claim ? &claimed : NULL),
                i < 0 ? DUNLIN_PENDING : DUNLIN_OK);
    if (i < 0)
        return;
    check_status(status, unexpected[i]);
    if (!claim)
        return;
    Order message = take_message(i);
    step_receive(selector); /* which must not see the claimed message */
    Receive receive = random_receive(selector);
    dunlin_receive_claimed(endpoint, claimed, receive.room, receive.capacity, &receive.request);
    expect_match(receive, message);
}

static void step_cancel_receive(void)
{
    Receive receive = take_receive((int)random_below(&seed, (uint64_t)posted_count));
    CHECK_EQUAL(dunlin_test(endpoint, receive.request, NULL), DUNLIN_PENDING);
    dunlin_cancel(endpoint, receive.request);
    CHECK_EQUAL(dunlin_wait(endpoint, receive.request, NULL), DUNLIN_CANCELLED);
    message_verify(receive.room, receive.capacity, 0, 0);
}

static void step_cancel_send(void)
{
    int i = (int)random_below(&seed, (uint64_t)unexpected_count);
    if (unexpected[i].verb == RECALL)
        return;
    unexpected[i].verb = RECALL;
    if (command(unexpected[i]) == DUNLIN_CANCELLED)
        take_message(i);
    else
        CHECK(!unexpected[i].synchronous && unexpected[i].length <= EAGER_MAX);
}

static void drive(void)
{
    for (int step = 0; step < STEPS; step++) {
        uint64_t send_share = (uint64_t[]){75, 40, 5, 40}[step / PHASE % 4];
        uint64_t draw = random_below(&seed, 100);
        if (draw < send_share)
            step_send();
        else if (draw < 80)
            step_receive(random_selector());
        else if (draw < 92)
            step_probe(draw < 85);
        else if (draw < 97 && posted_count)
            step_cancel_receive();
        else if (unexpected_count)
            step_cancel_send();
    }
    while (posted_count)
        step_cancel_receive();
    while (unexpected_count)
        step_receive((dunlin_selector){DUNLIN_ANY_PEER, {0, 0}, {UINT64_MAX, UINT64_MAX}});
    CHECK(matches > STEPS / 4);
    CHECK_EQUAL(dunlin_counter_value(endpoint, DUNLIN_BYTES_UNRECEIVED), 0);
    for (int peer = 1; peer < dunlin_peer_count(endpoint); peer++)
        command((Order){.verb = STOP, .source = peer});
}

int main(int argc, char **argv)
{
    if (argc > 1)
        seed = strtoull(argv[1], NULL, 10);
    endpoint = dunlin_open();
    dunlin_set_handler(endpoint, ORDER, on_order, NULL);
    dunlin_set_handler(endpoint, REPLY, on_reply, NULL);
    if (dunlin_self(endpoint) == 0)
        drive();
    for (Order order = {}; dunlin_self(endpoint) != 0 && order.verb != STOP;) {
        await(&has_order);
        obey(order = latest_order);
    }
    for (int i = 0; i < 2 * STEPS; i++) {
        if (sends[i].request)
            CHECK_EQUAL(dunlin_wait(endpoint, sends[i].request, NULL), DUNLIN_OK);
        free(sends[i].bytes);
    }
    dunlin_close(endpoint);
    return 0;
}
