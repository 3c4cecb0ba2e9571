/* Random datatypes from every constructor, against the standard's type map written out in full. */
/* ranks: 1 2 */
#include <mpi.h>
#include <string.h>

#include "check.h"

enum { MOST_ENTRIES = 2000, MOST_BLOCKS = 12, REACH = 1 << 16, POOL = 8, BASICS = 4, ROUNDS = 250 };
enum { COUNT = 3, MOST_BYTES = COUNT * 8 * MOST_ENTRIES };

typedef struct {
    MPI_Datatype type;
    int count;
    bool too_large, marked; /* the latter if the map has explicit bounds */
    long lb, ub, alignment;
    struct {
        long displacement, size;
    } entries[MOST_ENTRIES];
} Map;

static uint64_t seed;
static Map pool[POOL];
static int pooled;

static int between(int low, int high)
{
    return low + (int)random_below(&seed, high - low + 1);
}

static long extent_of(const Map *map)
{
    return map->ub - map->lb;
}

static void place(Map *map, long displacement, const Map *old)
{
    if (old->marked > map->marked || (!map->marked && !map->count && old->count)) {
        map->lb = displacement + old->lb;
        map->ub = displacement + old->ub;
    } else if (old->marked || (!map->marked && old->count)) {
        map->lb = displacement + old->lb < map->lb ? displacement + old->lb : map->lb;
        map->ub = displacement + old->ub > map->ub ? displacement + old->ub : map->ub;
    }
    map->marked |= old->marked;
    map->too_large |= map->count + old->count > MOST_ENTRIES;
    for (int i = 0; i < old->count && !map->too_large; i++) {
        map->entries[map->count] = old->entries[i];
        map->entries[map->count++].displacement += displacement;
        if (old->entries[i].size > map->alignment)
            map->alignment = old->entries[i].size;
    }
}

static void place_block(Map *map, long displacement, int length, const Map *old)
{
    for (int i = 0; i < length; i++)
        place(map, displacement + i * extent_of(old), old);
}

static void mark(Map *map, long lb, long extent)
{
    map->marked = true;
    map->lb = lb;
    map->ub = lb + extent;
}

static void make_vector(Map *map, const Map *old)
{
    int count = between(0, 1) ? between(0, 4) : between(5, 100), length = between(0, 3);
    int stride = between(-2, 6), kind = between(0, 2);
    long step = kind == 0   ? length * extent_of(old)
                : kind == 1 ? stride * extent_of(old)
                            : 7 * stride;
    for (int i = 0; i < count; i++)
        place_block(map, i * step, length, old);
    if (kind == 0)
        MPI_Type_contiguous(count * length, old->type, &map->type);
    else if (kind == 1)
        MPI_Type_vector(count, length, stride, old->type, &map->type);
    else
        MPI_Type_create_hvector_c(count, length, step, old->type, &map->type);
}

static void make_blocks(Map *map, const Map *old)
{
    enum { INDEXED, INDEXED_BLOCK, HINDEXED, HINDEXED_BLOCK, STRUCT } kind = between(0, STRUCT);
    int count = between(0, MOST_BLOCKS), length = between(0, 3);
    int lengths[MOST_BLOCKS], indices[MOST_BLOCKS];
    MPI_Aint offsets[MOST_BLOCKS];
    MPI_Datatype types[MOST_BLOCKS];
    for (int i = 0; i < count; i++) {
        if (kind == STRUCT)
            old = &pool[between(0, pooled - 1)];
        types[i] = old->type;
        lengths[i] = kind == INDEXED_BLOCK || kind == HINDEXED_BLOCK ? length : between(0, 3);
        indices[i] = between(-5, 30);
        offsets[i] = kind < HINDEXED ? indices[i] * extent_of(old) : between(-40, 200);
        place_block(map, offsets[i], lengths[i], old);
    }
    if (kind == INDEXED)
        MPI_Type_indexed(count, lengths, indices, old->type, &map->type);
    else if (kind == INDEXED_BLOCK)
        MPI_Type_create_indexed_block(count, length, indices, old->type, &map->type);
    else if (kind == HINDEXED)
        MPI_Type_create_hindexed(count, lengths, offsets, old->type, &map->type);
    else if (kind == HINDEXED_BLOCK)
        MPI_Type_create_hindexed_block(count, length, offsets, old->type, &map->type);
    else
        MPI_Type_create_struct(count, lengths, offsets, types, &map->type);
    while (kind == STRUCT && !map->marked && extent_of(map) % map->alignment)
        map->ub++;
}

