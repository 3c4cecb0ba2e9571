/* Random layouts against a model that lists the displacement of every byte. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "check.h"
#include "layout/layout.h"

enum { MOST_BYTES = 3000, REACH = 1 << 15, POOL = 6, ROUNDS = 1500 };

typedef struct {
    Layout *layout; /* NULL for a single byte */
    int64_t extent, size;
    int64_t places[MOST_BYTES];
} Model;

static const Model one_byte = {.extent = 1, .size = 1};
static uint64_t seed;

static int64_t between(int64_t low, int64_t high)
{
    return low + (int64_t)random_below(&seed, high - low + 1);
}

static int64_t place_of(const Model *model, int64_t offset)
{
    return offset / model->size * model->extent + model->places[offset % model->size];
}

static bool model_add(Model *model, int64_t displacement, int64_t count, const Model *child)
{
    if (model->size + count * child->size > MOST_BYTES)
        return false;
    for (int64_t i = 0; i < count * child->size; i++)
        model->places[model->size++] = displacement + place_of(child, i);
    return true;
}

/* Mostly forwards with small gaps, as real types are, but sometimes anything. */
static int64_t random_step(int64_t width)
{
    return between(0, 5) ? width + between(0, 1) * between(0, 24) : between(-100, 100);
}

static void make_random(Model *model, const Model *pool, int64_t pooled)
{
    LayoutBuilder builder = {};
    int64_t parts = between(0, 3) ? between(0, 4) : between(5, 90), at = between(-8, 8);
    int64_t count = 0, step = 0, regularity = between(0, 2);
    const Model *child = NULL;
    model->size = 0;
    for (int64_t part = 0; part < parts; part++, at += step) {
        if (!child || !regularity) {
            child = pooled && between(0, 1) ? &pool[between(0, pooled - 1)] : &one_byte;
            count = between(0, 2) ? between(1, child->layout ? 2 : 9) : between(0, 80);
        }
        if (!part || regularity < 2)
            step = random_step(count * child->extent);
        if (model_add(model, at, count, child))
            layout_add(&builder, at, count, child->layout);
    }
    model->extent = random_step(at);
    model->layout = layout_finish(&builder, model->extent);
}

static void check_summary(const Model *model)
{
    int64_t low = model->size ? INT64_MAX : 0, high = model->size ? INT64_MIN : 0;
    uint64_t runs = 0;
    bool ascending = true;
    for (int64_t i = 0; i < model->size; i++) {
        int64_t place = model->places[i];
        low = place < low ? place : low;
        high = place >= high ? place + 1 : high;
        runs += !i || place != model->places[i - 1] + 1;
        ascending &= !i || place > model->places[i - 1];
    }
    const Layout *layout = model->layout;
    assert_int_equal(layout->size, model->size);
    assert_int_equal(layout->extent, model->extent);
    assert_int_equal(layout->true_lb, low);
    assert_int_equal(layout->true_ub, high);
    assert_int_equal(layout->ascending, ascending);
    assert_true(runs > 1 ? layout->runs >= runs : layout->runs == runs);
}

static void check_cursor(const Model *model, const Layout *layout, int64_t offset, int64_t length)
{
    LayoutCursor cursor = layout_cursor(layout, offset, length);
    int64_t at = offset;
    for (LayoutPiece piece; layout_next(&cursor, &piece);) {
        CHECK(at == offset || piece.displacement != place_of(model, at - 1) + 1);
        for (uint64_t i = 0; i < piece.length; i++)
            CHECK_EQUAL(piece.displacement + i, place_of(model, at++));
    }
    assert_int_equal(at, offset + length);
    assert_int_equal(layout_displacement(layout, offset), place_of(model, offset));
    if (layout->ascending && layout->extent >= layout->true_ub - layout->true_lb) {
        assert_int_equal(layout_bytes_before(layout, place_of(model, offset)), offset);
        assert_int_equal(layout_bytes_before(layout, place_of(model, offset) + 1), offset + 1);
    }
}

static void check_copies(const Model *model, int64_t offset, int64_t length)
{
    static uint8_t memory[2 * REACH], expected[2 * REACH], packed[2 * MOST_BYTES + 1];
    memset(memory, 0, sizeof memory);
    memset(expected, 0, sizeof expected);
    for (int64_t i = offset; i < offset + length; i++) {
        int64_t place = place_of(model, i);
        if (llabs(place) >= REACH)
            return;
        expected[REACH + place] = (uint8_t)(1 + (REACH + place) % 251);
    }
    packed[length] = 0;
    layout_pack(model->layout, expected + REACH, offset, packed, length);
    for (int64_t i = 0; i < length; i++)
        CHECK_EQUAL(packed[i], expected[REACH + place_of(model, offset + i)]);
    assert_int_equal(packed[length], 0);
    layout_unpack(model->layout, memory + REACH, offset, packed, length);
    assert_false(memcmp(memory, expected, sizeof memory));
}

