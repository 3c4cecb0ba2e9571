/* Every rank exchanges bursts with every other, pausing at random, so that messages, receives,
 * adverts, helpers and the move from inbox to ring all race. With one named source, which receive
 * gets which message does not depend on timing, so each side works that out alone.
 */
/* ranks: 2 3 12 */
/* also with: DUNLIN_TRANSPORTS=tcp */
/* also with: DUNLIN_CROSS_MEMORY=off */
/* also with: DUNLIN_UNRECEIVED_LIMIT=0 */
/* threaded */
#include <dunlin.h>
#include <unistd.h>

#include "support/messages.h"

enum { BURST = 6, TAGS = 3 };
#ifdef __SANITIZE_THREAD__
enum { BURSTS = 200 };
#else
enum { BURSTS = 700 };
#endif

typedef struct {
    uint64_t tags[BURST], lengths[BURST];
    uint64_t number;
} Burst;

static dunlin_endpoint *endpoint;
static uint64_t own_seed, base_seed;

static Burst plan(uint64_t round, int source)
{
    Burst burst = {.number = (round * 64 + (uint64_t)source) * BURST};
    uint64_t seed = burst.number + base_seed;
    for (int i = 0; i < BURST; i++) {
        burst.tags[i] = random_below(&seed, TAGS);
        burst.lengths[i] = message_length(&seed, 3);
    }
    return burst;
}

static void perhaps_pause(void)
{
    if (!random_below(&own_seed, 24))
        usleep((useconds_t)random_below(&own_seed, 300));
}

typedef struct {
    dunlin_request *request;
    unsigned char *room;
    uint64_t capacity;
    int message;
} Receive;

/* Asks for a random message's tag, or any; the oldest that is left and matches is the one due. */
static Receive post(const Burst *burst, uint64_t round, int source, bool taken[BURST])
{
    int wanted = (int)random_below(&own_seed, BURST);
    while (taken[wanted])
        wanted = (wanted + 1) % BURST;
    bool any_tag = !random_below(&own_seed, 5);
    Receive receive = {};
    while (taken[receive.message] ||
           (!any_tag && burst->tags[receive.message] != burst->tags[wanted]))
        receive.message++;
    taken[receive.message] = true;
    receive.capacity = message_length(&own_seed, 2);
    if (random_below(&own_seed, 4))
        receive.capacity += burst->lengths[receive.message];
    receive.room = message_room(receive.capacity);
    dunlin_selector selector = {
        source, {round, burst->tags[wanted]}, {0, any_tag ? UINT64_MAX : 0}};
    dunlin_receive(endpoint, selector, receive.room, receive.capacity, &receive.request);
    return receive;
}

static void exchange(uint64_t round, int source, int destination)
{
    Burst in = plan(round, source), out = plan(round, dunlin_self(endpoint));
    Receive receives[BURST];
    dunlin_request *sends[BURST];
    unsigned char *bytes[BURST];
    bool taken[BURST] = {false};
    for (int posted = 0, sent = 0; posted + sent < 2 * BURST; perhaps_pause()) {
        if (sent == BURST || (posted < BURST && random_below(&own_seed, 3))) {
            receives[posted++] = post(&in, round, source, taken);
            continue;
        }
        bytes[sent] = message_make(out.number + (uint64_t)sent, out.lengths[sent]);
        (random_below(&own_seed, 8) ? dunlin_send : dunlin_send_synchronous)(
            endpoint, destination, (dunlin_tag){round, out.tags[sent]}, bytes[sent],
            out.lengths[sent], &sends[sent]);
        sent++;
    }
    for (int i = 0; i < BURST; i++, perhaps_pause()) {
        CHECK_EQUAL(dunlin_wait(endpoint, sends[i], NULL), DUNLIN_OK);
        memset(bytes[i], 0, out.lengths[i]);
        free(bytes[i]);
    }
    for (Receive *receive = receives; receive < receives + BURST; receive++) {
        uint64_t length = in.lengths[receive->message];
        CHECK_EQUAL(dunlin_wait(endpoint, receive->request, NULL),
                    length > receive->capacity ? DUNLIN_TRUNCATED : DUNLIN_OK);
        message_verify(receive->room, receive->capacity, in.number + (uint64_t)receive->message,
                       length);
    }
}

int main(int argc, char **argv)
{
    endpoint = dunlin_open();
    int self = dunlin_self(endpoint), size = dunlin_peer_count(endpoint);
    base_seed = argc > 1 ? strtoull(argv[1], NULL, 10) : 0;
    own_seed = base_seed + (uint64_t)self;
    for (int round = 0; round < BURSTS / size; round++) {
        int shift = 1 + round % (size - 1);
        exchange((uint64_t)round, (self + size - shift) % size, (self + shift) % size);
    }
    dunlin_close(endpoint);
    return 0;
}