/* `chosen` says for each dimension which of its indices belong to the type. */
static void place_array(Map *map, const Map *old, int dimensions, const int *sizes, int order,
                        bool chosen[][8])
{
    int total = 1;
    for (int i = 0; i < dimensions; i++)
        total *= sizes[i];
    for (int element = 0; element < total; element++) {
        bool is_chosen = true;
        for (int i = 0, rest = element; i < dimensions; i++) {
            int dimension = order == MPI_ORDER_C ? dimensions - 1 - i : i;
            is_chosen &= chosen[dimension][rest % sizes[dimension]];
            rest /= sizes[dimension];
        }
        if (is_chosen)
            place(map, element * extent_of(old), old);
    }
    mark(map, 0, total * extent_of(old));
}

static void make_subarray(Map *map, const Map *old, int dimensions, const int *sizes, int order)
{
    int subsizes[3], starts[3];
    bool chosen[3][8];
    for (int i = 0; i < dimensions; i++) {
        subsizes[i] = between(1, sizes[i]);
        starts[i] = between(0, sizes[i] - subsizes[i]);
        for (int index = 0; index < sizes[i]; index++)
            chosen[i][index] = index >= starts[i] && index < starts[i] + subsizes[i];
    }
    place_array(map, old, dimensions, sizes, order, chosen);
    MPI_Type_create_subarray(dimensions, sizes, subsizes, starts, order, old->type, &map->type);
}

static void make_darray(Map *map, const Map *old, int dimensions, const int *sizes, int order)
{
    const int kinds[] = {MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC};
    int distributions[3], arguments[3], grid[3], size = 1, rank = 0;
    bool chosen[3][8];
    for (int i = 0; i < dimensions; i++) {
        int kind = between(0, 2), extra = between(0, 2);
        grid[i] = kind ? between(1, 3) : 1;
        int block = extra + (kind == 2 ? 1 : (sizes[i] + grid[i] - 1) / grid[i]);
        int coordinate = between(0, grid[i] - 1);
        distributions[i] = kinds[kind];
        arguments[i] = extra ? block : MPI_DISTRIBUTE_DFLT_DARG;
        for (int index = 0; index < sizes[i]; index++)
            chosen[i][index] = index / block % grid[i] == coordinate;
        size *= grid[i];
        rank = rank * grid[i] + coordinate;
    }
    place_array(map, old, dimensions, sizes, order, chosen);
    MPI_Type_create_darray(size, rank, dimensions, sizes, distributions, arguments, grid, order,
                           old->type, &map->type);
}

static void make_random(Map *map)
{
    const Map *old = &pool[between(0, 1) ? pooled - 1 : between(0, pooled - 1)];
    int sizes[3], kind = between(0, 8);
    for (int i = 0; i < 3; i++)
        sizes[i] = between(1, 8);
    int dimensions = between(1, 3), order = between(0, 1) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    *map = (Map){.alignment = 1};
    if (kind < 2) {
        make_vector(map, old);
    } else if (kind < 5) {
        make_blocks(map, old);
    } else if (kind < 7) {
        (kind == 5 ? make_subarray : make_darray)(map, old, dimensions, sizes, order);
    } else if (kind == 7) {
        place(map, 0, old);
        mark(map, sizes[0] - 4, between(-20, 60));
        MPI_Type_create_resized(old->type, map->lb, extent_of(map), &map->type);
    } else {
        place(map, 0, old);
        MPI_Type_dup(old->type, &map->type);
    }
    MPI_Type_commit(&map->type);
}

