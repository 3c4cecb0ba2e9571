/* Every kernel against the host's. With a folder as its argument, it writes their PTX there. */
/* ranks: 1 */
#include <math.h>

#include "base/lock.h"
#include "coll/kernel_device.h"
#include "coll/small_float.h"
#include "layout/chart.h"
#include "support/gpu.h"

enum { LENGTH = 1 << 16, LAYOUTS = 200 };

static void write_ptx(const char *folder, unsigned number, char *text)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%u.ptx", folder, number);
    FILE *file = text ? fopen(path, "w") : NULL;
    CHECK(!text || (file && fputs(text, file) >= 0 && !fclose(file)));
    free(text);
}

static bool is_nan(Element element, const char *bytes)
{
    union {
        uint16_t small;
        float single;
        double twice;
    } value = {};
    memcpy(&value, bytes, element_sizes[element]);
    return element == ELEMENT_BFLOAT16  ? isnan(bfloat16_widen(value.small))
           : element == ELEMENT_FLOAT16 ? isnan(float16_widen(value.small))
           : element == ELEMENT_FLOAT   ? isnan(value.single)
                                        : element == ELEMENT_DOUBLE && isnan(value.twice);
}

/* Random bits make subnormals, infinities and NaNs. Zeros and equal operands are added. */
static void test_reduction(Operator operation, Element element)
{
    size_t unit = element_sizes[element];
    char *a = random_bytes(element, LENGTH), *b = random_bytes(~element, LENGTH);
    memset(a, 0, 64);
    memset(b + 32, 0, 64);
    memcpy(a + 128, b + 128, 64);
    char *left = memory_with(IN_DEVICE, a, LENGTH), *right = memory_with(IN_DEVICE, b, LENGTH);
    Reducer reducer = {kernel_find(operation, element), unit, .predefined = operation,
                       .element = element};
    Gpu *gpu = reducer_device(&reducer, buffer_locate(buffer_of_bytes(left, LENGTH)),
                              buffer_locate(buffer_of_bytes(right, LENGTH)));
    CHECK(gpu);
    reducer_apply_on_device(&reducer, gpu, right, left, right, LENGTH - unit);
    reducer_apply(&reducer, b, a, b, LENGTH - unit);
    memory_copy(a, right, LENGTH);
    for (size_t at = 0; at < LENGTH; at += unit)
        if (memcmp(a + at, b + at, unit) != 0 &&
            !(is_nan(element, a + at) && is_nan(element, b + at)))
            CHECK_EQUAL(operation * ELEMENT_COUNT + element, -1);
    memory_free(IN_DEVICE, left);
    memory_free(IN_DEVICE, right);
    free(a);
    free(b);
}

/* Its parts do not overlap, and lie in any order within [0, extent). */
static Layout *random_layout(uint64_t *seed, uint64_t grain, int depth) // NOLINT(misc-no-recursion)
{
    Layout *child = depth ? random_layout(seed, grain, depth - 1) : NULL;
    uint64_t parts = 1 + random_below(seed, 12), turn = random_below(seed, parts);
    uint64_t cell = 4 * (child ? (uint64_t)child->extent : grain);
    LayoutBuilder builder = {};
    for (uint64_t part = 0; part < parts; part++) {
        bool is_run = !child || !random_below(seed, 3);
        layout_add(&builder,
                   (int64_t)((part + turn) % parts * cell + random_below(seed, 2) * grain),
                   (1 + random_below(seed, 3)) * (is_run ? grain : 1), is_run ? NULL : child);
    }
    if (child)
        layout_release(child);
    return layout_finish(&builder, (int64_t)(parts * cell));
}

static void test_strided_copy(uint64_t seed)
{
    uint64_t grain = UINT64_C(1) << seed % 5, count = 1 + random_below(&seed, 3);
    Layout *layout = random_layout(&seed, grain, (int)random_below(&seed, 3));
    size_t span = count * (size_t)layout->extent, whole = count * layout->size;
    uint64_t offset = random_below(&seed, whole / grain) * grain;
    uint64_t length = whole - offset - random_below(&seed, (whole - offset) / grain) * grain;
    char *mirror = random_bytes(seed, span), *memory = memory_with(IN_DEVICE, mirror, span);
    char *expected = random_bytes(1, length), *actual = random_bytes(2, length);
    Buffer host = {mirror, layout, whole}, device = buffer_locate((Buffer){memory, layout, whole});
    buffer_read(host, offset, expected, length);
    buffer_read(device, offset, actual, length);
    CHECK(!memcmp(actual, expected, length));
    buffer_write(host, 0, actual, length);
    buffer_write(device, 0, actual, length);
    CHECK_MEMORY(memory, mirror, span);
    layout_release(layout);
    memory_free(IN_DEVICE, memory);
    free(mirror);
    free(expected);
    free(actual);
}

int main(int argc, char **argv)
{
    enum { VARIANTS = OPERATOR_REPLACE * ELEMENT_COUNT };
    if (argc > 1) {
        for (unsigned variant = 0; variant <= VARIANTS; variant++)
            write_ptx(argv[1], variant, (variant < VARIANTS ? kernel_ptx : chart_kernel)(variant));
        return 0;
    }
    driver_start(0);
    lock_enter();
    for (Element element = 0; element <= ELEMENT_DOUBLE; element++)
        for (Operator operation = 0; operation < OPERATOR_REPLACE; operation++)
            if (element != ELEMENT_INT128 && kernel_find(operation, element))
                test_reduction(operation, element);
    for (uint64_t seed = 0; seed < LAYOUTS; seed++)
        test_strided_copy(seed);
    lock_leave();
    return 0;
}
