/* Every variant of every reduction kernel against scalar arithmetic. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "check.h"
#include "coll/kernel.h"
#include "coll/small_float.h"

enum { MOST = 150, ROOM = 32 * MOST + 8, VARIANTS = 3 };

#if defined(__x86_64__)
typedef __float128 Float128;
#else
typedef long double Float128;
#endif

/* An element is one or two scalars. Values are small, so that every format holds results exactly.
 */
typedef struct {
    long first, second;
} Value;

static const Element halves[ELEMENT_COUNT][2] = {
    [ELEMENT_COMPLEX_FLOAT16] = {ELEMENT_FLOAT16, ELEMENT_FLOAT16},
    [ELEMENT_COMPLEX_FLOAT] = {ELEMENT_FLOAT, ELEMENT_FLOAT},
    [ELEMENT_COMPLEX_DOUBLE] = {ELEMENT_DOUBLE, ELEMENT_DOUBLE},
    [ELEMENT_COMPLEX_LONG_DOUBLE] = {ELEMENT_LONG_DOUBLE, ELEMENT_LONG_DOUBLE},
    [ELEMENT_COMPLEX_FLOAT128] = {ELEMENT_FLOAT128, ELEMENT_FLOAT128},
    [ELEMENT_INT16_INT32] = {ELEMENT_INT16, ELEMENT_INT32},
    [ELEMENT_INT32_INT32] = {ELEMENT_INT32, ELEMENT_INT32},
    [ELEMENT_INT64_INT32] = {ELEMENT_INT64, ELEMENT_INT32},
    [ELEMENT_FLOAT_INT32] = {ELEMENT_FLOAT, ELEMENT_INT32},
    [ELEMENT_DOUBLE_INT32] = {ELEMENT_DOUBLE, ELEMENT_INT32},
    [ELEMENT_LONG_DOUBLE_INT32] = {ELEMENT_LONG_DOUBLE, ELEMENT_INT32},
    [ELEMENT_INT32_INT64] = {ELEMENT_INT32, ELEMENT_INT64},
    [ELEMENT_INT64_INT64] = {ELEMENT_INT64, ELEMENT_INT64},
    [ELEMENT_FLOAT_INT64] = {ELEMENT_FLOAT, ELEMENT_INT64},
    [ELEMENT_DOUBLE_INT64] = {ELEMENT_DOUBLE, ELEMENT_INT64},
    [ELEMENT_FLOAT_FLOAT] = {ELEMENT_FLOAT, ELEMENT_FLOAT},
    [ELEMENT_DOUBLE_DOUBLE] = {ELEMENT_DOUBLE, ELEMENT_DOUBLE},
};

typedef union {
    __int128_t integer;
    uint16_t small;
    float single;
    double twice;
    long double extended;
    Float128 quadruple;
} Scalar;

static void store_scalar(char *to, Element element, long value)
{
    Scalar scalar = {.integer = value};
    if (element == ELEMENT_BFLOAT16)
        scalar.small = bfloat16_round((float)value);
    if (element == ELEMENT_FLOAT16)
        scalar.small = float16_round((float)value);
    if (element == ELEMENT_FLOAT)
        scalar.single = (float)value;
    if (element == ELEMENT_DOUBLE)
        scalar.twice = (double)value;
    if (element == ELEMENT_LONG_DOUBLE)
        scalar.extended = value;
    if (element == ELEMENT_FLOAT128)
        scalar.quadruple = value;
    memcpy(to, &scalar, element_sizes[element]);
}

static long load_scalar(const char *from, Element element)
{
    Scalar scalar = {};
    memcpy(&scalar, from, element_sizes[element]);
    switch (element) {
    case ELEMENT_BFLOAT16:
        return (long)bfloat16_widen(scalar.small);
    case ELEMENT_FLOAT16:
        return (long)float16_widen(scalar.small);
    case ELEMENT_FLOAT:
        return (long)scalar.single;
    case ELEMENT_DOUBLE:
        return (long)scalar.twice;
    case ELEMENT_LONG_DOUBLE:
        return (long)scalar.extended;
    case ELEMENT_FLOAT128:
        return (long)scalar.quadruple;
    default:
        return (int8_t)scalar.integer; /* NOLINT(bugprone-signed-char-misuse) */
    }
}

