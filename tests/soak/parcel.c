/* What messages hold, and the buffers that they lie in.
 *
 * A message's contents are a stretch of one pool of noise, so making and checking them runs at the
 * speed of memcpy. A parcel spreads them over blocks, between gaps that must stay untouched.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "soak/soak.h"

enum { STARTS = 1 << 16, UNTOUCHED = 0xee, SPOILT = 0x55, GUARD = 64, MOST_BLOCKS = 4096 };

static unsigned char *pool;

void *allocated(uint64_t count, uint64_t size)
{
    void *memory = calloc(count + 1, size);
    EXPECT(memory, "out of memory");
    return memory;
}

void contents_prepare(void)
{
    uint64_t words = (STARTS + options.longest) / sizeof(uint64_t) + 1;
    uint64_t *noise = allocated(words, sizeof *noise);
    for (uint64_t index = 0; index < words; index++)
        noise[index] = hash_scramble(index + 1);
    pool = (unsigned char *)noise;
}

const unsigned char *contents(uint64_t key)
{
    return pool + hash_scramble(key) % STARTS;
}

static void compare(const unsigned char *actual, const unsigned char *expected, uint64_t length,
                    const char *what)
{
    if (!memcmp(actual, expected, length))
        return;
    uint64_t first = 0, last = length - 1;
    while (actual[first] == expected[first] && first < last)
        first++;
    while (actual[last] == expected[last] && first < last)
        last--;
    soak_fail("%s is wrong from byte %" PRIu64 " (%#x, not %#x) to byte %" PRIu64 " of %" PRIu64,
              what, first, actual[first], expected[first], last, length);
}

void contents_check(const void *bytes, uint64_t key, uint64_t length, const char *what)
{
    compare(bytes, contents(key), length, what);
}

uint64_t draw_limit(uint64_t *state)
{
    static const uint64_t limits[] = {9, 65, 65, 2049, 16385, 140000, 140000, 600000, UINT64_MAX};
    return smaller(limits[draw(state, COUNT_OF(limits))], options.longest);
}

/* Often beside a power of two, where protocols change. */
uint64_t draw_length(uint64_t *state, uint64_t limit)
{
    uint64_t power = limit ? UINT64_C(1) << (63 - __builtin_clzll(limit)) : 1;
    power = larger(power >> draw(state, one_in(state, 2) ? 4 : 24), 1);
    uint64_t length = one_in(state, 2) ? power - 1 + draw(state, 3) : draw(state, 2 * power);
    return smaller(length, limit);
}

static uint64_t block_count(const Parcel *parcel)
{
    return (parcel->capacity + parcel->block - 1) / parcel->block;
}

/* From `start`. Every block is whole but perhaps the last. */
static MPI_Aint block_offset(const Parcel *parcel, uint64_t index)
{
    uint64_t slack = parcel->stride - parcel->block;
    MPI_Aint offset = (MPI_Aint)(index * parcel->stride);
    return (parcel->backwards ? -offset : offset) +
           (parcel->ragged ? (MPI_Aint)(hash_scramble(index) % (slack + 1)) : 0);
}

static MPI_Datatype whole_blocks(const Parcel *parcel, uint64_t *state, int blocks)
{
    MPI_Datatype type, block, spaced;
    if (parcel->ragged) {
        MPI_Aint *offsets = allocated((uint64_t)blocks, sizeof *offsets);
        for (int index = 0; index < blocks; index++)
            offsets[index] = block_offset(parcel, (uint64_t)index);
        MPI_Type_create_hindexed_block(blocks, (int)parcel->block, offsets, MPI_BYTE, &type);
        free(offsets);
    } else if (parcel->backwards || one_in(state, 2)) {
        MPI_Type_create_hvector(blocks, (int)parcel->block, block_offset(parcel, 1), MPI_BYTE,
                                &type);
    } else {
        MPI_Type_contiguous((int)parcel->block, MPI_BYTE, &block);
        MPI_Type_create_resized(block, 0, (MPI_Aint)parcel->stride, &spaced);
        MPI_Type_contiguous(blocks, spaced, &type);
        MPI_Type_free(&block);
        MPI_Type_free(&spaced);
    }
    return type;
}

