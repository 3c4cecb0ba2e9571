/* The ring, the inbox, the baton, shuttles and the bell, on lanes so small that they fill and wrap.
 */
#include "models/checker/world.h"

static void doze(atomic_uint *bell, unsigned armed);
#define futex_sleep(word, expected, nanoseconds) ((void)(nanoseconds), doze(word, expected))

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "link/shm/bell.c"
#include "link/shm/poll.c"
#include "link/shm/send.c"
/* NOLINTEND(bugprone-suspicious-include) */

enum { RANKS = MODEL_THREADS, SLOTS = 2, DATA = 4 * CACHE_LINE, MOST_PACKETS = 8 };

/* Positions start just before they wrap. */
static const Position START = {-2U * SLOTS, -(uint32_t)DATA};

typedef struct {
    alignas(CACHE_PAIR) unsigned char bytes[sizeof(LaneMemory) + SLOTS * sizeof(Slot) + DATA];
} LaneBytes;

enum { WORD_STRIDE = 12, WORDS_IN_SHUTTLE = 16 };

typedef struct {
    alignas(CACHE_PAIR) unsigned char segment[sizeof(Segment)];
    LaneBytes inbox, ring;
    unsigned char shuttle[WORDS_IN_SHUTTLE * 4]; /* the start of it */
    ShmLink link;
    ShmPeer peers[RANKS];
    uint32_t lengths[MOST_PACKETS]; /* of the packets that it sends */
    int sent, received[RANKS];
} Rank;

static Rank ranks[RANKS];

static Lane lane_in(LaneBytes *bytes)
{
    LaneMemory *memory = (LaneMemory *)bytes;
    return (Lane){memory, (unsigned char *)&memory->slots[SLOTS], 2 * SLOTS - 1, DATA - 1, START,
                  START};
}

static void clear_lane(LaneBytes *bytes)
{
    Lane lane = lane_in(bytes);
    atomic_init(&lane.memory->reserved, (uint64_t)START.data << 32 | START.slot);
    atomic_init(&lane.memory->slots_consumed, START.slot);
    atomic_init(&lane.memory->data_consumed, START.data);
    /* As the lap before would have left them. */
    for (uint32_t position = START.slot - 2 * SLOTS; position != START.slot; position++)
        atomic_init(&lane_slot(&lane, position)->stamp, position + 1);
}

Lane shm_ring(Segment *segment, uint32_t index)
{
    CHECK_MODEL(index == 0);
    return lane_in(&((Rank *)segment)->ring);
}

void shm_populate(const Lane *)
{
}

static void prepare_ranks(void)
{
    memset(ranks, 0, sizeof ranks);
    atomic_init(&futex_wakes, 0);
    for (int own = 0; own < RANKS; own++) {
        Rank *rank = &ranks[own];
        clear_lane(&rank->inbox);
        clear_lane(&rank->ring);
        rank->link = (ShmLink){.inbox = lane_in(&rank->inbox), .segment = (Segment *)rank};
        rank->link.segment->ring_count = 1;
        for (int other = 0; other < RANKS; other++)
            rank->peers[other] = (ShmPeer){.segment = (Segment *)&ranks[other],
                                           .inbox = lane_in(&ranks[other].inbox),
                                           .id = (uint64_t)other,
                                           .own_id = (uint64_t)own};
    }
}

static void set_lengths(int rank, const uint32_t *lengths, size_t size)
{
    memcpy(ranks[rank].lengths, lengths, size);
}

#define SET_LENGTHS(rank, ...)                                                                     \
    set_lengths(rank, (uint32_t[]){__VA_ARGS__}, sizeof(uint32_t[]){__VA_ARGS__})

/* The word that lies over a line's second stamp looks like that stamp of the next lap. */
static uint32_t word_of(uint64_t sender, int number, uint32_t index)
{
    return index == 2 ? START.slot + 2 * SLOTS + 2 : (uint32_t)sender << 16 | number << 8 | index;
}

static uint32_t word_count(uint32_t length)
{
    return length >= SHUTTLE_FROM ? WORDS_IN_SHUTTLE : length / 4;
}

ShmPeer *link_find_peer(ShmLink *link, uint64_t id)
{
    CHECK_MODEL(id < RANKS);
    return &CONTAINER_OF(link, Rank, link)->peers[id];
}

