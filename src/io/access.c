/* An access by one process alone.
 *
 * Scattered memory passes through a small packed stage. In the file, every piece is written by a
 * call of its own, while small pieces that lie close together are read in one and sieved.
 */
#include <stdlib.h>

#include "base/fatal.h"
#include "io/io.h"

enum {
    STAGE = 1 << 20,
    SIEVE = 256 << 10,   /* stays in the cache between being read and being sieved */
    CALL_COST = 8 << 10, /* a system call takes about as long as copying so many bytes */
    SIEVE_MAX = 16 << 20,
};

/* Adds a step to the total, and returns whether to go on. */
static bool accumulate(Outcome *total, Outcome step, uint64_t wanted)
{
    total->bytes += step.bytes;
    total->error = step.error;
    return !step.error && step.bytes == wanted;
}

static Outcome move_pieces(Storage *storage, bool write, Region region, char *bytes)
{
    Outcome total = {};
    LayoutCursor cursor = region_cursor(region);
    for (LayoutPiece piece; layout_next(&cursor, &piece);) {
        int64_t offset = region.view.origin + piece.displacement;
        if (write)
            storage_expect(storage, offset, piece.length);
        Outcome step = storage_transfer(storage, write, offset, bytes + total.bytes, piece.length);
        if (!accumulate(&total, step, piece.length))
            break;
    }
    return total;
}

/* Reads the `span` bytes from `low` that enclose the region, and keeps those that belong to it. */
static Outcome sieve(Storage *storage, Region region, int64_t low, uint64_t span, char *scratch,
                     char *bytes)
{
    Outcome outcome = storage_transfer(storage, false, low, scratch, span);
    outcome.bytes = region_bytes_before(region, low + (int64_t)outcome.bytes);
    uintptr_t base = (uintptr_t)scratch - (uintptr_t)(low - region.view.origin);
    if (outcome.bytes)
        layout_pack(region.view.layout, (void *)base, region.start, bytes, outcome.bytes);
    return outcome;
}

static Outcome read_sieving(IoFile *file, Region region, char *bytes)
{
    uint64_t room = file->storage.block > SIEVE ? smaller(file->storage.block, SIEVE_MAX) : SIEVE;
    char *scratch = allocate(room);
    Outcome total = {}, step;
    Region part;
    do {
        part = region_part(region, total.bytes, smaller(region.length - total.bytes, room));
        int64_t low = region_offset(part, 0);
        if (low < INT64_MAX - (int64_t)room)
            part.length = region_bytes_before(part, low + (int64_t)room);
        uint64_t span = (uint64_t)(region_offset(part, part.length - 1) - low) + 1;
        bool worthwhile = file->hints.sieve == CHOICE_ALWAYS ||
                          (span > part.length && span <= region_pieces(part) * CALL_COST);
        step = worthwhile && span <= room
                   ? sieve(&file->storage, part, low, span, scratch, bytes + total.bytes)
                   : move_pieces(&file->storage, false, part, bytes + total.bytes);
    } while (accumulate(&total, step, part.length) && total.bytes < region.length);
    free(scratch);
    return total;
}

static Outcome move_packed(IoFile *file, bool write, Region region, char *bytes)
{
    uint64_t pieces = region_pieces(region);
    bool small = region.length / CALL_COST < pieces || file->hints.sieve == CHOICE_ALWAYS;
    if (!write && pieces > 1 && small && file->hints.sieve != CHOICE_NEVER &&
        region_ascends(region))
        return read_sieving(file, region, bytes);
    return move_pieces(&file->storage, write, region, bytes);
}

static Outcome move_staged(IoFile *file, const Access *access)
{
    uint64_t length = access->region.length;
    char *stage = allocate(smaller(length, STAGE));
    Outcome total = {}, step;
    Region part;
    do {
        part = region_part(access->region, total.bytes, smaller(length - total.bytes, STAGE));
        if (access->write)
            buffer_read(access->memory, total.bytes, stage, part.length);
        step = move_packed(file, access->write, part, stage);
        if (!access->write && step.bytes)
            buffer_write(access->memory, total.bytes, stage, step.bytes);
    } while (accumulate(&total, step, part.length) && total.bytes < length);
    free(stage);
    return total;
}

Outcome io_access(IoFile *file, const Access *access)
{
    if (!access->region.length)
        return (Outcome){};
    if (access->memory.layout)
        return UNLOCKED(move_staged(file, access));
    return UNLOCKED(move_packed(file, access->write, access->region, access->memory.base));
}

/* An NFS client that holds no lock writes back whole pages, and trusts those that it has cached. */
static bool needs_lock(const IoFile *file, Region region)
{
    return region.length && (file->atomic || file->has_other_clients);
}

int io_lock(IoFile *file, bool write, Region region)
{
    int64_t low, high;
    if (!needs_lock(file, region) || !region_bounds(region, &low, &high))
        return 0;
    return UNLOCKED(storage_lock(&file->storage, write, low, (uint64_t)(high - low)));
}

int io_unlock(IoFile *file, Region region)
{
    return needs_lock(file, region) ? UNLOCKED(storage_unlock(&file->storage)) : 0;
}