static bool has_two_scalars(Element element)
{
    return element >= ELEMENT_COMPLEX_FLOAT16;
}

static void store(char *to, Element element, Value value)
{
    Element first = has_two_scalars(element) ? halves[element][0] : element;
    store_scalar(to, first, value.first);
    if (has_two_scalars(element))
        store_scalar(to + element_sizes[first], halves[element][1], value.second);
}

static void check_holds(const char *from, Element element, Value value)
{
    Element first = has_two_scalars(element) ? halves[element][0] : element;
    CHECK_EQUAL(load_scalar(from, first), value.first);
    if (has_two_scalars(element))
        CHECK_EQUAL(load_scalar(from + element_sizes[first], halves[element][1]), value.second);
}

static Value combine(Operator operation, Element element, Value a, Value b)
{
    bool is_unsigned = element >= ELEMENT_UINT8 && element <= ELEMENT_UINT64;
    bool a_is_less = is_unsigned ? (uint64_t)a.first < (uint64_t)b.first : a.first < b.first;
    Value lower_index = a.second < b.second ? a : b;
    const Value results[OPERATOR_COUNT] = {
        [OPERATOR_SUM] = {a.first + b.first, a.second + b.second},
        [OPERATOR_PRODUCT] = {a.first * b.first - a.second * b.second,
                              a.first * b.second + a.second * b.first},
        [OPERATOR_MIN] = a_is_less ? a : b,
        [OPERATOR_MAX] = a_is_less ? b : a,
        [OPERATOR_LOGICAL_AND] = {a.first && b.first, 0},
        [OPERATOR_LOGICAL_OR] = {a.first || b.first, 0},
        [OPERATOR_LOGICAL_XOR] = {!a.first != !b.first, 0},
        [OPERATOR_BIT_AND] = {a.first & b.first, 0},
        [OPERATOR_BIT_OR] = {a.first | b.first, 0},
        [OPERATOR_BIT_XOR] = {a.first ^ b.first, 0},
        [OPERATOR_MIN_LOCATION] = a.first == b.first ? lower_index
                                  : a_is_less        ? a
                                                     : b,
        [OPERATOR_MAX_LOCATION] = a.first == b.first ? lower_index
                                  : a_is_less        ? b
                                                     : a,
        [OPERATOR_REPLACE] = a,
        [OPERATOR_NONE] = b,
    };
    return results[operation];
}

static void check_kernel(Kernel *kernel, Operator operation, Element element, uint64_t *seed)
{
    static char arrays[3][ROOM];
    Value values[2][MOST];
    uint64_t size = element_sizes[element], count = random_below(seed, MOST);
    uint64_t shift = random_below(seed, 8);
    char *out = arrays[random_below(seed, 3)] + shift;
    for (int side = 0; side < 2; side++)
        for (uint64_t i = 0; i < count; i++) {
            long second = has_two_scalars(element) ? (long)random_below(seed, 9) - 4 : 0;
            values[side][i] = (Value){(long)random_below(seed, 13) - 6, second};
            store(arrays[side] + shift + i * size, element, values[side][i]);
        }
    out[count * size] = 'x';
    kernel(out, arrays[0] + shift, arrays[1] + shift, count * size);
    for (uint64_t i = 0; i < count; i++)
        check_holds(out + i * size, element,
                    combine(operation, element, values[0][i], values[1][i]));
    assert_int_equal(out[count * size], 'x');
}