/* A damaged description is refused, or else gives a layout whose bounds are true of it. */
static void check_damage(uint64_t *words, uint64_t length)
{
    words[between(0, (int64_t)length / 8 - 1)] ^= UINT64_C(1) << between(0, 63);
    Layout *layout = layout_decode(words, between(0, 3) ? length : (uint64_t)between(0, length));
    if (!layout)
        return;
    LayoutCursor cursor = layout_cursor(layout, 0, layout->size < 999 ? layout->size : 999);
    for (LayoutPiece piece; layout_next(&cursor, &piece);)
        assert_true(piece.displacement >= layout->true_lb &&
                    piece.displacement + (int64_t)piece.length <= layout->true_ub);
    layout_release(layout);
}

static void check_slice(const Model *model, int64_t offset, int64_t length)
{
    Layout *slice = layout_slice(model->layout, offset, length);
    assert_int_equal(slice->size, length);
    LayoutCursor cursor = layout_cursor(slice, 0, length);
    for (LayoutPiece piece; layout_next(&cursor, &piece);)
        for (uint64_t i = 0; i < piece.length; i++)
            CHECK_EQUAL(piece.displacement + i, place_of(model, offset++));
    layout_release(slice);
}

static void check_model(const Model *model)
{
    check_summary(model);
    uint64_t encoded;
    void *description = layout_encode(model->layout, &encoded);
    Layout *decoded = layout_decode(description, encoded);
    assert_non_null(decoded);
    assert_int_equal(decoded->size, model->size);
    for (int i = 0; i < 2 && model->size; i++) {
        int64_t offset = i * between(0, 3 * model->size);
        int64_t length = between(0, between(0, 1) ? 2 * model->size : MOST_BYTES);
        check_cursor(model, i ? model->layout : decoded, offset, length);
        check_copies(model, offset, length);
        check_slice(model, offset, length);
    }
    check_damage(description, encoded);
    layout_release(decoded);
    free(description);
}

static void random_layouts_match_the_model(void **state)
{
    (void)state;
    static Model pool[POOL];
    for (int round = 0; round < ROUNDS / POOL; round++) {
        seed = round;
        for (int made = 0; made < POOL; made++) {
            make_random(&pool[made], pool, made);
            check_model(&pool[made]);
        }
        for (int i = 0; i < POOL; i++)
            layout_release(pool[i].layout);
    }
}

static void bytes_outside_the_layout_are_never_touched(void **state)
{
    (void)state;
    int64_t page = sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 5 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *memory_end = pages + 2 * page, *packed_end = pages + 4 * page;
    assert_false(mprotect(memory_end - page, page, PROT_READ | PROT_WRITE));
    assert_false(mprotect(packed_end - page, page, PROT_READ | PROT_WRITE));
    for (int64_t width = 1; width <= 70; width++) {
        Layout *run = layout_of_bytes(width);
        for (int64_t count = 1; count <= 40; count++) {
            Layout *layout = layout_strided(count, 1, width + 3, run, 0);
            char *base = memory_end - layout->true_ub, *packed = packed_end - layout->size;
            memset(packed, (int)count, layout->size);
            layout_unpack(layout, base, 0, packed, layout->size);
            layout_pack(layout, base, 0, packed, layout->size);
            assert_int_equal(memory_end[-1], count);
            layout_release(layout);
        }
        layout_release(run);
    }
    munmap(pages, 5 * page);
}

static void copies_go_between_two_layouts(void **state)
{
    (void)state;
    enum { COUNT = 9000 };
    static int from[2 * COUNT], to[3 * COUNT];
    for (int i = 0; i < 2 * COUNT; i++)
        from[i] = i;
    Layout *one = layout_of_bytes(sizeof(int));
    Layout *second = layout_strided(COUNT, 1, 2 * sizeof(int), one, 0);
    Layout *third = layout_strided(1, 1, 0, one, 3 * sizeof(int));
    uint64_t length = COUNT * sizeof(int);
    buffer_copy((Buffer){to, third, length}, (Buffer){from, second, length}, length);
    for (int i = 0; i < 3 * COUNT; i++)
        assert_int_equal(to[i], i % 3 ? 0 : i / 3 * 2);
    layout_release(one);
    layout_release(second);
    layout_release(third);
}

static void overflow_is_refused(void **state)
{
    (void)state;
    Layout *word = layout_of_bytes(8);
    assert_null(layout_strided(INT64_MAX / 4, 1, 0, word, 0));
    assert_null(layout_strided(3, 1, INT64_MAX / 2, word, 0));
    assert_null(layout_strided(1000, 1, INT64_MIN / 500, word, 0));
    assert_null(layout_of_bytes(UINT64_MAX));
    Layout *huge = layout_strided(INT64_C(1) << 50, 1, 16, word, 0);
    assert_int_equal(layout_displacement(huge, (INT64_C(1) << 52) + 3), (INT64_C(1) << 53) + 3);
    layout_release(huge);
    layout_release(word);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_layouts_match_the_model),
        cmocka_unit_test(bytes_outside_the_layout_are_never_touched),
        cmocka_unit_test(copies_go_between_two_layouts),
        cmocka_unit_test(overflow_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