static void describe(Parcel *parcel, uint64_t *state)
{
    uint64_t blocks = parcel->capacity / parcel->block;
    MPI_Datatype parts[] = {whole_blocks(parcel, state, (int)blocks), MPI_BYTE};
    MPI_Type_create_struct(2, (int[]){1, (int)(parcel->capacity % parcel->block)},
                           (MPI_Aint[]){0, block_offset(parcel, blocks)}, parts, &parcel->type);
    MPI_Type_free(&parts[0]);
    MPI_Type_commit(&parcel->type);
    parcel->count = 1;
}

/* A fresh mapping brings new pages at an old address, which a stale registration would miss. */
static void take_memory(Parcel *parcel, uint64_t *state)
{
    parcel->kind = one_in(state, parcel->capacity < 4096 ? 16 : 2) ? draw(state, MEMORY_KINDS) : 0;
    if (parcel->kind == FROM_MPI)
        MPI_Alloc_mem((MPI_Aint)parcel->span, MPI_INFO_NULL, &parcel->memory);
    else if (parcel->kind == FROM_MAPPING)
        parcel->memory =
            mmap(NULL, parcel->span, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    else
        parcel->memory = malloc(parcel->span);
    EXPECT(parcel->memory && parcel->memory != MAP_FAILED, "out of memory");
    memset(parcel->memory, UNTOUCHED, parcel->span);
}

Parcel parcel_make(uint64_t *state, uint64_t capacity)
{
    Parcel parcel = {.capacity = capacity, .count = (int)capacity, .type = MPI_BYTE};
    parcel.stride = parcel.block = larger(capacity, 1);
    bool derived = capacity > 1 && one_in(state, 4);
    if (derived) {
        parcel.block = larger(draw_length(state, capacity / 2), capacity / MOST_BLOCKS + 1);
        parcel.stride = parcel.block + draw(state, smaller(parcel.block, 64) + 1);
        parcel.backwards = one_in(state, 4);
        parcel.ragged = one_in(state, 4);
    }
    uint64_t margin = GUARD + draw(state, 2) * draw(state, GUARD);
    parcel.span = margin + block_count(&parcel) * parcel.stride + GUARD;
    take_memory(&parcel, state);
    parcel.start = parcel.memory + margin +
                   (parcel.backwards ? (block_count(&parcel) - 1) * parcel.stride : 0);
    if (derived)
        describe(&parcel, state);
    return parcel;
}

static void spread(const Parcel *parcel, unsigned char *start, uint64_t key, uint64_t length)
{
    const unsigned char *bytes = contents(key);
    for (uint64_t index = 0, done = 0; done < length; index++, done += parcel->block)
        memcpy(start + block_offset(parcel, index), bytes + done,
               smaller(parcel->block, length - done));
}

void parcel_fill(Parcel *parcel, uint64_t key)
{
    spread(parcel, parcel->start, key, parcel->capacity);
}

void parcel_check(Parcel *parcel, uint64_t key, uint64_t length, const char *what)
{
    unsigned char *image = malloc(parcel->span);
    EXPECT(image, "out of memory");
    memset(image, UNTOUCHED, parcel->span);
    spread(parcel, image + ((unsigned char *)parcel->start - parcel->memory), key, length);
    compare(parcel->memory, image, parcel->span, what);
    free(image);
    parcel_free(parcel);
}

/* Spoiling the memory shows up a send that claimed to be complete too early. */
void parcel_free(Parcel *parcel)
{
    memset(parcel->memory, SPOILT, parcel->span);
    __asm__ volatile("" : : "r"(parcel->memory) : "memory");
    if (parcel->type != MPI_BYTE)
        MPI_Type_free(&parcel->type);
    if (parcel->kind == FROM_MPI)
        MPI_Free_mem(parcel->memory);
    else if (parcel->kind == FROM_MAPPING)
        munmap(parcel->memory, parcel->span);
    else
        free(parcel->memory);
    parcel->memory = NULL;
}
