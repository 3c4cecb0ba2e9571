/* The protocol that channel.h describes. Numbers and stamps wrap, so only their differences count.
 */
#include "link/verbs/channel.h"

enum { FIRST_CREDIT = 8, WINDOW_MIN = 2 };
enum { TIMEOUT_MIN = 2 * MILLISECOND, DOUBLINGS_MAX = 5 };

static uint64_t bit(uint32_t index)
{
    return UINT64_C(1) << index;
}

void channel_open(Channel *channel, uint32_t first)
{
    *channel = (Channel){.oldest = first,
                         .next = first,
                         .recovered_at = first,
                         .wanted = first,
                         .stamp = (uint16_t)first,
                         .echo = (uint16_t)first,
                         .credit = FIRST_CREDIT,
                         .window = CHANNEL_WINDOW};
}

void channel_discard(Channel *channel)
{
    queue_clear(&channel->queue);
    channel->cut = channel->queue.end;
    channel->oldest = channel->next;
    channel->arrived = channel->lost = channel->held = 0;
    channel->has_news = channel->owes_report = false;
    for (Held *held; (held = channel->early); free(held))
        channel->early = held->next;
}

static uint64_t end_of(const Channel *channel, uint32_t number)
{
    uint64_t start = channel->queue.start;
    return start + (uint32_t)(channel->ends[number % CHANNEL_WINDOW] - start);
}

static Slice take_lost(Channel *channel, uint32_t *number)
{
    uint32_t index = (uint32_t)__builtin_ctzll(channel->lost);
    channel->lost &= ~bit(index);
    *number = channel->oldest + index;
    uint64_t start = index ? end_of(channel, *number - 1) : channel->queue.start;
    return (Slice){queue_at(&channel->queue, start), (uint32_t)(end_of(channel, *number) - start)};
}

/* A sender far from its limit lets the peer's own data confirm what it sends. */
static bool needs_report(Channel *channel)
{
    uint64_t limit = smaller(channel->credit, channel->window);
    uint32_t in_flight = channel_in_flight(channel);
    return in_flight >= limit || (++channel->unasked >= limit / 4 && in_flight >= limit / 2);
}

Slice channel_send(Channel *channel, uint32_t most, uint8_t credit, Preamble *preamble)
{
    Slice slice;
    uint32_t number;
    bool asks = true;
    if (UNLIKELY(channel->lost)) {
        slice = take_lost(channel, &number);
    } else {
        slice = (Slice){queue_at(&channel->queue, channel->cut),
                        (uint32_t)smaller(channel_unsent(channel), most)};
        number = channel->next++;
        channel->cut += slice.length;
        channel->ends[number % CHANNEL_WINDOW] = (uint32_t)channel->cut;
        asks = needs_report(channel);
    }
    if (asks)
        channel->unasked = 0;
    channel->stamps[number % CHANNEL_WINDOW] = ++channel->stamp;
    channel->has_news = false;
    *preamble = (Preamble){number, channel->wanted, channel->stamp, credit,
                           asks ? DATAGRAM_WANTS_REPORT : 0};
    return slice;
}

Report channel_report(Channel *channel, bool wants_one, uint8_t credit, Preamble *preamble)
{
    channel->has_news = channel->owes_report = false;
    *preamble = (Preamble){0, channel->wanted, channel->stamp, credit,
                           DATAGRAM_IS_REPORT | (wants_one ? DATAGRAM_WANTS_REPORT : 0)};
    return (Report){channel->held, channel->echo};
}

static void confirm(Channel *channel, uint32_t count)
{
    channel->queue.start = end_of(channel, channel->oldest + count - 1);
    if (channel->recovered_at - channel->oldest <= count)
        channel->recovered_at = channel->oldest + count;
    channel->oldest += count;
    /* In two steps, as a shift by a whole word is undefined. */
    channel->arrived = channel->arrived >> (count - 1) >> 1;
    channel->lost = channel->lost >> (count - 1) >> 1;
    channel->window += channel->window < CHANNEL_WINDOW;
    channel->timeouts = 0;
    channel->deadline = 0;
}

static void find_losses(Channel *channel, Report report)
{
    for (uint32_t index = 0; index < channel_in_flight(channel); index++) {
        uint16_t stamp = channel->stamps[(channel->oldest + index) % CHANNEL_WINDOW];
        channel->arrived |= report.held & bit(index);
        if (channel->arrived & bit(index) || (int16_t)(report.echo - stamp) < 0)
            continue;
        channel->lost |= bit(index);
        if (index >= channel->recovered_at - channel->oldest) {
            channel->window = (uint8_t)larger(channel->window / 2, WINDOW_MIN);
            channel->recovered_at = channel->next;
        }
    }
    channel->lost &= ~channel->arrived;
}

static void hold(Channel *channel, uint32_t ahead, Slice body)
{
    Held **place = &channel->early, *held = allocate(sizeof *held + body.length);
    while (*place && (*place)->number - channel->wanted < ahead)
        place = &(*place)->next;
    *held = (Held){*place, channel->wanted + ahead, body.length};
    memcpy(held->bytes, body.bytes, body.length);
    *place = held;
    channel->held |= bit(ahead);
}

static void pass(Channel *channel)
{
    channel->wanted++;
    channel->held >>= 1;
    channel->has_news = true;
}

bool channel_receive(Channel *channel, const Preamble *preamble, Slice body)
{
    uint32_t confirmed = preamble->wanted - channel->oldest;
    bool is_current = confirmed <= channel_in_flight(channel);
    if (LIKELY(is_current)) {
        if (confirmed)
            confirm(channel, confirmed);
        channel->credit = preamble->credit ?: 1;
    }
    channel->echo = preamble->stamp;
    channel->owes_report |= (preamble->flags & DATAGRAM_WANTS_REPORT) != 0;
    if (preamble->flags & DATAGRAM_IS_REPORT) {
        if (is_current && body.length == sizeof(Report))
            find_losses(channel, *(const Report *)body.bytes);
        return false;
    }
    uint32_t ahead = preamble->number - channel->wanted;
    if (LIKELY(!ahead)) {
        pass(channel);
        return true;
    }
    channel->owes_report = true;
    if (ahead < CHANNEL_WINDOW && !(channel->held & bit(ahead)))
        hold(channel, ahead, body);
    return false;
}

Held *channel_next_early(Channel *channel)
{
    if (LIKELY(!(channel->held & 1)))
        return NULL;
    Held *held = channel->early;
    channel->early = held->next;
    pass(channel);
    return held;
}

bool channel_is_overdue(Channel *channel, int64_t now)
{
    if (!channel_in_flight(channel) || now < channel->deadline)
        return false;
    bool is_overdue = channel->deadline;
    channel->timeouts += is_overdue;
    channel->deadline = now + ((int64_t)TIMEOUT_MIN << smaller(channel->timeouts, DOUBLINGS_MAX));
    return is_overdue;
}
