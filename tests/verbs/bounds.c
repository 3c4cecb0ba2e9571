/* With more peers than connections and more buffers than may be pinned, both stay within their
 * bounds and every message arrives. Connections are recycled, so each peer is in the end read by
 * RDMA.
 */
#include "verbs/link.h"

enum { CONNECTIONS = 2, LENGTH = 160 * 1024, PINNED = 3 * LENGTH, BUFFERS = 5 };

static uint64_t out[BUFFERS][LENGTH / 8], in[BUFFERS][LENGTH / 8];

static void shift(int distance)
{
    static uint64_t round;
    int from = (self + size - distance) % size, buffer = (int)(++round % BUFFERS);
    words_fill(out[buffer], LENGTH, round * size + self);
    swap((self + distance) % size, out[buffer], from, in[buffer], LENGTH);
    words_verify(in[buffer], LENGTH, round * size + from);
    const VerbsLink *link = verbs_under_test;
    CHECK(link->outgoing.count <= CONNECTIONS && link->incoming.count <= CONNECTIONS);
    CHECK(link->pins.bytes <= PINNED);
}

static bool all_say(bool own)
{
    for (int distance = 1; distance < size; distance *= 2) {
        bool other;
        swap((self + distance) % size, &own, (self + size - distance) % size, &other, sizeof own);
        own &= other;
    }
    return own;
}

/* Rank 0 asks for a message only once it has slept, and the adapter's bell must then ring. It asks
 * again if it was awake and took the bell's event before the sentry could. */
static void check_waking(void)
{
    enum { ASKINGS_MAX = 100 };
    bool has_rung = false;
    for (int asked = 0; self < 2 && !has_rung; asked++) {
        CHECK(asked < ASKINGS_MAX);
        if (self == 1) {
            swap(-1, NULL, 0, &has_rung, sizeof has_rung);
            swap(0, NULL, -1, NULL, 0);
        } else {
            uint64_t sleeps = endpoint->counters[DUNLIN_SLEEPS];
            CORE_WAIT_UNTIL(endpoint, endpoint->counters[DUNLIN_SLEEPS] > sleeps + 2);
            has_rung = atomic_load(&verbs_under_test->net.is_stirred);
            swap(1, &has_rung, -1, NULL, sizeof has_rung);
            swap(-1, NULL, 1, NULL, 0);
        }
    }
}

int main(void)
{
    job_begin();
    verbs_under_test->connections_max = CONNECTIONS;
    verbs_under_test->pins.bytes_max = PINNED;
    check_waking();
    all_say(true);
    for (int distance = 1; distance < size; distance++)
        shift(distance);
    for (int distance = 1; distance < size; distance++)
        for (bool has_read = false; !all_say(has_read);) {
            nanosleep(&(struct timespec){.tv_nsec = 50 * MILLISECOND}, NULL);
            shift(distance);
            has_read |= has_connection_to((self + size - distance) % size);
        }
    job_end();
    return 0;
}
