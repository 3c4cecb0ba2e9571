/* Two channels exchange streams over a network that loses, repeats, delays and reorders datagrams,
 * from numbers near the wrap. Each stream must arrive whole, once and in order, within the credit
 * given; and where nothing is lost or reordered, nothing is sent twice, however slow the peer.
 */
#include "link/verbs/channel.h"

#include "support/check.h"

enum { RUNS = 300, WORDS = 20000, MTU_WORDS = 16, WIRE_MAX = 1024, STEP = 100 * MICROSECOND };
enum { STEPS_MAX = 4000000, LONG_RUN = 1200000 };

typedef struct {
    int64_t due;
    Preamble preamble;
    uint32_t length;
    uint64_t words[MTU_WORDS];
} Datagram;

typedef struct {
    Channel channel;
    uint64_t written, read, sent_words; /* the nth word of a stream is n */
    uint8_t credit;
    int64_t away_until;
    Datagram wire[WIRE_MAX]; /* towards it, in the order sent */
    int wire_length;
} End;

typedef struct {
    uint64_t loss, repetition, delay; /* in percent */
    uint64_t words;
} Weather;

static uint64_t seed;
static Weather weather;
static int64_t now;
static End ends[2];

static bool happens(uint64_t percent)
{
    return random_below(&seed, 100) < percent;
}

static void launch(End *to, Preamble preamble, Slice body)
{
    CHECK(body.length <= sizeof to->wire->words);
    for (int copies = 1 + happens(weather.repetition); copies; copies--) {
        if (happens(weather.loss) || to->wire_length == WIRE_MAX)
            continue;
        Datagram *datagram = &to->wire[to->wire_length++];
        uint64_t delay = happens(weather.delay) ? random_below(&seed, happens(5) ? 2000 : 20) : 0;
        *datagram = (Datagram){now + (int64_t)delay * STEP, preamble, body.length, {}};
        memcpy(datagram->words, body.bytes, body.length);
    }
}

static void read_stream(End *end, Slice slice)
{
    for (uint32_t offset = 0; offset < slice.length; offset += 8)
        CHECK_EQUAL(*(const uint64_t *)(slice.bytes + offset), end->read++);
}

static void report(End *end, End *other, bool wants_one)
{
    Preamble preamble;
    Report body = channel_report(&end->channel, wants_one, end->credit, &preamble);
    launch(other, preamble, (Slice){(const unsigned char *)&body, sizeof body});
}

static void receive(End *end)
{
    int kept = 0;
    for (int index = 0; index < end->wire_length; index++) {
        const Datagram *datagram = &end->wire[index];
        Slice body = {(const unsigned char *)datagram->words, datagram->length};
        if (datagram->due > now) {
            end->wire[kept++] = *datagram;
        } else if (channel_receive(&end->channel, &datagram->preamble, body)) {
            read_stream(end, body);
            for (Held *held; (held = channel_next_early(&end->channel)); free(held))
                read_stream(end, (Slice){held->bytes, held->length});
        }
    }
    end->wire_length = kept;
}

static void send(End *end, End *other)
{
    Channel *channel = &end->channel;
    for (uint64_t words = random_below(&seed, happens(10) ? 600 : 8);
         words && end->written < weather.words; words--) {
        *(uint64_t *)queue_reserve(&channel->queue, 0) = end->written++;
        channel->queue.end += 8;
    }
    while (channel_may_send(channel)) {
        Preamble preamble;
        uint32_t next = channel->next, most = 8 * (1 + (uint32_t)random_below(&seed, MTU_WORDS));
        Slice body = channel_send(channel, most, end->credit, &preamble);
        CHECK(body.length &&
              (channel->next == next || channel_in_flight(channel) <= channel->credit));
        end->sent_words += body.length / 8;
        launch(other, preamble, body);
    }
    if (channel_is_overdue(channel, now))
        report(end, other, true);
    else if (channel->owes_report || (channel->has_news && happens(20)))
        report(end, other, false);
}

static void take_turn(End *end, End *other)
{
    if (now < end->away_until)
        return;
    if (!random_below(&seed, 200))
        end->away_until = now + (int64_t)random_below(&seed, 1000) * STEP;
    if (happens(2))
        end->credit =
            (uint8_t)(1 + random_below(&seed, CHANNEL_WINDOW + CHANNEL_WINDOW) % CHANNEL_WINDOW);
    receive(end);
    send(end, other);
}

static bool is_done(const End *end)
{
    return end->read == weather.words && end->written == weather.words &&
           !queue_size(&end->channel.queue);
}

static void run(uint64_t number, Weather chosen)
{
    seed = number;
    weather = chosen;
    uint32_t first = -(uint32_t)random_below(&seed, 1500);
    for (End *end = ends; end < ends + 2; end++) {
        *end = (End){.credit = CHANNEL_WINDOW};
        channel_open(&end->channel, first);
        /* Places in the queue are remembered in 32 bits, which wrap too. */
        end->channel.cut = end->channel.queue.start = end->channel.queue.end =
            8 * (uint64_t)(first / 8);
    }
    for (int step = 0; !is_done(&ends[0]) || !is_done(&ends[1]); step++, now += STEP) {
        CHECK(step < STEPS_MAX);
        take_turn(&ends[0], &ends[1]);
        take_turn(&ends[1], &ends[0]);
    }
    for (End *end = ends; end < ends + 2; end++) {
        CHECK(end->channel.next < first && !end->channel.early);
        if (!weather.loss && !weather.delay)
            CHECK_EQUAL(end->sent_words, weather.words);
        else if (!weather.delay)
            CHECK(end->sent_words < weather.words * 130 / (100 - weather.loss));
        channel_discard(&end->channel);
    }
}

int main(int argc, char **argv)
{
    static const uint64_t rates[] = {0, 0, 1, 5, 30};
    uint64_t first = argc > 1 ? strtoull(argv[1], NULL, 10) : 1, choice = first;
    for (uint64_t number = first; number < first + RUNS; number++)
        run(number, (Weather){rates[random_below(&choice, 5)], rates[random_below(&choice, 5)],
                              rates[random_below(&choice, 5)], WORDS});
    run(first, (Weather){5, 5, 5, LONG_RUN}); /* in which stamps go all the way round */
    return 0;
}
