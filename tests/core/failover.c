/* Rails are reset at random moments, in traffic both ways, and every message still arrives once,
 * whole and in order. Active messages stand for atomics: they are counted, and must not repeat.
 */
/* ranks: 2 3 */
#include <sys/socket.h>

#include "base/lock.h"
#include "core/network.h"
#include "link/tcp/tcp.h"
#include "support/messages.h"

enum { RAILS = 6, ROUNDS = 30, WINDOW = 24, LONGEST = 3 << 20, RANKS_MAX = 3 };

static Endpoint *endpoint;
static uint64_t actives_seen[RANKS_MAX];

static void count_active(void *context, int source, Tag header, const void *payload, size_t length)
{
    (void)context;
    CHECK_EQUAL(header.low, actives_seen[source]++);
    CHECK_EQUAL(length, sizeof header.low);
    CHECK_EQUAL(*(const uint64_t *)payload, header.low);
}

static uint64_t length_of(uint64_t number)
{
    uint64_t seed = number + 1;
    return random_below(&seed, 12) ? message_length(&seed, 3) : random_below(&seed, LONGEST);
}

static TcpPeer *link_to(int peer)
{
    return tcp_peer(&endpoint->peers[peer]->remote->link);
}

/* The kernel drops what it holds, and resets the other end. The last rail is spared. */
static void reset_rail(int peer, uint64_t *seed)
{
    Rail *rail = &link_to(peer)->rails[random_below(seed, RAILS - 1)];
    if (rail->state == RAIL_UP)
        CHECK(!connect(rail->socket, &(struct sockaddr){AF_UNSPEC, ""}, sizeof(struct sockaddr)));
}

static void run_round(int round, int to, int from, uint64_t *seed)
{
    Operation sends[WINDOW], receives[WINDOW];
    for (int i = 0; i < WINDOW; i++) {
        uint64_t number = (uint64_t)round * WINDOW + i, length = length_of(number);
        core_receive(endpoint, &receives[i], (Pattern){{0, 0}, EXACT_MASK, from},
                     buffer_of_bytes(message_room(length), length), 0);
        core_send(endpoint, &sends[i], to, (Tag){0, 0},
                  buffer_of_bytes(message_make(number, length), length), 0);
        core_send_active(endpoint, to, 0, (Tag){0, number}, buffer_of_bytes(&number, sizeof number),
                         (Buffer){}, 0, 0);
    }
    uint64_t polls_to_reset = round && !random_below(seed, 3) ? 1 + random_below(seed, 12) : 0;
    while (polls_to_reset) {
        core_progress(endpoint);
        if (!--polls_to_reset)
            reset_rail(random_below(seed, 2) ? to : from, seed);
    }
    for (int i = 0; i < WINDOW; i++) {
        CORE_WAIT_UNTIL(endpoint,
                        operation_has_ended(&sends[i]) && operation_has_ended(&receives[i]));
        uint64_t length = receives[i].buffer.length;
        CHECK_EQUAL(receives[i].envelope.length, length);
        message_verify(receives[i].buffer.base, length, (uint64_t)round * WINDOW + i, length);
        /* A replay must not need a buffer that has been given back. */
        free(memset(sends[i].buffer.base, 0, length));
    }
    if (!round)
        CORE_WAIT_UNTIL(endpoint, link_to(to)->rails[RAILS - 1].state == RAIL_UP &&
                                      link_to(from)->rails[RAILS - 1].state == RAIL_UP);
}

/* A rank that only confirms, or only sends, ends up keeping nothing. */
static bool keeps_nothing(int peer)
{
    bool nothing = true;
    for (int rail = 0; rail < RAILS; rail++)
        nothing &= !queue_size(&link_to(peer)->rails[rail].queue);
    return nothing;
}

int main(int argc, char **argv)
{
    setenv("DUNLIN_TRANSPORTS", "tcp", true);
    setenv("DUNLIN_RAILS", "lo,lo,lo,lo,lo,lo", true);
    endpoint = dunlin_open();
    lock_enter();
    int self = core_self(endpoint), size = core_peer_count(endpoint);
    int to = (self + 1) % size, from = (self + size - 1) % size;
    uint64_t seed = (argc > 1 ? strtoull(argv[1], NULL, 10) : 1) * RANKS_MAX + self;
    core_set_handler(endpoint, 0, count_active, NULL);
    for (int round = 0; round < ROUNDS; round++)
        run_round(round, to, from, &seed);
    CORE_WAIT_UNTIL(endpoint, actives_seen[from] == (uint64_t)ROUNDS * WINDOW);
    CHECK(link_to(to)->rails_up < RAILS);
    CORE_WAIT_UNTIL(endpoint, keeps_nothing(to) && keeps_nothing(from));
    lock_leave();
    dunlin_close(endpoint);
    CHECK_EQUAL(actives_seen[from], ROUNDS * WINDOW);
    return 0;
}
