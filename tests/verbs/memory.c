/* Two ranks swap long messages in memory whose pages are replaced between swaps, in every way that
 * a program can. A registration that is kept and stale would carry old bytes, or take the new ones
 * to pages that are gone. Only Soft-RoCE holds on to pages so; on the model, the test sees that
 * such registrations are dropped.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/exposure.h"
#include "memory/heap.h"
#include "verbs/link.h"

enum { LENGTH = 192 * 1024, BOTH = 2 * LENGTH, MARGIN = 64 * 1024 };

static uint64_t swaps;

static bool overlaps(const Pin *pin, const char *start, uint64_t length)
{
    return pin->extent.start < (uintptr_t)start + length && (uintptr_t)start < pin->extent.end;
}

static int count_pins(const char *start, uint64_t length)
{
    int count = 0;
    CHECK(!vigil_is_behind());
    pins_drop_stale(&verbs_under_test->pins);
    LIST_FOR_EACH (node, &verbs_under_test->pins.all)
        count += overlaps(CONTAINER_OF(node, Pin, link), start, length);
    return count;
}

/* Sends the first half and receives the second. */
static void swap_in(char *memory)
{
    swaps++;
    words_fill(memory, LENGTH, 2 * swaps + self);
    swap(!self, memory, !self, memory + LENGTH, LENGTH);
    words_verify(memory + LENGTH, LENGTH, 2 * swaps + !self);
    CHECK(has_connection_to(!self));
}

static void swap_in_new_pages(char *memory)
{
    CHECK_EQUAL(count_pins(memory, BOTH), 0);
    swap_in(memory);
}

