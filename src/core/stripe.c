/* Spreading long messages over a peer's rails.
 *
 * Each fragment goes to the rail that would deliver it first, at the pace that rail has shown. So
 * rails get shares in proportion to what they deliver, and all end a message at about one time.
 */
#include <float.h>

#include "base/clock.h"
#include "core/network.h"
#include "core/transfer.h"

enum { FRAGMENT_MAX = 1 << 20, PACKED_FRAGMENT_MAX = 4 * CHUNK, FRAGMENT_TIME = 500 * MICROSECOND };

/* A pace is that of the last MEMORY or so. An unknown rail is taken for 1 Gbit/s, and one that is
 * too slow to be chosen gets a fragment now and then to show that it still is. */
enum { MEMORY = 100 * MILLISECOND, PRESUMED_TIME = 128 * MICROSECOND, RETRY_AFTER = SECOND };

/* A rail this much slower than the fastest adds little, and one stall of it costs a lot. */
enum { TOO_SLOW = 20 };

static double time_for_byte(const Pace *pace)
{
    return (double)(pace->time + PRESUMED_TIME) / (double)(pace->bytes + CHUNK);
}

static uint64_t fragment_for(const Pace *pace)
{
    uint64_t chunks = (uint64_t)(FRAGMENT_TIME / time_for_byte(pace)) / CHUNK;
    return smaller(larger(chunks, 1) * CHUNK, FRAGMENT_MAX);
}

static double fastest_time_for_byte(const Remote *remote, const RailLoad *rails)
{
    double fastest = DBL_MAX;
    for (int index = 0; index < RAILS_MAX; index++)
        if (rails[index].is_up && time_for_byte(&remote->paces[index]) < fastest)
            fastest = time_for_byte(&remote->paces[index]);
    return fastest;
}

static int choose_rail(const Remote *remote, const RailLoad *rails, uint64_t left, int64_t now)
{
    int best = -1;
    double soonest = 0, fastest = fastest_time_for_byte(remote, rails);
    for (int index = 0; index < RAILS_MAX; index++) {
        const RailLoad *rail = &rails[index];
        const Pace *pace = &remote->paces[index];
        if (!rail->is_up)
            continue;
        if (!rail->striped && now - pace->since > RETRY_AFTER)
            return index;
        if (time_for_byte(pace) > TOO_SLOW * fastest)
            continue;
        Pace so_far = {pace->bytes, pace->time + (rail->striped ? now - pace->since : 0), now};
        double end =
            (double)(rail->striped + smaller(left, fragment_for(pace))) * time_for_byte(&so_far);
        if (best < 0 || end < soonest) {
            best = index;
            soonest = end;
        }
    }
    return best;
}

bool stripe_next(Endpoint *endpoint, Transfer *send)
{
    Remote *remote = send->peer->remote;
    Buffer buffer = send->operation->buffer;
    uint64_t offset = send->carried + send->striped, length = send->length - offset;
    int64_t now = clock_now();
    RailLoad rails[RAILS_MAX] = {};
    remote->type->load(&remote->link, rails);
    int index = choose_rail(remote, rails, length, now), rails_up = 0;
    if (index < 0 || !rails[index].is_ready)
        return false;
    const RailLoad *rail = &rails[index];
    for (int other = 0; other < RAILS_MAX; other++)
        rails_up += rails[other].is_up;
    /* A rail is trusted with no more than it has delivered lately, as its pace may be a guess. */
    Pace *pace = &remote->paces[index];
    if (rails_up > 1 && rail->striped > pace->bytes)
        return false;
    if (!rail->striped)
        pace->since = now;
    length = smaller(length, rails_up > 1 ? fragment_for(pace) : FRAGMENT_MAX);
    if (!buffer_is_contiguous(buffer))
        length = smaller(length, PACKED_FRAGMENT_MAX);
    remote->type->stripe(&remote->link, index, PACKET_FRAGMENT,
                         (PacketHeader){(uint64_t)send->id << 32 | send->other_id, offset}, buffer,
                         offset, (uint32_t)length);
    send->striped += length;
    endpoint->counters[DUNLIN_BYTES_STREAMED] += length;
    return true;
}

static Transfer *lender(NetPeer *link, PacketHeader header)
{
    return remote_of(link)->network->endpoint->transfers.all[header.first >> 32];
}

const void *link_borrow(NetPeer *link, PacketHeader header)
{
    return (const char *)lender(link, header)->operation->buffer.base + header.second;
}

void link_return(NetPeer *link, int rail, PacketHeader header, uint32_t length)
{
    Pace *pace = &remote_of(link)->paces[rail];
    int64_t now = clock_now();
    pace->bytes += length;
    pace->time += (int64_t)smaller((uint64_t)(now - pace->since), RETRY_AFTER);
    pace->since = now;
    while (pace->time > MEMORY) {
        pace->time /= 2;
        pace->bytes /= 2;
    }
    transfer_count_moved(remote_of(link)->network->endpoint, lender(link, header), length);
}
