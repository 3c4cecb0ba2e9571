/* Random collectives, and what each must leave in every member's memory.
 *
 * All members draw the same Case. Each lays its buffers out in its own way, with gaps that must
 * stay untouched. Reductions use an operation that is not even associative, so only the promised
 * order gives the expected result; scans use one that is merely not commutative.
 */
#pragma once

#include "base/hash.h"
#include "check.h"
#include "coll/coll.h"
#include "layout/layout.h"

enum { MODEL_MOST_MEMBERS = 80, WORD = sizeof(uint64_t) };

static const uint64_t UNTOUCHED = 0x5a5a5a5a5a5a5a5a;

/* Made-up hosts, and their members listed host by host in the order of their lowest ranks. */
typedef struct {
    uint64_t names[MODEL_MOST_MEMBERS];
    int count, sizes[MODEL_MOST_MEMBERS], ranks[MODEL_MOST_MEMBERS];
    bool interleaved;
} Placement;

typedef struct {
    const Placement *placement; /* or NULL */
    CollKind kind;
    int size, root;
    bool varying, in_place;
    uint64_t words; /* of a block; the most if they vary */
    uint64_t seed;
    Reducer reducer;
} Case;

/* Words that are `spacing` words apart. */
typedef struct {
    uint64_t *memory, words, spacing;
    Layout *layout;
    Buffer table[MODEL_MOST_MEMBERS];
} Region;

typedef struct {
    Collective collective;
    Region send, receive;
    uint64_t shares[MODEL_MOST_MEMBERS];
} Member;

static inline uint64_t mix(uint64_t left, uint64_t right)
{
    return (left ^ left >> 29) * 0x9e3779b97f4a7c15 + right;
}

/* A word stands for the map x -> high * x + low. */
static inline uint64_t compose(uint64_t left, uint64_t right)
{
    uint64_t scale = right >> 32 | 1;
    return ((left >> 32 | 1) * scale) << 32 | (uint32_t)(scale * left + right);
}

static inline bool is_scan(const Case *test)
{
    return test->kind == COLL_SCAN || test->kind == COLL_EXSCAN;
}

static inline void model_reduce(const Reducer *reducer, void *out, const void *a, const void *b,
                                uint64_t bytes)
{
    CHECK(bytes % reducer->unit == 0);
    for (uint64_t index = 0; index < bytes / WORD; index++) {
        uint64_t left = ((const uint64_t *)a)[index], right = ((const uint64_t *)b)[index];
        ((uint64_t *)out)[index] = reducer->operation ? compose(left, right) : mix(left, right);
    }
}

/* Works out the rest of a zeroed placement from its names. */
static inline void placement_list(Placement *placement, int size)
{
    bool listed[MODEL_MOST_MEMBERS] = {};
    for (int first = 0, position = 0; first < size; first++) {
        if (listed[first])
            continue;
        for (int rank = first; rank < size; rank++)
            if (placement->names[rank] == placement->names[first]) {
                placement->interleaved |= rank != position;
                placement->ranks[position++] = rank;
                placement->sizes[placement->count] += listed[rank] = true;
            }
        placement->count++;
    }
}

/* Hosts take turns with runs of ranks, even or not, and may get further turns. */
static inline void placement_draw(Placement *placement, uint64_t *state, int size)
{
    uint64_t run = 1 + random_below(state, smaller(size / 2 + 1, 20));
    uint64_t hosts = random_below(state, 2) ? MODEL_MOST_MEMBERS : 2 + random_below(state, 3);
    bool even = random_below(state, 2);
    *placement = (Placement){};
    for (uint64_t rank = 0, turn = 0; rank < (uint64_t)size; turn++)
        for (uint64_t left = even ? run : 1 + random_below(state, 2 * run);
             left && rank < (uint64_t)size; left--)
            placement->names[rank++] = hash_scramble(turn % hosts);
    placement_list(placement, size);
}

static inline void case_draw(Case *test, uint64_t *state, CollKind kind, int size,
                             uint64_t most_words, bool may_vary)
{
    *test = (Case){.kind = kind, .size = size, .seed = random_below(state, UINT32_MAX)};
    bool rooted =
        kind == COLL_BCAST || kind == COLL_GATHER || kind == COLL_SCATTER || kind == COLL_REDUCE;
    bool has_blocks = (kind >= COLL_GATHER && kind <= COLL_ALLTOALL) || kind == COLL_REDUCE_SCATTER;
    test->root = rooted ? (int)random_below(state, size) : 0;
    test->varying = may_vary && has_blocks && !random_below(state, 3);
    test->in_place = kind > COLL_BCAST && !random_below(state, 3);
    test->words = kind == COLL_BARRIER ? 0 : random_below(state, most_words + 1);
    uint64_t unit = random_below(state, 4) ? WORD : 3 * WORD;
    test->reducer =
        (Reducer){.unit = unit, .call = model_reduce, .operation = is_scan(test) ? test : NULL};
    test->reducer.commutative = random_below(state, 2);
}

