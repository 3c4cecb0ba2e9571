/* The reduction kernels. Each is one loop, which the compiler vectorises for each instruction set.
 *
 * Lanes never combine with each other and no operations are fused, so all sets give the same bits.
 * Signed integers wrap, and so share the kernels of unsigned ones wherever order plays no part.
 */
#include "coll/kernel.h"

#include <stdatomic.h>
#include <string.h>

#include "base/processor.h"
#include "coll/small_float.h"

#if defined(__x86_64__)
#include "coll/kernel_avx2.h"

enum { SET_PLAIN, SET_AVX2, SET_AVX512, SET_COUNT };
#define VECTORISED(name, Type, result)                                                             \
    KERNEL(name, Type, result)                                                                     \
    __attribute__((target("avx2"))) KERNEL(name##_avx2, Type, result)                              \
        __attribute__((target("avx512f,avx512bw,avx512dq"))) KERNEL(name##_avx512, Type, result)
#define EACH_SET(name) {name, name##_avx2, name##_avx512}
typedef __float128 Float128;
#else
enum { SET_PLAIN, SET_COUNT };
#define VECTORISED KERNEL
#define EACH_SET(name) {name}
typedef long double Float128;
#endif

/* `out` may be `a` or `b`, which is harmless, but the compiler cannot know that it is no worse. */
#if defined(__clang__)
#pragma clang diagnostic ignored "-Wpass-failed"
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

/* `result` is an expression of the elements `a` and `b`. */
#define KERNEL(name, Type, result)                                                                 \
    static void name(void *out, const void *left, const void *right, uint64_t bytes)               \
    {                                                                                              \
        typedef Type __attribute__((aligned(1), may_alias)) Unaligned;                             \
        uint64_t count = bytes / sizeof(Type);                                                     \
        INDEPENDENT for (uint64_t i = 0; i < count; i++)                                           \
        {                                                                                          \
            Type a = ((const Unaligned *)left)[i], b = ((const Unaligned *)right)[i];              \
            ((Unaligned *)out)[i] = (result);                                                      \
        }                                                                                          \
    }

/* clang-format off */
#define ORDER_KERNELS(DEFINE, name, Type) \
    DEFINE(min_##name, Type, a < b ? a : b) \
    DEFINE(max_##name, Type, a > b ? a : b)

/* The factor 1U keeps narrow types from being promoted to int, where a product could overflow. */
#define INTEGER_KERNELS(DEFINE, bits, Unsigned, Signed) \
    ORDER_KERNELS(DEFINE, i##bits, Signed) \
    DEFINE(sum_##bits, Unsigned, a + b) \
    DEFINE(product_##bits, Unsigned, 1U * a * b) \
    DEFINE(and_##bits, Unsigned, (a != 0) & (b != 0)) \
    DEFINE(or_##bits, Unsigned, (a | b) != 0) \
    DEFINE(xor_##bits, Unsigned, (a != 0) ^ (b != 0))

#define REAL_KERNELS(DEFINE, name, Type) \
    ORDER_KERNELS(DEFINE, name, Type) \
    DEFINE(sum_##name, Type, a + b) \
    DEFINE(product_##name, Type, a * b)

/* A float is wide enough that rounding twice gives the same as rounding once. */
#define SMALL_REAL_KERNELS(name) \
    KERNEL(min_##name, uint16_t, name##_widen(a) < name##_widen(b) ? a : b) \
    KERNEL(max_##name, uint16_t, name##_widen(a) > name##_widen(b) ? a : b) \
    KERNEL(sum_##name, uint16_t, name##_round(name##_widen(a) + name##_widen(b))) \
    KERNEL(product_##name, uint16_t, name##_round(name##_widen(a) * name##_widen(b)))

#define LOCATION_KERNELS(DEFINE, Pair, name, Value, Index) \
    typedef struct __attribute__((packed, may_alias)) { Value value; Index index; } Pair; \
    DEFINE(min_##name, Pair, a.value < b.value || (a.value == b.value && a.index < b.index) ? a : b) \
    DEFINE(max_##name, Pair, a.value > b.value || (a.value == b.value && a.index < b.index) ? a : b)

typedef struct __attribute__((packed, may_alias)) { uint16_t real, imaginary; } ComplexFloat16;
typedef struct __attribute__((packed, may_alias)) { Float128 real, imaginary; } ComplexFloat128;

static inline ComplexFloat16 multiply_float16(ComplexFloat16 a, ComplexFloat16 b)
{
    float a_real = float16_widen(a.real), a_imaginary = float16_widen(a.imaginary);
    float b_real = float16_widen(b.real), b_imaginary = float16_widen(b.imaginary);
    return (ComplexFloat16){float16_round(a_real * b_real - a_imaginary * b_imaginary),
                            float16_round(a_real * b_imaginary + a_imaginary * b_real)};
}

static inline ComplexFloat128 multiply_float128(ComplexFloat128 a, ComplexFloat128 b)
{
    return (ComplexFloat128){a.real * b.real - a.imaginary * b.imaginary,
                             a.real * b.imaginary + a.imaginary * b.real};
}

VECTORISED(bit_and, uint8_t, a & b)
VECTORISED(bit_or, uint8_t, a | b)
VECTORISED(bit_xor, uint8_t, a ^ b)
INTEGER_KERNELS(VECTORISED, 8, uint8_t, int8_t)
INTEGER_KERNELS(VECTORISED, 16, uint16_t, int16_t)
INTEGER_KERNELS(VECTORISED, 32, uint32_t, int32_t)
INTEGER_KERNELS(VECTORISED, 64, uint64_t, int64_t)
INTEGER_KERNELS(KERNEL, 128, __uint128_t, __int128_t)
ORDER_KERNELS(VECTORISED, u8, uint8_t)
ORDER_KERNELS(VECTORISED, u16, uint16_t)
ORDER_KERNELS(VECTORISED, u32, uint32_t)
ORDER_KERNELS(VECTORISED, u64, uint64_t)
SMALL_REAL_KERNELS(bfloat16)
SMALL_REAL_KERNELS(float16)
REAL_KERNELS(VECTORISED, float, float)
REAL_KERNELS(VECTORISED, double, double)
REAL_KERNELS(KERNEL, long_double, long double)
REAL_KERNELS(KERNEL, float128, Float128)
/* The compiler gets no wider instruction set for these, since it would fuse their multiplications. */
KERNEL(complex_product_float16, ComplexFloat16, multiply_float16(a, b))
KERNEL(complex_product_float, _Complex float, a * b)
KERNEL(complex_product_double, _Complex double, a * b)
KERNEL(complex_product_long_double, _Complex long double, a * b)
KERNEL(complex_product_float128, ComplexFloat128, multiply_float128(a, b))
LOCATION_KERNELS(KERNEL, Int16Int32, i16_i32, int16_t, int32_t)
LOCATION_KERNELS(VECTORISED, Int32Int32, i32_i32, int32_t, int32_t)
LOCATION_KERNELS(KERNEL, Int64Int32, i64_i32, int64_t, int32_t)
LOCATION_KERNELS(VECTORISED, FloatInt32, float_i32, float, int32_t)
LOCATION_KERNELS(KERNEL, DoubleInt32, double_i32, double, int32_t)
LOCATION_KERNELS(KERNEL, LongDoubleInt32, long_double_i32, long double, int32_t)
LOCATION_KERNELS(KERNEL, Int32Int64, i32_i64, int32_t, int64_t)
LOCATION_KERNELS(VECTORISED, Int64Int64, i64_i64, int64_t, int64_t)
LOCATION_KERNELS(KERNEL, FloatInt64, float_i64, float, int64_t)
LOCATION_KERNELS(VECTORISED, DoubleInt64, double_i64, double, int64_t)
LOCATION_KERNELS(VECTORISED, FloatFloat, float_float, float, float)
LOCATION_KERNELS(VECTORISED, DoubleDouble, double_double, double, double)

#define PLAIN(name) {name}

#if defined(__x86_64__)
COMPLEX_PRODUCT_AVX2(complex_product_float, __m256, ps, 0xa0, 0xf5, 0xb1)
COMPLEX_PRODUCT_AVX2(complex_product_double, __m256d, pd, 0x0, 0xf, 0x5)
ODD_LOCATION_AVX2(min_i64_i32, __m256i, <)
ODD_LOCATION_AVX2(max_i64_i32, __m256i, >)
ODD_LOCATION_AVX2(min_double_i32, __m256d, <)
ODD_LOCATION_AVX2(max_double_i32, __m256d, >)
#define UP_TO_AVX2(name) {name, name##_avx2, name##_avx2}
#else
#define UP_TO_AVX2 PLAIN
#endif

#define ARITHMETIC_ROW(SETS, sum, order) \
    [OPERATOR_SUM] = SETS(sum_##sum), [OPERATOR_PRODUCT] = SETS(product_##sum), \
    [OPERATOR_MIN] = SETS(min_##order), [OPERATOR_MAX] = SETS(max_##order)
#define INTEGER_ROW(SETS, sign, bits) { \
    ARITHMETIC_ROW(SETS, bits, sign##bits), [OPERATOR_LOGICAL_AND] = SETS(and_##bits), \
    [OPERATOR_LOGICAL_OR] = SETS(or_##bits), [OPERATOR_LOGICAL_XOR] = SETS(xor_##bits), \
    [OPERATOR_BIT_AND] = EACH_SET(bit_and), [OPERATOR_BIT_OR] = EACH_SET(bit_or), \
    [OPERATOR_BIT_XOR] = EACH_SET(bit_xor)}
#define REAL_ROW(SETS, name) {ARITHMETIC_ROW(SETS, name, name)}
#define COMPLEX_ROW(SUM_SETS, SETS, name) \
    {[OPERATOR_SUM] = SUM_SETS(sum_##name), [OPERATOR_PRODUCT] = SETS(complex_product_##name)}
#define PAIR_ROW(SETS, name) \
    {[OPERATOR_MIN_LOCATION] = SETS(min_##name), [OPERATOR_MAX_LOCATION] = SETS(max_##name)}
/* clang-format on */

static Kernel *const kernels[ELEMENT_COUNT][OPERATOR_REPLACE][SET_COUNT] = {
    [ELEMENT_INT8] = INTEGER_ROW(EACH_SET, i, 8),
    [ELEMENT_INT16] = INTEGER_ROW(EACH_SET, i, 16),
    [ELEMENT_INT32] = INTEGER_ROW(EACH_SET, i, 32),
    [ELEMENT_INT64] = INTEGER_ROW(EACH_SET, i, 64),
    [ELEMENT_INT128] = INTEGER_ROW(PLAIN, i, 128),
    [ELEMENT_UINT8] = INTEGER_ROW(EACH_SET, u, 8),
    [ELEMENT_UINT16] = INTEGER_ROW(EACH_SET, u, 16),
    [ELEMENT_UINT32] = INTEGER_ROW(EACH_SET, u, 32),
    [ELEMENT_UINT64] = INTEGER_ROW(EACH_SET, u, 64),
    [ELEMENT_BFLOAT16] = REAL_ROW(PLAIN, bfloat16),
    [ELEMENT_FLOAT16] = REAL_ROW(PLAIN, float16),
    [ELEMENT_FLOAT] = REAL_ROW(EACH_SET, float),
    [ELEMENT_DOUBLE] = REAL_ROW(EACH_SET, double),
    [ELEMENT_LONG_DOUBLE] = REAL_ROW(PLAIN, long_double),
    [ELEMENT_FLOAT128] = REAL_ROW(PLAIN, float128),
    [ELEMENT_COMPLEX_FLOAT16] = COMPLEX_ROW(PLAIN, PLAIN, float16),
    [ELEMENT_COMPLEX_FLOAT] = COMPLEX_ROW(EACH_SET, UP_TO_AVX2, float),
    [ELEMENT_COMPLEX_DOUBLE] = COMPLEX_ROW(EACH_SET, UP_TO_AVX2, double),
    [ELEMENT_COMPLEX_LONG_DOUBLE] = COMPLEX_ROW(PLAIN, PLAIN, long_double),
    [ELEMENT_COMPLEX_FLOAT128] = COMPLEX_ROW(PLAIN, PLAIN, float128),
    [ELEMENT_INT16_INT32] = PAIR_ROW(PLAIN, i16_i32),
    [ELEMENT_INT32_INT32] = PAIR_ROW(EACH_SET, i32_i32),
    [ELEMENT_INT64_INT32] = PAIR_ROW(UP_TO_AVX2, i64_i32),
    [ELEMENT_FLOAT_INT32] = PAIR_ROW(EACH_SET, float_i32),
    [ELEMENT_DOUBLE_INT32] = PAIR_ROW(UP_TO_AVX2, double_i32),
    [ELEMENT_LONG_DOUBLE_INT32] = PAIR_ROW(PLAIN, long_double_i32),
    [ELEMENT_INT32_INT64] = PAIR_ROW(PLAIN, i32_i64),
    [ELEMENT_INT64_INT64] = PAIR_ROW(EACH_SET, i64_i64),
    [ELEMENT_FLOAT_INT64] = PAIR_ROW(PLAIN, float_i64),
    [ELEMENT_DOUBLE_INT64] = PAIR_ROW(EACH_SET, double_i64),
    [ELEMENT_FLOAT_FLOAT] = PAIR_ROW(EACH_SET, float_float),
    [ELEMENT_DOUBLE_DOUBLE] = PAIR_ROW(EACH_SET, double_double),
};

const uint8_t element_sizes[ELEMENT_COUNT] = {
    [ELEMENT_INT8] = 1,
    [ELEMENT_INT16] = 2,
    [ELEMENT_INT32] = 4,
    [ELEMENT_INT64] = 8,
    [ELEMENT_INT128] = 16,
    [ELEMENT_UINT8] = 1,
    [ELEMENT_UINT16] = 2,
    [ELEMENT_UINT32] = 4,
    [ELEMENT_UINT64] = 8,
    [ELEMENT_BFLOAT16] = 2,
    [ELEMENT_FLOAT16] = 2,
    [ELEMENT_FLOAT] = sizeof(float),
    [ELEMENT_DOUBLE] = sizeof(double),
    [ELEMENT_LONG_DOUBLE] = sizeof(long double),
    [ELEMENT_FLOAT128] = sizeof(Float128),
    [ELEMENT_COMPLEX_FLOAT16] = sizeof(ComplexFloat16),
    [ELEMENT_COMPLEX_FLOAT] = sizeof(_Complex float),
    [ELEMENT_COMPLEX_DOUBLE] = sizeof(_Complex double),
    [ELEMENT_COMPLEX_LONG_DOUBLE] = sizeof(_Complex long double),
    [ELEMENT_COMPLEX_FLOAT128] = sizeof(ComplexFloat128),
    [ELEMENT_INT16_INT32] = sizeof(Int16Int32),
    [ELEMENT_INT32_INT32] = sizeof(Int32Int32),
    [ELEMENT_INT64_INT32] = sizeof(Int64Int32),
    [ELEMENT_FLOAT_INT32] = sizeof(FloatInt32),
    [ELEMENT_DOUBLE_INT32] = sizeof(DoubleInt32),
    [ELEMENT_LONG_DOUBLE_INT32] = sizeof(LongDoubleInt32),
    [ELEMENT_INT32_INT64] = sizeof(Int32Int64),
    [ELEMENT_INT64_INT64] = sizeof(Int64Int64),
    [ELEMENT_FLOAT_INT64] = sizeof(FloatInt64),
    [ELEMENT_DOUBLE_INT64] = sizeof(DoubleInt64),
    [ELEMENT_FLOAT_FLOAT] = sizeof(FloatFloat),
    [ELEMENT_DOUBLE_DOUBLE] = sizeof(DoubleDouble),
};

static void take_left(void *out, const void *a, const void *b, uint64_t bytes)
{
    (void)b;
    if (out != a && bytes)
        memcpy(out, a, bytes);
}

static void take_right(void *out, const void *a, const void *b, uint64_t bytes)
{
    take_left(out, b, a, bytes);
}

static int detect_widest_set(void)
{
#if defined(__x86_64__)
    if (PROCESSOR_HAS_AVX512())
        return SET_AVX512;
    if (PROCESSOR_HAS(AVX2, avx2))
        return SET_AVX2;
#endif
    return SET_PLAIN;
}

static int widest_set(void)
{
    /* Relaxed: every thread would store the same value, and nothing else depends on it. */
    static atomic_int known = -1;
    int set = atomic_load_explicit(&known, memory_order_relaxed);
    if (set < 0)
        atomic_store_explicit(&known, set = detect_widest_set(), memory_order_relaxed);
    return set;
}

Kernel *kernel_variant(Operator operation, Element element, unsigned narrower)
{
    int set = widest_set() - (int)narrower;
    if ((unsigned)operation >= OPERATOR_COUNT || (unsigned)element >= ELEMENT_COUNT || set < 0)
        return NULL;
    if (operation >= OPERATOR_REPLACE)
        return operation == OPERATOR_REPLACE ? take_left : take_right;
    Kernel *const *variants = kernels[element][operation];
    return variants[set] ? variants[set] : variants[SET_PLAIN];
}

Kernel *kernel_find(Operator operation, Element element)
{
    return kernel_variant(operation, element, 0);
}