bool link_deliver(ShmLink *link, ShmPeer *from, Packet packet)
{
    int number = CONTAINER_OF(link, Rank, link)->received[from->id]++;
    CHECK_MODEL(packet.header.first == (uint64_t)number && packet.header.second == from->id);
    CHECK_MODEL(packet.length && packet.length == ranks[from->id].lengths[number]);
    for (uint32_t index = 0; index < word_count(packet.length);
         index += index < 3 ? 1 : WORD_STRIDE)
        CHECK_MODEL(((const uint32_t *)packet.payload)[index] == word_of(from->id, number, index));
    return true;
}

static Rank *self(void)
{
    return &ranks[model_thread() - 1];
}

static bool try_send(Rank *rank, int to)
{
    ShmPeer *peer = &rank->peers[to];
    uint32_t length = rank->lengths[rank->sent];
    Reservation room;
    if (!shm_reserve(peer, length, &room))
        return false;
    for (uint32_t index = 0; index < word_count(length); index += index < 3 ? 1 : WORD_STRIDE)
        ((uint32_t *)room.payload)[index] = word_of(peer->own_id, rank->sent, index);
    shm_commit(peer, room, 0, (PacketHeader){(uint64_t)rank->sent++, peer->own_id}, length);
    return true;
}

static void send_all(void)
{
    while (self()->lengths[self()->sent])
        WAIT_UNTIL(try_send(self(), 0));
}

static bool has_all_from(int sender)
{
    return !ranks[sender].lengths[self()->received[sender]];
}

static void receive_all(void)
{
    while (!has_all_from(1) || !has_all_from(2))
        if (!shm_poll(&self()->link))
            model_wait();
}

static void nothing_is_left(void)
{
    for (int own = 0; own < RANKS; own++)
        CHECK_MODEL(!shm_poll(&ranks[own].link));
}

static void give_ring(int from, int to)
{
    ranks[from].peers[to].out = shm_ring(ranks[to].link.segment, 0);
    shm_start_baton(&ranks[from].peers[to]);
    adopt_ring(&ranks[to].link, &ranks[to].peers[from], 0);
}

static void prepare_ring_of_slots(void)
{
    prepare_ranks();
    give_ring(1, 0);
    SET_LENGTHS(1, 32, 8, 8, 8, 16, 8);
}

static void prepare_ring_of_data(void)
{
    prepare_ranks();
    give_ring(1, 0);
    SET_LENGTHS(1, 64, 128, 128, 8, 64);
}

static void prepare_inbox(void)
{
    prepare_ranks();
    SET_LENGTHS(1, 128, 8);
    SET_LENGTHS(2, 64, 128);
}

/* Both earn a ring with their second packet, and there is only one. */
static void prepare_earning(void)
{
    prepare_ranks();
    for (int sender = 1; sender < RANKS; sender++)
        ranks[sender].peers[0].inbox_packets = PACKETS_TO_EARN_RING - 2 + (uint32_t)sender;
    SET_LENGTHS(1, 8, 8);
    SET_LENGTHS(2, 8);
}

static void prepare_baton(void)
{
    prepare_ranks();
    give_ring(0, 1);
    give_ring(1, 0);
    SET_LENGTHS(0, 64, 8, 8, 16);
    SET_LENGTHS(1, 8, 8);
}

/* There is one, and the rings have no room for such packets, so they must take turns with it. */
static void prepare_shuttle(void)
{
    prepare_ranks();
    give_ring(0, 1);
    give_ring(1, 0);
    ShmPeer *peer = &ranks[0].peers[1];
    peer->shuttles[peer->shuttle_count++] = shuttle_in_own_ring(0);
    SET_LENGTHS(0, SHUTTLE_FROM, 8, SHUTTLE_FROM);
    SET_LENGTHS(1, SHUTTLE_FROM, 8);
}

/* The two earn their rings, and so start the baton, in mid-conversation. */
static void prepare_baton_start(void)
{
    prepare_ranks();
    ranks[0].peers[1].inbox_packets = ranks[1].peers[0].inbox_packets = PACKETS_TO_EARN_RING;
    SET_LENGTHS(0, 8, 8);
    SET_LENGTHS(1, 8, 8);
}