/* The words that `from` has for `to`; both ways alike, as an alltoall in place needs. */
static inline uint64_t case_words(const Case *test, int from, int to)
{
    uint64_t key = test->kind == COLL_ALLTOALL ? (uint64_t)(from + 1) * (to + 1) + from + to
                   : test->kind == COLL_SCATTER || test->kind == COLL_REDUCE_SCATTER
                       ? (uint64_t)to
                       : (uint64_t)from;
    uint64_t draw = hash_combine(test->seed, key);
    uint64_t words = !test->varying ? test->words : draw % 4 ? draw / 4 % (test->words + 1) : 0;
    return words - words % (test->kind >= COLL_REDUCE ? test->reducer.unit / WORD : 1);
}

static inline bool sends_blocks(const Case *test)
{
    return test->kind == COLL_SCATTER || test->kind == COLL_ALLTOALL ||
           test->kind == COLL_REDUCE_SCATTER;
}

static inline bool receives_blocks(const Case *test)
{
    return test->kind == COLL_GATHER || test->kind == COLL_ALLGATHER || test->kind == COLL_ALLTOALL;
}

static inline uint64_t case_word(const Case *test, int from, int to, uint64_t index)
{
    uint64_t block = (uint64_t)from * MODEL_MOST_MEMBERS + (sends_blocks(test) ? to : 0);
    return (test->seed + (block << 32) + index) * 0xd1342543de82ef95;
}

/* Pairs off the first ranks until a power of two is left, then pairs all off, again and again. */
static inline uint64_t fold_values(uint64_t *values, int size)
{
    int count = 1;
    while (2 * count <= size)
        count *= 2;
    for (int leaf = 0, rank = 0; leaf < count; leaf++) {
        values[leaf] = values[rank++];
        if (leaf < size - count)
            values[leaf] = mix(values[leaf], values[rank++]);
    }
    for (; count > 1; count /= 2)
        for (int leaf = 0; leaf < count / 2; leaf++)
            values[leaf] = mix(values[2 * leaf], values[2 * leaf + 1]);
    return values[0];
}

/* Each host folds first, unless that would reorder operands that must not be. */
static inline uint64_t expected_reduction(const Case *test, int to, uint64_t index)
{
    static uint64_t values[MODEL_MOST_MEMBERS];
    const Placement *placement = test->placement;
    bool by_host = placement && (test->reducer.commutative || !placement->interleaved);
    for (int position = 0; position < test->size; position++)
        values[position] =
            case_word(test, by_host ? placement->ranks[position] : position, to, index);
    for (int host = 0, first = 0; by_host && host < placement->count;
         first += placement->sizes[host++])
        values[host] = fold_values(values + first, placement->sizes[host]);
    return fold_values(values, by_host ? placement->count : test->size);
}

static inline uint64_t expected_word(const Case *test, int from, int to, uint64_t index)
{
    if (test->kind < COLL_REDUCE)
        return case_word(test, from, to, index);
    if (!is_scan(test))
        return expected_reduction(test, to, index);
    uint64_t value = case_word(test, 0, to, index);
    for (int rank = 1; rank < to + (test->kind == COLL_SCAN); rank++)
        value = compose(value, case_word(test, rank, to, index));
    return value;
}

static inline Buffer region_part(const Region *region, uint64_t first, uint64_t words)
{
    return (Buffer){region->memory + first * region->spacing, region->layout, words * WORD};
}

/* Makes `count` blocks in a row, for what `rank` sends or receives. */
static inline Blocks region_make(Region *region, const Case *test, int rank, bool sending,
                                 int count)
{
    uint64_t lengths[MODEL_MOST_MEMBERS] = {};
    *region = (Region){.spacing = hash_combine(test->seed, 2 * rank + sending) % 4 ? 1 : 2};
    for (int block = 0; block < count; block++) {
        lengths[block] = sending ? case_words(test, rank, block) : case_words(test, block, rank);
        region->words += lengths[block];
    }
    region->memory = malloc((region->words * region->spacing + 1) * WORD);
    for (uint64_t index = 0; index <= region->words * region->spacing; index++)
        region->memory[index] = UNTOUCHED;
    if (region->spacing > 1) {
        LayoutBuilder builder = {};
        layout_add(&builder, 0, WORD, NULL);
        region->layout = layout_finish(&builder, (int64_t)region->spacing * WORD);
    }
    for (uint64_t block = 0, first = 0; block < (uint64_t)count; first += lengths[block++])
        region->table[block] = region_part(region, first, lengths[block]);
    if (test->varying && count == test->size &&
        (sending ? sends_blocks(test) : receives_blocks(test)))
        return (Blocks){.each = region->table};
    return (Blocks){region->table[0], (int64_t)(lengths[0] * region->spacing * WORD), NULL};
}

