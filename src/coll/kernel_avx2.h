/* Kernels that compilers do not vectorise, written out for AVX2. Each gives the bits of its `plain`
 * kernel, to which it leaves the elements at the end. AVX2 has no fused multiplication.
 */
#pragma once

#include <immintrin.h>

#include "base/compiler.h"
#include "coll/kernel.h"

#define WITH_AVX2 __attribute__((target("avx2")))

/* The textbook product differs from C's only where it gives a NaN. `reals`, `imaginaries` and
 * `swapped` say how to permute the halves of each number. */
#define COMPLEX_PRODUCT_AVX2(plain, Vector, kind, reals, imaginaries, swapped)                     \
    WITH_AVX2 static void plain##_avx2(void *out, const void *left, const void *right,             \
                                       uint64_t bytes)                                             \
    {                                                                                              \
        char *to = out;                                                                            \
        const char *from_a = left, *from_b = right;                                                \
        uint64_t at = 0;                                                                           \
        for (; at + sizeof(Vector) <= bytes; at += sizeof(Vector)) {                               \
            Vector a = _mm256_loadu_##kind((const void *)(from_a + at));                           \
            Vector b = _mm256_loadu_##kind((const void *)(from_b + at));                           \
            Vector product = _mm256_addsub_##kind(a * _mm256_permute_##kind(b, reals),             \
                                                  _mm256_permute_##kind(a, swapped) *              \
                                                      _mm256_permute_##kind(b, imaginaries));      \
            if (UNLIKELY(_mm256_movemask_##kind((Vector)(product != product))))                    \
                plain(to + at, from_a + at, from_b + at, sizeof(Vector));                          \
            else                                                                                   \
                _mm256_storeu_##kind((void *)(to + at), product);                                  \
        }                                                                                          \
        plain(to + at, from_a + at, from_b + at, bytes - at);                                      \
    }

/* Four pairs of an 8-byte value and a 4-byte index. Reading them reaches one word further. */
enum { ODD_PAIR = 12, FOUR_PAIRS = 4 * ODD_PAIR, FOUR_PAIRS_READ = FOUR_PAIRS + 4 };

typedef struct {
    __m256i values, indices; /* an index is in the upper half of its lane */
} FourPairs;

WITH_AVX2 static inline FourPairs load_four_pairs(const char *from)
{
    __m256i even = _mm256_loadu2_m128i((const void *)(from + 2 * ODD_PAIR), (const void *)from);
    __m256i odd =
        _mm256_loadu2_m128i((const void *)(from + 3 * ODD_PAIR), (const void *)(from + ODD_PAIR));
    return (FourPairs){_mm256_unpacklo_epi64(even, odd),
                       _mm256_slli_epi64(_mm256_unpackhi_epi64(even, odd), 32)};
}

/* Takes each pair from `a` if its lane of `a_wins` is set, and else from `b`. */
WITH_AVX2 static inline void pick_four_pairs(char *to, const char *a, const char *b, __m256i a_wins)
{
    __m256i head = _mm256_permutevar8x32_epi32(a_wins, _mm256_setr_epi32(0, 0, 0, 2, 2, 2, 4, 4));
    __m128i tail = _mm_shuffle_epi32(_mm256_extracti128_si256(a_wins, 1), _MM_SHUFFLE(2, 2, 2, 0));
    head = _mm256_blendv_epi8(_mm256_loadu_si256((const void *)b),
                              _mm256_loadu_si256((const void *)a), head);
    tail = _mm_blendv_epi8(_mm_loadu_si128((const void *)(b + sizeof head)),
                           _mm_loadu_si128((const void *)(a + sizeof head)), tail);
    _mm256_storeu_si256((void *)to, head);
    _mm_storeu_si128((void *)(to + sizeof head), tail);
}

#define ODD_LOCATION_AVX2(plain, Values, beats)                                                    \
    WITH_AVX2 static void plain##_avx2(void *out, const void *left, const void *right,             \
                                       uint64_t bytes)                                             \
    {                                                                                              \
        char *to = out;                                                                            \
        const char *from_a = left, *from_b = right;                                                \
        uint64_t at = 0;                                                                           \
        for (; at + FOUR_PAIRS_READ <= bytes; at += FOUR_PAIRS) {                                  \
            FourPairs a = load_four_pairs(from_a + at), b = load_four_pairs(from_b + at);          \
            __m256i better = (__m256i)((Values)a.values beats(Values) b.values);                   \
            __m256i equal = (__m256i)((Values)a.values == (Values)b.values);                       \
            pick_four_pairs(to + at, from_a + at, from_b + at,                                     \
                            better | (equal & _mm256_cmpgt_epi64(b.indices, a.indices)));          \
        }                                                                                          \
        plain(to + at, from_a + at, from_b + at, bytes - at);                                      \
    }