static void converse(void)
{
    int other = 2 - model_thread();
    for (bool more = true; more || !has_all_from(other); more = self()->lengths[self()->sent]) {
        bool moved = more && try_send(self(), other);
        if (!shm_poll(&self()->link) && !moved)
            model_wait();
    }
}

/* Senders use no fence, so one that meets the very moment of arming does not ring, and the sleep
 * must time out. It may for no other reason: not after a ring, nor if the sender came later. */
static atomic_bool has_armed;
static bool sender_comes_later;

static void doze(atomic_uint *bell, unsigned armed)
{
    if (!sleep_in_kernel(bell, armed, model_keeps("a timeout")))
        CHECK_MODEL(!sender_comes_later && latest_value(bell) == armed && armed == 1);
}

static void prepare_bell(void)
{
    prepare_ranks();
    atomic_init(&has_armed, false);
    sender_comes_later = false;
    SET_LENGTHS(1, 8);
}

static void prepare_late_bell(void)
{
    prepare_bell();
    sender_comes_later = true;
}

static void sleep_for_packet(void)
{
    ShmLink *link = &ranks[0].link;
    Lane *inbox = &link->inbox;
    /* Another thread may be the one to take the packet, so this only looks. */
    for (;;) {
        uint32_t bell = shm_arm(link);
        atomic_store_explicit(&has_armed, true, memory_order_release);
        if (next_in_inbox(inbox))
            return;
        shm_sleep(link, bell, 0);
    }
}

static void send_to_sleeper(void)
{
    WAIT_UNTIL(!sender_comes_later || atomic_load_explicit(&has_armed, memory_order_acquire));
    send_all();
}

const Model models[] = {
    {"ring, short packets",
     prepare_ring_of_slots,
     {receive_all, send_all},
     nothing_is_left,
     {2, UNBOUNDED},
     {{ITS_RELEASE, "shm_commit"},
      {ITS_ACQUIRE, "slot_has_stamp"},
      {ITS_RELEASE, "lane_consume"},
      {ITS_ACQUIRE, "lane_fits"},
      {ITS_STORE, "shm_reserve_in_ring"}}},
    {"ring, long packets",
     prepare_ring_of_data,
     {receive_all, send_all},
     nothing_is_left,
     {2, UNBOUNDED},
     {{ITS_RELEASE, "lane_consume"}, {ITS_ACQUIRE, "lane_fits"}, {ITS_STORE, "lane_consume"}}},
    {"inbox",
     prepare_inbox,
     {receive_all, send_all, send_all},
     nothing_is_left,
     {2, 4},
     {{ITS_RELEASE, "shm_commit"},
      {ITS_ACQUIRE, "slot_has_stamp"},
      {ITS_RELEASE, "lane_consume"},
      {ITS_ACQUIRE, "lane_fits"},
      {ITS_STORE, "shm_reserve_in_inbox"}}},
    {"from inbox to ring",
     prepare_earning,
     {receive_all, send_all, send_all},
     nothing_is_left,
     {2, 4},
     {{ITS_STORE, "take_ring"}}},
    {"baton",
     prepare_baton,
     {converse, converse},
     nothing_is_left,
     {3, 5},
     {{ITS_RELEASE, "shm_commit"}, {ITS_ACQUIRE, "slot_has_stamp"}}},
    {"shuttle",
     prepare_shuttle,
     {converse, converse},
     nothing_is_left,
     {3, 5},
     {{ITS_RELEASE, "shm_commit"}, {ITS_ACQUIRE, "slot_has_stamp"}}},
    {"start of the baton",
     prepare_baton_start,
     {converse, converse},
     nothing_is_left,
     {3, 5},
     {{ITS_RELEASE, "shm_commit"}}},
    {"bell",
     prepare_bell,
     {sleep_for_packet, send_to_sleeper, sleep_for_packet},
     NULL,
     {3, UNBOUNDED},
     {{ITS_RELEASE, "ring_bell"},
      {ITS_ACQUIRE, "shm_arm"},
      {ITS_CALL, "futex_wake_all"},
      {ITS_CALL, "a timeout"}}},
    {"bell, armed beforehand",
     prepare_late_bell,
     {sleep_for_packet, send_to_sleeper, sleep_for_packet},
     NULL,
     {3, UNBOUNDED},
     {{ITS_STORE, "ring_bell"}}},
    {},
};
