/* A datatype as a peer describes it. One that is accepted must keep within the bounds it states. */
#include "fuzz/support/fuzz.h"
#include "layout/layout.h"

enum { MOST_WORDS = 512, MOST_BYTES = 1 << 16 };

static void check_copies(const Layout *layout, uint64_t offset, uint64_t length)
{
    int64_t low, high;
    uint64_t count = (offset + length - 1) / layout->size + 1;
    if (!layout_span(layout, count, &low, &high) || (uint64_t)high - (uint64_t)low > MOST_BYTES)
        return;
    unsigned char *memory = malloc((size_t)(high - low)), *packed = malloc(length);
    REQUIRE(memory && packed);
    for (int64_t index = 0; index < high - low; index++)
        memory[index] = (unsigned char)(index * 7 + index / 256);
    void *base = (void *)((uintptr_t)memory - (uintptr_t)low);
    layout_pack(layout, base, offset, packed, length);
    LayoutCursor cursor = layout_cursor(layout, offset, length);
    uint64_t done = 0;
    for (LayoutPiece piece; layout_next(&cursor, &piece); done += piece.length) {
        REQUIRE(piece.displacement >= low && piece.length <= (uint64_t)(high - piece.displacement));
        REQUIRE(!memcmp(packed + done, memory + (piece.displacement - low), piece.length));
    }
    REQUIRE(done == length);
    layout_unpack(layout, base, offset, packed, length);
    free(memory);
    free(packed);
}

/* Mostly well formed, so that the numbers in it matter. */
static size_t take_description(Input *input, uint64_t *words)
{
    size_t count = 0;
    for (unsigned layouts = 1 + take_below(input, 6), made = 0; made < layouts; made++) {
        unsigned parts = take_below(input, 4) ? take_below(input, 4) : take_below(input, 24);
        bool has_children = made && take_below(input, 4);
        words[count++] = take_number(input);
        words[count++] = parts;
        words[count++] = has_children;
        for (unsigned part = 0; part < parts; part++) {
            words[count++] = take_number(input);
            words[count++] = take_number(input);
            if (has_children)
                words[count++] = take_below(input, made + 1);
        }
    }
    if (take_below(input, 4) == 1)
        words[take_below(input, (unsigned)count)] = take_number(input);
    return count * sizeof *words - (take_below(input, 16) == 1 ? take_below(input, 24) : 0);
}

static void run(Input *input)
{
    uint64_t words[MOST_WORDS], length = take_description(input, words);
    void *description = exact_copy(words, length);
    Layout *layout = layout_decode(description, length);
    free(description);
    if (!layout)
        return;
    description = layout_encode(layout, &length);
    Layout *again = layout_decode(description, length);
    REQUIRE(again && again->size == layout->size && again->extent == layout->extent);
    REQUIRE(again->true_lb == layout->true_lb && again->true_ub == layout->true_ub);
    uint64_t offset = take_number(input) % INT64_MAX;
    if (layout->size)
        check_copies(layout, offset, 1 + take_number(input) % MOST_BYTES);
    layout_release(again);
    layout_release(layout);
    free(description);
}

const Fuzzer fuzzer = {run, .quick_runs = 5000};
