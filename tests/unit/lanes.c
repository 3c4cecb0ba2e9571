/* The shared-memory link keeps packets whole and in order, also while its counters wrap at 2^32.
 * The test takes the core's place, and plays both ends in one thread.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "link/shm/shm.h"
#include "support/check.h"

enum { STEPS = 6000, LAPS_BEFORE_WRAP = 2, MANY_NEIGHBOURS = 100 };

typedef struct {
    ShmLink link;
    ShmPeer other;
    uint64_t sent, received;
} End;

static uint64_t seed = 1;

static uint32_t length_of(uint64_t number)
{
    static const uint32_t bounds[] = {HALF_SLOT_PAYLOAD + 2, SLOT_PAYLOAD + 2, SLOT_PAYLOAD + 2,
                                      4 * CACHE_LINE};
    uint64_t state = number * number;
    uint32_t bound = random_below(&state, 64) ? bounds[random_below(&state, COUNT_OF(bounds))]
                                              : PACKET_PAYLOAD_MAX + 1;
    return (uint32_t)random_below(&state, bound);
}

static unsigned char byte_of(uint64_t number, uint32_t offset)
{
    return (unsigned char)(31 * number + offset);
}

ShmPeer *link_find_peer(ShmLink *link, uint64_t id)
{
    ShmPeer *other = &CONTAINER_OF(link, End, link)->other;
    assert_int_equal(id, other->id);
    return other;
}

bool link_deliver(ShmLink *link, ShmPeer *from, Packet packet)
{
    End *end = CONTAINER_OF(link, End, link);
    uint64_t number = end->received++;
    assert_ptr_equal(from, &end->other);
    assert_int_equal(packet.header.first, number);
    assert_int_equal(packet.length, length_of(number));
    assert_int_equal((uintptr_t)packet.payload % 8, 0);
    for (uint32_t offset = 0; offset < packet.length; offset++)
        CHECK_EQUAL(((const unsigned char *)packet.payload)[offset], byte_of(number, offset));
    return random_below(&seed, 16);
}

static bool send_next(End *end)
{
    uint32_t length = length_of(end->sent);
    Reservation room;
    if (!shm_reserve(&end->other, length, &room))
        return false;
    for (uint32_t offset = 0; offset < length; offset++)
        ((unsigned char *)room.payload)[offset] = byte_of(end->sent, offset);
    shm_commit(&end->other, room, 0, (PacketHeader){end->sent++, 0}, length);
    return true;
}

/* Mostly a few packets at a time, which passes the baton, and now and then until a lane is full. */
static void converse(End ends[2])
{
    for (int step = 0; step < STEPS; step++) {
        End *end = &ends[random_below(&seed, 2)];
        uint64_t burst = random_below(&seed, 200) ? random_below(&seed, 4) : UINT64_MAX;
        while (burst && send_next(end))
            burst--;
        shm_poll(&end->link);
    }
    for (int side = 0; side < 2; side++) {
        while (shm_poll(&ends[side].link))
            continue;
        assert_int_equal(ends[side].received, ends[!side].sent);
    }
    const Lane *ring = &ends[0].other.out;
    assert_int_equal(ends[0].other.shuttle_count + ends[1].other.shuttle_count,
                     ring->memory ? 2 * lane_shuttle_count(ring) : 0);
}

/* Puts an empty lane a few laps before both of its positions wrap. */
static void age(Lane *writer, Lane *reader)
{
    Position at = {reader->at.slot % 2 - LAPS_BEFORE_WRAP * (reader->slot_mask + 1),
                   0 - LAPS_BEFORE_WRAP * (reader->data_mask + 1)};
    writer->at = writer->consumed = reader->at = at;
    atomic_store(&reader->memory->reserved, (uint64_t)at.data << 32 | at.slot);
    lane_consume(reader);
}

static void assert_wrapped(const Lane *lane)
{
    assert_true(lane->at.slot < INT32_MAX && lane->at.data < INT32_MAX);
}

static void open_ends(End ends[2], int neighbours)
{
    for (int side = 0; side < 2; side++) {
        ends[side] = (End){.other.id = 1 + !side};
        assert_true(shm_open_link(&ends[side].link, 1 + side, neighbours, 0));
    }
    for (int side = 0; side < 2; side++)
        assert_true(shm_connect(&ends[side].link, &ends[side].other, &ends[!side].link.name));
}