/* Returns whether COUNT elements lie within reach. */
static bool check_bounds(const Map *map)
{
    long size = 0, low = 0, high = 0;
    for (int i = 0; i < map->count; i++) {
        long start = map->entries[i].displacement, end = start + map->entries[i].size;
        low = !i || start < low ? start : low;
        high = !i || end > high ? end : high;
        size += map->entries[i].size;
    }
    MPI_Count first, length;
    MPI_Type_size_c(map->type, &length);
    CHECK_EQUAL(length, size);
    MPI_Type_get_extent_c(map->type, &first, &length);
    CHECK_EQUAL(first, map->lb);
    CHECK_EQUAL(length, extent_of(map));
    MPI_Type_get_true_extent_c(map->type, &first, &length);
    CHECK_EQUAL(first, low);
    CHECK_EQUAL(length, high - low);
    return labs(low) + labs(high) + COUNT * labs(extent_of(map)) < REACH;
}

static char source[2 * REACH], expected[2 * REACH], received[2 * REACH];
static char stream[MOST_BYTES], big_endian[MOST_BYTES], packed[MOST_BYTES];

/* Fills the expected streams and memory for the first `entries`, and returns their length. */
static int walk(const Map *map, int entries)
{
    int length = 0;
    memset(expected, 0, sizeof expected);
    memset(received, 0, sizeof received);
    for (int i = 0; i < entries; i++) {
        long size = map->entries[i % map->count].size;
        long at =
            REACH + i / map->count * extent_of(map) + map->entries[i % map->count].displacement;
        for (long byte = 0; byte < size; byte++, length++) {
            stream[length] = expected[at + byte] = source[at + byte];
            big_endian[length] = source[at + size - 1 - byte];
        }
    }
    return length;
}

static void check_packing(const Map *map)
{
    int length = walk(map, COUNT * map->count), position = 0;
    MPI_Pack(source + REACH, COUNT, map->type, packed, length, &position, MPI_COMM_SELF);
    CHECK(position == length && !memcmp(packed, stream, length));
    MPI_Aint external = 0;
    MPI_Pack_external("external32", source + REACH, COUNT, map->type, packed, length, &external);
    CHECK(external == length && !memcmp(packed, big_endian, length));
    if (between(0, 1))
        MPI_Unpack(stream, length, &(int){}, received + REACH, COUNT, map->type, MPI_COMM_SELF);
    else
        MPI_Unpack_external("external32", big_endian, length, &(MPI_Aint){}, received + REACH,
                            COUNT, map->type);
    CHECK(!memcmp(received, expected, sizeof expected));
}

static void check_messages(const Map *map, int peer)
{
    MPI_Status status;
    int entries = between(0, COUNT * map->count), length = walk(map, entries), count;
    MPI_Sendrecv(source + REACH, COUNT, map->type, peer, 0, packed, MOST_BYTES, MPI_PACKED, peer, 0,
                 MPI_COMM_WORLD, &status);
    CHECK(!memcmp(packed, stream, length));
    MPI_Sendrecv(stream, length, MPI_PACKED, peer, 0, received + REACH, COUNT, map->type, peer, 0,
                 MPI_COMM_WORLD, &status);
    CHECK(!memcmp(received, expected, sizeof expected));
    MPI_Get_elements(&status, map->type, &count);
    CHECK_EQUAL(count, entries);
    MPI_Get_count(&status, map->type, &count);
    CHECK_EQUAL(count, !entries ? 0 : entries % map->count ? MPI_UNDEFINED : entries / map->count);
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int i = 0; i < 2 * REACH; i++)
        source[i] = (char)between(1, 255);
    const MPI_Datatype basics[BASICS] = {MPI_CHAR, MPI_SHORT, MPI_INT, MPI_DOUBLE};
    for (int i = 0; i < BASICS; i++)
        pool[i] = (Map){basics[i], .count = 1, .ub = 1 << i, .entries = {{0, 1 << i}}};
    for (int round = 0; round < ROUNDS; round++) {
        for (pooled = BASICS; pooled < POOL;) {
            Map *map = &pool[pooled];
            make_random(map);
            if (map->too_large || !check_bounds(map)) {
                MPI_Type_free(&map->type);
                continue;
            }
            check_packing(map);
            check_messages(map, size - 1 - rank);
            pooled++;
        }
        for (int i = BASICS; i < POOL; i++)
            MPI_Type_free(&pool[i].type);
    }
    MPI_Finalize();
    return 0;
}
