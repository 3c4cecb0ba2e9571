/* The layout of a segment, and mapping one's own and one's peers'. */
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/checker.h"
#include "link/shm/shm.h"

/* Since Linux 5.14. An older kernel refuses it, which is only slower. */
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum { KIB = 1024, PAGE = 4 * KIB, INBOX_DATA = 256 * KIB };

/* Rings share a budget, so they are roomy when neighbours are few. Two packets must fit one. Their
 * shuttles have as much again, which only long packets touch. */
enum { RING_BUDGET = 600 * KIB, RING_DATA_MAX = 256 * KIB, RING_DATA_MIN = 64 * KIB };
enum { DATA_FOR_EACH_SLOT = 256 };

static_assert(RING_DATA_MIN >= 2 * PACKET_PAYLOAD_MAX, "a wrapped packet must fit an empty ring");
static_assert(RING_DATA_MAX / PACKET_BULK_MAX == SHUTTLES_MAX, "a peer can hold all shuttles");
static_assert(RING_BUDGET / RING_DATA_MIN == SHM_RINGS_MAX, "every ring needs an owner entry");

/* Data starts on a page, where processors start to prefetch. */
static uint64_t head_size(uint32_t data)
{
    return ROUND_UP(sizeof(LaneMemory) + data / DATA_FOR_EACH_SLOT * sizeof(Slot), PAGE);
}

static uint64_t inbox_offset(const Segment *segment)
{
    return ROUND_UP(sizeof(Segment) + segment->board_size, PAGE);
}

static uint64_t ring_offset(const Segment *segment, uint32_t index)
{
    uint64_t ring_size = head_size(segment->ring_data) + 2 * (uint64_t)segment->ring_data;
    return inbox_offset(segment) + head_size(INBOX_DATA) + INBOX_DATA + index * ring_size;
}

static Lane lane_at(Segment *segment, uint64_t offset, uint32_t data)
{
    LaneMemory *memory = (LaneMemory *)((char *)segment + offset);
    uint32_t slots = data / DATA_FOR_EACH_SLOT;
    return (Lane){.memory = memory,
                  .data = (unsigned char *)memory + head_size(data),
                  .slot_mask = 2 * slots - 1,
                  .data_mask = data - 1};
}

Lane shm_ring(Segment *segment, uint32_t index)
{
    return lane_at(segment, ring_offset(segment, index), segment->ring_data);
}

void shm_populate(const Lane *lane)
{
    uintptr_t start = ROUND_UP((uintptr_t)lane->memory, (uintptr_t)getpagesize());
    madvise((void *)start, (uintptr_t)lane->data + lane->data_mask - start, MADV_POPULATE_WRITE);
}

bool shm_open_link(ShmLink *link, uint64_t id, int neighbours, uint32_t board_size)
{
    Segment shape = {.board_size = board_size, .ring_data = RING_DATA_MAX};
    while (shape.ring_data > RING_DATA_MIN && (uint64_t)neighbours * shape.ring_data > RING_BUDGET)
        shape.ring_data /= 2;
    shape.ring_count = RING_BUDGET / shape.ring_data;

    Segment *segment =
        shared_create_apart("dunlin-link", ring_offset(&shape, shape.ring_count), &link->name);
    if (!segment)
        return false;
    segment->id = id;
    segment->address = segment;
    segment->is_checked = checker_tracks_bytes();
    segment->board_size = board_size;
    segment->ring_count = shape.ring_count;
    segment->ring_data = shape.ring_data;
    link->segment = segment;
    link->has_spare_ring = shape.ring_count > (uint32_t)neighbours;
    link->inbox = lane_at(segment, inbox_offset(segment), INBOX_DATA);
    return true;
}

/* The rings stay for as long as a peer maps them: its last packet may be in a baton or a shuttle
 * here. All before them reads as zeros from now on, unless this is only a child of fork. */
void shm_close_link(ShmLink *link)
{
    uint64_t page = (uint64_t)getpagesize();
    if (link->name.process == getpid())
        madvise(link->segment, ring_offset(link->segment, 0) / page * page, MADV_REMOVE);
    shared_withdraw(&link->name);
    shared_detach(link->segment, &link->name);
}

bool shm_connect(ShmLink *link, ShmPeer *peer, const SharedName *name)
{
    /* A checked process writes to itself at other addresses than it reads from. */
    bool is_self = peer->id == link->segment->id;
    Segment *segment = is_self && !link->segment->is_checked ? link->segment : shared_attach(name);
    if (!segment)
        return false;
    if (segment->id != peer->id) {
        shared_detach(segment, name);
        errno = ESRCH;
        return false;
    }
    peer->segment = segment;
    peer->name = *name;
    peer->own_id = link->segment->id;
    peer->is_checked = segment->is_checked || link->segment->is_checked;
    if (is_self && !link->has_spare_ring)
        peer->inbox_packets = UINT32_MAX; /* which never earns a ring */
    peer->inbox = lane_at(segment, inbox_offset(segment), INBOX_DATA);
    return true;
}

void shm_disconnect(ShmLink *link, ShmPeer *peer)
{
    if (peer->segment && peer->segment != link->segment)
        shared_detach(peer->segment, &peer->name);
}

bool shm_is_gone(const ShmPeer *peer)
{
    /* A closed segment reads as zeros. */
    return peer->segment->id != peer->id || (kill(peer->name.process, 0) && errno == ESRCH);
}