static void close_ends(End ends[2])
{
    for (int side = 0; side < 2; side++) {
        shm_disconnect(&ends[side].link, &ends[side].other);
        shm_close_link(&ends[side].link);
    }
}

static void check_rings(int neighbours)
{
    End ends[2];
    open_ends(ends, neighbours);
    converse(ends);
    for (int side = 0; side < 2; side++) {
        assert_int_not_equal(ends[side].other.baton_state, BATON_UNUSED);
        age(&ends[side].other.out, &ends[!side].other.in);
        ends[side].other.baton_stamp = UINT32_MAX - 8;
    }
    converse(ends);
    for (int side = 0; side < 2; side++) {
        assert_wrapped(&ends[side].other.in);
        assert_true(ends[side].other.baton_stamp < INT32_MAX);
    }
    close_ends(ends);
}

static void rings_and_batons_wrap(void **state)
{
    check_rings(1);
    check_rings(MANY_NEIGHBOURS);
    (void)state;
}

static void send_one_of(End *from, End *to, uint32_t least, uint32_t most)
{
    while (length_of(from->sent) < least || length_of(from->sent) > most)
        to->received = ++from->sent;
    assert_true(send_next(from));
}

/* An answer in a baton or a shuttle may lie in its sender's own segment. */
static void check_last_answer(int closer, uint32_t least, uint32_t most)
{
    End ends[2], *leaving = &ends[closer], *staying = &ends[!closer];
    open_ends(ends, 1);
    while (leaving->other.baton_state == BATON_UNUSED || staying->other.baton_state == BATON_UNUSED)
        for (int side = 0; side < 2; side++) {
            send_one_of(&ends[side], &ends[!side], 0, SLOT_PAYLOAD);
            while (shm_poll(&ends[!side].link))
                continue;
        }
    send_one_of(staying, leaving, least, most);
    assert_true(shm_poll(&leaving->link));
    send_one_of(leaving, staying, least, most);
    shm_disconnect(&leaving->link, &leaving->other);
    shm_close_link(&leaving->link);

    assert_true(shm_is_gone(&staying->other));
    assert_true(shm_poll(&staying->link));
    assert_int_equal(staying->received, leaving->sent);
    shm_disconnect(&staying->link, &staying->other);
    shm_close_link(&staying->link);
}

static void packets_outlive_their_sender(void **)
{
    for (int closer = 0; closer < 2; closer++) {
        check_last_answer(closer, 1, SLOT_PAYLOAD);
        check_last_answer(closer, SHUTTLE_FROM, PACKET_PAYLOAD_MAX);
    }
}

static void a_closed_link_cannot_be_reached(void **)
{
    ShmLink closed = {}, link = {};
    ShmPeer peer = {.id = 1};
    assert_true(shm_open_link(&closed, 1, 1, 0) && shm_open_link(&link, 2, 1, 0));
    shm_close_link(&closed);
    assert_false(shm_connect(&link, &peer, &closed.name));
    FILE *successor = tmpfile();
    CHECK(successor);
    assert_int_equal(fileno(successor), closed.name.file);
    assert_false(shm_connect(&link, &peer, &closed.name));
    fclose(successor);
    shm_close_link(&link);
}

static void inboxes_wrap(void **state)
{
    End ends[2];
    open_ends(ends, 1);
    for (int side = 0; side < 2; side++) {
        atomic_store(&ends[side].link.segment->rings_taken, SHM_RINGS_MAX);
        age(&ends[side].other.inbox, &ends[!side].link.inbox);
    }
    converse(ends);
    for (int side = 0; side < 2; side++) {
        assert_int_equal(ends[side].link.ring_count, 0);
        assert_wrapped(&ends[side].link.inbox);
    }
    close_ends(ends);
    (void)state;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rings_and_batons_wrap),
        cmocka_unit_test(packets_outlive_their_sender),
        cmocka_unit_test(a_closed_link_cannot_be_reached),
        cmocka_unit_test(inboxes_wrap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