static char *map(void *place, uint64_t length, int flags, int file)
{
    char *memory =
        mmap(place, length, PROT_READ | PROT_WRITE, flags | (place ? MAP_FIXED : 0), file, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static char *map_private(void *place, uint64_t length)
{
    return map(place, length, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

static void check_keys_open_only(const char *start, uint64_t length)
{
    LIST_FOR_EACH (node, &verbs_under_test->pins.all) {
        const Pin *pin = CONTAINER_OF(node, Pin, link);
        CHECK(pin->purpose == PIN_LOCAL || (pin->extent.start >= (uintptr_t)start &&
                                            pin->extent.end <= (uintptr_t)start + length));
    }
}

/* On the model, kept pins take all that may be locked before the first connection needs some. */
static void check_room_for_connections(void)
{
    enum { PIECE = 8192, WHOLE = 200 * PIECE };
    char *pieces = map_private(NULL, WHOLE), *memory = map_private(NULL, BOTH);
    for (char *piece = pieces; piece < pieces + WHOLE; piece += PIECE) {
        Pin *pin = pin_acquire(&verbs_under_test->pins, verbs_under_test->ports, PIN_LOCAL,
                               buffer_of_bytes(piece, PIECE), 0, PIECE);
        CHECK(pin);
        pin_release(&verbs_under_test->pins, pin);
    }
    swap_in(memory);
    CHECK(!munmap(pieces, WHOLE) && !munmap(memory, BOTH));
}

static void check_remapping(void)
{
    enum { WHOLE = MARGIN + BOTH + MARGIN };
    char *mapping = map_private(NULL, WHOLE), *memory = mapping + MARGIN;
    swap_in(memory);
    check_keys_open_only(memory, LENGTH);
    if (vigil_watch((Extent){(uintptr_t)memory, (uintptr_t)memory + BOTH}))
        CHECK(count_pins(memory, LENGTH) && count_pins(memory + LENGTH, LENGTH));
    swap_in(memory);

    map_private(mapping, WHOLE);
    swap_in_new_pages(memory);
    CHECK(!madvise(memory, BOTH, MADV_DONTNEED));
    swap_in_new_pages(memory);

    /* A mapping can grow only if watching a part of it has not split it. */
    char *moved = mremap(mapping, WHOLE, 2 * WHOLE, MREMAP_MAYMOVE | MREMAP_FIXED,
                         map_private(NULL, 2 * WHOLE));
    CHECK(moved != MAP_FAILED);
    map_private(mapping, WHOLE);
    swap_in_new_pages(memory);
    swap_in_new_pages(moved);
    CHECK(mremap(mapping, WHOLE, WHOLE, MREMAP_MAYMOVE | MREMAP_FIXED, moved) == moved);
    swap_in_new_pages(moved);
    CHECK(!munmap(moved, 2 * WHOLE));
    CHECK_EQUAL(count_pins(moved, 2 * WHOLE), 0);
}

static void check_allocators(void)
{
    for (int round = 0; round < 3; round++) {
        char *ordinary = malloc(BOTH), *shareable = heap_allocate(64 << 20, 8);
        CHECK(ordinary && shareable);
        swap_in(ordinary);
        swap_in(shareable);
        free(ordinary);
        heap_free(shareable);
    }
}

/* Nothing tells of pages that are cut from a file. */
static void check_file(void)
{
    int file = memfd_create("test", 0);
    CHECK(!ftruncate(file, BOTH));
    char *memory = map(NULL, BOTH, MAP_SHARED, file);
    swap_in(memory);
    CHECK(!fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, BOTH));
    swap_in_new_pages(memory);
    CHECK(!munmap(memory, BOTH) && !close(file));
}

/* Untouched pages are all one page of zeros, until they are written. */
static void check_read_only(void)
{
    char *memory = map_private(NULL, BOTH);
    memset(memory + LENGTH, 1, LENGTH);
    CHECK(!mprotect(memory, LENGTH, PROT_READ));
    swap(!self, memory, !self, memory + LENGTH, LENGTH);
    CHECK(!memcmp(memory, memory + LENGTH, LENGTH) &&
          !mprotect(memory, LENGTH, PROT_READ | PROT_WRITE));
    swap_in(memory);
    CHECK(!munmap(memory, BOTH));
}

/* The child keeps what it saw at the fork, and can unmap it, while the parent goes on. */
static void check_fork(void)
{
    char *memory = map_private(NULL, BOTH);
    int gate[2], status;
    swap_in(memory);
    CHECK(!pipe(gate));
    pid_t child = fork();
    if (!child) {
        CHECK(read(gate[0], &(char){}, 1) == 1);
        words_verify(memory + LENGTH, LENGTH, 2 * swaps + !self);
        _exit(munmap(memory, BOTH));
    }
    swap_in(memory);
    CHECK(write(gate[1], "", 1) == 1 && waitpid(child, &status, 0) == child && !status);
    swap_in(memory);
    CHECK(!munmap(memory, BOTH));
}

static void note_outcome(void *outcome, bool worked)
{
    *(int *)outcome = worked;
}

static bool access_works(const NetKey *key, int64_t offset, void *local, uint32_t length,
                         bool is_write)
{
    int outcome = -1;
    FOR_EACH_TRACK (track, verbs_peer(&endpoint->peers[!self]->remote->link))
        track->rdma_rests_until = 0;
    CHECK(core_access_exposed(
        endpoint, !self,
        &(NetAccess){key, (uint64_t)offset, local, length, is_write, note_outcome, &outcome}));
    CORE_WAIT_UNTIL(endpoint, outcome >= 0);
    return outcome;
}

static void meet(void)
{
    swap(!self, NULL, !self, NULL, 0);
}

/* The model would end the job for a try beyond the window. */
static void check_window(bool tries_beyond)
{
    static uint64_t memory[3][1024], local[1024];
    NetKey own, other;
    NetExposure *exposure = core_expose(endpoint, memory[1], sizeof *memory, &own);
    swap(!self, &own, !self, &other, sizeof own);
    for (uint32_t length = 8; length <= sizeof local; length *= 32) {
        words_fill(local, length, length);
        CHECK(access_works(&other, 0, local, length, true));
        CHECK(access_works(&other, 0, memset(local, 0, length), length, false));
        words_verify(local, length, length);
    }
    CHECK(!tries_beyond || !access_works(&other, -8, local, 8, true));
    CHECK(!tries_beyond || !access_works(&other, sizeof *memory, local, 8, true));
    meet();
    words_verify(memory[1], sizeof local, sizeof local);
    CHECK(!memory[0][1023] && !memory[2][0]);
    core_conceal(endpoint, exposure);
    meet();
    CHECK(!tries_beyond || !access_works(&other, 0, local, 8, false));
}

int main(void)
{
    job_begin();
    if (getenv("VERBS_MODEL"))
        check_room_for_connections();
    check_remapping();
    check_allocators();
    check_file();
    check_read_only();
    check_fork();
    check_window(!getenv("VERBS_MODEL"));
    job_end();
    return 0;
}