static inline uint64_t *word_of(Buffer buffer, uint64_t index)
{
    return (uint64_t *)buffer.base + index * (buffer.layout ? 2 : 1);
}

static inline void fill_block(const Case *test, Buffer block, int from, int to)
{
    for (uint64_t index = 0; index < block.length / WORD; index++)
        *word_of(block, index) = case_word(test, from, to, index);
}

static inline bool is_sender(const Case *test, int rank)
{
    return (test->kind != COLL_BCAST && test->kind != COLL_SCATTER) || rank == test->root;
}

static inline bool is_receiver(const Case *test, int rank)
{
    return (test->kind != COLL_GATHER && test->kind != COLL_REDUCE) || rank == test->root;
}

static inline void put_in_place(Collective *collective, const Case *test, int rank)
{
    Buffer *receive = &collective->receive.first;
    if (test->kind == COLL_ALLTOALL) {
        collective->send = collective->receive;
        collective->in_place = true;
    } else if (test->kind == COLL_SCATTER) {
        *receive = blocks_at(&collective->send, rank);
    } else if (test->kind == COLL_REDUCE_SCATTER) {
        *receive =
            (Buffer){collective->send.first.base, collective->send.first.layout, receive->length};
    } else {
        collective->send.first = blocks_at(&collective->receive, receives_blocks(test) ? rank : 0);
    }
}

static inline void member_make(Member *member, const Case *test, int rank)
{
    Collective *collective = &member->collective;
    *collective = (Collective){.kind = test->kind, .root = test->root, .varying = test->varying};
    int sent = !is_sender(test, rank) ? 0 : sends_blocks(test) ? test->size : 1;
    int received = !is_receiver(test, rank) ? 0 : receives_blocks(test) ? test->size : 1;
    collective->send = region_make(&member->send, test, rank, true, sent);
    collective->receive = region_make(&member->receive, test, rank, false, received);
    if (test->kind >= COLL_REDUCE)
        collective->reducer = &test->reducer;
    if (test->kind == COLL_REDUCE_SCATTER) {
        collective->send = (Blocks){.first = region_part(&member->send, 0, member->send.words)};
        for (int block = 0; block < sent; block++)
            member->shares[block] = member->send.table[block].length;
        collective->shares = test->varying ? member->shares : NULL;
    }
    if (sent && received && (test->in_place || test->kind == COLL_BCAST))
        put_in_place(collective, test, rank);
    for (int to = 0; to < sent; to++)
        fill_block(test,
                   test->kind == COLL_REDUCE_SCATTER ? member->send.table[to]
                                                     : blocks_at(&collective->send, to),
                   rank, to);
}

static inline void region_check_and_free(Region *region)
{
    CHECK_EQUAL(region->memory[region->words * region->spacing], UNTOUCHED);
    for (uint64_t index = 0; region->spacing > 1 && index < region->words; index++)
        CHECK_EQUAL(region->memory[2 * index + 1], UNTOUCHED);
    if (region->layout)
        layout_release(region->layout);
    free(region->memory);
}

static inline void member_check_and_free(Member *member, const Case *test, int rank)
{
    int received = !is_receiver(test, rank) ? 0 : receives_blocks(test) ? test->size : 1;
    for (int block = 0; block < received; block++) {
        Buffer got = blocks_at(&member->collective.receive, block);
        int from = receives_blocks(test) ? block : test->root;
        for (uint64_t index = 0; index < got.length / WORD; index++) {
            uint64_t expected = expected_word(test, from, rank, index);
            if (test->kind == COLL_EXSCAN && !rank && !test->in_place)
                expected = UNTOUCHED;
            CHECK_EQUAL(*word_of(got, index), expected);
        }
    }
    for (int to = 0; !test->in_place && test->kind != COLL_BCAST && is_sender(test, rank) &&
                     to < (sends_blocks(test) ? test->size : 1);
         to++)
        for (uint64_t index = 0; index < member->send.table[to].length / WORD; index++)
            CHECK_EQUAL(*word_of(member->send.table[to], index), case_word(test, rank, to, index));
    region_check_and_free(&member->send);
    region_check_and_free(&member->receive);
}