static void kernels_match_scalar_arithmetic(void **state)
{
    (void)state;
    uint64_t seed = 1;
    int found = 0;
    for (Element element = 0; element < ELEMENT_COUNT; element++)
        for (Operator operation = 0; operation < OPERATOR_COUNT; operation++) {
            found += kernel_find(operation, element) != NULL;
            for (unsigned trial = 0; trial < 8 * VARIANTS; trial++) {
                Kernel *kernel = kernel_variant(operation, element, trial % VARIANTS);
                if (kernel)
                    check_kernel(kernel, operation, element, &seed);
            }
        }
    assert_int_equal(found, 9 * 10 + 6 * 4 + 5 * 2 + 12 * 2 + 2 * ELEMENT_COUNT);
    assert_null(kernel_find(OPERATOR_COUNT, ELEMENT_INT8));
    assert_null(kernel_find(OPERATOR_SUM, ELEMENT_COUNT));
}

/* Random bits bring rounding, wrapping and subnormals. Only the left side may hold a NaN. */
static void variants_give_the_same_bits(void **state)
{
    (void)state;
    static uint8_t a[ROOM], b[ROOM], widest[ROOM], narrower[ROOM];
    uint64_t seed = 2;
    for (int i = 0; i < ROOM; i++) {
        a[i] = (uint8_t)random_below(&seed, 256);
        b[i] = (uint8_t)random_below(&seed, 256) & (i % 4 == 3 ? 0xbf : 0xff);
    }
    for (Element element = 0; element < ELEMENT_COUNT; element++)
        for (Operator operation = 0; operation < OPERATOR_COUNT; operation++)
            for (unsigned variant = 1; variant < VARIANTS; variant++) {
                Kernel *kernel = kernel_variant(operation, element, variant);
                if (!kernel || kernel == kernel_find(operation, element))
                    continue;
                uint64_t bytes = MOST * element_sizes[element];
                kernel_find(operation, element)(widest, a, b, bytes);
                kernel(narrower, a, b, bytes);
                assert_memory_equal(widest, narrower, bytes);
            }
}

/* The textbook formula would give NaNs. */
static void complex_products_keep_infinities(void **state)
{
    (void)state;
    double a[8] = {1, 2, INFINITY, INFINITY, 1, 2, 1, 2}, b[8] = {3, 4, 1, 0, 3, 4, 3, 4};
    kernel_find(OPERATOR_PRODUCT, ELEMENT_COMPLEX_DOUBLE)(a, a, b, sizeof a);
    assert_true(a[0] == -5 && a[1] == 10 && isinf(a[2]) && isinf(a[3]) && a[7] == 10);
}

static void small_floats_round_to_nearest_even(void **state)
{
    (void)state;
    assert_true(float16_widen(0x3c00) == 1 && float16_widen(0xfbff) == -65504);
    assert_true(float16_widen(1) == 0x1p-24F && bfloat16_widen(0x3f80) == 1);
    for (uint16_t bits = 0; bits < 0x7bff; bits++) {
        float middle = (float16_widen(bits) + float16_widen(bits + 1)) / 2;
        CHECK_EQUAL(float16_round(-float16_widen(bits)), bits | 0x8000);
        CHECK_EQUAL(float16_round(middle), bits + (bits & 1));
        CHECK_EQUAL(float16_round(nextafterf(middle, 0)), bits);
        CHECK_EQUAL(float16_round(nextafterf(middle, INFINITY)), bits + 1);
    }
    assert_int_equal(float16_round(65520), 0x7c00);
    assert_int_equal(bfloat16_round(257), 0x4380);
    assert_int_equal(bfloat16_round(259), 0x4382);
    assert_true(isnan(float16_widen(float16_round(NAN))));
    assert_true(isnan(bfloat16_widen(bfloat16_round(NAN))));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_match_scalar_arithmetic),
        cmocka_unit_test(variants_give_the_same_bits),
        cmocka_unit_test(complex_products_keep_infinities),
        cmocka_unit_test(small_floats_round_to_nearest_even),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
